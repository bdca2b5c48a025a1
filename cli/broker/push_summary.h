/* What a push would do. Only a confined git reads the agent's commits for this. */
#pragma once

#include "host_git.h"
#include "wg/json.h"
#include "wg/map.h"

/* Adds `forced`, `cautions`, `commits`, `commit_count`, `diffstat`, `dropped` and `dropped_count` to a
 * question that has its `ref`, `old` and `new`. `remote_refs` maps names to IDs. */
int push_summary_add(const host_git *git, json_object *question, const wg_map *remote_refs,
                     const wg_strv *ci_files, wg_error *error);
/* Copies the new objects into the repository, so that the workspace may drop them. */
int push_summary_keep(const host_git *git, json_object *question, const wg_map *remote_refs, wg_error *error);
