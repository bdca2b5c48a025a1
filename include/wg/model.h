/* What a tree makes the host trust: the policy's names, and all that follows from content.
 *
 * A *seed* is a path that can make others trusted: a repository, an environment, a guarded symlink, a file
 * that names programs. Reading a seed yields *claims*. The model notes each path that it looked at on the
 * way, so a change re-reads only the seeds that it can affect, and classifying costs no I/O.
 *
 * Threads may classify at once; changes need the model to themselves. */
#pragma once

#include "wg/gitconfig.h"
#include "wg/gitdir.h"
#include "wg/map.h"

typedef struct wg_model wg_model;

typedef enum wg_role {
    WG_ROLE_GITDIR,      /* the allowlist applies within */
    WG_ROLE_ENVIRONMENT, /* guarded whole, as one item */
    WG_ROLE_PROGRAM,     /* a file or a folder that something trusted runs */
    WG_ROLE_CONFIG,      /* judged as git config */
    WG_ROLE_SCRIPT,      /* a package.json whose script `detail` is run */
    WG_ROLE_ALIAS,       /* a symlink's target, trusted as if it stood at `detail` */
    WG_ROLE_WAY,         /* on the way to another claim, so a symlink here is guarded */
    WG_ROLE_ESCAPE,      /* a relative pointer of git's that leads out of the tree */
} wg_role;

typedef struct wg_claim {
    char *path;
    wg_role role;
    const wg_rule *rule;
    char *detail;  /* for a gitdir, its worktree or NULL; for config, its gitdir or NULL */
    wg_strv chain; /* how the host gets here: "~/.gitconfig", "include.path", "conf/a.inc" */
} wg_claim;

/* Valid until the model changes. */
typedef struct wg_verdict {
    wg_class class;
    const wg_rule *rule;   /* may be NULL for WG_PLAIN */
    const wg_claim *claim; /* the one that decided, or NULL if the name did */
    const char *judge;     /* see judge.h; NULL for git's files */
    wg_gitfile git;
    size_t gitdir; /* unless `git` is NONE or an alias or include decided: the length of the gitdir's path */
    size_t root;   /* the length of the leading part of the path that the guard covers */
    size_t group;  /* the length of the leading part that is reviewed as one item, or 0 */
    bool grouped;  /* `group` counts even if it is 0: the whole tree is an environment */
    bool unless_tracked;
} wg_verdict;

/* The policy and the tree must outlive the model. It starts with what git's global config reaches. */
wg_model *wg_model_new(const wg_policy *policy, wg_tree *tree);
void wg_model_free(wg_model *model);
WG_DEFINE_AUTOPTR(wg_model)

/* Takes in `path` and all that is beneath it; "" reads the whole tree. */
void wg_model_scan(wg_model *model, const char *path);
/* Takes in a change to `path` alone. `type` is its S_IFMT bits now, or 0 if it is gone. */
void wg_model_update(wg_model *model, const char *path, mode_t type);

/* How a change to something of this `type` at `path` is treated. */
wg_verdict wg_model_classify(const wg_model *model, const char *path, mode_t type);

/* Calls `visit` for each claim, in the order of their paths. */
void wg_model_each_claim(const wg_model *model, void (*visit)(void *data, const wg_claim *claim), void *data);
/* Adds the scripts of the package.json at `path` that trusted files call. */
void wg_model_scripts(const wg_model *model, const char *path, wg_strv *scripts);
/* Adds a sentence for each thing that could not be followed: a cycle, a dangling pointer, a broken file. */
void wg_model_problems(const wg_model *model, wg_strv *problems);
