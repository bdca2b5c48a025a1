/* An empty blob that is made ahead. Making a file is half of what it costs to hold one, and the daemon
 * has time between an installer's requests. No record names the spare, so a crash loses nothing. */
#include <fcntl.h>
#include <pthread.h>

#include "parts.h"

#define BURST_MS 200 /* a file that follows the last one so soon is taken for one of many */

typedef struct empty_blob {
    wg_blob blob; /* 0 for none */
    int fd;
} empty_blob;

struct wg_preallocated {
    atomic_bool is_due;
    pthread_mutex_t lock; /* for the rest */
    empty_blob ready;
    int64_t burst_ends;
};

void wg_preallocated_init(wg_store *store) {
    store->preallocated = wg_alloc(sizeof *store->preallocated);
    pthread_mutex_init(&store->preallocated->lock, NULL);
}

static empty_blob make(wg_store *store) {
    wg_blob blob = wg_blob_next(store);
    int fd = openat(store->blobs, wg_blob_name_of(blob).text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (empty_blob){fd < 0 ? 0 : blob, wg_sys(fd)};
}

/* Returns a read-write descriptor of a new, empty blob. */
static int take(wg_store *store, wg_blob *blob) {
    struct wg_preallocated *preallocated = store->preallocated;
    int64_t now = wg_now_ms();
    pthread_mutex_lock(&preallocated->lock);
    empty_blob taken = preallocated->ready.blob ? preallocated->ready : make(store);
    preallocated->ready.blob = 0;
    preallocated->is_due = now < preallocated->burst_ends;
    preallocated->burst_ends = now + BURST_MS;
    pthread_mutex_unlock(&preallocated->lock);
    *blob = taken.blob;
    return taken.fd;
}

int wg_blob_make_empty(wg_store *store, const struct stat *st, wg_blob *blob) {
    wg_autoclose int fd = take(store, blob);
    int r = fd < 0 ? fd : wg_blob_set_attributes(st, fd);
    if (r < 0 && fd >= 0)
        wg_blob_delete(store, *blob);
    return r < 0 ? r : wg_take_fd(&fd);
}

void wg_store_preallocate(wg_store *store) {
    struct wg_preallocated *preallocated = store->preallocated;
    if (!preallocated->is_due)
        return;
    pthread_mutex_lock(&preallocated->lock);
    if (atomic_exchange(&preallocated->is_due, false))
        preallocated->ready = make(store);
    pthread_mutex_unlock(&preallocated->lock);
}

void wg_preallocated_free(wg_store *store) {
    empty_blob *unused = &store->preallocated->ready;
    if (unused->blob)
        wg_closep(&unused->fd);
    wg_blob_delete(store, unused->blob);
    free(wg_take(store->preallocated));
}
