#include "rename_folder.h"

#include <stdio.h>

#include "decide/decide.h"
#include "direct.h"
#include "folder_check.h"
#include "overlay/git_events.h"
#include "overlay/hold.h"
#include "overlay/orphans.h"
#include "overlay/publish.h"
#include "overlay/settle.h"
#include "route.h"
#include "state/host.h"
#include "state/settle_queue.h"
#include "view/refresh.h"
#include "view/secrets.h"

/* `git mv` moves a submodule first and mends its `.git` after. Meanwhile the host must not follow it. */
static int hold_escaping_pointer(wg_txn *txn, const char *path) {
    wg_view *view = txn->view;
    wg_content content = {0};
    wg_autoclose int fd = content.fd = wg_view_open(view, path, &content.st, NULL);
    int r = fd < 0 ? fd : wg_view_entry(view, path) ? 0 : wg_hold_content(txn, path, &content, 0);
    if (r < 0 || (r = wg_publish(txn, &(wg_publishing){path, NULL, &txn->actor})) < 0)
        return r;
    wg_auto(wg_draft) next = wg_draft_of(wg_view_entry(view, path));
    next.base.state = (wg_packed_digest){0};
    next.is.published = false;
    view->observer.changed(view->observer.data, path, true);
    return wg_store_put(view->store, path, &next);
}

/* Moves the overlay's entries. With `rebases` the host's files stay, so each begins anew at its new path. */
static int move_entries(wg_txn *txn, const char *from, const char *to, bool rebases, wg_batch *batch) {
    WG_OVERLAY_EACH_WITHIN(node, txn->view->store, from) {
        const wg_entry *entry = node->value;
        if (entry->is.request)
            continue;
        wg_autofree char *moved = wg_path_rebase(entry->path, from, to);
        wg_auto(wg_draft) fresh = rebases ? (wg_draft){0} : wg_draft_of(entry);
        int r = rebases ? wg_hold_begin_draft(txn, moved, &fresh) : 0;
        if (r == 0 && rebases)
            r = wg_hold_removal(txn, entry->path, batch);
        if (r < 0)
            return r;
        wg_draft_take_blob(&fresh, entry);
        if (!rebases)
            wg_batch_drop(batch, entry->path);
        wg_batch_put(batch, moved, &fresh);
    }
    return 0;
}

static void after_move(wg_txn *txn, const char *from, const char *to) {
    wg_view *view = txn->view;
    wg_refresh_folder(view, from);
    wg_refresh_folder(view, to);
    WG_OVERLAY_EACH_WITHIN(node, view->store, to)
        wg_settle_queue_add(txn->guard->settle_queue, node->key, WG_SETTLE_MS);
}

static int move_held_folder(wg_txn *txn, const char *from, const char *to) {
    wg_view *view = txn->view;
    wg_auto(wg_batch) batch = {0};
    int r = view->mode.deny ? -EXDEV : move_entries(txn, from, to, true, &batch);
    if (r < 0 || (r = wg_store_commit(view->store, &batch)) < 0)
        return r;
    view->observer.removed(view->observer.data, to, false);
    view->observer.moved(view->observer.data, from, to, false);
    after_move(txn, from, to);
    wg_hold_changed(txn, from);
    wg_hold_changed(txn, to);
    /* What is plain in its new place should be the host's at once. */
    wg_auto(wg_strv) paths = {0};
    WG_OVERLAY_EACH_WITHIN(node, view->store, to)
        if (wg_view_classify(view, node->key, ((const wg_entry *)node->value)->type).class == WG_PLAIN)
            wg_strv_add(&paths, node->key);
    WG_STRV_EACH(path, &paths)
        wg_settle_path(txn, path);
    return 0;
}

static bool has_entries_within(const wg_view *view, const char *path) {
    return wg_view_entry(view, path) || wg_view_has_entries_beneath(view, path);
}

static int prepare(wg_folder_check *m) {
    int r = 0;
    WG_STRV_EACH(path, &m->new_secret_names) {
        wg_autoclose int fd = wg_host_open(m->txn->view->host, path);
        wg_secrets_disclose(m->txn->view, fd);
    }
    WG_STRV_EACH(path, &m->escaping_pointers)
        r = r < 0 ? r : hold_escaping_pointer(m->txn, path);
    return r;
}

static int move_hosts_folder(wg_txn *txn, const char *from, const char *to, unsigned flags) {
    wg_view *view = txn->view;
    int replaced = wg_host_type(view->host, to);
    if (replaced < 0)
        return replaced;
    bool exchanges = flags & RENAME_EXCHANGE, replaces = replaced != 0;
    /* An empty held folder is as good as none. */
    bool replaces_held =
        !exchanges && !replaces && wg_view_entry(view, to) && !wg_view_has_entries_beneath(view, to);
    if ((!replaces_held && has_entries_within(view, to)) || (exchanges && has_entries_within(view, from)) ||
        wg_secrets_is_hidden(view, to) ||
        (replaces && !exchanges && !wg_decide_is_inert(view, txn->guard->reservations, WG_DELETION(to))))
        return -EXDEV;

    wg_auto(wg_folder_check) there = {txn, from, to}, back = {txn, to, from};
    bool is_recorded = false;
    int r = replaces || exchanges ? wg_folder_check_run(&there)
                                  : wg_folder_check_with_pauses(&there, &is_recorded);
    if (r < 0 || (exchanges && (r = wg_folder_check_run(&back)) < 0) ||
        (r = wg_settle_parents(txn, to) &&
                     back.escaping_pointers.count + (exchanges ? there.escaping_pointers.count : 0) == 0
                 ? 0
                 : -EXDEV) < 0 ||
        (r = prepare(&there)) < 0 || (r = prepare(&back)) < 0)
        return r;

    wg_autofree char *folder = wg_path_parent(to);
    bool was_repository = wg_model_trusted(view->host_model, folder, WG_ROLE_GITDIR) != NULL;
    if ((r = wg_direct_rename(txn, from, to, flags, replaces, is_recorded)) < 0)
        return r == -ENOTEMPTY ? -EXDEV : r; /* it holds what the agent cannot see */
    wg_auto(wg_batch) batch = {0};
    if (replaces_held)
        wg_batch_drop(&batch, to);
    r = move_entries(txn, from, to, false, &batch);
    r = r < 0 ? r : wg_store_commit(view->store, &batch);
    after_move(txn, from, to);
    if (!replaces)
        wg_git_events_made(view, to, was_repository);
    return r;
}

int wg_gate_rename_folder(wg_txn *txn, const char *from, const char *to, unsigned flags) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_view *view = txn->view;
    wg_classification classification;
    struct stat st;
    int r = wg_view_stat(view, to, &st);
    bool replaces = r == 0;
    if (wg_is_unknown(r))
        return r;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = wg_orphans_set_aside(txn, to)) < 0 ||
        (r = wg_route_change(txn, from, S_IFDIR, 0, &classification)) < 0 ||
        (r = wg_route_change(txn, to, replaces ? S_IFDIR : 0, S_IFDIR, &classification)) < 0)
        return r;
    if (replaces && !(flags & RENAME_EXCHANGE) && !wg_view_is_empty(view, to))
        return -ENOTEMPTY;

    /* What git has only just written should be the host's by now, and move with the rest. */
    wg_auto(wg_strv) fresh = {0};
    WG_MAP_EACH_WITHIN(node, wg_settle_queue_paths(txn->guard->settle_queue), from)
        if (wg_view_classify(view, node->key, S_IFREG).git)
            wg_strv_add(&fresh, node->key);
    WG_STRV_EACH(path, &fresh)
        wg_settle_path(txn, path);

    int type = wg_host_type(view->host, from);
    if (type < 0)
        return type;
    if (type == S_IFDIR || !wg_view_entry(view, from))
        return move_hosts_folder(txn, from, to, flags);
    return flags & RENAME_EXCHANGE ? -EXDEV : move_held_folder(txn, from, to);
}
