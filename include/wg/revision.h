/* Git's objects through libgit2: commits, their ancestry, and their files as a tree that the model can read.
 */
#pragma once

#include <git2.h>

#include "wg/map.h"
#include "wg/tree.h"

/* A few kilobytes of trees can name billions of files. */
#define WG_REVISION_FILES_LIMIT 2000000

typedef struct wg_objects {
    git_repository *repository;
    git_odb *odb;
    char *folder; /* where a tree stands in the repository's worktree: "" unless it is a subfolder */
} wg_objects;

/* Opens only the objects of a gitdir: libgit2 reads no config and no ref. */
int wg_objects_open(wg_tree *tree, const char *gitdir, wg_objects **out, wg_error *error);
/* Opens the repository that the root of `tree` lies in, with its refs. */
int wg_objects_discover(wg_tree *tree, wg_objects **out, wg_error *error);
void wg_objects_free(wg_objects *objects);
WG_DEFINE_AUTOPTR(wg_objects)

/* Appends a blob. Returns -EFBIG past `limit`, or -EIO. */
int wg_objects_read(const wg_objects *objects, const git_oid *id, size_t limit, wg_buf *out);
/* Fills `error` with "WHAT: " and libgit2's last complaint, and returns -EIO. */
int wg_objects_fail(wg_error *error, const char *what);

/* An entry of a git tree. All zero if there is none. */
typedef struct wg_version {
    git_oid id;
    mode_t mode;
} wg_version;

/* What the tree `root`, which may be NULL, has at `path`. */
wg_version wg_objects_find(const wg_objects *objects, const git_oid *root, const char *path);
bool wg_version_equal(const wg_version *a, const wg_version *b);

typedef struct wg_commit {
    git_oid id, tree;
    int64_t time;
    size_t rank; /* the lowest of the tips that lead to it */
    bool unreadable;
    git_oid *parents;
    size_t parent_count;
} wg_commit;

/* Which tip leads to a commit first. It starts as {objects, least}. Unlike libgit2's walk, it copes with a
 * shallow clone. */
typedef struct wg_ancestry {
    const wg_objects *objects;
    size_t least;   /* the lowest rank that is of interest */
    wg_map commits; /* wg_commit by ID */
    wg_map queue;
    size_t waiting; /* queued commits of interest */
    int64_t reach;  /* how far the oldest commit of interest lies before the end of time */
} wg_ancestry;

/* Starts from a commit, a tree, or a tag of one. Returns NULL for a blob. */
wg_commit *wg_ancestry_add(wg_ancestry *ancestry, const git_oid *id, size_t rank);
/* Visits every commit of interest, and as few others as it can. Wrong dates can leave a
 * rank too high, but never too low. */
void wg_ancestry_walk(wg_ancestry *ancestry);
/* NULL if there is no such parent or it was not visited. */
wg_commit *wg_ancestry_parent(const wg_ancestry *ancestry, const wg_commit *commit, size_t which);
void wg_ancestry_clear(wg_ancestry *ancestry);

/* Files from git, laid over another tree. */
typedef struct wg_revision {
    wg_tree tree;
    wg_tree *base;
    const wg_objects *objects;
    wg_map files;      /* wg_version by tree path; one that is all zero hides the base's file */
    wg_map unreadable; /* the paths whose blobs were wanted and are missing or corrupt */
    size_t entries;
} wg_revision;

void wg_revision_init(wg_revision *revision, const wg_objects *objects, wg_tree *base);
/* Lays the differences between two git trees over `folder`. Either may be NULL. */
int wg_revision_apply(wg_revision *revision, const char *folder, const git_oid *old, const git_oid *new,
                      wg_error *error);
void wg_revision_put(wg_revision *revision, const char *path, wg_version version);
/* Adds the path of each file, and of each folder on the way to one. */
void wg_revision_paths(const wg_revision *revision, wg_strv *paths);
void wg_revision_clear(wg_revision *revision);
