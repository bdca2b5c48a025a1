/* wgctl show: what a run did, on one screen. */
#include <getopt.h>

#include "show.h"
#include "term/phrase.h"

#define SHORT_ID 7
#define SUBJECT_COLUMN 11
#define COMMAND_BYTES 200
#define SUBJECT_BYTES 100
#define MOST_NAMES 8

static const char help[] =
    "Usage: wgctl show [--json] [RUN]\n\n"
    "Tells what a run did: its commits and branches, the files that it changed, what is held,\n"
    "the secrets that it asked for, and the hosts that it reached or was refused.\n"
    "RUN is the start of an ID. The default is `last`, the latest run, even if it still goes on.\n\n"
    "      --json  print one JSON object, with every file\n";

static void put_cut(term_page *page, term_style style, const char *text, size_t limit) {
    size_t length = strnlen(text, limit);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    term_add(page, style, text, length);
    term_put(page, TERM_FAINT, text[length] ? "..." : "");
}

static void render_head(term_page *page, json_object *run) {
    int64_t start = wg_json_int(run, "time"), status = wg_json_int(run, "exit");
    const char *state = wg_json_str(run, "state");
    term_begin(page, 0);
    term_words(page, TERM_BOLD, "Run %s: ", wg_json_str(run, "id"));
    term_hang(page, NULL);
    put_cut(page, TERM_COMMAND, wg_json_str(run, "command"), COMMAND_BYTES);
    term_end(page);
    term_begin(page, 0);
    term_words(page, TERM_PLAIN, "Started %s", term_time(start).text);
    if (wg_json_get(run, "end_time"))
        term_words(page, TERM_PLAIN, ", took %s", term_duration(wg_json_int(run, "end_time") - start).text);
    else if (!wg_streq(state, "ended"))
        term_words(page, TERM_WARNING, wg_streq(state, "running") ? ", still running" : ", and was cut off");
    if (wg_json_get(run, "exit"))
        term_words(page, status ? TERM_WARNING : TERM_PLAIN, ", exit %d", (int)status);
    term_put(page, TERM_PLAIN, ".");
    term_end(page);
}

static void begin_row(term_page *page, term_style style, const char *word) {
    term_begin(page, 2);
    term_put(page, style, word);
    term_pad(page, SUBJECT_COLUMN);
    term_hang(page, NULL);
}

static void render_subject(term_page *page, json_object *commit) {
    put_cut(page, TERM_PLAIN, wg_json_str(commit, "subject"), SUBJECT_BYTES);
    if (wg_json_bool(commit, "waiting"))
        term_words(page, TERM_WARNING, "  (waits for review)");
}

static void render_commit(term_page *page, json_object *commit) {
    begin_row(page, TERM_FAINT, term_phrase_of("%.*s", SHORT_ID, wg_json_str(commit, "id")).text);
    render_subject(page, commit);
}

static void render_stash(term_page *page, json_object *stash) {
    const char *change = wg_json_str(stash, "change");
    begin_row(page, wg_streq(change, "new") ? TERM_PLAIN : TERM_REMOVED, change);
    term_words(page, TERM_PLAIN, "stash %.*s  ", SHORT_ID, wg_json_str(stash, "id"));
    render_subject(page, stash);
}

static char *value_phrase(const char *value) {
    const char *name = wg_after(value, "ref: ");
    return name ? record_ref_phrase(".git", name) : wg_strndup(value, SHORT_ID);
}

static void render_ref(term_page *page, json_object *ref) {
    const char *change = wg_json_str(ref, "change");
    wg_autofree char *name = record_ref_phrase(wg_json_str(ref, "gitdir"), wg_json_str(ref, "name"));
    wg_autofree char *before = value_phrase(wg_json_str(ref, "before")),
                     *after = value_phrase(wg_json_str(ref, "after"));
    begin_row(page, *after ? TERM_PLAIN : TERM_REMOVED, change);
    term_put(page, TERM_PLAIN, name);
    if (*before && *after)
        term_words(page, TERM_FAINT, "  (from %s to %s)", before, after);
    else
        term_words(page, TERM_FAINT, "  (%s %s)", *after ? "at" : "was", *after ? after : before);
}

static void render_file(term_page *page, json_object *file) {
    const char *change = wg_json_str(file, "change");
    begin_row(page, wg_streq(change, "deleted") ? TERM_REMOVED : TERM_PLAIN, change);
    term_put(page, TERM_PLAIN, wg_json_str(file, "path"));
    if (wg_json_get(file, "from"))
        term_words(page, TERM_FAINT, "  (from %s)", wg_json_str(file, "from"));
    if (wg_json_int(file, "added"))
        term_words(page, TERM_ADDED, "  +%d", (int)wg_json_int(file, "added"));
    if (wg_json_int(file, "removed"))
        term_words(page, TERM_REMOVED, "%s-%d", wg_json_int(file, "added") ? " " : "  ",
                   (int)wg_json_int(file, "removed"));
    if (wg_json_bool(file, "binary"))
        term_words(page, TERM_FAINT, "  binary");
    if (wg_json_bool(file, "mixed"))
        term_words(page, TERM_WARNING, "  (someone else changed it too)");
}

static void render_ignored(term_page *page, json_object *folder) {
    const char *path = wg_json_str(folder, "path");
    begin_row(page, TERM_FAINT, "ignored");
    term_words(page, TERM_FAINT, "%s/  (%s)", *path ? path : ".",
               term_count((size_t)wg_json_int(folder, "files"), "file").text);
}

static void render_held(term_page *page, json_object *item) {
    begin_row(page, TERM_FAINT, term_phrase_of("%.*s", REVIEW_ID_DIGITS, wg_json_str(item, "id")).text);
    term_put(page, TERM_PLAIN, wg_json_str(item, "path"));
}

static void render_rows(term_page *page, json_object *rows, size_t total, size_t limit,
                        void (*render)(term_page *, json_object *)) {
    size_t count = WG_MIN(limit, wg_json_length(rows));
    for (size_t i = 0; i < count; i++) {
        render(page, json_object_array_get_idx(rows, i));
        term_end(page);
    }
    if (total > count)
        term_line(page, 2, TERM_FAINT, "and %s", term_count(total - count, "other").text);
}

static void render_names(term_page *page, term_style style, const char *title, json_object *names) {
    size_t count = wg_json_length(names);
    if (count == 0)
        return;
    term_begin(page, 0);
    term_words(page, style, "%s: ", title);
    term_hang(page, NULL);
    for (size_t i = 0; i < WG_MIN(count, MOST_NAMES); i++)
        term_words(page, TERM_PLAIN, "%s%s", i ? ", " : "",
                   json_object_get_string(json_object_array_get_idx(names, i)));
    if (count > MOST_NAMES)
        term_words(page, TERM_FAINT, " and %s", term_count(count - MOST_NAMES, "other").text);
    term_end(page);
}

static void render_run(term_page *page, json_object *run) {
    json_object *refs = wg_json_get(run, "refs"), *ignored = wg_json_get(run, "ignored"),
                *held = wg_json_get(run, "held"), *stashes = wg_json_get(run, "stashes");
    size_t commits = (size_t)wg_json_int(run, "commit_count"), files = (size_t)wg_json_int(run, "file_count");
    render_head(page, run);
    term_end(page);
    if (commits + wg_json_length(refs) + wg_json_length(stashes) > 0)
        term_line(page, 0, TERM_BOLD, "%s", commits > 0 ? term_count(commits, "commit").text : "No commits");
    render_rows(page, wg_json_get(run, "commits"), commits, SHOW_ROWS, render_commit);
    render_rows(page, refs, wg_json_length(refs), SHOW_ROWS, render_ref);
    render_rows(page, stashes, wg_json_length(stashes), SHOW_ROWS, render_stash);
    term_begin(page, 0);
    term_words(page, TERM_BOLD, "%s changed", term_count(files, "file").text);
    if (files > 0)
        term_words(page, TERM_FAINT, "  wgctl diff --run %s", wg_json_str(run, "id"));
    term_end(page);
    render_rows(page, wg_json_get(run, "files"), files, SHOW_FILE_ROWS, render_file);
    render_rows(page, ignored, wg_json_length(ignored), SHOW_ROWS, render_ignored);
    if (wg_json_length(held) > 0) {
        term_begin(page, 0);
        term_words(page, TERM_WARNING, "%s held", term_count(wg_json_length(held), "change").text);
        term_words(page, TERM_FAINT, "  wgctl approve");
        term_end(page);
    }
    render_rows(page, held, wg_json_length(held), SHOW_ROWS, render_held);
    render_names(page, TERM_WARNING, "Writes refused", wg_json_get(run, "denied"));
    render_names(page, TERM_WARNING, "Secrets asked for, and kept hidden", wg_json_get(run, "hidden"));
    render_names(page, TERM_BOLD, "Hosts reached", wg_json_get(run, "reached"));
    render_names(page, TERM_WARNING, "Hosts refused", wg_json_get(run, "refused"));
    WG_JSON_EACH(problem, wg_json_get(run, "problems"))
        term_line(page, 0, TERM_DANGER, "This is not all: %s.", json_object_get_string(problem));
}

int cmd_show(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    for (int option; (option = cli_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h' || option == '?')
            return review_help(option, help);
        json = true;
    }
    if (argc - optind > 1 || (optind < argc && !*argv[optind]))
        return cli_usage("show", "name one run, or none for the latest");

    wg_auto(record_run) run;
    wg_autojson json_object *out = json_object_new_object();
    wg_auto(term_page) page = term_page_new();
    if (record_run_open(optind < argc ? argv[optind] : "last", &run) < 0 ||
        show_describe(&run, !json, out) < 0)
        return CLI_FAILED;
    json ? cli_print_json(out) : render_run(&page, out);
    term_print(&page);
    return CLI_OK;
}
