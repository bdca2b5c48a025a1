/* A workspace, served through FUSE. */
#pragma once

#include "wg/overlay.h"

typedef struct wg_mount wg_mount;

/* Called from the workers, with no lock held. */
typedef struct wg_mount_hooks {
    const char *(*run_of)(void *data, pid_t pid); /* the run that a process belongs to */
    void (*busy)(void *data);                     /* there will be maintenance to do */
    void (*gone)(void *data);                     /* it was unmounted */
    /* The main thread calls this to unmount lazily, which the process may no longer be able to do itself. */
    void (*unmount)(void *data);
    void *data;
} wg_mount_hooks;

typedef struct wg_mount_request {
    const char *mountpoint;
    bool allow_other;
    bool temporary; /* unmounted even if the daemon is killed */
    wg_mount_hooks hooks;
} wg_mount_request;

/* Forks, so call it before any other thread starts, and while there is little memory for the child to keep.
 */
int wg_mount_new(const wg_mount_request *request, wg_mount **out, wg_error *error);
/* Mounts. Requests wait in the kernel until wg_mount_serve(), so the tree need not have been read yet. */
int wg_mount_open(wg_mount *mount, wg_guard *guard, wg_error *error);
/* Serves from threads of its own. */
int wg_mount_serve(wg_mount *mount, wg_error *error);
/* Closes idle descriptors and gives memory back. Returns whether there will be more to do. */
bool wg_mount_maintain(wg_mount *mount);
/* Waits until the kernel has forgotten what is outdated. Call it with no transaction open. */
void wg_mount_flush(wg_mount *mount);
/* Starts or stops filling the kernel's caches, which keeps the mount busy. Call it with no transaction open,
 * and from one thread at a time. */
void wg_mount_read_ahead(wg_mount *mount, bool is_wanted);
/* The daemon uses its own mount now and then. This keeps it out for long enough to unmount. */
void wg_mount_prepare_unmount(wg_mount *mount);
/* Says that someone else has unmounted it, though a container may still hold it. */
void wg_mount_disown(wg_mount *mount);
/* Unmounts, if that is still to do, and stops serving. */
void wg_mount_free(wg_mount *mount);

/* Unmounts any FUSE mount of this user's. */
int wg_unmount(const char *mountpoint, bool lazy, wg_error *error);
