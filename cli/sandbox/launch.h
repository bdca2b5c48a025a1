/* Starting bubblewrap on a plan, and supervising the run. */
#pragma once

#include "console.h"
#include "guards.h"
#include "home.h"
#include "run_limits.h"

typedef struct run_sandbox {
    pid_t bwrap;
    int control, sockets; /* our ends of the channels */
    int bwrap_errors;     /* bubblewrap's standard error */
} run_sandbox;

/* Forks, so call it with one thread. Each guarded mount of the plan must have its source by now. */
int launch_start(const run_plan *plan, const run_home *home, const run_console *console, run_sandbox *sandbox,
                 wg_error *error);

/* Attaches to the rest of the guards while the sandbox is built, and then runs the plan's command. Returns
 * its exit status once nothing of the sandbox is left. Sets *passed to the limit that ended it, if one did.
 */
int launch_supervise(run_plan *plan, run_guards *guards, broker *services, limit_kind *passed,
                     wg_error *error);
