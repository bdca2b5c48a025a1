#include "push.h"

#include <fnmatch.h>
#include <unistd.h>

#include "asking.h"
#include "fetch.h"
#include "lfs.h"
#include "policy_locks.h"
#include "push_summary.h"
#include "questions.h"
#include "remote_refs.h"
#include "wg/io.h"
#include "wg/map.h"
#include "wg/path.h"
#include "wg/repository.h"

#define REF_LIMIT 250
#define MOST_UPDATES 100

typedef struct pushing {
    git_request *request;
    const char *url;
    wg_map refs;    /* the remote's, to their IDs */
    wg_map tracked; /* the same, as the workspace last saw them */
    bool is_dry_run;
} pushing;

static void pushing_clear(pushing *p) {
    wg_map_clear(&p->refs);
    wg_map_clear(&p->tracked);
}

/* Git asks once for each of a remote's URLs. What it names only chooses among the host's. */
static int choose_url(pushing *p) {
    const broker_remote *remote = p->request->remote;
    const wg_strv *urls = remote->push_urls.count ? &remote->push_urls : &remote->urls;
    wg_autofree char *asked = host_git_without_logins(p->request->asked->url);
    WG_STRV_EACH(url, urls) {
        wg_autofree char *bare = host_git_without_logins(url);
        if (urls->count == 1 || wg_streq(bare, asked))
            p->url = url;
    }
    return p->url ? 0
                  : wg_fail(&p->request->error, -EPERM, "that is not one of the URLs that the host gave '%s'",
                            remote->name);
}

static int list_refs(pushing *p, json_object *listed) {
    git_request *request = p->request;
    wg_auto(host_git) git = {0};
    int r = host_git_make(request->terms, NULL, p->url, request->client, &git, &request->error)
                ?: remote_refs_list(&git, &p->refs, &request->error);
    WG_MAP_EACH(node, &p->refs) {
        wg_autofree char *line = wg_format("%s %s", (const char *)node->value, node->key);
        wg_json_push_str(listed, line);
    }
    fetch_list_tracked(request, &p->tracked);
    return r;
}

static int check_update(const pushing *p, const host_git *git, const char *ref, const char *id) {
    wg_error *error = &p->request->error;
    size_t digits = (size_t)2 * (p->request->terms->is_sha256 ? WG_SHA256_SIZE : WG_SHA1_SIZE);
    if (strlen(ref) > REF_LIMIT || !(wg_after(ref, "refs/heads/") || wg_after(ref, "refs/tags/")) ||
        host_git_run(git, (host_call){0}, HOST_GIT_ARGV("git", "check-ref-format", ref), NULL) < 0)
        return wg_fail(error, -EPERM, "the host pushes only branches and tags, of at most %d bytes",
                       REF_LIMIT);
    if (*id && (strspn(id, "0123456789abcdef") != digits || id[digits]))
        return wg_fail(error, -EINVAL, "that is not the ID of an object");
    if (!*id)
        return wg_map_has(&p->refs, ref) ? 0 : wg_fail(error, -ENOENT, "the remote has no such ref");
    wg_autojson json_object *asked = wg_request_new("check-push");
    wg_json_set_str(asked, "id", id);
    return session_call_daemon(p->request->session, asked, NULL, error);
}

static json_object *new_question(const pushing *p, const char *ref, const char *id) {
    const char *old = wg_map_get(&p->refs, ref), *branch = wg_after(ref, "refs/heads/");
    wg_autofree char *url = host_git_without_logins(p->url), *subject = wg_format("%s %s", url, ref),
                     *version = wg_format("%s..%s", old ?: "", id);
    json_object *question = json_object_new_object();
    wg_json_set_str(question, "kind", "push");
    wg_json_set_str(question, "subject", subject);
    wg_json_set_str(question, "version", version);
    wg_json_set_str(question, "remote", p->request->remote->name);
    wg_json_set_str(question, "url", url);
    wg_json_set_str(question, "ref", ref);
    wg_json_set_str(question, "branch", branch);
    wg_json_set_str(question, "old", old);
    wg_json_set_str(question, "new", *id ? id : NULL);
    wg_json_set_strv(question, "writable", &p->request->terms->writable);
    return question;
}

/* The lease makes the push fail unless the ref is where it was when the commits were listed. */
static int send_to_remote(const host_git *git, json_object *question, wg_error *error) {
    const char *ref = wg_json_str(question, "ref"), *id = wg_json_str(question, "new");
    wg_autofree char *lease = wg_format("--force-with-lease=%s:%s", ref, wg_json_str(question, "old")),
                     *refspec = wg_format("%s:%s", id, ref);
    int r = *id ? lfs_push(git, id, error) : 0;
    if (r == 0)
        r = host_git_run(git, (host_call){.as_user = true},
                         HOST_GIT_ARGV("git", "push", "--quiet", "--no-verify", "--no-follow-tags",
                                       "--recurse-submodules=no", lease, HOST_GIT_REMOTE, refspec),
                         error);
    if (r < 0 && strstr(error->message, "(stale info)"))
        return wg_fail(error, -ESTALE,
                       "%s has moved on the remote since; it must be fetched and pushed again", ref);
    return r;
}

int push_carry_out(const char *root, json_object *question, wg_error *error) {
    wg_auto(wg_strv) writable = {0};
    wg_json_strv(question, "writable", &writable);
    wg_strv_add(&writable, root);
    wg_auto(host_git) git = {questions_folder(root, wg_json_str(question, "id")), &writable, .client = -1};
    git.borrowed = host_git_path(&git, "objects"); /* its alternates lead to the workspace's */
    int r = remote_refs_check_kept(&git, wg_json_str(question, "new"), wg_json_int(question, "commit_count"),
                                   error);
    return r ?: send_to_remote(&git, question, error);
}

static bool is_free(const broker_terms *terms, json_object *question, const char *answer) {
    if (wg_json_length(wg_json_get(question, "cautions")) > 0)
        return false;
    WG_STRV_EACH(pattern, &terms->free_branches)
        if (fnmatch(pattern, wg_json_str(question, "branch"), 0) == 0)
            return true;
    wg_error lock;
    return answer && wg_is_one_of(answer, "run always") &&
           policy_locks_check(terms->root, &(wg_strv){0}, LOCK_PUSHES, &lock) == 0;
}

/* Returns 0 if the user has had it pushed meanwhile. */
static int ask(const pushing *p, host_git *git, json_object *question) {
    git_request *request = p->request;
    int r = push_summary_keep(git, question, &p->refs, &request->error)
                ?: asking_put(request->session, question, git->folder, request->client, &request->error);
    if (r < 0)
        return r;
    const char *id = wg_json_str(question, "id");
    wg_autofree char *answer = questions_take_answer(request->terms->root, request->terms->run, "id", id);
    if (!answer)
        return wg_fail(&request->error, -EINPROGRESS,
                       "it waits for the user's approval, which pushes it: wgctl approve %.8s", id);
    return wg_is_one_of(answer, "no never") ? wg_fail(&request->error, -EPERM, "the user rejected it") : 0;
}

/* Hiding a token must not stop the pushes that it allows, nor lend them the user's other credentials. */
static int send_with_token(const host_git *git, json_object *question, wg_error *error) {
    host_git limited = *git;
    limited.has_token_only = true;
    return send_to_remote(&limited, question, error);
}

static bool is_open_url(const pushing *p) {
    const broker_remote *remote = p->request->remote;
    wg_auto(host_rules) rules = {0};
    host_target target;
    session_rules(p->request->session, &rules);
    WG_STRV_EACH(host, &remote->open_hosts)
        if (host_target_parse(host, 0, &target) < 0 || !host_rules_match(&rules, &target))
            return false;
    return wg_strv_contains(&remote->open_urls, p->url);
}

static int decide(const pushing *p, host_git *git, json_object *question) {
    const broker_terms *terms = p->request->terms;
    wg_error *error = &p->request->error;
    wg_autofree char *answer =
        questions_take_answer(terms->root, terms->run, "subject", wg_json_str(question, "subject"));
    if (answer && wg_streq(answer, "never"))
        return wg_fail(error, -EPERM, "the user has ruled out pushes to this ref");
    bool goes = is_free(terms, question, answer);
    bool is_open = !goes && wg_json_length(wg_json_get(question, "cautions")) == 0 && is_open_url(p);
    if (!goes && !is_open && !terms->asks_pushes)
        return wg_fail(error, -EPERM, "it needs approval, and the policy has `ask-push = off`");
    int r = p->is_dry_run ? 0 : lfs_take_uploads(git, terms->root, error);
    if (r < 0 || p->is_dry_run)
        return r;
    if (!goes && !is_open)
        return ask(p, git, question);
    r = goes ? send_to_remote(git, question, error) : send_with_token(git, question, error);
    if (r == 0) /* an earlier push to this ref can no longer be made */
        questions_withdraw(terms->root, wg_json_str(question, "subject"));
    return is_open && r == -ECHILD && terms->asks_pushes ? ask(p, git, question) : r;
}

static int push_one(const pushing *p, const agent_update *update) {
    git_request *request = p->request;
    const char *ref = update->ref, *id = update->id;
    wg_auto(host_git) git = {0};
    int r = host_git_make(request->terms, NULL, p->url, request->client, &git, &request->error)
                ?: check_update(p, &git, ref, id) ?: host_git_borrow(&git, request->terms, &request->error) ?: host_git_copy_shallow(&git, request->terms, &request->error);
    if (r < 0)
        return r;
    if (*id)
        remote_refs_catch_up(&git, id, &p->refs, &p->tracked);
    wg_autojson json_object *question = new_question(p, ref, id);
    r = push_summary_add(&git, question, &p->refs, &request->terms->ci_files, &request->error);
    if (r == 0 && wg_json_bool(question, "forced") && !update->force)
        return wg_fail(&request->error, -ESTALE, "fetch first"); /* git knows these words, and advises */
    return r ?: decide(p, &git, question);
}

static void log_outcome(const pushing *p, const agent_update *update, int result) {
    wg_autofree char *target = wg_format("%s %.*s", p->request->remote->name, REF_LIMIT, update->ref);
    const char *outcome = result == -EINPROGRESS ? "waits"
                          : result == -EPERM     ? "refused"
                          : result < 0           ? "failed"
                          : p->is_dry_run        ? "checked"
                                                 : "pushed";
    git_service_log(p->request, "push", target, outcome, result < 0 ? p->request->error.message : update->id);
}

int push_serve(git_request *request) {
    wg_auto(pushing) p = {request, .refs.free_value = free, .tracked.free_value = free};
    wg_autojson json_object *listing = json_object_new_object(), *reply = json_object_new_object();
    wg_auto(agent_message) wanted = {0};
    int r = choose_url(&p) ?: list_refs(&p, wg_json_add_array(listing, "refs"));
    if (r < 0)
        return r;
    git_service_log(request, "push", request->remote->name, "listed", NULL);
    r = git_service_exchange(request, listing, &wanted);
    if (r < 0)
        return r == -ECONNRESET ? 0 : r; /* git found nothing to push */
    json_object *results = wg_json_add_array(reply, "results");
    if (wanted.update_count > MOST_UPDATES)
        return wg_fail(&request->error, -E2BIG, "push at most %d refs at once", MOST_UPDATES);
    p.is_dry_run = wanted.is_dry_run;
    WG_EACH(update, wanted.updates, wanted.update_count) {
        r = push_one(&p, update);
        log_outcome(&p, update, r);
        json_object *result = wg_json_push_object(results);
        wg_json_set_str(result, "ref", update->ref);
        wg_json_set_str(result, "error", r < 0 ? request->error.message : NULL);
    }
    wg_wire_send(request->client, reply);
    return 0;
}
