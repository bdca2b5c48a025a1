/* The workspace's locks. They are taken in this order: `holding`, the watch's intake, `lock`. */
#include "guard.h"

void lock_exclusively(wg_workspace *workspace) {
    pthread_rwlock_wrlock(&workspace->lock);
    workspace->epoch++;
}

static void lock(wg_txn *txn) {
    wg_workspace *workspace = txn->workspace;
    if (txn->mutates)
        wg_workspace_catch_up(workspace);
    if (txn->level == WG_SHARED)
        pthread_rwlock_rdlock(&workspace->lock);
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

void wg_txn_clear(wg_txn *txn) {
    wg_txn_pause(txn);
    if (txn->level == WG_HOLDING)
        pthread_mutex_unlock(&txn->workspace->holding);
    txn->level = WG_SHARED;
}
