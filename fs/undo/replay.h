/* A run's journal, read back: what stood at each path before the run, and what undo has done since. */
#pragma once

#include "record.h"
#include "wg/map.h"

typedef enum wg_undo_before {
    WG_BEFORE_UNTOUCHED,
    WG_BEFORE_KEPT,
    WG_BEFORE_MOVED, /* kept, or still in the workspace under another name */
    WG_BEFORE_LOST,
    WG_BEFORE_NOTHING,
} wg_undo_before;

/* What the run left at a path. */
typedef struct wg_undo_ending {
    int64_t mode, size, ctime; /* a mode of 0 stands for nothing */
    int64_t copy;              /* 1 + where its content starts in WG_AFTER_FILE, or 0 */
    int64_t ignored;           /* the length of the part of the path that git ignores, or 0 */
    bool same;                 /* its content is what it was before */
    bool mixed;                /* someone else may have had a hand in it */
    bool known;
    const struct wg_undo_part *part; /* has the copy, if the run itself has not */
} wg_undo_ending;

typedef struct wg_undo_entry {
    wg_undo_before before;
    wg_file_state state; /* its mode is 0 if none is known; an untouched folder may have one */
    int why;             /* it was lost */
    const char *origin;  /* the path before the run of what was renamed here */
    char *packed;        /* of a new loose ref: its ID in packed-refs, "" for none, or NULL if unknown */
    wg_undo_ending ending;
    char *found_at; /* where a moved file is now */
    int64_t found_ctime;
    bool is_other_name;              /* found by its inode, and not yet in the journal */
    bool host;                       /* someone else changed it during the run */
    const struct wg_undo_part *part; /* has the backup, if the run itself has not */
    int64_t published;               /* the ctime up to which an approval changed it, or 0 */
    bool freshened; /* git set the time of this object or pack, in place of writing an object again */
    bool undone, given_up;
    int64_t undone_ctime;
    wg_file_state *working; /* what a folder is to become, while undo has it open */
} wg_undo_entry;

typedef struct wg_undo_turn {
    int64_t time;
    char giver[9];
} wg_undo_turn;

/* What another run had left waiting for review at a path, when this one wrote there. */
typedef struct wg_undo_takeover {
    wg_undo_turn *turns; /* at least one */
    size_t turn_count;
    int64_t version; /* its backup, or 0 if it was not kept or the two runs took turns */
    int64_t base;    /* that of the host's text which it began from, or 0 for none */
} wg_undo_takeover;

typedef struct wg_undo_log {
    int64_t start, uid;
    char *command;
    wg_run_kind kind;
    char writer[9]; /* as in wg_run */
    bool closed, overflowed;
    bool cut;        /* records are missing, or cannot be read */
    bool live;       /* some process still writes it */
    bool tried;      /* an undo of it has begun */
    int64_t backups; /* the highest number */
    int64_t last_time, last_tick, left_out;
    size_t length;    /* of the whole records */
    wg_map entries;   /* path to wg_undo_entry */
    wg_map bases;     /* gitdir to the text of WG_RECORD_BASE */
    wg_map reftables; /* and of WG_RECORD_REFTABLE */
    wg_map caches;    /* path to an int64_t count */
    wg_map held;      /* the paths whose deletion is held */
    wg_map takeovers; /* path to wg_undo_takeover */
    wg_map shared;    /* wg_file_identity to wg_file_state: changed in place while it had several names */
    wg_map handled;   /* likewise: undo has begun to replace or remove one of its names */
} wg_undo_log;

/* Returns -EPROTO for another format, -EBADMSG for a damaged first record, and -ENODATA if a crash came
 * before that. Half a record at the end is left out, and so are damaged ones. */
WG_MUST_USE int wg_undo_log_parse(const char *data, size_t len, wg_undo_log *log);
WG_MUST_USE int wg_undo_log_load(int run_folder, wg_undo_log *log);
/* Reads little more than the first record. */
WG_MUST_USE int wg_undo_log_peek(int run_folder, wg_undo_log *log);
/* Adds the entry if there is none. */
wg_undo_entry *wg_undo_log_entry(wg_undo_log *log, const char *path);
/* The entry, if the run touched the path itself. */
wg_undo_entry *wg_undo_log_touched(const wg_undo_log *log, const char *path);
void wg_undo_log_clear(wg_undo_log *log);

typedef struct wg_file_identity {
    char text[48];
} wg_file_identity;
wg_file_identity wg_file_identity_of(const wg_file_state *state);
