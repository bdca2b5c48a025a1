#include "plan.h"

#include <unistd.h>

#include "git.h"
#include "wg/path.h"
#include "wg/text.h"

#define WRITTEN_TO "a program that had it open wrote to it after it was deleted"

static void free_step(void *value) {
    wg_undo_step *step = value;
    free(step->problem);
    free(step->ref);
    wg_buf_clear(&step->text);
    free(step);
}

typedef struct inspection {
    wg_undo_plan *plan;
    const char *conflict;
} inspection;

static int inspect(void *data, const char *path, mode_t type) {
    inspection *found = data;
    wg_file_state now;
    if (S_ISDIR(type))
        return 0;
    int r = wg_undo_look(found->plan->recorder->host, path, &now);
    found->conflict = wg_undo_plan_conflict(found->plan, path, &now);
    return found->conflict ? -EEXIST : r;
}

/* A folder that is in a file's way goes with all that is in it. */
static const char *conflict_at(wg_undo_plan *plan, const char *path, const wg_undo_step *step) {
    inspection found = {.plan = plan};
    if (!S_ISDIR(step->now.mode) || S_ISDIR(step->target.mode))
        return wg_undo_plan_conflict(plan, path, &step->now);
    int r = wg_tree_walk(&plan->recorder->host->tree, path, inspect, &found);
    if (found.conflict)
        return "a folder stands there, with files that are not the run's work";
    return r < 0 ? "a folder stands there, which could not be looked through" : NULL;
}

static bool check_source(const wg_undo_plan *plan, wg_undo_step *step) {
    const wg_undo_entry *entry = step->entry;
    wg_autofree char *name = NULL;
    if (entry->before != WG_BEFORE_LOST && S_ISDIR(entry->state.mode))
        return true;
    wg_autoclose int dir =
        entry->before == WG_BEFORE_LOST ? -ESTALE : wg_undo_plan_source(plan, entry, &name);
    step->is_final = dir == -ESTALE;
    if (entry->before == WG_BEFORE_LOST)
        step->problem = wg_format("it was not kept: %s", wg_backup_why_lost(entry->why));
    else if (dir == -ESTALE)
        step->problem =
            wg_strdup(entry->before == WG_BEFORE_MOVED
                          ? "it was renamed, too large to copy, and has since been changed or removed"
                          : "its backup in the store is missing or damaged");
    else if (dir < 0)
        step->problem = wg_format("its backup could not be opened: %s", strerror(-dir));
    return dir >= 0;
}

static void plan_restore(wg_undo_plan *plan, const char *path) {
    /* A folder that was not kept is made anew, on the way to what was in it. */
    const wg_undo_entry *entry = wg_map_get(&plan->own.log.entries, path);
    if (wg_map_has(&plan->steps, path) || (entry->before == WG_BEFORE_LOST && S_ISDIR(entry->state.mode) &&
                                           wg_map_beneath(&plan->own.log.entries, path)))
        return;
    wg_undo_step *step = wg_undo_plan_step(plan, path);
    bool is_folder = S_ISDIR(step->now.mode) && S_ISDIR(step->target.mode);
    step->action = WG_ACTION_RESTORE;
    if (step->problem || (is_folder && step->entry->working) || !check_source(plan, step))
        return;
    step->conflict = conflict_at(plan, path, step);
    /* The run's change of a file's time is undone. Another's is no reason to bother anyone, nor is git's of
     * an object that it would have written. */
    bool time_counts = S_ISREG(step->now.mode) && !step->conflict && step->now.mtime != step->target.mtime &&
                       wg_git_path_of(&plan->recorder->host->tree, path).role != WG_GIT_OBJECT;
    if (wg_undo_plan_was_written(plan, entry, &step->target) && !step->conflict)
        step->conflict = WRITTEN_TO;
    const wg_undo_ending *ending = &entry->ending;
    bool is_others_alone = step->conflict && step->now.mode && ending->known && ending->same &&
                           !ending->mixed && ending->mode == step->target.mode;
    if (is_others_alone || (!time_counts && step->now.mode == step->target.mode &&
                            wg_undo_plan_is_same(plan, path, entry, &step->now)))
        wg_undo_step_drop(step);
}

/* A database without its log, NAME-wal or NAME-journal, would open as if it were whole. */
static void hold_back_companions(wg_undo_plan *plan) {
    wg_auto(wg_map) stems = {0};
    for (int pass = 0; pass < 2 && (pass == 0 || stems.count > 0); pass++)
        WG_MAP_EACH(node, &plan->steps) {
            wg_undo_step *step = node->value;
            if (pass == 0
                    ? !step->conflict || !wg_streq(step->conflict, WRITTEN_TO)
                    : step->conflict || step->action != WG_ACTION_RESTORE || !S_ISREG(step->target.mode))
                continue;
            wg_autofree char *stem = wg_strdup(node->key);
            if (wg_text_matches(stem, "*-wal *-shm *-journal"))
                *strrchr(stem, '-') = '\0';
            if (pass == 0)
                wg_map_put(&stems, stem, NULL);
            else if (wg_map_has(&stems, stem))
                step->conflict = "it belongs with a file that was written to after it was deleted";
        }
}

static void plan_new(wg_undo_plan *plan, const char *path, const wg_undo_entry *entry) {
    wg_file_state now;
    const wg_undo_entry *origin = entry->origin ? wg_map_get(&plan->own.log.entries, entry->origin) : NULL;
    if (wg_undo_look(plan->recorder->host, path, &now) == 0 && !now.mode)
        return;
    if (origin && !origin->undone && origin->before != WG_BEFORE_UNTOUCHED)
        plan_restore(plan, entry->origin);
    wg_git_path git = wg_git_path_of(&plan->recorder->host->tree, path);
    /* The host's later commits may build on the run's objects, and nothing would show it. */
    if (!origin &&
        (git.role == WG_GIT_OBJECT || !(plan->remove_new || wg_undo_git_removes(plan, path, git)))) {
        plan->new_files += !S_ISDIR(now.mode) && !wg_git_is_internal(git.role) && !entry->ending.ignored;
        return;
    }
    wg_undo_step *step = wg_undo_plan_step(plan, path);
    step->action = WG_ACTION_REMOVE;
    step->was_empty = S_ISDIR(now.mode) && wg_undo_is_empty(plan->recorder->host, path) > 0;
    step->conflict = S_ISDIR(now.mode) ? NULL : wg_undo_plan_conflict(plan, path, &now);
}

/* A folder that is there keeps its mode, and gets its old time back unless someone else has used it since. */
static void plan_visit(wg_undo_plan *plan, const char *path, wg_undo_step *step) {
    const wg_undo_entry *entry = step->entry;
    step->action = WG_ACTION_VISIT;
    step->target = entry->working ? *entry->working : step->now;
    if (S_ISDIR(entry->state.mode) && wg_undo_plan_names(plan, path) &&
        !wg_undo_plan_conflict(plan, path, &step->now))
        step->target.mtime = entry->state.mtime;
}

static void plan_missing_folder(wg_undo_plan *plan, const char *path, wg_undo_step *step) {
    if (!S_ISDIR(step->target.mode)) {
        if (wg_undo_look(plan->recorder->host, "", &step->target) < 0)
            step->target = (wg_file_state){.mode = S_IFDIR, .uid = geteuid(), .gid = getegid()};
        step->target.mtime = step->target.atime = wg_record_clock(CLOCK_REALTIME);
        step->target.mode |= S_IRWXU;
    }
    step->action = WG_ACTION_RESTORE;
    step->conflict = wg_undo_plan_conflict(plan, path, &step->now);
}

static void plan_way_to(wg_undo_plan *plan, const char *path) {
    wg_autofree char *folder = wg_strdup(path);
    while (*folder) {
        wg_path_go_up(folder);
        wg_undo_step *step = wg_map_get(&plan->steps, folder);
        if (step && step->action != WG_ACTION_NONE)
            return;
        step = wg_undo_plan_step(plan, folder);
        if (S_ISDIR(step->now.mode))
            plan_visit(plan, folder, step);
        else
            plan_missing_folder(plan, folder, step);
    }
}

/* Some of these are left by an undo that was cut off. */
static void plan_folders(wg_undo_plan *plan) {
    WG_MAP_EACH(node, &plan->own.log.entries)
        if (((wg_undo_entry *)node->value)->working && !wg_map_has(&plan->steps, node->key)) {
            wg_undo_step *step = wg_undo_plan_step(plan, node->key);
            if (S_ISDIR(step->now.mode))
                plan_visit(plan, node->key, step);
        }
    WG_MAP_EACH(node, &plan->steps) {
        const wg_undo_step *step = node->value;
        if (step->action != WG_ACTION_NONE && !step->problem)
            plan_way_to(plan, node->key);
    }
}

static void plan_entries(wg_undo_plan *plan) {
    WG_MAP_EACH(node, &plan->own.log.entries) {
        const wg_undo_entry *entry = node->value;
        if (entry->undone || entry->before == WG_BEFORE_UNTOUCHED || !wg_undo_plan_names(plan, node->key))
            continue;
        const wg_undo_entry *origin =
            entry->origin ? wg_map_get(&plan->own.log.entries, entry->origin) : NULL;
        if (plan->only_renames && !(origin && origin->undone))
            continue;
        if (entry->before == WG_BEFORE_NOTHING)
            plan_new(plan, node->key, entry);
        else
            plan_restore(plan, node->key);
    }
    const wg_restorer *restorer = plan->restorer;
    WG_MAP_EACH(node, &plan->own.log.held)
        if (wg_undo_plan_names(plan, node->key) &&
            (!restorer || !restorer->holds_deletion || restorer->holds_deletion(restorer->data, node->key)))
            wg_strv_add(&plan->held, node->key);
}

int wg_undo_plan_make(wg_undo_plan *plan) {
    plan->steps.free_value = free_step;
    int r;
    if ((r = wg_undo_plan_load(plan)) < 0 || (r = wg_undo_plan_find_inodes(plan)) < 0)
        return r;
    plan_entries(plan);
    if (!plan->only_renames)
        wg_undo_plan_git(plan);
    hold_back_companions(plan);
    plan_folders(plan);
    return 0;
}

bool wg_undo_plan_has_work(const wg_undo_plan *plan) {
    WG_MAP_EACH(node, &plan->steps) {
        const wg_undo_step *step = node->value;
        if ((wg_undo_step_is_shown(step) && !step->entry->given_up) ||
            (step->action == WG_ACTION_VISIT && step->entry->working))
            return true;
    }
    return plan->held.count > 0 || plan->waiting.count > 0 || (plan->own.log.cut && !plan->own.log.tried);
}

void wg_undo_plan_clear(wg_undo_plan *plan) {
    wg_undo_plan_unload(plan);
    for (size_t i = 0; i < plan->later_count; i++)
        wg_undo_log_clear(&plan->later[i]);
    free(plan->later);
    if (plan->worktree)
        wg_worktree_free(plan->worktree);
    wg_map_clear(&plan->runs_read);
    wg_map_clear(&plan->undone_objects);
    wg_map_clear(&plan->steps);
    wg_strv_clear(&plan->held);
    wg_map_clear(&plan->waiting);
    *plan = (wg_undo_plan){0};
}
