/* Reading a gitdir through a tree: its format and its refs, loose, packed or in reftables. */
#pragma once

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include "wg/tree.h"

#define WG_SHA1_SIZE 20
#define WG_SHA256_SIZE 32

/* An object ID in lower-case hex, or "" for none. */
typedef struct wg_oid {
    char hex[2 * WG_SHA256_SIZE + 1];
} wg_oid;

wg_oid wg_git_hex(const uint8_t *id, size_t size);
/* Appends the ID as bytes. */
void wg_git_put_id(wg_buf *out, const wg_oid *id);

/* Hashing in steps, with the function whose IDs have this size. */
typedef struct wg_git_hash {
    const struct nettle_hash *kind;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } state;
} wg_git_hash;

void wg_git_hash_begin(wg_git_hash *hash, size_t id_size);
void wg_git_hash_add(wg_git_hash *hash, const void *data, size_t length);
wg_oid wg_git_hash_end(wg_git_hash *hash);

/* The checksum that ends an index or a pack. */
wg_oid wg_git_checksum(const void *data, size_t length, size_t id_size);
/* `type` is "blob", "tree", "commit" or "tag". */
wg_oid wg_git_object_id(const char *type, const wg_buf *content, size_t id_size);
/* The length of the object ID that `text` starts with, or 0. */
size_t wg_git_id_length(const char *text);
/* Reads the ID that `text` starts with, in either letter case. Returns what follows it, or NULL. */
const char *wg_git_parse_id(const char *text, wg_oid *id);
/* Whether it is empty, or git's zeroes for "no object". */
bool wg_oid_is_null(const wg_oid *id);

/* Appends the file that git would open as `name` in `folder`, through symlinks and outside the tree too. */
int wg_git_read(wg_tree *tree, const char *folder, const char *name, size_t limit, wg_buf *out);
/* The folder with the objects, refs and config of `gitdir`: a tree path, or an absolute one outside. */
char *wg_git_common_dir(wg_tree *tree, const char *gitdir);
/* The size of the repository's object IDs, or a negative errno if its config does not tell. */
int wg_git_id_size(wg_tree *tree, const char *gitdir, wg_error *error);

typedef struct wg_repository {
    wg_tree *tree;
    char *gitdir, *common; /* tree paths, or absolute ones outside */
    size_t id_size;
    bool has_reftable;
} wg_repository;

/* Fails, with the cause, if the format is unknown. Clear `out` either way. */
int wg_repository_open(wg_tree *tree, const char *gitdir, wg_repository *out, wg_error *error);
/* Opens the repository that the root of `tree` lies in. *folder is where that root stands in its worktree. */
int wg_repository_discover(wg_tree *tree, wg_repository *out, char **folder, wg_error *error);
void wg_repository_clear(wg_repository *repository);

/* Visits each ref that names an object: the packed ones, then the loose ones that override them, each
 * detached HEAD, and older stashes as "refs/stash@{1}". A linked worktree's own begin with "worktrees/NAME/".
 * A ref in a reftable counts as packed. */
typedef void (*wg_ref_visit)(void *data, const char *name, const char *id, bool packed);
int wg_git_each_ref(const wg_repository *repository, wg_ref_visit visit, void *data);
/* Visits each ID in the reflogs of a repository with reftables. */
int wg_git_each_logged_id(const wg_repository *repository, wg_ref_visit visit, void *data);
/* As wg_git_each_ref(), for the text of a packed-refs file. */
void wg_git_each_packed_ref(const wg_buf *text, wg_ref_visit visit, void *data);
/* Visits the stashes in the text of logs/refs/stash, newest first. */
typedef void (*wg_stash_visit)(void *data, const char *id, const char *subject);
void wg_git_each_stash(const wg_buf *log, wg_stash_visit visit, void *data);
/* What a ref holds, in any format: an ID, or the name of another ref. Returns -ENOENT if there is none. */
int wg_git_lookup_ref(const wg_repository *repository, const char *name, char **value);
/* The object that a ref leads to, through symbolic refs. */
int wg_git_resolve_ref(const wg_repository *repository, const char *name, wg_oid *id);
/* What the text of a loose ref holds, as wg_git_lookup_ref() gives it; or NULL. */
char *wg_git_parse_ref(const char *text);
/* Reads one loose ref. Returns false if it is missing or symbolic. */
bool wg_git_read_ref(wg_tree *tree, const char *folder, const char *name, wg_oid *id);

/* Whether `folder` has the names that make it a repository to git, or a negative errno. */
WG_MUST_USE int wg_is_repository(wg_tree *tree, const char *folder);
