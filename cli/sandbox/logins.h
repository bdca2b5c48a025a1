/* An agent's login, which is all that workspaces share.
 *
 * Agents save by rename, so the file can be neither a mount nor a symlink. It is copied between the private
 * home and a folder beside the stores: at the start, while the run lasts (tokens are refreshed), and at its
 * end. */
#pragma once

#include "plan.h"

typedef struct run_login {
    char *name;    /* beneath the home */
    char *shared;  /* the copy beside the stores; empty after a sign-out */
    wg_buf agreed; /* what both last held */
    int failure;
} run_login;

typedef struct run_logins {
    run_login *items;
    size_t count;
    char *home;
} run_logins;

/* Brings the shared logins in, and then writes the presets' seed files. */
int logins_open(const run_plan *plan, run_logins *logins, wg_error *error);
void logins_sync(run_logins *logins);
/* Syncs a last time, and warns of each login that could not be shared. */
void logins_finish(run_logins *logins);
void run_logins_clear(run_logins *logins);
