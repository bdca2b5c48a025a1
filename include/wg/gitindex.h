/* Git's index, versions 2 to 4. It is stricter than git: a file that git could read in two ways is refused.
 */
#pragma once

#include <limits.h>

#include "wg/repository.h"

typedef struct wg_index_entry {
    const char *path; /* empty in a split index for an entry that replaces one of the shared index */
    size_t length;
    size_t shared; /* how much of `path` version 4 took over from the entry before */
    size_t offset;
    const uint8_t *id;
    uint32_t mode;
    unsigned stage;
} wg_index_entry;

typedef struct wg_index_span {
    const uint8_t *data; /* NULL if there is none */
    size_t len;
} wg_index_span;

typedef struct wg_index_file {
    const wg_buf *bytes;
    size_t id_size;
    wg_index_span link, undo, offsets, trees; /* extensions, known once it has been read */
} wg_index_file;

/* Returns 0 to go on. Anything else ends the reading, which returns it. */
typedef int (*wg_index_visit)(void *data, const wg_index_entry *entry);

/* Visits the entries of this one file, and then checks its extensions. */
int wg_index_read(wg_index_file *file, wg_index_visit visit, void *data, wg_error *error);

/* The same for two files, without the files that both stage alike. */
int wg_index_read_differing(wg_index_file files[2], wg_index_visit visit, void *data[2]);

/* Visits the entries that git would see if the repository had the other object format. Nothing in the file
 * tells the two apart, git checks no checksum, and the config can change after the index was judged. Only
 * the `path` and `mode` of these entries mean anything. */
int wg_index_misread(const wg_index_file *file, wg_index_visit visit, void *data, wg_error *error);

/* Visits what git would have in memory for the index of `gitdir`, with a shared index merged in. */
int wg_index_each(wg_tree *tree, const char *gitdir, size_t id_size, wg_index_visit visit, void *data,
                  wg_error *error);
/* The same for an index with other bytes than the one that is there. */
int wg_index_each_in(wg_tree *tree, const char *gitdir, wg_index_file *file, wg_index_visit visit, void *data,
                     wg_error *error);

/* Whether no part of the path could lead out of the worktree or into .git, on any disk. */
bool wg_index_may_list(const char *path);

/* One entry of an index in memory. */
typedef struct wg_index_row {
    const char *path;
    const uint8_t *id;
    uint32_t mode;
    unsigned stage;
    bool has_stat; /* git's record of the file on the disk lies before `id`, and its flags after */
} wg_index_row;

/* An object that an extension names: a cached tree, or a side of a resolved conflict. */
typedef struct wg_index_extra {
    char *path;
    const uint8_t *id;
    uint32_t mode;
} wg_index_extra;

/* A whole index. It points into the bytes that it was loaded from. */
typedef struct wg_index {
    size_t id_size;
    wg_index_row *rows; /* by path and stage */
    size_t count;
    wg_index_extra *extras; /* in the order of the file */
    size_t extra_count;
    wg_strv owned;
} wg_index;

/* No bytes make an empty index. Clear `out` even after a failure. */
int wg_index_load(const wg_repository *repository, const wg_buf *bytes, wg_index *out, wg_error *error);
/* The same for two, from which it may leave out the files that both stage alike. If `before` cannot be read,
 * `old` is empty. */
int wg_index_load_differing(const wg_repository *repository, const wg_buf *before, const wg_buf *after,
                            wg_index *old, wg_index *new, wg_error *error);
/* As wg_index_load(), for the index that `gitdir` has, if any. `out` keeps the bytes. */
WG_MUST_USE int wg_index_open(wg_tree *tree, const char *gitdir, wg_index *out);
void wg_index_clear(wg_index *index);
/* Adds a row at stage 0, out of order. `path` must outlive it. */
void wg_index_add(wg_index *index, const char *path, uint32_t mode, const wg_oid *id);
/* Adds a row of another index, out of order, so that git will look at its file afresh. */
void wg_index_add_afresh(wg_index *index, const wg_index_row *row);
void wg_index_sort(wg_index *index);
/* Whether the file had this size and time when git last looked. */
bool wg_index_row_matches(const wg_index_row *row, const struct stat *st);
/* The position of the first row at or after `path`. */
size_t wg_index_seek(const wg_index *index, const char *path);
int wg_index_compare(const wg_index_row *a, const wg_index_row *b);
/* Whether two rows stage the same thing, whatever they record of the disk. */
bool wg_index_same(const wg_index_row *a, const wg_index_row *b, size_t id_size);
/* Appends an index of these rows, which it sorts. It has no cached trees, which git makes again. */
void wg_index_write(wg_index_row *rows, size_t count, size_t id_size, wg_buf *out);
