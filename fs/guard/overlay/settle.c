#include "settle.h"

#include <unistd.h>

#include "decide/compare.h"
#include "decide/decide.h"
#include "decide/reservations.h"
#include "git_config.h"
#include "git_events.h"
#include "git_names.h"
#include "git_reftable.h"
#include "hold.h"
#include "publish.h"
#include "state/host.h"
#include "state/settle_queue.h"
#include "view/hardlinks.h"
#include "view/refresh.h"
#include "view/secrets.h"
#include "wg/rejected.h"

#define REFUSED (-ECANCELED) /* the entry has had to go, in deny mode */

/* Publishes an entry, or `text` in its place, as its writer's doing. */
static int publish_entry(wg_txn *txn, wg_entry *entry, const wg_decision *decision, const wg_buf *text) {
    wg_view *view = txn->view;
    wg_content content = {.fd = -1};
    int r = entry->blob ? wg_entry_content(view->store, entry, &content) : 0;
    content.text = text;
    wg_tree *host = &view->host->tree;
    /* Where only the keys are inert, the file keeps the host's mode. */
    if (r == 0 && decision->outcome != WG_INERT && wg_entry_has_base(entry))
        r = host->stat(host, entry->path, &content.st);
    if (text)
        content.st.st_mtim.tv_nsec = UTIME_NOW;

    wg_actor writer = wg_entry_actor(entry);
    wg_digest base = wg_entry_base_state(entry);
    wg_git_events_before(txn, entry->path, &decision->classification);
    if (r == 0)
        r = wg_publish(txn, &(wg_publishing){entry->path, entry->blob ? &content : NULL, &writer,
                                             .replaces = &base, .durable = entry->durable});
    wg_git_events_published(txn, entry->path, &decision->classification, entry->blob != 0);
    wg_closep(&content.fd);
    return r;
}

bool wg_settle_parents(wg_txn *txn, const char *path) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_autofree char *parent = wg_path_parent(path);
    wg_entry *folder = *path ? wg_view_entry(view, parent) : NULL;
    if (!folder || wg_host_type(view->host, parent) == S_IFDIR)
        return true;
    if (folder->type != S_IFDIR)
        return false;
    wg_auto(wg_decision) decision;
    wg_decide_entry(view, txn->guard->reservations, folder, NULL, &decision);
    if (decision.outcome != WG_INERT || !wg_settle_parents(txn, parent) ||
        publish_entry(txn, folder, &decision, NULL) < 0)
        return false;
    wg_settle_path(txn, parent);
    return true;
}

static bool equals_text(wg_tree *tree, const char *path, const wg_buf *text) {
    wg_auto(wg_buf) present = {0};
    int r = tree->read(tree, path, text->len, &present);
    return (r == 0 || r == -ENOENT) && wg_buf_equal(&present, text);
}

static int store_base(wg_view *view, wg_entry *entry, bool published) {
    wg_auto(wg_draft) next = wg_draft_of(entry);
    next.is.published = published;
    int r = wg_hold_rebase_draft(view, entry->path, &next);
    return r < 0 ? r : wg_store_put(view->store, entry->path, &next);
}

static bool holds_only_folders(const wg_view *view, const char *folder) {
    WG_OVERLAY_EACH_WITHIN(node, view->store, folder)
        if (((const wg_entry *)node->value)->type != S_IFDIR)
            return false;
    return true;
}

/* For a file whose old version would mislead the host, now that the agent has a newer one. */
static int remove_hosts(wg_txn *txn, wg_entry *entry) {
    if (entry->is.request || !wg_entry_has_base(entry) || !entry->blob)
        return 0;
    int r = wg_publish(txn, &(wg_publishing){entry->path, NULL, (wg_actor[]){wg_entry_actor(entry)}});
    return r < 0 ? r : store_base(txn->view, entry, false);
}

static int hold(wg_txn *txn, wg_entry *entry, const wg_decision *decision) {
    int r = 0;
    if (entry->is.tentative && decision->outcome == WG_HELD) {
        r = wg_txn_refuse(txn, entry->path, decision->classification.rule, decision->reason.data, REFUSED);
        return wg_hold_drop(txn, entry->path, true) ?: r;
    }
    /* A rebase must not finish on the host without the steps that are held. */
    if (decision->classification.git == WG_GITFILE_TODO && !decision->is_unread &&
        (r = remove_hosts(txn, entry)) < 0)
        return r;
    entry->review_state = decision->unlisted ? WG_UNLISTED : WG_PENDING;
    if (decision->depends)
        wg_settle_queue_recheck(txn->guard->settle_queue, entry->path, true);
    /* Only a sweep reads commits: those that it names, or those of the upstream that it may come from. */
    if (txn->view->history && txn->level != WG_REVIEWING &&
        !wg_classification_is_environment(&decision->classification))
        wg_settle_queue_add(txn->guard->settle_queue, entry->path, decision->is_unread ? 0 : WG_SETTLE_MS);
    if (!decision->unlisted || wg_git_names_need_announcing(txn->view, entry, decision))
        wg_hold_announce(txn, entry, decision->classification.rule);
    return 0;
}

static int keep_unlisted(wg_entry *entry) {
    entry->review_state = WG_UNLISTED;
    return 0;
}

/* For an entry whose bytes the host has. */
static int drop_settled(wg_txn *txn, const char *borrowed) {
    wg_view *view = txn->view;
    wg_autofree char *path = wg_strdup(borrowed);
    struct stat held;
    bool is_file = wg_view_stat(view, path, &held) == 0 && S_ISREG(held.st_mode);
    int r = wg_hold_drop(txn, path, true);
    if (r == 0 && is_file)
        view->observer.settled(view->observer.data, path, &held);
    return r;
}

static int release(wg_txn *txn, wg_entry *entry, wg_decision *decision) {
    wg_view *view = txn->view;
    wg_autofree char *parent = wg_path_parent(entry->path);
    /* A guarded folder goes along with what is in it, so that a rejection leaves nothing behind. npm
     * makes all its folders long before it fills them. */
    if (entry->type == S_IFDIR && decision->classification.class != WG_PLAIN &&
        !decision->classification.git && !wg_entry_has_base(entry) &&
        (wg_classification_is_packages(&decision->classification) || !holds_only_folders(view, entry->path) ||
         wg_host_type(view->host, parent) != S_IFDIR))
        return keep_unlisted(entry);

    bool respelled = decision->rewritten && !equals_text(wg_view_tree(view), entry->path, &decision->text);
    bool host_has_it =
        respelled && wg_entry_has_base(entry) && equals_text(&view->host->tree, entry->path, &decision->text);
    int r = entry->blob && !wg_settle_parents(txn, entry->path) ? -ENOTDIR
            : host_has_it                                       ? 0
                          : publish_entry(txn, entry, decision, respelled ? &decision->text : NULL);
    if (r == -ENOTEMPTY && !entry->blob) /* it waits for what is still in it on the host */
        return keep_unlisted(entry);
    if (r < 0)
        return r;

    wg_git_events_new_urls(txn->guard, entry, decision);
    if (entry->type == S_IFDIR)
        for (wg_map_node *node = wg_map_beneath(&view->store->overlay, entry->path); node;
             node = wg_map_within(wg_map_seek_past(&view->store->overlay, node->key), entry->path))
            wg_settle_queue_add(txn->guard->settle_queue, node->key,
                                ((const wg_entry *)node->value)->type == S_IFDIR ? 0 : WG_SETTLE_MS);
    struct stat st = {0};
    if (!respelled &&
        (wg_view_stat(view, entry->path, &st) < 0 || wg_host_listable(st.st_mode) == st.st_mode))
        return drop_settled(txn, entry->path);
    r = store_base(view, entry, true);
    keep_unlisted(entry);
    return r;
}

static int is_uncovered(void *data, const char *path, mode_t type) {
    const wg_view *view = data;
    (void)type;
    struct stat st;
    int r = wg_view_entry(view, path) ? -ENOENT : wg_view_stat(view, path, &st);
    return r == 0 ? -EEXIST : r == -ENOENT ? WG_WALK_SKIP : r;
}

/* The host has put something into a folder that the agent removed, so the folder is back. */
static int revive_folder(wg_txn *txn, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    const wg_entry *above = *path ? wg_view_entry(txn->view, parent) : NULL;
    int r = above && !above->blob ? revive_folder(txn, parent) : 0;
    return r < 0 ? r : wg_hold_drop(txn, path, false);
}

/* Lets the host's file stand, for this `reason`, and keeps the agent's among the rejected ones. */
static int drop_outdated(wg_txn *txn, wg_entry *entry, const char *reason) {
    wg_view *view = txn->view;
    wg_auto(wg_rejected) kept = {view->store, "outdated"};
    int r;
    if ((r = wg_rejected_add(&kept, entry, "")) < 0 || (r = wg_rejected_finish(&kept)) < 0)
        return r;
    wg_autofree char *detail =
        wg_format("%s%s%s", reason, kept.path ? "; the agent's is kept in " : "", kept.path ? kept.path : "");
    wg_actor writer = wg_entry_actor(entry);
    wg_audit_record(txn->guard->audit,
                    &(wg_event){.kind = "notice", .actor = &writer, .path = entry->path, .detail = detail});
    return wg_hold_drop(txn, entry->path, false);
}

/* What to do with an entry whose base the host has moved on from. Returns 1 to judge it as usual. */
static int follow_host(wg_txn *txn, wg_entry *entry) {
    wg_view *view = txn->view;
    if (entry->is.published || (entry->type == S_IFDIR && wg_host_type(view->host, entry->path) == S_IFDIR))
        return wg_hold_drop(txn, entry->path, true);

    wg_auto(wg_decision) decision;
    wg_decide_entry(view, txn->guard->reservations, entry, NULL, &decision);
    if (decision.classification.git == WG_GITFILE_CONFIG && !entry->is.request &&
        wg_git_config_rebase(txn, entry) == 0)
        return 1;
    if (decision.classification.git == WG_GITFILE_DERIVED &&
        entry->blob) /* the host's serves the agent as well */
        return wg_hold_drop(txn, entry->path, false);
    if (decision.outcome == WG_STAYS_PRIVATE)
        return keep_unlisted(entry);
    /* Of two writers of git's state, the later one wins. */
    if (decision.outcome == WG_INERT && decision.classification.git &&
        decision.classification.git != WG_GITFILE_CONFIG)
        return drop_outdated(txn, entry, "the host changed it after the agent did, so the host's stays");
    decision.outcome = WG_HELD;
    decision.classification.git = WG_GITFILE_NONE;
    return hold(txn, entry, &decision);
}

/* Before a file may be published, finds the damage that it has, and clears it of a suspicion that cannot
 * matter: a config that differs from the host's only in held keys has lost nothing of the host's. */
static int check_flaw(wg_guard *guard, wg_entry *entry) {
    wg_view *view = &guard->view;
    if (!entry->checksum && entry->flaw != WG_INTERRUPTED)
        return 0;
    wg_classification classification = wg_view_classify(view, entry->path, S_IFREG);
    if (entry->flaw == WG_INTERRUPTED && classification.git == WG_GITFILE_CONFIG) {
        wg_auto(wg_decision) decision;
        wg_entry whole = {entry->path, entry->blob, entry->ino, .is = entry->is};
        wg_decide_entry(view, guard->reservations, &whole, NULL, &decision);
        if (decision.config.held_count + decision.config.private_count > 0 &&
            equals_text(&view->host->tree, entry->path, &decision.text))
            entry->flaw = WG_NO_FLAW;
    }
    if (entry->flaw == WG_INTERRUPTED && wg_git_names_are_whole(view, entry))
        entry->flaw = WG_NO_FLAW;
    wg_digest state;
    bool may_pass =
        classification.class == WG_PLAIN || classification.class == WG_JUDGED || entry->is.granted;
    return entry->checksum && may_pass ? wg_entry_digest(view->store, entry, &state) : 0;
}

static int judge_entry(wg_txn *txn, wg_entry *entry) {
    wg_view *view = txn->view;
    wg_auto(wg_decision) decision;
    wg_decide_entry(view, txn->guard->reservations, entry, NULL, &decision);
    if (entry->is.request)
        return hold(txn, entry, &decision);
    int marked = wg_git_events_mark_urls(view, entry, &decision);
    if (marked < 0)
        return marked;
    if (decision.outcome == WG_INERT && !entry->is.conflict)
        return release(txn, entry, &decision);
    /* The host's would name packs and commits that are gone. On a system mount, others would see the agent's.
     */
    if (decision.classification.git == WG_GITFILE_DERIVED && decision.outcome == WG_STAYS_PRIVATE)
        return remove_hosts(txn, entry)
                   ?: view->mode.system ? wg_hold_drop(txn, entry->path, false)
                                        : keep_unlisted(entry);
    if (decision.outcome == WG_STAYS_PRIVATE &&
        !(view->mode.system && decision.classification.git != WG_GITFILE_SAMPLE))
        return keep_unlisted(entry);

    if (decision.rewritten && !entry->is.conflict &&
        !equals_text(&view->host->tree, entry->path, &decision.text) && wg_settle_parents(txn, entry->path)) {
        int r = publish_entry(txn, entry, &decision, &decision.text);
        if (r == 0)
            wg_git_events_new_urls(txn->guard, entry, &decision);
        if (r < 0 || (r = store_base(view, entry, false)) < 0)
            return r;
    }
    decision.outcome = decision.outcome == WG_HELD_FOR_NOW ? WG_HELD_FOR_NOW : WG_HELD;
    return hold(txn, entry, &decision);
}

/* An index or a reflog is of no use by itself, and publishing it would bring back a part of its gitdir. */
static bool has_lost_gitdir(const wg_view *view, const wg_entry *entry,
                            const wg_classification *classification) {
    if (classification->git != WG_GITFILE_INDEX && classification->git != WG_GITFILE_REFLOG)
        return false;
    wg_autofree char *gitdir = wg_classification_gitdir(classification, entry->path);
    return wg_view_stat(view, gitdir, &(struct stat){0}) == -ENOENT;
}

/* Returns 1 to go on as with any other entry. */
static int settle_name(wg_txn *txn, wg_entry *entry) {
    wg_auto(wg_decision) decision;
    wg_decide_entry(txn->view, txn->guard->reservations, entry, NULL, &decision);
    if (decision.outcome != WG_INERT && !decision.unlisted)
        return 1;
    if (has_lost_gitdir(txn->view, entry, &decision.classification))
        return decision.outcome == WG_INERT ? drop_outdated(txn, entry, "the host removed its gitdir")
                                            : hold(txn, entry, &decision);
    if (!wg_settle_parents(txn, entry->path))
        return decision.unlisted ? hold(txn, entry, &decision) : -ENOTDIR;
    int r =
        entry->is.tentative && decision.outcome == WG_HELD ? 0 : wg_git_names_merge(txn, entry, &decision);
    return r == 0 ? hold(txn, entry, &decision) : WG_MIN(r, 0);
}

/* A file that replaces a plain one must not inherit its other names, even if their bytes are the same. */
static bool replaces_hard_link(const wg_view *view, const wg_entry *entry) {
    struct stat st;
    wg_tree *host = &view->host->tree;
    return entry->type == S_IFREG && !entry->is.request && host->stat(host, entry->path, &st) == 0 &&
           st.st_nlink > 1 && wg_view_classify(view, entry->path, S_IFREG).class == WG_PLAIN &&
           !wg_hardlinks_is_guarded(view, &st);
}

/* Whether judging it now could publish a file that a living process has emptied, and not yet filled. */
static bool is_being_saved(wg_txn *txn, wg_entry *entry) {
    struct stat st;
    entry->was_emptied = entry->was_emptied && !entry->is_synced && !entry->flaw &&
                         wg_view_stat(txn->view, entry->path, &st) == 0 && st.st_size == 0 &&
                         wg_actor_parent(entry->writer->pid) >= 0;
    if (!entry->was_emptied)
        return false;
    wg_auto(wg_decision) decision;
    wg_decide_entry(txn->view, txn->guard->reservations, entry, NULL, &decision);
    entry->was_emptied = decision.outcome == WG_INERT || decision.rewritten;
    return entry->was_emptied;
}

static int settle_entry(wg_txn *txn, const char *path, wg_entry *entry) {
    wg_view *view = txn->view;
    int type = entry->blob ? entry->type : wg_host_type(view->host, path);
    if (type < 0)
        return type;
    if (wg_reservations_must_wait(txn->guard->reservations, view, txn->level, path, (mode_t)type)) {
        wg_settle_queue_add(txn->guard->settle_queue, path, WG_SETTLE_MS);
        return 0;
    }
    if (wg_secrets_is_hidden(view, path) && !entry->is.request) {
        wg_hold_note_unseen(view, path, true);
        return keep_unlisted(entry);
    }

    wg_refresh_unread(view);
    int looked = wg_git_reftable_settle(txn, entry);
    if (looked <= 0 || (looked = wg_git_names_end_autostash(txn, entry)) <= 0)
        return looked;
    wg_digest host;
    if ((looked = check_flaw(txn->guard, entry)) < 0 ||
        (looked = wg_host_digest(view->host, path, &host)) < 0)
        return looked;
    bool host_moved = !wg_entry_began_from(entry, &host);
    if (wg_entry_equals(view->store, entry, &host) && (host_moved || !replaces_hard_link(view, entry))) {
        /* A publish whose sync failed leaves this entry as the only copy on the disk. */
        int r = host_moved && entry->durable ? wg_publish_sync_folder(view, path) : 0;
        return r < 0 ? r : drop_settled(txn, path);
    }
    if (!entry->blob && type == S_IFDIR &&
        (looked = wg_tree_walk(&view->host->tree, path, is_uncovered, view)) < 0)
        return looked == -EEXIST ? revive_folder(txn, path) : looked;

    /* A secret that has been revealed since is never offered to be replaced by what was written in its place.
     */
    if (host_moved && !wg_entry_has_base(entry) && !entry->is.request && wg_hold_is_unseen(view, path)) {
        int r =
            drop_outdated(txn, entry, "the agent wrote it without seeing the host's, so the host's stays");
        wg_hold_note_unseen(view, path, r < 0);
        return r;
    }
    if (is_being_saved(txn, entry)) {
        wg_settle_queue_recheck(txn->guard->settle_queue, path, true);
        return keep_unlisted(entry);
    }
    if (wg_git_names_are_merged(view, entry) && (looked = settle_name(txn, entry)) <= 0)
        return looked;
    if (host_moved) {
        int r = follow_host(txn, entry);
        if (r <= 0)
            return r;
        host = wg_entry_base_state(entry);
        if (wg_entry_equals(view->store, entry, &host))
            return wg_hold_drop(txn, path, true);
    }
    return entry->is.published ? keep_unlisted(entry) : judge_entry(txn, entry);
}

/* For an entry that an error keeps from being judged or published. It is tried again after the next change.
 */
static void hold_for_now(wg_txn *txn, wg_entry *entry, int error) {
    wg_view *view = txn->view;
    entry->review_state = WG_PENDING;
    entry->is_undecided = true;
    wg_settle_queue_recheck(txn->guard->settle_queue, entry->path, true);
    if (error == -EBUSY || error == -ESTALE) /* the host is changing it this moment */
        return;
    if (!entry->announced && error != -ENOTDIR) /* or else its folder is held */
        wg_warn("%s stays held, as it cannot be judged or published: %s", entry->path, strerror(-error));
    wg_hold_announce(txn, entry, wg_view_classify(view, entry->path, entry->type).rule);
}

bool wg_settle_path(wg_txn *txn, const char *borrowed) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_autofree char *path = wg_strdup(borrowed);
    wg_settle_queue_remove(txn->guard->settle_queue, path);
    wg_entry *entry = wg_overlay_get(view->store, path);
    if (entry)
        entry->is_undecided = false;
    int r = entry ? settle_entry(txn, path, entry) : 0;
    if (r < 0 && (entry = wg_overlay_get(view->store, path)))
        hold_for_now(txn, entry, r);
    return r != REFUSED;
}

static bool is_simply_new(const wg_entry *entry) {
    wg_traits is = entry->is;
    return (entry->type == S_IFREG || entry->type == S_IFDIR) && !entry->base && !entry->flaw &&
           !entry->is_undecided &&
           !(is.published || is.request || is.approved || is.tentative || is.granted || is.conflict);
}

bool wg_settle_by_name(wg_txn *txn, const char *path, wg_host_cursor *cursor) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    wg_view *view = txn->view;
    wg_entry *entry = wg_overlay_get(view->store, path);
    if (!entry || !is_simply_new(entry) || view->mode.system || wg_refresh_error(view) < 0 ||
        !wg_host_lacks_parent(view->host, cursor, path) || wg_secrets_is_hidden(view, path))
        return false;
    wg_classification classification = wg_view_classify(view, path, entry->type);
    bool is_private =
        classification.class == WG_PRIVATE && !classification.unless_tracked && !classification.git;
    if (!is_private &&
        (!wg_compare_holds_by_name(view, path, &classification) ||
         (entry->type == S_IFDIR && wg_model_is_affected(view->host_model, path, S_IFDIR, true))))
        return false;
    wg_settle_queue_remove(txn->guard->settle_queue, path);
    entry->was_emptied = false; /* which matters only to what could be published */
    entry->review_state = is_private || entry->type == S_IFDIR ? WG_UNLISTED : WG_PENDING;
    if (entry->review_state == WG_PENDING)
        wg_hold_announce_one_of_many(txn, entry, classification.rule);
    return true;
}
