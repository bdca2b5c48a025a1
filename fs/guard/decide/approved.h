/* What a person has accepted before, and is not asked about again. In all three, `fd`, `before` and `after`
 * are -ENOENT for a file's absence. */
#pragma once

#include "wg/view.h"

#define WG_APPROVED_MARK "approved:"

/* Adds to `batch` the marks for the approval of a change to `path`. */
void wg_approved_remember(const wg_view *view, wg_batch *batch, const char *path, int before, int after);
/* WG_SHARED. Whether this state of `path` was accepted, here or in another worktree. Sets *depends if git's
 * index has a say in that. */
bool wg_approved_has(const wg_view *view, const char *path, int fd, bool *depends);
/* WG_SHARED. Whether this is, or before its deletion was, a worktree's copy of a file that the host trusts.
 */
bool wg_approved_is_trusted_copy(const wg_view *view, const char *path, int fd);
/* WG_SHARED. False where no content could make that true. */
bool wg_approved_may_have_original(const wg_view *view, const char *path);
