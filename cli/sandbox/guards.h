/* The daemons that serve a run's writable folders, and what they report at its end. */
#pragma once

#include "plan/plan.h"
#include "wg/daemon.h"

typedef struct run_guard {
    wg_daemon_launch launch;
    wg_client *client; /* NULL until the run is attached */
} run_guard;

typedef struct run_guards {
    run_guard *each; /* in the order of the plan's folders */
    size_t count;
} run_guards;

/* Starts each folder's daemon unless one is there, so that it reads the tree while the plan is finished and
 * the sandbox is built. Forks. */
void guards_launch(const run_plan *plan, run_guards *guards);
/* Notes in the plan's mounts where each daemon serves. Where none has mounted for us, that takes attaching,
 * which may start one after all. Forks. */
int guards_locate(run_plan *plan, run_guards *guards, wg_error *error);
/* Becomes readable when guards_attach_next() need not wait. Negative once the run is attached to all. */
int guards_awaited(const run_guards *guards);
int guards_attach_next(run_plan *plan, run_guards *guards, wg_error *error);
/* Ends the run and prints its summary. `ending` says what a limit did, or is NULL. The last two arguments are
 * from broker_stop(). */
void guards_detach(const run_plan *plan, run_guards *guards, int status, const char *ending,
                   const wg_strv *refused, bool may_fork);
void run_guards_clear(run_guards *guards);
