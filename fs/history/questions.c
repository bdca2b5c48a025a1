/* Asking about a file that names objects, and finding the answer again. */
#include <strings.h>

#include "history.h"
#include "wg/gitnames.h"
#include "wg/reftable.h"

#define MOST_ANSWERED 100000
#define COSTLY_US 50000 /* as for the history of a clone */
#define SHARED_INDEX "sharedindex."

/* Git may be replacing a file whose former text still waits, so a path has two. */
typedef struct answered {
    wg_buf texts[2];
    wg_answer *answers[2];
} answered;

static wg_answer *make_unreadable(wg_answer *answer, const char *cause) {
    answer->state = WG_NAMES_UNREADABLE;
    answer->reason = wg_format("what it would bring cannot be judged: %s", cause);
    return answer;
}

static void answered_free(void *value) {
    answered *slot = value;
    for (size_t i = 0; i < WG_COUNT(slot->answers); i++) {
        wg_buf_clear(&slot->texts[i]);
        wg_answer_freep(&slot->answers[i]);
    }
    free(slot);
}

wg_history *wg_history_new(const wg_history_setup *setup) {
    wg_history *history = wg_alloc(sizeof *history);
    *history = (wg_history){.setup = *setup,
                            .reading = PTHREAD_MUTEX_INITIALIZER,
                            .memory = PTHREAD_MUTEX_INITIALIZER,
                            .answers.free_value = answered_free};
    history_facts_load(history);
    return history;
}

void wg_history_free(wg_history *history) {
    WG_MAP_EACH(node, &history->repositories)
        history_repository_free(node->value);
    wg_map *maps[] = {&history->repositories, &history->answers, &history->fetched, &history->facts,
                      &history->before_change};
    for (size_t i = 0; i < WG_COUNT(maps); i++)
        wg_map_clear(maps[i]);
    wg_closep(&history->facts_file);
    free(history);
}

static const char *inner_of(const wg_name_file *file) {
    return wg_path_within(file->path, file->gitdir);
}

static bool is_stack(const wg_name_file *file) {
    return wg_streq(inner_of(file), WG_REFTABLE_LIST);
}

static bool is_shallow_list(const wg_name_file *file) {
    return wg_streq(inner_of(file), "shallow");
}

/* The IDs that a file adds, and those that it had. */
typedef struct naming {
    wg_buf hosts;
    const wg_buf *before;
    wg_map added, known;
} naming;

static void naming_clear(naming *n) {
    wg_buf_clear(&n->hosts);
    wg_map_clear(&n->added);
    wg_map_clear(&n->known);
}

static int read_before(wg_history *history, const wg_name_file *file, naming *n, wg_error *error) {
    wg_tree *host = &history->setup.host->tree;
    n->before = file->before ? file->before : &n->hosts;
    int r = file->before ? 0 : host->read(host, file->path, WG_GITDIR_INDEX_LIMIT, &n->hosts);
    return wg_is_unknown(r) ? wg_fail(error, r, "the host's file cannot be read: %s", strerror(-r)) : 0;
}

static void subtract(wg_map *from, const wg_map *what) {
    WG_MAP_EACH(node, what)
        if (wg_git_id_length(node->key) > 0) /* the start of an ID may mean another object by now */
            wg_map_remove(from, node->key);
}

/* In `shallow` it is the commits that go which bring more: their parents. */
static int list_names(wg_history *history, const wg_name_file *file, naming *n, wg_error *error) {
    bool is_reversed = is_shallow_list(file);
    int r = read_before(history, file, n, error);
    if (r == 0)
        r = wg_git_names(file->kind, inner_of(file), file->text, is_reversed ? &n->known : &n->added, error);
    if (r == 0 && file->log)
        r = wg_git_names(WG_GITFILE_REFLOG, "logs/refs/stash", file->log, &n->added, error);
    if (r == 0) /* as far as it can be read */
        wg_git_names(file->kind, inner_of(file), n->before, is_reversed ? &n->added : &n->known, NULL);
    subtract(&n->added, &n->known);
    if (is_reversed)
        wg_map_clear(&n->known);
    return r;
}

/* Like an object it is harmless until an index links to it, as long as its name says what it holds. */
static wg_answer *judge_shared_index(const wg_name_file *file) {
    const char *name = inner_of(file) + strlen(SHARED_INDEX);
    size_t id_size = wg_git_id_length(name) / 2, length = file->text->len;
    bool is_genuine = id_size > 0 && length > id_size &&
                      wg_streq(wg_git_checksum(file->text->data, length - id_size, id_size).hex, name);
    return is_genuine ? history_answer_new()
                      : make_unreadable(history_answer_new(), "its name is not its checksum");
}

static bool are_clean(wg_history *history, const wg_name_file *file, const wg_map *ids) {
    if (ids->count == 0 || is_shallow_list(file))
        return ids->count == 0;
    uint64_t generation = history_generation(history);
    pthread_mutex_lock(&history->memory);
    wg_autofree char *parent = wg_path_parent(file->gitdir), *above = wg_path_parent(parent);
    const repository *repo = wg_map_get(&history->repositories,
                                        wg_streq(wg_path_name(parent), "worktrees") ? above : file->gitdir);
    bool clean = repo && repo->clean_generation == generation;
    WG_MAP_EACH(node, ids)
        clean = clean && wg_map_has(&repo->clean, node->key);
    pthread_mutex_unlock(&history->memory);
    return clean;
}

static bool has_waited_as_reflog(const wg_name_file *file) {
    return file->kind == WG_GITFILE_REFLOG && file->before && file->before->len > 0 &&
           !wg_streq(inner_of(file), "logs/refs/stash");
}

/* Git applies these commits by a three-way merge, so even a clean one can change a guarded file. */
static history_replay replay_of(const wg_name_file *file) {
    wg_autofree char *inner = wg_path_folded(inner_of(file));
    if (file->kind == WG_GITFILE_TODO)
        return wg_after(inner, "sequencer/") ? REPLAY_STEP_OR_REVERT : REPLAY_STEP;
    return wg_gitdir_is_autostash(inner) || wg_is_one_of(inner, "refs/stash logs/refs/stash") ? REPLAY_STEP
                                                                                              : REPLAY_NONE;
}

/* Most files name nothing, or only what has just passed. */
static wg_answer *answer_without_objects(wg_history *history, const wg_name_file *file) {
    if (file->kind == WG_GITFILE_INDEX)
        return file->text->len == 0 ? history_answer_new()
               : strncasecmp(inner_of(file), SHARED_INDEX, strlen(SHARED_INDEX)) == 0
                   ? judge_shared_index(file)
                   : NULL;
    wg_auto(naming) n = {0};
    wg_error error;
    if (list_names(history, file, &n, &error) < 0)
        return make_unreadable(history_answer_new(), error.message);
    if ((n.added.count > 0 && replay_of(file) != REPLAY_NONE) || (is_stack(file) && file->before))
        return NULL;
    return !has_waited_as_reflog(file) && are_clean(history, file, &n.added) ? history_answer_new() : NULL;
}

wg_answer *wg_history_answer(wg_history *history, const wg_name_file *file) {
    wg_answer *answer = NULL;
    pthread_mutex_lock(&history->memory);
    const answered *slot = wg_map_get(&history->answers, file->path);
    for (size_t i = 0; slot && !answer && i < WG_COUNT(slot->answers); i++)
        if (slot->answers[i] && wg_buf_equal(&slot->texts[i], file->text))
            (answer = slot->answers[i])->users++;
    pthread_mutex_unlock(&history->memory);
    return answer ? answer : answer_without_objects(history, file);
}

void wg_history_forget(wg_history *history, const char *path) {
    pthread_mutex_lock(&history->memory);
    wg_map_remove(&history->answers, path);
    wg_autofree char *folder = wg_path_parent(path);
    repository *repo =
        wg_streq(wg_path_name(path), "shallow") ? wg_map_get(&history->repositories, folder) : NULL;
    if (repo) /* the next reading takes in the new edges */
        repo->clean_generation = 0;
    pthread_mutex_unlock(&history->memory);
}

static void remember(wg_history *history, const wg_name_file *file, wg_answer *answer) {
    wg_buf text = {0};
    wg_buf_add(&text, wg_buf_str(file->text), file->text->len);
    pthread_mutex_lock(&history->memory);
    if (history->answers.count > MOST_ANSWERED)
        wg_map_clear(&history->answers);
    answered *slot = wg_map_get(&history->answers, file->path);
    if (!slot)
        wg_map_put(&history->answers, file->path, slot = wg_alloc(sizeof *slot));
    size_t dropped = slot->answers[0] && wg_buf_equal(&slot->texts[0], &text) ? 0 : 1;
    wg_buf_clear(&slot->texts[dropped]);
    wg_answer_freep(&slot->answers[dropped]);
    if (dropped == 1) {
        slot->texts[1] = slot->texts[0];
        slot->answers[1] = slot->answers[0];
    }
    slot->texts[0] = text;
    slot->answers[0] = answer;
    pthread_mutex_unlock(&history->memory);
}

/* Replaces each ID by those of its parents. */
static int take_parents(history_reading *r, wg_map *ids) {
    wg_auto(wg_map) edges = *ids;
    *ids = (wg_map){0};
    WG_MAP_EACH(node, &edges) {
        wg_auto(wg_commit) commit = {0};
        wg_oid id;
        wg_git_parse_id(node->key, &id);
        int result = history_reading_check(r, wg_commit_read(r->objects, &id, &commit));
        if (result < 0)
            return result;
        for (size_t i = 0; i < commit.parent_count; i++)
            wg_map_put(ids, commit.parents[i].hex, NULL);
    }
    return 0;
}

typedef struct spelling {
    history_reading *reading;
    const wg_buf *text;
    wg_map *ids;
    size_t copied;
    int result;
} spelling;

/* The agent could later make another object with the same start, so the host gets whole IDs. */
static void spell_out(void *data, const char *id, size_t offset) {
    spelling *s = data;
    history_reading *r = s->reading;
    wg_object_info info;
    if (strlen(id) == 2 * r->names.id_size || s->result < 0 ||
        (s->result = history_reading_check(r, wg_objects_info(r->objects, id, &info))) < 0)
        return;
    wg_map_remove(s->ids, id);
    wg_map_put(s->ids, info.id.hex, NULL);
    wg_buf_add(&r->answer->spelled, s->text->data + s->copied, offset - s->copied);
    wg_buf_puts(&r->answer->spelled, info.id.hex);
    s->copied = offset + strlen(id);
}

/* The host's `git gc` has expired its own reflog, and not the lines that waited. Those of them whose commits
 * it took are left out, or its `git fsck` would fail. */
static void hold_pruned(history_reading *r, const wg_name_file *file, naming *n) {
    const wg_buf *text = file->text, *base = file->before;
    size_t same = text->len >= base->len && memcmp(text->data, base->data, base->len) == 0 ? base->len : 0;
    wg_auto(wg_map) ids = {0};
    wg_git_names(file->kind, inner_of(file), &(wg_buf){text->data + same, text->len - same}, &ids, NULL);
    WG_MAP_EACH(node, &ids) {
        wg_object_info info;
        if (wg_objects_info(r->objects, node->key, &info) == -ENOENT) {
            wg_map_put(&r->answer->held, node->key, NULL);
            wg_map_remove(&n->added, node->key);
        }
    }
}

static int check_replays(history_reading *r, const wg_name_file *file, const wg_map *ids) {
    history_replay how = replay_of(file);
    WG_MAP_EACH(node, ids) {
        wg_oid id;
        int result = how != REPLAY_NONE && wg_git_parse_id(node->key, &id)
                         ? history_renames_check_replay(r, &id, how)
                         : 0;
        if (result < 0) {
            wg_map_put(&r->answer->held, node->key, NULL);
            return result;
        }
    }
    return 0;
}

static int judge_names(history_reading *r, const wg_name_file *file, naming *n) {
    spelling s = {r, file->text, &n->added};
    int result = list_names(r->history, file, n, &r->error);
    if (result == 0 && is_stack(file))
        return history_judge_stack(r, file->text, n->before, &n->known);
    if (result == 0 && is_shallow_list(file)) {
        result = take_parents(r, &n->added);
        wg_git_names(file->kind, "shallow", file->text, &r->repository->shallow, NULL);
        r->rests_on_new_edges = true;
    } else if (result == 0 && file->kind != WG_GITFILE_REF_LIST) {
        wg_git_each_name(file->kind, inner_of(file), file->text, spell_out, &s, NULL);
    }
    if (result == 0 && has_waited_as_reflog(file) && file->text->len > 0)
        hold_pruned(r, file, n);
    if (s.copied > 0)
        wg_buf_add(&r->answer->spelled, file->text->data + s.copied, file->text->len - s.copied);
    if (result < 0 || (result = s.result) < 0 ||
        (result = history_judge_commits(r, &n->added, &n->known, &r->answer->held)) < 0)
        return result;
    return r->answer->carried.count > 0 ? 0 : check_replays(r, file, &n->added);
}

static wg_answer *read_objects(wg_history *history, const wg_name_file *file) {
    wg_auto(history_reading) r;
    wg_auto(naming) n = {0};
    int result = history_reading_begin(&r, history, file->gitdir);
    wg_answer *answer = r.answer = history_answer_new();
    if (result == 0 && file->kind != WG_GITFILE_INDEX)
        result = judge_names(&r, file, &n);
    else if (result == 0 && (result = read_before(history, file, &n, &r.error)) == 0)
        result = history_judge_index(&r, file, n.before);
    if (result < 0)
        return make_unreadable(answer, r.error.message);
    if (answer->carried.count > 0) {
        const wg_carried *first = answer->carried.head[0]->value;
        answer->state = WG_NAMES_WAIT;
        answer->reason = wg_format("it carries %s%s", first->version.mode ? "" : "the deletion of ",
                                   first->places.items[0]);
    }
    return answer;
}

void wg_history_read(wg_history *history, const wg_name_file *file) {
    pthread_mutex_lock(&history->reading);
    int64_t start = wg_now_us();
    wg_answer *answer = file->kind == WG_GITFILE_INDEX ? answer_without_objects(history, file) : NULL;
    if (!answer)
        answer = read_objects(history, file);
    int64_t cost = wg_now_us() - start;
    answer->fresh_until = (wg_now_us() + cost * (cost < COSTLY_US ? 10 : 100)) / 1000;
    remember(history, file, answer);
    history_repositories_trim(history);
    pthread_mutex_unlock(&history->reading);
}

int wg_history_read_version(wg_history *history, const wg_carried *file, size_t limit, wg_buf *out) {
    history_reading r;
    pthread_mutex_lock(&history->reading);
    int result = history_reading_begin(&r, history, file->gitdir);
    if (result == 0)
        result = wg_objects_read_blob(r.objects, &file->version.id, limit, out);
    history_reading_clear(&r);
    pthread_mutex_unlock(&history->reading);
    return result;
}
