/* Looking names up, and reading and setting attributes. This is where the kernel learns what it may cache. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backing.h"
#include "editing.h"
#include "operations.h"
#include "read_ahead.h"
#include "view/git.h"
#include "view/secrets.h"

#define UNTIL_TOLD 1e6       /* inotify will tell of a change */
#define WHILE_UNWATCHED 0.04 /* it may not */
#define WHILE_ALIASED 1.0    /* nor does it tell of a write through a name outside the workspace */

typedef enum cache_class {
    STEADY,
    IN_GITDIR,
    VOLATILE, /* inotify is too late: host and agent would lose each other's commits */
} cache_class;

static cache_class cache_class_of(const wg_mount *mount, const char *path) {
    const char *inner = wg_view_in_gitdir(mount->view, path);
    return !inner || !*inner ? STEADY : wg_gitdir_is_volatile(inner) ? VOLATILE : IN_GITDIR;
}

static double lifetime(const wg_mount *mount, cache_class how, const struct stat *st) {
    /* Each walk to a volatile name asks for it again, which brings fresh attributes along. */
    if (mount->exact || (how == VOLATILE && !st))
        return 0;
    if (!wg_view_is_watched(mount->view))
        return WHILE_UNWATCHED;
    return st && S_ISREG(st->st_mode) && st->st_nlink > 1 && how == STEADY ? WHILE_ALIASED : UNTIL_TOLD;
}

static int enter(wg_mount *mount, const lookup *s, cache_class how, struct fuse_entry_param *entry) {
    entry->ino = nodes_found(mount->nodes, s->parent, wg_path_name(s->path), &entry->attr, s->is_sure);
    nodes_show(mount->nodes, entry->ino, &entry->attr);
    entry->entry_timeout = lifetime(mount, how, NULL);
    entry->attr_timeout = lifetime(mount, how, &entry->attr);
    return entry->ino ? 0 : -ESTALE;
}

/* Git replaces such a file while others read it. A descriptor keeps the old one readable, and keeps the disk
 * from giving its inode number to the next. */
static int look_up_volatile(wg_mount *mount, const lookup *s, struct fuse_entry_param *entry) {
    wg_auto(wg_found) found;
    int r = wg_view_find(mount->view, s->path, &found);
    entry->attr = found.st;
    if (r == 0 && (r = enter(mount, s, VOLATILE, entry)) == 0 && S_ISREG(found.st.st_mode))
        backing_keep_open(mount, entry->ino, s->path, &found);
    return r;
}

int attributes_look_up(wg_mount *mount, const lookup *s, struct fuse_entry_param *entry) {
    cache_class how = s->is_outside_gitdirs ? STEADY : cache_class_of(mount, s->path);
    *entry = (struct fuse_entry_param){0};
    if (how == VOLATILE)
        return look_up_volatile(mount, s, entry);
    int folder = how == STEADY ? s->folder : -1; /* the host's git may just have replaced any other */
    int r = s->file >= 0 ? wg_sys(fstat(s->file, &entry->attr))
                         : wg_view_stat_in(mount->view, folder, s->path, &entry->attr);
    if (r < 0 && how == STEADY)
        entry->entry_timeout = lifetime(mount, how, NULL);
    return r < 0 ? r : enter(mount, s, how, entry);
}

static int look_up_name(wg_txn *txn, wg_mount *mount, fuse_ino_t parent, const char *name,
                        struct fuse_entry_param *entry) {
    wg_autofree char *path = NULL;
    if (nodes_path(mount->nodes, parent, name, &path) < 0)
        return -ENOENT;
    wg_autoptr(backing) folder = backing_host_folder(txn, mount, parent, path);
    int r = attributes_look_up(
        mount, &(lookup){parent, path, folder ? folder->fd : -1, -1, .is_sure = txn->level > WG_SHARED},
        entry);
    if (r == -ENOENT && wg_secrets_is_hidden(mount->view, path)) {
        txn->actor.run = mount->hooks.run_of(mount->hooks.data, txn->actor.pid);
        if (!read_ahead_is_caller(mount->read_ahead, txn->actor.pid))
            wg_txn_refuse_secret(txn, path);
        entry->entry_timeout = 0; /* the next run's summary must hear of it too */
    }
    return r == -ESTALE ? request_retry_exclusive(txn) : r;
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name) {
    wg_mount *mount = request_mount(req);
    struct fuse_entry_param entry;
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, req);
    int r;
    do {
        entry = (struct fuse_entry_param){0};
        r = look_up_name(&txn, mount, parent, name, &entry);
    } while (wg_txn_retries(&txn, r));
    wg_txn_clear(&txn);

    if (r == 0 && entry.entry_timeout > 0)
        read_ahead_note_lookup(req);
    if (r < 0 && (r != -ENOENT || entry.entry_timeout == 0))
        request_reply(req, r);
    else if (fuse_reply_entry(req, &entry) < 0 && entry.ino)
        nodes_forget(mount->nodes, entry.ino, 1);
}

void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t count) {
    wg_mount *mount = request_mount(req);
    nodes_forget(mount->nodes, id, count);
    mount->hooks.busy(mount->hooks.data);
    fuse_reply_none(req);
}

void attributes_of_nameless(wg_mount *mount, const node_state *state, struct stat *st) {
    wg_autoptr(backing) file = nodes_backing(mount->nodes, state->id);
    if (!file || fstat(file->fd, st) < 0) {
        struct timespec time = {state->mtime / 1000000000, llabs(state->mtime % 1000000000)};
        *st = (struct stat){.st_mode = state->mode,
                            .st_size = state->size,
                            .st_uid = geteuid(),
                            .st_gid = getegid(),
                            .st_atim = time,
                            .st_mtim = time,
                            .st_ctim = time};
    }
    st->st_ino = state->ino;
    if (!state->shares_inode)
        st->st_nlink = 0;
}

static int get_attributes(wg_txn *txn, wg_mount *mount, fuse_ino_t id, struct stat *st, double *timeout) {
    node_state state, named;
    wg_autofree char *path = NULL;
    *timeout = 0;
    if (!nodes_state(mount->nodes, id, &state))
        return -ESTALE;
    if (!mount->exact && state.parent && state.has_backing && backing_stat_if_plain(mount, id, st)) {
        nodes_note(mount->nodes, id, st, true);
        *timeout = UNTIL_TOLD;
        return 0;
    }
    bool has_name = nodes_path(mount->nodes, id, NULL, &path) == 0;
    int r = has_name ? wg_view_stat(mount->view, path, st) : -ENOENT;
    if (r == -ENOENT || (r == 0 && !backing_is_file_of(mount, id, path, st, &named))) {
        if (has_name && request_retry_exclusive(txn) == WG_RETRY)
            return WG_RETRY;
        attributes_of_nameless(mount, &state, st);
        return 0;
    }
    if (r != 0)
        return r;
    nodes_note(mount->nodes, id, st, true);
    *timeout = lifetime(mount, cache_class_of(mount, path), st);
    return 0;
}

/* `changed` is the path that the request has changed, if any. Its writer gives up on an error. */
static void reply_attributes(fuse_req_t req, wg_txn *txn, fuse_ino_t id, int result, const char *changed) {
    struct stat st;
    double timeout;
    if (result == 0)
        do
            result = get_attributes(txn, request_mount(req), id, &st, &timeout);
        while (wg_txn_retries(txn, result));
    if (result == 0)
        nodes_show(request_mount(req)->nodes, id, &st);
    if (result < 0 && changed)
        wg_gate_note_failure(txn, changed, result);
    wg_txn_clear(txn);
    if (result != 0)
        request_reply(req, result);
    else
        fuse_reply_attr(req, &st, timeout);
}

void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    (void)fi;
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, req);
    reply_attributes(req, &txn, id, 0, NULL);
}

static struct timespec wanted_time(int which, int set, int now, struct timespec given) {
    return which & now   ? (struct timespec){.tv_nsec = UTIME_NOW}
           : which & set ? given
                         : (struct timespec){.tv_nsec = UTIME_OMIT};
}

/* The kernel has checked that the caller may do each of these. */
static int apply_attributes(const editing *e, const struct stat *attr, int which) {
    int fd = e->file->fd;
    wg_fd_name name = wg_fd_name_of(fd);
    if ((which & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) &&
        fchownat(fd, "", which & FUSE_SET_ATTR_UID ? attr->st_uid : (uid_t)-1,
                 which & FUSE_SET_ATTR_GID ? attr->st_gid : (gid_t)-1, AT_EMPTY_PATH) < 0)
        return wg_errno();
    if ((which & FUSE_SET_ATTR_MODE) && chmod(name.text, e->change.mode) < 0)
        return wg_errno();
    if ((which & FUSE_SET_ATTR_SIZE) && ftruncate(fd, attr->st_size) < 0)
        return wg_errno();
    if (!(which & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        return 0;
    struct timespec times[] = {
        wanted_time(which, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, attr->st_atim),
        wanted_time(which, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, attr->st_mtim)};
    return wg_sys(e->file->access == FOR_ATTRIBUTES ? utimensat(AT_FDCWD, name.text, times, 0)
                                                    : futimens(fd, times));
}

void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *attr, int which, struct fuse_file_info *fi) {
    (void)fi;
    wg_auto(editing) e = {request_mount(req), id};
    e.change.keeps_bytes = !(which & FUSE_SET_ATTR_SIZE);
    e.change.of_mode = which & FUSE_SET_ATTR_MODE;
    e.change.mode = attr->st_mode & (S_ISDIR(attr->st_mode) ? 07777 : 01777); /* no set-id bits on files */
    wg_auto(wg_txn) txn;
    int r = editing_begin(&txn, req, &e, which & FUSE_SET_ATTR_SIZE ? FOR_WRITING : FOR_ATTRIBUTES);
    struct stat after;
    if (r == 0)
        r = editing_end(&txn, &e, apply_attributes(&e, attr, which), &after);
    reply_attributes(req, &txn, id, r, r == 0 ? e.path : NULL);
}

void op_statfs(fuse_req_t req, fuse_ino_t id) {
    (void)id;
    struct statvfs disk;
    if (fstatvfs(request_mount(req)->view->host->root, &disk) < 0)
        request_reply(req, wg_errno());
    else
        fuse_reply_statfs(req, &disk);
}
