#include "host.h"

#include <fcntl.h>
#include <unistd.h>

#include "wg/path.h"
#include "wg/store.h"

bool wg_host_is_staged(const char *path) {
    return wg_after(wg_path_name(path), WG_STAGED_PREFIX) != NULL;
}

bool wg_host_is_our_lock(wg_disk *host, const char *path) {
    wg_auto(wg_buf) target = {0};
    return wg_ends_with(path, ".lock") && host->tree.read(&host->tree, path, PATH_MAX, &target) == 0 &&
           wg_streq(wg_buf_str(&target), WG_LOCK_TARGET);
}

int wg_host_open(const wg_disk *host, const char *path) {
    return wg_disk_open_path(host, path, O_PATH);
}

int wg_host_type(wg_disk *host, const char *path) {
    return wg_tree_type(&host->tree, path);
}

bool wg_host_lacks(const wg_disk *host, const char *path) {
    wg_autoclose int fd = wg_host_open(host, path);
    return fd == -ENOENT;
}

bool wg_host_lacks_parent(const wg_disk *host, wg_host_cursor *cursor, const char *path) {
    const char *rest = cursor->folder ? wg_path_within(path, cursor->folder) : NULL;
    if (rest && *rest && (cursor->is_absent || !strchr(rest, '/')))
        return cursor->is_absent;
    free(cursor->folder);
    cursor->folder = wg_path_parent(path);
    return cursor->is_absent = wg_host_lacks(host, cursor->folder);
}

void wg_host_cursor_clear(wg_host_cursor *cursor) {
    free(wg_take(cursor->folder));
}

int wg_host_digest(const wg_disk *host, const char *path, wg_digest *digest) {
    wg_autoclose int fd = wg_host_open(host, path);
    return fd < 0 && fd != -ENOENT ? fd : wg_state_digest(fd, digest);
}

char *wg_host_identity(const wg_disk *host, const char *kind, const char *path) {
    struct statx st = {0};
    wg_autoclose int fd = wg_host_open(host, path);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &st) < 0)
        return NULL;
    return wg_format("%s%llu@%lld.%u", kind, st.stx_ino, st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
}

mode_t wg_host_listable(mode_t mode) {
    return S_ISDIR(mode) && geteuid() != 0 ? mode | S_IRUSR | S_IXUSR : mode;
}
