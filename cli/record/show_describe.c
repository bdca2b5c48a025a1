#include "arguments.h"
#include "patch.h"
#include "show.h"
#include "wg/path.h"

#define MOST_COUNTED 1000 /* files whose lines are counted */
#define COUNTED_LIMIT (4 * WG_MIB)
#define MOST_COMMITS 1000

static void describe_file(wg_report *report, wg_file_change *file, bool counted, json_object *out) {
    wg_auto(record_patch) patch = {0};
    wg_json_set_str(out, "path", file->path);
    wg_json_set_str(out, "change", file->change);
    if (file->from)
        wg_json_set_str(out, "from", file->from);
    counted = counted && record_patch_make(report, file, 0, COUNTED_LIMIT, &patch) == 0;
    if (counted && patch.binary) {
        wg_json_set_bool(out, "binary", true);
    } else if (counted) {
        wg_json_set_int(out, "added", (int64_t)patch.added);
        wg_json_set_int(out, "removed", (int64_t)patch.removed);
    }
    if (file->mixed)
        wg_json_set_bool(out, "mixed", true);
}

static int64_t *count_of(wg_map *counts, const char *key) {
    return wg_map_emplace(counts, key, sizeof(int64_t))->value;
}

/* An ignored file counts for the outermost folder that is ignored, or else for the one that it is in. */
static void count_ignored(wg_map *folders, const wg_file_change *file) {
    wg_autofree char *folder = wg_strndup(file->path, file->ignored);
    if (!file->path[file->ignored])
        wg_path_go_up(folder);
    ++*count_of(folders, folder);
}

static void describe_files(wg_report *report, bool brief, json_object *out) {
    json_object *files = wg_json_add_array(out, "files"), *ignored = wg_json_add_array(out, "ignored");
    wg_auto(wg_map) folders = {0};
    size_t count = 0;
    WG_EACH(file, report->files, report->file_count)
        if (file->ignored)
            count_ignored(&folders, file);
        else if (++count <= SHOW_FILE_ROWS || !brief)
            describe_file(report, file, count <= MOST_COUNTED, wg_json_push_object(files));
    wg_json_set_int(out, "file_count", (int64_t)count);
    for (const wg_map_node *node = report->caches ? report->caches->head[0] : NULL; node;
         node = node->next[0])
        *count_of(&folders, node->key) += *(const int64_t *)node->value;
    WG_MAP_EACH(node, &folders) {
        json_object *folder = wg_json_push_object(ignored);
        wg_json_set_str(folder, "path", node->key);
        wg_json_set_int(folder, "files", *(const int64_t *)node->value);
    }
}

static void add_commit(void *data, const char *id, const char *subject) {
    json_object *commit = wg_json_push_object(data);
    wg_json_set_str(commit, "id", id);
    wg_json_set_str(commit, "subject", subject);
}

static void add_waiting_commit(void *data, const char *id, const char *subject) {
    add_commit(data, id, subject);
    wg_json_set_bool(json_object_array_get_idx(data, wg_json_length(data) - 1), "waiting", true);
}

static void clear_ids(void *value) {
    wg_strv_clear(value);
}

/* The daemon lists under `key` all that waits, whichever run made it. */
static void describe_waiting(const wg_report *report, json_object *status, const char *key,
                             json_object *out) {
    wg_auto(wg_map) gitdirs = {.free_value = clear_ids};
    WG_JSON_EACH(commit, wg_json_get(status, key))
        wg_strv_add(wg_map_emplace(&gitdirs, wg_json_str(commit, "gitdir"), sizeof(wg_strv))->value,
                    wg_json_str(commit, "id"));
    wg_error error;
    WG_MAP_EACH(node, &gitdirs)
        if (wg_report_made_commits(report, node->key, node->value, add_waiting_commit, wg_json_get(out, key),
                                   &error) < 0)
            wg_json_push_str(wg_json_get(out, "problems"), error.message);
}

static void describe_stashes(const wg_report *report, json_object *status, json_object *out) {
    json_object *stashes = wg_json_add_array(out, "stashes");
    describe_waiting(report, status, "stashes", out);
    WG_JSON_EACH(stash, stashes)
        wg_json_set_str(stash, "change", "new");
    WG_EACH(stash, report->stashes, report->stash_count) {
        json_object *one = wg_json_push_object(stashes);
        wg_json_set_str(one, "id", stash->id);
        wg_json_set_str(one, "subject", stash->subject);
        wg_json_set_str(one, "change", stash->is_dropped ? "dropped" : "new");
    }
}

static void describe_git(const wg_report *report, json_object *status, bool brief, json_object *out) {
    json_object *refs = wg_json_add_array(out, "refs");
    for (size_t i = 0; i < report->repository_count; i++)
        for (size_t k = 0; k < report->repositories[i].ref_count; k++) {
            const wg_ref_change *change = &report->repositories[i].refs[k];
            if (brief && report->stash_count > 0 && wg_streq(change->name, "refs/stash"))
                continue;
            json_object *ref = wg_json_push_object(refs);
            wg_json_set_str(ref, "name", change->name);
            wg_json_set_str(ref, "change", !*change->before ? "new" : *change->after ? "moved" : "deleted");
            wg_json_set_str(ref, "before", *change->before ? change->before : NULL);
            wg_json_set_str(ref, "after", *change->after ? change->after : NULL);
            wg_json_set_str(ref, "gitdir", report->repositories[i].gitdir);
        }
    wg_error error;
    json_object *commits = wg_json_add_array(out, "commits");
    describe_waiting(report, status, "commits", out);
    int64_t waits = (int64_t)wg_json_length(commits);
    int count = wg_report_commits(report, brief ? SHOW_ROWS : MOST_COMMITS, add_commit, commits, &error);
    wg_json_set_int(out, "commit_count", count < 0 ? (int64_t)wg_json_length(commits) : waits + count);
    if (count < 0)
        wg_json_push_str(wg_json_get(out, "problems"), error.message);
}

static void set_names(json_object *out, const char *key, const wg_map *names) {
    json_object *list = wg_json_add_array(out, key);
    WG_MAP_EACH(node, names)
        wg_json_push_str(list, node->key);
}

static int describe_events(record_run *run, json_object *out) {
    wg_autojson json_object *records = json_object_new_array();
    wg_auto(wg_map) hidden = {0};
    wg_auto(wg_map) reached = {0};
    wg_auto(wg_map) refused = {0};
    wg_auto(wg_map) denied = {0};
    int r = record_fetch(run->review.client, run->id, "secret network deny", records);
    WG_JSON_EACH(record, records) {
        const char *kind = wg_json_str(record, "kind");
        if (wg_streq(kind, "network"))
            wg_map_put(wg_streq(wg_json_str(record, "rule"), "allowed") ? &reached : &refused,
                       wg_json_str(record, "target"), NULL);
        else if (wg_json_get(record, "path"))
            wg_map_put(wg_streq(kind, "secret") ? &hidden : &denied, wg_json_str(record, "path"), NULL);
    }
    set_names(out, "hidden", &hidden);
    set_names(out, "denied", &denied);
    set_names(out, "reached", &reached);
    set_names(out, "refused", &refused);
    return r;
}

static void describe_held(const record_run *run, json_object *status, json_object *out) {
    json_object *held = wg_json_add_array(out, "held");
    WG_JSON_EACH(item, wg_json_get(status, "pending"))
        if (wg_streq(wg_json_str(wg_json_get(item, "writer"), "run"), run->id)) {
            json_object *one = wg_json_push_object(held);
            wg_json_set_str(one, "id", wg_json_str(item, "id"));
            wg_json_set_str(one, "path", review_item_name(item));
            wg_json_set_str(one, "rule", wg_json_str(item, "rule"));
        }
}

static int64_t time_of(json_object *record) {
    int64_t first = 0, last;
    return record_parse_time(wg_json_str(record, "time"), 0, &first, &last) < 0 ? 0 : first;
}

int show_describe(record_run *run, bool brief, json_object *out) {
    wg_report *report = &run->report;
    bool is_live = !run->end && run->start && wg_client_connect(run->review.client) == 0 &&
                   (!report->command || report->live);
    wg_json_set_str(out, "id", run->id);
    wg_json_set_str(out, "command", run->start ? wg_json_str(run->start, "detail") : report->command);
    wg_json_set_int(out, "time", run->start ? time_of(run->start) : report->start);
    wg_json_set_str(out, "state", run->end || !run->start ? "ended" : is_live ? "running" : "cut off");
    json_object_object_add(out, "end_time", run->end ? json_object_new_int64(time_of(run->end)) : NULL);
    json_object_object_add(out, "exit", json_object_get(wg_json_get(run->end, "exit")));
    json_object *problems = wg_json_add_array(out, "problems");
    if (run->is_gone)
        wg_json_push_str(problems, "its files are not kept; `wgctl log` still names them");
    if (report->incomplete)
        wg_json_push_str(problems, "it changed more than its journal tells; see `wgctl log`");
    wg_autojson json_object *request = wg_request_new("status"), *status = NULL;
    wg_json_set_bool(request, "commits", true);
    int r;
    if ((r = describe_events(run, out)) < 0 ||
        (r = cli_call(run->review.client, json_object_get(request), &status)) < 0)
        return r;
    describe_held(run, status, out);
    wg_client_rest(run->review.client);
    describe_git(report, status, brief, out);
    describe_stashes(report, status, out);
    describe_files(report, brief, out);
    return 0;
}
