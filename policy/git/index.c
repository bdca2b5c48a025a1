#include "wg/gitindex.h"

#include "wg/repository.h"

#define HEADER_SIZE 12
#define STAT_SIZE 40
#define MODE_OFFSET 24
#define EXTENSION_HEADER 8
#define FLAG_EXTENDED 0x4000U
#define EXTENDED_FLAGS 0x60U
#define LENGTH_MASK 0x0fffU
#define STAGE_SHIFT 12

typedef struct cursor {
    const uint8_t *data;
    size_t at, end; /* `end` is where the checksum starts */
    size_t id_size;
    uint32_t version, count;
    bool is_first;
    wg_index_entry entry;
    char path[PATH_MAX];
} cursor;

static uint32_t be32(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool start(cursor *in, const wg_index_file *file) {
    in->data = (const uint8_t *)file->bytes->data;
    if (file->bytes->len < HEADER_SIZE + file->id_size || memcmp(in->data, "DIRC", 4) != 0)
        return false;
    in->at = HEADER_SIZE;
    in->end = file->bytes->len - file->id_size;
    in->id_size = file->id_size;
    in->version = be32(in->data + 4);
    in->count = be32(in->data + 8);
    in->entry = (wg_index_entry){0};
    return in->version >= 2 && in->version <= 4;
}

/* Returns the flags. The caller has checked that these and the extended ones lie within the file. */
static unsigned read_fixed_part(cursor *in) {
    const uint8_t *bytes = in->data + in->at, *flag_bytes = bytes + STAT_SIZE + in->id_size;
    unsigned flags = (unsigned)flag_bytes[0] << 8 | flag_bytes[1];
    in->entry.offset = in->at;
    in->entry.mode = be32(bytes + MODE_OFFSET);
    in->entry.id = bytes + STAT_SIZE;
    in->entry.stage = flags >> STAGE_SHIFT & 3U;
    in->at += STAT_SIZE + in->id_size + (flags & FLAG_EXTENDED ? 4 : 2);
    return flags;
}

/* Version 4 says how much of the previous path to drop, and then what to add. Git reads a number that
 * overflows as 0, and stays where it was. */
static size_t read_number(cursor *in) {
    uint64_t number = 0;
    for (size_t at = in->at; at < in->end && number >> 57 == 0; at++) {
        number = number * 128 + (in->data[at] & 0x7fU);
        if (in->data[at] < 0x80) {
            in->at = at + 1;
            return (size_t)WG_MIN(number, SIZE_MAX);
        }
        if (++number == 0)
            break;
    }
    return 0;
}

/* Before version 4, NULs pad each entry to a multiple of eight bytes. */
static void step_over_path(cursor *in, size_t length) {
    size_t size = in->at - in->entry.offset + length;
    in->at = in->entry.offset + (in->version == 4 ? size + 1 : (size + 8) & ~(size_t)7);
}

static bool read_entry(cursor *in) {
    wg_index_entry *entry = &in->entry;
    if (in->end - in->at < STAT_SIZE + in->id_size + 4)
        return false;
    unsigned flags = read_fixed_part(in);
    if (in->version == 4) {
        size_t at = in->at, drop = read_number(in);
        if (in->at == at || drop > entry->length)
            return false;
        entry->shared = entry->length - drop;
    }

    /* Git trusts the stated length in some places and the NUL in others. */
    const char *rest = (const char *)in->data + in->at;
    size_t room = in->end - in->at, length = strnlen(rest, room);
    entry->length = entry->shared + length;
    if (length == room || entry->length >= PATH_MAX || entry->length != (flags & LENGTH_MASK))
        return false;
    entry->path = rest;
    if (in->version == 4) {
        memcpy(in->path + entry->shared, rest, length + 1);
        entry->path = in->path;
    }
    step_over_path(in, length);
    return in->at <= in->end;
}

/* With threads, git starts at the offsets in this table, each time without a previous path. */
static bool offsets_agree(const wg_index_file *file) {
    wg_index_span table = file->offsets;
    cursor in;
    if (table.len < 4 || (table.len - 4) % 8 != 0 || be32(table.data) != 1 || !start(&in, file))
        return false;
    uint32_t left = in.count;
    for (size_t row = 4; row < table.len; row += 8) {
        uint32_t count = be32(table.data + row + 4);
        if (be32(table.data + row) != in.at || count > left)
            return false;
        left -= count;
        for (uint32_t i = 0; i < count; i++)
            if (!read_entry(&in) || (i == 0 && in.entry.shared > 0))
                return false;
    }
    return left == 0;
}

/* Git looks for this marker at a fixed distance from the end, even within another extension, and then reads
 * the extensions from wherever it says. */
static bool end_marker_agrees(const cursor *in, size_t id_size) {
    size_t size = EXTENSION_HEADER + 4 + id_size;
    if (in->end < size)
        return true;
    const uint8_t *marker = in->data + in->end - size;
    return memcmp(marker, "EOIE", 4) != 0 || be32(marker + EXTENSION_HEADER) == in->at;
}

static int read_extensions(const cursor *in, wg_index_file *file, wg_error *error) {
    file->link = file->undo = file->offsets = file->trees = (wg_index_span){0};
    for (size_t at = in->at; at < in->end;) {
        if (in->end - at < EXTENSION_HEADER || be32(in->data + at + 4) > in->end - at - EXTENSION_HEADER)
            return wg_fail(error, -EBADMSG, "an extension of the index is cut short");
        char name[5] = {0};
        memcpy(name, in->data + at, 4);
        wg_index_span body = {in->data + at + EXTENSION_HEADER, be32(in->data + at + 4)};
        wg_index_span *slot = wg_streq(name, "link")   ? &file->link
                              : wg_streq(name, "REUC") ? &file->undo
                              : wg_streq(name, "TREE") ? &file->trees
                              : wg_streq(name, "IEOT") ? &file->offsets
                                                       : NULL;
        if (slot ? slot->data != NULL : !wg_is_one_of(name, "UNTR FSMN EOIE sdir"))
            return wg_fail(error, -EBADMSG, "the index has an unknown or repeated extension, '%s'", name);
        if (slot)
            *slot = body;
        at += EXTENSION_HEADER + body.len;
    }
    if (!end_marker_agrees(in, WG_SHA1_SIZE) || !end_marker_agrees(in, in->id_size) ||
        (file->offsets.data && !offsets_agree(file)))
        return wg_fail(error, -EBADMSG, "the offsets in the index do not match its entries");
    if (file->link.data && file->link.len < file->id_size)
        return wg_fail(error, -EBADMSG, "the link to the shared index is cut short");
    return 0;
}

/* Git's own way: it trusts the stated length, and reads on past the end of the file. Returns false where git
 * gives up, or has only the zeros after the file left to read. */
static bool misread_entry(cursor *in) {
    wg_index_entry *entry = &in->entry;
    size_t fixed = STAT_SIZE + in->id_size + 2;
    if (in->at >= in->end || in->end - in->at < fixed + 2)
        return false;
    const uint8_t *more = in->data + in->at + fixed;
    size_t before = entry->length;
    unsigned flags = read_fixed_part(in);
    if ((flags & FLAG_EXTENDED) && ((more[0] & ~EXTENDED_FLAGS) || more[1]))
        return false;
    entry->shared = 0;
    size_t drop = in->version == 4 ? read_number(in) : 0;
    if (in->version == 4 && !in->is_first) {
        if (drop > before)
            return false;
        entry->shared = before - drop;
    }
    in->is_first = false;

    const char *rest = (const char *)in->data + in->at;
    size_t room = in->end - in->at;
    entry->length =
        (flags & LENGTH_MASK) == LENGTH_MASK ? entry->shared + strnlen(rest, room) : flags & LENGTH_MASK;
    size_t kept = WG_MIN(entry->shared, PATH_MAX - 1),
           added = entry->length - WG_MIN(entry->shared, entry->length);
    size_t copied = WG_MIN(WG_MIN(added, room), PATH_MAX - 1 - kept);
    memcpy(in->path + kept, rest, copied);
    in->path[WG_MIN(kept + copied, entry->length)] = '\0';
    entry->path = in->path;
    step_over_path(in, added);
    in->at -= entry->shared > entry->length; /* git copies nothing then, not even a NUL */
    return entry->shared <= entry->length + 1;
}

int wg_index_misread(const wg_index_file *file, wg_index_visit visit, void *data, wg_error *error) {
    size_t id_size = file->id_size == WG_SHA1_SIZE ? WG_SHA256_SIZE : WG_SHA1_SIZE;
    cursor in;
    if (!start(&in, &(wg_index_file){.bytes = file->bytes, .id_size = id_size}))
        return 0;
    in.at = 0; /* in the wrong format, no offset that git accepts is right */
    if (!end_marker_agrees(&in, WG_SHA1_SIZE))
        return wg_fail(error, -EBADMSG, "the index has offsets for another object format");
    in.at = HEADER_SIZE;
    in.end = file->bytes->len;
    in.is_first = true;
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < in.count && misread_entry(&in); i++)
        result = visit(data, &in.entry);
    return result;
}

int wg_index_read(wg_index_file *file, wg_index_visit visit, void *data, wg_error *error) {
    cursor in;
    if (!start(&in, file))
        return wg_fail(error, -EBADMSG, "it is not an index of version 2, 3 or 4");
    for (uint32_t i = 0; i < in.count; i++) {
        if (!read_entry(&in))
            return wg_fail(error, -EBADMSG, "entry %u of the index is malformed", i + 1);
        int result = visit(data, &in.entry);
        if (result != 0)
            return result;
    }
    return read_extensions(&in, file, error);
}

static bool stage_the_same(const cursor *a, const cursor *b) {
    const wg_index_entry *x = &a->entry, *y = &b->entry;
    return x->stage == 0 && y->stage == 0 && x->mode == y->mode && !S_ISDIR(x->mode) &&
           memcmp(x->id, y->id, a->id_size) == 0;
}

int wg_index_read_differing(wg_index_file files[2], wg_index_visit visit, void *data[2]) {
    cursor in[2];
    if (!start(&in[0], &files[0]) || !start(&in[1], &files[1]))
        return -EBADMSG;
    bool has[2] = {false, false};
    for (uint32_t read[2] = {0, 0};;) {
        for (int side = 0; side < 2; side++) {
            if (has[side] || read[side] == in[side].count)
                continue;
            if (!read_entry(&in[side]))
                return -EBADMSG;
            has[side] = true;
            read[side]++;
        }
        if (!has[0] && !has[1])
            return read_extensions(&in[0], &files[0], NULL) ?: read_extensions(&in[1], &files[1], NULL);
        int order = !has[0] ? 1 : !has[1] ? -1 : strcmp(in[0].entry.path, in[1].entry.path);
        bool differ = order != 0 || !stage_the_same(&in[0], &in[1]);
        for (int side = 0; side < 2; side++) {
            if (side == 0 ? order > 0 : order < 0)
                continue;
            int result = differ ? visit(data[side], &in[side].entry) : 0;
            if (result != 0)
                return result;
            has[side] = false;
        }
    }
}
