/* Opening a repository with libgit2, and single objects. */
#include "repository.h"
#include "wg/path.h"
#include "wg/revision.h"

int wg_objects_fail(wg_error *error, const char *what) {
    const git_error *last = git_error_last();
    return wg_fail(error, -EIO, "%s: %s", what, last ? last->message : "unknown error");
}

static wg_objects *objects_new(void) {
    git_libgit2_init();
    wg_objects *objects = wg_alloc(sizeof *objects);
    objects->folder = wg_strdup("");
    return objects;
}

void wg_objects_free(wg_objects *objects) {
    git_odb_free(objects->odb);
    git_repository_free(objects->repository);
    free(objects->folder);
    free(objects);
    git_libgit2_shutdown();
}

int wg_objects_open(wg_tree *tree, const char *gitdir, wg_objects **out, wg_error *error) {
    wg_autoptr(wg_objects) objects = objects_new();
    wg_autofree char *common = wg_git_common_dir(tree, gitdir), *folder = wg_path_join(common, "objects");
    wg_autofree char *absolute = *folder == '/' ? wg_strdup(folder) : wg_place_outside(tree->place, folder);
    if (git_odb_open(&objects->odb, absolute) < 0 ||
        git_repository_wrap_odb(&objects->repository, objects->odb) < 0)
        return wg_objects_fail(error, "its objects do not open");
    *out = wg_take(objects);
    return 0;
}

/* Nothing is run and nothing written, so neither the owner matters nor extensions that leave objects and refs
 * as they are. The values of the last two are checked beforehand. */
static void relax_libgit2(void) {
    static const char *extensions[] = {"worktreeconfig",  "relativeworktrees",   "partialclone",
                                       "preciousobjects", "submodulepathconfig", "objectformat",
                                       "refstorage"};
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, extensions, WG_COUNT(extensions));
    for (int level = GIT_CONFIG_LEVEL_SYSTEM; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
}

static int find_gitdir(const char *root, char **gitdir, wg_error *error) {
    git_buf found = {0};
    if (git_repository_discover(&found, root, 1, NULL) < 0)
        return wg_fail(error, -ENOENT, "%s is not in a git repository", root);
    *gitdir = wg_path_normalize(found.ptr);
    git_buf_dispose(&found);
    return 0;
}

int wg_objects_discover(wg_tree *tree, wg_objects **out, wg_error *error) {
    wg_autoptr(wg_objects) objects = objects_new();
    wg_autofree char *gitdir = NULL;
    const char *root = tree->place->root;
    relax_libgit2();
    int result = find_gitdir(root, &gitdir, error);
    if (result == 0)
        result = wg_git_check_format(tree, gitdir, error);
    if (result < 0)
        return result;
    if (git_repository_open_ext(&objects->repository, root, GIT_REPOSITORY_OPEN_CROSS_FS, NULL) < 0 ||
        git_repository_odb(&objects->odb, objects->repository) < 0)
        return wg_objects_fail(error, "the repository does not open");

    const char *workdir = git_repository_workdir(objects->repository);
    wg_autofree char *top = wg_path_normalize(workdir ? workdir : root);
    const char *folder = wg_path_within(root, top);
    if (folder) {
        free(objects->folder);
        objects->folder = wg_strdup(folder);
    }
    *out = wg_take(objects);
    return 0;
}

int wg_objects_read(const wg_objects *objects, const git_oid *id, size_t limit, wg_buf *out) {
    size_t size;
    git_object_t type;
    git_odb_object *object;
    if (git_odb_read_header(&size, &type, objects->odb, id) < 0 || type != GIT_OBJECT_BLOB)
        return -EIO;
    if (size > limit)
        return -EFBIG;
    if (git_odb_read(&object, objects->odb, id) < 0)
        return -EIO;
    wg_buf_add(out, git_odb_object_data(object), git_odb_object_size(object));
    git_odb_object_free(object);
    return 0;
}

wg_version wg_objects_find(const wg_objects *objects, const git_oid *root, const char *path) {
    wg_version found = {0};
    git_tree *tree = NULL;
    git_tree_entry *entry = NULL;
    if (root && !*path)
        return (wg_version){*root, S_IFDIR};
    if (root && git_tree_lookup(&tree, objects->repository, root) == 0 &&
        git_tree_entry_bypath(&entry, tree, path) == 0)
        found = (wg_version){*git_tree_entry_id(entry), git_tree_entry_filemode(entry)};
    git_tree_entry_free(entry);
    git_tree_free(tree);
    return found;
}

bool wg_version_equal(const wg_version *a, const wg_version *b) {
    return a->mode == b->mode && git_oid_equal(&a->id, &b->id);
}
