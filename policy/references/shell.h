/* The shell scanner. It walks a script once, taking every branch, and works out the words of each command
 * as far as the text decides them. shell.c has the grammar, words.c the quoting and the expansions, and
 * builtins.c the commands that change the shell's state or print a path. */
#pragma once

#include "reader.h"

#define WG_SHELL_HEREDOCS 16 /* on one line; bash takes no more */

typedef struct wg_heredoc {
    char *delimiter;
    bool indented, quoted;
    const char *format; /* of the interpreter that reads it, or NULL */
} wg_heredoc;

/* Commands that are joined by `&&` and `||`. */
typedef struct wg_and_or {
    char *start;  /* the folder of the first, or NULL before it */
    char *before; /* the folder of the latest */
    wg_strv ends; /* where the list may have stopped */
    bool goes_on; /* a command must follow, on this line or the next */
} wg_and_or;

/* An open `if`, `case`, loop or `{`. */
typedef struct wg_block {
    char *cwd;
    wg_strv ends;    /* where the earlier branches ended */
    wg_and_or outer; /* the list that it is a command of */
    char *name;      /* of the function, or of the variable of a `for` */
    bool function;
    bool optional; /* no part of it need run */
    const char *body;
    wg_strv values;
    size_t next;
} wg_block;

typedef struct wg_shell {
    wg_reader *reader;
    const char *at;
    const char *unlisted; /* where the text that the reviewer has not been given starts; NULL if nested */
    wg_buf *output;       /* of the substitution that is being read, or NULL */
    wg_strv piped;        /* the command on the left of the pipe */
    wg_strv folders;      /* of pushd */
    char *function;       /* the name of a function whose body comes next */
    wg_and_or list;
    size_t length; /* of the text, which ends at `end` */
    const char *end;
    wg_heredoc heredocs[WG_SHELL_HEREDOCS];
    wg_block blocks[WG_READER_NESTING];
    size_t heredoc_count, block_count;
    size_t block_floor; /* the blocks that were open when this subshell began */
    bool first_wins;    /* of two values that a variable may have, take the earlier */
    bool forked;        /* one of them did have two */
} wg_shell;

/* shell.c: reads commands up to and including the `)` that closes them. */
void wg_shell_subshell(wg_shell *shell, wg_buf *output);
/* Reads another text in the same shell. */
void wg_shell_include(wg_reader *reader, const char *text, wg_buf *output);
/* Reads the body of the function that `args` names again, with these arguments. */
void wg_shell_call(wg_reader *reader, wg_args args);
/* Appends another text with its variables and substitutions expanded. */
void wg_shell_expand(wg_reader *reader, const char *text, wg_buf *out);

/* words.c: adds the fields of the next word. Without `split` that is exactly one. */
void wg_shell_word(wg_shell *shell, bool split, wg_strv *fields);
/* Expands text as between double quotes, up to `closer` or the end. */
void wg_shell_quoted(wg_shell *shell, char closer, wg_buf *out);
void wg_shell_arithmetic(wg_shell *shell);

/* builtins.c */
const char *wg_shell_variable(wg_reader *reader, const char *name);
void wg_shell_assign(wg_shell *shell, const char *name, const char *value);
void wg_shell_run(wg_shell *shell, wg_args args);
