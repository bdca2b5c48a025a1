/* The host's side of a running sandbox: signals, job control, the terminal and the listeners. */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/channel.h"
#include "broker/listen.h"
#include "changes.h"
#include "cli.h"
#include "copies.h"
#include "launch.h"
#include "logins.h"
#include "namespace.h"
#include "scope.h"
#include "wg/io.h"

#define ERRORS_LIMIT (4 * WG_KIB)
#define OWN_WAITS 3
#define LOGIN_SYNC_MS 1000
#define FOREGROUND_CHECK_MS 200

typedef struct supervisor {
    run_plan *plan;
    run_guards *guards;
    run_home home;
    run_sandbox sandbox;
    run_console console;
    broker *services;
    bool started, over;
    limit_kind passed;
    bool suspending; /* we passed a SIGTSTP on, and stop when the command has */
    int status;      /* the command's, or a negative errno with `error` */
    wg_error *error;
} supervisor;

static void go(supervisor *self) {
    channel_send(self->sandbox.control, CHANNEL_GO, console_take(&self->console), -1);
}

/* Stops as the command did, so that the shell sees the job stop. Returns once continued, or false at once in
 * an orphaned job, which the kernel does not stop. */
static bool stop_like_command(supervisor *self, int number) {
    /* In raw mode the terminal did not signal the rest of our job: a script that waits for us, say. */
    pid_t who = self->console.raw ? 0 : getpid();
    console_drain(&self->console);
    console_release(&self->console);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    kill(who, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

static void on_stopped(supervisor *self, int number) {
    /* A command that had just stopped for the terminal does not stop again for our SIGTSTP. */
    if (self->console.master >= 0 && (number == SIGTTIN || number == SIGTTOU) && !self->suspending) {
        self->console.wanted = true;
        /* Nobody can bring an orphaned job to the foreground, so its terminal is as good as gone. */
        if (!console_take(&self->console) && !stop_like_command(self, SIGTTIN))
            wg_closep(&self->console.master);
    } else if (self->console.raw || self->suspending) {
        stop_like_command(self, SIGTSTP);
    } else {
        return; /* stopped from inside, and unattended: the run must not hang on it */
    }
    self->suspending = false;
    go(self);
}

static int attach_rest(const supervisor *self) {
    int r = 0;
    while (r == 0 && guards_awaited(self->guards) >= 0)
        r = guards_attach_next(self->plan, self->guards, self->error);
    return r;
}

/* Ends a sandbox whose command has not been started. */
static void give_up(supervisor *self, int status) {
    self->status = status;
    self->started = self->over = true;
    /* Bubblewrap's child dies with it only once the mounts are made. Until then it is in its group. */
    kill(self->sandbox.bwrap, SIGKILL);
    kill(-self->sandbox.bwrap, SIGKILL);
}

static void on_guard_ready(supervisor *self) {
    int r = guards_attach_next(self->plan, self->guards, self->error);
    if (r < 0)
        give_up(self, r);
}

static int finish_setup(supervisor *self, int namespace) {
    const run_plan *plan = self->plan;
    int r = attach_rest(self);
    if (r < 0)
        return r;
    session_begin(broker_session_of(self->services), self->guards->each[0].client, plan->folders[0].run);
    r = namespace_finish(plan, namespace, self->error);
    for (size_t i = 0; r == 0 && i < plan->port_count; i++)
        r = plan->ports[i].forward ? broker_add_port(self->services, &plan->ports[i], self->error) : 0;
    wg_error error;
    if (r == 0 && !plan->options->host_network &&
        broker_take_requests(self->services, plan->root, &error) < 0)
        cli_warn("%s", error.message);
    return r;
}

/* Without a scope, the first process sets resource limits. Its listener tells us its ID. */
static void enter_scope(const supervisor *self, int listener) {
    const wg_settings *limits = wg_policy_settings(self->plan->policy);
    struct ucred first;
    if ((limits->memory_bytes == 0 && limits->processes == 0) ||
        getsockopt(listener, SOL_SOCKET, SO_PEERCRED, &first, &(socklen_t){sizeof first}) < 0 ||
        first.pid <= 0)
        return;
    wg_autoclose int events =
        scope_enter(first.pid, limits->memory_bytes, limits->processes ? limits->processes + 1 : 0, NULL);
    if (events >= 0)
        channel_send(self->sandbox.control, CHANNEL_SCOPE, 0, events);
}

static void on_message(supervisor *self) {
    channel_message message;
    wg_autoclose int fd = -1;
    if (channel_receive(self->sandbox.control, &message, &fd) < 0) {
        self->over = true;
    } else if (message.kind == CHANNEL_STATUS_LISTENER || message.kind == CHANNEL_PROXY_LISTENER) {
        if (message.kind == CHANNEL_STATUS_LISTENER)
            enter_scope(self, fd);
        broker_listen(self->services, message.kind == CHANNEL_PROXY_LISTENER ? SERVICE_PROXY : SERVICE_STATUS,
                      wg_take_fd(&fd));
    } else if (message.kind == CHANNEL_TERMINAL) {
        console_adopt(&self->console, wg_take_fd(&fd));
    } else if (message.kind == CHANNEL_READY) {
        self->status = finish_setup(self, fd) < 0 ? -EPERM : self->status;
        home_started(&self->home);
        self->started = true;
        self->over = self->status < 0;
        if (!self->over)
            go(self);
    } else if (message.kind == CHANNEL_STOPPED) {
        on_stopped(self, message.value);
    } else if (message.kind == CHANNEL_LIMITED) {
        self->passed = (limit_kind)message.value;
    } else if (message.kind == CHANNEL_EXITED) {
        self->status = message.value;
    }
}

static void on_signal(supervisor *self, int signals) {
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGWINCH) {
        console_resize(&self->console);
    } else if (number == SIGCONT) {
        if (self->started)
            go(self);
    } else if (self->started) {
        self->suspending |= number == SIGTSTP;
        channel_send(self->sandbox.control, CHANNEL_SIGNAL, number, -1);
    } else if (number != SIGTSTP) {
        give_up(self, EXIT_SIGNALLED + number);
    }
}

static int watch_signals(sigset_t *before) {
    static const int watched[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < WG_COUNT(watched); i++)
        sigaddset(&set, watched[i]);
    int signals = wg_sys(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    sigaddset(&set, SIGTTIN); /* a read from the background fails, and does not stop us */
    sigprocmask(SIG_BLOCK, &set, before);
    return signals;
}

static void event_loop(supervisor *self, int signals, run_logins *logins) {
    int64_t synced = wg_now_ms();
    bool has_warned = false;
    while (!self->over) {
        struct pollfd waits[OWN_WAITS + CONSOLE_WAITS + BROKER_MAX_LISTENERS] = {
            {self->sandbox.control, POLLIN}, {signals, POLLIN}, {guards_awaited(self->guards), POLLIN}};
        struct pollfd *console = waits + OWN_WAITS, *listeners = console + CONSOLE_WAITS;
        console_waits(&self->console, console);
        size_t count = OWN_WAITS + CONSOLE_WAITS + broker_waits(self->services, listeners);
        /* A shell that brings a running job to the foreground sends no signal, so we must look. */
        bool waiting =
            self->started && self->console.wanted && !self->console.raw && self->console.master >= 0;
        poll(waits, count, waiting ? FOREGROUND_CHECK_MS : LOGIN_SYNC_MS);

        console_carry(&self->console, console);
        broker_accept(self->services, listeners);
        if (waits[0].revents)
            on_message(self);
        else if (waits[1].revents)
            on_signal(self, signals);
        else if (waits[2].revents)
            on_guard_ready(self);
        else if (waiting && console_take(&self->console))
            go(self);
        if (self->started && wg_now_ms() - synced >= LOGIN_SYNC_MS) {
            logins_sync(logins);
            has_warned = has_warned || changes_warn_of_loss(self->plan, self->console.raw);
            synced = wg_now_ms();
        }
    }
}

static int explain_failure(const supervisor *self, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_strv) lines = {0};
    wg_read_all(self->sandbox.bwrap_errors, ERRORS_LIMIT, &text);
    wg_strv_split(&lines, wg_buf_str(&text), "\n");
    wg_autofree char *said = wg_strv_join(&lines, "; ");
    return wg_fail(error, -ECHILD,
                   "the sandbox could not be set up, so nothing was run: %s. See `wgctl doctor`",
                   *said ? said : "bubblewrap ended without a word");
}

static int run_sandbox_to_end(supervisor *self, const run_plan *plan, run_logins *logins, wg_error *error) {
    sigset_t before;
    wg_autoclose int signals = watch_signals(&before);
    int r = signals < 0 ? wg_fail(error, signals, "cannot watch signals: %s", strerror(-signals))
                        : launch_start(plan, &self->home, &self->console, &self->sandbox, error);
    /* Only now, since the command would inherit them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    session_set_socket_channel(broker_session_of(self->services), self->sandbox.sockets);
    if (r == 0)
        event_loop(self, signals, logins);
    wg_closep(&self->sandbox.control);
    if (self->sandbox.bwrap > 0)
        waitpid(self->sandbox.bwrap, NULL, 0);
    console_drain(&self->console);
    console_release(&self->console);

    /* What came for the command after its end is dropped; from here on, Ctrl-C is for us. */
    struct signalfd_siginfo dropped;
    while (read(signals, &dropped, sizeof dropped) > 0)
        ;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (r < 0)
        return r;
    if (self->started)
        return self->status;
    /* A daemon that fails takes its mount from under bubblewrap, and knows better why. */
    return attach_rest(self) ?: explain_failure(self, error);
}

int launch_supervise(run_plan *plan, run_guards *guards, broker *services, limit_kind *passed,
                     wg_error *error) {
    supervisor self = {
        .plan = plan,
        .guards = guards,
        .home = RUN_HOME_CLOSED,
        .services = services,
        .error = error,
        .sandbox = {.control = -1, .sockets = -1, .bwrap_errors = -1},
        .status = EXIT_SIGNALLED + SIGKILL, /* unless the first process lives to tell otherwise */
    };
    wg_auto(run_logins) logins = {0};
    int r = console_open(&self.console, error);
    if (r == 0 && (r = home_open(plan, &self.home, error)) == 0)
        home_warn_once(&self.home, &plan->left_out);
    if (r == 0)
        r = logins_open(plan, &self.home, &logins, error);
    if (r == 0)
        r = copies_update(plan, &self.home, error);
    if (r == 0)
        r = run_sandbox_to_end(&self, plan, &logins, error);
    *passed = self.passed;
    run_console_clear(&self.console);
    wg_closep(&self.sandbox.bwrap_errors);
    logins_finish(&logins);
    run_home_clear(&self.home);
    return r;
}
