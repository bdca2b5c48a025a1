/* Renaming a folder, which is judged at both ends. It passes when each guarded file in it keeps its rule, or
 * could as well be deleted here and written there. Otherwise EXDEV makes `mv` copy it through the gate. */
#include <fcntl.h>
#include <stdio.h>

#include "guard.h"

typedef struct move {
    wg_txn *txn;
    const char *from, *to;
    wg_map nothing; /* the lens shows the host's tree alone */
    wg_lens lens;
    wg_strv changed;
    wg_model *proposal;
    wg_strv strays;  /* `.git` files that would lead out of the workspace from their new place */
    wg_strv reveals; /* the agent's own files, which would get a secret's name */
    bool escapes;
} move;

static void move_clear(move *m) {
    if (m->proposal)
        wg_model_free(m->proposal);
    wg_strv_clear(&m->changed);
    wg_strv_clear(&m->strays);
    wg_strv_clear(&m->reveals);
}

static char *rebase_path(const char *path, const char *from, const char *to) {
    return wg_path_join(to, wg_path_within(path, from));
}

static int gather_change(void *data, const char *path, mode_t type) {
    move *m = data;
    wg_autofree char *moved = rebase_path(path, m->from, m->to);
    if (wg_model_is_affected(m->txn->workspace->host_model, moved, type, true))
        wg_strv_add(&m->changed, moved);
    return 0;
}

static bool keeps_rule(const move *m, const char *path, const char *moved, mode_t type) {
    const wg_workspace *workspace = m->txn->workspace;
    wg_verdict old = wg_model_classify(workspace->host_model, path, type);
    wg_verdict new = wg_model_classify(m->proposal, moved, type);
    if (old.class != new.class || old.rule != new.rule || old.git != new.git)
        return false;
    /* What guards it must move along: two hooks may have the same rule and yet be run by different things. */
    wg_verdict there = wg_view_classify(workspace, moved, type);
    if (there.claim && there.class != WG_PLAIN && there.git != WG_GITFILE_NESTED &&
        there.root < strlen(m->to))
        return false;
    if (there.claim && there.class != WG_PLAIN && !there.git)
        return false;
    size_t length = strlen(m->from);
    return old.root > length ||
           (old.root == length && (is_environment(&old) || (old.git && is_own_gitdir(workspace, m->from))));
}

static bool is_inert(const wg_workspace *workspace, const candidate *c) {
    wg_auto(ruling) r;
    rule_on(workspace, c, &r);
    return (r.outcome == INERT && !r.rewritten) ||
           (r.outcome == PRIVATE && r.verdict.git == WG_GITFILE_SAMPLE);
}

static bool starts_escaping(move *m, const char *path, const char *moved) {
    const wg_workspace *workspace = m->txn->workspace;
    wg_tree *host = &workspace->host->tree;
    wg_auto(wg_buf) target = {0};
    return host->read(host, path, PATH_MAX, &target) < 0 ||
           (*wg_buf_str(&target) != '/' &&
            wg_symlink_escapes(workspace->policy, &m->lens.tree, moved, wg_buf_str(&target)) &&
            !wg_symlink_escapes(workspace->policy, host, path, wg_buf_str(&target)));
}

static int check_file(void *data, const char *path, mode_t type) {
    move *m = data;
    wg_workspace *workspace = m->txn->workspace;
    if (S_ISDIR(type))
        return 0;
    wg_autofree char *moved = rebase_path(path, m->from, m->to);
    if (awaits_approval(m->txn, path, type) || awaits_approval(m->txn, moved, type))
        return wg_txn_need(m->txn, WG_REVIEWING);
    if (wg_view_is_secret(workspace, path) &&
        wg_policy_secrecy(workspace->policy, moved) < wg_policy_secrecy(workspace->policy, path))
        return -EXDEV;
    if (S_ISREG(type) && !wg_view_is_secret(workspace, path) && has_secret_name(workspace, moved))
        wg_strv_add(&m->reveals, path);
    if (S_ISLNK(type) && starts_escaping(m, path, moved))
        return -EXDEV;

    wg_verdict old = wg_view_classify(workspace, path, type), new = wg_view_classify(workspace, moved, type);
    if (old.frozen || new.frozen || (old.git == WG_GITFILE_LOCK && !is_own_lock(workspace, path)))
        return -EXDEV;
    if ((old.class == WG_PLAIN && new.class == WG_PLAIN) || keeps_rule(m, path, moved, type))
        return 0;
    wg_autoclose int fd = host_open(workspace, path);
    bool leaves = old.class == WG_PLAIN || is_inert(workspace, &(candidate){path, -1});
    bool lands = new.class == WG_PLAIN ||
                 (fd >= 0 && is_inert(workspace, &(candidate){.path = moved, .fd = fd, .from = path}));
    return leaves && lands ? 0 : -EXDEV;
}

static bool was_trusted_alike(void *data, const char *moved, mode_t type, const wg_verdict *verdict) {
    const move *m = data;
    (void)verdict;
    wg_autofree char *path = wg_path_within(moved, m->to) ? rebase_path(moved, m->to, m->from) : NULL;
    return path && keeps_rule(m, path, moved, type);
}

static void check_escape(void *data, const wg_claim *claim) {
    move *m = data;
    if (claim->role != WG_ROLE_ESCAPE || !wg_path_within(claim->path, m->to))
        return;
    char *path = rebase_path(claim->path, m->to, m->from);
    m->escapes = m->escapes || !wg_streq(wg_path_name(path), ".git") || m->txn->workspace->deny;
    wg_strv_consume(&m->strays, path);
}

static int check_move(move *m) {
    wg_workspace *workspace = m->txn->workspace;
    wg_tree *host = &workspace->host->tree;
    lens_init(&m->lens, workspace, &m->nothing);
    m->lens.from = m->from;
    m->lens.to = m->to;
    wg_strv_add(&m->changed, m->to);
    wg_tree_walk(host, m->from, gather_change, m);
    m->proposal = wg_model_propose(workspace->host_model, &m->lens.tree, &m->changed);

    if (claims_reserved(workspace, m->proposal))
        return wg_txn_need(m->txn, WG_REVIEWING);

    mode_t type = host_type(workspace, m->from);
    int r = S_ISDIR(type) ? wg_tree_walk(host, m->from, check_file, m) : check_file(m, m->from, type);
    if (r < 0)
        return r;
    wg_model_each_claim(m->proposal, check_escape, m);
    bool passes = !m->escapes && is_inert(workspace, &(candidate){m->from, -1}) &&
                  each_harmful_promotion(workspace, &m->lens, m->proposal, was_trusted_alike, m);
    return passes ? 0 : -EXDEV;
}

/* `git mv` moves a submodule first and mends its `.git` after. Meanwhile the host must not follow it. */
static int hold_stray(wg_txn *txn, const char *path) {
    wg_workspace *workspace = txn->workspace;
    wg_content content = {0};
    wg_autoclose int fd = content.fd = wg_view_open(workspace, path, &content.st, NULL);
    int r = fd < 0 ? fd : view_entry(workspace, path) ? 0 : hold_content(txn, path, &content, 0);
    if (r < 0 || (r = publish(txn, path, NULL, false, true)) < 0)
        return r;
    wg_auto(wg_draft) next = wg_draft_of(view_entry(workspace, path));
    next.base.state = (wg_packed_digest){0};
    next.is.published = false;
    workspace->observer.changed(workspace->observer.data, path, true);
    return wg_store_put(workspace->store, path, &next);
}

/* Moves the overlay's entries. With `rebases` the host's files stay, so each begins anew at its new path. */
static int move_entries(wg_txn *txn, const char *from, const char *to, bool rebases, wg_batch *batch) {
    WG_MAP_EACH_WITHIN(node, &txn->workspace->store->overlay, from) {
        const wg_entry *entry = node->value;
        if (entry->is.request)
            continue;
        wg_autofree char *moved = rebase_path(entry->path, from, to);
        wg_auto(wg_draft) fresh = rebases ? (wg_draft){0} : wg_draft_of(entry);
        int r = rebases ? draft_begin(txn, moved, &fresh) : 0;
        if (r == 0 && rebases)
            r = hold_removal(txn, entry->path, batch);
        if (r < 0)
            return r;
        fresh.blob = entry->blob;
        fresh.type = entry->type;
        fresh.ino = entry->ino;
        if (!rebases)
            wg_batch_drop(batch, entry->path);
        wg_batch_put(batch, moved, &fresh);
    }
    return 0;
}

static void after_move(wg_txn *txn, const char *from, const char *to) {
    wg_workspace *workspace = txn->workspace;
    survey_folder(workspace, from);
    survey_folder(workspace, to);
    WG_MAP_EACH_WITHIN(node, &workspace->store->overlay, to) {
        ((wg_entry *)node->value)->run = txn->actor.run;
        settle_later(workspace, node->key, WG_SETTLE_MS);
    }
}

static int move_held_folder(wg_txn *txn, const char *from, const char *to) {
    wg_workspace *workspace = txn->workspace;
    wg_auto(wg_batch) batch = {0};
    int r = workspace->deny ? -EXDEV : move_entries(txn, from, to, true, &batch);
    if (r < 0 || (r = wg_store_commit(workspace->store, &batch)) < 0)
        return r;
    workspace->observer.removed(workspace->observer.data, to, false);
    workspace->observer.moved(workspace->observer.data, from, to, false);
    after_move(txn, from, to);
    after_holding(txn, from);
    after_holding(txn, to);
    /* What is plain in its new place should be the host's at once. */
    wg_auto(wg_strv) paths = {0};
    WG_MAP_EACH_WITHIN(node, &workspace->store->overlay, to)
        if (wg_view_classify(workspace, node->key, ((const wg_entry *)node->value)->type).class == WG_PLAIN)
            wg_strv_add(&paths, node->key);
    WG_STRV_EACH(path, &paths)
        settle_path(txn, path);
    return 0;
}

static bool has_entries_within(const wg_workspace *workspace, const char *path) {
    return view_entry(workspace, path) || view_has_entries_beneath(workspace, path);
}

static int prepare(move *m) {
    int r = 0;
    WG_STRV_EACH(path, &m->reveals) {
        wg_autoclose int fd = host_open(m->txn->workspace, path);
        secret_disclose(m->txn->workspace, fd);
    }
    WG_STRV_EACH(path, &m->strays)
        r = r < 0 ? r : hold_stray(m->txn, path);
    return r;
}

static int move_hosts_folder(wg_txn *txn, const char *from, const char *to, unsigned flags) {
    wg_workspace *workspace = txn->workspace;
    bool exchanges = flags & RENAME_EXCHANGE, replaces = host_type(workspace, to) != 0;
    /* An empty held folder is as good as none. */
    bool replaces_held =
        !exchanges && !replaces && view_entry(workspace, to) && !view_has_entries_beneath(workspace, to);
    if ((!replaces_held && has_entries_within(workspace, to)) ||
        (exchanges && has_entries_within(workspace, from)) || wg_view_is_secret(workspace, to) ||
        (replaces && !exchanges && !is_inert(workspace, &(candidate){to, -1})))
        return -EXDEV;

    wg_auto(move) there = {txn, from, to}, back = {txn, to, from};
    int r;
    if ((r = check_move(&there)) < 0 || (exchanges && (r = check_move(&back)) < 0) ||
        (r = settle_parents(txn, to) && back.strays.count + (exchanges ? there.strays.count : 0) == 0
                 ? 0
                 : -EXDEV) < 0 ||
        (r = prepare(&there)) < 0 || (r = prepare(&back)) < 0)
        return r;

    wg_autofree char *folder = wg_path_parent(to);
    bool was_repository = wg_model_claim(workspace->host_model, folder, WG_ROLE_GITDIR) != NULL;
    if ((r = rename_on_host(txn, from, to, flags, replaces)) < 0)
        return r == -ENOTEMPTY ? -EXDEV : r; /* it holds what the agent cannot see */
    wg_auto(wg_batch) batch = {0};
    if (replaces_held)
        wg_batch_drop(&batch, to);
    r = move_entries(txn, from, to, false, &batch);
    r = r < 0 ? r : wg_store_commit(workspace->store, &batch);
    after_move(txn, from, to);
    if (!replaces)
        note_own_gitdir(workspace, to, was_repository);
    return r;
}

int rename_folder(wg_txn *txn, const char *from, const char *to, unsigned flags) {
    wg_workspace *workspace = txn->workspace;
    wg_verdict verdict;
    struct stat st;
    bool replaces = wg_view_stat(workspace, to, &st) == 0;
    int r;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = route_change(txn, from, S_IFDIR, 0, &verdict)) < 0 ||
        (r = route_change(txn, to, replaces ? S_IFDIR : 0, S_IFDIR, &verdict)) < 0)
        return r;
    if (replaces && !(flags & RENAME_EXCHANGE) && !view_is_empty(workspace, to))
        return -ENOTEMPTY;

    /* What git has only just written should be the host's by now, and move with the rest. */
    wg_auto(wg_strv) fresh = {0};
    WG_MAP_EACH_WITHIN(node, &workspace->unsettled, from)
        if (wg_view_classify(workspace, node->key, S_IFREG).git)
            wg_strv_add(&fresh, node->key);
    WG_STRV_EACH(path, &fresh)
        settle_path(txn, path);

    if (host_type(workspace, from) == S_IFDIR || !view_entry(workspace, from))
        return move_hosts_folder(txn, from, to, flags);
    return flags & RENAME_EXCHANGE ? -EXDEV : move_held_folder(txn, from, to);
}
