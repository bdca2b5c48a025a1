/* The audit log: append-only, hash-chained JSON Lines in the store. Threads may share one. */
#pragma once

#include "wg/actor.h"
#include "wg/json.h"

typedef struct wg_audit wg_audit;

#define WG_EVENT_KINDS                                                                                       \
    "run end create change rename delete hold deny secret network request grant revoke approve reject undo " \
    "restore notice dropped fetch push sign question"

typedef struct wg_event {
    const char *kind; /* one of WG_EVENT_KINDS */
    const wg_actor *actor;
    const char *path;   /* this and the rest may be NULL */
    const char *target; /* a rename's new path, or a network host */
    const char *rule;
    const char *item; /* the ID of a reviewed item */
    const char *detail;
    uint64_t count;      /* of records or files; 0 leaves it out */
    const int *exit;     /* the status of a run's command */
    bool is_one_of_many; /* it may wait for the next wg_audit_flush(), as a record of a file does */
} wg_event;

/* Opens the log in the store's folder, for the process that holds the store's lock. It takes about `budget`
 * bytes at most. With `to_syslog`, records go there too. */
WG_MUST_USE int wg_audit_open(int store, int64_t budget, bool to_syslog, wg_audit **out, wg_error *error);
/* Sends each record to `mirror` too, in place of syslog. Call it before threads share the log. */
typedef void (*wg_mirror_fn)(int priority, const char *line);
void wg_audit_mirror(wg_audit *audit, wg_mirror_fn mirror);
/* Decisions are durable on return. Records about files wait in memory for wg_audit_flush(). What
 * cannot be written waits for the next try. Both warn of a failure, for callers that must go on. */
int wg_audit_record(wg_audit *audit, const wg_event *event);
int wg_audit_flush(wg_audit *audit);
void wg_audit_free(wg_audit *audit);
WG_DEFINE_AUTOPTR(wg_audit)

/* Answers the "log" request, showing only the records of `only_uid` unless that is -1.
 *
 * It takes the filters `run` (the start of an ID), `paths`, `kinds`, `since` and `until`, and the `cursor` of
 * the last reply. It replies with a page of `records`, a `cursor`, whether there is `more`, and how many
 * lines were `damaged`. With `verify` it replies `intact`, `problems` (sentences) and `streams` (`name`,
 * `records`, `dropped`, `hash`). */
WG_MUST_USE int wg_audit_serve(wg_audit *audit, json_object *request, uid_t only_uid, json_object *reply,
                               wg_error *error);
