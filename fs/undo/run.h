/* The recorder's insides.
 *
 * A backup is taken at a path's first touch in a run, and is filed under that path. Whatever the run puts
 * anywhere, by creating or by renaming, counts as a touch of that place. That is what keeps the agent's
 * content out of the backups. Hard links get round paths, so inodes are tracked as well. */
#pragma once

#include <stdatomic.h>

#include "budget.h"
#include "record.h"
#include "touched.h"
#include "wg/recorder.h"
#include "wg/worktree.h"

/* What a run knows of a path. */
enum {
    WG_PATH_SEEN = 1 << 0,    /* its state before the run is dealt with */
    WG_PATH_CHECKED = 1 << 1, /* and so is the inode that stands there now */
    WG_PATH_NEW = 1 << 2,
    WG_PATH_GONE = 1 << 3,
    WG_PATH_MOVED_IN = 1 << 4, /* a file from before the run was renamed to it */
    WG_PATH_FOLDER = 1 << 5,
    WG_PATH_RECORDED = 1 << 6, /* a folder whose state is in the journal */
    WG_PATH_OPAQUE = 1 << 7,   /* a folder that could not be listed was renamed to it */
    WG_PATH_TEMPORARY = 1 << 8,
    WG_PATH_LISTED = 1 << 9, /* it is in the journal */
    WG_PATH_HOST = 1 << 10,
    WG_PATH_UNDONE = 1 << 11,
    WG_PATH_HELD = 1 << 12,
    WG_LOGGED_CREATE = 1 << 13,
    WG_LOGGED_CHANGE = 1 << 14,
    WG_LOGGED_RENAME = 1 << 15,
    WG_LOGGED_DELETE = 1 << 16,
    WG_PATH_PUBLISHED = 1 << 17,
    WG_PATH_UNCOUNTED = 1 << 18,  /* it is one of git's own files, or lies in a cache */
    WG_PATH_TAKEN_OVER = 1 << 19, /* by this run or from it */
    WG_PATH_FRESHENED = 1 << 20,
};

/* What a run could give up. See evict.c. */
typedef struct wg_eviction {
    wg_tree tree; /* the host's, with git's rules and index as they were before the run */
    wg_tree *host;
    int folder;           /* the run's */
    wg_map old_files;     /* the paths of those, each to the int64_t number of its backup */
    pthread_mutex_t lock; /* is taken before the run's */
    wg_worktree *worktree;
    wg_map candidates; /* in the order in which they go */
    int64_t bytes[4];  /* of those, by tier */
    off_t offset;      /* how much of the journal has been read */
} wg_eviction;

typedef struct wg_run {
    struct wg_run *older;
    wg_recorder *recorder;
    char id[9];
    wg_run_name name;
    char *command;
    wg_actor starter;
    int64_t start;
    wg_run_kind kind;
    char writer[9]; /* of WG_RUN_PUBLISH: the run that wrote the changes, or "". Of an undo: its run */

    /* A run that has ended stays open for late writes until the next one begins. */
    atomic_bool ended, closing, closed;
    atomic_bool publishes;  /* until wg_recorder_end_publishing() */
    atomic_bool busy;       /* since the last record of the time */
    atomic_bool has_opaque; /* see WG_PATH_OPAQUE */
    atomic_bool has_endings;
    atomic_uint users; /* whoever claims a key is one, and so is the recorder until `closing` */
    wg_touched paths, inodes;
    atomic_int_least64_t backups, not_kept, left_out;
    atomic_bool has_failed_sync;
    wg_eviction eviction;

    pthread_mutex_t lock; /* of the rest */
    int folder, journal;  /* -1 until there is something to write */
    wg_buf waiting;
    int64_t waiting_files; /* the backups that only `waiting` tells of */
    int failure;           /* of the last write to the journal */
    int64_t journal_size, last_time, synced_backups;
    bool overflowed;
    wg_map caches; /* each to an int64_t count of changed files that the journal does not have yet */
    wg_map_node *last_cache;
} wg_run;

struct wg_recorder {
    const wg_policy *policy;
    wg_disk *host;
    wg_audit *audit;
    wg_budget budget;
    wg_touched_salt salt;
    _Atomic(wg_run *) newest; /* runs are only ever added, so the list is read without a lock */
    atomic_int_least64_t expired_at;
    atomic_bool undoing;
};

/* The open runs, newest first: start with NULL. */
static inline wg_run *wg_run_next(wg_recorder *recorder, const wg_run *after) {
    wg_run *run = after ? after->older : recorder->newest;
    while (run && run->closed)
        run = run->older;
    return run;
}

/* run.c */

wg_run *wg_run_new(wg_recorder *recorder, const wg_actor *starter, const char *command, wg_run_kind kind,
                   const char *writer);
/* The open run with this ID, or NULL. */
wg_run *wg_run_find(wg_recorder *recorder, const char *id);
/* Keeps the run open until wg_run_leave(). False if it is closed. */
WG_MUST_USE bool wg_run_enter(wg_run *run);
void wg_run_leave(wg_run *run);
/* The run's folder, which is made at the first need. Borrowed. */
WG_MUST_USE int wg_run_folder(wg_run *run);
/* With `now`, the record survives the death of this process. One that cannot be written waits for the next
 * try, and wg_run_flush() fails until it has been. */
void wg_run_record(wg_run *run, const wg_record *record, bool now);
/* Fails unless each backup is in the journal. */
WG_MUST_USE int wg_run_write_out(wg_run *run);
WG_MUST_USE int wg_run_flush(wg_run *run, bool durable);
/* Counts a changed file that the policy leaves out of the journal. */
void wg_run_count_in_cache(wg_run *run, const char *path);
/* How many files the run cannot bring back as things stand. */
int64_t wg_run_not_kept(wg_run *run);
/* Never waits: the last user to leave finishes the journal. */
void wg_run_close(wg_run *run);
void wg_run_free(wg_run *run);

/* backup.c */

typedef enum wg_change_kind {
    WG_CHANGE_IN_PLACE,
    WG_CHANGE_REMOVAL,
    WG_CHANGE_RENAME,
} wg_change_kind;

typedef struct wg_backup_request {
    wg_run *run;
    const char *path;
    int dir;
    const char *name;
    wg_change_kind change_kind;
    int64_t *allowance; /* the bytes that a rename may still copy */
    bool may_fail;      /* the change is called off if an error keeps the file from being kept */
    int failure;        /* out, with `may_fail` */
    bool linked;        /* out: the store has the very inode */
    bool lost;          /* out: it was not kept */
} wg_backup_request;

wg_touched_key wg_recorder_key(const wg_recorder *recorder, const char *path);
/* Keeps what is about to be lost. The caller has claimed the path; returns its new bits. */
uint32_t wg_backup_file(wg_backup_request *request, uint32_t bits);
/* Copies a file that is not the host's. Returns the number of the copy, or 0. */
int64_t wg_backup_copy(const wg_backup_request *request);
/* As wg_backup_file(), for a path that is filled where nothing was. */
uint32_t wg_backup_nothing(wg_run *run, const char *path, uint32_t bits, bool even_in_caches);
/* Records the folder that holds the path, before that loses an entry and with it its time. With no `dir`
 * it only learns that there is a folder. */
void wg_backup_parent(const wg_backup_request *request);
/* Whether the path is a lock or a temporary file, which is never restored. */
bool wg_backup_is_temporary(const wg_recorder *recorder, const char *path);

/* loss.c */

void wg_backup_report_lost(wg_run *run, const char *path, int why, bool was_kept);
/* Says once in a run that its backups may not be on the disk. */
void wg_backup_report_unsynced(wg_run *run, int why);
const char *wg_backup_why_lost(int why);

/* evict.c */

/* Charges the file to the budget, giving up backups of less worth to make room. Returns whether it fits. */
WG_MUST_USE bool wg_evict_for(wg_run *run, int folder, const char *path, const wg_file *file);

/* open.c */

/* Now and then, if `run` has kept anything. */
void wg_recorder_expire_runs(wg_recorder *recorder, const wg_run *run);

/* recorder.c */

/* As wg_recorder_flush(), for the journals alone. */
WG_MUST_USE int wg_recorder_write_out(wg_recorder *recorder);
/* Tells `run` that someone else has changed the path. */
void wg_run_mark_foreign_change(wg_run *run, const char *path, wg_touched_key key);

/* backup_rename.c */

/* Keeps all that a rename takes from its place, and marks all the places that it fills. */
void wg_backup_rename(const wg_backup_request *from, const char *to);
