/* Renaming anything but a folder. It always works, since git's locks need it: where either end is not plain,
 * the file moves through the overlay. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "backup.h"
#include "direct.h"
#include "git.h"
#include "git_names.h"
#include "overlay/git_events.h"
#include "overlay/hold.h"
#include "overlay/settle.h"
#include "overlay/verify.h"
#include "rename_folder.h"
#include "route.h"
#include "state/verified.h"
#include "view/secrets.h"
#include "view/tokens.h"
#include "wg/text.h"

typedef struct end {
    const char *path;
    wg_found file;
    wg_classification classification;
    wg_route way;
} end;

static void end_clear(end *e) {
    wg_found_clear(&e->file);
}

/* Whether what is at `source` can take the name `target` on the host. */
static int arrives(wg_txn *txn, const end *source, const end *target) {
    wg_route way =
        target->way == WG_TO_HOST && S_ISLNK(source->file.st.st_mode) && !target->classification.class
            ? WG_TO_JUDGE
            : target->way;
    int r = wg_route_passes(
        txn, way, &(wg_candidate){.path = target->path, .fd = source->file.fd, .from = source->path});
    if (r <= 0 || source->way == WG_TO_OVERLAY || wg_secrets_is_hidden(txn->view, source->path) ||
        wg_tokens_are_hidden_at(txn->view, source->path) || wg_tokens_are_hidden_at(txn->view, target->path))
        return WG_MIN(r, 0);
    /* A judged file must have no second name, and only publishing notes a secret as known. */
    return (target->classification.class == WG_PLAIN || source->file.st.st_nlink == 1) &&
           !(S_ISREG(source->file.st.st_mode) && wg_secrets_match(txn->view, target->path));
}

/* Adds to `batch` an entry at `to` with what `source` holds. With `may_take`, a host file gives its inode. */
static int carry(wg_txn *txn, const end *source, const char *to, bool may_take, wg_batch *batch) {
    wg_view *view = txn->view;
    wg_auto(wg_draft) entry = {0};
    int r;
    if ((r = wg_hold_check_quota(txn, source->file.blob ? source->path : to, source->file.st.st_size,
                                 false)) < 0 ||
        (r = wg_hold_begin_draft(txn, to, &entry)) < 0)
        return r;
    entry.type = source->file.st.st_mode & S_IFMT;
    if (source->file.blob) {
        wg_draft_take_blob(&entry, wg_view_entry(view, source->path));
    } else {
        struct stat st;
        entry.blob = wg_blob_next(view->store);
        bool taken = may_take && !view->mode.shared && fstat(source->file.fd, &st) == 0 && st.st_nlink == 1 &&
                     !(st.st_mode & (S_ISUID | S_ISGID)) &&
                     linkat(AT_FDCWD, wg_fd_name_of(source->file.fd).text, view->store->blobs,
                            wg_blob_name_of(entry.blob).text, AT_SYMLINK_FOLLOW) == 0;
        entry.ino = may_take ? 0 : source->file.st.st_ino;
        if (!taken &&
            (r = wg_blob_make(view->store, &(wg_content){source->file.st, source->file.fd}, &entry.blob)) < 0)
            return r;
    }
    wg_batch_put(batch, to, &entry);
    return 0;
}

static void note_leaving(wg_txn *txn, const char *path) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(txn->view->host, path, &name);
    if (dir >= 0)
        wg_recorder_removing(txn->guard->recorder, &txn->actor, path, dir, name, false);
}

static int rename_in_overlay(wg_txn *txn, const end *from, const end *to, bool exchanges, bool leaves_host) {
    wg_view *view = txn->view;
    const wg_entry *held = wg_view_entry(view, from->path);
    bool durable = held && held->durable;
    if (leaves_host)
        note_leaving(txn, from->path);

    wg_auto(wg_batch) batch = {0};
    int r = carry(txn, from, to->path, leaves_host, &batch);
    if (r == 0 && !leaves_host)
        r = exchanges ? carry(txn, to, from->path, false, &batch) : wg_hold_removal(txn, from->path, &batch);
    if (r < 0 || (r = wg_store_commit(view->store, &batch)) < 0)
        return r;
    wg_view_entry(view, to->path)->durable = durable;

    if (!exchanges)
        view->observer.removed(view->observer.data, to->path, false);
    view->observer.moved(view->observer.data, from->path, to->path, exchanges);
    if (!from->file.blob) /* a blob has only changed its name */
        view->observer.changed(view->observer.data, to->path, true);
    if (exchanges && !to->file.blob)
        view->observer.changed(view->observer.data, from->path, true);
    wg_hold_changed(txn, to->path);
    if (!leaves_host)
        wg_hold_changed(txn, from->path);

    /* Git's lock is the file that is being renamed, so it stays until the host has what is inert. What is
     * private never is, and can wait. */
    if (to->classification.class != WG_PRIVATE || view->mode.deny)
        wg_settle_path(txn, to->path);
    if (!leaves_host) {
        wg_settle_path(txn, from->path);
        return 0;
    }
    r = wg_direct_remove(txn, -1, from->path, from->file.st.st_mode, &from->classification, true);
    const wg_entry *taken = r < 0 ? wg_view_entry(view, to->path) : NULL;
    /* The old name stays, so it must not lead to the held file. */
    if (taken && wg_blob_unshare(view->store, taken->blob) < 0) {
        wg_blob_delete(view->store, taken->blob);
        r = wg_hold_drop(txn, to->path, true) ?: r;
    }
    /* A symlink is known by its ctime, which losing the old name has changed. */
    if (taken || S_ISLNK(from->file.st.st_mode))
        view->observer.changed(view->observer.data, to->path, true);
    return r;
}

static int route_end(wg_txn *txn, end *e, mode_t becomes) {
    int way =
        wg_route_change(txn, e->path, e->file.st.st_mode & S_IFMT, becomes & S_IFMT, &e->classification);
    e->way = way < 0 ? WG_TO_OVERLAY : (wg_route)way;
    return WG_MIN(way, 0);
}

/* How editors and compilers save. It changes no path's class, so other agents need not wait for it. */
static bool is_plain_save(const wg_view *view, const end *from, const end *to, unsigned flags) {
    const struct stat *st = &from->file.st;
    return !(flags & RENAME_EXCHANGE) && from->way == WG_TO_HOST && to->way == WG_TO_HOST &&
           S_ISREG(st->st_mode) && st->st_nlink == 1 && st->st_size <= WG_LARGE_FILE &&
           (to->file.fd < 0 || S_ISREG(to->file.st.st_mode)) &&
           !wg_route_needs_refresh(view, from->path, S_IFREG, &from->classification) &&
           !wg_route_needs_refresh(view, to->path, S_IFREG, &to->classification);
}

static int rename_file(wg_txn *txn, end *from, end *to, unsigned flags) {
    wg_view *view = txn->view;
    bool exchanges = flags & RENAME_EXCHANGE, replaces = to->file.fd >= 0;
    int r;
    if ((r = route_end(txn, from, exchanges ? to->file.st.st_mode : 0)) < 0 ||
        (r = route_end(txn, to, from->file.st.st_mode)) < 0)
        return r;
    if (S_ISREG(from->file.st.st_mode) &&
        (r = wg_gate_names_read(txn, to->path, &to->classification, from->file.fd)) < 0)
        return r;
    if (!is_plain_save(view, from, to, flags) && wg_txn_need(txn, WG_EXCLUSIVE) < 0)
        return WG_RETRY;
    if ((r = wg_gate_git_settle_pointers(txn, &to->classification)) < 0)
        return r;
    if (wg_gate_git_is_object(&to->classification) &&
        wg_verify_ahead(txn, &(wg_candidate){to->path, from->file.fd, .from = from->path}) < 0)
        return WG_RETRY;

    int leaves =
        exchanges ? arrives(txn, to, from) : wg_route_passes(txn, from->way, WG_DELETION(from->path));
    int lands = leaves < 0 ? leaves : arrives(txn, from, to);
    if (lands < 0)
        return lands;
    bool direct = leaves && lands;
    mode_t type = from->file.st.st_mode & S_IFMT;
    bool completes = !replaces && wg_view_is_affected(view, to->path, type, true);
    if ((r = direct && !completes ? wg_route_need_level(txn, from->path, type, &from->classification)
                                  : wg_txn_need(txn, WG_HOLDING)) < 0 ||
        (direct && !exchanges &&
         (r = wg_backup_unlocked(txn, to->path, &to->file.st, WG_BY_REPLACEMENT)) < 0))
        return r;
    if (replaces && !exchanges)
        view->observer.pin(view->observer.data, to->path, &to->file);
    if (!direct)
        return rename_in_overlay(txn, from, to, exchanges, leaves && !exchanges);

    wg_autofree char *folder = wg_path_parent(to->path);
    bool was_repository = wg_model_trusted(view->host_model, folder, WG_ROLE_GITDIR) != NULL;
    wg_git_events_before(txn, from->path, &from->classification);
    wg_git_events_before(txn, to->path, &to->classification);
    if ((r = wg_direct_rename(txn, from->path, to->path, flags, replaces, false)) < 0)
        return r;
    /* Keeping a result costs a tick of the clock, and the index's final name is a pack's last step. */
    if (wg_gate_git_is_object(&to->classification) && !wg_text_matches(wg_path_name(to->path), "pack-*.idx"))
        wg_verified_renamed(view->verified, &from->file.st, from->file.fd);
    wg_git_events_after(txn, from->path, &from->classification, exchanges);
    wg_git_events_after(txn, to->path, &to->classification, true);
    if (completes)
        wg_git_events_made(view, to->path, was_repository);
    return 0;
}

/* Two names of one file: POSIX keeps both, though the kernel will believe that one is gone, or that they have
 * changed places. */
static int rename_onto_itself(wg_txn *txn, const end *from, end *to, bool exchanges) {
    const wg_observer *observer = &txn->view->observer;
    if (wg_txn_need(txn, WG_EXCLUSIVE) < 0)
        return WG_RETRY;
    if (!exchanges) {
        observer->pin(observer->data, to->path, &to->file);
        observer->removed(observer->data, to->path, true);
    }
    observer->moved(observer->data, from->path, to->path, exchanges);
    if (!exchanges)
        observer->changed(observer->data, from->path, false);
    return 0;
}

int wg_gate_rename(wg_txn *txn, const char *from_path, const char *to_path, unsigned flags) {
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;
    /* The file changed between the kernel's two lookups, so it takes one name for two. It will look again. */
    if (wg_streq(from_path, to_path))
        return -ESTALE;
    wg_auto(end) from = {from_path}, to = {to_path};
    int r = wg_view_find(txn->view, from_path, &from.file);
    int missing = wg_view_find(txn->view, to_path, &to.file);
    if (r < 0 || (missing && (missing != -ENOENT || (flags & RENAME_EXCHANGE))))
        return r < 0 ? r : missing;
    if (!missing && (flags & RENAME_NOREPLACE))
        return -EEXIST;
    if (!missing && !(flags & RENAME_EXCHANGE) &&
        S_ISDIR(from.file.st.st_mode) != S_ISDIR(to.file.st.st_mode))
        return S_ISDIR(from.file.st.st_mode) ? -ENOTDIR : -EISDIR;

    if (S_ISDIR(from.file.st.st_mode) || S_ISDIR(to.file.st.st_mode))
        return wg_gate_rename_folder(txn, from_path, to_path, flags);
    if (!missing && !from.file.blob && !to.file.blob && from.file.st.st_ino == to.file.st.st_ino &&
        from.file.st.st_dev == to.file.st.st_dev)
        return rename_onto_itself(txn, &from, &to, flags & RENAME_EXCHANGE);
    return rename_file(txn, &from, &to, flags);
}
