/* The FUSE session: the table of operations, what we ask of the kernel, starting and stopping.
 * An operation that is not in the table is refused by libfuse. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "events.h"
#include "events_answers.h"
#include "notifier.h"
#include "observer.h"
#include "operations.h"
#include "read_ahead.h"
#include "watchdog.h"
#include "wg/location.h"
#include "workers.h"

static void op_init(void *data, struct fuse_conn_info *connection) {
    const wg_mount *mount = data;
    /* Left out: ATOMIC_O_TRUNC, which needs an open; the writeback cache, which would distrust the host's
     * sizes; and READDIRPLUS_AUTO, since whoever lists a folder here soon wants its attributes. */
    unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_PARALLEL_DIROPS |
                      FUSE_CAP_READDIRPLUS | FUSE_CAP_DONT_MASK;
    wanted |= mount->exact ? FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS : FUSE_CAP_CACHE_SYMLINKS;
    if (mount->view->mode.shared && mount->exact)
        wanted |= FUSE_CAP_POSIX_ACL;
    connection->want = wanted & connection->capable;
    connection->max_write = MOST_WRITTEN;
    connection->max_background = 64;
}

static struct fuse_lowlevel_ops operations(bool exact) {
    return (struct fuse_lowlevel_ops){
        .init = op_init,
        .lookup = op_lookup,
        .forget = op_forget,
        .getattr = op_getattr,
        .statfs = op_statfs,
        .readlink = op_readlink,
        .open = op_open,
        .read = op_read,
        .lseek = op_lseek,
        .flush = op_flush,
        .release = op_release,
        .opendir = op_opendir,
        .readdir = op_readdir,
        .readdirplus = op_readdirplus,
        .fsync = op_fsync,
        .fsyncdir = op_fsync,

        /* Each of these goes through the gate. */
        .create = op_create,
        .mknod = op_mknod,
        .mkdir = op_mkdir,
        .symlink = op_symlink,
        .link = op_link,
        .unlink = op_unlink,
        .rmdir = op_rmdir,
        .rename = op_rename,
        .setattr = op_setattr,
        .write = op_write,
        .fallocate = op_fallocate,
        .setxattr = exact ? op_setxattr : NULL,
        .removexattr = exact ? op_removexattr : NULL,

        /* The kernel asks for an attribute on every write, until it hears that there are none. */
        .getxattr = exact ? op_getxattr : NULL,
        .listxattr = exact ? op_listxattr : NULL,
        .getlk = exact ? op_getlk : NULL,
        .setlk = exact ? op_setlk : NULL,
        .flock = exact ? op_flock : NULL,
    };
}

static int check_device(wg_error *error) {
    wg_autoclose int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return 0;
    if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
        return wg_fail(error, wg_errno(),
                       "/dev/fuse is missing; run `sudo modprobe fuse`, or start the container with "
                       "`--device /dev/fuse`");
    return wg_fail(error, wg_errno(), "cannot open /dev/fuse: %m; `wgctl doctor` shows the fix");
}

void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

/* Only fuse_session_unmount() frees libfuse's copy of the mountpoint, and wg_mount_free() cannot call it. A
 * suppression by name would make LeakSanitizer start its symbolizer at each exit. */
static int mount_session(wg_mount *mount) {
    if (__lsan_disable)
        __lsan_disable();
    int r = fuse_session_mount(mount->session, mount->mountpoint);
    if (__lsan_enable)
        __lsan_enable();
    return r;
}

static int open_session(wg_mount *mount, wg_error *error) {
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    wg_autofree char *options = NULL, *name = wg_format("fsname=%s", mount->view->host->place.root);
    fuse_opt_add_opt(&options, "default_permissions,nosuid,nodev,subtype=" WG_FILE_SYSTEM);
    fuse_opt_add_opt_escaped(&options, name);
    if (mount->allow_other)
        fuse_opt_add_opt(&options, "allow_other");
    fuse_opt_add_arg(&arguments, "wgctl");
    fuse_opt_add_arg(&arguments, "-o");
    fuse_opt_add_arg(&arguments, options);
    struct fuse_lowlevel_ops table = operations(mount->exact);
    answers_intercept(&table);
    mount->session = fuse_session_new(&arguments, &table, sizeof table, mount);
    fuse_opt_free_args(&arguments);
    if (!mount->session || mount_session(mount) != 0)
        return wg_fail(error, -EIO, "cannot mount on %s; %s", mount->mountpoint,
                       mount->allow_other && geteuid() != 0
                           ? "--allow-other needs the line `user_allow_other` in /etc/fuse.conf"
                           : "`wgctl doctor` shows what this machine lacks");
    mount->is_mounted = true;
    return wg_sys(fcntl(fuse_session_fd(mount->session), F_SETFD, FD_CLOEXEC));
}

/* Files that are deleted while open need one each, so the cache takes only a part. */
static size_t descriptors_to_cache(void) {
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = WG_MIN(limit.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &limit);
    size_t most = WG_MIN(limit.rlim_cur / 4, 1024);
    /* Once there are threads, each doubling of the table of descriptors stalls a request for many
     * milliseconds. */
    close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)(3 * most)));
    return most;
}

int wg_mount_new(const wg_mount_request *request, wg_mount **out, wg_error *error) {
    char *requests = mmap(NULL, MOST_WORKERS * REQUEST_SIZE, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    wg_mount *mount = wg_alloc(sizeof *mount);
    *mount = (wg_mount){.mountpoint = wg_strdup(request->mountpoint),
                        .allow_other = request->allow_other,
                        .hooks = request->hooks,
                        .nodes = nodes_new(descriptors_to_cache()),
                        .listings = listings_new(),
                        .locks = locks_new(),
                        .requests = requests == MAP_FAILED ? NULL : requests,
                        .parent_socket = -1};
    mount->events = events_new(mount);
    mount->read_ahead = read_ahead_new(mount);
    int r = mount->requests ? watchdog_start(mount, request->temporary) : -ENOMEM;
    if (r < 0) {
        wg_mount_free(mount);
        return wg_fail(error, r, "cannot start serving: %s", strerror(-r));
    }
    *out = mount;
    return 0;
}

int wg_mount_open(wg_mount *mount, wg_guard *guard, wg_error *error) {
    wg_view *view = mount->view = &guard->view;
    mount->guard = guard;
    mount->exact = view->settings->exact || view->mode.system;
    int r;
    if ((r = check_device(error)) < 0 || (r = open_session(mount, error)) < 0)
        return r;
    r = watchdog_attach(mount);
    return r < 0 ? wg_fail(error, r, "cannot start serving: %s", strerror(-r)) : 0;
}

int wg_mount_serve(wg_mount *mount, wg_error *error) {
    int r = (mount->notifier = notifier_start(mount->session)) ? 0 : -EAGAIN;
    if (r == 0) {
        mount->view->observer = observer_of(mount);
        r = workers_start(mount) ?: events_start(mount->events);
    }
    return r < 0 ? wg_fail(error, r, "cannot start serving: %s", strerror(-r)) : 0;
}

bool wg_mount_maintain(wg_mount *mount) {
    return nodes_maintain(mount->nodes);
}

void wg_mount_flush(wg_mount *mount) {
    notifier_flush(mount->notifier);
}

void wg_mount_read_ahead(wg_mount *mount, bool is_wanted) {
    if (is_wanted)
        read_ahead_start(mount->read_ahead);
    else
        read_ahead_stop(mount->read_ahead);
}

void wg_mount_prepare_unmount(wg_mount *mount) {
    events_pause(mount->events);
}

void wg_mount_disown(wg_mount *mount) {
    mount->is_mounted = false;
}

void wg_mount_free(wg_mount *mount) {
    read_ahead_stop(mount->read_ahead);
    events_stop(mount->events);
    /* libfuse would unmount whatever is at the mountpoint by now, even another daemon's mount. */
    struct pollfd device = {mount->session ? fuse_session_fd(mount->session) : -1};
    if (mount->is_mounted && poll(&device, 1, 0) == 0)
        mount->hooks.unmount(mount->hooks.data);
    if (mount->notifier) /* while workers can still end the requests that it waits for */
        notifier_stop(mount->notifier);
    if (mount->workers)
        workers_stop(mount->workers);
    watchdog_stop(mount);
    if (mount->view)
        mount->view->observer = wg_no_observer();
    if (mount->notifier)
        notifier_free(mount->notifier);
    if (mount->session)
        fuse_session_destroy(mount->session);
    if (mount->requests)
        munmap(mount->requests, MOST_WORKERS * REQUEST_SIZE);
    read_ahead_free(mount->read_ahead);
    events_free(mount->events);
    locks_free(mount->locks);
    listings_free(mount->listings);
    nodes_free(mount->nodes);
    free(mount->mountpoint);
    free(mount);
}
