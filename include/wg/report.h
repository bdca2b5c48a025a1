/* What a run changed, read from the store's undo/ folder. It needs no daemon and takes no lock. */
#pragma once

#include "wg/map.h"
#include "wg/policy.h"
#include "wg/tree.h"

typedef struct wg_file_change {
    const char *path;
    const char *from;     /* where a moved file was, or NULL */
    const char *change;   /* "new", "changed", "deleted", "moved" or "mode" */
    mode_t before, after; /* 0 for nothing. A file that was not kept counts as a regular one */
    size_t ignored;       /* the length of the part of `path` that git ignores, or 0 */
    bool same;            /* the content is */
    bool mixed;           /* someone else may have had a hand in it */
} wg_file_change;

typedef struct wg_ref_change {
    char *name;
    char *before, *after; /* an ID, "ref: NAME", or "" for none */
} wg_ref_change;

typedef struct wg_repository_change {
    char *gitdir;
    wg_ref_change *refs;
    size_t ref_count;
    wg_strv tips, bases; /* the run's commits are those that `tips` lead to and `bases` do not */
} wg_repository_change;

typedef struct wg_stash_change {
    char *gitdir, *id, *subject;
    bool is_dropped; /* or else it is new */
} wg_stash_change;

typedef struct wg_report {
    wg_file_change *files; /* by path, without git's own */
    size_t file_count;
    wg_repository_change *repositories;
    size_t repository_count;
    wg_stash_change *stashes;
    size_t stash_count;
    const wg_map *caches; /* each folder that undo leaves out, to an int64_t count of changed files */
    const char *command;
    int64_t start;   /* in seconds since 1970 */
    bool live;       /* the run is still being recorded */
    bool incomplete; /* the run changed more than this */
    struct wg_report_source *source;
} wg_report;

/* Adds the IDs of the runs that changed something and are kept, oldest first. */
WG_MUST_USE int wg_report_list(int store, const wg_policy *policy, wg_disk *host, wg_strv *ids,
                               wg_error *error);
/* `run` is a whole ID. Returns -ENOENT if nothing is kept of it. Clear `report` either way. */
WG_MUST_USE int wg_report_open(int store, const wg_policy *policy, wg_disk *host, const char *run,
                               wg_report *report, wg_error *error);
/* Reads both sides of a change: bytes, or a symlink's target. Returns -ESTALE if the old one was not kept,
 * and -EFBIG past `limit`. If the new one is gone, today's file stands in for it, and `mixed` is set. */
WG_MUST_USE int wg_report_read(wg_report *report, wg_file_change *file, size_t limit, wg_buf *before,
                               wg_buf *after);
/* Visits the newest `limit` of the run's commits, and returns how many there are. Those that someone else
 * made meanwhile are left out. */
typedef void (*wg_report_commit_fn)(void *data, const char *id, const char *subject);
WG_MUST_USE int wg_report_commits(const wg_report *report, size_t limit, wg_report_commit_fn visit,
                                  void *data, wg_error *error);
/* Visits those of the `ids` in the common gitdir `gitdir` that the run made. It is for commits that wait for
 * review, to which no ref on the host leads. */
WG_MUST_USE int wg_report_made_commits(const wg_report *report, const char *gitdir, const wg_strv *ids,
                                       wg_report_commit_fn visit, void *data, wg_error *error);
void wg_report_clear(wg_report *report);

/* If a run that goes on has lost a file for undo, appends a sentence that says so, and returns true. */
bool wg_report_loss(int store, const char *run, wg_buf *out);
