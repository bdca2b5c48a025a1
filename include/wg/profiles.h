/* The files of policy/profiles/, as the build compiles them in. */
#pragma once

typedef struct wg_builtin {
    const char *name; /* "default.ini"; NULL ends the list */
    const char *text;
} wg_builtin;

extern const wg_builtin wg_builtins[];
