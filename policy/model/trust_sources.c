/* Which paths are trust sources, and what each kind makes trusted. Repositories have a file of their own. */
#include <unistd.h>

#include "internal.h"

#define SHAPE_NAMES "head objects refs commondir"
#define ENVIRONMENT_MARKS "pyvenv.cfg conda-meta"

/* A symlink that a chain trusts is followed by that chain, so only these need a trust source. */
static bool is_guarded_in_place(const wg_classification *classification) {
    const wg_trusted *by = classification->trusted;
    return classification->class != WG_PLAIN &&
           (!by || by->role == WG_ROLE_GITDIR || by->role == WG_ROLE_ENVIRONMENT);
}

char *trust_source_for(const wg_model *model, const char *path, mode_t type, bool is_new) {
    if (is_new && wg_path_is_named(path, SHAPE_NAMES)) {
        wg_autofree char *folder = wg_path_parent(path);
        if (!wg_path_is_named(folder, ".git"))
            return wg_path_join(folder, "HEAD");
    }
    bool is_trust_source = wg_path_is_named(path, ".git " ENVIRONMENT_MARKS);
    if (!is_trust_source && S_ISLNK(type)) {
        wg_classification classification = model_classify_directly(model, path, type);
        is_trust_source = is_guarded_in_place(&classification) || wg_policy_leads(model->policy, path) ||
                          wg_policy_match(model->policy, path).if_run ||
                          wg_policy_secrecy(model->policy, path);
    }
    return is_trust_source || (S_ISREG(type) && aliases_can_name_others(model, path)) ? wg_strdup(path)
                                                                                      : NULL;
}

/* Whether a guard may cover all that is in the folder of `path`. */
static bool may_lie_in_guarded_folder(const wg_policy *policy, wg_model_cursor *cursor, const char *path) {
    size_t length = (size_t)(wg_path_name(path) - path);
    if (length != cursor->folder.len || memcmp(path, wg_buf_str(&cursor->folder), length) != 0) {
        wg_buf_resize(&cursor->folder, 0);
        wg_buf_add(&cursor->folder, path, length);
        wg_autofree char *folder = wg_path_parent(path);
        wg_match match = wg_policy_match(policy, folder);
        cursor->may_be_guarded = match.class != WG_PLAIN && !match.rule->environment;
    }
    return cursor->may_be_guarded;
}

bool wg_model_may_be_trust_source(const wg_policy *policy, wg_model_cursor *cursor, const char *path,
                                  mode_t type) {
    const char *name = wg_path_name(path);
    if (S_ISLNK(type) || ((*name & 0x80 || strchr(".hHpPcC", *name)) &&
                          wg_path_is_named(name, ".git head " ENVIRONMENT_MARKS)))
        return true;
    return S_ISREG(type) &&
           (wg_policy_may_match(policy, name) || may_lie_in_guarded_folder(policy, cursor, path));
}

static running by_reference(const reading *r) {
    return (running){.rule = wg_policy_rule(r->model->policy, "reference")};
}

static int read_search_path(void *data, const char *path) {
    running how = by_reference(data);
    STEP(arrival, (reading *)data, path);
    chain_follow_file(data, path, path, &how);
    return 0;
}

static void read_environment(reading *r, const char *mark) {
    wg_autofree char *folder = wg_path_parent(mark);
    if (!reading_type(r, mark) || wg_policy_match(r->model->policy, mark).packages)
        return;
    const wg_rule *rule = wg_policy_rule(r->model->policy, "environment");
    if (*folder) {
        reading_trust(r, folder, WG_ROLE_ENVIRONMENT, rule, NULL);
    } else {
        /* An environment made in the workspace itself: guard what Python reads, and leave the source. */
        static const char *const parts[] = {"pyvenv.cfg", "conda-meta", "bin", "lib",
                                            "lib64",      "Scripts",    "etc"};
        for (size_t i = 0; i < WG_COUNT(parts); i++)
            reading_trust(r, parts[i], WG_ROLE_ENVIRONMENT, rule, NULL);
    }
    running how = by_reference(r);
    chain_follow_file(r, mark, mark, &how);
    globs_follow(r, folder, "lib/python*/site-packages/*.pth",
                 &(pattern_visitor){.rule = rule, .match = read_search_path, .data = r});
}

/* writeguard's own program and policies, where a symlink or an odd HOME puts them in the workspace. */
static void read_own_files(reading *r) {
    wg_policy_sources sources = {0};
    wg_policy_sources_default(&sources, r->tree.place->root);
    char program[PATH_MAX] = "";
    const char *files[] = {sources.system_file, sources.user_file,
                           readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? program : NULL};
    const wg_rule *rule = wg_policy_rule(r->model->policy, "writeguard");
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        wg_autofree char *location = files[i] ? reading_resolve(r, "", files[i], rule) : NULL;
        if (location)
            reading_trust(r, location, WG_ROLE_PROGRAM, rule, NULL);
    }
}

void trust_source_read(reading *r) {
    const char *path = r->trust_source->path;
    if (wg_streq(path, OUTER_TRUST_SOURCE)) {
        read_own_files(r);
        repository_read_outer(r);
        return;
    }
    if (is_outside(path)) {
        host_names_read(r);
        return;
    }
    if (wg_streq(wg_path_name(path), "HEAD")) {
        wg_autofree char *folder = wg_path_parent(path);
        repository_read_folder(r, folder);
    }

    /* Not noted as a look: a trust source's own path is known, and one that is gone should leave nothing
     * behind. */
    int type = reading_answer(r, path, wg_tree_type(r->model->tree, path));
    if (type <= 0)
        return;
    STEP(start, r, path);
    if (wg_path_is_named(path, ".git"))
        repository_read_dot_git(r, path);
    else if (wg_path_is_named(path, ENVIRONMENT_MARKS))
        read_environment(r, path);
    else if (type == S_IFLNK || (type == S_IFREG && aliases_can_name_others(r->model, path)))
        aliases_read(r, path, path);
}
