/* The refs, stashes and indexes that wait belong to the items of the files that they carry, so that there is
 * one question. An item may have no held file at all, if only a commit has the change. */
#pragma once

#include "review.h"
#include "wg/rejected.h"

/* One version of a file that an item's commits hold. */
typedef struct committed {
    const wg_carried *file;
    const char *path;  /* the one of its places that lies in the item */
    bool is_held_file; /* the item has the same content as a held file */
} committed;

/* commits.c */
/* Adds to the items, and makes further ones. */
void commits_attach(const call *c, items *all);
/* Finds the versions that are also held files. It may run with the transaction paused. */
void commits_compare(wg_view *view, item *it);
/* Adds the other versions to what the item's ID covers. */
void commits_hash(const item *it, wg_hash *hash);
/* Finds the branch that each held file comes from, and adds a notice where the host's HEAD has moved past
 * one, or where a name stays private. The transaction must be paused. */
void commits_trace(const call *c, items *all, wg_strv *notices);
/* Adds a notice on the branches whose commits the host does not see yet. */
void commits_sum_up(const items *all, wg_strv *notices);
/* Adds "waiting" and "source". */
void commits_describe(const item *it, json_object *json);
/* Adds each of the other versions to the `files` of a reply to "show". The transaction must be paused. */
void commits_show(const call *c, const item *it, json_object *files);
/* Adds the "gitdir" and "id" of the commits that wait on branches, the newest of each first. */
void commits_list(const call *c, const items *all, json_object *list);
/* The same for the stashes that the agent has and the host has not. */
void commits_list_stashes(const call *c, const items *all, json_object *list);

/* commits_decide.c */
/* Fails for a reftable's list, which is an item only while it cannot be merged with the host's. */
WG_MUST_USE int commits_check_approvable(const call *c, const item *it);
/* After the item's files have been published. */
WG_MUST_USE int commits_approve(const call *c, const item *it);
/* Rewrites the commits that carry the chosen items, and keeps the originals unless `kept` is NULL. */
WG_MUST_USE int commits_reject(const call *c, const choice *ch, wg_rejected *kept);
/* Publishes the names that a decision has released, and adds to the reply what that took. */
void commits_release(const call *c, const items *all);
