/* Approval lets the waiting names pass as they are. Rejection points them at copies of their commits. */
#include <fcntl.h>
#include <unistd.h>

#include "checkouts.h"
#include "commits.h"
#include "decide/git_names.h"
#include "overlay/git_names.h"
#include "overlay/git_reftable.h"
#include "overlay/hold.h"
#include "overlay/sweep.h"

#define LOCK_PATIENCE_MS 2000

int commits_check_approvable(const call *c, const item *it) {
    for (size_t i = 0; i < it->count; i++) {
        const wg_entry *entry = it->entries[i];
        if (entry->blob && wg_ends_with(entry->path, WG_REFTABLE_LIST) &&
            wg_git_names_are_merged(c->view, entry))
            return wg_fail(c->error, -EBUSY,
                           "%s names tables that only the agent has, and cannot be merged with yours; "
                           "remove %s.lock if no git is running, or reject it",
                           entry->path, entry->path);
    }
    return 0;
}

/* An environment's files are too many to remember, and are on the host's disk by now. */
int commits_approve(const call *c, const item *it) {
    wg_auto(wg_batch) marks = {0};
    WG_MAP_EACH(node, &it->committed) {
        const committed *version = node->value;
        wg_autofree char *mark = wg_git_names_mark(version->file->places.items[0], &version->file->version);
        if (!version->is_held_file || !wg_classification_is_environment(&it->lead.classification))
            wg_batch_mark(&marks, mark, "");
    }
    int r = marks.count > 0 ? wg_store_commit(c->view->store, &marks) ?: wg_store_sync(c->view->store) : 0;
    return r < 0 ? wg_fail(c->error, r, "cannot write to the store: %s; the commits with %s still wait",
                           strerror(-r), it->path)
                 : 0;
}

/* One file whose names change. */
typedef struct renaming {
    wg_entry *entry;
    const wg_answer *answer;
    wg_name_question question;
    wg_oid head; /* the agent's, for an index */
    wg_buf text;
    bool goes;
} renaming;

static void renaming_free(void *value) {
    renaming *name = value;
    wg_name_question_clear(&name->question);
    wg_buf_clear(&name->text);
    free(name);
}

static bool is_rejected(const choice *ch, const wg_answer *answer) {
    WG_MAP_EACH(node, &answer->carried)
        for (size_t i = 0; i < ch->count; i++)
            if (wg_map_has(&ch->items[i]->committed, node->key))
                return true;
    return false;
}

/* What says where a remote stands must not name commits that the remote has never had. */
static bool tells_of_remote(const char *inner) {
    return wg_after(inner, "refs/remotes/") || wg_after(inner, "logs/refs/remotes/") ||
           wg_streq(inner, "FETCH_HEAD");
}

static int list_renamings(const call *c, const choice *ch, wg_map *names) {
    WG_MAP_EACH(node, &ch->all.names) {
        if (!is_rejected(ch, node->value))
            continue;
        renaming *name = wg_map_put(names, node->key, wg_alloc(sizeof *name))->value;
        name->entry = wg_view_entry(c->view, node->key);
        name->answer = node->value;
        int r = wg_name_question_of(c->view, name->entry, &name->question);
        if (r < 0)
            return wg_fail(c->error, r, "%s cannot be read: %s", node->key, strerror(-r));
        name->goes = !name->entry->blob || tells_of_remote(name->question.inner) ||
                     wg_streq(name->question.inner, "shallow");
        wg_auto(wg_repository) agents = {0};
        if (name->question.file.kind == WG_GITFILE_INDEX &&
            wg_repository_open(wg_view_tree(c->view), name->question.gitdir, &agents, NULL) == 0)
            wg_git_resolve_ref(&agents, "HEAD", &name->head);
    }
    return 0;
}

static int copy_commits(const call *c, const choice *ch, const wg_map *names, const wg_rejected *kept,
                        wg_strv *notes) {
    wg_autoptr(wg_rewrite) rewrite = wg_rewrite_new(c->view->history);
    for (size_t i = 0; i < ch->count; i++)
        WG_MAP_EACH(node, &ch->items[i]->committed)
            wg_rewrite_leave_out(rewrite, ((const committed *)node->value)->file);
    int r = 0;
    WG_MAP_EACH(node, names) {
        const renaming *name = node->value;
        r = r < 0 || name->goes ? r : wg_rewrite_commits(rewrite, name->answer, c->error);
    }
    WG_MAP_EACH(node, names) {
        renaming *name = node->value;
        if (r == 0 && !name->goes)
            r = wg_rewrite_file(rewrite, &name->question.file, name->answer, &name->head, &name->text,
                                c->error);
    }
    return r < 0 ? r
                 : wg_rewrite_finish(rewrite, kept ? kept->folder : -1, kept ? kept->path : NULL, notes,
                                     c->error);
}

/* Git tells by an index's time which of its entries it must not trust. */
static int apply(const call *c, renaming *name) {
    wg_store *store = c->view->store;
    struct stat st;
    if (name->goes)
        return wg_hold_drop(c->txn, name->entry->path, false);
    if (name->question.is_stack)
        return wg_git_reftable_rewrite(c->txn, name->entry, name->question.gitdir, &name->text);
    int r =
        wg_view_stat(c->view, name->entry->path, &st) ?: wg_hold_rewrite(c->txn, name->entry, &name->text);
    if (r == 0 && name->question.file.kind == WG_GITFILE_INDEX)
        utimensat(store->blobs, wg_blob_name_of(name->entry->blob).text,
                  (struct timespec[]){st.st_atim, st.st_mtim}, 0);
    return r;
}

static int rewrite_names(const call *c, const choice *ch, const wg_map *names, wg_rejected *kept) {
    wg_auto(wg_strv) notes = {0};
    int r = 0;
    WG_MAP_EACH(node, names)
        r = r < 0 || !kept ? r
                           : wg_rejected_add(kept, ((const renaming *)node->value)->entry, ch->items[0]->id);
    wg_txn_pause(c->txn);
    if (kept && (r < 0 || (r = wg_rejected_finish(kept)) < 0))
        wg_error_set(c->error, "the originals cannot be kept in the store: %s", strerror(-r));
    if (r == 0)
        r = copy_commits(c, ch, names, kept && kept->path ? kept : NULL, &notes);
    wg_txn_resume(c->txn);
    for (const wg_map_node *node = names->head[0]; node && r == 0; node = node->next[0])
        if ((r = apply(c, node->value)) < 0)
            wg_error_set(c->error, "the store cannot be written: %s", strerror(-r));
    for (size_t i = 0; r == 0 && i < notes.count; i++)
        wg_strv_add(&c->guard->notes, notes.items[i]);
    return r;
}

int commits_reject(const call *c, const choice *ch, wg_rejected *kept) {
    wg_auto(wg_map) names = {.free_value = renaming_free};
    int r = ch->keys.count > 0 ? 0 : list_renamings(c, ch, &names);
    if (r == 0 && names.count > 0)
        r = rewrite_names(c, ch, &names, kept);
    wg_error cause = *c->error;
    return r < 0 ? wg_fail(c->error, r,
                           "cannot rewrite the commits that wait: %.800s; reject again once that is mended",
                           cause.message)
                 : 0;
}

/* One that could not be published is a question of its own. */
static const char *find_stuck(const call *c, const items *all) {
    WG_MAP_EACH(node, &all->names) {
        const wg_entry *entry = wg_view_entry(c->view, node->key);
        if (entry && (entry->review_state == WG_PENDING || (wg_ends_with(node->key, WG_REFTABLE_LIST) &&
                                                            wg_git_reftable_is_locked(c->txn, node->key))))
            return node->key;
    }
    return NULL;
}

/* A prompt's `git status` locks the index for a moment, all day. */
void commits_release(const call *c, const items *all) {
    wg_auto(wg_map) heads = {0};
    checkouts_list(c, all, &heads);
    wg_sweep_all(c->txn);
    const char *stuck;
    for (int64_t deadline = wg_now_ms() + LOCK_PATIENCE_MS;
         (stuck = find_stuck(c, all)) && wg_now_ms() < deadline;) {
        wg_txn_pause(c->txn);
        usleep(20000);
        wg_txn_resume(c->txn);
        wg_sweep_rest(c->txn);
    }
    if (stuck)
        call_reply_failed(
            c, wg_fail(c->error, -EBUSY,
                       "%s cannot be written yet; remove %s.lock if no git is running, and then run "
                       "`wgctl status`",
                       stuck, stuck));
    checkouts_tell_lagging(c, &heads);
    wg_json_set_strv(c->reply, "notes", &c->guard->notes);
    wg_strv_clear(&c->guard->notes);
}
