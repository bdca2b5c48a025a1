/* A run's life, and writing its journal. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "run.h"
#include "wg/path.h"

#define MOST_CACHES 1000
#define BATCH (32 * WG_KIB)
#define SYNC_ONE_BY_ONE 64 /* more backups than this are cheaper to sync with their whole disk */

wg_run *wg_run_new(wg_recorder *recorder, const wg_actor *starter, const char *command, wg_run_kind kind,
                   const char *writer) {
    wg_run *run = wg_alloc(sizeof(wg_run));
    run->recorder = recorder;
    run->start = wg_record_clock(CLOCK_REALTIME);
    wg_touched_key key = wg_touched_key_of(&recorder->salt, &run->start, sizeof run->start);
    snprintf(run->id, sizeof run->id, "%08x", (unsigned)key.words[1]);
    run->name = wg_run_name_of(run->start, run->id);
    run->command = wg_strndup(command ? command : "", WG_KIB);
    run->starter = starter ? *starter : (wg_actor){.uid = geteuid(), .gid = getegid()};
    run->starter.run = run->id;
    run->kind = kind;
    snprintf(run->writer, sizeof run->writer, "%s", writer ? writer : "");
    run->ended = kind == WG_RUN_PUBLISH;
    run->folder = run->journal = -1;
    run->users = 1;
    pthread_mutex_init(&run->lock, NULL);
    pthread_mutex_init(&run->eviction.lock, NULL);
    wg_touched_init(&run->paths);
    wg_touched_init(&run->inodes);

    run->older = recorder->newest;
    while (!atomic_compare_exchange_weak(&recorder->newest, &run->older, run))
        ;
    return run;
}

wg_run *wg_run_find(wg_recorder *recorder, const char *id) {
    for (wg_run *run = NULL; (run = wg_run_next(recorder, run));)
        if (id && wg_streq(id, run->id))
            return run;
    return NULL;
}

static int start_journal(wg_run *run) {
    wg_budget *budget = &run->recorder->budget;
    if (run->journal >= 0)
        return 0;
    if (run->folder < 0)
        run->folder = wg_budget_pin(budget, run->name.text, true);
    if (run->folder < 0)
        return run->folder;

    wg_auto(wg_buf) header = {0};
    int64_t writer = *run->writer ? 1 + strtoll(run->writer, NULL, 16) : 0;
    wg_record_format(&header, &(wg_record){WG_RECORD_RUN, run->command,
                                           .numbers = {WG_JOURNAL_VERSION, run->start, run->starter.uid,
                                                       run->kind, writer}});
    wg_autoclose int fd =
        openat(run->folder, WG_JOURNAL, O_WRONLY | O_APPEND | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? wg_errno() : wg_write_all(fd, header.data, header.len);
    if (r < 0)
        return r;
    flock(fd, LOCK_EX); /* tells a reader in another process that the run goes on */
    run->journal = wg_take_fd(&fd);
    run->journal_size = (int64_t)header.len;
    return 0;
}

int wg_run_folder(wg_run *run) {
    pthread_mutex_lock(&run->lock);
    int r = start_journal(run);
    pthread_mutex_unlock(&run->lock);
    return r < 0 ? r : run->folder;
}

/* What a full disk refuses waits for the next try. Returns how much was written. */
static int64_t write_waiting(wg_run *run) {
    int64_t length = (int64_t)run->waiting.len;
    if (length == 0)
        return 0;
    int r = start_journal(run);
    /* Half a record from the last try would swallow the next one. */
    if (r == 0 && run->failure)
        r = wg_sys(ftruncate(run->journal, run->journal_size));
    if (r == 0)
        r = wg_write_all(run->journal, run->waiting.data, run->waiting.len);
    if (r < 0 && !run->failure)
        wg_warn("cannot write the undo journal of run %s: %s", run->id, strerror(-r));
    run->failure = r;
    if (r < 0)
        return r;
    run->journal_size += length;
    run->waiting_files = 0;
    wg_buf_resize(&run->waiting, 0);
    return length;
}

/* Charging may remove old runs, which takes too long for the lock. */
static int unlock_and_charge(wg_run *run, int64_t written) {
    pthread_mutex_unlock(&run->lock);
    if (written > 0)
        wg_budget_charge(&run->recorder->budget, run->name.text, written, true);
    return (int)WG_MIN(written, 0);
}

/* The records that come with a backup are bounded by its budget. An agent can cause the others at will. */
static bool has_room(wg_run *run, wg_record_type type) {
    int64_t limit = WG_MAX(run->recorder->budget.limit / 4, (int64_t)WG_MIB);
    bool optional = type == WG_RECORD_NEW || type == WG_RECORD_RENAMED || type == WG_RECORD_NOT_KEPT ||
                    type == WG_RECORD_HELD || type == WG_RECORD_SHARED || type == WG_RECORD_CACHE ||
                    type == WG_RECORD_PACKED;
    if (!optional || run->journal_size + (int64_t)run->waiting.len < limit)
        return true;
    if (!run->overflowed)
        wg_record_format(&run->waiting, &(wg_record){.type = WG_RECORD_OVERFLOW});
    run->overflowed = true;
    return false;
}

void wg_run_record(wg_run *run, const wg_record *record, bool now) {
    if (run->recorder->budget.limit == 0)
        return;
    pthread_mutex_lock(&run->lock);
    if (has_room(run, record->type) || (record->type == WG_RECORD_NOT_KEPT && now))
        wg_record_format(&run->waiting, record);
    run->waiting_files += record->type == WG_RECORD_KEPT || record->type == WG_RECORD_MOVED;
    unlock_and_charge(run, now || run->waiting.len >= BATCH ? write_waiting(run) : 0);
}

int wg_run_write_out(wg_run *run) {
    pthread_mutex_lock(&run->lock);
    return unlock_and_charge(run, run->waiting_files > 0 ? write_waiting(run) : 0);
}

/* The outermost part of the path that the policy leaves out. */
static char *cache_of(const wg_policy *policy, const char *path) {
    for (const char *end = path;; end++) {
        end = strchrnul(end, '/');
        wg_autofree char *folder = wg_strndup(path, (size_t)(end - path));
        if (!*end || !wg_policy_wants_undo(policy, folder))
            return wg_take(folder);
    }
}

void wg_run_count_in_cache(wg_run *run, const char *path) {
    pthread_mutex_lock(&run->lock);
    if (!run->last_cache || !wg_path_within(path, run->last_cache->key)) {
        wg_autofree char *cache = cache_of(run->recorder->policy, path);
        bool fits = run->caches.count < MOST_CACHES || wg_map_has(&run->caches, cache);
        run->last_cache = fits ? wg_map_emplace(&run->caches, cache, sizeof(int64_t)) : NULL;
    }
    if (run->last_cache)
        ++*(int64_t *)run->last_cache->value;
    pthread_mutex_unlock(&run->lock);
}

static void record_caches(wg_run *run) {
    WG_MAP_EACH(node, &run->caches) {
        int64_t *count = node->value;
        if (*count > 0 && has_room(run, WG_RECORD_CACHE))
            wg_record_format(&run->waiting, &(wg_record){WG_RECORD_CACHE, node->key, .numbers = {*count}});
        *count = 0;
    }
}

/* Whatever has a later ctime than the last of these records was changed by someone else. */
static void record_time(wg_run *run, bool closing) {
    bool was_busy = atomic_exchange(&run->busy, false);
    record_caches(run);
    if ((!was_busy && !closing) || (run->journal < 0 && run->waiting.len == 0))
        return;
    int64_t tick = wg_record_clock(CLOCK_REALTIME_COARSE);
    if (was_busy)
        run->last_time = wg_record_clock(CLOCK_REALTIME);
    wg_record_format(&run->waiting,
                     &(wg_record){WG_RECORD_TIME, .numbers = {run->last_time, tick, run->left_out, closing}});
}

static int sync_backups(int folder, int64_t first, int64_t last) {
    if (last - first >= SYNC_ONE_BY_ONE)
        return wg_sys(syncfs(folder));
    for (int64_t backup = first; backup <= last; backup++) {
        wg_autoclose int fd = wg_open_beneath(folder, wg_backup_name_of(backup).text, O_RDONLY | O_NONBLOCK);
        if (fd == -EACCES)
            return wg_sys(syncfs(folder));
        int r = fd < 0 ? fd : wg_sys(fdatasync(fd));
        /* Not every number is used, and a symlink or a FIFO has no data. */
        if (r < 0 && r != -ENOENT && r != -ELOOP && r != -EINVAL)
            return r;
    }
    return wg_sys(fsync(folder));
}

/* Only backups are worth a wait: with none since the last time, this does nothing. */
static int sync_run(wg_run *run) {
    pthread_mutex_lock(&run->lock);
    int64_t done = run->synced_backups, backups = run->journal >= 0 ? run->backups : 0;
    pthread_mutex_unlock(&run->lock);
    if (backups <= done)
        return 0;
    int r = sync_backups(run->folder, done + 1, backups);
    if (r == 0 && (fdatasync(run->journal) < 0 || (done == 0 && fsync(run->recorder->budget.folder) < 0)))
        r = wg_errno();
    pthread_mutex_lock(&run->lock);
    run->synced_backups = r == 0 ? WG_MAX(run->synced_backups, backups) : run->synced_backups;
    pthread_mutex_unlock(&run->lock);
    return r;
}

int wg_run_flush(wg_run *run, bool durable) {
    if (!wg_run_enter(run))
        return 0;
    pthread_mutex_lock(&run->lock);
    record_time(run, false);
    int r = unlock_and_charge(run, write_waiting(run));
    if (r == 0 && durable)
        r = sync_run(run);
    wg_run_leave(run);
    return r;
}

int64_t wg_run_not_kept(wg_run *run) {
    pthread_mutex_lock(&run->lock);
    int64_t count = run->not_kept + run->waiting_files;
    pthread_mutex_unlock(&run->lock);
    return count;
}

/* Files get their ctime from a clock that lags by up to a tick. Once nobody reports the host's edits, the
 * next of them must look later than the run. */
static void await_tick(int64_t time) {
    for (int tries = 0; tries < 50 && wg_record_clock(CLOCK_REALTIME_COARSE) <= time; tries++)
        usleep(500);
}

static void finish(wg_run *run) {
    wg_budget *budget = &run->recorder->budget;
    record_time(run, true);
    int64_t written = write_waiting(run);
    if (written > 0)
        wg_budget_charge(budget, run->name.text, written, true);
    if (run->folder >= 0)
        wg_budget_unpin(budget, run->name.text);
    /* An undo that had no room for its journal has kept nothing. With this file, it would pass for an agent's
     * run whose journal is lost. */
    if (run->folder >= 0 && run->journal < 0 && run->kind == WG_RUN_UNDO)
        unlinkat(run->folder, WG_SIZE_FILE, 0);
    wg_closep(&run->journal);
    wg_closep(&run->folder);
    wg_buf_clear(&run->waiting);
    wg_map_clear(&run->caches);
    wg_map_clear(&run->eviction.candidates);
    wg_map_clear(&run->eviction.old_files);
    wg_worktree_freep(&run->eviction.worktree);
    wg_touched_empty(&run->paths);
    wg_touched_empty(&run->inodes);
    await_tick(run->last_time);
    run->closed = true;
}

bool wg_run_enter(wg_run *run) {
    for (unsigned users = run->users; users > 0;)
        if (atomic_compare_exchange_weak(&run->users, &users, users + 1))
            return true;
    /* Whoever finds it closed may read its journal, so that must be finished. */
    pthread_mutex_lock(&run->lock);
    pthread_mutex_unlock(&run->lock);
    return false;
}

void wg_run_leave(wg_run *run) {
    for (unsigned users = run->users; users > 1;)
        if (atomic_compare_exchange_weak(&run->users, &users, users - 1))
            return;
    pthread_mutex_lock(&run->lock);
    if (--run->users == 0)
        finish(run);
    pthread_mutex_unlock(&run->lock);
}

void wg_run_close(wg_run *run) {
    if (!atomic_exchange(&run->closing, true))
        wg_run_leave(run);
}

void wg_run_free(wg_run *run) {
    wg_run_close(run);
    free(run->command);
    free(run);
}
