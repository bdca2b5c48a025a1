/* When to read ahead. A run begins on a fresh mount, where each first use of a name or a file would be a
 * round trip. So the mount is walked once: by one thread while the machine has a processor to spare, and by
 * several while a reader looks names up one by one, since one listing answers many lookups. To race a
 * reader that lists and reads for itself would only double the work. */
#pragma once

#include "cache_walk.h"

struct read_ahead *read_ahead_new(wg_mount *mount);
/* Each does nothing if that is so already. They must not be called at the same time. */
void read_ahead_start(struct read_ahead *ahead);
void read_ahead_stop(struct read_ahead *ahead);
void read_ahead_free(struct read_ahead *ahead);

/* Whether the caller is one of these threads, and no agent. */
bool read_ahead_is_caller(const struct read_ahead *ahead, pid_t caller);
/* Says that a name was not in the kernel's cache. */
void read_ahead_note_lookup(fuse_req_t req);
