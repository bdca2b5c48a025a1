/* Review: held entries become items, and a person's decisions are carried out. All of it runs at
 * WG_REVIEWING, and an item stays as it is from the moment that its ID is checked until it has been
 * published. */
#pragma once

#include "decide/decision.h"
#include "wg/service.h"

#define ID_LENGTH 32

typedef struct promotion {
    const wg_rule *rule;
    wg_digest state;
    bool is_folder; /* `state` then covers all the files that are promoted in it */
} promotion;

/* The first error of several steps, and the path that it happened at. */
typedef struct failure {
    int code;
    char *path;
} failure;

/* One decision. */
typedef struct item {
    const char *path;
    char id[ID_LENGTH + 1];
    wg_entry **entries; /* the pending ones, in the order of their paths; there may be none */
    size_t count;
    wg_digest content; /* of their paths and blobs */
    bool is_group, conflict;
    wg_decision lead; /* on the entry that matters most */
    const wg_entry *lead_entry;
    const wg_entry *incomplete; /* one whose flaw makes the approval take --force, or NULL */
    wg_strv chain;
    wg_map promoted;       /* path -> promotion */
    wg_map committed;      /* each version that waiting commits hold; see commits.h */
    wg_map waiting;        /* the name of each ref or index that waits -> how many commits it has */
    char *branch, *author; /* of the host's that has the held file, if one is known to */
    failure unread;        /* of something that the ID should cover. Such an item can only be rejected */
    failure failed;        /* of its approval */
} item;

typedef struct items {
    wg_map by_path;
    wg_map by_id;
    wg_map view_only; /* the entries that are held only because of other entries */
    wg_map names;     /* the path of each file of git's that waits -> wg_answer */
    wg_strv notices;  /* on those that wait and belong to no item */
    wg_map outside;   /* what the models looked at, as wg_model_list_outside() gives it */
    bool has_unread_source;
} items;

/* One request being answered. */
typedef struct call {
    wg_txn *txn;
    wg_guard *guard;
    wg_view *view;
    wg_caller *caller;
    json_object *request, *reply;
    wg_error *error;
} call;

/* call.c */
/* The request's `path`, if it is a tree path. */
int call_path(const call *c, const char **path);
int call_fail_conflict(const call *c, const char *path);
/* Does nothing unless `code` is the first error. */
void failure_set(failure *f, int code, const char *path);
void failure_clear(failure *f);
WG_MUST_USE int call_log_decision(const call *c, const char *kind, const item *it, const char *detail);
/* Adds the item to the reply's array `key`. */
void call_reply_decided(const call *c, const char *key, const item *it);
/* Adds the call's error to the reply's array `failed`. The other items of the request go on. */
void call_reply_failed(const call *c, int code);
/* The first of those as the request's own error, unless it has `each`. */
int call_first_failure(const call *c);

/* items.c */
/* Settles everything, and works out the items with the IDs that this caller is given. Returns -EAGAIN if the
 * caller gives way to another. Clear the items even if that fails. */
WG_MUST_USE int items_list(const call *c, items *out);
/* The same as far as their paths and entries, which takes reading none of them. */
WG_MUST_USE int items_list_without_ids(const call *c, items *out);
void items_clear(items *all);
/* Whether the item still has its ID. The host's files that it promotes can change while it waits. */
bool item_is_current(const call *c, const items *all, item *it);
int item_fail_unread(const call *c, const item *it);
bool item_has_keys(const item *it);
/* Whether a user of a system mount wrote any of it. */
bool item_is_by(const item *it, uid_t uid);
bool item_is_visible(const wg_caller *caller, const item *it);
/* Finds the items that the request's `ids`, or its `id`, name. An ID that is a key of `follow` stands for
 * whatever is now held at the path that it maps to. With `each`, an ID that names nothing fails alone. */
int items_select(const call *c, const items *all, item ***chosen, size_t *count);

/* What a request decides on. */
typedef struct choice {
    items all;
    item **items; /* at least one, unless the request has `each` or `follow` */
    size_t count;
    wg_strv keys; /* if any, of the one item, which is a git config */
} choice;
/* Lists the items and selects from them. Clear the choice even if that fails. */
int choice_make(const call *c, choice *out);
void choice_clear(choice *ch);

/* status.c */
int serve_status(const call *c);
int serve_show(const call *c);
int serve_read(const call *c);

/* approve.c and reject.c */
int serve_approve(const call *c);
int serve_reject(const call *c);

/* request.c */
int serve_edit(const call *c);
int serve_request(const call *c);

/* rights.c: these limit nobody, except on a system mount. */
bool rights_can(const wg_txn *txn, const char *path, int access);
/* Whether they could rename something over what is at `path`. */
bool rights_may_replace(const wg_txn *txn, const char *path);
/* Whether they could write `path`, or make it. `nearest` is of the path, or else of the nearest one above. */
bool rights_may_write(const wg_txn *txn, const char *path, struct stat *nearest);

/* grants.c */
int serve_grant(const call *c);
int serve_revoke(const call *c);
int serve_grants(const call *c);

/* questions.c */
int serve_answer(const call *c);
int serve_agent_urls(const call *c);
int serve_fetched(const call *c);
int serve_check_push(const call *c);

/* undo.c */
int serve_undo(const call *c);
