/* usage: passthrough FOLDER MOUNTPOINT
 *
 * What FUSE alone costs. It asks the same of the kernel as writeguard does, and then passes each request on
 * with the fewest system calls: it guards, watches, logs, locks and frees nothing, and sleeps only between
 * workloads. It has only the operations that those need, for one caller's tree that nobody else changes. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define FOREVER 1e6
#define LARGEST (1 << 20)
#define SPINS 10000 /* some milliseconds */
#define AT_END INT64_MAX

typedef struct node {
    ino_t ino;
    int parent, fd; /* a folder's stays open */
    char *name;
    DIR *listing;
} node;

static node root, *last_file;
static void *nodes;
static char data[LARGEST];

static node *node_of(fuse_ino_t id) {
    return id == FUSE_ROOT_ID ? &root : (node *)id; /* NOLINT(performance-no-int-to-ptr) */
}

static int by_inode(const void *a, const void *b) {
    ino_t left = ((const node *)a)->ino, right = ((const node *)b)->ino;
    return (left > right) - (left < right);
}

static int folder_fd(fuse_ino_t id) {
    node *n = node_of(id);
    if (n->fd < 0 && (n->fd = openat(n->parent, n->name, O_RDONLY | O_DIRECTORY)) < 0)
        err(1, "%s", n->name);
    return n->fd;
}

/* One file is open at a time. */
static int file_fd(node *n, int flags) {
    if (n == last_file)
        return n->fd;
    if (last_file)
        close(last_file->fd);
    last_file = n;
    return n->fd = openat(n->parent, n->name, flags);
}

/* Its `ino` is 0 where there is nothing, which the kernel remembers too. */
static struct fuse_entry_param look_up(fuse_ino_t parent, const char *name) {
    struct fuse_entry_param entry = {.attr_timeout = FOREVER, .entry_timeout = FOREVER};
    if (fstatat(folder_fd(parent), name, &entry.attr, AT_SYMLINK_NOFOLLOW) < 0)
        return entry;
    node *fresh = malloc(sizeof *fresh);
    *fresh = (node){entry.attr.st_ino, folder_fd(parent), -1, strdup(name)};
    entry.ino = (fuse_ino_t) * (node **)tsearch(fresh, &nodes, by_inode);
    return entry;
}

static void op_init(void *unused, struct fuse_conn_info *connection) {
    (void)unused;
    connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_AUTO_INVAL_DATA |
                                              FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_READDIRPLUS);
    connection->max_write = LARGEST;
    connection->max_background = 64;
}

static void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name) {
    fuse_reply_entry(req, (struct fuse_entry_param[]){look_up(parent, name)});
}

static void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    (void)fi;
    struct stat st;
    if (fstatat(node_of(id)->parent, node_of(id)->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        fuse_reply_err(req, errno);
    else
        fuse_reply_attr(req, &st, FOREVER);
}

static void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *to, int which, struct fuse_file_info *fi) {
    const node *n = node_of(id);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, to->st_mtim};
    if (((which & FUSE_SET_ATTR_MODE) && fchmodat(n->parent, n->name, to->st_mode, 0) < 0) ||
        ((which & FUSE_SET_ATTR_MTIME) && utimensat(n->parent, n->name, times, 0) < 0))
        fuse_reply_err(req, errno);
    else
        op_getattr(req, id, fi);
}

/* "Do not ask again." */
static void op_decline(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi) {
    (void)id, (void)fi;
    fuse_reply_err(req, ENOSYS);
}

static void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t at, struct fuse_file_info *fi) {
    (void)fi;
    node *n = node_of(id);
    size_t used = 0;
    if (!n->listing)
        n->listing = fdopendir(folder_fd(id));
    if (at != AT_END && at != telldir(n->listing))
        seekdir(n->listing, at);
    for (const struct dirent *d; at != AT_END && (d = readdir(n->listing));) {
        if (used + fuse_add_direntry_plus(req, NULL, 0, d->d_name, NULL, 0) > size)
            break;
        struct fuse_entry_param entry = {.attr = {.st_ino = d->d_ino, .st_mode = S_IFDIR}};
        if (strcmp(d->d_name, ".") != 0 && strcmp(d->d_name, "..") != 0)
            entry = look_up(id, d->d_name);
        used += fuse_add_direntry_plus(req, data + used, size - used, d->d_name, &entry, at = d->d_off);
    }
    fuse_reply_buf(req, data, used);
}

static void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t at, struct fuse_file_info *fi) {
    (void)fi;
    ssize_t got = pread(file_fd(node_of(id), O_RDONLY), data, size, at);
    if (got < 0)
        fuse_reply_err(req, errno);
    else
        fuse_reply_buf(req, data, (size_t)got);
}

static void op_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t at,
                     struct fuse_file_info *fi) {
    (void)fi;
    ssize_t put = pwrite(file_fd(node_of(id), O_WRONLY), bytes, size, at);
    if (put < 0)
        fuse_reply_err(req, errno);
    else
        fuse_reply_write(req, (size_t)put);
}

static void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *fi) {
    int fd = openat(folder_fd(parent), name, O_WRONLY | O_CREAT | O_EXCL, mode);
    struct fuse_entry_param entry = look_up(parent, name);
    if (fd < 0 || !entry.ino)
        err(1, "%s", name);
    if (last_file)
        close(last_file->fd);
    (last_file = node_of(entry.ino))->fd = fd;
    fi->direct_io = 1;
    fuse_reply_create(req, &entry, fi);
}

static void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode) {
    if (mkdirat(folder_fd(parent), name, mode) < 0)
        fuse_reply_err(req, errno);
    else
        op_lookup(req, parent, name);
}

/* The disk will give the inode's number to another file, so the node goes too. */
static void op_remove(fuse_req_t req, fuse_ino_t parent, const char *name) {
    struct fuse_entry_param entry = look_up(parent, name);
    if (unlinkat(folder_fd(parent), name, S_ISDIR(entry.attr.st_mode) ? AT_REMOVEDIR : 0) < 0 || !entry.ino) {
        fuse_reply_err(req, errno);
        return;
    }
    node *gone = node_of(entry.ino);
    tdelete(gone, &nodes, by_inode);
    fuse_reply_err(req, 0);
    if (gone->listing)
        closedir(gone->listing);
    else if (gone == last_file || (S_ISDIR(entry.attr.st_mode) && gone->fd >= 0))
        close(gone->fd);
    last_file = gone == last_file ? NULL : last_file;
}

int main(int argc, char **argv) {
    static const struct fuse_lowlevel_ops operations = {
        .init = op_init,
        .lookup = op_lookup,
        .getattr = op_getattr,
        .setattr = op_setattr,
        .open = op_decline,
        .opendir = op_decline,
        .flush = op_decline,
        .readdirplus = op_readdirplus,
        .read = op_read,
        .write = op_write,
        .create = op_create,
        .mkdir = op_mkdir,
        .unlink = op_remove,
        .rmdir = op_remove,
    };
    if (argc != 3)
        errx(2, "usage: passthrough FOLDER MOUNTPOINT");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    root = (node){.parent = open(argv[1], O_PATH | O_DIRECTORY), .fd = -1, .name = (char[]){"."}};
    struct fuse_args arguments = FUSE_ARGS_INIT(2, ((char *[]){argv[0], (char[]){"-odefault_permissions"}}));
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    if (root.parent < 0 || !session || fuse_session_mount(session, argv[2]) != 0 || fuse_daemonize(0) != 0)
        errx(1, "cannot mount %s on %s", argv[1], argv[2]);
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    struct fuse_buf request = {0};
    for (int spins = 0; !fuse_session_exited(session);) {
        spins = fuse_session_receive_buf(session, &request) > 0 ? 0 : spins + 1;
        if (spins == 0)
            fuse_session_process_buf(session, &request);
        else if (spins > SPINS)
            poll(&(struct pollfd){fuse_session_fd(session), POLLIN}, 1, -1);
    }
}
