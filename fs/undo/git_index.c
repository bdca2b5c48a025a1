/* An index that the host has written since the run is undone entry by entry. Even `git status` writes it. */
#include "git.h"
#include "wg/gitindex.h"
#include "wg/path.h"

typedef struct merge {
    wg_undo_plan *plan;
    wg_index before, after, now;
    char *worktree; /* if `after` may hold the host's work too, and the worktree is known */
    wg_map names;   /* whose entries go back */
    wg_index result;
} merge;

static void merge_clear(merge *m) {
    wg_index_clear(&m->before);
    wg_index_clear(&m->after);
    wg_index_clear(&m->now);
    wg_index_clear(&m->result);
    wg_map_clear(&m->names);
    free(m->worktree);
}

static int read_index(wg_undo_plan *plan, const char *gitdir, wg_undo_when when, wg_index *index) {
    wg_undo_tree at = wg_undo_tree_of(plan, when);
    wg_index_clear(index);
    return wg_index_open(&at.tree, gitdir, index);
}

static bool is_row_of(const wg_index *index, size_t at, const char *name) {
    return at < index->count && wg_streq(index->rows[at].path, name);
}

/* A conflict has several rows. */
static bool stage_alike(const wg_index *a, const wg_index *b, const char *name) {
    size_t i = wg_index_seek(a, name), k = wg_index_seek(b, name);
    for (; is_row_of(a, i, name) && is_row_of(b, k, name); i++, k++)
        if (a->rows[i].stage != b->rows[k].stage || a->id_size != b->id_size ||
            !wg_index_same(&a->rows[i], &b->rows[k], a->id_size))
            return false;
    return !is_row_of(a, i, name) && !is_row_of(b, k, name);
}

/* Where the index does not tell who staged a file, it was whoever edited it. */
static bool is_hosts_edit(const merge *m, const char *name) {
    wg_autofree char *path = wg_path_join(m->worktree, name);
    const wg_undo_log *log = &m->plan->own.log;
    const wg_undo_entry *entry = wg_map_get(&log->entries, path);
    wg_file_state now;
    if (wg_undo_look(m->plan->recorder->host, path, &now) < 0)
        return true;
    if (entry && entry->before != WG_BEFORE_UNTOUCHED)
        return !m->plan->force && wg_undo_plan_conflict(m->plan, path, &now);
    return now.ctime > log->start;
}

static void add_runs_changes(merge *m, const wg_index *among) {
    for (size_t i = 0; i < among->count; i++) {
        const char *name = among->rows[i].path;
        if (!stage_alike(&m->before, &m->after, name) &&
            (m->plan->force || stage_alike(&m->now, &m->after, name)) &&
            !(m->worktree && is_hosts_edit(m, name)))
            wg_map_put(&m->names, name, NULL);
    }
}

static void put_together(merge *m) {
    wg_index *result = &m->result;
    result->id_size = m->now.id_size;
    for (size_t i = 0; i < m->now.count; i++)
        if (!wg_map_has(&m->names, m->now.rows[i].path))
            *WG_APPEND(result->rows, result->count) = m->now.rows[i];
    for (size_t i = 0; i < m->before.count; i++)
        if (wg_map_has(&m->names, m->before.rows[i].path))
            wg_index_add_afresh(result, &m->before.rows[i]);
    wg_index_sort(result);
}

static bool is_as_before(const merge *m) {
    for (size_t i = 0; i < m->result.count; i++)
        if (!stage_alike(&m->result, &m->before, m->result.rows[i].path))
            return false;
    return m->result.count == m->before.count;
}

/* No file may stand where another has a folder, and a sparse index's folders cannot be merged by name. */
static bool is_sound(const wg_index *index) {
    for (size_t i = 0; i < index->count; i++) {
        wg_autofree char *folder = wg_format("%s/", index->rows[i].path);
        size_t at = wg_index_seek(index, folder);
        if (S_ISDIR(index->rows[i].mode) || (at < index->count && wg_after(index->rows[at].path, folder)))
            return false;
    }
    return true;
}

static char *worktree_of(const char *gitdir) {
    return wg_is_one_of(wg_path_name(gitdir), ".git " WG_EXTERNAL_GITDIR) ? wg_path_parent(gitdir) : NULL;
}

void wg_undo_plan_index(wg_undo_plan *plan, const char *path, const char *gitdir) {
    wg_undo_step *step = wg_map_get(&plan->steps, path);
    wg_auto(merge) m = {plan};
    int r = read_index(plan, gitdir, WG_WHEN_AFTER, &m.after);
    if (r < 0 || wg_undo_plan_ending(plan, path, step->entry)->mixed)
        m.worktree = worktree_of(gitdir);
    if ((r < 0 && read_index(plan, gitdir, WG_WHEN_NOW, &m.after) < 0) ||
        read_index(plan, gitdir, WG_WHEN_BEFORE, &m.before) < 0 ||
        read_index(plan, gitdir, WG_WHEN_NOW, &m.now) < 0 ||
        (m.before.count > 0 && m.before.id_size != m.now.id_size))
        return;
    add_runs_changes(&m, &m.before);
    add_runs_changes(&m, &m.after);
    put_together(&m);

    wg_auto(wg_buf) text = {0};
    if (m.names.count == 0) {
        wg_undo_step_drop(step);
    } else if (is_as_before(&m)) {
        step->conflict = NULL;
    } else if (is_sound(&m.result)) {
        wg_index_write(m.result.rows, m.result.count, m.result.id_size, &text);
        wg_undo_step_write(plan, step, gitdir, &text);
        step->target.mtime = step->now.mtime; /* git trusts only the entries that are older than the index */
    }
}

static bool was_only_refreshed(wg_undo_plan *plan, const char *path) {
    wg_git_path git = wg_git_path_of(&plan->recorder->host->tree, path);
    wg_autofree char *gitdir = wg_strndup(path, git.gitdir);
    wg_auto(merge) m = {plan};
    return git.role == WG_GIT_INDEX && read_index(plan, gitdir, WG_WHEN_BEFORE, &m.before) == 0 &&
           read_index(plan, gitdir, WG_WHEN_NOW, &m.result) == 0 && is_as_before(&m);
}

bool wg_undo_plan_only_refreshes(wg_undo_plan *plan) {
    size_t indexes = 0;
    WG_MAP_EACH(node, &plan->steps) {
        if (!wg_undo_step_is_shown(node->value))
            continue;
        if (!was_only_refreshed(plan, node->key))
            return false;
        indexes++;
    }
    return indexes > 0 && plan->held.count == 0 && plan->waiting.count == 0 && !plan->own.log.cut;
}
