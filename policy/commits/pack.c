/* Writing a pack without deltas, and version 2 of its index. */
#include "wg/pack.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define HEADER_SIZE 12

typedef struct place {
    uint32_t offset, crc;
} place;

static void put_32(wg_buf *out, size_t number) {
    wg_buf_add(out, &(uint32_t){htobe32((uint32_t)number)}, sizeof(uint32_t));
}

static void put_checksum(wg_buf *out, size_t start, size_t id_size) {
    wg_oid checksum = wg_git_checksum(out->data + start, out->len - start, id_size);
    wg_git_put_id(out, &checksum);
}

wg_oid wg_pack_add(wg_pack *pack, wg_object_type type, const wg_buf *content) {
    wg_oid id = wg_git_object_id(wg_object_type_name(type), content, pack->id_size);
    if (wg_map_has(&pack->places, id.hex))
        return id;
    wg_buf *out = &pack->bytes;
    size_t start = out->len, rest = content->len >> 4;
    wg_buf_putc(out, (char)((rest ? 0x80U : 0) | (unsigned)type << 4 | (content->len & 0x0fU)));
    for (; rest; rest >>= 7)
        wg_buf_putc(out, (char)((rest >> 7 ? 0x80U : 0) | (rest & 0x7fU)));
    uLongf length = compressBound(content->len);
    if (compress2((Bytef *)wg_buf_reserve(out, length), &length, (const Bytef *)wg_buf_str(content),
                  content->len, Z_BEST_SPEED) != Z_OK)
        abort(); /* out of memory, as in wg_alloc() */
    wg_buf_resize(out, out->len + length);
    *(place *)wg_map_emplace(&pack->places, id.hex, sizeof(place))->value =
        (place){(uint32_t)(HEADER_SIZE + start),
                (uint32_t)crc32_z(0, (const Bytef *)out->data + start, out->len - start)};
    return id;
}

void wg_pack_finish(const wg_pack *pack, wg_buf *out) {
    size_t start = out->len;
    wg_buf_puts(out, "PACK");
    put_32(out, 2);
    put_32(out, pack->places.count);
    wg_buf_add(out, wg_buf_str(&pack->bytes), pack->bytes.len);
    put_checksum(out, start, pack->id_size);
}

static void make_index(const wg_pack *pack, const uint8_t *checksum, wg_buf *out) {
    wg_auto(wg_buf) ids = {0}, crcs = {0}, offsets = {0};
    size_t counts[256] = {0}, total = 0;
    WG_MAP_EACH(node, &pack->places) {
        wg_oid id;
        wg_git_parse_id(node->key, &id);
        wg_git_put_id(&ids, &id);
        counts[(uint8_t)ids.data[ids.len - pack->id_size]]++;
        put_32(&crcs, ((const place *)node->value)->crc);
        put_32(&offsets, ((const place *)node->value)->offset);
    }
    wg_buf_puts(out, "\377tOc");
    put_32(out, 2);
    for (size_t first = 0; first < WG_COUNT(counts); first++)
        put_32(out, total += counts[first]);
    wg_buf_add(out, ids.data, ids.len);
    wg_buf_add(out, crcs.data, crcs.len);
    wg_buf_add(out, offsets.data, offsets.len);
    wg_buf_add(out, checksum, pack->id_size);
    put_checksum(out, 0, pack->id_size);
}

static int write_part(int folder, const wg_oid *name, const char *ending, const char *data, size_t length) {
    wg_autofree char *file = wg_format("pack-%s.%s", name->hex, ending);
    return wg_write_file(folder, file, data, length, 0644);
}

/* Git finds the objects again in the newer pack. A multi-pack-index would go on naming the older. */
static void remove_former(int folder, const wg_oid *name) {
    if (faccessat(folder, "multi-pack-index", F_OK, 0) == 0 ||
        faccessat(folder, "multi-pack-index.d", F_OK, 0) == 0)
        return;
    for (const char *const *ending = (const char *[]){"idx", "pack", "keep", NULL}; *ending; ending++) {
        wg_autofree char *file = wg_format("pack-%s.%s", name->hex, *ending);
        unlinkat(folder, file, 0);
    }
}

/* Git sees a pack once its index is there. */
int wg_pack_install(wg_pack *pack, int folder, const char *keep) {
    if (pack->places.count == 0)
        return 0;
    wg_auto(wg_buf) file = {0}, index = {0};
    wg_pack_finish(pack, &file);
    const uint8_t *checksum = (const uint8_t *)file.data + file.len - pack->id_size;
    wg_oid name = wg_git_hex(checksum, pack->id_size);
    make_index(pack, checksum, &index);
    int r = keep ? write_part(folder, &name, "keep", keep, strlen(keep)) : 0;
    if (r == 0)
        r = write_part(folder, &name, "pack", file.data, file.len);
    if (r < 0 || (r = write_part(folder, &name, "idx", index.data, index.len)) < 0)
        return r;
    if (*pack->installed.hex && !wg_streq(pack->installed.hex, name.hex))
        remove_former(folder, &pack->installed);
    pack->installed = name;
    return 0;
}

void wg_pack_clear(wg_pack *pack) {
    wg_buf_clear(&pack->bytes);
    wg_map_clear(&pack->places);
    pack->installed = (wg_oid){0};
}
