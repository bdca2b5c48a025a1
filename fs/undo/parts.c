/* A run's work is in its own journal, and in those of the approvals of what it wrote. */
#include <fcntl.h>

#include "plan.h"
#include "wg/path.h"

static int open_part(wg_recorder *recorder, const char *name, wg_undo_part *part) {
    *part = (wg_undo_part){.name = name, .journal = -1};
    part->folder = wg_budget_pin(&recorder->budget, name, false);
    wg_run *run = wg_run_find(recorder, wg_run_name_id(name));
    part->open = run && wg_run_enter(run) ? run : NULL;
    return part->folder < 0 ? part->folder : wg_undo_log_load(part->folder, &part->log);
}

static void close_part(wg_recorder *recorder, wg_undo_part *part) {
    if (part->open)
        wg_run_leave(part->open);
    if (part->folder >= 0)
        wg_budget_unpin(&recorder->budget, part->name);
    wg_closep(&part->folder);
    wg_closep(&part->journal);
    wg_undo_log_clear(&part->log);
}

/* Where both have a version of a path, the run's is the older. */
static void take_in(wg_undo_log *log, const wg_undo_part *part) {
    WG_MAP_EACH(node, &part->log.entries) {
        const wg_undo_entry *later = node->value;
        if (later->undone)
            continue;
        wg_undo_entry *entry = wg_undo_log_entry(log, node->key);
        bool is_touched = later->before != WG_BEFORE_UNTOUCHED;
        if (is_touched && (entry->before == WG_BEFORE_UNTOUCHED || entry->undone)) {
            if (entry->undone || !S_ISDIR(entry->state.mode) || !S_ISDIR(later->state.mode))
                entry->state = later->state;
            entry->before = later->before;
            entry->why = later->why;
            entry->given_up = later->given_up;
            entry->undone = entry->host = false;
            entry->part = part;
            free(entry->packed);
            entry->packed = later->packed ? wg_strdup(later->packed) : NULL;
        } else if (is_touched) {
            entry->host |= later->state.ctime > WG_MAX(log->last_time, entry->published);
        } else if (entry->before == WG_BEFORE_UNTOUCHED && !entry->state.mode) {
            entry->state = later->state;
        }
        entry->host |= later->host;
        entry->ending.known &= !is_touched;
        if (is_touched && later->ending.known && part->log.start > log->last_time) {
            bool mixed = entry->host || entry->ending.mixed;
            entry->ending = later->ending;
            entry->ending.mixed = mixed;
            entry->ending.part = part;
        }
        entry->published = part->log.last_time;
    }
    log->left_out += part->log.left_out;
    log->cut |= part->log.cut;
    log->overflowed |= part->log.overflowed;
}

/* Returns whether the run `name` published what the plan's run wrote. */
static int is_part(const wg_undo_plan *plan, const char *name) {
    wg_auto(wg_undo_log) log = {0};
    wg_autoclose int folder = wg_open_beneath(plan->recorder->budget.folder, name, O_PATH | O_DIRECTORY);
    int r = folder < 0 ? folder : wg_undo_log_peek(folder, &log);
    /* A journal that does not say what it is gets its own complaint, when it is the latest. */
    if (r == -ENOENT || r == -ENODATA || r == -EBADMSG || r == -EPROTO)
        return false;
    return r < 0 ? r : log.kind == WG_RUN_PUBLISH && wg_streq(log.writer, wg_run_name_id(plan->own.name));
}

static void take_logged(wg_undo_plan *plan, json_object *record) {
    const char *kind = wg_json_str(record, "kind"), *path = wg_json_str(record, "path");
    const char *target = wg_streq(kind, "rename") ? wg_json_str(record, "target") : "";
    const char *paths[] = {path, target};
    for (size_t i = 0; i < WG_COUNT(paths); i++) {
        if (!*paths[i] || !wg_path_is_tree_path(paths[i]) ||
            wg_backup_is_temporary(plan->recorder, paths[i]) ||
            !wg_policy_wants_undo(plan->recorder->policy, paths[i]))
            continue;
        wg_undo_entry *entry = wg_undo_log_entry(&plan->own.log, paths[i]);
        if (entry->before != WG_BEFORE_UNTOUCHED)
            continue;
        bool is_new = paths[i] == target || wg_streq(kind, "create");
        entry->before = is_new ? WG_BEFORE_NOTHING : WG_BEFORE_LOST;
        entry->why = EBADMSG;
        plan->own.log.cut |= !is_new;
    }
}

/* The audit log can name the paths whose records the journal has lost. */
static int take_audit_log(wg_undo_plan *plan) {
    wg_autojson json_object *request = json_object_new_object();
    wg_auto(wg_strv) kinds = {0};
    wg_strv_split(&kinds, "create change rename delete", " ");
    wg_json_set_strv(request, "kinds", &kinds);
    wg_json_set_str(request, "run", wg_run_name_id(plan->own.name));
    for (bool more = true; more;) {
        wg_autojson json_object *reply = json_object_new_object();
        int r = wg_audit_serve(plan->recorder->audit, request, (uid_t)-1, reply, NULL);
        if (r < 0)
            return r;
        json_object *records = wg_json_get(reply, "records");
        WG_JSON_EACH(record, records)
            take_logged(plan, record);
        json_object_object_add(request, "cursor", json_object_get(wg_json_get(reply, "cursor")));
        more = wg_json_bool(reply, "more");
    }
    return 0;
}

/* After a power cut, a backup without a record shows that the journal's end may be gone. */
static bool may_lack_records(const wg_undo_part *part) {
    wg_file next;
    return part->log.cut ||
           (!part->log.closed && !part->log.live &&
            wg_file_stat(part->folder, wg_backup_name_of((part->log.backups & INT32_MAX) + 1).text, &next) ==
                0);
}

int wg_undo_plan_load(wg_undo_plan *plan) {
    int r = open_part(plan->recorder, plan->runs[0], &plan->own);
    for (const char *const *name = plan->runs + 1; r >= 0 && *name; name++) {
        if ((r = is_part(plan, *name)) <= 0)
            continue;
        wg_undo_part *part = wg_map_emplace(&plan->published, *name, sizeof(wg_undo_part))->value;
        if ((r = open_part(plan->recorder, *name, part)) == 0)
            take_in(&plan->own.log, part);
    }
    return r >= 0 && plan->recorder->audit && may_lack_records(&plan->own) ? take_audit_log(plan)
                                                                           : WG_MIN(r, 0);
}

void wg_undo_plan_unload(wg_undo_plan *plan) {
    if (plan->own.name)
        close_part(plan->recorder, &plan->own);
    WG_MAP_EACH(node, &plan->published)
        close_part(plan->recorder, node->value);
    wg_map_clear(&plan->published);
}
