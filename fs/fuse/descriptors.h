/* Open descriptors, and a bounded cache of them. The cache does no locking. What it lets go of is only put on
 * a list, for the caller to close with no lock held: the last close of a deleted file can take long. */
#pragma once

#include "wg/gate.h"

typedef enum access_level {
    FOR_ATTRIBUTES, /* an O_PATH descriptor will do */
    FOR_READING,
    FOR_WRITING,
} access_level;

/* An open descriptor, shared by counting. */
typedef struct backing {
    int fd;
    access_level access;
    wg_blob blob;     /* or 0 for the host's file */
    bool is_private;  /* a nameless file that only this node has */
    bool is_linkable; /* and which was made so, by O_TMPFILE */
    wg_plain_cache plain;

    /* The cache's. */
    atomic_uint users;
    struct backing **slot; /* where its owner keeps it, while it is in the cache */
    struct backing *newer, *older;
    int64_t used;
} backing;

/* Owns `fd` from now on. */
backing *backing_new(int fd, access_level access, wg_blob blob);
void backing_free(backing *file); /* lets go of one use */
WG_DEFINE_AUTOPTR(backing)

/* A file that is open, or deleted while in use, keeps its descriptor. So backings get only a share of the
 * process's limit, and the rest is reserved for judging changes. */
typedef enum backing_use {
    FOR_A_WHILE, /* the cache may close it */
    FOR_GOOD,    /* these get a smaller share, so that reading and writing go on when that is used up */
} backing_use;
bool descriptors_have_room(backing_use use);

typedef struct descriptors {
    size_t most; /* in the cache, and again that are deferred; the rest starts as 0 */
    backing *newest, *oldest, *deferred, *released;
    size_t cached, writers, deferred_count; /* `writers` are among the cached */
} descriptors;

/* Makes *slot the newest in the cache, which may set the slot to NULL later. */
void descriptors_cache(descriptors *all, backing **slot);
/* Keeps the cache from closing it. `file` may be NULL. */
void descriptors_uncache(descriptors *all, backing *file);
/* Both empty the slot. What is deferred waits for descriptors_release_deferred(), so that no request waits
 * for it.
 */
void descriptors_release(descriptors *all, backing **slot);
void descriptors_defer_close(descriptors *all, backing **slot);
/* Releases one, and returns whether there was any. */
bool descriptors_release_deferred(descriptors *all);
/* Returns whether one is left to release later. */
bool descriptors_release_idle(descriptors *all);
void descriptors_release_all(descriptors *all);
/* Closes a list that was taken from `released`. */
void descriptors_close(backing *released);
