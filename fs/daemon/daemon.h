/* The daemon's main thread: it sets up, maintains the workspace while there is work, and sleeps when there is
 * none. */
#pragma once

#include "wg/daemon.h"

/* Hears 0 once the daemon serves, or why it cannot. Of a temporary mount it hears DAEMON_MOUNTED first. */
typedef void (*daemon_report_fn)(void *data, int result, const wg_error *error);
#define DAEMON_MOUNTED 1

/* Serves until it is unmounted. `starter` is a socket, or negative. When its other end closes, it is closed
 * too, and a temporary mount that has no run by then ends. */
int daemon_run(const wg_mount_options *options, int starter, daemon_report_fn report, void *data);
