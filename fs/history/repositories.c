/* What is remembered of each repository, and the start and end of a reading. */
#include "history.h"

#include "wg/gitnames.h"

#define MOST_OPEN 8

void history_lock_models(const wg_history *history) {
    history->setup.lock(history->setup.data);
}

void history_unlock_models(const wg_history *history) {
    history->setup.unlock(history->setup.data);
}

uint64_t history_generation(const wg_history *history) {
    return 1 + wg_model_generation(history->setup.host_model) +
           wg_model_generation(history->setup.view_model);
}

void history_repository_free(void *value) {
    repository *repo = value;
    wg_objects_freep(&repo->objects);
    wg_pack_clear(&repo->small);
    wg_buf_clear(&repo->shallow_text);
    wg_strv_clear(&repo->worktrees);
    wg_strv_clear(&repo->modules);
    wg_map *maps[] = {&repo->shallow, &repo->kept, &repo->vouched, &repo->changes, &repo->clean};
    for (size_t i = 0; i < WG_COUNT(maps); i++)
        wg_map_clear(maps[i]);
    free(repo->common);
    free(repo);
}

void history_repositories_trim(wg_history *history) {
    while (history->repositories.count > MOST_OPEN) {
        repository *oldest = history->repositories.head[0]->value;
        WG_MAP_EACH(node, &history->repositories)
            if (((repository *)node->value)->last_use < oldest->last_use)
                oldest = node->value;
        pthread_mutex_lock(&history->memory);
        wg_map_remove(&history->repositories, oldest->common);
        pthread_mutex_unlock(&history->memory);
        history_repository_free(oldest);
    }
}

static void forget_classifications(wg_history *history, repository *repo) {
    wg_map_clear(&repo->changes);
    repo->adds_no_model = (wg_oid){0};
    pthread_mutex_lock(&history->memory);
    wg_map_clear(&repo->clean);
    repo->clean_generation = repo->generation;
    pthread_mutex_unlock(&history->memory);
}

static void take_gitdir(void *data, const wg_trusted *trusted) {
    repository *repo = data;
    const char *inner = trusted->role == WG_ROLE_GITDIR ? wg_path_within(trusted->path, repo->common) : NULL;
    if (!inner)
        return;
    bool is_linked = wg_after(inner, "worktrees/") && !strchr(inner + strlen("worktrees/"), '/');
    if (*inner && !is_linked)
        wg_strv_add_unique(&repo->modules, trusted->path);
    else if (trusted->detail && *trusted->detail != '/')
        wg_strv_add_unique(&repo->worktrees, trusted->detail);
}

/* What is guarded depends on the models, so no classification outlasts a change to them. */
static void follow_models(wg_history *history, repository *repo) {
    const wg_history_setup *setup = &history->setup;
    history_lock_models(history);
    uint64_t generation = history_generation(history);
    bool has_changed = generation != repo->generation;
    if (has_changed || repo->is_copy) { /* a worktree may become known with no path newly trusted */
        wg_strv_clear(&repo->worktrees);
        wg_strv_clear(&repo->modules);
        if (wg_streq(repo->common, WG_EXTERNAL_GITDIR))
            wg_strv_add(&repo->worktrees, "");
        wg_model_each_trusted(setup->host_model, take_gitdir, repo);
        has_changed = has_changed || (repo->worktrees.count == 0) != repo->is_bare;
        repo->is_bare = repo->worktrees.count == 0;
        repo->is_copy = repo->is_bare || setup->is_agents(setup->data, repo->common);
        repo->generation = generation;
    }
    history_unlock_models(history);
    if (repo->worktrees.count == 0)
        wg_strv_add(&repo->worktrees, "");
    pthread_mutex_lock(&history->memory);
    has_changed = has_changed || repo->clean_generation != generation;
    pthread_mutex_unlock(&history->memory);
    if (has_changed)
        forget_classifications(history, repo);
}

/* A commit at the edge of a shallow clone is clean only for as long as its parents do not count. */
static int follow_shallow(history_reading *r) {
    repository *repo = r->repository;
    wg_auto(wg_buf) text = {0};
    int result = wg_git_read(r->names.tree, repo->common, "shallow", CONTENT_LIMIT, &text);
    if (result < 0 && result != -ENOENT)
        return history_reading_fail(r, result, "its file 'shallow' cannot be read: %s", strerror(-result));
    if (wg_buf_equal(&text, &repo->shallow_text))
        return 0;
    forget_classifications(r->history, repo);
    wg_map_clear(&repo->shallow);
    wg_buf_clear(&repo->shallow_text);
    result = wg_git_names(WG_GITFILE_COMMITS, "shallow", &text, &repo->shallow, &r->error);
    if (result == 0)
        wg_buf_add(&repo->shallow_text, wg_buf_str(&text), text.len);
    return result;
}

static int find_repository(history_reading *r) {
    wg_history *history = r->history;
    repository *repo = wg_map_get(&history->repositories, r->names.common);
    if (repo && (repo->readers > 0 || wg_objects_are_of(repo->objects, &r->names))) {
        r->repository = repo;
        return 0;
    }
    wg_objects *objects;
    wg_objects_options options = {history->setup.host, history->setup.store};
    int result = wg_objects_open(&r->names, &options, &objects, &r->error);
    if (result < 0)
        return result;
    r->repository = wg_alloc(sizeof *repo);
    *r->repository = (repository){.common = wg_strdup(r->names.common),
                                  .objects = objects,
                                  .changes.free_value = history_change_list_free};
    pthread_mutex_lock(&history->memory);
    wg_map_put(&history->repositories, r->names.common, r->repository);
    pthread_mutex_unlock(&history->memory);
    if (repo)
        history_repository_free(repo);
    return 0;
}

int history_reading_open(history_reading *r, wg_history *history, const char *gitdir) {
    *r = (history_reading){.history = history};
    int result = wg_repository_open(&history->setup.host->tree, gitdir, &r->names, &r->error);
    if (result < 0 || (result = find_repository(r)) < 0)
        return result;
    r->objects = r->repository->objects;
    r->repository->last_use = wg_now_us();
    if (r->repository->readers++ == 0) {
        follow_models(history, r->repository);
        result = follow_shallow(r);
    }
    return result;
}

int history_reading_begin(history_reading *r, wg_history *history, const char *gitdir) {
    int result = history_reading_open(r, history, gitdir);
    wg_oid head;
    if (result == 0 && wg_git_resolve_ref(&r->names, "HEAD", &head) == 0 &&
        wg_commit_read(r->objects, &head, &r->head) < 0)
        r->head.id = (wg_oid){0};
    return result;
}

void history_reading_clear(history_reading *r) {
    if (r->rests_on_new_edges) {
        forget_classifications(r->history, r->repository);
        wg_map_clear(&r->repository->shallow);
        wg_buf_clear(&r->repository->shallow_text);
    }
    if (r->repository)
        r->repository->readers--;
    while (r->model_count > 0)
        wg_model_free(r->models[--r->model_count]);
    free(r->models);
    wg_map_clear(&r->modelled);
    wg_map_clear(&r->trusted);
    wg_index_clear(&r->index);
    wg_buf_clear(&r->index_bytes);
    wg_commit_clear(&r->head);
    wg_repository_clear(&r->names);
    *r = (history_reading){0};
}

int history_reading_check(history_reading *r, int result) {
    return result < 0 ? history_reading_fail(r, result, "%s", wg_objects_complaint(r->objects)) : result;
}

const wg_oid *history_reading_head_tree(const history_reading *r) {
    return *r->head.id.hex ? &r->head.tree : NULL;
}

const char *history_reading_worktree(const history_reading *r) {
    return r->repository->worktrees.items[0];
}
