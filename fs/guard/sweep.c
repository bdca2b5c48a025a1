/* Which entries are settled when. One falls due after a write. All are swept when a claim changes, and the
 * undecided ones whenever anything else may have released them, as a gitdir does the pointer to it. */
#include "guard.h"

#define BATCH 256
#define MOST_ROUNDS 64
#define CHORE_MS 10 /* at a time: the thread that does chores has a socket and descriptors to tend, too */

void settle_later(wg_workspace *workspace, const char *path, int64_t delay_ms) {
    int64_t *due = wg_map_emplace(&workspace->unsettled, path, sizeof *due)->value;
    *due = delay_ms ? wg_now_ms() + delay_ms : 0;
}

bool settle_has_work(const wg_workspace *workspace) {
    /* Plain work releases nothing. */
    return workspace->unsettled.count > 0 || workspace->unread.count > 0 || workspace->sweep ||
           (workspace->undecided.count > 0 && workspace->settled_epoch != workspace->epoch) ||
           workspace->settled_generation != survey_generation(workspace);
}

static void begin_sweep(wg_workspace *workspace) {
    workspace->settled_generation = survey_generation(workspace);
    free(workspace->sweep);
    workspace->sweep = wg_strdup("");
}

typedef struct batch {
    wg_map paths;
    int64_t now;
    bool is_full; /* there may be more for the next */
} batch;

static void batch_clear(batch *b) {
    wg_map_clear(&b->paths);
}

static bool is_resting(const wg_workspace *workspace, const batch *b, const char *path) {
    const int64_t *due = wg_map_get(&workspace->unsettled, path);
    return !due || *due <= b->now;
}

static void add_due(const wg_workspace *workspace, batch *b) {
    for (const wg_map_node *node = workspace->unsettled.head[0]; node && !b->is_full; node = node->next[0]) {
        if (*(const int64_t *)node->value <= b->now)
            wg_map_put(&b->paths, node->key, NULL);
        b->is_full = b->paths.count == BATCH;
    }
}

static void add_swept(wg_workspace *workspace, batch *b) {
    const wg_map_node *node = wg_map_seek(&workspace->store->overlay, workspace->sweep);
    for (size_t i = 0; node && i < BATCH; i++, node = node->next[0])
        wg_map_put(&b->paths, node->key, NULL);
    free(workspace->sweep);
    workspace->sweep = node ? wg_strdup(node->key) : NULL;
    b->is_full = b->is_full || node;
}

/* Taking the lock again ends an epoch, which is no reason to judge the undecided once more. */
static void yield(wg_txn *txn) {
    wg_workspace *workspace = txn->workspace;
    uint64_t epoch = workspace->epoch;
    wg_txn_yield(txn);
    if (workspace->settled_epoch == epoch && workspace->epoch == epoch + 1)
        workspace->settled_epoch++;
}

/* Returns whether that changed the host or the overlay. */
static bool settle_each(wg_txn *txn, const batch *b, bool shares) {
    const wg_store *store = txn->workspace->store;
    bool changed = false;
    txn->shares = shares;
    txn->gives_way = shares && !b->is_full;
    WG_MAP_EACH(node, &b->paths) {
        size_t entries = store->overlay.count;
        wg_blob blobs = store->last_blob;
        if (is_resting(txn->workspace, b, node->key)) /* it may have been written in the last pause */
            settle_path(txn, node->key);
        changed = changed || entries != store->overlay.count || blobs != store->last_blob;
        yield(txn);
    }
    txn->shares = txn->gives_way = false;
    return changed;
}

typedef enum progress {
    MIDWAY,
    ROUND_ENDED, /* and another may find more */
    ALL_SETTLED,
} progress;

static progress settle_batch(wg_txn *txn, int64_t now, bool shares) {
    wg_workspace *workspace = txn->workspace;
    survey_unread(workspace);
    if (!workspace->sweep && workspace->settled_generation != survey_generation(workspace))
        begin_sweep(workspace);

    wg_auto(batch) b = {.now = now};
    add_due(workspace, &b);
    if (workspace->sweep)
        add_swept(workspace, &b);
    if (!b.is_full) {
        workspace->settled_epoch = workspace->epoch;
        WG_MAP_EACH(node, &workspace->undecided)
            wg_map_put(&b.paths, node->key, NULL);
    }
    bool changed = settle_each(txn, &b, shares);
    return b.is_full ? MIDWAY : changed ? ROUND_ENDED : ALL_SETTLED;
}

bool settle_due(wg_txn *txn) {
    int64_t now = wg_now_ms();
    progress p;
    do
        p = settle_batch(txn, now, true);
    while (p != ALL_SETTLED && wg_now_ms() < now + CHORE_MS);
    if (p != ALL_SETTLED)
        txn->workspace->settled_epoch = 0; /* the undecided are owed another look */
    return p != ALL_SETTLED;
}

void settle_ahead(wg_txn *txn) {
    begin_sweep(txn->workspace);
    for (int64_t written = wg_now_ms() + WG_SETTLE_MS; settle_batch(txn, written, true) == MIDWAY;)
        ;
}

void settle_rest(wg_txn *txn) {
    progress p = MIDWAY;
    for (int rounds = 0; p != ALL_SETTLED && rounds < MOST_ROUNDS; rounds += p == ROUND_ENDED)
        p = settle_batch(txn, INT64_MAX, false);
}

void settle_all(wg_txn *txn) {
    settle_ahead(txn);
    settle_rest(txn);
}

void settle_pointers(wg_txn *txn) {
    wg_workspace *workspace = txn->workspace;
    wg_auto(wg_strv) paths = {0};
    WG_MAP_EACH(node, &workspace->unsettled)
        if (wg_is_one_of(wg_path_name(node->key), ".git gitdir commondir HEAD"))
            wg_strv_add(&paths, node->key);
    for (int round = 0; round < 2; round++)
        WG_STRV_EACH(path, &paths)
            settle_path(txn, path);
}
