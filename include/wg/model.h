/* What a tree makes the host trust: the policy's names, and all that follows from content.
 *
 * A *trust source* is a path that can make others trusted: a repository, an environment, a guarded symlink, a
 * file that names programs. Reading a trust source yields *trusted paths*. The model notes each path that it
 * looked at on the way, so a change re-reads only the trust sources that it can affect, and classifying costs
 * no I/O.
 *
 * A reading that meets an error or a limit keeps the trusted paths of the one before it.
 *
 * Threads may classify at once; changes need the model to themselves. */
#pragma once

#include "wg/gitconfig.h"
#include "wg/gitdir.h"
#include "wg/map.h"

typedef struct wg_model wg_model;

/* The numbers are stored, so a new role comes last. */
typedef enum wg_role {
    WG_ROLE_GITDIR,      /* the allowlist applies within */
    WG_ROLE_ENVIRONMENT, /* guarded whole, as one item */
    WG_ROLE_PROGRAM,     /* a file or a folder that something trusted runs */
    WG_ROLE_CONFIG,      /* judged as git config */
    WG_ROLE_SCRIPT,      /* a package.json whose script `detail` is run */
    WG_ROLE_ALIAS,       /* a symlink's target, trusted as if it stood at `detail` */
    WG_ROLE_WAY,         /* on the way to another trusted path, so a symlink here is guarded */
    WG_ROLE_ESCAPE,      /* a relative pointer of git's that leads out of the tree */
    WG_ROLE_BYTECODE,    /* the __pycache__ beside a trusted script */
    WG_ROLE_PACKAGES,    /* as an environment, but with private caches, and its symlinks guard nothing */
    WG_ROLE_SOURCE,      /* a project whose tests or build the command `detail` runs; it guards nothing */
    WG_ROLE_TOOL,    /* on the root: the tool of the rule `detail` is run, so its `guard-if-run` applies */
    WG_ROLE_MODULES, /* Python searches this folder before its own library */
    WG_ROLE_SECRET,  /* a file that the host reads as the secret `detail` */
} wg_role;

typedef struct wg_trusted {
    char *path;
    char *pattern; /* if set, it stands for what matches this beneath `path`: folders if it ends in "/" */
    wg_role role;
    const wg_rule *rule;
    char *detail;  /* for a gitdir, its worktree or NULL; for config, its gitdir or NULL */
    wg_strv chain; /* how the host gets here: "~/.gitconfig", "include.path", "conf/a.inc" */
} wg_trusted;

/* `trusted` is valid until the model changes. */
typedef struct wg_classification {
    wg_class class;
    const wg_rule *rule;       /* may be NULL for WG_PLAIN */
    const wg_trusted *trusted; /* the one that decided, or NULL if the name did */
    const char *judge;         /* see judge.h; NULL for git's files */
    wg_gitfile git;
    size_t gitdir; /* if `in_gitdir`, the length of the gitdir's path */
    size_t root;   /* the length of the leading part of the path that the guard covers */
    size_t group;  /* the length of the leading part that is reviewed as one item, or 0 */
    bool frozen;   /* the state of a worktree that lies outside: not the agent's to change at all */
    bool unless_tracked;
    bool in_gitdir; /* `git` follows from the path's place in a gitdir, and not from an alias or an include */
} wg_classification;

/* The policy and the tree must outlive the model. It starts with what git's global config, the home
 * folder and PATH reach. */
wg_model *wg_model_new(const wg_policy *policy, wg_tree *tree);
/* A model of a tree that differs from that of `base` in a few paths. It has all the trusted paths of `base`,
 * which must outlive it, and reads only the trust sources that wg_model_update() shows to be affected. */
wg_model *wg_model_new_over(const wg_model *base, wg_tree *tree);
void wg_model_free(wg_model *model);
WG_DEFINE_AUTOPTR(wg_model)

/* Takes in `path` and all that is beneath it; "" reads the whole tree. */
void wg_model_scan(wg_model *model, const char *path);
/* Takes in a change to `path` alone. `type` is its S_IFMT bits now, as wg_tree_type() gives them. */
void wg_model_update(wg_model *model, const char *path, int type);
/* The error, such as -EMFILE, that kept a trust source from being read, or 0. While there is one, any path
 * may be trusted for all that the model knows. */
WG_MUST_USE int wg_model_error(const wg_model *model);
/* Reads those trust sources again. */
void wg_model_retry(wg_model *model);
/* A sentence on an error or a limit that cut short a reading of this model itself, or NULL. */
const char *wg_model_gap(const wg_model *model);

/* The trusted paths that only earlier readings found, as text for the next model of this tree; or NULL. */
char *wg_model_save_inherited(const wg_model *model);
/* Grows whenever that may have changed. */
uint64_t wg_model_inheritance(const wg_model *model);
/* Gives them back to the trust sources whose reading is still cut short. */
void wg_model_restore_inherited(wg_model *model, const char *text);

/* As wg_model_update(), for a path at which the tree does not differ from the base's. */
void wg_model_follow_base(wg_model *model, const char *path);
/* wg_model_scan() in two halves, for a caller that walks the tree itself: what was known of all within `path`
 * is read again, and then each entry that may be a trust source wants wg_model_take_in(). */
void wg_model_take_in(wg_model *model, const char *path, mode_t type);
void wg_model_recheck(wg_model *model, const char *path);
/* Reads again the trust sources that lie in the tree or depend on a path in it. wg_model_recheck() of ""
 * reads the others too. */
void wg_model_recheck_inside(wg_model *model);
typedef struct wg_model_cursor {
    wg_buf folder; /* of the last entry; clear it after the walk */
    bool may_be_guarded;
} wg_model_cursor;
bool wg_model_may_be_trust_source(const wg_policy *policy, wg_model_cursor *cursor, const char *path,
                                  mode_t type);
/* Whether a change to `path` can change what else is trusted. `is_new` if it appears or goes. No I/O. */
bool wg_model_is_affected(const wg_model *model, const char *path, mode_t type, bool is_new);
/* Whether a trust source of this model itself, not of its base, depends on `path`. */
bool wg_model_has_read(const wg_model *model, const char *path);
/* Calls `visit` with one absolute path in each folder outside the tree in which something was looked at. Pass
 * what changes there to wg_model_update(). */
void wg_model_each_outside(const wg_model *model, void (*visit)(void *data, const char *path), void *data);
/* Adds all that was looked at outside the tree. Each value is a bool: whether it was listed, as a folder. */
void wg_model_list_outside(const wg_model *model, wg_map *paths);
/* Whether any of those is at or beneath this absolute path. */
bool wg_model_reads_outside(const wg_model *model, const char *path);

/* Grows whenever the trusted paths change. */
uint64_t wg_model_generation(const wg_model *model);

/* How a change to something of this `type` at `path` is treated. */
wg_classification wg_model_classify(const wg_model *model, const char *path, mode_t type);

/* Calls `visit` for each trusted path that is no pattern, in the order of their paths. */
void wg_model_each_trusted(const wg_model *model, void (*visit)(void *data, const wg_trusted *trusted),
                           void *data);
/* Adds the scripts of the package.json at `path` that trusted files call. */
void wg_model_scripts(const wg_model *model, const char *path, wg_strv *scripts);
/* Adds the names of the rules whose tools trusted files run. */
void wg_model_tools(const wg_model *model, wg_strv *rules);
/* Adds a sentence for each thing that could not be followed: a cycle, a dangling pointer, a broken file. With
 * `only_gaps`, it leaves out those that cannot leave a file unguarded. */
void wg_model_problems(const wg_model *model, bool only_gaps, wg_strv *problems);
/* Calls `visit` once for each command and chain by which a trusted file runs tests or a build, with a
 * sentence that says so. */
void wg_model_each_source_run(const wg_model *model,
                              void (*visit)(void *data, const wg_trusted *trusted, const char *sentence),
                              void *data);
/* Adds the entries of all config that applies to `gitdir` (NULL for none), but for the file at `path`. */
WG_MUST_USE int wg_model_other_config(const wg_model *model, const char *gitdir, const char *path,
                                      wg_gitconfig *out);
/* The part of `path` within the innermost gitdir that holds it, or NULL. */
const char *wg_model_in_gitdir(const wg_model *model, const char *path);
/* For a path in a linked worktree, the same one in the main worktree; or NULL. It goes by the gitdirs, not by
 * the worktree's `.git`: removing a worktree may take that file first. */
char *wg_model_main_twin(const wg_model *model, const char *path);
/* Adds the same path in each other worktree of its repository that lies in the tree. */
void wg_model_twins(const wg_model *model, const char *path, wg_strv *twins);
/* How exactly `path` is trusted in this role, or NULL. */
const wg_trusted *wg_model_trusted(const wg_model *model, const char *path, wg_role role);
/* The length of the leading part of `path` that the pattern matches, or 0. A tool's record holds
 * anywhere. */
size_t wg_trusted_covers(const wg_trusted *trusted, const char *path, mode_t type);

/* Whether it is that of a gitdir's allowlist, on a file in its usual place. */
bool wg_classification_is_in_gitdir(const wg_classification *classification);
/* The tree path of the gitdir that its git file belongs to, or NULL. */
char *wg_classification_gitdir(const wg_classification *classification, const char *path);
/* The rest of `path` within that gitdir. */
const char *wg_classification_inner_path(const wg_classification *classification, const char *path);
bool wg_classification_is_environment(const wg_classification *classification);
/* Whether the path lies among installed packages that a trusted file runs. Their folder ends at `root`. */
bool wg_classification_is_packages(const wg_classification *classification);
/* False for an environment's many files, and for git's own, whose meaning changes with the repository. */
bool wg_classification_is_worth_remembering(const wg_classification *classification);
/* The stricter of two classifications of one path; the first if they are equally strict. */
wg_classification wg_classification_stricter(wg_classification a, wg_classification b);

/* What `base` would become in the `proposed` tree, which differs at the `changed` paths. It reads only the
 * trust sources that they affect, and drops none of the trusted paths of `base`, which must outlive it. */
wg_model *wg_model_propose(const wg_model *base, wg_tree *proposed, const wg_strv *changed);

/* Calls `visit` for each trusted path of a proposal that its base lacks, until that returns false. Returns
 * whether it never did. */
bool wg_model_each_newly_trusted(const wg_model *proposal,
                                 bool (*visit)(void *data, const wg_trusted *trusted), void *data);

/* Calls `visit` for each file and symlink that a proposal trusts more than its base does, until that returns
 * false. Then it returns -ECANCELED; another error means that there may be more than `visit` was shown. */
typedef bool (*wg_promoted_fn)(void *data, const char *path, mode_t type,
                               const wg_classification *classification);
WG_MUST_USE int wg_model_each_promoted(const wg_model *proposal, wg_promoted_fn visit, void *data);

/* Whether a symlink at `path` with this `target` leads, or could be made to lead, out of the tree and not
 * into a system folder. */
bool wg_symlink_escapes(const wg_policy *policy, wg_tree *tree, const char *path, const char *target);
