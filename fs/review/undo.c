/* How undo reaches the host: through publish, like an approval. */
#include <fcntl.h>
#include <unistd.h>

#include "decide/git_names.h"
#include "overlay/git_reftable.h"
#include "overlay/hold.h"
#include "overlay/publish.h"
#include "overlay/sweep.h"
#include "review.h"
#include "state/host.h"
#include "view/secrets.h"
#include "wg/gitpath.h"
#include "wg/rejected.h"

static bool holds_deletion(void *data, const char *path) {
    const wg_txn *txn = data;
    const wg_entry *entry = wg_view_entry(txn->view, path);
    return entry && !entry->blob;
}

/* A folder that the agent removed must come back for anything in it to show. */
static int uncover(wg_txn *txn, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    int r = *parent ? uncover(txn, parent) : 0;
    return r == 0 && holds_deletion(txn, path) ? wg_hold_drop(txn, path, false) : r;
}

static int restore(void *data, const char *path, int dir, const char *name, const struct stat *st) {
    wg_txn *txn = data;
    wg_view *view = txn->view;
    wg_txn_yield(txn);
    if (!rights_may_replace(txn, path) && !rights_may_write(txn, path, &(struct stat){0}))
        return -EACCES;
    wg_autoclose int fd =
        st && !S_ISDIR(st->st_mode) && name ? openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0 && st && (S_ISREG(st->st_mode) || S_ISLNK(st->st_mode)))
        return wg_errno();
    int r = wg_publish(txn, &(wg_publishing){path, st ? &(wg_content){*st, fd} : NULL});
    if (r < 0)
        return r;
    if (st && S_ISDIR(st->st_mode)) {
        wg_autoclose int folder = wg_host_open(view->host, path);
        utimensat(AT_FDCWD, wg_fd_name_of(folder).text, (struct timespec[]){st->st_atim, st->st_mtim}, 0);
    }
    r = st ? uncover(txn, path) : 0;
    const wg_entry *entry = wg_view_entry(view, path);
    if (r == 0 && entry && entry->type != S_IFDIR)
        r = wg_hold_drop(txn, path, false);
    view->observer.changed(view->observer.data, path, false);
    return r;
}

static size_t drop_deletions(void *data, const char *path) {
    wg_txn *txn = data;
    wg_auto(wg_strv) gone = {0};
    WG_OVERLAY_EACH_WITHIN(node, txn->view->store, path)
        if (holds_deletion(txn, node->key))
            wg_strv_add(&gone, node->key);
    size_t count = 0; /* one that stays is still listed for review */
    WG_STRV_EACH(each, &gone)
        count += uncover(txn, each) == 0 && !wg_hold_is_table(txn->view, each);
    return count;
}

static bool is_plain(void *data, const char *path, mode_t type) {
    const wg_view *view = ((const wg_txn *)data)->view;
    wg_classification classification = wg_view_classify_change(view, path, 0, type);
    return classification.class == WG_PLAIN && !classification.git && !wg_view_entry(view, path) &&
           !wg_view_is_affected(view, path, type, true) && !wg_secrets_match(view, path);
}

static int sync_host(void *data) {
    wg_txn *txn = data;
    const wg_disk *host = txn->view->host;
    wg_txn_pause(txn);
    int r = syncfs(host->root) < 0 || (host->external_gitdir >= 0 && syncfs(host->external_gitdir) < 0)
                ? wg_errno()
                : 0;
    wg_txn_resume(txn);
    return r;
}

static void list_waiting_refs(const wg_name_question *q, const wg_answer *answer, wg_map *refs) {
    wg_auto(wg_stack) stack = {0};
    wg_stack_parse(&q->text, &stack);
    WG_MAP_EACH(node, &stack.refs) {
        wg_oid id;
        if ((wg_after(node->key, "refs/") || wg_streq(node->key, "HEAD")) &&
            wg_git_parse_id(node->value, &id) && wg_map_has(&answer->held, id.hex))
            *(wg_oid *)wg_map_emplace(refs, node->key, sizeof id)->value = id;
    }
}

static void visit_if_waiting(wg_view *view, const wg_entry *entry, wg_waiting_fn visit, void *data) {
    wg_git_role role = wg_git_path_of(&view->host->tree, entry->path).role;
    wg_auto(wg_name_question) q = {0};
    if (!wg_git_is_internal(role))
        return;
    bool names_objects = wg_name_question_of(view, entry, &q) == 0;
    wg_autoptr(wg_answer) answer = names_objects ? wg_history_answer(view->history, &q.file) : NULL;
    wg_auto(wg_strv) commits = {0};
    wg_auto(wg_map) refs = {0};
    wg_waiting_name name = {entry->path, entry->writer->run, .commits = &commits, .refs = &refs};
    if (answer && q.is_stack)
        list_waiting_refs(&q, answer, &refs);
    if (answer && answer->commit_count > 0) /* those of its submodules come first */
        name.common = answer->commits[answer->commit_count - 1].gitdir;
    for (size_t i = 0; name.common && i < answer->commit_count; i++)
        if (wg_streq(answer->commits[i].gitdir, name.common))
            wg_strv_add(&commits, answer->commits[i].id.hex);
    if (names_objects || role == WG_GIT_OPERATION)
        visit(data, &name);
}

static void each_waiting(void *data, wg_waiting_fn visit, void *visit_data) {
    wg_view *view = ((wg_txn *)data)->view;
    WG_OVERLAY_EACH(node, view->store) {
        const wg_entry *entry = node->value;
        if (view->history && entry->blob && entry->type == S_IFREG && entry->review_state == WG_UNLISTED &&
            !entry->is.published)
            visit_if_waiting(view, entry, visit, visit_data);
    }
}

static int drop_waiting(void *data, const char *run, const wg_strv *paths) {
    wg_txn *txn = data;
    wg_auto(wg_rejected) kept = {txn->view->store, run};
    int r = 0;
    WG_STRV_EACH(path, paths)
        if (!rights_may_replace(txn, path) && !rights_may_write(txn, path, &(struct stat){0}))
            return -EACCES;
    WG_STRV_EACH(path, paths)
        r = r ?: wg_rejected_add(&kept, wg_view_entry(txn->view, path), run);
    r = r ?: wg_rejected_finish(&kept);
    for (size_t i = 0; r == 0 && i < paths->count; i++) {
        wg_history_forget(txn->view->history, paths->items[i]);
        r = wg_hold_drop(txn, paths->items[i], false);
    }
    return r;
}

static int make_blob(wg_store *store, wg_content content, const wg_buf *text, wg_blob *blob) {
    content.text = text;
    return wg_blob_make(store, &content, blob);
}

/* With its old base, it is merged with what the host has done since, as if it had waited all along. */
static int hold_text(wg_txn *txn, const char *path, const char *run, const wg_buf *text, const wg_buf *base) {
    wg_view *view = txn->view;
    wg_tree *host = &view->host->tree;
    wg_autofree char *gitdir = wg_strndup(path, wg_git_path_of(host, path).gitdir),
                     *head = wg_path_join(gitdir, "HEAD");
    wg_content like = {.fd = -1};
    wg_auto(wg_draft) draft = {0};
    int r = wg_view_entry(view, path) ? -EBUSY : host->stat(host, head, &like.st);
    if (r < 0 || (r = wg_publish_parents(txn, path)) < 0 || (r = wg_hold_begin_draft(txn, path, &draft)) < 0)
        return r;
    if (draft.base.text)
        wg_blob_delete(view->store, draft.base.text);
    like.st.st_mode = S_IFREG | (like.st.st_mode & 0666);
    like.st.st_mtim = (struct timespec){1}; /* git takes no entry of so old an index on trust */
    draft.base.text = 0;
    draft.type = S_IFREG;
    draft.is = (wg_traits){0};
    free(draft.writer.run);
    draft.writer.run = wg_strdup(run);
    if ((base->len > 0 && (r = make_blob(view->store, like, base, &draft.base.text)) < 0) ||
        (r = make_blob(view->store, like, text, &draft.blob)) < 0 ||
        (r = wg_store_put(view->store, path, &draft)) < 0)
        return r;
    wg_hold_changed(txn, path);
    view->observer.changed(view->observer.data, path, false);
    return 0;
}

/* Of a reftable, the text of the whole stack was kept. Until that is a table, the host's list stands in. */
static int hold_again(void *data, const char *path, const char *run, const wg_buf *text, const wg_buf *base) {
    wg_txn *txn = data;
    wg_tree *host = &txn->view->host->tree;
    wg_git_path git = wg_git_path_of(host, path);
    if (git.role != WG_GIT_REFTABLE)
        return hold_text(txn, path, run, text, base);
    if (!wg_after(wg_buf_str(text), "ref "))
        return -EBADMSG;
    wg_autofree char *gitdir = wg_strndup(path, git.gitdir);
    wg_auto(wg_buf) list = {0};
    return host->read(host, path, WG_MIB, &list) ?: hold_text(txn, path, run, &list, base)
        ?: wg_git_reftable_rewrite(txn, wg_view_entry(txn->view, path), gitdir, text);
}

int serve_undo(const call *c) {
    wg_sweep_all(c->txn);
    wg_restorer restorer = {.restore = restore,
                            .drop_deletions = drop_deletions,
                            .holds_deletion = holds_deletion,
                            .is_plain = is_plain,
                            .sync = sync_host,
                            .each_waiting = each_waiting,
                            .drop_waiting = drop_waiting,
                            .hold_again = hold_again,
                            .data = c->txn};
    int r =
        wg_recorder_serve(c->guard->recorder, &c->caller->actor, c->request, &restorer, c->reply, c->error);
    wg_sweep_all(c->txn);
    return r;
}
