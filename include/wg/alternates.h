/* The object folders that a repository borrows from, as its `objects/info/alternates` and theirs name them.
 */
#pragma once

#include "wg/buf.h"

/* `depth` is 1 for a folder that the repository names itself. Returns whether to follow that one's own list.
 */
typedef bool (*wg_alternate_visit)(void *data, const char *folder, int depth);

/* Visits each folder that git or libgit2 would look in, by an absolute path. A list that cannot be read names
 * none. */
void wg_alternates_each(const char *objects, wg_alternate_visit visit, void *data);
void wg_alternates_list(const char *objects, wg_strv *folders);
