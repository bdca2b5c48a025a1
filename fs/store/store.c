/* The overlay and the marks. Memory changes only by replaying a record that the journal already has. */
#include "wg/store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "journal.h"

#define ENTRY "entry:"
#define MARK "mark:"

static const struct {
    const char *name;
    size_t offset;
} flags[] = {
    {"published", offsetof(wg_entry, published)}, {"request", offsetof(wg_entry, request)},
    {"tentative", offsetof(wg_entry, tentative)}, {"conflict", offsetof(wg_entry, conflict)},
    {"granted", offsetof(wg_entry, granted)},
};

static json_object *entry_to_json(const wg_entry *entry) {
    json_object *json = json_object_new_object();
    wg_json_set_int(json, "blob", (int64_t)entry->blob);
    wg_json_set_int(json, "type", entry->type);
    wg_json_set_int(json, "ino", (int64_t)entry->ino);
    wg_json_set_str(json, "base", wg_digest_unpack(&entry->base).hex);
    wg_json_set_int(json, "base_text", (int64_t)entry->base_text);
    wg_json_set_int(json, "time", entry->writer.time);
    wg_json_set_int(json, "uid", entry->writer.uid);
    wg_json_set_int(json, "pid", entry->writer.pid);
    wg_json_set_str(json, "command", entry->writer.command);
    wg_json_set_str(json, "under", entry->writer.under);
    for (size_t i = 0; i < WG_COUNT(flags); i++)
        if (*(const bool *)((const char *)entry + flags[i].offset))
            wg_json_set_bool(json, flags[i].name, true);
    return json;
}

bool wg_entry_has_base(const wg_entry *entry) {
    return wg_digest_is_set(&entry->base);
}

bool wg_entry_began_from(const wg_entry *entry, const wg_digest *state) {
    return wg_streq(wg_digest_unpack(&entry->base).hex, state->hex);
}

static char *share_text(wg_store *store, const char *text) {
    size_t *uses = wg_map_get(&store->texts, text);
    uses = uses ? uses : wg_alloc(sizeof *uses);
    ++*uses;
    return (char *)wg_map_put(&store->texts, text, uses)->key;
}

static void unshare_text(wg_store *store, const char *text) {
    size_t *uses = text ? wg_map_get(&store->texts, text) : NULL;
    if (uses && --*uses == 0)
        wg_map_remove(&store->texts, text);
}

static void entry_from_json(wg_store *store, wg_entry *entry, json_object *json) {
    wg_blob blob = (wg_blob)wg_json_int(json, "blob");
    if (blob != entry->blob)
        entry->digest = (wg_packed_digest){0};
    entry->blob = blob;
    entry->type = (mode_t)wg_json_int(json, "type");
    entry->ino = (uint64_t)wg_json_int(json, "ino");
    entry->base = wg_digest_pack(wg_json_str(json, "base"));
    entry->base_text = (wg_blob)wg_json_int(json, "base_text");
    entry->writer = (wg_writer){
        .time = wg_json_int(json, "time"),
        .uid = (uid_t)wg_json_int(json, "uid"),
        .pid = (pid_t)wg_json_int(json, "pid"),
        .command = share_text(store, wg_json_str(json, "command")),
        .under = wg_json_get(json, "under") ? share_text(store, wg_json_str(json, "under")) : NULL};
    for (size_t i = 0; i < WG_COUNT(flags); i++)
        *(bool *)((char *)entry + flags[i].offset) = wg_json_bool(json, flags[i].name);
    entry->approved = wg_json_bool(json, "approved");
    entry->standing = WG_UNSETTLED;
}

static void apply_entry(wg_store *store, const char *path, json_object *json) {
    wg_entry *entry = wg_map_get(&store->overlay, path);
    wg_writer former = entry ? entry->writer : (wg_writer){0};
    if (json && !entry) {
        entry = wg_alloc(sizeof *entry);
        entry->path = wg_map_put(&store->overlay, path, entry)->key;
    }
    if (json) {
        entry_from_json(store, entry, json);
        store->last_blob = WG_MAX(store->last_blob, WG_MAX(entry->blob, entry->base_text));
    } else {
        wg_map_remove(&store->overlay, path);
    }
    unshare_text(store, former.command);
    unshare_text(store, former.under);
}

static void apply(void *data, json_object *record) {
    wg_store *store = data;
    json_object_object_foreach(record, key, value) {
        const char *path = wg_after(key, ENTRY), *name = wg_after(key, MARK);
        if (path)
            apply_entry(store, path, value);
        else if (name && value)
            wg_map_put(&store->marks, name, wg_strdup(json_object_get_string(value)));
        else if (name)
            wg_map_remove(&store->marks, name);
    }
}

static void batch_set(wg_batch *batch, const char *kind, const char *name, json_object *value) {
    wg_autofree char *key = wg_format("%s%s", kind, name);
    if (!batch->record)
        batch->record = json_object_new_object();
    json_object_object_add(batch->record, key, value);
}

void wg_batch_put(wg_batch *batch, const char *path, const wg_entry *entry) {
    batch_set(batch, ENTRY, path, entry_to_json(entry));
    batch->grows = true;
}

void wg_batch_drop(wg_batch *batch, const char *path) {
    batch_set(batch, ENTRY, path, NULL);
}

void wg_batch_mark(wg_batch *batch, const char *name, const char *value) {
    batch_set(batch, MARK, name, value ? json_object_new_string(value) : NULL);
}

void wg_batch_clear(wg_batch *batch) {
    json_object_put(batch->record);
    *batch = (wg_batch){0};
}

/* Adds to `names` the blobs of the entries that `record` touches, or takes them out. Returns whether any of
 * those entries is durable. */
static bool gather_blobs(const wg_store *store, json_object *record, wg_map *names, bool add) {
    bool durable = false;
    json_object_object_foreach(record, key, value) {
        (void)value;
        const wg_entry *entry =
            wg_after(key, ENTRY) ? wg_map_get(&store->overlay, key + strlen(ENTRY)) : NULL;
        for (int i = 0; entry && i < 2; i++) {
            wg_blob_name name = wg_blob_name_of(i ? entry->base_text : entry->blob);
            if (add && !wg_streq(name.text, "0"))
                wg_map_put(names, name.text, NULL);
            else
                wg_map_remove(names, name.text);
        }
        durable = durable || (entry && entry->durable);
    }
    return durable;
}

static void add_line(wg_buf *lines, const wg_batch *batch) {
    size_t len;
    const char *wire = wg_json_wire(batch->record, &len);
    wg_buf_add(lines, wire, len);
    wg_buf_putc(lines, '\n');
}

int wg_store_commit(wg_store *store, wg_batch *batch) {
    wg_auto(wg_batch) taken = *batch;
    *batch = (wg_batch){0};
    if (!taken.record)
        return 0;
    wg_auto(wg_buf) line = {0};
    add_line(&line, &taken);
    int r = wg_journal_append(store->journal, &line, (size_t)json_object_object_length(taken.record),
                              taken.grows);
    if (r < 0)
        return r;

    wg_auto(wg_map) unused = {0};
    bool durable = gather_blobs(store, taken.record, &unused, true);
    apply(store, taken.record);
    store->revision++;
    gather_blobs(store, taken.record, &unused, false);
    /* After a power cut, the journal must not name a blob that is gone in place of the one that followed. */
    if (durable && unused.count > 0 && wg_store_sync(store) < 0)
        return 0;
    WG_MAP_EACH(node, &unused) {
        wg_blob blob = strtoull(node->key, NULL, 16);
        if (store->unused)
            *WG_APPEND(store->unused->each, store->unused->count) = blob;
        else
            wg_blob_delete(store, blob);
    }
    return 0;
}

void wg_approval_add(wg_approval *approval, wg_entry *entry, const wg_packed_digest *base) {
    wg_entry approved = *entry;
    approved.base = *base;
    json_object *json = entry_to_json(&approved);
    wg_json_set_bool(json, "approved", true);
    wg_auto(wg_batch) alone = {0};
    batch_set(&alone, ENTRY, entry->path, json);

    size_t len;
    const char *wire = wg_json_wire(alone.record, &len);
    wg_buf_putc(&approval->line, approval->count ? ',' : '{');
    wg_buf_add(&approval->line, wire + 1, len - strlen("{}"));
    *WG_APPEND(approval->each, approval->count) = (struct wg_approved){entry, *base};
}

void wg_approval_clear(wg_approval *approval) {
    wg_buf_clear(&approval->line);
    free(approval->each);
    *approval = (wg_approval){0};
}

int wg_store_approve(wg_store *store, wg_approval *approval) {
    wg_buf_puts(&approval->line, "}\n");
    int r = wg_journal_append(store->journal, &approval->line, approval->count, true);
    for (size_t i = 0; r == 0 && i < approval->count; i++) {
        approval->each[i].entry->approved = true;
        approval->each[i].entry->base = approval->each[i].base;
    }
    store->revision++;
    return r;
}

int wg_store_put(wg_store *store, const char *path, const wg_entry *entry) {
    wg_batch batch = {0};
    wg_batch_put(&batch, path, entry);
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

int wg_store_sync(wg_store *store) {
    return fsync(store->blobs) < 0 ? wg_errno() : wg_journal_sync(store->journal);
}

void wg_store_tidy(wg_store *store) {
    size_t live = store->overlay.count + store->marks.count;
    if (wg_journal_length(store->journal) < 3 * live + 500)
        return;
    wg_auto(wg_buf) lines = {0};
    WG_MAP_EACH(node, &store->overlay) {
        wg_auto(wg_batch) batch = {0};
        wg_batch_put(&batch, node->key, node->value);
        add_line(&lines, &batch);
    }
    WG_MAP_EACH(node, &store->marks) {
        wg_auto(wg_batch) batch = {0};
        wg_batch_mark(&batch, node->key, node->value);
        add_line(&lines, &batch);
    }
    wg_journal_replace(store->journal, &lines, live);
}

/* A file is renamed into the store by a link and an unlink. Between them, it is still the host's too. */
static int unshare_blob(wg_store *store, const char *name) {
    wg_content copy = {0};
    if (fstatat(store->blobs, name, &copy.st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(copy.st.st_mode) ||
        copy.st.st_nlink == 1)
        return 0;
    wg_blob fresh;
    copy.fd = wg_blob_open(store, strtoull(name, NULL, 16));
    int r = wg_blob_make(store, &copy, &fresh);
    wg_closep(&copy.fd);
    return r < 0 ? r : wg_sys(renameat(store->blobs, wg_blob_name_of(fresh).text, store->blobs, name));
}

/* A crash can leave a blob that no record names, and a power cut a record whose blob was never synced. */
static int recover(wg_store *store) {
    wg_auto(wg_map) missing = {0}; /* the name of a blob in use -> its entry, or NULL for a base text */
    WG_MAP_EACH(node, &store->overlay) {
        wg_entry *entry = node->value;
        entry->durable = entry->announced = true;
        if (entry->blob)
            wg_map_put(&missing, wg_blob_name_of(entry->blob).text, entry);
        if (entry->base_text)
            wg_map_put(&missing, wg_blob_name_of(entry->base_text).text, NULL);
    }

    wg_auto(wg_strv) names = {0}, kept = {0};
    int r = wg_list_folder(store->blobs, "", wg_collect_name, &names);
    WG_STRV_EACH(name, &names) {
        if (wg_map_remove(&missing, name))
            wg_strv_add(&kept, name);
        else
            wg_blob_delete(store, strtoull(name, NULL, 16));
    }
    WG_STRV_EACH(name, &kept)
        r = r < 0 ? r : unshare_blob(store, name);

    wg_auto(wg_batch) batch = {0};
    WG_MAP_EACH(node, &missing)
        if (node->value)
            wg_batch_drop(&batch, ((const wg_entry *)node->value)->path);
    return r < 0 ? r : wg_store_commit(store, &batch);
}

static int check_format(int dir, const char *workspace, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    int r = wg_read_file(dir, "format", 64, &text);
    if (r == -ENOENT) {
        wg_buf_printf(&text, "%d\n", WG_STORE_FORMAT);
        r = wg_write_file(dir, "workspace", workspace, strlen(workspace), 0600);
        r = r < 0 ? r : wg_write_file(dir, "format", text.data, text.len, 0600);
    }
    if (r < 0)
        return wg_fail(error, r, "%s", strerror(-r));
    long format = strtol(wg_buf_str(&text), NULL, 10);
    if (format != WG_STORE_FORMAT)
        return wg_fail(error, -EPROTONOSUPPORT,
                       "it has format %ld, and this wgctl reads format %d; use the newer wgctl that wrote it",
                       format, WG_STORE_FORMAT);
    return 0;
}

static int open_parts(wg_store *store, const char *folder, const char *workspace, wg_error *error) {
    struct stat st;
    int r = wg_make_folders(folder, 0700);
    if (r < 0 || (r = store->dir = wg_sys(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC))) < 0)
        return wg_fail(error, r, "%s; XDG_STATE_HOME can name another place", strerror(-r));
    if (fstat(store->dir, &st) < 0 || st.st_uid != geteuid())
        return wg_fail(error, -EPERM, "it belongs to another user; run wgctl as that user");
    if ((st.st_mode & 077) && fchmod(store->dir, 0700) < 0)
        return wg_fail(error, wg_errno(), "cannot make it private: %m");

    store->lock = openat(store->dir, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (store->lock < 0 || flock(store->lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? wg_fail(error, -EBUSY, "another wgctl has it open")
                                    : wg_fail(error, wg_errno(), "%m");
    if ((r = check_format(store->dir, workspace, error)) < 0)
        return r;
    if ((mkdirat(store->dir, "blobs", 0700) < 0 && errno != EEXIST) ||
        (store->blobs = openat(store->dir, "blobs", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return wg_fail(error, wg_errno(), "%m");
    if ((r = wg_journal_open(store->dir, apply, store, &store->journal, error)) < 0)
        return r;
    return (r = recover(store)) < 0 ? wg_fail(error, r, "%s", strerror(-r)) : 0;
}

int wg_store_open(const char *folder, const char *workspace, wg_store **out, wg_error *error) {
    wg_autoptr(wg_store) store = wg_alloc(sizeof(wg_store));
    store->dir = store->blobs = store->lock = -1;
    store->overlay.free_value = store->marks.free_value = store->texts.free_value = free;
    wg_error cause;
    int r = open_parts(store, folder, workspace, &cause);
    if (r < 0)
        return wg_fail(error, r, "cannot open the store %s: %s", folder, cause.message);
    *out = wg_take(store);
    return 0;
}

void wg_store_free(wg_store *store) {
    if (store->journal)
        wg_journal_free(store->journal);
    wg_map_clear(&store->overlay);
    wg_map_clear(&store->marks);
    wg_map_clear(&store->texts);
    wg_closep(&store->blobs);
    wg_closep(&store->dir);
    wg_closep(&store->lock);
    free(store);
}
