/* Copying a large file for undo takes long. Under even a shared lock, everyone would soon wait behind whoever
 * waits for that lock. So the copy is made with the workspace let go of, and the step then begins again. */
#include "guard.h"

int keep_ahead(wg_txn *txn, const char *path, const struct stat *st, loss how) {
    wg_workspace *workspace = txn->workspace;
    if (txn->kept_ahead || !S_ISREG(st->st_mode) || st->st_size <= LARGE_FILE)
        return 0;
    txn->kept_ahead = true;
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(workspace->host, path, &name);
    if (dir < 0)
        return 0;
    wg_txn_pause(txn);
    if (how == CHANGE)
        wg_recorder_changing(workspace->recorder, &txn->actor, path, dir, name);
    else
        wg_recorder_removing(workspace->recorder, &txn->actor, path, dir, name, how == REPLACEMENT);
    wg_txn_resume(txn);
    return WG_RETRY;
}

void keep_move_ahead(wg_txn *txn, const char *from, const char *to) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(txn->workspace->host, from, &name);
    wg_txn_pause(txn);
    if (dir >= 0)
        wg_recorder_renaming(txn->workspace->recorder, &txn->actor, from, to, dir, name);
    wg_txn_resume(txn);
}
