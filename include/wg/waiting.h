/* Objects are harmless until something names them. So a ref, an index, a reflog or any other file of a gitdir
 * that names objects is judged by the guarded content that it would bring, and waits until that is approved.
 *
 * Judging reads objects, which may take long, so it has two steps. wg_history_read() works out an answer with
 * the workspace unlocked, and wg_history_answer() finds it again under any lock. All that the host's own
 * names reach is clean: either the host made it, or it has passed here. */
#pragma once

#include "wg/hash.h"
#include "wg/model.h"
#include "wg/objects.h"
#include "wg/reftable.h"

typedef struct wg_history wg_history;

/* What the history needs of the workspace above it. */
typedef struct wg_history_setup {
    const wg_policy *policy;
    wg_disk *host;
    const char *store; /* its folder */
    int store_dir;
    bool refuses; /* nothing ever waits, so no object need be kept */
    /* The rest is used only between these two, which take the workspace's shared lock. */
    void (*lock)(void *data);
    void (*unlock)(void *data);
    const wg_model *host_model, *view_model;
    /* `content` is "" for a deletion, a submodule, or a blob that is too large. */
    bool (*is_approved)(void *data, const char *path, const wg_version *version, const wg_digest *content);
    bool (*is_agents)(void *data, const char *gitdir);
    void *data;
} wg_history_setup;

wg_history *wg_history_new(const wg_history_setup *setup);
void wg_history_free(wg_history *history);

/* A file that names objects, as the agent would have it. */
typedef struct wg_name_file {
    const char *path;   /* a tree path */
    const char *gitdir; /* that it lies in */
    wg_gitfile kind;
    const wg_buf *text;   /* for a reftable's list that waits, that of its wg_stack */
    const wg_buf *before; /* what of it is known to be clean; NULL for the host's file */
    const wg_buf *log;    /* for refs/stash: its reflog, which holds the older stashes */
} wg_name_file;

/* One version of a guarded file that the host neither has nor approved. */
typedef struct wg_carried {
    char *gitdir;   /* of the repository whose objects hold it */
    char *inner;    /* its path there */
    wg_strv places; /* its tree path in each worktree, the main one first */
    wg_version version;
    wg_digest content;
    wg_oid commit; /* that brings it, or "" if it is only staged */
    const wg_rule *rule;
    char *reason; /* or NULL */
} wg_carried;

typedef enum wg_answer_state {
    WG_NAMES_CLEAN,
    WG_NAMES_WAIT,
    WG_NAMES_UNREADABLE,
} wg_answer_state;

typedef struct wg_waiting_commit {
    char *gitdir;
    wg_oid id;
} wg_waiting_commit;

/* It never changes, and may be shared. */
typedef struct wg_answer {
    wg_answer_state state;
    char *reason;               /* unless it is clean */
    wg_map carried;             /* "TREE PATH//MODE ID" -> wg_carried */
    wg_map held;                /* the IDs in the file that are not clean; for an index, the paths */
    wg_map counts;              /* for some of those IDs, a size_t: how many of the commits it reaches */
    wg_waiting_commit *commits; /* each after those that it points at, in submodules too */
    size_t commit_count;
    wg_strv gitlinks; /* the paths at which they change a submodule */
    wg_buf spelled;   /* if the text abbreviates IDs: the text with whole ones, which is what the host gets */
    int64_t fresh_until; /* reading again before this time would take too large a share of it */
    _Atomic int users;
} wg_answer;

void wg_answer_free(wg_answer *answer);
WG_DEFINE_AUTOPTR(wg_answer)

/* Under any lock: the answer on just this text, or NULL if it has yet to be read. */
wg_answer *wg_history_answer(wg_history *history, const wg_name_file *file);
/* Under any lock: the file has been published or dropped, so its answers are of no more use. */
void wg_history_forget(wg_history *history, const char *path);
/* Under the exclusive lock, around each change of the agent's to the host's `inner` file of a gitdir.
 * These remember what the host itself had made of its branches and their upstreams. */
void wg_history_before_change(wg_history *history, const char *gitdir, const char *inner);
void wg_history_after_change(wg_history *history, const char *gitdir, const char *inner);
/* Under any lock: whether wg_history_read_fetched() has found that the host's own `git pull` would make just
 * this change. A descriptor is negative where there is no file. */
bool wg_history_was_fetched(wg_history *history, const char *path, int before, int after);

/* Under any lock or none: the broker has fetched this value for the ref `name`. It counts as the host's own,
 * although it is the agent's git that writes the ref. */
void wg_history_note_fetched(wg_history *history, const char *common, const char *name, const wg_oid *id);

/* Under any lock: adds the gitdirs in which objects are being kept. */
void wg_history_list_keeping(wg_history *history, wg_strv *gitdirs);

/* All below needs the workspace unlocked. */

/* Judges the file afresh. If it must wait, its objects are kept from `git gc`. */
void wg_history_read(wg_history *history, const wg_name_file *file);
/* Lets `git gc` have the objects of a repository again. */
void wg_history_stop_keeping(wg_history *history, const char *common);
int wg_history_read_version(wg_history *history, const wg_carried *file, size_t limit, wg_buf *out);
/* Whether the host's index has stayed at the commit `former`, though its HEAD has moved on to other files. */
bool wg_history_index_lags(wg_history *history, const char *gitdir, const wg_oid *former);

/* A held file of a worktree. */
typedef struct wg_held_file {
    char *path;
    int fd; /* negative for a deletion */
    /* Filled in by wg_history_trace(). */
    bool is_at_head; /* the host's HEAD has this version, so its `git commit -a` would undo the change */
    char *branch;    /* one of the host's whose tip has this version, or NULL */
    char *author;    /* of that tip */
} wg_held_file;

void wg_history_read_fetched(wg_history *history, const wg_held_file *files, size_t count);
void wg_history_trace(wg_history *history, wg_held_file *files, size_t count);

/* Rejection: making the waiting commits again, without some of what they carry. */
typedef struct wg_rewrite wg_rewrite;

/* Nothing else is read until it is freed. */
wg_rewrite *wg_rewrite_new(wg_history *history);
void wg_rewrite_free(wg_rewrite *rewrite);
WG_DEFINE_AUTOPTR(wg_rewrite)
void wg_rewrite_leave_out(wg_rewrite *rewrite, const wg_carried *file);
/* Copies the commits that wait. Do this for each answer before any wg_rewrite_file(). */
int wg_rewrite_commits(wg_rewrite *rewrite, const wg_answer *answer, wg_error *error);
/* Appends the file's new text. For an index, `head` is the agent's HEAD as it was, or "". */
int wg_rewrite_file(wg_rewrite *rewrite, const wg_name_file *file, const wg_answer *answer,
                    const wg_oid *head, wg_buf *out, wg_error *error);
/* Puts the new objects into their repositories, and the original commits as a bundle for each into the open
 * `folder`. Adds a sentence on each to `notes`; `shown` is what they call the folder, or NULL to keep none.
 */
int wg_rewrite_finish(wg_rewrite *rewrite, int folder, const char *shown, wg_strv *notes, wg_error *error);

/* Three-way merges, for a file that the host has changed while the agent's version waited. They read no
 * objects. */
typedef struct wg_merge {
    const wg_buf *base, *host, *agent;
    const wg_map *held; /* as in wg_answer: what of the agent's must not reach the host yet */
    wg_buf result;      /* for the host */
    wg_buf next_base;   /* of an index: the base with those changes of the agent's that `result` has */
} wg_merge;

void wg_merge_clear(wg_merge *merge);
/* Entry by entry. Where both sides changed one, the host's stays. */
int wg_merge_index(const wg_repository *repository, wg_merge *merge, wg_error *error);
/* Line by line, the agent's new ones last. */
void wg_merge_reflog(wg_merge *merge);
/* Ref by ref. Where both sides changed one, the host's stays, and the agent's is added to `clashes`. Here
 * `held` has the names of refs. */
void wg_merge_packed_refs(wg_merge *merge, wg_map *clashes);

/* Ref by ref and log by log, in both directions. Afterwards the three differ only in what waits. */
typedef struct wg_stack_merge {
    const wg_map *held;
    const wg_map *waiting_elsewhere; /* for a linked worktree, the shared refs that only the agent has */
    wg_stack base, host, agent;
    wg_map waiting; /* the names of refs */
    wg_map clashes; /* name -> the agent's value, where both changed a ref and the host's stays */
} wg_stack_merge;

void wg_merge_stack(wg_stack_merge *merge);
void wg_stack_merge_clear(wg_stack_merge *merge);
