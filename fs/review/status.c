/* Describing items: "status", "show" and "read". */
#include <fcntl.h>
#include <unistd.h>

#include "commits.h"
#include "decide/approved.h"
#include "last_status.h"
#include "review.h"
#include "state/host.h"
#include "state/watches.h"
#include "view/secrets.h"
#include "wg/gittokens.h"

static int item_danger(const item *it) {
    int danger = item_has_keys(it) ? 1 : it->lead.classification.rule->danger;
    for (size_t i = 0; i < it->lead.config.held_count; i++)
        danger = WG_MAX(danger, it->lead.config.held[i].danger);
    WG_MAP_EACH(node, &it->promoted)
        danger = WG_MAX(danger, ((const promotion *)node->value)->rule->danger);
    return danger;
}

static bool has_hosts_bytes(const wg_view *view, const wg_entry *entry) {
    wg_autoclose int host = wg_host_open(view->host, entry->path),
                     blob = wg_blob_open(view->store, entry->blob);
    wg_digest ours, theirs;
    return wg_host_type(view->host, entry->path) == entry->type && wg_content_digest(host, &theirs) == 0 &&
           wg_content_digest(blob, &ours) == 0 && wg_streq(ours.hex, theirs.hex);
}

static const char *change_of(const wg_view *view, const item *it) {
    const wg_entry *own = wg_overlay_get(view->store, it->path);
    const committed *version = it->count == 0 && !it->is_group ? it->committed.head[0]->value : NULL;
    if (version)
        return !version->file->version.mode && it->committed.count == 1 ? "deleted"
               : wg_host_type(view->host, it->path)                     ? "modified"
                                                                        : "added";
    if (own && !own->blob)
        return "deleted";
    if (!wg_host_type(view->host, it->path))
        return "added";
    return own && !it->is_group && has_hosts_bytes(view, own) ? "mode" : "modified";
}

static void describe_writer(const item *it, json_object *json) {
    const wg_writer *latest = it->lead_entry->writer;
    for (size_t i = 0; i < it->count; i++)
        if (it->entries[i]->writer->time > latest->time)
            latest = it->entries[i]->writer;
    wg_json_set_int(json, "time", latest->time);
    wg_json_set_int(json, "uid", latest->uid);
    wg_json_set_int(json, "pid", latest->pid);
    wg_json_set_str(json, "command", latest->command);
    wg_json_set_str(json, "run", latest->run);
    wg_json_set_str(json, "under", latest->under);
}

static void set_values(json_object *key, const char *side, const wg_strv *values, const char *name,
                       bool shows_tokens) {
    json_object *array = wg_json_add_array(key, side);
    WG_STRV_EACH(value, values) {
        wg_autofree char *hidden = shows_tokens ? NULL : wg_git_tokens_hidden(name, value);
        wg_json_push_str(array, hidden ?: value);
    }
}

static void describe_keys(const item *it, bool shows_tokens, json_object *keys) {
    for (size_t i = 0; item_has_keys(it) && i < it->lead.config.held_count; i++) {
        const wg_gitconfig_change *change = &it->lead.config.held[i];
        json_object *key = wg_json_push_object(keys);
        wg_autofree char *hidden = shows_tokens ? NULL : wg_git_tokens_hidden("", change->key);
        wg_json_set_str(key, "key", hidden ?: change->key);
        set_values(key, "before", &change->before, change->key, shows_tokens);
        set_values(key, "after", &change->after, change->key, shows_tokens);
        wg_json_set_str(key, "why", change->why);
        wg_json_set_int(key, "danger", change->danger);
    }
}

static void describe(const call *c, const item *it, json_object *json) {
    const wg_view *view = c->view;
    const wg_rule *rule = it->lead.classification.rule;
    int64_t bytes = 0;
    for (size_t i = 0; i < it->count; i++) {
        struct stat st;
        if (it->entries[i]->type == S_IFREG && wg_blob_stat(view->store, it->entries[i]->blob, &st) == 0)
            bytes += st.st_size;
    }
    wg_json_set_str(json, "id", it->id);
    wg_json_set_str(json, "path", *it->path ? it->path : ".");
    wg_json_set_str(json, "kind",
                    item_has_keys(it)                                            ? "config"
                    : !it->is_group                                              ? "file"
                    : wg_classification_is_environment(&it->lead.classification) ? "environment"
                                                                                 : "group");
    wg_json_set_str(json, "change", change_of(view, it));
    wg_json_set_str(json, "rule", rule->name);
    wg_json_set_str(json, "why", rule->why);
    wg_json_set_int(json, "danger", item_danger(it));
    wg_json_set_str(json, "reason", it->lead.reason.len ? it->lead.reason.data : NULL);
    wg_json_set_strv(json, "chain", &it->chain);
    wg_json_set_int(json, "files", (int64_t)(it->count ?: it->committed.count));
    wg_json_set_int(json, "bytes", bytes);
    wg_json_set_bool(json, "conflict", it->conflict);
    wg_json_set_bool(json, "incomplete", it->incomplete != NULL);
    describe_keys(it, c->caller->right >= WG_MAY_REQUEST, wg_json_add_array(json, "keys"));
    json_object *promotes = wg_json_add_array(json, "promotes");
    WG_MAP_EACH(node, &it->promoted) {
        json_object *file = wg_json_push_object(promotes);
        wg_json_set_str(file, "path", node->key);
        wg_json_set_str(file, "rule", ((const promotion *)node->value)->rule->name);
        wg_json_set_str(file, "why", ((const promotion *)node->value)->rule->why);
    }
    commits_describe(it, json);
    describe_writer(it, wg_json_add_object(json, "writer"));
}

static void list_approved(const wg_view *view, json_object *array) {
    const char *rest;
    for (wg_map_node *node = wg_map_seek(&view->store->marks, WG_APPROVED_MARK);
         node && (rest = wg_after(node->key, WG_APPROVED_MARK)); node = node->next[0]) {
        wg_autofree char *path = wg_strndup(rest, (size_t)(wg_path_name(rest) - rest) - strlen("//"));
        json_object *approved = wg_json_push_object(array);
        wg_json_set_str(approved, "path", path);
        wg_json_set_str(approved, "sha256", node->value);
    }
}

static void list_notices(const wg_view *view, const wg_caller *caller, bool only_gaps, wg_strv *notices) {
    if (!caller->sees_only_own)
        wg_model_problems(view->host_model, only_gaps, notices);
    wg_autofree char *unwatched = wg_watches_notice(view->watches);
    if (unwatched)
        wg_strv_add(notices, unwatched);
    char *visible = wg_secrets_notice(view);
    if (visible)
        wg_strv_consume(notices, visible);
}

void wg_list_notices(wg_guard *guard, const wg_caller *caller, wg_strv *notices) {
    wg_view *view = &guard->view;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, &caller->actor, WG_SHARED, true);
    list_notices(view, caller, true, notices);
}

typedef struct telling {
    wg_store *store;
    wg_strv *notices;
} telling;

static void tell_once(void *data, const wg_trusted *trusted, const char *sentence) {
    const telling *t = data;
    (void)trusted;
    wg_autofree char *mark = wg_format("told:%s", wg_hash_bytes(sentence, strlen(sentence)).hex);
    if (wg_map_has(&t->store->marks, mark))
        return;
    wg_strv_add(t->notices, sentence);
    wg_store_note(t->store, mark, "");
}

void wg_list_new_source_runs(wg_guard *guard, const wg_caller *caller, wg_strv *notices) {
    if (caller->sees_only_own)
        return;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, &caller->actor, WG_HOLDING, true);
    wg_model_each_source_run(txn.view->host_model, tell_once, &(telling){txn.view->store, notices});
}

static void take_notes(wg_guard *guard, wg_strv *notices) {
    WG_STRV_EACH(note, &guard->notes)
        wg_strv_add(notices, note);
    wg_strv_clear(&guard->notes);
}

int wg_sum_up_pending(wg_guard *guard, wg_caller *caller, json_object *reply, wg_error *error) {
    wg_view *view = &guard->view;
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, guard, &caller->actor, WG_REVIEWING, true);
    wg_auto(items) all;
    int r = items_list_without_ids(&(call){&txn, guard, view, caller, NULL, reply, error}, &all);
    int64_t count = 0;
    WG_MAP_EACH(node, &all.by_path)
        count += item_is_visible(caller, node->value);
    wg_json_set_int(reply, "pending", count);
    json_object *approved = wg_json_add_array(reply, "approved");
    if (!caller->sees_only_own)
        list_approved(view, approved);
    wg_auto(wg_strv) notices = {0};
    if (!caller->sees_only_own)
        take_notes(guard, &notices);
    wg_txn_pause(&txn);
    if (!caller->sees_only_own)
        commits_sum_up(&all, &notices);
    commits_trace(&(call){&txn, guard, view, caller}, &all, &notices);
    wg_json_set_strv(reply, "notices", &notices);
    return r;
}

int serve_status(const call *c) {
    wg_view *view = c->view;
    if (last_status_recall(c))
        return 0;
    wg_auto(items) all;
    int r = items_list(c, &all);
    if (r < 0)
        return r;
    wg_auto(wg_strv) notices = {0};
    list_notices(view, c->caller, false, &notices);
    WG_MAP_EACH(node, &all.by_path) {
        const item *it = node->value;
        if (it->unread.code < 0 && item_is_visible(c->caller, it) && item_fail_unread(c, it) < 0)
            wg_strv_add(&notices, c->error->message);
    }
    json_object *approved = wg_json_add_array(c->reply, "approved");
    wg_auto(wg_strv) hidden = {0};
    if (c->caller->right == WG_MAY_DECIDE) {
        list_approved(view, approved);
        wg_secrets_list(view, &hidden);
    }
    wg_json_set_strv(c->reply, "hidden", &hidden);
    if (wg_json_bool(c->request, "commits") && !c->caller->sees_only_own) {
        commits_list(c, &all, wg_json_add_array(c->reply, "commits"));
        commits_list_stashes(c, &all, wg_json_add_array(c->reply, "stashes"));
    }
    bool has_notes = c->guard->notes.count > 0; /* which are told once */
    if (c->caller->right == WG_MAY_DECIDE)
        take_notes(c->guard, &notices);
    wg_txn_pause(c->txn);
    commits_trace(c, &all, &notices);

    wg_json_set_str(c->reply, "workspace", view->host->place.root);
    wg_json_set_str(c->reply, "mountpoint", view->host->place.mountpoint);
    wg_json_set_str(c->reply, "mode", view->mode.deny ? "deny" : "quarantine");
    json_object *pending = wg_json_add_array(c->reply, "pending");
    for (int danger = 3; danger >= 1; danger--)
        WG_MAP_EACH(node, &all.by_path)
            if (WG_MAX(item_danger(node->value), 1) == danger && item_is_visible(c->caller, node->value))
                describe(c, node->value, wg_json_push_object(pending));
    wg_json_set_strv(c->reply, "notices", &notices);
    if (!has_notes)
        last_status_keep(c, &all);
    return 0;
}

/* The file behind one side of what is shown: the held one after, unless it is only promoted. */
static int open_side(const call *c, const char *path, bool is_held) {
    const wg_entry *entry = is_held ? wg_overlay_get(c->view->store, path) : NULL;
    if (is_held)
        return entry && entry->blob ? wg_blob_open(c->view->store, entry->blob) : -ENOENT;
    return c->caller->reviews_shown || rights_can(c->txn, path, R_OK) ? wg_host_open(c->view->host, path)
                                                                      : -EACCES;
}

typedef struct shown_side {
    bool is_held;
    wg_digest state;
} shown_side;

static void show_side(const call *c, json_object *file, const char *side, const char *path, bool is_held) {
    struct stat st;
    wg_digest content = {0};
    wg_autoclose int fd = open_side(c, path, is_held);
    if (fd < 0 || fstat(fd, &st) < 0) {
        wg_json_set_str(file, side, NULL);
        return;
    }
    if (wg_content_digest(fd, &content) < 0) /* then reading it fails too, and says why */
        content = (wg_digest){0};
    json_object *json = wg_json_add_object(file, side);
    wg_json_set_str(json, "type",
                    S_ISREG(st.st_mode)    ? "file"
                    : S_ISLNK(st.st_mode)  ? "symlink"
                    : S_ISDIR(st.st_mode)  ? "folder"
                    : S_ISFIFO(st.st_mode) ? "fifo"
                                           : "socket");
    wg_json_set_int(json, "mode", st.st_mode & 07777);
    wg_json_set_int(json, "size", S_ISDIR(st.st_mode) ? 0 : st.st_size);
    wg_json_set_str(json, "sha256", content.hex);

    shown_side *shown = wg_alloc(sizeof *shown);
    *shown = (shown_side){is_held, wg_state_of(st.st_mode, &content)};
    wg_autofree char *key = wg_format("%s %s", side, path);
    wg_map_put(&c->caller->shown_digests, key, shown);
}

static void show_file(const call *c, json_object *files, const char *path, bool is_promoted) {
    json_object *file = wg_json_push_object(files);
    wg_json_set_str(file, "path", path);
    wg_json_set_bool(file, "promoted", is_promoted);
    if (is_promoted)
        wg_json_set_str(file, "before", NULL);
    else
        show_side(c, file, "before", path, false);
    show_side(c, file, "after", path, !is_promoted);
}

static void forget_shown(wg_caller *caller) {
    free(wg_take(caller->shown));
    wg_map_clear(&caller->shown_digests);
}

void wg_caller_clear(wg_caller *caller) {
    forget_shown(caller);
    if (caller->items)
        items_clear(caller->items);
    free(wg_take(caller->items));
}

static int list_unless_recent(const call *c) {
    wg_caller *caller = c->caller;
    if (caller->items && caller->revision == c->view->store->revision) {
        item *it = wg_map_get(&caller->items->by_id, wg_json_str(c->request, "id"));
        if (it && item_is_current(c, caller->items, it))
            return 0;
    }
    wg_caller_clear(caller);
    caller->items = wg_alloc(sizeof *caller->items);
    int r = items_list(c, caller->items);
    caller->revision = c->view->store->revision;
    if (r < 0)
        wg_caller_clear(caller);
    return r;
}

int serve_show(const call *c) {
    wg_autofree item **chosen = NULL;
    size_t count = 0;
    int r;
    if ((r = list_unless_recent(c)) < 0 || (r = items_select(c, c->caller->items, &chosen, &count)) < 0)
        return r;
    if (count == 0)
        return wg_fail(c->error, -ESTALE, "that item no longer waits; see `wgctl status`");
    wg_txn_pause(c->txn);

    const item *it = chosen[0];
    forget_shown(c->caller);
    c->caller->shown_digests.free_value = free;
    /* An approver could otherwise read any file, by naming it in a request of their own. */
    c->caller->reviews_shown = c->caller->right == WG_MAY_DECIDE && !item_is_by(it, c->caller->actor.uid);
    json_object *files = wg_json_add_array(c->reply, "files");
    for (size_t i = 0; i < it->count; i++)
        show_file(c, files, it->entries[i]->path, false);
    WG_MAP_EACH(node, &it->promoted) {
        show_file(c, files, node->key, true);
        wg_autofree char *key = wg_format("after %s", node->key);
        const shown_side *side = wg_map_get(&c->caller->shown_digests, key);
        const promotion *p = node->value;
        if (side && !p->is_folder && !wg_streq(side->state.hex, p->state.hex))
            return wg_fail(c->error, -ESTALE, "%s is changing; try again", node->key);
    }
    commits_show(c, it, files);
    c->caller->shown = wg_strdup(it->id);
    return 0;
}

static int read_piece(int fd, off_t offset, wg_buf *data) {
    wg_autoclose int file = wg_reopen(fd, O_RDONLY);
    if (file < 0)
        return file == -EINVAL && offset == 0 && wg_read_content(fd, PATH_MAX, data) == 0 ? 0
               : file == -EACCES                                                          ? file
                                                                                          : 0;
    ssize_t got = pread(file, wg_buf_reserve(data, WG_MIB), WG_MIB, offset);
    wg_buf_resize(data, (size_t)WG_MAX(got, 0));
    return got < 0 ? wg_errno() : 0;
}

/* Each piece is checked against what the ID stands for: the agent could otherwise show the reviewer one
 * text, and then put back the other. */
int serve_read(const call *c) {
    int r = 0;
    if (!c->caller->shown || !wg_streq(c->caller->shown, wg_json_str(c->request, "id"))) {
        wg_autojson json_object *unused = json_object_new_object();
        if ((r = serve_show(&(call){c->txn, c->guard, c->view, c->caller, c->request, unused, c->error})) < 0)
            return r;
    }
    wg_txn_pause(c->txn);
    const char *path = wg_json_str(c->request, "path");
    wg_autofree char *key = wg_format("%s %s", wg_json_str(c->request, "side"), path);
    const shown_side *side = wg_map_get(&c->caller->shown_digests, key);
    if (!side)
        return wg_fail(c->error, -ENOENT, "the item has no such side of %s", path);

    wg_auto(wg_buf) data = {0};
    wg_digest state = {0};
    wg_autoclose int fd = open_side(c, path, side->is_held);
    const wg_entry *held = side->is_held ? wg_overlay_get(c->view->store, path) : NULL;
    if (fd >= 0 && (r = read_piece(fd, WG_MAX(wg_json_int(c->request, "offset"), 0), &data)) == 0)
        r = held ? wg_blob_digest(c->view->store, held->blob, &state) : wg_state_digest(fd, &state);
    if (r < 0)
        return wg_fail(c->error, r, "cannot read %s: %s", path, strerror(-r));
    if (!wg_streq(state.hex, side->state.hex))
        return wg_fail(c->error, -ESTALE, "%s has changed since it was listed; look again", path);
    wg_json_set_bytes(c->reply, "data", &data);
    return 0;
}
