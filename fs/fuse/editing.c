/* Changing a node's file in place: the descriptor to write through is only ever one that the gate lets
 * through. */
#include <fcntl.h>
#include <unistd.h>

#include "backing.h"
#include "editing.h"
#include "observer.h"
#include "view/hardlinks.h"

/* Returns 1 if the gate lets through a name for each of the file's links, 0 if not, or WG_RETRY. */
static int begin_on_other_names(wg_txn *txn, wg_mount *mount, const struct stat *st) {
    /* Where the disk folds letter case, two nodes can be one link. */
    if (st->st_nlink > 1 && wg_hardlinks_is_guarded(mount->view, st))
        return 0;
    wg_autofree node_id *ids = NULL;
    size_t count = 0, passed = 0;
    nodes_with_inode(mount->nodes, st->st_ino, &ids, &count);
    for (size_t i = 0; i < count; i++) {
        wg_autofree char *path = NULL;
        int r = nodes_path(mount->nodes, ids[i], NULL, &path) < 0
                    ? 0
                    : wg_gate_begin_unnamed_write(txn, path, st);
        if (r < 0)
            return r;
        passed += (size_t)r;
    }
    return passed == st->st_nlink;
}

/* A file that has lost its name may be one that the host still trusts, that is held, or that undo has kept.
 * Unless it is known to be none of these, the agent goes on with a copy that nobody else will see. */
static int edit_nameless(wg_txn *txn, editing *e, access_level access) {
    wg_mount *mount = e->mount;
    node_state state;
    wg_content content = {0};
    if (!(e->file = nodes_backing(mount->nodes, e->id)) || !nodes_state(mount->nodes, e->id, &state) ||
        fstat(content.fd = e->file->fd, &content.st) < 0)
        return -ESTALE;
    e->change.st = content.st;
    bool is_on_disk = fcntl(content.fd, F_GET_SEALS) < 0; /* git's version of a secret is not */
    bool has_links = content.st.st_nlink > 0;
    int passed = has_links && state.shares_inode ? begin_on_other_names(txn, mount, &content.st) : 0;
    if (passed < 0)
        return passed;
    if (passed || e->file->is_private || (!has_links && is_on_disk))
        return backing_widen(mount, e->id, access, &e->file);

    wg_store *store = mount->view->store;
    wg_blob blob;
    int r;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = wg_blob_make(store, &content, &blob)) < 0)
        return r;
    int fd = wg_blob_open(store, blob);
    wg_blob_delete(store, blob);
    backing_free(wg_take(e->file));
    if (fd < 0 || (r = backing_open_as(mount, e->id, fd, access, 0, &e->file)) < 0)
        return fd < 0 ? fd : r;
    e->file->is_private = true;
    nodes_keep(mount->nodes, e->id, e->file);
    return 0;
}

/* A write by anyone but root clears these bits. The daemon may be root. */
static int drop_set_id(const backing *file, const struct stat *st) {
    mode_t set_id = S_ISUID | (st->st_mode & S_IXGRP ? S_ISGID : 0);
    return st->st_mode & set_id && geteuid() == 0 ? wg_sys(fchmod(file->fd, st->st_mode & 07777 & ~set_id))
                                                  : 0;
}

static int begin(wg_txn *txn, editing *e, access_level access) {
    wg_mount *mount = e->mount;
    editing_clear(e); /* this may be a second try */
    if (nodes_path(mount->nodes, e->id, NULL, &e->path) < 0)
        return edit_nameless(txn, e, access);

    /* A descriptor is only as good as our knowledge of the host's renames. */
    wg_change *change = &e->change;
    change->path = e->path;
    e->file = wg_view_is_watched(mount->view) ? nodes_backing(mount->nodes, e->id) : NULL;
    if (e->file && e->file->access >= access && wg_plain_cache_admits(txn, &e->file->plain))
        return 0;
    int r = e->file ? wg_sys(fstat(e->file->fd, &change->st))
                    : backing_locate(txn, mount, e->id, e->path, FOR_ATTRIBUTES, &change->st, &e->file);
    if (r == -ESTALE) {
        free(wg_take(e->path));
        return edit_nameless(txn, e, access);
    }
    if (r < 0)
        return r;

    change->recorded = txn->actor.run && e->file->plain.run == txn->actor.run;
    change->blob = e->file->blob;
    if ((r = wg_gate_begin_write(txn, change)) < 0)
        return r;
    if (change->blob != e->file->blob) {
        backing_free(wg_take(e->file));
        nodes_rebind(mount->nodes, e->id);
        if ((r = backing_locate(txn, mount, e->id, e->path, FOR_ATTRIBUTES, &change->st, &e->file)) < 0)
            return r;
    }
    if ((r = backing_widen(mount, e->id, access, &e->file)) < 0)
        return r;
    return access == FOR_WRITING ? drop_set_id(e->file, &change->st) : 0;
}

static int note_result(const wg_txn *txn, const editing *e, int result) {
    if (result < 0 && result != WG_RETRY && e->path)
        wg_gate_note_failure(txn, e->path, result);
    return result;
}

/* A held file needs the overlay, and it costs less to begin there than to be sent back by the gate. */
static wg_level likely_level(const editing *e) {
    wg_autoptr(backing) file = nodes_backing(e->mount->nodes, e->id);
    return file && file->blob ? WG_HOLDING : WG_SHARED;
}

int editing_begin(wg_txn *txn, fuse_req_t req, editing *e, access_level access) {
    request_begin_changing_at(txn, req, likely_level(e));
    int r;
    do
        r = note_result(txn, e, begin(txn, e, access));
    while (wg_txn_retries(txn, r));
    return r;
}

int editing_end(wg_txn *txn, editing *e, int result, struct stat *after) {
    wg_mount *mount = e->mount;
    note_result(txn, e, result);
    if (fstat(e->file->fd, after) < 0)
        return note_result(txn, e, wg_errno());
    if (after->st_nlink > (e->path ? 1 : 0) && !S_ISDIR(after->st_mode))
        observer_forget_other_names(mount, e->id, after);
    if (!e->path)
        return result;
    if (!e->change.blob) {
        nodes_note(mount->nodes, e->id, after, false);
        wg_plain_cache_set(txn, after, &e->file->plain);
    }
    int r = wg_gate_end_write(txn, &e->change, after);
    return r < 0 ? note_result(txn, e, r) : result;
}

void editing_clear(editing *e) {
    free(wg_take(e->path));
    if (e->file)
        backing_free(wg_take(e->file));
}
