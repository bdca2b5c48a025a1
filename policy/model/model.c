/* Keeps trust sources, their trusted paths and their dependencies in step with the tree. */
#include <stdatomic.h>

#include "internal.h"

static void pointers_free(void *value) {
    pointers *list = value;
    free(list->items);
    free(list);
}

static void index_add(wg_map *index, const char *key, void *item) {
    pointers *list = wg_map_get(index, key);
    if (!list)
        wg_map_put(index, key, list = wg_alloc(sizeof *list));
    *WG_APPEND(list->items, list->count) = item;
}

static void index_remove(wg_map *index, const char *key, const void *item) {
    pointers *list = wg_map_get(index, key);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] != item)
            list->items[kept++] = list->items[i];
    if ((list->count = kept) == 0)
        wg_map_remove(index, key);
}

/* Whether it is on MAIN/.git/worktrees/NAME, and knows the folder that is checked out. */
static bool is_linked_gitdir(const wg_trusted *c) {
    if (c->role != WG_ROLE_GITDIR || !c->detail || !*c->detail)
        return false;
    wg_autofree char *worktrees = wg_path_parent(c->path), *common = wg_path_parent(worktrees);
    return wg_streq(wg_path_name(worktrees), "worktrees") && wg_streq(wg_path_name(common), ".git");
}

static wg_map *index_for(wg_model *model, const wg_trusted *c) {
    return c->pattern ? &model->patterns : &model->trusted_paths;
}

static void renew_version(wg_model *model) {
    static atomic_uint_fast64_t latest;
    model->version = ++latest;
}

static void drop_trust_source(wg_model *model, const char *path) {
    trust_source *s = wg_map_get(&model->trust_sources, path);
    if (!s)
        return;
    renew_version(model);
    for (size_t i = 0; i < s->trusted_count; i++) {
        wg_autofree char *key = wg_path_folded(s->trusted_paths[i]->path);
        index_remove(index_for(model, s->trusted_paths[i]), key, s->trusted_paths[i]);
        if (is_linked_gitdir(s->trusted_paths[i]))
            index_remove(&model->worktrees, s->trusted_paths[i]->detail, s->trusted_paths[i]);
    }
    WG_MAP_EACH(node, &s->looked)
        index_remove(&model->readers, node->key, s);
    WG_MAP_EACH(node, &s->patterns)
        index_remove(&model->pattern_readers, node->key, s);
    wg_map_remove(&model->failed, path);
    wg_map_remove(&model->trust_sources, path);
}

static void index_trusted(wg_model *model, wg_trusted *c) {
    wg_autofree char *key = wg_path_folded(c->path);
    index_add(index_for(model, c), key, c);
    if (is_linked_gitdir(c))
        index_add(&model->worktrees, c->detail, c);
}

static void keep_trust_source(wg_model *model, const char *path, trust_source *s) {
    renew_version(model);
    s->path = wg_map_put(&model->trust_sources, path, s)->key;
    for (size_t i = 0; i < s->trusted_count; i++)
        index_trusted(model, s->trusted_paths[i]);
    WG_MAP_EACH(node, &s->looked)
        index_add(&model->readers, node->key, s);
    WG_MAP_EACH(node, &s->patterns)
        index_add(&model->pattern_readers, node->key, s);
    if (s->error)
        wg_map_put(&model->failed, path, s);
}

static bool trust_alike(const trust_source *a, const trust_source *b) {
    if ((a ? a->trusted_count : 0) != b->trusted_count)
        return false;
    for (size_t i = 0; i < b->trusted_count; i++)
        if (a->trusted_paths[i]->role != b->trusted_paths[i]->role ||
            !wg_streq(a->trusted_paths[i]->path, b->trusted_paths[i]->path) ||
            a->trusted_paths[i]->rule != b->trusted_paths[i]->rule ||
            !wg_streq(a->trusted_paths[i]->pattern ?: "", b->trusted_paths[i]->pattern ?: ""))
            return false;
    return true;
}

static int collect_symlink(void *paths, const char *path, mode_t type) {
    if (S_ISLNK(type))
        wg_strv_add(paths, path);
    return 0;
}

/* The symlinks in a folder that has just come under guard were no trust sources until now. */
static void find_new_symlinks(reading *r, const trust_source *old, wg_strv *paths) {
    for (size_t i = 0; i < r->trust_source->trusted_count; i++) {
        const wg_trusted *c = r->trust_source->trusted_paths[i];
        bool whole_folder = c->role == WG_ROLE_ENVIRONMENT || c->role == WG_ROLE_GITDIR;
        if (whole_folder && !wg_path_is_named(c->path, ".git") &&
            ((old && old->error) || !wg_model_trusted(r->model, c->path, c->role)))
            reading_answer(r, c->path, wg_tree_walk(r->model->tree, c->path, collect_symlink, paths));
    }
}

static trust_source *read_afresh(reading *r, const wg_model *model, const char *path, const char *focus) {
    trust_source *fresh = wg_alloc(sizeof *fresh);
    fresh->path = path;
    reading_begin(r, model, fresh);
    r->focus = focus;
    trust_source_read(r);
    chain_follow_queued(r);
    return fresh;
}

/* Notes a trusted path among the `keys` of `s`, and returns whether it was not there. */
static bool is_new_to_source(trust_source *s, const wg_trusted *c) {
    wg_autofree char *key = wg_format("%d %zu %zu %s%s%s", c->role, strlen(c->path), strlen(c->pattern ?: ""),
                                      c->path, c->pattern ?: "", c->detail ?: "");
    return !wg_map_has(&s->keys, key) && wg_map_put(&s->keys, key, NULL);
}

static void add_keys(trust_source *s, wg_map *to, const wg_map *from, wg_map *readers) {
    WG_MAP_EACH(node, from)
        if (!wg_map_has(to, node->key) && wg_map_put(to, node->key, NULL) && readers)
            index_add(readers, node->key, s);
}

/* Moves what a focused reading found into the trust source. */
static void add_focused(wg_model *model, trust_source *s, trust_source *focused) {
    renew_version(model);
    for (size_t i = s->keys.count; i < s->trusted_count; i++)
        is_new_to_source(s, s->trusted_paths[i]);
    size_t left = 0;
    for (size_t i = 0; i < focused->trusted_count; i++) {
        wg_trusted *c = focused->trusted_paths[i];
        if (is_new_to_source(s, c))
            index_trusted(model, *WG_APPEND(s->trusted_paths, s->trusted_count) = c);
        else
            focused->trusted_paths[left++] = c;
    }
    model->generation += left < focused->trusted_count;
    focused->trusted_count = left;

    WG_MAP_EACH(node, &focused->looked)
        if (wg_map_has(&s->matches, node->key) && !wg_map_has(&focused->matches, node->key))
            wg_map_put(&s->shared, node->key, NULL);
    WG_MAP_EACH(node, &focused->matches) {
        if (wg_map_has(&s->looked, node->key) && !wg_map_has(&s->matches, node->key))
            wg_map_put(&s->shared, node->key, NULL);
        wg_map_put(&s->matches, node->key, wg_take(node->value));
    }
    WG_MAP_EACH(node, &focused->expansions)
        wg_map_put(&s->expansions, node->key, wg_take(node->value));
    add_keys(s, &s->shared, &focused->shared, NULL);
    add_keys(s, &s->looked, &focused->looked, &model->readers);
    add_keys(s, &s->patterns, &focused->patterns, &model->pattern_readers);
}

static void reread_configurations(wg_model *model, const wg_strv *tools_before) {
    wg_auto(wg_strv) configurations = {0};
    tools_readers(model, tools_before, &configurations);
    WG_STRV_EACH(path, &configurations)
        model_reread(model, path, NULL);
}

static bool reread_focused(wg_model *model, const char *trust_source_path, const char *changed) {
    wg_auto(reading) r;
    wg_auto(wg_strv) tools = {0}, symlinks = {0};
    trust_source *fresh = read_afresh(&r, model, trust_source_path, changed);
    trust_source *old = wg_map_get(&model->trust_sources, trust_source_path);
    find_new_symlinks(&r, old, &symlinks);
    if (symlinks.count > 0 || !focus_did(model, fresh, changed)) {
        trust_source_free(fresh);
        return false;
    }
    wg_model_tools(model, &tools);
    if (old) {
        if (wg_map_has(&old->matches, changed)) /* if it is gone, it names nothing any more */
            wg_map_put(&old->matches, changed, wg_alloc(sizeof(wg_digest)));
        add_focused(model, old, fresh);
        trust_source_free(fresh);
    } else {
        keep_trust_source(model, trust_source_path, fresh);
        model->generation++;
    }
    reread_configurations(model, &tools);
    return true;
}

void model_reread(wg_model *model, const char *trust_source_path, const char *changed) {
    bool may_focus = changed && focus_may_do(model, trust_source_path, changed);
    if (may_focus && reread_focused(model, trust_source_path, changed))
        return;
    trust_source *s = wg_map_get(&model->trust_sources, trust_source_path);
    bool is_deletion =
        may_focus && s && wg_map_has(&s->matches, changed) && wg_tree_type(model->tree, changed) == 0;
    if (is_deletion && focus_defers_deletion(s, changed))
        return;
    size_t deletions = is_deletion ? s->deletions : 0;
    model_reread_after(model, trust_source_path, s);
    if (deletions > 0 && (s = wg_map_get(&model->trust_sources, trust_source_path)))
        s->deletions = deletions;
}

void model_reread_after(wg_model *model, const char *trust_source_path, const trust_source *old) {
    wg_auto(reading) r;
    trust_source *fresh = read_afresh(&r, model, trust_source_path, NULL);
    size_t found = fresh->trusted_count;
    /* A model over another has its base's trusted paths in any case. Its own may stem from what was rejected.
     */
    if (old && fresh->is_partial && (fresh->error || !model->base))
        reading_inherit(&r, old);
    fresh->inherited = fresh->gap ? fresh->trusted_count - found : 0;
    model->inheritance += fresh->inherited > 0 || (old && old->inherited > 0);
    wg_auto(wg_strv) symlinks = {0};
    find_new_symlinks(&r, old, &symlinks);

    model->generation += !trust_alike(old, fresh) || (old && old->error && !fresh->error);
    wg_auto(wg_strv) tools = {0};
    wg_model_tools(model, &tools);
    drop_trust_source(model, trust_source_path);
    if (fresh->trusted_count > 0 || fresh->problems.count > 0 || fresh->looked.count > 0)
        keep_trust_source(model, trust_source_path, fresh);
    else
        trust_source_free(fresh);
    reread_configurations(model, &tools);
    WG_STRV_EACH(path, &symlinks)
        if (!wg_streq(path, trust_source_path))
            wg_model_update(model, path, S_IFLNK);
}

void model_readers(const wg_model *model, const char *path, mode_t type, wg_strv *trust_source_paths) {
    patterns_readers(model, path, type, trust_source_paths);
    if (model->readers.count == 0)
        return;
    size_t folder = (size_t)(wg_path_name(path) - path);
    wg_autofree char *key = wg_realloc(NULL, folder + sizeof HOOK_LISTING, 1);
    char *name = mempcpy(key, path, folder);
    *name = '\0';
    const wg_map_node *first = wg_map_seek(&model->readers, key);
    if (!first || !wg_after(first->key, key)) /* as in most folders, nothing was looked at */
        return;
    add_readers(wg_map_get(&model->readers, path), trust_source_paths);
    memcpy(name, LISTING, sizeof LISTING);
    add_readers(wg_map_get(&model->readers, key), trust_source_paths);
    memcpy(name, HOOK_LISTING, sizeof HOOK_LISTING);
    const pointers *of_hooks = wg_map_get(&model->readers, key);
    if (of_hooks && wg_path_is_named(path, WG_HOOK_NAMES))
        add_readers(of_hooks, trust_source_paths);
}

static void reread_all(wg_model *model, const wg_strv *trust_source_paths, const char *changed) {
    wg_auto(wg_map) distinct = {0};
    WG_STRV_EACH(path, trust_source_paths)
        wg_map_put(&distinct, path, NULL);
    WG_MAP_EACH(node, &distinct)
        model_reread(model, node->key, changed);
}

void model_affected_trust_sources(const wg_model *model, const char *path, int type,
                                  wg_strv *trust_source_paths) {
    mode_t known = type < 0 ? S_IFLNK : (mode_t)type;
    for (const wg_model *layer = model; layer; layer = layer->base)
        model_readers(layer, path, known, trust_source_paths);
    char *own = is_outside(path) ? NULL : trust_source_for(model, path, known, true);
    if (own)
        wg_strv_consume(trust_source_paths, own);
    if (type < 0) /* reading it as a trust source asks again, and remembers a failure */
        wg_strv_add(trust_source_paths, path);
}

void wg_model_update(wg_model *model, const char *path, int type) {
    wg_auto(wg_strv) stale = {0};
    model_affected_trust_sources(model, path, type, &stale);
    if (stale.count == 0 && type > 0) { /* each write to it will ask */
        model_answers *known = model_answers_about(model, path, (mode_t)type);
        known->knows_affected[false] = true;
        known->is_affected[false] = false;
    }
    if (!is_outside(path) && wg_map_has(&model->trust_sources, path))
        wg_strv_add(&stale, path);
    reread_all(model, &stale, path);
}

int wg_model_error(const wg_model *model) {
    return model->failed.count > 0 ? ((const trust_source *)model->failed.head[0]->value)->error : 0;
}

void wg_model_retry(wg_model *model) {
    wg_auto(wg_strv) stale = {0};
    WG_MAP_EACH(node, &model->failed)
        wg_strv_add(&stale, node->key);
    reread_all(model, &stale, NULL);
}

const char *wg_model_gap(const wg_model *model) {
    WG_MAP_EACH(node, &model->trust_sources)
        if (((const trust_source *)node->value)->gap)
            return ((const trust_source *)node->value)->gap;
    return NULL;
}

void wg_model_follow_base(wg_model *model, const char *path) {
    if (model->trust_sources.count == 0)
        return;
    wg_auto(wg_strv) stale = {0};
    model_readers(model, path, 0, &stale);
    patterns_readers_within(model, path, &stale);
    wg_autofree char *shaped = is_outside(path) ? NULL : trust_source_for(model, path, S_IFDIR, true);
    if (shaped && wg_map_has(&model->trust_sources, shaped))
        wg_strv_add(&stale, shaped);
    if (wg_map_has(&model->trust_sources, path))
        wg_strv_add(&stale, path);
    reread_all(model, &stale, path);
}

static bool is_affected(const wg_model *model, const char *path, mode_t type, bool is_new) {
    /* A plain file is a trust source by its name or not at all, and the caller has usually just had it
     * matched. */
    wg_match match = S_ISREG(type) ? wg_policy_match(model->policy, path) : (wg_match){.class = WG_GUARDED};
    bool is_plain_file =
        match.class == WG_PLAIN && !(match.if_run && (is_new || tools_trusted(model, match.if_run)));
    wg_autofree char *own = trust_source_for(model, path, is_plain_file ? 0 : type, is_new);
    wg_auto(wg_strv) readers = {0};
    for (const wg_model *layer = model; layer; layer = layer->base)
        model_readers(layer, path, type, &readers);
    return own || readers.count > 0;
}

bool wg_model_is_affected(const wg_model *model, const char *path, mode_t type, bool is_new) {
    model_answers *known = model_answers_about(model, path, type & S_IFMT);
    if (!known->knows_affected[is_new])
        known->is_affected[is_new] = is_affected(model, path, type, is_new);
    known->knows_affected[is_new] = true;
    return known->is_affected[is_new];
}

typedef struct scan {
    wg_model *model;
    wg_model_cursor cursor;
} scan;

static int take_in(void *data, const char *path, mode_t type) {
    scan *s = data;
    if (wg_model_may_be_trust_source(s->model->policy, &s->cursor, path, type))
        wg_model_take_in(s->model, path, type);
    return 0;
}

void wg_model_take_in(wg_model *model, const char *path, mode_t type) {
    wg_autofree char *own = trust_source_for(model, path, type, true);
    if (own)
        model_reread(model, own, NULL);
}

static void recheck(wg_model *model, const char *path, bool with_outside) {
    wg_auto(wg_strv) stale = {0};
    WG_MAP_EACH_WITHIN(node, &model->trust_sources, path)
        if (with_outside || !is_outside(node->key))
            wg_strv_add(&stale, node->key);
    WG_MAP_EACH_WITHIN(node, &model->readers, path)
        if (with_outside || !is_outside(node->key))
            add_readers(node->value, &stale);
    patterns_readers_within(model, path, &stale);
    reread_all(model, &stale, NULL);
}

void wg_model_recheck(wg_model *model, const char *path) {
    recheck(model, path, true);
}

void wg_model_recheck_inside(wg_model *model) {
    recheck(model, "", false);
}

void wg_model_scan(wg_model *model, const char *path) {
    wg_model_recheck(model, path);
    if (*path)
        wg_model_update(model, path, wg_tree_type(model->tree, path));
    scan s = {model};
    int inside = wg_tree_walk(model->tree, path, take_in, &s);
    int outside = !*path && model->tree->place->external_gitdir
                      ? wg_tree_walk(model->tree, WG_EXTERNAL_GITDIR, take_in, &s)
                      : 0;
    model->scan_error = inside ?: outside;
    wg_buf_clear(&s.cursor.folder);
}

static wg_model *model_empty(const wg_policy *policy, wg_tree *tree) {
    wg_model *model = wg_alloc(sizeof *model);
    renew_version(model);
    model->policy = policy;
    model->tree = tree;
    model->trust_sources.free_value = trust_source_free;
    model->trusted_paths.free_value = model->readers.free_value = model->worktrees.free_value = pointers_free;
    model->patterns.free_value = model->pattern_readers.free_value = pointers_free;
    return model;
}

wg_model *wg_model_new(const wg_policy *policy, wg_tree *tree) {
    wg_model *model = model_empty(policy, tree);
    wg_auto(wg_strv) outer = {0};
    wg_strv_add(&outer, OUTER_TRUST_SOURCE);
    host_names_trust_sources(&outer);
    reread_all(model, &outer, NULL);
    return model;
}

wg_model *wg_model_new_over(const wg_model *base, wg_tree *tree) {
    wg_model *model = model_empty(base->policy, tree);
    model->base = base;
    return model;
}

void wg_model_free(wg_model *model) {
    wg_map_clear(&model->trusted_paths);
    wg_map_clear(&model->readers);
    wg_map_clear(&model->worktrees);
    wg_map_clear(&model->patterns);
    wg_map_clear(&model->pattern_readers);
    wg_map_clear(&model->failed);
    wg_map_clear(&model->trust_sources);
    free(model);
}

static const wg_trusted *linked_gitdir_of(const wg_model *model, const char *folder) {
    const wg_trusted *older = model->base ? linked_gitdir_of(model->base, folder) : NULL;
    const pointers *trusted_paths = older ? NULL : wg_map_get(&model->worktrees, folder);
    return trusted_paths ? trusted_paths->items[0] : older;
}

static char *main_tree_of(const wg_trusted *linked_gitdir) {
    char *folder = wg_strdup(linked_gitdir->path);
    for (int i = 0; i < 3; i++)
        wg_path_go_up(folder);
    return folder;
}

/* The gitdir of the innermost linked worktree that holds `path`, or NULL. */
static const wg_trusted *linked_gitdir_around(const wg_model *model, const char *path) {
    const wg_trusted *gitdir = NULL;
    for (wg_autofree char *folder = wg_strdup(path); *folder && !gitdir; wg_path_go_up(folder))
        gitdir = linked_gitdir_of(model, folder);
    return gitdir;
}

char *wg_model_main_twin(const wg_model *model, const char *path) {
    const wg_trusted *gitdir = linked_gitdir_around(model, path);
    wg_autofree char *main_tree = gitdir ? main_tree_of(gitdir) : NULL;
    return gitdir ? wg_path_join(main_tree, wg_path_within(path, gitdir->detail)) : NULL;
}

void wg_model_twins(const wg_model *model, const char *path, wg_strv *twins) {
    const wg_trusted *own = linked_gitdir_around(model, path);
    wg_autofree char *own_main = own ? main_tree_of(own) : NULL, *in_main = wg_model_main_twin(model, path);
    if (in_main)
        wg_strv_add(twins, in_main);
    for (; model; model = model->base)
        WG_MAP_EACH(node, &model->worktrees) {
            wg_autofree char *main_tree = main_tree_of(((const pointers *)node->value)->items[0]);
            const char *rest = wg_path_within(in_main ?: path, main_tree);
            if (rest && !is_outside(node->key) &&
                (!own || (wg_streq(main_tree, own_main) && !wg_streq(node->key, own->detail))))
                wg_strv_consume(twins, wg_path_join(node->key, rest));
        }
}

void wg_model_each_trusted(const wg_model *model, void (*visit)(void *data, const wg_trusted *trusted),
                           void *data) {
    WG_MAP_EACH(node, &model->trusted_paths) {
        const pointers *trusted_paths = node->value;
        for (size_t i = 0; i < trusted_paths->count; i++)
            visit(data, trusted_paths->items[i]);
    }
}

void wg_model_each_outside(const wg_model *model, void (*visit)(void *data, const char *path), void *data) {
    wg_auto(wg_map) folders = {0};
    for (wg_map_node *node = wg_map_seek(&model->readers, "/"); node && is_outside(node->key);
         node = node->next[0]) {
        wg_autofree char *folder = wg_path_parent(node->key);
        if (!wg_map_has(&folders, folder) && wg_map_put(&folders, folder, NULL))
            visit(data, node->key);
    }
}

void wg_model_list_outside(const wg_model *model, wg_map *paths) {
    for (wg_map_node *node = wg_map_seek(&model->readers, "/"); node && is_outside(node->key);
         node = node->next[0]) {
        bool is_listing = wg_is_one_of(wg_path_name(node->key), LISTING " " HOOK_LISTING);
        wg_autofree char *path = is_listing ? wg_path_parent(node->key) : wg_strdup(node->key);
        *(bool *)wg_map_emplace(paths, path, sizeof(bool))->value |= is_listing;
    }
}

static void add_script(void *scripts, size_t length, const wg_trusted *c) {
    (void)length;
    if (c->role == WG_ROLE_SCRIPT)
        wg_strv_add_unique(scripts, c->detail);
}

void wg_model_scripts(const wg_model *model, const char *path, wg_strv *scripts) {
    patterns_each_covering(model, path, S_IFREG, add_script, scripts);
    wg_autofree char *key = wg_path_folded(path);
    for (; model; model = model->base) {
        const pointers *trusted_paths = wg_map_get(&model->trusted_paths, key);
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++)
            add_script(scripts, 0, trusted_paths->items[i]);
    }
}

void wg_model_problems(const wg_model *model, bool only_gaps, wg_strv *problems) {
    if (model->scan_error)
        wg_strv_consume(problems, wg_format("cannot read every folder: %s", strerror(-model->scan_error)));
    WG_MAP_EACH(node, &model->trust_sources) {
        const trust_source *s = node->value;
        WG_STRV_EACH(text, &s->problems)
            if (s->is_partial || !only_gaps)
                wg_strv_add_unique(problems, text);
    }
}

void wg_model_each_source_run(const wg_model *model,
                              void (*visit)(void *data, const wg_trusted *trusted, const char *sentence),
                              void *data) {
    wg_auto(wg_map) said = {0};
    WG_MAP_EACH(node, &model->trusted_paths) {
        const pointers *trusted_paths = node->value;
        for (size_t i = 0; i < trusted_paths->count; i++) {
            const wg_trusted *c = trusted_paths->items[i];
            if (c->role != WG_ROLE_SOURCE)
                continue;
            wg_autofree char *chain = wg_strv_join(&c->chain, " → ");
            wg_autofree char *sentence = wg_format(
                "%s runs the project's tests or build, so the host runs what the agent writes in %s; "
                "read the changes first",
                chain, *c->path ? c->path : "any source file");
            if (!wg_map_has(&said, sentence) && wg_map_put(&said, sentence, NULL))
                visit(data, c, sentence);
        }
    }
}

uint64_t wg_model_generation(const wg_model *model) {
    return model->generation;
}

bool wg_model_has_read(const wg_model *model, const char *path) {
    wg_auto(wg_strv) readers = {0};
    model_readers(model, path, S_IFLNK, &readers);
    return readers.count > 0;
}

bool wg_model_reads_outside(const wg_model *model, const char *path) {
    return wg_model_has_read(model, path) || wg_map_beneath(&model->readers, path);
}
