/* Answers the requests of docs/internals/control.md that need no daemon: all of review, grants, the log and
 * undo. */
#pragma once

#include "wg/txn.h"

typedef enum wg_right {
    WG_MAY_LOOK,    /* `status` alone: an agent that can reach the socket but not write the store */
    WG_MAY_RUN,     /* also what a run's broker needs: what is left of any right once a run has attached */
    WG_MAY_REQUEST, /* a user of a system mount: its own items and records */
    WG_MAY_DECIDE,
} wg_right;

/* One connection's. */
typedef struct wg_caller {
    wg_actor actor;
    wg_right right;
    bool sees_only_own; /* on a system mount, all but the approvers */
    /* If set, a request ends early with -EAGAIN while this counts any callers that are to go first. */
    const atomic_int *yields_to;
    char *shown;          /* the ID last shown */
    bool reviews_shown;   /* as an approver of another's item, who sees even what they could not read */
    wg_map shown_digests; /* "side path" -> the state that it had */
    struct items *items;  /* as last worked out for "show", which comes once for each of them */
    uint64_t revision;    /* the store's at that time */
    int64_t looked_at;    /* a ctime from before all that "status" goes by was read, or 0 */
} wg_caller;

void wg_caller_clear(wg_caller *caller);

/* Whether a user can enter a system mount. */
bool wg_can_enter(wg_guard *guard, const wg_actor *actor);
int wg_serve(wg_guard *guard, wg_caller *caller, json_object *request, json_object *reply, wg_error *error);
/* Answers "status" without opening the workspace, if the last answer is known to hold. Otherwise it prepares
 * the caller for keeping the next, which takes opening the workspace afterwards. */
bool wg_recall_status(const char *root, wg_caller *caller, json_object *request, json_object *reply);
/* Logs what a run's broker has done or been asked. It waits for no review. */
int wg_serve_event(wg_guard *guard, const wg_caller *caller, json_object *request, wg_error *error);
/* Adds the sentences of `status` that are about the guard itself. */
void wg_list_notices(wg_guard *guard, const wg_caller *caller, wg_strv *notices);
/* Adds a sentence for each trusted file that runs tests or a build, unless it has been said before. */
void wg_list_new_source_runs(wg_guard *guard, const wg_caller *caller, wg_strv *notices);
/* Sets `pending`, the number of items that wait, and `approved` as `status` does. */
int wg_sum_up_pending(wg_guard *guard, wg_caller *caller, json_object *reply, wg_error *error);
/* WG_REVIEWING. Carries out the approvals that a crash has cut off. */
void wg_finish_approvals(wg_txn *txn);
