/* The only writer of guarded paths on the host. A file is copied beside its place and renamed into it, so the
 * host sees the old one or the new, and the new one is an inode that the agent has never had. In a large
 * approval the blob itself gets the name. The gate lets nobody write a blob that has two. */
#pragma once

#include "wg/txn.h"

typedef struct wg_publishing {
    const char *path;
    const wg_content *content; /* NULL removes the path */
    const wg_actor *writer;    /* NULL only for undo, which keeps its own record */
    const wg_actor *approver;  /* NULL for what is inert */
    const wg_digest
        *replaces;     /* if set, the state that one of git's files must still have under git's lock */
    bool durable;      /* it is on the disk when wg_publish() returns */
    bool caller_syncs; /* the whole disk, which costs less for many files */
} wg_publishing;

typedef struct wg_staged {
    char *path;   /* of the finished copy, under a name that means nothing to the host */
    wg_blob blob; /* or the blob that is to be linked in place of a copy */
} wg_staged;

/* Whether this blob, and so any other, can be linked into one of the host's folders, where it then lacks
 * nothing that a new file would inherit. It tries. Needs no lock. */
bool wg_publish_can_link(const wg_view *view, wg_blob blob, const char *folder);
/* The nearest folder above `path` that the host has. */
char *wg_publish_nearest_folder(const wg_view *view, const char *path);

/* Copies the content beside its place. Needs no lock, as long as the content stays as it is. */
WG_MUST_USE int wg_publish_stage(const wg_view *view, const wg_publishing *what, wg_staged *out);
void wg_publish_discard(const wg_view *view, wg_staged *copy);
/* WG_HOLDING. Keeps the host's file for undo, puts the copy or a folder in its place, and logs that. Returns
 * -EBUSY while the host's git has the file locked, and -ESTALE if it is not the one that this `replaces`. */
WG_MUST_USE int wg_publish_commit(wg_txn *txn, const wg_publishing *what, wg_staged *copy);
/* WG_HOLDING. Both steps. */
WG_MUST_USE int wg_publish(wg_txn *txn, const wg_publishing *what);
/* WG_HOLDING. Makes `name` another name of the host's file that has just been published, in one step. */
WG_MUST_USE int wg_publish_link(wg_txn *txn, const wg_publishing *published, const char *name);
/* WG_HOLDING. Makes the folders on the way to `path` again, if the host has removed them. */
WG_MUST_USE int wg_publish_parents(wg_txn *txn, const char *path);
/* Syncs the folder that holds `path`. Needs no lock. */
WG_MUST_USE int wg_publish_sync_folder(const wg_view *view, const char *path);
