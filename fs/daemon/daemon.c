#include "daemon.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "../control/socket.h"
#include "confine.h"
#include "server.h"
#include "state/settle_queue.h"
#include "wg/gitinstall.h"
#include "wg/objects.h"
#include "wg/stores.h"
#include "wg/text.h"

#define TICK_MS 10

static const char *run_of(void *data, pid_t pid) {
    return runs_find(((daemon_state *)data)->runs, pid);
}

static void notify(void *data, const char *path, const char *rule, size_t count) {
    monitor_notify(((daemon_state *)data)->monitor, path, rule, count);
}

static void unmount(void *data) {
    monitor_unmount(((daemon_state *)data)->monitor);
}

static int confine(const wg_view *view, wg_error *error) {
    wg_auto(wg_strv) folders = {0}, programs = {0};
    /* By descriptor, since a system mount now covers the workspace's path. */
    const int descriptors[] = {view->host->root, view->host->external_gitdir, view->store->dir};
    for (size_t i = 0; i < WG_COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            wg_strv_add(&folders, wg_fd_name_of(descriptors[i]).text);
    wg_strv_add(&folders, view->host->place.mountpoint); /* to raise events for the watchers in it */
    if (view->mode.system)
        wg_strv_add(&folders, WG_SYSTEM_SOCKETS);
    wg_objects_programs(&view->host->place, &programs);
    int r = daemon_confine(&folders, &programs);
    return r < 0 ? wg_fail(error, r, "the daemon cannot confine itself: %s; see `wgctl doctor`", strerror(-r))
                 : 0;
}

/* Requests may wait already, and a change that belongs to no run could not be undone. */
static int prepare_serving(daemon_state *daemon, wg_error *error) {
    int r = confine(daemon->view, error);
    if (r < 0 || daemon->temporary)
        return r;
    daemon->own_run = wg_guard_begin_run(daemon->guard, &(wg_actor){geteuid(), getegid(), getpid()}, NULL);
    runs_add(daemon->runs, &(wg_actor){geteuid(), getegid(), 0, daemon->own_run}, "");
    return 0;
}

static bool showed_progress;

static void show_progress(size_t files) {
    if (isatty(STDERR_FILENO))
        showed_progress = fprintf(stderr, "\rwgctl: reading the workspace: %zu files", files) > 0;
}

/* If this ends the daemon, the starter waits for that. */
static void part_from_starter(daemon_state *daemon) {
    pthread_mutex_lock(&daemon->attaching);
    if (daemon->temporary && runs_attached(daemon->runs) == 0)
        daemon_stop(daemon);
    else
        wg_closep(&daemon->starter);
    pthread_mutex_unlock(&daemon->attaching);
}

/* While agents are at work, the workers hear inotify, and this thread only ticks: the event of every write of
 * our own would otherwise wake it. Returns whether a signal stopped it. */
static bool maintain_until_stopped(daemon_state *daemon, server *control, int signals) {
    bool was_signalled = false;
    for (bool more = true; !daemon->stopping;) {
        daemon->sleeping = true; /* first, or a request in between would go unnoticed */
        more = atomic_exchange(&daemon->busy, false) || more;
        daemon->sleeping = !more;
        struct pollfd fds[] = {{server_socket(control), POLLIN},
                               {signals, POLLIN},
                               {daemon->wake, POLLIN},
                               {more ? -1 : wg_workspace_watch_fd(daemon->workspace), POLLIN},
                               {daemon->starter, POLLIN}};
        poll(fds, WG_COUNT(fds), more ? TICK_MS : -1);
        daemon->sleeping = false;
        if (fds[0].revents)
            server_accept(control);
        if (fds[1].revents) {
            was_signalled = true;
            daemon_stop(daemon);
        }
        if (fds[2].revents)
            eventfd_read(daemon->wake, &(eventfd_t){0});
        if (fds[4].revents)
            part_from_starter(daemon);
        more = wg_workspace_maintain(daemon->workspace);
        more = wg_mount_maintain(daemon->mount) || more || fds[3].revents;
        if (atomic_exchange(&daemon->has_garbage, false))
            malloc_trim(0);
    }
    return was_signalled;
}

/* Unlike an unmount, a signal does not wait for files to be closed, so it may cut a save off. */
static void flag_interrupted_saves(wg_guard *guard) {
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, &(wg_actor){geteuid(), getegid(), getpid()}, WG_HOLDING, false);
    WG_OVERLAY_EACH(node, txn.view->store) {
        wg_entry *entry = node->value;
        bool is_unsettled =
            entry->was_emptied || wg_map_has(wg_settle_queue_paths(guard->settle_queue), node->key);
        if (is_unsettled && !entry->is.request && entry->type == S_IFREG && !entry->is_synced && !entry->flaw)
            entry->flaw = WG_INTERRUPTED;
    }
}

/* The kernel starts the root with mode 0, and drops the true one if a host change is announced as it asks. */
static void load_root_mode(const char *mountpoint) {
    for (int tries = 0; tries < 100 && access(mountpoint, X_OK) < 0 && errno == EACCES; tries++)
        usleep(1000);
}

static int open_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Standard error is still that of the command. A run hears of the present notices when it attaches. */
static void tell_starter(daemon_state *daemon) {
    wg_auto(wg_strv) notices = {0};
    error_log_open(daemon->errors, daemon->view->store->folder, &notices);
    if (!daemon->temporary)
        wg_list_notices(daemon->guard, &(wg_caller){{geteuid(), getegid(), getpid()}}, &notices);
    WG_STRV_EACH(notice, &notices) {
        wg_autofree char *text = wg_text_escaped(notice);
        fprintf(stderr, "wgctl: %s\n", text);
    }
}

/* From here on no other daemon serves the workspace, and its private mountpoint is ours. */
static int lock_workspace(daemon_state *daemon, const wg_mount_options *options, wg_error *error) {
    wg_workspace_options opening = {.root = options->workspace,
                                    .notify = notify,
                                    .data = daemon,
                                    .mountpoint = options->mountpoint,
                                    .flags = options->flags,
                                    .policy = options->policy,
                                    .shared = geteuid() == 0 && (options->allow_other || options->system),
                                    .system = options->system,
                                    .shows_tokens = !daemon->temporary};
    wg_mount_request request = {options->mountpoint,
                                options->allow_other || options->system,
                                daemon->temporary,
                                {run_of, daemon_note_work, daemon_stop, unmount, daemon}};
    int r = monitor_start(options, &daemon->monitor);
    if (r < 0)
        return wg_fail(error, r, "cannot start the daemon: %s", strerror(-r));
    if ((r = wg_mount_new(&request, &daemon->mount, error)) < 0 ||
        (r = wg_workspace_lock(&opening, &daemon->workspace, error)) < 0)
        return r;
    daemon->guard = wg_workspace_guard(daemon->workspace);
    wg_view *view = daemon->view = &daemon->guard->view;
    r = monitor_configure(daemon->monitor, &view->host->place, view->settings->notify);
    return r < 0 ? wg_fail(error, r, "cannot start the daemon: %s", strerror(-r)) : 0;
}

static int set_up(daemon_state *daemon, const wg_mount_options *options, daemon_report_fn report, void *data,
                  server **control, wg_error *error) {
    /* Whoever connects from here on waits for an answer, and does not take the mount for one that is left
     * over. */
    int r = lock_workspace(daemon, options, error) ?: server_open(daemon, control, error);
    if (r < 0)
        return r;
    wg_git_prefixes();       /* before any mount, since PATH may lead into it */
    if (daemon->temporary) { /* its run builds the sandbox while the tree is read */
        wg_make_folders(options->mountpoint, 0700);
        if ((r = wg_mount_open(daemon->mount, daemon->guard, error)) < 0)
            return r;
        report(data, DAEMON_MOUNTED, NULL);
    }
    r = wg_workspace_read(daemon->workspace, show_progress, error);
    if (showed_progress)
        fputs("\r\033[K", stderr);
    if (r < 0)
        return r;
    wg_stores_note_folder(daemon->view->store->dir, options->workspace);
    tell_starter(daemon);
    if (!daemon->temporary && (r = wg_mount_open(daemon->mount, daemon->guard, error)) < 0)
        return r;
    return prepare_serving(daemon, error) ?: wg_mount_serve(daemon->mount, error);
}

int daemon_run(const wg_mount_options *options, int starter, daemon_report_fn report, void *data) {
    /* Closing inotify waits for the kernel's readers, for longer than all else takes. So that comes last. */
    wg_autoclose int watches = -1;
    wg_autoclose int signals = open_signals(), wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    daemon_state daemon = {.runs = runs_new(),
                           .errors = error_log_new(!options->temporary),
                           .turns.queue = PTHREAD_MUTEX_INITIALIZER,
                           .flags = &options->flags,
                           .temporary = options->temporary,
                           .started = time(NULL),
                           .wake = wake,
                           .starter = starter,
                           .has_garbage = true, /* after the first settling */
                           .attaching = PTHREAD_MUTEX_INITIALIZER};
    umask(0); /* the agent's modes are meant as they come */
    mallopt(M_ARENA_MAX, 4);
    server *control = NULL;
    wg_error error;
    int r = set_up(&daemon, options, report, data, &control, &error);
    bool was_signalled = false;
    if (r == 0) {
        load_root_mode(options->mountpoint);
        report(data, 0, NULL);
        watches = fcntl(wg_workspace_watch_fd(daemon.workspace), F_DUPFD_CLOEXEC, 0);
        was_signalled = maintain_until_stopped(&daemon, control, signals);
    }

    if (control)
        server_stop(control);
    if (daemon.mount)
        wg_mount_free(daemon.mount);
    if (was_signalled)
        flag_interrupted_saves(daemon.guard);
    int closing = r == 0 ? wg_workspace_finish(daemon.workspace) : 0;
    if (daemon.own_run)
        wg_guard_end_run(daemon.guard, daemon.own_run, NULL);
    if (daemon.temporary && control)
        monitor_remove_mountpoint(daemon.monitor);
    if (daemon.monitor)
        monitor_free(daemon.monitor);
    if (daemon.workspace)
        wg_workspace_free(daemon.workspace);
    if (control)
        server_free(control, closing);
    runs_free(daemon.runs);
    error_log_free(daemon.errors);
    if (r < 0)
        report(data, r, &error);
    wg_closep(&daemon.starter);
    return r;
}
