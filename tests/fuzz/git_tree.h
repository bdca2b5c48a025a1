/* A tree for the fuzzers of git's files: every file but the config and `commondir` holds the input. */
#pragma once

#include "wg/path.h"
#include "wg/tree.h"

typedef struct input_tree {
    wg_tree tree;
    wg_buf input;
    const char *config;
} input_tree;

static inline int input_stat(wg_tree *tree, const char *path, struct stat *st) {
    (void)tree, (void)path;
    *st = (struct stat){.st_mode = S_IFREG};
    return 0;
}

static inline int input_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    const input_tree *self = (input_tree *)tree;
    if (wg_streq(wg_path_name(path), "commondir"))
        return -ENOENT;
    if (wg_streq(wg_path_name(path), "config"))
        wg_buf_puts(out, self->config);
    else if (self->input.len <= limit)
        wg_buf_add(out, self->input.data, self->input.len);
    return 0;
}

static inline int input_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    (void)tree, (void)folder;
    return visit(data, "a", S_IFREG);
}

static inline input_tree input_tree_of(const uint8_t *data, size_t size) {
    static const wg_place place = {.root = (char *)"/workspace"};
    input_tree self = {.tree = {input_stat, input_read, input_list, &place}, .config = ""};
    wg_buf_add(&self.input, data, size);
    return self;
}

static inline void input_tree_clear(input_tree *self) {
    wg_buf_clear(&self->input);
}
