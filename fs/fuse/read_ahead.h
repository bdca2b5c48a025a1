/* When to read ahead. A run begins on a fresh mount, where each first use of a name or a file would be a
 * round trip. So the mount is walked once: by one thread while the machine has a processor to spare, and by
 * several while a reader is missing the kernel's caches, since one listing answers many lookups. */
#pragma once

#include "cache_walk.h"

struct read_ahead *read_ahead_new(wg_mount *mount);
/* Each does nothing if that is so already. They must not be called at the same time. */
void read_ahead_start(struct read_ahead *ahead);
void read_ahead_stop(struct read_ahead *ahead);
void read_ahead_free(struct read_ahead *ahead);

/* Whether the caller is one of these threads, and no agent. */
bool read_ahead_is_caller(const struct read_ahead *ahead, pid_t caller);
/* Says that a request wanted what `stage` brings. */
void read_ahead_note_miss(fuse_req_t req, cache_stage stage);
/* Says that a node's content is about to be read from `fd`. Call it within a transaction. */
void read_ahead_note_read(fuse_req_t req, node_id id, int fd);
