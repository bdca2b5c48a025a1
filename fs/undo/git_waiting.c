/* A ref that waits for review is not on the host, so the journal knows nothing of it. Left as it is, it would
 * bring the run's commits with the next approval or rejection. */
#include "git.h"
#include "wg/path.h"

#define LATER "commits of a later run wait on it"
#define EARLIER "commits of another run wait on it too"

typedef struct search {
    wg_undo_plan *plan;
    bool has_conflict;
    wg_map all; /* the paths that wait, for whichever run */
} search;

/* Whether it is a ref that the run made, or the log of one. */
static bool is_new(wg_undo_plan *plan, const char *path, wg_git_path git) {
    const char *ref = wg_after(git.inner, "logs/") ?: git.inner;
    wg_autofree char *gitdir = wg_strndup(path, git.gitdir), *value = NULL;
    wg_undo_tree before = wg_undo_tree_of(plan, WG_WHEN_BEFORE);
    wg_auto(wg_repository) repository = {0};
    return wg_after(ref, "refs/") && wg_repository_open(&before.tree, gitdir, &repository, NULL) == 0 &&
           wg_git_lookup_ref(&repository, ref, &value) == -ENOENT;
}

static void plan_name(void *data, const wg_waiting_name *name) {
    search *found = data;
    wg_undo_plan *plan = found->plan;
    wg_git_path git = wg_git_path_of(&plan->recorder->host->tree, name->path);
    bool is_ref = git.role == WG_GIT_REF || git.role == WG_GIT_HEAD;
    bool wrote_last = name->run && wg_streq(name->run, wg_run_name_id(plan->runs[0]));
    wg_map_put(&found->all, name->path, NULL);
    size_t makers[WG_MAKER_OTHER + 1] = {0};
    for (size_t i = 0; (is_ref || name->refs->count > 0) && i < name->commits->count; i++)
        makers[wg_undo_maker_of(plan, name->common, name->commits->items[i])]++;
    const wg_undo_step *step = wg_map_get(&plan->steps, name->path);
    bool is_replaced = is_ref && step && step->action != WG_ACTION_NONE;
    if (!wg_undo_plan_names(plan, name->path) || !(wrote_last || makers[WG_MAKER_RUN] > 0 || is_replaced) ||
        (!plan->remove_new && !wg_map_has(&plan->own.log.takeovers, name->path) &&
         is_new(plan, name->path, git)))
        return;
    wg_undo_waiting *waiting = wg_map_emplace(&plan->waiting, name->path, sizeof *waiting)->value;
    waiting->ref = is_ref ? strlen(git.inner) : 0;
    waiting->conflict = !wrote_last ? LATER : is_ref && makers[WG_MAKER_OTHER] > 0 ? EARLIER : NULL;
    /* A reftable goes as a whole, and what an earlier run had left in it is then handed back. */
    WG_MAP_EACH(node, name->refs) {
        const wg_oid *tip = node->value;
        if (!wrote_last || !name->common || wg_undo_maker_of(plan, name->common, tip->hex) != WG_MAKER_OTHER)
            *(wg_oid *)wg_map_emplace(&waiting->refs, node->key, sizeof *tip)->value = *tip;
    }
    if (is_ref && name->commits->count > 0)
        wg_git_parse_id(name->commits->items[name->commits->count - 1], &waiting->tip);
    found->has_conflict |= waiting->conflict && !plan->force;
}

/* Restoring a path drops what is held there. The index and the logs stay with a ref that stays. */
static void leave_with_conflicts(wg_undo_plan *plan) {
    wg_auto(wg_strv) others = {0};
    WG_MAP_EACH(node, &plan->waiting) {
        const wg_undo_waiting *waiting = node->value;
        if (waiting->conflict || !waiting->ref)
            wg_map_remove(&plan->steps, node->key);
        if (!waiting->ref && !(waiting->conflict && waiting->refs.count > 0))
            wg_strv_add(&others, node->key);
    }
    WG_STRV_EACH(path, &others)
        wg_map_remove(&plan->waiting, path);
}

/* Spares reading the later runs' journals. To commit or to stage, a run writes objects. */
static bool writes_git(const wg_undo_plan *plan) {
    WG_MAP_EACH(node, &plan->own.log.entries)
        if (wg_git_path_of(&plan->recorder->host->tree, node->key).role)
            return true;
    return false;
}

static void clear_waiting(void *waiting) {
    wg_map_clear(&((wg_undo_waiting *)waiting)->refs);
}

void wg_undo_plan_waiting(wg_undo_plan *plan) {
    search found = {plan};
    plan->waiting.free_value = clear_waiting;
    if (plan->restorer && plan->restorer->each_waiting && plan->own.log.kind == WG_RUN_AGENT)
        plan->restorer->each_waiting(plan->restorer->data, plan_name, &found);
    if (found.has_conflict)
        leave_with_conflicts(plan);
    if (plan->own.log.kind == WG_RUN_AGENT && writes_git(plan))
        wg_undo_plan_taken_over(plan, &found.all);
    wg_map_clear(&found.all);
}
