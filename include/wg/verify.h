/* Whether a file among git's objects is what its name says. Git does not check that when it writes a blob
 * out.
 *
 * `name` is the path within the gitdir. The descriptors may be O_PATH. Each check returns -EBADMSG, with the
 * reason, for a file that fails it, and another error if it could not be made. */
#pragma once

#include "wg/tree.h"

/* For one of a pack's two files, the name of the other. NULL for a loose object, git's or git-lfs's. */
char *wg_verify_partner(const char *name);
/* How many bytes the check of a loose object would hash, going by its header; or a negative errno. */
int64_t wg_verify_loose_size(int fd, const char *name);
WG_MUST_USE int wg_verify_loose(int fd, const char *name, wg_error *error);

typedef struct wg_verify_options {
    const wg_place *place;                    /* from which no program may be run */
    const char *scratch;                      /* an absolute folder of ours */
    int seconds;                              /* after which it returns -ETIMEDOUT */
    void (*before_reading)(const void *data); /* is called while the helper starts, which waits for it */
    const void *data;
} wg_verify_options;

/* Has the host's `git index-pack` rebuild the index from the pack, confined so that it can read only these
 * two. */
WG_MUST_USE int wg_verify_pack(int pack, int index, const wg_verify_options *options, wg_error *error);
