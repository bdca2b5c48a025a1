#include "replay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "wg/io.h"
#include "wg/path.h"

#define JOURNAL_LIMIT (2048 * WG_MIB)

typedef struct reader {
    wg_undo_log *log;
    const wg_file_state **firsts; /* by the number of a backup: the first state that was recorded with it */
    size_t first_count, most_backups;
} reader;

wg_file_identity wg_file_identity_of(const wg_file_state *state) {
    wg_file_identity name;
    snprintf(name.text, sizeof name.text, "%" PRId64 ":%" PRId64, state->inode, state->born);
    return name;
}

static void free_entry(void *value) {
    wg_undo_entry *entry = value;
    free(entry->found_at);
    free(entry->working);
    free(entry->packed);
}

static void free_takeover(void *value) {
    free(((wg_undo_takeover *)value)->turns);
}

wg_undo_entry *wg_undo_log_entry(wg_undo_log *log, const char *path) {
    return wg_map_emplace(&log->entries, path, sizeof(wg_undo_entry))->value;
}

wg_undo_entry *wg_undo_log_touched(const wg_undo_log *log, const char *path) {
    wg_undo_entry *entry = wg_map_get(&log->entries, path);
    return entry && entry->before != WG_BEFORE_UNTOUCHED ? entry : NULL;
}

static wg_file_state *copy_state(const wg_file_state *state) {
    return memcpy(wg_alloc(sizeof *state), state, sizeof *state);
}

/* By the time a file's second name is touched, the run may have changed it through the first. */
static void take_state(reader *in, const wg_file_state *state, wg_file_state *into) {
    size_t number = (size_t)state->backup;
    in->log->backups = WG_MAX(in->log->backups, state->backup);
    while (in->first_count <= number && number <= in->most_backups)
        *WG_APPEND(in->firsts, in->first_count) = NULL;
    bool is_listed = number > 0 && number < in->first_count;
    *into = is_listed && in->firsts[number] ? *in->firsts[number] : *state;
    if (is_listed && !in->firsts[number])
        in->firsts[number] = into;
}

/* Only the first word about a path tells of the time before the run. */
static void set_before(reader *in, wg_undo_entry *entry, wg_undo_before before, const wg_record *record) {
    if (entry->before != WG_BEFORE_UNTOUCHED && !(before == WG_BEFORE_LOST && record->numbers[1]))
        return;
    entry->before = before;
    entry->undone = entry->given_up = false;
    if (before == WG_BEFORE_LOST)
        entry->why = (int)(record->numbers[0] & 0xfff);
    else if (before == WG_BEFORE_NOTHING)
        entry->state = (wg_file_state){0};
    else if (!entry->state.mode || !S_ISDIR(record->state.mode))
        take_state(in, &record->state, &entry->state);
}

static void take_rename(wg_undo_log *log, const char *from, const char *to) {
    const wg_map_node *source = wg_map_seek(&log->entries, from);
    wg_undo_entry *target = wg_map_get(&log->entries, to);
    if (source && wg_streq(source->key, from) && target && target->before == WG_BEFORE_NOTHING) {
        const wg_undo_entry *entry = source->value;
        target->origin = entry->before == WG_BEFORE_NOTHING ? entry->origin : source->key;
    }
}

/* The text of these is a path, whose length is the first number, and something more. */
static bool take_pair(wg_undo_log *log, const wg_record *record) {
    uint64_t split = (uint64_t)record->numbers[0];
    if (split > strlen(record->text))
        return false;
    wg_autofree char *path = wg_strndup(record->text, split);
    const char *rest = record->text + split;
    wg_undo_entry *entry = record->type == WG_RECORD_PACKED ? wg_map_get(&log->entries, path) : NULL;
    if (record->type == WG_RECORD_RENAMED)
        take_rename(log, path, rest);
    else if (record->type == WG_RECORD_BASE || record->type == WG_RECORD_REFTABLE)
        wg_map_put(record->type == WG_RECORD_BASE ? &log->bases : &log->reftables, path, wg_strdup(rest));
    else if (entry && !entry->packed)
        entry->packed = wg_strdup(rest);
    return true;
}

static void drop_held(wg_map *held, const char *folder) {
    for (wg_map_node *node; (node = wg_map_within(wg_map_seek(held, folder), folder));) {
        wg_autofree char *path = wg_strdup(node->key);
        wg_map_remove(held, path);
    }
}

static bool take_path_record(reader *in, const wg_record *record) {
    wg_undo_entry *entry = wg_undo_log_entry(in->log, record->text);
    switch (record->type) {
    case WG_RECORD_KEPT:
    case WG_RECORD_MOVED:
        set_before(in, entry, record->type == WG_RECORD_KEPT ? WG_BEFORE_KEPT : WG_BEFORE_MOVED, record);
        return true;
    case WG_RECORD_NOT_KEPT:
    case WG_RECORD_NEW:
        set_before(in, entry, record->type == WG_RECORD_NEW ? WG_BEFORE_NOTHING : WG_BEFORE_LOST, record);
        return true;
    case WG_RECORD_FOLDER:
        if (entry->before == WG_BEFORE_UNTOUCHED && !entry->state.mode)
            entry->state = record->state;
        return S_ISDIR(record->state.mode);
    case WG_RECORD_HOST:
        entry->host = true;
        return true;
    case WG_RECORD_FRESHENED:
        entry->freshened = true;
        return true;
    case WG_RECORD_ENDING:
        entry->ending = (wg_undo_ending){record->numbers[0],         record->numbers[1], record->numbers[2],
                                         record->numbers[3],         record->numbers[4], record->numbers[5],
                                         .mixed = record->numbers[6]};
        entry->ending.known = (uint64_t)entry->ending.ignored <= strlen(record->text);
        return entry->ending.known;
    case WG_RECORD_AGAIN:
        entry->undone = entry->given_up = entry->ending.known = false;
        return true;
    case WG_RECORD_WORKING:
        free(entry->working);
        entry->working = S_ISDIR(record->state.mode) ? copy_state(&record->state) : NULL;
        if (record->state.mode && !entry->working)
            wg_map_put(&in->log->handled, wg_file_identity_of(&record->state).text,
                       copy_state(&record->state));
        return true;
    case WG_RECORD_UNDONE:
        free(wg_take(entry->working));
        entry->undone_ctime = record->numbers[0];
        entry->given_up = record->numbers[1];
        entry->undone = !entry->given_up;
        entry->host &= entry->given_up;
        return true;
    default:
        return false;
    }
}

static void take_takeover(wg_undo_log *log, const wg_record *record) {
    wg_undo_takeover *taken = wg_map_emplace(&log->takeovers, record->text, sizeof *taken)->value;
    wg_undo_turn *turn = WG_APPEND(taken->turns, taken->turn_count);
    snprintf(turn->giver, sizeof turn->giver, "%08x", (unsigned)record->numbers[0] - 1);
    turn->time = record->numbers[3];
    taken->version = record->numbers[1];
    taken->base = record->numbers[2];
    log->backups = WG_MAX(log->backups, WG_MAX(taken->version, taken->base));
}

static bool take_record(reader *in, const wg_record *record) {
    wg_undo_log *log = in->log;
    if (record->type == WG_RECORD_RENAMED || record->type == WG_RECORD_PACKED ||
        record->type == WG_RECORD_BASE || record->type == WG_RECORD_REFTABLE)
        return take_pair(log, record);
    if (!wg_path_is_tree_path(record->text))
        return false;
    switch (record->type) {
    case WG_RECORD_TIME:
        log->last_time = record->numbers[0];
        log->last_tick = record->numbers[1];
        log->left_out = record->numbers[2];
        log->closed = record->numbers[3];
        return true;
    case WG_RECORD_SHARED:
        take_state(
            in, &record->state,
            wg_map_emplace(&log->shared, wg_file_identity_of(&record->state).text, sizeof(wg_file_state))
                ->value);
        return true;
    case WG_RECORD_CACHE:
        *(int64_t *)wg_map_emplace(&log->caches, record->text, sizeof(int64_t))->value +=
            record->numbers[0] & INT32_MAX;
        return true;
    case WG_RECORD_HELD:
        wg_map_put(&log->held, record->text, NULL);
        return true;
    case WG_RECORD_TAKEOVER:
        take_takeover(log, record);
        return true;
    case WG_RECORD_DROPPED:
        drop_held(&log->held, record->text);
        log->tried = true;
        return true;
    case WG_RECORD_OVERFLOW:
        log->overflowed = true;
        return true;
    default:
        return take_path_record(in, record);
    }
}

static int take_header(wg_undo_log *log, const wg_record *record) {
    if (record->type != WG_RECORD_RUN)
        return -EBADMSG;
    if (record->numbers[0] != WG_JOURNAL_VERSION)
        return -EPROTO;
    log->start = log->last_tick = record->numbers[1];
    log->uid = record->numbers[2];
    log->kind = (wg_run_kind)record->numbers[3];
    if (record->numbers[4])
        snprintf(log->writer, sizeof log->writer, "%08x", (unsigned)record->numbers[4] - 1);
    log->command = wg_strdup(record->text);
    return 0;
}

int wg_undo_log_parse(const char *data, size_t len, wg_undo_log *log) {
    *log = (wg_undo_log){.entries.free_value = free_entry,
                         .bases.free_value = free,
                         .reftables.free_value = free,
                         .takeovers.free_value = free_takeover,
                         .handled.free_value = free};
    reader in = {.log = log, .most_backups = len + WG_MIB};
    int r = 0;
    while (len > 0 && !data[len - 1] && (len == 1 || !data[len - 2])) /* a power cut can leave zeros */
        len--;
    for (const char *end; r == 0 && (end = memchr(data + log->length, '\0', len - log->length));) {
        wg_record record;
        const char *text = data + log->length;
        if (!log->command)
            r = wg_record_parse(text, &record) ? take_header(log, &record) : -EBADMSG;
        else if (!wg_record_parse(text, &record) || !take_record(&in, &record))
            log->cut = true;
        log->length = (size_t)(end - data) + 1;
    }
    free(in.firsts);
    return r == 0 && !log->command ? -ENODATA : r;
}

int wg_undo_log_load(int run_folder, wg_undo_log *log) {
    wg_auto(wg_buf) bytes = {0};
    wg_file size;
    *log = (wg_undo_log){0};
    /* In this order, a run that closes meanwhile is not taken for one whose journal is cut. */
    int closed = wg_file_stat(run_folder, WG_SIZE_FILE, &size);
    wg_autoclose int fd = wg_open_beneath(run_folder, WG_JOURNAL, O_RDONLY);
    bool live = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    int r = fd < 0 ? fd : wg_read_all(fd, JOURNAL_LIMIT, &bytes);
    if (r == 0)
        r = wg_undo_log_parse(wg_buf_str(&bytes), bytes.len, log);
    log->live = live;
    if (closed < 0 || log->closed || (r < 0 && r != -ENODATA && r != -ENOENT))
        return closed < 0 && closed != -ENOENT ? closed : r;
    log->cut = true;
    log->last_tick = log->last_time = size.state.mtime;
    log->start = log->start ? log->start : size.state.mtime;
    log->command = log->command ? log->command : wg_strdup("(not known)");
    return 0;
}

int wg_undo_log_peek(int run_folder, wg_undo_log *log) {
    char start[2 * WG_KIB];
    *log = (wg_undo_log){0};
    wg_autoclose int fd = wg_open_beneath(run_folder, WG_JOURNAL, O_RDONLY);
    int r = fd < 0 ? fd : wg_sys((int)read(fd, start, sizeof start));
    return r < 0 ? r : wg_undo_log_parse(start, WG_MIN((size_t)r, strnlen(start, (size_t)r) + 1), log);
}

void wg_undo_log_clear(wg_undo_log *log) {
    wg_map_clear(&log->entries);
    wg_map_clear(&log->bases);
    wg_map_clear(&log->reftables);
    wg_map_clear(&log->caches);
    wg_map_clear(&log->held);
    wg_map_clear(&log->takeovers);
    wg_map_clear(&log->shared);
    wg_map_clear(&log->handled);
    free(log->command);
    *log = (wg_undo_log){0};
}
