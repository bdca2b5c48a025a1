/* Writing the audit log. */
#include "wg/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <syslog.h>
#include <unistd.h>

#include "stream.h"
#include "wg/io.h"

#define BATCH (64 * WG_KIB)
#define BACKLOG WG_MIB /* what waits for a full disk */
/* journald drops all of a service's messages past 10,000 in 30 seconds, decisions too. */
#define MIRROR_WINDOW_MS 30000
#define MIRROR_BURST 3000

typedef struct stream_writer {
    wg_stream stream;
    uint64_t unwritten; /* records that a full disk turned away */
    int64_t window_start;
    uint64_t in_window;
} stream_writer;

struct wg_audit {
    pthread_mutex_t lock;
    int folder, heads;
    uint64_t seq;
    stream_writer writers[WG_STREAMS];
    wg_mirror_fn mirror;
    atomic_bool failing;
};

int wg_stream_of(const char *kind) {
    if (wg_is_one_of(kind, "create change rename delete restore"))
        return WG_STREAM_FILES;
    bool decision = wg_is_one_of(kind, "run end approve reject grant revoke undo");
    return decision ? WG_STREAM_DECISIONS : WG_STREAM_GUARD;
}

/* Returns where the line starts in what waits. */
static size_t chain(wg_audit *audit, wg_stream *stream, const wg_buf *members) {
    size_t start = stream->waiting.len;
    stream->last = (wg_line_link){.seq = ++audit->seq, .n = stream->last.n + 1, .prev = stream->last.hash};
    wg_line_seal(&stream->waiting, &stream->last, members);
    return start;
}

/* The log's word about itself stands in the stream that it concerns, so that it can flood no other. */
static void log_about_stream(wg_audit *audit, wg_stream *stream, const char *kind, uint64_t count,
                             const char *text) {
    wg_auto(wg_buf) members = {0};
    wg_autofree char *detail = wg_format("%s: %s", wg_stream_names[stream->index], text);
    wg_line_describe(&members, &(wg_event){.kind = kind, .detail = detail, .count = count});
    chain(audit, stream, &members);
}

/* Returns a descriptor of the segment. */
static int write_out(wg_audit *audit, stream_writer *writer) {
    wg_stream *stream = &writer->stream;
    if (wg_stream_rotate(stream))
        log_about_stream(audit, stream, "dropped", stream->head.first - 1, "old records rotated out so far");
    int fd = wg_stream_write(stream);
    if (fd < 0 || writer->unwritten == 0)
        return fd;
    close(fd);
    log_about_stream(audit, stream, "dropped", writer->unwritten,
                     "records lost while the disk took no writes");
    writer->unwritten = 0;
    return wg_stream_write(stream);
}

static bool has_new_segment(const wg_head *head) {
    return head->written.segment != head->synced.segment || head->synced.n == 0;
}

static int sync_stream(wg_audit *audit, wg_stream *stream, int fd, const wg_head *then) {
    if (fdatasync(fd) < 0 || (has_new_segment(then) && fsync(audit->folder) < 0))
        return wg_errno();
    pthread_mutex_lock(&audit->lock);
    if (then->written.n > stream->head.synced.n) {
        stream->head.synced = then->written;
        wg_stream_save_head(stream);
    }
    pthread_mutex_unlock(&audit->lock);
    return 0;
}

/* Decides whether the mirror gets `line`, and adds to `out` what it gets. */
static void limit_mirror(stream_writer *writer, const char *line, size_t length, wg_strv *out) {
    int64_t now = wg_now_ms();
    if (now - writer->window_start >= MIRROR_WINDOW_MS) {
        writer->window_start = now;
        writer->in_window = 0;
    }
    writer->in_window += writer->stream.index != WG_STREAM_DECISIONS;
    if (writer->in_window <= MIRROR_BURST)
        wg_strv_consume(out, wg_strndup(line, length - 1));
    else if (writer->in_window == MIRROR_BURST + 1)
        wg_strv_consume(out, wg_format("{\"v\":1,\"kind\":\"dropped\",\"detail\":\"%s: too many records for "
                                       "syslog; see wgctl log from n=%" PRIu64 "\"}",
                                       wg_stream_names[writer->stream.index], writer->stream.last.n));
}

static bool is_due(const wg_stream *stream, const wg_event *event) {
    return (stream->index != WG_STREAM_FILES && !event->is_one_of_many) ||
           stream->waiting.len >= WG_MIN(BATCH, wg_stream_segment_limit(stream) / 4);
}

static bool has_room(wg_audit *audit, stream_writer *writer) {
    if (writer->stream.waiting.len < WG_MIN(BACKLOG, writer->stream.budget / 2 + 4 * WG_KIB))
        return true;
    wg_autoclose int fd = write_out(audit, writer);
    return fd >= 0;
}

/* Warns once for as long as the disk takes no writes. */
static int report(wg_audit *audit, int r) {
    if (!atomic_exchange(&audit->failing, r < 0) && r < 0)
        wg_warn("cannot write the audit log: %s", strerror(-r));
    return WG_MIN(r, 0);
}

int wg_audit_record(wg_audit *audit, const wg_event *event) {
    wg_auto(wg_buf) members = {0};
    wg_auto(wg_strv) mirrored = {0};
    wg_autoclose int fd = -1;
    stream_writer *writer = &audit->writers[wg_stream_of(event->kind)];
    wg_stream *stream = &writer->stream;
    wg_line_describe(&members, event);

    int r = 0;
    pthread_mutex_lock(&audit->lock);
    if (has_room(audit, writer)) {
        size_t start = chain(audit, stream, &members);
        if (audit->mirror)
            limit_mirror(writer, stream->waiting.data + start, stream->waiting.len - start, &mirrored);
    } else {
        writer->unwritten++;
        r = -ENOSPC;
    }
    if (r == 0 && is_due(stream, event))
        r = fd = write_out(audit, writer);
    wg_head then = stream->head;
    pthread_mutex_unlock(&audit->lock);

    WG_STRV_EACH(line, &mirrored)
        audit->mirror(stream->index == WG_STREAM_FILES ? LOG_INFO : LOG_NOTICE, line);
    /* A run pays for one sync, at its start. */
    if (fd >= 0 && stream->index == WG_STREAM_DECISIONS && !wg_streq(event->kind, "end"))
        r = sync_stream(audit, stream, fd, &then);
    return r < 0 || fd >= 0 ? report(audit, r) : 0;
}

static int flush_locked(wg_audit *audit) {
    int r = 0;
    for (int i = 0; i < WG_STREAMS; i++)
        if (audit->writers[i].stream.waiting.len > 0) {
            wg_autoclose int fd = write_out(audit, &audit->writers[i]);
            r = WG_MIN(r, fd);
        }
    return r;
}

int wg_audit_flush(wg_audit *audit) {
    pthread_mutex_lock(&audit->lock);
    int r = flush_locked(audit);
    pthread_mutex_unlock(&audit->lock);
    return report(audit, r);
}

int wg_audit_snapshot(wg_audit *audit, wg_snapshot snapshots[WG_STREAMS]) {
    int r = 0;
    wg_audit_flush(audit); /* a full disk must not keep anyone from reading what it has */
    pthread_mutex_lock(&audit->lock);
    for (int i = 0; i < WG_STREAMS; i++) {
        int viewed = wg_stream_snapshot(&audit->writers[i].stream, &snapshots[i]);
        r = WG_MIN(r, viewed);
    }
    pthread_mutex_unlock(&audit->lock);
    return r;
}

static void mirror_to_syslog(int priority, const char *line) {
    syslog(LOG_AUTHPRIV | priority, "%s", line);
}

void wg_audit_mirror(wg_audit *audit, wg_mirror_fn mirror) {
    audit->mirror = mirror;
}

static int open_streams(wg_audit *audit, uint64_t budget) {
    wg_buf losses[WG_STREAMS] = {0};
    int r = 0;
    for (int i = 0; i < WG_STREAMS && r == 0; i++) {
        wg_stream *stream = &audit->writers[i].stream;
        *stream = (wg_stream){.index = i, .folder = audit->folder, .heads = audit->heads};
        stream->budget = budget / (i == WG_STREAM_FILES ? 2 : 4);
        r = wg_stream_recover(stream, &losses[i]);
        audit->seq = WG_MAX(audit->seq, stream->head.seq);
    }
    for (int i = 0; i < WG_STREAMS; i++) {
        if (r == 0 && losses[i].len > 0) {
            wg_buf_resize(&losses[i], losses[i].len - strlen("; "));
            log_about_stream(audit, &audit->writers[i].stream, "dropped", 0, losses[i].data);
        }
        wg_buf_clear(&losses[i]);
    }
    flush_locked(audit);
    return r;
}

int wg_audit_open(int store, int64_t budget, bool to_syslog, wg_audit **out, wg_error *error) {
    wg_autoptr(wg_audit) audit = wg_alloc(sizeof(wg_audit));
    pthread_mutex_init(&audit->lock, NULL);
    audit->folder = wg_sys(mkdirat(store, "log", 0700));
    if (audit->folder == 0 || audit->folder == -EEXIST)
        audit->folder = wg_open_beneath(store, "log", O_RDONLY | O_DIRECTORY);
    audit->heads = audit->folder < 0 ? audit->folder : wg_heads_open(audit->folder);
    int r = audit->heads < 0 ? audit->heads : open_streams(audit, (uint64_t)WG_MAX(budget, 0));
    if (r == -EPROTO)
        return wg_fail(error, r, "the audit log is in a format that this wgctl does not know; upgrade it");
    if (r < 0)
        return wg_fail(error, r, "cannot open the audit log in the store's log/ folder: %s", strerror(-r));
    if (to_syslog) {
        openlog("writeguard", LOG_PID, LOG_AUTHPRIV);
        wg_audit_mirror(audit, mirror_to_syslog);
    }
    *out = wg_take(audit);
    return 0;
}

/* After a restart, only what was synced is known to be missing by someone's hand. */
static int sync_before_leaving(wg_stream *stream) {
    wg_head *head = &stream->head;
    wg_auto(wg_snapshot) snapshot = {0};
    if (stream->index == WG_STREAM_DECISIONS || head->synced.n >= head->written.n)
        return 0;
    int r = wg_stream_snapshot(stream, &snapshot);
    for (size_t i = 0; i < snapshot.count && r == 0; i++)
        if (snapshot.segments[i].number >= head->synced.segment)
            r = wg_sys(fdatasync(snapshot.segments[i].fd));
    if (r == 0 && has_new_segment(head))
        r = wg_sys(fsync(stream->folder));
    if (r < 0)
        return r;
    head->synced = head->written;
    return wg_stream_save_head(stream);
}

void wg_audit_free(wg_audit *audit) {
    if (!audit)
        return;
    int r = flush_locked(audit);
    for (int i = 0; i < WG_STREAMS; i++) {
        int synced = sync_before_leaving(&audit->writers[i].stream);
        r = WG_MIN(r, synced);
        wg_buf_clear(&audit->writers[i].stream.waiting);
    }
    report(audit, r);
    wg_closep(&audit->heads);
    wg_closep(&audit->folder);
    pthread_mutex_destroy(&audit->lock);
    free(audit);
}
