#include "questions.h"

#include <stdio.h>
#include <strings.h>

#include "broker/allowed_hosts.h"
#include "broker/policy_locks.h"
#include "broker/push.h"
#include "broker/questions.h"

int review_add_questions(const review *r) {
    wg_error error;
    int result = review_in_sandbox() ? 0
                                     : questions_list(r->root, wg_json_add_array(r->status, "questions"),
                                                      wg_json_add_array(r->status, "answers"), &error);
    if (result < 0)
        cli_warn("%s", error.message);
    return result;
}

static size_t add_named(json_object *array, const char *word, json_object *out) {
    size_t count = 0;
    WG_JSON_EACH(one, array) {
        if (strlen(word) < REVIEW_ID_DIGITS || strncasecmp(wg_json_str(one, "id"), word, strlen(word)) != 0)
            continue;
        count++;
        if (out)
            json_object_array_add(out, json_object_get(one));
    }
    return count;
}

int review_select_questions(const review *r, char *const *words, bool standing, json_object **out) {
    wg_autojson json_object *open = json_object_new_array();
    size_t others = 0;
    *out = json_object_new_array();
    questions_list(r->root, open, standing ? open : NULL, NULL); /* a damaged list must not bar the files */
    for (; *words; words++) {
        size_t count = add_named(open, *words, *out);
        if (count > 1 || (count == 1 && add_named(review_pending(r), *words, NULL) > 0)) {
            cli_warn("the ID '%s' is ambiguous; `wgctl status --json` has the whole IDs", *words);
            return -ENOTUNIQ;
        }
        others += count == 0;
    }
    if (others == 0 || wg_json_length(*out) == 0)
        return wg_json_length(*out) > 0;
    cli_warn("not all of these are open questions; name questions and held changes in separate commands");
    return -EINVAL;
}

static int log_answer(review *r, json_object *question, const char *answer, bool approves, wg_error *error) {
    wg_autojson json_object *request = wg_request_new("answer");
    wg_autofree char *detail = wg_format("%s%s%s", answer, wg_json_get(question, "version") ? ": " : "",
                                         wg_json_str(question, "version"));
    wg_json_set_bool(request, "approve", approves);
    wg_json_set_str(request, "target", wg_json_str(question, "subject"));
    wg_json_set_str(request, "rule", wg_json_str(question, "kind"));
    wg_json_set_str(request, "item", wg_json_str(question, "id"));
    wg_json_set_str(request, "detail", detail);
    int result = wg_client_call(r->client, request, NULL, error);
    if (result == -ECONNRESET) /* the daemon of the last look has left with its run */
        result = wg_client_call(r->client, request, NULL, error);
    wg_client_rest(r->client);
    return result;
}

static int approve_host(review *r, json_object *question, const char *answer, wg_error *error) {
    const char *host = wg_json_str(question, "host");
    bool is_always = wg_streq(answer, "always");
    if (!is_always && wg_json_length(wg_json_get(question, "runs")) == 0)
        return wg_fail(error, -ESRCH, "the run that asked for %s has ended; answer 'always', or reject it",
                       host);
    return policy_locks_check(r->root, &(wg_strv){0}, LOCK_HOSTS, error)
               ?: log_answer(r, question, answer, true, error)
                      ?: (is_always ? allowed_hosts_add(r->root, host, error) : 0)
                             ?: questions_answer(r->root, wg_json_str(question, "id"), is_always ? NULL : answer,
                                                 error);
}

static int approve_push(review *r, json_object *question, const char *answer, wg_error *error) {
    wg_error cause;
    int result =
        wg_streq(answer, "once") ? 0 : policy_locks_check(r->root, &(wg_strv){0}, LOCK_PUSHES, error);
    if (result < 0 || (result = log_answer(r, question, answer, true, error)) < 0)
        return result;
    if ((result = push_carry_out(r->root, question, &cause)) < 0) {
        log_answer(r, question, "the push failed", true, NULL);
        return wg_fail(error, result, "the push failed, and its question stays open: %.900s", cause.message);
    }
    result = questions_answer(r->root, wg_json_str(question, "id"), answer, error);
    /* The agent may have replaced the question meanwhile. What was shown has been pushed all the same. */
    return result == -ESTALE && wg_streq(answer, "once") ? 0 : result;
}

static bool is_open(const review *r, json_object *question) {
    wg_autojson json_object *open = json_object_new_array();
    questions_list(r->root, open, NULL, NULL);
    return add_named(open, wg_json_str(question, "id"), NULL) > 0;
}

static int carry_out(review *r, json_object *question, const char *answer, wg_error *error) {
    const char *id = wg_json_str(question, "id");
    if (wg_json_get(question, "answer"))
        return log_answer(r, question, "taken back", false, error)
                   ?: questions_answer(r->root, id, NULL, error);
    if (!is_open(r, question))
        return wg_fail(error, -ESTALE, "the question %.8s has been answered or replaced meanwhile", id);
    if (wg_is_one_of(answer, "no never"))
        return log_answer(r, question, answer, false, error) ?: questions_answer(r->root, id, answer, error);
    return (wg_streq(wg_json_str(question, "kind"), "push") ? approve_push : approve_host)(r, question,
                                                                                           answer, error);
}

static int answer_one(review *r, json_object *question, const char *answer, bool quiet) {
    bool is_push = wg_streq(wg_json_str(question, "kind"), "push");
    wg_error error;
    answer = answer ?: is_push ? "once" : "always";
    int result = carry_out(r, question, answer, &error);
    if (result < 0)
        cli_warn("%s", error.message);
    if (result < 0 || quiet)
        return result;
    wg_auto(term_page) page = term_page_new();
    const char *done = wg_json_get(question, "answer")    ? "took back the answer on"
                       : wg_is_one_of(answer, "no never") ? "rejected"
                       : is_push                          ? "pushed to"
                                                          : "allowed";
    term_line(&page, 0, TERM_PLAIN, "%s %s%s", done, wg_json_str(question, "subject"),
              wg_streq(answer, "run")      ? ", for this run"
              : wg_streq(answer, "always") ? ", and from now on"
              : wg_streq(answer, "never")  ? ", and from now on"
                                           : "");
    term_print(&page);
    return 0;
}

static int confirm(review *r, json_object *questions) {
    wg_auto(term_page) page = term_page_new();
    wg_auto(wg_buf) typed = {0};
    WG_JSON_EACH(question, questions) {
        render_question(&page, question);
        term_end(&page);
    }
    int result = review_ask(r, &page, "Approve? [y]es  [n]o, leave open", &typed);
    if (result >= 0 && review_is_yes(&typed))
        return CLI_OK;
    cli_warn("nothing was approved");
    return result == -EINTR ? REVIEW_INTERRUPTED : CLI_FAILED;
}

/* What takes commits from the remote comes last, since another push may build on them. */
static json_object *in_order(json_object *questions) {
    json_object *ordered = json_object_new_array();
    for (int last = 0; last <= 1; last++)
        WG_JSON_EACH(one, questions)
            if (last ==
                (wg_json_bool(one, "forced") || (*wg_json_str(one, "old") && !*wg_json_str(one, "new"))))
                json_object_array_add(ordered, json_object_get(one));
    return ordered;
}

int review_answer_questions(review *r, json_object *questions, const char *answer, review_decision *how) {
    int status = how->approve && !how->yes && term_is_interactive() ? confirm(r, questions) : CLI_OK;
    if (status != CLI_OK)
        return status;
    wg_autojson json_object *out = json_object_new_object(), *ordered = in_order(questions);
    json_object *done = wg_json_add_array(out, how->approve ? "approved" : "rejected");
    WG_JSON_EACH(question, ordered) {
        if (answer_one(r, question, answer, how->json) < 0)
            status = CLI_FAILED;
        else
            json_object_array_add(done, json_object_get(question));
    }
    json_object_object_add(out, "pending", json_object_get(review_pending(r)));
    if (how->json)
        cli_print_json(out);
    return status;
}

static json_object *next_question(const review *r, const wg_map *skipped) {
    wg_autojson json_object *open = json_object_new_array();
    questions_list(r->root, open, NULL, NULL);
    wg_autojson json_object *ordered = in_order(open);
    WG_JSON_EACH(question, ordered)
        if (!wg_map_has(skipped, wg_json_str(question, "id")))
            return json_object_get(question);
    return NULL;
}

bool review_has_question(const review *r, const wg_map *skipped) {
    wg_autojson json_object *question = next_question(r, skipped);
    return question != NULL;
}

/* No "y": what it would mean differs between a host and a push, and from the changes around them. */
static const struct offer {
    const char *words, *label, *answer;
    review_answer outcome;
    bool needs_run;
} offers[] = {
    {"o once", "[o]nce", "once", REVIEW_YES, true}, {"r run", "for this [r]un", "run", REVIEW_YES, true},
    {"a always", "[a]lways", "always", REVIEW_YES}, {"n no", "[n]o", "no", REVIEW_NO},
    {"v never", "ne[v]er ask", "never", REVIEW_NO}, {"s skip", "[s]kip", NULL, REVIEW_SKIP},
    {"q quit", "[q]uit", NULL, REVIEW_QUIT},
};

static bool is_offered(const struct offer *offer, json_object *question) {
    return !offer->needs_run || wg_json_length(wg_json_get(question, "runs")) > 0 ||
           (offer == offers && wg_streq(wg_json_str(question, "kind"), "push"));
}

review_answer review_ask_question(review *r, wg_map *skipped, int *status) {
    wg_autojson json_object *question = next_question(r, skipped);
    wg_auto(term_page) page = term_page_new();
    wg_auto(wg_buf) prompt = {0}, typed = {0};
    if (!question)
        return REVIEW_SKIP;
    wg_map_put(skipped, wg_json_str(question, "id"), NULL);
    term_end(&page);
    render_question(&page, question);
    wg_buf_puts(&prompt, wg_streq(wg_json_str(question, "kind"), "push") ? "Push?" : "Allow?");
    for (const struct offer *offer = offers; offer < offers + WG_COUNT(offers); offer++)
        if (is_offered(offer, question))
            wg_buf_printf(&prompt, "  %s", offer->label);
    for (;;) {
        int result = review_ask(r, &page, wg_buf_str(&prompt), &typed);
        if (result < 0)
            return result == -EINTR ? REVIEW_INTERRUPT : REVIEW_QUIT;
        for (const struct offer *offer = offers; offer < offers + WG_COUNT(offers); offer++) {
            if (!is_offered(offer, question) || !wg_is_one_of(wg_buf_str(&typed), offer->words))
                continue;
            if (offer->answer && answer_one(r, question, offer->answer, false) < 0)
                *status = CLI_FAILED;
            return offer->outcome;
        }
    }
}
