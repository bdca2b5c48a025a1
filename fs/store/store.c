/* The overlay and the marks. Memory changes only once the journal has the record. */
#include <fcntl.h>
#include <unistd.h>

#include "journal.h"
#include "parts.h"

void wg_store_apply(void *data, const wg_store_changes *changes) {
    wg_store *store = data;
    store->is_sealed = changes->count == 0;
    for (size_t i = 0; i < changes->count; i++) {
        const wg_store_change *change = &changes->each[i];
        if (change->path)
            wg_entries_set(store, change->path, change->removes ? NULL : &change->entry);
        else if (change->removes)
            wg_map_remove(&store->marks, change->name);
        else
            wg_map_put(&store->marks, change->name, wg_strdup(change->value));
    }
}

void wg_batch_put(wg_batch *batch, const char *path, const wg_draft *draft) {
    wg_store_line_entry(&batch->line, path, draft, false);
    batch->count++;
    batch->grows = true;
}

void wg_batch_drop(wg_batch *batch, const char *path) {
    wg_store_line_entry(&batch->line, path, NULL, false);
    batch->count++;
}

void wg_batch_mark(wg_batch *batch, const char *name, const char *value) {
    wg_store_line_mark(&batch->line, name, value);
    batch->count++;
}

void wg_batch_clear(wg_batch *batch) {
    wg_buf_clear(&batch->line);
    *batch = (wg_batch){0};
}

/* Gathers the blobs of the entries that `changes` touch. Returns whether any of those entries is durable. */
static bool gather_blobs(const wg_store *store, const wg_store_changes *changes, wg_blobs *blobs) {
    bool durable = false;
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->each[i].path;
        const wg_entry *entry = path ? wg_overlay_get(store, path) : NULL;
        if (entry)
            wg_blobs_add_entry(blobs, entry);
        durable = durable || (entry && entry->durable);
    }
    wg_blobs_sort(blobs);
    return durable;
}

static void retire_blob(wg_store *store, wg_blob blob) {
    wg_blob_changing(store, blob);
    if (store->unused)
        wg_blobs_add(store->unused, blob);
    else
        wg_blob_delete(store, blob);
}

static void apply_and_retire(wg_store *store, const wg_store_changes *changes) {
    wg_auto(wg_blobs) before = {0}, after = {0};
    bool needs_sync = gather_blobs(store, changes, &before);
    wg_store_apply(store, changes);
    store->revision++;
    if (before.count > 0)
        gather_blobs(store, changes, &after);
    for (size_t i = 0; i < before.count; i++) {
        if (wg_blobs_have(&after, before.each[i]))
            continue;
        /* After a power cut, the journal must not name a blob that is gone in place of the one that followed.
         */
        int r = needs_sync ? wg_store_sync(store) : 0;
        if (r < 0) {
            wg_warn("cannot sync the store %s: %s", store->folder, strerror(-r));
            return;
        }
        needs_sync = false;
        retire_blob(store, before.each[i]);
    }
}

int wg_store_commit(wg_store *store, wg_batch *batch) {
    wg_auto(wg_batch) taken = *batch;
    *batch = (wg_batch){0};
    if (taken.count == 0)
        return 0;
    wg_store_line_end(&taken.line);
    int r = wg_journal_append(store->journal, &taken.line, taken.count, taken.grows);
    if (r < 0)
        return r;
    wg_auto(wg_store_changes) changes = {0};
    if (!wg_store_changes_read(&changes, taken.line.data, taken.line.len))
        abort(); /* we have just written it */
    apply_and_retire(store, &changes);
    return 0;
}

void wg_approval_add(wg_approval *approval, wg_entry *entry, const wg_packed_digest *base) {
    wg_draft approved = wg_entry_expand(entry);
    approved.base.state = *base;
    wg_store_line_entry(&approval->line, entry->path, &approved, true);
    *WG_APPEND(approval->each, approval->count) = (struct wg_approved){entry, approved.base};
}

void wg_approval_clear(wg_approval *approval) {
    wg_buf_clear(&approval->line);
    free(approval->each);
    *approval = (wg_approval){0};
}

int wg_store_approve(wg_store *store, wg_approval *approval) {
    wg_store_line_end(&approval->line);
    int r = wg_journal_append(store->journal, &approval->line, approval->count, true);
    for (size_t i = 0; r == 0 && i < approval->count; i++) {
        approval->each[i].entry->is.approved = true;
        wg_entry_set_base(approval->each[i].entry, &approval->each[i].base);
    }
    store->revision++;
    store->is_sealed = false;
    return r;
}

int wg_store_put(wg_store *store, const char *path, const wg_draft *draft) {
    wg_batch batch = {0};
    wg_batch_put(&batch, path, draft);
    return wg_store_commit(store, &batch);
}

int wg_store_drop(wg_store *store, const char *path) {
    wg_batch batch = {0};
    wg_batch_drop(&batch, path);
    return wg_store_commit(store, &batch);
}

int wg_store_mark(wg_store *store, const char *name, const char *value) {
    const char *old = wg_map_get(&store->marks, name);
    if (old && value ? wg_streq(old, value) : old == value)
        return 0;
    wg_batch batch = {0};
    wg_batch_mark(&batch, name, value);
    return wg_store_commit(store, &batch);
}

void wg_store_note(wg_store *store, const char *name, const char *value) {
    int r = wg_store_mark(store, name, value);
    if (r < 0)
        wg_warn("cannot write to the store %s: %s; you may be asked a needless question", store->folder,
                strerror(-r));
}

static int sync_names(wg_store *store) {
    if (store->has_synced_names)
        return 0;
    wg_autoclose int parent = openat(store->dir, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || fsync(store->dir) < 0 || fsync(parent) < 0)
        return wg_errno();
    store->has_synced_names = true;
    return 0;
}

int wg_store_sync(wg_store *store) {
    int r = sync_names(store);
    return r < 0 ? r : fsync(store->blobs) < 0 ? wg_errno() : wg_journal_sync(store->journal);
}

static void move_line(wg_buf *line, wg_buf *lines) {
    wg_store_line_end(line);
    wg_buf_add(lines, line->data, line->len);
    wg_buf_resize(line, 0);
}

int wg_store_rewrite(wg_store *store) {
    wg_auto(wg_buf) lines = {0}, line = {0};
    WG_MAP_EACH(node, &store->overlay) {
        wg_draft entry = wg_entry_expand(node->value);
        wg_store_line_entry(&line, node->key, &entry, entry.is.approved);
        move_line(&line, &lines);
    }
    WG_MAP_EACH(node, &store->marks) {
        wg_store_line_mark(&line, node->key, node->value);
        move_line(&line, &lines);
    }
    store->is_sealed = false;
    return wg_journal_replace(store->journal, &lines, store->overlay.count + store->marks.count);
}

void wg_store_tidy(wg_store *store) {
    bool must = wg_journal_has_lost_data(store->journal);
    if (!must && wg_journal_length(store->journal) < 3 * (store->overlay.count + store->marks.count) + 500)
        return;
    int r = wg_store_rewrite(store);
    if (r < 0 && must)
        wg_warn("cannot write the journal in %s: %s", store->folder, strerror(-r));
}
