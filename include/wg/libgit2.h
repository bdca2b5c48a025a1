/* libgit2, loaded by whoever needs it. With its network libraries it takes twice as long to load as all the
 * rest of wgctl, and only diffs and the reader of objects call it. */
#pragma once

#include <git2.h>

#include "wg/base.h"

#define WG_LIBGIT2_FUNCTIONS(each)                                                                           \
    each(diff_buffers) each(libgit2_init) each(libgit2_opts) each(object_free) each(object_id)               \
        each(object_type2string) each(odb_exists_prefix) each(odb_object_data) each(odb_object_free)         \
            each(odb_object_size) each(odb_object_type) each(odb_open) each(odb_read) each(odb_read_header)  \
                each(oid_fromstrn) each(oid_tostr_s) each(patch_free) each(patch_from_buffers)               \
                    each(patch_print) each(repository_open_bare) each(repository_wrap_odb)                   \
                        each(revparse_single)

/* wg_libgit2.odb_read is git_odb_read(), and so on. */
#define WG_LIBGIT2_MEMBER(name) __typeof__(git_##name) *(name);
extern struct wg_libgit2 { WG_LIBGIT2_FUNCTIONS(WG_LIBGIT2_MEMBER) } wg_libgit2;

/* Fills in wg_libgit2, or warns why it cannot. Neither this nor the next is for several threads. */
int wg_libgit2_load(void) WG_MUST_USE;
/* Loads it if need be, and initialises it once. That reads the system's certificates, unless they are out of
 * reach. */
int wg_libgit2_start(void) WG_MUST_USE;
