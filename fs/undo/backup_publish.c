/* Keeping what a held change replaces when it reaches the host.
 *
 * While its writer's run goes on, that is the run's work like any other. Otherwise it goes into a run of the
 * kind WG_RUN_PUBLISH, which names the writer's run so that undo takes the two back together. */
#include "report.h"

static uint32_t bits_of(wg_run *run, const wg_publication *what) {
    return wg_touched_get(&run->paths, wg_recorder_key(run->recorder, what->path));
}

static bool is_for(const wg_run *run, const wg_publication *what) {
    return run->kind == WG_RUN_PUBLISH && wg_streq(run->writer, what->writer->run ? what->writer->run : "") &&
           run->starter.pid == (what->approver ? what->approver->pid : 0);
}

/* A run keeps only the first version of a file. An approval keeps whatever it replaces, since the host may
 * have edited that since. */
static bool can_take(wg_run *run, const wg_publication *what) {
    uint32_t bits = bits_of(run, what);
    if (run->kind == WG_RUN_PUBLISH)
        return is_for(run, what) && (!(bits & WG_PATH_PUBLISHED) || S_ISDIR(what->before));
    if (!what->writer->run || !wg_streq(run->id, what->writer->run))
        return false;
    return what->approver ? !(bits & WG_PATH_SEEN) : !(bits & WG_PATH_HOST);
}

static wg_run *begin_run(wg_recorder *recorder, const wg_publication *what) {
    wg_actor starter = what->approver ? *what->approver : (wg_actor){what->writer->uid, what->writer->gid};
    return wg_run_new(recorder, &starter, what->approver ? "wgctl approve" : "(held changes that settled)",
                      WG_RUN_PUBLISH, what->writer->run);
}

/* Returns the run entered. The writer's own comes first, so it always has the older version of a path. */
static wg_run *enter_run(wg_recorder *recorder, const wg_publication *what) {
    wg_run *run = wg_run_find(recorder, what->writer->run);
    if (run && can_take(run, what) && wg_run_enter(run))
        return run;
    for (run = NULL; (run = wg_run_next(recorder, run));) {
        if (is_for(run, what) && can_take(run, what) && wg_run_enter(run))
            return run;
        /* The newest for each writer's run is enough, and a mount may see approvals for weeks. */
        if (run->kind == WG_RUN_PUBLISH && wg_streq(run->writer, what->writer->run ? what->writer->run : ""))
            wg_run_close(run);
    }
    do
        run = begin_run(recorder, what);
    while (!wg_run_enter(run));
    return run;
}

int wg_recorder_publishing(wg_recorder *recorder, wg_publication *what) {
    wg_run *run = enter_run(recorder, what);
    bool in_place = S_ISDIR(what->before) && S_ISDIR(what->after);
    wg_backup_request request = {run,
                                 what->path,
                                 what->dir,
                                 what->name,
                                 in_place ? WG_CHANGE_IN_PLACE : WG_CHANGE_REMOVAL,
                                 .may_fail = true};
    wg_touched_key key = wg_recorder_key(recorder, what->path);
    if (!in_place)
        wg_backup_parent(&request);
    if (what->before)
        wg_touched_release(&run->paths, key, wg_backup_file(&request, wg_touched_claim(&run->paths, key)));
    int r = request.failure < 0 ? request.failure : what->before ? wg_run_write_out(run) : 0;
    what->run = run;
    wg_run_leave(run);
    return r;
}

/* In a run that goes on, a path gets each kind of line once, and writing a new file is part of creating it.
 */
static void log_publication(wg_run *run, const wg_publication *what, uint32_t bits, uint32_t logged) {
    if (!what->approver && run->kind == WG_RUN_AGENT &&
        (bits & (logged == WG_LOGGED_CHANGE ? logged | WG_LOGGED_CREATE : logged)))
        return;
    wg_actor actor = what->approver ? *what->approver : *what->writer;
    actor.run = what->writer->run ? what->writer->run : run->id;
    wg_event event = {.actor = &actor, .path = what->path};
    event.kind = !what->before ? "create" : !what->after ? "delete" : "change";
    event.detail = what->approver ? "approved" : run->kind == WG_RUN_PUBLISH ? "settled" : NULL;
    wg_audit_record(run->recorder->audit, &event);
}

void wg_recorder_published(wg_recorder *recorder, const wg_publication *what) {
    wg_run *run = wg_run_enter(what->run) ? what->run : enter_run(recorder, what);
    wg_touched_key key = wg_recorder_key(recorder, what->path);
    uint32_t logged = !what->before ? WG_LOGGED_CREATE : !what->after ? WG_LOGGED_DELETE : WG_LOGGED_CHANGE;
    uint32_t bits = wg_touched_claim(&run->paths, key), now = bits;
    if (!what->before)
        now = wg_backup_nothing(run, what->path, bits, false);
    now &= ~(uint32_t)(WG_PATH_CHECKED | WG_PATH_GONE | (what->after ? WG_PATH_FOLDER : 0));
    now |= (what->after ? 0 : WG_PATH_GONE) | (S_ISDIR(what->after) ? WG_PATH_FOLDER : 0);
    wg_touched_release(&run->paths, key, now | logged | WG_PATH_PUBLISHED);
    if (run->kind == WG_RUN_PUBLISH && (now & WG_PATH_LISTED) && S_ISREG(what->after))
        wg_ending_record_published(run, what->path);
    run->busy = true;
    if (what->approver)
        run->publishes = true;
    wg_run_leave(run);

    log_publication(run, what, bits, logged);
    const char *writer = what->writer->run ? what->writer->run : run->id;
    for (wg_run *other = NULL; (other = wg_run_next(recorder, other));)
        if (!wg_streq(other->id, writer) && !wg_streq(other->writer, writer))
            wg_run_mark_foreign_change(other, what->path, key);
}

void wg_recorder_end_publishing(wg_recorder *recorder) {
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));)
        if (atomic_exchange(&run->publishes, false))
            run->busy = true;
    wg_recorder_flush(recorder, false); /* it warns of a failure, and the next one tries again */
}
