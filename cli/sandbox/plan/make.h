/* Making a plan, and printing one. */
#pragma once

#include "plan.h"

/* Takes in what the options and the policy ask for, which settles the guarded folders. The plan borrows
 * `options` and `policy`. Clear it after a failure too. */
int plan_begin(const run_options *options, const wg_policy *policy, const char *root, run_plan *plan,
               wg_error *error);
/* Adds the user's own setup, and hides what must not show. */
int plan_finish(run_plan *plan, wg_error *error);
/* For `wgctl run --dry-run`. */
void plan_print(const run_plan *plan);
