/* What a trusted file would run. This reads one file or command; model.h follows the chain. */
#pragma once

#include "wg/policy.h"
#include "wg/tree.h"

#define WG_REFERENCE_DEPTH 256
#define WG_REFERENCE_LIMIT (32 * WG_MIB)
#define WG_REFERENCE_COUNT 50000 /* from one file */

#define WG_NODE_MODULES "node_modules"

typedef enum wg_reference_kind {
    WG_REFERENCE_FILE,     /* run or loaded, whether it exists yet or not */
    WG_REFERENCE_FOLDER,   /* anything in it may be run */
    WG_REFERENCE_SCRIPT,   /* `script` of the package.json at `target` */
    WG_REFERENCE_PACKAGES, /* installed packages, any of which may be loaded */
    WG_REFERENCE_SOURCE,   /* the command `script` runs the tests or the build of the project in `cwd` */
    WG_REFERENCE_MODULES,  /* a folder that Python searches before its own library */
    WG_REFERENCE_TOOL,     /* a tool that finds its own configuration; `target` is the name of its rule */
} wg_reference_kind;

/* What a program hands down to all that it runs. */
typedef struct wg_runtime {
    bool has_installed; /* node_modules/.bin comes first on PATH */
    /* Unless it is NULL, a tsconfig.json or its like redirects imports. It is the marked path of one that the
     * command names, or empty. */
    const char *aliases;
} wg_runtime;

/* In `target` and `cwd`, a star stands for any text within one name. */
typedef struct wg_reference {
    wg_reference_kind kind;
    const char *target; /* absolute, or relative to the tree's root; not normalized, symlinks unresolved */
    const char *format; /* how the target is read, or NULL to go by its name and first line */
    const char *cwd;    /* the tree path of the folder that it runs in */
    const char *script;
    const char *via; /* the key or the word that named it, for the chain; may be NULL */
    wg_runtime runtime;
} wg_reference;

typedef struct wg_referrer {
    const wg_policy *policy;
    wg_tree *tree;      /* each look at it makes that path a dependency, so look only where it decides */
    const char *path;   /* the file, under the name by which the host trusts it; NULL for a bare command */
    const char *format; /* as in wg_reference */
    const char *cwd;    /* NULL for the folder that a file of this name runs in */
    const char *script; /* read only this script of a package.json */
    void (*found)(void *data, const wg_reference *reference);
    /* Optional: the tree path that some match of a pattern leads to, or NULL. */
    char *(*first_match)(void *data, const char *pattern);
    void *data;
    wg_runtime runtime;
} wg_referrer;

/* Whether a file that is guarded by this name can name others. Costs no I/O. */
bool wg_references_possible(const wg_policy *policy, const char *path);
/* Whether a file that begins with `start` is of a kind that can name others. */
bool wg_references_possible_in(const wg_referrer *from, const wg_buf *start);
/* These report what a file or a shell command names. After reporting what they could, they return -E2BIG if
 * it passes a limit, and -EBADMSG if it does not parse. */
WG_MUST_USE int wg_references_in_file(const wg_referrer *from, const wg_buf *content);
WG_MUST_USE int wg_references_in_command(const wg_referrer *from, const char *command);

/* For a reviewer: adds each command that the file would run, in order, with padding squeezed out. */
void wg_references_commands(const char *path, const wg_buf *content, wg_strv *commands);
