/* What the recorder needs of reports. */
#pragma once

#include "git.h"
#include "wg/report.h"

/* report.c */

/* Lists the changes of a loaded plan. Their texts belong to the plan. */
void wg_report_fill(wg_undo_plan *plan, wg_report *report);

/* ending.c */

/* Records what the run has left at each path, so that later edits can be told from its own. Sets "changed"
 * and "refs" in `summary`. */
WG_MUST_USE int wg_ending_record(wg_run *run, json_object *summary);
/* Records what a publication has just left at `path`, if that is a ref or an index. */
void wg_ending_record_published(wg_run *run, const char *path);
