/* The file systems that are mounted within the workspace. inotify does not tell when one comes. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "wg/tree.h"

typedef struct wg_submounts {
    FILE *table; /* the kernel's, or NULL; its descriptor has POLLPRI after any mount or unmount */
    wg_buf known;
    atomic_bool are_local; /* and so is the workspace's own: inotify hears all who write there */
} wg_submounts;

void wg_submounts_open(wg_submounts *mounts, const wg_place *place);
/* Whether they differ from the last call. */
bool wg_submounts_changed(wg_submounts *mounts, const wg_place *place);
void wg_submounts_close(wg_submounts *mounts);
