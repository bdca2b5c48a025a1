#include "git_config.h"

#include <unistd.h>

#include "agent_gitdirs.h"
#include "wg/checkout.h"
#include "wg/gitinstall.h"
#include "wg/repository.h"
#include "wg/upstream.h"

#define URL_MARK "url:"

typedef struct config_case {
    const wg_view *view;
    const char *path;
    char *gitdir; /* NULL for a file that only the global config includes */
} config_case;

static bool path_is_inert(void *data, const wg_gitconfig_entry *entry, const char *path, char **respelled) {
    const config_case *c = data;
    wg_pointer_context context = wg_agent_gitdirs_context(c->view);
    return c->gitdir && wg_pointer_value_is_inert(&context, c->gitdir, entry, path, respelled);
}

char *wg_agent_url_mark(const char *path, const char *key_and_value) {
    return wg_format(URL_MARK "%s\n%s", path, key_and_value);
}

void wg_agent_urls_list(const wg_view *view, const char *gitdir, wg_strv *urls) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_autofree char *config = wg_path_join(gitdir, "config"), *own = wg_agent_url_mark(config, "");
    bool may_have_moved = wg_agent_gitdirs_have(view, gitdir);
    WG_MAP_EACH(node, &view->store->marks)
        if (wg_after(node->key, may_have_moved ? URL_MARK : own))
            wg_strv_add(urls, node->key + strlen(URL_MARK));
}

/* A repository's config is several files, and each is judged with the others' entries. */
static bool is_of_same_repository(const config_case *c, const char *file) {
    wg_tree *host = &c->view->host->tree;
    wg_classification classification = wg_model_classify(c->view->host_model, file, S_IFREG);
    wg_autofree char *gitdir = wg_classification_gitdir(&classification, file);
    if (classification.git != WG_GITFILE_CONFIG || !gitdir || !c->gitdir)
        return classification.git == WG_GITFILE_CONFIG && !gitdir;
    wg_autofree char *ours = wg_git_common_dir(host, c->gitdir), *theirs = wg_git_common_dir(host, gitdir);
    return ours && theirs && wg_streq(ours, theirs);
}

static bool is_marked_beside(const config_case *c, const char *url) {
    WG_MAP_EACH(node, &c->view->store->marks) {
        const char *file = wg_after(node->key, URL_MARK), *end = file ? strchr(file, '\n') : NULL;
        wg_autofree char *path =
            end && wg_streq(end + 1, url) ? wg_strndup(file, (size_t)(end - file)) : NULL;
        if (path && is_of_same_repository(c, path))
            return true;
    }
    return false;
}

static bool url_is_agents(void *data, const wg_gitconfig_entry *entry) {
    const config_case *c = data;
    wg_autofree char *url = wg_format("%s\n%s", entry->key, entry->value ? entry->value : "");
    wg_autofree char *mark = wg_agent_url_mark(c->path, url);
    return wg_map_has(&c->view->store->marks, mark) || is_marked_beside(c, url);
}

static const char *worktree_of(const wg_view *view, const char *gitdir) {
    const wg_trusted *known = wg_model_trusted(view->host_model, gitdir, WG_ROLE_GITDIR);
    return known ? known->detail : NULL;
}

static bool is_so(void *data, wg_gitconfig_question question) {
    const config_case *c = data;
    const wg_view *view = c->view;
    wg_checkout checkout = {view->policy, view->host_model, &view->host->tree};
    if (!c->gitdir) /* the file applies to every repository */
        return false;
    switch (question) {
    case WG_IS_NEW_REPOSITORY:
        return wg_agent_gitdirs_have(view, c->gitdir) ||
               (!wg_model_trusted(view->host_model, c->gitdir, WG_ROLE_GITDIR) &&
                wg_is_repository(checkout.tree, c->gitdir) == 0);
    case WG_HAS_WORKTREE:
        return wg_path_is_named(c->gitdir, ".git") || worktree_of(view, c->gitdir);
    case WG_SPARSE_KEEPS_GUARDED:
        return !wg_checkout_drops_guarded(&checkout, c->gitdir);
    case WG_HAS_NO_GUARDED:
        return !wg_checkout_has_guarded(&checkout, c->gitdir);
    }
    return false;
}

/* The tree path that a value names, by its text alone, or NULL. A relative one starts from `worktree`. */
static char *hooks_folder(const wg_place *place, const char *worktree, const char *value) {
    wg_autofree char *expanded = wg_git_expand_path(value), *path = wg_path_normalize(expanded);
    if (wg_path_has_part(expanded, ".."))
        return NULL;
    if (*path == '/')
        return wg_place_inside(place, path);
    return worktree && *worktree != '/' ? wg_path_join(worktree, path) : NULL;
}

/* Tools write the main worktree's folder as an absolute path, so that linked worktrees use it too. The other
 * way round would make their own copies count. */
static bool are_same_hooks(void *data, const char *before, const char *after, char **respelled) {
    const config_case *c = data;
    const wg_place *place = &c->view->host->place;
    wg_autofree char *common = c->gitdir ? wg_git_common_dir(&c->view->host->tree, c->gitdir) : NULL;
    if (!common || *common == '/' || (*after != '/' && (!before || *before == '/' || *before == '~')))
        return false;
    const char *worktree = worktree_of(c->view, common);
    wg_autofree char *old = before ? hooks_folder(place, worktree, before) : wg_path_join(common, "hooks");
    wg_autofree char *new = hooks_folder(place, worktree, after);
    if (!old || !new || !wg_streq(old, new))
        return false;
    if (*after == '/')
        *respelled = wg_place_outside(place, new);
    return true;
}

static bool is_hosts_repository(void *data, const char *path) {
    const config_case *c = data;
    wg_tree *host = &c->view->host->tree;
    wg_auto(wg_resolved) place = {0};
    /* A relative path counts from the worktree that git runs in, and there may be others. */
    if (*path != '/' || wg_tree_resolve(host, "", path, &place) < 0 || place.outside)
        return false;
    wg_autofree char *spelled = wg_place_outside(host->place, place.path);
    wg_autofree char *dot_git = wg_path_join(place.path, ".git");
    const char *gitdir = wg_tree_type(host, dot_git) == S_IFDIR ? dot_git : place.path;
    return wg_streq(spelled, path) /* a symlink on the way could be changed */ &&
           wg_model_trusted(c->view->host_model, gitdir, WG_ROLE_GITDIR) &&
           !wg_agent_gitdirs_have(c->view, gitdir);
}

static bool is_hosts_branch(void *data, const char *name) {
    const config_case *c = data;
    return !c->gitdir || wg_history_is_hosts_branch(c->view->history, c->gitdir, name);
}

static bool is_linked(const wg_view *view, const char *gitdir) {
    wg_autofree char *common = gitdir ? wg_git_common_dir(&view->host->tree, gitdir) : NULL;
    return !common || !wg_streq(common, gitdir);
}

static bool guards_pull(config_case *c) {
    return c->view->history && !is_so(c, WG_IS_NEW_REPOSITORY);
}

static bool never(void *data) {
    (void)data;
    return false;
}

static bool is_inert_as_new(config_case *c, const char *gitdir) {
    wg_tree *host = &c->view->host->tree;
    wg_autofree char *file = wg_path_join(gitdir, "config.worktree");
    wg_auto(wg_buf) nothing = {0}, text = {0};
    wg_auto(wg_gitconfig_split) split = {0};
    wg_gitconfig_context context = {
        c->view->policy, NULL,           path_is_inert,
        never,           url_is_agents,  c,
        is_so,           are_same_hooks, guards_pull(c) ? is_hosts_repository : NULL,
        is_hosts_branch, true,           is_linked(c->view, gitdir)};
    int type = wg_tree_type(host, file);
    return !type ||
           (type == S_IFREG && host->read(host, file, WG_GITCONFIG_LIMIT, &text) == 0 &&
            wg_gitconfig_judge(&context, &nothing, &text, NULL, &split, NULL) == 0 && split.held_count == 0);
}

static int check_worktree(void *data, const char *name, mode_t type) {
    config_case *c = data;
    (void)type;
    wg_autofree char *gitdir = wg_format("%s%sworktrees/%s", c->gitdir, *c->gitdir ? "/" : "", name);
    return !is_inert_as_new(c, gitdir);
}

static bool worktree_config_is_inert(void *data) {
    config_case *c = data;
    wg_tree *host = &c->view->host->tree;
    if (!c->gitdir || !is_inert_as_new(c, c->gitdir))
        return false;
    wg_autofree char *worktrees = wg_path_join(c->gitdir, "worktrees");
    return !wg_tree_type(host, worktrees) || host->list(host, worktrees, check_worktree, c) == 0;
}

void wg_decide_git_config(const wg_view *view, const wg_candidate *c, const wg_buf *host, const wg_buf *agent,
                          wg_decision *out) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_autofree char *gitdir = wg_classification_gitdir(&out->classification, c->path);
    config_case data = {view, c->path, gitdir};
    wg_auto(wg_gitconfig) others = {0};
    int unread = wg_model_other_config(view->host_model, gitdir, c->path, &others);
    const wg_entry *entry = wg_view_entry(view, c->path);
    wg_gitconfig_context context = {view->policy,
                                    &others,
                                    path_is_inert,
                                    worktree_config_is_inert,
                                    url_is_agents,
                                    &data,
                                    is_so,
                                    are_same_hooks,
                                    guards_pull(&data) ? is_hosts_repository : NULL,
                                    is_hosts_branch,
                                    entry && (entry->is.request || entry->is.conflict),
                                    is_linked(view, gitdir)};

    wg_error error;
    out->outcome = WG_HELD;
    out->depends = true;
    if (unread < 0) {
        wg_buf_printf(&out->reason, "git's other config cannot be read: %s", strerror(-unread));
        return;
    }
    if (wg_gitconfig_judge(&context, host, agent, c->keys, &out->config, &error) < 0) {
        wg_buf_printf(&out->reason, "it is held whole, as %s", error.message);
        return;
    }
    out->rewritten = true;
    wg_buf_add(&out->text, out->config.host.data, out->config.host.len);
    out->unlisted = out->config.held_count == 0 && out->config.private_count > 0;
    out->outcome = out->config.held_count > 0 ? WG_HELD : out->unlisted ? WG_HELD_FOR_NOW : WG_INERT;
}
