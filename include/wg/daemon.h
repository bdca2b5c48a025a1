/* Starting and stopping the file system. */
#pragma once

#include <limits.h>

#include "wg/client.h"
#include "wg/policy.h"

typedef struct wg_mount_options {
    const char *workspace;
    const char *mountpoint;  /* NULL for a private one, which goes when its last run ends */
    wg_strv flags;           /* as in wg_policy_sources */
    const wg_policy *policy; /* optional: one that treats files as these flags would, and is loaded already */
    bool foreground;
    bool allow_other;
    bool system;
    bool temporary; /* set by the launcher when it has chosen the mountpoint */
} wg_mount_options;

/* Returns once the mount is ready, or in the foreground once it is gone. Forks, so call it with one thread.
 * Returns -EBUSY if a daemon serves the workspace already. */
int wg_daemon_start(const wg_mount_options *options, wg_error *error);
/* Unmounts, and returns once the daemon has settled and left. With `lazy`, even if the mount is in use. */
int wg_daemon_stop(const char *mountpoint, bool lazy, wg_error *error);

/* The connection to a daemon that is starting. One on a private mountpoint waits for a run until it is
 * closed. */
typedef struct wg_daemon_launch {
    int socket;     /* or negative; once mounted, it becomes readable when wg_daemon_attach() need not wait */
    bool is_in_use; /* the caller has been given the mount, so no other daemon will do */
    char mountpoint[PATH_MAX];
} wg_daemon_launch;
/* Starts a daemon for wg_daemon_attach() unless one is there, and does not wait for it. It forks too.
 * Whatever fails is left for wg_daemon_attach() to try again and report. */
wg_daemon_launch wg_daemon_launch_early(const wg_mount_options *options);
/* Returns the mountpoint as soon as that daemon has mounted, which is before it has read the tree. Requests
 * wait until it has. Returns NULL if there is no such daemon, or it could not mount. */
const char *wg_daemon_await_mount(wg_daemon_launch *launch);
/* Returns once the daemon has left, unless a run is attached to it. */
void wg_daemon_launch_clear(wg_daemon_launch *launch);

/* Begins a run of `command`, starting a daemon if none serves the workspace. The run lasts until "detach" is
 * called on *client or the connection closes. *reply is that of "attach". */
int wg_daemon_attach(const wg_mount_options *options, wg_daemon_launch *launch, const char *command,
                     wg_client **client, json_object **reply, wg_error *error);

/* Whether the kernel lets a daemon confine its writes, and its system calls. It runs without either. The
 * first needs version 2 of Landlock, before which a confined process cannot move a file to another folder. */
bool wg_daemon_has_landlock(void);
bool wg_daemon_has_seccomp(void);
