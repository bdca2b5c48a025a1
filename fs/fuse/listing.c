/* Listing folders. Without open and close, the offset is all the state there is. So it is a hash of the name,
 * and names come in the order of their hashes: whatever is removed meanwhile, none is skipped. */
#include <fcntl.h>

#include "operations.h"
#include "view/git.h"
#include "workers.h"

#define AFTER_DOTS 2
#define AT_END INT64_MAX

typedef struct name_at {
    off_t cookie;
    size_t text; /* its offset in `texts` */
} name_at;

typedef struct snapshot {
    fuse_ino_t id;
    name_at *names;
    size_t count;
    wg_buf texts;
} snapshot;

/* Folders that are being listed in several requests. One that is missing here is simply read again. */
struct listings {
    pthread_mutex_t lock;
    snapshot *unfinished[32];
    size_t turn;
};

static void snapshot_free(snapshot *s) {
    free(s->names);
    wg_buf_clear(&s->texts);
    free(s);
}
WG_DEFINE_AUTOPTR(snapshot)

struct listings *listings_new(void) {
    struct listings *listings = wg_alloc(sizeof *listings);
    pthread_mutex_init(&listings->lock, NULL);
    return listings;
}

void listings_free(struct listings *listings) {
    for (size_t i = 0; i < WG_COUNT(listings->unfinished); i++)
        snapshot_freep(&listings->unfinished[i]);
    free(listings);
}

static snapshot *take_unfinished(struct listings *listings, fuse_ino_t id) {
    snapshot *found = NULL;
    pthread_mutex_lock(&listings->lock);
    for (size_t i = 0; i < WG_COUNT(listings->unfinished) && !found; i++)
        if (listings->unfinished[i] && listings->unfinished[i]->id == id)
            found = wg_take(listings->unfinished[i]);
    pthread_mutex_unlock(&listings->lock);
    return found;
}

static void keep_unfinished(struct listings *listings, snapshot *s) {
    pthread_mutex_lock(&listings->lock);
    size_t slot = 0;
    while (slot < WG_COUNT(listings->unfinished) && listings->unfinished[slot])
        slot++;
    if (slot == WG_COUNT(listings->unfinished))
        slot = listings->turn++ % WG_COUNT(listings->unfinished);
    snapshot_freep(&listings->unfinished[slot]);
    listings->unfinished[slot] = s;
    pthread_mutex_unlock(&listings->lock);
}

static int add_name(void *data, const char *name, mode_t type) {
    snapshot *s = data;
    (void)type;
    uint64_t hash = 0xcbf29ce484222325U;
    for (const char *c = name; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3U;
    *WG_APPEND(s->names, s->count) = (name_at){(off_t)(hash >> 3) * 2 + LISTING_UNCACHED + 1, s->texts.len};
    wg_buf_add(&s->texts, name, strlen(name) + 1);
    return 0;
}

static int by_cookie(const void *a, const void *b) {
    off_t left = ((const name_at *)a)->cookie, right = ((const name_at *)b)->cookie;
    return (left > right) - (left < right);
}

static int read_snapshot(wg_mount *mount, fuse_ino_t id, const char *path, snapshot **out) {
    snapshot *s = *out = wg_alloc(sizeof *s);
    s->id = id;
    wg_tree *view = wg_view_tree(mount->view);
    int r = view->list(view, path, add_name, s);
    if (s->count > 1)
        qsort(s->names, s->count, sizeof *s->names, by_cookie);
    for (size_t i = 1; i < s->count; i++) /* two names may hash alike */
        s->names[i].cookie = WG_MAX(s->names[i].cookie, s->names[i - 1].cookie + 2);
    return r;
}

static size_t first_after(const snapshot *s, off_t offset) {
    size_t low = 0, high = s->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (s->names[middle].cookie <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct page {
    fuse_req_t req;
    bool plus;
    char *data;
    size_t size, used;
    bool in_gitdir, trusts_cache;
} page;

static bool has_room(const page *p, const char *name) {
    size_t needed = p->plus ? fuse_add_direntry_plus(p->req, NULL, 0, name, NULL, 0)
                            : fuse_add_direntry(p->req, NULL, 0, name, NULL, 0);
    return p->used + needed <= p->size;
}

static void add(page *p, const char *name, const struct fuse_entry_param *entry, off_t next) {
    p->used +=
        p->plus ? fuse_add_direntry_plus(p->req, p->data + p->used, p->size - p->used, name, entry, next)
                : fuse_add_direntry(p->req, p->data + p->used, p->size - p->used, name, &entry->attr, next);
}

static void add_dots(page *p, fuse_ino_t id, off_t offset) {
    node_table *nodes = request_mount(p->req)->nodes;
    node_state folder, parent;
    nodes_state(nodes, id, &folder);
    if (!nodes_state(nodes, folder.parent, &parent))
        parent = folder;
    if (offset < 1)
        add(p, ".", &(struct fuse_entry_param){.attr = {.st_ino = folder.ino, .st_mode = S_IFDIR}}, 1);
    if (offset < AFTER_DOTS)
        add(p, "..", &(struct fuse_entry_param){.attr = {.st_ino = parent.ino, .st_mode = S_IFDIR}},
            AFTER_DOTS);
}

/* One new file makes the kernel list its folder again. What it has already goes without attributes. */
static int describe(const page *p, fuse_ino_t id, int folder, const char *folder_path, const char *name,
                    struct fuse_entry_param *entry) {
    wg_mount *mount = request_mount(p->req);
    node_state known;
    nodes_child(mount->nodes, id, name, &known);
    if (p->trusts_cache && known.is_cached && !known.has_settled && S_ISREG(known.mode)) {
        entry->attr = (struct stat){.st_ino = known.ino, .st_mode = known.mode};
        return 0;
    }
    wg_autofree char *path = wg_path_join(folder_path, name);
    if (p->plus)
        return attributes_look_up(
            mount, &(lookup){id, path, folder, -1, .is_sure = true, .is_outside_gitdirs = !p->in_gitdir},
            entry);
    int r = wg_view_stat_in(mount->view, folder, path, &entry->attr);
    if (r == 0 && known.has_settled)
        nodes_show(mount->nodes, known.id, &entry->attr);
    return r;
}

static int fill(page *p, fuse_ino_t id, off_t offset) {
    wg_mount *mount = request_mount(p->req);
    wg_autofree char *path = NULL;
    wg_auto(wg_txn) txn;
    request_begin_reading(&txn, p->req);
    if (nodes_path(mount->nodes, id, NULL, &path) < 0)
        return -ENOENT;
    wg_autoptr(snapshot) s = take_unfinished(mount->listings, id);
    if (s && (offset == 0 || offset == LISTING_UNCACHED))
        snapshot_free(wg_take(s));
    int r = s ? 0 : read_snapshot(mount, id, path, &s);
    if (r < 0)
        return r;

    bool is_uncached = offset > AFTER_DOTS && offset % 2;
    add_dots(p, id, offset);
    p->in_gitdir = wg_view_in_gitdir(mount->view, path);
    p->trusts_cache = !mount->exact && wg_view_is_watched(mount->view) && !p->in_gitdir;
    wg_autoclose int folder = wg_disk_open_path(mount->view->host, path, O_PATH | O_DIRECTORY);
    for (size_t i = first_after(s, offset); i < s->count; i++) {
        const char *name = s->texts.data + s->names[i].text;
        if (!has_room(p, name)) {
            keep_unfinished(mount->listings, wg_take(s));
            break;
        }
        struct fuse_entry_param entry = {0};
        r = describe(p, id, folder, path, name, &entry);
        if (r == -ENOENT) /* gone since, or a secret */
            continue;
        if (r < 0) /* its name, at least */
            entry = (struct fuse_entry_param){.attr.st_ino = UINT32_MAX};
        add(p, name, &entry, i + 1 == s->count ? AT_END : s->names[i].cookie + is_uncached);
    }
    return 0;
}

static void list(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, bool plus) {
    page p = {req, plus, workers_scratch(), WG_MIN(size, MOST_WRITTEN)};
    int r = offset == AT_END ? 0 : fill(&p, id, offset);
    if (r < 0)
        request_reply(req, r);
    else
        fuse_reply_buf(req, p.data, p.used);
}

void op_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi) {
    (void)fi;
    list(req, id, size, offset, false);
}

void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi) {
    (void)fi;
    list(req, id, size, offset, true);
}
