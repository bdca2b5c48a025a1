/* Hands each tip's rank down to its ancestors, newest commit first. */
#include "wg/ancestry.h"

#include <inttypes.h>
#include <limits.h>

#include "objects.h"

static wg_commit *load(wg_ancestry *ancestry, const wg_oid *id) {
    wg_commit *commit = wg_map_get(&ancestry->commits, id->hex);
    if (commit)
        return commit;
    wg_auto(wg_commit) read;
    int r = wg_commit_read(ancestry->objects, id, &read);
    if ((commit = wg_map_get(&ancestry->commits, read.id.hex)) || r == -ENOTDIR)
        return commit;
    read.unreadable = r < 0;
    if (r < 0 || (ancestry->shallow && wg_map_has(ancestry->shallow, read.id.hex)))
        read.parent_count = 0;
    commit = memcpy(wg_alloc(sizeof read), &read, sizeof read);
    read.parents = NULL;
    ancestry->commits.free_value = objects_commit_free;
    wg_map_put(&ancestry->commits, commit->id.hex, commit);
    return commit;
}

/* Among commits of one second the lowest rank goes first, so that few are visited twice. */
static char *queue_key(const wg_commit *commit) {
    return wg_format("%016" PRIx64 "%016zx%s", (uint64_t)(INT64_MAX - commit->time), commit->rank,
                     commit->id.hex);
}

wg_commit *wg_ancestry_add(wg_ancestry *ancestry, const wg_oid *id, size_t rank) {
    wg_commit *commit = load(ancestry, id);
    bool is_known = commit && ancestry->is_known && ancestry->is_known(ancestry->data, &commit->id);
    if (is_known)
        rank = 0;
    if (!commit || commit->rank <= rank)
        return commit;
    wg_autofree char *old_key = commit->rank == SIZE_MAX ? NULL : queue_key(commit);
    if (old_key && wg_map_remove(&ancestry->queue, old_key))
        ancestry->waiting -= commit->rank >= ancestry->least;
    commit->rank = rank;
    if (commit->parent_count > 0 && !(is_known && ancestry->stops)) {
        wg_autofree char *key = queue_key(commit);
        wg_map_put(&ancestry->queue, key, commit);
        ancestry->waiting += rank >= ancestry->least;
    }
    if (rank >= ancestry->least && !commit->unreadable)
        ancestry->reach = WG_MAX(ancestry->reach, INT64_MAX - commit->time);
    return commit;
}

int wg_ancestry_walk(wg_ancestry *ancestry, size_t most) {
    while (ancestry->queue.count > 0) {
        if (ancestry->commits.count > most)
            return -EFBIG;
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
    return 0;
}

wg_commit *wg_ancestry_parent(const wg_ancestry *ancestry, const wg_commit *commit, size_t which) {
    return which < commit->parent_count ? wg_map_get(&ancestry->commits, commit->parents[which].hex) : NULL;
}

void wg_ancestry_clear(wg_ancestry *ancestry) {
    wg_map_clear(&ancestry->queue);
    wg_map_clear(&ancestry->commits);
}

typedef struct step {
    wg_commit *commit;
    size_t next_parent;
} step;

/* Dates may be wrong, so this goes by parents. A history is too long for recursion. */
size_t wg_ancestry_list(const wg_ancestry *ancestry, wg_commit ***oldest_first) {
    wg_auto(wg_map) seen = {0};
    wg_autofree step *stack = wg_realloc(NULL, ancestry->commits.count + 1, sizeof *stack);
    size_t count = 0, depth = 0;
    WG_MAP_EACH(node, &ancestry->commits) {
        for (wg_commit *next = node->value; next || depth > 0;) {
            if (next && next->rank >= ancestry->least && !wg_map_has(&seen, next->id.hex)) {
                wg_map_put(&seen, next->id.hex, NULL);
                stack[depth++] = (step){next};
            }
            next = NULL;
            step *top = depth > 0 ? &stack[depth - 1] : NULL;
            if (top && top->next_parent < top->commit->parent_count)
                next = wg_ancestry_parent(ancestry, top->commit, top->next_parent++);
            else if (top)
                *WG_APPEND(*oldest_first, count) = stack[--depth].commit;
        }
    }
    return count;
}

static void add_each(wg_ancestry *ancestry, const wg_strv *ids, size_t rank) {
    WG_STRV_EACH(text, ids) {
        wg_oid id;
        if (wg_git_parse_id(text, &id) && !wg_oid_is_null(&id))
            wg_ancestry_add(ancestry, &id, rank);
    }
}

int wg_commits_between(wg_objects *objects, const wg_strv *tips, const wg_strv *left_out, size_t limit,
                       wg_commit_fn visit, void *data) {
    wg_auto(wg_ancestry) ancestry = {objects, .least = 1};
    wg_autofree wg_commit **commits = NULL;
    add_each(&ancestry, left_out, 0);
    add_each(&ancestry, tips, 1);
    int r = wg_ancestry_walk(&ancestry, INT_MAX);
    size_t count = wg_ancestry_list(&ancestry, &commits);
    for (size_t i = 0; r == 0 && i < WG_MIN(count, limit); i++) {
        const wg_oid *id = &commits[count - 1 - i]->id;
        wg_autofree char *subject = NULL;
        if ((r = wg_commit_describe(objects, id, &subject, NULL)) == 0)
            visit(data, id->hex, subject);
    }
    return r < 0 ? r : (int)count;
}
