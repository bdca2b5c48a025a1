/* The daemons that serve a run's writable folders, and what they report at its end. */
#pragma once

#include "plan/plan.h"
#include "wg/daemon.h"

typedef struct run_guards {
    wg_client **clients; /* one for each of the plan's folders */
    size_t count;
    wg_daemon_launch launch; /* the workspace's at first, and closed by each attach */
} run_guards;
#define RUN_GUARDS_NONE                                                                                      \
    {                                                                                                        \
        .launch = { -1 }                                                                                     \
    }

/* Lets the workspace's daemon read the tree while the plan is finished. Forks. */
void guards_launch(const run_plan *plan, run_guards *guards);
/* Starts or joins each daemon, and notes in the plan's mounts where it serves. Forks. */
int guards_attach(run_plan *plan, run_guards *guards, wg_error *error);
/* Ends the run and prints its summary. `ending` says what a limit did, or is NULL. The last two arguments are
 * from broker_stop(). */
void guards_detach(const run_plan *plan, const run_guards *guards, int status, const char *ending,
                   const wg_strv *refused, bool may_fork);
void run_guards_clear(run_guards *guards);
