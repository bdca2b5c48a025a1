/* Looking names up, and reading and setting attributes. This is where the kernel learns what it may cache. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "mount.h"

#define UNTIL_TOLD 1e6    /* inotify will tell of a change */
#define WHILE_BLIND 0.04  /* it may not */
#define WHILE_ALIASED 1.0 /* nor does it tell of a write through a name outside the workspace */

typedef enum pace {
    STEADY,
    IN_GITDIR,
    VOLATILE, /* inotify is too late: host and agent would lose each other's commits */
} pace;

static pace pace_of(const wg_mount *mount, const char *path) {
    const char *inner = wg_view_in_gitdir(mount->workspace, path);
    return !inner || !*inner ? STEADY : wg_gitdir_is_volatile(inner) ? VOLATILE : IN_GITDIR;
}

static double lifetime(const wg_mount *mount, pace how, const struct stat *st) {
    /* Each walk to a volatile name asks for it again, which brings fresh attributes along. */
    if (mount->exact || (how == VOLATILE && !st))
        return 0;
    if (!wg_workspace_is_watched(mount->workspace))
        return WHILE_BLIND;
    return st && S_ISREG(st->st_mode) && st->st_nlink > 1 && how == STEADY ? WHILE_ALIASED : UNTIL_TOLD;
}

/* Git replaces such a file while others read it. A descriptor keeps the old one readable, and keeps the disk
 * from giving its inode number to the next. */
static int look_up_volatile(wg_mount *mount, fuse_ino_t parent, const char *path,
                            struct fuse_entry_param *entry) {
    wg_blob blob;
    wg_autoclose int fd = wg_view_open(mount->workspace, path, &entry->attr, &blob);
    if (fd < 0)
        return fd;
    node_state state;
    entry->ino = nodes_found(mount->nodes, parent, wg_path_name(path), &entry->attr);
    if (S_ISREG(entry->attr.st_mode) && nodes_state(mount->nodes, entry->ino, &state) && !state.has_backing) {
        wg_autoptr(backing) file = backing_new(wg_take_fd(&fd), FOR_ATTRIBUTES, blob);
        nodes_keep(mount->nodes, entry->ino, file);
    }
    return 0;
}

int look_up(wg_mount *mount, fuse_ino_t parent, int folder, const char *path,
            struct fuse_entry_param *entry) {
    pace how = pace_of(mount, path);
    *entry = (struct fuse_entry_param){0};
    int r = how == VOLATILE ? look_up_volatile(mount, parent, path, entry)
                            : wg_view_stat_in(mount->workspace, folder, path, &entry->attr);
    if (r < 0) {
        entry->entry_timeout = how == STEADY ? lifetime(mount, how, NULL) : 0;
        return r;
    }
    if (how != VOLATILE)
        entry->ino = nodes_found(mount->nodes, parent, wg_path_name(path), &entry->attr);
    entry->entry_timeout = lifetime(mount, how, NULL);
    entry->attr_timeout = lifetime(mount, how, &entry->attr);
    return 0;
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name) {
    wg_mount *mount = mount_of(req);
    struct fuse_entry_param entry = {0};
    wg_autofree char *path = NULL;
    wg_auto(wg_txn) txn;
    begin_reading(&txn, req);
    int r = nodes_path(mount->nodes, parent, name, &path);
    if (r == 0 && (r = look_up(mount, parent, -1, path, &entry)) == -ENOENT &&
        wg_view_is_secret(mount->workspace, path)) {
        txn.actor.run = mount->hooks.run_of(mount->hooks.data, txn.actor.pid);
        wg_view_refuse_secret(&txn, path);
    }
    wg_txn_clear(&txn);

    if (r < 0 && (r != -ENOENT || entry.entry_timeout == 0))
        reply_status(req, path ? r : -ENOENT);
    else if (fuse_reply_entry(req, &entry) < 0 && entry.ino)
        nodes_forget(mount->nodes, entry.ino, 1);
}

void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t count) {
    wg_mount *mount = mount_of(req);
    nodes_forget(mount->nodes, id, count);
    mount->hooks.busy(mount->hooks.data);
    fuse_reply_none(req);
}

static int get_nameless_attributes(wg_mount *mount, const node_state *state, struct stat *st) {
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
    return 0;
}

int get_attributes(wg_mount *mount, fuse_ino_t id, struct stat *st, double *timeout) {
    node_state state;
    wg_autofree char *path = NULL;
    *timeout = 0;
    if (!nodes_state(mount->nodes, id, &state))
        return -ESTALE;
    int r = nodes_path(mount->nodes, id, NULL, &path);
    if (r == 0)
        r = wg_view_stat(mount->workspace, path, st);
    if (r == -ESTALE || r == -ENOENT || (r == 0 && !nodes_is_same(&state, st)))
        return get_nameless_attributes(mount, &state, st);
    if (r != 0)
        return r;
    nodes_note(mount->nodes, id, st);
    *timeout = lifetime(mount, pace_of(mount, path), st);
    return 0;
}

static void reply_attributes(fuse_req_t req, wg_txn *txn, fuse_ino_t id, int result) {
    struct stat st;
    double timeout;
    if (result == 0)
        result = get_attributes(mount_of(req), id, &st, &timeout);
    wg_txn_clear(txn);
    if (result != 0)
        reply_status(req, result);
    else
        fuse_reply_attr(req, &st, timeout);
}

void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    (void)fi;
    wg_auto(wg_txn) txn;
    begin_reading(&txn, req);
    reply_attributes(req, &txn, id, 0);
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
    wg_auto(editing) e = {mount_of(req), id};
    e.change.of_mode = which & FUSE_SET_ATTR_MODE;
    e.change.mode = attr->st_mode & (S_ISDIR(attr->st_mode) ? 07777 : 01777); /* no set-id bits on files */
    wg_auto(wg_txn) txn;
    begin_changing(&txn, req);
    int r;
    do
        r = editing_begin(&txn, &e, which & FUSE_SET_ATTR_SIZE ? FOR_WRITING : FOR_ATTRIBUTES);
    while (wg_txn_retries(&txn, r));
    struct stat after;
    if (r == 0)
        r = editing_end(&txn, &e, apply_attributes(&e, attr, which), &after);
    reply_attributes(req, &txn, id, r);
}

void op_statfs(fuse_req_t req, fuse_ino_t id) {
    (void)id;
    struct statvfs disk;
    if (fstatvfs(mount_of(req)->workspace->host->root, &disk) < 0)
        reply_status(req, wg_errno());
    else
        fuse_reply_statfs(req, &disk);
}
