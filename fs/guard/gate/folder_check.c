#include "folder_check.h"

#include <unistd.h>

#include "backup.h"
#include "decide/agent_gitdirs.h"
#include "decide/decide.h"
#include "decide/git_names.h"
#include "decide/reservations.h"
#include "state/git_locks.h"
#include "state/host.h"
#include "view/refresh.h"
#include "view/secrets.h"
#include "view/tokens.h"

/* A folder with more in it is read, and kept for undo, with plain work elsewhere let through. */
#define FEW_ENTRIES 1000

static void forget_content(wg_folder_check *m) {
    if (m->proposal)
        wg_model_free(wg_take(m->proposal));
    wg_strv_clear(&m->escaping_pointers);
    wg_strv_clear(&m->new_secret_names);
    m->escapes = false;
}

void wg_folder_check_clear(wg_folder_check *m) {
    forget_content(m);
    wg_strv_clear(&m->changed);
    wg_map_clear(&m->suspects);
}

static bool is_simply_plain(const wg_folder_check *m, const char *path) {
    const wg_view *view = m->txn->view;
    wg_classification classification = wg_view_classify(view, path, S_IFREG);
    return classification.class == WG_PLAIN && !classification.git && !classification.frozen &&
           !wg_secrets_match(view, path) &&
           !wg_reservations_must_wait(m->txn->guard->reservations, m->txn->view, m->txn->level, path,
                                      S_IFREG);
}

static int read_name(void *data, const char *path, mode_t type) {
    wg_folder_check *m = data;
    if (++m->entries > FEW_ENTRIES && m->may_pause)
        wg_txn_yield(m->txn);
    wg_autofree char *moved = wg_path_rebase(path, m->from, m->to);
    if (wg_model_is_affected(m->txn->view->host_model, moved, type, true))
        wg_strv_add(&m->changed, moved);
    if (!S_ISDIR(type) && !(S_ISREG(type) && is_simply_plain(m, moved) && is_simply_plain(m, path)))
        *(mode_t *)wg_map_emplace(&m->suspects, path, sizeof type)->value = type;
    return 0;
}

static int read_names(wg_folder_check *m) {
    const wg_view *view = m->txn->view;
    int type = wg_host_type(view->host, m->from);
    if (type <= 0)
        return type < 0 ? type : -ESTALE;
    wg_strv_add(&m->changed, m->to);
    if (type == S_IFDIR)
        return wg_tree_walk(&view->host->tree, m->from, read_name, m);
    return read_name(m, m->from, (mode_t)type); /* the other end of an exchange */
}

static bool keeps_rule(const wg_folder_check *m, const char *path, const char *moved, mode_t type) {
    const wg_view *view = m->txn->view;
    wg_classification old = wg_model_classify(view->host_model, path, type);
    wg_classification new = wg_model_classify(m->proposal, moved, type);
    if (old.class != new.class || old.rule != new.rule || old.git != new.git)
        return false;
    /* What guards it must move along: two hooks may have the same rule and yet be run by different things. */
    wg_classification there = wg_view_classify(view, moved, type);
    if (there.trusted && wg_trusted_covers(there.trusted, path, type)) /* one pattern matches both names */
        return true;
    if (there.trusted && there.class != WG_PLAIN && there.git != WG_GITFILE_NESTED &&
        there.root < strlen(m->to))
        return false;
    if (there.trusted && there.class != WG_PLAIN && !there.git)
        return false;
    size_t length = strlen(m->from);
    return old.root > length || (old.root == length && (wg_classification_is_environment(&old) ||
                                                        (old.git && wg_agent_gitdirs_have(view, m->from))));
}

static bool starts_escaping(wg_folder_check *m, const char *path, const char *moved) {
    const wg_view *view = m->txn->view;
    wg_tree *host = &view->host->tree;
    wg_auto(wg_buf) target = {0};
    return host->read(host, path, PATH_MAX, &target) < 0 ||
           (*wg_buf_str(&target) != '/' &&
            wg_symlink_escapes(view->policy, &m->renamed.tree, moved, wg_buf_str(&target)) &&
            !wg_symlink_escapes(view->policy, host, path, wg_buf_str(&target)));
}

/* A config must not take its tokens to where they show. Nor may a repository's config arrive unnoted, since
 * the broker would take the agent's remotes in it for the host's. */
static bool config_needs_gate(const wg_view *view, const char *path, const char *moved) {
    return (!wg_tokens_are_hidden_at(view, moved) && wg_tokens_lie_at(view, path)) ||
           (wg_streq(moved, ".git/config") && wg_host_type(view->host, moved) != S_IFREG);
}

static int check_file(wg_folder_check *m, const char *path, mode_t type) {
    wg_guard *guard = m->txn->guard;
    wg_view *view = m->txn->view;
    wg_autofree char *moved = wg_path_rebase(path, m->from, m->to);
    if (wg_reservations_must_wait(m->txn->guard->reservations, m->txn->view, m->txn->level, path, type) ||
        wg_reservations_must_wait(m->txn->guard->reservations, m->txn->view, m->txn->level, moved, type))
        return wg_txn_need(m->txn, WG_REVIEWING);
    if (wg_secrets_is_hidden(view, path) &&
        wg_policy_secrecy(view->policy, moved) < wg_policy_secrecy(view->policy, wg_secrets_name(view, path)))
        return -EXDEV;
    if (S_ISREG(type) && !wg_secrets_is_hidden(view, path) && wg_secrets_match(view, moved))
        wg_strv_add(&m->new_secret_names, path);
    if (S_ISREG(type) && config_needs_gate(view, path, moved))
        return -EXDEV;
    if (S_ISLNK(type) && starts_escaping(m, path, moved))
        return -EXDEV;

    wg_classification old = wg_view_classify(view, path, type), new = wg_view_classify(view, moved, type);
    if (old.frozen || new.frozen ||
        (old.git == WG_GITFILE_LOCK && !wg_git_locks_is_agents(guard->git_locks, path)))
        return -EXDEV;
    if ((old.class == WG_PLAIN && new.class == WG_PLAIN) || keeps_rule(m, path, moved, type))
        return 0;
    /* In the host's repository each ref goes through the gate by itself, which notes whose it is. */
    wg_autofree char *gitdir =
        wg_git_names_are_judged(view, &new) ? wg_classification_gitdir(&new, moved) : NULL;
    if (gitdir && !wg_agent_gitdirs_have(view, gitdir))
        return -EXDEV;
    wg_autoclose int fd = wg_host_open(view->host, path);
    bool leaves = old.class == WG_PLAIN || wg_decide_is_inert(view, guard->reservations, WG_DELETION(path));
    bool lands = new.class == WG_PLAIN ||
                 (fd >= 0 && wg_decide_is_inert(view, guard->reservations,
                                                &(wg_candidate){.path = moved, .fd = fd, .from = path}));
    return leaves && lands ? 0 : -EXDEV;
}

static bool was_trusted_alike(void *data, const char *moved, mode_t type,
                              const wg_classification *classification) {
    const wg_folder_check *m = data;
    (void)classification;
    wg_autofree char *path = wg_path_within(moved, m->to) ? wg_path_rebase(moved, m->to, m->from) : NULL;
    return path && keeps_rule(m, path, moved, type);
}

static void check_escape(void *data, const wg_trusted *trusted) {
    wg_folder_check *m = data;
    if (trusted->role != WG_ROLE_ESCAPE || !wg_path_within(trusted->path, m->to))
        return;
    char *path = wg_path_rebase(trusted->path, m->to, m->from);
    m->escapes = m->escapes || !wg_streq(wg_path_name(path), ".git") || m->txn->view->mode.deny;
    wg_strv_consume(&m->escaping_pointers, path);
}

static int check_content(wg_folder_check *m) {
    wg_guard *guard = m->txn->guard;
    wg_view *view = m->txn->view;
    forget_content(m);
    wg_overlay_tree_init(&m->renamed, view, &m->nothing);
    m->renamed.from = m->from;
    m->renamed.to = m->to;
    m->proposal = wg_model_propose(view->host_model, &m->renamed.tree, &m->changed);
    if (wg_reservations_block(guard->reservations, m->proposal))
        return wg_txn_need(m->txn, WG_REVIEWING);

    WG_MAP_EACH(node, &m->suspects) {
        int r = check_file(m, node->key, *(const mode_t *)node->value);
        if (r < 0)
            return r;
    }
    wg_model_each_trusted(m->proposal, check_escape, m);
    bool is_allowed = !m->escapes && wg_decide_is_inert(view, guard->reservations, WG_DELETION(m->from)) &&
                      wg_decide_promotions(view, &m->renamed, m->proposal, was_trusted_alike, m) == 0;
    return is_allowed ? 0 : -EXDEV;
}

int wg_folder_check_run(wg_folder_check *m) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    int r = read_names(m);
    return r < 0 ? r : check_content(m);
}

/* The content is judged after the last pause, and the names again if a trusted path has changed meanwhile. */
int wg_folder_check_with_pauses(wg_folder_check *m, bool *is_recorded) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_txn *txn = m->txn;
    wg_view *view = txn->view;
    uint64_t generation = wg_refresh_generation(view);
    wg_autofree char *before = wg_host_identity(view->host, "", m->from);
    wg_reservations_set_rename(txn->guard->reservations, m->from, m->to);
    m->may_pause = true;
    int r = wg_folder_check_run(m);
    *is_recorded = r == 0 && m->entries > FEW_ENTRIES && m->escaping_pointers.count == 0 &&
                   !wg_host_type(view->host, m->to);
    if (*is_recorded)
        wg_backup_rename_unlocked(txn, m->from, m->to);
    wg_reservations_set_rename(txn->guard->reservations, NULL, NULL);
    if (m->entries <= FEW_ENTRIES || r == WG_RETRY)
        return r;

    wg_refresh_unread(view);
    wg_autofree char *now = wg_host_identity(view->host, "", m->from);
    if (!before || !now || !wg_streq(before, now))
        return -ESTALE;
    if (generation == wg_refresh_generation(view))
        return *is_recorded ? check_content(m) : r;
    wg_folder_check_clear(m);
    m->may_pause = false;
    return wg_folder_check_run(m);
}
