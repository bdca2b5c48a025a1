#include "events.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event_queue.h"
#include "events_answers.h"
#include "notifier.h"

#define REST_US 10000 /* between batches, so that a file which is written in pieces costs few events */
#define PAUSE_MS 2000

struct events {
    wg_mount *mount;
    answers answers;
    pthread_t thread;
    bool is_started;
    atomic_bool stopping;
    _Atomic int64_t paused_until;
    pthread_mutex_t working; /* held with the mount open; taken before all other locks */
};

/* One batch's way into the mount. */
typedef struct repeater {
    wg_mount *mount;
    int root;
} repeater;

/* A call that strayed from our mount would change real files, so it crosses neither a symlink nor a mount. */
static int open_within(const repeater *r, const char *path, int flags) {
    struct open_how how = {.flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return wg_sys((int)syscall(SYS_openat2, r->root, *path ? path : ".", &how, sizeof how));
}

static int open_parent(const repeater *r, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    return open_within(r, parent, O_PATH | O_DIRECTORY);
}

/* Something else may be at the mountpoint by now. It is ours if we are asked to answer for it. */
static int open_own_mount(wg_mount *mount) {
    struct statfs disk;
    unsigned before = mount->answers->statfs_count;
    wg_autoclose int root = open(mount->mountpoint, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return root >= 0 && fstatfs(root, &disk) == 0 && mount->answers->statfs_count != before
               ? wg_take_fd(&root)
               : -1;
}

static void begin_looking(wg_txn *txn, const wg_mount *mount) {
    wg_txn_begin(txn, mount->guard, &(wg_actor){geteuid(), getegid(), getpid()}, WG_SHARED, false);
}

static mode_t type_now(const repeater *r, const char *path) {
    struct stat st;
    wg_auto(wg_txn) txn;
    begin_looking(&txn, r->mount);
    return wg_view_stat(r->mount->view, path, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

/* Setting the mtime alone raises IN_MODIFY, and both times IN_ATTRIB. */
static void repeat_change(const repeater *r, const char *path, bool of_content) {
    struct stat st;
    wg_autoclose int fd = open_within(r, path, O_PATH);
    if (fd < 0 || fstat(fd, &st) < 0)
        return;
    of_content = of_content && S_ISREG(st.st_mode);
    struct timespec times[] = {{.tv_nsec = of_content ? UTIME_OMIT : UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    if (utimensat(AT_FDCWD, wg_fd_name_of(fd).text, times, 0) < 0) /* only its owner may set one time */
        utimensat(AT_FDCWD, wg_fd_name_of(fd).text, NULL, 0);
    /* This raises IN_CLOSE_WRITE. Meanwhile the file cannot be run, so programs go without. */
    int writer = of_content && !(st.st_mode & 0111) ? open(wg_fd_name_of(fd).text, O_WRONLY | O_CLOEXEC) : -1;
    if (writer >= 0)
        close(writer);
}

/* A name that someone has looked up since is theirs to keep, and only counts as changed. */
static void repeat_creation(const repeater *r, const char *path) {
    mode_t type = type_now(r, path);
    wg_autoclose int dir = type && *path ? open_parent(r, path) : -1;
    if (dir < 0)
        return;
    const char *name = wg_path_name(path);
    past_name absent = {path, .keeps = KEEP_ANY};
    answers_set(r->mount->answers, &absent, 1);
    int made = S_ISDIR(type)   ? mkdirat(dir, name, 0)
               : S_ISLNK(type) ? symlinkat(".", dir, name)
                               : mknodat(dir, name, type, 0);
    answers_set(r->mount->answers, NULL, 0);
    if (made < 0 || S_ISREG(type))
        repeat_change(r, path, true);
}

/* Someone may have looked since, and then the kernel would not ask what was there. */
static void expire(const repeater *r, const char *path) {
    node_state state;
    nodes_at(r->mount->nodes, path, &state);
    if (!state.parent || S_ISDIR(state.mode))
        return;
    notifier_forget_name(r->mount->notifier, state.parent, wg_path_name(path));
    notifier_flush(r->mount->notifier);
}

static void repeat_removal(const repeater *r, const char *path, node_id former, bool was_folder) {
    node_state state;
    bool has_former = nodes_state(r->mount->nodes, former, &state) && !state.parent;
    wg_autoclose int dir = has_former || !type_now(r, path) ? open_parent(r, path) : -1;
    if (dir >= 0)
        expire(r, path);
    past_name present = {path, former, .type = was_folder ? S_IFDIR : S_IFREG};
    answers_set(r->mount->answers, &present, 1);
    if (dir >= 0)
        unlinkat(dir, wg_path_name(path), was_folder ? AT_REMOVEDIR : 0);
    answers_set(r->mount->answers, NULL, 0);
    repeat_creation(r, path);
}

static void repeat_rename(const repeater *r, const event *e) {
    wg_autoclose int from = open_parent(r, e->from), to = open_parent(r, e->path);
    expire(r, e->from);
    past_name names[] = {{e->from, .now_at = e->path}, {e->path, e->former, .keeps = KEEP_NONE}};
    answers_set(r->mount->answers, names, WG_COUNT(names));
    bool is_done =
        from >= 0 && to >= 0 && renameat(from, wg_path_name(e->from), to, wg_path_name(e->path)) == 0;
    answers_set(r->mount->answers, NULL, 0);
    if (!is_done) {
        repeat_removal(r, e->from, 0, e->was_folder);
        repeat_removal(r, e->path, e->former, e->was_folder);
        return;
    }
    repeat_creation(r, e->from);
    if (e->former) /* its node may have taken the new file for its own, and then has heard nothing yet */
        repeat_change(r, e->path, true);
}

static void repeat(const repeater *r, const event *e) {
    if (e->kind == EVENT_CREATED)
        repeat_creation(r, e->path);
    else if (e->kind == EVENT_REMOVED)
        repeat_removal(r, e->path, e->former, e->was_folder);
    else if (e->kind == EVENT_RENAMED)
        repeat_rename(r, e);
    else
        repeat_change(r, e->path, e->kind == EVENT_MODIFIED);
}

static bool must_rest(const struct events *events) {
    return events->stopping || wg_now_ms() < events->paused_until;
}

/* Returns how many it is done with. */
static size_t repeat_some(struct events *events, const event *each, size_t count) {
    wg_mount *mount = events->mount;
    /* Whoever hears an event must find the change: it has to be taken in whole, and the caches dropped. */
    wg_guard_catch_up(mount->guard);
    wg_txn txn;
    begin_looking(&txn, mount);
    wg_txn_clear(&txn);
    notifier_flush(mount->notifier);

    size_t done = 0;
    pthread_mutex_lock(&events->working);
    if (!must_rest(events)) {
        wg_autoclose int root = open_own_mount(mount);
        for (; done < count && !must_rest(events); done++)
            if (root >= 0)
                repeat(&(repeater){mount, root}, &each[done]);
    }
    pthread_mutex_unlock(&events->working);
    return done;
}

static void *work(void *data) {
    struct events *events = data;
    events->answers.thread = gettid();
    for (event_batch batch; event_queue_take(events->mount->event_queue, &batch); event_batch_clear(&batch))
        for (size_t done = 0; done < batch.count && !events->stopping; usleep(REST_US))
            done += repeat_some(events, batch.each + done, batch.count - done);
    events->answers.thread = 0; /* a process may get its ID */
    return NULL;
}

struct events *events_new(wg_mount *mount) {
    struct events *events = wg_alloc(sizeof *events);
    events->mount = mount;
    mount->event_queue = event_queue_new();
    mount->answers = &events->answers;
    pthread_mutex_init(&events->answers.lock, NULL);
    pthread_mutex_init(&events->working, NULL);
    return events;
}

int events_start(struct events *events) {
    int r = -pthread_create(&events->thread, NULL, work, events);
    events->is_started = r == 0;
    return r;
}

void events_pause(struct events *events) {
    events->paused_until = INT64_MAX; /* the event in hand may take longer than the pause */
    pthread_mutex_lock(&events->working);
    events->paused_until = wg_now_ms() + PAUSE_MS;
    pthread_mutex_unlock(&events->working);
}

void events_stop(struct events *events) {
    events->stopping = true;
    event_queue_close(events->mount->event_queue);
    if (events->is_started)
        pthread_join(events->thread, NULL);
}

void events_free(struct events *events) {
    event_queue_free(events->mount->event_queue);
    free(events);
}
