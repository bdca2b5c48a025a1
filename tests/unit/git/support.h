/* What the tests of policy/git share. */
#pragma once

#include <fcntl.h>

#include "../dice.h"
#include "../harness.h"
#include "wg/path.h"
#include "wg/policy.h"

#define GIT "git -c user.name=t -c user.email=t@example.invalid -c protocol.file.allow=always "

/* The built-in policy, and `user` as the user's file unless it is NULL. */
static inline wg_policy *test_policy(const char *user) {
    wg_policy *policy = NULL;
    wg_error error = {""};
    if (user)
        put("../policy.ini", user);
    wg_policy_sources sources = {.workspace = scratch(), .user_file = user ? "../policy.ini" : NULL};
    ck_assert_msg(wg_policy_load(&sources, &policy, &error) == 0, "%s", error.message);
    return policy;
}

/* A view of a string, not to be cleared. */
static inline wg_buf text_of(const char *text) {
    return (wg_buf){.data = (char *)text, .len = strlen(text)};
}

static inline wg_buf slurp(const char *path) {
    wg_buf bytes = {0};
    ck_assert_msg(wg_read_file(AT_FDCWD, path, 64 * WG_MIB, &bytes) == 0, "cannot read %s", path);
    return bytes;
}

/* Adds each different git on PATH, and the system's. */
static inline void find_gits(wg_strv *gits) {
    wg_auto(wg_strv) folders = {0};
    const char *path = getenv("PATH");
    wg_strv_split(&folders, path ? path : "", ":");
    wg_strv_add(&folders, "/usr/bin");
    WG_STRV_EACH(folder, &folders) {
        wg_autofree char *program = wg_path_join(folder, "git"), *real = realpath(program, NULL);
        if (real)
            wg_strv_add_unique(gits, real);
    }
    ck_assert_msg(gits->count > 0, "these tests need git");
}
