/* An approval of many files takes long, so other work goes on beside it. What it is about to apply, and what
 * that promotes, must stay as it was shown: only changes to those wait. */
#include "guard.h"

/* Whether `path` is reserved, or lies above or beneath what is. */
static bool touches_reserved(const wg_workspace *workspace, const char *path) {
    const wg_map *reserved = workspace->approving.reserved;
    if (wg_map_within(wg_map_seek(reserved, path), path))
        return true;
    wg_autofree char *folder = wg_strdup(path);
    while (*folder) {
        wg_path_go_up(folder);
        if (wg_map_has(reserved, folder))
            return true;
    }
    return false;
}

bool is_beside_approval(const wg_txn *txn) {
    return txn->workspace->approving.model && txn->level < WG_REVIEWING;
}

bool awaits_approval(const wg_txn *txn, const char *path, mode_t type) {
    const wg_workspace *workspace = txn->workspace;
    if (!is_beside_approval(txn))
        return false;
    /* A lower level cannot change an entry, and one that needs to is asked again at this one. */
    if (txn->level == WG_HOLDING && touches_reserved(workspace, path))
        return true;
    const wg_model *model = workspace->approving.model;
    wg_verdict now = wg_view_classify(workspace, path, type), later = wg_model_classify(model, path, type);
    return later.class > now.class || (later.class != WG_PLAIN && later.git != now.git) ||
           (now.class == WG_PLAIN && wg_model_has_read(model, path));
}

static bool stays_clear(void *workspace, const wg_claim *claim) {
    return !touches_reserved(workspace, claim->path);
}

bool claims_reserved(const wg_workspace *workspace, const wg_model *proposal) {
    return workspace->approving.model && !wg_model_each_new_claim(proposal, stays_clear, (void *)workspace);
}
