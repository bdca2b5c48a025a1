/* Commit and tag objects, read as git reads them. */
#include "objects.h"
#include "wg/ancestry.h"

#define MOST_NESTED_TAGS 100
#define MOST_KEPT 200000
#define LEAST_IN_A_ROW 3
#define MOST_READ_AHEAD 64

/* Reads the line "KEY ID" and moves on past it. */
static bool take_id(const wg_objects *objects, const char **at, const char *key, wg_oid *id) {
    const char *value = wg_after(*at, key), *end = value ? wg_git_parse_id(value, id) : NULL;
    if (!end || *end != '\n' || (size_t)(end - value) != 2 * objects->id_size)
        return false;
    *at = end + 1;
    return true;
}

static int parse(wg_objects *objects, const char *at, wg_commit *commit) {
    wg_oid parent;
    bool has_tree = take_id(objects, &at, "tree ", &commit->tree);
    while (take_id(objects, &at, "parent ", &parent))
        *WG_APPEND(commit->parents, commit->parent_count) = parent;
    if (!has_tree || wg_after(at, "parent "))
        return objects_fail(objects, -EBADMSG, "commit %s is malformed", commit->id.hex);
    const char *committer = strstr(at, "\ncommitter "), *date = committer ? strchr(committer, '>') : NULL;
    commit->time = date ? WG_MAX(strtoll(date + 1, NULL, 10), 0) : 0;
    return 0;
}

static int read_commit(wg_objects *objects, const wg_oid *id, wg_commit *out) {
    *out = (wg_commit){.id = *id, .rank = SIZE_MAX};
    for (int depth = 0; depth < MOST_NESTED_TAGS; depth++) {
        wg_auto(wg_buf) text = {0};
        wg_object_type type;
        int r = wg_objects_read(objects, &out->id, WG_COMMIT_LIMIT, &type, &text);
        const char *at = wg_buf_str(&text);
        out->tree = out->id;
        if (r < 0 || type == WG_OBJECT_TREE)
            return r;
        if (type != WG_OBJECT_TAG)
            return type == WG_OBJECT_COMMIT ? parse(objects, at, out) : -ENOTDIR;
        if (!take_id(objects, &at, "object ", &out->id))
            break;
    }
    return objects_fail(objects, -EBADMSG, "tag %s is malformed", id->hex);
}

static void copy(const wg_commit *from, wg_commit *to) {
    *to = *from;
    to->parents = wg_realloc(NULL, from->parent_count + 1, sizeof *to->parents);
    for (size_t i = 0; i < from->parent_count; i++)
        to->parents[i] = from->parents[i];
}

static void keep(wg_objects *objects, const wg_oid *id, const wg_commit *commit) {
    if (objects->commits.count >= MOST_KEPT)
        wg_map_clear(&objects->commits);
    objects->commits.free_value = objects_commit_free;
    copy(commit, wg_map_put(&objects->commits, id->hex, wg_alloc(sizeof *commit))->value);
    objects->next_parent = commit->parent_count > 0 ? commit->parents[0] : (wg_oid){0};
}

/* A walk down a line of commits would wait for the helper once for each. Each is checked against its ID. */
static void read_ancestors(wg_objects *objects, size_t count) {
    wg_auto(wg_map) names = {0};
    for (size_t i = 0; i < count; i++) {
        wg_autofree char *name = wg_format(NEXT_PARENT "%03zu", i);
        wg_map_put(&names, name, NULL);
    }
    objects_ask_ahead(objects, &names);
    for (const wg_map_node *node = names.head[0]; node && objects->ahead.count > 0; node = node->next[0]) {
        wg_auto(wg_buf) text = {0};
        wg_object_info info;
        if (objects_ask(objects, node->key, WG_COMMIT_LIMIT, &info, &text) < 0 ||
            info.type != WG_OBJECT_COMMIT ||
            !wg_streq(wg_git_object_id("commit", &text, objects->id_size).hex, info.id.hex))
            continue;
        wg_auto(wg_commit) commit = {.id = info.id, .rank = SIZE_MAX};
        if (parse(objects, wg_buf_str(&text), &commit) == 0)
            keep(objects, &commit.id, &commit);
        objects->in_a_row++;
    }
}

int wg_commit_read(wg_objects *objects, const wg_oid *id, wg_commit *out) {
    const wg_commit *kept = wg_map_get(&objects->commits, id->hex);
    if (kept) {
        copy(kept, out);
        return 0;
    }
    objects->in_a_row = wg_streq(id->hex, objects->next_parent.hex) ? objects->in_a_row + 1 : 0;
    int r = read_commit(objects, id, out);
    if (r < 0)
        return r;
    keep(objects, id, out);
    if (!objects->git && objects->in_a_row >= LEAST_IN_A_ROW && out->parent_count > 0 &&
        !wg_map_has(&objects->commits, out->parents[0].hex))
        read_ancestors(objects, WG_MIN(2 * objects->in_a_row, MOST_READ_AHEAD));
    return 0;
}

void objects_commit_free(void *commit) {
    wg_commit_clear(commit);
    free(commit);
}

void wg_commit_clear(wg_commit *commit) {
    free(wg_take(commit->parents));
}

static char *text_after(const char *text, const char *start, const char *ends) {
    const char *found = strstr(text, start);
    found = found ? found + strlen(start) : "";
    size_t length = strcspn(found, ends);
    return wg_strndup(found, length - (length > 0 && found[length - 1] == ' '));
}

int wg_commit_describe(wg_objects *objects, const wg_oid *id, char **subject, char **author) {
    wg_auto(wg_buf) text = {0};
    wg_object_type type;
    int r = wg_objects_read(objects, id, WG_COMMIT_LIMIT, &type, &text);
    if (subject)
        *subject = text_after(wg_buf_str(&text), "\n\n", "\n");
    if (author)
        *author = text_after(wg_buf_str(&text), "\nauthor ", "<\n");
    return r;
}
