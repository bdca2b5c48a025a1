/* The classification of a path: the strictest of what its name, its gitdirs and the trusted folders above it
 * say. */
#include "internal.h"
#include "wg/catalogue.h"
#include "wg/manifest.h"

typedef struct question {
    const wg_model *model;
    const char *path;
    mode_t type;
    bool with_aliases;
    bool allowed;
    bool has_left_trusted;            /* no trusted path lies beneath the prefix that was considered last */
    wg_classification classification; /* of all but gitdirs */
    wg_classification git;
    wg_classification nested; /* stands unless a gitdir is found further in */
} question;

static bool judged_alike(const wg_classification *a, const wg_classification *b) {
    return a->git == b->git && (a->judge && b->judge ? wg_streq(a->judge, b->judge) : a->judge == b->judge);
}

wg_classification wg_classification_stricter(wg_classification a, wg_classification b) {
    wg_classification result = b.class > a.class || (a.class == WG_PLAIN && !a.git && b.git) ? b : a;
    if (a.class == WG_GUARDED && b.class == WG_GUARDED && !a.git && b.group &&
        (!a.group || b.group < a.group))
        result = b; /* the larger group makes the fewer questions */
    /* What is inert to one reader may not be to another. */
    if (a.class == WG_JUDGED && b.class == WG_JUDGED && !judged_alike(&a, &b)) {
        result.class = WG_GUARDED;
        result.git = WG_GITFILE_NONE;
    }
    result.frozen = a.frozen || b.frozen;
    return result;
}

static void consider(question *q, wg_classification *so_far, wg_classification classification) {
    if (classification.class != WG_PLAIN && q->allowed && !classification.rule->locked)
        classification.class = WG_PLAIN;
    *so_far = wg_classification_stricter(*so_far, classification);
}

static wg_class class_in_gitdir(wg_gitfile kind, mode_t type) {
    if (S_ISDIR(type))
        return WG_PLAIN;
    if (!S_ISREG(type)) /* host git would write through a symlink, and hang on a FIFO */
        return WG_GUARDED;
    if (kind == WG_GITFILE_DATA || kind == WG_GITFILE_LOCK)
        return WG_PLAIN;
    return kind == WG_GITFILE_UNKNOWN ? WG_GUARDED : WG_JUDGED;
}

/* `length` is that of the gitdir's path. */
static void consider_gitdir(question *q, size_t length, const wg_trusted *by) {
    const char *inner = q->path + length + (length && q->path[length]);
    wg_classification classification = {.trusted = by, .in_gitdir = true, .gitdir = length, .root = length};
    classification.git = *inner ? wg_gitdir_classify(inner) : WG_GITFILE_POINTER;
    if (classification.git >= WG_GITFILE_REFLOG && !wg_policy_settings(q->model->policy)->holds_history)
        classification.git = WG_GITFILE_DATA;
    classification.class = class_in_gitdir(classification.git, q->type);
    if (!*inner && by && !wg_path_is_named(q->path, ".git") && !S_ISDIR(q->type))
        classification.class = WG_GUARDED; /* a pointer's target, which would be read as one more pointer */
    classification.rule =
        wg_gitdir_rule(q->model->policy, S_ISLNK(q->type) && classification.git != WG_GITFILE_HOOK && *inner
                                             ? WG_GITFILE_UNKNOWN
                                             : classification.git);

    bool is_worktree =
        q->nested.git && wg_after(q->path + q->nested.gitdir + !!q->nested.gitdir, "worktrees/");
    /* `git gc` locks and trims the reflogs of every worktree, and fails if it cannot. */
    classification.frozen = is_worktree && by && by->detail && is_outside(by->detail) &&
                            classification.git != WG_GITFILE_LOCK && !wg_after(inner, "logs/");
    if (classification.git == WG_GITFILE_NESTED) {
        q->nested = classification;
        return;
    }
    if (*inner || S_ISDIR(q->type))
        q->nested = (wg_classification){0};
    /* Of two gitdirs that agree, the inner one decides. */
    wg_classification outer = q->git;
    q->git = (wg_classification){0};
    consider(q, &q->git, classification);
    q->git = wg_classification_stricter(q->git, outer);
}

static void consider_alias(question *q, size_t length, const wg_trusted *by) {
    wg_autofree char *alias = wg_path_join(by->detail, q->path + length + (length && q->path[length]));
    wg_classification classification = model_classify_directly(q->model, alias, q->type);
    if (classification.class == WG_PLAIN)
        return;
    /* Only config and the judges that go by content alone mean the same under another name. */
    if (classification.class == WG_JUDGED && classification.git != WG_GITFILE_CONFIG &&
        classification.git != WG_GITFILE_INDEX && classification.git != WG_GITFILE_REF) {
        classification.class = WG_GUARDED;
        classification.git = WG_GITFILE_NONE;
    }
    consider(q, &q->classification,
             (wg_classification){.class = classification.class,
                                 .rule = classification.rule,
                                 .trusted = by,
                                 .git = classification.git,
                                 .root = length});
}

/* Whether the part of `path` that ends at `length`, or the one after it, has a cache's name. */
static bool is_package_cache(const char *path, size_t length) {
    const char *next = path + length + (path[length] == '/');
    wg_autofree char *own = wg_strndup(path, length);
    wg_autofree char *entry = *next == '.' ? wg_strndup(next, strcspn(next, "/")) : NULL;
    return entry ? wg_catalogue_names_match("packages.caches", entry)
                 : !*next && wg_catalogue_names_match("packages.caches", wg_path_name(own));
}

/* The judge of a file that a script or a request of wg/manifest.h is asked of. */
static const char *judge_for(const char *request, const char *path) {
    bool is_task = wg_after(request, WG_MANIFEST_TASK);
    if (wg_streq(request, WG_MANIFEST_ALIASES) ||
        (is_task && wg_catalogue_names_match("aliases.files", wg_path_name(path))))
        return "aliases";
    if (wg_streq(request, WG_MANIFEST_BUILD) || (is_task && wg_path_is_named(path, "pyproject.toml")))
        return "pyproject";
    return is_task ? "tasks" : "package-json";
}

static void consider_trusted(void *data, size_t length, const wg_trusted *by) {
    question *q = data;
    bool exact = !q->path[length];
    wg_classification classification = {.class = WG_GUARDED, .rule = by->rule, .trusted = by, .root = length};
    switch (by->role) {
    case WG_ROLE_GITDIR: /* consider_prefix() has seen to it */
    case WG_ROLE_ESCAPE:
    case WG_ROLE_SOURCE:
    case WG_ROLE_SECRET:
    case WG_ROLE_TOOL: /* and classify() to this */
        return;
    case WG_ROLE_MODULES:
        if (exact || !tools_module_length(q->path + length + !!length, q->type))
            return;
        classification.root = strlen(q->path);
        break;
    case WG_ROLE_ALIAS:
        if (q->with_aliases && (length || !is_in_own_gitdir(q->path)))
            consider_alias(q, length, by);
        return;
    case WG_ROLE_ENVIRONMENT:
        classification.group = length;
        break;
    case WG_ROLE_PACKAGES:
        if (is_package_cache(q->path, length)) {
            classification.class = WG_PRIVATE;
            classification.rule = wg_policy_rule(q->model->policy, "package-cache");
        } else {
            classification.group = length;
        }
        break;
    case WG_ROLE_PROGRAM:
        break;
    case WG_ROLE_BYTECODE:
        classification.class = WG_PRIVATE;
        break;
    case WG_ROLE_WAY:
        if (!exact || !S_ISLNK(q->type))
            return;
        break;
    case WG_ROLE_CONFIG:
        if (!exact)
            return;
        classification.class = S_ISREG(q->type) ? WG_JUDGED : WG_GUARDED;
        classification.git = WG_GITFILE_CONFIG;
        break;
    case WG_ROLE_SCRIPT:
        classification.judge = judge_for(by->detail, q->path);
        if (!exact || (q->classification.judge && wg_after(q->classification.judge, classification.judge)))
            return;
        classification.class = WG_JUDGED;
        break;
    }
    consider(q, &q->classification, classification);
}

/* Takes in what is trusted at the leading `length` bytes of the path, which fold to `key` and end in `name`.
 */
static void consider_prefix(question *q, size_t length, const char *key, const char *name) {
    const wg_trusted *gitdir = NULL;
    bool leads_on = false;
    for (const wg_model *model = q->has_left_trusted ? NULL : q->model; model; model = model->base) {
        const wg_map_node *first = wg_map_within(wg_map_seek(&model->trusted_paths, key), key);
        const pointers *trusted_paths = first && wg_streq(first->key, key) ? first->value : NULL;
        leads_on = leads_on || (trusted_paths ? wg_map_within(first->next[0], key) : first);
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++) {
            const wg_trusted *by = trusted_paths->items[i];
            if (by->role == WG_ROLE_GITDIR && (!gitdir || !gitdir->detail))
                gitdir = by;
            consider_trusted(q, length, by);
        }
    }
    q->has_left_trusted = !leads_on;
    /* A worktree's gitdir is known by its place, before git has given it the shape. */
    const char *nested =
        q->nested.git ? wg_after(q->path + q->nested.gitdir + !!q->nested.gitdir, "worktrees/") : NULL;
    bool is_worktree =
        nested && strchrnul(nested, '/') == q->path + length && (q->path[length] || S_ISDIR(q->type));
    if (gitdir || is_worktree || wg_streq(name, ".git"))
        consider_gitdir(q, length, gitdir);
}

static wg_classification classify(const wg_model *model, const char *path, mode_t type, bool with_aliases) {
    wg_match match = wg_policy_match(model->policy, path);
    question q = {
        .model = model, .path = path, .type = type, .with_aliases = with_aliases, .allowed = match.allowed};
    q.classification =
        (wg_classification){.class = match.class == WG_JUDGED && !S_ISREG(type) ? WG_GUARDED : match.class,
                            .rule = match.rule,
                            .judge = match.judge,
                            .root = match.root,
                            .group = match.group,
                            .unless_tracked = match.unless_tracked};

    const wg_trusted *tool = S_ISDIR(type) ? NULL : tools_trusted(model, match.if_run);
    if (tool)
        consider(&q, &q.classification,
                 (wg_classification){WG_GUARDED, tool->rule, tool, .root = strlen(path)});

    wg_autofree char *key = wg_path_folded(path);
    consider_prefix(&q, 0, "", "");
    for (size_t at = 0, key_at = 0; path[at]; key_at++) {
        at = (size_t)(strchrnul(path + at + 1, '/') - path);
        const char *name = key + key_at;
        key_at += strcspn(name, "/");
        key[key_at] = '\0';
        consider_prefix(&q, at, key, name);
        key[key_at] = path[at];
    }
    patterns_each_covering(model, path, type, consider_trusted, &q);
    if (q.nested.git)
        consider(&q, &q.git, q.nested);

    /* Git's own rule says more than "something leads here", but the agent's own gitdir lifts no other. */
    bool git_first = q.classification.trusted && q.classification.git == q.git.git;
    wg_classification classification = git_first ? wg_classification_stricter(q.git, q.classification)
                                                 : wg_classification_stricter(q.classification, q.git);
    if (classification.class == WG_GUARDED && classification.trusted && !classification.git &&
        wg_path_has_part(key, "__pycache__")) {
        classification.class = WG_PRIVATE;
        classification.rule = wg_policy_rule(model->policy, "bytecode");
    }
    return classification;
}

wg_classification model_classify_directly(const wg_model *model, const char *path, mode_t type) {
    return classify(model, path, type, false);
}

wg_classification wg_model_classify(const wg_model *model, const char *path, mode_t type) {
    model_answers *known = model_answers_about(model, path, type & S_IFMT);
    if (!known->is_classified)
        known->classification = classify(model, path, type & S_IFMT, true);
    known->is_classified = true;
    return known->classification;
}

const wg_trusted *wg_model_trusted(const wg_model *model, const char *path, wg_role role) {
    wg_autofree char *key = wg_path_folded(path);
    for (; model; model = model->base) {
        const pointers *trusted_paths = wg_map_get(&model->trusted_paths, key);
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++)
            if (((const wg_trusted *)trusted_paths->items[i])->role == role)
                return trusted_paths->items[i];
    }
    return NULL;
}

const char *wg_model_in_gitdir(const wg_model *model, const char *path) {
    wg_autofree char *key = wg_path_folded(path);
    char *key_end = key + strlen(key);
    for (const char *end = path + strlen(path); end; end = memrchr(path, '/', (size_t)(end - path))) {
        const pointers *trusted_paths = wg_map_get(&model->trusted_paths, key);
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++)
            if (((const wg_trusted *)trusted_paths->items[i])->role == WG_ROLE_GITDIR)
                return end + (*end == '/');
        if ((key_end = memrchr(key, '/', (size_t)(key_end - key))))
            *key_end = '\0';
        else
            break;
    }
    return wg_model_trusted(model, "", WG_ROLE_GITDIR) ? path : NULL;
}
