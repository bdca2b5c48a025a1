/* Settling many entries, in batches, with other work let through. */
#pragma once

#include "wg/txn.h"

/* With more entries than this, neither the start nor the end of a run waits for them all to be judged again.
 */
#define WG_MANY_ENTRIES 1000

/* WG_SHARED. */
bool wg_sweep_has_work(const wg_guard *guard);
/* WG_REVIEWING. Spends a moment on what is due, and returns whether that was too short. */
bool wg_sweep_due(wg_txn *txn);
/* WG_REVIEWING. Judges every entry once, while others may change the overlay. */
void wg_sweep_ahead(wg_txn *txn);
/* WG_REVIEWING. The same for the end of a run or a mount. Of many entries, it leaves those that have been
 * judged and have not changed since to the next review, which may find that the host has fetched one. */
void wg_sweep_ahead_of_end(wg_txn *txn);
/* WG_REVIEWING. Judges what that or others have brought up, with the overlay to itself. */
void wg_sweep_rest(wg_txn *txn);
/* WG_REVIEWING. Both, which leaves nothing unsettled. */
void wg_sweep_all(wg_txn *txn);
