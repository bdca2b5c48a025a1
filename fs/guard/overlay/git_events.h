/* What is noted when one of the agent's changes reaches git's files on the host. */
#pragma once

#include "decide/decision.h"
#include "wg/txn.h"

/* WG_SHARED. Before `path` is changed. */
void wg_git_events_before(wg_txn *txn, const char *path, const wg_classification *classification);
/* WG_SHARED. After it was made or removed by publishing, which has refreshed the view. */
void wg_git_events_published(wg_txn *txn, const char *path, const wg_classification *classification,
                             bool exists);
/* WG_SHARED. The same for a direct change. From WG_EXCLUSIVE up, this refreshes the view. */
void wg_git_events_after(wg_txn *txn, const char *path, const wg_classification *classification, bool exists);
/* WG_HOLDING. After `path` was made, which may be or complete a gitdir. `was_repository` tells of its folder.
 */
void wg_git_events_made(wg_view *view, const char *path, bool was_repository);
/* WG_HOLDING. Before a config's inert keys may reach the host, by settling or beside an approved key. A URL
 * with no mark would count as the host's, and get the user's credentials. */
WG_MUST_USE int wg_git_events_mark_urls(wg_view *view, const wg_entry *entry, const wg_decision *decision);
/* WG_HOLDING. After a config's inert keys were published. */
void wg_git_events_new_urls(wg_guard *guard, const wg_entry *entry, const wg_decision *decision);
/* WG_SHARED. The part of wg_git_events_published() for a file of which the rest may still wait. */
void wg_git_events_changed(wg_txn *txn, const char *path, const wg_classification *classification);
