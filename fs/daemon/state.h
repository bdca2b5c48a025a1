/* What the threads of a running daemon share. */
#pragma once

#include "../control/errors.h"
#include "monitor.h"
#include "runs.h"
#include "turns.h"
#include "wg/mount.h"
#include "wg/workspace.h"

typedef struct daemon_state {
    wg_workspace *workspace;
    wg_guard *guard; /* these two are the workspace's */
    wg_view *view;
    wg_mount *mount;
    monitor *monitor;
    runs *runs;
    const char *own_run; /* of a mount that is not temporary: it has all that no `wgctl run` does */
    error_log *errors;
    turns turns;
    const wg_strv *flags; /* the last layer of its policy */
    bool temporary;
    int64_t started;
    int wake; /* an eventfd for the main thread */
    atomic_bool busy, sleeping, stopping, has_garbage;
    int starter;               /* as in daemon_run(); the main thread closes it, under `attaching` */
    pthread_mutex_t attaching; /* a run does not begin while the last one takes the mount down */
} daemon_state;

/* These wake the main thread. They take a daemon_state, and any thread may call them. */
void daemon_note_work(void *daemon);
void daemon_stop(void *daemon);
