/* Finds the commits that some IDs newly reach, and which of them wait.
 *
 * Telling what is new can cost a look at every ref of the host's. So the search is made up to four times,
 * each with more of them, and the first that finds all to be clean ends it. An ordinary commit needs only the
 * first. */
#include "history.h"
#include "wg/gitnames.h"
#include "wg/pointer.h"

#define MOST_COMMITS 500000
#define MOST_SECONDS 120
#define MOST_REMEMBERED 200000
#define PREPARED 100 /* commits at a time */
#define MOST_NESTING 8
#define MOST_NEAR_TIPS 4
#define MOST_COUNTED 20

enum {
    RANK_CLEAN,
    RANK_NEW,
};

typedef enum effort {
    PARENTS_ONLY, /* stops at HEAD, at the file's former IDs, and at what has passed before */
    EXACT_TIPS,   /* stops at all the host's names too */
    NEAR_TIPS,    /* also knows what lies behind HEAD, the former IDs, and the names that it meets */
    ALL_TIPS,     /* knows all that lies behind any of them */
} effort;

typedef struct search {
    history_reading *reading;
    const wg_map *ids, *known;
    wg_map tips; /* of the host's names */
    wg_ancestry ancestry;
    wg_commit **new;
    size_t count;
} search;

static void end_attempt(search *s) {
    wg_ancestry_clear(&s->ancestry);
    free(wg_take(s->new));
    s->count = 0;
}

static void search_clear(search *s) {
    end_attempt(s);
    wg_map_clear(&s->tips);
}

static bool is_known(void *data, const wg_oid *id) {
    const search *s = data;
    return wg_streq(id->hex, s->reading->head.id.hex) || wg_map_has(s->known, id->hex) ||
           wg_map_has(&s->reading->repository->clean, id->hex) || wg_map_has(&s->tips, id->hex);
}

static void add_tip(void *tips, const char *name, const char *id, bool packed) {
    (void)name, (void)packed;
    wg_map_put(tips, id, NULL);
}

/* A name that cannot be read only makes more commits count as new. */
static void list_tips(search *s) {
    static const struct {
        const char *file;
        wg_gitfile kind;
    } others[] = {{"ORIG_HEAD", WG_GITFILE_REF},
                  {"FETCH_HEAD", WG_GITFILE_REF},
                  {"MERGE_HEAD", WG_GITFILE_REF},
                  {"logs/HEAD", WG_GITFILE_REFLOG}};
    const history_reading *r = s->reading;
    wg_git_each_ref(&r->names, add_tip, &s->tips);
    wg_git_each_logged_id(&r->names, add_tip, &s->tips);
    history_list_fetched(r->history, &r->names, &s->tips);
    for (size_t i = 0; i < WG_COUNT(others); i++) {
        wg_auto(wg_buf) text = {0};
        if (wg_git_read(r->names.tree, r->names.gitdir, others[i].file, CONTENT_LIMIT, &text) == 0)
            wg_git_names(others[i].kind, others[i].file, &text, &s->tips, NULL);
    }
    wg_auto(wg_repository) top = {0};
    wg_autofree char *gitdir = r->repository->is_copy ? wg_pointer_follow(r->names.tree, ".git") : NULL;
    if (gitdir && wg_repository_open(r->names.tree, gitdir, &top, NULL) == 0)
        wg_git_each_ref(&top, add_tip, &s->tips);
}

static void add_all(search *s, const wg_map *ids, size_t rank, size_t most) {
    size_t added = 0;
    WG_MAP_EACH(node, ids) {
        wg_oid id;
        if (wg_git_parse_id(node->key, &id) && added++ < most && (rank == RANK_CLEAN || !is_known(s, &id)))
            wg_ancestry_add(&s->ancestry, &id, rank);
    }
}

static int find_new(search *s, effort how) {
    static const size_t budgets[] = {
        [PARENTS_ONLY] = 8, [EXACT_TIPS] = 300, [NEAR_TIPS] = 5000, [ALL_TIPS] = MOST_COMMITS};
    history_reading *r = s->reading;
    end_attempt(s);
    s->ancestry = (wg_ancestry){r->objects, RANK_NEW, &r->repository->shallow, is_known, s, how < NEAR_TIPS};
    if (how == EXACT_TIPS)
        list_tips(s);
    if (how >= NEAR_TIPS) {
        add_all(s, s->known, RANK_CLEAN, how == ALL_TIPS ? SIZE_MAX : MOST_NEAR_TIPS);
        add_all(s, &s->tips, RANK_CLEAN, how == ALL_TIPS ? SIZE_MAX : 0);
        if (*r->head.id.hex)
            wg_ancestry_add(&s->ancestry, &r->head.id, RANK_CLEAN);
    }
    add_all(s, s->ids, RANK_NEW, SIZE_MAX);
    if (wg_ancestry_walk(&s->ancestry, budgets[how] + s->ancestry.commits.count) < 0)
        return history_reading_fail(r, -EFBIG, "it leads to more than %d commits", MOST_COMMITS);
    s->count = wg_ancestry_list(&s->ancestry, &s->new);
    return 0;
}

/* Returns whether the commit waits in that gitdir; -ENOENT if the gitdir lacks it. */
static int judge_in_submodule(history_reading *r, const char *gitdir, const change *c) {
    wg_auto(history_reading) inner;
    wg_auto(wg_map) ids = {0}, held = {0};
    wg_object_info info;
    wg_map_put(&ids, c->version.id.hex, NULL);
    int result = history_reading_begin(&inner, r->history, gitdir);
    inner.answer = r->answer;
    inner.depth = r->depth + 1;
    if (result == 0 && (result = history_reading_check(
                            &inner, wg_objects_info(inner.objects, c->version.id.hex, &info))) == 0)
        result = history_judge_commits(&inner, &ids, &(wg_map){0}, &held);
    return result < 0
               ? history_reading_fail(r, result, "in the submodule %s, %.800s", c->inner, inner.error.message)
               : held.count > 0;
}

/* `git submodule update` checks out the commit if the submodule's gitdir has it. Where none is checked out,
 * the name in .gitmodules decides which gitdir that is, so all of them count. */
static int judge_gitlink(history_reading *r, const change *c) {
    if (r->depth >= MOST_NESTING)
        return history_reading_fail(r, -ELOOP, "its submodules are nested over %d deep", MOST_NESTING);
    wg_autofree char *dot_git = wg_format("%s%s%s/.git", history_reading_worktree(r),
                                          *history_reading_worktree(r) ? "/" : "", c->inner);
    wg_autofree char *gitdir =
        wg_tree_type(r->names.tree, dot_git) ? wg_pointer_follow(r->names.tree, dot_git) : NULL;
    if (gitdir)
        return judge_in_submodule(r, gitdir, c);
    int waits = 0;
    WG_STRV_EACH(module, &r->repository->modules) {
        int result = judge_in_submodule(r, module, c);
        if (result < 0 && result != -ENOENT)
            return result;
        waits = waits || result > 0;
    }
    return waits;
}

int history_judge_changes(history_reading *r, const history_change_list *list, const wg_oid *commit) {
    int waits = 0;
    for (size_t i = 0; i < 2 * list->count; i++) {
        const change *c = &list->each[i < list->count ? i : i - list->count];
        if (c->is_plain_on_host != (i >= list->count)) /* those come last: see history_trust_or_carry() */
            continue;
        int result = c->version.mode == WG_GITLINK ? judge_gitlink(r, c) : 0;
        if (result < 0)
            return result;
        if (result > 0)
            wg_strv_add_unique(&r->answer->gitlinks, c->inner);
        waits |= result | (c->rule && !history_trust_or_carry(r, c, commit));
    }
    return waits;
}

/* A parent that the host has and that cannot be read counts as empty. */
static int list_changes(search *s, const wg_commit *commit, history_change_list *out) {
    if (wg_streq(commit->id.hex, commit->tree.hex))
        return history_changes_of_tree(s->reading, "", &commit->tree, out);
    wg_autofree const wg_commit **parents = NULL;
    size_t count = 0;
    for (size_t i = 0; i < commit->parent_count; i++) {
        const wg_commit *parent = wg_ancestry_parent(&s->ancestry, commit, i);
        if (parent && !parent->unreadable)
            *WG_APPEND(parents, count) = parent;
    }
    return history_changes_of_commit(s->reading, &commit->tree, parents, count, out);
}

static int judge_commit(search *s, const wg_commit *commit) {
    history_reading *r = s->reading;
    wg_map *remembered = &r->repository->changes;
    if (commit->unreadable)
        return history_reading_fail(r, -EIO, "object %s is missing or corrupt", commit->id.hex);
    const history_change_list *known = wg_map_get(remembered, commit->id.hex);
    if (known)
        return history_judge_changes(r, known, &commit->id);
    wg_auto(history_change_list) found = {0};
    int result = list_changes(s, commit, &found);
    if (result == 0)
        result = history_judge_changes(r, &found, &commit->id);
    if (result >= 0 && remembered->count < MOST_REMEMBERED && !wg_streq(commit->id.hex, commit->tree.hex) &&
        !wg_map_has(remembered, commit->id.hex)) {
        wg_map_put(remembered, commit->id.hex, memcpy(wg_alloc(sizeof found), &found, sizeof found));
        found = (history_change_list){0};
    }
    return result;
}

static void prepare_from(search *s, size_t first) {
    wg_oid trees[2 * PREPARED] = {0};
    size_t count = 0;
    for (size_t i = first; i < WG_MIN(first + PREPARED, s->count); i++) {
        const wg_commit *commit = s->new[i], *parent = wg_ancestry_parent(&s->ancestry, commit, 0);
        if (!parent || parent->unreadable || wg_map_has(&s->reading->repository->changes, commit->id.hex))
            continue;
        trees[2 * count] = parent->tree;
        trees[2 * count++ + 1] = commit->tree;
    }
    wg_objects_prepare_diffs(s->reading->objects, trees, count);
}

/* The bases with which the host would merge any of the new commits. */
static int find_renames(search *s, history_renames *renames) {
    history_reading *r = s->reading;
    wg_auto(wg_map) seen = {0}, trees = {0};
    int result = 0;
    for (size_t i = s->count; *r->head.id.hex && i-- > 0;) {
        const wg_commit *commit = s->new[i];
        bool is_tip = !wg_map_has(&seen, commit->id.hex); /* its search covers all beneath it */
        for (size_t p = 0; result == 0 && p < commit->parent_count; p++) {
            const wg_oid *parent = &commit->parents[p];
            if (is_tip && !wg_streq(parent->hex, r->head.id.hex) && !wg_map_has(&seen, parent->hex))
                result = history_forks(r, &r->head.id, parent, &trees);
            wg_map_put(&seen, parent->hex, NULL);
        }
    }
    WG_MAP_EACH(node, &trees) {
        wg_oid tree;
        if (result == 0 && wg_git_parse_id(node->key, &tree))
            result = history_renames_add_base(r, renames, &tree);
    }
    return result;
}

/* For a commit that builds on HEAD, the host's merge follows no rename. */
static int judge_renamed(search *s, const history_renames *renames, const wg_commit *commit) {
    history_reading *r = s->reading;
    const wg_commit *parent = wg_ancestry_parent(&s->ancestry, commit, 0);
    for (size_t i = 0; i < commit->parent_count; i++)
        if (wg_streq(commit->parents[i].hex, r->head.id.hex))
            return 0;
    if (!parent || parent->unreadable)
        return 0;
    wg_auto(history_change_list) found = {0};
    int result = history_renames_follow(r, renames, &parent->tree, &commit->tree, &found);
    return result < 0 ? result : history_judge_changes(r, &found, &commit->id);
}

/* Adds those that wait to `waiting`, each also to the answer. */
static int judge_new(search *s, wg_map *waiting) {
    history_reading *r = s->reading;
    int64_t deadline = wg_now_ms() + (int64_t)MOST_SECONDS * 1000;
    wg_auto(history_renames) renames = {0};
    int result = find_renames(s, &renames);
    if (result < 0)
        return result;
    for (size_t i = 0; i < s->count; i++) {
        const wg_commit *commit = s->new[i];
        if (i % PREPARED == 0)
            prepare_from(s, i);
        int waits = wg_now_ms() < deadline
                        ? judge_commit(s, commit)
                        : history_reading_fail(r, -ETIMEDOUT, "reading its commits took over %d seconds",
                                               MOST_SECONDS);
        result = waits < 0 ? waits : judge_renamed(s, &renames, commit);
        if (result < 0)
            return result;
        waits |= result;
        for (size_t p = 0; p < commit->parent_count; p++)
            waits |= wg_map_has(waiting, commit->parents[p].hex);
        if (waits) {
            wg_map_put(waiting, commit->id.hex, NULL);
            *WG_APPEND(r->answer->commits, r->answer->commit_count) =
                (wg_waiting_commit){wg_strdup(r->names.common), commit->id};
        }
    }
    return 0;
}

static void remember_clean(search *s) {
    wg_history *history = s->reading->history;
    wg_map *clean = &s->reading->repository->clean;
    pthread_mutex_lock(&history->memory);
    if (clean->count > MOST_REMEMBERED)
        wg_map_clear(clean);
    WG_MAP_EACH(node, &s->ancestry.commits) {
        const wg_commit *commit = node->value;
        if (clean->count <= MOST_REMEMBERED && !commit->unreadable &&
            !wg_streq(commit->id.hex, commit->tree.hex))
            wg_map_put(clean, node->key, NULL);
    }
    pthread_mutex_unlock(&history->memory);
}

/* What a search with few tips finds may yet be the host's own, so it goes into an answer that is dropped. */
static bool is_clean_with(search *s, effort how) {
    history_reading *r = s->reading;
    wg_answer *real = r->answer;
    wg_autoptr(wg_answer) trial = history_answer_new();
    r->answer = trial;
    wg_auto(wg_map) waiting = {0};
    bool is_clean = find_new(s, how) == 0 && judge_new(s, &waiting) == 0 && waiting.count == 0;
    r->answer = real;
    return is_clean;
}

/* Only a ref keeps a commit from `git gc`. What has passed before, or is in ORIG_HEAD, may be gone after the
 * next. */
static void keep(history_reading *r, const wg_map *ids) {
    wg_auto(search) s = {r, ids};
    if (r->history->setup.refuses)
        return;
    s.ancestry = (wg_ancestry){r->objects, RANK_NEW, &r->repository->shallow};
    wg_git_each_ref(&r->names, add_tip, &s.tips);
    add_all(&s, &s.tips, RANK_CLEAN, SIZE_MAX);
    wg_auto(wg_map) tags = {0};
    WG_MAP_EACH(node, ids) {
        wg_oid id;
        const wg_commit *commit =
            wg_git_parse_id(node->key, &id) ? wg_ancestry_add(&s.ancestry, &id, RANK_NEW) : NULL;
        if (!commit || !wg_streq(commit->id.hex, node->key))
            wg_map_put(&tags, node->key, NULL);
    }
    wg_ancestry_walk(&s.ancestry, MOST_COMMITS);
    s.count = wg_ancestry_list(&s.ancestry, &s.new);
    history_keep_objects(r, s.new, s.count, &tags);
}

static size_t count_waiting(const search *s, const wg_commit *tip, const wg_map *waiting) {
    wg_auto(wg_map) reached = {0};
    size_t count = 0;
    wg_map_put(&reached, tip->id.hex, NULL);
    for (size_t i = s->count; i-- > 0;) {
        const wg_commit *commit = s->new[i];
        if (!wg_map_has(&reached, commit->id.hex) || !wg_map_has(waiting, commit->id.hex))
            continue;
        count++;
        for (size_t p = 0; p < commit->parent_count; p++)
            wg_map_put(&reached, commit->parents[p].hex, NULL);
    }
    return count;
}

int history_judge_commits(history_reading *r, const wg_map *ids, const wg_map *known, wg_map *held) {
    wg_auto(search) s = {r, ids, known};
    wg_auto(wg_map) waiting = {0};
    int result = 0;
    if (!is_clean_with(&s, PARENTS_ONLY) && !is_clean_with(&s, EXACT_TIPS) && !is_clean_with(&s, NEAR_TIPS) &&
        (result = find_new(&s, ALL_TIPS)) == 0)
        result = judge_new(&s, &waiting);
    if (result == 0 && waiting.count == 0) {
        if (!r->rests_on_new_edges)
            remember_clean(&s);
        return 0;
    }
    keep(r, ids);
    WG_MAP_EACH(node, ids) {
        wg_oid id;
        wg_git_parse_id(node->key, &id);
        const wg_commit *commit = is_known(&s, &id) ? NULL : wg_ancestry_add(&s.ancestry, &id, RANK_NEW);
        if (commit && (result < 0 || wg_map_has(&waiting, commit->id.hex)))
            wg_map_put(held, node->key, NULL);
        if (commit && result == 0 && held == &r->answer->held && r->answer->counts.count < MOST_COUNTED)
            *(size_t *)wg_map_emplace(&r->answer->counts, node->key, sizeof(size_t))->value =
                count_waiting(&s, commit, &waiting);
    }
    return result;
}
