/* Reading a gitdir through a tree, without libgit2. */
#pragma once

#include "wg/tree.h"

#define GIT_SHA1_BYTES 20
#define GIT_SHA256_BYTES 32

typedef struct git_hex {
    char text[2 * GIT_SHA256_BYTES + 1];
} git_hex;

git_hex wg_git_hex(const uint8_t *id, size_t size);
git_hex wg_git_blob_id(const wg_buf *content, size_t id_size);
/* The length of the object ID that `text` starts with, or 0. */
size_t wg_git_id_length(const char *text);

/* Appends the file that git would open as `name` in `folder`, through symlinks and outside the tree too. */
int wg_git_read(wg_tree *tree, const char *folder, const char *name, size_t limit, wg_buf *out);
/* The folder with the objects, refs and config of `gitdir`: a tree path, or an absolute one outside. */
char *wg_git_common_dir(wg_tree *tree, const char *gitdir);
/* The size of the repository's object IDs, or a negative errno if its config does not tell. */
int wg_git_id_size(wg_tree *tree, const char *gitdir, wg_error *error);
