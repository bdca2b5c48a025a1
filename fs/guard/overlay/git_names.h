/* Settling the files of a gitdir that name objects: reading what they would bring, and merging those that
 * have waited with what the host has done meanwhile. */
#pragma once

#include "decide/decision.h"
#include "wg/txn.h"

/* WG_REVIEWING. Reads, with the workspace paused, what settling these entries needs to know. Unless it must
 * be `fresh`, a costly answer is not worked out again at once, and its entry is put off. */
void wg_git_names_read_ahead(wg_txn *txn, const wg_map *paths, int64_t now, bool fresh);
/* WG_REVIEWING. Lets `git gc` have the objects of each repository in which no name waits. */
void wg_git_names_stop_keeping(wg_txn *txn);

/* WG_HOLDING. Whether the entry is a ref, a reflog, a packed-refs or an index. Host and agent both write
 * those, so a change of the host's is no conflict. */
bool wg_git_names_are_merged(const wg_view *view, const wg_entry *entry);
/* WG_HOLDING. Gives the host as much of such an entry as is clean. Returns 1 if that was all and the entry
 * has gone, and 0 if it stays. */
WG_MUST_USE int wg_git_names_merge(wg_txn *txn, wg_entry *entry, const wg_decision *decision);
/* WG_HOLDING. Whether an entry that a crash may have cut short is whole: git writes each of these files at
 * once. */
bool wg_git_names_are_whole(const wg_view *view, const wg_entry *entry);
/* WG_HOLDING. Whether nothing else tells the user of what the entry carries. */
bool wg_git_names_need_announcing(const wg_view *view, const wg_entry *entry, const wg_decision *decision);
/* WG_HOLDING. Gives the host `text` at `path`, or with NULL nothing, as the doing of the writer of `like`. */
WG_MUST_USE int wg_git_names_publish(wg_txn *txn, wg_entry *like, const char *path, const wg_buf *text,
                                     const wg_digest *replaces);
/* Whether the git that wrote the entry is still running. */
bool wg_git_names_are_in_use(const wg_entry *entry);
/* WG_HOLDING. Moves an autostash to a branch if its merge or rebase has ended. Returns 1 if the entry stays.
 */
WG_MUST_USE int wg_git_names_end_autostash(wg_txn *txn, wg_entry *entry);
