/* The state of one reading of one file or command, which all the scanners share.
 *
 * Scanners work on *marked* text, in which control bytes stand for what is not plain text. Whatever comes
 * from outside passes through wg_mark_text() or wg_mark_path() first, so it cannot forge a mark. */
#pragma once

#include "wg/catalogue.h"
#include "wg/document.h"
#include "wg/manifest.h"
#include "wg/map.h"
#include "wg/references.h"

#define WG_ROOT "\x01"              /* the workspace, at the start of a path */
#define WG_UNKNOWN "\x02"           /* a value that is known only at run time */
#define WG_ESCAPE "\x03"            /* two hex digits follow */
#define WG_ARGUMENTS WG_UNKNOWN "@" /* what a script or a function was called with */

#define WG_JAVASCRIPT_FILES "*.js *.cjs *.mjs *.jsx *.ts *.cts *.mts *.tsx"

/* Bytes scanned or copied, over all passes. Each look at the tree counts as WG_LOOK_COST. */
#define WG_READER_BUDGET (256 * WG_MIB)
#define WG_LOOK_COST (2 * WG_KIB)
#define WG_READER_NESTING 100

/* The places where a script may be in more than one folder. It is read once more for each. */
typedef struct wg_forks {
    wg_strv choices;    /* a place, a newline and a folder, in the order found */
    wg_map known;       /* the same, for look-up */
    const char *chosen; /* the one that this pass takes, or NULL */
} wg_forks;

typedef struct wg_reader {
    const wg_referrer *from;
    wg_strv *commands; /* if set, commands are listed here and nothing is followed */
    char *self;        /* the file's marked path, or NULL */
    char *home;        /* the folder that the reading started in */
    char *cwd;
    const char *via; /* the key that is being read, or NULL */
    wg_map variables, wrappers, seen;
    wg_strv printed;  /* the files that substitutions have read with cat */
    wg_map functions; /* name -> body */
    wg_forks *forks;  /* of the script that is being read, or NULL */
    size_t spent, nesting;
    const char *sourced; /* the path of the file that `source` is reading, or NULL */
    bool runs_installed; /* the commands have node_modules/.bin first on their PATH */
    bool has_commands;   /* the strings of the module that is being imported are commands */
    char *aliases;       /* as in wg_runtime */
    wg_map known_aliases;
    bool incomplete; /* something did not parse, or passed a limit */
    bool exceeded;   /* it was a limit */
} wg_reader;

/* The words of a command, or the rest of them. */
typedef struct wg_args {
    char *const *items;
    size_t count;
} wg_args;

/* reader.c. All paths here are marked, and relative ones start from `cwd`. */
char *wg_mark_text(const char *text);
char *wg_mark_path(const char *path);    /* a tree path or an absolute one */
char *wg_mark_pattern(const char *path); /* likewise, but its stars stay stars */
char *wg_unmark(const char *marked);
char *wg_marked_parent(const char *path);
/* Cuts a folder down to its parent. Returns false at the workspace, and outside it. */
bool wg_marked_go_up(char *folder);
/* How much of an absolute path is known for sure. */
size_t wg_marked_known(const char *path);
/* The text as a pattern, with a star for whatever is not known. */
char *wg_marked_pattern(const char *text, size_t length);

void wg_reader_start(wg_reader *reader, const wg_referrer *from, const char *cwd);
void wg_reader_clear(wg_reader *reader);
void wg_reader_exceed(wg_reader *reader);
/* These return false, and make the reading incomplete, past the budget or the depth. */
bool wg_reader_spend(wg_reader *reader, size_t bytes);
bool wg_reader_descend(wg_reader *reader);
bool wg_reader_is_strict(const wg_reader *reader);

char *wg_reader_absolute(wg_reader *reader, const char *path);
/* `path` as the model wants it, with a star for each piece of a name that is not known. NULL if it is not
 * known where it starts, or if it cannot be a path. */
char *wg_reader_pattern(wg_reader *reader, const char *path);
/* Stays where it is if `folder` is unknown. It may be a glob. */
void wg_reader_chdir(wg_reader *reader, const char *folder);
/* The mode of what `path` leads to in the tree, or 0. Through a glob, any one match answers. */
mode_t wg_reader_mode(wg_reader *reader, const char *path);
/* `path` with its symlinks resolved. */
char *wg_reader_realpath(wg_reader *reader, const char *path);
/* The marked text of a small file of the tree, or NULL. */
char *wg_reader_load(wg_reader *reader, const char *path);
void wg_reader_document(wg_reader *reader, const char *path, const char *syntax, wg_document *out);
/* Adds the marked names in a folder of the tree. */
void wg_reader_entries(wg_reader *reader, const char *folder, wg_strv *names);
/* The nearest folder from `cwd` upwards that has `name`, or else the workspace. */
char *wg_reader_find_up(wg_reader *reader, const char *name);

/* report.c. A file whose name is a glob or is not known is reported as its folder, or as a pattern. */
void wg_reader_file(wg_reader *reader, const char *path, const char *format);
/* Reports only the files that match, where wg_reader_file() would take their whole folder. */
void wg_reader_matches(wg_reader *reader, const char *pattern, const char *format);
void wg_reader_folder(wg_reader *reader, const char *path);
void wg_reader_script(wg_reader *reader, const char *folder, const char *script);
/* Asks a file other than a package.json. `request` is one of wg/manifest.h. */
void wg_reader_request(wg_reader *reader, const char *path, const char *request);
void wg_reader_packages(wg_reader *reader, const char *path);
/* Reports a command that runs the source in `cwd`. */
void wg_reader_source(wg_reader *reader, const char *command);
/* Python runs with `cwd` first in its search for modules. */
void wg_reader_modules(wg_reader *reader);
/* `program` is run, and may load its configuration by itself. It may have a folder, or an @version. */
void wg_reader_tool(wg_reader *reader, const char *program);
/* Lists one command for the reviewer, if that is what this reading is for. */
void wg_reader_list(wg_reader *reader, const char *marked, size_t length);

/* Puts `cwd` back when the scope ends. */
typedef struct wg_saved_cwd {
    wg_reader *reader;
    char *cwd;
} wg_saved_cwd;
void wg_saved_cwd_clear(wg_saved_cwd *saved);
#define WG_KEEP_CWD(reader)                                                                                  \
    __attribute__((unused)) wg_auto(wg_saved_cwd) kept_ = {(reader), wg_strdup((reader)->cwd)}

/* shell.c: follows a whole script, or a piece of shell within the current one. */
void wg_follow_shell(wg_reader *reader, const char *text);
void wg_follow_inline(wg_reader *reader, const char *text);

/* command.c */
void wg_follow_command(wg_reader *reader, wg_args args);
/* A name with no slash in it is PATH's business. */
void wg_follow_program(wg_reader *reader, const char *path);
void wg_follow_variable(wg_reader *reader, const char *name, const char *value);

/* packages.c: npm and its kin. Returns false if `args` is another program's. */
bool wg_follow_package_manager(wg_reader *reader, wg_args args);
void wg_follow_package_script(wg_reader *reader, const char *script);
/* As that, where the `arguments` are added to the script's line. They travel as a request: WG_WITH_ARGUMENTS,
 * the script's name, a newline, and the words as shell. */
#define WG_WITH_ARGUMENTS "arguments "
void wg_follow_package_call(wg_reader *reader, const char *script, wg_args arguments);
/* Adds the words as shell that stands for them in any folder. Returns whether they can name anything. */
bool wg_quote_arguments(wg_reader *reader, wg_args arguments, wg_buf *line);
/* A script that seems to call itself, as "pnpm -r lint --fix" does, adds its words only once. So this returns
 * the arguments of the call that is being read, if `line` only repeats some of them around those. */
const char *wg_arguments_once(const wg_reader *reader, const char *line);

/* installed.c. Something runs with the node_modules of `cwd` and of the folders above it. */
void wg_follow_installed(wg_reader *reader);
/* From here on, node_modules/.bin comes first on PATH, as it does for a script of a package.json. */
void wg_follow_script_path(wg_reader *reader);
/* `name` is looked up on that PATH. */
void wg_follow_lookup(wg_reader *reader, const char *name);
void wg_follow_yarn_files(wg_reader *reader);
/* Reports the program of this name in node_modules/.bin, if it is one of the workspace's own packages. */
void wg_follow_installed_program(wg_reader *reader, const char *name);
/* An import of a package, by a file in `folder`. */
void wg_follow_package(wg_reader *reader, const char *folder, const char *specifier);
/* As that, for a string of a configuration, if it is named as shared settings and plugins are. */
void wg_follow_extension(wg_reader *reader, const char *folder, const char *text);
/* Asks each package.json from `folder` upwards for `name`. `kind` is a request of wg/manifest.h. */
void wg_follow_manifests(wg_reader *reader, const char *folder, const char *kind, const char *name);
/* Follows the answer, when the file that is being read is one of those. */
void wg_follow_manifest_targets(wg_reader *reader, json_object *manifest, const char *request);

/* aliased.c. If the command redirects imports, sets `aliases`. */
void wg_follow_runtime(wg_reader *reader, wg_args args);
/* Follows what the aliases make of an import by a file in `folder`. */
void wg_follow_aliased(wg_reader *reader, const char *folder, const char *specifier);
void wg_aliases_free(void *value);

/* backend.c. The Python project around `cwd` is built, and then its pyproject.toml is read. */
void wg_follow_python_build(wg_reader *reader);
void wg_follow_python_project(wg_reader *reader, json_object *project);

/* tasks.c. `runner` is a program, with a comma and its subcommand if it has one. `call` is a task and
 * its arguments. */
void wg_follow_task(wg_reader *reader, const char *runner, wg_args call);
/* Follows the answer to a WG_MANIFEST_TASK, when the file that is being read is the one that was asked. */
void wg_follow_task_definition(wg_reader *reader, json_object *root, const char *request);

/* calls.c: `arguments` is the text after the name of a function that is called. */
void wg_follow_call(wg_reader *reader, const char *function, const char *arguments);

/* direnv.c: returns false if `args` is none of direnv's functions. */
bool wg_follow_direnv(wg_reader *reader, wg_args args);

/* hooks.c. Follows the hooks that the command would give git. */
void wg_follow_hook_installer(wg_reader *reader, wg_args args);
/* Calls `follow` in each folder where lint-staged or its like may run a line of its settings. */
void wg_follow_hook_line(wg_reader *reader, const char *line, void (*follow)(wg_reader *, const char *));

/* imports.c. Where the string that starts at `at` ends: at its quote, or where the line or the text does. */
const char *wg_string_end(const char *at);
void wg_follow_js_module(wg_reader *reader, const char *path);
void wg_follow_python_module(wg_reader *reader, const char *module);
/* Imports a module from `cwd`, which is searched before the library. */
void wg_follow_python_import(wg_reader *reader, const char *module);
void wg_follow_javascript(wg_reader *reader, const char *folder, const char *text);
/* As that, for a configuration in which a string may be a module's path, or else a line of shell. */
void wg_follow_javascript_strings(wg_reader *reader, const char *folder, const char *text, bool commands);
/* Absolute imports start from `cwd`, which here stands for the folder of the main script. */
void wg_follow_python(wg_reader *reader, const char *folder, const char *text);

/* make.c. The format is "make" and then the goals, such as "make lint test". WG_DEFAULT_GOAL is the first
 * target. With no goal at all, only the includes are followed. */
#define WG_DEFAULT_GOAL ".DEFAULT_GOAL"
void wg_follow_make(wg_reader *reader, wg_args args);
void wg_follow_makefile(wg_reader *reader, const char *text, const char *format);

/* lines.c */
void wg_follow_startup(wg_reader *reader, const char *text);
void wg_follow_instructions(wg_reader *reader, const char *text);
void wg_follow_pth(wg_reader *reader, const char *text);
void wg_list_lines(wg_reader *reader, const char *text);

static inline wg_args wg_args_of(const wg_strv *words) {
    return (wg_args){words->items, words->count};
}

static inline wg_args wg_args_from(wg_args args, size_t first) {
    return first < args.count ? (wg_args){args.items + first, args.count - first} : (wg_args){0};
}

/* The word at `index`, or "". */
static inline const char *wg_arg(wg_args args, size_t index) {
    return index < args.count ? args.items[index] : "";
}
