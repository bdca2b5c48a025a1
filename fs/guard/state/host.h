/* Looking at the host's tree. Nothing here needs a lock, and nothing follows a symlink. */
#pragma once

#include "wg/hash.h"
#include "wg/tree.h"

/* Names that begin so are writeguard's own: never listed, and not the agent's to make. */
#define WG_STAGED_PREFIX ".writeguard-staged-"
/* Writeguard takes one of git's locks by making a symlink to this. */
#define WG_LOCK_TARGET WG_STAGED_PREFIX "lock"

bool wg_host_is_staged(const char *path);
/* Whether the symlink at `path` is such a lock. */
bool wg_host_is_our_lock(wg_disk *host, const char *path);

/* An O_PATH descriptor. */
WG_MUST_USE int wg_host_open(const wg_disk *host, const char *path);
/* The S_IFMT bits, 0 if nothing is there, or a negative errno if that is unknown. */
WG_MUST_USE int wg_host_type(wg_disk *host, const char *path);
/* False where that is unknown. */
bool wg_host_lacks(const wg_disk *host, const char *path);
/* The state, as wg_state_digest() gives it. */
WG_MUST_USE int wg_host_digest(const wg_disk *host, const char *path, wg_digest *digest);
/* Names an inode, after the prefix `kind`, for as long as it lives and wherever it is moved. NULL on an
 * error. */
char *wg_host_identity(const wg_disk *host, const char *kind, const char *path);
/* The permissions that the host gives a folder: one that we could not list could hide a promotion. */
mode_t wg_host_listable(mode_t mode);

/* For a walk in the order of paths, during which the host's folders are taken to stay. It starts as {0}. */
typedef struct wg_host_cursor {
    char *folder; /* the last that was looked for */
    bool is_absent;
} wg_host_cursor;

/* Whether the host lacks the folder that holds `path`. It looks once for each folder at most. */
bool wg_host_lacks_parent(const wg_disk *host, wg_host_cursor *cursor, const char *path);
void wg_host_cursor_clear(wg_host_cursor *cursor);
