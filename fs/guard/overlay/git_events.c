#include "git_events.h"

#include "decide/agent_gitdirs.h"
#include "decide/git_config.h"
#include "state/git_locks.h"
#include "state/host.h"
#include "state/run_info.h"
#include "view/refresh.h"
#include "view/tokens.h"
#include "wg/gittokens.h"
#include "wg/history.h"
#include "wg/waiting.h"

static void tell_history(const wg_txn *txn, const char *path, const wg_classification *classification,
                         int (*tell)(int store, wg_tree *host, const char *gitdir, const char *path)) {
    wg_view *view = txn->view;
    bool is_history = classification->git == WG_GITFILE_REF || classification->git == WG_GITFILE_REF_LIST ||
                      classification->git == WG_GITFILE_INDEX ||
                      (classification->git && wg_ends_with(path, "/tables.list"));
    if (!is_history || path[classification->gitdir] != '/')
        return;
    wg_autofree char *gitdir = wg_strndup(path, classification->gitdir);
    tell(view->store->dir, &view->host->tree, gitdir, path + classification->gitdir + 1);
}

/* With a grant, a change may reach the host under the shared lock. It then counts as the host's own. */
static void tell_upstreams(const wg_txn *txn, const char *path, const wg_classification *classification,
                           void (*tell)(wg_history *history, const char *gitdir, const char *inner)) {
    wg_autofree char *gitdir = wg_classification_is_in_gitdir(classification) && txn->level >= WG_EXCLUSIVE
                                   ? wg_classification_gitdir(classification, path)
                                   : NULL;
    if (gitdir)
        tell(txn->view->history, gitdir, wg_classification_inner_path(classification, path));
}

void wg_git_events_before(wg_txn *txn, const char *path, const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (txn->view->history)
        tell_upstreams(txn, path, classification, wg_history_before_change);
    else
        tell_history(txn, path, classification, wg_history_remember);
}

void wg_git_events_changed(wg_txn *txn, const char *path, const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (txn->view->history)
        tell_upstreams(txn, path, classification, wg_history_after_change);
    else if (classification->git != WG_GITFILE_INDEX)
        tell_history(txn, path, classification, wg_history_changed);
}

void wg_git_events_published(wg_txn *txn, const char *path, const wg_classification *classification,
                             bool exists) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (classification->git == WG_GITFILE_LOCK)
        wg_git_locks_note(txn->guard->git_locks, path, exists);
    wg_git_events_changed(txn, path, classification);
    if (txn->view->history && classification->git && classification->class != WG_PLAIN)
        wg_history_forget(txn->view->history, path);
}

void wg_git_events_after(wg_txn *txn, const char *path, const wg_classification *classification,
                         bool exists) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_git_events_published(txn, path, classification, exists);
    if (txn->level >= WG_EXCLUSIVE)
        wg_refresh_host_path(txn->view, path);
}

static void mark_gitdir(wg_view *view, const char *path) {
    wg_autofree char *mark = wg_agent_gitdirs_mark(view, path);
    if (mark)
        wg_store_note(view->store, mark, "");
}

void wg_git_events_made(wg_view *view, const char *path, bool was_repository) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *folder = wg_path_parent(path);
    if (!was_repository && wg_model_trusted(view->host_model, folder, WG_ROLE_GITDIR))
        mark_gitdir(view, folder);
    wg_classification classification = wg_view_classify(view, path, S_IFDIR);
    if (classification.git && classification.gitdir == strlen(path) &&
        wg_host_type(view->host, path) == S_IFDIR)
        mark_gitdir(view, path);
}

int wg_git_events_mark_urls(wg_view *view, const wg_entry *entry, const wg_decision *decision) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    int r = 0;
    WG_STRV_EACH(url, &decision->config.urls) {
        wg_autofree char *mark = wg_agent_url_mark(entry->path, url);
        r = r ?: wg_store_mark(view->store, mark, "");
    }
    return r == 0 && decision->config.urls.count > 0 ? wg_store_sync(view->store) : r;
}

void wg_git_events_new_urls(wg_guard *guard, const wg_entry *entry, const wg_decision *decision) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = &guard->view;
    WG_STRV_EACH(url, &decision->config.urls) {
        const char *value = strchr(url, '\n') + 1;
        wg_autofree char *shown = wg_git_tokens_hidden("", value);
        wg_tokens_note_url(view, entry->path, value);
        wg_run_info_add(guard->run_info, entry->writer->run, WG_RUN_URLS, shown);
    }
}
