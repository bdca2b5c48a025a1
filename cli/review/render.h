/* How items look. */
#pragma once

#include "review.h"
#include "term/patch.h"
#include "term/phrase.h"

/* wording.c */

/* "Nothing waits", "1 change waits", "2 changes wait". */
term_phrase render_waiting(size_t count);
/* "new", "changed", "deleted" or "new mode". */
const char *render_change(json_object *item);
term_style render_danger(json_object *item);

/* Ends a labelled line with the first `most` of `names`, and says that `key` lists any others. */
void render_names(term_page *page, term_style style, const wg_map *names, size_t most, char key);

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

/* commands.c */

/* The commands that the files would run, in at most `rows` rows. Returns whether all new ones are whole. */
bool render_commands(term_page *page, json_object *item, json_object *files, size_t rows);

/* environment.c */

/* Whether Python reads this file of an environment at each start, or it is the interpreter. */
bool review_is_startup_file(const char *root, const char *path);
/* Whether the file is the item's pyvenv.cfg, which render_environment() sums up. */
bool review_is_pyvenv_cfg(json_object *item, json_object *file);
/* Its interpreter, start-up files, executables and packages; the first few of each, unless `all`. */
void render_environment(term_page *page, json_object *item, json_object *files, bool all);

/* packages.c */

bool review_item_is_packages(json_object *item);
/* Whether the summary of such an item needs the content of this file. */
bool review_sums_up_packages(json_object *item, json_object *file);
/* Adds the paths that the summary accounts for: those of packages that came, went or have a new version. */
void review_explained_files(json_object *item, json_object *files, wg_map *paths);
/* The summary, with the first few of each list unless `all`, and those paths. Returns false if it leaves out
 * a package or a link that no install would account for. */
bool render_packages(term_page *page, json_object *item, json_object *files, bool all, wg_map *explained);

/* revisions.c */

/* If all that changes in a file is the `rev` of pre-commit's repositories, adds a line for each. */
bool review_revision_bumps(json_object *file, wg_strv *lines);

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
int review_card(review *r, const review_choice *chosen, card what, depth how, term_page *page,
                wg_error *error);

/* commits.c */
/* Which refs wait for the item, and which branch its content comes from. */
void render_commits(term_page *page, size_t indent, json_object *item);
/* Whether one of an item's files is a version that only a commit or the index has. It comes with its data. */
bool review_is_committed(json_object *file);
void render_committed_line(term_page *page, json_object *file);
