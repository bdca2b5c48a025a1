/* The objects that a file in a gitdir names. */
#pragma once

#include "wg/gitdir.h"
#include "wg/map.h"

/* Whether a file of this kind can name objects. */
bool wg_gitdir_names_objects(wg_gitfile kind);

/* Whether git can take this revision for nothing but a ref, which is judged as a file of its own. */
bool wg_git_names_only_a_ref(const char *revision);

/* Shown each object that a text names, and where. `id` is in lower case, and may be only the start of an ID.
 */
typedef void (*wg_name_fn)(void *data, const char *id, size_t offset);

/* For any such kind but the index. `path` is within the gitdir. Fails, with the cause, for a text in which
 * git would find an object in a way that is not followed here. */
int wg_git_each_name(wg_gitfile kind, const char *path, const wg_buf *text, wg_name_fn visit, void *data,
                     wg_error *error);
/* Adds the IDs to a set. */
int wg_git_names(wg_gitfile kind, const char *path, const wg_buf *text, wg_map *ids, wg_error *error);

/* Whether this file of a gitdir only records where its user has been. */
bool wg_git_only_records(const char *name);
