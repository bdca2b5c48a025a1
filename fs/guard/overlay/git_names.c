#include "git_names.h"

#include "decide/git_names.h"
#include "git_events.h"
#include "git_side_branch.h"
#include "hold.h"
#include "publish.h"
#include "state/host.h"
#include "wg/gitindex.h"
#include "wg/gitnames.h"

bool wg_git_names_are_merged(const wg_view *view, const wg_entry *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    if (!view->history || entry->type != S_IFREG || entry->is.request || entry->is.published)
        return false;
    wg_classification classification = wg_view_classify(view, entry->path, S_IFREG);
    return wg_name_is_merged(view, entry->path, &classification);
}

bool wg_git_names_are_whole(const wg_view *view, const wg_entry *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_auto(wg_name_question) q;
    if (wg_name_question_of(view, entry, &q) < 0 || q.text.len == 0 || q.file.kind == WG_GITFILE_TODO)
        return false;
    if (q.file.kind != WG_GITFILE_INDEX)
        return q.text.data[q.text.len - 1] == '\n' && strlen(q.text.data) == q.text.len;
    wg_auto(wg_repository) repository;
    wg_auto(wg_index) index = {0};
    return wg_repository_open(&view->host->tree, q.gitdir, &repository, NULL) == 0 &&
           wg_index_load(&repository, &q.text, &index, NULL) == 0;
}

bool wg_git_names_need_announcing(const wg_view *view, const wg_entry *entry, const wg_decision *decision) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    const char *inner = wg_classification_inner_path(&decision->classification, entry->path);
    if (!decision->names || entry->announced ||
        !(wg_after(inner, "refs/") || wg_is_one_of(inner, "HEAD packed-refs " WG_REFTABLE_LIST)))
        return false;
    WG_MAP_EACH(node, &decision->names->carried) {
        bool is_held = false;
        WG_STRV_EACH(path, &((const wg_carried *)node->value)->places)
            is_held = is_held || wg_view_entry(view, path);
        if (!is_held)
            return true;
    }
    return false;
}

/* The three versions of one file. */
typedef struct merging {
    wg_txn *txn;
    wg_entry *entry;
    wg_name_question question;
    wg_repository repository;
    wg_digest state; /* of the host's file */
    wg_buf host, base;
    wg_content content; /* for its mode, owner and times */
} merging;

static void merging_clear(merging *m) {
    wg_name_question_clear(&m->question);
    wg_repository_clear(&m->repository);
    wg_buf_clear(&m->host);
    wg_buf_clear(&m->base);
}

static int read_blob(const wg_view *view, wg_blob blob, wg_buf *out) {
    wg_autoclose int fd = wg_blob_open(view->store, blob);
    return fd < 0 ? fd : wg_read_content(fd, WG_GITDIR_INDEX_LIMIT, out);
}

/* The state comes first: if the host writes the file after that, publishing notices. */
static int read_versions(merging *m) {
    wg_view *view = m->txn->view;
    const char *path = m->entry->path;
    wg_blob base = wg_entry_base(m->entry).text;
    int r;
    if ((r = wg_name_question_of(view, m->entry, &m->question)) < 0 ||
        (r = wg_entry_content(view->store, m->entry, &m->content)) < 0)
        return r;
    wg_closep(&m->content.fd);
    if ((r = wg_host_digest(view->host, path, &m->state)) < 0 ||
        (r = wg_name_read_hosts(view, path, m->question.gitdir, m->question.file.kind, &m->host)) < 0)
        return r;
    if (base)
        return read_blob(view, base, &m->base);
    if (wg_entry_has_base(m->entry) &&
        wg_entry_began_from(m->entry, &m->state)) /* held under `history = report` */
        wg_buf_add(&m->base, wg_buf_str(&m->host), m->host.len);
    return 0;
}

static int publish_content(wg_txn *txn, wg_entry *entry, const char *path, const wg_content *content,
                           const wg_digest *replaces) {
    wg_classification classification = wg_view_classify(txn->view, path, S_IFREG);
    wg_actor writer = wg_entry_actor(entry);
    wg_git_events_before(txn, path, &classification);
    int r = wg_publish(
        txn, &(wg_publishing){path, content, &writer, .replaces = replaces, .durable = entry->durable});
    wg_git_events_changed(txn, path, &classification);
    return r;
}

int wg_git_names_publish(wg_txn *txn, wg_entry *like, const char *path, const wg_buf *text,
                         const wg_digest *replaces) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_content content;
    int r = wg_entry_content(txn->view->store, like, &content);
    wg_closep(&content.fd);
    content.text = text;
    return r < 0 ? r : publish_content(txn, like, path, text ? &content : NULL, replaces);
}

static int publish(merging *m, const wg_buf *text) {
    wg_content content = m->content;
    content.text = text;
    return *m->state.hex && wg_buf_equal(text, &m->host)
               ? 0
               : publish_content(m->txn, m->entry, m->entry->path, &content, &m->state);
}

static int put_beside(merging *m, const char *ref, const char *value) {
    return wg_side_branch_keep(m->txn, m->entry, &m->repository, ref, value);
}

static bool hold_the_same(const wg_buf *a, const wg_buf *b) {
    wg_autofree char *x = wg_git_parse_ref(wg_buf_str(a)), *y = wg_git_parse_ref(wg_buf_str(b));
    return wg_streq(x ? x : "", y ? y : "");
}

/* The older stashes are in the reflog, where the agent's come after the host's. */
static int release_ref(merging *m) {
    const wg_buf *agent = &m->question.text;
    if (hold_the_same(&m->host, &m->base) || wg_streq(m->question.inner, "refs/stash"))
        return publish(m, agent);
    if (hold_the_same(agent, &m->base) || hold_the_same(agent, &m->host))
        return 0;
    return put_beside(m, m->question.inner, wg_buf_str(agent));
}

static void note_packed(void *data, const char *name, const char *id, bool packed) {
    const merging *m = data;
    wg_autofree char *path = wg_path_join(m->question.gitdir, name);
    wg_entry *entry = wg_view_entry(m->txn->view, path);
    (void)id, (void)packed;
    if (entry)
        entry->was_packed = true;
}

static int release_packed_refs(merging *m) {
    wg_auto(wg_merge) merge = {&m->base, &m->host, &m->question.text};
    wg_auto(wg_map) clashes = {.free_value = free};
    wg_auto(wg_buf) whole = {0};
    int r = m->question.is_filtered ? read_blob(m->txn->view, m->entry->blob, &whole) : 0;
    wg_git_each_packed_ref(&whole, note_packed, m);
    if (r < 0 || wg_buf_equal(&m->host, &m->base))
        return r < 0 ? r : publish(m, &m->question.text);
    wg_merge_packed_refs(&merge, &clashes);
    for (const wg_map_node *node = clashes.head[0]; node && r == 0; node = node->next[0])
        r = put_beside(m, node->key, node->value);
    return r < 0 ? r : publish(m, &merge.result);
}

/* Even a clean answer may hold lines back, for good. */
static int merge_reflog(merging *m, const wg_answer *answer) {
    const wg_map *held = answer && answer->held.count > 0 ? &answer->held : NULL;
    wg_auto(wg_merge) merge = {&m->base, &m->host, &m->question.text, held};
    if (!held && wg_buf_equal(&m->host, &m->base))
        return publish(m, merge.agent);
    wg_merge_reflog(&merge);
    return answer && answer->state == WG_NAMES_WAIT && merge.result.len <= m->host.len
               ? 0
               : publish(m, &merge.result);
}

static int store_base(merging *m, const wg_buf *text) {
    wg_store *store = m->txn->view->store;
    wg_auto(wg_draft) next = wg_draft_of(m->entry);
    m->content.text = text;
    int r = wg_blob_make(store, &m->content, &next.base.text);
    m->content.text = NULL;
    if (r == 0 && (r = wg_store_put(store, m->entry->path, &next)) < 0)
        wg_blob_delete(store, next.base.text);
    return r;
}

/* Git looks again at each file that is as new as the index, so a merged one must not seem newer than either.
 */
static int merge_index(merging *m, const wg_map *held) {
    wg_auto(wg_merge) merge = {&m->base, &m->host, &m->question.text, held};
    wg_tree *host = &m->txn->view->host->tree;
    struct stat st;
    if (!held && wg_buf_equal(&m->host, &m->base))
        return publish(m, merge.agent);
    int r = wg_merge_index(&m->repository, &merge, NULL);
    if (r < 0 || (held && merge.next_base.len == 0))
        return r;
    if (!wg_buf_equal(&merge.result, merge.agent) && host->stat(host, m->entry->path, &st) == 0 &&
        st.st_mtime <= m->content.st.st_mtime)
        m->content.st.st_mtim = (struct timespec){st.st_mtime};
    r = publish(m, &merge.result);
    return r == 0 && held ? store_base(m, &merge.next_base) : r;
}

/* The reflog waits with its ref. Once that has passed, the lines that do not name what waits may follow. */
static bool ref_waits(const merging *m) {
    const wg_view *view = m->txn->view;
    const char *ref = m->question.inner + strlen("logs/");
    wg_autofree char *path = wg_path_join(m->question.gitdir, ref), *value = NULL;
    if (wg_view_entry(view, path) || wg_streq(ref, "refs/stash") ||
        wg_git_lookup_ref(&m->repository, ref, &value) < 0)
        return true;
    wg_autofree char *target = wg_path_join(m->repository.common, value);
    return wg_view_entry(view, target) != NULL;
}

/* Git removes only what lies beneath a folder such as refs/heads. Without that, the repository is going. */
static bool may_be_pruned(const merging *m) {
    const char *path = m->entry->path, *inner = m->question.inner;
    const char *kind = wg_after(wg_after(inner, "logs/") ?: inner, "refs/");
    if (!kind || !strchr(kind, '/'))
        return false;
    wg_autofree char *folder = wg_strndup(path, strlen(path) - strlen(strchr(kind, '/')));
    return wg_host_type(m->txn->view->host, folder) == S_IFDIR;
}

/* The host's `git gc` removes the folders that its own loose refs leave empty, and the agent's would go
 * along. */
static int keep_folder(merging *m) {
    wg_view *view = m->txn->view;
    wg_autofree char *parent = wg_path_parent(m->entry->path);
    return wg_host_lacks(view->host, parent) && !wg_view_entry(view, parent) && may_be_pruned(m)
               ? wg_publish_parents(m->txn, m->entry->path)
               : 0;
}

static int wait_on(merging *m, const wg_answer *answer) {
    int r = keep_folder(m);
    if (r < 0 || !answer || answer->state != WG_NAMES_WAIT)
        return r;
    if (m->question.file.kind == WG_GITFILE_INDEX)
        return merge_index(m, &answer->held);
    return m->question.file.kind == WG_GITFILE_REFLOG && !ref_waits(m) ? merge_reflog(m, answer) : 0;
}

int wg_git_names_merge(wg_txn *txn, wg_entry *entry, const wg_decision *decision) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_auto(merging) m = {txn, entry};
    int r = read_versions(&m);
    if (r < 0)
        return r;
    if (wg_repository_open(&txn->view->host->tree, m.question.gitdir, &m.repository, NULL) < 0 &&
        !wg_buf_equal(&m.host, &m.base))
        return -EBADMSG;
    if (decision->outcome != WG_INERT)
        return wait_on(&m, decision->names);

    switch (m.question.file.kind) {
    case WG_GITFILE_INDEX:
        r = merge_index(&m, NULL);
        break;
    case WG_GITFILE_REFLOG:
        r = merge_reflog(&m, decision->names);
        break;
    case WG_GITFILE_REF_LIST:
        r = release_packed_refs(&m);
        break;
    default:
        r = release_ref(&m);
    }
    if (r < 0)
        return r;
    wg_history_forget(txn->view->history, entry->path);
    return wg_hold_drop(txn, entry->path, true) ?: 1;
}

int wg_git_names_end_autostash(wg_txn *txn, wg_entry *entry) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_auto(wg_name_question) q = {0};
    if (!strcasestr(wg_path_name(entry->path), "autostash") ||
        wg_name_question_of(txn->view, entry, &q) < 0 || !wg_gitdir_is_autostash(q.inner))
        return 1;
    wg_autoptr(wg_answer) answer = wg_history_answer(txn->view->history, &q.file);
    int r = answer && answer->state == WG_NAMES_CLEAN
                ? wg_side_branch_keep_autostash(txn, entry, q.gitdir, q.inner, wg_buf_str(&q.text))
                : 0;
    return r > 0 ? wg_hold_drop(txn, entry->path, false) : r ?: 1;
}
