/* Fills the kernel's caches by going through the mount as any other reader would.
 *
 * So what is read ahead has come the usual way: no secret is among it, and it is forgotten as usual when the
 * host changes it. FUSE's notice that stores data in the page cache would be cheaper, but it can land on a
 * page that a writer has filled and not yet sent, and the writer's bytes would be lost. */
#pragma once

#include "request.h"

/* Each is done for all folders before the next begins. */
typedef enum cache_stage {
    CACHE_NAMES,      /* list the folder, which brings the attributes along */
    CACHE_CONTENT,    /* read its files */
    CACHE_ABSENCES,   /* look for the names that searching tools try in every folder */
    CACHE_ATTRIBUTES, /* list it again, since the kernel drops the attributes of whatever is read */
    CACHE_STAGES,
} cache_stage;

/* Threads may share one. It keeps the mount busy until it is freed. */
typedef struct cache_walk cache_walk;

/* `bytes` is the most content that it reads. A step ends early once *stopping is set. */
cache_walk *cache_walk_new(wg_mount *mount, int64_t bytes, const atomic_bool *stopping);
void cache_walk_free(cache_walk *walk);

/* The first stage that is not finished, or CACHE_STAGES. */
cache_stage cache_walk_stage(cache_walk *walk);
/* Does that stage for one folder, or waits for those who are at its last ones. Git's index sets the order. */
void cache_walk_step(cache_walk *walk);
