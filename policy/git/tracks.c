/* Whether git tracks a file, and in which version. */
#include "index.h"
#include "repository.h"
#include "wg/gitdir.h"
#include "wg/path.h"

typedef struct search {
    const char *path;
    size_t id_size;
    git_hex id;
} search;

static int find_entry(void *data, const index_entry *entry) {
    search *wanted = data;
    if (!S_ISREG(entry->mode) || !wg_streq(entry->path, wanted->path))
        return 0;
    wanted->id = wg_git_hex(entry->id, wanted->id_size);
    return 1;
}

wg_tracked wg_gitdir_tracks(wg_tree *tree, const char *gitdir, const char *worktree, const char *path,
                            const wg_buf *content, wg_buf *version) {
    int id_size = wg_git_id_size(tree, gitdir, NULL);
    search wanted = {.path = wg_path_within(path, worktree), .id_size = (size_t)id_size};
    if (id_size < 0 || !wanted.path ||
        wg_index_each(tree, gitdir, wanted.id_size, find_entry, &wanted, NULL) <= 0)
        return WG_TRACKED_NO;
    if (wg_streq(wg_git_blob_id(content, wanted.id_size).text, wanted.id.text))
        return WG_TRACKED_SAME;
    (void)version;
    return WG_TRACKED_CHANGED;
}
