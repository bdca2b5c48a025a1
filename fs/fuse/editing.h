/* A change in place that the gate has let through. */
#pragma once

#include "request.h"

typedef struct editing {
    wg_mount *mount;
    fuse_ino_t id;
    char *path; /* NULL for a file that has lost its name */
    wg_change change;
    backing *file;
} editing;

/* Begins the transaction too. Clear it either way. */
int editing_begin(wg_txn *txn, fuse_req_t req, editing *e, access_level access);
/* Returns `result`, unless the gate takes the change back. */
int editing_end(wg_txn *txn, editing *e, int result, struct stat *after);
void editing_clear(editing *e);
