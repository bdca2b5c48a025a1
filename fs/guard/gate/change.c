/* Changing a file in place, through the gate. */
#include "backup.h"
#include "decide/decide.h"
#include "decide/grants.h"
#include "decide/reservations.h"
#include "git.h"
#include "git_names.h"
#include "overlay/hold.h"
#include "overlay/settle.h"
#include "route.h"
#include "state/host.h"
#include "state/own_events.h"
#include "state/settle_queue.h"
#include "view/hardlinks.h"

#define EMPTIED_SETTLE_MS 5000

bool wg_plain_cache_is_valid(const wg_guard *guard, const wg_plain_cache *plain) {
    return plain->epoch == wg_lock_epoch(guard->lock);
}

bool wg_plain_cache_admits(const wg_txn *txn, const wg_plain_cache *plain) {
    return txn->level == WG_SHARED && wg_plain_cache_is_valid(txn->guard, plain) && txn->actor.run &&
           plain->run == txn->actor.run;
}

/* Only a plain change gets to the host under a shared lock. Whatever could make the file more than plain, a
 * change of the host's included, takes an exclusive one and so ends the epoch. */
void wg_plain_cache_set(const wg_txn *txn, const struct stat *st, wg_plain_cache *plain) {
    bool is_plain = txn->level == WG_SHARED && S_ISREG(st->st_mode) && st->st_nlink == 1 &&
                    !(st->st_mode & (S_ISUID | S_ISGID));
    plain->epoch = is_plain ? wg_lock_epoch(txn->guard->lock) : 0;
    plain->run = txn->level == WG_SHARED ? txn->actor.run : NULL; /* any other may have had no backup */
}

static int write_on_host(wg_txn *txn, wg_change *change, const wg_classification *classification) {
    wg_view *view = txn->view;
    bool is_plain = classification->class == WG_PLAIN &&
                    !wg_view_is_affected(view, change->path, change->st.st_mode & S_IFMT, false);
    if (!is_plain && wg_txn_need(txn, WG_EXCLUSIVE) < 0)
        return WG_RETRY;
    if (wg_gate_git_only_touches(change, classification) && !change->of_mode && !change->of_xattr) {
        wg_recorder_freshening(txn->guard->recorder, &txn->actor, change->path);
    } else if (!change->recorded) {
        if (wg_backup_unlocked(txn, change->path, &change->st, WG_BY_CHANGE) < 0)
            return WG_RETRY;
        const char *name;
        wg_autoclose int dir = wg_disk_open_parent(view->host, change->path, &name);
        if (dir < 0)
            return dir;
        wg_recorder_changing(txn->guard->recorder, &txn->actor, change->path, dir, name);
    }
    change->blob = 0;
    return 0;
}

/* An approval that failed, or was cut off, may have given a blob a name on the host. Returns 1 if it has. */
static int is_linked(const wg_store *store, const wg_entry *entry, const wg_change *change) {
    struct stat st = change->st;
    if (entry->type != S_IFREG)
        return 0;
    return (change->blob == entry->blob ? 0 : wg_blob_stat(store, entry->blob, &st)) ?: st.st_nlink > 1;
}

static int copy_blob(wg_store *store, const wg_entry *entry, wg_draft *next) {
    wg_content content;
    int r = wg_entry_content(store, entry, &content) ?: wg_blob_make(store, &content, &next->blob);
    wg_closep(&content.fd);
    if (r < 0)
        return r;
    next->ino = entry->ino ?: content.st.st_ino;
    /* The copy takes the place of a blob that may be on the disk. */
    wg_auto(wg_map) copies = {0};
    wg_entry copy = {entry->path, next->blob, .type = S_IFREG};
    wg_map_put(&copies, entry->path, &copy);
    if ((r = wg_store_sync_blobs(store, &copies)) < 0)
        wg_blob_delete(store, next->blob);
    return r;
}

/* Its checksum is about to go, so damage must be noticed now. */
static int begin_version(wg_txn *txn, wg_entry *entry, bool copies) {
    wg_store *store = txn->view->store;
    wg_auto(wg_draft) next = {0};
    wg_digest state;
    int r = entry->checksum ? wg_entry_digest(store, entry, &state) : 0;
    if (r < 0 || (r = wg_hold_begin_draft(txn, entry->path, &next)) < 0)
        return r;
    wg_draft_take_blob(&next, entry);
    next.checksum = 0;
    if (copies && (r = copy_blob(store, entry, &next)) < 0)
        return r;
    if ((r = wg_store_put(store, entry->path, &next)) < 0 && copies)
        wg_blob_delete(store, next.blob);
    return r;
}

/* Copies the file into the overlay and lets the agent go on with the copy. The agent holds nodes, not inodes,
 * so this alone defeats descriptors and mappings that it kept from before. */
static int write_in_overlay(wg_txn *txn, wg_change *change) {
    wg_view *view = txn->view;
    wg_entry *entry = wg_view_entry(view, change->path);
    int r = 0;
    if (!entry) {
        wg_content content = {0};
        wg_autoclose int original = content.fd = wg_view_open(view, change->path, &content.st, NULL);
        r = original < 0 ? original : wg_hold_content(txn, change->path, &content, content.st.st_ino);
    } else if (!entry->blob) {
        r = -ENOENT;
    } else if ((r = is_linked(view->store, entry, change)) != 0) {
        r = r < 0 ? r : begin_version(txn, entry, true);
    } else if (entry->checksum || entry->is.published || entry->is.approved ||
               entry->is.tentative != view->mode.deny ||
               entry->is.granted != wg_grants_allow_file(view, change->path, txn->actor.uid) ||
               (txn->actor.pid && entry->writer->pid != txn->actor.pid)) {
        r = begin_version(txn, entry, false);
    }
    if (r < 0)
        return r;
    entry = wg_view_entry(view, change->path);
    entry->is_synced = false;
    wg_blob_changing(view->store, entry->blob);
    change->blob = entry->blob;
    view->store->revision++;
    wg_settle_queue_add(txn->guard->settle_queue, change->path, WG_SETTLE_MS);
    return 0;
}

int wg_gate_begin_write(wg_txn *txn, wg_change *change) {
    wg_view *view = txn->view;
    mode_t type = change->st.st_mode & S_IFMT;
    wg_classification classification;
    int way = wg_route_change(txn, change->path, type, type, &classification), r;
    if (way < 0)
        return way;
    /* Another of its names may be what an approval promotes. */
    if (wg_reservations_is_beside_approval(txn->guard->reservations, txn->level) && S_ISREG(type) &&
        change->st.st_nlink > 1)
        return wg_txn_need(txn, WG_REVIEWING);

    if (S_ISDIR(type) && way != WG_TO_OVERLAY && !change->of_xattr) {
        mode_t wanted = S_IFDIR | change->mode;
        bool changes_mode = change->of_mode && wanted != change->st.st_mode;
        way = changes_mode && (way == WG_TO_JUDGE || wg_host_listable(wanted) != wanted) ? WG_TO_JUDGE
                                                                                         : WG_TO_HOST;
    } else if (way == WG_TO_HOST && classification.class == WG_PLAIN && S_ISREG(type) &&
               change->st.st_nlink > 1 && wg_hardlinks_is_guarded(view, &change->st)) {
        way = WG_TO_JUDGE;
        classification =
            (wg_classification){.class = WG_GUARDED, .rule = wg_policy_rule(view->policy, "reference")};
    }
    if (way == WG_TO_JUDGE && (r = wg_gate_names_append(txn, change, &classification)) != 0)
        return r < 0 ? r : write_on_host(txn, change, &classification);
    if (way == WG_TO_HOST || (way == WG_TO_JUDGE && wg_gate_git_only_touches(change, &classification)))
        return write_on_host(txn, change, &classification);
    if (change->of_xattr)
        return -EOPNOTSUPP;
    if ((r = wg_route_refuse_early(txn, change->path, type, &classification)) < 0 ||
        (r = wg_txn_need(txn, WG_HOLDING)) < 0)
        return r;
    return write_in_overlay(txn, change);
}

int wg_gate_begin_unnamed_write(wg_txn *txn, const char *path, const struct stat *st) {
    wg_change change = {path};
    wg_tree *host = &txn->view->host->tree;
    if (host->stat(host, path, &change.st) < 0 || change.st.st_ino != st->st_ino ||
        change.st.st_dev != st->st_dev)
        return 0;
    wg_classification classification;
    int r = wg_route_change(txn, path, st->st_mode & S_IFMT, st->st_mode & S_IFMT, &classification);
    if (r == WG_TO_HOST && classification.class == WG_PLAIN &&
        (r = write_on_host(txn, &change, &classification)) == 0)
        return 1;
    return r == WG_RETRY ? r : 0;
}

int wg_gate_end_write(wg_txn *txn, const wg_change *change, const struct stat *after) {
    wg_guard *guard = txn->guard;
    wg_view *view = txn->view;
    if (!change->blob)
        wg_own_events_changed(guard->own_events, change->path, after);
    if (txn->level >= WG_EXCLUSIVE && wg_view_is_affected(view, change->path, after->st_mode & S_IFMT, false))
        wg_map_put(&view->unread, change->path, NULL);
    if (!change->blob)
        return 0;
    if (S_ISDIR(after->st_mode))
        return change->of_mode && !wg_settle_path(txn, change->path) ? -EPERM : 0;
    /* A save in place begins so, and its writer may take a while. The mount does not hear of a close. */
    wg_entry *entry = wg_view_entry(view, change->path);
    entry->was_emptied = after->st_size == 0 && (change->st.st_size > 0 || entry->was_emptied);
    if (entry->was_emptied)
        wg_settle_queue_add(guard->settle_queue, change->path, EMPTIED_SETTLE_MS);
    if (!view->mode.deny || after->st_size == 0) /* an empty file runs nothing, and is about to be filled */
        return 0;

    wg_auto(wg_decision) decision;
    wg_decide_entry(view, guard->reservations, entry, NULL, &decision);
    int code = wg_hold_check_quota(txn, change->path, after->st_size, false);
    if (code == 0 && decision.outcome != WG_HELD &&
        !(decision.outcome == WG_STAYS_PRIVATE && view->mode.system &&
          !wg_gate_git_is_optional(&decision.classification)))
        return 0;
    int dropped = wg_hold_drop(txn, change->path, true);
    return dropped < 0 ? dropped
                       : wg_txn_refuse(txn, change->path, decision.classification.rule,
                                       code ? "the user's quota is used up" : decision.reason.data,
                                       code ? code : -EPERM);
}

void wg_gate_note_failure(const wg_txn *txn, const char *path, int error) {
    wg_entry *entry = wg_view_entry(txn->view, path);
    bool was_refused = error == -EPERM || error == -EOPNOTSUPP || error == -EINVAL || error == -EROFS;
    if (entry && entry->type == S_IFREG && !entry->flaw && !was_refused)
        entry->flaw = WG_WRITE_FAILED;
}

bool wg_gate_is_plain(const wg_view *view, const char *path, const struct stat *st) {
    return wg_view_classify_change(view, path, S_IFREG, S_IFREG).class == WG_PLAIN &&
           !wg_view_is_affected(view, path, S_IFREG, false) &&
           !(st->st_nlink > 1 && wg_hardlinks_is_guarded(view, st));
}

int wg_gate_may_write(wg_txn *txn, const char *path) {
    wg_classification classification = wg_view_classify_change(txn->view, path, S_IFREG, S_IFREG);
    return wg_route_refuse_early(txn, path, S_IFREG, &classification);
}

/* A rename or a chmod copies bytes that the host has on its disk, so no program thinks of syncing them. */
static int sync_files_in(wg_store *store, const char *folder) {
    wg_auto(wg_map) files = {0};
    for (wg_map_node *node = wg_map_beneath(&store->overlay, folder); node;
         node = wg_map_within(node->next[0], folder))
        if (!strchr(wg_path_within(node->key, folder), '/'))
            wg_map_put(&files, node->key, node->value);
    return wg_store_sync_blobs(store, &files);
}

void wg_gate_sync_backups(wg_guard *guard) {
    wg_guard_catch_up(guard);
    wg_recorder_flush(guard->recorder, true);
}

int wg_gate_sync(wg_txn *txn, const char *path) {
    wg_view *view = txn->view;
    if (!wg_map_within(wg_map_seek(&view->store->overlay, path), path))
        return 0;
    if (wg_txn_need(txn, WG_HOLDING) < 0)
        return WG_RETRY;
    wg_entry *entry = wg_view_entry(view, path);
    if (entry && entry->type == S_IFREG) {
        entry->durable = true;
        if (!wg_settle_path(txn, path))
            return -EPERM;
    }
    return sync_files_in(view->store, path) ?: wg_store_sync(view->store);
}
