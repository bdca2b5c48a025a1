/* What a trusted file would run. This reads one file or command; model.h follows the chain. */
#pragma once

#include "wg/policy.h"
#include "wg/tree.h"

#define WG_REFERENCE_DEPTH 8
#define WG_REFERENCE_LIMIT (4 * WG_MIB)
#define WG_REFERENCE_COUNT 4096 /* from one file */

typedef enum wg_reference_kind {
    WG_REFERENCE_FILE,   /* run or loaded, whether it exists yet or not */
    WG_REFERENCE_FOLDER, /* anything in it may be run */
    WG_REFERENCE_SCRIPT, /* `script` of the package.json at `target` */
} wg_reference_kind;

typedef struct wg_reference {
    wg_reference_kind kind;
    const char *target; /* absolute, or relative to the tree's root; not normalized, symlinks unresolved */
    const char *format; /* how the target is read, or NULL to go by its name and first line */
    const char *cwd;    /* the tree path of the folder that it runs in */
    const char *script;
    const char *via; /* the key or the word that named it, for the chain; may be NULL */
} wg_reference;

typedef struct wg_referrer {
    const wg_policy *policy;
    wg_tree *tree;      /* each look at it makes that path a dependency, so look only where it decides */
    const char *path;   /* the file, under the name by which the host trusts it; NULL for a bare command */
    const char *format; /* as in wg_reference */
    const char *cwd;    /* NULL for the folder that a file of this name runs in */
    const char *script; /* read only this script of a package.json */
    void (*found)(void *data, const wg_reference *reference);
    void *data;
} wg_referrer;

/* Whether a file that is guarded by this name can name others. Costs no I/O. */
bool wg_references_possible(const wg_policy *policy, const char *path);
/* Reports what `content` names. Returns -EBADMSG, after reporting what it could, if it does not parse. */
int wg_references_in_file(const wg_referrer *from, const wg_buf *content);
/* Reports what a shell command names. */
void wg_references_in_command(const wg_referrer *from, const char *command);

/* For a reviewer: adds each command that the file would run, in order, with padding squeezed out. */
void wg_references_commands(const char *path, const wg_buf *content, wg_strv *commands);
