/* What undoing a run would do, and doing it.
 *
 * A plan comes from comparing the journal with the workspace as it is. So an undo that was cut off leaves a
 * smaller plan, and needs no recovery. */
#pragma once

#include "replay.h"
#include "run.h"
#include "wg/gitpath.h"
#include "wg/repository.h"

typedef enum wg_undo_action {
    WG_ACTION_NONE,    /* it is as it was before the run */
    WG_ACTION_VISIT,   /* a folder on the way, which may have to be opened and closed again */
    WG_ACTION_RESTORE, /* `target` is put there */
    WG_ACTION_REMOVE,
} wg_undo_action;

typedef struct wg_undo_step {
    wg_undo_action action;
    wg_undo_entry *entry;
    wg_file_state now, target; /* a mode of 0 stands for nothing */
    const char *conflict;      /* why it takes --force */
    char *problem;             /* why it cannot be done, or failed */
    wg_buf text;               /* if it has data: what is put there, in place of the backup */
    char *ref;                 /* the name of the ref that it moves, or NULL */
    const char *ref_change;    /* what the run did to that ref */
    bool keeps_new;            /* it keeps a ref that the run made, which a later undo may yet remove */
    bool is_final;             /* another try would meet the same problem */
    bool was_empty;            /* a folder that is to go, with nothing in it when the plan was made */
    bool opened;               /* a folder whose final mode is still due */
    bool done;
} wg_undo_step;

/* A file of git's that waits for review with the run's commits, and that undo drops. */
typedef struct wg_undo_waiting {
    size_t ref;           /* the length of the ref's name that ends its path, or 0 for any other file */
    wg_oid tip;           /* of a ref */
    const char *conflict; /* why it takes --force */
    wg_map refs;          /* of a reftable's list: the wg_oid of each ref in it that goes */
} wg_undo_waiting;

/* One journal, held so that it stays. */
typedef struct wg_undo_part {
    const char *name;
    int folder;
    int journal;  /* of a closed run, while undo adds to it */
    wg_run *open; /* the run, entered, if this process still records it */
    wg_undo_log log;
} wg_undo_part;

typedef struct wg_undo_plan {
    wg_recorder *recorder;
    const wg_restorer *restorer;
    const wg_strv *paths;    /* what the user named */
    const char *const *runs; /* this run's name, and then those of all later ones up to a NULL */
    bool remove_new, force;
    bool only_renames; /* only remove new names whose old ones are back already */

    wg_undo_part own; /* its log has taken in those of `published` */
    wg_map
        published; /* by name: the wg_undo_part of each approval, or late settling, of what the run wrote */
    wg_undo_log *later; /* read at the first need */
    size_t later_count;
    wg_worktree *worktree;            /* likewise */
    wg_map runs_read, undone_objects; /* likewise: the names of earlier runs, and what the undone ones made */
    wg_map steps;                     /* path to wg_undo_step */
    wg_strv held;
    wg_map waiting;   /* path to wg_undo_waiting */
    size_t new_files; /* that stay */
} wg_undo_plan;

/* Fills in the rest of `plan`. Fails as wg_undo_log_load() does. Clear it either way. */
WG_MUST_USE int wg_undo_plan_make(wg_undo_plan *plan);
bool wg_undo_plan_has_work(const wg_undo_plan *plan);
void wg_undo_plan_clear(wg_undo_plan *plan);

/* step.c */

/* The step for `path`, which is added with no action if there is none. */
wg_undo_step *wg_undo_plan_step(wg_undo_plan *plan, const char *path);
/* Leaves the path as it is, and counts it as undone. */
void wg_undo_step_drop(wg_undo_step *step);
bool wg_undo_plan_names(const wg_undo_plan *plan, const char *path);
/* Whether the user is told of the step. */
bool wg_undo_step_is_shown(const wg_undo_step *step);
/* Makes the step put `text` there, which it takes over. */
void wg_undo_step_write(wg_undo_plan *plan, wg_undo_step *step, const char *gitdir, wg_buf *text);

/* parts.c */

/* Reads the run's journal, and those of what was published of it later. */
WG_MUST_USE int wg_undo_plan_load(wg_undo_plan *plan);
void wg_undo_plan_unload(wg_undo_plan *plan);

/* versions.c */

typedef enum wg_undo_when {
    WG_WHEN_BEFORE,
    WG_WHEN_AFTER,
    WG_WHEN_NOW,
} wg_undo_when;

/* What the run left at a path that it touched. If the journal does not say, this looks at what is there. */
const wg_undo_ending *wg_undo_plan_ending(wg_undo_plan *plan, const char *path, wg_undo_entry *entry);
/* Appends a file's bytes or a symlink's target. A path that the run did not touch is read as it is now.
 * Returns -ENOENT if nothing was there, -ESTALE if that version is not kept, or -EFBIG. */
WG_MUST_USE int wg_undo_plan_read(wg_undo_plan *plan, const char *path, wg_undo_when when, size_t limit,
                                  wg_buf *out);

/* The workspace at one of those times, for the readers of git's files. It lists folders as they are now. */
typedef struct wg_undo_tree {
    wg_tree tree;
    wg_undo_plan *plan;
    wg_undo_when when;
} wg_undo_tree;
wg_undo_tree wg_undo_tree_of(wg_undo_plan *plan, wg_undo_when when);

/* copies.c. The first two fail as wg_undo_plan_read() does. */

WG_MUST_USE int wg_undo_plan_read_now(const wg_undo_plan *plan, const char *path, size_t limit, wg_buf *out);
WG_MUST_USE int wg_undo_plan_read_copy(const wg_undo_plan *plan, const wg_undo_ending *ending, wg_buf *out);
/* Whether what is at `path` is, byte for byte, what the run alone left there. */
bool wg_undo_plan_is_as_left(wg_undo_plan *plan, const char *path, const wg_file_state *now);

/* compare.c */

/* Gives a mode of 0 where nothing is. */
WG_MUST_USE int wg_undo_look(const wg_disk *host, const char *path, wg_file_state *state);
/* Returns 1, 0 or a negative errno. */
WG_MUST_USE int wg_undo_is_empty(wg_disk *host, const char *folder);
/* Why the file that is at `path` now may not be the run's work, or NULL. */
const char *wg_undo_plan_conflict(wg_undo_plan *plan, const char *path, const wg_file_state *now);
/* The plan's later runs, oldest first: `later_count` of them. One that cannot be read is empty. */
const wg_undo_log *wg_undo_plan_later(wg_undo_plan *plan);
/* Whether a program that had the file open wrote to it after the run had deleted it. Then `state` gets the
 * size and time that it has now. */
bool wg_undo_plan_was_written(const wg_undo_plan *plan, const wg_undo_entry *entry, wg_file_state *state);
/* Opens the folder that holds an entry's backup, and gives the name in it, which the caller frees. Returns
 * -ESTALE if the backup is gone or is not what was kept. */
WG_MUST_USE int wg_undo_plan_source(const wg_undo_plan *plan, const wg_undo_entry *entry, char **name);
/* Whether the file at `path` has the type and content that the entry kept. */
bool wg_undo_plan_is_same(const wg_undo_plan *plan, const char *path, const wg_undo_entry *entry,
                          const wg_file_state *now);
/* Searches the workspace for moved files, and for the other names of files that were changed in place. */
WG_MUST_USE int wg_undo_plan_find_inodes(wg_undo_plan *plan);

/* restore.c */

typedef struct wg_undo_outcome {
    size_t restored, removed;
    size_t git_restored, git_removed; /* how many of those are git's own files */
    size_t refs;
    const char *saved; /* the ID of the run that holds what was replaced, or NULL */
    int failure;       /* in making all that durable */
} wg_undo_outcome;

/* A step that is left has its `conflict` or its `problem`. */
wg_undo_outcome wg_undo_plan_carry_out(wg_undo_plan *plan, const wg_actor *actor);
