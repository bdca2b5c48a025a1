#include "guards.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "cli.h"
#include "wg/daemon.h"
#include "wg/path.h"
#include "wg/text.h"
#include "wg/tree.h"

#define SHOWN_HOSTS 8

static void serve_from(run_plan *plan, const char *path, const char *mountpoint, const char *name) {
    view_entry *entry = wg_map_get(&plan->view.entries, path);
    entry->source = wg_path_join(mountpoint, name);
}

static int attach(run_plan *plan, const plan_folder *folder, run_guards *guards, wg_error *error) {
    wg_mount_options options = {.workspace = folder->root, .flags = plan->options->policy_flags};
    wg_autofree char *command = wg_strv_join(&plan->options->command, " ");
    wg_autojson json_object *reply = NULL;
    wg_client *client = NULL;
    int r = wg_daemon_attach(&options, command, &client, &reply, error);
    if (r < 0)
        return r;
    *WG_APPEND(guards->clients, guards->count) = client;

    const char *mountpoint = wg_json_str(reply, "mountpoint");
    if (folder->graft && !wg_streq(folder->graft, wg_json_str(reply, "graft")))
        return wg_fail(error, -ESTALE,
                       "the gitdir of %s has moved since its guard started; end its other runs first",
                       folder->root);
    serve_from(plan, folder->root, mountpoint, "");
    if (folder->graft)
        serve_from(plan, folder->graft, mountpoint, WG_GRAFT);
    return 0;
}

int guards_attach(run_plan *plan, run_guards *guards, wg_error *error) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < plan->folder_count; i++)
        r = attach(plan, &plan->folders[i], guards, error);
    return r;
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

/* `share` is NULL for the workspace. */
static void report_folder(json_object *summary, const char *share, bool quiet) {
    int64_t changed = wg_json_int(summary, "changed"), pending = wg_json_int(summary, "pending");
    int64_t not_kept = wg_json_int(summary, "not_kept");
    wg_autofree char *wgctl = share ? wg_format("wgctl -C %s", share) : wg_strdup("wgctl");
    wg_auto(wg_buf) line = {0};
    wg_buf_printf(&line, "%" PRId64 " file%s changed%s%s.", changed, changed == 1 ? "" : "s",
                  share ? " in " : "", share ? share : "");
    if (pending > 0)
        wg_buf_printf(&line, " %" PRId64 " %s for your review: %s approve", pending,
                      pending == 1 ? "change waits" : "changes wait", wgctl);
    if (pending > 0 || (!quiet && (!share || changed > 0)))
        report("%s", line.data);
    if (not_kept > 0)
        report("%" PRId64 " of the old files could not be kept, so `%s undo` cannot restore them.", not_kept,
               wgctl);
    WG_JSON_EACH(url, wg_json_get(summary, "urls"))
        report("the agent gave git a new remote URL; check it before you push: %s",
               json_object_get_string(url));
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

void guards_detach(const run_plan *plan, const run_guards *guards, const wg_strv *refused) {
    report_refused(refused);
    for (size_t i = guards->count; i-- > 0;) { /* the workspace's line comes last */
        wg_autojson json_object *request = wg_request_new("detach");
        wg_autojson json_object *summary = NULL;
        wg_error error;
        if (wg_client_call(guards->clients[i], request, &summary, &error) < 0)
            cli_warn("the guard of %s gave no summary: %s", plan->folders[i].root, error.message);
        else
            report_folder(summary, i > 0 ? plan->folders[i].root : NULL, plan->options->quiet);
    }
}

void run_guards_clear(run_guards *guards) {
    for (size_t i = guards->count; i-- > 0;)
        wg_client_free(guards->clients[i]);
    free(guards->clients);
}
