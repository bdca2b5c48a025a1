/* What the files of this folder share. */
#pragma once

#include "wg/map.h"
#include "wg/objects.h"

#define HELPER_NAME "writeguard-objects"
/* The helper has its socket as 0 and 1, and these. */
#define OBJECTS_FD 3

/* The same for the helper that verifies a pack. Its scratch folder has a symlink to each. */
#define VERIFIER_NAME "writeguard-verify"
#define PACK_FD 3
#define INDEX_FD 4
#define VERIFIED_PACK "verified.pack"
#define VERIFIED_INDEX "verified.idx"

#define SELF "/proc/self/exe"

struct wg_objects {
    size_t id_size;
    const wg_disk *disk;
    int folder;   /* objects/ */
    char *gitdir; /* absolute, if the helper may read it */
    char *git;    /* the program that reads in libgit2's place, or NULL */
    char *scratch;
    bool owns_scratch;
    pid_t helper;
    int socket;
    wg_buf alternates; /* as they were when the helper started */
    wg_buf received;
    size_t taken; /* of that */
    wg_map ahead; /* the IDs whose answers are on their way, in this order */
    wg_error complaint;
    wg_map commits;     /* what has been parsed, by ID */
    wg_oid next_parent; /* the first one of the commit that was read last */
    size_t in_a_row;    /* how often that was the next to be read */
    wg_map trees;       /* by ID */
    size_t tree_bytes;
    int tree_users;
};

#define objects_fail(objects, code, ...) wg_fail(&(objects)->complaint, (code), __VA_ARGS__)

/* helper.c: starting it, and the two requests of `git cat-file --batch-command`, which are its protocol. */
/* The system's git, or else the first on PATH that the agent cannot have written; or NULL. */
char *objects_find_git(const wg_place *place);
/* Prepares what git needs to read a repository that libgit2 cannot. */
int objects_prepare_git(wg_objects *objects, const wg_place *place, const char *scratch, wg_error *error);
/* With `content`, appends the object too, unless it is larger than `limit`. */
int objects_ask(wg_objects *objects, const char *name, size_t limit, wg_object_info *info, wg_buf *content);
/* Sends the requests for a set of up to MOST_AHEAD objects at once, which saves waiting for the helper after
 * each. They must then be asked for in the order of the set. */
#define MOST_AHEAD 256
void objects_ask_ahead(wg_objects *objects, const wg_map *ids);
/* To libgit2's helper, a name that begins so means the first parent of the object that it sent last. */
#define NEXT_PARENT "^"
void objects_stop_helper(wg_objects *objects);

/* commit.c */
void objects_commit_free(void *commit);
