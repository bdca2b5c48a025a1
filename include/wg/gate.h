/* The gate: every change that the agent makes is one of these five.
 *
 * Each asks what the path would become. A plain change is made on the host, any other in the overlay, from
 * where only publishing moves it on. Each needs WG_SHARED, and may return WG_RETRY. */
#pragma once

#include "wg/txn.h"

/* What the gate remembers of a file, so that the next write need not be judged again. The caller keeps it
 * with the descriptor, and clears `run` when the file is renamed. */
typedef struct wg_plain_cache {
    atomic_uint_fast64_t epoch; /* in which it was a plain file with one name, or 0 */
    _Atomic(const char *) run;  /* whose change of it the recorder has seen */
} wg_plain_cache;

/* Whether the file is known to be the host's, plain and no secret. */
bool wg_plain_cache_is_valid(const wg_guard *guard, const wg_plain_cache *plain);
/* Whether a change to it may go on to wg_gate_end_write() without wg_gate_begin_write(). */
bool wg_plain_cache_admits(const wg_txn *txn, const wg_plain_cache *plain);
/* For a file that this transaction has just made or changed on the host, and that is now `st`. */
void wg_plain_cache_set(const wg_txn *txn, const struct stat *st, wg_plain_cache *plain);

/* Makes a file, folder, FIFO, socket or, with `target`, a symlink. `file` may get a read-write descriptor of
 * a regular file, with its blob but without attributes; clear it even after a failure. `dir` is the host's
 * folder that holds `path`, if the caller has it open, or else negative. */
WG_MUST_USE int wg_gate_create(wg_txn *txn, int dir, const char *path, mode_t mode, const char *target,
                               wg_found *file);
WG_MUST_USE int wg_gate_remove(wg_txn *txn, int dir, const char *path, bool is_folder);
/* Takes RENAME_NOREPLACE and RENAME_EXCHANGE. */
WG_MUST_USE int wg_gate_rename(wg_txn *txn, const char *from, const char *to, unsigned flags);
WG_MUST_USE int wg_gate_link(wg_txn *txn, const char *from, const char *to);
/* Returns a read-write descriptor of a new file without a name, which is no change yet. Linking it is one of
 * the five, as making a file with that content; `path` may then be a copy, so use the descriptor no more. */
WG_MUST_USE int wg_gate_create_unnamed(const wg_txn *txn, const char *folder, mode_t mode);
WG_MUST_USE int wg_gate_link_unnamed(wg_txn *txn, int fd, const char *path);

/* A change in place has three steps: begin it, make it where the gate says, and end it. */
typedef struct wg_change {
    const char *path;
    struct stat st; /* of the file as it stands */
    bool keeps_bytes;
    bool of_mode;
    mode_t mode;      /* with `of_mode`, the permissions that it will have */
    bool of_xattr;    /* which cannot be held, and so is refused where it would be */
    const char *data; /* what is being written, if that is known */
    size_t size;
    off_t offset;  /* negative to append */
    bool recorded; /* the caller knows that this run has changed the file before */
    wg_blob blob;  /* that `st` is of, or 0 for the host's file; the gate sets it to the one to change */
} wg_change;

WG_MUST_USE int wg_gate_begin_write(wg_txn *txn, wg_change *change);
/* For a change through a descriptor that has no name: returns 1 if `path` is a plain name of the file `st` on
 * the host, and 0 if not. Such a change needs no end. */
WG_MUST_USE int wg_gate_begin_unnamed_write(wg_txn *txn, const char *path, const struct stat *st);
/* `after` is the file's attributes now. In deny mode this may yet undo the change, and return -EPERM. */
WG_MUST_USE int wg_gate_end_write(wg_txn *txn, const wg_change *change, const struct stat *after);
/* After any step of a change in place has failed. A held file may now lack a part, and so stays held. */
void wg_gate_note_failure(const wg_txn *txn, const char *path, int error);

/* Whether opening for writing is sure to end in refusal. Logs the refusal. */
WG_MUST_USE int wg_gate_may_write(wg_txn *txn, const char *path);
/* Whether any change to the host's file `st` at `path` would pass. */
bool wg_gate_is_plain(const wg_view *view, const char *path, const struct stat *st);
/* Comes before the agent's sync, so that what its changes replaced reaches the disk first. Undo reports a
 * failure, and the agent goes on. It takes no transaction. */
void wg_gate_sync_backups(wg_guard *guard);
/* Makes what is held at and beneath `path` durable, and settles it. */
WG_MUST_USE int wg_gate_sync(wg_txn *txn, const char *path);
