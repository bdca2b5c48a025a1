/* The arguments of `log` and `undo`. */
#pragma once

#include <time.h>

#include "cli.h"

/* Takes "10m" (ago), "14:30" (today), "2030-01-31", "2030-01-31 14:30[:05]" or the log's own form, in local
 * time unless it ends in Z. Gives the first and the last second that the text covers, or -EINVAL. */
int record_parse_time(const char *text, time_t now, int64_t *first, int64_t *last);
/* Sets the request's "paths" to the tree paths of what the user typed. Prints what went wrong. */
int record_set_paths(json_object *request, const char *root, const wg_strv *typed);
