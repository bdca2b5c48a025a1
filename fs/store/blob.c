/* Making, naming and hashing files of any type. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "parts.h"

wg_blob_name wg_blob_name_of(wg_blob blob) {
    wg_blob_name name = {0};
    for (int at = (63 - __builtin_clzll(blob | 1)) / 4; at >= 0; at--, blob /= 16)
        name.text[at] = "0123456789abcdef"[blob % 16];
    return name;
}

void wg_blobs_add(wg_blobs *blobs, wg_blob blob) {
    if (blob)
        *WG_APPEND(blobs->each, blobs->count) = blob;
}

void wg_blobs_add_entry(wg_blobs *blobs, const wg_entry *entry) {
    wg_blobs_add(blobs, entry->blob);
    wg_blobs_add(blobs, entry->base ? entry->base->text : 0);
}

static int compare_blobs(const void *a, const void *b) {
    wg_blob left = *(const wg_blob *)a, right = *(const wg_blob *)b;
    return (left > right) - (left < right);
}

void wg_blobs_sort(wg_blobs *blobs) {
    if (blobs->count > 1)
        qsort(blobs->each, blobs->count, sizeof *blobs->each, compare_blobs);
}

bool wg_blobs_have(const wg_blobs *blobs, wg_blob blob) {
    return blobs->count > 0 && bsearch(&blob, blobs->each, blobs->count, sizeof blob, compare_blobs);
}

void wg_blobs_clear(wg_blobs *blobs) {
    free(blobs->each);
    *blobs = (wg_blobs){0};
}

wg_blob wg_blob_next(wg_store *store) {
    return ++store->last_blob;
}

int wg_blob_open(const wg_store *store, wg_blob blob) {
    return wg_sys(openat(store->blobs, wg_blob_name_of(blob).text, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

int wg_blob_stat(const wg_store *store, wg_blob blob, struct stat *st) {
    return wg_sys(fstatat(store->blobs, wg_blob_name_of(blob).text, st, AT_SYMLINK_NOFOLLOW));
}

int wg_blob_open_file(const wg_store *store, wg_blob blob, struct stat *st) {
    wg_autoclose int fd = wg_sys(openat(store->blobs, wg_blob_name_of(blob).text,
                                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_CLOEXEC));
    if (fd < 0 || fstat(fd, st) < 0)
        return fd < 0 ? fd : wg_errno();
    return S_ISREG(st->st_mode) ? wg_take_fd(&fd) : -EINVAL;
}

bool wg_blob_equals_its_copy(const wg_store *store, wg_blob blob) {
    struct stat st;
    wg_autoclose int fd = wg_blob_open_file(store, blob, &st);
    if (fd < 0 || st.st_nlink != 1 || (st.st_mode & (S_ISUID | S_ISGID)))
        return false;
    ssize_t attributes = flistxattr(fd, NULL, 0);
    return attributes == 0 || (attributes < 0 && errno == EOPNOTSUPP);
}

int wg_entry_content(const wg_store *store, const wg_entry *entry, wg_content *content) {
    *content = (wg_content){.fd = wg_blob_open(store, entry->blob)};
    return content->fd < 0 ? content->fd : wg_sys(fstat(content->fd, &content->st));
}

static void remove_any(int dir, const char *name) {
    if (unlinkat(dir, name, 0) < 0 && errno == EISDIR)
        unlinkat(dir, name, AT_REMOVEDIR);
}

void wg_blob_delete(const wg_store *store, wg_blob blob) {
    if (blob)
        remove_any(store->blobs, wg_blob_name_of(blob).text);
}

static int fill_file(const wg_content *content, int file) {
    if (content->text)
        return wg_write_all(file, content->text->data, content->text->len);
    wg_autoclose int source = content->fd < 0 ? content->fd : wg_reopen(content->fd, O_RDONLY);
    return source < 0 ? source : wg_copy_file(source, file);
}

static int make_symlink(const wg_content *content, int dir, const char *name) {
    wg_auto(wg_buf) target = {0};
    int r = content->text ? 0 : wg_read_content(content->fd, PATH_MAX, &target);
    return r < 0 ? r : wg_sys(symlinkat(wg_buf_str(content->text ? content->text : &target), dir, name));
}

/* Through a descriptor, since others may be able to write the folder. */
int wg_blob_set_attributes(const struct stat *st, int fd) {
    struct stat made;
    if (fstat(fd, &made) < 0)
        return wg_errno();
    /* Only root can give a file away. Anyone else keeps it, as after an editor's save. */
    if ((made.st_uid != st->st_uid || made.st_gid != st->st_gid) &&
        fchownat(fd, "", geteuid() == 0 ? st->st_uid : (uid_t)-1, st->st_gid, AT_EMPTY_PATH) < 0 &&
        errno != EPERM && errno != EINVAL)
        return wg_errno();
    mode_t kept = S_ISDIR(made.st_mode) ? 07777 : 01777; /* set-id bits on files never reach the host */
    const struct timespec times[] = {st->st_atim, st->st_mtim};
    if (S_ISREG(made.st_mode)) /* it is really open, which saves the way through /proc */
        return (made.st_mode & 07777) != (st->st_mode & kept) && fchmod(fd, st->st_mode & kept) < 0
                   ? wg_errno()
                   : wg_sys(futimens(fd, times));
    if (!S_ISLNK(made.st_mode) && chmod(wg_fd_name_of(fd).text, st->st_mode & kept) < 0)
        return wg_errno();
    return wg_sys(utimensat(AT_FDCWD, wg_fd_name_of(fd).text, times, 0));
}

int wg_content_make(const wg_content *content, int dir, const char *name, bool durable) {
    mode_t type = content->st.st_mode & S_IFMT;
    int r;
    if (type == S_IFREG)
        r = wg_sys(openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    else if (type == S_IFLNK)
        r = make_symlink(content, dir, name);
    else if (type == S_IFDIR)
        r = wg_sys(mkdirat(dir, name, 0700));
    else
        r = type == S_IFIFO || type == S_IFSOCK ? wg_sys(mknodat(dir, name, type | 0600, 0)) : -EPERM;
    if (r < 0)
        return r;

    wg_autoclose int fd = type == S_IFREG ? r : wg_sys(openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    r = fd < 0 ? fd : type == S_IFREG ? fill_file(content, fd) : 0;
    if (r == 0)
        r = wg_blob_set_attributes(&content->st, fd);
    if (r == 0 && durable && type == S_IFREG)
        r = wg_sys(fsync(fd));
    if (r < 0)
        remove_any(dir, name);
    return r;
}

bool wg_copy_acl(int from, const char *from_kind, int to, const char *to_kind) {
    char acl[4096];
    ssize_t size = from < 0 ? -1 : getxattr(wg_fd_name_of(from).text, from_kind, acl, sizeof acl);
    return size > 0 && setxattr(wg_fd_name_of(to).text, to_kind, acl, (size_t)size, 0) == 0;
}

int wg_blob_make(wg_store *store, const wg_content *content, wg_blob *blob) {
    wg_blob fresh = wg_blob_next(store);
    int r = wg_content_make(content, store->blobs, wg_blob_name_of(fresh).text, false);
    if (r < 0)
        return r;
    *blob = fresh;
    /* On a shared mount, the kernel goes by the copy's ACL. */
    wg_autoclose int copy = content->fd >= 0 ? wg_blob_open(store, fresh) : -1;
    wg_copy_acl(content->fd, WG_ACCESS_ACL, copy, WG_ACCESS_ACL);
    if (S_ISDIR(content->st.st_mode))
        wg_copy_acl(content->fd, WG_DEFAULT_ACL, copy, WG_DEFAULT_ACL);
    return 0;
}

int wg_blob_unshare(wg_store *store, wg_blob blob) {
    wg_content copy = {0};
    wg_blob_name name = wg_blob_name_of(blob);
    if (fstatat(store->blobs, name.text, &copy.st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : wg_errno();
    if (!S_ISREG(copy.st.st_mode) || copy.st.st_nlink == 1)
        return 0;
    wg_blob fresh;
    wg_autoclose int shared = copy.fd = wg_blob_open(store, blob);
    int r = shared < 0 ? shared : wg_blob_make(store, &copy, &fresh);
    return r < 0 ? r : wg_sys(renameat(store->blobs, wg_blob_name_of(fresh).text, store->blobs, name.text));
}

int wg_content_digest(int fd, wg_digest *digest) {
    struct stat st;
    if (fstat(fd, &st) < 0)
        return wg_errno();
    if (S_ISREG(st.st_mode)) {
        wg_autoclose int file = wg_reopen(fd, O_RDONLY);
        return file < 0 ? file : wg_hash_file(file, digest);
    }
    wg_auto(wg_buf) target = {0};
    int r = S_ISLNK(st.st_mode) ? wg_read_content(fd, PATH_MAX, &target) : 0;
    *digest = wg_hash_bytes(target.data, target.len);
    return r;
}

int wg_state_digest(int fd, wg_digest *digest) {
    *digest = (wg_digest){0};
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    struct stat st;
    wg_digest content;
    int r = fstat(fd, &st) < 0 ? wg_errno() : wg_content_digest(fd, &content);
    if (r == 0)
        *digest = wg_state_of(st.st_mode, &content);
    return r;
}

wg_digest wg_state_of(mode_t mode, const wg_digest *content) {
    char state[sizeof "37777777777 " + sizeof content->hex];
    return wg_hash_bytes(state, (size_t)snprintf(state, sizeof state, "%o %s", (unsigned)mode, content->hex));
}
