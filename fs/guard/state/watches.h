/* The inotify watches on the host's folders, and which folders lack one. It has a mutex of its own, which is
 * taken last. Without a mount it is NULL: then nothing is watched, and nothing counts as missed. */
#pragma once

#include <sys/inotify.h>

#include "wg/tree.h"

typedef struct wg_watches wg_watches;

wg_watches *wg_watches_new(wg_disk *host);
void wg_watches_free(wg_watches *watches);
/* Becomes readable when there are events. Negative if there is no inotify instance. */
int wg_watches_fd(const wg_watches *watches);
/* Whether every folder is watched. If not, nothing may be cached for long. */
bool wg_watches_are_complete(const wg_watches *watches);
/* A sentence on why not, or NULL. */
char *wg_watches_notice(wg_watches *watches);

/* Whether all of the workspace lies on file systems that only this kernel writes. */
bool wg_watches_are_local(const wg_watches *watches);
/* For a folder that is open as `fd`. It fits wg_disk.listing. */
void wg_watches_add(void *watches, const char *folder, int fd);
/* For a folder that we have just made as `name` in `dir`. */
void wg_watches_add_new(wg_watches *watches, const char *path, int dir, const char *name);
/* For files outside, such as ~/.gitconfig: watches the nearest folder on the way to each that can be entered,
 * and listens for a rename of each one above it. Adds the folders whose watch has only now begun to `begun`.
 * What changed in them before raised no event. */
void wg_watches_add_outside(wg_watches *watches, const wg_strv *paths, wg_strv *begun);
/* The tree path that an event tells of, an absolute one outside the tree, or NULL. */
char *wg_watches_path_of(wg_watches *watches, const struct inotify_event *event);
/* Whether a file system has come or gone within the workspace, of which inotify does not tell. One thread at
 * a time may ask. The same system call finds out whether there may be events. */
bool wg_watches_poll(wg_watches *watches, bool *has_events);

/* A scan forgets which folders within its own could not be listed, and notes each that still cannot. */
void wg_watches_forget_unlisted(wg_watches *watches, const char *folder);
void wg_watches_note_unlisted(wg_watches *watches, const char *folder, int code);
bool wg_watches_have_unlisted(wg_watches *watches, const char *folder);
/* The error of such a folder, if what it holds may decide how `path` is guarded; or else 0. */
WG_MUST_USE int wg_watches_check_listed(wg_watches *watches, const char *path);
/* Whether some folder is unlisted for want of descriptors or memory. */
bool wg_watches_are_short(const wg_watches *watches);

/* Around a scan of the whole tree, which may make the watches complete again. */
void wg_watches_begin_rescan(wg_watches *watches);
void wg_watches_end_rescan(wg_watches *watches);
