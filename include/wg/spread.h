/* Many small jobs on several processors. */
#pragma once

#include "wg/base.h"

/* Calls `run` once for each number below `count`, in any order, and returns when all have ended. A few jobs
 * stay on the caller's thread. */
void wg_spread(size_t count, void (*run)(void *data, size_t number), void *data);
