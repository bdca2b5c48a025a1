#include "cache_walk.h"

#include <fcntl.h>
#include <unistd.h>

#include "operations.h"
#include "wg/gitindex.h"
#include "wg/pointer.h"

#define MOST_NAMES 65536 /* each takes about 1 KiB of the kernel's memory */
#define LARGEST_INDEX (16 * WG_MIB)
#define LARGEST_FILE ((int64_t)(4 * WG_MIB))
#define ADVICE_STEP ((off_t)(128 * WG_KIB)) /* the kernel reads no more for one piece of advice */

struct cache_walk {
    wg_mount *mount;
    const atomic_bool *stopping;
    int root;
    _Atomic int64_t names_left, bytes_left;
    atomic_bool has_opened;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t stepped;
    wg_map folders;
    const char **order; /* the keys of `folders`, or NULL for one that could not be visited */
    size_t count, taken, working;
    cache_stage stage;
};

typedef struct visit {
    cache_walk *walk;
    const char *path;
    node_id id;
    int fd;
} visit;

static void add_folder(cache_walk *walk, const char *path) {
    pthread_mutex_lock(&walk->lock);
    const char *key = wg_map_put(&walk->folders, path, NULL)->key;
    if (walk->folders.count > walk->count)
        *WG_APPEND(walk->order, walk->count) = key;
    pthread_mutex_unlock(&walk->lock);
}

static int add_tracked(void *data, const wg_index_entry *entry) {
    cache_walk *walk = data;
    const char *last = walk->order[walk->count - 1], *end = entry->path + entry->length;
    for (const char *slash = entry->path; (slash = memchr(slash, '/', (size_t)(end - slash))); slash++) {
        size_t length = (size_t)(slash - entry->path);
        if (strncmp(last, entry->path, length) == 0 && (last[length] == '/' || !last[length]))
            continue;
        wg_autofree char *folder = wg_strndup(entry->path, length);
        add_folder(walk, folder);
    }
    return walk->count >= MOST_NAMES;
}

/* The index only sets the order, so one that cannot be read is done without. */
static void add_index(cache_walk *walk) {
    wg_tree *host = &walk->mount->view->host->tree;
    wg_autofree char *gitdir = wg_pointer_follow(host, ".git");
    wg_auto(wg_buf) bytes = {0};
    int id_size = gitdir ? wg_git_id_size(host, gitdir, NULL) : -ENOENT;
    if (id_size > 0 && wg_git_read(host, gitdir, "index", LARGEST_INDEX, &bytes) == 0)
        wg_index_read(&(wg_index_file){&bytes, (size_t)id_size}, add_tracked, walk, NULL);
}

cache_walk *cache_walk_new(wg_mount *mount, int64_t bytes, const atomic_bool *stopping) {
    cache_walk *walk = wg_alloc(sizeof *walk);
    *walk = (cache_walk){.mount = mount,
                         .stopping = stopping,
                         .root = open(mount->mountpoint, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                         .names_left = MOST_NAMES,
                         .bytes_left = bytes,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .stepped = PTHREAD_COND_INITIALIZER};
    add_folder(walk, "");
    add_index(walk);
    return walk;
}

void cache_walk_free(cache_walk *walk) {
    wg_closep(&walk->root);
    wg_map_clear(&walk->folders);
    free(walk->order);
    free(walk);
}

static int open_file(const visit *v, const char *name) {
    return openat(v->fd, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
}

/* Most of a gitdir is never read, and its busiest names are never cached. */
static int note_name(void *data, const char *name, mode_t type) {
    const visit *v = data;
    wg_autofree char *path = S_ISDIR(type) && !wg_streq(name, ".git") ? wg_path_join(v->path, name) : NULL;
    if (path)
        add_folder(v->walk, path);
    /* Until one open has been declined, the kernel reports the closing of each file that was created. */
    if (S_ISREG(type) && !atomic_exchange(&v->walk->has_opened, true))
        wg_closep(&(int){open_file(v, name)});
    return --v->walk->names_left <= 0 || *v->walk->stopping;
}

/* The advice does not wait for its answer, so a folder's requests are served in a row. */
static int read_file(void *data, const char *name, mode_t type) {
    const visit *v = data;
    cache_walk *walk = v->walk;
    node_state file;
    if (!S_ISREG(type) || !nodes_child(walk->mount->nodes, v->id, name, &file) || file.was_read ||
        file.size == 0 || file.size > WG_MIN(LARGEST_FILE, walk->bytes_left))
        return *walk->stopping;
    int64_t page = getpagesize(), cost = (file.size + page - 1) / page * page;
    if (atomic_fetch_sub(&walk->bytes_left, cost) < cost) { /* another thread was first */
        walk->bytes_left += cost;
        return *walk->stopping;
    }
    wg_autoclose int fd = open_file(v, name);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || st.st_nlink > 1) /* inotify misses a write through another name */
        return *walk->stopping;
    for (off_t at = 0; at < file.size; at += ADVICE_STEP)
        posix_fadvise(fd, at, ADVICE_STEP, POSIX_FADV_WILLNEED);
    return *walk->stopping;
}

static void look_for_ignore_files(const visit *v) {
    static const char *const names[] = {".git", ".gitignore", ".ignore", ".rgignore"};
    for (size_t i = 0; i < WG_COUNT(names); i++)
        fstatat(v->fd, names[i], &(struct stat){0}, AT_SYMLINK_NOFOLLOW);
}

static int skip_name(void *data, const char *name, mode_t type) {
    (void)name, (void)type;
    return *((const visit *)data)->walk->stopping;
}

/* Returns whether the whole stage was done for it. */
static bool visit_folder(cache_walk *walk, const char *path, cache_stage stage) {
    if (stage == CACHE_NAMES && walk->names_left <= 0)
        return false;
    wg_autoclose int fd = wg_open_beneath(walk->root, path, O_RDONLY | O_DIRECTORY);
    node_state folder;
    if (fd < 0 || !nodes_at(walk->mount->nodes, path, &folder))
        return false;
    visit v = {walk, path, folder.id, fd};
    switch (stage) {
    case CACHE_NAMES: /* the listing drops attributes that the next reader will want at once */
        return wg_list_open_folder(fd, note_name, &v) == 0 && fstat(fd, &(struct stat){0}) == 0;
    case CACHE_CONTENT:
        return walk->bytes_left <= 0 || wg_list_open_folder(fd, read_file, &v) >= 0;
    case CACHE_ABSENCES:
        look_for_ignore_files(&v);
        return true;
    default:
        return lseek(fd, LISTING_UNCACHED, SEEK_SET) > 0 && wg_list_open_folder(fd, skip_name, &v) == 0;
    }
}

cache_stage cache_walk_stage(cache_walk *walk) {
    pthread_mutex_lock(&walk->lock);
    cache_stage stage = walk->stage;
    pthread_mutex_unlock(&walk->lock);
    return stage;
}

void cache_walk_step(cache_walk *walk) {
    pthread_mutex_lock(&walk->lock);
    cache_stage stage = walk->stage;
    if (stage < CACHE_STAGES && walk->taken < walk->count) {
        /* Listing a folder drops its own attributes, which its parent's listing then renews. */
        size_t turn = walk->taken++, at = stage == CACHE_ATTRIBUTES ? walk->count - 1 - turn : turn;
        const char *path = walk->order[at];
        walk->working++;
        pthread_mutex_unlock(&walk->lock);
        bool goes_on = path && visit_folder(walk, path, stage);
        pthread_mutex_lock(&walk->lock);
        walk->order[at] = goes_on ? path : NULL;
        if (--walk->working == 0 && walk->taken == walk->count) {
            walk->stage++;
            walk->taken = 0;
        }
        pthread_cond_broadcast(&walk->stepped);
    } else if (walk->working > 0) {
        pthread_cond_wait(&walk->stepped, &walk->lock);
    }
    pthread_mutex_unlock(&walk->lock);
}
