/* One record of a run's undo journal. docs/internals/undo.md has the format. */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "wg/buf.h"

#define WG_JOURNAL "journal"
#define WG_SIZE_FILE "size"   /* is written when a run is closed, and spares counting its files */
#define WG_AFTER_FILE "after" /* what the run left in its files, one after another */
#define WG_LOSS_FILE "loss"   /* a sentence about the first file that was not kept */
#define WG_JOURNAL_VERSION 1

typedef enum wg_record_type {
    WG_RECORD_RUN = 'R',       /* version, start, uid, wg_run_kind, 1 + the writer's ID; the command */
    WG_RECORD_TIME = 'T',      /* now, now by the coarse clock, files left out, whether the run is closed */
    WG_RECORD_KEPT = 'K',      /* a state; its path */
    WG_RECORD_MOVED = 'M',     /* a state that lives on under another name, with no copy yet; its path */
    WG_RECORD_FOLDER = 'F',    /* a folder's state before an entry left it; its path */
    WG_RECORD_SHARED = 'S',    /* the state of a file with several names, which is changed in place */
    WG_RECORD_NOT_KEPT = 'X',  /* errno, whether it was kept at first; the path */
    WG_RECORD_NEW = 'N',       /* a path where nothing was */
    WG_RECORD_RENAMED = 'V',   /* the length of the old path; the old path and the new one */
    WG_RECORD_PACKED = 'P',    /* the length of a new loose ref's path; that path and its packed ID */
    WG_RECORD_ENDING = 'E',    /* as in wg_undo_ending; a path as the run left it */
    WG_RECORD_BASE = 'B',      /* the length of a gitdir's path; that path and the IDs of its other refs */
    WG_RECORD_REFTABLE = 'G',  /* likewise; that path and the refs that changed in its reftable */
    WG_RECORD_CACHE = 'C',     /* a count of changed files; the cache that they lie in */
    WG_RECORD_HELD = 'D',      /* a path whose deletion is held */
    WG_RECORD_TAKEOVER = 'Q',  /* 1 + a run's ID, two backups, time; a path, as in wg_undo_takeover */
    WG_RECORD_FRESHENED = 'Y', /* the path of an object or a pack, of which only the time was set */
    WG_RECORD_DROPPED = 'd',   /* a path at and beneath which undo dropped held deletions */
    WG_RECORD_HOST = 'H',      /* a path that someone else changed */
    WG_RECORD_WORKING = 'W',   /* a state, or none when done; a path that undo has begun on */
    WG_RECORD_UNDONE = 'U',    /* the ctime that undo left, whether it gave up; the path */
    WG_RECORD_AGAIN = 'A',     /* a path that the run changed after its undo or its ending */
    WG_RECORD_OVERFLOW = 'O',  /* new and unkept paths are no longer listed */
} wg_record_type;

typedef enum wg_run_kind {
    WG_RUN_AGENT,
    WG_RUN_UNDO,
    WG_RUN_PUBLISH, /* held changes that reached the host by approval, or settled after their writer's run */
} wg_run_kind;

/* All times are nanoseconds since 1970. */
typedef struct wg_file_state {
    int64_t backup; /* the name of the backup, or 0 for none */
    int64_t mode, uid, gid, size, atime, mtime, ctime;
    int64_t inode, born; /* these two tell a file from all others; `born` may be 0 */
} wg_file_state;

#define WG_RECORD_NUMBERS (sizeof(wg_file_state) / sizeof(int64_t))

typedef struct wg_record {
    wg_record_type type;
    const char *text;
    union {
        int64_t numbers[WG_RECORD_NUMBERS];
        wg_file_state state;
    };
} wg_record;

void wg_record_format(wg_buf *out, const wg_record *record);
/* Parses a record, into which `record->text` then points. */
bool wg_record_parse(const char *text, wg_record *record);

/* A file as it is now. */
typedef struct wg_file {
    wg_file_state state;
    uint64_t device, links, bytes; /* `bytes` on the disk */
} wg_file;

/* Follows no symlink. An empty name stands for `dir` itself. */
WG_MUST_USE int wg_file_stat(int dir, const char *name, wg_file *file);
/* Whether a look that gave `r` found that nothing is there, as opposed to finding it or failing. */
static inline bool wg_file_is_absent(int r) {
    return r == -ENOENT || r == -ENOTDIR || r == -ELOOP;
}
struct stat wg_file_state_to_stat(const wg_file_state *state);
int64_t wg_record_clock(clockid_t clock);

#define WG_NS_PER_SECOND 1000000000

typedef struct wg_backup_name {
    char text[24];
} wg_backup_name;
wg_backup_name wg_backup_name_of(int64_t backup);
