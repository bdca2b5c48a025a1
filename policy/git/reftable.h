/* The refs in one of reftable's tables. Git seeks through a table's index and restart points, so a table in
 * which those could lead to a record that is not visited here is refused. */
#pragma once

#include "wg/buf.h"

/* `value` is an object ID, a symbolic ref's target, or NULL for a deletion. Returns 0 to go on. */
typedef int (*reftable_visit)(void *data, const char *name, const char *value);

/* `git switch -` goes to what follows this in the latest such message of HEAD's reflog. */
#define PREVIOUS_BRANCH "checkout: moving from "

/* Returns -EBADMSG if the table is not as git writes them, or else what `visit` ended it with. `visit_log` is
 * optional, and is shown each ID in the reflogs. */
int wg_reftable_read(const wg_buf *bytes, reftable_visit visit, reftable_visit visit_log, void *data);

/* `text` is as in wg_stack, for a ref or for one line of its log; or NULL for a deletion. */
typedef int (*reftable_record)(void *data, const char *name, bool is_log, uint64_t update, const char *text);
int wg_reftable_read_records(const wg_buf *bytes, reftable_record visit, void *data);
