/* wgctl explain: what happens to an agent's write to a path, and why. */
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "../review/review.h"
#include "inspect.h"
#include "wg/judge.h"
#include "wg/path.h"

static const char help[] =
    "Usage: wgctl explain [--json] PATH...\n\n"
    "Says what happens when an agent writes to each path, which rule decides that, and how the host\n"
    "gets to the file. The path need not exist; end it in / to ask about a new folder.\n\n"
    "      --json  print {\"paths\":[{\"path\",\"class\",\"rule\",\"why\",\"chain\",...}]}\n";

static const char *const class_names[] = {
    [WG_PLAIN] = "plain", [WG_JUDGED] = "judged", [WG_GUARDED] = "guarded", [WG_PRIVATE] = "private"};

typedef struct explainer {
    inspection workspace;
    wg_model *model;
    json_object *status; /* NULL if it could not be had */
} explainer;

static void explainer_clear(explainer *e) {
    json_object_put(e->status);
    wg_model_freep(&e->model);
    inspection_clear(&e->workspace);
}

static bool is_secret(const explainer *e, const char *path, mode_t type) {
    wg_tree *tree = &e->workspace.disk->tree;
    const wg_trusted *link = wg_model_trusted(e->model, path, WG_ROLE_SECRET);
    const char *name = link ? link->detail : path;
    wg_secrecy secrecy = S_ISDIR(type) ? WG_SECRET_NO : wg_policy_secrecy(e->workspace.policy, name);
    wg_auto(wg_buf) content = {0};
    if (secrecy != WG_SECRET_BY_CONTENT)
        return secrecy == WG_SECRET_BY_NAME;
    return tree->read(tree, path, WG_JUDGE_LIMIT, &content) == 0 && wg_judge_is_secret(name, &content);
}

static bool is_hidden(const explainer *e, const char *path) {
    wg_auto(wg_strv) hidden = {0};
    wg_json_strv(e->status, "hidden", &hidden);
    return wg_strv_contains(&hidden, path);
}

/* The items that hold the path, or that lie within it. */
static void add_pending(const explainer *e, const char *path, json_object *out) {
    json_object *ids = wg_json_add_array(out, "pending");
    WG_JSON_EACH(item, wg_json_get(e->status, "pending"))
        if (wg_path_within(path, wg_json_str(item, "path")) ||
            wg_path_within(wg_json_str(item, "path"), path))
            wg_json_push_str(ids, wg_json_str(item, "id"));
}

/* A write goes where the symlinks among the path's folders lead. Returns NULL if that is outside. */
static char *real_path(wg_tree *tree, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    wg_auto(wg_resolved) resolved = {0};
    if (wg_tree_resolve(tree, "", parent, &resolved) < 0)
        return wg_strdup(path);
    return resolved.outside ? NULL : wg_path_join(resolved.path, wg_path_name(path));
}

/* Whether creating the file could make the folder a repository or an environment, say. */
static bool can_promote(const explainer *e, const char *path, mode_t type) {
    wg_autofree char *name = wg_path_folded(wg_path_name(path));
    return wg_is_one_of(name, "head objects refs commondir conda-meta") &&
           wg_model_is_affected(e->model, path, type, true);
}

typedef struct link_search {
    const explainer *e;
    struct stat file;
    char *name; /* another that the file has */
} link_search;

static int check_name(void *data, const char *path, mode_t type) {
    link_search *s = data;
    wg_tree *tree = &s->e->workspace.disk->tree;
    struct stat st;
    if (!S_ISREG(type) || wg_model_classify(s->e->model, path, type).class == WG_PLAIN ||
        tree->stat(tree, path, &st) < 0 || st.st_ino != s->file.st_ino || st.st_dev != s->file.st_dev)
        return 0;
    s->name = wg_strdup(path);
    return -ECANCELED;
}

/* A guarded path that the file at `path` is a hard link to, or NULL. */
static char *guarded_link(const explainer *e, const char *path) {
    wg_tree *tree = &e->workspace.disk->tree;
    link_search s = {e};
    if (tree->stat(tree, path, &s.file) < 0 || !S_ISREG(s.file.st_mode) || s.file.st_nlink < 2)
        return NULL;
    int r = wg_tree_walk(tree, "", check_name, &s);
    if (!s.name && tree->place->external_gitdir)
        r = wg_tree_walk(tree, WG_EXTERNAL_GITDIR, check_name, &s) ?: r;
    if (!s.name && r < 0)
        cli_warn("%s has other names, which cannot all be found: %s", path, strerror(-r));
    return s.name;
}

static void explain(const explainer *e, const char *path, bool as_folder, json_object *out) {
    wg_tree *tree = &e->workspace.disk->tree;
    int found = wg_tree_type(tree, path);
    mode_t type = found > 0 ? (mode_t)found : as_folder ? S_IFDIR : S_IFREG;
    wg_classification classification =
        wg_existing_classification(&(wg_existing){e->workspace.policy, e->model, tree, path, type});
    if (S_ISDIR(type) && classification.git && classification.class == WG_PLAIN)
        classification.rule = wg_policy_rule(e->workspace.policy, "git-folder");
    const char *judge = classification.git ? wg_gitdir_rule(e->workspace.policy, classification.git)->name
                                           : classification.judge;
    /* All but four hooks are held whatever they say. */
    if (classification.git == WG_GITFILE_HOOK && classification.class == WG_JUDGED)
        classification.class = WG_GUARDED;

    wg_autofree char *link = classification.class == WG_PLAIN ? guarded_link(e, path) : NULL;
    if (link)
        classification = (wg_classification){.class = WG_GUARDED,
                                             .rule = wg_policy_rule(e->workspace.policy, "reference")};
    if (is_hidden(e, path))
        classification =
            (wg_classification){.class = WG_PRIVATE, .rule = wg_policy_rule(e->workspace.policy, "secret")};

    wg_json_set_str(out, "path", *path ? path : ".");
    wg_json_set_bool(out, "exists", found != 0);
    wg_json_set_str(out, "class", class_names[classification.class]);
    inspect_describe(out, &classification);
    wg_json_set_str(out, "origin", classification.rule ? classification.rule->origin : NULL);
    wg_json_set_bool(out, "locked", classification.rule && classification.rule->locked);
    wg_json_set_str(out, "judge", classification.class == WG_JUDGED ? judge : NULL);
    wg_json_set_str(out, "link", link);
    wg_json_set_bool(out, "secret", is_secret(e, path, type));
    wg_json_set_bool(out, "promotes",
                     !found && classification.class == WG_PLAIN && can_promote(e, path, type));
    add_pending(e, path, out);
}

static void render_effect(term_page *page, json_object *answer, bool deny) {
    const char *class = wg_json_str(answer, "class"), *held = deny ? "refused" : "held until you approve it";
    if (wg_streq(class, "guarded"))
        term_line(page, 2, TERM_PLAIN, "An agent's change is %s.", held);
    else if (wg_streq(class, "judged"))
        term_line(page, 2, TERM_PLAIN,
                  "An agent's change passes if the judge '%s' finds it inert, and is otherwise %s.",
                  wg_json_str(answer, "judge"), held);
    else if (wg_streq(class, "private"))
        term_line(page, 2, TERM_PLAIN, "An agent's change stays in its own view, and nobody is asked.");
    else if (!wg_json_bool(answer, "secret"))
        term_line(page, 2, TERM_PLAIN, "An agent's change reaches the host at once.");
    if (wg_json_bool(answer, "promotes"))
        term_line(page, 2, TERM_PLAIN,
                  "If creating it makes other files trusted, as by completing a repository, that is %s.",
                  held);
}

static void render_answer(term_page *page, json_object *answer, bool deny) {
    bool secret = wg_json_bool(answer, "secret");
    term_line(page, 0, TERM_BOLD, "%s: %s%s%s", wg_json_str(answer, "path"), wg_json_str(answer, "class"),
              secret ? ", secret" : "", wg_json_bool(answer, "exists") ? "" : " (not on the host)");
    render_effect(page, answer, deny);
    if (wg_streq(wg_json_str(answer, "rule"), "secret"))
        term_line(page, 2, TERM_PLAIN, "`wgctl run --reveal %s` shows it to the agent.",
                  wg_json_str(answer, "path"));
    else if (secret)
        term_line(page, 2, TERM_PLAIN,
                  "If you put credentials here that git does not track, the file is hidden, and an agent's "
                  "change stays in its own view.");
    /* A plain path has a rule in two cases: it is git's own data, or the rule was lifted for it. */
    const char *rule = wg_json_str(answer, "rule");
    bool lifted = wg_streq(wg_json_str(answer, "class"), "plain") &&
                  !wg_is_one_of(rule, "git-data git-lock git-folder");
    if (*wg_json_str(answer, "link"))
        term_line(page, 2, TERM_PLAIN, "It is a hard link to %s.", wg_json_str(answer, "link"));
    else if (*wg_json_str(answer, "why") && !lifted)
        term_line(page, 2, TERM_PLAIN, "%s", wg_json_str(answer, "why"));
    if (*rule)
        term_line(page, 2, TERM_FAINT, "%srule %s, from %s%s", lifted ? "an exception to " : "", rule,
                  wg_json_str(answer, "origin"), wg_json_bool(answer, "locked") ? ", locked" : "");
    inspect_render_chain(page, 2, answer);
    WG_JSON_EACH(id, wg_json_get(answer, "pending"))
        term_line(page, 2, TERM_WARNING, "A change waits for review: wgctl diff %.8s",
                  json_object_get_string(id));
}

/* The explanation stands without the status, so a failure to get that is only a warning. */
static int explainer_open(explainer *e) {
    int result = review_workspace(REVIEW_TO_PREPARE, &e->workspace.root);
    if (result < 0)
        return result;
    wg_autoptr(wg_client) client = wg_client_new(e->workspace.root);
    wg_autojson json_object *request = wg_request_new("status");
    wg_auto(wg_strv) flags = {0};
    wg_error error;
    int asked = wg_client_call(client, request, &e->status, &error);
    wg_client_rest(client);
    wg_json_strv(e->status, "flags", &flags);
    if ((result = inspection_open(&e->workspace, &flags)) < 0)
        return result;
    if (asked < 0)
        cli_warn("%s", error.message);
    e->model = wg_model_new(e->workspace.policy, &e->workspace.disk->tree);
    wg_model_scan(e->model, "");
    if ((result = wg_model_error(e->model)) < 0)
        cli_warn("cannot tell what is guarded, as a part of the workspace cannot be read: %s",
                 strerror(-result));
    return result;
}

static int explain_typed(const explainer *e, const char *typed, json_object *answers) {
    wg_autofree char *written = NULL;
    if (cli_tree_path(e->workspace.root, typed, &written) < 0)
        return CLI_FAILED;
    wg_autofree char *path = real_path(&e->workspace.disk->tree, written);
    if (!path)
        return cli_fail("'%s' leads out of the workspace through a symlink", typed);
    explain(e, path, wg_ends_with(typed, "/"), wg_json_push_object(answers));
    return CLI_OK;
}

/* Why a path that seems plain may be guarded all the same. */
static void warn_of_problems(const explainer *e, json_object *answers) {
    wg_auto(wg_strv) problems = {0};
    WG_JSON_EACH(answer, answers)
        if (problems.count == 0 && wg_streq(wg_json_str(answer, "class"), "plain"))
            wg_model_problems(e->model, false, &problems);
    WG_STRV_EACH(problem, &problems)
        cli_warn("%s", problem);
}

static int explain_all(char **typed, bool json) {
    wg_auto(explainer) e = {0};
    if (explainer_open(&e) < 0)
        return CLI_FAILED;

    int status = CLI_OK;
    wg_autojson json_object *report = json_object_new_object();
    json_object *answers = wg_json_add_array(report, "paths");
    for (; *typed; typed++)
        if (explain_typed(&e, *typed, answers) != CLI_OK)
            status = CLI_FAILED;
    warn_of_problems(&e, answers);
    if (json) {
        cli_print_json(report);
        return status;
    }
    bool deny =
        wg_policy_settings(e.workspace.policy)->deny || wg_streq(wg_json_str(e.status, "mode"), "deny");
    wg_auto(term_page) page = term_page_new();
    WG_JSON_EACH(answer, answers)
        render_answer(&page, answer, deny);
    term_print(&page);
    return status;
}

int cmd_explain(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    for (int option; (option = cli_option(argc, argv, "h", options)) != -1;) {
        if (option == '?')
            return CLI_USAGE;
        if (option == 'h')
            return fputs(help, stdout) < 0 ? CLI_FAILED : CLI_OK;
        json = true;
    }
    if (optind == argc)
        return cli_usage("explain", "name at least one path");
    return explain_all(argv + optind, json);
}
