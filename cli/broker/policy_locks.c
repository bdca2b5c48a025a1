#include "policy_locks.h"

int policy_locks_check(const char *root, const wg_strv *flags, policy_lock lock, wg_error *error) {
    /* A lock is on the key, whatever its value, so any line with that key on the flags' layer finds it. */
    static const char *const lines[] = {
        [LOCK_HOSTS] = "allow-host=localhost", [LOCK_VARIABLES] = "env=HOME", [LOCK_FOLDERS] = "ro=/",
        [LOCK_FORWARDS] = "forward=1",         [LOCK_PUSHES] = "push=main",   [LOCK_KEYS] = "key=KEY",
    };
    wg_auto(wg_strv) all = {0};
    WG_STRV_EACH(flag, flags)
        wg_strv_add(&all, flag);
    wg_strv_add(&all, lines[lock]);
    wg_policy_sources sources = {.flags = all};
    wg_policy_sources_default(&sources, root);
    wg_autoptr(wg_policy) policy = NULL;
    return wg_policy_load(&sources, &policy, error);
}

bool policy_locks_exist(const wg_policy *policy) {
    wg_auto(wg_strv) locked = {0};
    wg_policy_sections(policy, "lock", &locked);
    return locked.count > 0;
}

bool policy_locks_bind(const wg_policy *policy, const char *root, const wg_strv *flags, policy_lock lock) {
    wg_error error;
    return policy_locks_exist(policy) && policy_locks_check(root, flags, lock, &error) < 0;
}
