#include "sweep.h"

#include "git_names.h"
#include "settle.h"
#include "state/settle_queue.h"
#include "verify.h"
#include "view/refresh.h"

#define MOST_ROUNDS 64
#define TURN_MS 10 /* at a time: the thread that settles has a socket and descriptors to look after, too */

static wg_settle_clock clock_of(const wg_guard *guard) {
    return (wg_settle_clock){wg_refresh_generation(&guard->view), wg_lock_epoch(guard->lock)};
}

bool wg_sweep_has_work(const wg_guard *guard) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return guard->view.unread.count > 0 || wg_settle_queue_has_work(guard->settle_queue, clock_of(guard));
}

/* Taking the lock again ends an epoch, which is no reason to check the held entries once more. */
static void after_pause(wg_txn *txn, uint64_t epoch) {
    if (wg_lock_epoch(txn->guard->lock) == epoch + 1)
        wg_settle_queue_skip_epoch(txn->guard->settle_queue, epoch);
}

static void yield(wg_txn *txn) {
    uint64_t epoch = wg_lock_epoch(txn->guard->lock);
    wg_txn_yield(txn);
    after_pause(txn, epoch);
}

typedef enum progress {
    MIDWAY,
    ROUND_ENDED, /* and another may find more */
    ALL_SETTLED,
} progress;

/* Takes the paths that it has settled out of the map. */
static void settle_by_name(wg_txn *txn, int64_t now, wg_map *paths) {
    wg_auto(wg_host_cursor) cursor = {0};
    wg_auto(wg_map) all = *paths;
    *paths = (wg_map){0};
    WG_MAP_EACH(node, &all) {
        if (!wg_settle_queue_has_rested(txn->guard->settle_queue, node->key, now) ||
            txn->view->unread.count > 0 || !wg_settle_by_name(txn, node->key, &cursor))
            wg_map_put(paths, node->key, NULL);
        uint64_t epoch = wg_lock_epoch(txn->guard->lock);
        yield(txn);
        if (epoch != wg_lock_epoch(txn->guard->lock)) /* a change of the host's may have been taken in */
            wg_host_cursor_clear(&cursor);
    }
    if (paths->count < all.count)
        wg_audit_flush(txn->guard->audit);
}

static progress settle_batch(wg_txn *txn, int64_t now, bool shares) {
    wg_settle_queue *queue = txn->guard->settle_queue;
    const wg_store *store = txn->view->store;
    wg_refresh_unread(txn->view);
    wg_auto(wg_map) paths = {0};
    bool has_more = wg_settle_queue_next(queue, &store->overlay, clock_of(txn->guard), now, &paths);

    bool changed = false; /* the host or the overlay */
    txn->shares = shares;
    txn->gives_way = shares && !has_more;
    settle_by_name(txn, now, &paths);
    uint64_t epoch = wg_lock_epoch(txn->guard->lock);
    wg_git_names_read_ahead(txn, &paths, now, !shares);
    after_pause(txn, epoch);
    WG_MAP_EACH(node, &paths) {
        size_t entries = wg_overlay_count(store);
        wg_blob blobs = store->last_blob;
        if (wg_settle_queue_has_rested(queue, node->key, now))
            wg_verify_entry_ahead(txn, node->key);
        if (wg_settle_queue_has_rested(queue, node->key,
                                       now)) /* it may have been written in the last pause */
            wg_settle_path(txn, node->key);
        changed = changed || entries != wg_overlay_count(store) || blobs != store->last_blob;
        yield(txn);
    }
    epoch = wg_lock_epoch(txn->guard->lock);
    if (!has_more && !changed)
        wg_git_names_stop_keeping(txn);
    after_pause(txn, epoch);
    txn->shares = txn->gives_way = false;
    return has_more ? MIDWAY : changed ? ROUND_ENDED : ALL_SETTLED;
}

bool wg_sweep_due(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    int64_t now = wg_now_ms();
    progress p;
    do
        p = settle_batch(txn, now, true);
    while (p != ALL_SETTLED && wg_now_ms() < now + TURN_MS);
    if (p != ALL_SETTLED)
        wg_settle_queue_interrupt(txn->guard->settle_queue);
    return p != ALL_SETTLED;
}

static void settle_queued(wg_txn *txn) {
    for (int64_t written = wg_now_ms() + WG_SETTLE_MS; settle_batch(txn, written, true) == MIDWAY;)
        ;
}

void wg_sweep_ahead(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    wg_settle_queue_sweep(txn->guard->settle_queue, clock_of(txn->guard));
    settle_queued(txn);
}

static bool are_judged_or_queued(const wg_txn *txn) {
    const wg_map *queued = wg_settle_queue_paths(txn->guard->settle_queue);
    WG_OVERLAY_EACH(node, txn->view->store)
        if (((const wg_entry *)node->value)->review_state == WG_UNSETTLED && !wg_map_has(queued, node->key))
            return false;
    return true;
}

void wg_sweep_ahead_of_end(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    if (wg_overlay_count(txn->view->store) > WG_MANY_ENTRIES && are_judged_or_queued(txn))
        settle_queued(txn);
    else
        wg_sweep_ahead(txn);
}

void wg_sweep_rest(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    progress p = MIDWAY;
    for (int rounds = 0; p != ALL_SETTLED && rounds < MOST_ROUNDS; rounds += p == ROUND_ENDED)
        p = settle_batch(txn, INT64_MAX, false);
}

void wg_sweep_all(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    wg_sweep_ahead(txn);
    wg_sweep_rest(txn);
}
