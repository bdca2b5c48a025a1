/* How items look. Nothing here talks to a workspace or a terminal. */
#pragma once

#include "review.h"

/* phrase.c */

typedef struct phrase {
    char text[80];
} phrase;

/* "1 file", "1,200 files". */
phrase render_count(size_t count, const char *noun);
/* "Nothing waits", "1 change waits", "2 changes wait". */
phrase render_waiting(size_t count);
/* "12 bytes", "1.5 MiB". */
phrase render_size(int64_t bytes);
/* "14:02" today, and "2031-05-17 14:02" on any other day. */
phrase render_time(int64_t when);
/* The user's name, or else the number. */
phrase render_user(int64_t uid);
/* "new", "changed", "deleted" or "new mode". */
const char *render_change(json_object *item);
term_style render_danger(json_object *item);

/* listing.c */

typedef enum audience {
    FOR_USER,
    FOR_ELSEWHERE, /* the user, who is not in this workspace */
    FOR_AGENT,
} audience;

/* A reply to "status", with the findings of review_history() as "history". */
void render_status(term_page *page, json_object *status, audience reader);
/* One item of that list. */
void render_row(term_page *page, json_object *item);
