/* Hands each tip's rank down to its ancestors, newest commit first. */
#include <inttypes.h>

#include "wg/revision.h"

#define MOST_NESTED_TAGS 100

static void free_commit(void *value) {
    wg_commit *commit = value;
    free(commit->parents);
    free(commit);
}

static void fill(wg_commit *commit, const git_commit *object) {
    commit->tree = *git_commit_tree_id(object);
    commit->time = WG_MAX(git_commit_time(object), 0);
    for (unsigned i = 0; i < git_commit_parentcount(object); i++)
        *WG_APPEND(commit->parents, commit->parent_count) = *git_commit_parent_id(object, i);
}

/* The object behind any tags, with its ID in `id`; or NULL if one is missing or corrupt. */
static git_object *peel(const wg_objects *objects, git_oid *id) {
    for (int depth = 0; depth < MOST_NESTED_TAGS; depth++) {
        git_object *object;
        if (git_object_lookup(&object, objects->repository, id, GIT_OBJECT_ANY) < 0)
            return NULL;
        if (git_object_type(object) != GIT_OBJECT_TAG)
            return object;
        *id = *git_tag_target_id((git_tag *)object);
        git_object_free(object);
    }
    return NULL;
}

static wg_commit *load(wg_ancestry *ancestry, git_oid id) {
    wg_commit *commit = wg_map_get(&ancestry->commits, git_oid_tostr_s(&id));
    if (commit)
        return commit;
    git_object *object = peel(ancestry->objects, &id);
    git_object_t type = object ? git_object_type(object) : GIT_OBJECT_INVALID;
    commit = wg_map_get(&ancestry->commits, git_oid_tostr_s(&id));
    if (!commit && type != GIT_OBJECT_BLOB) {
        commit = wg_alloc(sizeof *commit);
        *commit = (wg_commit){.id = id, .tree = id, .rank = SIZE_MAX, .unreadable = !object};
        if (type == GIT_OBJECT_COMMIT)
            fill(commit, (git_commit *)object);
        ancestry->commits.free_value = free_commit;
        wg_map_put(&ancestry->commits, git_oid_tostr_s(&id), commit);
    }
    git_object_free(object);
    return commit;
}

/* Among commits of one second the lowest rank goes first, so that few are visited twice. */
static char *queue_key(const wg_commit *commit) {
    return wg_format("%016" PRIx64 "%016zx%s", (uint64_t)(INT64_MAX - commit->time), commit->rank,
                     git_oid_tostr_s(&commit->id));
}

wg_commit *wg_ancestry_add(wg_ancestry *ancestry, const git_oid *id, size_t rank) {
    wg_commit *commit = load(ancestry, *id);
    if (!commit || commit->rank <= rank)
        return commit;
    wg_autofree char *old_key = queue_key(commit);
    if (wg_map_remove(&ancestry->queue, old_key))
        ancestry->waiting -= commit->rank >= ancestry->least;
    commit->rank = rank;
    if (commit->parent_count > 0) {
        wg_autofree char *key = queue_key(commit);
        wg_map_put(&ancestry->queue, key, commit);
        ancestry->waiting += rank >= ancestry->least;
    }
    if (rank >= ancestry->least && !commit->unreadable)
        ancestry->reach = WG_MAX(ancestry->reach, INT64_MAX - commit->time);
    return commit;
}

void wg_ancestry_walk(wg_ancestry *ancestry) {
    while (ancestry->queue.count > 0) {
        const wg_map_node *newest = ancestry->queue.head[0];
        const wg_commit *commit = newest->value;
        /* What is older than every commit of interest cannot lead to one. */
        if (ancestry->waiting == 0 && INT64_MAX - commit->time > ancestry->reach)
            break;
        wg_autofree char *key = wg_strdup(newest->key);
        wg_map_remove(&ancestry->queue, key);
        ancestry->waiting -= commit->rank >= ancestry->least;
        for (size_t i = 0; i < commit->parent_count; i++)
            wg_ancestry_add(ancestry, &commit->parents[i], commit->rank);
    }
}

wg_commit *wg_ancestry_parent(const wg_ancestry *ancestry, const wg_commit *commit, size_t which) {
    return which < commit->parent_count
               ? wg_map_get(&ancestry->commits, git_oid_tostr_s(&commit->parents[which]))
               : NULL;
}

void wg_ancestry_clear(wg_ancestry *ancestry) {
    wg_map_clear(&ancestry->queue);
    wg_map_clear(&ancestry->commits);
}
