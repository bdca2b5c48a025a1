/* Reads the refs of a repository, from files or from reftables. */
#include "reftable.h"
#include "wg/map.h"
#include "wg/path.h"
#include "wg/repository.h"

#define LIST_LIMIT (256 * WG_MIB)
#define MOST_SYMBOLIC 5 /* as in git */

bool wg_git_read_ref(wg_tree *tree, const char *folder, const char *name, wg_oid *id) {
    wg_auto(wg_buf) text = {0};
    return wg_git_read(tree, folder, name, LIST_LIMIT, &text) == 0 && wg_git_parse_id(wg_buf_str(&text), id);
}

typedef struct listing {
    wg_tree *tree;
    const char *common;
    bool has_reftable;
    wg_ref_visit visit;
    void *data;
} listing;

static int read_lines(const listing *refs, const char *name, wg_strv *lines) {
    wg_auto(wg_buf) text = {0};
    int result = wg_git_read(refs->tree, refs->common, name, LIST_LIMIT, &text);
    wg_strv_split(lines, wg_buf_str(&text), "\n");
    return result == -ENOENT ? 0 : result;
}

void wg_git_each_packed_ref(const wg_buf *text, wg_ref_visit visit, void *data) {
    wg_auto(wg_strv) lines = {0};
    wg_strv_split(&lines, wg_buf_str(text), "\n");
    WG_STRV_EACH(line, &lines) {
        wg_oid id;
        const char *rest = wg_git_parse_id(line, &id);
        if (rest && *rest)
            visit(data, rest + 1, id.hex, true);
    }
}

static int visit_packed(const listing *refs) {
    wg_auto(wg_buf) text = {0};
    int result = wg_git_read(refs->tree, refs->common, "packed-refs", LIST_LIMIT, &text);
    wg_git_each_packed_ref(&text, refs->visit, refs->data);
    return result == -ENOENT ? 0 : result;
}

static int take_record(void *values, const char *name, const char *value) {
    if (value)
        wg_map_put(values, name, wg_strdup(value));
    else
        wg_map_remove(values, name);
    return 0;
}

static int each_record(wg_tree *tree, const char *gitdir, reftable_visit visit, reftable_visit visit_log,
                       void *data) {
    wg_autofree char *folder = wg_path_join(gitdir, "reftable");
    wg_auto(wg_buf) list = {0};
    wg_auto(wg_strv) names = {0};
    int result = wg_git_read(tree, folder, "tables.list", WG_MIB, &list);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    wg_strv_split(&names, wg_buf_str(&list), "\n");
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        wg_auto(wg_buf) bytes = {0};
        result = wg_git_read(tree, folder, names.items[i], LIST_LIMIT, &bytes);
        result = result < 0 ? result : wg_reftable_read(&bytes, visit, visit_log, data);
    }
    return result == -ENOENT ? -ESTALE : result; /* git has just merged that table into another */
}

/* Fills `values` with what each ref in the tables of `gitdir` holds. A later table overrides an earlier one.
 */
static int read_tables(wg_tree *tree, const char *gitdir, wg_map *values) {
    values->free_value = free;
    return each_record(tree, gitdir, take_record, NULL, values);
}

static int pass_id_on(void *data, const char *name, const char *value) {
    const listing *refs = data;
    if (value && wg_git_id_length(value) > 0)
        refs->visit(refs->data, name, value, true);
    return 0;
}

int wg_git_each_logged_id(const wg_repository *repository, wg_ref_visit visit, void *data) {
    listing refs = {.visit = visit, .data = data};
    int result = repository->has_reftable
                     ? each_record(repository->tree, repository->common, pass_id_on, pass_id_on, &refs)
                     : 0;
    if (result < 0 || !repository->has_reftable || wg_streq(repository->gitdir, repository->common))
        return result;
    return each_record(repository->tree, repository->gitdir, pass_id_on, pass_id_on, &refs);
}

static int visit_tables(const listing *refs, const char *gitdir) {
    wg_auto(wg_map) values = {0};
    int result = read_tables(refs->tree, gitdir, &values);
    WG_MAP_EACH(node, &values) {
        wg_autofree char *name = wg_path_join(wg_path_within(gitdir, refs->common), node->key);
        if (wg_git_id_length(node->value) > 0)
            refs->visit(refs->data, name, node->value, true);
    }
    return result;
}

/* A line of a reflog has the ID before, the ID after, and a message behind a tab. */
static bool parse_logged_id(const char *line, wg_oid *id) {
    const char *rest = wg_git_parse_id(line, id);
    return rest && *rest && wg_git_parse_id(rest + 1, id);
}

void wg_git_each_stash(const wg_buf *log, wg_stash_visit visit, void *data) {
    wg_auto(wg_strv) lines = {0};
    wg_strv_split(&lines, wg_buf_str(log), "\n");
    for (size_t i = lines.count; i-- > 0;) {
        const char *tab = strchr(lines.items[i], '\t');
        wg_oid id;
        if (parse_logged_id(lines.items[i], &id))
            visit(data, id.hex, tab ? tab + 1 : "");
    }
}

/* Only the newest stash has a ref. */
static int visit_stashes(const listing *refs) {
    wg_auto(wg_strv) lines = {0};
    int result = read_lines(refs, "logs/refs/stash", &lines);
    for (size_t age = 1; age < lines.count; age++) {
        wg_oid id;
        wg_autofree char *name = wg_format("refs/stash@{%zu}", age);
        if (parse_logged_id(lines.items[lines.count - 1 - age], &id))
            refs->visit(refs->data, name, id.hex, false);
    }
    return result;
}

static int visit_loose(void *data, const char *path, mode_t type) {
    const listing *refs = data;
    wg_oid id;
    if (!S_ISDIR(type) && !wg_ends_with(path, ".lock") && wg_git_read_ref(refs->tree, "", path, &id))
        refs->visit(refs->data, wg_path_within(path, refs->common), id.hex, false);
    return 0;
}

static int visit_gitdir(listing *refs, const char *gitdir) {
    if (refs->has_reftable)
        return visit_tables(refs, gitdir);
    wg_autofree char *head = wg_path_join(gitdir, "HEAD"), *folder = wg_path_join(gitdir, "refs");
    visit_loose(refs, head, S_IFREG);
    return wg_tree_walk(refs->tree, folder, visit_loose, refs);
}

static int visit_worktree(void *data, const char *path, mode_t type) {
    int result = S_ISDIR(type) ? visit_gitdir(data, path) : 0;
    return result < 0 ? result : WG_WALK_SKIP;
}

int wg_git_each_ref(const wg_repository *repository, wg_ref_visit visit, void *data) {
    listing refs = {repository->tree, repository->common, repository->has_reftable, visit, data};
    wg_autofree char *worktrees = wg_path_join(refs.common, "worktrees");
    int packed = refs.has_reftable ? 0 : visit_packed(&refs), loose = visit_gitdir(&refs, refs.common);
    int linked = wg_tree_walk(refs.tree, worktrees, visit_worktree, &refs);
    return packed < 0 ? packed : loose < 0 ? loose : linked < 0 ? linked : visit_stashes(&refs);
}

static bool is_shared_by_worktrees(const char *name) {
    return wg_after(name, "refs/") && !wg_after(name, "refs/bisect/") && !wg_after(name, "refs/worktree/") &&
           !wg_after(name, "refs/rewritten/");
}

static int lookup_packed(const wg_repository *repository, const char *name, char **value) {
    wg_auto(wg_buf) text = {0};
    wg_autofree char *ending = wg_format(" %s\n", name);
    int result = wg_git_read(repository->tree, repository->common, "packed-refs", LIST_LIMIT, &text);
    const char *end = result < 0 ? NULL : strstr(wg_buf_str(&text), ending);
    if (!end || (size_t)(end - text.data) < 2 * repository->id_size)
        return result < 0 ? result : -ENOENT;
    return (*value = wg_git_parse_ref(end - 2 * repository->id_size)) ? 0 : -EBADMSG;
}

int wg_git_lookup_ref(const wg_repository *repository, const char *name, char **value) {
    if (!*name || !wg_path_is_tree_path(name))
        return -ENOENT;
    const char *folder = is_shared_by_worktrees(name) ? repository->common : repository->gitdir;
    if (repository->has_reftable && !wg_is_one_of(name, "FETCH_HEAD MERGE_HEAD")) {
        wg_auto(wg_map) values = {0};
        int result = read_tables(repository->tree, folder, &values);
        if (result < 0 || !wg_map_has(&values, name))
            return result < 0 ? result : -ENOENT;
        *value = wg_strdup(wg_map_get(&values, name));
        return 0;
    }
    wg_auto(wg_buf) text = {0};
    int result = wg_git_read(repository->tree, folder, name, LIST_LIMIT, &text);
    if (result == 0)
        return (*value = wg_git_parse_ref(wg_buf_str(&text))) ? 0 : -ENOENT;
    return wg_is_unknown(result) ? result : lookup_packed(repository, name, value);
}

int wg_git_resolve_ref(const wg_repository *repository, const char *name, wg_oid *id) {
    wg_autofree char *current = wg_strdup(name);
    *id = (wg_oid){0};
    for (int depth = 0; depth <= MOST_SYMBOLIC; depth++) {
        char *value = NULL;
        int result = wg_git_lookup_ref(repository, current, &value);
        if (!value)
            return result;
        free(current);
        current = value;
        if (wg_git_parse_id(current, id))
            return wg_oid_is_null(id) ? -ENOENT : 0;
    }
    return -ELOOP;
}
