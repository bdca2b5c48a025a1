#include "report.h"

#include <fcntl.h>

#include "wg/ancestry.h"
#include "wg/path.h"
#include "wg/repository.h"

#define STASH_LOG "logs/refs/stash"
#define STASH_LOG_LIMIT (64 * WG_MIB)
#define MOST_BASES 1000
#define MOST_CHECKED ((size_t)1000) /* commits whose maker is looked up */

typedef struct wg_report_source {
    wg_recorder *recorder; /* which records nothing */
    wg_strv runs;
    wg_undo_plan plan;
    bool has_searched; /* for the files that were renamed with no copy */
} source;

static mode_t file_mode(int64_t mode) {
    return S_ISDIR(mode) ? 0 : (mode_t)mode;
}

static mode_t mode_before(const wg_undo_entry *entry) {
    return entry->before == WG_BEFORE_LOST && !entry->state.mode ? S_IFREG | 0644
                                                                 : file_mode(entry->state.mode);
}

/* The entry of the file that was renamed to this one, if nothing has taken its place. */
static wg_undo_entry *origin_of(wg_undo_plan *plan, const wg_undo_entry *entry) {
    wg_undo_entry *origin = entry->origin ? wg_map_get(&plan->own.log.entries, entry->origin) : NULL;
    return origin && mode_before(origin) && !file_mode(wg_undo_plan_ending(plan, entry->origin, origin)->mode)
               ? origin
               : NULL;
}

static void add_file(wg_undo_plan *plan, const char *path, wg_undo_entry *entry, wg_map *moved,
                     wg_report *report) {
    const wg_undo_ending *ending = wg_undo_plan_ending(plan, path, entry);
    wg_file_change file = {path,
                           .before = mode_before(entry),
                           .after = file_mode(ending->mode),
                           .ignored = (size_t)ending->ignored,
                           .same = ending->same,
                           .mixed = ending->mixed};
    if (file.before == file.after && (file.same || !file.before))
        return;
    const wg_undo_entry *origin = file.before ? NULL : origin_of(plan, entry);
    if (origin && (mode_before(origin) & S_IFMT) == (file.after & S_IFMT) &&
        !wg_map_has(moved, entry->origin) && !file.ignored) {
        wg_map_put(moved, entry->origin, NULL);
        file.from = entry->origin;
        file.before = mode_before(origin);
    }
    file.change = file.from      ? "moved"
                  : !file.before ? "new"
                  : !file.after  ? "deleted"
                  : file.same    ? "mode"
                                 : "changed";
    *WG_APPEND(report->files, report->file_count) = file;
}

static void add_files(wg_undo_plan *plan, wg_report *report) {
    wg_auto(wg_map) moved = {0};
    WG_MAP_EACH(node, &plan->own.log.entries) {
        wg_undo_entry *entry = node->value;
        if (entry->before != WG_BEFORE_UNTOUCHED &&
            !wg_git_is_internal(wg_git_path_of(&plan->recorder->host->tree, node->key).role))
            add_file(plan, node->key, entry, &moved, report);
    }
    size_t count = 0;
    for (size_t i = 0; i < report->file_count; i++)
        if (report->files[i].after || !wg_map_has(&moved, report->files[i].path))
            report->files[count++] = report->files[i];
    report->file_count = count;
}

static bool is_id(const char *value) {
    size_t length = wg_git_id_length(value);
    return length > 0 && !value[length];
}

static void add_ref(void *data, const char *name, const char *before, const char *after) {
    wg_repository_change *repository = data;
    *WG_APPEND(repository->refs, repository->ref_count) =
        (wg_ref_change){wg_strdup(name), wg_strdup(before), wg_strdup(after)};
    if (is_id(before))
        wg_strv_add(&repository->bases, before);
    if (is_id(after) && (wg_streq(name, "HEAD") || wg_after(name, "refs/heads/")))
        wg_strv_add(&repository->tips, after);
}

typedef struct other_refs {
    wg_map changed, ids; /* by name */
} other_refs;

static void add_other_ref(void *data, const char *name, const char *id, bool packed) {
    (void)packed;
    other_refs *others = data;
    if (!wg_map_has(&others->changed, name) &&
        (wg_after(name, "refs/heads/") || wg_after(name, "refs/remotes/")))
        wg_map_put(&others->ids, name, wg_strdup(id));
}

/* The host's later branches may build on the run's commits, so the journal's word comes first. */
static int add_bases(wg_undo_plan *plan, wg_repository_change *repository) {
    const char *recorded = wg_map_get(&plan->own.log.bases, repository->gitdir);
    if (recorded) {
        wg_strv_split(&repository->bases, recorded, " ");
        return 0;
    }
    wg_tree *tree = &plan->recorder->host->tree;
    wg_auto(wg_repository) opened;
    other_refs others = {.ids.free_value = free};
    for (size_t i = 0; i < repository->ref_count; i++)
        wg_map_put(&others.changed, repository->refs[i].name, NULL);
    int r = wg_repository_open(tree, repository->gitdir, &opened, NULL);
    if (r == 0)
        r = wg_git_each_ref(&opened, add_other_ref, &others);
    WG_MAP_EACH(node, &others.ids)
        if (repository->bases.count < MOST_BASES)
            wg_strv_add_unique(&repository->bases, node->value);
    wg_map_clear(&others.changed);
    wg_map_clear(&others.ids);
    return r;
}

static void add_repositories(wg_undo_plan *plan, wg_report *report) {
    wg_auto(wg_map) gitdirs = {0};
    wg_undo_git_repositories(plan, &gitdirs);
    WG_MAP_EACH(node, &gitdirs) {
        wg_repository_change found = {0};
        report->incomplete |= wg_undo_each_changed_ref(plan, node->key, add_ref, &found) < 0;
        if (found.ref_count == 0)
            continue;
        found.gitdir = wg_strdup(node->key);
        report->incomplete |= found.tips.count > 0 && add_bases(plan, &found) < 0;
        *WG_APPEND(report->repositories, report->repository_count) = found;
    }
}

typedef struct stash_search {
    wg_report *report;
    const char *gitdir;
    bool is_dropped;
    wg_map other; /* the IDs on the other side */
} stash_search;

static void note_stash(void *data, const char *id, const char *subject) {
    (void)subject;
    wg_map_put(data, id, NULL);
}

static void add_stash(void *data, const char *id, const char *subject) {
    stash_search *search = data;
    if (!wg_map_has(&search->other, id))
        *WG_APPEND(search->report->stashes, search->report->stash_count) = (wg_stash_change){
            wg_strdup(search->gitdir), wg_strdup(id), wg_strdup(subject), search->is_dropped};
}

/* Only the newest stash is a ref, so the others are told from its log. */
static void add_stashes(wg_undo_plan *plan, const char *path, wg_report *report) {
    wg_git_path git = wg_git_path_of(&plan->recorder->host->tree, path);
    if (git.role != WG_GIT_REFLOG || !wg_streq(git.inner, STASH_LOG))
        return;
    wg_autofree char *gitdir = wg_strndup(path, git.gitdir);
    wg_auto(wg_buf) before = {0}, after = {0};
    int old = wg_undo_plan_read(plan, path, WG_WHEN_BEFORE, STASH_LOG_LIMIT, &before);
    int new = wg_undo_plan_read(plan, path, WG_WHEN_AFTER, STASH_LOG_LIMIT, &after);
    if ((old < 0 && old != -ENOENT) || (new < 0 && new != -ENOENT)) {
        report->incomplete = true;
        return;
    }
    for (int is_dropped = 0; is_dropped <= 1; is_dropped++) {
        stash_search search = {report, gitdir, is_dropped};
        wg_git_each_stash(is_dropped ? &after : &before, note_stash, &search.other);
        wg_git_each_stash(is_dropped ? &before : &after, add_stash, &search);
        wg_map_clear(&search.other);
    }
}

void wg_report_fill(wg_undo_plan *plan, wg_report *report) {
    const wg_undo_log *log = &plan->own.log;
    report->caches = &log->caches;
    report->command = log->command;
    report->start = log->start / WG_NS_PER_SECOND;
    report->live = log->live;
    report->incomplete = log->cut || log->overflowed;
    add_files(plan, report);
    add_repositories(plan, report);
}

static int open_source(int store, const wg_policy *policy, wg_disk *host, wg_report *report,
                       wg_error *error) {
    source *from = wg_alloc(sizeof *from);
    *report = (wg_report){.source = from};
    int r = wg_recorder_open(store, policy, host, NULL, &from->recorder, error);
    if (r == 0 && (r = wg_budget_list(&from->recorder->budget, &from->runs)) < 0)
        return wg_fail(error, r, "cannot read the store's undo/ folder: %s", strerror(-r));
    return r;
}

int wg_report_list(int store, const wg_policy *policy, wg_disk *host, wg_strv *ids, wg_error *error) {
    wg_auto(wg_report) report;
    int r = open_source(store, policy, host, &report, error);
    WG_STRV_EACH(name, &report.source->runs)
        wg_strv_add(ids, wg_run_name_id(name));
    return r;
}

int wg_report_open(int store, const wg_policy *policy, wg_disk *host, const char *run, wg_report *report,
                   wg_error *error) {
    int r = open_source(store, policy, host, report, error);
    if (r < 0)
        return r;
    source *from = report->source;
    const char *const *name = (const char *const *)from->runs.items;
    while (name && *name && !wg_streq(wg_run_name_id(*name), run))
        name++;
    from->plan = (wg_undo_plan){from->recorder, .runs = name};
    r = name && *name ? wg_undo_plan_load(&from->plan) : -ENOENT;
    from->has_searched = r == 0 && from->plan.own.log.shared.count > 0;
    if (from->has_searched)
        r = wg_undo_plan_find_inodes(&from->plan);
    if (r < 0)
        return wg_fail(error, r == -ENODATA ? -ENOENT : r,
                       "cannot read the journal of run %s in the store's undo/ folder: %s", run,
                       strerror(-r));
    wg_report_fill(&from->plan, report);
    WG_MAP_EACH(node, &from->plan.own.log.entries)
        if (wg_ends_with(node->key, STASH_LOG))
            add_stashes(&from->plan, node->key, report);
    return 0;
}

static int read_side(wg_undo_plan *plan, const char *path, wg_undo_when when, mode_t mode, size_t limit,
                     wg_buf *out) {
    return S_ISREG(mode) || S_ISLNK(mode) ? wg_undo_plan_read(plan, path, when, limit, out) : 0;
}

int wg_report_read(wg_report *report, wg_file_change *file, size_t limit, wg_buf *before, wg_buf *after) {
    wg_undo_plan *plan = &report->source->plan;
    const char *old_path = file->from ? file->from : file->path;
    int r = read_side(plan, old_path, WG_WHEN_BEFORE, file->before, limit, before);
    /* A renamed file is copied before it is changed, so one without a copy is as it was. */
    const wg_undo_entry *old = wg_map_get(&plan->own.log.entries, old_path);
    if (r == -ESTALE && file->from && old->before == WG_BEFORE_MOVED)
        return 0;
    if (r == -ESTALE && old->before == WG_BEFORE_MOVED && !report->source->has_searched) {
        report->source->has_searched = true;
        r = wg_undo_plan_find_inodes(plan)
                ?: read_side(plan, old_path, WG_WHEN_BEFORE, file->before, limit, before);
    }
    if (r == 0 && (r = read_side(plan, file->path, WG_WHEN_AFTER, file->after, limit, after)) == -ESTALE) {
        file->mixed = true;
        r = read_side(plan, file->path, WG_WHEN_NOW, file->after, limit, after);
    }
    return r;
}

typedef struct commit_reader {
    wg_undo_plan *plan;
    wg_repository repository;
    wg_objects *objects;
    wg_report_commit_fn visit;
    void *data;
    size_t room, others; /* how many more are wanted, and how many were not the run's */
} commit_reader;

static void commit_reader_clear(commit_reader *in) {
    wg_objects_freep(&in->objects);
    wg_repository_clear(&in->repository);
}

static int open_objects(commit_reader *in, const char *gitdir, wg_error *error) {
    wg_disk *host = in->plan->recorder->host;
    int r = wg_repository_open(&host->tree, gitdir, &in->repository, error);
    return r < 0 ? r : wg_objects_open(&in->repository, &(wg_objects_options){host}, &in->objects, error);
}

static int unreadable(const commit_reader *in, int r, wg_error *error) {
    return wg_fail(error, r, "the commits in %s cannot be read: %s", in->repository.gitdir,
                   wg_objects_complaint(in->objects));
}

static void visit_unless_others(void *data, const char *id, const char *subject) {
    commit_reader *in = data;
    if (wg_undo_maker_of(in->plan, in->repository.common, id) == WG_MAKER_OTHER) {
        in->others++;
    } else if (in->room > 0) {
        in->room--;
        in->visit(in->data, id, subject);
    }
}

int wg_report_commits(const wg_report *report, size_t limit, wg_report_commit_fn visit, void *data,
                      wg_error *error) {
    size_t total = 0;
    for (size_t i = 0; i < report->repository_count; i++) {
        const wg_repository_change *change = &report->repositories[i];
        if (change->tips.count == 0)
            continue;
        wg_auto(commit_reader) in = {&report->source->plan, .visit = visit, .data = data,
                                     .room = limit - WG_MIN(total, limit)};
        int r = open_objects(&in, change->gitdir, error);
        if (r < 0)
            return r;
        if ((r = wg_commits_between(in.objects, &change->tips, &change->bases, WG_MAX(limit, MOST_CHECKED),
                                    visit_unless_others, &in)) < 0)
            return unreadable(&in, r, error);
        total += (size_t)r - in.others;
    }
    return (int)WG_MIN(total, (size_t)INT_MAX);
}

int wg_report_made_commits(const wg_report *report, const char *gitdir, const wg_strv *ids,
                           wg_report_commit_fn visit, void *data, wg_error *error) {
    if (!report->command) /* nothing is kept of the run */
        return 0;
    wg_auto(commit_reader) in = {&report->source->plan};
    int r = open_objects(&in, gitdir, error);
    if (r < 0)
        return r;
    WG_STRV_EACH(text, ids) {
        wg_autofree char *subject = NULL;
        wg_oid id;
        if (!wg_git_parse_id(text, &id) || wg_undo_maker_of(in.plan, gitdir, id.hex) != WG_MAKER_RUN)
            continue;
        if ((r = wg_commit_describe(in.objects, &id, &subject, NULL)) < 0)
            return unreadable(&in, r, error);
        visit(data, id.hex, subject);
    }
    return 0;
}

void wg_report_clear(wg_report *report) {
    for (size_t i = 0; i < report->repository_count; i++) {
        wg_repository_change *repository = &report->repositories[i];
        WG_EACH(ref, repository->refs, repository->ref_count) {
            free(ref->name);
            free(ref->before);
            free(ref->after);
        }
        free(repository->refs);
        free(repository->gitdir);
        wg_strv_clear(&repository->tips);
        wg_strv_clear(&repository->bases);
    }
    WG_EACH(stash, report->stashes, report->stash_count) {
        free(stash->gitdir);
        free(stash->id);
        free(stash->subject);
    }
    free(report->stashes);
    free(report->repositories);
    free(report->files);
    if (report->source) {
        wg_undo_plan_clear(&report->source->plan);
        wg_recorder_free(report->source->recorder);
        wg_strv_clear(&report->source->runs);
        free(report->source);
    }
    *report = (wg_report){0};
}

typedef struct loss_search {
    int store;
    const char *run;
    wg_buf *out;
} loss_search;

static int read_loss(void *data, const char *name, mode_t type) {
    const loss_search *search = data;
    if (!S_ISDIR(type) || !wg_ends_with(name, search->run))
        return 0;
    wg_autofree char *path = wg_format("undo/%s/" WG_LOSS_FILE, name);
    return wg_read_file(search->store, path, (size_t)2 * PATH_MAX, search->out) == 0;
}

bool wg_report_loss(int store, const char *run, wg_buf *out) {
    return wg_list_folder(store, "undo", read_loss, &(loss_search){store, run, out}) > 0 && out->len > 0;
}
