/* The files that a hook manager writes the same way in every project. All that they run is guarded by itself.
 */
#pragma once

#include "compare.h"

/* WG_SHARED. Whether a change only puts such a file in place, or takes one away that no hook hangs on. */
bool wg_stock_is_inert(const wg_comparison *cmp);
/* WG_SHARED. Whether it installs a manager's own hook in a gitdir, and all that starts is the host's. */
bool wg_stock_hook_is_inert(const wg_comparison *cmp);
