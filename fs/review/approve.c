/* Approval applies exactly what was shown. */
#include "apply.h"
#include "commits.h"
#include "decide/approved.h"
#include "decide/decide.h"
#include "overlay/hold.h"
#include "overlay/publish.h"
#include "overlay/settle.h"
#include "state/host.h"
#include "wg/spread.h"

static void remember_promoted(wg_view *view, const item *it) {
    wg_auto(wg_batch) marks = {0};
    for (const wg_map_node *node = it->promoted.head[0];
         node && !wg_classification_is_environment(&it->lead.classification); node = node->next[0]) {
        if (((const promotion *)node->value)->is_folder)
            continue;
        wg_autoclose int fd = wg_host_open(view->host, node->key);
        wg_approved_remember(view, &marks, node->key, fd, fd);
    }
    apply_keep_marks(view, &marks);
}

static int fail_to_log(const call *c, const item *it, int code) {
    return wg_fail(c->error, code, "cannot write to the audit log: %s; %s still waits", strerror(-code),
                   it->path);
}

static int fail_to_write(const call *c, const char *path, int code) {
    if (code == -ESTALE)
        return call_fail_conflict(c, path);
    if (code == -EBUSY)
        return wg_fail(c->error, code,
                       "cannot write %s while %s.lock exists; approve again once git has finished, "
                       "or remove the lock if no git is running",
                       path, path);
    return wg_fail(c->error, code, "cannot write %s: %s; the change still waits", path, strerror(-code));
}

/* A config gets its approved keys in our own serialisation, like the inert ones. */
static int approve_keys(const call *c, const item *it, const wg_strv *only) {
    wg_view *view = c->view;
    wg_entry *entry = it->entries[0];
    wg_auto(wg_strv) held = {0};
    for (size_t i = 0; i < it->lead.config.held_count; i++)
        wg_strv_add(&held, it->lead.config.held[i].key);
    WG_STRV_EACH(key, only)
        if (!wg_strv_contains(&held, key))
            return wg_fail(c->error, -ENOENT, "%s has no held key '%s'; `wgctl diff %s` lists them", it->path,
                           key, it->path);

    wg_digest host;
    if (wg_host_digest(view->host, it->path, &host) < 0 ||
        (!wg_entry_began_from(entry, &host) && !wg_json_bool(c->request, "force")))
        return call_fail_conflict(c, it->path);
    wg_autofree char *listed = only->count ? wg_strv_join(only, " ") : NULL;
    int r = call_log_decision(c, "approve", it, listed);
    if (r < 0)
        return fail_to_log(c, it, r);
    wg_auto(wg_decision) decision;
    wg_decide_entry(view, c->guard->reservations, entry, only->count ? only : &held, &decision);
    if (!decision.config.host.data && decision.outcome == WG_INERT)
        return 0; /* an earlier item took away its include, so it settles as a plain file */
    wg_content content;
    r = wg_entry_content(view->store, entry, &content);
    wg_closep(&content.fd);
    int looked = view->host->tree.stat(&view->host->tree, it->path, &content.st);
    if (wg_is_unknown(looked))
        r = looked;
    content.st.st_mtim.tv_nsec = UTIME_NOW;
    content.text = &decision.config.host;
    if (r == 0)
        r = decision.config.host.data && wg_settle_parents(c->txn, it->path)
                ? wg_publish(c->txn, &(wg_publishing){it->path, &content, (wg_actor[]){wg_entry_actor(entry)},
                                                      &c->caller->actor, &host, .durable = true})
                : -ENOTDIR;

    wg_auto(wg_draft) next = wg_draft_of(entry);
    next.is.conflict = next.is.conflict && decision.config.held_count > 0;
    if (r == 0 && decision.config.held_count == 0 && entry->is.request)
        r = wg_hold_drop(c->txn, it->path, true);
    else if (r == 0 && (r = wg_hold_rebase_draft(view, it->path, &next)) == 0)
        r = wg_store_put(view->store, it->path, &next);
    return r < 0 ? fail_to_write(c, it->path, r) : 0;
}

static int check_allowed(const call *c, const item *it) {
    if (c->view->mode.system && item_is_by(it, c->caller->actor.uid))
        return wg_fail(c->error, -EPERM, "%s is your own change; ask another approver", it->path);
    if (it->unread.code < 0)
        return item_fail_unread(c, it);
    if (commits_check_approvable(c, it) < 0)
        return -EBUSY;
    if (wg_json_bool(c->request, "force"))
        return 0;
    const wg_entry *incomplete = it->incomplete;
    if (incomplete)
        return wg_fail(c->error, -EBADMSG, "%s %s; see `wgctl diff`, then approve with --force or reject",
                       incomplete->path,
                       incomplete->flaw == WG_DAMAGED
                           ? "has been damaged in the store since the agent wrote it"
                           : "may be only a part of what the agent wrote");
    return it->conflict ? call_fail_conflict(c, it->path) : 0;
}

static int check_current(const call *c, const items *all, item *it) {
    if (!item_is_current(c, all, it))
        return wg_fail(c->error, -ESTALE, "what %s would make trusted has just changed; look again",
                       it->path);
    return it->unread.code < 0 ? item_fail_unread(c, it) : 0;
}

static int check_steps(const call *c, const item *it) {
    return it->failed.code < 0 ? fail_to_write(c, it->failed.path, it->failed.code) : 0;
}

/* If `code` is an error, reports it and takes the item out of the choice and the plan. */
static void leave_out(const call *c, item **chosen, int code) {
    if (code >= 0)
        return;
    call_reply_failed(c, code);
    failure_set(&(*chosen)->failed, code, (*chosen)->path);
    *chosen = NULL;
}

#define EACH_CHOSEN(at, ch)                                                                                  \
    for (item **at = (ch)->items; (size_t)((at) - (ch)->items) < (ch)->count; (at)++)                        \
        if (*(at))

/* The log has each approval before the host does, so it must also have those that then failed. */
static void log_failure(const call *c, const item *it) {
    wg_audit_record(c->guard->audit, &(wg_event){.kind = "notice",
                                                 .actor = &c->caller->actor,
                                                 .path = it->path,
                                                 .item = it->id,
                                                 .detail = c->error->message});
}

static void log_files(const call *c, choice *ch) {
    wg_txn_pause(c->txn); /* each decision is synced */
    EACH_CHOSEN(at, ch) {
        int r = check_steps(c, *at);
        if (r == 0 && !item_has_keys(*at) && (r = call_log_decision(c, "approve", *at, NULL)) < 0) {
            fail_to_log(c, *at, r);
            log_failure(c, *at);
        }
        leave_out(c, at, r);
    }
    wg_txn_resume(c->txn);
}

static int approve_files(const call *c, choice *ch) {
    wg_auto(apply_plan) p = {c->txn};
    EACH_CHOSEN(at, ch)
        apply_add_item(&p, *at);
    apply_announce(&p);
    int r = p.steps.count > 0 ? apply_stage(&p) : 0;
    if (r < 0)
        return wg_fail(c->error, r, "cannot sync the copies to the disk: %s; nothing was approved",
                       strerror(-r));
    EACH_CHOSEN(at, ch)
        leave_out(c, at, check_steps(c, *at) ?: check_current(c, &ch->all, *at));
    if (p.steps.count == 0) {
        log_files(c, ch); /* of items that only commits have */
        return 0;
    }

    if ((r = apply_write(&p, wg_json_bool(c->request, "force"))) < 0)
        return wg_fail(c->error, apply_carry_out(&p, r),
                       "cannot write to the store: %s; nothing was approved", strerror(-r));
    log_files(c, ch);
    EACH_CHOSEN(at, ch) {
        remember_promoted(c->view, *at);
        wg_txn_yield(c->txn);
    }
    if ((r = apply_carry_out(&p, 0)) < 0)
        return wg_fail(c->error, r,
                       "cannot sync what was approved to the disk: %s; the host has it, but may lose it at a "
                       "power cut",
                       strerror(-r));
    EACH_CHOSEN(at, ch) {
        if ((r = check_steps(c, *at)) < 0)
            log_failure(c, *at);
        leave_out(c, at, r);
    }
    return 0;
}

static int approve(const call *c) {
    wg_auto(choice) ch;
    int r = choice_make(c, &ch);
    if (r < 0)
        return r;
    EACH_CHOSEN(at, &ch)
        leave_out(c, at, check_allowed(c, *at));
    if ((r = call_first_failure(c)) < 0)
        return r;

    wg_json_add_array(c->reply, "approved");
    r = approve_files(c, &ch);
    EACH_CHOSEN(at, &ch) {
        if (r == 0 && item_has_keys(*at))
            leave_out(c, at, approve_keys(c, *at, &ch.keys));
        if (r == 0 && *at && ch.keys.count == 0)
            leave_out(c, at, commits_approve(c, *at));
        if (r == 0 && *at)
            call_reply_decided(c, "approved", *at);
    }
    commits_release(c, &ch.all);
    return r < 0 ? r : call_first_failure(c);
}

typedef struct deleting {
    const wg_store *store;
    const wg_blobs *blobs;
} deleting;

static void delete_unused(void *data, size_t number) {
    const deleting *d = data;
    wg_blob_delete(d->store, d->blobs->each[number]);
}

/* Deleting a synced file can wait for the disk, so the blobs go last, when nobody waits for us any more. */
int serve_approve(const call *c) {
    wg_store *store = c->view->store;
    wg_auto(wg_blobs) unused = {0};
    store->unused = &unused;
    int r = approve(c);
    store->unused = NULL;
    wg_txn_clear(c->txn);
    wg_spread(unused.count, delete_unused, &(deleting){store, &unused});
    return r;
}
