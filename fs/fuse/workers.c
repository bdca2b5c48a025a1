/* The threads that serve requests.
 *
 * Waking a thread is most of a round trip. So one worker listens, spins for a moment before it sleeps, and
 * serves what it hears without waking anyone. Others join in when callers compete, or when it is held up. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "workers.h"

#define SPIN_US 200
#define MOST_FAILED_SPINS 8
#define RECENT_CALLS 32
#define STALL_MS 2      /* how long requests may wait while every worker is busy */
#define QUIET_ROUNDS 25 /* without a request, before the stall monitor sleeps too */

/* These are newer than the oldest kernel headers that we build with. */
#define OPCODE_TMPFILE 51
#define OPCODE_STATX 52

typedef struct worker {
    struct workers *all;
    pthread_t thread;
    char *request, *scratch;
} worker;

struct workers {
    wg_mount *mount;
    int device, stop_event;
    int processors;
    atomic_bool stopping, is_monitored;
    atomic_int listening, awake;
    atomic_uint_fast64_t served;
    pthread_t stall_monitor;

    /* The listener's. */
    unsigned failed_spins, spinless_waits;
    uint32_t callers[RECENT_CALLS]; /* threads */
    unsigned calls;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t call, monitor_wakeup;
    int parked, called;
    worker each[MOST_WORKERS];
    size_t count;
};

static _Thread_local worker *current;

char *workers_scratch(void) {
    if (!current->scratch)
        current->scratch = wg_realloc(NULL, MOST_WRITTEN, 1);
    return current->scratch;
}

/* Spinning pays while a caller sends one request after another and has a processor of its own. Each spin that
 * hears nothing doubles the number of waits that go without one. */
static void learn_from_spin(struct workers *all, bool heard) {
    all->failed_spins = heard ? 0 : WG_MIN(all->failed_spins + 1, MOST_FAILED_SPINS);
    all->spinless_waits = (1U << all->failed_spins) >> 2;
}

/* Returns whether the request is from another thread than the last. */
static bool note_caller(struct workers *all, const char *request) {
    uint32_t caller = ((const struct fuse_in_header *)(const void *)request)->pid;
    if (!caller)
        return false;
    bool is_another = caller != all->callers[all->calls % RECENT_CALLS];
    all->callers[++all->calls % RECENT_CALLS] = caller;
    return is_another;
}

/* With more callers than processors, a spin takes time from one of them. */
static bool is_crowded(const struct workers *all) {
    int distinct = 0;
    for (size_t i = 0; i < RECENT_CALLS && distinct <= all->processors; i++) {
        size_t first = 0;
        while (all->callers[first] != all->callers[i])
            first++;
        distinct += first == i && all->callers[i];
    }
    return all->processors == 1 || distinct > all->processors;
}

/* Returns the request's size, or a negative errno once there will be no more. */
static ssize_t receive(worker *w, bool *waited) {
    struct workers *all = w->all;
    *waited = false;
    for (int64_t spin_until = 0; !all->stopping;) {
        ssize_t size = read(all->device, w->request, REQUEST_SIZE);
        if (size >= 0 && spin_until)
            learn_from_spin(all, true);
        if (size >= 0 || (errno != EAGAIN && errno != EINTR && errno != ENOENT))
            return size < 0 ? wg_errno() : size;
        if (!*waited) {
            *waited = true;
            /* The caller is still waking up, so these cost it little now. */
            wg_guard_drop_own_events(all->mount->guard);
            wg_store_preallocate(all->mount->view->store);
            if (all->spinless_waits > 0)
                all->spinless_waits--;
            else if (!is_crowded(all))
                spin_until = wg_now_us() + SPIN_US;
        } else if (!spin_until) {
            poll((struct pollfd[]){{all->device, POLLIN}, {all->stop_event, POLLIN}}, 2, -1);
        } else if (wg_now_us() >= spin_until) {
            spin_until = 0;
            learn_from_spin(all, false);
        }
    }
    return -ESHUTDOWN;
}

static void park(struct workers *all) {
    pthread_mutex_lock(&all->lock);
    all->parked++;
    all->awake--;
    while (!all->called && !all->stopping)
        pthread_cond_wait(&all->call, &all->lock);
    all->called -= all->called > 0;
    all->parked--;
    all->awake++;
    pthread_mutex_unlock(&all->lock);
}

static void wake_stall_monitor(struct workers *all) {
    pthread_mutex_lock(&all->lock);
    all->is_monitored = true;
    pthread_cond_signal(&all->monitor_wakeup);
    pthread_mutex_unlock(&all->lock);
}

static void serve(const worker *w, size_t size) {
    struct fuse_in_header *in = (void *)w->request;
    /* A libfuse 3.18 that was built without statx() leaves that request unanswered, and its caller hangs.
     * Told that there is no such operation, the kernel asks for the attributes instead from then on. */
    if (in->opcode == OPCODE_STATX) {
        struct fuse_out_header out = {.len = sizeof out, .error = -ENOSYS, .unique = in->unique};
        wg_write_all(w->all->device, &out, sizeof out);
        return;
    }
    /* libfuse 3.14 does not know O_TMPFILE. Its request and its reply are those of a create with the name
     * "/". */
    if (in->opcode == OPCODE_TMPFILE &&
        size == sizeof *in + sizeof(struct fuse_create_in) + sizeof NAME_OF_TMPFILE &&
        wg_streq(w->request + size - sizeof NAME_OF_TMPFILE, NAME_OF_TMPFILE))
        in->opcode = FUSE_CREATE;
    fuse_session_process_buf(w->all->mount->session, &(struct fuse_buf){.size = size, .mem = w->request});
}

static void *work(void *data) {
    worker *w = current = data;
    struct workers *all = w->all;
    wg_mount *mount = all->mount;
    if (unshare(CLONE_FS) < 0) /* a umask of its own, to take on the caller's */
        abort();

    while (!all->stopping) {
        int nobody = 0;
        if (!atomic_compare_exchange_strong(&all->listening, &nobody, 1)) {
            park(all);
            continue;
        }
        bool waited;
        ssize_t size = receive(w, &waited);
        if (size < 0) {
            mount->hooks.gone(mount->hooks.data);
            break;
        }
        bool is_another = note_caller(all, w->request);
        all->served++;
        all->listening = 0;
        if (!all->is_monitored)
            wake_stall_monitor(all);
        if (is_another && !waited && all->awake < all->processors - 1)
            workers_hand_over(all);
        serve(w, (size_t)size);
    }
    free(w->scratch);
    return NULL;
}

void workers_hand_over(struct workers *all) {
    if (all->listening)
        return;
    pthread_mutex_lock(&all->lock);
    if (all->parked > 0) {
        all->called = 1;
        pthread_cond_signal(&all->call);
    } else if (all->count < MOST_WORKERS && !all->stopping) {
        worker *w = &all->each[all->count];
        *w = (worker){.all = all, .request = all->mount->requests + all->count * REQUEST_SIZE};
        if (pthread_create(&w->thread, NULL, work, w) == 0) {
            all->count++;
            all->awake++;
        }
    }
    pthread_mutex_unlock(&all->lock);
}

static void *monitor_stalls(void *data) {
    struct workers *all = data;
    for (int quiet = 0; !all->stopping;) {
        uint64_t served = all->served;
        poll(&(struct pollfd){all->stop_event, POLLIN}, 1, STALL_MS);
        if (served == all->served)
            workers_hand_over(all);
        quiet = served == all->served && all->listening ? quiet + 1 : 0;
        if (quiet < QUIET_ROUNDS)
            continue;
        pthread_mutex_lock(&all->lock);
        all->is_monitored = false;
        while (!all->is_monitored && served == all->served && !all->stopping)
            pthread_cond_wait(&all->monitor_wakeup, &all->lock);
        all->is_monitored = true;
        pthread_mutex_unlock(&all->lock);
    }
    return NULL;
}

int workers_start(wg_mount *mount) {
    struct workers *all = wg_alloc(sizeof *all);
    all->mount = mount;
    all->device = fuse_session_fd(mount->session);
    all->processors = wg_processors();
    all->is_monitored = true;
    pthread_mutex_init(&all->lock, NULL);
    pthread_cond_init(&all->call, NULL);
    pthread_cond_init(&all->monitor_wakeup, NULL);
    all->stop_event = eventfd(0, EFD_CLOEXEC);
    int r = all->stop_event < 0 || fcntl(all->device, F_SETFL, O_NONBLOCK) < 0 ? wg_errno() : 0;
    mount->workers = all;
    if (r < 0 || (r = -pthread_create(&all->stall_monitor, NULL, monitor_stalls, all)) < 0) {
        wg_closep(&all->stop_event);
        free(wg_take(mount->workers));
        return r;
    }
    workers_hand_over(all);
    return 0;
}

bool workers_are_stopping(const struct workers *all) {
    return all->stopping;
}

void workers_stop(struct workers *all) {
    pthread_mutex_lock(&all->lock);
    all->stopping = true;
    pthread_cond_broadcast(&all->call);
    pthread_cond_signal(&all->monitor_wakeup);
    size_t count = all->count;
    pthread_mutex_unlock(&all->lock);
    eventfd_write(all->stop_event, 1);
    pthread_join(all->stall_monitor, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_join(all->each[i].thread, NULL);
    wg_closep(&all->stop_event);
    free(all);
}
