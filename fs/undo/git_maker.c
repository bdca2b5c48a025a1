/* Which run made a commit, as the journals' records of loose objects tell.
 *
 * The same work gives the same object within one second, or with fixed dates. Git then writes nothing, and
 * only sets the time of the loose object or of a pack that has it. */
#include <fcntl.h>

#include "git.h"
#include "wg/path.h"

static bool has_touched_a_pack(const wg_undo_plan *plan, const char *common) {
    wg_autofree char *packs = wg_path_join(common, "objects/pack");
    WG_MAP_EACH_WITHIN(node, &plan->own.log.entries, packs)
        if (((const wg_undo_entry *)node->value)->freshened)
            return true;
    return false;
}

static bool has_undone_ref(const wg_undo_plan *plan, const wg_undo_log *log) {
    WG_MAP_EACH(node, &log->entries) {
        if (!((const wg_undo_entry *)node->value)->undone)
            continue;
        wg_git_role role = wg_git_path_of(&plan->recorder->host->tree, node->key).role;
        if (role == WG_GIT_REF || role == WG_GIT_HEAD || role == WG_GIT_REFTABLE)
            return true;
    }
    return false;
}

/* Notes the objects that the run `name` made, if its commits have been undone. */
static void note_undone_objects(wg_undo_plan *plan, const char *name) {
    wg_auto(wg_undo_log) log = {0};
    wg_autoclose int folder = wg_open_beneath(plan->recorder->budget.folder, name, O_PATH | O_DIRECTORY);
    wg_map_put(&plan->runs_read, name, NULL);
    if (folder < 0 || wg_undo_log_load(folder, &log) < 0 || !has_undone_ref(plan, &log))
        return;
    WG_MAP_EACH(node, &log.entries)
        if (((const wg_undo_entry *)node->value)->before == WG_BEFORE_NOTHING &&
            strstr(node->key, "/objects/"))
            wg_map_put(&plan->undone_objects, node->key, NULL);
}

/* Only the last run to begin before the object is asked, since the others' journals may be many. */
static bool is_left_by_undone_run(wg_undo_plan *plan, const char *path, const wg_file_state *object) {
    wg_auto(wg_strv) names = {0};
    int64_t born = object->born ?: object->ctime;
    const char *maker = NULL;
    if (born >= plan->own.log.start || wg_budget_list(&plan->recorder->budget, &names) < 0)
        return false;
    WG_STRV_EACH(name, &names)
        maker = strtoll(name, NULL, 10) <= born ? name : maker;
    if (maker && !wg_map_has(&plan->runs_read, maker))
        note_undone_objects(plan, maker);
    return wg_map_has(&plan->undone_objects, path);
}

wg_undo_maker wg_undo_maker_of(wg_undo_plan *plan, const char *common, const char *id) {
    wg_autofree char *path = wg_format("%s/objects/%.2s/%s", common, id, id + 2);
    const wg_undo_log *log = &plan->own.log;
    const wg_undo_entry *entry = wg_map_get(&log->entries, path);
    wg_file_state now;
    if (entry && (entry->before == WG_BEFORE_NOTHING || entry->freshened))
        return WG_MAKER_RUN;
    bool is_there =
        wg_path_is_tree_path(path) && wg_undo_look(plan->recorder->host, path, &now) == 0 && now.mode;
    if (wg_undo_log_touched(log, path)) /* if it is gone, the run has only packed it */
        return is_there ? WG_MAKER_RUN : WG_MAKER_OTHER;
    if (!is_there || log->cut || log->overflowed || !wg_policy_wants_undo(plan->recorder->policy, path))
        return WG_MAKER_UNKNOWN;
    return has_touched_a_pack(plan, common) && is_left_by_undone_run(plan, path, &now) ? WG_MAKER_RUN
                                                                                       : WG_MAKER_OTHER;
}
