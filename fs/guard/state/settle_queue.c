#include "settle_queue.h"

#include "wg/lock.h"

#define BATCH 256

struct wg_settle_queue {
    wg_map due;              /* path -> the time */
    wg_map_node *latest;     /* of `due`, or NULL: a file is written in many pieces */
    wg_map recheck;          /* a set of paths */
    char *sweep;             /* the path at which the settling of all entries goes on, or NULL */
    wg_settle_clock settled; /* when the last sweep, and the last round of rechecks, began */
};

wg_settle_queue *wg_settle_queue_new(void) {
    wg_settle_queue *queue = wg_alloc(sizeof *queue);
    queue->settled.generation = UINT64_MAX;
    return queue;
}

void wg_settle_queue_free(wg_settle_queue *queue) {
    wg_map_clear(&queue->due);
    wg_map_clear(&queue->recheck);
    free(queue->sweep);
    free(queue);
}

void wg_settle_queue_add(wg_settle_queue *queue, const char *path, int64_t delay_ms) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    if (!queue->latest || !wg_streq(queue->latest->key, path))
        queue->latest = wg_map_emplace(&queue->due, path, sizeof(int64_t));
    *(int64_t *)queue->latest->value = delay_ms ? wg_now_ms() + delay_ms : 0;
}

void wg_settle_queue_recheck(wg_settle_queue *queue, const char *path, bool wanted) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    if (wanted)
        wg_map_put(&queue->recheck, path, NULL);
    else
        wg_map_remove(&queue->recheck, path);
}

void wg_settle_queue_remove(wg_settle_queue *queue, const char *path) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    queue->latest = NULL;
    wg_map_remove(&queue->due, path);
    wg_map_remove(&queue->recheck, path);
}

const wg_map *wg_settle_queue_paths(const wg_settle_queue *queue) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return &queue->due;
}

bool wg_settle_queue_has_rested(const wg_settle_queue *queue, const char *path, int64_t now) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const int64_t *due = wg_map_get(&queue->due, path);
    return !due || *due <= now;
}

bool wg_settle_queue_has_work(const wg_settle_queue *queue, wg_settle_clock clock) {
    WG_ASSERT_LEVEL(WG_SHARED);
    /* Plain work ends no epoch, and releases nothing. */
    return queue->due.count > 0 || queue->sweep || queue->settled.generation != clock.generation ||
           (queue->recheck.count > 0 && queue->settled.epoch != clock.epoch);
}

void wg_settle_queue_sweep(wg_settle_queue *queue, wg_settle_clock clock) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    queue->settled.generation = clock.generation;
    free(queue->sweep);
    queue->sweep = wg_strdup("");
}

static bool add_due(const wg_settle_queue *queue, int64_t now, wg_map *paths) {
    for (const wg_map_node *node = queue->due.head[0]; node && paths->count < BATCH; node = node->next[0])
        if (*(const int64_t *)node->value <= now)
            wg_map_put(paths, node->key, NULL);
    return paths->count == BATCH;
}

static bool add_swept(wg_settle_queue *queue, const wg_map *overlay, wg_map *paths) {
    const wg_map_node *node = wg_map_seek(overlay, queue->sweep);
    for (size_t i = 0; node && i < BATCH; i++, node = node->next[0])
        wg_map_put(paths, node->key, NULL);
    free(queue->sweep);
    queue->sweep = node ? wg_strdup(node->key) : NULL;
    return node != NULL;
}

bool wg_settle_queue_next(wg_settle_queue *queue, const wg_map *overlay, wg_settle_clock clock, int64_t now,
                          wg_map *paths) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    if (!queue->sweep && queue->settled.generation != clock.generation)
        wg_settle_queue_sweep(queue, clock);
    bool more_due = add_due(queue, now, paths), more_swept = queue->sweep && add_swept(queue, overlay, paths);
    if (more_due || more_swept)
        return true;
    queue->settled.epoch = clock.epoch;
    WG_MAP_EACH(node, &queue->recheck)
        wg_map_put(paths, node->key, NULL);
    return false;
}

void wg_settle_queue_skip_epoch(wg_settle_queue *queue, uint64_t epoch) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    queue->settled.epoch += queue->settled.epoch == epoch;
}

void wg_settle_queue_interrupt(wg_settle_queue *queue) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    queue->settled.epoch = 0;
}
