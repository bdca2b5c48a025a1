/* Reading and changing refs in a repository that keeps them in a reftable. */
#pragma once

#include "wg/buf.h"
#include "wg/map.h"
#include "wg/tree.h"

#define WG_REFTABLE_LIST "reftable/tables.list"

/* Fills `out` with a table to go on top of `newest`, and gives it a name for the list. `refs` maps each name
 * to an ID, to "ref: NAME", or to "" for a deletion. The table has no logs. Returns -EFBIG for more than some
 * 16 MiB of refs. */
WG_MUST_USE int wg_reftable_write(const wg_buf *newest, const wg_map *refs, wg_buf *out, char **name);

/* All that the tables of a gitdir say together. As text it has the line "ref NAME VALUE" for each ref, and
 * "log NAME LINE" for each line of a log, and equal stacks have equal texts. */
typedef struct wg_stack {
    wg_map refs; /* name -> an ID, a tag's ID and the one that it peels to, or "ref: NAME" */
    wg_map logs; /* name -> its lines, as in the file of a reflog */
} wg_stack;

/* Appends the text of the tables that `list` names; NULL stands for the list in `tree`. */
WG_MUST_USE int wg_stack_read(wg_tree *tree, const char *gitdir, const wg_buf *list, wg_buf *text);
void wg_stack_parse(const wg_buf *text, wg_stack *out);
void wg_stack_print(const wg_stack *stack, wg_buf *text);
void wg_stack_clear(wg_stack *stack);
/* For either of its maps, in which "" stands for nothing. */
const char *wg_stack_get(const wg_map *map, const char *name);
void wg_stack_set(wg_map *map, const char *name, const char *value);
/* Fills `out` with one table that says it all, and gives it a name that no other has. */
WG_MUST_USE int wg_stack_write(const wg_buf *text, size_t id_size, wg_buf *out, char **name);

/* For a path within a gitdir. */
bool wg_reftable_is_table(const char *path);
/* Whether the table has a stash or an autostash, which git applies by a merge. */
bool wg_reftable_has_stash(const wg_buf *table);
