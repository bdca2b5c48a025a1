/* The daemon's main thread: it sets up, maintains the workspace while there is work, and sleeps when there is
 * none. */
#pragma once

#include "wg/daemon.h"

/* Serves until it is unmounted. Calls `ready` once, with 0 or why it cannot. `starter` is a socket, or
 * negative. When its other end closes, it is closed too, and a temporary mount that has no run by then ends.
 */
int daemon_run(const wg_mount_options *options, int starter,
               void (*ready)(void *data, int result, const wg_error *error), void *data);
