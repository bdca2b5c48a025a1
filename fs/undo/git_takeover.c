/* A run that builds on commits which wait for review takes over the ref, its log and the index from the run
 * that made them. An approval then brings the work of both in the later one's name, so undoing that puts the
 * host back to before both. The earlier run's version is therefore kept, and held again afterwards. It is
 * judged like any held change, and reaches the host in its own writer's name. */
#include <fcntl.h>
#include <inttypes.h>

#include "git.h"
#include "wg/path.h"

#define LARGEST (1024 * WG_MIB)
#define COARSEST_TIME (2 * WG_NS_PER_SECOND) /* that a disk keeps */

/* Should the giver take the path back, the version that it finds has its own commits too. */
static void mark_giver(wg_recorder *recorder, const wg_takeover *what) {
    wg_run *giver = wg_run_find(recorder, what->run);
    if (!giver || !wg_run_enter(giver))
        return;
    wg_touched_key key = wg_recorder_key(recorder, what->path);
    wg_touched_release(&giver->paths, key, wg_touched_claim(&giver->paths, key) | WG_PATH_TAKEN_OVER);
    wg_run_leave(giver);
}

void wg_recorder_taking_over(wg_recorder *recorder, const wg_actor *actor, const wg_takeover *what) {
    mark_giver(recorder, what);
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
                                           what->base_name && !base ? 0 : version, base,
                                           wg_record_clock(CLOCK_REALTIME)}},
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

static void clear_log(void *log) {
    wg_undo_log_clear(log);
}

/* Loads the journals of the runs that began before the plan's, and went on beside it. */
static void load_earlier(const wg_undo_plan *plan, wg_map *logs) {
    wg_auto(wg_strv) names = {0};
    if (wg_budget_list(&plan->recorder->budget, &names) < 0)
        return;
    WG_STRV_EACH(name, &names) {
        if (wg_streq(name, plan->runs[0]))
            return;
        wg_autoclose int folder = wg_open_beneath(plan->recorder->budget.folder, name, O_PATH | O_DIRECTORY);
        wg_file journal;
        if (folder >= 0 && wg_file_stat(folder, WG_JOURNAL, &journal) == 0 &&
            journal.state.mtime >= plan->own.log.start - COARSEST_TIME &&
            wg_undo_log_load(folder, wg_map_emplace(logs, name, sizeof(wg_undo_log))->value) < 0)
            wg_map_remove(logs, name);
    }
}

/* Whether what the run `id` made of the path is on the host. */
static bool stands(const wg_map *logs, const char *id, const char *path) {
    WG_MAP_EACH(node, logs) {
        const wg_undo_log *log = node->value;
        const wg_undo_entry *entry = wg_undo_log_touched(log, path);
        if (entry && !entry->undone &&
            wg_streq(log->kind == WG_RUN_PUBLISH ? log->writer : wg_run_name_id(node->key), id))
            return true;
    }
    return false;
}

typedef struct handover {
    const char *giver, *taker;
} handover;

/* Fills `order` with a handover for each turn at the path, oldest first. */
static void order_turns(const wg_map *logs, const char *path, wg_map *order) {
    WG_MAP_EACH(node, logs) {
        const wg_undo_takeover *taken = wg_map_get(&((const wg_undo_log *)node->value)->takeovers, path);
        for (size_t i = 0; taken && i < taken->turn_count; i++) {
            wg_autofree char *key = wg_format("%020" PRId64 " %zu", taken->turns[i].time, order->count);
            *(handover *)wg_map_emplace(order, key, sizeof(handover))->value =
                (handover){taken->turns[i].giver, wg_run_name_id(node->key)};
        }
    }
}

/* The other run in whose name the host has the work of the run `id` at the path, or NULL. That work goes
 * along each time that the path is taken from a run which has it. */
static const char *last_taker(const wg_map *logs, const char *id, const char *path) {
    wg_auto(wg_map) order = {0}, carriers = {0};
    const char *standing = NULL;
    order_turns(logs, path, &order);
    wg_map_put(&carriers, id, NULL);
    WG_MAP_EACH(node, &order) {
        const handover *turn = node->value;
        if (!wg_map_has(&carriers, turn->giver))
            continue;
        wg_map_put(&carriers, turn->taker, NULL);
        if (wg_streq(turn->taker, id))
            standing = NULL;
        else if (stands(logs, turn->taker, path))
            standing = turn->taker;
    }
    return standing;
}

void wg_undo_plan_taken_over(wg_undo_plan *plan, const wg_map *waiting) {
    wg_auto(wg_map) earlier = {.free_value = clear_log}, logs = {0}, paths = {0};
    load_earlier(plan, &earlier);
    WG_MAP_EACH(node, &earlier)
        wg_map_put(&logs, node->key, node->value);
    wg_map_put(&logs, plan->runs[0], &plan->own.log);
    wg_undo_plan_later(plan);
    for (size_t i = 0; i < plan->later_count; i++)
        wg_map_put(&logs, plan->runs[i + 1], &plan->later[i]);
    WG_MAP_EACH(node, &logs)
        WG_MAP_EACH(taken, &((const wg_undo_log *)node->value)->takeovers)
            wg_map_put(&paths, taken->key, NULL);

    WG_MAP_EACH(node, &paths) {
        wg_git_path git = git_path(plan, node->key);
        if (git.role == WG_GIT_REFLOG || wg_map_has(waiting, node->key) ||
            !wg_undo_plan_names(plan, node->key))
            continue;
        const char *taker = last_taker(&logs, wg_run_name_id(plan->runs[0]), node->key);
        if (!taker)
            continue;
        wg_undo_step *step = wg_undo_plan_step(plan, node->key);
        wg_undo_step_drop(step);
        step->problem = wg_format("another run built on it; first undo that with --run %s", taker);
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
                      ?: plan->restorer->hold_again(plan->restorer->data, path, taken->turns->giver, &text, &base);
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
            step->problem = wg_format("what run %s had left there could not be put back: %s",
                                      taken->turns->giver, strerror(-r));
    }
}
