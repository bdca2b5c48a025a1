/* What each run does to the host's files: logged once for each file, with the old file kept for undo.
 * Threads may share a recorder. */
#pragma once

#include "wg/audit.h"
#include "wg/map.h"
#include "wg/policy.h"
#include "wg/tree.h"

typedef struct wg_recorder wg_recorder;

WG_MUST_USE int wg_recorder_open(int store, const wg_policy *policy, wg_disk *host, wg_audit *audit,
                                 wg_recorder **out, wg_error *error);
void wg_recorder_free(wg_recorder *recorder);
WG_DEFINE_AUTOPTR(wg_recorder)

/* Starts a run or a mount and returns its ID, which lives as long as the recorder. */
const char *wg_recorder_begin(wg_recorder *recorder, const wg_actor *starter, const char *command);
/* Ends it. In `summary` it sets "changed" and "not_kept", which count files, "wrote" if it wrote anything,
 * even to git's own files or a cache, and "refs" if it changed one. If `summary` has an "exit", that is
 * logged. */
void wg_recorder_end(wg_recorder *recorder, const char *run, json_object *summary);
/* Writes out what waits in memory. Called when the mount goes idle, and with `durable` on fsync. Report
 * the host's changes first: what has changed up to now and was not reported counts as the run's work. */
int wg_recorder_flush(wg_recorder *recorder, bool durable);

/* The calls below are on the path of every write, and cheap from the second time in a run. `dir` and `name`
 * locate the host's `path`, which may be of any type; `dir` may be the negative errno of its opening. None
 * fails: what cannot be kept is reported. */

/* After `path` was made where nothing was. */
void wg_recorder_created(wg_recorder *recorder, const wg_actor *actor, const char *path);
/* Before the content, mode or times of `path` change in place. */
void wg_recorder_changing(wg_recorder *recorder, const wg_actor *actor, const char *path, int dir,
                          const char *name);
/* Before the times alone of one of git's objects or packs change, which needs no backup. */
void wg_recorder_freshening(wg_recorder *recorder, const wg_actor *actor, const char *path);
/* Before `path` is removed, or with `replaced` renamed over; that may yet fail. Returns whether the very
 * inode was kept, by a link: nobody may write to it afterwards. */
bool wg_recorder_removing(wg_recorder *recorder, const wg_actor *actor, const char *path, int dir,
                          const char *name, bool replaced);
/* Before `from` is renamed to `to`; that may yet fail. What it replaces has had wg_recorder_removing(). */
void wg_recorder_renaming(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to,
                          int dir, const char *name);
/* Before `from` and `to` trade places; that may yet fail. */
void wg_recorder_exchanging(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to);
/* After the file at `from` got the further name `to`. */
void wg_recorder_linked(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to);
/* After the deletion of a guarded `path` was held. A run that did nothing else then still counts for undo. */
void wg_recorder_deletion_held(wg_recorder *recorder, const wg_actor *actor, const char *path);
/* After the host itself changed `path`. */
void wg_recorder_host_changed(wg_recorder *recorder, const char *path);

/* A ref, a reflog or an index that one run left waiting, and that another is about to write. */
typedef struct wg_takeover {
    const char *path;
    const char *run; /* that left it */
    int dir;
    const char *name, *base_name; /* of files in `dir`: its text, and the host's that it began from or NULL */
} wg_takeover;
void wg_recorder_taking_over(wg_recorder *recorder, const wg_actor *actor, const wg_takeover *what);

/* A held change on its way to the host, by settling or by approval. */
typedef struct wg_publication {
    const wg_actor *writer;   /* its `run` may be long over, or NULL */
    const wg_actor *approver; /* NULL when it settles */
    const char *path;
    int dir;
    const char *name;
    mode_t before, after; /* the S_IFMT bits, or 0 for nothing */
    struct wg_run *run;   /* for the recorder */
} wg_publication;

/* Keeps the host's file. On a failure, do not publish: another call tries again. A file that the policy
 * leaves out, that does not fit in the budget or that may not be read is reported, and is no failure. */
WG_MUST_USE int wg_recorder_publishing(wg_recorder *recorder, wg_publication *what);
/* Logs it, once it has happened. */
void wg_recorder_published(wg_recorder *recorder, const wg_publication *what);
/* The ctimes that what was published has got until now are the publisher's doing. */
void wg_recorder_end_publishing(wg_recorder *recorder);

/* A ref, an index or another of git's files that waits until what its commits carry has been reviewed. */
typedef struct wg_waiting_name {
    const char *path;
    const char *run;        /* that wrote it last */
    const char *common;     /* the gitdir that has its objects */
    const wg_strv *commits; /* the IDs of those that wait, oldest first */
    const wg_map *refs;     /* of a reftable's list: the wg_oid of each ref that waits in it */
} wg_waiting_name;
typedef void (*wg_waiting_fn)(void *data, const wg_waiting_name *name);

/* How undo reaches the host, so that it shares the one writer of guarded paths. */
typedef struct wg_restorer {
    /* Makes `path` a fresh copy of what `dir` and `name` locate, with the mode, owner and times in `st`, and
     * drops what is held for it. For a folder only `st` counts. With `st` NULL, removes `path`. */
    int (*restore)(void *data, const char *path, int dir, const char *name, const struct stat *st);
    /* Drops the held deletions at and beneath `path`, and returns how many there were. */
    size_t (*drop_deletions)(void *data, const char *path);
    void *data;
    /* Optional: whether the deletion of `path` is held still. Without it, one counts until undo drops it. */
    bool (*holds_deletion)(void *data, const char *path);
    /* Optional: whether an agent could put anything of this type at `path` with no review. */
    bool (*is_plain)(void *data, const char *path, mode_t type);
    /* Optional: makes all that has been restored so far durable. */
    int (*sync)(void *data);
    /* Optional, both or neither: the files that wait, and dropping some of them. */
    void (*each_waiting)(void *data, wg_waiting_fn visit, void *visit_data);
    int (*drop_waiting)(void *data, const char *run, const wg_strv *paths);
    /* Optional: makes what a wg_takeover told of wait once more, as the change of its `run`. */
    int (*hold_again)(void *data, const char *path, const char *run, const wg_buf *text, const wg_buf *base);
} wg_restorer;

/* Answers the "undo-list" and "undo" requests. The restorer must not report its own writes to the recorder.
 *
 * Both take `run` (the start of an ID), `paths` ("" is the whole workspace) and `remove_new`. "undo-list"
 * also takes `runs`, and "undo" takes `force`. The replies are what `wgctl undo --json` prints: see
 * docs/undo.md. */
WG_MUST_USE int wg_recorder_serve(wg_recorder *recorder, const wg_actor *actor, json_object *request,
                                  const wg_restorer *restorer, json_object *reply, wg_error *error);
