#include "git_names.h"

#include <strings.h>

#include "agent_gitdirs.h"
#include "approved.h"
#include "wg/gitnames.h"

char *wg_git_names_mark(const char *path, const wg_version *version) {
    return wg_format("committed:%s//%o %s", path, (unsigned)version->mode, version->id.hex);
}

static void take_lock(void *view) {
    wg_lock_take_shared(((wg_view *)view)->lock);
}

static void release_lock(void *view) {
    wg_lock_release(((wg_view *)view)->lock);
}

/* Git keeps only whether the owner may execute a file, so each mode that a usual umask gives counts. */
static bool is_approved(void *data, const char *path, const wg_version *version, const wg_digest *content) {
    static const mode_t umasks[] = {0, 002, 007, 022, 027, 077};
    const wg_view *view = data;
    wg_autofree char *mark = wg_git_names_mark(path, version);
    bool approved = wg_map_has(&view->store->marks, mark);
    for (size_t i = 0; !approved && *content->hex && i < WG_COUNT(umasks); i++) {
        mode_t full = S_ISLNK(version->mode) || (version->mode & S_IXUSR) ? 0777 : 0666;
        wg_autofree char *state =
            wg_format(WG_APPROVED_MARK "%s//%s", path,
                      wg_state_of((version->mode & S_IFMT) | (full & ~umasks[i]), content).hex);
        approved = wg_map_has(&view->store->marks, state);
    }
    return approved;
}

static bool is_agents(void *view, const char *gitdir) {
    return wg_agent_gitdirs_have(view, gitdir);
}

wg_history *wg_git_names_open_history(wg_view *view) {
    if (!view->settings->holds_history)
        return NULL;
    return wg_history_new(&(wg_history_setup){view->policy, view->host, view->store->folder, view->store->dir,
                                              view->mode.deny, take_lock, release_lock, view->host_model,
                                              view->view_model, is_approved, is_agents, view});
}

bool wg_git_names_are_judged(const wg_view *view, const wg_classification *classification) {
    return view->history && classification->class == WG_JUDGED &&
           wg_classification_is_in_gitdir(classification) && wg_gitdir_names_objects(classification->git);
}

const char *wg_name_in_gitdir(const wg_view *view, const char *path,
                              const wg_classification *classification) {
    return wg_git_names_are_judged(view, classification) ? wg_classification_inner_path(classification, path)
                                                         : "";
}

bool wg_name_is_merged(const wg_view *view, const char *path, const wg_classification *classification) {
    const char *inner = wg_name_in_gitdir(view, path, classification);
    return wg_after(inner, "refs/") || wg_after(inner, "logs/") ||
           wg_is_one_of(inner, "HEAD index packed-refs " WG_REFTABLE_LIST);
}

int wg_name_read_hosts(const wg_view *view, const char *path, const char *gitdir, wg_gitfile kind,
                       wg_buf *out) {
    wg_tree *host = &view->host->tree;
    if (wg_streq(wg_path_within(path, gitdir), WG_REFTABLE_LIST))
        return wg_stack_read(host, gitdir, NULL, out);
    int r = host->read(host, path, WG_GITDIR_INDEX_LIMIT, out);
    wg_auto(wg_repository) repository = {0};
    wg_autofree char *value = NULL;
    if (r == -ENOENT && kind == WG_GITFILE_REF && wg_repository_open(host, gitdir, &repository, NULL) == 0 &&
        (r = wg_git_lookup_ref(&repository, wg_path_within(path, gitdir), &value)) == 0)
        wg_buf_printf(out, "%s\n", value);
    return r == -ENOENT || r == -EISDIR || r == -EINVAL ? 0 : r;
}

void wg_name_question_clear(wg_name_question *question) {
    free(question->path);
    free(question->gitdir);
    wg_buf_clear(&question->text);
    wg_buf_clear(&question->base);
    wg_buf_clear(&question->log);
}

bool wg_name_asks(const wg_name_question *question) {
    return !wg_git_only_records(question->inner);
}

/* The line of a ref in a packed-refs, with the one after it that peels a tag. */
static size_t packed_length(const char *line) {
    const char *end = line;
    do {
        end = strchrnul(end, '\n');
        end += *end != '\0';
    } while (*end == '^');
    return (size_t)(end - line);
}

static bool waits_as_file(const wg_view *view, const char *gitdir, const char *name, const wg_oid *id) {
    wg_autofree char *path = wg_path_join(gitdir, name);
    const wg_entry *entry = wg_view_entry(view, path);
    wg_oid held;
    return entry && entry->blob && wg_git_read_ref(wg_view_tree(view), gitdir, name, &held) &&
           wg_streq(held.hex, id->hex);
}

/* `git gc` packs the refs that wait along with all others. The host keeps the lines that it had for those,
 * and their files go on waiting. */
static int filter_packed_refs(const wg_view *view, wg_name_question *q) {
    wg_auto(wg_buf) hosts = {0}, filtered = {0};
    int r = view->host->tree.read(&view->host->tree, q->path, WG_GITDIR_INDEX_LIMIT, &hosts);
    if (wg_is_unknown(r))
        return r;
    for (const char *line = wg_buf_str(&q->text); *line; line += packed_length(line)) {
        wg_oid id;
        const char *rest = wg_git_parse_id(line, &id);
        wg_autofree char *name = rest && *rest == ' ' ? wg_strndup(rest + 1, strcspn(rest + 1, "\n")) : NULL;
        if (!name || !waits_as_file(view, q->gitdir, name, &id)) {
            wg_buf_add(&filtered, line, packed_length(line));
            continue;
        }
        wg_autofree char *ending = wg_format(" %s\n", name);
        const char *found = strstr(wg_buf_str(&hosts), ending);
        if (found && found - hosts.data >= rest - line)
            wg_buf_add(&filtered, found - (rest - line), packed_length(found - (rest - line)));
        q->is_filtered = true;
    }
    if (q->is_filtered) {
        wg_buf_clear(&q->text);
        q->text = filtered;
        filtered = (wg_buf){0};
    }
    return 0;
}

/* Where the host's version will be merged in, it is the agent's changes to the base that count. */
static int read_base(const wg_view *view, wg_name_question *q) {
    const wg_entry *entry = wg_view_entry(view, q->path);
    if (!entry || (q->file.kind != WG_GITFILE_INDEX && q->file.kind != WG_GITFILE_REFLOG && !q->is_stack))
        return 0;
    wg_blob base = wg_entry_base(entry).text;
    wg_autoclose int fd = base ? wg_blob_open(view->store, base) : -ENOENT;
    if (base || !wg_entry_has_base(entry))
        q->file.before = &q->base;
    return !base ? 0 : fd < 0 ? fd : wg_read_content(fd, WG_GITDIR_INDEX_LIMIT, &q->base);
}

static bool stack_waits(const wg_view *view, const char *gitdir) {
    wg_autofree char *list = wg_path_join(gitdir, WG_REFTABLE_LIST);
    const wg_entry *entry = wg_view_entry(view, list);
    return entry && entry->blob;
}

/* A list waits if one of its tables does, and is then judged by all that they say together. */
static int read_stack(const wg_view *view, wg_name_question *q) {
    wg_autofree char *folder = wg_path_parent(q->path);
    wg_auto(wg_strv) names = {0};
    wg_strv_split(&names, wg_buf_str(&q->text), "\n");
    bool has_entry = q->is_stack = stack_waits(view, q->gitdir);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *path = wg_path_join(folder, name);
        q->is_stack = q->is_stack || wg_view_entry(view, path);
    }
    if (!q->is_stack)
        return 0;
    wg_auto(wg_buf) list = q->text;
    q->text = (wg_buf){0};
    q->file.before = &q->base;
    return wg_stack_read(wg_view_tree(view), q->gitdir, &list, &q->text)
               ?: has_entry ? read_base(view, q)
                            : wg_stack_read(&view->host->tree, q->gitdir, NULL, &q->base);
}

/* The text is in place already. */
static int complete(const wg_view *view, const char *path, const wg_classification *classification,
                    wg_name_question *q) {
    q->path = wg_strdup(path);
    q->gitdir = wg_classification_gitdir(classification, path);
    q->inner = wg_classification_inner_path(classification, q->path);
    q->file = (wg_name_file){q->path, q->gitdir, classification->git, &q->text};
    if (wg_streq(q->inner, "packed-refs") && wg_overlay_count(view->store) > 0)
        return filter_packed_refs(view, q);
    if (wg_streq(q->inner, WG_REFTABLE_LIST))
        return read_stack(view, q);
    if (!wg_streq(q->inner, "refs/stash"))
        return read_base(view, q);
    int r = wg_git_read(wg_view_tree(view), q->gitdir, "logs/refs/stash", WG_GITDIR_INDEX_LIMIT, &q->log);
    q->file.log = &q->log;
    return wg_is_unknown(r) ? r : 0;
}

int wg_name_question_make(const wg_view *view, const char *path, const wg_classification *classification,
                          int fd, wg_name_question *out) {
    WG_ASSERT_LEVEL(WG_SHARED);
    *out = (wg_name_question){0};
    int r = fd == -ENOENT ? 0 : fd < 0 ? fd : wg_read_content(fd, WG_GITDIR_INDEX_LIMIT, &out->text);
    return r < 0 ? r : complete(view, path, classification, out);
}

int wg_name_question_of(const wg_view *view, const wg_entry *entry, wg_name_question *out) {
    WG_ASSERT_LEVEL(WG_SHARED);
    *out = (wg_name_question){0};
    if (entry->blob ? entry->type != S_IFREG : !wg_streq(wg_path_name(entry->path), "shallow"))
        return -ENOMSG;
    wg_classification classification = wg_view_classify(view, entry->path, S_IFREG);
    if (!wg_git_names_are_judged(view, &classification) || entry->is.request || entry->is.published ||
        wg_reftable_is_table(wg_classification_inner_path(&classification, entry->path)))
        return -ENOMSG;
    wg_autoclose int fd = entry->blob ? wg_blob_open(view->store, entry->blob) : -ENOENT;
    return wg_name_question_make(view, entry->path, &classification, fd, out);
}

static wg_outcome stay_unlisted(wg_decision *out) {
    out->unlisted = out->depends = true;
    return WG_HELD_FOR_NOW;
}

/* The host would see a branch without commits. A gitdir that is being made must get its HEAD all the same. */
static bool points_at_waiting_ref(const wg_view *view, const wg_name_question *q) {
    if (q->file.kind != WG_GITFILE_REF || !wg_after(wg_buf_str(&q->text), "ref:") ||
        wg_overlay_count(view->store) == 0)
        return false;
    wg_autofree char *target = wg_git_parse_ref(q->text.data);
    wg_auto(wg_repository) hosts;
    wg_oid id;
    if (wg_repository_open(&view->host->tree, q->gitdir, &hosts, NULL) < 0 ||
        wg_git_resolve_ref(&hosts, target, &id) != -ENOENT ||
        (wg_streq(q->inner, "HEAD") && wg_git_resolve_ref(&hosts, "HEAD", &id) < 0))
        return false;
    wg_repository agents = hosts;
    agents.tree = wg_view_tree(view);
    return wg_git_resolve_ref(&agents, target, &id) == 0;
}

/* Its repository is not known, so no object that it names can be read. */
static wg_outcome judge_behind_symlink(wg_comparison *cmp, const wg_buf *after) {
    wg_gitfile kind = cmp->out->classification.git;
    wg_auto(wg_map) ids = {0};
    if (kind != WG_GITFILE_INDEX && wg_git_names(kind, "", after, &ids, NULL) == 0 && ids.count == 0)
        return WG_INERT;
    wg_buf_puts(&cmp->out->reason,
                "git reaches it through a symlink, so what it would bring cannot be judged");
    return WG_HELD;
}

static int is_preimage(void *data, const char *name, mode_t type) {
    (void)data, (void)type;
    return strncasecmp(name, "preimage", strlen("preimage")) == 0;
}

/* A recorded resolution fits any file with the same conflict, so there is no telling whether that is guarded.
 * Git replays one only if it has both halves, and the agent's preimage stays private. */
static bool is_half_a_resolution(const wg_comparison *cmp) {
    wg_autofree char *folder = wg_path_parent(cmp->c->path);
    return wg_after(wg_classification_inner_path(&cmp->out->classification, cmp->c->path), "rr-cache/") &&
           wg_after(wg_path_name(cmp->c->path), "postimage") &&
           wg_tree_list(&cmp->view->host->tree, folder, is_preimage, NULL) == 0;
}

/* Git applies an autostash unasked, to whatever the agent has made of HEAD and the index by then, and follows
 * renames as it does. So the host never gets one. A table with a stash is judged along with its stack. */
static bool stays_private(const wg_view *view, const wg_name_question *q) {
    if (!wg_reftable_is_table(q->inner))
        return q->text.len > 0 && wg_gitdir_is_autostash(q->inner);
    return stack_waits(view, q->gitdir) || wg_reftable_has_stash(&q->text);
}

static wg_outcome follow_answer(const wg_view *view, const wg_name_question *q, wg_decision *out) {
    const wg_answer *answer = out->names;
    if (answer->state == WG_NAMES_CLEAN
            ? stays_private(view, q)
            : wg_reftable_is_table(q->inner) && !view->mode.deny &&
                  (answer->state == WG_NAMES_WAIT || stack_waits(view, q->gitdir)))
        return stay_unlisted(out);
    if (answer->state == WG_NAMES_CLEAN) {
        const wg_buf *text = answer->spelled.len > 0 ? &answer->spelled : q->is_filtered ? &q->text : NULL;
        if ((out->rewritten = text != NULL))
            wg_buf_add(&out->text, wg_buf_str(text), text->len);
        return WG_INERT;
    }
    wg_buf_puts(&out->reason, answer->reason);
    out->depends = true;
    /* What is carried is the question, and not the file that names it. Git drops from `shallow` the commits
     * that it has pruned, and the host may as well keep those lines. */
    out->unlisted = answer->state == WG_NAMES_WAIT || !wg_name_asks(q) || wg_streq(q->inner, "shallow");
    return WG_HELD;
}

wg_outcome wg_git_names_judge(wg_comparison *cmp, wg_buf *after) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_view *view = cmp->view;
    wg_decision *out = cmp->out;
    if (view->history && out->classification.git == WG_GITFILE_PATCH && !is_half_a_resolution(cmp)) {
        out->unlisted = true;
        return WG_HELD_FOR_NOW;
    }
    if (!view->history || !wg_gitdir_names_objects(out->classification.git))
        return WG_INERT;
    if (!wg_classification_is_in_gitdir(&out->classification))
        return judge_behind_symlink(cmp, after);

    wg_auto(wg_name_question) q = {.text = *after};
    *after = (wg_buf){0};
    int r = complete(view, cmp->c->path, &out->classification, &q);
    if (r < 0) {
        wg_buf_printf(&out->reason, "the files beside it cannot be read: %s", strerror(-r));
        out->depends = true;
        return WG_HELD;
    }
    if (q.is_stack || points_at_waiting_ref(view, &q))
        return stay_unlisted(out);
    if (!(out->names = wg_history_answer(view->history, &q.file))) {
        wg_buf_puts(&out->reason, "what it would bring has yet to be read");
        out->is_unread = true;
        return stay_unlisted(out);
    }
    if (out->names->state != WG_NAMES_CLEAN)
        out->classification.rule = wg_policy_rule(view->policy, "git-history");
    return follow_answer(view, &q, out);
}

/* The agent's git deletes the tables that it has merged into one that waits. */
bool wg_git_names_host_needs(const wg_comparison *cmp) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_classification *classification = &cmp->out->classification;
    if (cmp->c->fd >= 0 || !wg_reftable_is_table(wg_name_in_gitdir(cmp->view, cmp->c->path, classification)))
        return false;
    wg_autofree char *gitdir = wg_classification_gitdir(classification, cmp->c->path);
    return stack_waits(cmp->view, gitdir) && stay_unlisted(cmp->out) == WG_HELD_FOR_NOW;
}

static int is_other_than_shallow(void *data, const char *name, mode_t type) {
    (void)data, (void)type;
    return !wg_streq(name, "shallow");
}

/* It may go as the last file of a repository that is being removed. */
bool wg_git_names_deepen(const wg_comparison *cmp) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_classification *classification = &cmp->out->classification;
    if (cmp->c->fd >= 0 || !S_ISREG(cmp->old.st_mode) ||
        !wg_streq(wg_name_in_gitdir(cmp->view, cmp->c->path, classification), "shallow"))
        return false;
    wg_autofree char *gitdir = wg_classification_gitdir(classification, cmp->c->path);
    return wg_tree_list(&cmp->view->host->tree, gitdir, is_other_than_shallow, NULL) != 0;
}
