/* Whether git tracks a file, and in which version. */
#include "child.h"
#include "index.h"
#include "repository.h"
#include "wg/gitdir.h"
#include "wg/path.h"
#include "wg/revision.h"

#define VERSION_LIMIT (16 * WG_MIB)
#define FETCH_SECONDS 3

typedef struct search {
    const char *path;
    size_t id_size;
    hex_id id;
} search;

static int find_entry(void *data, const index_entry *entry) {
    search *wanted = data;
    if (!S_ISREG(entry->mode) || !wg_streq(entry->path, wanted->path))
        return 0;
    wanted->id = wg_git_hex(entry->id, wanted->id_size);
    return 1;
}

typedef struct fetch {
    wg_tree *tree;
    const char *gitdir;
    const hex_id *id;
} fetch;

static int send_blob(void *data, int out, wg_error *error) {
    const fetch *job = data;
    wg_autoptr(wg_objects) objects = NULL;
    wg_auto(wg_buf) bytes = {0};
    git_oid id;
    int result = wg_objects_open(job->tree, job->gitdir, &objects, error);
    if (result == 0)
        result = git_oid_fromstr(&id, job->id->text) < 0
                     ? -EINVAL
                     : wg_objects_read(objects, &id, VERSION_LIMIT, &bytes);
    return result < 0 ? result : wg_write_all(out, bytes.data, bytes.len);
}

static void fetch_version(wg_tree *tree, const char *gitdir, const hex_id *id, wg_buf *version) {
    /* libgit2 goes by paths. Under a mount over the workspace, they lead to the daemon that waits here. */
    const wg_place *place = tree->place;
    if (place->mountpoint && wg_path_within(place->root, place->mountpoint))
        return;
    wg_auto(wg_buf) bytes = {0};
    if (wg_git_in_child(send_blob, &(fetch){tree, gitdir, id}, FETCH_SECONDS, &bytes, NULL) == 0)
        wg_buf_add(version, bytes.data, bytes.len);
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
    if (version && wanted.id_size == SHA1_ID_SIZE)
        fetch_version(tree, gitdir, &wanted.id, version);
    return WG_TRACKED_CHANGED;
}
