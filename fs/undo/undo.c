/* The "undo-list" and "undo" requests. */
#include <unistd.h>

#include "git.h"
#include "plan.h"
#include "wg/path.h"
#include "wg/reftable.h"

typedef struct undo_request {
    wg_recorder *recorder;
    const wg_restorer *restorer;
    json_object *request, *reply;
    wg_strv paths;
    wg_strv runs; /* oldest first */
} undo_request;

static void undo_request_clear(undo_request *asked) {
    wg_strv_clear(&asked->paths);
    wg_strv_clear(&asked->runs);
}

static const char *type_name(int64_t mode) {
    return S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "symlink" : S_ISFIFO(mode) ? "fifo" : "file";
}

static const char *change_name(const wg_undo_step *step) {
    if (step->ref_change)
        return step->ref_change;
    if (step->action == WG_ACTION_REMOVE)
        return step->entry->origin ? "moved" : "new";
    if (!step->now.mode)
        return "deleted";
    bool only_mode = S_ISDIR(step->now.mode) ||
                     (step->now.size == step->target.size && step->now.mtime == step->target.mtime);
    return only_mode && ((step->now.mode ^ step->target.mode) & ~07777) == 0 &&
                   step->now.mode != step->target.mode
               ? "mode"
               : "changed";
}

static json_object *push_file(json_object *files, const char *path, int64_t mode, const char *change) {
    json_object *file = wg_json_push_object(files);
    wg_json_set_str(file, "path", path);
    wg_json_set_str(file, "type", type_name(mode));
    wg_json_set_str(file, "change", change);
    return file;
}

/* The latest run that changed the path after this one, and has not been undone there. */
static const char *later_run_at(wg_undo_plan *plan, const char *path) {
    const wg_undo_log *later = wg_undo_plan_later(plan);
    for (size_t i = plan->later_count; i-- > 0;) {
        const wg_undo_entry *entry = wg_map_get(&later[i].entries, path);
        if (later[i].kind == WG_RUN_AGENT && entry && entry->before != WG_BEFORE_UNTOUCHED && !entry->undone)
            return wg_run_name_id(plan->runs[i + 1]);
    }
    return NULL;
}

static void describe_steps(wg_undo_plan *plan, json_object *files) {
    WG_MAP_EACH(node, &plan->steps) {
        const wg_undo_step *step = node->value;
        if (!wg_undo_step_is_shown(step) || (step->done && !step->problem))
            continue;
        int64_t mode = step->action == WG_ACTION_REMOVE ? step->now.mode : step->target.mode;
        json_object *file = push_file(files, node->key, mode, change_name(step));
        if (step->entry->origin)
            wg_json_set_str(file, "from", step->entry->origin);
        if (wg_git_is_internal(wg_git_path_of(&plan->recorder->host->tree, node->key).role))
            wg_json_set_bool(file, "git", true);
        size_t ignored = (size_t)step->entry->ending.ignored;
        if (step->entry->ending.known && ignored && node->key[ignored])
            json_object_object_add(file, "ignored", json_object_new_string_len(node->key, (int)ignored));
        if (step->ref)
            wg_json_set_str(file, "ref", step->ref);
        if (step->conflict && later_run_at(plan, node->key))
            wg_json_set_str(file, "later_run", later_run_at(plan, node->key));
        if (step->conflict)
            wg_json_set_str(file, "conflict", step->conflict);
        if (step->problem)
            wg_json_set_str(file, "problem", step->problem);
    }
}

static void push_name(json_object *files, const char *path, const char *ref, const wg_oid *tip,
                      const char *conflict) {
    json_object *file = push_file(files, path, S_IFREG, "waiting");
    wg_json_set_bool(file, "git", true);
    if (*ref)
        wg_json_set_str(file, "ref", ref);
    if (*tip->hex)
        wg_json_set_str(file, "commit", tip->hex);
    if (conflict)
        wg_json_set_str(file, "conflict", conflict);
}

/* The refs in a reftable are shown as if each had its own file. */
static void push_waiting(json_object *files, const wg_map_node *node, const char *conflict) {
    const wg_undo_waiting *waiting = node->value;
    size_t length = strlen(node->key);
    if (waiting->refs.count == 0)
        push_name(files, node->key, node->key + length - waiting->ref, &waiting->tip, conflict);
    WG_MAP_EACH(ref, &waiting->refs) {
        wg_autofree char *path =
            wg_format("%.*s%s", (int)(length - strlen(WG_REFTABLE_LIST)), node->key, ref->key);
        push_name(files, path, ref->key, ref->value, conflict);
    }
}

static void describe_waiting(const wg_undo_plan *plan, bool only_left, json_object *files) {
    WG_MAP_EACH(node, &plan->waiting) {
        const char *conflict = ((const wg_undo_waiting *)node->value)->conflict;
        if (!only_left || (conflict && !plan->force))
            push_waiting(files, node, conflict);
    }
}

/* It comes first, since restoring a path would drop what waits there without keeping it. */
static int drop_waiting(const undo_request *asked, const wg_undo_plan *plan, wg_error *error) {
    json_object *dropped = wg_json_add_array(asked->reply, "withdrawn");
    wg_auto(wg_strv) paths = {0};
    WG_MAP_EACH(node, &plan->waiting)
        if (!((const wg_undo_waiting *)node->value)->conflict || plan->force) {
            wg_strv_add(&paths, node->key);
            push_waiting(dropped, node, NULL);
        }
    int r = paths.count == 0
                ? 0
                : asked->restorer->drop_waiting(asked->restorer->data, wg_run_name_id(plan->runs[0]), &paths);
    return r < 0 ? wg_fail(error, r, "cannot drop the commits that wait for review: %s; nothing was restored",
                           strerror(-r))
                 : 0;
}

static void describe_run(const wg_undo_plan *plan, json_object *run) {
    const wg_undo_log *log = &plan->own.log;
    wg_json_set_str(run, "id", wg_run_name_id(plan->runs[0]));
    wg_json_set_int(run, "time", log->start / WG_NS_PER_SECOND);
    wg_json_set_int(run, "uid", log->uid);
    wg_json_set_str(run, "command", log->command);
    wg_json_set_bool(run, "undo", log->kind == WG_RUN_UNDO);
    if (log->kind == WG_RUN_PUBLISH && *log->writer)
        wg_json_set_str(run, "part_of", log->writer);
    wg_json_set_int(run, "left_out", log->left_out);
    wg_json_set_bool(run, "incomplete", log->overflowed);
    wg_json_set_bool(run, "cut", log->cut);
}

static wg_undo_plan plan_for(const undo_request *asked, size_t index) {
    return (wg_undo_plan){.recorder = asked->recorder,
                          .restorer = asked->restorer,
                          .paths = &asked->paths,
                          .runs = (const char *const *)asked->runs.items + index,
                          .remove_new = wg_json_bool(asked->request, "remove_new"),
                          .force = wg_json_bool(asked->request, "force")};
}

static int make_plan(const undo_request *asked, size_t index, wg_undo_plan *plan) {
    *plan = plan_for(asked, index);
    return wg_undo_plan_make(plan);
}

static int unreadable(const char *name, int r, wg_error *error) {
    const char *why = r == -EPROTO    ? "it is in a format that this wgctl does not know"
                      : r == -EBADMSG ? "it is damaged"
                                      : strerror(-r);
    return wg_fail(error, r,
                   "cannot read the journal of run %s in the store's undo/%s: %s; name another with --run",
                   wg_run_name_id(name), name, why);
}

static int plan_named_run(const undo_request *asked, const char *id, wg_undo_plan *plan, wg_error *error) {
    size_t matches = 0, index = 0;
    for (size_t i = 0; i < asked->runs.count; i++)
        if (wg_after(wg_run_name_id(asked->runs.items[i]), id)) {
            matches++;
            index = i;
        }
    if (matches > 1)
        return wg_fail(error, -EINVAL, "%zu runs start with '%s'; see `wgctl undo --runs`", matches, id);
    if (matches == 0)
        return wg_fail(
            error, -ENOENT,
            "nothing is kept of a run '%s': it changed nothing, or has expired; see `wgctl undo --runs`", id);
    int r = make_plan(asked, index, plan);
    return r < 0 ? unreadable(asked->runs.items[index], r, error) : 0;
}

/* Plans the latest run before `*end` that has something to restore and is of a kind in the bit set `kinds`.
 * Leaves `plan` clear if there is none. To pass over a damaged run would undo the wrong one. */
static int plan_latest_of(const undo_request *asked, unsigned kinds, size_t *end, wg_undo_plan *plan,
                          wg_error *error) {
    for (; *end > 0; wg_undo_plan_clear(plan)) {
        int r = make_plan(asked, --*end, plan);
        if (r < 0 && r != -ENODATA && r != -ENOENT)
            return unreadable(asked->runs.items[*end], r, error);
        if (r == 0 && (kinds >> plan->own.log.kind & 1) && wg_undo_plan_has_work(plan) &&
            !wg_undo_plan_only_refreshes(plan))
            break;
    }
    return 0;
}

/* An approval goes with the run that it belongs to, unless another run has come between. */
static int plan_latest_run(const undo_request *asked, wg_undo_plan *plan, wg_error *error) {
    size_t end = asked->runs.count;
    int r = plan_latest_of(asked, 1U << WG_RUN_AGENT | 1U << WG_RUN_PUBLISH, &end, plan, error);
    if (r < 0 || !*plan->own.log.writer)
        return r;
    size_t approval = end;
    wg_autofree char *writer = wg_strdup(plan->own.log.writer);
    wg_undo_plan_clear(plan);
    if ((r = plan_latest_of(asked, 1U << WG_RUN_AGENT, &end, plan, error)) < 0 ||
        (plan->runs && wg_streq(wg_run_name_id(plan->runs[0]), writer)))
        return r;
    wg_undo_plan_clear(plan);
    r = make_plan(asked, approval, plan);
    return r < 0 ? unreadable(asked->runs.items[approval], r, error) : 0;
}

static void list_runs(const undo_request *asked) {
    json_object *runs = wg_json_add_array(asked->reply, "runs");
    for (size_t i = asked->runs.count; i-- > 0;) {
        wg_auto(wg_undo_plan) plan = {0};
        int r = make_plan(asked, i, &plan);
        if (r == -ENODATA || r == -ENOENT)
            continue;
        if (r < 0) {
            wg_error error;
            json_object *run = wg_json_push_object(runs);
            unreadable(asked->runs.items[i], r, &error);
            wg_json_set_str(run, "id", wg_run_name_id(asked->runs.items[i]));
            wg_json_set_str(run, "problem", error.message);
            continue;
        }
        size_t files = plan.held.count;
        WG_MAP_EACH(node, &plan.waiting) {
            const wg_undo_waiting *waiting = node->value;
            files += (waiting->ref > 0) + waiting->refs.count;
        }
        WG_MAP_EACH(node, &plan.steps)
            files += wg_undo_step_is_shown(node->value) &&
                     (((wg_undo_step *)node->value)->ref ||
                      !wg_git_is_internal(wg_git_path_of(&asked->recorder->host->tree, node->key).role));
        json_object *run = wg_json_push_object(runs);
        describe_run(&plan, run);
        wg_json_set_int(run, "files", (int64_t)files);
    }
}

static void log_undo(const undo_request *asked, const wg_undo_plan *plan, const wg_actor *actor) {
    wg_actor undoer = *actor;
    undoer.run = plan->runs ? wg_run_name_id(plan->runs[0]) : NULL;
    wg_autofree char *paths = wg_strv_join(&asked->paths, ", ");
    json_object *reply = asked->reply;
    wg_autofree char *detail =
        wg_format("%d restored, %d removed, %d held deletions dropped, %zu left%s%s%s",
                  (int)wg_json_int(reply, "restored"), (int)wg_json_int(reply, "removed"),
                  (int)wg_json_int(reply, "dropped"), wg_json_length(wg_json_get(reply, "files")),
                  wg_json_bool(asked->request, "force") ? ", forced" : "",
                  asked->paths.count > 1 ? ", in " : "", asked->paths.count > 1 ? paths : "");
    wg_event event = {.kind = "undo", .actor = &undoer, .detail = detail};
    event.path = asked->paths.count == 1 && *paths ? paths : NULL;
    wg_audit_flush(asked->recorder->audit);
    wg_audit_record(asked->recorder->audit, &event);
}

/* Undoing this run may have put files back into a folder that an earlier run had renamed. If that rename has
 * been undone meanwhile, they are at their old names already. */
static void finish_earlier_renames(const undo_request *asked, wg_undo_plan *plan, const wg_actor *actor,
                                   json_object *files) {
    const wg_undo_log *later = wg_undo_plan_later(plan);
    for (size_t index = (size_t)(plan->runs - (const char *const *)asked->runs.items); index-- > 0;) {
        bool was_undone = false;
        for (size_t i = 0; i < plan->later_count; i++)
            was_undone |= wg_streq(later[i].writer, wg_run_name_id(asked->runs.items[index])) &&
                          later[i].kind == WG_RUN_UNDO;
        wg_auto(wg_undo_plan) earlier = plan_for(asked, index);
        earlier.only_renames = true;
        earlier.force = false;
        if (was_undone && wg_undo_plan_make(&earlier) == 0 && wg_undo_plan_has_work(&earlier)) {
            wg_undo_plan_carry_out(&earlier, actor);
            describe_steps(&earlier, files);
        }
    }
}

static int undo(const undo_request *asked, wg_undo_plan *plan, const wg_actor *actor, json_object *files,
                wg_error *error) {
    size_t dropped = 0;
    wg_undo_outcome outcome = {0};
    wg_auto(wg_strv) unmatched = {0};
    int r = drop_waiting(asked, plan, error);
    if (r < 0)
        return r;
    WG_STRV_EACH(path, &asked->paths) {
        size_t count = asked->restorer->drop_deletions(asked->restorer->data, path);
        if (count == 0 && !wg_map_within(wg_map_seek(&plan->steps, path), path) &&
            !wg_map_within(wg_map_seek(&plan->waiting, path), path))
            wg_strv_add(&unmatched, path);
        dropped += count;
    }
    if (plan->runs) {
        outcome = wg_undo_plan_carry_out(plan, actor);
        describe_steps(plan, files);
        describe_waiting(plan, true, files);
        finish_earlier_renames(asked, plan, actor, files);
    }
    const wg_restorer *restorer = asked->restorer;
    WG_STRV_EACH(path, &plan->held)
        if (restorer->holds_deletion && restorer->holds_deletion(restorer->data, path))
            wg_json_set_str(push_file(files, path, S_IFREG, "held"), "problem",
                            "its held deletion could not be dropped; undo again");
    json_object *git = wg_json_add_object(asked->reply, "git");
    wg_json_set_int(git, "restored", (int64_t)outcome.git_restored);
    wg_json_set_int(git, "removed", (int64_t)outcome.git_removed);
    wg_json_set_int(git, "refs", (int64_t)outcome.refs);
    wg_json_set_int(asked->reply, "restored", (int64_t)outcome.restored);
    wg_json_set_int(asked->reply, "removed", (int64_t)outcome.removed);
    wg_json_set_int(asked->reply, "dropped", (int64_t)dropped);
    wg_json_set_str(asked->reply, "saved", outcome.saved);
    wg_json_set_strv(asked->reply, "unmatched", &unmatched);
    if (plan->runs || dropped > 0)
        log_undo(asked, plan, actor);
    if (outcome.failure < 0)
        return wg_fail(
            error, outcome.failure,
            "%zu paths were restored, but the disk may not have them, or what they replaced: %s; undo again",
            outcome.restored, strerror(-outcome.failure));
    return 0;
}

static int answer(undo_request *asked, const wg_actor *actor, bool listing, wg_error *error) {
    /* A plan from a journal that lacks its end would leave files out without a word. */
    int r = wg_recorder_write_out(asked->recorder);
    if (r < 0)
        return wg_fail(error, r, "cannot write to the store's undo/ folder: %s", strerror(-r));
    if ((r = wg_budget_expire(&asked->recorder->budget)) < 0 ||
        (r = wg_budget_list(&asked->recorder->budget, &asked->runs)) < 0)
        return wg_fail(error, r, "cannot read the store's undo/ folder: %s", strerror(-r));
    wg_json_set_bool(asked->reply, "enabled", asked->recorder->budget.limit > 0);
    if (listing && wg_json_bool(asked->request, "runs")) {
        list_runs(asked);
        return 0;
    }
    wg_auto(wg_undo_plan) plan = {0};
    const char *id = wg_json_str(asked->request, "run");
    r = *id ? plan_named_run(asked, id, &plan, error) : plan_latest_run(asked, &plan, error);
    if (r < 0)
        return r;
    if (plan.runs)
        describe_run(&plan, wg_json_add_object(asked->reply, "run"));
    else
        wg_json_set_str(asked->reply, "run", NULL);
    wg_json_set_int(asked->reply, "new", (int64_t)plan.new_files);

    json_object *files = wg_json_add_array(asked->reply, "files");
    if (!listing)
        return undo(asked, &plan, actor, files, error);
    describe_steps(&plan, files);
    describe_waiting(&plan, false, files);
    WG_STRV_EACH(path, &plan.held)
        push_file(files, path, S_IFREG, "held");
    return 0;
}

int wg_recorder_serve(wg_recorder *recorder, const wg_actor *actor, json_object *request,
                      const wg_restorer *restorer, json_object *reply, wg_error *error) {
    wg_auto(undo_request) asked = {
        .recorder = recorder, .restorer = restorer, .request = request, .reply = reply};
    bool listing = !wg_streq(wg_json_str(request, "op"), "undo");
    wg_json_strv(request, "paths", &asked.paths);
    WG_STRV_EACH(path, &asked.paths)
        if (!wg_path_is_tree_path(path))
            return wg_fail(error, -EINVAL, "'%s' is not a path within the workspace", path);
    if (asked.paths.count == 0 && !listing)
        return wg_fail(error, -EINVAL, "name the paths to restore");
    if (asked.paths.count == 0)
        wg_strv_add(&asked.paths, "");

    /* Waiting could deadlock: the caller may hold a lock that the other undo's restorer needs. */
    if (atomic_exchange(&recorder->undoing, true))
        return wg_fail(error, -EBUSY, "another undo is at work in this workspace; try again when it is done");
    int r = answer(&asked, actor ? actor : &(wg_actor){.uid = geteuid()}, listing, error);
    recorder->undoing = false;
    return r;
}
