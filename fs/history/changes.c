/* Which guarded files a commit, a tree or an index changes. This depends only on the objects and the models;
 * whether the host has or approved those versions is for trust.c to say. */
#include "history.h"
#include "wg/checkout.h"
#include "wg/existing.h"
#include "wg/judge.h"

#define PATHS_PER_LOCK 256
#define MOST_MODELS 1000
#define MOST_BLAMED 64
#define MOST_PARENTS 100
#define MOST_VERSIONS 16 /* of one path in one index */

void history_differences_add(history_differences *list, const char *inner, const wg_version *old,
                             const wg_version *new) {
    *WG_APPEND(list->each, list->count) = (difference){wg_strdup(inner), *old, *new};
}

void history_differences_clear(history_differences *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->each[i].inner);
    free(list->each);
    *list = (history_differences){0};
}

void history_change_list_clear(history_change_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->each[i].inner);
        free(list->each[i].reason);
    }
    free(list->each);
    *list = (history_change_list){0};
}

void history_change_list_free(void *list) {
    history_change_list_clear(list);
    free(list);
}

static bool is_file(mode_t mode) {
    return S_ISREG(mode) || S_ISLNK(mode);
}

static mode_t type_of(const wg_version *version) {
    return version->mode == WG_GITLINK ? S_IFDIR : version->mode & S_IFMT;
}

static const wg_model *top_model(const history_reading *r) {
    return r->model_count > 0 ? r->models[r->model_count - 1] : r->history->setup.host_model;
}

/* A long list must not keep those waiting who want the lock to themselves. */
static void give_way(const history_reading *r, size_t done) {
    if (done % PATHS_PER_LOCK == PATHS_PER_LOCK - 1) {
        history_unlock_models(r->history);
        history_lock_models(r->history);
    }
}

/* One set of differences, and the tree that has them. All that takes one needs the models locked. */
typedef struct comparison {
    history_reading *reading;
    wg_tree *tree;
    const history_differences *files;
    const wg_oid *root;              /* of `tree`, unless that is an index */
    const wg_commit *const *parents; /* of a merge */
    const wg_map *forks;             /* for each of them, where it leaves the one that is compared with */
    size_t parent_count;
    const wg_model *proposal;
    char *promoted;      /* a file that is not inert and that the proposal would make the host trust */
    const wg_rule *rule; /* of that file */
    wg_map promoting;    /* the tree paths that are to blame for it */
} comparison;

static bool stop_at_once(void *data, const wg_trusted *trusted) {
    (void)data, (void)trusted;
    return false;
}

static bool note_promoted(void *data, const char *path, mode_t type,
                          const wg_classification *classification) {
    comparison *c = data;
    wg_auto(wg_buf) reason = {0};
    wg_existing file = {c->reading->history->setup.policy, c->proposal, c->tree, path, type};
    if (classification->git == WG_GITFILE_SAMPLE ||
        wg_existing_is_inert(&file, classification, NULL, &reason))
        return true;
    free(c->promoted);
    c->promoted = wg_strdup(path);
    c->rule = classification->rule;
    return false;
}

/* Returns -ECANCELED if the proposal promotes something that is not inert. */
static int check_promotions(comparison *c, const wg_model *proposal) {
    c->proposal = proposal;
    return wg_model_each_promoted(proposal, note_promoted, c);
}

static void blame(comparison *c, const wg_strv *paths) {
    WG_STRV_EACH(path, paths) {
        wg_auto(wg_strv) alone = {0};
        wg_strv_add(&alone, path);
        wg_autoptr(wg_model) proposal =
            paths->count > MOST_BLAMED ? NULL : wg_model_propose(top_model(c->reading), c->tree, &alone);
        if (!proposal || check_promotions(c, proposal) < 0)
            wg_map_put(&c->promoting, path, NULL);
    }
}

/* Adds a model for what the differences would make the host trust. With `judges`, that counts against them.
 */
static int extend_models(comparison *c, bool judges) {
    history_reading *r = c->reading;
    wg_auto(wg_strv) affecting = {0};
    for (size_t i = 0; i < c->files->count; i++) {
        const difference *d = &c->files->each[i];
        wg_autofree char *path = wg_path_join(history_reading_worktree(r), d->inner);
        if (d->new.mode &&
            wg_model_is_affected(top_model(r), path, type_of(&d->new), type_of(&d->old) != type_of(&d->new)))
            wg_strv_consume(&affecting, wg_take(path));
        give_way(r, i);
    }
    if (affecting.count == 0)
        return 0;

    wg_autoptr(wg_model) proposal = wg_model_propose(top_model(r), c->tree, &affecting);
    int result = wg_model_error(proposal);
    if (result == 0 && judges)
        result = check_promotions(c, proposal);
    if (result == -ECANCELED)
        blame(c, &affecting);
    else if (result < 0)
        return history_reading_fail(r, result, "what its files would run cannot be read: %s",
                                    strerror(-result));
    if (judges && wg_model_gap(proposal)) {
        WG_STRV_EACH(path, &affecting)
            wg_map_put(&c->promoting, path, NULL);
    }
    if (wg_model_each_newly_trusted(proposal, stop_at_once, NULL))
        return 0;
    if (r->model_count == MOST_MODELS)
        return history_reading_fail(r, -EFBIG, "over %d of its commits change what the host would run",
                                    MOST_MODELS);
    *WG_APPEND(r->models, r->model_count) = wg_take(proposal);
    return 0;
}

static bool is_in_tree(const comparison *c, const wg_oid *tree, const char *inner,
                       const wg_version *version) {
    wg_version found;
    return wg_objects_find(c->reading->objects, tree, inner, &found) == 0 &&
           wg_version_equal(&found, version);
}

/* A script was plain, and so never judged, on a side that lacks what runs it in the merge. */
static bool runs_it_alike(const comparison *c, const wg_commit *parent, const wg_trusted *trusted) {
    for (size_t i = 0; trusted && i < trusted->chain.count; i++) {
        const char *inner = wg_path_within(trusted->chain.items[i], history_reading_worktree(c->reading));
        wg_version merged;
        if (inner && (wg_objects_find(c->reading->objects, c->root, inner, &merged) < 0 ||
                      (is_file(merged.mode) && !is_in_tree(c, &parent->tree, inner, &merged))))
            return false;
    }
    return true;
}

/* A merge brings in nothing of its own where it takes the version of a parent that has changed the file, and
 * the parent that it is compared with has not. Any other choice undoes what that one did. */
static bool is_merged_in(const comparison *c, const difference *d, const wg_trusted *trusted) {
    for (size_t i = 0; i < c->parent_count; i++) {
        if (!is_in_tree(c, &c->parents[i]->tree, d->inner, &d->new) ||
            !runs_it_alike(c, c->parents[i], trusted))
            continue;
        if (c->forks[i].count == 0 && !is_file(d->old.mode))
            return true;
        WG_MAP_EACH(node, &c->forks[i]) {
            wg_oid tree;
            if (wg_git_parse_id(node->key, &tree) && is_in_tree(c, &tree, d->inner, &d->old))
                return true;
        }
    }
    return false;
}

static bool is_inert(const comparison *c, const difference *d, const wg_existing *file,
                     const wg_classification *classification, wg_buf *reason) {
    wg_auto(wg_buf) before = {0};
    bool compares = classification->class == WG_JUDGED && S_ISREG(d->old.mode) &&
                    wg_objects_read_blob(c->reading->objects, &d->old.id, WG_JUDGE_LIMIT, &before) == 0;
    if (is_file(d->new.mode))
        return wg_existing_is_inert(file, classification, compares ? &before : NULL, reason);
    if (d->new.mode == WG_GITLINK)
        return classification->class == WG_PLAIN;
    if (classification->class != WG_JUDGED || classification->git)
        return classification->class != WG_GUARDED;
    return compares && wg_judge_is_inert(classification->judge,
                                         &(wg_judge_case){file->policy, file->path, &before}, reason);
}

static void pick(const comparison *c, const difference *d, history_change_list *out) {
    const history_reading *r = c->reading;
    const wg_history_setup *setup = &r->history->setup;
    bool is_gitlink = d->new.mode == WG_GITLINK, deletes = !is_gitlink && !is_file(d->new.mode);
    if (deletes && !is_file(d->old.mode))
        return;
    wg_autofree char *path = wg_path_join(history_reading_worktree(r), d->inner);
    wg_existing file = {setup->policy, top_model(r), c->tree, path, type_of(deletes ? &d->old : &d->new)};
    wg_classification classification = wg_classification_stricter(
        deletes ? wg_model_classify(file.model, path, file.type) : wg_existing_classification(&file),
        wg_model_classify(setup->view_model, path, file.type));
    bool promotes = wg_map_has(&c->promoting, path);
    if (!promotes &&
        ((classification.class == WG_PLAIN && !is_gitlink) || is_merged_in(c, d, classification.trusted)))
        return;

    wg_auto(wg_buf) reason = {0};
    change found = {.is_plain_on_host =
                        !deletes && !is_gitlink && r->model_count > 0 &&
                        wg_model_classify(file.model, path, file.type).class != WG_PLAIN &&
                        wg_model_classify(setup->host_model, path, file.type).class == WG_PLAIN};
    if (!deletes)
        found.version = d->new;
    if (!is_inert(c, d, &file, &classification, &reason)) {
        found.rule = classification.rule;
        if (S_ISREG(d->new.mode))
            wg_checkout_explain(&(wg_checkout){setup->policy, setup->host_model, c->tree}, &classification,
                                path, &reason);
        found.judge = classification.class == WG_JUDGED && !promotes ? classification.judge : NULL;
    } else if (promotes) {
        found.rule = classification.class != WG_PLAIN ? classification.rule : c->rule ?: wg_policy_rule(setup->policy, "reference");
        wg_buf_resize(&reason, 0);
        wg_buf_printf(&reason, "it would make the host trust %s", c->promoted ?: "more than can be followed");
    } else if (!is_gitlink) {
        return;
    }
    found.promotes = promotes;
    found.inner = wg_strdup(d->inner);
    found.reason = reason.len > 0 ? wg_buf_take(&reason) : NULL;
    *WG_APPEND(out->each, out->count) = found;
}

/* Without `out`, the differences only add to the models. */
static int compare(comparison *c, history_change_list *out) {
    history_reading *r = c->reading;
    history_lock_models(r->history);
    int result = wg_model_error(r->history->setup.host_model);
    if (result < 0)
        wg_error_set(&r->error, "what the host trusts cannot be read: %s", strerror(-result));
    else
        result = extend_models(c, out != NULL);
    for (size_t i = 0; out && result == 0 && i < c->files->count; i++) {
        pick(c, &c->files->each[i], out);
        give_way(r, i);
    }
    history_unlock_models(r->history);
    free(c->promoted);
    wg_map_clear(&c->promoting);
    return result;
}

static int add_difference(void *list, const char *path, const wg_version *old, const wg_version *new) {
    if (!S_ISDIR(old->mode) || !S_ISDIR(new->mode))
        history_differences_add(list, path, old, new);
    return 0;
}

static int compare_trees(comparison c, const char *folder, const wg_oid *old, const wg_oid *new,
                         history_change_list *out) {
    history_reading *r = c.reading;
    wg_auto(history_differences) files = {0};
    int result =
        history_reading_check(r, wg_objects_diff(r->objects, folder, old, new, add_difference, &files));
    if (result < 0 || files.count == 0)
        return result;
    wg_autofree char *place = wg_path_join(history_reading_worktree(r), folder);
    wg_checked_out checkout = wg_checked_out_of(r->objects, r->names.tree, place, new);
    c.tree = &checkout.tree;
    c.files = &files;
    c.root = new;
    result = compare(&c, out);
    return checkout.failure < 0 ? history_reading_check(r, checkout.failure) : result;
}

/* The next fetch begins where this one ends, however far that is from the host's HEAD. */
static int note_modelled(history_reading *r, const wg_oid *tree) {
    wg_map_put(&r->modelled, tree->hex, NULL);
    if (r->model_count == 0) {
        r->repository->adds_no_model = *tree;
        r->repository->compared_with = r->head.tree;
    }
    return 0;
}

static bool is_modelled(const history_reading *r, const wg_oid *tree) {
    const repository *repo = r->repository;
    return wg_map_has(&r->modelled, tree->hex) || (wg_streq(tree->hex, repo->adds_no_model.hex) &&
                                                   wg_streq(r->head.tree.hex, repo->compared_with.hex));
}

/* What a commit's files would run counts along with what the host's do, and another branch has other files.
 */
static int model_parent(history_reading *r, const wg_oid *tree) {
    if (is_modelled(r, tree))
        return 0;
    const wg_oid *head = history_reading_head_tree(r);
    if (head && !wg_streq(head->hex, tree->hex))
        wg_objects_prepare_diffs(r->objects, (wg_oid[]){*head, *tree}, 1);
    return compare_trees((comparison){r}, "", head, tree, NULL) ?: note_modelled(r, tree);
}

/* Finding the forks may take long, so it is done only for a merge that differs in something guarded. */
static int compare_with_parent(history_reading *r, const wg_oid *tree, const wg_commit *const *parents,
                               size_t count, const wg_commit *parent, history_change_list *out) {
    wg_auto(history_change_list) differing = {0};
    int result = compare_trees((comparison){r}, "", &parent->tree, tree, &differing);
    if (result < 0 || differing.count == 0)
        return result;
    wg_autofree wg_map *forks = wg_alloc(count * sizeof *forks);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = history_forks(r, &parent->id, &parents[i]->id, &forks[i]);
    wg_auto(history_change_list) own = {0};
    comparison c = {r, .parents = parents, .forks = forks, .parent_count = count};
    if (result == 0)
        result = compare_trees(c, "", &parent->tree, tree, &own);
    for (size_t i = 0; i < count; i++)
        wg_map_clear(&forks[i]);
    /* What only the first comparison can find, as it has added to the models: a file that promotes another.
     */
    for (size_t i = 0; i < differing.count; i++) {
        change *found = &differing.each[i];
        bool is_own = found->promotes;
        for (size_t k = 0; !is_own && k < own.count; k++)
            is_own = wg_streq(own.each[k].inner, found->inner);
        if (is_own) {
            *WG_APPEND(out->each, out->count) = *found;
            *found = (change){0};
        }
    }
    return result;
}

int history_changes_of_commit(history_reading *r, const wg_oid *tree, const wg_commit *const *parents,
                              size_t parent_count, history_change_list *out) {
    if (parent_count > MOST_PARENTS)
        return history_reading_fail(r, -EFBIG, "one of its commits has over %d parents", MOST_PARENTS);
    int result = 0;
    for (size_t i = 0; result == 0 && i < parent_count; i++)
        result = model_parent(r, &parents[i]->tree);
    if (result == 0 && parent_count < 2)
        result = compare_trees((comparison){r}, "", parent_count > 0 ? &parents[0]->tree : NULL, tree, out);
    for (size_t i = 0; result == 0 && parent_count >= 2 && i < parent_count; i++)
        result = compare_with_parent(r, tree, parents, parent_count, parents[i], out);
    return result ?: note_modelled(r, tree);
}

int history_changes_of_tree(history_reading *r, const char *folder, const wg_oid *tree,
                            history_change_list *out) {
    wg_version old;
    if (wg_objects_find(r->objects, history_reading_head_tree(r), folder, &old) < 0)
        old = (wg_version){0};
    return compare_trees((comparison){r}, folder, S_ISDIR(old.mode) ? &old.id : NULL, tree, out);
}

/* A tree has one version of a path, so the others are left for further rounds. */
static int compare_round(history_reading *r, history_differences *left, history_change_list *out) {
    wg_auto(history_differences) now = {0}, later = {0};
    wg_auto(wg_revision) revision;
    wg_revision_init(&revision, r->objects, r->names.tree);
    for (size_t i = 0; i < left->count; i++) {
        const difference *d = &left->each[i];
        wg_autofree char *path = wg_path_join(history_reading_worktree(r), d->inner);
        bool is_taken = wg_map_has(&revision.files, path);
        history_differences_add(is_taken ? &later : &now, d->inner, &d->old, &d->new);
        if (!is_taken && is_file(d->new.mode))
            wg_revision_put(&revision, path, d->new);
    }
    history_differences_clear(left);
    *left = later;
    later = (history_differences){0};
    int result = compare(&(comparison){r, &revision.tree, &now}, out);
    return revision.unreadable.count > 0
               ? history_reading_fail(r, -EIO, "the blob of %s is missing or corrupt",
                                      revision.unreadable.head[0]->key)
               : result;
}

int history_changes_of_files(history_reading *r, const history_differences *files, history_change_list *out) {
    wg_auto(history_differences) left = {0};
    for (size_t i = 0; i < files->count; i++)
        history_differences_add(&left, files->each[i].inner, &files->each[i].old, &files->each[i].new);
    int result = 0;
    for (int round = 0; result == 0 && left.count > 0; round++)
        result = round < MOST_VERSIONS
                     ? compare_round(r, &left, out)
                     : history_reading_fail(r, -EFBIG, "it has over %d versions of one path", MOST_VERSIONS);
    return result;
}
