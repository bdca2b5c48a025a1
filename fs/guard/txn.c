/* The workspace's locks. They are taken in this order: `holding`, the watch's intake, `lock`. */
#include <unistd.h>

#include "guard.h"

#define TURN_US 500

void lock_shared(wg_workspace *workspace) {
    if (pthread_rwlock_tryrdlock(&workspace->lock) == 0)
        return;
    workspace->waiting++;
    pthread_rwlock_rdlock(&workspace->lock);
    workspace->waiting--;
}

void lock_exclusively(wg_workspace *workspace) {
    workspace->waiting++;
    pthread_rwlock_wrlock(&workspace->lock);
    workspace->waiting--;
    workspace->epoch++;
}

static void lock(wg_txn *txn) {
    wg_workspace *workspace = txn->workspace;
    if (txn->mutates)
        wg_workspace_catch_up(workspace);
    if (txn->level == WG_SHARED)
        lock_shared(workspace);
    else
        lock_exclusively(workspace);
    txn->locked = true;
}

void wg_txn_begin(wg_txn *txn, wg_workspace *workspace, const wg_actor *actor, wg_level level, bool mutates) {
    *txn = (wg_txn){
        .workspace = workspace, .actor = *actor, .level = level, .wanted = level, .mutates = mutates};
    if (mutates)
        watch_make_up_for_blindness(workspace);
    if (level == WG_HOLDING)
        pthread_mutex_lock(&workspace->holding);
    lock(txn);
}

int wg_txn_need(wg_txn *txn, wg_level level) {
    txn->wanted = WG_MAX(txn->wanted, level);
    return txn->level >= level ? 0 : WG_RETRY;
}

bool wg_txn_retries(wg_txn *txn, int result) {
    if (result != WG_RETRY)
        return false;
    wg_txn_pause(txn);
    if (txn->wanted == WG_HOLDING && txn->level != WG_HOLDING)
        pthread_mutex_lock(&txn->workspace->holding);
    txn->level = txn->wanted;
    lock(txn);
    return true;
}

void wg_txn_pause(wg_txn *txn) {
    if (txn->locked)
        pthread_rwlock_unlock(&txn->workspace->lock);
    txn->locked = false;
}

void wg_txn_resume(wg_txn *txn) {
    lock(txn);
}

void wg_txn_yield(wg_txn *txn) {
    if (!txn->turn_ends)
        txn->turn_ends = wg_now_us() + TURN_US;
    if (wg_now_us() < txn->turn_ends)
        return;
    bool is_awaited = txn->workspace->waiting > 0;
    wg_txn_pause(txn);
    if (is_awaited)
        usleep(TURN_US);
    wg_txn_resume(txn);
    txn->turn_ends = 0;
}

void wg_txn_clear(wg_txn *txn) {
    wg_txn_pause(txn);
    if (txn->level == WG_HOLDING)
        pthread_mutex_unlock(&txn->workspace->holding);
    txn->level = WG_SHARED;
}
