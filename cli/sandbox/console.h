/* The standard streams of a run.
 *
 * The sandbox never holds the user's terminal, with which it could type, or listen after Ctrl-Z. It gets one
 * of its own, and we carry the bytes. In a pipeline the keyboard may be another program's, so there we take
 * it only once the command asks for it. */
#pragma once

#include <poll.h>
#include <termios.h>

#include "init.h"
#include "wg/buf.h"

#define CONSOLE_WAITS 3

typedef struct run_console {
    init_stream streams[3];
    int input; /* what the command gets as standard input, if that is inherited */

    int terminal, master; /* the user's and the sandbox's, or -1 */
    bool wanted;          /* the command is to have the keyboard whenever we do */
    bool pipeline;
    bool raw;
    struct termios saved;
    wg_buf typed;

    /* A file as standard input goes through a pipe: /proc/self/fd/0 would open it anew, for writing. */
    int feed;
    off_t fed;
} run_console;

int console_open(run_console *console, wg_error *error);
/* Takes the sandbox's terminal over, and makes it like the user's. */
void console_adopt(run_console *console, int master);
void console_resize(const run_console *console);
/* Takes the keyboard if it is wanted and we are in the foreground. Returns whether we have it. */
bool console_take(run_console *console);
void console_release(run_console *console);

void console_waits(const run_console *console, struct pollfd *waits);
void console_carry(run_console *console, const struct pollfd *waits);
/* Shows what the sandbox has written so far. */
void console_drain(run_console *console);
void run_console_clear(run_console *console);
