/* Promotion is a write: what a change to one path would make of the others. */
#include "internal.h"
#include "wg/manifest.h"

wg_model *wg_model_propose(const wg_model *base, wg_tree *proposed, const wg_strv *changed) {
    wg_model *proposal = wg_model_new_over(base, proposed);

    wg_auto(wg_map) affected = {0};
    WG_STRV_EACH(path, changed) {
        wg_auto(wg_strv) trust_sources = {0};
        model_affected_trust_sources(base, path, wg_tree_type(proposed, path), &trust_sources);
        WG_STRV_EACH(trust_source_path, &trust_sources)
            wg_map_put(&affected, trust_source_path, NULL);
    }
    WG_MAP_EACH(node, &affected)
        model_reread(proposal, node->key, changed->count == 1 ? changed->items[0] : NULL);
    return proposal;
}

typedef struct search {
    const wg_model *proposal;
    wg_promoted_fn visit;
    void *data;
    wg_map seen;
    int result;
} search;

/* Whether the file has something for a script or a request that is newly asked of it, or may have. */
static bool answers_new(wg_tree *tree, const char *path, const wg_strv *before, const wg_strv *after) {
    if (before->count == after->count)
        return false;
    wg_auto(wg_buf) content = {0};
    wg_auto(wg_document) document = {0};
    if (!wg_streq(wg_path_name(path), "package.json") || tree->read(tree, path, WG_MIB, &content) < 0)
        return true;
    wg_document_parse(&document, "json", &content);
    wg_auto(wg_strv) found = {0};
    WG_STRV_EACH(request, after) {
        if (wg_strv_contains(before, request))
            continue;
        wg_manifest_targets(document.root, request, &found);
        static const char *const tables[] = {"scripts", "wireit"};
        for (size_t i = 0; i < WG_COUNT(tables); i++)
            WG_DOCUMENT_EACH(script, wg_json_get(document.root, tables[i]))
                if (wg_text_matches_one(script.key, request, strlen(request)))
                    wg_strv_add(&found, script.key);
    }
    return document.clarity != WG_CLEAR || found.count > 0;
}

static int check_path(void *data, const char *path, mode_t type) {
    search *s = data;
    if (!type || S_ISDIR(type) || wg_map_has(&s->seen, path))
        return 0;
    wg_classification after = wg_model_classify(s->proposal, path, type);
    if (after.class == WG_PLAIN)
        return 0;
    wg_classification before = wg_model_classify(s->proposal->base, path, type);
    wg_auto(wg_strv) scripts_before = {0}, scripts_after = {0};
    wg_model_scripts(s->proposal->base, path, &scripts_before);
    wg_model_scripts(s->proposal, path, &scripts_after);
    bool same = before.class == after.class && before.git == after.git &&
                !answers_new(s->proposal->tree, path, &scripts_before, &scripts_after);
    if (same || before.class > WG_JUDGED)
        return 0;
    wg_map_put(&s->seen, path, NULL);
    return s->visit(s->data, path, type, &after) ? 0 : -ECANCELED;
}

static bool is_among(const pointers *trusted_paths, const wg_trusted *wanted) {
    for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++) {
        const wg_trusted *c = trusted_paths->items[i];
        bool detail_counts = c->role == WG_ROLE_ALIAS || c->role == WG_ROLE_SCRIPT || c->role == WG_ROLE_TOOL;
        if (c->role == wanted->role && wg_streq(c->path, wanted->path) &&
            wg_streq(c->pattern ?: "", wanted->pattern ?: "") &&
            (!detail_counts || wg_streq(c->detail, wanted->detail)))
            return true;
    }
    return false;
}

static bool each_new(const wg_map *index, const wg_map *base, bool (*visit)(void *, const wg_trusted *),
                     void *data) {
    WG_MAP_EACH(node, index) {
        const pointers *trusted_paths = node->value, *known = wg_map_get(base, node->key);
        for (size_t i = 0; i < trusted_paths->count; i++)
            if (!is_among(known, trusted_paths->items[i]) && !visit(data, trusted_paths->items[i]))
                return false;
    }
    return true;
}

bool wg_model_each_newly_trusted(const wg_model *proposal, bool (*visit)(void *, const wg_trusted *),
                                 void *data) {
    return each_new(&proposal->trusted_paths, &proposal->base->trusted_paths, visit, data) &&
           each_new(&proposal->patterns, &proposal->base->patterns, visit, data);
}

/* Stays out of the folders that cannot be a package of Python's library. */
static int check_module(void *data, const char *path, mode_t type) {
    if (!S_ISDIR(type))
        return check_path(data, path, type);
    bool in_namespace = strstr(path, wg_catalogue_names("python.namespace"));
    return in_namespace || tools_module_length(wg_path_name(path), S_IFLNK) ? 0 : WG_WALK_SKIP;
}

static bool check_trusted(void *data, const wg_trusted *c) {
    search *s = data;
    if (c->role == WG_ROLE_TOOL) /* each configuration that there is is a trusted path of its own */
        return true;
    wg_tree *tree = s->proposal->tree;
    int type = c->pattern || c->role == WG_ROLE_SOURCE
                   ? 0
                   : wg_tree_type(tree, c->path); /* a pattern's matches are trusted paths of their own */
    int r = type < 0          ? type
            : type != S_IFDIR ? check_path(s, c->path, (mode_t)type)
            : c->role == WG_ROLE_WAY
                ? 0
                : wg_tree_walk(tree, c->path, c->role == WG_ROLE_MODULES ? check_module : check_path, s);
    if (r == -ECANCELED || !s->result)
        s->result = r;
    return r != -ECANCELED;
}

int wg_model_each_promoted(const wg_model *proposal, wg_promoted_fn visit, void *data) {
    search s = {.proposal = proposal, .visit = visit, .data = data};
    wg_model_each_newly_trusted(proposal, check_trusted, &s);
    wg_map_clear(&s.seen);
    return s.result ?: wg_model_error(proposal) ?: wg_model_gap(proposal) ? -E2BIG : 0;
}

/* Whether a ".." follows a name. That name may become a symlink later, and the ".." then leads elsewhere. */
static bool climbs_after_a_name(const char *target) {
    wg_auto(wg_strv) parts = {0};
    wg_strv_split(&parts, target, "/");
    bool named = false;
    WG_STRV_EACH(part, &parts) {
        if (named && wg_streq(part, ".."))
            return true;
        named = named || !wg_is_one_of(part, ". ..");
    }
    return false;
}

bool wg_symlink_escapes(const wg_policy *policy, wg_tree *tree, const char *path, const char *target) {
    if (climbs_after_a_name(target))
        return true;
    wg_autofree char *folder = wg_path_parent(path), *start = wg_place_outside(tree->place, folder);
    wg_autofree char *joined = wg_path_join(is_outside(target) ? "" : start, target);
    wg_autofree char *written = wg_path_normalize(joined);
    if (!wg_path_within(written, tree->place->root))
        return !wg_policy_is_system_path(policy, written);

    wg_auto(wg_resolved) resolved = {0};
    int r = wg_tree_resolve(tree, folder, target, &resolved);
    if (r < 0) /* a loop leads nowhere, and each link that could end it is judged when it changes */
        return wg_is_unknown(r);
    return resolved.outside && !wg_policy_is_system_path(policy, resolved.path);
}
