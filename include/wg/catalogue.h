/* What is known of tools: which of their files and keys name programs, and how programs take their
 * arguments. It comes from the files of policy/profiles/, which docs/internals/profiles.md describes.
 *
 * It is the same under every policy, is read on first use, and never changes. Every list here is a string of
 * patterns for wg_text_matches(). */
#pragma once

#include "wg/base.h"

/* What the value of a key is. Where it is an array, each item is that, unless noted. */
typedef enum wg_meaning {
    WG_KEY_IGNORED,   /* it and all beneath it */
    WG_KEY_SHELL,     /* a line of shell */
    WG_KEY_COMMAND,   /* a line of shell, or an array of words */
    WG_KEY_LISTED,    /* a command that runs only on request, or in a container: shown, but not followed */
    WG_KEY_PROCESS,   /* an object with `command`, `args`, `cwd` and `env`, or their like */
    WG_KEY_PROGRAM,   /* a path, or a name for PATH to find */
    WG_KEY_CODE,      /* a file that is loaded, and may name others */
    WG_KEY_HOOK,      /* a line of shell that lint-staged or its like runs */
    WG_KEY_SOURCED,   /* a shell file */
    WG_KEY_DATA,      /* a file that is obeyed, and names no others */
    WG_KEY_INCLUDE,   /* a file of the same format */
    WG_KEY_MODULE,    /* a JavaScript module, if it is a path */
    WG_KEY_FOLDER,    /* of programs */
    WG_KEY_VARIABLES, /* an object of environment variables */
    WG_KEY_NODE_OPTIONS,
    WG_KEY_SCRIPT,  /* the name of a script of package.json */
    WG_KEY_SETTING, /* an editor's setting, which may or may not name a program */
    WG_KEY_TASKS,   /* VS Code's tasks, as a whole */
    WG_KEY_MISE_TASK,
    WG_KEY_STARTUP_TASK, /* the name of a JetBrains run configuration */
    WG_KEY_TOOL,         /* the name of a tool that is run */
} wg_meaning;

typedef struct wg_key {
    const char *patterns; /* of lower-case keys joined by dots, with nothing for an array's index */
    wg_meaning meaning;
    bool beside; /* a path starts from the file's own folder */
    bool within; /* the patterns are openings to look for in any string, and no keys */
} wg_key;

typedef struct wg_file_format {
    const char *name;
    /* Patterns for the last parts of a lower-case path. What it names runs in the folder above those. */
    const char *paths;
    const char *syntax; /* where the extension does not say: "json", "toml", "yaml", "xml" or "ini" */
    const wg_key *keys; /* ended by an empty one; the first that matches decides. NULL if it has no keys */
    bool at_top;        /* it runs at the top of the repository, wherever it lies */
} wg_file_format;

const wg_file_format *wg_catalogue_format(const char *name);
/* The format of a file by its name, or NULL. Unless it is NULL, `folder` gets the one that the file is for.
 */
const wg_file_format *wg_catalogue_format_of(const char *path, char **folder);

typedef enum wg_tool_kind {
    WG_TOOL_PLAIN,       /* its operands are mere input */
    WG_TOOL_INERT,       /* not even its options name code */
    WG_TOOL_WRAPPER,     /* its operands are a command */
    WG_TOOL_INTERPRETER, /* its first operand is a script */
    WG_TOOL_EVAL,        /* each operand is a line of shell */
    WG_TOOL_PARTS,       /* its operand is a folder of programs */
    WG_TOOL_FIND,
    WG_TOOL_MAKE,
} wg_tool_kind;

typedef struct wg_tool {
    const char *names;
    wg_tool_kind kind;
    uint8_t skips;      /* operands that come before the command */
    bool clusters;      /* -ec means -e -c */
    const char *verbs;  /* the subcommands that make it this kind of tool, or NULL */
    const char *format; /* of its scripts; a wrapper runs a file with that format's extension itself */
    const char *config; /* the format of what it loads, where the name might not say */
    const char *valued; /* options whose value does not matter */
    const char *loads;  /* options whose value is a file of code or configuration */
    const char *runs;   /* options whose value is the program's text */
    const char *enters; /* options whose value is the folder to work in */
    const char *stops;  /* options after which it runs none of its operands */
} wg_tool;

/* Never NULL: an unknown program is WG_TOOL_PLAIN. */
const wg_tool *wg_catalogue_tool(const char *program);
/* The format of the scripts that a program runs, or NULL if it is no interpreter. */
const char *wg_catalogue_interpreter_format(const char *program);

typedef struct wg_rule_names {
    const char *rule; /* NULL ends the list */
    const char *names;
} wg_rule_names;

/* The programs that find a rule's `guard-if-run` files by themselves. */
const wg_rule_names *wg_catalogue_run_by(void);
/* Each path that the host reads from the home folder, one to an entry. */
const wg_rule_names *wg_catalogue_home(void);

/* "setting.folder" is the key `folder` of [names setting]. Asking for one that is not there is a bug. */
const char *wg_catalogue_names(const char *list);
/* Whether `text` matches a pattern of that list. */
bool wg_catalogue_names_match(const char *list, const char *text);
