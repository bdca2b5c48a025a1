#include "last_status.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "stamps.h"
#include "wg/location.h"

#define NAME "last-status"
#define FORMAT 1
#define LEAST_ENTRIES 1000
#define LEAST_JOURNAL ((off_t)LEAST_ENTRIES * 100) /* no entry takes fewer bytes */
#define FILES_PER_ENTRY 20                         /* the stats of so many cost as much as one entry does */
#define LIMIT (64 * WG_MIB)
/* What no file shows, such as a passing error of git's, is looked at again after so long. */
#define LIFETIME_S 600

/* Whose answer it is. */
typedef struct asking {
    int store;
    const wg_disk *host;
    const wg_caller *caller;
    json_object *request;
    const wg_view *daemon; /* or NULL */
} asking;

/* What a daemon knows that its files do not say. */
static void add_daemon(stamps *s, const wg_view *view) {
    static int64_t started; /* the mutex of reviews guards it */
    started = started ?: wg_now_us();
    size_t flaws = 0;
    WG_OVERLAY_EACH(node, view->store)
        flaws += ((const wg_entry *)node->value)->flaw;
    wg_autofree char *state = wg_format("%d %" PRId64 " %zu", (int)getpid(), started, flaws);
    wg_hash_add_field(&s->hash, state);
}

/* What a daemon takes in only at its start. */
static void add_command(stamps *s, const char *root) {
    for (char **variable = environ; *variable; variable++)
        if (!wg_after(*variable, "_=") && !wg_after(*variable, "OLDPWD=") && !wg_after(*variable, "PWD="))
            wg_hash_add_field(&s->hash, *variable);
    wg_policy_sources sources = {0};
    wg_policy_sources_default(&sources, root);
    const char *files[] = {"/proc/self/exe", sources.system_file, sources.user_file};
    for (size_t i = 0; i < WG_COUNT(files); i++)
        stamps_add_file(s, AT_FDCWD, files[i], STAMP_FOLLOW);
}

/* All that costs little to look at. Like the next two, it yields "" if it cannot be relied on. */
static wg_digest stamp_nearby(const asking *a, json_object *kept, int64_t before) {
    stamps s = stamps_begin(before, 0);
    size_t length;
    const char *reply = wg_json_wire(wg_json_get(kept, "reply"), &length);
    wg_hash_add(&s.hash, reply, length);
    wg_autofree char *who =
        wg_format("%u %d %d %d %s", (unsigned)a->caller->actor.uid, (int)a->caller->right,
                  a->caller->sees_only_own, wg_json_bool(a->request, "commits"), a->host->place.root);
    wg_hash_add_field(&s.hash, who);
    if (a->daemon)
        add_daemon(&s, a->daemon);
    else
        add_command(&s, a->host->place.root);
    WG_JSON_EACH(path, wg_json_get(kept, "looked"))
        stamps_add_file(&s, AT_FDCWD, json_object_get_string(path), STAMP_UNLISTED);
    WG_JSON_EACH(path, wg_json_get(kept, "listed"))
        stamps_add_file(&s, AT_FDCWD, json_object_get_string(path), 0);

    s.before = INT64_MAX; /* only whoever has the store writes these */
    static const char *const own[] = {"format", "journal", "git-facts"};
    for (size_t i = 0; i < WG_COUNT(own); i++)
        stamps_add_file(&s, a->store, own[i], 0);
    return stamps_end(&s);
}

static wg_digest stamp_host(const asking *a, json_object *kept, int64_t before) {
    stamps s = stamps_begin(before, (size_t)wg_json_int(kept, "entries") * FILES_PER_ENTRY);
    const int tops[] = {a->host->root, a->host->external_gitdir};
    for (size_t i = 0; i < WG_COUNT(tops) && tops[i] >= 0; i++) {
        stamps_add_file(&s, tops[i], ".", 0);
        stamps_add_folder(&s, tops[i], ".", true);
    }
    return stamps_end(&s);
}

static wg_digest stamp_blobs(const asking *a, json_object *kept, int64_t before) {
    (void)kept;
    stamps s = stamps_begin(before, SIZE_MAX);
    stamps_add_folder(&s, a->store, "blobs", false);
    return stamps_end(&s);
}

/* The cheapest, and the likeliest to have changed, come first. */
static const struct {
    const char *key;
    wg_digest (*take)(const asking *a, json_object *kept, int64_t before);
} parts[] = {{"nearby", stamp_nearby}, {"host", stamp_host}, {"blobs", stamp_blobs}};

static bool still_holds(const asking *a, json_object *kept) {
    int64_t now = time(NULL), then = wg_json_int(kept, "time");
    if (wg_json_int(kept, "format") != FORMAT || then > now || then <= now - LIFETIME_S ||
        !json_object_is_type(wg_json_get(kept, "reply"), json_type_object))
        return false;
    for (size_t i = 0; i < WG_COUNT(parts); i++) {
        wg_digest present = parts[i].take(a, kept, INT64_MAX);
        if (!*present.hex || !wg_streq(present.hex, wg_json_str(kept, parts[i].key)))
            return false;
    }
    return true;
}

static bool recall(const asking *a, json_object *reply) {
    wg_auto(wg_buf) text = {0};
    wg_autojson json_object *kept =
        wg_read_file(a->store, NAME, LIMIT, &text) == 0 ? wg_json_parse(wg_buf_str(&text), text.len) : NULL;
    if (!still_holds(a, kept))
        return false;
    json_object_object_foreach(wg_json_get(kept, "reply"), key, value)
        json_object_object_add(reply, key, json_object_get(value));
    return true;
}

bool wg_recall_status(const char *root, wg_caller *caller, json_object *request, json_object *reply) {
    struct stat st;
    wg_error ignored;
    wg_autoptr(wg_disk) host = NULL;
    wg_autofree char *folder = wg_store_path(root);
    wg_autoclose int store = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 || fstatat(store, "journal", &st, 0) < 0 || st.st_uid != geteuid() ||
        st.st_size < LEAST_JOURNAL || wg_disk_open(root, &host, &ignored) < 0)
        return false;
    if (recall(&(asking){store, host, caller, request}, reply))
        return true;
    caller->looked_at = stamps_await_tick();
    return false;
}

static asking asking_of(const call *c) {
    return (asking){c->view->store->dir, c->view->host, c->caller, c->request,
                    c->view->watches ? c->view : NULL};
}

bool last_status_recall(const call *c) {
    if (!c->view->watches) /* wg_recall_status() has come first */
        return false;
    c->caller->looked_at = 0;
    if (wg_overlay_count(c->view->store) < LEAST_ENTRIES || c->guard->notes.count > 0 ||
        !wg_view_is_watched(c->view))
        return false;
    wg_txn_pause(c->txn);
    bool holds = recall((asking[]){asking_of(c)}, c->reply);
    if (!holds)
        c->caller->looked_at = stamps_await_tick();
    wg_txn_resume(c->txn);
    return holds;
}

/* An error may pass, and a writer may end, with no change to any file. */
static bool is_provisional(const call *c, const items *all) {
    WG_MAP_EACH(node, &all->by_path)
        if (((const item *)node->value)->unread.code < 0)
            return true;
    WG_OVERLAY_EACH(node, c->view->store) {
        const wg_entry *entry = node->value;
        if (entry->is_undecided || entry->was_emptied)
            return true;
    }
    return all->has_unread_source;
}

void last_status_keep(const call *c, const items *all) {
    wg_store *store = c->view->store;
    asking a = asking_of(c);
    if (wg_overlay_count(store) < LEAST_ENTRIES) {
        unlinkat(store->dir, NAME, 0);
        return;
    }
    if (!c->caller->looked_at || is_provisional(c, all))
        return;
    if (!a.daemon) { /* closing the store later would outdate the journal's stamp */
        wg_store_tidy(store);
        if (wg_store_seal(store) < 0)
            return;
    }

    wg_autojson json_object *kept = json_object_new_object();
    wg_json_set_int(kept, "format", FORMAT);
    wg_json_set_int(kept, "time", time(NULL));
    wg_json_set_int(kept, "entries", (int64_t)wg_overlay_count(store));
    json_object_object_add(kept, "reply", json_object_get(c->reply));
    json_object *looked = wg_json_add_array(kept, "looked"), *listed = wg_json_add_array(kept, "listed");
    WG_MAP_EACH(node, &all->outside)
        wg_json_push_str(*(const bool *)node->value ? listed : looked, node->key);
    for (size_t i = 0; i < WG_COUNT(parts); i++) {
        wg_digest present = parts[i].take(&a, kept, c->caller->looked_at);
        if (!*present.hex)
            return;
        wg_json_set_str(kept, parts[i].key, present.hex);
    }

    /* Whatever a failure or a crash leaves of it does not parse, or does not match. */
    size_t length;
    const char *text = wg_json_wire(kept, &length);
    wg_autoclose int fd =
        openat(store->dir, NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && wg_write_all(fd, text, length) < 0)
        unlinkat(store->dir, NAME, 0);
}
