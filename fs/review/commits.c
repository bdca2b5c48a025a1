#include "commits.h"

#include <fcntl.h>

#include "decide/git_names.h"
#include "state/host.h"
#include "wg/gitnames.h"
#include "wg/gitpath.h"

#define MOST_TRACED 50
#define MOST_LISTED 1000
#define SHOWN_FILE_LIMIT (4 * WG_MIB)
#define SHOWN_LIMIT (8 * WG_MIB) /* of one reply */

static item *item_over(const items *all, const char *path) {
    wg_autofree char *folder = wg_strdup(path);
    for (; *folder; wg_path_go_up(folder)) {
        item *it = wg_map_get(&all->by_path, folder);
        if (it && (it->is_group || wg_streq(folder, path)))
            return it;
    }
    return NULL;
}

static item *make_item(const call *c, items *all, const wg_entry *entry, const wg_carried *file) {
    const char *path = file->places.items[0];
    size_t group = wg_view_classify(c->view, path, file->version.mode ?: S_IFREG).group;
    wg_autofree char *key = wg_strndup(path, group ?: strlen(path));
    item *it = wg_map_get(&all->by_path, key);
    if (it)
        return it;
    it = wg_alloc(sizeof *it);
    it->path = wg_map_put(&all->by_path, key, it)->key;
    it->is_group = !wg_streq(key, path);
    it->lead_entry = entry;
    it->lead.classification = (wg_classification){.class = WG_GUARDED, .rule = file->rule};
    wg_buf_puts(&it->lead.reason, file->reason ?: "");
    return it;
}

/* As people know it, or NULL for a file that only goes along with another. */
static char *label_of(const char *inner) {
    static const char *const forms[][2] = {
        {"refs/heads/", ""}, {"refs/remotes/", ""}, {"refs/tags/", "tag "}};
    for (size_t i = 0; i < WG_COUNT(forms); i++)
        if (wg_after(inner, forms[i][0]))
            return wg_format("%s%s", forms[i][1], wg_after(inner, forms[i][0]));
    if (wg_after(inner, "rebase-merge/") || wg_after(inner, "rebase-apply/"))
        return wg_strdup("a rebase in progress");
    if (wg_after(inner, "sequencer/") || wg_is_one_of(inner, "CHERRY_PICK_HEAD REVERT_HEAD"))
        return wg_strdup("a cherry-pick or revert in progress");
    if (wg_after(inner, "refs/bisect/") || wg_after(inner, "BISECT_"))
        return wg_strdup("a bisection in progress");
    return wg_after(inner, "logs/") ? NULL : wg_strdup(wg_streq(inner, "refs/stash") ? "stash" : inner);
}

static void add_label(wg_map *labels, const char *name, size_t commits) {
    wg_autofree char *label = label_of(name);
    if (label)
        *(size_t *)wg_map_emplace(labels, label, sizeof commits)->value = commits;
}

static void list_labels(const wg_name_question *q, const wg_answer *answer, wg_map *labels) {
    size_t commits = 0;
    for (size_t i = 0; i < answer->commit_count; i++) /* those of its submodules come first */
        commits += wg_streq(answer->commits[i].gitdir, answer->commits[answer->commit_count - 1].gitdir);
    wg_auto(wg_stack) stack = {0};
    if (q->is_stack)
        wg_stack_parse(&q->text, &stack);
    else
        add_label(labels, q->inner, commits);
    WG_MAP_EACH(node, &stack.refs) {
        wg_oid id;
        if (!wg_git_only_records(node->key) && wg_git_parse_id(node->value, &id) &&
            wg_map_has(&answer->held, id.hex))
            add_label(labels, node->key, *(const size_t *)(wg_map_get(&answer->counts, id.hex) ?: &commits));
    }
}

static void attach(const call *c, items *all, const wg_entry *entry, const wg_name_question *q,
                   const wg_answer *answer) {
    wg_auto(wg_map) labels = {0};
    list_labels(q, answer, &labels);
    WG_MAP_EACH(node, &answer->carried) {
        const wg_carried *file = node->value;
        committed version = {file, file->places.items[0]};
        item *it = NULL;
        for (size_t i = 0; !it && i < file->places.count; i++)
            if ((it = item_over(all, file->places.items[i])))
                version.path = file->places.items[i];
        it = it ? it : make_item(c, all, entry, file);
        committed *known = wg_map_emplace(&it->committed, node->key, sizeof version)->value;
        if (!known->file || !*known->file->commit.hex)
            *known = version;
        WG_MAP_EACH(label, &labels)
            *(size_t *)wg_map_emplace(&it->waiting, label->key, sizeof(size_t))->value =
                *(const size_t *)label->value;
        wg_txn_yield(c->txn);
    }
}

static void tell_of_autostash(items *all, const char *value) {
    wg_oid id;
    if (wg_git_parse_id(value, &id))
        wg_strv_consume(&all->notices,
                        wg_format("the agent's merge or rebase has set uncommitted changes aside, which only "
                                  "its own git puts back; "
                                  "if you finish or abort it yourself, run `git stash apply %s`",
                                  id.hex));
}

/* What stays with the agent and belongs to no item. */
static void tell_of_private(items *all, const wg_name_question *q, const wg_answer *answer) {
    wg_auto(wg_stack) stack = {0}, base = {0};
    if (answer->state == WG_NAMES_CLEAN && wg_gitdir_is_autostash(q->inner))
        tell_of_autostash(all, wg_buf_str(&q->text));
    if (!q->is_stack || answer->state == WG_NAMES_WAIT)
        return;
    if (answer->state == WG_NAMES_UNREADABLE) {
        wg_strv_consume(&all->notices, wg_format("your git does not get the agent's changes to %s, as %s",
                                                 q->path, answer->reason));
        return;
    }
    wg_stack_parse(&q->text, &stack);
    wg_stack_parse(&q->base, &base);
    WG_MAP_EACH(node, &stack.refs) {
        wg_oid id;
        if (wg_git_only_records(node->key) || wg_streq(node->value, wg_stack_get(&base.refs, node->key)) ||
            !wg_git_parse_id(node->value, &id))
            continue;
        if (wg_gitdir_is_autostash(node->key) && !wg_map_has(&answer->held, id.hex))
            tell_of_autostash(all, id.hex);
        else if (all->notices.count < MOST_TRACED &&
                 (wg_map_has(&answer->held, id.hex) || wg_after(node->key, "refs/replace/")))
            wg_strv_consume(
                &all->notices,
                wg_format(
                    "your git does not get the agent's %s, which is %s, as it is not known to be harmless",
                    node->key, id.hex));
    }
}

void commits_attach(const call *c, items *all) {
    const wg_view *view = c->view;
    for (const wg_map_node *node = view->history ? view->store->overlay.head[0] : NULL; node;
         node = node->next[0]) {
        const wg_entry *entry = node->value;
        wg_auto(wg_name_question) q = {0};
        wg_autoptr(wg_answer) answer =
            entry->review_state == WG_UNLISTED && wg_name_question_of(view, entry, &q) == 0
                ? wg_history_answer(view->history, &q.file)
                : NULL;
        if (answer)
            tell_of_private(all, &q, answer);
        if (answer && answer->state == WG_NAMES_WAIT) {
            if (wg_name_asks(&q))
                attach(c, all, entry, &q, answer);
            wg_map_put(&all->names, entry->path, wg_take(answer));
        }
        wg_txn_yield(c->txn);
    }
}

static bool is_held_file(wg_view *view, const item *it, const committed *version) {
    wg_entry *entry = wg_view_entry(view, version->path);
    const wg_carried *file = version->file;
    struct stat st;
    wg_digest state;
    if (!entry || entry->review_state == WG_UNLISTED || it->count == 0 || !entry->blob)
        return entry && entry->review_state != WG_UNLISTED && it->count > 0 && !file->version.mode;
    return *file->content.hex && wg_view_stat(view, version->path, &st) == 0 &&
           wg_version_mode(st.st_mode) == file->version.mode &&
           wg_entry_digest(view->store, entry, &state) == 0 &&
           wg_streq(state.hex, wg_state_of(st.st_mode, &file->content).hex);
}

void commits_compare(wg_view *view, item *it) {
    WG_MAP_EACH(node, &it->committed)
        ((committed *)node->value)->is_held_file = is_held_file(view, it, node->value);
}

/* So committing a held file as it is leaves the ID of its item alone. */
void commits_hash(const item *it, wg_hash *hash) {
    WG_MAP_EACH(node, &it->committed)
        if (!((const committed *)node->value)->is_held_file)
            wg_hash_add_field(hash, node->key);
}

void commits_trace(const call *c, items *all, wg_strv *notices) {
    wg_held_file files[MOST_TRACED];
    item *traced[MOST_TRACED];
    size_t count = 0;
    for (size_t i = 0; !c->caller->sees_only_own && i < all->notices.count; i++)
        wg_strv_add(notices, all->notices.items[i]);
    WG_MAP_EACH(node, &all->by_path) {
        item *it = node->value;
        const wg_entry *entry = it->count == 1 ? it->entries[0] : NULL;
        if (!c->view->history || c->caller->sees_only_own || count == MOST_TRACED || !entry ||
            entry->is.request || entry->type != S_IFREG || it->lead.classification.git)
            continue;
        traced[count] = it;
        files[count++] = (wg_held_file){wg_strdup(entry->path), wg_blob_open(c->view->store, entry->blob)};
    }
    if (count > 0)
        wg_history_trace(c->view->history, files, count);
    for (size_t i = 0; i < count; i++) {
        if (files[i].is_at_head)
            wg_strv_consume(
                notices,
                wg_format("HEAD has moved past %s while that is held, so `git commit -a` on the host "
                          "would undo the change; approve it first, or commit other files by name",
                          files[i].path));
        traced[i]->branch = files[i].branch;
        traced[i]->author = files[i].author;
        free(files[i].path);
        wg_closep(&files[i].fd);
    }
}

void commits_sum_up(const items *all, wg_strv *notices) {
    wg_auto(wg_map) counts = {0};
    WG_MAP_EACH(node, &all->by_path)
        WG_MAP_EACH(name, &((const item *)node->value)->waiting)
            if (*(const size_t *)name->value > 0 && !wg_streq(name->key, "stash"))
                wg_map_put(&counts, name->key, name->value);
    if (counts.count == 0)
        return;
    size_t count = *(const size_t *)counts.head[0]->value;
    wg_buf text = {0};
    wg_buf_printf(&text, "your git does not show %zu commit%s on %s", count, count == 1 ? "" : "s",
                  counts.head[0]->key);
    if (counts.count > 1)
        wg_buf_printf(&text, ", or those on %zu more ref%s,", counts.count - 1, counts.count == 2 ? "" : "s");
    wg_buf_puts(&text, " until you have reviewed what waits");
    wg_strv_consume(notices, wg_buf_take(&text));
}

void commits_describe(const item *it, json_object *json) {
    json_object *waiting = wg_json_add_array(json, "waiting");
    WG_MAP_EACH(node, &it->waiting) {
        json_object *name = wg_json_push_object(waiting);
        wg_json_set_str(name, "name", node->key);
        wg_json_set_int(name, "commits", (int64_t) * (const size_t *)node->value);
    }
    if (!it->branch) {
        wg_json_set_str(json, "source", NULL);
        return;
    }
    json_object *source = wg_json_add_object(json, "source");
    wg_json_set_str(source, "branch", it->branch);
    wg_json_set_str(source, "author", it->author);
}

/* `result` is that of reading `bytes`. */
static void show_side(json_object *file, const char *name, mode_t mode, const wg_buf *bytes, int result,
                      size_t *budget) {
    json_object *side = wg_json_add_object(file, name);
    wg_json_set_str(side, "type", S_ISLNK(mode) ? "symlink" : "file");
    wg_json_set_int(side, "mode", mode & 07777);
    wg_json_set_int(side, "size", (int64_t)bytes->len);
    wg_json_set_str(side, "sha256", result < 0 ? "" : wg_hash_bytes(wg_buf_str(bytes), bytes->len).hex);
    if (result < 0)
        wg_json_set_str(side, "unread",
                        result == -EFBIG ? "it is too large to read here" : strerror(-result));
    else
        wg_json_set_bytes(side, "data", bytes);
    *budget -= WG_MIN(*budget, bytes->len);
}

static void show_version(const call *c, const committed *version, json_object *json, size_t *budget) {
    const wg_carried *file = version->file;
    wg_auto(wg_buf) before = {0}, after = {0};
    struct stat st;
    wg_json_set_str(json, "path", version->path);
    wg_json_set_bool(json, "promoted", false);
    wg_json_set_str(json, "commit", file->commit.hex);
    wg_json_set_str(json, "before", NULL);
    wg_json_set_str(json, "after", NULL);
    int r = 0;
    if (file->version.mode == WG_GITLINK)
        wg_buf_printf(&after, "Subproject commit %s\n", file->version.id.hex);
    else if (file->version.mode)
        r = wg_history_read_version(c->view->history, file, WG_MIN(SHOWN_FILE_LIMIT, *budget), &after);
    if (file->version.mode)
        show_side(json, "after", file->version.mode, &after, r, budget);
    /* Only someone who may decide is shown the host's files, among which are its secrets. */
    wg_autoclose int hosts = c->caller->reviews_shown ? wg_host_open(c->view->host, version->path) : -1;
    if (hosts >= 0 && fstat(hosts, &st) == 0 && !S_ISDIR(st.st_mode))
        show_side(json, "before", st.st_mode, &before,
                  wg_read_content(hosts, WG_MIN(SHOWN_FILE_LIMIT, *budget), &before), budget);
}

void commits_show(const call *c, const item *it, json_object *files) {
    size_t budget = SHOWN_LIMIT;
    WG_MAP_EACH(node, &it->committed)
        if (!((const committed *)node->value)->is_held_file)
            show_version(c, node->value, wg_json_push_object(files), &budget);
}

void commits_list(const call *c, const items *all, json_object *list) {
    wg_auto(wg_map) seen = {0};
    WG_MAP_EACH(node, &all->names) {
        const wg_answer *answer = node->value;
        wg_git_path git = wg_git_path_of(&c->view->host->tree, node->key);
        bool is_branch = wg_ends_with(node->key, WG_REFTABLE_LIST) || git.role == WG_GIT_HEAD ||
                         (git.role == WG_GIT_REF && wg_after(git.inner, "refs/heads/"));
        for (size_t i = answer->commit_count; is_branch && i-- > 0 && seen.count < MOST_LISTED;) {
            if (wg_map_has(&seen, answer->commits[i].id.hex))
                continue;
            wg_map_put(&seen, answer->commits[i].id.hex, NULL);
            json_object *commit = wg_json_push_object(list);
            wg_json_set_str(commit, "gitdir", answer->commits[i].gitdir);
            wg_json_set_str(commit, "id", answer->commits[i].id.hex);
        }
    }
}

typedef struct stash_listing {
    const char *gitdir;
    const char *hosts; /* the text of its log */
    json_object *list;
} stash_listing;

static void list_stash(void *data, const char *id, const char *subject) {
    const stash_listing *listing = data;
    (void)subject;
    if (wg_json_length(listing->list) >= MOST_LISTED || strstr(listing->hosts, id))
        return;
    json_object *stash = wg_json_push_object(listing->list);
    wg_json_set_str(stash, "gitdir", listing->gitdir);
    wg_json_set_str(stash, "id", id);
}

void commits_list_stashes(const call *c, const items *all, json_object *list) {
    wg_tree *host = &c->view->host->tree, *agent = wg_view_tree(c->view);
    WG_MAP_EACH(node, &all->names) {
        wg_git_path git = wg_git_path_of(host, node->key);
        wg_auto(wg_buf) hosts = {0}, agents = {0};
        if (git.role != WG_GIT_REFLOG || !wg_streq(git.inner, "logs/refs/stash") ||
            wg_is_unknown(host->read(host, node->key, SHOWN_FILE_LIMIT, &hosts)) ||
            agent->read(agent, node->key, SHOWN_FILE_LIMIT, &agents) < 0)
            continue;
        wg_autofree char *gitdir = wg_strndup(node->key, git.gitdir);
        wg_git_each_stash(&agents, list_stash, &(stash_listing){gitdir, wg_buf_str(&hosts), list});
    }
}
