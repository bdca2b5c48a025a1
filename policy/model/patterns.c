/* References with a star in them. A pattern is kept as a pattern: it guards what matches it, present or not,
 * and its trust source is read again only for a match, or for a symlink on the way to one. */
#include "internal.h"
#include "wg/manifest.h"
#include "wg/text.h"

const char *patterns_next_part(const char *path) {
    const char *end = strchrnul(path, '/');
    return end + (*end == '/');
}

bool patterns_part_matches(const char *pattern, const char *path) {
    wg_autofree char *name = wg_strndup(path, strcspn(path, "/"));
    if (wg_after(pattern, WG_ANY_PROJECT) && wg_streq(name, WG_NODE_MODULES))
        return false;
    return (*name != '.' || *pattern == '.') && wg_text_matches_one(name, pattern, strcspn(pattern, "/"));
}

/* Moves both past their leading parts until one ends. Returns false if they differ before that. */
static bool match_parts(const char **pattern, const char **path) {
    for (; **pattern && **path; *pattern = patterns_next_part(*pattern), *path = patterns_next_part(*path))
        if (!patterns_part_matches(*pattern, *path))
            return false;
    return true;
}

/* Gets what match_parts() leaves of a pattern and a path. */
typedef bool accept_fn(void *data, const char *pattern, const char *path);

/* As match_parts(), for each number of names that WG_ANY_PROJECTS may stand for, until one is accepted. */
static bool match_any_way(const char *pattern, const char *path, accept_fn *accept, void *data) {
    for (; *pattern && *path && !wg_path_within(pattern, WG_ANY_PROJECTS);
         pattern = patterns_next_part(pattern), path = patterns_next_part(path))
        if (!patterns_part_matches(pattern, path))
            return false;
    for (; *pattern && *path; path = patterns_next_part(path)) {
        const char *left = pattern, *rest = path;
        if (!patterns_part_matches(pattern, path))
            return false;
        if (match_parts(&left, &rest) && accept(data, left, rest))
            return true;
    }
    return accept(data, pattern, path);
}

static bool is_whole(void *data, const char *pattern, const char *path) {
    (void)data;
    return !*pattern && !*path;
}

bool patterns_match(const char *pattern, const char *path) {
    return match_any_way(pattern, path, is_whole, NULL);
}

/* The length of the leading `count` parts of `path`. */
static size_t length_of_parts(const char *path, size_t count) {
    const char *end = path;
    for (; count > 0 && *end; count--)
        end = strchrnul(end + 1, '/');
    return (size_t)(end - path);
}

static size_t count_parts(const char *path, const char *end) {
    size_t count = 0;
    for (; path < end; path = patterns_next_part(path))
        count++;
    return count;
}

typedef struct cover {
    bool wants_folder;
    mode_t type;
    const char *rest; /* of the path, beneath the match */
} cover;

static bool is_cover(void *data, const char *pattern, const char *rest) {
    cover *c = data;
    bool is_folder = *rest || S_ISDIR(c->type);
    c->rest = rest;
    return !*pattern && (is_folder == c->wants_folder || (!*rest && S_ISLNK(c->type)));
}

size_t wg_trusted_covers(const wg_trusted *trusted, const char *path, mode_t type) {
    if (!trusted->pattern)
        return trusted->role == WG_ROLE_TOOL ? strlen(path) : 0;
    wg_autofree char *key = wg_path_folded(path), *folder = wg_path_folded(trusted->path);
    wg_autofree char *folded = wg_path_folded(trusted->pattern);
    const char *inner = wg_path_within(key, folder);
    cover c = {wg_ends_with(folded, "/"), type};
    if (!inner || !match_any_way(folded, inner, is_cover, &c))
        return 0;
    return length_of_parts(path, count_parts(key, c.rest));
}

/* Calls `visit` for each folder above `path`, outermost first, for as long as `index` has keys within it. */
static void each_indexed_folder(const wg_map *index, const char *path,
                                void (*visit)(void *data, const char *folder), void *data) {
    for (const char *end = path; *end; end = strchrnul(end + 1, '/')) {
        wg_autofree char *folder = wg_strndup(path, (size_t)(end - path));
        if (!wg_map_within(wg_map_seek(index, folder), folder))
            return;
        visit(data, folder);
    }
}

typedef struct cover_search {
    const wg_model *model;
    const char *path;
    mode_t type;
    void (*visit)(void *data, size_t length, const wg_trusted *trusted);
    void *data;
} cover_search;

static void visit_covering(void *data, const char *folder) {
    const cover_search *s = data;
    const pointers *trusted_paths = wg_map_get(&s->model->patterns, folder);
    for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++) {
        size_t length = wg_trusted_covers(trusted_paths->items[i], s->path, s->type);
        if (length > 0)
            s->visit(s->data, length, trusted_paths->items[i]);
    }
}

void patterns_each_covering(const wg_model *model, const char *path, mode_t type,
                            void (*visit)(void *data, size_t length, const wg_trusted *trusted), void *data) {
    for (; model; model = model->base) {
        wg_autofree char *key = model->patterns.count > 0 ? wg_path_folded(path) : NULL;
        if (key)
            each_indexed_folder(&model->patterns, key, visit_covering,
                                &(cover_search){model, path, type, visit, data});
    }
}

typedef struct candidates {
    const char *pattern;
    size_t *tried;
    wg_map found; /* name -> mode_t */
} candidates;

static void candidates_clear(candidates *c) {
    wg_map_clear(&c->found);
}

static int add_candidate(void *data, const char *name, mode_t type) {
    candidates *c = data;
    if (S_ISREG(type) && wg_path_within(c->pattern, WG_ANY_PROJECTS)) /* a whole tree of source may be here */
        return 0;
    if (patterns_part_matches(c->pattern, name))
        *(mode_t *)wg_map_emplace(&c->found, name, sizeof type)->value = type;
    return ++*c->tried > PATTERNS_MOST_TRIED ? -E2BIG : 0;
}

static int find_candidates(wg_tree *tree, const char *folder, candidates *c) {
    wg_autofree char *name = wg_strndup(c->pattern, strcspn(c->pattern, "/"));
    if (strchr(name, '*'))
        return wg_tree_list(tree, folder, add_candidate, c);
    wg_autofree char *path = wg_path_join(folder, name);
    int type = wg_streq(name, "..") ? 0 : wg_tree_type(tree, path);
    if (type > 0)
        return add_candidate(c, name, (mode_t)type);
    return ++*c->tried > PATTERNS_MOST_TRIED ? -E2BIG : type == -EACCES ? 0 : type;
}

int patterns_expand(const pattern_expansion *e, const char *folder, const char *pattern) {
    wg_auto(candidates) c = {pattern, e->tried};
    int failure = find_candidates(e->tree, folder, &c);
    const char *rest = patterns_next_part(pattern);
    WG_MAP_EACH(node, &c.found) {
        mode_t type = *(const mode_t *)node->value;
        wg_autofree char *path = wg_path_join(folder, node->key);
        int r = !*rest || S_ISLNK(type) ? e->visit(e->data, path, rest)
                : S_ISDIR(type)         ? patterns_expand(e, path, rest)
                                        : 0;
        if (r <= 0 && r != -E2BIG && S_ISDIR(type) && wg_path_within(pattern, WG_ANY_PROJECTS))
            r = patterns_expand(e, path, pattern) ?: r;
        if (r > 0 || r == -E2BIG)
            return r;
        failure = failure ?: r;
    }
    return failure;
}

typedef struct reader_search {
    const wg_model *model;
    const char *path;
    mode_t type;
    wg_tree *tree;
    wg_strv *trust_source_paths;
} reader_search;

static int stop_at_first(void *data, const char *path, const char *rest) {
    (void)data, (void)path, (void)rest;
    return 1;
}

/* Whether what now stands at a path on the way to a pattern's matches may bring one. */
static bool may_bring_match(const reader_search *s, const char *rest) {
    if (!s->tree)
        return S_ISLNK(s->type);
    int type = wg_tree_type(s->tree, s->path);
    if (type != S_IFDIR)
        return type < 0 || type == S_IFLNK;
    size_t tried = 0;
    return patterns_expand(&(pattern_expansion){s->tree, &tried, stop_at_first}, s->path, rest) != 0;
}

static bool is_on_the_way(void *data, const char *pattern, const char *rest) {
    return !*rest && (!*pattern || may_bring_match(data, pattern));
}

static void add_pattern_readers(void *data, const char *folder) {
    const reader_search *s = data;
    wg_autofree char *head = wg_path_join(folder, LISTING);
    WG_MAP_EACH_WITHIN(node, &s->model->pattern_readers, head) {
        const char *pattern = wg_path_within(node->key, head), *rest = wg_path_within(s->path, folder);
        if (match_any_way(pattern, rest, is_on_the_way, data))
            add_readers(node->value, s->trust_source_paths);
    }
}

static void search_readers(reader_search *s) {
    if (s->model->pattern_readers.count > 0 && !is_outside(s->path))
        each_indexed_folder(&s->model->pattern_readers, s->path, add_pattern_readers, s);
}

void patterns_readers(const wg_model *model, const char *path, mode_t type, wg_strv *trust_source_paths) {
    search_readers(&(reader_search){model, path, type, NULL, trust_source_paths});
}

void patterns_readers_within(const wg_model *model, const char *path, wg_strv *trust_source_paths) {
    search_readers(&(reader_search){model, path, 0, model->tree, trust_source_paths});
}

char *patterns_bind(const char *pattern, const char *target, const char *match) {
    wg_autofree char *normal = wg_path_normalize(match), *wanted = wg_path_normalize(target);
    const char *beneath = strstr(pattern, WG_ANY_PROJECTS) ? wg_path_within(wanted, pattern) : NULL;
    if (beneath && !is_outside(normal)) {
        for (; *beneath; beneath = patterns_next_part(beneath))
            wg_path_go_up(normal);
        return wg_take(normal);
    }
    const char *left = pattern, *rest = normal;
    if (!strchr(pattern, '*') || is_outside(normal) || !match_parts(&left, &rest) || *left)
        return wg_strdup(pattern);
    return wg_strndup(normal, length_of_parts(normal, count_parts(normal, rest)));
}
