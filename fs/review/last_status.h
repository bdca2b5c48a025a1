/* The last answer to "status", kept in the store while much is held. It is given again for as long as no file
 * that it may depend on has changed, which one stat of each tells. No decision ever goes by it. */
#pragma once

#include "review.h"

/* Puts the answer into the reply, if it still holds. Otherwise it prepares the caller for keeping the next.
 */
bool last_status_recall(const call *c);
/* Keeps the reply, where that is worth it and nothing has changed since the caller was prepared. The
 * transaction must be paused. */
void last_status_keep(const call *c, const items *all);
