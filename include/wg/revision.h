/* A commit's files as a tree that the model can read. */
#pragma once

#include "wg/map.h"
#include "wg/objects.h"

/* Files from git, laid over another tree. */
typedef struct wg_revision {
    wg_tree tree;
    wg_tree *base;
    wg_objects *objects;
    wg_map files;      /* wg_version by tree path; one that is all zero hides the base's file */
    wg_map unreadable; /* the paths whose blobs were wanted and are missing or corrupt */
} wg_revision;

void wg_revision_init(wg_revision *revision, wg_objects *objects, wg_tree *base);
/* Lays the differences between two git trees over `folder`. Either may be NULL. */
int wg_revision_apply(wg_revision *revision, const char *folder, const wg_oid *old, const wg_oid *new,
                      wg_error *error);
void wg_revision_put(wg_revision *revision, const char *path, wg_version version);
/* Adds the path of each file, and of each folder on the way to one. */
void wg_revision_paths(const wg_revision *revision, wg_strv *paths);
void wg_revision_clear(wg_revision *revision);

/* A whole git tree over the `folder` of another tree, read only as far as it is looked at. Where git has
 * nothing, the base shows. */
typedef struct wg_checked_out {
    wg_tree tree;
    wg_tree *base;
    wg_objects *objects;
    const char *folder;
    wg_oid root;
    int failure; /* of the first object that was wanted and could not be read */
} wg_checked_out;

wg_checked_out wg_checked_out_of(wg_objects *objects, wg_tree *base, const char *folder, const wg_oid *root);
