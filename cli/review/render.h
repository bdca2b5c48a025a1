/* How items look. */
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
/* "45 seconds", "10 minutes", "3 days". */
phrase render_duration(int64_t seconds);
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

/* patch.c. A `file` is one of review_files(). */

/* Adds the agent's text, with a count in place of each long run of blanks. */
void render_squeezed(term_page *page, term_style style, const char *data, size_t len);
/* Adds " (new executable, 52 bytes)" or the like. */
void render_fate(term_page *page, json_object *file);
/* The path and its fate. */
void render_file_line(term_page *page, json_object *file);
/* The diff, or a summary of a binary or large file unless `as_text`. */
void render_patch(term_page *page, json_object *file, bool as_text);
/* Appends the content of the file's side, and returns whether it is a regular file's that was read. */
bool file_content(json_object *file, const char *side, wg_buf *out);
bool file_is_binary(const wg_buf *content);

/* runs.c */

/* The commands that the files would run, in at most `rows` rows. Returns whether all new ones are whole. */
bool render_commands(term_page *page, json_object *item, json_object *files, size_t rows);

/* environment.c */

/* Whether Python reads this file of an environment at each start, or it is the interpreter. */
bool environment_file_is_telling(const char *root, const char *path);
/* Whether the file is the item's pyvenv.cfg, which render_environment() sums up. */
bool environment_file_is_settings(json_object *item, json_object *file);
/* Its interpreter, start-up files, executables and packages; the first few of each, unless `all`. */
void render_environment(term_page *page, json_object *item, json_object *files, bool all);

/* card.c */

typedef struct card {
    json_object *item, *files;
    const wg_strv *keys; /* show only these of a config; NULL or empty for all */
    const char *counter; /* "[1/2]", or NULL */
    bool fit;            /* keep to one screen, and point to the `d` key for the rest */
    bool narrowed;       /* `files` is only a part of a group */
    bool as_text;
} card;

/* All that a reviewer should know of an item. Returns false if some of what it would run is not shown. */
bool render_card(term_page *page, const card *what);
/* One of a config item's `keys`. */
void render_key(term_page *page, json_object *key);
/* Fetches the files of a chosen item and renders its card, as `what` describes it. Returns a negative errno,
 * or else as render_card(). This is in content.c. */
int review_card(review *r, const choice *chosen, card what, depth how, term_page *page, wg_error *error);
