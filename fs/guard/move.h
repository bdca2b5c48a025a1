/* Whether a folder of the host's may be renamed. It is judged at both ends, and passes when each guarded file
 * in it keeps its rule, or could as well be deleted here and written there. */
#pragma once

#include "guard.h"

/* It starts with the first three fields. */
typedef struct move {
    wg_txn *txn;
    const char *from, *to;
    bool may_pause;

    /* What the names say. It holds for as long as the claims do. */
    size_t entries;
    wg_strv changed;
    wg_map suspects; /* path -> mode_t, for each file that is more than plain at either end */

    /* What the content says. */
    wg_map nothing; /* the lens shows the host's tree alone */
    wg_lens lens;
    wg_model *proposal;
    wg_strv strays;  /* `.git` files that would lead out of the workspace from their new place */
    wg_strv reveals; /* the agent's own files, which would get a secret's name */
    bool escapes;
} move;

/* Returns 0, -EXDEV or WG_RETRY. */
int move_check(move *m);
/* The same for a move to a free name. While a large folder is read, only changes within it wait; it is then
 * kept for undo as well, and *is_recorded says so. */
int move_check_with_pauses(move *m, bool *is_recorded);
void move_clear(move *m);
/* What `path`, which lies within `from`, is called within `to`. */
char *rebase_path(const char *path, const char *from, const char *to);
