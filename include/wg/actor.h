/* Who did something. */
#pragma once

#include <sys/types.h>

#include "wg/buf.h"

typedef struct wg_actor {
    uid_t uid;
    gid_t gid;
    pid_t pid;       /* 0 when the kernel writes back a mapping */
    const char *run; /* the ID of the run or the mount, or NULL */
} wg_actor;

/* Appends the process's command line, cut to a few hundred bytes. Recent answers are cached. */
void wg_actor_command(pid_t pid, wg_buf *out);
/* The parent of a process or thread, or a negative errno. */
pid_t wg_actor_parent(pid_t pid);
