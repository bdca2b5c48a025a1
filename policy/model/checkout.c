#include "wg/checkout.h"

#include "wg/gitindex.h"
#include "wg/gitpatterns.h"
#include "wg/judge.h"
#include "wg/path.h"
#include "wg/pointer.h"
#include "wg/repository.h"

#define ATTRIBUTES ".gitattributes"
#define SPARSE "info/sparse-checkout"
#define FOUND (-EEXIST)

/* A search for one guarded file that is affected. It ends with FOUND, another error, or 0. */
typedef struct search {
    const wg_checkout *checkout;
    const char *folder; /* to which the patterns are relative */
    int (*is_affected)(struct search *s, const char *path);
    const wg_buf *before, *after;
    wg_git_patterns old, new;
    wg_strv macros;
    char *found;
} search;

static void search_clear(search *s) {
    wg_git_patterns_clear(&s->old);
    wg_git_patterns_clear(&s->new);
    wg_strv_clear(&s->macros);
    free(s->found);
}

static int report(search *s, const char *path, int is_affected) {
    if (is_affected > 0)
        s->found = wg_strdup(path);
    return is_affected > 0 ? FOUND : is_affected;
}

/* A file that is absent reads as empty. */
static int read_patterns(const search *s, const char *folder, const char *name, wg_buf *text) {
    wg_autofree char *path = wg_path_join(folder, name);
    int r = s->checkout->tree->read(s->checkout->tree, path, WG_JUDGE_LIMIT, text);
    return r == -ENOENT ? 0 : r;
}

typedef int (*worktree_fn)(search *s, const char *gitdir);

/* Sets the search's folder to the worktree of `gitdir`, which is an absolute path if that lies outside. */
static int in_worktree(search *s, const char *gitdir, worktree_fn visit) {
    const wg_trusted *known = wg_model_trusted(s->checkout->model, gitdir, WG_ROLE_GITDIR);
    wg_autofree char *above = wg_path_is_named(gitdir, ".git") ? wg_path_parent(gitdir) : NULL;
    s->folder = known && known->detail ? known->detail : above;
    int r = s->folder ? visit(s, gitdir) : 0;
    s->folder = NULL;
    return r;
}

static int in_each_worktree(search *s, const char *gitdir, worktree_fn visit) {
    wg_tree *tree = s->checkout->tree;
    wg_autofree char *linked = wg_path_join(gitdir, "worktrees");
    wg_auto(wg_strv) names = {0};
    int r = tree->list(tree, linked, wg_collect_name, &names);
    if (r == 0 || r == -ENOENT)
        r = in_worktree(s, gitdir, visit);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *own = wg_path_join(linked, name);
        r = r ?: in_worktree(s, own, visit);
    }
    return r;
}

/* Sparse checkouts */

static bool may_be_deleted(const wg_checkout *checkout, const char *path,
                           const wg_classification *classification) {
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_strv) scripts = {0}, tools = {0};
    if (classification->class != WG_JUDGED || classification->git || wg_checkout_judges(classification))
        return classification->class != WG_GUARDED && !classification->git;
    wg_model_scripts(checkout->model, path, &scripts);
    wg_model_tools(checkout->model, &tools);
    return checkout->tree->read(checkout->tree, path, WG_JUDGE_LIMIT, &text) == 0 &&
           wg_judge_is_inert(classification->judge,
                             &(wg_judge_case){checkout->policy, path, &text, NULL, &scripts, &tools}, NULL);
}

static int check_tracked(void *data, const wg_index_entry *entry) {
    search *s = data;
    const wg_checkout *checkout = s->checkout;
    wg_autofree char *inner = wg_strndup(entry->path, entry->length), *path = wg_path_join(s->folder, inner);
    if (!S_ISREG(entry->mode) && !S_ISLNK(entry->mode))
        return 0;
    wg_classification classification = wg_model_classify(checkout->model, path, entry->mode);
    if (classification.class == WG_PLAIN || wg_sparse_keeps(&s->new, inner))
        return 0;
    int type = wg_tree_type(checkout->tree, path);
    return type <= 0 ? type : report(s, path, !may_be_deleted(checkout, path, &classification));
}

static int find_dropped(search *s, const char *gitdir) {
    wg_tree *tree = s->checkout->tree;
    wg_auto(wg_buf) present = {0};
    wg_autofree char *file = wg_path_join(gitdir, SPARSE), *index = wg_path_join(gitdir, "index");
    int r = s->after ? 0 : tree->read(tree, file, WG_JUDGE_LIMIT, &present);
    if (r < 0 || (r = wg_tree_type(tree, index)) <= 0) /* without either, git leaves everything in place */
        return r == -ENOENT ? 0 : r;
    if (*s->folder == '/')
        return report(s, s->folder, true);
    wg_git_patterns_clear(&s->new);
    wg_sparse_parse(s->after ?: &present, &s->new);
    int id_size = wg_git_id_size(tree, gitdir, NULL);
    return id_size < 0 ? id_size : wg_index_each(tree, gitdir, (size_t)id_size, check_tracked, s, NULL);
}

bool wg_checkout_drops_guarded(const wg_checkout *checkout, const char *gitdir) {
    wg_auto(search) s = {checkout};
    return in_each_worktree(&s, gitdir, find_dropped) != 0;
}

/* Conversions. A judged file is left out, since its judge reads CRLF as its tool does, and so is an
 * environment, which git does not track. */

static int check_converted(void *data, const char *path, mode_t type) {
    search *s = data;
    wg_classification classification = wg_model_classify(s->checkout->model, path, type);
    if (classification.git || wg_classification_is_environment(&classification))
        return WG_WALK_SKIP;
    return S_ISREG(type) && classification.class == WG_GUARDED ? report(s, path, s->is_affected(s, path)) : 0;
}

static int find_converted(search *s, const char *gitdir) {
    (void)gitdir;
    return *s->folder == '/' ? report(s, s->folder, true)
                             : wg_tree_walk(s->checkout->tree, s->folder, check_converted, s);
}

static int always(search *s, const char *path) {
    (void)s, (void)path;
    return true;
}

bool wg_checkout_has_guarded(const wg_checkout *checkout, const char *gitdir) {
    wg_auto(search) s = {checkout, .is_affected = always};
    return in_each_worktree(&s, gitdir, find_converted) != 0;
}

/* Whether any `.gitattributes` above `path` converts it, even if another line overrides that. */
static int is_converted_above(const search *s, const char *path) {
    for (wg_autofree char *folder = wg_strdup(path); *folder;) {
        wg_path_go_up(folder);
        wg_auto(wg_buf) text = {0}, lines = {0};
        wg_auto(wg_git_patterns) patterns = {0};
        int r = read_patterns(s, folder, ATTRIBUTES, &text);
        wg_attributes_parse(s->checkout->policy, &text, &s->macros, &patterns);
        if (r < 0 || wg_attributes_of(&patterns, wg_path_within(path, folder), &lines))
            return r < 0 ? r : true;
    }
    return false;
}

/* Git ignores a line for many reasons, so no line is trusted to override another: wherever one converts a
 * file, the lines for that file must stay as they are. */
static int has_other_conversion(search *s, const char *path) {
    const char *inner = wg_path_within(path, s->folder);
    wg_auto(wg_buf) before = {0}, after = {0};
    bool converted = wg_attributes_of(&s->old, inner, &before),
         converts = wg_attributes_of(&s->new, inner, &after);
    if (wg_buf_equal(&before, &after))
        return false;
    return converted || converts ? true : is_converted_above(s, path);
}

static bool have_same_macros(const wg_buf *before, const wg_buf *after) {
    wg_auto(wg_strv) old = {0}, new = {0};
    wg_attributes_macros(before, &old);
    wg_attributes_macros(after, &new);
    wg_autofree char *old_text = wg_strv_join(&old, "\n"), *new_text = wg_strv_join(&new, "\n");
    return wg_streq(old_text, new_text);
}

static int add_macros_above(search *s) {
    for (wg_autofree char *folder = wg_strdup(*s->folder == '/' ? "" : s->folder);; wg_path_go_up(folder)) {
        wg_auto(wg_buf) text = {0};
        int r = read_patterns(s, folder, ATTRIBUTES, &text);
        wg_attributes_macros(&text, &s->macros);
        if (r < 0 || !*folder)
            return r;
    }
}

/* A line may name a guarded file that is not there yet. */
static int find_named(search *s) {
    wg_auto(wg_strv) examples = {0};
    int r = 0;
    wg_attributes_examples(&s->new, &examples);
    for (size_t i = 0; r >= 0 && *s->folder != '/' && i < examples.count; i++) {
        wg_autofree char *path = wg_path_join(s->folder, examples.items[i]);
        r = check_converted(s, path, S_IFREG);
    }
    return WG_MIN(r, 0);
}

static int find_reconverted(search *s, const char *gitdir) {
    wg_git_patterns_clear(&s->old);
    wg_git_patterns_clear(&s->new);
    wg_attributes_macros(s->after, &s->macros);
    int r = add_macros_above(s);
    wg_attributes_parse(s->checkout->policy, s->before, &s->macros, &s->old);
    wg_attributes_parse(s->checkout->policy, s->after, &s->macros, &s->new);
    s->is_affected = have_same_macros(s->before, s->after) ? has_other_conversion : always;

    wg_auto(wg_buf) before = {0}, after = {0};
    bool converted = wg_attributes_of(&s->old, NULL, &before),
         converts = wg_attributes_of(&s->new, NULL, &after);
    if (r < 0 || (s->is_affected != always && wg_buf_equal(&before, &after)))
        return r;
    if (*s->folder == '/' && s->is_affected != always && !converted && !converts)
        return 0;
    return find_converted(s, gitdir) ?: find_named(s);
}

bool wg_checkout_judges(const wg_classification *classification) {
    return classification->git == WG_GITFILE_CHECKOUT ||
           (classification->judge && wg_streq(classification->judge, "attributes"));
}

bool wg_checkout_is_inert(const wg_checkout *checkout, const wg_classification *classification,
                          const char *path, const wg_buf *before, const wg_buf *after, wg_buf *reason) {
    wg_autofree char *gitdir = wg_classification_gitdir(classification, path), *folder = wg_path_parent(path);
    wg_auto(search) s = {checkout, folder, .before = before, .after = after};
    bool is_sparse = gitdir && wg_path_is_named(path, wg_path_name(SPARSE));
    int r = !gitdir     ? find_reconverted(&s, NULL)
            : is_sparse ? (after ? in_worktree(&s, gitdir, find_dropped) : 0)
                        : in_each_worktree(&s, gitdir, find_reconverted);
    if (r == FOUND && s.found)
        wg_buf_printf(
            reason, is_sparse ? "git would delete %s" : "git could write %s with other bytes than it has now",
            s.found);
    else if (r != 0)
        wg_buf_printf(reason, "it is not known which guarded files it affects: %s", strerror(abs(r)));
    return r == 0;
}

/* Adds the lines of one file for `inner`, if any of them converts it. */
static void add_conversions(search *s, const char *folder, const char *name, const char *inner,
                            wg_strv *found) {
    wg_auto(wg_buf) text = {0}, lines = {0};
    wg_auto(wg_git_patterns) patterns = {0};
    if (read_patterns(s, folder, name, &text) < 0)
        wg_strv_consume(found, wg_format("an unreadable %s", name));
    wg_attributes_macros(&text, &s->macros);
    wg_attributes_parse(s->checkout->policy, &text, &s->macros, &patterns);
    if (wg_attributes_of(&patterns, inner, &lines))
        wg_strv_split(found, wg_buf_str(&lines), "\n");
}

/* The files above come first, for their macros. */
static void list_conversions(search *s, const char *folder, const char *path, wg_strv *found) {
    wg_tree *tree = s->checkout->tree;
    wg_autofree char *dot_git = wg_path_join(folder, ".git"), *parent = wg_path_parent(folder);
    wg_autofree char *gitdir = wg_tree_type(tree, dot_git) > 0 ? wg_pointer_follow(tree, dot_git) : NULL;
    wg_autofree char *common = gitdir ? wg_git_common_dir(tree, gitdir) : NULL;
    wg_auto(wg_gitconfig) config = {0};
    if (!gitdir && *folder)
        list_conversions(s, parent, path, found);
    if (common && *common != '/')
        add_conversions(s, common, "info/attributes", wg_path_within(path, folder), found);
    add_conversions(s, folder, ATTRIBUTES, wg_path_within(path, folder), found);
    if (!gitdir || wg_model_other_config(s->checkout->model, gitdir, "", &config) < 0)
        return;
    for (const char *const *key = (const char *[]){"core.autocrlf", "core.eol", NULL}; *key; key++)
        if (wg_gitconfig_writes_crlf(wg_gitconfig_get(&config, *key)))
            wg_strv_consume(found, wg_format("%s = %s", *key, wg_gitconfig_get(&config, *key)));
}

void wg_checkout_explain(const wg_checkout *checkout, const wg_classification *classification,
                         const char *path, wg_buf *reason) {
    wg_auto(search) s = {checkout};
    wg_auto(wg_strv) found = {0};
    wg_autofree char *folder = wg_path_parent(path);
    if (classification->class == WG_GUARDED && wg_classification_is_worth_remembering(classification))
        list_conversions(&s, folder, path, &found);
    wg_autofree char *list = wg_strv_join(&found, "', '");
    if (found.count > 0)
        wg_buf_printf(reason, "%sa checkout may write it with other bytes than these, because of '%.400s'",
                      reason->len ? ", and " : "", list);
}
