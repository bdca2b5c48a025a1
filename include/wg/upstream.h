/* What the host itself has made of its branches. */
#pragma once

#include "wg/waiting.h"

/* Under any lock: whether the host has made or moved this branch, whatever the agent has done to it since. */
bool wg_history_is_hosts_branch(wg_history *history, const char *gitdir, const char *branch);
