/* Reading a gitdir through a tree, without libgit2. */
#pragma once

#include "wg/tree.h"

#define SHA1_ID_SIZE 20
#define SHA256_ID_SIZE 32

typedef struct hex_id {
    char text[2 * SHA256_ID_SIZE + 1];
} hex_id;

hex_id wg_git_hex(const uint8_t *id, size_t size);
hex_id wg_git_blob_id(const wg_buf *content, size_t id_size);
/* The length of the object ID that `text` starts with, or 0. */
size_t wg_git_id_length(const char *text);

/* Appends the file that git would open as `name` in `folder`, through symlinks and outside the tree too. */
int wg_git_read(wg_tree *tree, const char *folder, const char *name, size_t limit, wg_buf *out);
/* The folder with the objects, refs and config of `gitdir`: a tree path, or an absolute one outside. */
char *wg_git_common_dir(wg_tree *tree, const char *gitdir);
/* The size of the repository's object IDs, or a negative errno if its config does not tell. */
int wg_git_id_size(wg_tree *tree, const char *gitdir, wg_error *error);
/* Fails, with the cause, if the repository's objects or refs are in a format that we cannot read. */
int wg_git_check_format(wg_tree *tree, const char *gitdir, wg_error *error);

/* Visits each ref of the repository in `common` that names an object: the packed ones, then the loose ones
 * that override them, each detached HEAD, and older stashes as "refs/stash@{1}". A linked worktree's own
 * begin with "worktrees/NAME/". */
typedef void (*ref_visit)(void *data, const char *name, const char *id, bool packed);
int wg_git_each_ref(wg_tree *tree, const char *common, ref_visit visit, void *data);
/* Reads one loose ref. Returns false if it is missing or symbolic. */
bool wg_git_read_ref(wg_tree *tree, const char *folder, const char *name, hex_id *id);
