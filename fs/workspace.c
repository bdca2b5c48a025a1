/* Opening, maintaining and closing a workspace. This is the only file that sees every part. */
#include "wg/workspace.h"

#include <pthread.h>
#include <unistd.h>

#include "decide/git_names.h"
#include "decide/reservations.h"
#include "overlay/hold.h"
#include "overlay/sweep.h"
#include "state/git_locks.h"
#include "state/notify.h"
#include "state/own_events.h"
#include "state/run_info.h"
#include "state/settle_queue.h"
#include "state/watches.h"
#include "view/refresh.h"
#include "wg/location.h"
#include "wg/pointer.h"
#include "wg/service.h"

struct wg_workspace {
    wg_guard guard;
    wg_policy *policy;
    int64_t next_settling;
    uint64_t saved_inheritance; /* of the host's model */
};

static wg_actor self(void) {
    return (wg_actor){.uid = geteuid(), .gid = getegid(), .pid = getpid()};
}

static int load_policy(wg_workspace *workspace, const wg_workspace_options *options, wg_error *error) {
    wg_view *view = &workspace->guard.view;
    wg_policy_sources sources = {0};
    wg_policy_sources_default(&sources, view->host->place.root);
    sources.flags = options->flags;
    if (options->system)
        sources.user_file = NULL;
    int r = options->policy ? 0 : wg_policy_load(&sources, &workspace->policy, error);
    if (r < 0)
        return r;
    view->policy = options->policy ?: workspace->policy;
    view->settings = wg_policy_settings(view->policy);
    view->mode.deny = view->settings->deny || options->system;
    return 0;
}

/* The agent could rewrite what waits for approval in a store that it can reach. */
static int check_store_path(wg_disk *host, const char *path, wg_error *error) {
    wg_auto(wg_resolved) place = {0};
    if (wg_tree_resolve(&host->tree, "", path, &place) == 0 && place.outside && place.way.count == 0)
        return 0;
    return wg_fail(error, -EINVAL,
                   "the store %s lies inside the workspace, where the agent could change it; "
                   "set XDG_STATE_HOME to a folder outside, or guard a smaller folder",
                   path);
}

static int open_store(wg_view *view, const wg_workspace_options *options, wg_error *error) {
    const char *root = view->host->place.root;
    char scratch[] = "/dev/shm/writeguard-XXXXXX";
    view->mode.transient = options->transient && mkdtemp(scratch);
    if (view->mode.transient) {
        int r = wg_store_open(scratch, root, &view->store, error);
        if (r < 0)
            wg_remove_tree(scratch);
        return r;
    }
    wg_autofree char *path = options->system ? wg_system_store_path(root) : wg_store_path(root);
    return check_store_path(view->host, path, error) ?: wg_store_open(path, root, &view->store, error);
}

/* The agent reaches an outside gitdir beneath WG_EXTERNAL_GITDIR, so its `.git` must say so. The two pointers
 * lead to the same place, so this one settles without a trace on the host. */
static int point_at_external_gitdir(wg_txn *txn) {
    wg_view *view = txn->view;
    wg_autofree char *gitdir = wg_pointer_follow(&view->host->tree, ".git");
    const wg_entry *entry = wg_view_entry(view, ".git");
    if (!view->host->place.external_gitdir || !gitdir || (entry && !entry->is.published))
        return 0;

    wg_auto(wg_buf) text = {0};
    wg_content content = {.fd = -1, .text = &text};
    int r = view->host->tree.stat(&view->host->tree, ".git", &content.st);
    wg_buf_printf(&text, S_ISLNK(content.st.st_mode) ? "%s" : "gitdir: %s\n", gitdir);
    if (r < 0 || (entry && (r = wg_store_drop(view->store, ".git")) < 0) ||
        (r = wg_hold_content(txn, ".git", &content, 0)) < 0)
        return r;
    wg_auto(wg_draft) published = wg_draft_of(wg_view_entry(view, ".git"));
    published.is.published = true;
    r = wg_store_put(view->store, ".git", &published);
    wg_refresh_entry(view, ".git");
    return r;
}

int wg_workspace_read(wg_workspace *workspace, void (*progress)(size_t files), wg_error *error) {
    wg_guard *guard = &workspace->guard;
    wg_view *view = &guard->view;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, (wg_actor[]){self()}, WG_REVIEWING, false);
    int r = wg_view_load(view, progress, error);
    if (r < 0)
        return r;
    view->history = wg_git_names_open_history(view);
    wg_finish_approvals(&txn);
    if (!view->host->place.mountpoint)
        return 0;
    if ((r = point_at_external_gitdir(&txn)) < 0)
        return wg_fail(error, r, "cannot serve the gitdir %s: %s", view->host->place.external_gitdir,
                       strerror(-r));
    /* Many are settled in the mount's idle moments. But in deny mode the gate must know which are pending. */
    if (view->mode.deny || wg_overlay_count(view->store) <= WG_MANY_ENTRIES)
        wg_sweep_all(&txn);
    return 0;
}

static void make_parts(wg_guard *guard, const wg_workspace_options *options) {
    wg_view *view = &guard->view;
    guard->lock = view->lock = wg_lock_new();
    guard->settle_queue = wg_settle_queue_new();
    guard->reservations = wg_reservations_new();
    guard->git_locks = view->git_locks = wg_git_locks_open(view->host, view->store->dir);
    guard->run_info = wg_run_info_new();
    guard->notify = wg_notify_new(view->settings->notify ? options->notify : NULL, options->data);
    if (!options->mountpoint)
        return;
    guard->own_events = wg_own_events_new();
    view->watches = wg_watches_new(view->host);
}

static void free_parts(wg_guard *guard) {
    if (guard->view.history)
        wg_history_free(guard->view.history);
    wg_strv_clear(&guard->notes);
    wg_view_clear(&guard->view);
    if (guard->view.watches) {
        wg_watches_free(guard->view.watches);
        wg_own_events_free(guard->own_events);
    }
    wg_notify_free(guard->notify);
    wg_run_info_free(guard->run_info);
    wg_git_locks_free(guard->git_locks);
    wg_reservations_free(guard->reservations);
    wg_settle_queue_free(guard->settle_queue);
    wg_lock_free(guard->lock);
}

int wg_workspace_lock(const wg_workspace_options *options, wg_workspace **out, wg_error *error) {
    wg_autoptr(wg_workspace) workspace = wg_alloc(sizeof(wg_workspace));
    wg_guard *guard = &workspace->guard;
    wg_view *view = &guard->view;
    view->mode = (wg_mode){
        .shared = options->shared, .system = options->system, .shows_tokens = options->shows_tokens};
    view->observer = wg_no_observer();
    pthread_mutex_init(&guard->intake, NULL);

    int r;
    if ((r = wg_disk_open(options->root, &view->host, error)) < 0 ||
        (r = load_policy(workspace, options, error)) < 0)
        return r;
    if (options->mountpoint)
        view->host->place.mountpoint = wg_strdup(options->mountpoint);
    if ((r = open_store(view, options, error)) < 0 ||
        (r = wg_audit_open(view->store->dir, view->settings->log_bytes, options->system, &guard->audit,
                           error)) < 0 ||
        (r = wg_recorder_open(view->store->dir, view->policy, view->host, guard->audit, &guard->recorder,
                              error)) < 0)
        return r;
    make_parts(guard, options);
    *out = wg_take(workspace);
    return 0;
}

int wg_workspace_open(const wg_workspace_options *options, wg_workspace **out, wg_error *error) {
    wg_autoptr(wg_workspace) workspace = NULL;
    int r = wg_workspace_lock(options, &workspace, error) ?: wg_workspace_read(workspace, NULL, error);
    if (r == 0)
        *out = wg_take(workspace);
    return r;
}

wg_guard *wg_workspace_guard(wg_workspace *workspace) {
    return &workspace->guard;
}

int wg_workspace_watch_fd(const wg_workspace *workspace) {
    return wg_watches_fd(workspace->guard.view.watches);
}

static bool must_save_inherited(const wg_workspace *workspace) {
    return workspace->saved_inheritance != wg_model_inheritance(workspace->guard.view.host_model);
}

static void save_inherited(wg_workspace *workspace) {
    if (must_save_inherited(workspace))
        wg_refresh_save_inherited(&workspace->guard.view);
    workspace->saved_inheritance = wg_model_inheritance(workspace->guard.view.host_model);
}

/* Asks under a shared lock, so that plain work is not held up for nothing. */
static bool has_work(wg_workspace *workspace) {
    wg_guard *guard = &workspace->guard;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, (wg_actor[]){self()}, WG_SHARED, false);
    return wg_sweep_has_work(guard) || wg_notify_is_pending(guard->notify) || must_save_inherited(workspace);
}

static bool settle_due(wg_workspace *workspace) {
    wg_guard *guard = &workspace->guard;
    int64_t now = wg_now_ms();
    wg_auto(wg_txn) txn = {0};
    if (now < workspace->next_settling || !wg_txn_try_review(&txn, guard, (wg_actor[]){self()}))
        return true; /* a review may be at work, and the host's changes must still be heard meanwhile */
    bool is_cut_short = wg_sweep_due(&txn);
    wg_notify_flush(guard->notify);
    save_inherited(workspace);
    wg_store_tidy(guard->view.store);
    /* However much is held, settling takes a small share of the time. */
    workspace->next_settling = wg_now_ms() + WG_MAX(WG_SETTLE_MS / 4, WG_MIN(4 * (wg_now_ms() - now), 1000));
    return is_cut_short || wg_settle_queue_paths(guard->settle_queue)->count > 0;
}

bool wg_workspace_maintain(wg_workspace *workspace) {
    wg_guard *guard = &workspace->guard;
    wg_guard_catch_up(guard);
    bool more = has_work(workspace) && settle_due(workspace);
    wg_recorder_flush(guard->recorder, false);
    wg_audit_flush(guard->audit);
    return more;
}

int wg_workspace_finish(wg_workspace *workspace) {
    wg_guard *guard = &workspace->guard;
    wg_store *store = guard->view.store;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, (wg_actor[]){self()}, WG_REVIEWING, true);
    if (guard->view.watches) {
        WG_OVERLAY_EACH(node, store) /* nothing can fill them any more */
            ((wg_entry *)node->value)->was_emptied = false;
        wg_sweep_ahead_of_end(&txn);
        wg_sweep_rest(&txn);
        wg_notify_flush(guard->notify);
    }
    save_inherited(workspace);
    wg_store_tidy(store);
    int r = guard->view.mode.transient ? 0 : wg_store_seal(store);
    if (r < 0)
        wg_warn("cannot close the store %s in order: %s; look closely at what it holds before you approve",
                store->folder, strerror(-r));
    return r;
}

void wg_workspace_free(wg_workspace *workspace) {
    wg_guard *guard = &workspace->guard;
    wg_view *view = &guard->view;
    if (guard->recorder)
        wg_recorder_free(guard->recorder);
    if (guard->audit)
        wg_audit_free(guard->audit);
    if (guard->lock)
        free_parts(guard);
    if (view->store && view->mode.transient)
        wg_remove_tree(view->store->folder);
    if (view->store)
        wg_store_free(view->store);
    if (workspace->policy)
        wg_policy_free(workspace->policy);
    if (view->host)
        wg_disk_free(view->host);
    free(workspace);
}
