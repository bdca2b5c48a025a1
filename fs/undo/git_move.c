/* Where a ref is to point after an undo, however the repository stores it. */
#include "git.h"
#include "wg/objects.h"
#include "wg/path.h"

static bool restores_objects(const wg_undo_plan *plan, const char *objects) {
    WG_MAP_EACH_WITHIN(node, &plan->steps, objects) {
        const wg_undo_step *step = node->value;
        if (step->action == WG_ACTION_RESTORE && !step->now.mode && !step->problem)
            return true;
    }
    return false;
}

/* Starting the helper takes long, and is needed only if the host has removed objects since the run. */
static bool may_be_pruned(wg_undo_plan *plan, const char *objects, const char *id) {
    wg_autofree char *loose = wg_format("%s/%.2s/%s", objects, id, id + 2), *folder = wg_path_parent(loose);
    wg_autofree char *packs = wg_path_join(objects, "pack");
    const char *folders[] = {objects, folder, packs};
    wg_file_state now;
    if (wg_undo_look(plan->recorder->host, loose, &now) < 0 || now.mode)
        return false;
    for (size_t i = 0; i < WG_COUNT(folders); i++)
        if (wg_undo_look(plan->recorder->host, folders[i], &now) == 0 && now.ctime > plan->own.log.last_time)
            return !restores_objects(plan, objects);
    return false;
}

static int open_objects(wg_undo_refs *refs) {
    const wg_recorder *recorder = refs->plan->recorder;
    wg_autofree char *undo = realpath(wg_fd_name_of(recorder->budget.folder).text, NULL);
    wg_autofree char *store = undo ? wg_path_parent(undo) : NULL;
    int r = wg_repository_open(&recorder->host->tree, refs->gitdir, &refs->repository, NULL);
    return r < 0 ? r
                 : wg_objects_open(&refs->repository, &(wg_objects_options){recorder->host, store},
                                   &refs->objects, NULL);
}

/* A ref to a missing object breaks every git command. */
static bool is_pruned(wg_undo_refs *refs, const char *id) {
    wg_autofree char *objects = wg_path_join(refs->gitdir, "objects");
    wg_object_info info;
    if (!wg_git_id_length(id) || !may_be_pruned(refs->plan, objects, id))
        return false;
    if (!refs->repository.tree && open_objects(refs) < 0)
        wg_warn("undo cannot check that the commits in %s are still there", refs->gitdir);
    return refs->objects && wg_objects_info(refs->objects, id, &info) == -ENOENT;
}

void wg_undo_move_decide(wg_undo_refs *refs, wg_undo_move *move) {
    const wg_undo_plan *plan = refs->plan;
    wg_autofree char *path = wg_path_join(refs->gitdir, move->name);
    const wg_undo_takeover *taken = wg_map_get(&plan->own.log.takeovers, path);
    move->goal = move->now;
    if (!wg_undo_plan_names(plan, path) || wg_streq(move->before, move->now) ||
        (wg_streq(move->before, move->after) && move->is_sure) ||
        (!*move->before && !plan->remove_new && !taken))
        return;
    if (is_pruned(refs, move->before)) {
        move->problem = "git has since pruned the commit that it pointed at";
        refs->has_pruned = true;
    } else if (*move->now && !(move->is_sure && wg_streq(move->after, move->now))) {
        move->conflict = move->is_sure ? "it was moved after the run" : "someone else may have moved it";
    } else if (taken && !taken->version) {
        move->conflict = "commits of another run would go too";
    }
    if (!move->problem && (!move->conflict || plan->force))
        move->goal = move->before;
}

void wg_undo_move_show(const wg_undo_move *move, wg_undo_step *step) {
    step->keeps_new = !*move->before && *move->goal;
    step->conflict = move->conflict ? move->conflict : step->conflict;
    if (move->problem && !step->problem) {
        step->problem = wg_strdup(move->problem);
        step->is_final = true;
    }
    if (move->conflict || move->problem || !wg_streq(move->goal, move->now)) {
        step->ref = wg_strdup(move->name);
        step->ref_change = !*move->before ? "new" : *move->now ? "changed" : "deleted";
    }
}

void wg_undo_refs_clear(wg_undo_refs *refs) {
    wg_objects_freep(&refs->objects);
    wg_repository_clear(&refs->repository);
}
