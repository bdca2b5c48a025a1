/* Which commits a remote has. Its refs are maps from names to IDs, which own their values. */
#pragma once

#include "host_git.h"
#include "wg/map.h"

int remote_refs_list(const host_git *git, wg_map *refs, wg_error *error);
/* Appends a line ^ID for each ref whose object is here. */
int remote_refs_exclude(const host_git *git, const wg_map *refs, wg_buf *range, wg_error *error);
/* A ref that has moved to a commit which is not here tells nothing of what the remote has. So if `tip` builds
 * on the `former` value of such a ref, this downloads what it lacks. What fails only leaves less known. */
void remote_refs_catch_up(const host_git *git, const char *tip, const wg_map *refs, const wg_map *former);

/* Notes the refs with which the commits of a push were listed. */
int remote_refs_keep(const host_git *git, const wg_map *refs, wg_error *error);
/* Returns -ESTALE if the remote has since dropped commits, so that pushing `tip` would bring them back. */
int remote_refs_check_kept(const host_git *git, const char *tip, int64_t shown, wg_error *error);
