/* Starting, joining and stopping a daemon, from the command's side. */
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon.h"
#include "mountpoint.h"
#include "wg/mount.h"
#include "wg/stores.h"

#define START_MS 10000 /* for a review to let go of the store */
#define ENDED_EARLY "the daemon ended while it started; `wgctl mount --foreground` may show why"

static void tell_service_manager(void) {
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || !*name || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (*name == '@')
        address.sun_path[0] = '\0';
    wg_autoclose int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, "READY=1", strlen("READY=1"), MSG_NOSIGNAL, &address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name)));
}

typedef struct report {
    int result;
    wg_error error;
} report;

static void report_in_foreground(void *data, int result, const wg_error *error) {
    if (result < 0)
        wg_error_set(data, "%s", error->message);
    else if (result == 0)
        tell_service_manager();
}

static void report_to_parent(void *data, int result, const wg_error *error) {
    report message = {result, error ? *error : (wg_error){""}};
    wg_autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; result != DAEMON_MOUNTED && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    wg_write_all(*(int *)data, &message, sizeof message);
}

static int fork_daemon(const wg_mount_options *options, wg_daemon_launch *launch, wg_error *error) {
    int ends[2];
    fflush(NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return wg_fail(error, wg_errno(), "cannot start the daemon: %m");
    pid_t child = fork();
    if (child == 0) {
        if (setsid() < 0 || chdir("/") < 0 || fork() != 0)
            _exit(0);
        int parent = dup2(ends[1], STDERR_FILENO + 1);
        close_range(STDERR_FILENO + 2, ~0U, 0);
        fcntl(parent, F_SETFD, FD_CLOEXEC);
        exit(daemon_run(options, parent, report_to_parent, &parent) <
             0); /* _exit() would skip a leak check */
    }
    close(ends[1]);
    launch->socket = ends[0];
    snprintf(launch->mountpoint, sizeof launch->mountpoint, "%s", options->mountpoint);
    if (child > 0)
        waitpid(child, NULL, 0);
    return 0;
}

/* Where the store is busy, a review has it, or a daemon that is leaving. */
static int retried(int result) {
    return result == -EBUSY ? -EAGAIN : result;
}

static int await_daemon(const wg_daemon_launch *launch, wg_error *error) {
    report message;
    do
        if (recv(launch->socket, &message, sizeof message, MSG_WAITALL) != sizeof message)
            return wg_fail(error, -ECHILD, ENDED_EARLY);
    while (message.result == DAEMON_MOUNTED);
    return message.result < 0 ? wg_fail(error, retried(message.result), "%s", message.error.message) : 0;
}

const char *wg_daemon_await_mount(wg_daemon_launch *launch) {
    report message;
    launch->is_in_use = launch->socket >= 0 &&
                        recv(launch->socket, &message, sizeof message, MSG_PEEK) == sizeof message &&
                        message.result == DAEMON_MOUNTED &&
                        recv(launch->socket, &message, sizeof message, 0) == sizeof message;
    return launch->is_in_use ? launch->mountpoint : NULL;
}

void wg_daemon_launch_clear(wg_daemon_launch *launch) {
    if (launch->socket >= 0 && shutdown(launch->socket, SHUT_WR) == 0)
        while (TEMP_FAILURE_RETRY(recv(launch->socket, &(report){0}, sizeof(report), 0)) > 0)
            ;
    wg_closep(&launch->socket);
}

static int fail_if_served(const char *root, wg_error *error) {
    wg_autoptr(wg_client) client = wg_client_new(root);
    wg_autojson json_object *request = wg_request_new("status"), *reply = NULL;
    int r = wg_client_connect(client) ?: wg_client_call(client, request, &reply, error);
    if (r < 0 || !wg_json_get(reply, "mountpoint"))
        return r == -EREMCHG ? r : 0;
    const char *mountpoint = wg_json_str(reply, "mountpoint");
    wg_autofree char *still = wg_mounted_workspace(mountpoint);
    return !still ? 0
                  : wg_fail(error, -EBUSY,
                            "%s is already mounted on %s, and one daemon serves a workspace; use that mount, "
                            "or end it",
                            root, mountpoint);
}

/* In the background it does not wait. */
static int launch_once(const wg_mount_options *options, wg_daemon_launch *launch, wg_error *error) {
    wg_autofree char *root = NULL, *mountpoint = NULL;
    int r = mountpoint_resolve(options, &root, &mountpoint, error);
    if (r < 0 || (options->mountpoint && (r = fail_if_served(root, error)) < 0) ||
        (r = wg_stores_follow(root, error)) < 0)
        return r;
    wg_mount_options resolved = *options;
    resolved.workspace = root;
    resolved.mountpoint = mountpoint;
    resolved.temporary = !options->mountpoint;
    return options->foreground ? retried(daemon_run(&resolved, -1, report_in_foreground, error))
                               : fork_daemon(&resolved, launch, error);
}

static int start_once(const wg_mount_options *options, wg_error *error) {
    wg_daemon_launch launch = {-1};
    int r = launch_once(options, &launch, error);
    if (r == 0 && !options->foreground)
        r = await_daemon(&launch, error);
    wg_closep(&launch.socket);
    return r;
}

int wg_daemon_start(const wg_mount_options *options, wg_error *error) {
    int r;
    for (int64_t deadline = wg_now_ms() + START_MS;
         (r = start_once(options, error)) == -EAGAIN && wg_now_ms() < deadline;)
        usleep(20000);
    return r == -EAGAIN ? -EBUSY : r;
}

int wg_daemon_stop(const char *typed, bool lazy, wg_error *error) {
    wg_autofree char *mountpoint = mountpoint_real_path(typed),
                     *root = mountpoint ? wg_mounted_workspace(mountpoint) : NULL;
    if (!root)
        return wg_fail(error, -EINVAL,
                       "no workspace is mounted on '%s'; `findmnt -t fuse." WG_FILE_SYSTEM
                       "` lists the mountpoints",
                       typed);
    if (mountpoint_is_dead(mountpoint))
        return wg_unmount(mountpoint, true, error);

    wg_autoptr(wg_client) client = wg_client_new(root);
    wg_autojson json_object *request = wg_request_new("stop");
    wg_json_set_bool(request, "lazy", lazy);
    bool is_connected = wg_client_connect(client) == 0;
    int r = is_connected ? wg_client_call(client, request, NULL, error) : 0;
    if (r < 0 || (r = wg_unmount(mountpoint, lazy, error)) < 0)
        return r;
    wg_json_set_bool(request, "unmounted", true);
    if (is_connected) /* it may have noticed by itself, and then closes the socket when it is done */
        wg_client_call(client, request, NULL, NULL);
    return 0;
}

static int fingerprint(const wg_mount_options *options, const char *root, json_object *request,
                       wg_error *error) {
    wg_policy_sources sources = {0};
    wg_policy_sources_default(&sources, root);
    sources.flags = options->flags;
    wg_autoptr(wg_policy) loaded = NULL;
    int r = options->policy ? 0 : wg_policy_load(&sources, &loaded, error);
    if (r < 0)
        return r;
    const wg_policy *policy = options->policy ?: loaded;
    wg_auto(wg_strv) settings = {0};
    wg_policy_file_settings(policy, &settings);
    wg_json_set_str(request, "fingerprint", wg_policy_fingerprint(policy));
    wg_json_set_strv(request, "settings", &settings);
    return 0;
}

wg_daemon_launch wg_daemon_launch_early(const wg_mount_options *options) {
    wg_daemon_launch launch = {-1};
    wg_autoptr(wg_client) client = wg_client_new(options->workspace);
    wg_error ignored;
    if (wg_client_connect(client) < 0)
        launch_once(options, &launch, &ignored);
    return launch;
}

/* Connects to the daemon that has been launched, or else to one that is there, or else to a new one. */
static int reach_daemon(const wg_mount_options *options, wg_daemon_launch *launch, wg_client *client,
                        wg_error *error) {
    if (launch->socket < 0 && wg_client_connect(client) == 0)
        return 0;
    int r = launch->socket < 0 ? launch_once(options, launch, error) : 0;
    if (r < 0 || (r = await_daemon(launch, error)) < 0)
        return r;
    r = wg_client_connect(client);
    /* Once ours has hung up, whichever listens is another. */
    if (r == 0 && poll(&(struct pollfd){launch->socket, POLLIN}, 1, 0) != 0)
        r = -ECONNRESET;
    return r < 0 ? wg_fail(error, r, ENDED_EARLY) : 0;
}

int wg_daemon_attach(const wg_mount_options *options, wg_daemon_launch *launch, const char *command,
                     wg_client **out, json_object **reply, wg_error *error) {
    wg_autofree char *root = realpath(options->workspace, NULL);
    if (!root)
        return wg_fail(error, wg_errno(), "cannot open the workspace '%s': %m", options->workspace);
    wg_autojson json_object *request = wg_request_new("attach");
    wg_json_set_str(request, "command", command);
    int r = fingerprint(options, root, request, error);
    for (int64_t deadline = wg_now_ms() + WG_PATIENCE_MS; r == 0; usleep(5000)) {
        wg_autoptr(wg_client) client = wg_client_new(root);
        if ((r = reach_daemon(options, launch, client, error)) == 0 &&
            (r = wg_client_call(client, request, reply, error)) == 0) {
            wg_closep(&launch->socket);
            *out = wg_take(client);
            return 0;
        }
        wg_daemon_launch_clear(launch);
        /* Another run is starting a daemon, or taking one down. */
        bool is_passing =
            r == -EAGAIN || r == -EBUSY || r == -ESHUTDOWN || r == -ECONNRESET || r == -ECONNREFUSED;
        if (is_passing && !launch->is_in_use && wg_now_ms() < deadline)
            r = 0;
    }
    return r;
}
