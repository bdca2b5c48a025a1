/* The policy's locks on `allow-host`, `forward`, `env` and `ro` also bind the options that would do the same.
 */
#pragma once

#include "wg/policy.h"

typedef enum policy_lock {
    LOCK_HOSTS,
    LOCK_VARIABLES,
    LOCK_FOLDERS,
    LOCK_FORWARDS,
    LOCK_PUSHES,
    LOCK_KEYS,
} policy_lock;

/* Fails, and says who locked it, if the workspace's policy with these flags has that lock. */
int policy_locks_check(const char *root, const wg_strv *flags, policy_lock lock, wg_error *error);
/* Whether there is any lock, without which no check can fail. A check loads the policy again. */
bool policy_locks_exist(const wg_policy *policy);
/* Whether a check fails. It loads nothing if `policy`, which is the workspace's, has no lock at all. */
bool policy_locks_bind(const wg_policy *policy, const char *root, const wg_strv *flags, policy_lock lock);
