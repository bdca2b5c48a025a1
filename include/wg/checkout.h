/* What git would do to the guarded files at the host's next checkout. Sparse patterns can make it delete
 * them, and attributes or `core.autocrlf` can make it write other bytes than were approved. Each is judged by
 * that effect, so a repository whose guarded files are untouched raises no question. An error counts as an
 * effect. */
#pragma once

#include "wg/model.h"

typedef struct wg_checkout {
    const wg_policy *policy;
    const wg_model *model;
    wg_tree *tree;
} wg_checkout;

/* Whether a path with this classification is one of those that wg_checkout_is_inert() judges. */
bool wg_checkout_judges(const wg_classification *classification);
/* Judges a change to `.gitattributes`, `info/attributes` or `info/sparse-checkout`. `before` or `after` is
 * NULL where there is no such file. If it is not inert, `reason` says why. */
bool wg_checkout_is_inert(const wg_checkout *checkout, const wg_classification *classification,
                          const char *path, const wg_buf *before, const wg_buf *after, wg_buf *reason);

/* Adds to `reason` if git would write this guarded file with other bytes than a reviewer is shown. The
 * setting may have passed before there was such a file. */
void wg_checkout_explain(const wg_checkout *checkout, const wg_classification *classification,
                         const char *path, wg_buf *reason);

/* These two are about every worktree of `gitdir`. */
/* Whether the sparse patterns that it has now leave a guarded file out. */
bool wg_checkout_drops_guarded(const wg_checkout *checkout, const char *gitdir);
/* Whether it has a guarded file that git could convert. */
bool wg_checkout_has_guarded(const wg_checkout *checkout, const char *gitdir);
