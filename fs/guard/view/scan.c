#include "scan.h"

#include <pthread.h>
#include <unistd.h>

#include "state/host.h"
#include "state/watches.h"

#define MOST_HELPERS 3
#define PROGRESS_STEP 65536

struct wg_scan {
    wg_view *view;
    wg_disk watching; /* a copy of the disk, so that this walk alone adds watches */
    bool is_first;
    void (*progress)(size_t files);
    pthread_t helpers[MOST_HELPERS];
    int helper_count;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    wg_strv waiting; /* folders */
    size_t listing;  /* how many are being listed, and may add more */
    size_t files;
    wg_map found;
};

/* One thread's place. */
typedef struct walker {
    wg_scan *scan;
    wg_buf path;
    size_t folder_length, files;
    wg_model_cursor cursor;
} walker;

static void remove_leftover(const wg_view *view, const char *path) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(view->host, path, &name);
    unlinkat(dir, name, 0);
}

static int visit(void *data, const char *name, mode_t type) {
    walker *w = data;
    wg_scan *s = w->scan;
    wg_buf_resize(&w->path, w->folder_length);
    wg_buf_puts(&w->path, name);
    const char *path = w->path.data;
    w->files++;
    if (wg_host_is_staged(name)) {
        if (s->is_first) /* a crash left it; later on it may be an approval's */
            remove_leftover(s->view, path);
        return 0;
    }
    if (s->is_first && S_ISLNK(type) && wg_host_is_our_lock(s->view->host, path)) {
        remove_leftover(s->view, path);
        return 0;
    }
    /* What has a secret's name may be a trust source too. */
    bool matters = wg_model_may_be_trust_source(s->view->policy, &w->cursor, path, type);
    if (!matters && !S_ISDIR(type))
        return 0;
    pthread_mutex_lock(&s->lock);
    if (matters)
        *(mode_t *)wg_map_emplace(&s->found, path, sizeof type)->value = type;
    if (S_ISDIR(type)) {
        wg_strv_add(&s->waiting, path);
        pthread_cond_signal(&s->changed);
    }
    pthread_mutex_unlock(&s->lock);
    return 0;
}

/* Returns NULL once all have been listed. */
static char *take_folder(wg_scan *s) {
    pthread_mutex_lock(&s->lock);
    while (s->waiting.count == 0 && s->listing > 0)
        pthread_cond_wait(&s->changed, &s->lock);
    char *folder = NULL;
    if (s->waiting.count > 0) {
        s->waiting.count--;
        folder = wg_take(s->waiting.items[s->waiting.count]);
        s->listing++;
    }
    pthread_mutex_unlock(&s->lock);
    return folder;
}

static void count_folder(wg_scan *s, size_t files) {
    pthread_mutex_lock(&s->lock);
    if (s->progress && (s->files + files) / PROGRESS_STEP > s->files / PROGRESS_STEP)
        s->progress(s->files + files);
    s->files += files;
    if (--s->listing == 0 && s->waiting.count == 0)
        pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
}

static void *walk(void *data) {
    wg_scan *s = data;
    walker w = {s};
    for (char *folder; (folder = take_folder(s)); free(folder)) {
        wg_buf_resize(&w.path, 0);
        wg_buf_puts(&w.path, folder);
        wg_buf_puts(&w.path, *folder ? "/" : "");
        w.folder_length = w.path.len;
        w.files = 0;
        int r = s->watching.tree.list(&s->watching.tree, folder, visit, &w);
        if (r < 0)
            wg_watches_note_unlisted(s->view->watches, folder, r);
        count_folder(s, w.files);
    }
    wg_buf_clear(&w.path);
    wg_buf_clear(&w.cursor.folder);
    return NULL;
}

wg_scan *wg_scan_begin(wg_view *view, const char *path, bool is_first, void (*progress)(size_t)) {
    wg_scan *s = wg_alloc(sizeof *s);
    *s = (wg_scan){.view = view,
                   .watching = *view->host,
                   .is_first = is_first,
                   .progress = progress,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    s->watching.listing = view->watches ? wg_watches_add : NULL;
    s->watching.data = view->watches;
    wg_watches_forget_unlisted(view->watches, path);
    wg_strv_add(&s->waiting, path);
    if (!*path && view->host->place.external_gitdir)
        wg_strv_add(&s->waiting, WG_EXTERNAL_GITDIR);

    int wanted = is_first ? WG_MIN(wg_processors() - 1, MOST_HELPERS) : 0;
    while (s->helper_count < wanted && pthread_create(&s->helpers[s->helper_count], NULL, walk, s) == 0)
        s->helper_count++;
    return s;
}

wg_map wg_scan_finish(wg_scan *scan) {
    wg_autofree wg_scan *s = scan;
    walk(s);
    for (int i = 0; i < s->helper_count; i++)
        pthread_join(s->helpers[i], NULL);
    wg_strv_clear(&s->waiting);
    return s->found;
}
