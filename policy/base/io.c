#include "wg/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wg/path.h"

int wg_read_all(int fd, size_t limit, wg_buf *out) {
    for (size_t start = out->len;;) {
        size_t spare = out->capacity > out->len ? WG_MIN(out->capacity - out->len - 1, limit) : 0;
        size_t room = spare >= 4 * WG_KIB ? spare : WG_MAX(4 * WG_KIB, (out->len - start) / 2);
        ssize_t got = read(fd, wg_buf_reserve(out, room), room);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? wg_errno() : 0;
        wg_buf_resize(out, out->len + (size_t)got);
        if (out->len - start > limit)
            return -EFBIG;
    }
}

int wg_read_file(int dir, const char *path, size_t limit, wg_buf *out) {
    struct stat st;
    wg_autoclose int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0)
        return wg_errno();
    if (!S_ISREG(st.st_mode))
        return S_ISDIR(st.st_mode) ? -EISDIR : -EINVAL;
    if ((uint64_t)st.st_size > limit)
        return -EFBIG;
    wg_buf_reserve(out, (size_t)st.st_size + 4 * WG_KIB);
    return wg_read_all(fd, limit, out);
}

int wg_write_all(int fd, const void *data, size_t len) {
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)data + done, len - done);
        if (wrote < 0 && errno != EINTR)
            return wg_errno();
        done += (size_t)WG_MAX(wrote, 0);
    }
    return 0;
}

int wg_write_file(int dir, const char *name, const void *data, size_t len, mode_t mode) {
    wg_autofree char *draft = wg_format("%s.new", name), *parent = wg_path_parent(name);
    wg_autoclose int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (fd < 0)
        return wg_errno();
    int r = wg_write_all(fd, data, len);
    if (r == 0 && (fsync(fd) < 0 || renameat(dir, draft, dir, name) < 0))
        r = wg_errno();
    if (r < 0) {
        unlinkat(dir, draft, 0);
        return r;
    }
    wg_autoclose int folder = openat(dir, *parent ? parent : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? wg_errno() : wg_sys(fsync(folder));
}

static int copy_range(int from, int to, off_t at, off_t end) {
    for (off_t out = at; at < end && copy_file_range(from, &at, to, &out, (size_t)(end - at), 0) > 0;)
        ;
    /* What is left lies across two file systems, or fails again here with its cause. */
    for (char block[32 * WG_KIB]; at < end;) {
        ssize_t got = pread(from, block, WG_MIN(sizeof block, (size_t)(end - at)), at);
        ssize_t wrote = got > 0 ? pwrite(to, block, (size_t)got, at) : got;
        if (wrote <= 0)
            return wrote < 0 ? wg_errno() : 0;
        at += wrote;
    }
    return 0;
}

int wg_copy_file(int from, int to) {
    struct stat st;
    if (fstat(from, &st) < 0)
        return wg_errno();
    if (st.st_size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;
    if (st.st_blocks * 512 >= st.st_size)
        return copy_range(from, to, 0, st.st_size);

    for (off_t at = 0, end; at < st.st_size; at = end) {
        off_t data = lseek(from, at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        end = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        int r = end < 0 ? wg_errno() : copy_range(from, to, data, end);
        if (r < 0)
            return r;
    }
    return wg_sys(ftruncate(to, st.st_size));
}

int wg_make_folders(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    wg_autofree char *parent = errno == ENOENT ? wg_path_parent(path) : NULL;
    if (!parent || !*parent)
        return wg_errno();
    int r = wg_make_folders(parent, mode);
    return r < 0 ? r : mkdir(path, mode) == 0 || errno == EEXIST ? 0 : wg_errno();
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *place) {
    (void)st, (void)kind, (void)place;
    return remove(path);
}

int wg_remove_tree(const char *path) {
    return wg_sys(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

/* For kernels without openat2(). */
static int open_part_by_part(int dir, const char *path, int flags) {
    wg_autoclose int folder = -1;
    if (!wg_path_is_tree_path(path))
        return -EXDEV;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        wg_autofree char *part = wg_strndup(path, (size_t)(slash - path));
        int next = openat(dir, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return wg_errno();
        wg_closep(&folder);
        dir = folder = next;
    }
    return wg_sys(openat(dir, *path ? path : ".", flags));
}

int wg_open_beneath(int dir, const char *path, int flags) {
    flags |= O_NOFOLLOW | O_CLOEXEC;
    /* The kernel takes only so much of a path at a time. */
    wg_autoclose int folder = -1;
    for (const char *slash; strnlen(path, PATH_MAX) == PATH_MAX; path = slash + 1) {
        if (!(slash = memrchr(path, '/', PATH_MAX)))
            return -ENAMETOOLONG;
        wg_autofree char *head = wg_strndup(path, (size_t)(slash - path));
        int next = *head ? wg_open_beneath(dir, head, O_PATH | O_DIRECTORY) : -EXDEV;
        if (next < 0)
            return next;
        wg_closep(&folder);
        dir = folder = next;
    }
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    int fd = wg_sys((int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how));
    if (fd == -ENOSYS || fd == -EPERM || fd == -EAGAIN)
        return open_part_by_part(dir, path, flags);
    return fd;
}

bool wg_has_no_symlink(const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    wg_autoclose int fd = wg_sys((int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how));
    return fd >= 0 || fd == -ENOENT;
}

wg_fd_name wg_fd_name_of(int fd) {
    wg_fd_name name;
    snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", fd);
    return name;
}

static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
static char own_folder[PATH_MAX];

static void name_behind(int fd, char name[PATH_MAX]) {
    ssize_t length = readlink(wg_fd_name_of(fd).text, name, PATH_MAX - 1);
    name[WG_MAX(length, 0)] = '\0';
}

void wg_reopen_set_own_folder(int dir) {
    pthread_mutex_lock(&lending);
    name_behind(dir, own_folder);
    pthread_mutex_unlock(&lending);
}

static bool is_own_file(int fd, const struct stat *st) {
    char name[PATH_MAX];
    name_behind(fd, name);
    return st->st_nlink == 0 || (*own_folder && wg_path_within(name, own_folder));
}

static int reopen(int fd, int flags, bool may_lend) {
    struct stat st, after;
    if (fstat(fd, &st) < 0)
        return wg_errno();
    if (!S_ISREG(st.st_mode))
        return S_ISDIR(st.st_mode) ? -EISDIR : -EINVAL;

    wg_fd_name name = wg_fd_name_of(fd);
    int opened = wg_sys(open(name.text, flags | O_CLOEXEC));
    if (opened != -EACCES || st.st_uid != geteuid())
        return opened;

    mode_t lent = S_IRUSR | ((flags & O_ACCMODE) == O_RDONLY ? 0 : S_IWUSR);
    pthread_mutex_lock(&lending);
    if (fstat(fd, &st) == 0 && (may_lend || is_own_file(fd, &st)) &&
        chmod(name.text, (st.st_mode & 07777) | lent) == 0) {
        opened = wg_sys(open(name.text, flags | O_CLOEXEC));
        /* A mode that someone has set meanwhile stays. */
        if (fstat(fd, &after) < 0 || (after.st_mode & 0777) == ((st.st_mode | lent) & 0777))
            chmod(name.text, st.st_mode & 07777);
    }
    pthread_mutex_unlock(&lending);
    return opened;
}

int wg_reopen(int fd, int flags) {
    return reopen(fd, flags, false);
}

int wg_reopen_admitted(int fd, int flags) {
    return reopen(fd, flags, true);
}

static int visit_entry(int folder, const struct dirent64 *entry, wg_entry_fn visit, void *data) {
    const char *name = entry->d_name;
    if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2])))
        return 0;
    struct stat st = {.st_mode = DTTOIF(entry->d_type)};
    if (entry->d_type == DT_UNKNOWN && fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : wg_errno();
    return visit(data, name, st.st_mode & S_IFMT);
}

int wg_list_folder(int dir, const char *name, wg_entry_fn visit, void *data) {
    wg_autoclose int folder = wg_open_beneath(dir, name, O_RDONLY | O_DIRECTORY);
    return folder < 0 ? folder : wg_list_open_folder(folder, visit, data);
}

int wg_list_open_folder(int folder, wg_entry_fn visit, void *data) {
    const size_t size = 16 * WG_KIB;
    wg_autofree char *block = wg_realloc(NULL, size, 1);
    for (;;) {
        ssize_t got = getdents64(folder, block, size);
        if (got <= 0)
            return got < 0 ? wg_errno() : 0;
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(block + at);
            int r = visit_entry(folder, entry, visit, data);
            if (r != 0)
                return r;
            at += entry->d_reclen;
        }
    }
}

int wg_collect_name(void *names, const char *name, mode_t type) {
    (void)type;
    wg_strv_add(names, name);
    return 0;
}

const char *wg_home(void) {
    const char *home = getenv("HOME");
    if (home && *home == '/')
        return home;
    const struct passwd *account = getpwuid(getuid());
    return account ? account->pw_dir : "/";
}

char *wg_xdg_folder(const char *variable, const char *fallback) {
    const char *value = getenv(variable);
    if (value && *value == '/')
        return wg_path_join(value, "writeguard");
    return wg_format("%s/%s/writeguard", wg_home(), fallback);
}

int wg_read_content(int fd, size_t limit, wg_buf *out) {
    struct stat st;
    if (fstat(fd, &st) < 0)
        return wg_errno();
    if (S_ISLNK(st.st_mode)) {
        ssize_t length = readlinkat(fd, "", wg_buf_reserve(out, PATH_MAX), PATH_MAX);
        wg_buf_resize(out, out->len + (size_t)WG_MAX(length, 0));
        return length < 0 ? wg_errno() : 0;
    }
    if (S_ISREG(st.st_mode) && (uint64_t)st.st_size > limit)
        return -EFBIG;
    if (S_ISREG(st.st_mode))
        wg_buf_reserve(out, (size_t)st.st_size + 4 * WG_KIB);
    wg_autoclose int file = wg_reopen(fd, O_RDONLY);
    return file < 0 ? file : wg_read_all(file, limit, out);
}

int wg_read_start(int fd, wg_buf *out) {
    wg_autoclose int file = wg_reopen(fd, O_RDONLY);
    int r = file < 0 ? file : wg_read_all(file, 4 * WG_KIB, out);
    return r == -EFBIG ? 0 : r;
}
