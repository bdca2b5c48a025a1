/* Git's config files: read with git's own grammar, and changed key by key.
 *
 * libgit2 reads some files differently from git and follows includes by itself, so the gate cannot use it. */
#pragma once

#include "wg/policy.h"

#define WG_GITCONFIG_LIMIT (16 * WG_MIB)
#define WG_GITCONFIG_DEPTH 10

typedef struct wg_gitconfig_entry {
    char *key;        /* as `git config --list` prints it */
    char *section;    /* lower case */
    char *subsection; /* or NULL */
    char *name;       /* lower case */
    char *value;      /* NULL for a bare name, which means true */
    unsigned line;
    size_t begin, end; /* its bytes in the file, with the end of its line */
} wg_gitconfig_entry;

typedef struct wg_gitconfig {
    wg_gitconfig_entry *entries;
    size_t count;
} wg_gitconfig;

/* Appends the entries of `text`. Returns -EBADMSG where git would refuse the file, with the entries before
 * that line in `out`, and likewise past 100,000 entries. */
int wg_gitconfig_parse(const wg_buf *text, wg_gitconfig *out, wg_error *error);
void wg_gitconfig_clear(wg_gitconfig *config);

/* The last value of `key`, spelled as `git config --list` does; "true" for a bare name; or NULL. */
const char *wg_gitconfig_get(const wg_gitconfig *config, const char *key);

/* Whether the entry by itself runs nothing. URLs and pointers count if they are well formed: where they may
 * lead is for wg_gitconfig_judge() to say. */
bool wg_gitconfig_is_inert(const wg_policy *policy, const wg_gitconfig_entry *entry);
/* When git would run or obey a key that is not inert. It lives as long as the policy. */
const char *wg_gitconfig_why(const wg_policy *policy, const wg_gitconfig_entry *entry, int *danger);

/* Whether a remote with this URL makes the condition of an `includeIf` hold. */
bool wg_gitconfig_url_meets(const char *condition, const char *url);

/* For a value of `core.autocrlf` or `core.eol`, or NULL. */
bool wg_gitconfig_writes_crlf(const char *value);

/* What the value of a key names. */
typedef enum wg_gitconfig_reach {
    WG_REACH_NOTHING,
    WG_REACH_INCLUDE, /* a config file, relative to this one */
    WG_REACH_HOOKS,   /* a folder of hooks, relative to the worktree */
    WG_REACH_FOLDER,  /* another folder that git takes programs from */
    WG_REACH_COMMAND, /* a program or a shell command */
} wg_gitconfig_reach;

/* Says what an entry names, and in *target the path or command with git's prefixes expanded or removed. */
wg_gitconfig_reach wg_gitconfig_reaches(const wg_policy *policy, const wg_gitconfig_entry *entry,
                                        char **target);
/* Adds the absolute path of each system and global file that the host's git reads, existing or not. */
void wg_gitconfig_outer_files(wg_strv *paths);
/* Adds the entries that GIT_CONFIG_COUNT and GIT_CONFIG_PARAMETERS give. */
void wg_gitconfig_from_environment(wg_gitconfig *out);

/* What decides the effect of some keys. */
typedef enum wg_gitconfig_question {
    WG_IS_NEW_REPOSITORY, /* the agent made it, or is making it */
    WG_HAS_WORKTREE,
    WG_SPARSE_KEEPS_GUARDED, /* the patterns of its worktrees leave no guarded file out */
    WG_HAS_NO_GUARDED,       /* its worktrees have no guarded file */
} wg_gitconfig_question;

/* What the judge cannot know from the text. */
typedef struct wg_gitconfig_context {
    const wg_policy *policy;
    /* The entries of the host's other files for this repository (global, included), or NULL. */
    const wg_gitconfig *others;
    /* Asked about each new value that is a path or file:// URL (the latter without its scheme), and about
     * `core.worktree` and `submodule.*.gitdir`; `path` is NULL for the removal of one of those two. Returns
     * whether it is inert, and may set *respelled to the path that the host should get instead. */
    bool (*path_is_inert)(void *data, const wg_gitconfig_entry *entry, const char *path, char **respelled);
    /* Whether turning on `extensions.worktreeConfig` promotes only what is inert. */
    bool (*worktree_config_is_inert)(void *data);
    /* Whether the agent added this remote or submodule URL itself, and so may change or remove it. */
    bool (*url_is_agents)(void *data, const wg_gitconfig_entry *entry);
    void *data;
    /* Each of these two counts as "no" if it is NULL. */
    bool (*is_so)(void *data, wg_gitconfig_question question);
    /* Whether `core.hooksPath` names the same folder after as before, which is NULL for git's default. May
     * set *respelled as above. */
    bool (*are_same_hooks)(void *data, const char *before, const char *after, char **respelled);
    /* Whether a URL's path names a repository of the host's in the workspace, whose refs are judged. Only
     * with this are the keys kept private that would divert the host's `git pull`. */
    bool (*is_hosts_repository)(void *data, const char *path);
    bool (*is_hosts_branch)(void *data, const char *name); /* needed with the one above */
    bool asks_about_all;                                   /* those keys are held instead */
    bool is_of_linked_worktree; /* so the main config is judged without this file */
} wg_gitconfig_context;

/* One held key. A bare name shows as "true". */
typedef struct wg_gitconfig_change {
    char *key;
    wg_strv before, after; /* equal if only the order changed */
    const char *why;       /* when git would run or obey it; lives as long as the policy */
    int danger;
} wg_gitconfig_change;

typedef struct wg_gitconfig_split {
    wg_buf host; /* the host's text with the inert changes made, in our own serialisation */
    wg_gitconfig_change *held;
    size_t held_count;
    size_t private_count; /* of keys that are neither in `host` nor held */
    wg_strv urls;         /* "key\nvalue" for each URL that the inert changes add */
} wg_gitconfig_split;

/* Splits the agent's changes to the host's text into inert and held, treating the keys in `approved` (may be
 * NULL) as inert. Returns -EBADMSG if either text does not parse or is past a limit: the file is then held
 * whole. */
int wg_gitconfig_judge(const wg_gitconfig_context *context, const wg_buf *host, const wg_buf *agent,
                       const wg_strv *approved, wg_gitconfig_split *out, wg_error *error);
void wg_gitconfig_split_clear(wg_gitconfig_split *split);

/* Carries the agent's edits of `base` over to the host's newer text. Where both changed a key, `out` has the
 * agent's values and `conflicts` gets the key. Returns -EBADMSG if a text does not parse. */
int wg_gitconfig_rebase(const wg_buf *base, const wg_buf *agent, const wg_buf *host, wg_buf *out,
                        wg_strv *conflicts);
/* The agent's text with `keys` as the host has them. */
int wg_gitconfig_revert(const wg_buf *host, const wg_buf *agent, const wg_strv *keys, wg_buf *out);
