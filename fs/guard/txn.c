/* The workspace's locks. They are taken in this order: `reviewing`, `holding`, the watch's intake, `lock`. */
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

static void take_overlay(wg_txn *txn) {
    txn->workspace->waiting_to_hold++;
    pthread_mutex_lock(&txn->workspace->holding);
    txn->workspace->waiting_to_hold--;
    txn->holds = true;
}

static void leave_overlay(wg_txn *txn) {
    if (txn->holds)
        pthread_mutex_unlock(&txn->workspace->holding);
    txn->holds = false;
}

static void lock(wg_txn *txn) {
    wg_workspace *workspace = txn->workspace;
    if (txn->level >= WG_HOLDING && !txn->holds)
        take_overlay(txn);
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
    if (level == WG_REVIEWING)
        pthread_mutex_lock(&workspace->reviewing);
    lock(txn);
}

bool begin_chore(wg_txn *txn, wg_workspace *workspace, const wg_actor *actor) {
    *txn = (wg_txn){.workspace = workspace, .actor = *actor, .mutates = true};
    if (pthread_mutex_trylock(&workspace->reviewing) != 0)
        return false;
    txn->level = txn->wanted = WG_REVIEWING;
    lock(txn);
    return true;
}

int wg_txn_need(wg_txn *txn, wg_level level) {
    txn->wanted = WG_MAX(txn->wanted, level);
    return txn->level >= level ? 0 : WG_RETRY;
}

bool wg_txn_retries(wg_txn *txn, int result) {
    if (result != WG_RETRY)
        return false;
    wg_txn_pause(txn);
    if (txn->wanted == WG_REVIEWING && txn->level != WG_REVIEWING) {
        leave_overlay(txn);
        pthread_mutex_lock(&txn->workspace->reviewing);
    }
    txn->level = txn->wanted;
    lock(txn);
    return true;
}

void wg_txn_pause(wg_txn *txn) {
    if (txn->locked)
        pthread_rwlock_unlock(&txn->workspace->lock);
    txn->locked = false;
    if (txn->shares)
        leave_overlay(txn);
}

void wg_txn_resume(wg_txn *txn) {
    lock(txn);
}

void wg_txn_yield(wg_txn *txn) {
    if (!txn->turn_ends)
        txn->turn_ends = wg_now_us() + TURN_US;
    bool is_awaited = txn->workspace->waiting > 0 || (txn->shares && txn->workspace->waiting_to_hold > 0);
    if (wg_now_us() < txn->turn_ends && !(is_awaited && txn->gives_way))
        return;
    wg_txn_pause(txn);
    if (is_awaited)
        usleep(TURN_US);
    wg_txn_resume(txn);
    txn->turn_ends = 0;
}

void wg_txn_clear(wg_txn *txn) {
    wg_txn_pause(txn);
    leave_overlay(txn);
    if (txn->level == WG_REVIEWING)
        pthread_mutex_unlock(&txn->workspace->reviewing);
    txn->level = WG_SHARED;
}
