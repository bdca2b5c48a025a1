#include "orphans.h"

#include "hold.h"
#include "view/git.h"
#include "wg/rejected.h"

/* The host's git prunes the folders of refs that wait, and settling makes them again. */
static bool is_pruned_by_git(const wg_view *view, const char *path) {
    const char *inner = wg_view_in_gitdir(view, path);
    return inner && (wg_path_within(inner, "refs") || wg_path_within(inner, "logs"));
}

static void list_orphans(const wg_view *view, const char *folder, wg_strv *paths) {
    if (!wg_view_has_entries_beneath(view, folder) || is_pruned_by_git(view, folder) ||
        wg_view_stat(view, folder, &(struct stat){0}) != -ENOENT)
        return;
    WG_OVERLAY_EACH_WITHIN(node, view->store, folder) {
        const wg_entry *entry = node->value;
        if (entry->blob && !entry->is.request)
            wg_strv_add(paths, node->key);
    }
}

int wg_orphans_set_aside(wg_txn *txn, const char *path) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_view *view = txn->view;
    wg_auto(wg_strv) orphans = {0};
    list_orphans(view, path, &orphans);
    if (orphans.count == 0)
        return 0;
    wg_auto(wg_rejected) kept = {view->store, "orphaned"};
    wg_auto(wg_batch) batch = {0};
    int r = wg_txn_need(txn, WG_REVIEWING); /* an approval of them may be under way */
    for (size_t i = 0; r == 0 && i < orphans.count; i++) {
        r = wg_rejected_add(&kept, wg_view_entry(view, orphans.items[i]), "");
        wg_batch_drop(&batch, orphans.items[i]);
    }
    if (r < 0 || (r = wg_rejected_finish(&kept)) < 0 || (r = wg_store_commit(view->store, &batch)) < 0)
        return r;
    WG_STRV_EACH(orphan, &orphans)
        wg_hold_dropped(txn, orphan, false);
    if (!kept.path)
        return 0;
    wg_autofree char *sentence = wg_format("You removed %s, and the agent made it anew, so what was held in "
                                           "it no longer waits; it is kept in %s",
                                           path, kept.path);
    wg_hold_tell(txn, &txn->actor, path, sentence);
    return 0;
}
