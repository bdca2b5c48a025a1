/* Answers the requests of docs/control.md that need no daemon: all of review, grants, the log and undo. */
#pragma once

#include "wg/workspace.h"

typedef enum wg_right {
    WG_MAY_LOOK,    /* `status` alone: an agent that can reach the socket but not write the store */
    WG_MAY_REQUEST, /* a user of a system mount: its own items and records */
    WG_MAY_DECIDE,
} wg_right;

/* One connection's. */
typedef struct wg_caller {
    wg_actor actor;
    wg_right right;
    char *shown;          /* the ID last shown */
    bool reviews_shown;   /* as an approver of another's item, who sees even what they could not read */
    wg_map shown_digests; /* "side path" -> the state that it had */
    struct items *items;  /* as last worked out for "show", which comes once for each of them */
    uint64_t revision;    /* the store's at that time */
} wg_caller;

void wg_caller_clear(wg_caller *caller);

/* Whether a user can enter a system mount. */
bool wg_is_insider(wg_workspace *workspace, const wg_actor *actor);
int wg_serve(wg_workspace *workspace, wg_caller *caller, json_object *request, json_object *reply,
             wg_error *error);
/* How many items wait for review. */
size_t wg_count_pending(wg_workspace *workspace, const wg_caller *caller);
