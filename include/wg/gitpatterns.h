/* Git's files of patterns: attributes and sparse checkouts. Paths are relative to the folder that the file
 * governs. Where git's reading is in doubt, as `core.ignoreCase` may change, each call gives the less
 * permissive answer. */
#pragma once

#include "wg/policy.h"

typedef struct wg_git_patterns {
    struct wg_git_pattern *each;
    size_t count;
} wg_git_patterns;

void wg_git_patterns_clear(wg_git_patterns *patterns);

void wg_sparse_parse(const wg_buf *text, wg_git_patterns *out);
/* Whether the file stays in the worktree, in cone mode and out of it. */
bool wg_sparse_keeps(const wg_git_patterns *patterns, const char *path);

/* Adds the definitions of macros in `text`, which may be NULL, as lines. */
void wg_attributes_macros(const wg_buf *text, wg_strv *macros);
/* Keeps the lines that have a say in how git converts a file. One that sets one of the `macros` counts as
 * converting. */
void wg_attributes_parse(const wg_policy *policy, const wg_buf *text, const wg_strv *macros,
                         wg_git_patterns *out);
/* Appends the lines that may match `path`, or with NULL all of them. Returns whether any of those converts.
 */
bool wg_attributes_of(const wg_git_patterns *patterns, const char *path, wg_buf *lines);
/* Adds, for each line that converts, a path that it matches. */
void wg_attributes_examples(const wg_git_patterns *patterns, wg_strv *paths);
