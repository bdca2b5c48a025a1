/* Carrying a plan out: down the tree to open folders and put files back, then up again to remove what is to
 * go and to give folders their modes and times.
 *
 * An undo is recorded as a run of its own, so what it replaces or removes can be had back. */
#include <fcntl.h>
#include <unistd.h>

#include "git.h"
#include "wg/path.h"

#define DRAFT "draft"

typedef struct work {
    wg_undo_plan *plan;
    const wg_actor *actor;
    wg_run *saving;
    wg_map unsynced; /* the paths that are done and not yet durable, each to the int64_t ctime that it got */
    wg_map taken_over; /* likewise, but done only once the other run's version is held again */
    wg_undo_outcome outcome;
} work;

/* The records only spare questions later, so undo goes on without them on a full disk. */
static void add_to_part(wg_undo_part *part, const wg_record *record) {
    if (part->open) {
        wg_run_record(part->open, record, true);
        return;
    }
    wg_auto(wg_buf) text = {0};
    wg_record_format(&text, record);
    if (part->journal >= 0 && wg_write_all(part->journal, text.data, text.len) < 0)
        wg_closep(&part->journal);
}

static void write_record(work *job, const wg_record *record) {
    add_to_part(&job->plan->own, record);
    WG_MAP_EACH(node, &job->plan->published) {
        wg_undo_part *part = node->value;
        if (record->type == WG_RECORD_UNDONE && wg_map_has(&part->log.entries, record->text))
            add_to_part(part, record);
    }
}

/* Makes a run that goes on take notice of the path again. */
static void record_again(const work *job, const char *path) {
    wg_run *run = job->plan->own.open;
    if (!run)
        return;
    wg_touched_key key = wg_recorder_key(run->recorder, path);
    uint32_t bits =
        wg_touched_claim(&run->paths, key) & ~(uint32_t)(WG_PATH_CHECKED | WG_PATH_HOST | WG_PATH_HELD);
    wg_touched_release(&run->paths, key, bits | (bits & WG_PATH_SEEN ? WG_PATH_UNDONE : 0));
}

/* After a power cut, the journal must not call a path undone that is not. */
static int record_undone(work *job) {
    const wg_restorer *restorer = job->plan->restorer;
    int r = restorer->sync && job->unsynced.count > 0 ? restorer->sync(restorer->data) : 0;
    job->outcome.failure = WG_MIN(job->outcome.failure, r);
    for (const wg_map_node *node = job->unsynced.head[0]; node && r == 0; node = node->next[0]) {
        int64_t ctime = *(const int64_t *)node->value;
        wg_file_state now;
        record_again(job, node->key);
        bool is_changed =
            job->plan->own.open && (wg_undo_look(job->plan->recorder->host, node->key, &now) < 0 ||
                                    (!S_ISDIR(now.mode) && now.ctime != ctime));
        if (!is_changed)
            write_record(job, &(wg_record){WG_RECORD_UNDONE, node->key, .numbers = {ctime}});
    }
    wg_map_clear(&job->unsynced);
    return r;
}

static void mark_undone(work *job, const char *path, wg_undo_step *step) {
    wg_file_state now;
    int64_t ctime = wg_undo_look(job->plan->recorder->host, path, &now) < 0 ? 0 : now.ctime;
    wg_map *done = wg_map_has(&job->plan->own.log.takeovers, path) ? &job->taken_over : &job->unsynced;
    if (!step->keeps_new)
        *(int64_t *)wg_map_emplace(done, path, sizeof ctime)->value = ctime;
    step->done = true;
    if (step->action == WG_ACTION_RESTORE && ctime && (step->target.mode & ~now.mode & (S_ISUID | S_ISGID)))
        step->problem = wg_format("it is back, but without its set-id bits: its mode was %04o",
                                  (unsigned)step->target.mode & ALLPERMS);
    job->outcome.refs += step->ref != NULL;
    if (step->action != WG_ACTION_RESTORE && step->action != WG_ACTION_REMOVE)
        return;
    bool removed = step->action == WG_ACTION_REMOVE;
    job->outcome.removed += removed && wg_undo_step_is_shown(step);
    job->outcome.restored += !removed;
    if (wg_undo_step_is_shown(step) &&
        wg_git_is_internal(wg_git_path_of(&job->plan->recorder->host->tree, path).role))
        ++*(removed ? &job->outcome.git_removed : &job->outcome.git_restored);
    wg_event event = {
        .kind = "restore", .actor = job->actor, .path = path, .detail = removed ? "removed" : NULL};
    wg_audit_record(job->plan->recorder->audit, &event);
}

static int put(const work *job, const char *path, int dir, const char *name, const wg_file_state *state) {
    const wg_restorer *restorer = job->plan->restorer;
    struct stat st = state ? wg_file_state_to_stat(state) : (struct stat){0};
    return restorer->restore(restorer->data, path, dir, name, state ? &st : NULL);
}

/* Returns whether what is at `path`, if anything, can be had back, or the error that kept it from that. */
static int save(work *job, const char *path, const wg_file_state *now, wg_change_kind change_kind) {
    wg_run *run = job->saving;
    wg_backup_request request = {
        .run = run, .path = path, .change_kind = change_kind, .may_fail = !job->plan->force};
    wg_autoclose int dir = now->mode ? wg_disk_open_parent(run->recorder->host, path, &request.name) : -1;
    request.dir = dir;
    if (now->mode && !S_ISDIR(now->mode))
        write_record(job, &(wg_record){WG_RECORD_WORKING, path, .state = *now});
    wg_touched_key key = wg_recorder_key(run->recorder, path);
    uint32_t bits = wg_touched_claim(&run->paths, key);
    bits = now->mode ? wg_backup_file(&request, bits) : wg_backup_nothing(run, path, bits, true);
    wg_touched_release(&run->paths, key, bits);
    run->busy = true;
    return request.failure ?: !request.lost && (bits & (WG_PATH_LISTED | WG_PATH_TEMPORARY));
}

static bool keeps_owner_out(const wg_file_state *folder) {
    return (folder->mode & S_IRWXU) != S_IRWXU;
}

static int put_open_folder(const work *job, const char *path, wg_file_state state) {
    state.mode |= S_IRWXU;
    return put(job, path, -1, "", &state);
}

/* Removes what stands in the way, with all that is in it. Returns -ENOBUFS for what cannot be saved. */
static int clear_away(work *job, const char *path) {
    wg_file_state now;
    wg_auto(wg_strv) names = {0};
    wg_tree *tree = &job->plan->recorder->host->tree;
    int r = wg_undo_look(job->plan->recorder->host, path, &now);
    if (r < 0 || !now.mode)
        return r;
    if (save(job, path, &now, WG_CHANGE_REMOVAL) <= 0 && !job->plan->force)
        return -ENOBUFS;
    if (S_ISDIR(now.mode) && keeps_owner_out(&now))
        r = put_open_folder(job, path, now);
    if (S_ISDIR(now.mode) && r == 0)
        r = tree->list(tree, path, wg_collect_name, &names);
    for (size_t i = 0; i < names.count && r == 0; i++) {
        wg_autofree char *child = wg_path_join(path, names.items[i]);
        r = clear_away(job, child);
    }
    return r < 0 ? r : put(job, path, -1, "", NULL);
}

static int open_folder(work *job, const char *path, wg_undo_step *step) {
    const wg_file_state *goal = step->action == WG_ACTION_REMOVE ? &step->now : &step->target;
    bool is_there = S_ISDIR(step->now.mode), must_open = !is_there || keeps_owner_out(&step->now);
    step->opened = must_open || step->action == WG_ACTION_RESTORE || goal->mode != step->now.mode ||
                   goal->mtime != step->now.mtime || step->entry->working;
    if (!step->opened)
        return 0;
    int r = is_there ? 0 : clear_away(job, path);
    if (r < 0)
        return r;
    if (step->action == WG_ACTION_RESTORE)
        save(job, path, is_there ? &step->now : &(wg_file_state){0}, WG_CHANGE_IN_PLACE);
    write_record(job, &(wg_record){WG_RECORD_WORKING, path, .state = *goal});
    r = must_open ? put_open_folder(job, path, is_there ? step->now : *goal) : 0;
    /* Another user's folder cannot be opened, and may let us in as it is. */
    return is_there ? 0 : r;
}

/* Looks again, as time has passed since the plan, and a folder that was shut may be open now. */
static bool may_go_on(work *job, const char *path, wg_undo_step *step) {
    wg_file_state then = step->now;
    int r = wg_undo_look(job->plan->recorder->host, path, &step->now);
    if (r < 0) {
        step->problem = wg_format("it could not be looked at: %s", strerror(-r));
        return false;
    }
    bool has_changed =
        !S_ISDIR(step->now.mode) && (step->now.inode != then.inode || step->now.mtime != then.mtime);
    if (has_changed && (step->text.data || step->ref)) /* the step was worked out from what stood there */
        step->problem = wg_strdup("git changed it meanwhile; undo again");
    else if (has_changed && step->now.mode)
        step->conflict = wg_undo_plan_conflict(job->plan, path, &step->now);
    if (job->plan->force)
        step->conflict = NULL;
    return !step->conflict && !step->problem;
}

/* A moved file is copied from the workspace, where an agent may be at work. */
static bool source_has_changed(const work *job, const wg_undo_entry *entry) {
    wg_file_state now;
    return entry->found_at && (wg_undo_look(job->plan->recorder->host, entry->found_at, &now) < 0 ||
                               now.ctime != entry->found_ctime);
}

/* As wg_undo_plan_source(), for a step's own text. */
static int open_draft(const work *job, const wg_buf *text, char **name) {
    int folder = job->plan->own.folder;
    *name = wg_strdup(DRAFT);
    wg_autoclose int fd = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? wg_errno() : wg_write_all(fd, text->data, text->len);
    return r < 0 ? r : wg_sys(fcntl(folder, F_DUPFD_CLOEXEC, 0));
}

static int restore_file(work *job, const char *path, wg_undo_step *step) {
    wg_autofree char *name = NULL;
    wg_autoclose int dir = step->text.data ? open_draft(job, &step->text, &name)
                                           : wg_undo_plan_source(job->plan, step->entry, &name);
    if (dir < 0)
        return dir;
    int r = S_ISDIR(step->now.mode) ? clear_away(job, path) : 0;
    if (r < 0)
        return r;
    if (save(job, path, &step->now, WG_CHANGE_REMOVAL) < 0)
        return -ENOBUFS;
    r = put(job, path, dir, name, &step->target);
    if (r == 0 && source_has_changed(job, step->entry)) {
        /* If that was this run's doing, it has made a copy first. */
        free(wg_take(step->entry->found_at));
        step->now = (wg_file_state){0};
        r = put(job, path, -1, "", NULL);
        return r < 0 ? r : restore_file(job, path, step);
    }
    if (r == 0)
        mark_undone(job, path, step);
    return r;
}

static void fail(wg_undo_step *step, int r) {
    if (r == -ENOBUFS)
        step->problem = wg_strdup("what stands there could not be saved first; --force removes it for good");
    else if (r < 0 && !step->problem)
        step->problem = wg_format("it could not be written: %s", strerror(-r));
}

static bool is_folder_step(const wg_undo_step *step) {
    return S_ISDIR(step->action == WG_ACTION_REMOVE ? step->now.mode : step->target.mode);
}

/* Returns whether what lies beneath the path can be worked on. */
static bool go_down(work *job, const char *path, wg_undo_step *step) {
    if (step->problem && step->is_final)
        write_record(job, &(wg_record){WG_RECORD_UNDONE, path, .numbers = {0, true}});
    if (step->problem)
        return S_ISDIR(step->now.mode);
    if (step->action == WG_ACTION_NONE && (!step->conflict || job->plan->force))
        mark_undone(job, path, step);
    else if (may_go_on(job, path, step) && is_folder_step(step))
        fail(step, open_folder(job, path, step));
    else if (!step->conflict && !step->problem && step->action == WG_ACTION_RESTORE)
        fail(step, restore_file(job, path, step));
    return S_ISDIR(step->now.mode) || (!step->conflict && !step->problem);
}

/* What was renamed goes only once it is back at its old name. */
static bool origin_is_back(const wg_undo_plan *plan, const wg_undo_entry *entry) {
    const wg_undo_step *step = entry->origin ? wg_map_get(&plan->steps, entry->origin) : NULL;
    return !step || step->done || (is_folder_step(step) && !step->conflict && !step->problem);
}

static bool is_unchanged_since_rename(const wg_undo_plan *plan, const char *path, const wg_undo_step *step) {
    const wg_undo_entry *origin =
        step->entry->origin ? wg_map_get(&plan->own.log.entries, step->entry->origin) : NULL;
    return origin && origin->found_at && wg_streq(origin->found_at, path);
}

static int move_back(work *job, const char *from, const char *to);

/* What was added to a folder under its new name goes with it to the old one, so that there is one tree. */
static int move_entries_back(work *job, const char *from, const char *to) {
    wg_auto(wg_strv) names = {0};
    wg_tree *tree = &job->plan->recorder->host->tree;
    int r = tree->list(tree, from, wg_collect_name, &names);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *child = wg_path_join(from, name), *target = wg_path_join(to, name);
        const wg_undo_step *step = wg_map_get(&job->plan->steps, child);
        int moved = step && step->action != WG_ACTION_NONE && step->action != WG_ACTION_VISIT
                        ? 0
                        : move_back(job, child, target);
        r = r < 0 ? r : moved;
    }
    return r;
}

/* The content is the agent's, so it goes only where the agent could have written it. */
static int move_back(work *job, const char *from, const char *to) {
    wg_disk *host = job->plan->recorder->host;
    const wg_restorer *restorer = job->plan->restorer;
    wg_file_state state, there;
    int r;
    if ((r = wg_undo_look(host, from, &state)) < 0 || (r = wg_undo_look(host, to, &there)) < 0)
        return r;
    mode_t type = (mode_t)state.mode & S_IFMT;
    bool merges = S_ISDIR(type) && S_ISDIR(there.mode);
    if (!merges && (there.mode || !restorer->is_plain || !restorer->is_plain(restorer->data, to, type) ||
                    !restorer->is_plain(restorer->data, from, type)))
        return -ENOTEMPTY;
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(host, from, &name);
    if (dir < 0)
        return dir;
    if (!merges) {
        save(job, to, &there, WG_CHANGE_REMOVAL);
        r = put(job, to, dir, name, &state);
    }
    if (r < 0 || (S_ISDIR(type) && (r = move_entries_back(job, from, to)) < 0) ||
        (r = wg_undo_look(host, from, &there)) < 0)
        return r;
    if (!S_ISDIR(type) && there.ctime != state.ctime) /* an agent is at work in it */
        return -ENOTEMPTY;
    save(job, from, &there, WG_CHANGE_REMOVAL);
    return put(job, from, -1, "", NULL);
}

static int remove_new(work *job, const char *path, wg_undo_step *step) {
    if (!may_go_on(job, path, step))
        return 0;
    const char *origin = step->entry->origin;
    if (S_ISDIR(step->now.mode) && origin && origin_is_back(job->plan, step->entry)) {
        int moved = move_entries_back(job, path, origin);
        if (moved == -ENOTEMPTY)
            step->problem = wg_format(
                "it stays, with files that cannot go back to %s: the name is taken, or guarded", origin);
        if (moved < 0)
            return moved;
    }
    int r = S_ISDIR(step->now.mode) ? wg_undo_is_empty(job->plan->recorder->host, path) : true;
    step->was_empty &= r != 0; /* something has been restored into it */
    if (r <= 0)
        return r;
    if (step->now.mode && !origin_is_back(job->plan, step->entry)) {
        if (!S_ISDIR(step->now.mode))
            step->problem = wg_format("it stays, as %s is not restored", step->entry->origin);
        return 0;
    }
    r = is_unchanged_since_rename(job->plan, path, step) ? put(job, path, -1, "", NULL)
                                                         : clear_away(job, path);
    if (r == 0)
        mark_undone(job, path, step);
    return r;
}

static void go_up(work *job, const char *path, wg_undo_step *step) {
    wg_file_state planned = step->now, now;
    if (step->action == WG_ACTION_REMOVE && !step->problem)
        fail(step, remove_new(job, path, step));
    if (!step->opened || step->done || step->problem)
        return;
    const wg_file_state *goal = step->action == WG_ACTION_REMOVE ? &planned : &step->target;
    int r = wg_undo_look(job->plan->recorder->host, path, &now);
    if (r == 0 && S_ISDIR(now.mode))
        r = put(job, path, -1, "", goal);
    if (step->action != WG_ACTION_RESTORE)
        write_record(job, &(wg_record){WG_RECORD_WORKING, path});
    else if (r == 0)
        mark_undone(job, path, step);
    else
        fail(step, r);
}

static void walk_steps(work *job) {
    wg_autofree const wg_map_node **order = NULL;
    size_t count = 0;
    const char *blocked = NULL;
    WG_MAP_EACH(node, &job->plan->steps) {
        wg_undo_step *step = node->value;
        if (blocked && wg_path_within(node->key, blocked)) {
            step->problem = step->problem ? step->problem : wg_format("%s is not restored", blocked);
            continue;
        }
        blocked = go_down(job, node->key, step) ? NULL : node->key;
        *WG_APPEND(order, count) = node;
    }
    if (record_undone(job) < 0) /* what is to go may be the only durable copy */
        return;
    while (count-- > 0)
        go_up(job, order[count]->key, order[count]->value);
    wg_undo_plan_hand_back(job->plan);
    WG_MAP_EACH(node, &job->taken_over)
        if (!wg_undo_plan_step(job->plan, node->key)->problem)
            *(int64_t *)wg_map_emplace(&job->unsynced, node->key, sizeof(int64_t))->value =
                *(int64_t *)node->value;
    record_undone(job);
}

static void open_journal(wg_undo_part *part) {
    if (!part->open)
        part->journal = openat(part->folder, WG_JOURNAL, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (part->journal >= 0 && ftruncate(part->journal, (off_t)part->log.length) < 0)
        wg_closep(&part->journal);
}

static void begin(work *job) {
    wg_undo_plan *plan = job->plan;
    open_journal(&plan->own);
    WG_MAP_EACH(node, &plan->published)
        open_journal(node->value);
    /* Once one name of a file is restored, the others can no longer be told by its ctime. */
    WG_MAP_EACH(node, &plan->own.log.entries) {
        const wg_undo_entry *entry = node->value;
        if (entry->is_other_name)
            write_record(job, &(wg_record){WG_RECORD_KEPT, node->key, .state = entry->state});
    }
    WG_STRV_EACH(path, plan->paths)
        write_record(job, &(wg_record){WG_RECORD_DROPPED, path});
    WG_STRV_EACH(path, &plan->held)
        record_again(job, path);
    WG_MAP_EACH(node, &plan->waiting) { /* a later run may make these commits again */
        const wg_undo_waiting *waiting = node->value;
        if ((waiting->ref || waiting->refs.count > 0) && (!waiting->conflict || plan->force) &&
            !wg_undo_log_touched(&plan->own.log, node->key))
            write_record(job, &(wg_record){WG_RECORD_UNDONE, node->key});
    }
}

wg_undo_outcome wg_undo_plan_carry_out(wg_undo_plan *plan, const wg_actor *actor) {
    wg_autofree char *command = wg_format("wgctl undo --run %s", wg_run_name_id(plan->runs[0]));
    wg_actor undoer = *actor;
    undoer.run = wg_run_name_id(plan->runs[0]);
    work job = {.plan = plan, .actor = &undoer};
    job.saving = wg_run_new(plan->recorder, actor, command, WG_RUN_UNDO, undoer.run);
    begin(&job);
    walk_steps(&job);
    wg_map_clear(&job.taken_over);
    unlinkat(plan->own.folder, DRAFT, 0);

    job.outcome.saved = job.saving->backups > job.saving->not_kept ? job.saving->id : NULL;
    int saved = wg_run_flush(job.saving, true);
    job.outcome.failure = WG_MIN(job.outcome.failure, saved);
    wg_run_close(job.saving);
    return job.outcome;
}
