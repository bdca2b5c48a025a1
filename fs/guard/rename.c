/* Renaming anything but a folder. It always works, since git's locks need it: where either end is not plain,
 * the file moves through the overlay. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "guard.h"

typedef struct end {
    const char *path;
    int fd; /* of what is there; negative if nothing is */
    struct stat st;
    wg_blob blob;
    wg_verdict verdict;
    route way;
} end;

static void end_clear(end *e) {
    wg_closep(&e->fd);
}

int rename_on_host(wg_txn *txn, const char *from, const char *to, unsigned flags, bool replaces) {
    wg_workspace *workspace = txn->workspace;
    const char *from_name, *to_name;
    wg_autoclose int from_dir = wg_disk_open_parent(workspace->host, from, &from_name);
    wg_autoclose int to_dir = wg_disk_open_parent(workspace->host, to, &to_name);
    if (from_dir < 0 || to_dir < 0)
        return from_dir < 0 ? from_dir : to_dir;

    bool exchanges = flags & RENAME_EXCHANGE, kept = false;
    if (exchanges) {
        wg_recorder_exchanging(workspace->recorder, &txn->actor, from, to);
    } else {
        kept = replaces && wg_recorder_removing(workspace->recorder, &txn->actor, to, to_dir, to_name, true);
        wg_recorder_renaming(workspace->recorder, &txn->actor, from, to, from_dir, from_name);
    }
    {
        WG_AS_ACTOR(txn);
        /* What the host has put there since we looked was not judged, and must not be lost. */
        int r = renameat2(from_dir, from_name, to_dir, to_name, replaces ? flags : RENAME_NOREPLACE);
        if (r < 0 && errno == EINVAL && !flags)
            r = renameat(from_dir, from_name, to_dir, to_name);
        if (r < 0)
            return errno == EEXIST && !flags && !replaces ? -ESTALE : wg_errno();
    }
    expect_disappearance(workspace, from);
    expect_appearance(workspace, to);
    if (exchanges) {
        expect_disappearance(workspace, to);
        expect_appearance(workspace, from);
    } else {
        workspace->observer.removed(workspace->observer.data, to, !kept);
    }
    workspace->observer.moved(workspace->observer.data, from, to, exchanges);
    return 0;
}

/* Whether what is at `source` can take the name `target` on the host. */
static int arrives(wg_txn *txn, const end *source, const end *target) {
    route way = target->way == TO_HOST && S_ISLNK(source->st.st_mode) && !target->verdict.class ? TO_JUDGE
                                                                                                : target->way;
    int r = passes(txn, way, &(candidate){.path = target->path, .fd = source->fd, .from = source->path});
    if (r <= 0 || source->way == TO_OVERLAY || wg_view_is_secret(txn->workspace, source->path))
        return WG_MIN(r, 0);
    /* A judged file must have no second name, and only publishing notes a secret as known. */
    return (target->verdict.class == WG_PLAIN || source->st.st_nlink == 1) &&
           !(S_ISREG(source->st.st_mode) && has_secret_name(txn->workspace, target->path));
}

/* Adds to `batch` an entry at `to` with what `source` holds. With `may_take`, a host file gives its inode. */
static int carry(wg_txn *txn, const end *source, const char *to, bool may_take, wg_batch *batch) {
    wg_workspace *workspace = txn->workspace;
    wg_auto(draft) entry = {0};
    int r;
    if ((r = check_quota(txn, source->blob ? source->path : to, source->st.st_size, false)) < 0 ||
        (r = draft_begin(txn, to, &entry)) < 0)
        return r;
    entry.type = source->st.st_mode & S_IFMT;
    entry.blob = source->blob;
    if (source->blob) {
        entry.ino = view_entry(workspace, source->path)->ino;
    } else {
        struct stat st;
        entry.blob = wg_blob_next(workspace->store);
        bool taken = may_take && !workspace->shared && fstat(source->fd, &st) == 0 && st.st_nlink == 1 &&
                     !(st.st_mode & (S_ISUID | S_ISGID)) &&
                     linkat(AT_FDCWD, wg_fd_name_of(source->fd).text, workspace->store->blobs,
                            wg_blob_name_of(entry.blob).text, AT_SYMLINK_FOLLOW) == 0;
        entry.ino = may_take ? 0 : source->st.st_ino;
        if (!taken &&
            (r = wg_blob_make(workspace->store, &(wg_content){source->st, source->fd}, &entry.blob)) < 0)
            return r;
    }
    wg_batch_put(batch, to, &entry);
    return 0;
}

static void note_leaving(wg_txn *txn, const char *path) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(txn->workspace->host, path, &name);
    if (dir >= 0)
        wg_recorder_removing(txn->workspace->recorder, &txn->actor, path, dir, name, false);
}

static int rename_in_overlay(wg_txn *txn, const end *from, const end *to, bool exchanges, bool leaves_host) {
    wg_workspace *workspace = txn->workspace;
    const wg_entry *held = view_entry(workspace, from->path);
    bool durable = held && held->durable;
    if (leaves_host)
        note_leaving(txn, from->path);

    wg_auto(wg_batch) batch = {0};
    int r = carry(txn, from, to->path, leaves_host, &batch);
    if (r == 0 && !leaves_host)
        r = exchanges ? carry(txn, to, from->path, false, &batch) : hold_removal(txn, from->path, &batch);
    if (r < 0 || (r = wg_store_commit(workspace->store, &batch)) < 0)
        return r;
    view_entry(workspace, to->path)->durable = durable;

    if (!exchanges)
        workspace->observer.removed(workspace->observer.data, to->path, false);
    workspace->observer.moved(workspace->observer.data, from->path, to->path, exchanges);
    workspace->observer.changed(workspace->observer.data, to->path, true);
    if (exchanges)
        workspace->observer.changed(workspace->observer.data, from->path, true);
    after_holding(txn, to->path);
    if (!leaves_host)
        after_holding(txn, from->path);

    /* Git's lock is the file that is being renamed, so it stays until the host has what is inert. */
    settle_path(txn, to->path);
    if (leaves_host)
        return remove_on_host(txn, from->path, from->st.st_mode, &from->verdict, true);
    settle_path(txn, from->path);
    return 0;
}

static int route_end(wg_txn *txn, end *e, mode_t becomes) {
    int way = route_change(txn, e->path, e->st.st_mode & S_IFMT, becomes & S_IFMT, &e->verdict);
    e->way = (route)WG_MAX(way, 0);
    return WG_MIN(way, 0);
}

static int rename_file(wg_txn *txn, end *from, end *to, unsigned flags) {
    wg_workspace *workspace = txn->workspace;
    bool exchanges = flags & RENAME_EXCHANGE;
    int r;
    if ((r = route_end(txn, from, exchanges ? to->st.st_mode : 0)) < 0 ||
        (r = route_end(txn, to, from->st.st_mode)) < 0)
        return r;
    /* Config is judged against the pointers that git has just written. */
    if (to->verdict.git == WG_GITFILE_CONFIG && workspace->unsettled.count > 0 && !txn->settled) {
        if (wg_txn_need(txn, WG_HOLDING) < 0)
            return WG_RETRY;
        txn->settled = true;
        settle_pointers(txn);
        return WG_RETRY;
    }

    int leaves = exchanges ? arrives(txn, to, from) : passes(txn, from->way, &(candidate){from->path, -1});
    int lands = leaves < 0 ? leaves : arrives(txn, from, to);
    if (lands < 0)
        return lands;
    bool direct = leaves && lands;
    bool completes = to->fd < 0 && is_affecting(workspace, to->path, from->st.st_mode & S_IFMT, true);
    if ((r = direct && !completes ? need_for_host(txn, from->path, from->st.st_mode & S_IFMT, &from->verdict)
                                  : wg_txn_need(txn, WG_HOLDING)) < 0 ||
        (to->fd >= 0 && !exchanges && (r = workspace->observer.pin(workspace->observer.data, to->path)) < 0))
        return r;
    if (!direct)
        return rename_in_overlay(txn, from, to, exchanges, leaves && !exchanges);

    wg_autofree char *folder = wg_path_parent(to->path);
    bool was_repository = wg_model_claim(workspace->host_model, folder, WG_ROLE_GITDIR) != NULL;
    before_host_change(txn, from->path, &from->verdict);
    before_host_change(txn, to->path, &to->verdict);
    if ((r = rename_on_host(txn, from->path, to->path, flags, to->fd >= 0)) < 0)
        return r;
    after_host_change(txn, from->path, &from->verdict, exchanges);
    after_host_change(txn, to->path, &to->verdict, true);
    if (completes)
        note_own_gitdir(workspace, to->path, was_repository);
    return 0;
}

static int open_end(const wg_workspace *workspace, const char *path, end *e) {
    *e = (end){.path = path};
    e->fd = wg_view_open(workspace, path, &e->st, &e->blob);
    if (e->fd < 0)
        e->st = (struct stat){0};
    return WG_MIN(e->fd, 0);
}

/* Two names of one file: POSIX keeps both, though the kernel will believe that one is gone, or that they have
 * changed places. */
static int rename_onto_itself(const wg_observer *observer, const char *from, const char *to, bool exchanges) {
    if (exchanges) {
        observer->moved(observer->data, from, to, true);
        return 0;
    }
    int r = observer->pin(observer->data, to);
    if (r < 0)
        return r;
    observer->removed(observer->data, to, true);
    observer->moved(observer->data, from, to, false);
    observer->changed(observer->data, from, false);
    return 0;
}

int wg_gate_rename(wg_txn *txn, const char *from_path, const char *to_path, unsigned flags) {
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;
    if (wg_txn_need(txn, WG_EXCLUSIVE) < 0)
        return WG_RETRY;
    wg_auto(end) from, to;
    int r = open_end(txn->workspace, from_path, &from), missing = open_end(txn->workspace, to_path, &to);
    if (r < 0 || (missing && (missing != -ENOENT || (flags & RENAME_EXCHANGE))))
        return r < 0 ? r : missing;
    if (!missing && (flags & RENAME_NOREPLACE))
        return -EEXIST;
    if (!missing && !(flags & RENAME_EXCHANGE) && S_ISDIR(from.st.st_mode) != S_ISDIR(to.st.st_mode))
        return S_ISDIR(from.st.st_mode) ? -ENOTDIR : -EISDIR;

    if (S_ISDIR(from.st.st_mode) || S_ISDIR(to.st.st_mode))
        return rename_folder(txn, from_path, to_path, flags);
    if (!missing && !from.blob && !to.blob && from.st.st_ino == to.st.st_ino &&
        from.st.st_dev == to.st.st_dev)
        return rename_onto_itself(&txn->workspace->observer, from_path, to_path, flags & RENAME_EXCHANGE);
    return rename_file(txn, &from, &to, flags);
}
