/* Inside a gitdir, known data passes and all else is held. */
#pragma once

#include "wg/catalogue.h"
#include "wg/policy.h"
#include "wg/tree.h"

#define WG_GITDIR_INDEX_LIMIT (512 * WG_MIB)

typedef enum wg_gitfile {
    WG_GITFILE_NONE,     /* not in a gitdir */
    WG_GITFILE_DATA,     /* passes */
    WG_GITFILE_LOCK,     /* passes, but the host's own are out of reach */
    WG_GITFILE_UNKNOWN,  /* held */
    WG_GITFILE_HOOK,     /* held, but for git-lfs's stock hooks */
    WG_GITFILE_SAMPLE,   /* private unless it equals the template's */
    WG_GITFILE_CONFIG,   /* see gitconfig.h */
    WG_GITFILE_POINTER,  /* commondir, gitdir, objects/info/alternates, and a `.git` file: see pointer.h */
    WG_GITFILE_NESTED,   /* beneath modules/ or worktrees/: the gitdir there decides */
    WG_GITFILE_CHECKOUT, /* info/attributes and info/sparse-checkout: see checkout.h */
    WG_GITFILE_INDEX,
    WG_GITFILE_REF,      /* HEAD, *_HEAD, a loose ref */
    WG_GITFILE_REF_LIST, /* packed-refs, a reftable, update-refs, and others that name refs */
    WG_GITFILE_TODO,     /* absent on the host while held */
    WG_GITFILE_OPTIONS,  /* of a rebase, a cherry-pick or `am` */
    WG_GITFILE_RERERE,   /* private unless empty */
    /* From here on, all are DATA under `history = report`. */
    WG_GITFILE_REFLOG,
    WG_GITFILE_COMMITS, /* `shallow`, and where a rebase, a cherry-pick or a bisection starts and ends */
    WG_GITFILE_PATCH,   /* private: what `git am` has yet to apply, and recorded resolutions */
    WG_GITFILE_OBJECT,  /* a loose object, one of git-lfs's, a pack or its index: see verify.h */
    WG_GITFILE_DERIVED, /* private: what git works out from objects and then believes, as a commit-graph */
} wg_gitfile;

/* Classifies a regular file by its path within the gitdir. Guards fold case; what passes matches exactly. */
wg_gitfile wg_gitdir_classify(const char *path);
/* The rule that a reviewer is shown for this kind. git.ini also has "git-repository", for a folder's becoming
 * or ceasing to be one, and "git-command", for a file that a configured command names. */
const wg_rule *wg_gitdir_rule(const wg_policy *policy, wg_gitfile kind);
/* Whether host and agent race for this file or folder, so that nothing about it may be cached. */
bool wg_gitdir_is_volatile(const char *path);
/* Whether git deletes the refs' old files once it has written this one. Holding it would then lose the host's
 * branches, so it is refused instead. */
bool wg_gitdir_replaces_refs(wg_gitfile kind, const char *path);

/* Whether git applies the stash in this file or ref unasked, at the end of a merge or a rebase. */
bool wg_gitdir_is_autostash(const char *path);

typedef struct wg_gitdir_case {
    const wg_policy *policy;
    wg_tree *tree;        /* for the files beside it: the object format, a shared index */
    const char *gitdir;   /* a tree path */
    const char *path;     /* within the gitdir */
    const wg_buf *before; /* the host's bytes, or NULL if it has no such file; always NULL for an index */
    const wg_buf *after;
    /* The host's tree, never a view with held files in it. With it, `git gc` may pack the host's own replace
     * refs. May be NULL. */
    wg_tree *host;
} wg_gitdir_case;

/* Judges new content for a hook, a sample, or any kind from WG_GITFILE_INDEX on. If it is not inert, `reason`
 * says why. */
bool wg_gitdir_is_inert(wg_gitfile kind, const wg_gitdir_case *change, wg_buf *reason);

typedef enum wg_tracked {
    WG_TRACKED_NO,
    WG_TRACKED_SAME,    /* the agent can read these very bytes from git */
    WG_TRACKED_CHANGED, /* git tracks another version */
} wg_tracked;

/* How the repository with this `gitdir` and `worktree` knows the file at `path`, whose bytes are `content`.
 * All three are tree paths. For WG_TRACKED_CHANGED, `version` gets the index's bytes where they can be read.
 */
wg_tracked wg_gitdir_tracks(wg_tree *tree, const char *gitdir, const char *worktree, const char *path,
                            const wg_buf *content, wg_buf *version);

/* Every hook that git runs. */
#define WG_HOOK_NAMES (wg_catalogue_format("hook")->paths)
