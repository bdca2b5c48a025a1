/* A whole index in memory, to compare with another, and writing one. */
#include <endian.h>

#include "wg/gitdir.h"
#include "wg/gitindex.h"
#include "wg/path.h"

#define STAT_SIZE 40
#define MTIME_OFFSET 8
#define MODE_OFFSET 24
#define SIZE_OFFSET 36
#define FLAG_ASSUME_UNCHANGED 0x80U /* in the first byte of the flags */
#define FLAG_EXTENDED 0x40U
#define FLAG_SKIP_WORKTREE 0x40U /* in the first byte of the extended flags */
#define STAGE_SHIFT 12
#define LENGTH_MASK 0x0fffU
#define MOST_DEPTH 2048

typedef struct loading {
    wg_index *index;
    const wg_buf *bytes;
} loading;

static bool lies_in(const wg_buf *bytes, const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)bytes->data < bytes->len;
}

/* What version 4 has put together, and what a shared index holds, lasts only as long as the visit. */
static const void *keep(wg_index *index, const void *data, size_t length) {
    char *copy = memcpy(wg_alloc(length), data, length);
    wg_strv_consume(&index->owned, copy);
    return copy;
}

static int add_row(void *data, const wg_index_entry *entry) {
    const loading *from = data;
    wg_index *index = from->index;
    wg_index_row row = {entry->path, entry->id, entry->mode, entry->stage, true};
    if (!lies_in(from->bytes, row.path))
        row.path = keep(index, row.path, entry->length + 1);
    if (!lies_in(from->bytes, row.id))
        row.id = (const uint8_t *)keep(index, row.id - STAT_SIZE, STAT_SIZE + index->id_size + 4) + STAT_SIZE;
    *WG_APPEND(index->rows, index->count) = row;
    return 0;
}

int wg_index_compare(const wg_index_row *a, const wg_index_row *b) {
    return strcmp(a->path, b->path) ?: (int)a->stage - (int)b->stage;
}

static int compare_rows(const void *a, const void *b) {
    return wg_index_compare(a, b);
}

static void sort(wg_index_row *rows, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (wg_index_compare(&rows[i - 1], &rows[i]) > 0)
            qsort(rows, count, sizeof *rows, compare_rows);
}

typedef struct cursor {
    const char *at, *end;
} cursor;

/* The text up to `ending`, or NULL. */
static const char *take_field(cursor *in, char ending) {
    const char *field = in->at, *end = memchr(field, ending, (size_t)(in->end - field));
    in->at = end ? end + 1 : in->end;
    return end ? field : NULL;
}

static bool take_extra(cursor *in, wg_index *index, const char *path, uint32_t mode) {
    if ((size_t)(in->end - in->at) < index->id_size)
        return false;
    *WG_APPEND(index->extras, index->extra_count) =
        (wg_index_extra){wg_strdup(path), (const uint8_t *)in->at, mode};
    in->at += index->id_size;
    return true;
}

/* A name, how many entries the tree covers or -1 if it is outdated, how many subtrees follow, and its ID. */
static bool read_cached_tree(cursor *in, wg_index *index, const char *folder, int depth) {
    const char *name = take_field(in, '\0'), *counts = take_field(in, '\n');
    if (!name || !counts || depth > MOST_DEPTH || (depth > 0) != (*name != '\0') || strchr(name, '/'))
        return false;
    const char *digits = counts + (*counts == '-'), *more = digits + strspn(digits, "0123456789");
    size_t length = *more == ' ' ? strspn(more + 1, "0123456789") : 0;
    if (more == digits || more - digits > 9 || length == 0 || length > 9 || more[1 + length] != '\n')
        return false;
    wg_autofree char *path = wg_path_join(folder, name);
    bool read = strtol(counts, NULL, 10) < 0 || take_extra(in, index, path, S_IFDIR);
    for (long left = strtol(more, NULL, 10); read && left > 0; left--)
        read = read_cached_tree(in, index, path, depth + 1);
    return read;
}

/* A path, three modes, and an ID for each mode that is not 0. */
static bool read_resolved_conflict(cursor *in, wg_index *index) {
    const char *path = take_field(in, '\0'), *modes[3];
    for (size_t i = 0; i < WG_COUNT(modes); i++)
        modes[i] = take_field(in, '\0');
    bool read = path && modes[2];
    for (size_t i = 0; read && i < WG_COUNT(modes); i++) {
        uint32_t mode = (uint32_t)strtoul(modes[i], NULL, 8);
        read = mode == 0 || take_extra(in, index, path, mode);
    }
    return read;
}

static cursor cursor_of(wg_index_span span) {
    return (cursor){(const char *)span.data, span.data ? (const char *)span.data + span.len : NULL};
}

static int finish_loading(const wg_index_file *file, wg_index *out, wg_error *error) {
    sort(out->rows, out->count);
    cursor trees = cursor_of(file->trees), undo = cursor_of(file->undo);
    bool read = trees.at == trees.end || read_cached_tree(&trees, out, "", 0);
    while (read && undo.at != undo.end)
        read = read_resolved_conflict(&undo, out);
    return read ? 0
                : wg_fail(error, -EBADMSG, "the index's cached trees or resolved conflicts are malformed");
}

int wg_index_load(const wg_repository *repository, const wg_buf *bytes, wg_index *out, wg_error *error) {
    *out = (wg_index){.id_size = repository->id_size};
    wg_index_file file = {bytes, repository->id_size};
    int r = bytes->len == 0 ? 0
                            : wg_index_each_in(repository->tree, repository->gitdir, &file, add_row,
                                               &(loading){out, bytes}, error);
    return r < 0 ? r : finish_loading(&file, out, error);
}

int wg_index_load_differing(const wg_repository *repository, const wg_buf *before, const wg_buf *after,
                            wg_index *old, wg_index *new, wg_error *error) {
    *old = *new = (wg_index){.id_size = repository->id_size};
    wg_index_file files[] = {{before, repository->id_size}, {after, repository->id_size}};
    if (wg_index_read_differing(files, add_row,
                                (void *[]){&(loading){old, before}, &(loading){new, after}}) == 0 &&
        !files[0].link.data && !files[1].link.data && finish_loading(&files[0], old, NULL) == 0)
        return finish_loading(&files[1], new, error);
    wg_index_clear(old);
    wg_index_clear(new);
    if (wg_index_load(repository, before, old, NULL) < 0)
        wg_index_clear(old);
    return wg_index_load(repository, after, new, error);
}

int wg_index_open(wg_tree *tree, const char *gitdir, wg_index *out) {
    wg_auto(wg_repository) repository;
    wg_auto(wg_buf) bytes = {0};
    *out = (wg_index){0};
    int r = wg_repository_open(tree, gitdir, &repository, NULL);
    if (r < 0 ||
        ((r = wg_git_read(tree, gitdir, "index", WG_GITDIR_INDEX_LIMIT, &bytes)) < 0 && r != -ENOENT))
        return r;
    r = wg_index_load(&repository, &bytes, out, NULL);
    wg_strv_consume(&out->owned, wg_buf_take(&bytes));
    return r;
}

void wg_index_clear(wg_index *index) {
    for (size_t i = 0; i < index->extra_count; i++)
        free(index->extras[i].path);
    free(index->extras);
    free(index->rows);
    wg_strv_clear(&index->owned);
    *index = (wg_index){0};
}

void wg_index_add(wg_index *index, const char *path, uint32_t mode, const wg_oid *id) {
    wg_auto(wg_buf) bytes = {0};
    wg_git_put_id(&bytes, id);
    *WG_APPEND(index->rows, index->count) =
        (wg_index_row){path, keep(index, wg_buf_str(&bytes), bytes.len), mode};
}

void wg_index_add_afresh(wg_index *index, const wg_index_row *row) {
    uint8_t entry[STAT_SIZE + WG_SHA256_SIZE + 4] = {0};
    bool is_extended = row->has_stat && (row->id[index->id_size] & FLAG_EXTENDED);
    memcpy(entry + STAT_SIZE, row->id, index->id_size + (is_extended ? 4 : row->has_stat ? 2 : 0));
    wg_index_row *added = WG_APPEND(index->rows, index->count);
    *added = *row;
    added->id = (const uint8_t *)keep(index, entry, sizeof entry) + STAT_SIZE;
}

void wg_index_sort(wg_index *index) {
    sort(index->rows, index->count);
}

static bool records(const wg_index_row *row, size_t offset, int64_t value) {
    return memcmp(row->id - STAT_SIZE + offset, &(uint32_t){htobe32((uint32_t)value)}, sizeof(uint32_t)) == 0;
}

bool wg_index_row_matches(const wg_index_row *row, const struct stat *st) {
    return row->has_stat && records(row, SIZE_OFFSET, st->st_size) &&
           records(row, MTIME_OFFSET, st->st_mtim.tv_sec) &&
           records(row, MTIME_OFFSET + sizeof(uint32_t), st->st_mtim.tv_nsec);
}

size_t wg_index_seek(const wg_index *index, const char *path) {
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->rows[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Intent-to-add and skip-worktree. */
static uint8_t extended_flags(const wg_index_row *row, size_t id_size) {
    if (!row->has_stat)
        return S_ISDIR(row->mode) ? FLAG_SKIP_WORKTREE : 0;
    return row->id[id_size] & FLAG_EXTENDED ? row->id[id_size + 2] : 0;
}

static unsigned assumed_unchanged(const wg_index_row *row, size_t id_size) {
    return row->has_stat ? row->id[id_size] & FLAG_ASSUME_UNCHANGED : 0;
}

bool wg_index_same(const wg_index_row *a, const wg_index_row *b, size_t id_size) {
    return a->mode == b->mode && memcmp(a->id, b->id, id_size) == 0 &&
           extended_flags(a, id_size) == extended_flags(b, id_size) &&
           assumed_unchanged(a, id_size) == assumed_unchanged(b, id_size);
}

static void put_32(wg_buf *out, size_t number) {
    wg_buf_add(out, &(uint32_t){htobe32((uint32_t)number)}, sizeof(uint32_t));
}

static void put_row(const wg_index_row *row, size_t id_size, wg_buf *out) {
    static const uint8_t zeroes[STAT_SIZE];
    const uint8_t *stat = row->has_stat ? row->id - STAT_SIZE : zeroes;
    size_t start = out->len, length = strlen(row->path);
    uint8_t extended = extended_flags(row, id_size);
    unsigned flags = (assumed_unchanged(row, id_size) | (extended ? FLAG_EXTENDED : 0)) << 8 |
                     row->stage << STAGE_SHIFT | (unsigned)WG_MIN(length, LENGTH_MASK);
    wg_buf_add(out, stat, MODE_OFFSET);
    put_32(out, row->mode);
    wg_buf_add(out, stat + MODE_OFFSET + 4, STAT_SIZE - MODE_OFFSET - 4);
    wg_buf_add(out, row->id, id_size);
    wg_buf_add(out, (uint8_t[]){(uint8_t)(flags >> 8), (uint8_t)flags, extended, 0}, extended ? 4 : 2);
    wg_buf_add(out, row->path, length);
    wg_buf_add(out, zeroes, 8 - (out->len - start) % 8);
}

void wg_index_write(wg_index_row *rows, size_t count, size_t id_size, wg_buf *out) {
    bool is_extended = false, is_sparse = false;
    sort(rows, count);
    for (size_t i = 0; i < count; i++) {
        is_extended = is_extended || extended_flags(&rows[i], id_size);
        is_sparse = is_sparse || S_ISDIR(rows[i].mode);
    }
    size_t start = out->len;
    wg_buf_puts(out, "DIRC");
    put_32(out, is_extended ? 3 : 2);
    put_32(out, count);
    for (size_t i = 0; i < count; i++)
        put_row(&rows[i], id_size, out);
    if (is_sparse) {
        wg_buf_puts(out, "sdir");
        put_32(out, 0);
    }
    wg_oid checksum = wg_git_checksum(out->data + start, out->len - start, id_size);
    wg_git_put_id(out, &checksum);
}
