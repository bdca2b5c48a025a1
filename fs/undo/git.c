#include "git.h"

#include "wg/path.h"

#define REFLOG_LIMIT (64 * WG_MIB)

static bool is_made_by_run(const wg_undo_plan *plan, const char *path, size_t gitdir) {
    wg_autofree char *head = wg_format("%.*s/HEAD", (int)gitdir, path);
    const wg_undo_entry *entry = wg_map_get(&plan->own.log.entries, head);
    return entry && entry->before == WG_BEFORE_NOTHING;
}

/* A merge that the run began must not outlive the undo, nor may the first files that it staged. What it took
 * over from another run only seems new. */
bool wg_undo_git_removes(const wg_undo_plan *plan, const char *path, wg_git_path git) {
    return wg_map_has(&plan->own.log.takeovers, path) ||
           ((git.role == WG_GIT_OPERATION || git.role == WG_GIT_INDEX) &&
            !is_made_by_run(plan, path, git.gitdir));
}

/* The host has added to the log since. What the run dropped from it comes back, and the rest stays. */
static void plan_reflog(wg_undo_plan *plan, const char *path, const char *gitdir, wg_undo_step *step) {
    wg_auto(wg_buf) before = {0};
    wg_auto(wg_buf) now = {0};
    int r = wg_undo_plan_read(plan, path, WG_WHEN_BEFORE, REFLOG_LIMIT, &before);
    if ((r < 0 && r != -ENOENT) || wg_undo_plan_read(plan, path, WG_WHEN_NOW, REFLOG_LIMIT, &now) < 0)
        return;
    if (wg_after(wg_buf_str(&now), wg_buf_str(&before))) {
        wg_undo_step_drop(step);
        return;
    }
    wg_auto(wg_strv) lines = {0};
    wg_auto(wg_map) known = {0};
    wg_strv_split(&lines, wg_buf_str(&before), "\n");
    size_t old_count = lines.count;
    wg_strv_split(&lines, wg_buf_str(&now), "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (i < old_count)
            wg_map_put(&known, lines.items[i], NULL);
        else if (!wg_map_has(&known, lines.items[i]))
            wg_buf_printf(&before, "%s\n", lines.items[i]);
    wg_undo_step_write(plan, step, gitdir, &before);
}

static void plan_file(wg_undo_plan *plan, const char *path, wg_undo_step *step) {
    wg_git_path git = wg_git_path_of(&plan->recorder->host->tree, path);
    if (!git.role || !step->conflict || step->problem || S_ISDIR(step->now.mode))
        return;
    wg_autofree char *gitdir = wg_strndup(path, git.gitdir);
    /* The stashes are their ref's log, so --force takes the two back together. */
    if (git.role == WG_GIT_REFLOG && !(plan->force && wg_streq(git.inner, "logs/refs/stash")))
        plan_reflog(plan, path, gitdir, step);
    else if (git.role == WG_GIT_INDEX)
        wg_undo_plan_index(plan, path, gitdir);
    else if (git.role == WG_GIT_SCRATCH || (git.role == WG_GIT_OBJECT && step->now.mode))
        wg_undo_step_drop(step);
}

/* The old index and the old logs name the objects that git has pruned. */
static void leave_what_names_objects(wg_undo_plan *plan, const char *gitdir) {
    WG_MAP_EACH_WITHIN(node, &plan->steps, gitdir) {
        wg_git_role role = wg_git_path_of(&plan->recorder->host->tree, node->key).role;
        if (role == WG_GIT_INDEX || role == WG_GIT_REFLOG)
            wg_undo_step_drop(node->value);
    }
}

/* Stops at a ref or an object that someone else has written. A mere look writes only the index. */
static int find_others_work(void *data, const char *path, mode_t type) {
    wg_undo_plan *plan = data;
    wg_git_role role = wg_git_path_of(&plan->recorder->host->tree, path).role;
    wg_file_state now;
    if (S_ISDIR(type) || !(role == WG_GIT_OBJECT || role == WG_GIT_REF || role == WG_GIT_PACKED_REFS))
        return 0;
    return wg_undo_look(plan->recorder->host, path, &now)
               ?: wg_undo_plan_conflict(plan, path, &now) ? -EEXIST
                                                          : 0;
}

/* A repository that the run made goes whole, or stays whole if someone else has worked in it: without its
 * HEAD, their commits would be out of reach. Returns whether it stays. */
static bool plan_new_repository(wg_undo_plan *plan, const char *gitdir) {
    wg_tree *tree = &plan->recorder->host->tree;
    wg_autofree char *head = wg_path_join(gitdir, "HEAD");
    const wg_undo_entry *made = wg_map_get(&plan->own.log.entries, head);
    if (!plan->remove_new || !is_made_by_run(plan, gitdir, strlen(gitdir)) || made->origin || made->undone ||
        !wg_undo_plan_names(plan, gitdir))
        return false;
    if (wg_tree_walk(tree, gitdir, find_others_work, plan) < 0) {
        if (plan->force)
            return false;
        WG_MAP_EACH_WITHIN(node, &plan->own.log.entries, gitdir)
            if (!wg_streq(node->key, head))
                wg_map_remove(&plan->steps, node->key);
        wg_undo_step *step = wg_undo_plan_step(plan, head);
        step->action = WG_ACTION_REMOVE;
        step->conflict = "someone else has worked in this repository, so all of it stays";
        return true;
    }
    WG_MAP_EACH_WITHIN(node, &plan->own.log.entries, gitdir) {
        const wg_undo_entry *entry = node->value;
        if (entry->before == WG_BEFORE_NOTHING && !entry->undone &&
            wg_git_path_of(tree, node->key).role == WG_GIT_OBJECT && wg_tree_type(tree, node->key) > 0)
            wg_undo_plan_step(plan, node->key)->action = WG_ACTION_REMOVE;
    }
    return false;
}

void wg_undo_plan_git(wg_undo_plan *plan) {
    wg_auto(wg_map) gitdirs = {0};
    WG_MAP_EACH(node, &plan->steps)
        plan_file(plan, node->key, node->value);
    wg_undo_git_repositories(plan, &gitdirs);
    WG_MAP_EACH(node, &gitdirs) {
        if (plan_new_repository(plan, node->key))
            continue;
        wg_auto(wg_undo_refs) refs = {plan, node->key};
        wg_undo_has_reftable(plan, node->key) ? wg_undo_plan_reftable(&refs) : wg_undo_plan_refs(&refs);
        if (refs.has_pruned)
            leave_what_names_objects(plan, node->key);
    }
    wg_undo_plan_waiting(plan);
}
