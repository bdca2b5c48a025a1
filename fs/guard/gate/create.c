/* Making a name, through the gate. */
#include <fcntl.h>
#include <unistd.h>

#include "git.h"
#include "git_names.h"
#include "overlay/git_events.h"
#include "overlay/hold.h"
#include "overlay/orphans.h"
#include "overlay/settle.h"
#include "route.h"
#include "state/credentials.h"
#include "state/host.h"
#include "state/own_events.h"
#include "state/watches.h"
#include "view/secrets.h"

static int make_on_host(const wg_txn *txn, int dir, const char *name, mode_t mode, const char *target) {
    WG_AS_CALLER_OR_RETURN(txn, -EPERM);
    WG_WITH_UMASK(txn->umask);
    if (S_ISREG(mode))
        return wg_sys(openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, mode & 01777));
    if (S_ISDIR(mode))
        return wg_sys(mkdirat(dir, name, mode & 07777));
    return wg_sys(target ? symlinkat(target, dir, name) : mknodat(dir, name, mode & (S_IFMT | 0777), 0));
}

static int create_on_host(wg_txn *txn, int dir, const char *path, mode_t mode, const char *target,
                          const wg_classification *classification, wg_found *file) {
    wg_view *view = txn->view;
    if (wg_route_need_level(txn, path, mode & S_IFMT, classification) < 0)
        return WG_RETRY;
    const char *name = wg_path_name(path);
    wg_autoclose int opened = -1;
    if (dir < 0)
        dir = opened = wg_disk_open_parent(view->host, path, &name);
    int r = dir < 0 ? dir : make_on_host(txn, dir, name, mode, target);
    if (r < 0)
        return r;
    if (S_ISREG(mode))
        file->fd = r;

    wg_own_events_appeared(txn->guard->own_events, path);
    if (S_ISDIR(mode))
        wg_watches_add_new(view->watches, path, dir, name);
    wg_recorder_created(txn->guard->recorder, &txn->actor, path);
    wg_git_events_after(txn, path, classification, true);
    if (txn->level >= WG_HOLDING)
        wg_git_events_made(view, path, true);
    return 0;
}

/* Whether the host has nothing at `path`, and inotify is trusted to tell when that changes. */
static bool stays_overlay_only(const wg_view *view, const char *path) {
    if (view->settings->exact || view->mode.system)
        return false;
    return wg_view_is_overlay_only(view, path) || wg_host_lacks(view->host, path);
}

static int create_in_overlay(wg_txn *txn, const char *path, mode_t mode, const char *target,
                             const wg_classification *classification, wg_found *file) {
    wg_view *view = txn->view;
    struct stat folder, st;
    wg_autofree char *parent = wg_path_parent(path);
    int r;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = wg_view_stat(view, parent, &folder)) < 0)
        return r;
    if ((r = wg_view_stat(view, path, &st)) != -ENOENT)
        return r == 0 ? -EEXIST : r;
    if ((r = wg_route_refuse_early(txn, path, mode, classification)) < 0)
        return r;

    wg_auto(wg_buf) text = {0};
    wg_buf_puts(&text, target ? target : "");
    bool inherits = folder.st_mode & S_ISGID;
    wg_content content = {.fd = -1, .text = &text};
    content.st = (struct stat){.st_mode = (mode & ~txn->umask) | (inherits && S_ISDIR(mode) ? S_ISGID : 0),
                               .st_uid = view->mode.shared ? txn->actor.uid : geteuid(),
                               .st_gid = inherits            ? folder.st_gid
                                         : view->mode.shared ? txn->actor.gid
                                                             : getegid(),
                               .st_atim.tv_nsec = UTIME_NOW,
                               .st_mtim.tv_nsec = UTIME_NOW};
    /* Anything but a file is complete once it is made, and a plain file's content does not matter. */
    bool settles = S_ISREG(mode) ? classification->class == WG_PLAIN && !wg_secrets_match(view, path)
                                 : (!S_ISDIR(mode) || classification->class == WG_PLAIN) &&
                                       !wg_gate_git_is_probe(path, classification);
    r = S_ISREG(mode) ? wg_hold_empty_file(txn, path, &content.st, file)
                      : wg_hold_content(txn, path, &content, 0);
    if (r < 0)
        return r;
    wg_view_entry(view, path)->is_overlay_only = S_ISDIR(mode) && stays_overlay_only(view, path);
    wg_hold_inherit_acl(view, path, mode);
    wg_hold_changed(txn, path);
    if (!settles)
        return 0;
    wg_found_clear(file); /* it may not stay a blob */
    return !wg_settle_path(txn, path) ? -EPERM : 0;
}

int wg_gate_create(wg_txn *txn, int dir, const char *path, mode_t mode, const char *target, wg_found *file) {
    wg_view *view = txn->view;
    *file = (wg_found){.fd = -1};
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return wg_txn_refuse(txn, path, NULL, "device nodes never reach the host", -EPERM);
    int r = S_ISDIR(mode) ? wg_orphans_set_aside(txn, path) : 0;
    if (r < 0)
        return r;
    wg_classification classification;
    int way = wg_route_change(txn, path, 0, mode & S_IFMT, &classification);
    if (way < 0)
        return way;
    if (way == WG_TO_JUDGE && S_ISREG(mode) && wg_gate_names_begin_empty(view, path, &classification))
        way = WG_TO_HOST;
    bool escapes = way == WG_TO_HOST && target && classification.class == WG_PLAIN &&
                   (wg_symlink_escapes(view->policy, &view->host->tree, path, target) ||
                    (wg_overlay_count(view->store) > 0 &&
                     wg_symlink_escapes(view->policy, wg_view_tree(view), path, target)));
    if (way == WG_TO_HOST && !escapes && wg_host_listable(mode & ~txn->umask) == (mode & ~txn->umask))
        return create_on_host(txn, dir, path, mode, target, &classification, file);
    return create_in_overlay(txn, path, mode, target, &classification, file);
}
