/* While anything in a reftable waits, the agent has a stack of its own. Each side gets the other's changes as
 * one table that we write, so neither needs a file that the other's git may delete. */
#pragma once

#include "decide/git_names.h"
#include "wg/txn.h"

/* WG_HOLDING. Settles a table or a list. Returns 1 if the entry is neither, or is to be settled as any other.
 */
WG_MUST_USE int wg_git_reftable_settle(wg_txn *txn, wg_entry *entry);
/* WG_HOLDING. Makes the text of a wg_stack the agent's. `entry` is the list's. */
WG_MUST_USE int wg_git_reftable_rewrite(wg_txn *txn, wg_entry *entry, const char *gitdir, const wg_buf *text);
/* WG_HOLDING. Gives the host a new shared ref, as the doing of the writer of `like`. */
WG_MUST_USE int wg_git_reftable_add(wg_txn *txn, wg_entry *like, const wg_repository *hosts, const char *name,
                                    const wg_oid *id);
/* WG_HOLDING. Whether a git of the agent's has read this list, and is about to name the same tables again. */
bool wg_git_reftable_is_locked(const wg_txn *txn, const char *list);
