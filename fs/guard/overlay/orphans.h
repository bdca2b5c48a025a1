/* Orphans are held files whose folder the host has removed. They wait for review as before, and the agent
 * cannot reach them. They must not turn up in a new folder of that name, which its maker takes for empty. */
#pragma once

#include "wg/txn.h"

/* Before a folder is made at `path`: moves the orphans beneath it to the rejected files. May be WG_RETRY. */
WG_MUST_USE int wg_orphans_set_aside(wg_txn *txn, const char *path);
