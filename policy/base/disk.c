/* The host's folder as a tree, reached only through descriptors beneath its root. */
#include <fcntl.h>
#include <unistd.h>

#include "wg/path.h"
#include "wg/tree.h"

/* The descriptor that `*path` is relative to, after taking the external gitdir's name off it. */
static int anchor(const wg_disk *disk, const char **path) {
    const char *is_external = disk->external_gitdir >= 0 ? wg_path_within(*path, WG_EXTERNAL_GITDIR) : NULL;
    if (!is_external)
        return disk->root;
    *path = is_external;
    return disk->external_gitdir;
}

int wg_disk_open_path(const wg_disk *disk, const char *path, int flags) {
    int dir = anchor(disk, &path);
    int fd = wg_open_beneath(dir, path, flags);
    return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

int wg_disk_open_parent(const wg_disk *disk, const char *path, const char **name) {
    int dir = anchor(disk, &path);
    wg_autofree char *parent = wg_path_parent(path);
    *name = *path ? wg_path_name(path) : ".";
    int fd = wg_open_beneath(dir, parent, O_PATH | O_DIRECTORY);
    return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

static int disk_stat(wg_tree *tree, const char *path, struct stat *st) {
    wg_autoclose int fd = wg_disk_open_path((wg_disk *)tree, path, O_PATH);
    return fd < 0 ? fd : wg_sys(fstat(fd, st));
}

static int disk_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    wg_autoclose int fd = wg_disk_open_path((wg_disk *)tree, path, O_PATH);
    return fd < 0 ? fd : wg_read_content(fd, limit, out);
}

static int disk_read_start(wg_tree *tree, const char *path, wg_buf *out) {
    wg_autoclose int fd = wg_disk_open_path((wg_disk *)tree, path, O_PATH);
    return fd < 0 ? fd : wg_read_start(fd, out);
}

static int disk_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    const wg_disk *disk = (wg_disk *)tree;
    wg_autoclose int fd = wg_disk_open_path(disk, folder, O_RDONLY | O_DIRECTORY);
    if (fd >= 0 && disk->listing)
        disk->listing(disk->data, folder, fd);
    return fd < 0 ? fd : wg_list_open_folder(fd, visit, data);
}

/* Whether a look succeeded. If its answer is unknown, that goes into `*error`. What is shut to us is shut to
 * the user's git too. */
static bool is_found(int result, int *error) {
    if (wg_is_unknown(result) && result != -EACCES)
        *error = result;
    return result >= 0;
}

static char *resolve(const char *path, int *error) {
    char *real = realpath(path, NULL);
    is_found(real ? 0 : wg_errno(), error);
    return real;
}

/* The real path that the one line in `folder/name` names after `prefix`, or NULL. */
static char *follow_line(const char *folder, const char *name, const char *prefix, int *error) {
    wg_autofree char *file = wg_path_join(folder, name);
    wg_auto(wg_buf) line = {0};
    if (!is_found(wg_read_file(AT_FDCWD, file, PATH_MAX, &line), error) ||
        !wg_after(wg_buf_str(&line), prefix))
        return NULL;
    const char *target = wg_buf_str(&line) + strlen(prefix);
    wg_autofree char *trimmed = wg_strndup(target, strcspn(target, "\r\n"));
    wg_autofree char *joined = wg_path_join(*trimmed == '/' ? "" : folder, trimmed);
    return resolve(joined, error);
}

static bool has(const char *folder, const char *name, int *error) {
    struct stat st;
    wg_autofree char *path = wg_path_join(folder, name);
    return is_found(wg_sys(lstat(path, &st)), error);
}

/* The common gitdir of a workspace that is a linked worktree or a submodule. Serving it gives the agent a
 * folder outside the workspace, so it must really be a repository. With `*error` set, the answer is void. */
static char *find_external_gitdir(const char *root, int *error) {
    wg_autofree char *dot_git = wg_path_join(root, ".git");
    wg_autofree char *gitdir = follow_line(root, ".git", "gitdir: ", error);
    if (!gitdir && !(gitdir = resolve(dot_git, error)))
        return NULL;
    wg_autofree char *common = follow_line(gitdir, "commondir", "", error);
    if (!common)
        common = wg_strdup(gitdir);
    if (wg_path_within(common, root) || wg_path_within(root, common) || !wg_path_within(gitdir, common))
        return NULL;
    return has(common, "HEAD", error) && has(common, "objects", error) && has(common, "refs", error)
               ? wg_take(common)
               : NULL;
}

int wg_disk_open(const char *root, wg_disk **out, wg_error *error) {
    wg_autoptr(wg_disk) disk = wg_alloc(sizeof(wg_disk));
    *disk = (wg_disk){.tree = {disk_stat, disk_read, disk_list, &disk->place, disk_read_start},
                      .root = -1,
                      .external_gitdir = -1};
    disk->place.root = realpath(root, NULL);
    struct stat st;
    if (!disk->place.root || (disk->root = open(disk->place.root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(disk->root, &st) < 0)
        return wg_fail(error, wg_errno(), "cannot open the workspace '%s': %m", root);
    disk->device = st.st_dev;
    disk->place.tracker = wg_strdup(wg_fd_name_of(disk->root).text);

    int r = 0;
    disk->place.external_gitdir = find_external_gitdir(disk->place.root, &r);
    if (r < 0)
        return wg_fail(error, r, "cannot find the gitdir of '%s': %s", root, strerror(-r));
    if (disk->place.external_gitdir &&
        (disk->external_gitdir = open(disk->place.external_gitdir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return wg_fail(error, wg_errno(), "cannot open the workspace's gitdir '%s': %m",
                       disk->place.external_gitdir);
    *out = wg_take(disk);
    return 0;
}

void wg_disk_free(wg_disk *disk) {
    wg_closep(&disk->root);
    wg_closep(&disk->external_gitdir);
    free(disk->place.root);
    free(disk->place.external_gitdir);
    free(disk->place.mountpoint);
    free(disk->place.tracker);
    free(disk);
}
