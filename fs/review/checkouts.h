/* A branch that is released moves in any worktree that has it checked out. The index and the files go along
 * only where the agent's waited too, and not where the host has switched to the branch since. */
#pragma once

#include "review.h"

/* Adds the HEAD of each gitdir that one of the waiting names may move, as a wg_oid. */
void checkouts_list(const call *c, const items *all, wg_map *heads);
/* Adds a note on each of those whose HEAD has since left its index behind. */
void checkouts_tell_lagging(const call *c, const wg_map *heads);
