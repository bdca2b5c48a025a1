#include "hold.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "decide/git_names.h"
#include "decide/grants.h"
#include "git_names.h"
#include "state/host.h"
#include "state/notify.h"
#include "state/own_events.h"
#include "state/run_info.h"
#include "state/settle_queue.h"
#include "view/hardlinks.h"
#include "view/refresh.h"
#include "view/secrets.h"

#define UNSEEN_MARK "blind:"
#define MOST_NOTES 100

static int set_base(wg_draft *entry, int fd) {
    wg_digest state;
    int r = wg_state_digest(fd, &state);
    entry->base.state = wg_digest_pack(state.hex);
    return r;
}

/* For the merge with whatever the host has made of the file by the time that the agent's may pass. */
static int keep_name(wg_view *view, const char *path, const wg_classification *classification,
                     wg_draft *entry) {
    wg_auto(wg_buf) text = {0};
    wg_autofree char *gitdir = wg_classification_gitdir(classification, path);
    wg_content content = {
        .fd = -1, .text = &text, .st = {.st_mode = S_IFREG | 0600, .st_uid = geteuid(), .st_gid = getegid()}};
    int r = wg_name_read_hosts(view, path, gitdir, classification->git, &text);
    return r < 0 || text.len == 0 ? r : wg_blob_make(view->store, &content, &entry->base.text);
}

int wg_hold_rebase_draft(wg_view *view, const char *path, wg_draft *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_content text = {0};
    wg_autoclose int host = text.fd = wg_host_open(view->host, path);
    if (host < 0 && host != -ENOENT)
        return host;
    entry->base.text = 0;
    if (host >= 0 && fstat(host, &text.st) < 0)
        return wg_errno();
    wg_classification classification = wg_view_classify(view, path, S_IFREG);
    if (wg_name_is_merged(view, path, &classification))
        return set_base(entry, host) ?: keep_name(view, path, &classification, entry);
    if (!S_ISREG(text.st.st_mode) || (size_t)text.st.st_size > WG_GITCONFIG_LIMIT ||
        classification.git != WG_GITFILE_CONFIG)
        return set_base(entry, host);

    int r = wg_blob_make(view->store, &text, &entry->base.text);
    wg_autoclose int copy = r < 0 ? r : wg_blob_open(view->store, entry->base.text);
    return copy < 0 ? copy : set_base(entry, copy);
}

bool wg_hold_is_unseen(const wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *mark = wg_format(UNSEEN_MARK "%s", path);
    return wg_map_has(&view->store->marks, mark);
}

void wg_hold_note_unseen(wg_view *view, const char *path, bool unseen) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *mark = wg_format(UNSEEN_MARK "%s", path);
    if (wg_hold_is_unseen(view, path) != unseen)
        wg_store_note(view->store, mark, unseen ? "" : NULL);
}

/* A reftable's list is of no use without its tables, which git deletes as it merges them. */
static int copy_stack(wg_view *view, const wg_entry *list, wg_blob *blob) {
    wg_auto(wg_name_question) q;
    wg_content content = {.fd = -1,
                          .text = &q.text,
                          .st = {.st_mode = S_IFREG | 0600, .st_uid = geteuid(), .st_gid = getegid()}};
    return wg_name_question_of(view, list, &q) ?: wg_blob_make(view->store, &content, blob);
}

/* What waits of git's history will pass in the name of its last writer alone, so undo keeps the others'. */
static void note_takeover(wg_txn *txn, const wg_entry *old) {
    const char *former = old->writer->run;
    if (!former || !txn->actor.run || wg_streq(former, txn->actor.run) ||
        !wg_git_names_are_merged(txn->view, old))
        return;
    wg_blob base = wg_entry_base(old).text, stack = 0;
    if (wg_ends_with(old->path, "/" WG_REFTABLE_LIST) && copy_stack(txn->view, old, &stack) < 0)
        stack = 0; /* the list is kept in its place, and undo says that it cannot be put back */
    wg_blob_name name = wg_blob_name_of(stack ?: old->blob), base_name = wg_blob_name_of(base);
    wg_recorder_taking_over(
        txn->guard->recorder, &txn->actor,
        &(wg_takeover){old->path, former, txn->view->store->blobs, name.text, base ? base_name.text : NULL});
    if (stack)
        wg_blob_delete(txn->view->store, stack);
}

int wg_hold_begin_draft(wg_txn *txn, const char *path, wg_draft *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    const wg_entry *old = wg_overlay_get(view->store, path);
    wg_buf command = {0};
    wg_actor_command(txn->actor.pid, &command);
    *entry = (wg_draft){.is.tentative = view->mode.deny,
                        .writer = {time(NULL), txn->actor.uid, txn->actor.pid, wg_buf_take(&command),
                                   wg_run_info_command(txn->guard->run_info, txn->actor.run),
                                   txn->actor.run ? wg_strdup(txn->actor.run) : NULL}};
    entry->is.granted = wg_grants_allow_file(view, path, txn->actor.uid);
    if (wg_secrets_is_hidden(view, path)) {
        wg_hold_note_unseen(view, path, true);
        wg_run_info_add(txn->guard->run_info, txn->actor.run, WG_RUN_SECRETS_WRITTEN, path);
    }
    if (!old)
        return wg_secrets_is_hidden(view, path) || wg_view_is_overlay_only(view, path)
                   ? 0
                   : wg_hold_rebase_draft(view, path, entry);

    if (old->is.request)
        return wg_txn_refuse(txn, path, NULL, "a request for it waits for review", -EBUSY);
    if (view->mode.deny && !entry->is.granted && !old->is.tentative && old->review_state == WG_PENDING)
        return wg_txn_refuse(txn, path, NULL, "an earlier change to it waits for review", -EPERM);
    note_takeover(txn, old);
    entry->base = wg_entry_base(old);
    entry->is.conflict = old->is.conflict;
    entry->flaw = old->flaw;
    return 0;
}

/* Python's import cache and git's untracked cache go by a folder's time, so a held name must move it. */
static void touch_parent(wg_guard *guard, const char *path) {
    wg_view *view = &guard->view;
    struct stat st;
    wg_autofree char *parent = wg_path_parent(path);
    const wg_entry *held = wg_view_entry(view, parent);
    if (held && held->blob)
        utimensat(view->store->blobs, wg_blob_name_of(held->blob).text, NULL, AT_SYMLINK_NOFOLLOW);
    wg_autoclose int folder = held ? -1 : wg_host_open(view->host, parent);
    if (folder >= 0 && utimensat(AT_FDCWD, wg_fd_name_of(folder).text, NULL, 0) == 0 &&
        fstat(folder, &st) == 0)
        wg_own_events_changed(guard->own_events, parent, &st);
}

void wg_hold_changed(wg_txn *txn, const char *path) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_guard *guard = txn->guard;
    wg_view *view = txn->view;
    wg_entry *entry = wg_view_entry(view, path);
    uint64_t generation = wg_model_generation(view->view_model);
    wg_refresh_entry(view, path);
    if (generation != wg_model_generation(view->view_model))
        wg_hardlinks_forget(view);
    touch_parent(guard, path);
    if (entry)
        wg_settle_queue_add(guard->settle_queue, path, WG_SETTLE_MS);
    wg_autofree char *parent = wg_path_parent(path);
    if (!entry && wg_view_entry(view, parent))
        wg_settle_queue_add(guard->settle_queue, parent, WG_SETTLE_MS);
}

int wg_hold_check_quota(const wg_txn *txn, const char *path, int64_t bytes, bool request) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    const wg_view *view = txn->view;
    const wg_settings *limits = view->settings;
    if (!view->mode.system)
        return 0;
    int64_t files = 0;
    WG_OVERLAY_EACH(node, view->store) {
        const wg_entry *entry = node->value;
        struct stat st;
        if (entry->writer->uid != txn->actor.uid || entry->is.request != request || entry->is.published ||
            wg_streq(node->key, path))
            continue;
        files++;
        if (fstatat(view->store->blobs, wg_blob_name_of(entry->blob).text, &st, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += st.st_size;
    }
    bool over = (limits->quota_files && files >= limits->quota_files) ||
                (limits->quota_bytes && bytes > limits->quota_bytes);
    return over ? -EDQUOT : 0;
}

/* With `made`, the content is an empty file, which is left open there. */
static int hold_new_blob(wg_txn *txn, const char *path, const wg_content *content, uint64_t ino,
                         wg_found *made) {
    wg_store *store = txn->view->store;
    wg_auto(wg_draft) entry = {0};
    int r;
    if ((r = wg_hold_check_quota(txn, path, content->st.st_size, false)) < 0 ||
        (r = wg_hold_begin_draft(txn, path, &entry)) < 0)
        return r;
    if (made)
        r = made->fd = wg_blob_make_empty(store, &content->st, &entry.blob);
    else
        r = wg_blob_make(store, content, &entry.blob);
    if (r < 0)
        return r;
    entry.type = content->st.st_mode & S_IFMT;
    entry.ino = ino;
    if ((r = wg_store_put(store, path, &entry)) < 0)
        wg_blob_delete(store, entry.blob);
    else if (made)
        made->blob = entry.blob;
    return r;
}

int wg_hold_content(wg_txn *txn, const char *path, const wg_content *content, uint64_t ino) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    return hold_new_blob(txn, path, content, ino, NULL);
}

int wg_hold_empty_file(wg_txn *txn, const char *path, const struct stat *st, wg_found *made) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    return hold_new_blob(txn, path, &(wg_content){*st, -1}, 0, made);
}

void wg_hold_inherit_acl(const wg_view *view, const char *path, mode_t mode) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    struct stat st;
    wg_autofree char *parent = wg_path_parent(path);
    wg_entry *held = wg_view_entry(view, parent);
    wg_autoclose int folder =
        S_ISLNK(mode) || (held && held->lacks_default_acl) ? -1 : wg_view_open(view, parent, &st, NULL);
    ssize_t size = folder < 0 ? 0 : getxattr(wg_fd_name_of(folder).text, WG_DEFAULT_ACL, NULL, 0);
    if (held && size < 0) /* and it gets none, as the gate lets nobody set an attribute of a blob */
        held->lacks_default_acl = errno == ENODATA || errno == EOPNOTSUPP;
    if (size <= 0)
        return;
    wg_autoclose int made = wg_view_open(view, path, &st, NULL);
    if (!wg_copy_acl(folder, WG_DEFAULT_ACL, made, WG_ACCESS_ACL) || fstat(made, &st) < 0)
        return;
    chmod(wg_fd_name_of(made).text, st.st_mode & (mode | 07000) & 07777);
    if (S_ISDIR(mode))
        wg_copy_acl(folder, WG_DEFAULT_ACL, made, WG_DEFAULT_ACL);
}

bool wg_hold_is_table(const wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    if (!strstr(path, "reftable/"))
        return false;
    wg_classification classification = wg_view_classify(view, path, S_IFREG);
    return wg_reftable_is_table(wg_name_in_gitdir(view, path, &classification));
}

int wg_hold_removal(wg_txn *txn, const char *path, wg_batch *batch) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_auto(wg_draft) gone = {0};
    int r = wg_hold_begin_draft(txn, path, &gone), tracked_version = -1;
    struct stat st;
    wg_tree *host = &view->host->tree;
    int looked = wg_view_is_overlay_only(view, path) ? -ENOENT : host->stat(host, path, &st);
    if (wg_is_unknown(looked))
        return looked;
    bool shows_through =
        looked == 0 && (!wg_secrets_hide(view, path, &st, &tracked_version) || tracked_version >= 0);
    if (r == 0 && shows_through) {
        wg_batch_put(batch, path, &gone);
        if (!wg_hold_is_table(view, path))
            wg_recorder_deletion_held(txn->guard->recorder, &txn->actor, path);
    } else if (r == 0) {
        wg_batch_drop(batch, path);
    }
    return r;
}

int wg_hold_rewrite(wg_txn *txn, wg_entry *entry, const wg_buf *text) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_content content;
    int r = wg_entry_content(view->store, entry, &content);
    wg_closep(&content.fd);
    content.text = text;
    clock_gettime(CLOCK_REALTIME, &content.st.st_mtim);
    wg_auto(wg_draft) next = wg_draft_of(entry);
    next.checksum = 0;
    if (r < 0 || (r = wg_blob_make(view->store, &content, &next.blob)) < 0)
        return r;
    if ((r = wg_store_put(view->store, entry->path, &next)) < 0) {
        wg_blob_delete(view->store, next.blob);
        return r;
    }
    wg_refresh_entry(view, entry->path);
    view->observer.changed(view->observer.data, entry->path, true);
    return 0;
}

int wg_hold_drop(wg_txn *txn, const char *borrowed, bool same_file) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *path = wg_strdup(borrowed);
    int r = wg_store_drop(txn->view->store, path);
    if (r == 0)
        wg_hold_dropped(txn, path, same_file);
    return r;
}

void wg_hold_drop_approved(wg_txn *txn, wg_entry *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    entry->durable = false; /* the host has it on the disk, so its going needs no sync */
    if (wg_hold_drop(txn, entry->path, true) < 0) /* it equals the host's now, so settling drops it */
        wg_settle_queue_add(txn->guard->settle_queue, entry->path, WG_SETTLE_MS);
}

void wg_hold_dropped(wg_txn *txn, const char *path, bool same_file) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_autofree char *parent = wg_path_parent(path);
    wg_settle_queue_recheck(txn->guard->settle_queue, path, false);
    wg_refresh_entry(view, path);
    view->observer.changed(view->observer.data, path, same_file);
    if (*path && wg_view_entry(view, parent))
        wg_settle_queue_add(txn->guard->settle_queue, parent, 0);
}

static void announce(wg_txn *txn, wg_entry *entry, const wg_rule *rule, bool is_one_of_many) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    if (entry->announced)
        return;
    entry->announced = true;
    wg_actor writer = wg_entry_actor(entry);
    wg_audit_record(txn->guard->audit, &(wg_event){.kind = entry->is.request ? "request" : "hold",
                                                   .actor = &writer,
                                                   .path = entry->path,
                                                   .rule = rule ? rule->name : NULL,
                                                   .detail = entry->writer->command,
                                                   .is_one_of_many = is_one_of_many});
    wg_notify_add(txn->guard->notify, entry->path, rule ? rule->name : "");
}

void wg_hold_announce(wg_txn *txn, wg_entry *entry, const wg_rule *rule) {
    announce(txn, entry, rule, false);
}

void wg_hold_announce_one_of_many(wg_txn *txn, wg_entry *entry, const wg_rule *rule) {
    announce(txn, entry, rule, true);
}

void wg_hold_tell(wg_txn *txn, const wg_actor *actor, const char *path, const char *sentence) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_guard *guard = txn->guard;
    wg_audit_record(guard->audit,
                    &(wg_event){.kind = "notice", .actor = actor, .path = path, .detail = sentence});
    if (guard->notes.count < MOST_NOTES)
        wg_strv_add(&guard->notes, sentence);
}
