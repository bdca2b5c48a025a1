/* Reading and writing what is in files. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backing.h"
#include "editing.h"
#include "notifier.h"
#include "operations.h"
#include "read_ahead.h"
#include "workers.h"

/* With the workspace let go of again, since a slow disk should hold up only the caller. */
static int open_unlocked(fuse_req_t req, fuse_ino_t id, access_level access, backing **file) {
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, req);
    return backing_open_to_read(&txn, request_mount(req), id, access, file);
}

void content_note_open(wg_mount *mount, fuse_ino_t id, const char *path, struct fuse_file_info *fi) {
    static atomic_uint_fast64_t handles;
    nodes_note_open(mount->nodes, id, 1);
    fi->fh = ++handles;
    /* Users share the page cache, where a refused write would linger for another to read. */
    fi->direct_io =
        mount->view->mode.system && path && wg_view_classify(mount->view, path, S_IFREG).class != WG_PLAIN;
}

void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    wg_mount *mount = request_mount(req);
    if (!mount->exact) {
        request_reply(req, -ENOSYS); /* "do not ask again" */
        return;
    }
    wg_autofree char *path = NULL;
    wg_autoptr(backing) file = NULL;
    wg_auto(wg_txn) txn;
    request_begin_changing(&txn, req);
    nodes_path(mount->nodes, id, NULL, &path);
    int r = path && (fi->flags & O_ACCMODE) != O_RDONLY ? wg_gate_may_write(&txn, path) : 0;
    if (r == 0 && (r = backing_make_room(mount, FOR_GOOD)) == 0 &&
        (r = backing_open_to_read(&txn, mount, id, FOR_READING, &file)) == 0) {
        content_note_open(mount, id, path, fi);
        nodes_keep(mount->nodes, id, file);
    }
    wg_txn_clear(&txn);
    if (r < 0)
        request_reply(req, r);
    else if (fuse_reply_open(req, fi) < 0)
        nodes_note_open(mount->nodes, id, -1);
}

void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    (void)id;
    if (request_mount(req)->exact)
        fuse_reply_open(req, fi);
    else
        request_reply(req, -ENOSYS);
}

void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    wg_mount *mount = request_mount(req);
    if (mount->exact)
        locks_release(mount->locks, id, fi->lock_owner, 0);
    request_reply(req, mount->exact ? 0 : -ENOSYS);
}

void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    wg_mount *mount = request_mount(req);
    if (mount->exact) {
        locks_release(mount->locks, id, 0, fi->fh);
        nodes_note_open(mount->nodes, id, -1);
    }
    request_reply(req, 0);
}

void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi) {
    (void)fi;
    wg_autoptr(backing) file = NULL;
    char *data = workers_scratch();
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, req);
    int r = size > MOST_WRITTEN ? -EINVAL
                                : backing_open_to_read(&txn, request_mount(req), id, FOR_READING, &file);
    if (r == 0 && offset == 0 && read_ahead_is_caller(request_mount(req)->read_ahead, txn.actor.pid))
        fcntl(file->fd, F_SETFL, O_NOATIME); /* which only the file's owner may ask */
    /* A blob has a refused write until it is judged, and no other user may read that. */
    if (r < 0 || !file->blob || !txn.view->mode.system)
        wg_txn_pause(&txn);
    if (r == 0)
        r = wg_sys((int)pread(file->fd, data, size, offset));
    wg_txn_clear(&txn);
    if (r < 0) {
        request_reply(req, r);
        return;
    }
    nodes_note_read(request_mount(req)->nodes, id);
    fuse_reply_buf(req, data, (size_t)r);
}

void op_readlink(fuse_req_t req, fuse_ino_t id) {
    wg_autoptr(backing) file = NULL;
    wg_auto(wg_buf) target = {0};
    int r = open_unlocked(req, id, FOR_ATTRIBUTES, &file);
    if (r < 0 || (r = wg_read_content(file->fd, PATH_MAX, &target)) < 0)
        request_reply(req, r);
    else
        fuse_reply_readlink(req, wg_buf_str(&target));
}

void op_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size, off_t offset,
              struct fuse_file_info *fi) {
    /* The offset of an append is the size that the kernel knows of, and the host may have written since. */
    bool appends = (fi->flags & O_APPEND) && !fi->writepage;
    wg_auto(editing) e = {request_mount(req), id,
                          .change = {.data = data, .size = size, .offset = appends ? -1 : offset}};
    wg_auto(wg_txn) txn;
    int r = editing_begin(&txn, req, &e, FOR_WRITING);
    if (r == 0) {
        struct stat after;
        r = wg_sys((int)pwritev2(e.file->fd, &(struct iovec){(void *)data, size}, 1, offset,
                                 appends ? RWF_APPEND : 0));
        if (r >= 0 && (size_t)r < size && e.path)
            wg_gate_note_failure(&txn, e.path, -ENOSPC);
        r = editing_end(&txn, &e, r, &after);
        nodes_note_read(e.mount->nodes, id);
        if (appends && r > 0 && after.st_size != offset + r)
            notifier_forget_content(e.mount->notifier, id);
    }
    wg_txn_clear(&txn);
    if (r < 0)
        request_reply(req, r);
    else
        fuse_reply_write(req, (size_t)r);
}

void op_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t length,
                  struct fuse_file_info *fi) {
    (void)fi;
    wg_auto(editing) e = {request_mount(req), id};
    wg_auto(wg_txn) txn;
    struct stat after;
    int r = editing_begin(&txn, req, &e, FOR_WRITING);
    if (r == 0)
        r = editing_end(&txn, &e, wg_sys(fallocate(e.file->fd, mode, offset, length)), &after);
    wg_txn_clear(&txn);
    request_reply(req, r);
}

void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *fi) {
    (void)fi;
    wg_autoptr(backing) file = NULL;
    int r = open_unlocked(req, id, FOR_READING, &file);
    if (r < 0 || (offset = lseek(file->fd, offset, whence)) < 0)
        request_reply(req, r < 0 ? r : wg_errno());
    else
        fuse_reply_lseek(req, offset);
}

static int sync_backing(fuse_req_t req, fuse_ino_t id, bool data_only) {
    wg_autoptr(backing) file = NULL;
    struct stat st;
    int r = open_unlocked(req, id, FOR_ATTRIBUTES, &file);
    if (r < 0 || fstat(file->fd, &st) < 0)
        return r == -ESTALE ? 0 : r < 0 ? r : wg_errno();
    if (S_ISREG(st.st_mode) && file->access == FOR_ATTRIBUTES) {
        backing_free(wg_take(file));
        if ((r = open_unlocked(req, id, FOR_READING, &file)) < 0)
            return r == -ESTALE ? 0 : r;
    }
    wg_autoclose int folder =
        S_ISDIR(st.st_mode) ? wg_open_beneath(file->fd, "", O_RDONLY | O_DIRECTORY) : -1;
    int fd = S_ISDIR(st.st_mode) ? folder : file->fd;
    return fd < 0 ? fd : wg_sys(data_only ? fdatasync(fd) : fsync(fd));
}

/* Of files and of folders. */
void op_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *fi) {
    (void)fi;
    wg_mount *mount = request_mount(req);
    workers_hand_over(mount->workers);
    wg_gate_sync_backups(mount->guard);
    int r = sync_backing(req, id, data_only);
    if (r == 0) {
        wg_auto(wg_txn) txn;
        request_begin_changing(&txn, req);
        do {
            wg_autofree char *path = NULL;
            r = nodes_path(mount->nodes, id, NULL, &path) < 0 ? 0 : wg_gate_sync(&txn, path);
        } while (wg_txn_retries(&txn, r));
    }
    request_reply(req, r);
}
