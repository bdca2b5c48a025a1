/* What the disk would hold if a git tree were checked out, without reading all of that tree. */
#include "wg/path.h"
#include "wg/revision.h"

static int fail(wg_checked_out *checkout, int code) {
    checkout->failure = checkout->failure < 0 ? checkout->failure : code;
    return -EIO;
}

/* Leaves the mode 0 where the base shows. A submodule is a folder that the tree says nothing more about. */
static int find(wg_checked_out *checkout, const char *path, wg_version *version) {
    const char *inner = wg_path_within(path, checkout->folder);
    *version = (wg_version){0};
    int r = inner ? wg_objects_find(checkout->objects, &checkout->root, inner, version) : 0;
    if (version->mode == WG_GITLINK)
        version->mode = 0;
    return r < 0 ? fail(checkout, r) : 0;
}

static int checkout_stat(wg_tree *tree, const char *path, struct stat *st) {
    wg_checked_out *checkout = (wg_checked_out *)tree;
    wg_version version;
    wg_object_info info = {0};
    int r = find(checkout, path, &version);
    if (r < 0 || !version.mode)
        return r < 0 ? r : checkout->base->stat(checkout->base, path, st);
    /* A partial clone lacks blobs, which matters only if they are read. */
    if (!S_ISDIR(version.mode) && wg_objects_info(checkout->objects, version.id.hex, &info) < 0)
        info.size = 0;
    *st = (struct stat){.st_mode = version.mode | (S_ISDIR(version.mode) ? 0755 : 0),
                        .st_size = (off_t)info.size};
    return 0;
}

static int checkout_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    wg_checked_out *checkout = (wg_checked_out *)tree;
    wg_version version;
    int r = find(checkout, path, &version);
    if (r < 0 || !version.mode)
        return r < 0 ? r : checkout->base->read(checkout->base, path, limit, out);
    if (S_ISDIR(version.mode))
        return -EISDIR;
    r = wg_objects_read_blob(checkout->objects, &version.id, limit, out);
    return r < 0 && r != -EFBIG ? fail(checkout, r) : r;
}

static int add_from_git(void *names, const char *name, const wg_version *version) {
    mode_t type = version->mode == WG_GITLINK ? S_IFDIR : version->mode & S_IFMT;
    if (*name && !strchr(name, '/') && wg_path_is_tree_path(name))
        *(mode_t *)wg_map_emplace(names, name, sizeof type)->value = type;
    return 0;
}

static int add_from_base(void *names, const char *name, mode_t type) {
    if (!wg_map_has(names, name))
        *(mode_t *)wg_map_emplace(names, name, sizeof type)->value = type;
    return 0;
}

static int checkout_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    wg_checked_out *checkout = (wg_checked_out *)tree;
    wg_version version;
    int r = find(checkout, folder, &version);
    if (r < 0 || !S_ISDIR(version.mode))
        return r < 0 ? r : version.mode ? -ENOENT : checkout->base->list(checkout->base, folder, visit, data);
    wg_auto(wg_map) names = {0};
    if ((r = wg_objects_list(checkout->objects, &version.id, add_from_git, &names)) < 0)
        return fail(checkout, r);
    r = wg_tree_list(checkout->base, folder, add_from_base, &names);
    for (const wg_map_node *node = names.head[0]; node && r == 0; node = node->next[0])
        r = visit(data, node->key, *(const mode_t *)node->value);
    return r;
}

wg_checked_out wg_checked_out_of(wg_objects *objects, wg_tree *base, const char *folder, const wg_oid *root) {
    return (wg_checked_out){
        {checkout_stat, checkout_read, checkout_list, base->place}, base, objects, folder, *root};
}
