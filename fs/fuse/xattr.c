/* Extended attributes, in exact mode: a user's own, and ACLs. Those that grant privileges never pass. */
#include <sys/xattr.h>

#include "backing.h"
#include "editing.h"
#include "operations.h"
#include "state/credentials.h"
#include "workers.h"

static bool is_served(const char *name) {
    return wg_after(name, "user.") || wg_after(name, "system.posix_acl_");
}

static void reply_value(fuse_req_t req, int length, size_t size) {
    if (length < 0)
        request_reply(req, length);
    else if (size == 0)
        fuse_reply_xattr(req, (size_t)length);
    else if ((size_t)length > size)
        request_reply(req, -ERANGE);
    else
        fuse_reply_buf(req, workers_scratch(), (size_t)length);
}

/* Reads one attribute, or with no `name` the list of them, into the worker's scratch. */
static int read_attribute(fuse_req_t req, fuse_ino_t id, const char *name) {
    wg_autoptr(backing) file = NULL;
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, req);
    int r = backing_open_to_read(&txn, request_mount(req), id, FOR_ATTRIBUTES, &file);
    if (r < 0)
        return r;
    wg_fd_name path = wg_fd_name_of(file->fd);
    return wg_sys((int)(name ? getxattr(path.text, name, workers_scratch(), XATTR_SIZE_MAX)
                             : listxattr(path.text, workers_scratch(), XATTR_LIST_MAX)));
}

void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size) {
    reply_value(req, is_served(name) ? read_attribute(req, id, name) : -ENODATA, size);
}

void op_listxattr(fuse_req_t req, fuse_ino_t id, size_t size) {
    int length = read_attribute(req, id, NULL);
    char *names = workers_scratch();
    size_t kept = 0;
    for (size_t at = 0, step; length > 0 && at < (size_t)length; at += step) {
        step = strlen(names + at) + 1;
        if (is_served(names + at)) {
            memmove(names + kept, names + at, step);
            kept += step;
        }
    }
    reply_value(req, length < 0 ? length : (int)kept, size);
}

static int apply(const wg_txn *txn, const editing *e, const char *name, const char *value, size_t size,
                 int flags) {
    wg_fd_name path = wg_fd_name_of(e->file->fd);
    WG_AS_CALLER_OR_RETURN(txn, -EPERM);
    return wg_sys(value ? setxattr(path.text, name, value, size, flags) : removexattr(path.text, name));
}

void op_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value, size_t size, int flags) {
    wg_auto(editing) e = {request_mount(req), id, .change.of_xattr = true};
    wg_auto(wg_txn) txn = {0};
    int r = is_served(name) ? editing_begin(&txn, req, &e, FOR_ATTRIBUTES) : -EPERM;
    struct stat after;
    if (r == 0)
        r = editing_end(&txn, &e, apply(&txn, &e, name, value, size, flags), &after);
    wg_txn_clear(&txn);
    request_reply(req, r);
}

void op_removexattr(fuse_req_t req, fuse_ino_t id, const char *name) {
    op_setxattr(req, id, name, NULL, 0, 0);
}
