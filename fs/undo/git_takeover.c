/* A run that builds on commits which wait for review takes over the ref, its log and the index from the run
 * that made them. An approval then brings the work of both in the later one's name, so undoing that puts the
 * host back to before both. The earlier run's version is therefore kept, and held again afterwards. It is
 * judged like any held change, and reaches the host in its own writer's name. */
#include <fcntl.h>

#include "git.h"
#include "wg/path.h"

#define LARGEST (1024 * WG_MIB)

void wg_recorder_taking_over(wg_recorder *recorder, const wg_actor *actor, const wg_takeover *what) {
    wg_run *run = wg_run_find(recorder, actor->run);
    if (!run || recorder->budget.limit <= 0 || !wg_run_enter(run))
        return;
    wg_backup_request request = {run, what->path, what->dir, what->name, WG_CHANGE_IN_PLACE};
    wg_touched_key key = wg_recorder_key(recorder, what->path);
    uint32_t bits = wg_touched_claim(&run->paths, key);
    bool is_first = !(bits & WG_PATH_TAKEN_OVER);
    int64_t version = is_first ? wg_backup_copy(&request) : 0;
    request.name = what->base_name;
    int64_t base = version && what->base_name ? wg_backup_copy(&request) : 0;
    wg_run_record(run,
                  &(wg_record){WG_RECORD_TAKEOVER, what->path,
                               .numbers = {1 + (int64_t)strtoul(what->run, NULL, 16),
                                           what->base_name && !base ? 0 : version, base}},
                  true);
    wg_touched_release(&run->paths, key, bits | WG_PATH_TAKEN_OVER);
    wg_run_leave(run);
}

static wg_git_path git_path(const wg_undo_plan *plan, const char *path) {
    return wg_git_path_of(&plan->recorder->host->tree, path);
}

static bool is_ref(wg_git_path git) {
    return git.role == WG_GIT_REF || git.role == WG_GIT_HEAD || git.role == WG_GIT_PACKED_REFS;
}

/* Whether what the later run `id` made of the path is on the host. */
static bool stands(wg_undo_plan *plan, const char *id, const char *path) {
    const wg_undo_log *later = wg_undo_plan_later(plan);
    for (size_t i = 0; i < plan->later_count; i++) {
        const wg_undo_entry *entry = wg_undo_log_touched(&later[i], path);
        const char *owner =
            later[i].kind == WG_RUN_PUBLISH ? later[i].writer : wg_run_name_id(plan->runs[i + 1]);
        if (entry && !entry->undone && wg_streq(owner, id))
            return true;
    }
    return false;
}

/* A run that took over in its turn has passed the path on to a yet later one. */
static const char *last_taker(wg_undo_plan *plan, const char *path) {
    const wg_undo_log *later = wg_undo_plan_later(plan);
    const char *giver = wg_run_name_id(plan->runs[0]), *standing = NULL;
    for (size_t i = 0; i < plan->later_count; i++) {
        const wg_undo_takeover *taken = wg_map_get(&later[i].takeovers, path);
        if (!taken || !wg_streq(taken->run, giver))
            continue;
        giver = wg_run_name_id(plan->runs[i + 1]);
        standing = stands(plan, giver, path) ? giver : standing;
    }
    return standing;
}

void wg_undo_plan_taken_over(wg_undo_plan *plan, const wg_map *waiting) {
    const wg_undo_log *later = wg_undo_plan_later(plan);
    for (size_t i = 0; i < plan->later_count; i++)
        WG_MAP_EACH(node, &later[i].takeovers) {
            wg_git_path git = git_path(plan, node->key);
            const char *taker = git.role == WG_GIT_REFLOG || wg_map_has(waiting, node->key) ||
                                        !wg_undo_plan_names(plan, node->key)
                                    ? NULL
                                    : last_taker(plan, node->key);
            if (!taker)
                continue;
            wg_undo_step *step = wg_undo_plan_step(plan, node->key);
            wg_undo_step_drop(step);
            step->problem = wg_format("a later run built on it; first undo that with --run %s", taker);
            step->ref_change = "changed";
            if (!step->ref && (git.role == WG_GIT_REF || git.role == WG_GIT_HEAD))
                step->ref = wg_strdup(git.inner);
        }
}

/* Whether this undo has taken the run's version of the path away, from the host or from what waits. */
static bool is_taken_back(const wg_undo_plan *plan, const char *path) {
    const wg_undo_step *step = wg_map_get(&plan->steps, path);
    const wg_undo_waiting *waiting = wg_map_get(&plan->waiting, path);
    return waiting ? !waiting->conflict : step && step->done;
}

static int read_copy(const wg_undo_plan *plan, int64_t backup, wg_buf *out) {
    return backup ? wg_read_file(plan->own.folder, wg_backup_name_of(backup).text, LARGEST, out) : 0;
}

static int hand_back(const wg_undo_plan *plan, const char *path, const wg_undo_takeover *taken) {
    wg_auto(wg_buf) text = {0}, base = {0};
    return read_copy(plan, taken->version, &text)
               ?: read_copy(plan, taken->base, &base)
                      ?: plan->restorer->hold_again(plan->restorer->data, path, taken->run, &text, &base);
}

void wg_undo_plan_hand_back(wg_undo_plan *plan) {
    if (!plan->restorer->hold_again || plan->only_renames)
        return;
    bool have_refs_gone = true; /* an index and a log fit only the ref that they were kept with */
    WG_MAP_EACH(node, &plan->own.log.takeovers)
        if (is_ref(git_path(plan, node->key)))
            have_refs_gone &= is_taken_back(plan, node->key) && ((wg_undo_takeover *)node->value)->version;
    WG_MAP_EACH(node, &plan->own.log.takeovers) {
        const wg_undo_takeover *taken = node->value;
        if (!taken->version || !is_taken_back(plan, node->key) ||
            !(have_refs_gone || is_ref(git_path(plan, node->key))))
            continue;
        int r = hand_back(plan, node->key, taken);
        wg_undo_step *step = r < 0 ? wg_undo_plan_step(plan, node->key) : NULL;
        if (step && !step->problem)
            step->problem =
                wg_format("what run %s had left there could not be put back: %s", taken->run, strerror(-r));
    }
}
