/* A digest of the attributes of many files, which differs once any of them has changed. */
#pragma once

#include "wg/hash.h"

typedef struct stamps {
    wg_hash hash;
    int64_t before; /* a file whose ctime, in nanoseconds, is not before this spoils the digest */
    size_t room;    /* for so many more entries of folders; one too many spoils it too */
    bool is_spoiled;
} stamps;

enum {
    STAMP_FOLLOW = 1,   /* a symlink */
    STAMP_UNLISTED = 2, /* of a folder, its entries do not matter */
};

/* Files get their ctime from a clock that moves in ticks. This waits for the next, and returns a time that is
 * after each ctime so far and not after any that is to come. */
int64_t stamps_await_tick(void);

stamps stamps_begin(int64_t before, size_t room);
void stamps_add_file(stamps *s, int dir, const char *name, int flags);
/* The folder's entries, and with `deep` all that is beneath it. It follows no symlink. */
void stamps_add_folder(stamps *s, int dir, const char *name, bool deep);
/* "" if it is spoiled, as it is by an error. */
wg_digest stamps_end(stamps *s);
