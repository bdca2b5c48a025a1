#include "git_reftable.h"

#include "git_names.h"
#include "git_side_branch.h"
#include "hold.h"
#include "settle.h"
#include "state/git_locks.h"
#include "state/host.h"
#include "state/settle_queue.h"
#include "view/refresh.h"
#include "wg/gitnames.h"

#define AUTOSTASH "MERGE_AUTOSTASH"

/* Returns the tree paths of the tables. */
static int list_tables(wg_tree *tree, const char *list, wg_strv *paths) {
    wg_autofree char *folder = wg_path_parent(list);
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_strv) names = {0};
    int r = tree->read(tree, list, WG_MIB, &text);
    wg_strv_split(&names, wg_buf_str(&text), "\n");
    WG_STRV_EACH(name, &names)
        if (!strchr(name, '/'))
            wg_strv_consume(paths, wg_path_join(folder, name));
    return r == -ENOENT ? 0 : r;
}

/* The lock stays while it is being renamed, and then has the list's new text. */
bool wg_git_reftable_is_locked(const wg_txn *txn, const char *list) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_tree *agents = wg_view_tree(txn->view);
    wg_autofree char *lock = wg_format("%s.lock", list);
    wg_auto(wg_buf) locked = {0}, present = {0};
    return (wg_git_locks_is_agents(txn->guard->git_locks, lock) || wg_view_entry(txn->view, lock)) &&
           agents->read(agents, lock, WG_MIB, &locked) == 0 &&
           (!wg_view_entry(txn->view, list) || agents->read(agents, list, WG_MIB, &present) < 0 ||
            !wg_buf_equal(&locked, &present));
}

/* A table of ours, and the list that names only it. */
typedef struct single {
    wg_buf table, list;
    char *path;
} single;

static void single_clear(single *s) {
    wg_buf_clear(&s->table);
    wg_buf_clear(&s->list);
    free(s->path);
}

static int make_single(const wg_view *view, const char *gitdir, const wg_buf *text, single *out) {
    wg_autofree char *name = NULL, *folder = wg_path_join(gitdir, "reftable");
    int id_size = wg_git_id_size(wg_view_tree(view), gitdir, NULL);
    int r = id_size < 0 ? id_size : wg_stack_write(text, (size_t)id_size, &out->table, &name);
    if (r < 0)
        return r;
    out->path = wg_path_join(folder, name);
    wg_buf_printf(&out->list, "%s\n", name);
    return 0;
}

static int publish(wg_txn *txn, wg_entry *like, const char *path, const wg_buf *text,
                   const wg_digest *replaces) {
    int r = wg_git_names_publish(txn, like, path, text, replaces);
    txn->view->observer.changed(txn->view->observer.data, path, false);
    return r;
}

/* `state` is that of the host's list before its stack was read. */
static int replace_hosts(wg_txn *txn, wg_entry *like, const char *gitdir, const wg_buf *text,
                         const wg_digest *state) {
    wg_autofree char *list = wg_path_join(gitdir, WG_REFTABLE_LIST);
    wg_auto(single) new = {0};
    wg_auto(wg_strv) unused = {0};
    int r = list_tables(&txn->view->host->tree, list, &unused) ?: make_single(txn->view, gitdir, text, &new);
    like->durable = true; /* a list must not outlast its table */
    if (r < 0 || (r = publish(txn, like, new.path, &new.table, NULL)) < 0)
        return r;
    if ((r = publish(txn, like, list, &new.list, state)) < 0) {
        wg_digest now;
        wg_strv_clear(&unused);
        if (wg_host_digest(txn->view->host, list, &now) == 0 &&
            (r == -ESTALE || wg_streq(now.hex, state->hex)))
            wg_strv_add(&unused, new.path);
    }
    WG_STRV_EACH(path, &unused)
        publish(txn, like, path, NULL, NULL); /* or else `git gc` removes it */
    return r;
}

int wg_git_reftable_add(wg_txn *txn, wg_entry *like, const wg_repository *hosts, const char *name,
                        const wg_oid *id) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *list = wg_path_join(hosts->common, WG_REFTABLE_LIST);
    wg_auto(wg_buf) text = {0};
    wg_digest state;
    int r = wg_git_reftable_is_locked(txn, list) ? -EBUSY : wg_host_digest(txn->view->host, list, &state);
    if (r < 0 || (r = wg_stack_read(hosts->tree, hosts->common, NULL, &text)) < 0)
        return r;
    wg_buf_printf(&text, "ref %s %s\n", name, id->hex);
    if (wg_view_entry(txn->view, list))
        wg_settle_queue_add(txn->guard->settle_queue, list, 0);
    return replace_hosts(txn, like, hosts->common, &text, &state);
}

/* Without `only`, all of them go, and the agent's deletions too. */
static int drop_tables(wg_txn *txn, const char *gitdir, const wg_strv *only) {
    wg_autofree char *folder = wg_path_join(gitdir, "reftable");
    wg_auto(wg_strv) paths = {0};
    int r = 0;
    WG_OVERLAY_EACH_WITHIN(node, txn->view->store, folder)
        if (wg_reftable_is_table(wg_path_within(node->key, gitdir)) &&
            (!only || wg_strv_contains(only, node->key)))
            wg_strv_add(&paths, node->key);
    WG_STRV_EACH(path, &paths)
        r = r ?: wg_hold_drop(txn, path, false);
    return r;
}

/* With `base`, that changes along with the list, so that no crash comes between the two. */
static int replace_agents(wg_txn *txn, wg_entry *entry, const char *gitdir, const wg_buf *text,
                          const wg_buf *base) {
    wg_view *view = txn->view;
    wg_auto(single) new = {0};
    wg_auto(wg_strv) old = {0};
    wg_auto(wg_draft) table = wg_draft_of(entry), list = wg_draft_of(entry);
    wg_content content = {.fd = -1};
    int r = list_tables(wg_view_tree(view), entry->path, &old) ?: make_single(view, gitdir, text, &new)
        ?: wg_entry_content(view->store, entry, &content);
    wg_closep(&content.fd);
    wg_digest state;
    if (r == 0 && base && (r = wg_host_digest(view->host, entry->path, &state)) == 0)
        list.base.state = wg_digest_pack(state.hex); /* or the list's deletion would seem outdated */
    table.base = (wg_base){0};
    table.checksum = list.checksum = table.ino = 0;
    table.flaw = list.flaw = WG_NO_FLAW;
    const wg_buf *texts[] = {&new.table, &new.list, base};
    wg_blob *blobs[] = {&table.blob, &list.blob, &list.base.text};
    size_t made = 0;
    for (; r == 0 && made < WG_COUNT(texts) && (content.text = texts[made]); made += r == 0)
        r = wg_blob_make(view->store, &content, blobs[made]);
    wg_auto(wg_batch) batch = {0};
    wg_autofree char *path = wg_strdup(entry->path);
    wg_blob unused[] = {table.blob, list.blob, list.base.text};
    if (r == 0) {
        wg_batch_put(&batch, new.path, &table);
        wg_batch_put(&batch, path, &list);
        r = wg_store_commit(view->store, &batch);
    } else {
        while (made > 0)
            wg_blob_delete(view->store, unused[--made]);
    }
    if (r < 0)
        return r;
    wg_view_entry(view, new.path)->review_state = wg_view_entry(view, path)->review_state = WG_UNLISTED;
    for (const char *const *changed = (const char *[]){new.path, path, NULL}; *changed; changed++) {
        wg_refresh_entry(view, *changed);
        view->observer.changed(view->observer.data, *changed, false);
    }
    wg_settle_queue_add(txn->guard->settle_queue, path, 0);
    return drop_tables(txn, gitdir, &old);
}

int wg_git_reftable_rewrite(wg_txn *txn, wg_entry *entry, const char *gitdir, const wg_buf *text) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    return wg_git_reftable_is_locked(txn, entry->path) ? -EBUSY
                                                       : replace_agents(txn, entry, gitdir, text, NULL);
}

static bool shares_tables(const wg_view *view, const char *list) {
    wg_auto(wg_strv) paths = {0};
    bool shares = list_tables(wg_view_tree(view), list, &paths) < 0;
    WG_STRV_EACH(path, &paths)
        shares = shares || !wg_view_entry(view, path);
    return shares;
}

typedef struct settling {
    wg_txn *txn;
    wg_name_question question;
    wg_answer *answer;
    wg_repository hosts;
    wg_map waiting_elsewhere;
    wg_digest state; /* of the host's list */
    wg_buf host;
    wg_stack_merge merge;
} settling;

static void settling_clear(settling *s) {
    wg_name_question_clear(&s->question);
    wg_answer_freep(&s->answer);
    wg_repository_clear(&s->hosts);
    wg_map_clear(&s->waiting_elsewhere);
    wg_buf_clear(&s->host);
    wg_stack_merge_clear(&s->merge);
}

static wg_entry *list_of(const settling *s) {
    return wg_view_entry(s->txn->view, s->question.path);
}

static void note_waiting_elsewhere(settling *s) {
    const char *branch = wg_after(wg_stack_get(&s->merge.agent.refs, "HEAD"), "ref: ");
    wg_repository agents = s->hosts;
    wg_oid id;
    agents.tree = wg_view_tree(s->txn->view);
    if (branch && !wg_streq(agents.gitdir, agents.common) &&
        wg_git_resolve_ref(&s->hosts, branch, &id) == -ENOENT &&
        wg_git_resolve_ref(&agents, branch, &id) == 0)
        wg_map_put(&s->waiting_elsewhere, branch, NULL);
}

/* The state comes first: if the host writes the list after that, publishing notices. */
static int merge(settling *s) {
    const wg_name_question *q = &s->question;
    wg_stack_merge_clear(&s->merge);
    wg_buf_clear(&s->host);
    int r = wg_host_digest(s->txn->view->host, q->path, &s->state)
                ?: wg_stack_read(s->hosts.tree, q->gitdir, NULL, &s->host);
    if (r < 0)
        return r;
    s->merge = (wg_stack_merge){&s->answer->held, &s->waiting_elsewhere};
    wg_stack_parse(&q->base, &s->merge.base);
    wg_stack_parse(&s->host, &s->merge.host);
    wg_stack_parse(&q->text, &s->merge.agent);
    note_waiting_elsewhere(s);
    wg_merge_stack(&s->merge);
    return 0;
}

/* A side branch changes the host's stack, which is then merged again. */
static int merge_and_keep_all(settling *s) {
    int r = merge(s), ended = 0;
    WG_MAP_EACH(node, &s->merge.clashes)
        if (r == 0 && (wg_after(node->key, "refs/") || wg_streq(node->key, "HEAD")))
            r = wg_side_branch_keep(s->txn, list_of(s), &s->hosts, node->key, node->value);
    const char *autostash = wg_stack_get(&s->merge.agent.refs, AUTOSTASH);
    /* The list's last writer need not be the git that merges, so this is left to a review. */
    bool is_review = s->txn->level == WG_REVIEWING && !s->txn->shares;
    if (r == 0 && is_review && wg_map_has(&s->merge.waiting, AUTOSTASH) &&
        !wg_map_has(&s->answer->held, autostash) && !strchr(autostash, ' '))
        r = ended =
            wg_side_branch_keep_autostash(s->txn, list_of(s), s->question.gitdir, AUTOSTASH, autostash);
    if (r < 0 || ((ended || s->merge.clashes.count > 0) && (r = merge(s)) < 0))
        return r;
    if (ended)
        wg_stack_set(&s->merge.agent.refs, AUTOSTASH, wg_stack_get(&s->merge.base.refs, AUTOSTASH));
    return 0;
}

/* Once the two agree, the host gets a new table in any case: the agent's git may be about to delete the old
 * ones. */
static int exchange(settling *s) {
    const wg_name_question *q = &s->question;
    wg_auto(wg_buf) base = {0}, host = {0}, agent = {0};
    int r = merge_and_keep_all(s);
    wg_stack_print(&s->merge.base, &base);
    wg_stack_print(&s->merge.host, &host);
    wg_stack_print(&s->merge.agent, &agent);
    bool agree = wg_buf_equal(&host, &agent);
    if (r == 0 && (agree || !wg_buf_equal(&host, &s->host)))
        r = wg_settle_parents(s->txn, q->path)
                ? replace_hosts(s->txn, list_of(s), q->gitdir, &host, &s->state)
                : -ENOTDIR;
    if (r == 0 && agree) {
        wg_history_forget(s->txn->view->history, q->path);
        return wg_hold_drop(s->txn, q->path, false) ?: drop_tables(s->txn, q->gitdir, NULL);
    }
    if (r < 0 || (r = wg_host_digest(s->txn->view->host, q->path, &s->state)) < 0)
        return r;
    return wg_buf_equal(&agent, &q->text) && wg_buf_equal(&base, &q->base) &&
                   wg_entry_began_from(list_of(s), &s->state)
               ? 0
               : replace_agents(s->txn, list_of(s), q->gitdir, &agent, &base);
}

static int settle_list(wg_txn *txn, wg_entry *entry) {
    wg_view *view = txn->view;
    wg_settle_queue *queue = txn->guard->settle_queue;
    wg_auto(settling) s = {txn};
    const wg_name_question *q = &s.question;
    int r = wg_name_question_of(view, entry, &s.question);
    if (r < 0 || (r = wg_repository_open(&view->host->tree, q->gitdir, &s.hosts, NULL)) < 0)
        return r;
    entry->review_state = WG_UNLISTED;
    entry->flaw = WG_NO_FLAW; /* each table ends in its header again, so they are whole */
    wg_settle_queue_recheck(queue, q->path, true);
    if (wg_git_reftable_is_locked(txn, q->path)) {
        wg_settle_queue_add(queue, q->path, WG_SETTLE_MS);
        return 0;
    }
    if (shares_tables(view, q->path) && (r = replace_agents(txn, entry, q->gitdir, &q->text, NULL)) < 0)
        return r;
    if (!(s.answer = wg_history_answer(view->history, &q->file)) || txn->level != WG_REVIEWING)
        wg_settle_queue_add(queue, q->path, s.answer ? WG_SETTLE_MS : 0); /* only a sweep reads commits */
    if (!s.answer || s.answer->state == WG_NAMES_UNREADABLE)
        return 0;
    if (wg_git_names_need_announcing(
            view, list_of(&s),
            &(wg_decision){.classification = wg_view_classify(view, q->path, S_IFREG), .names = s.answer}))
        wg_hold_announce(txn, list_of(&s), wg_policy_rule(view->policy, "git-history"));
    return exchange(&s);
}

int wg_git_reftable_settle(wg_txn *txn, wg_entry *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    if (entry->type != S_IFREG || entry->is.request || !txn->view->history ||
        !strstr(entry->path, "reftable/"))
        return 1;
    wg_classification classification = wg_view_classify(txn->view, entry->path, S_IFREG);
    const char *inner = wg_name_in_gitdir(txn->view, entry->path, &classification);
    if (!wg_reftable_is_table(inner))
        return wg_streq(inner, WG_REFTABLE_LIST) ? settle_list(txn, entry) : 1;
    entry->review_state = WG_UNLISTED;
    return 0;
}
