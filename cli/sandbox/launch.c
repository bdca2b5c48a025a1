#include "launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "broker/channel.h"
#include "cli.h"
#include "filter.h"
#include "namespace.h"
#include "wg/io.h"
#include "wg/path.h"

typedef struct invocation {
    wg_strv words;
    int *fds; /* what bubblewrap inherits; ours to close */
    size_t fd_count;
    int failure; /* the first */
} invocation;

static void invocation_clear(invocation *call) {
    for (size_t i = 0; i < call->fd_count; i++)
        close(call->fds[i]);
    free(call->fds);
    wg_strv_clear(&call->words);
}

#define ADD(call, ...) add_words((call), (const char *const[]){__VA_ARGS__, NULL})
static void add_words(invocation *call, const char *const *words) {
    for (; *words; words++)
        wg_strv_add(&call->words, *words);
}

static void note(invocation *call, int result) {
    if (result < 0 && call->failure == 0)
        call->failure = result;
}

static int inherit(invocation *call, int fd) {
    note(call, fd);
    if (fd >= 0)
        *WG_APPEND(call->fds, call->fd_count) = fd;
    return fd;
}

static void add_number(invocation *call, const char *option, long number) {
    ADD(call, option);
    wg_strv_consume(&call->words, wg_format("%ld", number));
}

static void add_data(invocation *call, const char *option, const char *data, size_t len) {
    int fd = inherit(call, wg_sys(memfd_create("writeguard", MFD_CLOEXEC)));
    note(call, wg_write_all(fd, data, len));
    lseek(fd, 0, SEEK_SET);
    add_number(call, option, fd);
}

/* Returns the end to write, and has bubblewrap read the other. */
static int add_pipe(invocation *call, const char *option) {
    int ends[2] = {-1, -1};
    note(call, wg_sys(pipe2(ends, O_CLOEXEC)));
    add_number(call, option, inherit(call, ends[0]));
    return ends[1];
}

static void add_entry(invocation *call, const char *path, const mount_entry *entry) {
    switch (entry->kind) {
    case MOUNT_CACHE:
    case MOUNT_READ:
        if (!entry->source)
            ADD(call, "--tmpfs", path);
        else if (entry->layered)
            ADD(call, "--overlay-src", entry->source, "--tmp-overlay", path, "--remount-ro", path);
        else
            ADD(call, "--ro-bind", entry->source, path);
        break;
    case MOUNT_GUARDED:
    case MOUNT_PRIVATE:
        note(call, entry->source ? 0 : -ENOTCONN);
        ADD(call, "--bind", entry->source, path);
        break;
    case MOUNT_FRAME:
    case MOUNT_SCRATCH:
    case MOUNT_HIDDEN_FOLDER:
        ADD(call, "--tmpfs", path);
        break;
    case MOUNT_PROC:
        ADD(call, "--proc", path);
        break;
    case MOUNT_DEV:
        ADD(call, "--dev", path);
        break;
    case MOUNT_LINK:
        ADD(call, "--symlink", entry->source, path);
        break;
    case MOUNT_TEXT:
        add_data(call, "--ro-bind-data", entry->source, strlen(entry->source));
        ADD(call, path);
        break;
    case MOUNT_HIDDEN_FILE: /* a device on a mount that allows none: nobody can open it */
        ADD(call, "--ro-bind", "/dev/null", path);
        break;
    }
}

static bool is_on_guarded_folder(const run_plan *plan, const char *path) {
    WG_MAP_EACH(node, &plan->mounts.entries)
        if (((const mount_entry *)node->value)->kind == MOUNT_GUARDED && wg_path_within(path, node->key))
            return true;
    return false;
}

static void add_entries(invocation *call, const run_plan *plan, bool on_guarded_folders) {
    WG_MAP_EACH(node, &plan->mounts.entries) {
        const mount_entry *entry = node->value;
        if (is_on_guarded_folder(plan, node->key) != on_guarded_folders)
            continue;
        if (entry->kind == MOUNT_PRIVATE && namespace_moves_home(plan))
            ADD(call, "--tmpfs", node->key, "--bind", entry->source, NAMESPACE_HOME);
        else
            add_entry(call, node->key, entry);
    }
}

static void add_isolation(invocation *call, const run_plan *plan, const run_home *home) {
    ADD(call, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try");
    ADD(call, "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1", "--chdir", "/");
    if (!plan->options->host_network)
        ADD(call, "--unshare-net");
    add_number(call, "--uid", plan->uid);
    add_number(call, "--gid", plan->gid);
    add_entries(call, plan, false);
    if (home->layers)
        ADD(call, "--bind", home->layers, NAMESPACE_LAYERS);
    add_entries(call, plan, true); /* last, since a daemon may still be reading its tree */
    /* A write that would be lost with the sandbox should fail, except where everyone expects that. */
    ADD(call, "--remount-ro", "/");
    WG_MAP_EACH(node, &plan->mounts.entries)
        if (((const mount_entry *)node->value)->kind == MOUNT_FRAME)
            ADD(call, "--remount-ro", node->key);
    const char *libraries = getenv("LD_LIBRARY_PATH"); /* for wgctl itself; the command does not get it */
    if (libraries)
        ADD(call, "--setenv", "LD_LIBRARY_PATH", libraries);
}

static void add_channel(invocation *call, json_object *spec, const char *name, int *ours) {
    int theirs = -1;
    note(call, channel_pair(ours, &theirs));
    wg_json_set_int(spec, name, inherit(call, theirs));
}

/* The command and its variables go in a file: no other user sees them, and none of them acts on bubblewrap.
 */
static void add_init(invocation *call, const run_plan *plan, const run_console *console,
                     run_sandbox *sandbox) {
    wg_autojson json_object *spec = json_object_new_object();
    wg_json_set_strv(spec, "command", &plan->options->command);
    wg_json_set_str(spec, "directory", plan->directory);
    wg_json_set_bool(spec, "proxy", !plan->options->host_network);
    plan_add_limits(plan, spec);
    json_object *environment = wg_json_add_array(spec, "environment");
    WG_MAP_EACH(node, &plan->environment) {
        wg_autofree char *variable = wg_format("%s=%s", node->key, (const char *)node->value);
        wg_json_push_str(environment, variable);
    }
    json_object *streams = wg_json_add_array(spec, "streams");
    for (size_t i = 0; i < WG_COUNT(console->streams); i++)
        json_object_array_add(streams, json_object_new_int((int)console->streams[i]));
    add_channel(call, spec, "control", &sandbox->control);
    add_channel(call, spec, "sockets", &sandbox->sockets);
    int errors = console->streams[STDERR_FILENO] == INIT_INHERIT ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)
                                                                 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    wg_json_set_int(spec, "stderr", inherit(call, wg_sys(errors)));

    size_t len;
    const char *text = wg_json_wire(spec, &len);
    ADD(call, "--", SANDBOX_WGCTL, "run");
    add_data(call, INIT_OPTION, text, len);
}

static int close_on_exec(void *data, const char *name, mode_t type) {
    (void)data, (void)type;
    int fd = (int)strtol(name, NULL, 10);
    return fd > STDERR_FILENO ? wg_sys(fcntl(fd, F_SETFD, FD_CLOEXEC)) : 0;
}

/* Whatever our caller left open must not get in. */
static int keep_only(const invocation *call) {
    wg_autoclose int all = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = all < 0 ? wg_errno() : wg_list_folder(all, "", close_on_exec, NULL);
    for (size_t i = 0; r == 0 && i < call->fd_count; i++)
        r = wg_sys(fcntl(call->fds[i], F_SETFD, 0));
    return r;
}

static int stream_for(const run_console *console, int fd, int inherited) {
    return console->streams[fd] == INIT_INHERIT ? inherited : open("/dev/null", O_RDWR | O_CLOEXEC);
}

__attribute__((noreturn)) static void become_bwrap(const invocation *call, const run_console *console,
                                                   int bwrap_errors) {
    /* Out of the terminal's reach: bubblewrap would die of a Ctrl-C that the command means to catch. */
    setsid();
    signal(SIGCHLD, SIG_DFL);
    bool failed = dup2(stream_for(console, STDIN_FILENO, console->input), STDIN_FILENO) < 0 ||
                  dup2(stream_for(console, STDOUT_FILENO, STDOUT_FILENO), STDOUT_FILENO) < 0 ||
                  dup2(bwrap_errors, STDERR_FILENO) < 0;
    int r = failed ? wg_errno() : keep_only(call);
    if (r == 0)
        r = wg_sys(execve(call->words.items[0], call->words.items, (char *[]){NULL}));
    dprintf(bwrap_errors, "cannot start %s: %s\n", call->words.items[0], strerror(-r));
    _exit(CLI_FAILED);
}

static int make_folders(const sandbox_mounts *mounts, wg_error *error) {
    WG_MAP_EACH(node, &mounts->entries) {
        const mount_entry *entry = node->value;
        int r = entry->kind == MOUNT_HIDDEN_FOLDER ? wg_make_folders(node->key, 0700) : 0;
        if (r < 0)
            return wg_fail(error, r, "cannot make %s: %s", node->key, strerror(-r));
    }
    return 0;
}

int launch_start(const run_plan *plan, const run_home *home, const run_console *console, run_sandbox *sandbox,
                 wg_error *error) {
    int r = make_folders(&plan->mounts, error);
    if (r < 0)
        return r;
    wg_auto(invocation) call = {0};
    ADD(&call, plan->bwrap);
    add_isolation(&call, plan, home);
    wg_autoclose int allowlist = add_pipe(&call, "--add-seccomp-fd");
    wg_autoclose int arguments = add_pipe(&call, "--add-seccomp-fd");
    add_init(&call, plan, console, sandbox);
    int ends[2] = {-1, -1};
    note(&call, wg_sys(pipe2(ends, O_CLOEXEC)));
    wg_autoclose int bwrap_errors = ends[1];
    sandbox->bwrap_errors = ends[0];

    r = call.failure < 0 ? call.failure : wg_sys(fork());
    if (r < 0)
        return wg_fail(error, r, "cannot start bubblewrap: %s", strerror(-r));
    if (r == 0)
        become_bwrap(&call, console, bwrap_errors);
    sandbox->bwrap = r;

    /* Compiled while bubblewrap mounts. The command starts only on our word, so never without them. */
    if ((r = filter_write_allowlist(allowlist)) < 0 || (r = filter_write_arguments(arguments)) < 0)
        return wg_fail(error, r, "cannot build the seccomp filter: %s", strerror(-r));
    return 0;
}
