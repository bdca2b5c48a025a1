#include "request.h"

#include <unistd.h>

void request_begin_reading(wg_txn *txn, fuse_req_t req) {
    const struct fuse_ctx *caller = fuse_req_ctx(req);
    wg_txn_begin(txn, request_mount(req)->guard, &(wg_actor){caller->uid, caller->gid, caller->pid},
                 WG_SHARED, false);
}

void request_begin_changing_at(wg_txn *txn, fuse_req_t req, wg_level level) {
    wg_mount *mount = request_mount(req);
    const struct fuse_ctx *caller = fuse_req_ctx(req);
    wg_actor actor = {caller->uid, caller->gid, caller->pid,
                      mount->hooks.run_of(mount->hooks.data, caller->pid)};
    if (caller->pid == 0) /* the kernel writes back a mapping as root, which must count for nothing */
        actor.uid = actor.gid = mount->view->mode.shared ? WG_NOBODY : geteuid();
    mount->hooks.busy(mount->hooks.data);
    wg_txn_begin(txn, mount->guard, &actor, level, true);
}

void request_begin_changing(wg_txn *txn, fuse_req_t req) {
    request_begin_changing_at(txn, req, WG_SHARED);
}
