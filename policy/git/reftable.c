#include "reftable.h"

#include <inttypes.h>
#include <zlib.h>

#include "wg/repository.h"

#define HEADER_SIZE 24 /* version 2 adds the name of the hash */
/* After a copy of the header, the footer has five positions, the ref index's first, and a checksum. */
#define FOOTER_TAIL 44
#define BLOCK_HEADER 4
#define RESTART_SIZE 3

enum {
    VALUE_DELETION,
    VALUE_ID,
    VALUE_PEELED_ID,
    VALUE_SYMBOLIC,
};

typedef struct table {
    const uint8_t *data;
    size_t header_size, id_size, block_size;
    size_t footer;  /* where it starts */
    size_t at, end; /* within the records of the block being read */
    wg_buf key;
    bool in_logs;
    size_t *blocks; /* where each block that has been read starts */
    size_t block_count;
    reftable_visit visit, visit_log;
    reftable_record visit_record; /* in place of those two */
    void *visitor;
} table;

static void table_clear(table *in) {
    wg_buf_clear(&in->key);
    free(in->blocks);
}

static size_t big_endian(const uint8_t *bytes, size_t count) {
    uint64_t number = 0;
    while (count-- > 0)
        number = number << 8 | *bytes++;
    return (size_t)WG_MIN(number, SIZE_MAX);
}

static bool read_number(table *in, uint64_t *number) {
    for (*number = 0; in->at < in->end && *number >> 56 == 0; ++*number) {
        uint8_t byte = in->data[in->at++];
        *number = *number << 7 | (byte & 0x7fU);
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_bytes(table *in, uint64_t length, wg_buf *out) {
    if (length > in->end - in->at)
        return false;
    wg_buf_add(out, in->data + in->at, length);
    in->at += length;
    return true;
}

static bool read_text(table *in, uint64_t length, wg_buf *out) {
    return read_bytes(in, length, out) && strlen(wg_buf_str(out)) == out->len;
}

static int compare_positions(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static bool has_read_block(const table *in, uint64_t position) {
    return position < in->footer && in->blocks &&
           bsearch(&(size_t){position}, in->blocks, in->block_count, sizeof *in->blocks, compare_positions);
}

static int show_ref(table *in, const char *value, const char *text) {
    return in->visit_record ? in->visit_record(in->visitor, in->key.data, false, 0, text)
                            : in->visit(in->visitor, in->key.data, value);
}

static int read_ref(table *in, uint64_t type) {
    uint64_t update, length;
    if (!read_number(in, &update))
        return -EBADMSG;
    if (type == VALUE_DELETION)
        return show_ref(in, NULL, NULL);
    wg_auto(wg_buf) text = {0};
    if (type == VALUE_SYMBOLIC) {
        wg_buf_puts(&text, "ref: ");
        bool read = read_number(in, &length) && read_text(in, length, &text);
        return read ? show_ref(in, wg_after(text.data, "ref: "), text.data) : -EBADMSG;
    }
    length = in->id_size * (type == VALUE_ID ? 1 : 2);
    if (type > VALUE_PEELED_ID || length > in->end - in->at)
        return -EBADMSG;
    wg_oid id = wg_git_hex(in->data + in->at, in->id_size);
    if (in->visit_record && type == VALUE_PEELED_ID)
        wg_buf_printf(&text, "%s %s", id.hex, wg_git_hex(in->data + in->at + in->id_size, in->id_size).hex);
    in->at += length;
    return show_ref(in, id.hex, text.len > 0 ? text.data : id.hex);
}

/* Appends a text of a log, with a space for each byte that would end it in a reflog's line. */
static bool read_field(table *in, const char *ends, wg_buf *line) {
    uint64_t length;
    size_t start = line->len;
    if (!read_number(in, &length) || !read_bytes(in, length, line))
        return false;
    if (length > 0 && line->data[line->len - 1] == '\n')
        wg_buf_resize(line, line->len - 1);
    for (size_t i = start; i < line->len; i++)
        if (strchr(ends, line->data[i]))
            line->data[i] = ' ';
    return true;
}

/* Its key ends in a NUL and the number of its update, counted down. */
static int show_log(table *in, const char *line) {
    size_t length = strlen(in->key.data);
    uint64_t countdown = 0;
    for (size_t i = length + 1; i < in->key.len; i++)
        countdown = countdown << 8 | (uint8_t)in->key.data[i];
    return in->key.len == length + 1 + sizeof countdown
               ? in->visit_record(in->visitor, in->key.data, true, ~countdown, line)
               : -EBADMSG;
}

/* The IDs before and after, then a name, an address, a time, two bytes of time zone, and a message. */
static int read_log(table *in, uint64_t type) {
    wg_auto(wg_buf) ids = {0}, zone = {0}, line = {0};
    uint64_t time;
    if (type == VALUE_DELETION)
        return in->visit_record ? show_log(in, NULL) : 0;
    if (type != VALUE_ID || !read_bytes(in, 2 * in->id_size, &ids))
        return -EBADMSG;
    wg_oid old = wg_git_hex((const uint8_t *)ids.data, in->id_size),
           new = wg_git_hex((const uint8_t *)ids.data + in->id_size, in->id_size), id;
    wg_buf_printf(&line, "%s %s ", old.hex, new.hex);
    bool has_name = read_field(in, "<>\t\n", &line);
    wg_buf_puts(&line, " <");
    if (!has_name || !read_field(in, "<>\t\n", &line) || !read_number(in, &time) || !read_bytes(in, 2, &zone))
        return -EBADMSG;
    wg_buf_printf(&line, "> %" PRIu64 " %+05d\t", time, (int16_t)big_endian((const uint8_t *)zone.data, 2));
    size_t message = line.len;
    if (!read_field(in, "\n", &line))
        return -EBADMSG;
    if (in->visit_record)
        return show_log(in, line.data);
    const char *previous = wg_after(line.data + message, PREVIOUS_BRANCH);
    int r = previous && wg_git_parse_id(previous, &id) ? in->visit_log(in->visitor, in->key.data, id.hex) : 0;
    return r ?: in->visit_log(in->visitor, in->key.data, old.hex) ?: in->visit_log(in->visitor, in->key.data, new.hex);
}

/* A key takes over the start of the one before, except at a restart point. A log's has a NUL and a number
 * after the name. */
static int read_record(table *in, uint8_t block_type, bool restarts) {
    uint64_t shared, length_and_type, position;
    if (!read_number(in, &shared) || !read_number(in, &length_and_type) ||
        shared > (restarts ? 0 : in->key.len))
        return -EBADMSG;
    wg_buf_resize(&in->key, shared);
    if (!(in->in_logs ? read_bytes : read_text)(in, length_and_type >> 3, &in->key) || in->key.len == 0)
        return -EBADMSG;
    if (block_type == 'i')
        return read_number(in, &position) && has_read_block(in, position) ? 0 : -EBADMSG;
    return (block_type == 'g' ? read_log : read_ref)(in, length_and_type & 7);
}

/* The first block starts at 0, and has the file's header before its own. */
static size_t header_of(const table *in, size_t block) {
    return block ?: in->header_size;
}

/* Reads the block from `start` to `end` of in->data, whose own header is at `header`. */
static int read_records(table *in, size_t start, size_t header, size_t end) {
    in->at = header + BLOCK_HEADER;
    if (end < in->at + 2)
        return -EBADMSG;
    size_t restarts = big_endian(in->data + end - 2, 2), passed = 0;
    if (restarts * RESTART_SIZE > end - 2 - in->at)
        return -EBADMSG;
    in->end = end - 2 - restarts * RESTART_SIZE;

    wg_buf_clear(&in->key);
    while (in->at < in->end) {
        const uint8_t *next = in->data + in->end + passed * RESTART_SIZE;
        bool is_restart = passed < restarts && start + big_endian(next, RESTART_SIZE) == in->at;
        passed += is_restart;
        int result = read_record(in, in->data[header], is_restart);
        if (result != 0)
            return result;
    }
    return passed == restarts ? 0 : -EBADMSG;
}

/* Reads a block of refs or of an index, and moves *block on to the next. */
static int read_block(table *in, size_t *block) {
    size_t start = *block, header = header_of(in, start), length = big_endian(in->data + header + 1, 3);
    size_t end = start + length;
    if (end > in->footer || (in->block_size && length > in->block_size))
        return -EBADMSG;
    int result = read_records(in, start, header, end);
    *WG_APPEND(in->blocks, in->block_count) = start;
    bool padded = in->block_size && in->data[end] == '\0';
    *block = padded ? start + in->block_size : end;
    return result;
}

/* All but the header of a block of logs is deflated, and the next one follows with no padding. */
static int read_log_block(table *in, size_t *block) {
    const uint8_t *file = in->data;
    size_t start = *block, header = header_of(in, start), body = header + BLOCK_HEADER;
    size_t length = big_endian(file + header + 1, 3), plain = body - start;
    if (body > in->footer || length < plain)
        return -EBADMSG;
    wg_autofree uint8_t *inflated = memcpy(wg_alloc(length + 1), file + start, plain);
    uLongf got = length - plain, used = in->footer - body;
    if (uncompress2(inflated + plain, &got, file + body, &used) != Z_OK || got != length - plain)
        return -EBADMSG;
    in->data = inflated;
    int result = read_records(in, 0, header - start, length);
    in->data = file;
    *WG_APPEND(in->blocks, in->block_count) = start;
    *block = body + used;
    return result;
}

static int read_logs(table *in) {
    const uint8_t *positions = in->data + in->footer + in->header_size;
    size_t block = big_endian(positions + 24, 8), index = big_endian(positions + 32, 8);
    int result = 0;
    in->in_logs = true;
    free(wg_take(in->blocks));
    in->block_count = 0;
    if (in->data[in->header_size] == 'g' && block != 0)
        return -EBADMSG;
    while (result == 0 && header_of(in, block) < in->footer && in->data[header_of(in, block)] == 'g')
        result = read_log_block(in, &block);
    while (result == 0 && in->block_count > 0 && block < in->footer && in->data[block] == 'i')
        result = read_block(in, &block);
    return result == 0 && index != 0 && !has_read_block(in, index) ? -EBADMSG : result;
}

static bool read_header(table *in, size_t size) {
    if (size < 2 * HEADER_SIZE + FOOTER_TAIL || memcmp(in->data, "REFT", 4) != 0)
        return false;
    uint8_t version = in->data[4];
    bool sha256 = version == 2 && memcmp(in->data + HEADER_SIZE, "s256", 4) == 0;
    bool sha1 = version == 1 || (version == 2 && memcmp(in->data + HEADER_SIZE, "sha1", 4) == 0);
    in->header_size = HEADER_SIZE + (version == 2 ? 4 : 0);
    in->id_size = sha1 ? WG_SHA1_SIZE : WG_SHA256_SIZE;
    in->block_size = big_endian(in->data + 5, 3);
    in->footer = size - in->header_size - FOOTER_TAIL;
    return (sha1 || sha256) && in->footer >= in->header_size &&
           memcmp(in->data, in->data + in->footer, in->header_size) == 0;
}

static int read_table(table *in, size_t size) {
    int result = read_header(in, size) ? 0 : -EBADMSG;
    /* Object and log blocks come after these, and hold no refs. */
    for (size_t block = 0; result == 0 && header_of(in, block) < in->footer;) {
        uint8_t type = in->data[header_of(in, block)];
        if (type != 'r' && type != 'i')
            break;
        result = read_block(in, &block);
    }
    if (result != 0)
        return result;
    size_t index = big_endian(in->data + in->footer + in->header_size, 8);
    if (index != 0 && !has_read_block(in, index))
        return -EBADMSG;
    return in->visit_log || in->visit_record ? read_logs(in) : 0;
}

int wg_reftable_read(const wg_buf *bytes, reftable_visit visit, reftable_visit visit_log, void *data) {
    wg_auto(table) in = {
        .data = (const uint8_t *)bytes->data, .visit = visit, .visit_log = visit_log, .visitor = data};
    return read_table(&in, bytes->len);
}

int wg_reftable_read_records(const wg_buf *bytes, reftable_record visit, void *data) {
    wg_auto(table) in = {.data = (const uint8_t *)bytes->data, .visit_record = visit, .visitor = data};
    return read_table(&in, bytes->len);
}
