/* A mount, and the beginning and end of each request to it.
 *
 * The kernel is told that opening and closing need no message, so reads that it has cached cost nothing. In
 * return nothing here may depend on open or close: every decision is made per node, at each change. */
#pragma once

#include <fuse_lowlevel.h>

#include "nodes.h"
#include "wg/gate.h"
#include "wg/mount.h"
#include "wg/path.h"

#define MOST_WORKERS 64
#define MOST_WRITTEN WG_MIB
#define NAME_OF_TMPFILE "/"
#define REQUEST_SIZE (MOST_WRITTEN + 4 * WG_KIB)

struct wg_mount {
    wg_guard *guard;
    wg_view *view; /* the guard's */
    struct fuse_session *session;
    char *mountpoint;
    atomic_bool is_mounted;
    bool allow_other;
    bool exact; /* real opens, no caching, shared locks, extended attributes */
    wg_mount_hooks hooks;
    node_table *nodes;
    struct notifier *notifier;
    struct workers *workers;
    struct events *events;
    struct event_queue *event_queue;
    struct answers *answers;
    struct listings *listings;
    struct read_ahead *read_ahead;
    struct locks *locks;
    char *requests; /* MOST_WORKERS buffers of REQUEST_SIZE, which the watchdog can read */
    pid_t watchdog;
    int parent_socket; /* closes when our last thread has gone */
};

static inline wg_mount *request_mount(fuse_req_t req) {
    return fuse_req_userdata(req);
}

/* Begins a transaction for the request's caller. */
void request_begin_reading(wg_txn *txn, fuse_req_t req);
void request_begin_changing(wg_txn *txn, fuse_req_t req);
void request_begin_changing_at(wg_txn *txn, fuse_req_t req, wg_level level);

/* Plain files are renamed and removed under a shared lock, so a node's path may lead astray for a moment.
 * Whoever finds that it does returns this: WG_RETRY, or with the workspace to itself -ESTALE. */
static inline int request_retry_exclusive(wg_txn *txn) {
    return wg_txn_need(txn, WG_EXCLUSIVE) < 0 ? WG_RETRY : -ESTALE;
}

static inline void request_reply(fuse_req_t req, int result) {
    fuse_reply_err(req, result < 0 ? -result : 0);
}
