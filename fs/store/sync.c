/* Making the store durable, and closing it in order. */
#include <fcntl.h>
#include <unistd.h>

#include "journal.h"
#include "parts.h"

static int sync_blob(const wg_store *store, wg_blob blob) {
    wg_autoclose int located = wg_blob_open(store, blob);
    wg_autoclose int file = located < 0 ? located : wg_reopen(located, O_RDONLY);
    return file < 0 ? file : wg_sys(fsync(file));
}

static int sync_entry(const wg_store *store, const wg_entry *entry) {
    wg_blob base_text = wg_entry_base(entry).text;
    int r = entry->type == S_IFREG ? sync_blob(store, entry->blob) : 0;
    return r == 0 && base_text ? sync_blob(store, base_text) : r;
}

int wg_store_sync_blobs(wg_store *store, const wg_map *entries) {
    size_t unsynced = 0;
    WG_MAP_EACH(node, entries)
        unsynced += !((const wg_entry *)node->value)->is_synced;
    if (unsynced > WG_FEW_FILES && syncfs(store->blobs) < 0)
        return wg_errno();
    WG_MAP_EACH(node, entries) {
        wg_entry *entry = node->value;
        int r = unsynced <= WG_FEW_FILES && !entry->is_synced ? sync_entry(store, entry) : 0;
        if (r < 0)
            return r;
        entry->durable = entry->is_synced = true;
    }
    return 0;
}

static bool lacks_checksum(const wg_entry *entry) {
    return entry->type == S_IFREG && !entry->checksum;
}

static void hash_from(wg_store *store, const wg_map_node *node) {
    wg_hashing job = {0};
    for (; node && job.count < WG_HASHED_AT_ONCE; node = node->next[0])
        if (lacks_checksum(node->value))
            wg_hashing_add(store, &job, ((const wg_entry *)node->value)->blob);
    wg_hashing_run(store, &job);
    wg_hashing_end(store, &job);
}

/* Returns how many entries got one. */
static int add_checksums(wg_store *store) {
    int count = 0;
    WG_MAP_EACH(node, &store->overlay) {
        wg_entry *entry = node->value;
        if (!lacks_checksum(entry))
            continue;
        if (count % WG_HASHED_AT_ONCE == 0)
            hash_from(store, node);
        wg_digest state;
        int r = wg_blob_digest(store, entry->blob, &state);
        if (r < 0)
            return r;
        entry->checksum = wg_checksum_of(&state);
        count++;
    }
    wg_store_forget_small_digests(store);
    return count;
}

int wg_store_seal(wg_store *store) {
    bool is_blank = wg_journal_length(store->journal) == 0;
    if (store->is_sealed || is_blank)
        return 0;
    int r;
    if ((r = wg_store_sync_blobs(store, &store->overlay)) < 0 || (r = wg_sys(fsync(store->blobs))) < 0 ||
        (r = add_checksums(store)) < 0 ||
        ((r > 0 || wg_journal_has_lost_data(store->journal)) && (r = wg_store_rewrite(store)) < 0))
        return r;
    wg_auto(wg_buf) empty = {0};
    wg_buf_puts(&empty, "{}\n");
    if ((r = wg_journal_append(store->journal, &empty, 0, false)) < 0)
        return r;
    store->is_sealed = true;
    return wg_store_sync(store);
}
