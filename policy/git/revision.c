/* A tree that shows git's files over another's. */
#include "wg/revision.h"

#include "wg/path.h"

#define MOST_DEPTH 1024

/* A submodule is a folder that the commit says nothing more about. */
static bool is_file(mode_t mode) {
    return S_ISREG(mode) || S_ISLNK(mode);
}

static bool has_file_beneath(const wg_revision *revision, const char *folder) {
    WG_MAP_EACH_WITHIN(node, &revision->files, folder)
        if (((const wg_version *)node->value)->mode && !wg_streq(node->key, folder))
            return true;
    return false;
}

/* Whether the base's entry at `path` is hidden, or lies beneath one of our files. */
static bool is_covered(const wg_revision *revision, const char *path) {
    wg_autofree char *head = wg_strdup(path);
    for (char *slash; (slash = strrchr(head, '/'));) {
        *slash = '\0';
        if (wg_map_has(&revision->files, head))
            return true;
    }
    return wg_map_has(&revision->files, path);
}

static int revision_stat(wg_tree *tree, const char *path, struct stat *st) {
    const wg_revision *revision = (wg_revision *)tree;
    const wg_version *version = wg_map_get(&revision->files, path);
    size_t size = 0;
    git_object_t type;
    if (version && version->mode) {
        git_odb_read_header(&size, &type, revision->objects->odb, &version->id);
        *st = (struct stat){.st_mode = version->mode, .st_size = (off_t)size};
        return 0;
    }
    if (has_file_beneath(revision, path)) {
        *st = (struct stat){.st_mode = S_IFDIR | 0755};
        return 0;
    }
    return is_covered(revision, path) ? -ENOENT : revision->base->stat(revision->base, path, st);
}

static int revision_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    wg_revision *revision = (wg_revision *)tree;
    const wg_version *version = wg_map_get(&revision->files, path);
    if (version && version->mode) {
        int result = wg_objects_read(revision->objects, &version->id, limit, out);
        if (result == -EIO)
            wg_map_put(&revision->unreadable, path, NULL);
        return result;
    }
    if (has_file_beneath(revision, path))
        return -EISDIR;
    return is_covered(revision, path) ? -ENOENT : revision->base->read(revision->base, path, limit, out);
}

typedef struct listing {
    const wg_revision *revision;
    const char *folder;
    wg_entry_fn visit;
    void *data;
    int stopped;
} listing;

static int list_from_base(void *data, const char *name, mode_t type) {
    listing *list = data;
    wg_autofree char *path = wg_path_join(list->folder, name);
    if (wg_map_has(&list->revision->files, path) || has_file_beneath(list->revision, path))
        return 0;
    return list->stopped = list->visit(list->data, name, type);
}

static int revision_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    const wg_revision *revision = (wg_revision *)tree;
    listing list = {revision, folder, visit, data};
    const wg_map_node *node = wg_map_beneath(&revision->files, folder);
    while (node && list.stopped == 0) {
        const char *rest = wg_path_within(node->key, folder);
        wg_autofree char *name = wg_strndup(rest, strcspn(rest, "/")), *path = wg_path_join(folder, name);
        mode_t type = strchr(rest, '/') ? 0 : ((const wg_version *)node->value)->mode & S_IFMT;
        if (type || has_file_beneath(revision, path))
            list.stopped = visit(data, name, type ? type : S_IFDIR);
        node = wg_map_within(wg_map_seek_past(&revision->files, path), folder);
    }
    if (list.stopped != 0)
        return list.stopped;
    int result = is_covered(revision, folder)
                     ? -ENOENT
                     : revision->base->list(revision->base, folder, list_from_base, &list);
    return list.stopped == 0 && has_file_beneath(revision, folder) ? 0 : result;
}

void wg_revision_init(wg_revision *revision, const wg_objects *objects, wg_tree *base) {
    *revision = (wg_revision){.tree = {revision_stat, revision_read, revision_list, base->place},
                              .base = base,
                              .objects = objects,
                              .files.free_value = free};
}

void wg_revision_put(wg_revision *revision, const char *path, wg_version version) {
    wg_map_put(&revision->files, path, memcpy(wg_alloc(sizeof version), &version, sizeof version));
}

static wg_version version_of(const git_tree_entry *entry) {
    return entry ? (wg_version){*git_tree_entry_id(entry), git_tree_entry_filemode(entry)} : (wg_version){0};
}

static int apply_trees(wg_revision *revision, const char *folder, const git_oid *old, const git_oid *new,
                       int depth, wg_error *error);

static int apply_entry(wg_revision *revision, const char *folder, const char *name, wg_version old,
                       wg_version new, int depth, wg_error *error) {
    if (wg_version_equal(&old, &new))
        return 0;
    wg_autofree char *path = wg_path_join(folder, name);
    if (strchr(name, '/') || !*name || !wg_path_is_tree_path(name) || strlen(path) >= PATH_MAX)
        return wg_fail(error, -EBADMSG, "a tree has the malformed entry '%.300s'", path);
    if (++revision->entries > WG_REVISION_FILES_LIMIT || depth > MOST_DEPTH)
        return wg_fail(error, -EFBIG, "a commit is past the limit of %d files or %d folders deep",
                       WG_REVISION_FILES_LIMIT, MOST_DEPTH);
    if (is_file(new.mode) || is_file(old.mode))
        wg_revision_put(revision, path, is_file(new.mode) ? new : (wg_version){0});
    return apply_trees(revision, path, S_ISDIR(old.mode) ? &old.id : NULL, S_ISDIR(new.mode) ? &new.id : NULL,
                       depth + 1, error);
}

/* Git checks out every entry of a tree, so with a name that is there twice we could judge the wrong one. */
static int index_tree(const git_tree *tree, const char *folder, wg_map *entries, wg_error *error) {
    size_t count = tree ? git_tree_entrycount(tree) : 0;
    for (size_t i = 0; i < count; i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        wg_map_put(entries, git_tree_entry_name(entry), (void *)entry);
    }
    return entries->count == count ? 0 : wg_fail(error, -EBADMSG, "the tree '%s/' has a name twice", folder);
}

static int apply_entries(wg_revision *revision, const char *folder, const git_tree *old, const git_tree *new,
                         int depth, wg_error *error) {
    wg_auto(wg_map) olds = {0};
    wg_auto(wg_map) news = {0};
    index_tree(old, folder, &olds, NULL);
    int result = index_tree(new, folder, &news, error);
    WG_MAP_EACH(node, &olds)
        if (!wg_map_has(&news, node->key))
            wg_map_put(&news, node->key, NULL);
    for (const wg_map_node *node = news.head[0]; node && result == 0; node = node->next[0])
        result = apply_entry(revision, folder, node->key, version_of(wg_map_get(&olds, node->key)),
                             version_of(node->value), depth, error);
    return result;
}

static int apply_trees(wg_revision *revision, const char *folder, const git_oid *old, const git_oid *new,
                       int depth, wg_error *error) {
    git_repository *repository = revision->objects->repository;
    git_tree *old_tree = NULL, *new_tree = NULL;
    if (new &&git_tree_lookup(&new_tree, repository, new) < 0)
        return wg_objects_fail(error, "a tree is missing or corrupt");
    /* Without the old tree, all counts as new. */
    if (old && git_tree_lookup(&old_tree, repository, old) < 0)
        old_tree = NULL;
    int result = apply_entries(revision, folder, old_tree, new_tree, depth, error);
    git_tree_free(old_tree);
    git_tree_free(new_tree);
    return result;
}

int wg_revision_apply(wg_revision *revision, const char *folder, const git_oid *old, const git_oid *new,
                      wg_error *error) {
    return apply_trees(revision, folder, old, new, 0, error);
}

void wg_revision_paths(const wg_revision *revision, wg_strv *paths) {
    const char *previous = "";
    WG_MAP_EACH(node, &revision->files) {
        for (const char *slash = node->key; (slash = strchr(slash, '/')); slash++)
            if (strncmp(previous, node->key, (size_t)(slash + 1 - node->key)) != 0)
                wg_strv_consume(paths, wg_strndup(node->key, (size_t)(slash - node->key)));
        wg_strv_add(paths, node->key);
        previous = node->key;
    }
}

void wg_revision_clear(wg_revision *revision) {
    wg_map_clear(&revision->files);
    wg_map_clear(&revision->unreadable);
}
