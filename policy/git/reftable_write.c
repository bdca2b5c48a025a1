/* The simplest table that git reads: one block of refs, then blocks of logs, each with one restart point, and
 * no index. */
#include <inttypes.h>
#include <zlib.h>

#include "wg/reftable.h"
#include "wg/repository.h"

#define HEADER_SIZE 24 /* version 2 adds the name of the hash */
#define LAST_UPDATE_OFFSET 16
#define FOOTER_POSITIONS 5
#define LOG_POSITION 3
#define BLOCK_SIZE ((1 << 24) - 1) /* the most there can be; no block is padded to it */
#define LOG_BLOCK_SIZE (64 * WG_KIB)
#define BLOCK_HEADER 4

enum {
    VALUE_DELETION = 0,
    VALUE_ID = 1,
    VALUE_PEELED_ID = 2,
    VALUE_SYMBOLIC = 3,
};

static void put_big_endian(wg_buf *out, uint64_t number, unsigned bytes) {
    while (bytes-- > 0)
        wg_buf_putc(out, (char)(number >> 8 * bytes));
}

static void put_number(wg_buf *out, uint64_t number, bool is_last) {
    if (number >= 0x80)
        put_number(out, (number >> 7) - 1, false);
    wg_buf_putc(out, (char)((number & 0x7f) | (is_last ? 0 : 0x80)));
}

static void put_text(wg_buf *out, const char *text, size_t length) {
    put_number(out, length, true);
    wg_buf_add(out, text, length);
}

/* Nothing is shared with the key before. */
static void put_key(wg_buf *out, const char *key, size_t length, unsigned type) {
    put_number(out, 0, true);
    put_number(out, length << 3 | type, true);
    wg_buf_add(out, key, length);
}

/* Returns what follows the ID and its space. */
static const char *put_id(wg_buf *out, const char *text) {
    wg_oid id;
    const char *rest = wg_git_parse_id(text, &id);
    if (rest)
        wg_git_put_id(out, &id);
    return rest && *rest ? rest + 1 : "";
}

static void put_ref(wg_buf *out, const char *name, const char *value) {
    const char *target = wg_after(value, "ref: ");
    put_key(out, name, strlen(name),
            target               ? VALUE_SYMBOLIC
            : strchr(value, ' ') ? VALUE_PEELED_ID
            : *value             ? VALUE_ID
                                 : VALUE_DELETION);
    put_number(out, 0, true); /* of the table's first update */
    if (target)
        put_text(out, target, strlen(target));
    else
        put_id(out, put_id(out, value));
}

static void put_log(wg_buf *out, const char *name, uint64_t update, const char *line) {
    wg_auto(wg_buf) key = {0};
    wg_buf_add(&key, name, strlen(name) + 1);
    put_big_endian(&key, ~update, sizeof update);
    put_key(out, key.data, key.len, VALUE_ID);
    const char *author = put_id(out, put_id(out, line)), *address = strchrnul(author, '<'),
               *end = strchrnul(address, '>');
    put_text(out, author, (size_t)WG_MAX(address - author - 1, 0));
    put_text(out, address + (*address != '\0'), (size_t)WG_MAX(end - address - 1, 0));
    char *rest;
    put_number(out, strtoull(end + (*end != '\0'), &rest, 10), true);
    put_big_endian(out, (uint16_t)strtol(rest, &rest, 10), 2);
    wg_autofree char *message = wg_format("%s\n", rest + (*rest == '\t'));
    put_text(out, message, strlen(message));
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void list_sorted(const wg_map *map, wg_strv *names) {
    WG_MAP_EACH(node, map)
        wg_strv_add(names, node->key);
    if (names->count > 1)
        qsort(names->items, names->count, sizeof *names->items, by_bytes);
}

/* Empties `records`. The first block counts the file's header as its own. */
static int put_block(wg_buf *out, char type, wg_buf *records, size_t header_size) {
    size_t before = out->len == header_size ? header_size : 0;
    if (records->len == 0)
        return 0;
    put_big_endian(records, before + BLOCK_HEADER, 3);
    put_big_endian(records, 1, 2);
    size_t length = before + BLOCK_HEADER + records->len;
    uLongf size = compressBound(records->len);
    if (before + BLOCK_HEADER + size > BLOCK_SIZE)
        return -EFBIG;
    wg_buf_putc(out, type);
    put_big_endian(out, length, 3);
    if (type != 'g')
        wg_buf_add(out, records->data, records->len);
    else if (compress((Bytef *)wg_buf_reserve(out, size), &size, (const Bytef *)records->data,
                      records->len) == Z_OK)
        wg_buf_resize(out, out->len + size);
    else
        return -ENOMEM;
    wg_buf_clear(records);
    return 0;
}

/* Each log's updates are numbered from 1. */
static int put_logs(wg_buf *out, const wg_map *logs, size_t header_size) {
    wg_auto(wg_strv) names = {0};
    wg_auto(wg_buf) records = {0};
    int r = 0;
    list_sorted(logs, &names);
    WG_STRV_EACH(name, &names) {
        wg_auto(wg_strv) lines = {0};
        wg_strv_split(&lines, wg_map_get(logs, name), "\n");
        for (size_t update = lines.count; r == 0 && update > 0; update--) {
            put_log(&records, name, update, lines.items[update - 1]);
            r = records.len > LOG_BLOCK_SIZE ? put_block(out, 'g', &records, header_size) : 0;
        }
    }
    return r ?: put_block(out, 'g', &records, header_size);
}

/* `out` must be empty. `salt` goes into the name. */
static int put_table(const wg_stack *stack, const char *hash, uint64_t first, uint64_t last, uint32_t salt,
                     wg_buf *out, char **name) {
    wg_auto(wg_buf) header = {0}, records = {0};
    wg_auto(wg_strv) names = {0};
    wg_buf_puts(&header, *hash ? "REFT\2" : "REFT\1");
    put_big_endian(&header, BLOCK_SIZE, 3);
    put_big_endian(&header, first, 8);
    put_big_endian(&header, last, 8);
    wg_buf_puts(&header, hash);
    wg_buf_add(out, header.data, header.len);

    list_sorted(&stack->refs, &names);
    WG_STRV_EACH(ref, &names)
        put_ref(&records, ref, wg_map_get(&stack->refs, ref));
    int r = put_block(out, 'r', &records, header.len);
    size_t logs = stack->logs.count > 0 && out->len > header.len ? out->len : 0;
    if (r < 0 || (r = put_logs(out, &stack->logs, header.len)) < 0)
        return r;

    for (int i = 0; i < FOOTER_POSITIONS; i++) /* the footer is the header again, with these and a checksum */
        put_big_endian(&header, i == LOG_POSITION ? logs : 0, 8);
    put_big_endian(&header, crc32(0, (const Bytef *)header.data, (uInt)header.len), 4);
    wg_buf_add(out, header.data, header.len);
    *name = wg_format("0x%012" PRIx64 "-0x%012" PRIx64 "-%08lx.ref", first, last,
                      crc32(salt, (const Bytef *)out->data, (uInt)out->len));
    return 0;
}

int wg_reftable_write(const wg_buf *newest, const wg_map *refs, wg_buf *out, char **name) {
    const uint8_t *old = (const uint8_t *)newest->data;
    if (newest->len < (size_t)2 * HEADER_SIZE || memcmp(old, "REFT", 4) != 0 || old[4] < 1 || old[4] > 2)
        return -EBADMSG;
    uint64_t update = 0;
    for (size_t i = 0; i < sizeof update; i++)
        update = update << 8 | old[LAST_UPDATE_OFFSET + i];
    wg_autofree char *hash = wg_strndup(newest->data + HEADER_SIZE, old[4] == 2 ? 4 : 0);
    return put_table(&(wg_stack){*refs}, hash, update + 1, update + 1, 0, out, name);
}

int wg_stack_write(const wg_buf *text, size_t id_size, wg_buf *out, char **name) {
    wg_auto(wg_stack) stack;
    wg_stack_parse(text, &stack);
    uint64_t last = 1;
    WG_MAP_EACH(node, &stack.refs) {
        const char *value = node->value;
        if (!wg_after(value, "ref: ") && wg_git_id_length(value) != 2 * id_size)
            return -EBADMSG;
    }
    WG_MAP_EACH(node, &stack.logs) {
        uint64_t updates = 0;
        for (const char *line = node->value; *line; line = strchr(line, '\n') + 1, updates++)
            if (wg_git_id_length(line) != 2 * id_size)
                return -EBADMSG;
        last = WG_MAX(last, updates);
    }
    return put_table(&stack, id_size == WG_SHA256_SIZE ? "s256" : "", 1, last, (uint32_t)wg_now_us(), out,
                     name);
}
