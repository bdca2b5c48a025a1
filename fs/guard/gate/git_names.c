#include "git_names.h"

#include "decide/git_names.h"
#include "overlay/settle.h"
#include "overlay/verify.h"
#include "state/git_locks.h"
#include "state/host.h"
#include "state/settle_queue.h"

static bool is_clean(const wg_view *view, const wg_name_file *file) {
    wg_autoptr(wg_answer) answer = wg_history_answer(view->history, file);
    return answer && answer->state == WG_NAMES_CLEAN && answer->spelled.len == 0;
}

/* A local clone copies objects to their final names, where they would rest before they are verified. Names
 * are read from the host's objects, and git would not name these if it were still writing them. */
static int settle_objects(wg_txn *txn, const char *gitdir) {
    const char *linked = strstr(gitdir, "/worktrees/");
    wg_autofree char *common = wg_strndup(gitdir, linked ? (size_t)(linked - gitdir) : strlen(gitdir));
    wg_auto(wg_strv) paths = {0};
    WG_MAP_EACH_WITHIN(node, wg_settle_queue_paths(txn->guard->settle_queue), common) {
        const wg_entry *entry = wg_view_entry(txn->view, node->key);
        if (entry && entry->type == S_IFREG &&
            wg_view_classify(txn->view, node->key, S_IFREG).git == WG_GITFILE_OBJECT)
            wg_strv_add(&paths, node->key);
    }
    if (paths.count > 0 && wg_txn_need(txn, WG_HOLDING) < 0)
        return WG_RETRY;
    WG_STRV_EACH(path, &paths) {
        wg_verify_entry_ahead(txn, path);
        wg_settle_path(txn, path);
    }
    return 0;
}

/* Others may change even the overlay meanwhile, since the step has done nothing yet. */
static int read_paused(wg_txn *txn, const wg_name_file *file) {
    if (settle_objects(txn, file->gitdir) < 0)
        return WG_RETRY;
    bool shared = txn->shares;
    txn->has_read_names = txn->shares = true;
    wg_txn_pause(txn);
    wg_history_read(txn->view->history, file);
    wg_txn_resume(txn);
    txn->shares = shared;
    return WG_RETRY;
}

int wg_gate_names_read(wg_txn *txn, const char *path, const wg_classification *classification, int fd) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (txn->has_read_names || !wg_git_names_are_judged(txn->view, classification))
        return 0;
    wg_auto(wg_name_question) q;
    if (wg_name_question_make(txn->view, path, classification, fd, &q) < 0 || is_clean(txn->view, &q.file))
        return 0; /* deciding meets the same error */
    return read_paused(txn, &q.file);
}

static bool is_written_in_place(const wg_view *view, const char *path,
                                const wg_classification *classification) {
    return wg_git_names_are_judged(view, classification) && !wg_streq(wg_path_name(path), "shallow") &&
           !wg_gitdir_is_autostash(wg_classification_inner_path(classification, path)) &&
           (classification->git == WG_GITFILE_REFLOG || classification->git == WG_GITFILE_COMMITS);
}

bool wg_gate_names_begin_empty(const wg_view *view, const char *path,
                               const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return is_written_in_place(view, path, classification) && !wg_view_is_affected(view, path, S_IFREG, true);
}

/* Each line of a reflog begins with two whole IDs, so no append can complete one. In other files it could. */
int wg_gate_names_append(wg_txn *txn, const wg_change *change, const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_view *view = txn->view;
    bool appends = change->data && (change->offset < 0 || change->offset == change->st.st_size);
    if (!appends || !is_written_in_place(view, change->path, classification) || change->st.st_nlink != 1 ||
        (classification->git != WG_GITFILE_REFLOG && change->st.st_size > 0) || change->size == 0 ||
        change->data[change->size - 1] != '\n')
        return 0;
    wg_auto(wg_buf) text = {0};
    wg_autofree char *gitdir = wg_classification_gitdir(classification, change->path);
    wg_buf_add(&text, change->data, change->size);
    wg_name_file file = {change->path, gitdir, classification->git, &text, &(wg_buf){0}};
    if (is_clean(view, &file))
        return 1;
    return txn->has_read_names ? 0 : read_paused(txn, &file);
}

typedef struct packing {
    const wg_view *view;
    const char *gitdir;
    wg_map former;
    bool packs_hosts;
} packing;

static void note_former(void *data, const char *name, const char *id, bool packed) {
    (void)packed;
    wg_map_put(&((packing *)data)->former, name, wg_strdup(id));
}

static void check_packed(void *data, const char *name, const char *id, bool packed) {
    packing *p = data;
    wg_autofree char *path = wg_path_join(p->gitdir, name);
    (void)packed;
    if (!wg_streq(wg_map_get(&p->former, name) ?: "", id) && !wg_host_lacks(p->view->host, path))
        p->packs_hosts = true;
}

bool wg_gate_names_can_wait(const wg_view *view, const wg_candidate *c, const wg_decision *decision) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_auto(wg_buf) before = {0}, after = {0};
    wg_tree *agents = wg_view_tree(view);
    if (!decision->names ||
        !wg_streq(wg_classification_inner_path(&decision->classification, c->path), "packed-refs") ||
        wg_is_unknown(agents->read(agents, c->path, WG_GITDIR_INDEX_LIMIT, &before)) ||
        wg_read_content(c->fd, WG_GITDIR_INDEX_LIMIT, &after) < 0)
        return false;
    wg_autofree char *gitdir = wg_path_parent(c->path);
    packing p = {view, gitdir, .former.free_value = free};
    wg_git_each_packed_ref(&before, note_former, &p);
    wg_git_each_packed_ref(&after, check_packed, &p);
    wg_map_clear(&p.former);
    return !p.packs_hosts;
}

/* To delete a ref for good, git locks packed-refs too. */
bool wg_gate_names_prunes(const wg_txn *txn, const char *path, const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_entry *entry = wg_view_entry(txn->view, path);
    if (!entry || !entry->was_packed)
        return false;
    entry->was_packed = false;
    wg_autofree char *gitdir = wg_classification_gitdir(classification, path),
                     *own_lock = wg_format("%s.lock", path);
    wg_autofree char *list_lock = wg_path_join(gitdir ? gitdir : "", "packed-refs.lock");
    return wg_git_locks_is_agents(txn->guard->git_locks, own_lock) &&
           !wg_git_locks_is_agents(txn->guard->git_locks, list_lock);
}
