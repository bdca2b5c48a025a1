/* What the files of this folder share. */
#pragma once

#include <pthread.h>

#include "wg/ancestry.h"
#include "wg/gitindex.h"
#include "wg/pack.h"
#include "wg/path.h"
#include "wg/revision.h"
#include "wg/waiting.h"

/* Of a file that is compared, hashed or shown. */
#define CONTENT_LIMIT (64 * WG_MIB)

/* What is remembered of one repository. */
typedef struct repository {
    char *common;
    int readers;
    wg_objects *objects;
    int64_t last_use;
    wg_buf shallow_text;
    wg_map shallow;
    wg_map kept;    /* the IDs that a pack of ours holds */
    wg_pack small;  /* the last of those packs, while further objects may join it */
    wg_map vouched; /* a commit's ID and a version in it that the host has had */
    /* These hold for one generation of the models. */
    uint64_t generation;
    wg_strv worktrees; /* the main one first; "" stands in for that of a bare repository */
    wg_strv modules;   /* the gitdirs of its submodules */
    bool is_bare;
    bool is_copy;   /* bare, or the agent's: what the workspace's own repository has is clean here too */
    wg_map changes; /* commit ID -> history_change_list */
    /* The last tree that was found to make the host trust nothing more, and that of HEAD at the time. */
    wg_oid adds_no_model, compared_with;
    uint64_t clean_generation;
    wg_map clean; /* IDs; these two change under both mutexes */
} repository;

struct wg_history {
    wg_history_setup setup;
    /* Held for as long as objects are read, and taken before the workspace's lock. */
    pthread_mutex_t reading;
    wg_map repositories; /* by common gitdir; changes under both mutexes */
    /* Held for moments only, under any other lock. It guards the rest. */
    pthread_mutex_t memory;
    wg_map answers; /* tree path -> its latest answers */
    wg_map fetched; /* see fetched.c */
    wg_map facts;   /* see facts.c */
    int facts_file;
    size_t fact_records;
    _Atomic bool facts_are_lost;
    wg_map before_change; /* see upstream.c; the workspace's exclusive lock guards this one */
};

/* A guarded file that a commit or an index changes, and not in an inert way; or a submodule. */
typedef struct change {
    char *inner;
    wg_version version;
    const wg_rule *rule; /* NULL for a submodule in a plain place, whose own commit decides */
    const char *judge;   /* if the change may be inert over another version */
    char *reason;
    bool promotes;         /* it would make the host trust another file */
    bool is_plain_on_host; /* so the agent may have put it on the host's disk and in its HEAD unasked */
} change;

typedef struct history_change_list {
    change *each;
    size_t count;
} history_change_list;

/* The reading of one gitdir for one question. */
typedef struct history_reading {
    wg_history *history;
    wg_repository names;
    repository *repository;
    wg_objects *objects;
    wg_commit head; /* the host's; its ID is "" if there is none */
    wg_answer *answer;
    bool
        rests_on_new_edges; /* of a `shallow` that the host may never get, so no classification may be kept */
    int depth;              /* of submodules */
    wg_error error;

    /* changes.c: each model adds what some commit would make the host trust to the one before it. */
    wg_model **models;
    size_t model_count;
    wg_map modelled; /* the trees that they cover */
    /* trust.c */
    wg_map trusted;
    wg_buf index_bytes;
    wg_index index;
    bool has_index;
    /* fetched.c */
    bool knows_upstream;
    wg_oid own, upstream;
} history_reading;

#define history_reading_fail(r, code, ...) wg_fail(&(r)->error, (code), __VA_ARGS__)

/* answer.c */
wg_answer *history_answer_new(void);

/* repositories.c */
/* Needs the mutex `reading`. Clear `r` even after a failure, whose cause is in r->error. */
int history_reading_begin(history_reading *r, wg_history *history, const char *gitdir);
/* The same without r->head, so that no helper need start. */
int history_reading_open(history_reading *r, wg_history *history, const char *gitdir);
void history_reading_clear(history_reading *r);
/* Takes over the complaint of the objects if `result` is a failure, and returns it. */
int history_reading_check(history_reading *r, int result);
const wg_oid *history_reading_head_tree(const history_reading *r);
/* The tree path at which the repository's files are judged. */
const char *history_reading_worktree(const history_reading *r);
/* Grows with each change to the models, which must be locked. */
uint64_t history_generation(const wg_history *history);
void history_lock_models(const wg_history *history);
void history_unlock_models(const wg_history *history);
void history_repository_free(void *repository);
/* Ends the helpers of the repositories that have rested longest. Call it between questions. */
void history_repositories_trim(wg_history *history);

/* changes.c */
void history_change_list_clear(history_change_list *list);
void history_change_list_free(void *list);
int history_changes_of_commit(history_reading *r, const wg_oid *tree, const wg_commit *const *parents,
                              size_t parent_count, history_change_list *out);
/* Of a tree that would stand at `folder`, against the host's HEAD. */
int history_changes_of_tree(history_reading *r, const char *folder, const wg_oid *tree,
                            history_change_list *out);

typedef struct difference {
    char *inner;
    wg_version old, new;
} difference;

typedef struct history_differences {
    difference *each;
    size_t count;
} history_differences;

void history_differences_add(history_differences *list, const char *inner, const wg_version *old,
                             const wg_version *new);
void history_differences_clear(history_differences *list);
/* Of single files, as in an index. A path may be there several times. */
int history_changes_of_files(history_reading *r, const history_differences *files, history_change_list *out);

/* forks.c */
/* Adds the trees of the commits at which `theirs` leaves the history of `ours`. The merge base is one of
 * them. */
int history_forks(history_reading *r, const wg_oid *ours, const wg_oid *theirs, wg_map *trees);

/* renames.c: what git could take for renamed between the bases of a merge and the host's HEAD. */
typedef struct history_renames {
    wg_map bases;       /* their trees */
    wg_map gone, added; /* wg_version by path; `gone` has folders too */
} history_renames;

typedef enum history_replay {
    REPLAY_NONE,
    REPLAY_STEP,
    REPLAY_STEP_OR_REVERT,
} history_replay;

int history_renames_add_base(history_reading *r, history_renames *renames, const wg_oid *tree);
void history_renames_clear(history_renames *renames);
/* Adds the changes between two trees that a merge could write into a guarded file. */
int history_renames_follow(history_reading *r, const history_renames *renames, const wg_oid *from,
                           const wg_oid *to, history_change_list *out);
/* Fails if replaying the commit could write into a guarded file that it does not name. */
int history_renames_check_replay(history_reading *r, const wg_oid *id, history_replay how);

/* git_notes.c */
/* Gives each commit's notes to its value in `copies` too. Adds a sentence for each ref where that fails. */
void history_git_notes_copy(history_reading *r, const wg_map *copies, wg_strv *sentences);

/* trust.c */
/* Whether the host has this version or approved it. Otherwise it is added to the answer. */
bool history_trust_or_carry(history_reading *r, const change *c, const wg_oid *commit);
/* Whether the file behind `fd`, which is -ENOENT for none, is what git would write for `version`. */
bool history_file_is(int fd, const wg_version *version);

/* commits.c */
/* Judges what the `ids` newly reach, and adds those that are not clean to `held`. `known` are clean ones. */
int history_judge_commits(history_reading *r, const wg_map *ids, const wg_map *known, wg_map *held);
/* Returns whether any of the changes waits, or a negative errno. */
int history_judge_changes(history_reading *r, const history_change_list *list, const wg_oid *commit);

/* index.c */
int history_judge_index(history_reading *r, const wg_name_file *file, const wg_buf *before);

/* stack.c */
/* Judges the text of a reftable's stack. `known` has the IDs in `before`. */
int history_judge_stack(history_reading *r, const wg_buf *text, const wg_buf *before, const wg_map *known);

/* keep.c */
/* Adds the ID of a commit, and those of what it has and its first parent has not. */
int history_keep_list_commit(wg_objects *objects, const wg_oid *commit, wg_map *ids);
/* Keeps the commits, and the single objects, which are no commits, from `git gc`. */
void history_keep_objects(history_reading *r, wg_commit *const *commits, size_t count, const wg_map *singles);
/* Puts a pack among the repository's objects, and keeps it from `git gc`. */
int history_keep_install(history_reading *r, wg_pack *pack);

/* facts.c: small facts that outlast the mount. These take the mutex `memory`. */
void history_facts_load(wg_history *history);
char *history_facts_get(wg_history *history, const char *key);
/* A NULL value removes the fact. */
void history_facts_set(wg_history *history, const char *key, const char *value);
/* Adds the rest of each key that begins with `prefix`. */
void history_facts_list(wg_history *history, const char *prefix, wg_strv *rests);

/* upstream.c */
/* Adds the IDs that wg_history_note_fetched() was last given for each ref. */
void history_list_fetched(wg_history *history, const wg_repository *names, wg_map *ids);
/* The tip of the branch that the host last had checked out, and that of the upstream which it gave the
 * branch, each as the host last set it. Returns false if there is no such upstream. */
bool history_upstream_of_host(wg_history *history, const wg_repository *names, wg_oid *own, wg_oid *upstream);

/* fetched.c */
/* Whether the host's `git pull` would put just this version at the tree path `path`. */
bool history_fetched_brings(history_reading *r, const char *path, const char *inner,
                            const wg_version *version);
