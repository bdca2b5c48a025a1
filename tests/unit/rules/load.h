/* Loads a policy whose layers are given as text. The scratch folder is the workspace. */
#pragma once

#include "../harness.h"
#include "wg/policy.h"

typedef struct layers {
    const char *system, *user, *repository;
    const char *flags; /* separated by newlines */
} layers;

static inline int try_load(layers given, wg_policy **policy, wg_error *error) {
    wg_policy_sources sources = {
        .workspace = scratch(), .system_file = "system.ini", .user_file = "user.ini"};
    const char *files[] = {sources.system_file, sources.user_file, ".writeguard.ini"};
    const char *texts[] = {given.system, given.user, given.repository};
    for (size_t i = 0; i < WG_COUNT(files); i++)
        if (texts[i])
            put(files[i], texts[i]);
    wg_strv_split(&sources.flags, given.flags ? given.flags : "", "\n");
    int r = wg_policy_load(&sources, policy, error);
    wg_strv_clear(&sources.flags);
    return r;
}

static inline wg_policy *load(layers given) {
    wg_policy *policy = NULL;
    wg_error error = {""};
    int r = try_load(given, &policy, &error);
    ck_assert_msg(r == 0, "%s", error.message);
    return policy;
}

static inline void assert_refused(layers given, const char *expected) {
    wg_autoptr(wg_policy) policy = NULL;
    wg_error error = {""};
    int r = try_load(given, &policy, &error);
    ck_assert_msg(r < 0 && !policy, "loaded, though it should say: %s", expected);
    ck_assert_msg(strstr(error.message, expected), "said: %s\nexpected: %s", error.message, expected);
}

static inline void assert_class(const wg_policy *policy, const char *path, wg_class class) {
    wg_class found = wg_policy_match(policy, path).class;
    ck_assert_msg(found == class, "%.200s: class %d, expected %d", path, found, class);
}
