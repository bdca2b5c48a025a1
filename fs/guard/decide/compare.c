#include "compare.h"

#include "agent_gitdirs.h"
#include "approved.h"
#include "git_config.h"
#include "git_names.h"
#include "objects.h"
#include "stock.h"
#include "view/git.h"
#include "view/tokens.h"
#include "wg/checkout.h"
#include "wg/gittokens.h"
#include "wg/judge.h"

static wg_outcome held_since(wg_comparison *cmp, const char *why) {
    wg_buf_puts(&cmp->out->reason, why);
    return WG_HELD;
}

static bool read_side(wg_comparison *cmp, int fd, size_t limit, wg_buf *text) {
    int r = fd < 0 ? 0 : wg_read_content(fd, limit, text);
    if (r == -EFBIG)
        wg_buf_printf(&cmp->out->reason, "it is larger than the %zu KiB that can be judged", limit / WG_KIB);
    else if (r < 0)
        wg_buf_printf(&cmp->out->reason, "it cannot be read: %s", strerror(-r));
    return r == 0;
}

static wg_outcome judge_pointer(wg_comparison *cmp) {
    wg_auto(wg_buf) before = {0}, after = {0};
    if (!read_side(cmp, cmp->before, WG_POINTER_LIMIT, &before) ||
        !read_side(cmp, cmp->c->fd, WG_POINTER_LIMIT, &after))
        return WG_HELD;
    wg_pointer_context context = wg_agent_gitdirs_context(cmp->view);
    wg_pointer_outcome classification =
        wg_pointer_judge(&context, cmp->c->path, cmp->before >= 0 ? &before : NULL,
                         cmp->c->fd >= 0 ? &after : NULL, &cmp->out->text, &cmp->out->reason);
    cmp->out->depends = true;
    cmp->out->rewritten = classification == WG_POINTER_INERT && !wg_buf_equal(&cmp->out->text, &after);
    return classification == WG_POINTER_INERT          ? WG_INERT
           : classification == WG_POINTER_HELD_FOR_NOW ? WG_HELD_FOR_NOW
                                                       : WG_HELD;
}

static wg_outcome judge_config(wg_comparison *cmp) {
    wg_auto(wg_buf) before = {0}, after = {0};
    if (!read_side(cmp, cmp->before, WG_GITCONFIG_LIMIT, &before) ||
        !read_side(cmp, cmp->c->fd, WG_GITCONFIG_LIMIT, &after))
        return WG_HELD;
    if (wg_tokens_may_lie_at(cmp->c->path))
        wg_git_tokens_restore(&after, &before);
    wg_decide_git_config(cmp->view, cmp->c, &before, &after, cmp->out);
    return cmp->out->outcome;
}

static wg_outcome judge_git_state(wg_comparison *cmp) {
    const wg_classification *classification = &cmp->out->classification;
    bool is_index = classification->git == WG_GITFILE_INDEX,
         aliased = !wg_classification_is_in_gitdir(classification);
    size_t limit =
        is_index || classification->git == WG_GITFILE_REF_LIST || classification->git == WG_GITFILE_REFLOG ||
                classification->git == WG_GITFILE_COMMITS || classification->git == WG_GITFILE_PATCH
            ? WG_GITDIR_INDEX_LIMIT
            : WG_JUDGE_LIMIT;
    wg_auto(wg_buf) before = {0}, after = {0};
    if (!read_side(cmp, is_index ? -1 : cmp->before, limit, &before) ||
        !read_side(cmp, cmp->c->fd, limit, &after))
        return WG_HELD;

    wg_autofree char *gitdir =
        aliased ? wg_path_parent(cmp->c->path) : wg_classification_gitdir(classification, cmp->c->path);
    wg_gitdir_case change = {.policy = cmp->view->policy,
                             .tree = wg_view_tree(cmp->view),
                             .host = &cmp->view->host->tree,
                             .gitdir = gitdir,
                             .path = aliased ? wg_path_name(cmp->c->path)
                                             : wg_classification_inner_path(classification, cmp->c->path),
                             .before = is_index || cmp->before < 0 ? NULL : &before,
                             .after = &after};
    if (wg_gitdir_is_inert(classification->git, &change, &cmp->out->reason))
        return wg_git_names_judge(cmp, &after);
    if (classification->git == WG_GITFILE_HOOK) /* a hook needs no reason */
        wg_buf_clear(&cmp->out->reason);
    cmp->out->depends = is_index;
    return classification->git == WG_GITFILE_SAMPLE || classification->git == WG_GITFILE_RERERE
               ? WG_STAYS_PRIVATE
               : WG_HELD;
}

static wg_outcome judge_content(wg_comparison *cmp) {
    wg_auto(wg_buf) before = {0}, after = {0};
    if (!read_side(cmp, cmp->before, WG_JUDGE_LIMIT, &before) ||
        !read_side(cmp, cmp->c->fd, WG_JUDGE_LIMIT, &after))
        return WG_HELD;
    wg_auto(wg_strv) scripts = {0}, tools = {0};
    wg_model_tools(cmp->model, &tools);
    wg_model_tools(cmp->view->view_model, &tools);
    wg_model_scripts(cmp->model, cmp->c->path, &scripts);
    wg_model_scripts(cmp->view->view_model, cmp->c->path, &scripts);
    wg_judge_case change = {
        cmp->view->policy, cmp->c->path, cmp->before >= 0 ? &before : NULL, cmp->c->fd >= 0 ? &after : NULL,
        &scripts,          &tools};
    return wg_judge_is_inert(cmp->out->classification.judge, &change, &cmp->out->reason) ? WG_INERT : WG_HELD;
}

static wg_outcome judge_checkout(wg_comparison *cmp) {
    wg_auto(wg_buf) before = {0}, after = {0};
    if (!read_side(cmp, cmp->before, WG_JUDGE_LIMIT, &before) ||
        !read_side(cmp, cmp->c->fd, WG_JUDGE_LIMIT, &after))
        return WG_HELD;
    const wg_view *view = cmp->view;
    const wg_checkout host = {view->policy, view->host_model, &view->host->tree};
    const wg_checkout agent = {view->policy, view->view_model,
                               wg_view_tree(view)}; /* with what may be approved */
    const wg_buf *old = cmp->before >= 0 ? &before : NULL, *new = cmp->c->fd >= 0 ? &after : NULL;
    wg_decision *out = cmp->out;
    out->depends = true;
    return wg_checkout_is_inert(&host, &out->classification, cmp->c->path, old, new, &out->reason) &&
                   wg_checkout_is_inert(&agent, &out->classification, cmp->c->path, old, new, &out->reason)
               ? WG_INERT
               : WG_HELD;
}

static wg_outcome judge_file(wg_comparison *cmp) {
    if ((cmp->before >= 0 && !S_ISREG(cmp->old.st_mode)) || (cmp->c->fd >= 0 && !S_ISREG(cmp->new.st_mode)))
        return WG_HELD;
    if (cmp->before >= 0 && (cmp->new.st_mode & ~cmp->old.st_mode &S_IWOTH))
        return held_since(cmp, "any user could then write it");

    if (wg_checkout_judges(&cmp->out->classification))
        return judge_checkout(cmp);
    switch (cmp->out->classification.git) {
    case WG_GITFILE_NONE:
        return judge_content(cmp);
    case WG_GITFILE_POINTER:
        return judge_pointer(cmp);
    case WG_GITFILE_CONFIG:
        return cmp->c->fd < 0 ? WG_HELD : judge_config(cmp);
    case WG_GITFILE_OBJECT:
        return cmp->c->fd < 0 ? WG_INERT : wg_decide_object(cmp->view, cmp->c, cmp->out);
    case WG_GITFILE_DERIVED:
        return cmp->c->fd < 0 ? WG_INERT : WG_STAYS_PRIVATE;
    case WG_GITFILE_NESTED:
        cmp->out->depends = true;
        wg_buf_puts(&cmp->out->reason, "it lies in no repository");
        return WG_HELD_FOR_NOW;
    case WG_GITFILE_HOOK:
        return cmp->c->fd < 0 ? WG_HELD : judge_git_state(cmp);
    default:
        if (cmp->c->fd >= 0)
            return judge_git_state(cmp);
        if (wg_streq(wg_classification_inner_path(&cmp->out->classification, cmp->c->path), "HEAD"))
            return held_since(cmp, "without it, this is no longer the host's repository");
        return WG_INERT;
    }
}

/* `cp -a` and `mv` make a folder private, and open it once it is full. */
static bool opens_as_far_as(const wg_comparison *cmp, const char *gitdir) {
    wg_tree *host = &cmp->view->host->tree;
    struct stat st;
    return cmp->old.st_mode == (S_IFDIR | S_IRWXU | (cmp->new.st_mode &S_ISGID)) &&
           (cmp->new.st_mode &S_IRWXU) == S_IRWXU && host->stat(host, gitdir, &st) == 0 &&
           st.st_mode == cmp->new.st_mode;
}

/* An empty folder runs nothing. But its mode can hide or open up what is in it, and a repository needs some.
 */
static wg_outcome judge_folder(wg_comparison *cmp) {
    wg_classification *classification = &cmp->out->classification;
    const char *inner = wg_classification_inner_path(classification, cmp->c->path);
    bool changes_mode = cmp->before >= 0 && cmp->c->fd >= 0;
    if (wg_classification_is_in_gitdir(classification) && cmp->before >= 0 &&
        classification->git != WG_GITFILE_NESTED &&
        (!*inner || wg_is_one_of(inner, changes_mode ? "hooks info" : "objects refs"))) {
        wg_autofree char *gitdir = wg_classification_gitdir(classification, cmp->c->path);
        if (wg_agent_gitdirs_have(cmp->view, gitdir) ||
            (changes_mode ? opens_as_far_as(cmp, gitdir) : !wg_is_repository(&cmp->view->host->tree, gitdir)))
            return WG_INERT;
        classification->rule = wg_policy_rule(cmp->view->policy, "git-repository");
        return WG_HELD;
    }
    return changes_mode && classification->class != WG_PLAIN ? WG_HELD : WG_INERT;
}

static wg_outcome judge_symlink(wg_comparison *cmp) {
    wg_auto(wg_buf) target = {0};
    const wg_view *view = cmp->view;
    if (!read_side(cmp, cmp->c->fd, PATH_MAX, &target))
        return WG_HELD;
    const wg_rule *rule = wg_policy_rule(view->policy, "symlink-out");
    if ((wg_policy_match(view->policy, cmp->c->path).allowed && !rule->locked) ||
        !(wg_symlink_escapes(view->policy, wg_view_tree(view), cmp->c->path, wg_buf_str(&target)) ||
          wg_symlink_escapes(view->policy, &view->host->tree, cmp->c->path, wg_buf_str(&target))))
        return WG_INERT;
    cmp->out->classification.rule = rule;
    return WG_HELD;
}

static wg_outcome judge_itself(wg_comparison *cmp) {
    wg_classification *classification = &cmp->out->classification;
    const char *path = cmp->c->path;
    bool deletes = cmp->c->fd < 0;
    if (classification->class == WG_PRIVATE && classification->unless_tracked) {
        wg_auto(wg_buf) nothing = {0}, version = {0};
        if (wg_view_how_tracked(cmp->view, path, &nothing, &version) != WG_TRACKED_NO)
            classification->class = WG_GUARDED;
    }
    if (classification->class == WG_PRIVATE)
        return deletes && classification->rule->cache ? WG_INERT : WG_STAYS_PRIVATE;

    if (wg_git_names_host_needs(cmp))
        return WG_HELD_FOR_NOW;
    if (wg_git_names_deepen(cmp))
        return wg_git_names_judge(cmp, &(wg_buf){0});

    wg_autofree char *gitdir = deletes && wg_classification_is_in_gitdir(classification)
                                   ? wg_classification_gitdir(classification, path)
                                   : NULL;
    if (gitdir && wg_agent_gitdirs_have(cmp->view, gitdir))
        return WG_INERT;
    if ((deletes || S_ISDIR(cmp->new.st_mode)) && (cmp->before < 0 || S_ISDIR(cmp->old.st_mode)))
        return judge_folder(cmp);
    if (S_ISDIR(cmp->old.st_mode) && wg_classification_is_in_gitdir(classification) &&
        classification->class == WG_PLAIN &&
        wg_is_one_of(wg_classification_inner_path(classification, path), "objects refs"))
        return WG_HELD;
    if (classification->class == WG_PLAIN)
        return S_ISLNK(cmp->new.st_mode) ? judge_symlink(cmp) : WG_INERT;
    return classification->class == WG_JUDGED ? judge_file(cmp) : WG_HELD;
}

static bool is_as_good_as_approved(wg_comparison *cmp) {
    const wg_view *view = cmp->view;
    const wg_candidate *c = cmp->c;
    if (!wg_classification_is_worth_remembering(&cmp->out->classification))
        return wg_classification_is_packages(&cmp->out->classification) &&
               wg_approved_is_trusted_copy(view, c->path, c->fd);
    return wg_stock_is_inert(cmp) || wg_stock_hook_is_inert(cmp) ||
           wg_approved_is_trusted_copy(view, c->path, c->fd) ||
           (view->history && wg_history_was_fetched(view->history, c->path, cmp->before, c->fd)) ||
           (!view->mode.deny && wg_approved_has(view, c->path, c->fd, &cmp->out->depends));
}

bool wg_compare_holds_by_name(const wg_view *view, const char *path,
                              const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return classification->class == WG_GUARDED && !classification->git &&
           wg_classification_is_environment(classification) &&
           !(wg_classification_is_packages(classification) && wg_approved_may_have_original(view, path));
}

void wg_compare(wg_comparison *cmp) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_candidate *c = cmp->c;
    wg_decision *out = cmp->out;
    if ((cmp->before >= 0 && fstat(cmp->before, &cmp->old) < 0) ||
        (c->fd >= 0 && fstat(c->fd, &cmp->new) < 0)) {
        out->outcome = held_since(cmp, "it cannot be read");
        return;
    }
    out->outcome = judge_itself(cmp);
    if (out->outcome == WG_HELD && is_as_good_as_approved(cmp))
        out->outcome = WG_INERT;
}
