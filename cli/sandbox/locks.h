/* The policy's locks on `allow-host`, `env` and `ro` bind the options that would do the same. */
#pragma once

#include "plan.h"

/* Fails, and says who locked it, if the workspace's policy with these flags takes no further hosts. */
int locks_check_hosts(const char *root, const wg_strv *flags, wg_error *error);
/* Fails for the first option that a lock forbids. */
int locks_check_options(const char *root, const run_options *options, wg_error *error);
