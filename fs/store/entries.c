/* The overlay in memory. There may be very many entries, so each lies in its map's node, shares its writer
 * with its neighbours, and has room for a base only if it has one. */
#include "parts.h"

#define FOUND_BITS 8

typedef struct wg_shared_writer {
    wg_writer writer;
    size_t uses;
    char texts[];
} shared_writer;

static bool are_same_text(const char *a, const char *b) {
    return a && b ? wg_streq(a, b) : a == b;
}

static bool are_same_writer(const wg_writer *a, const wg_writer *b) {
    return a->time == b->time && a->pid == b->pid && a->uid == b->uid && wg_streq(a->command, b->command) &&
           are_same_text(a->under, b->under) && are_same_text(a->run, b->run);
}

static void unshare(const wg_writer *writer) {
    shared_writer *shared = (shared_writer *)writer;
    if (shared && --shared->uses == 0)
        free(shared);
}

static size_t room_for(const char *text) {
    return text ? strlen(text) + 1 : 0;
}

static char *append_text(char **end, const char *text) {
    char *copy = text ? *end : NULL;
    if (text)
        *end = stpcpy(copy, text) + 1;
    return copy;
}

static shared_writer *copy_writer(const wg_writer *writer) {
    shared_writer *copy =
        wg_alloc(sizeof *copy + room_for(writer->command) + room_for(writer->under) + room_for(writer->run));
    *copy = (shared_writer){*writer, 1};
    char *end = copy->texts;
    copy->writer.command = append_text(&end, writer->command);
    copy->writer.under = append_text(&end, writer->under);
    copy->writer.run = append_text(&end, writer->run);
    return copy;
}

static const wg_writer *share(wg_store *store, wg_writer writer) {
    writer.command = writer.command ? writer.command : (char[]){""};
    shared_writer **slot =
        &store->writers[((uint64_t)writer.time * 31 + (uint64_t)writer.pid) % WG_COUNT(store->writers)];
    if (!*slot || !are_same_writer(&(*slot)->writer, &writer)) {
        unshare((const wg_writer *)*slot);
        *slot = copy_writer(&writer);
    }
    (*slot)->uses++;
    return &(*slot)->writer;
}

static void entry_clear(void *value) {
    wg_entry *entry = value;
    unshare(entry->writer);
    free(entry->base);
}

void wg_entries_init(wg_store *store) {
    store->overlay.free_value = entry_clear;
    store->found = wg_alloc((1U << FOUND_BITS) * sizeof *store->found);
}

static wg_entry *_Atomic *slot_of(const wg_store *store, const char *path) {
    size_t length = strlen(path), tail = WG_MIN(length, sizeof(uint64_t));
    uint64_t last = 0;
    memcpy(&last, path + length - tail, tail);
    return &store->found[(last + length) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FOUND_BITS)];
}

/* One change asks for its entry and its folder's many times. Readers may do so side by side. */
wg_entry *wg_overlay_get(const wg_store *store, const char *path) {
    if (store->overlay.count == 0)
        return NULL;
    wg_entry *_Atomic *slot = slot_of(store, path);
    wg_entry *entry = atomic_load_explicit(slot, memory_order_relaxed);
    if (entry && wg_streq(entry->path, path))
        return entry;
    if ((entry = wg_map_get(&store->overlay, path)))
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    return entry;
}

void wg_entries_clear(wg_store *store) {
    wg_map_clear(&store->overlay);
    free((void *)wg_take(store->found));
    for (size_t i = 0; i < WG_COUNT(store->writers); i++)
        unshare((const wg_writer *)wg_take(store->writers[i]));
}

void wg_entry_set_base(wg_entry *entry, const wg_base *base) {
    free(wg_take(entry->base));
    if (wg_digest_is_set(&base->state) || base->text)
        *(entry->base = wg_alloc(sizeof *base)) = *base;
}

void wg_entries_set(wg_store *store, const char *path, const wg_draft *draft) {
    if (!draft) {
        *slot_of(store, path) = NULL;
        wg_map_remove(&store->overlay, path);
        return;
    }
    wg_map_node *node = wg_map_emplace(&store->overlay, path, sizeof(wg_entry));
    wg_entry *entry = node->value;
    const wg_writer *former = entry->writer;
    entry->path = node->key;
    entry->is_synced =
        entry->is_synced && entry->blob == draft->blob && wg_entry_base(entry).text == draft->base.text;
    entry->blob = draft->blob;
    entry->ino = draft->ino;
    entry->writer = share(store, draft->writer);
    entry->type = (uint16_t)draft->type;
    entry->is = draft->is;
    entry->flaw = draft->type == S_IFREG ? draft->flaw : WG_NO_FLAW;
    entry->checksum = draft->checksum;
    entry->review_state = WG_UNSETTLED;
    entry->was_packed = entry->lacks_default_acl = false;
    wg_entry_set_base(entry, &draft->base);
    unshare(former);
    wg_blob latest = WG_MAX(draft->blob, draft->base.text);
    if (latest > store->last_blob) /* only while the journal is read */
        store->last_blob = latest;
}

wg_actor wg_entry_actor(const wg_entry *entry) {
    return (wg_actor){.uid = entry->writer->uid, .pid = entry->writer->pid, .run = entry->writer->run};
}

wg_base wg_entry_base(const wg_entry *entry) {
    return entry->base ? *entry->base : (wg_base){0};
}

bool wg_entry_has_base(const wg_entry *entry) {
    return entry->base && wg_digest_is_set(&entry->base->state);
}

wg_digest wg_entry_base_state(const wg_entry *entry) {
    return entry->base ? wg_digest_unpack(&entry->base->state) : (wg_digest){0};
}

bool wg_entry_began_from(const wg_entry *entry, const wg_digest *state) {
    return wg_streq(wg_entry_base_state(entry).hex, state->hex);
}

wg_draft wg_entry_expand(const wg_entry *entry) {
    return (wg_draft){entry->blob, entry->ino, wg_entry_base(entry), *entry->writer,
                      entry->type, entry->is,  entry->flaw,          entry->checksum};
}

wg_draft wg_draft_of(const wg_entry *entry) {
    wg_draft draft = wg_entry_expand(entry);
    draft.writer.command = wg_strdup(draft.writer.command);
    draft.writer.under = draft.writer.under ? wg_strdup(draft.writer.under) : NULL;
    draft.writer.run = draft.writer.run ? wg_strdup(draft.writer.run) : NULL;
    return draft;
}

void wg_draft_take_blob(wg_draft *draft, const wg_entry *entry) {
    draft->blob = entry->blob;
    draft->type = entry->type;
    draft->ino = entry->ino;
    draft->checksum = entry->checksum;
    draft->flaw = entry->flaw ? entry->flaw : draft->flaw;
}

void wg_draft_clear(wg_draft *draft) {
    free(draft->writer.command);
    free(draft->writer.under);
    free(draft->writer.run);
}
