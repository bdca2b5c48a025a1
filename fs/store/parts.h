/* What the parts of the store share. */
#pragma once

#include "changes.h"

/* entries.c */
void wg_entries_init(wg_store *store);
void wg_entries_clear(wg_store *store);
/* Makes the entry at `path` what `draft` says, or with NULL removes it. */
void wg_entries_set(wg_store *store, const char *path, const wg_draft *draft);
void wg_entry_set_base(wg_entry *entry, const wg_base *base);
/* As wg_draft_of(), with the entry's own strings. It is not to be cleared. */
wg_draft wg_entry_expand(const wg_entry *entry);

/* blob.c */
/* Gives the file behind `fd` the owner, mode and times of `st`. */
WG_MUST_USE int wg_blob_set_attributes(const struct stat *st, int fd);
/* A descriptor for reading, in fewer calls than wg_reopen(). It fails for all but a regular file that we may
 * read. */
WG_MUST_USE int wg_blob_open_file(const wg_store *store, wg_blob blob, struct stat *st);
/* Adds `blob`, unless it is 0. */
void wg_blobs_add(wg_blobs *blobs, wg_blob blob);
void wg_blobs_add_entry(wg_blobs *blobs, const wg_entry *entry);
void wg_blobs_sort(wg_blobs *blobs);
/* They must be sorted. */
bool wg_blobs_have(const wg_blobs *blobs, wg_blob blob);

/* digests.c */
uint64_t wg_checksum_of(const wg_digest *state);

/* store.c */
/* Applies one record of the journal to memory. */
void wg_store_apply(void *data, const wg_store_changes *changes);
/* Replaces the journal with one record for each entry and mark. */
WG_MUST_USE int wg_store_rewrite(wg_store *store);

/* preallocated.c */
void wg_preallocated_init(wg_store *store);
void wg_preallocated_free(wg_store *store);

/* recover.c */
/* Makes the blobs and the entries agree again. */
WG_MUST_USE int wg_store_recover(wg_store *store);
