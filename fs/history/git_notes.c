/* Git's notes are filed under the IDs of commits, so the copies that a rejection makes need them too. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "history.h"

#define SIGNATURE "writeguard <writeguard@localhost>"

static void add_notes_ref(void *refs, const char *name, const char *id, bool packed) {
    (void)packed;
    if (wg_after(name, "refs/notes/"))
        wg_map_put(refs, name, wg_strdup(id));
}

/* In a large tree of notes, the first pairs of an ID's digits are folders. */
static bool find_note(history_reading *r, wg_oid tree, const char *id, wg_version *note) {
    for (; strlen(id) > 2; id += 2, tree = note->id) {
        if (wg_objects_find(r->objects, &tree, id, note) == 0 && S_ISREG(note->mode))
            return true;
        if (wg_objects_find(r->objects, &tree, (char[]){id[0], id[1], '\0'}, note) < 0 ||
            !S_ISDIR(note->mode))
            return false;
    }
    return false;
}

/* Under git's own lock, and only if the ref is still at `old`. */
static int move_ref(history_reading *r, const char *name, const wg_oid *old, const wg_oid *new) {
    wg_autofree char *parent = wg_path_parent(name), *lock = wg_format("%s.lock", wg_path_name(name));
    wg_autofree char *line = wg_format("%s\n", new->hex);
    wg_auto(wg_strv) parts = {0};
    wg_strv_split(&parts, parent, "/");
    wg_autoclose int folder =
        wg_disk_open_path(r->history->setup.host, r->names.common, O_PATH | O_DIRECTORY);
    for (size_t i = 0; folder >= 0 && i < parts.count; i++) {
        wg_autoclose int above = folder;
        mkdirat(above, parts.items[i], 0777); /* packing a ref removes its folder */
        folder = wg_open_beneath(above, parts.items[i], O_PATH | O_DIRECTORY);
    }
    if (folder < 0)
        return folder;
    wg_autoclose int fd = openat(folder, lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return wg_errno();
    wg_oid now;
    int result = wg_git_resolve_ref(&r->names, name, &now);
    if (result == 0)
        result = wg_streq(now.hex, old->hex) ? wg_write_all(fd, line, strlen(line)) : -EBUSY;
    if (result == 0 && (fsync(fd) < 0 || renameat(folder, lock, folder, wg_path_name(name)) < 0))
        result = wg_errno();
    if (result < 0)
        unlinkat(folder, lock, 0);
    return result;
}

static int copy_in_ref(history_reading *r, const char *name, const char *id, const wg_map *copies) {
    wg_auto(wg_commit) tip = {0};
    wg_auto(wg_map) edits = {0};
    wg_oid old, tree;
    if (!wg_git_parse_id(id, &old) || wg_commit_read(r->objects, &old, &tip) < 0 ||
        wg_streq(tip.id.hex, tip.tree.hex))
        return 0;
    WG_MAP_EACH(node, copies) {
        wg_version note, other;
        if (find_note(r, tip.tree, node->key, &note) && !find_note(r, tip.tree, node->value, &other))
            *(wg_version *)wg_map_emplace(&edits, node->value, sizeof note)->value = note;
    }
    wg_auto(wg_pack) pack = {r->names.id_size};
    int result = edits.count > 0 ? wg_pack_edit_tree(&pack, r->objects, &tip.tree, &edits, &tree) : 0;
    if (result < 0 || edits.count == 0)
        return result;
    wg_auto(wg_buf) text = {0};
    wg_buf_printf(&text,
                  "tree %s\nparent %s\nauthor " SIGNATURE " %" PRId64 " +0000\ncommitter " SIGNATURE
                  " %" PRId64 " +0000\n\nNotes copied by 'wgctl reject'\n",
                  tree.hex, tip.id.hex, tip.time, tip.time);
    wg_oid new = wg_pack_add(&pack, WG_OBJECT_COMMIT, &text);
    if (r->names.has_reftable)
        return -ENOTSUP;
    return history_keep_install(r, &pack) ?: move_ref(r, name, &old, &new);
}

void history_git_notes_copy(history_reading *r, const wg_map *copies, wg_strv *sentences) {
    wg_auto(wg_map) refs = {.free_value = free};
    wg_git_each_ref(&r->names, add_notes_ref, &refs);
    WG_MAP_EACH(node, &refs) {
        int result = copy_in_ref(r, node->key, node->value, copies);
        if (result < 0)
            wg_strv_consume(sentences, wg_format("The notes in %s stay on the original commits: %s; "
                                                 "`git notes copy` puts them on the new ones",
                                                 node->key, strerror(-result)));
    }
}
