#include "watches.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "host.h"
#include "own_events.h"
#include "submounts.h"
#include "wg/map.h"
#include "wg/path.h"

#define EVENTS_WITHIN (WG_APPEARS | WG_DISAPPEARS | WG_CHANGES | IN_CLOSE_WRITE | IN_EXCL_UNLINK)

struct wg_watches {
    wg_disk *host;
    int fd;
    atomic_bool is_incomplete; /* some folder is not watched */
    atomic_bool is_short;      /* some folder is not even read, for want of descriptors or memory */
    atomic_bool has_unlisted;
    wg_submounts mounts;

    pthread_mutex_t mutex; /* for the rest */
    wg_map folders;        /* watch descriptor -> tree path, or absolute path for a folder outside */
    wg_map listened;       /* the watch descriptor of each folder outside whose content raises events */
    wg_map unlisted;       /* tree path -> negative errno, for each folder whose content is unknown */
    char *notice;          /* why they are incomplete */
};

typedef struct watch_key {
    char text[12];
} watch_key;

static watch_key key_of(int wd) {
    watch_key key;
    snprintf(key.text, sizeof key.text, "%x", (unsigned)wd);
    return key;
}

static void note_unwatched(wg_watches *watches, const char *folder, int code) {
    pthread_mutex_lock(&watches->mutex);
    free(watches->notice);
    watches->notice = code == -ENOSPC ? wg_strdup("inotify's watches are used up, so the mount is slower; "
                                                  "`wgctl doctor` shows how to raise the limit")
                                      : wg_format("cannot watch the folder %s (%s), so the mount is slower",
                                                  *folder ? folder : ".", strerror(-code));
    watches->is_incomplete = true;
    pthread_mutex_unlock(&watches->mutex);
}

wg_watches *wg_watches_new(wg_disk *host) {
    wg_watches *watches = wg_alloc(sizeof *watches);
    watches->host = host;
    watches->folders.free_value = free;
    pthread_mutex_init(&watches->mutex, NULL);
    watches->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watches->fd < 0)
        note_unwatched(watches, "", -ENOSPC);
    wg_submounts_open(&watches->mounts, &host->place);
    if (!watches->mounts.table)
        wg_warn("cannot read /proc/self/mounts, so a new mount within the workspace goes unnoticed: %m");
    return watches;
}

void wg_watches_free(wg_watches *watches) {
    wg_map_clear(&watches->folders);
    wg_map_clear(&watches->listened);
    wg_map_clear(&watches->unlisted);
    wg_submounts_close(&watches->mounts);
    wg_closep(&watches->fd);
    free(watches->notice);
    free(watches);
}

int wg_watches_fd(const wg_watches *watches) {
    return watches->fd;
}

bool wg_watches_are_complete(const wg_watches *watches) {
    return !watches || !watches->is_incomplete;
}

bool wg_watches_are_local(const wg_watches *watches) {
    return watches->mounts.are_local;
}

bool wg_watches_are_short(const wg_watches *watches) {
    return watches->is_short;
}

char *wg_watches_notice(wg_watches *watches) {
    if (!watches)
        return NULL;
    pthread_mutex_lock(&watches->mutex);
    char *notice = watches->notice ? wg_strdup(watches->notice) : NULL;
    pthread_mutex_unlock(&watches->mutex);
    return notice;
}

/* Returns the watch descriptor. */
static int add_watch(wg_watches *watches, const char *name, const char *folder, uint32_t events) {
    if (watches->fd < 0)
        return -ENOSPC;
    int wd = inotify_add_watch(watches->fd, name, events | IN_ONLYDIR | IN_MASK_ADD);
    if (wd < 0)
        return wg_errno();
    pthread_mutex_lock(&watches->mutex);
    wg_map_put(&watches->folders, key_of(wd).text, wg_strdup(folder));
    pthread_mutex_unlock(&watches->mutex);
    return wd;
}

void wg_watches_add(void *data, const char *folder, int fd) {
    wg_watches *watches = data;
    int r = watches ? add_watch(watches, wg_fd_name_of(fd).text, folder, EVENTS_WITHIN) : 0;
    if (r < 0)
        note_unwatched(watches, folder, r);
}

static int refuse_any(void *data, const char *name, mode_t type) {
    (void)data, (void)name, (void)type;
    return -ENOTEMPTY;
}

void wg_watches_add_new(wg_watches *watches, const char *path, int dir, const char *name) {
    if (!watches)
        return;
    wg_autoclose int fd = wg_open_beneath(dir, name, O_RDONLY | O_DIRECTORY);
    if (fd >= 0)
        wg_watches_add(watches, path, fd);
    /* What the host made there before the watch began has raised no event. */
    int r = fd < 0 ? fd : wg_list_open_folder(fd, refuse_any, NULL);
    if (r < 0 && r != -ENOENT)
        note_unwatched(watches, path, r);
}

static bool is_shortage(int code) {
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

static bool can_enter(int dir, const char *path) {
    return faccessat(dir, path, X_OK, AT_EACCESS | AT_EMPTY_PATH) == 0;
}

void wg_watches_note_unlisted(wg_watches *watches, const char *folder, int code) {
    if (!watches || code == -ENOENT)
        return;
    /* Nobody with our rights reaches into a closed folder, and a folder above it tells when it opens. */
    wg_autoclose int fd = wg_host_open(watches->host, folder);
    if (code != -EACCES || (fd >= 0 ? can_enter(fd, "") : fd != -EACCES))
        note_unwatched(watches, folder, code);
    if (is_shortage(code))
        watches->is_short = true;
    pthread_mutex_lock(&watches->mutex);
    *(int *)wg_map_emplace(&watches->unlisted, folder, sizeof code)->value = code;
    watches->has_unlisted = true;
    pthread_mutex_unlock(&watches->mutex);
}

void wg_watches_forget_unlisted(wg_watches *watches, const char *folder) {
    if (!watches || !watches->has_unlisted)
        return;
    pthread_mutex_lock(&watches->mutex);
    for (wg_map_node *node; (node = wg_map_within(wg_map_seek(&watches->unlisted, folder), folder));)
        wg_map_remove(&watches->unlisted, node->key);
    watches->has_unlisted = watches->unlisted.count > 0;
    pthread_mutex_unlock(&watches->mutex);
}

bool wg_watches_have_unlisted(wg_watches *watches, const char *folder) {
    pthread_mutex_lock(&watches->mutex);
    bool has = wg_map_within(wg_map_seek(&watches->unlisted, folder), folder);
    pthread_mutex_unlock(&watches->mutex);
    return has;
}

int wg_watches_check_listed(wg_watches *watches, const char *path) {
    if (!watches || !watches->has_unlisted)
        return 0;
    int r = 0;
    pthread_mutex_lock(&watches->mutex);
    WG_MAP_EACH(node, &watches->unlisted) {
        const char *rest = wg_path_within(path, node->key);
        if ((rest && *rest) || is_shortage(*(const int *)node->value))
            r = *(const int *)node->value;
    }
    pthread_mutex_unlock(&watches->mutex);
    return r;
}

/* `done` has the events that each folder on the way was tried with. `listening` gets the watch descriptor of
 * the one whose content raises events. */
static void add_outside(wg_watches *watches, const char *path, wg_map *done, wg_map *listening) {
    uint32_t events = EVENTS_WITHIN | IN_MOVE_SELF;
    for (char *folder = wg_path_parent(path);;) {
        wg_autofree char *tried = folder;
        uint32_t *earlier = wg_map_emplace(done, tried, sizeof events)->value;
        if ((*earlier & events) == events)
            return;
        *earlier |= events;
        /* Not with realpath(): a symlink may lead to our own mount, which would wait for this very thread. */
        wg_auto(wg_resolved) place = {0};
        int r = wg_tree_resolve(&watches->host->tree, "", tried, &place);
        const char *real = r == 0 && place.outside ? place.path : NULL;
        if (real && can_enter(AT_FDCWD, real) && (r = add_watch(watches, real, tried, events)) >= 0 &&
            events != IN_MOVE_SELF) {
            *(watch_key *)wg_map_emplace(listening, tried, sizeof(watch_key))->value = key_of(r);
            events = IN_MOVE_SELF;
        }
        bool is_out_of_reach = r == -ENOENT || r == -ENOTDIR || r == -ELOOP || r == -ENAMETOOLONG ||
                               (r == -EACCES && (!real || events == IN_MOVE_SELF));
        if (r < 0 && !is_out_of_reach)
            note_unwatched(watches, tried, r);
        if (wg_streq(tried, "/"))
            return;
        folder = wg_path_parent(tried);
    }
}

void wg_watches_add_outside(wg_watches *watches, const wg_strv *paths, wg_strv *begun) {
    wg_auto(wg_map) done = {0}, listening = {0};
    WG_STRV_EACH(path, paths)
        add_outside(watches, path, &done, &listening);
    pthread_mutex_lock(&watches->mutex);
    WG_MAP_EACH(node, &listening)
        if (!wg_map_has(&watches->listened, ((const watch_key *)node->value)->text))
            wg_strv_add(begun, node->key);
    WG_MAP_EACH(node, &listening) /* only now, since two names may lead to one folder */
        wg_map_put(&watches->listened, ((const watch_key *)node->value)->text, NULL);
    pthread_mutex_unlock(&watches->mutex);
}

char *wg_watches_path_of(wg_watches *watches, const struct inotify_event *event) {
    pthread_mutex_lock(&watches->mutex);
    const char *folder = wg_map_get(&watches->folders, key_of(event->wd).text);
    /* A folder hears of its own change twice, but the root and those outside have no parent to tell of it. */
    bool counts = folder && (event->len ? !wg_host_is_staged(event->name)
                                        : *folder == '/' || (!*folder && (event->mask & IN_ATTRIB)));
    char *path = counts ? wg_path_join(folder, event->len ? event->name : "") : NULL;
    if (event->mask & IN_IGNORED) {
        wg_map_remove(&watches->folders, key_of(event->wd).text);
        wg_map_remove(&watches->listened, key_of(event->wd).text);
    }
    pthread_mutex_unlock(&watches->mutex);
    return path;
}

bool wg_watches_poll(wg_watches *watches, bool *has_events) {
    struct pollfd ready[] = {{watches->fd, POLLIN},
                             {watches->mounts.table ? fileno(watches->mounts.table) : -1, POLLPRI}};
    *has_events = poll(ready, WG_COUNT(ready), 0) < 0 || ready[0].revents;
    return ready[1].revents && wg_submounts_changed(&watches->mounts, &watches->host->place);
}

void wg_watches_begin_rescan(wg_watches *watches) {
    pthread_mutex_lock(&watches->mutex);
    free(wg_take(watches->notice));
    pthread_mutex_unlock(&watches->mutex);
    watches->is_short = false;
}

void wg_watches_end_rescan(wg_watches *watches) {
    pthread_mutex_lock(&watches->mutex);
    watches->is_incomplete = watches->notice != NULL;
    pthread_mutex_unlock(&watches->mutex);
}
