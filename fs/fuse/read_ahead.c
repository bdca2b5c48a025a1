#include "read_ahead.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "state/watches.h"

#define WALKERS 4
#define MEMORY_SHARE 16   /* of what the machine has to spare */
#define MISSING_US 5000   /* how long a miss counts as a reader at work */
#define SETTLING_US 50000 /* and how long after that it may still have use for the daemon */
#define FIRST_PAUSE_US 10000
#define LONGEST_PAUSE_US 1000000

typedef struct walker {
    struct read_ahead *ahead;
    pthread_t thread;
    atomic_int id; /* as requests give it */
} walker;

struct read_ahead {
    wg_mount *mount;
    bool is_started;
    cache_walk *walk;
    walker each[WALKERS]; /* the first starts and ends the others */
    atomic_bool stopping;
    _Atomic int64_t missed_until;

    pthread_mutex_t lock;
    pthread_cond_t changed;
};

bool read_ahead_is_caller(const struct read_ahead *ahead, pid_t caller) {
    for (size_t i = 0; caller && i < WALKERS; i++)
        if (ahead->each[i].id == caller)
            return true;
    return false;
}

static void wake(struct read_ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
}

void read_ahead_note_lookup(fuse_req_t req) {
    struct read_ahead *ahead = request_mount(req)->read_ahead;
    if (!ahead->each[0].id || read_ahead_is_caller(ahead, fuse_req_ctx(req)->pid))
        return;
    int64_t now = wg_now_us();
    if (atomic_exchange(&ahead->missed_until, now + MISSING_US) <= now)
        wake(ahead);
}

static bool is_missed(const struct read_ahead *ahead, cache_stage stage) {
    return stage == CACHE_NAMES && wg_now_us() < ahead->missed_until;
}

static void pause_until_missed(struct read_ahead *ahead, cache_stage stage, int64_t microseconds) {
    int64_t until = wg_now_us() + microseconds;
    pthread_mutex_lock(&ahead->lock);
    if (!ahead->stopping && !is_missed(ahead, stage))
        pthread_cond_clockwait(&ahead->changed, &ahead->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until / 1000000, until % 1000000 * 1000});
    pthread_mutex_unlock(&ahead->lock);
}

/* The number that follows `label` and as many more `fields` in a file of /proc, or -1. */
static int64_t read_number(const char *file, const char *label, int fields) {
    wg_auto(wg_buf) text = {0};
    const char *at =
        wg_read_file(AT_FDCWD, file, 64 * WG_KIB, &text) == 0 ? strstr(wg_buf_str(&text), label) : NULL;
    for (at = at ? at + strlen(label) : NULL; at && fields > 0; fields--)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : -1;
}

/* This thread and the worker that serves it are two of those that want a processor. */
static bool is_machine_busy(long processors) {
    int64_t runnable = read_number("/proc/loadavg", "", 3);
    return runnable < 0 || runnable > WG_MAX(processors, 2);
}

static int64_t byte_budget(const wg_mount *mount) {
    int64_t spare = read_number("/proc/meminfo", "MemAvailable:", 0) * (int64_t)WG_KIB;
    return WG_MIN(mount->view->settings->read_ahead_bytes, spare / MEMORY_SHARE);
}

static cache_stage stage_left(const struct read_ahead *ahead) {
    return ahead->stopping ? CACHE_STAGES : cache_walk_stage(ahead->walk);
}

static void *help(void *data) {
    walker *self = data;
    struct read_ahead *ahead = self->ahead;
    self->id = gettid();
    while (stage_left(ahead) == CACHE_NAMES) {
        if (is_missed(ahead, CACHE_NAMES))
            cache_walk_step(ahead->walk);
        else
            pause_until_missed(ahead, CACHE_NAMES, LONGEST_PAUSE_US);
    }
    self->id = 0; /* a process may get it next */
    return NULL;
}

static size_t start_helpers(struct read_ahead *ahead, size_t count) {
    while (count < WALKERS &&
           pthread_create(&ahead->each[count].thread, NULL, help, &ahead->each[count]) == 0)
        count++;
    return count;
}

static void *lead(void *data) {
    struct read_ahead *ahead = data;
    prctl(PR_SET_NAME, "wg-read-ahead");
    ahead->each[0].id = gettid();
    ahead->walk = cache_walk_new(ahead->mount, byte_budget(ahead->mount), &ahead->stopping);
    cache_walk_step(ahead->walk); /* every command begins at the root */
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    size_t count = 1;
    int64_t pause = FIRST_PAUSE_US;
    for (cache_stage stage; (stage = stage_left(ahead)) < CACHE_STAGES;) {
        bool is_wanted = is_missed(ahead, stage);
        if (is_wanted)
            count = start_helpers(ahead, count);
        bool is_reader_near = wg_now_us() < ahead->missed_until + SETTLING_US;
        if (is_wanted || (!is_reader_near && !is_machine_busy(processors))) {
            cache_walk_step(ahead->walk);
            pause = FIRST_PAUSE_US;
        } else {
            pause_until_missed(ahead, stage, pause);
            pause = WG_MIN(2 * pause, LONGEST_PAUSE_US);
        }
    }
    ahead->stopping = true;
    wake(ahead);
    while (--count > 0)
        pthread_join(ahead->each[count].thread, NULL);
    cache_walk_free(ahead->walk);
    ahead->each[0].id = 0;
    return NULL;
}

struct read_ahead *read_ahead_new(wg_mount *mount) {
    struct read_ahead *ahead = wg_alloc(sizeof *ahead);
    ahead->mount = mount;
    for (size_t i = 0; i < WALKERS; i++)
        ahead->each[i].ahead = ahead;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    return ahead;
}

void read_ahead_start(struct read_ahead *ahead) {
    const wg_mount *mount = ahead->mount;
    /* What is read ahead stays until inotify tells of a change. */
    if (ahead->is_started || mount->exact || !wg_view_is_watched(mount->view) ||
        !wg_watches_are_local(mount->view->watches) || mount->view->settings->read_ahead_bytes == 0)
        return;
    ahead->stopping = false;
    ahead->is_started = pthread_create(&ahead->each[0].thread, NULL, lead, ahead) == 0;
}

void read_ahead_stop(struct read_ahead *ahead) {
    if (!ahead->is_started)
        return;
    ahead->stopping = true;
    wake(ahead);
    pthread_join(ahead->each[0].thread, NULL);
    ahead->is_started = false;
}

void read_ahead_free(struct read_ahead *ahead) {
    free(ahead);
}
