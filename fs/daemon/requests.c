#include "requests.h"

#include <poll.h>
#include <unistd.h>

#include "wg/client.h"
#include "wg/path.h"

/* Returns how many errors there have been. */
static uint64_t tell_errors(const connection *c, uint64_t after, json_object *reply) {
    wg_auto(wg_strv) notices = {0};
    uint64_t count = error_log_list(c->daemon->errors, after, &notices);
    if (c->decides) /* they may name any path */
        wg_reply_add_notices(reply, &notices);
    return count;
}

/* Whether `path` still leads to the folder that is open as `fd`. If not, *now is where that went, or NULL. */
static bool is_in_place(const wg_place *place, const char *path, int fd, char **now) {
    char name[PATH_MAX];
    struct stat open, named;
    ssize_t length = readlink(wg_fd_name_of(fd).text, name, sizeof name - 1);
    name[WG_MAX(length, 0)] = '\0';
    if (length < 0 || fstat(fd, &open) < 0 || open.st_nlink == 0)
        return false;
    if (!wg_streq(name, path)) {
        *now = wg_strdup(name);
        return false;
    }
    /* Something may have been mounted over it. If that is our own mount, it must not be asked. */
    return wg_path_within(path, place->mountpoint) ||
           (stat(path, &named) == 0 && named.st_dev == open.st_dev && named.st_ino == open.st_ino);
}

/* A daemon is found by its workspace's path, and serves the folder that was there when it started. */
static int check_place(const daemon_state *daemon, wg_error *error) {
    const wg_disk *host = daemon->view->host;
    const wg_place *place = &host->place;
    wg_autofree char *now = NULL;
    const char *path =
        !is_in_place(place, place->root, host->root, &now) ? place->root
        : place->external_gitdir && !is_in_place(place, place->external_gitdir, host->external_gitdir, &now)
            ? place->external_gitdir
            : NULL;
    if (!path)
        return 0;
    return wg_fail(
        error, -EREMCHG,
        "%s was %s%s while it was guarded, and its daemon still serves the old folder; %s%s%s first", path,
        now ? "moved to " : "removed or replaced", now ?: "",
        daemon->temporary ? "end the runs in it" : "end it with `wgctl unmount ",
        daemon->temporary ? "" : place->mountpoint, daemon->temporary ? "" : "`");
}

static int refuse_clash(const wg_view *view, json_object *request, wg_error *error) {
    wg_auto(wg_strv) wanted = {0};
    wg_json_strv(request, "settings", &wanted);
    wg_autofree char *difference = wg_policy_difference(view->policy, &wanted);
    return wg_fail(error, -EINVAL,
                   "%s is already guarded under another file policy, %s. Its agents share one view, so ask "
                   "for the same, or end the other "
                   "run or mount first",
                   view->host->place.root, difference);
}

static int attach(connection *c, json_object *request, json_object *reply, wg_error *error) {
    daemon_state *daemon = c->daemon;
    wg_guard *guard = daemon->guard;
    wg_view *view = daemon->view;
    const wg_place *place = &view->host->place;
    if (!view->mode.system &&
        !wg_streq(wg_json_str(request, "fingerprint"), wg_policy_fingerprint(view->policy)))
        return refuse_clash(view, request, error);

    pthread_mutex_lock(&daemon->attaching);
    if (!daemon->stopping && !c->caller.actor.run) {
        c->caller.actor.run = wg_guard_begin_run(guard, &c->caller.actor, wg_json_str(request, "command"));
        runs_add(daemon->runs, &c->caller.actor, wg_json_str(request, "command"));
        wg_mount_read_ahead(daemon->mount, true);
    }
    pthread_mutex_unlock(&daemon->attaching);
    if (!c->caller.actor.run)
        return wg_fail(error, -ESHUTDOWN, "the daemon is leaving");
    wg_auto(wg_strv) notices = {0};
    wg_list_notices(guard, &c->caller, &notices);
    wg_list_new_source_runs(guard, &c->caller, &notices);
    wg_reply_add_notices(reply, &notices);
    c->errors_heard = tell_errors(c, 0, reply);
    /* From here on, the process at the other end reads what the agent sends it. */
    c->caller.right = WG_MAY_RUN;
    wg_json_set_str(reply, "run", c->caller.actor.run);
    wg_json_set_str(reply, "mountpoint", place->mountpoint);
    wg_json_set_str(reply, "graft", place->external_gitdir);
    wg_json_set_bool(reply, "system", view->mode.system);
    return 0;
}

/* The run that started the daemon may have its sandbox on the mount, and be yet to attach. Call it under
 * `attaching`. */
static bool has_run(const daemon_state *daemon) {
    return runs_attached(daemon->runs) > 0 || (daemon->temporary && daemon->starter >= 0 &&
                                               poll(&(struct pollfd){daemon->starter, POLLIN}, 1, 0) == 0);
}

void daemon_detach(connection *c, json_object *reply) {
    daemon_state *daemon = c->daemon;
    if (!c->caller.actor.run)
        return;
    wg_error error;
    if (wg_sum_up_pending(daemon->guard, &c->caller, reply, &error) < 0)
        wg_warn("%s", error.message);
    wg_guard_end_run(daemon->guard, c->caller.actor.run, reply);
    tell_errors(c, c->errors_heard, reply);
    pthread_mutex_lock(&daemon->attaching);
    runs_remove(daemon->runs, wg_take(c->caller.actor.run));
    if (runs_attached(daemon->runs) == 0)
        wg_mount_read_ahead(daemon->mount, false);
    if (daemon->temporary && !has_run(daemon)) {
        c->waits = true;
        daemon_stop(daemon);
    }
    pthread_mutex_unlock(&daemon->attaching);
}

/* `wgctl unmount` asks first whether it may, and says afterwards that it has. */
static int stop(connection *c, json_object *request, wg_error *error) {
    daemon_state *daemon = c->daemon;
    if (c->caller.right != WG_MAY_DECIDE || (daemon->view->mode.system && c->uid != 0))
        return wg_fail(error, -EPERM, "only whoever mounted it may unmount it");
    if (!wg_json_bool(request, "unmounted")) {
        pthread_mutex_lock(&daemon->attaching);
        bool in_use = has_run(daemon) && !wg_json_bool(request, "lazy");
        pthread_mutex_unlock(&daemon->attaching);
        if (!in_use)
            wg_mount_prepare_unmount(daemon->mount);
        return in_use ? wg_fail(error, -EBUSY, "a `wgctl run` is using the mount; end it, or pass --lazy")
                      : 0;
    }
    wg_mount_disown(daemon->mount);
    c->waits = true;
    daemon_stop(daemon);
    return 0;
}

static void describe(const connection *c, json_object *reply) {
    daemon_state *daemon = c->daemon;
    const wg_view *view = daemon->view;
    wg_error error;
    wg_json_set_str(reply, "workspace", view->host->place.root);
    wg_json_set_str(reply, "mountpoint", view->host->place.mountpoint);
    wg_json_set_str(reply, "problem", check_place(daemon, &error) < 0 ? error.message : NULL);
    wg_json_set_int(reply, "pid", getpid());
    wg_json_set_int(reply, "time", daemon->started);
    wg_json_set_bool(reply, "temporary", daemon->temporary);
    wg_json_set_bool(reply, "system", view->mode.system);
    runs_describe(daemon->runs, c->caller.sees_only_own ? c->uid : (uid_t)-1,
                  wg_json_add_array(reply, "runs"));
}

int daemon_answer(connection *c, json_object *request, json_object *reply, wg_error *error) {
    daemon_state *daemon = c->daemon;
    const char *op = wg_json_str(request, "op");
    if (daemon->view->mode.system && c->caller.right == WG_MAY_LOOK)
        return wg_fail(error, -EACCES, "you have no access to %s; ask its admin",
                       daemon->view->host->place.mountpoint);
    if (wg_streq(op, "stop"))
        return stop(c, request, error);
    if (wg_streq(op, "runs") && c->caller.right >= WG_MAY_REQUEST) {
        describe(c, reply);
        return 0;
    }
    int r = c->caller.actor.run ? 0 : check_place(daemon, error); /* a run keeps the folder that it has */
    if (r < 0)
        return r;
    if (wg_streq(op, "attach") && c->caller.right >= WG_MAY_REQUEST)
        return attach(c, request, reply, error);
    if (wg_streq(op, "detach") && c->caller.actor.run) {
        if (wg_json_get(request, "exit"))
            wg_json_set_int(reply, "exit", wg_json_int(request, "exit"));
        if (*wg_json_str(request, "ending"))
            wg_json_set_str(reply, "ending", wg_json_str(request, "ending"));
        daemon_detach(c, reply);
        return 0;
    }
    if (wg_streq(op, "event") && c->caller.actor.run)
        return wg_serve_event(daemon->guard, &c->caller, request, error);
    r = turns_serve(&daemon->turns, daemon->guard, &c->caller, request, reply, error);
    if (wg_streq(op, "status")) {
        wg_json_set_strv(reply, "flags", daemon->flags);
        if (c->caller.right == WG_MAY_DECIDE) /* a run hands this reply on to its agent */
            tell_errors(c, 0, reply);
    }
    wg_mount_flush(daemon->mount); /* when the command returns, the agent sees what it did */
    return r;
}
