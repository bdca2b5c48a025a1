/* A commit of the agent's that would otherwise lose its name gets a new branch. */
#pragma once

#include "wg/repository.h"
#include "wg/txn.h"

/* WG_HOLDING. For a ref that the host has moved while `entry` had the clean `value` for it. */
WG_MUST_USE int wg_side_branch_keep(wg_txn *txn, wg_entry *entry, const wg_repository *hosts, const char *ref,
                                    const char *value);
/* WG_HOLDING. For the clean `value` of the autostash `name`, which only the agent has. Returns 1 if its merge
 * or rebase has ended without it, so that it is on a branch now and can go; and 0 if it stays. */
WG_MUST_USE int wg_side_branch_keep_autostash(wg_txn *txn, wg_entry *entry, const char *gitdir,
                                              const char *name, const char *value);
