#include "git_side_branch.h"

#include "git_names.h"
#include "git_reftable.h"
#include "hold.h"
#include "state/host.h"

#define MOST_SIDE_BRANCHES 1000

static const char *short_name(const char *ref) {
    return wg_after(ref, "refs/heads/") ?: wg_after(ref, "refs/tags/") ?: ref;
}

static bool is_taken(const wg_view *view, const wg_repository *hosts, const char *name, const char *path) {
    wg_repository agents = *hosts;
    wg_autofree char *value = NULL;
    agents.tree = wg_view_tree(view);
    return hosts->has_reftable ? wg_git_lookup_ref(&agents, name, &value) == 0
                               : wg_view_entry(view, path) || !wg_host_lacks(view->host, path);
}

/* Leaves *made NULL if the branch was made before, as before a crash. */
static int make_branch(wg_txn *txn, wg_entry *entry, const wg_repository *hosts, const char *stem,
                       const wg_oid *id, char **made) {
    wg_view *view = txn->view;
    for (int number = 1; number <= MOST_SIDE_BRANCHES; number++) {
        wg_autofree char *name =
            number > 1 ? wg_format("%s-agent-%d", stem, number) : wg_format("%s-agent", stem);
        wg_autofree char *path = wg_path_join(hosts->common, name), *present = NULL;
        int r = wg_git_lookup_ref(hosts, name, &present);
        if (r == 0 && wg_streq(present, id->hex))
            return 0;
        if (r == 0 || (r == -ENOENT && is_taken(view, hosts, name, path)))
            continue;
        wg_auto(wg_buf) text = {0};
        wg_buf_printf(&text, "%s\n", id->hex);
        if (r != -ENOENT ||
            (r = hosts->has_reftable ? wg_git_reftable_add(txn, entry, hosts, name, id)
                                     : wg_git_names_publish(txn, entry, path, &text, &(wg_digest){0})) < 0)
            return r;
        view->observer.changed(view->observer.data, path, false);
        *made = wg_take(name);
        return 0;
    }
    return -EEXIST;
}

/* The host keeps its own tip, and no commit is dropped. What the host fetched is newer than what the agent
 * did. */
int wg_side_branch_keep(wg_txn *txn, wg_entry *entry, const wg_repository *hosts, const char *ref,
                        const char *value) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *made = NULL, *present = NULL;
    wg_oid id;
    if (wg_after(ref, "refs/remotes/") || !wg_git_parse_id(value, &id))
        return 0;
    int r = make_branch(txn, entry, hosts, wg_after(ref, "refs/") ? ref : "refs/heads/detached", &id, &made);
    if (!made)
        return r;
    bool is_gone = wg_git_lookup_ref(hosts, ref, &present) == -ENOENT;
    wg_autofree char *sentence = wg_format("You %s %s while the agent's commits waited, so %sthey are on %s",
                                           is_gone ? "deleted" : "moved", short_name(ref),
                                           is_gone ? "" : "it keeps your tip and ", short_name(made));
    wg_hold_tell(txn, (wg_actor[]){wg_entry_actor(entry)}, entry->path, sentence);
    return r;
}

static bool is_under_way(const wg_view *view, const char *gitdir, const char *autostash) {
    wg_autofree char *path = wg_path_join(gitdir, autostash), *folder = wg_path_parent(path);
    wg_auto(wg_strv) signs = {0};
    wg_strv_split(&signs, strchr(autostash, '/') ? "onto" : "MERGE_HEAD SQUASH_MSG", " ");
    WG_STRV_EACH(sign, &signs) {
        wg_autofree char *file = wg_path_join(folder, sign);
        if (wg_tree_type(wg_view_tree(view), file) != 0)
            return true;
    }
    return false;
}

int wg_side_branch_keep_autostash(wg_txn *txn, wg_entry *entry, const char *gitdir, const char *name,
                                  const char *value) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_auto(wg_repository) hosts = {0};
    wg_autofree char *made = NULL;
    wg_oid id;
    if (wg_git_names_are_in_use(entry) || is_under_way(txn->view, gitdir, name) ||
        !wg_git_parse_id(value, &id))
        return 0;
    int r = wg_repository_open(&txn->view->host->tree, gitdir, &hosts, NULL)
                ?: make_branch(txn, entry, &hosts, "refs/heads/autostash", &id, &made);
    wg_autofree char *sentence = made
                                     ? wg_format("The agent's merge or rebase ended without the changes that "
                                                 "it had set aside; `git stash apply %s` puts them back",
                                                 short_name(made))
                                     : NULL;
    if (sentence)
        wg_hold_tell(txn, (wg_actor[]){wg_entry_actor(entry)}, entry->path, sentence);
    return r < 0 ? r : 1;
}
