/* Making objects: they are gathered in a pack, which is then put among the repository's. */
#pragma once

#include "wg/map.h"
#include "wg/objects.h"

/* It starts as {id_size}. */
typedef struct wg_pack {
    size_t id_size;
    wg_buf bytes;
    wg_map places;    /* by ID */
    wg_oid installed; /* its name, when it was last installed */
} wg_pack;

/* Returns the object's ID. Keep a pack below 2 GiB. */
wg_oid wg_pack_add(wg_pack *pack, wg_object_type type, const wg_buf *content);
/* Appends the pack as a file. */
void wg_pack_finish(const wg_pack *pack, wg_buf *out);
/* Writes the pack and its index durably into the open folder objects/pack, in place of what it was when it
 * was last installed. With `keep`, it first writes that text as the pack's .keep file, so that `git gc`
 * leaves the pack alone. */
int wg_pack_install(wg_pack *pack, int folder, const char *keep);
void wg_pack_clear(wg_pack *pack);

/* Adds the trees that make `root`, which may be NULL, hold each wg_version of the map `edits` at its path. A
 * version that is all zero removes the file. */
int wg_pack_edit_tree(wg_pack *pack, wg_objects *objects, const wg_oid *root, const wg_map *edits,
                      wg_oid *out);
/* Adds a copy of a commit or a tag in which each ID that it points at is replaced by its value in the map
 * `replacements`, if it has one. A signature would no longer hold, so it is left out, and *was_signed set. */
int wg_pack_copy_pointing(wg_pack *pack, wg_objects *objects, const wg_oid *id, const wg_map *replacements,
                          bool *was_signed, wg_oid *out);
