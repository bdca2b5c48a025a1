/* The calls that the file system makes: finding the run, and logging each file once. */
#include <inttypes.h>

#include "report.h"

typedef enum action {
    CREATED,
    CHANGING,
    REPLACING,
    REMOVING,
    RENAMING,
    HOLDING,
    FRESHENING,
} action;

static const struct {
    const char *kind;
    uint32_t logged, covered_by; /* writing a new file is part of creating it */
    wg_change_kind change_kind;
} actions[] = {
    [CREATED] = {"create", WG_LOGGED_CREATE, WG_LOGGED_CREATE},
    [CHANGING] = {"change", WG_LOGGED_CHANGE, WG_LOGGED_CHANGE | WG_LOGGED_CREATE, WG_CHANGE_IN_PLACE},
    [REPLACING] = {"change", WG_LOGGED_CHANGE, WG_LOGGED_CHANGE | WG_LOGGED_CREATE, WG_CHANGE_REMOVAL},
    [REMOVING] = {"delete", WG_LOGGED_DELETE, WG_LOGGED_DELETE, WG_CHANGE_REMOVAL},
    [RENAMING] = {"rename", WG_LOGGED_RENAME, WG_LOGGED_RENAME, WG_CHANGE_RENAME},
    [HOLDING] = {NULL, WG_PATH_HELD, WG_PATH_HELD},
    [FRESHENING] = {NULL, WG_PATH_FRESHENED, WG_PATH_FRESHENED},
};

typedef struct call {
    action action;
    const wg_actor *actor;
    const char *path, *to; /* `to` is a rename's new path, or what a link leads to */
    int dir;
    const char *name;
    wg_touched_key key;
} call;

const char *wg_recorder_begin(wg_recorder *recorder, const wg_actor *starter, const char *command) {
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));)
        if (run->ended)
            wg_run_close(run);
    wg_run *run = wg_run_new(recorder, starter, command, WG_RUN_AGENT, NULL);
    wg_audit_record(recorder->audit, &(wg_event){.kind = "run", .actor = &run->starter, .detail = command});
    return run->id;
}

/* A file that came and went is no change, and one that was renamed is one. */
static bool is_change(uint32_t bits) {
    return (bits & WG_PATH_SEEN) && !(bits & (WG_PATH_FOLDER | WG_PATH_TEMPORARY | WG_PATH_UNCOUNTED)) &&
           !((bits & WG_PATH_NEW) && (bits & (WG_PATH_GONE | WG_PATH_MOVED_IN)));
}

static bool is_seen(uint32_t bits) {
    return (bits & WG_PATH_SEEN) && !(bits & WG_PATH_TEMPORARY);
}

void wg_recorder_end(wg_recorder *recorder, const char *run_id, json_object *summary) {
    wg_autojson json_object *unasked = summary ? NULL : json_object_new_object();
    wg_run *run = wg_run_find(recorder, run_id);
    summary = summary ? summary : unasked;
    wg_json_set_int(summary, "changed", run ? (int64_t)wg_touched_count(&run->paths, is_change) : 0);
    wg_json_set_bool(summary, "wrote", run && wg_touched_count(&run->paths, is_seen) > 0);
    wg_json_set_int(summary, "not_kept", 0);
    if (!run || run->ended)
        return;
    run->busy = true;
    int r = wg_run_flush(run, false);
    if (r == 0 && (r = wg_ending_record(run, summary)) < 0)
        wg_warn("cannot record the end of run %s: %s", run->id, strerror(-r));
    wg_json_set_int(summary, "not_kept", wg_run_not_kept(run));
    run->ended = true;

    wg_audit_flush(recorder->audit);
    const char *ending = wg_json_str(summary, "ending");
    wg_autofree char *detail = wg_format("%" PRId64 " changed, %" PRId64 " not kept for undo%s%.200s",
                                         wg_json_int(summary, "changed"), wg_json_int(summary, "not_kept"),
                                         *ending ? "; " : "", ending);
    wg_event event = {.kind = "end", .actor = &run->starter, .detail = detail};
    event.exit = wg_json_get(summary, "exit") ? &(int){(int)wg_json_int(summary, "exit")} : NULL;
    wg_audit_record(recorder->audit, &event);
}

static int flush_runs(wg_recorder *recorder, bool durable) {
    int r = 0;
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));) {
        /* The file system need not report further writes to a file. */
        if (!durable && !run->ended)
            run->busy = true;
        int flushed = wg_run_flush(run, durable);
        r = WG_MIN(r, flushed);
        if (durable && flushed < 0 && wg_run_enter(run)) {
            wg_backup_report_unsynced(run, flushed);
            wg_run_leave(run);
        }
        if (!durable)
            wg_recorder_expire_runs(recorder, run);
    }
    return r;
}

int wg_recorder_write_out(wg_recorder *recorder) {
    return flush_runs(recorder, false);
}

int wg_recorder_flush(wg_recorder *recorder, bool durable) {
    int logged = wg_audit_flush(recorder->audit), r = flush_runs(recorder, durable);
    return r < 0 ? r : logged;
}

void wg_run_mark_foreign_change(wg_run *run, const char *path, wg_touched_key key) {
    uint32_t bits = wg_touched_get(&run->paths, key);
    if (!(bits & WG_PATH_LISTED) || (bits & WG_PATH_HOST) || !wg_run_enter(run))
        return;
    bits = wg_touched_claim(&run->paths, key);
    wg_run_record(run, &(wg_record){WG_RECORD_HOST, path}, true);
    wg_touched_release(&run->paths, key, bits | WG_PATH_HOST);
    wg_run_leave(run);
}

void wg_recorder_host_changed(wg_recorder *recorder, const char *path) {
    wg_touched_key key = wg_recorder_key(recorder, path);
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));)
        wg_run_mark_foreign_change(run, path, key);
}

/* Does what the call needs, with the path claimed, and returns the path's new bits. */
static uint32_t apply(const call *what, wg_backup_request *request, uint32_t bits) {
    switch (what->action) {
    case CREATED:
        return wg_backup_nothing(request->run, what->path, bits, false) & ~(uint32_t)WG_PATH_FOLDER;
    case CHANGING:
        bits = wg_backup_file(request, bits);
        return bits & WG_PATH_SEEN ? (bits & ~(uint32_t)WG_PATH_GONE) | WG_PATH_CHECKED : bits;
    case REPLACING:
    case REMOVING:
        return (wg_backup_file(request, bits) & ~(uint32_t)WG_PATH_CHECKED) |
               (what->action == REMOVING ? WG_PATH_GONE : 0);
    case HOLDING:
        if (!(bits & WG_PATH_HELD))
            wg_run_record(request->run, &(wg_record){WG_RECORD_HELD, what->path}, true);
        break;
    case FRESHENING:
        if (!(bits & (WG_PATH_FRESHENED | WG_PATH_NEW)) && request->run->recorder->budget.limit > 0)
            wg_run_record(request->run, &(wg_record){WG_RECORD_FRESHENED, what->path}, false);
        break;
    case RENAMING:
        break;
    }
    return bits;
}

static void log_call(wg_run *run, const call *what) {
    wg_actor actor = what->actor ? *what->actor : run->starter;
    actor.run = run->id;
    wg_event event = {
        .kind = actions[what->action].kind, .actor = &actor, .path = what->path, .target = what->to};
    if (event.kind)
        wg_audit_record(run->recorder->audit, &event);
}

static bool record_in(wg_run *run, const call *what) {
    if (!atomic_load_explicit(&run->busy, memory_order_relaxed))
        run->busy = true;
    if (what->action == CHANGING && !run->has_endings &&
        (wg_touched_get(&run->paths, what->key) & WG_PATH_CHECKED))
        return false;
    if (!wg_run_enter(run))
        return false;
    wg_backup_request request = {run, what->path, what->dir, what->name, actions[what->action].change_kind};
    if (what->action != CHANGING)
        wg_backup_parent(&request);
    if (what->action == RENAMING)
        wg_backup_rename(&request, what->to);
    uint32_t bits = wg_touched_claim(&run->paths, what->key);
    wg_touched_release(&run->paths, what->key, apply(what, &request, bits) | actions[what->action].logged);
    wg_run_leave(run);

    if (!(bits & actions[what->action].covered_by))
        log_call(run, what);
    for (wg_run *other = NULL; (other = wg_run_next(run->recorder, other));)
        if (other != run && what->action != HOLDING)
            wg_run_mark_foreign_change(other, what->path, what->key);
    run->busy = true; /* a flush during a long copy came too early for the change that follows */
    return request.linked;
}

/* The kernel writes a mapping back in nobody's name. That counts for the run that has touched the file, or
 * else for each that could be the writer. */
static bool record_unowned(wg_recorder *recorder, const call *what) {
    wg_run *fallback = NULL;
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));) {
        if (run->kind == WG_RUN_AGENT && (wg_touched_get(&run->paths, what->key) & WG_PATH_SEEN))
            return record_in(run, what);
        fallback = fallback || run->kind != WG_RUN_AGENT ? fallback : run;
    }
    bool linked = false, recorded = false;
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));)
        if (!run->ended && run->kind == WG_RUN_AGENT) {
            linked |= record_in(run, what);
            recorded = true;
        }
    return recorded || !fallback ? linked : record_in(fallback, what);
}

static bool record(wg_recorder *recorder, call what) {
    what.key = wg_recorder_key(recorder, what.path);
    wg_run *run = wg_run_find(recorder, what.actor ? what.actor->run : NULL);
    return run ? record_in(run, &what) : record_unowned(recorder, &what);
}

void wg_recorder_created(wg_recorder *recorder, const wg_actor *actor, const char *path) {
    record(recorder, (call){CREATED, actor, path, .dir = -1});
}

void wg_recorder_changing(wg_recorder *recorder, const wg_actor *actor, const char *path, int dir,
                          const char *name) {
    record(recorder, (call){CHANGING, actor, path, .dir = dir, .name = name});
}

void wg_recorder_freshening(wg_recorder *recorder, const wg_actor *actor, const char *path) {
    record(recorder, (call){FRESHENING, actor, path, .dir = -1});
}

bool wg_recorder_removing(wg_recorder *recorder, const wg_actor *actor, const char *path, int dir,
                          const char *name, bool replaced) {
    return record(recorder, (call){replaced ? REPLACING : REMOVING, actor, path, .dir = dir, .name = name});
}

void wg_recorder_renaming(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to,
                          int dir, const char *name) {
    record(recorder, (call){RENAMING, actor, from, to, dir, name});
}

static void record_leaving(wg_recorder *recorder, const wg_actor *actor, const char *path,
                           const char *other) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(recorder->host, path, &name);
    wg_recorder_renaming(recorder, actor, path, other, dir, dir < 0 ? "" : name);
}

void wg_recorder_exchanging(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to) {
    record_leaving(recorder, actor, from, to);
    record_leaving(recorder, actor, to, from);
}

/* The file needs no backup yet: a change under either name finds it by its inode. */
void wg_recorder_linked(wg_recorder *recorder, const wg_actor *actor, const char *from, const char *to) {
    record(recorder, (call){CREATED, actor, to, from, .dir = -1});
}

void wg_recorder_deletion_held(wg_recorder *recorder, const wg_actor *actor, const char *path) {
    record(recorder, (call){HOLDING, actor, path, .dir = -1});
}
