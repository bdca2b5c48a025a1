#include "checkouts.h"

typedef struct listing {
    wg_tree *host;
    const char *folder;
    wg_map *heads;
} listing;

static bool read_head(wg_tree *host, const char *gitdir, wg_oid *id) {
    wg_auto(wg_repository) repository = {0};
    return wg_repository_open(host, gitdir, &repository, NULL) == 0 &&
           wg_git_resolve_ref(&repository, "HEAD", id) == 0;
}

static void add_head(wg_tree *host, const char *gitdir, wg_map *heads) {
    wg_oid id;
    if (read_head(host, gitdir, &id))
        *(wg_oid *)wg_map_emplace(heads, gitdir, sizeof id)->value = id;
}

static int add_linked(void *data, const char *name, mode_t type) {
    const listing *l = data;
    (void)type;
    wg_autofree char *gitdir = wg_path_join(l->folder, name);
    add_head(l->host, gitdir, l->heads);
    return 0;
}

void checkouts_list(const call *c, const items *all, wg_map *heads) {
    wg_tree *host = &c->view->host->tree;
    wg_auto(wg_map) gitdirs = {0};
    WG_MAP_EACH(node, &all->names) {
        wg_classification classification = wg_view_classify(c->view, node->key, S_IFREG);
        wg_autofree char *gitdir = wg_classification_is_in_gitdir(&classification)
                                       ? wg_classification_gitdir(&classification, node->key)
                                       : NULL;
        if (gitdir)
            wg_map_put(&gitdirs, gitdir, NULL);
    }
    WG_MAP_EACH(node, &gitdirs) {
        wg_autofree char *linked = wg_path_join(node->key, "worktrees");
        add_head(host, node->key, heads);
        if (wg_tree_list(host, linked, add_linked, &(listing){host, linked, heads}) < 0)
            wg_warn("%s cannot be listed, so a branch may move there without its files", linked);
    }
}

void checkouts_tell_lagging(const call *c, const wg_map *heads) {
    WG_MAP_EACH(node, heads) {
        const wg_oid *former = node->value;
        wg_oid now;
        if (!read_head(&c->view->host->tree, node->key, &now) || wg_streq(now.hex, former->hex))
            continue;
        wg_txn_pause(c->txn);
        bool lags = wg_history_index_lags(c->view->history, node->key, former);
        wg_txn_resume(c->txn);
        bool is_main = wg_is_one_of(node->key, ".git " WG_EXTERNAL_GITDIR);
        if (lags)
            wg_strv_consume(
                &c->guard->notes,
                wg_format("The branch that you have checked out%s%s has moved without its files, so your "
                          "next commit would undo the agent's; `git read-tree -mu %s HEAD` brings them along",
                          is_main ? "" : " in the worktree of ", is_main ? "" : node->key, former->hex));
    }
}
