#include "guards.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "broker/questions.h"
#include "changes.h"
#include "cli.h"
#include "wg/history.h"
#include "wg/path.h"
#include "wg/text.h"
#include "wg/tree.h"

#define SHOWN_HOSTS 8
#define SHOWN_FINDINGS 3

static void serve_from(run_plan *plan, const plan_folder *folder, const char *mountpoint) {
    mount_entry *entry = wg_map_get(&plan->mounts.entries, folder->root);
    entry->source = wg_strdup(mountpoint);
    if (folder->external_gitdir) {
        entry = wg_map_get(&plan->mounts.entries, folder->external_gitdir);
        entry->source = wg_path_join(mountpoint, WG_EXTERNAL_GITDIR);
    }
}

static void report_notices(json_object *reply) {
    WG_JSON_EACH(notice, wg_json_get(reply, "notices"))
        cli_warn("%s", json_object_get_string(notice));
}

static wg_mount_options options_for(const run_plan *plan, const plan_folder *folder) {
    if (folder != plan->folders)
        return (wg_mount_options){.workspace = folder->root, .flags = plan->options->policy_flags};
    return (wg_mount_options){.workspace = folder->root,
                              .flags = plan->workspace_flags,
                              .policy = plan->options->reveals.count == 0 ? plan->policy : NULL};
}

void guards_launch(const run_plan *plan, run_guards *guards) {
    for (size_t i = 0; i < plan->folder_count; i++) {
        wg_mount_options options = options_for(plan, &plan->folders[i]);
        *WG_APPEND(guards->each, guards->count) = (run_guard){wg_daemon_launch_early(&options)};
    }
}

static int attach(run_plan *plan, plan_folder *folder, run_guard *guard, wg_error *error) {
    wg_mount_options options = options_for(plan, folder);
    wg_autofree char *command = wg_strv_join(&plan->options->command, " ");
    wg_autojson json_object *reply = NULL;
    int r = wg_daemon_attach(&options, &guard->launch, command, &guard->client, &reply, error);
    if (r < 0)
        return r;
    snprintf(folder->run, sizeof folder->run, "%s", wg_json_str(reply, "run"));

    if (folder->external_gitdir && !wg_streq(folder->external_gitdir, wg_json_str(reply, "graft")))
        return wg_fail(error, -ESTALE,
                       "the gitdir of %s has moved since its guard started; end its other runs first",
                       folder->root);
    if (wg_json_bool(reply, "system"))
        cli_warn(
            "%s is a system mount: only the system's rules guard its files, and its secrets are not hidden",
            folder->root);
    report_notices(reply);
    if (!guard->launch.is_in_use)
        serve_from(plan, folder, wg_json_str(reply, "mountpoint"));
    return 0;
}

int guards_locate(run_plan *plan, run_guards *guards, wg_error *error) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < guards->count; i++) {
        const char *mountpoint = wg_daemon_await_mount(&guards->each[i].launch);
        if (mountpoint)
            serve_from(plan, &plan->folders[i], mountpoint);
        else
            r = attach(plan, &plan->folders[i], &guards->each[i], error);
    }
    return r;
}

static size_t count_attached(const run_guards *guards) {
    size_t count = 0;
    while (count < guards->count && guards->each[count].client)
        count++;
    return count;
}

int guards_awaited(const run_guards *guards) {
    size_t next = count_attached(guards);
    return next < guards->count ? guards->each[next].launch.socket : -1;
}

int guards_attach_next(run_plan *plan, run_guards *guards, wg_error *error) {
    size_t next = count_attached(guards);
    return attach(plan, &plan->folders[next], &guards->each[next], error);
}

WG_PRINTF(1, 2) static void report(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    wg_autofree char *safe = wg_text_escaped(line);
    fprintf(stderr, "writeguard: %s\n", safe);
}

/* `share` is NULL for the workspace, and `elsewhere` for a folder that the user stands in. */
static void report_folder(json_object *summary, size_t commits, const char *share, const char *elsewhere,
                          bool quiet) {
    int64_t changed = wg_json_int(summary, "changed"), pending = wg_json_int(summary, "pending");
    int64_t not_kept = wg_json_int(summary, "not_kept");
    wg_autofree char *word = elsewhere ? cli_shell_word(elsewhere) : NULL;
    wg_autofree char *wgctl = word ? wg_format("wgctl -C %s", word) : wg_strdup("wgctl");
    wg_auto(wg_buf) line = {0};
    wg_buf_printf(&line, "%" PRId64 " file%s changed%s%s.", changed, changed == 1 ? "" : "s",
                  share ? " in " : "", share ? share : "");
    if (commits > 0)
        wg_buf_printf(&line, " %zu commit%s.", commits, commits == 1 ? "" : "s");
    if (pending > 0)
        wg_buf_printf(&line, " %" PRId64 " %s for your review: %s approve", pending,
                      pending == 1 ? "change waits" : "changes wait", wgctl);
    if (pending > 0 || (!quiet && (!share || changed > 0 || commits > 0)))
        report("%s", line.data);
    if (not_kept > 0)
        report("%" PRId64 " of the old files could not be kept, so `%s undo` cannot restore them.", not_kept,
               wgctl);
    WG_JSON_EACH(url, wg_json_get(summary, "urls"))
        report("the agent gave git a new remote URL; check it before you push: %s",
               json_object_get_string(url));
}

static void report_secrets(const run_plan *plan, const char *root, json_object *summary) {
    wg_auto(wg_strv) written = {0};
    bool shared = !wg_streq(root, plan->root);
    wg_json_strv(summary, "secrets_written", &written);
    WG_JSON_EACH(asked, wg_json_get(summary, "secrets_asked")) {
        const char *path = json_object_get_string(asked);
        wg_autofree char *whole = wg_path_join(root, path);
        const char *near = plan->options->worktree ? NULL : wg_path_within(whole, plan->directory);
        wg_autofree char *word = cli_shell_word(near && !strchr("~$", *near) ? near : whole);
        if (shared)
            report(
                "%s is hidden, and a program asked for it. To show it, put it under `reveal` in your policy",
                whole);
        else
            report("%s is hidden, and a program asked for it. To show it: wgctl run --reveal %s", path, word);
    }
    WG_STRV_EACH(path, &written)
        report("the agent wrote its own %s%s%s without seeing yours. That stays in the sandbox, and yours is "
               "unchanged",
               shared ? root : "", shared ? "/" : "", path);
}

static void report_refused(const wg_strv *refused) {
    wg_auto(wg_buf) names = {0};
    for (size_t i = 0; i < WG_MIN(refused->count, (size_t)SHOWN_HOSTS); i++)
        wg_buf_printf(&names, "%s%s", i ? ", " : "", refused->items[i]);
    if (refused->count > 0)
        report("refused %s%s. To allow %s: wgctl allow --host %s", names.data,
               refused->count > SHOWN_HOSTS ? " and more (see `wgctl log`)" : "",
               refused->count > 1 ? "one" : "it", refused->count > 1 ? "NAME" : refused->items[0]);
}

static void report_pushes(const run_plan *plan) {
    wg_autojson json_object *questions = json_object_new_array();
    wg_autofree char *word = cli_shell_word(plan->root);
    questions_list(plan->root, questions, NULL, NULL);
    WG_JSON_EACH(question, questions)
        if (wg_streq(wg_json_str(question, "kind"), "push"))
            report("a push of %s to %s waits for your approval: wgctl %s%s%sapprove %.8s",
                   wg_json_str(question, "ref"), wg_json_str(question, "remote"),
                   plan->options->worktree ? "-C " : "", plan->options->worktree ? word : "",
                   plan->options->worktree ? " " : "", wg_json_str(question, "id"));
}

/* A held file may have travelled in a commit, where holding it does not help. */
static void report_history(const run_plan *plan, const char *root, json_object *approved) {
    wg_autofree char *folder = wg_store_path(root);
    wg_autoclose int store = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    wg_autojson json_object *findings = json_object_new_array();
    wg_autoptr(wg_policy) policy = NULL;
    wg_autoptr(wg_disk) host = NULL;
    wg_error error;
    if (store < 0 || cli_policy(root, &plan->options->policy_flags, &policy) < 0) {
        report("git's history was not checked; see `wgctl status` in %s", root);
        return;
    }
    if (wg_disk_open(root, &host, &error) < 0 ||
        wg_history_check(store, policy, host, approved, findings, &error) < 0)
        report("git's history could not be checked: %s", error.message);
    size_t count = wg_json_length(findings);
    for (size_t i = 0; i < WG_MIN(count, (size_t)SHOWN_FINDINGS); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        if (wg_json_get(finding, "where"))
            report("%s carries guarded content that you have not approved; see `wgctl status` in %s",
                   wg_json_str(finding, "where"), root);
        else
            report("git's history could not be checked: %s", wg_json_str(finding, "unreadable"));
    }
}

void guards_detach(const run_plan *plan, run_guards *guards, int status, const char *ending,
                   const wg_strv *refused, bool may_fork) {
    report_refused(refused);
    report_pushes(plan);
    if (ending)
        report("%s", ending);
    for (size_t i = guards->count; i-- > 0;) { /* the workspace's line comes last */
        const char *root = plan->folders[i].root;
        if (!guards->each[i].client) { /* a signal came first, and must not wait for the tree to be read */
            wg_closep(&guards->each[i].launch.socket);
            continue;
        }
        wg_autojson json_object *summary = NULL;
        json_object *request = wg_request_new("detach");
        wg_json_set_int(request, "exit", status);
        wg_json_set_str(request, "ending", ending);
        if (cli_call(guards->each[i].client, request, &summary) < 0)
            continue;
        bool busy = wg_json_bool(summary, "wrote") || wg_json_int(summary, "pending") > 0;
        if (busy && may_fork)
            report_history(plan, root, wg_json_get(summary, "approved"));
        else if (busy)
            report("git's history was not checked; see `wgctl status` in %s", root);
        report_notices(summary);
        report_secrets(plan, root, summary);
        bool counts = may_fork && !plan->options->quiet && wg_json_bool(summary, "refs");
        report_folder(summary, counts ? changes_count_commits(plan, &plan->folders[i]) : 0,
                      i > 0 ? root : NULL, i > 0 || plan->options->worktree ? root : NULL,
                      plan->options->quiet);
    }
}

void run_guards_clear(run_guards *guards) {
    for (size_t i = guards->count; i-- > 0;) {
        if (guards->each[i].client)
            wg_client_free(guards->each[i].client);
        wg_daemon_launch_clear(&guards->each[i].launch);
    }
    free(guards->each);
}
