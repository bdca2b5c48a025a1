/* The agent writes git's objects, so libgit2 reads them in a process that may crash, hang or swell. */
#pragma once

#include "wg/buf.h"

typedef int (*child_job)(void *data, int out, wg_error *error);

/* Returns what `job` does, or -ETIMEDOUT or -EIO. `output` gets all that it wrote to `out` in any case. */
int wg_git_in_child(child_job job, void *data, int seconds, wg_buf *output, wg_error *error);
