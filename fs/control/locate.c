/* Where a workspace's store, socket and mount are. */
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "control.h"
#include "wg/path.h"

#define SYSTEM_STORES "/var/lib/writeguard"

static char *beneath(const char *folder, const char *root) {
    return wg_format("%s/%.16s", folder, wg_hash_bytes(root, strlen(root)).hex);
}

static char *user_stores(void) {
    return wg_xdg_folder("XDG_STATE_HOME", ".local/state");
}

char *wg_store_path(const char *root) {
    wg_autofree char *stores = user_stores();
    return beneath(stores, root);
}

char *wg_system_store_path(const char *root) {
    return beneath(SYSTEM_STORES, root);
}

char *system_socket_path(const char *root) {
    return beneath(WG_SYSTEM_SOCKETS, root);
}

char *private_mountpoint(const char *root) {
    struct stat st;
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!runtime || *runtime != '/' || stat(runtime, &st) < 0 || st.st_uid != geteuid()) {
        wg_autofree char *store = wg_store_path(root);
        return wg_path_join(store, "mount");
    }
    wg_autofree char *mounts = wg_path_join(runtime, "writeguard-mounts");
    return beneath(mounts, root);
}

/* The source of the topmost mount at each mountpoint, if it is ours, or else "". */
static void read_mounts(wg_map *mounts) {
    mounts->free_value = free;
    FILE *table = setmntent("/proc/self/mounts", "re");
    const size_t size = (size_t)10 * PATH_MAX;
    wg_autofree char *line = wg_alloc(size);
    for (struct mntent entry; table && getmntent_r(table, &entry, line, (int)size);)
        wg_map_put(mounts, entry.mnt_dir,
                   wg_strdup(wg_streq(entry.mnt_type, "fuse." WG_FILE_SYSTEM) ? entry.mnt_fsname : ""));
    if (table)
        endmntent(table);
}

char *wg_mounted_workspace(const char *mountpoint) {
    wg_auto(wg_map) mounts = {0};
    read_mounts(&mounts);
    const char *root = wg_map_get(&mounts, mountpoint);
    return root && *root ? wg_strdup(root) : NULL;
}

static bool exists(const char *folder, const char *name) {
    struct stat st;
    wg_autofree char *path = wg_path_join(folder, name);
    return lstat(path, &st) == 0;
}

static bool has_store(const char *root) {
    wg_autofree char *own = wg_store_path(root), *system = wg_system_store_path(root);
    return exists(own, "format") || exists(system, "");
}

static bool is_served(const char *root) {
    wg_autofree char *own = wg_store_path(root), *system = system_socket_path(root);
    return exists(own, WG_SOCKET_NAME) || exists(system, "");
}

static bool is_guarded_or_repository(const char *folder) {
    return has_store(folder) || exists(folder, ".git");
}

static bool go_up(char *folder) {
    char *slash = strrchr(folder, '/');
    bool has_parent = slash && slash != folder;
    if (has_parent)
        *slash = '\0';
    return has_parent;
}

/* The nearest folder from `start` upwards that `fits`, or NULL. */
static char *find_up(const char *start, bool (*fits)(const char *folder)) {
    wg_autofree char *at = wg_strdup(start);
    do {
        if (fits(at))
            return wg_take(at);
    } while (go_up(at));
    return NULL;
}

static int find_workspace(const char *folder, bool (*encloses)(const char *root), char **root,
                          wg_error *error) {
    wg_autofree char *start = wg_streq(folder, ".") ? getcwd(NULL, 0) : realpath(folder, NULL);
    if (!start)
        return wg_fail(error, wg_errno(), "cannot find the folder '%s': %m", folder);

    wg_auto(wg_map) mounts = {0};
    read_mounts(&mounts);
    wg_autofree char *at = wg_strdup(start);
    do {
        const char *mounted = wg_map_get(&mounts, at);
        if (mounted && *mounted) {
            *root = wg_strdup(mounted);
            return 0;
        }
    } while (go_up(at));

    wg_autofree char *nearest = find_up(start, is_guarded_or_repository);
    char *outer = nearest && encloses && !has_store(nearest) ? find_up(nearest, encloses) : NULL;
    *root = outer ?: wg_take(nearest) ?: wg_take(start);
    return 0;
}

int wg_find_workspace(const char *folder, char **root, wg_error *error) {
    return find_workspace(folder, NULL, root, error);
}

int wg_find_guarded_workspace(const char *folder, bool only_served, char **root, wg_error *error) {
    return find_workspace(folder, only_served ? is_served : has_store, root, error);
}

typedef struct listing {
    int stores;
    wg_map roots;
} listing;

static int add_root(void *data, const char *name, mode_t type) {
    listing *l = data;
    (void)type;
    wg_auto(wg_buf) root = {0};
    wg_autofree char *file = wg_path_join(name, "workspace");
    if (wg_read_file(l->stores, file, PATH_MAX, &root) == 0 && root.len > 0)
        wg_map_put(&l->roots, root.data, NULL);
    return 0;
}

void wg_list_workspaces(wg_strv *roots) {
    wg_autofree char *stores = user_stores();
    listing l = {open(stores, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (l.stores >= 0)
        wg_list_folder(l.stores, "", add_root, &l);
    wg_auto(wg_map) mounts = {0};
    read_mounts(&mounts);
    WG_MAP_EACH(node, &mounts) {
        wg_autofree char *socket = system_socket_path(node->value);
        if (exists(socket, ""))
            wg_map_put(&l.roots, node->value, NULL);
    }
    WG_MAP_EACH(node, &l.roots)
        wg_strv_add(roots, node->key);
    wg_map_clear(&l.roots);
    wg_closep(&l.stores);
}

int open_socket(const char *path, bool listens) {
    wg_autofree char *parent = wg_path_parent(path);
    wg_autoclose int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    wg_autoclose int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return wg_errno();
    /* An address has room for only 107 bytes. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%.64s", wg_fd_name_of(folder).text,
             wg_path_name(path));
    if (listens)
        unlinkat(folder, wg_path_name(path), 0);
    if (listens ? bind(fd, &address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0
                : connect(fd, &address, sizeof address) < 0)
        return wg_errno();
    return wg_take_fd(&fd);
}
