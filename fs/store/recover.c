/* A crash can leave a blob that no record names or that the host has a name for too, and a power cut a record
 * whose blob was never synced. Either may cut a file off in the middle of a save. A journal that has lost its
 * end looks no different, and then the blobs are all that is left of its changes. */
#include <fcntl.h>
#include <unistd.h>

#include "parts.h"
#include "wg/rejected.h"

#define MOST_NAMED 10

typedef struct listing {
    wg_blobs *all, *files;
} listing;

static int collect_blob(void *data, const char *name, mode_t type) {
    const listing *found = data;
    wg_blob blob = strtoull(name, NULL, 16);
    if (!wg_streq(name, wg_blob_name_of(blob).text))
        return 0;
    wg_blobs_add(found->all, blob);
    if (S_ISREG(type))
        wg_blobs_add(found->files, blob);
    return 0;
}

static bool may_be_only_copy(const wg_store *store, wg_blob blob) {
    struct stat st;
    return fstatat(store->blobs, wg_blob_name_of(blob).text, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
           (S_ISREG(st.st_mode) && st.st_size > 0 && st.st_nlink == 1);
}

/* What cannot be kept elsewhere stays where it is, as a full disk must not stop a mount. */
static void set_aside(wg_store *store, const wg_blobs *strays) {
    wg_auto(wg_rejected) kept = {store, "unnamed"};
    int r = 0;
    for (size_t i = 0; i < strays->count && r == 0; i++)
        r = wg_rejected_add(&kept, &(wg_entry){.path = "", .blob = strays->each[i], .type = S_IFREG}, "");
    r = r < 0 ? r : wg_rejected_finish(&kept);
    for (size_t i = 0; i < strays->count; i++)
        if (r == 0)
            wg_blob_delete(store, strays->each[i]);
        else if (strays->each[i] > store->last_blob)
            store->last_blob = strays->each[i];
    wg_warn(
        "the journal has no record of %zu held file%s, as after a crash or damage; what is left is in %s%s",
        strays->count, strays->count == 1 ? "" : "s", r == 0 ? kept.path : store->folder,
        r == 0 ? "" : "/blobs");
}

static void clear_unnamed(wg_store *store, const wg_blobs *present, const wg_blobs *named) {
    wg_auto(wg_blobs) strays = {0};
    for (size_t i = 0; i < present->count; i++) {
        if (wg_blobs_have(named, present->each[i]))
            continue;
        if (may_be_only_copy(store, present->each[i]))
            wg_blobs_add(&strays, present->each[i]);
        else
            wg_blob_delete(store, present->each[i]);
    }
    if (strays.count > 0)
        set_aside(store, &strays);
}

static int drop_entries_without_blob(wg_store *store, const wg_blobs *present) {
    wg_auto(wg_batch) batch = {0};
    WG_MAP_EACH(node, &store->overlay) {
        const wg_entry *entry = node->value;
        if (!entry->blob || wg_blobs_have(present, entry->blob))
            continue;
        if (batch.count < MOST_NAMED)
            wg_warn("the held change to %s is lost: its content is missing from %s/blobs", entry->path,
                    store->folder);
        wg_batch_drop(&batch, entry->path);
    }
    if (batch.count > MOST_NAMED)
        wg_warn("%zu more held changes are lost in the same way", batch.count - MOST_NAMED);
    return wg_store_commit(store, &batch);
}

/* What is approved was synced first, and the host has what is published. */
static bool may_be_interrupted(const wg_entry *entry) {
    return entry->type == S_IFREG && !entry->checksum && !entry->flaw && !entry->is.approved &&
           !entry->is.published;
}

int wg_store_recover(wg_store *store) {
    wg_auto(wg_blobs) named = {0}, unapproved = {0}, present = {0}, files = {0};
    int r = wg_list_folder(store->blobs, "", collect_blob, &(listing){&present, &files});
    if (r < 0)
        return r;
    wg_blobs_sort(&present);
    wg_blobs_sort(&files);
    WG_MAP_EACH(node, &store->overlay) {
        wg_entry *entry = node->value;
        entry->durable = entry->is_synced = entry->announced = true;
        if (S_ISREG(entry->type) != wg_blobs_have(&files, entry->blob))
            entry->flaw = WG_DAMAGED;
        if (!store->is_sealed && may_be_interrupted(entry))
            entry->flaw = WG_INTERRUPTED;
        wg_blobs_add_entry(&named, entry);
        /* An approved one may be the host's file by now, and goes when its approval is finished. */
        if (!store->is_sealed && !entry->is.approved)
            wg_blobs_add_entry(&unapproved, entry);
    }
    wg_blobs_sort(&named);

    clear_unnamed(store, &present, &named); /* first, since a copy may need one of their numbers */
    for (size_t i = 0; i < unapproved.count && r == 0; i++)
        r = wg_blob_unshare(store, unapproved.each[i]);
    if (r == 0 && named.count > 0 && !store->is_sealed) /* a kill leaves what was written in memory */
        r = wg_sys(syncfs(store->blobs));
    return r < 0 ? r : drop_entries_without_blob(store, &present);
}
