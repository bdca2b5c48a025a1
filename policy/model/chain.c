/* Follows what a trusted file runs, and what that runs in turn. References wait in a queue, so each file is
 * reached by its shortest chain, and a long chain takes no stack. */
#include "internal.h"

/* A larger file is first asked for its kind: most are compiled programs. */
#define SMALL_FILE (256 * WG_KIB)

struct queued_reference {
    wg_reference_kind kind;
    char *target, *format, *cwd, *script, *aliases;
    bool has_installed;
    const wg_rule *rule;
    int depth;
    wg_strv chain;
};

typedef struct referring {
    reading *r;
    const running *how;
} referring;

static char *copy_of(const char *text) {
    return text ? wg_strdup(text) : NULL;
}

static void queued_reference_clear(queued_reference *q) {
    free(q->target);
    free(q->format);
    free(q->cwd);
    free(q->script);
    free(q->aliases);
    wg_strv_clear(&q->chain);
}

static void enqueue(void *data, const wg_reference *reference) {
    const referring *from = data;
    reading *r = from->r;
    focus_note_reference(r, reference);
    queued_reference *q = WG_APPEND(r->queue, r->queued);
    *q = (queued_reference){.kind = reference->kind,
                            .target = wg_strdup(reference->target),
                            .format = copy_of(reference->format),
                            .cwd = copy_of(reference->cwd),
                            .script = copy_of(reference->script),
                            .aliases = copy_of(reference->runtime.aliases),
                            .has_installed = reference->runtime.has_installed,
                            .rule = from->how->rule,
                            .depth = from->how->depth + 1};
    STEP(via, r, reference->via);
    WG_STRV_EACH(step, &r->chain)
        wg_strv_add(&q->chain, step);
}

typedef struct first_match {
    reading *r;
    char *location;
} first_match;

static int take_first(void *data, const char *written) {
    first_match *first = data;
    wg_autofree char *location = reading_resolve(first->r, "", written, NULL);
    if (location && !is_outside(location) && reading_type(first->r, location))
        first->location = wg_take(location);
    return first->location != NULL;
}

static char *find_first_match(void *data, const char *pattern) {
    first_match first = {((const referring *)data)->r};
    globs_follow(first.r, "", pattern, &(pattern_visitor){.match = take_first, .data = &first});
    return first.location;
}

static wg_referrer referrer(referring *from, const char *path) {
    return (wg_referrer){.policy = from->r->model->policy,
                         .tree = &from->r->tree,
                         .path = path,
                         .format = from->how->format,
                         .cwd = from->how->cwd,
                         .script = from->how->script,
                         .found = enqueue,
                         .first_match = find_first_match,
                         .data = from,
                         .runtime = from->how->runtime};
}

void chain_follow_command(reading *r, const char *command, const running *how) {
    referring from = {r, how};
    wg_referrer asking = referrer(&from, NULL);
    if (wg_references_in_command(&asking, command) == -E2BIG)
        reading_exceeds(r, "a command that %s leads to is too involved to follow", r->trust_source->path);
}

/* Tells apart the ways in which one file can be read. */
static char *manner_of(const char *name, const running *how) {
    return wg_format("%s\n%s\n%s\n%s\n%d%s", name, how->format ?: "", how->cwd ?: "", how->script ?: "",
                     how->runtime.has_installed, how->runtime.aliases ?: "-");
}

static bool may_name_others(reading *r, const char *location, const wg_referrer *asking) {
    struct stat st;
    wg_auto(wg_buf) start = {0};
    if (reading_stat(r, location, &st) < 0)
        return false;
    return (size_t)st.st_size <= SMALL_FILE ||
           (reading_read_start(r, location, &start) == 0 && wg_references_possible_in(asking, &start));
}

void chain_follow_file(reading *r, const char *location, const char *trusted_as, const running *how) {
    if (wg_ends_with(location, ".py")) {
        wg_autofree char *folder = wg_path_parent(location), *cache = wg_path_join(folder, "__pycache__");
        reading_trust(r, cache, WG_ROLE_BYTECODE, wg_policy_rule(r->model->policy, "bytecode"), NULL);
    }
    wg_autofree char *manner = manner_of(trusted_as, how);
    referring from = {r, how};
    wg_referrer asking = referrer(&from, trusted_as);
    if (reading_type(r, location) != S_IFREG || !reading_is_first_visit(r, "file", location, manner) ||
        !may_name_others(r, location, &asking))
        return;
    if (how->depth >= WG_REFERENCE_DEPTH) {
        reading_exceeds(r, "%s lies %d references deep", location, WG_REFERENCE_DEPTH);
        return;
    }

    wg_auto(wg_buf) content = {0};
    int result = reading_read(r, location, WG_REFERENCE_LIMIT, &content);
    if (result == 0)
        result = wg_references_in_file(&asking, &content);
    if (result == -EFBIG)
        reading_exceeds(r, "%s is larger than the %zu MiB that are read", location,
                        WG_REFERENCE_LIMIT / WG_MIB);
    else if (result == -E2BIG)
        reading_exceeds(r, "%s is too involved to follow to its end", location);
    else if (result == -EBADMSG)
        reading_misses(r, "%s does not parse", location);
}

/* The part of a tree path before its first node_modules, or NULL if it has none. */
static char *project_of(const char *path) {
    for (const char *at = path; *at; at = patterns_next_part(at))
        if (wg_path_within(at, WG_NODE_MODULES)) {
            wg_autofree char *project = wg_strndup(path, (size_t)(at - path));
            return wg_path_normalize(project);
        }
    return NULL;
}

static const wg_rule *packages_rule(const reading *r) {
    return wg_policy_rule(r->model->policy, "installed-packages");
}

static int trusted_packages(void *data, const char *written) {
    reading *r = data;
    wg_autofree char *location = reading_resolve(r, "", written, packages_rule(r));
    STEP(arrival, r, location);
    if (location && *location)
        reading_trust(r, location, WG_ROLE_PACKAGES, packages_rule(r), NULL);
    return 0;
}

static void trusted_packages_pattern(void *data, const char *folder, const char *pattern) {
    reading *r = data;
    wg_autofree char *spelled = wg_format("%s/", pattern), *whole = wg_path_join(folder, pattern);
    STEP(arrival, r, whole);
    reading_trust_pattern(r, folder, spelled, WG_ROLE_PACKAGES, packages_rule(r), NULL);
    reading_trust_pattern(r, folder, pattern, WG_ROLE_PACKAGES, packages_rule(r), NULL);
}

static void trust_packages(reading *r, const char *target) {
    if (reading_is_first_visit(r, "packages", target, NULL))
        globs_follow(r, "", target,
                     &(pattern_visitor){packages_rule(r), trusted_packages_pattern, trusted_packages, r});
}

static int follow_patch_list(void *data, const char *written) {
    reading *r = data;
    wg_autofree char *folder = wg_path_parent(written), *location = reading_resolve(r, "", written, NULL);
    running how = {.rule = wg_policy_rule(r->model->policy, "reference"), .format = "patches", .cwd = folder};
    STEP(list, r, location);
    if (location && !is_outside(location))
        chain_follow_file(r, location, written, &how);
    return 0;
}

/* The host's next install applies the project's patches to its packages. */
static void trust_patches(reading *r, const char *project) {
    wg_auto(wg_strv) names = {0};
    if (reading_is_first_visit(r, "patches", project, NULL))
        wg_strv_split(&names, wg_catalogue_names("packages.patch-lists"), " ");
    WG_STRV_EACH(name, &names) {
        wg_autofree char *list = wg_path_join(project, name);
        globs_follow(r, "", list, &(pattern_visitor){.match = follow_patch_list, .data = r});
    }
}

/* A tool loads packages that it never declared, from each node_modules that Node searches. */
static void trust_search_path(reading *r, const char *project) {
    wg_autofree char *folder = wg_strdup(project);
    for (bool more = wg_path_is_tree_path(folder); more; wg_path_go_up(folder)) {
        wg_autofree char *packages = wg_path_join(folder, WG_NODE_MODULES);
        trust_packages(r, packages);
        trust_patches(r, folder);
        more = *folder;
    }
}

/* Trusts each entry of a folder. */
static void trust_entries(reading *r, const char *folder, const running *how) {
    running each = {.rule = how->rule, .cwd = how->cwd, .depth = how->depth, .runtime = how->runtime};
    wg_autofree char *manner = manner_of("", &each);
    wg_auto(wg_strv) names = {0};
    if (reading_is_first_visit(r, "folder", folder, manner))
        reading_list_matches(r, folder, manner, &names);
    WG_STRV_EACH(name, &names) {
        if (wg_path_is_named(name, "node_modules __pycache__"))
            continue;
        wg_autofree char *path = wg_path_join(folder, name);
        const char *outer = focus_begin_match(r, path);
        chain_trust_program(r, folder, name, &each);
        focus_end_match(r, outer);
    }
}

void chain_trust_program(reading *r, const char *folder, const char *target, const running *how) {
    wg_autofree char *location = reading_resolve(r, folder, target, how->rule);
    /* The system's own programs name nothing in a workspace, and the root itself is never a program. */
    if (!location || !*location ||
        (is_outside(location) && wg_policy_is_system_path(r->model->policy, location)))
        return;
    wg_autofree char *project = is_outside(location) ? NULL : project_of(location);
    if (project) /* a symlink or git's config has led there */
        trust_search_path(r, project);
    STEP(arrival, r, location);
    reading_trust(r, location, WG_ROLE_PROGRAM, how->rule, NULL);

    if (reading_type(r, location) != S_IFDIR) {
        /* A script behind a symlink may find its neighbours by either name. */
        wg_autofree char *joined = wg_path_join(is_outside(target) ? "" : folder, target);
        wg_autofree char *written = wg_path_normalize(joined);
        chain_follow_file(r, location, location, how);
        if (!is_outside(written) && wg_path_is_tree_path(written))
            chain_follow_file(r, location, written, how);
    } else if (!is_outside(location) && !model_classify_directly(r->model, location, S_IFREG).group) {
        trust_entries(r, location, how);
    }
}

static void trust_script(reading *r, const char *target, const running *how) {
    wg_autofree char *location = reading_resolve(r, "", target, how->rule);
    if (!location)
        return;
    STEP(arrival, r, location);
    reading_trust(r, location, WG_ROLE_SCRIPT, how->rule, how->script);
    chain_follow_file(r, location, location, how);
}

static bool lies_in_packages(const reading *r, const char *target) {
    wg_autofree char *written = wg_path_normalize(target);
    wg_autofree char *inside =
        is_outside(written) ? wg_place_inside(r->tree.place, written) : wg_strdup(written);
    return inside && wg_path_is_tree_path(inside) && wg_policy_match(r->model->policy, inside).packages;
}

/* The nearest folder at or above `location` that has a package.json, short of those that hold `project`. */
static char *package_around(reading *r, const char *location, const char *project) {
    for (wg_autofree char *folder = wg_strdup(location); !wg_path_within(project, folder);
         wg_path_go_up(folder)) {
        wg_autofree char *manifest = wg_path_join(folder, "package.json");
        if (reading_type(r, manifest))
            return wg_take(folder);
    }
    return NULL;
}

/* Where a path in the node_modules of `project` leads back into the source, it names a package of the
 * workspace, which is run as a whole. */
static void trust_installed(reading *r, const char *project, const char *target, const running *how) {
    trust_search_path(r, project);
    wg_autofree char *packages = wg_path_join(project, WG_NODE_MODULES);
    wg_autofree char *real = reading_resolve(r, "", packages, NULL);
    wg_autofree char *location = reading_resolve(r, "", target, how->rule);
    if (!location || is_outside(location) || (real && wg_path_within(location, real)) ||
        wg_path_within(project, location))
        return;
    wg_autofree char *written = wg_path_normalize(target), *other = project_of(location);
    STEP(link, r, written);
    if (other) {
        trust_search_path(r, other);
        return;
    }
    chain_trust_program(r, "", location, how);
    wg_autofree char *package = package_around(r, location, project);
    if (package)
        chain_trust_program(
            r, "", package,
            &(running){.rule = how->rule, .cwd = how->cwd, .depth = how->depth, .runtime = how->runtime});
}

static char *project_of_target(const reading *r, const char *target) {
    wg_autofree char *inside =
        is_outside(target) ? wg_place_inside(r->tree.place, target) : wg_strdup(target);
    return inside ? project_of(inside) : NULL;
}

static running running_of(const queued_reference *q) {
    return (running){q->rule, q->format, q->cwd, q->script, q->depth, {q->has_installed, q->aliases}};
}

static void trust_target(reading *r, const queued_reference *q, const char *target) {
    wg_autofree char *project = project_of_target(r, target);
    wg_autofree char *cwd = q->cwd ? patterns_bind(q->cwd, q->target, target) : NULL;
    running how = running_of(q);
    how.cwd = cwd;
    if (project)
        trust_installed(r, project, target, &how);
    else if (lies_in_packages(r, target))
        return;
    else if (q->kind == WG_REFERENCE_SCRIPT)
        trust_script(r, target, &how);
    else
        chain_trust_program(r, "", target, &how);
}

typedef struct matching {
    reading *r;
    const queued_reference *reference;
} matching;

static void trust_pattern(void *data, const char *folder, const char *pattern) {
    const matching *m = data;
    const queued_reference *q = m->reference;
    wg_autofree char *spelled = wg_format("%s%s", pattern, q->kind == WG_REFERENCE_FOLDER ? "/" : "");
    wg_autofree char *whole = wg_path_join(folder, spelled);
    STEP(arrival, m->r, whole);
    if (!lies_in_packages(m->r, whole))
        reading_trust_pattern(m->r, folder, spelled, q->script ? WG_ROLE_SCRIPT : WG_ROLE_PROGRAM, q->rule,
                              q->script);
}

/* A folder where a file was expected cannot be run, and may be all of the source. */
static int trust_match(void *data, const char *written) {
    const matching *m = data;
    wg_autofree char *location = reading_resolve(m->r, "", written, m->reference->rule);
    mode_t type = location ? reading_type(m->r, location) : 0;
    if (location && (!type || S_ISDIR(type) == (m->reference->kind == WG_REFERENCE_FOLDER)))
        trust_target(m->r, m->reference, written);
    return 0;
}

static void trust_matches(reading *r, const queued_reference *q) {
    running how = running_of(q);
    wg_autofree char *manner = manner_of(q->kind == WG_REFERENCE_FOLDER ? "/" : "", &how);
    if (reading_is_first_visit(r, "pattern", q->target, manner))
        globs_follow(r, "", q->target,
                     &(pattern_visitor){q->rule, trust_pattern, trust_match, &(matching){r, q}, manner});
}

static void trust_modules(reading *r, const queued_reference *q) {
    wg_autofree char *folder = strchr(q->target, '*') ? NULL : reading_resolve(r, "", q->target, NULL);
    if (folder)
        reading_trust(r, folder, WG_ROLE_MODULES, wg_policy_rule(r->model->policy, "python-module"), NULL);
}

static void trust_reference(reading *r, const queued_reference *q) {
    if (q->kind == WG_REFERENCE_TOOL) {
        STEP(tool, r, q->target);
        reading_trust(r, "", WG_ROLE_TOOL, wg_policy_rule(r->model->policy, q->target), q->target);
        return;
    }
    if (q->kind == WG_REFERENCE_MODULES) {
        trust_modules(r, q);
        return;
    }
    if (q->kind == WG_REFERENCE_SOURCE) {
        STEP(command, r, q->script);
        reading_trust(r, q->cwd, WG_ROLE_SOURCE, q->rule, q->script);
        return;
    }
    wg_autofree char *project = project_of_target(r, q->target);
    if (project)
        trust_search_path(r, project);
    if (q->kind == WG_REFERENCE_PACKAGES && !project)
        trust_packages(r, q->target);
    else if (q->kind != WG_REFERENCE_PACKAGES && strchr(q->target, '*'))
        trust_matches(r, q);
    else if (q->kind != WG_REFERENCE_PACKAGES)
        trust_target(r, q, q->target);
}

void chain_follow_queued(reading *r) {
    wg_strv chain = r->chain;
    for (size_t i = 0; i < r->queued; i++) {
        wg_auto(queued_reference) q = r->queue[i]; /* a copy, as the queue may move */
        r->chain = q.chain;
        trust_reference(r, &q);
        q.chain = r->chain;
    }
    r->chain = chain;
    r->queued = 0;
    free(wg_take(r->queue));
}
