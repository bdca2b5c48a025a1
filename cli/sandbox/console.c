#include "console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "wg/io.h"

#define BLOCK (16 * WG_KIB)
#define DRAIN_BLOCKS 64 /* more than a terminal holds; a process that still runs could write for ever */

/* A descriptor of our own, since a standard stream may be open one way only. */
static int open_terminal(int fd) {
    int own = open(tcgetsid(fd) >= 0 ? "/dev/tty" : wg_fd_name_of(fd).text, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int open_feed(run_console *console) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return wg_errno();
    console->input = ends[0];
    console->feed = ends[1];
    console->fed = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return wg_sys(fcntl(console->feed, F_SETFL, O_NONBLOCK));
}

int console_open(run_console *console, wg_error *error) {
    *console = (run_console){.terminal = -1, .master = -1, .feed = -1, .input = STDIN_FILENO};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat st;
        if (fstat(fd, &st) < 0 || (S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3))) {
            console->streams[fd] = INIT_NULL;
        } else if (isatty(fd)) {
            console->streams[fd] = INIT_TERMINAL;
            if (console->terminal < 0)
                console->terminal = open_terminal(fd);
        } else if (S_ISDIR(st.st_mode)) {
            return wg_fail(error, -EISDIR,
                           "a standard stream is a folder, which would lead out of the sandbox");
        } else if (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)) {
            console->pipeline = true;
        } else if (fd == STDIN_FILENO && S_ISREG(st.st_mode) && open_feed(console) < 0) {
            return wg_fail(error, wg_errno(), "cannot make a pipe: %s", strerror(errno));
        }
    }
    console->wanted = console->streams[STDIN_FILENO] == INIT_TERMINAL &&
                      (console->streams[STDOUT_FILENO] == INIT_TERMINAL || !console->pipeline);
    return 0;
}

static bool in_foreground(const run_console *console) {
    pid_t group = tcgetpgrp(console->terminal); /* fails if the terminal does not control us */
    return group < 0 || group == getpgrp();
}

void console_resize(const run_console *console) {
    struct winsize size;
    if (console->master >= 0 && ioctl(console->terminal, TIOCGWINSZ, &size) == 0)
        ioctl(console->master, TIOCSWINSZ, &size);
}

void console_adopt(run_console *console, int master) {
    console->master = master;
    fcntl(master, F_SETFL, O_NONBLOCK);
    /* Otherwise the modes that we see are those of a shell's line editor, or of a pager. */
    struct termios modes;
    if (console->wanted && in_foreground(console) && tcgetattr(console->terminal, &modes) == 0)
        tcsetattr(master, TCSANOW, &modes);
    console_resize(console);
}

/* A line typed ahead is whole, and an end of file typed ahead would turn into a NUL in raw mode. */
static void take_typed_lines(run_console *console) {
    struct pollfd wait = {.fd = console->terminal, .events = POLLIN};
    while ((console->saved.c_lflag & ICANON) && poll(&wait, 1, 0) > 0 && wait.revents == POLLIN) {
        char line[BLOCK];
        ssize_t got = read(console->terminal, line, sizeof line);
        if (got < 0 || console->typed.len > BLOCK)
            return;
        wg_buf_add(&console->typed, line, (size_t)got);
        if (got == 0 || line[got - 1] != '\n')
            wg_buf_putc(&console->typed, (char)console->saved.c_cc[VEOF]);
    }
}

bool console_take(run_console *console) {
    if (console->master < 0 || !console->wanted || !in_foreground(console))
        return console->raw = false;
    if (!console->raw) {
        if (tcgetattr(console->terminal, &console->saved) < 0)
            return false;
        take_typed_lines(console);
    }
    struct termios raw = console->saved;
    cfmakeraw(&raw);
    if (console->pipeline) /* the others still write plain newlines */
        raw.c_oflag = console->saved.c_oflag;
    console->raw = tcsetattr(console->terminal, TCSADRAIN, &raw) == 0;
    console_resize(console);
    return console->raw;
}

void console_release(run_console *console) {
    if (console->raw && in_foreground(console))
        tcsetattr(console->terminal, TCSADRAIN, &console->saved);
    console->raw = false;
}

/* The sandbox's terminal has turned each newline into CR LF, and the user's is about to do it again. */
static size_t undo_newlines(const run_console *console, char *bytes, size_t len) {
    struct termios modes;
    if (tcgetattr(console->terminal, &modes) < 0 || (~modes.c_oflag & (OPOST | ONLCR)))
        return len;
    size_t kept = 0;
    for (size_t i = 0; i < len; i++)
        if (bytes[i] != '\r' || i + 1 == len || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static bool show_output(run_console *console) {
    char bytes[BLOCK];
    ssize_t got = read(console->master, bytes, sizeof bytes);
    if (got > 0)
        wg_write_all(console->terminal, bytes, undo_newlines(console, bytes, (size_t)got));
    else if (got == 0 || errno != EAGAIN)
        wg_closep(&console->master);
    return got > 0;
}

/* A program that ignores SIGTTOU sets its terminal up from the background, and never stops to ask. */
static bool awaits_keys(const run_console *console) {
    struct termios modes;
    return tcgetattr(console->master, &modes) == 0 && (~modes.c_lflag & (ICANON | ECHO));
}

static void read_keys(run_console *console) {
    ssize_t got = read(console->terminal, wg_buf_reserve(&console->typed, BLOCK), BLOCK);
    if (got > 0) {
        wg_buf_resize(&console->typed, console->typed.len + (size_t)got);
    } else if (!in_foreground(console)) {
        console->raw = false;
    } else if (got == 0 || errno != EAGAIN) { /* the user's terminal has hung up, so the sandbox's does */
        console_release(console);
        wg_closep(&console->master);
    }
}

static void pass_keys(run_console *console) {
    wg_buf *typed = &console->typed;
    ssize_t wrote = write(console->master, typed->data, typed->len);
    if (wrote > 0) {
        memmove(typed->data, typed->data + wrote, typed->len - (size_t)wrote);
        wg_buf_resize(typed, typed->len - (size_t)wrote);
    }
}

static void feed_input(run_console *console) {
    char bytes[BLOCK];
    ssize_t got = pread(STDIN_FILENO, bytes, sizeof bytes, console->fed);
    ssize_t wrote = got > 0 ? write(console->feed, bytes, (size_t)got) : 0;
    console->fed += WG_MAX(wrote, 0);
    if (got <= 0)
        wg_closep(&console->feed);
}

void console_waits(const run_console *console, struct pollfd *waits) {
    bool backlog = console->typed.len > 0, listening = console->raw && console->master >= 0 && !backlog;
    waits[0] = (struct pollfd){.fd = console->master, .events = (short)(POLLIN | (backlog ? POLLOUT : 0))};
    waits[1] = (struct pollfd){.fd = listening ? console->terminal : -1, .events = POLLIN};
    waits[2] = (struct pollfd){.fd = console->feed, .events = POLLOUT};
}

void console_carry(run_console *console, const struct pollfd *waits) {
    if ((waits[0].revents & ~POLLOUT) && show_output(console) && !console->wanted)
        console->wanted = awaits_keys(console);
    if (waits[1].revents)
        read_keys(console);
    if (console->typed.len > 0 && console->master >= 0)
        pass_keys(console);
    if (waits[2].revents)
        feed_input(console);
}

void console_drain(run_console *console) {
    for (int i = 0; i < DRAIN_BLOCKS && console->master >= 0 && show_output(console); i++)
        ;
}

void run_console_clear(run_console *console) {
    console_release(console);
    /* Leaves the file where the command stopped reading, for whoever reads on. */
    int unread;
    if (console->input != STDIN_FILENO) {
        if (ioctl(console->input, FIONREAD, &unread) == 0)
            lseek(STDIN_FILENO, console->fed - unread, SEEK_SET);
        close(console->input);
        console->input = STDIN_FILENO;
    }
    wg_closep(&console->feed);
    wg_closep(&console->master);
    wg_closep(&console->terminal);
    wg_buf_clear(&console->typed);
}
