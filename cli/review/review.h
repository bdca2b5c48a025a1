/* What the review commands share: a workspace's pending items, and choosing and deciding among them.
 * Items are the objects of docs/control.md. Functions that take no wg_error print what went wrong. */
#pragma once

#include "cli.h"
#include "terminal.h"
#include "wg/map.h"

#define REVIEW_ID_DIGITS 8
/* The most of one file that is read for review, edited or requested. */
#define REVIEW_FILE_LIMIT (16 * WG_MIB)

typedef struct review {
    char *root;
    wg_client *client;
    json_object *status; /* the latest reply to "status" */
} review;

/* Opens the workspace of the current folder, and asks it nothing yet. Refuses within the sandbox. */
int review_open(review *r);
/* As review_open(), and fetches the status. */
int review_begin(review *r);
int review_refresh(review *r);
void review_clear(review *r);
bool review_in_sandbox(void);
json_object *review_pending(const review *r);
/* The pending item whose `field` is `value`, or NULL. */
json_object *review_find(const review *r, const char *field, const char *value);
/* A new {"op": op, "id": the item's}. */
json_object *review_request(const char *op, json_object *item);
/* The reply to "show". */
int review_show(review *r, json_object *item, json_object **reply, wg_error *error);
/* Appends one side of a file of that reply. Returns -EFBIG past REVIEW_FILE_LIMIT. */
int review_read(review *r, json_object *item, const char *path, const char *side, wg_buf *out,
                wg_error *error);

/* Ends a command on the option 'h', by printing `help`, or on '?'. Returns the exit status. */
int review_help(int option, const char *help);

bool item_is_group(json_object *item);
/* The item's path for a person: "." for the workspace itself. */
const char *item_name(json_object *item);
/* The entry of a config item for this key, or NULL. */
json_object *item_key(json_object *item, const char *key);

/* select.c */

typedef struct choice {
    json_object *item;
    bool bound;    /* named by its ID, or seen by a person: no later content may take its place */
    wg_strv focus; /* the paths within a group that were named; empty for all of it */
} choice;

typedef struct selection {
    choice *choices; /* in the order of the status: most dangerous first */
    size_t count;
} selection;

/* Chooses the items that the NULL-ended IDs and paths name, or all if there are none. */
int review_select(review *r, char *const *words, selection *out);
choice *selection_add(selection *chosen, json_object *item);
void selection_clear(selection *chosen);

/* decide.c */

typedef struct decision {
    bool approve, force;
    wg_strv keys;      /* of one config; empty for all */
    json_object *done; /* if not NULL, an array that gets the decided items in place of the output */
    char *kept;        /* where the rejected bytes went */
    size_t count;      /* of items decided so far */
} decision;

/* Approves or rejects each chosen item that can be, says what became of each, and fetches the status anew.
 * Returns a negative errno if any could not be. */
int review_decide(review *r, const selection *chosen, decision *how);
void decision_clear(decision *how);

/* travel.c */

/* A new array of the places in git's history and index that carry guarded content; see wg_history_check(). */
json_object *review_history(const review *r);
void render_history(term_page *page, json_object *findings);
