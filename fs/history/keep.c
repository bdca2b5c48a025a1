/* The host's `git gc` does not see the names that wait, and would take their objects. A ref of ours would be
 * one more name. So the objects are copied into a pack with a .keep file, which is git's own way to say
 * "leave it". */
#include <fcntl.h>
#include <unistd.h>

#include "history.h"
#include "wg/pack.h"

#define KEEP_TEXT "writeguard: commits in this pack wait for review\n"
#define KEEPING "keeping "
#define OBJECT_LIMIT (1024 * WG_MIB)
#define BENEATH_BYTES ((int64_t)(16 * WG_MIB))
#define BENEATH_OBJECTS 1000
#define SMALL_PACK_BYTES (512 * WG_KIB)
#define PACK_BYTES (64 * WG_MIB)

static int add_new_id(void *ids, const char *path, const wg_version *old, const wg_version *new) {
    (void)path, (void)old;
    if (new->mode &&new->mode != WG_GITLINK)
        wg_map_put(ids, new->id.hex, NULL);
    return new->mode ? 0 : WG_WALK_SKIP;
}

int history_keep_list_commit(wg_objects *objects, const wg_oid *id, wg_map *ids) {
    wg_auto(wg_commit) commit = {0}, parent = {0};
    int r = wg_commit_read(objects, id, &commit);
    if (r < 0)
        return r;
    bool has_parent = commit.parent_count > 0 && wg_commit_read(objects, commit.parents, &parent) == 0;
    wg_map_put(ids, commit.id.hex, NULL);
    wg_map_put(ids, commit.tree.hex, NULL);
    return wg_objects_diff(objects, "", has_parent ? &parent.tree : NULL, &commit.tree, add_new_id, ids);
}

/* A folder that is made for nothing would get in the way of an agent that is moving the gitdir. */
static int open_packs(const wg_history *history, const char *common, bool makes) {
    wg_autofree char *path = wg_path_join(common, "objects");
    wg_auto(wg_resolved) place = {0};
    int r = wg_tree_resolve(&history->setup.host->tree, "", path, &place);
    wg_autoclose int objects = r < 0 ? r
                               : place.outside
                                   ? -EXDEV
                                   : wg_disk_open_path(history->setup.host, place.path, O_PATH | O_DIRECTORY);
    if (objects < 0 || (makes && mkdirat(objects, "pack", 0755) < 0 && errno != EEXIST))
        return objects < 0 ? objects : wg_errno();
    return wg_open_beneath(objects, "pack", O_RDONLY | O_DIRECTORY);
}

static int begin_keeping(history_reading *r, bool adds_pack) {
    wg_autofree char *key = wg_format(KEEPING "%s", r->names.common);
    history_facts_set(r->history, key, "");
    return open_packs(r->history, r->names.common, adds_pack);
}

int history_keep_install(history_reading *r, wg_pack *pack) {
    wg_autoclose int folder = begin_keeping(r, true);
    return folder < 0 ? folder : wg_pack_install(pack, folder, KEEP_TEXT);
}

static bool is_loose(const history_reading *r, const char *id) {
    wg_autofree char *name = wg_format("objects/%.2s/%s", id, id + 2),
                     *path = wg_path_join(r->names.common, name);
    return wg_tree_type(r->names.tree, path) == S_IFREG;
}

static int keep_pack(void *folder, const char *name, mode_t type) {
    if (!S_ISREG(type) || !wg_ends_with(name, ".pack"))
        return 0;
    wg_autofree char *keep = wg_format("%.*s.keep", (int)(strlen(name) - strlen(".pack")), name);
    return faccessat(*(int *)folder, keep, F_OK, 0) == 0
               ? 0
               : wg_write_file(*(int *)folder, keep, KEEP_TEXT, strlen(KEEP_TEXT), 0644);
}

/* A small pack grows by the next objects, so that each commit does not leave one behind. */
static int install_copies(wg_pack *pack, int folder) {
    int result = wg_pack_install(pack, folder, KEEP_TEXT);
    if (result < 0 || pack->bytes.len > SMALL_PACK_BYTES)
        wg_pack_clear(pack);
    return result;
}

/* An object that is missing, as in a partial clone, cannot be lost. */
static int copy_objects(history_reading *r, const wg_map *ids, int folder) {
    wg_pack *pack = &r->repository->small;
    wg_autofree char *former = wg_format("pack-%s.pack", pack->installed.hex);
    if (faccessat(folder, former, F_OK, 0) < 0) /* `git gc` has taken what it wanted of it */
        wg_pack_clear(pack);
    pack->id_size = r->names.id_size;
    int result = 0;
    for (const wg_map_node *node = ids->head[0]; node && result == 0; node = node->next[0]) {
        wg_auto(wg_buf) bytes = {0};
        wg_object_type type;
        wg_oid id;
        if (wg_map_has(&r->repository->kept, node->key) || !wg_git_parse_id(node->key, &id))
            continue;
        int read = wg_objects_read(r->objects, &id, OBJECT_LIMIT, &type, &bytes);
        if (read == 0)
            wg_pack_add(pack, type, &bytes);
        else if (read != -ENOENT)
            wg_warn("`git gc --prune=now` could take an object that waits: %s",
                    wg_objects_complaint(r->objects));
        if (pack->bytes.len > PACK_BYTES)
            result = install_copies(pack, folder);
    }
    return result < 0 ? result : install_copies(pack, folder);
}

/* Takes the objects from `room`, and returns whether they fit. */
static bool fit(history_reading *r, const wg_map *ids, int64_t *room) {
    for (const wg_map_node *node = ids->head[0]; node && *room >= 0; node = node->next[0]) {
        wg_object_info info;
        bool exists = wg_objects_info(r->objects, node->key, &info) == 0;
        *room -= WG_MAX(exists ? (int64_t)info.size : 0, BENEATH_BYTES / BENEATH_OBJECTS);
    }
    return *room >= 0;
}

/* The host may amend or drop the commits that the waiting ones build on, and then none of its names leads to
 * those either. So the nearest are copied too, beginning with `next`. */
static void list_beneath(history_reading *r, wg_strv *next, wg_map *copied, const wg_map *packed) {
    wg_map *kept = &r->repository->kept;
    int64_t room = BENEATH_BYTES;
    for (size_t i = 0; i < next->count && room >= 0; i++) {
        const char *name = next->items[i];
        wg_auto(wg_commit) commit = {0};
        wg_auto(wg_map) ids = {0};
        wg_oid id;
        if (wg_map_has(kept, name) || wg_map_has(copied, name) || wg_map_has(packed, name) ||
            wg_map_has(&r->repository->shallow, name) || !wg_git_parse_id(name, &id))
            continue;
        if (wg_commit_read(r->objects, &id, &commit) < 0 ||
            history_keep_list_commit(r->objects, &id, &ids) < 0 || !fit(r, &ids, &room)) {
            wg_map_put(kept, name, NULL); /* so as not to try again */
            continue;
        }
        WG_MAP_EACH(node, &ids)
            wg_map_put(copied, node->key, NULL);
        for (size_t p = 0; p < commit.parent_count; p++)
            wg_strv_add(next, commit.parents[p].hex);
    }
}

/* What came in a pack, as with a clone or a fetch, is kept where it is. */
static bool list_objects(history_reading *r, wg_commit *const *commits, size_t count, const wg_map *singles,
                         wg_map *copied, wg_map *packed) {
    const wg_map *kept = &r->repository->kept;
    wg_auto(wg_strv) parents = {0};
    for (size_t i = 0; i < count; i++) {
        const char *id = commits[i]->id.hex;
        if (commits[i]->unreadable || wg_map_has(kept, id))
            continue;
        for (size_t p = 0; p < commits[i]->parent_count; p++)
            wg_strv_add(&parents, commits[i]->parents[p].hex);
        if (is_loose(r, id))
            history_keep_list_commit(r->objects, &commits[i]->id, copied);
        else
            wg_map_put(packed, id, NULL);
    }
    list_beneath(r, &parents, copied, packed);
    WG_MAP_EACH(node, singles)
        if (!wg_map_has(kept, node->key))
            wg_map_put(is_loose(r, node->key) ? copied : packed, node->key, NULL);
    return copied->count + packed->count > 0;
}

void history_keep_objects(history_reading *r, wg_commit *const *commits, size_t count,
                          const wg_map *singles) {
    wg_auto(wg_map) copied = {0}, packed = {0};
    if (r->history->setup.refuses || !list_objects(r, commits, count, singles, &copied, &packed))
        return;
    wg_autoclose int folder = begin_keeping(r, copied.count > 0);
    if (folder == -ENOENT && copied.count == 0)
        return;
    int result = folder < 0 ? folder : copy_objects(r, &copied, folder);
    if (result == 0 && packed.count > 0)
        result = wg_list_folder(folder, "", keep_pack, &folder);
    if (result < 0) {
        wg_warn("cannot keep the waiting commits of %s from `git gc`: %s; do not run it with --prune=now",
                r->names.common, strerror(-result));
        return;
    }
    WG_MAP_EACH(node, &copied)
        wg_map_put(&r->repository->kept, node->key, NULL);
    WG_MAP_EACH(node, &packed)
        wg_map_put(&r->repository->kept, node->key, NULL);
}

static int remove_our_keep(void *folder, const char *name, mode_t type) {
    wg_auto(wg_buf) text = {0};
    bool is_ours = S_ISREG(type) && wg_ends_with(name, ".keep") &&
                   wg_read_file(*(int *)folder, name, strlen(KEEP_TEXT), &text) == 0 &&
                   wg_streq(wg_buf_str(&text), KEEP_TEXT);
    return is_ours ? wg_sys(unlinkat(*(int *)folder, name, 0)) : 0;
}

void wg_history_stop_keeping(wg_history *history, const char *common) {
    pthread_mutex_lock(&history->reading);
    repository *repo = wg_map_get(&history->repositories, common);
    if (repo)
        wg_map_clear(&repo->kept);
    wg_autofree char *key = wg_format(KEEPING "%s", common);
    wg_autoclose int folder = open_packs(history, common, false);
    int r = folder < 0 ? folder : wg_list_folder(folder, "", remove_our_keep, &folder);
    if (r < 0 && r != -ENOENT)
        wg_warn("cannot remove writeguard's .keep files from %s/objects/pack: %s", common, strerror(-r));
    history_facts_set(history, key, NULL);
    pthread_mutex_unlock(&history->reading);
}

void wg_history_list_keeping(wg_history *history, wg_strv *gitdirs) {
    history_facts_list(history, KEEPING, gitdirs);
}
