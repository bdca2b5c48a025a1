#include "questions.h"
#include "term/phrase.h"

static const struct {
    const char *word, *brief, *sentence;
} cautions[] = {
    {"forced", "forced", "It is forced: what the remote has there now would be replaced."},
    {"deletion", "deletion", "It deletes the ref on the remote."},
    {"tag", "tag", "It is a tag, and tags often start a release."},
    {"ci", "changes CI", "It changes CI files, which the remote may run with its secrets."},
};

static bool is_push(json_object *question) {
    return wg_streq(wg_json_str(question, "kind"), "push");
}

static bool has_caution(json_object *question, const char *word) {
    wg_auto(wg_strv) words = {0};
    wg_json_strv(question, "cautions", &words);
    return wg_strv_contains(&words, word);
}

static const char *short_ref(json_object *question) {
    return *wg_json_str(question, "branch") ? wg_json_str(question, "branch") : wg_json_str(question, "ref");
}

static void render_question_row(term_page *page, json_object *question) {
    term_begin(page, 2);
    term_words(page, TERM_FAINT, "%.*s  ", REVIEW_ID_DIGITS, wg_json_str(question, "id"));
    term_hang(page, NULL);
    if (is_push(question))
        term_words(page, TERM_PLAIN, "push %s to %s, %s", short_ref(question),
                   wg_json_str(question, "remote"),
                   term_count((size_t)wg_json_int(question, "commit_count"), "commit").text);
    else
        term_words(page, TERM_PLAIN, "reach %s", wg_json_str(question, "host"));
    for (size_t i = 0; i < WG_COUNT(cautions); i++)
        if (has_caution(question, cautions[i].word))
            term_words(page, TERM_DANGER, " (%s)", cautions[i].brief);
    term_end(page);
}

void render_questions(term_page *page, json_object *status, audience reader) {
    json_object *questions = wg_json_get(status, "questions");
    size_t count = wg_json_length(questions);
    if (count > 0) {
        term_end(page);
        term_line(page, 0, TERM_BOLD,
                  "%s for an answer%s:", count == 1 ? "A question waits" : "Questions wait",
                  reader == FOR_AGENT ? " from the user" : " (wgctl approve ID, or wgctl reject ID)");
        term_end(page);
    }
    WG_JSON_EACH(question, questions)
        render_question_row(page, question);
    WG_JSON_EACH(answer, wg_json_get(status, "answers")) {
        if (answer_at == 0) {
            term_end(page);
            term_line(page, 0, TERM_FAINT, "Standing answers (wgctl reject ID takes one back):");
        }
        term_line(page, 2, TERM_FAINT, "%.*s  %s %s %s", REVIEW_ID_DIGITS, wg_json_str(answer, "id"),
                  wg_json_str(answer, "answer"), is_push(answer) ? "push to" : "ask about",
                  wg_json_str(answer, "subject"));
    }
}

static void render_quoted(term_page *page, const char *text) {
    term_begin(page, 4);
    term_hang(page, "┆ ");
    term_put(page, TERM_PLAIN, text);
    term_end(page);
}

static void render_listed_commits(term_page *page, json_object *commits, int64_t count) {
    WG_JSON_EACH(commit, commits) {
        wg_autofree char *line = wg_format("%.10s %s (%s)", wg_json_str(commit, "id"),
                                           wg_json_str(commit, "subject"), wg_json_str(commit, "author"));
        render_quoted(page, line);
    }
    size_t unlisted = (size_t)count - wg_json_length(commits);
    if (unlisted > 0)
        term_line(page, 4, TERM_DANGER, "And %s.", term_count(unlisted, "older commit").text);
}

static void render_dropped(term_page *page, json_object *question) {
    int64_t count = wg_json_int(question, "dropped_count");
    if (!wg_json_get(question, "dropped"))
        term_line(page, 2, TERM_DANGER, "It would drop commits that the workspace had not fetched.");
    else if (count > 0)
        term_line(page, 2, TERM_DANGER, "It would drop %s:", term_count((size_t)count, "commit").text);
    render_listed_commits(page, wg_json_get(question, "dropped"), count);
}

/* The cautions come last, so that no number of commits pushes them off the screen. */
static void render_push(term_page *page, json_object *question) {
    render_listed_commits(page, wg_json_get(question, "commits"), wg_json_int(question, "commit_count"));
    WG_JSON_EACH(line, wg_json_get(question, "diffstat"))
        render_quoted(page, json_object_get_string(line));
    if (has_caution(question, "forced"))
        render_dropped(page, question);
    const char *old = wg_json_str(question, "old"), *new = wg_json_str(question, "new");
    term_line(page, 2, TERM_PLAIN, "At %s, %s would go from %.10s to %.10s.", wg_json_str(question, "url"),
              short_ref(question), *old ? old : "nothing", *new ? new : "nothing");
    for (size_t i = 0; i < WG_COUNT(cautions); i++)
        if (has_caution(question, cautions[i].word))
            term_line(page, 2, TERM_DANGER, "%s", cautions[i].sentence);
}

void render_question(term_page *page, json_object *question) {
    render_question_row(page, question);
    if (is_push(question))
        render_push(page, question);
    else
        term_line(page, 2, TERM_PLAIN, "The agent could send this host anything that it can read.");
}
