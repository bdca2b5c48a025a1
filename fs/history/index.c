/* Judges an index by what it has and the one before it has not: entries, cached trees, from which `git
 * commit` takes whole folders, and resolved conflicts, which `git checkout -m` brings back. */
#include "history.h"

typedef struct staging {
    history_reading *reading;
    const wg_buf *texts[2];
    wg_index old, new;
    wg_index whole[2]; /* of `texts`, loaded on demand: the two above leave out what both stage */
    int loaded;        /* 1 once they are, or the error */
    history_differences files;
    wg_map objects; /* that the host's index does not keep from `git gc` */
} staging;

static void staging_clear(staging *s) {
    wg_index_clear(&s->old);
    wg_index_clear(&s->new);
    wg_index_clear(&s->whole[0]);
    wg_index_clear(&s->whole[1]);
    history_differences_clear(&s->files);
    wg_map_clear(&s->objects);
}

static wg_version version_of(const staging *s, const uint8_t *id, uint32_t mode) {
    return (wg_version){wg_git_hex(id, s->new.id_size), wg_version_mode(mode)};
}

static wg_version old_version(const staging *s, const char *path) {
    size_t at = wg_index_seek(&s->old, path);
    const wg_index_row *row = at < s->old.count ? &s->old.rows[at] : NULL;
    return row && wg_streq(row->path, path) ? version_of(s, row->id, row->mode) : (wg_version){0};
}

/* A sparse index has one entry for a whole folder, whose tree is judged. */
static bool is_still_listed(const wg_index *index, const char *path) {
    size_t at = wg_index_seek(index, path);
    return (at < index->count && wg_streq(index->rows[at].path, path)) ||
           (at > 0 && S_ISDIR(index->rows[at - 1].mode) && wg_after(path, index->rows[at - 1].path));
}

static bool stages(const wg_index *index, const char *path, const wg_version *version) {
    size_t at = wg_index_seek(index, path);
    if (at >= index->count || !wg_streq(index->rows[at].path, path))
        return !version->mode && !is_still_listed(index, path);
    const wg_index_row *row = &index->rows[at];
    wg_version staged = {wg_git_hex(row->id, index->id_size), wg_version_mode(row->mode)};
    return row->stage == 0 && wg_version_equal(&staged, version);
}

/* A cached tree may only repeat an entry that the agent has left alone. Either the host still stages that
 * version, or the merge keeps the host's entry and drops the cached trees. */
static bool repeats_entry(staging *s, const change *c) {
    const wg_repository *names = &s->reading->names;
    if (c->is_plain_on_host)
        return false;
    if (!s->loaded)
        s->loaded = wg_index_load(names, s->texts[0], &s->whole[0], NULL)
                        ?: wg_index_load(names, s->texts[1], &s->whole[1], NULL) ?: 1;
    return s->loaded > 0 && stages(&s->whole[0], c->inner, &c->version) &&
           stages(&s->whole[1], c->inner, &c->version);
}

static void leave_out_repeats(staging *s, history_change_list *list) {
    wg_auto(history_change_list) repeats = {0};
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (repeats_entry(s, &list->each[i]))
            *WG_APPEND(repeats.each, repeats.count) = list->each[i];
        else
            list->each[kept++] = list->each[i];
    }
    list->count = kept;
}

/* `path` is that of the entry, if the tree has one. */
static int judge_tree(staging *s, const char *folder, const wg_oid *tree, const char *path) {
    history_reading *r = s->reading;
    wg_auto(history_change_list) found = {0};
    int waits = wg_path_is_tree_path(folder)
                    ? history_changes_of_tree(r, folder, tree, &found)
                    : history_reading_fail(r, -EBADMSG, "it has the malformed entry '%.300s'", folder);
    if (waits == 0 && !path)
        leave_out_repeats(s, &found);
    if (waits == 0 && (waits = history_judge_changes(r, &found, NULL)) > 0 && path)
        wg_map_put(&r->answer->held, path, NULL);
    return WG_MIN(waits, 0);
}

static int add_row(staging *s, const wg_index_row *row) {
    wg_version old = old_version(s, row->path), new = version_of(s, row->id, row->mode);
    if (new.mode != WG_GITLINK)
        wg_map_put(&s->objects, new.id.hex, NULL);
    if (!S_ISDIR(new.mode)) {
        history_differences_add(&s->files, row->path, &old, &new);
        return 0;
    }
    wg_autofree char *folder = wg_strndup(row->path, strlen(row->path) - wg_ends_with(row->path, "/"));
    return judge_tree(s, folder, &new.id, row->path);
}

static int compare_rows(staging *s) {
    int result = 0;
    for (size_t i = 0, j = 0; result == 0 && (i < s->old.count || j < s->new.count);) {
        int order = i == s->old.count   ? 1
                    : j == s->new.count ? -1
                                        : wg_index_compare(&s->old.rows[i], &s->new.rows[j]);
        const wg_index_row *old = order <= 0 ? &s->old.rows[i++] : NULL,
                           *new = order >= 0 ? &s->new.rows[j++] : NULL;
        if (new && (!old || old->mode != new->mode || memcmp(old->id, new->id, s->new.id_size) != 0))
            result = add_row(s, new);
        else if (order < 0 && old && !is_still_listed(&s->new, old->path))
            history_differences_add(&s->files, old->path, (wg_version[]){version_of(s, old->id, old->mode)},
                                    &(wg_version){0});
    }
    return result;
}

/* Git writes these in a fixed order, so the search goes on from the last match. One that it misses is judged.
 */
static bool was_there(const staging *s, const wg_index_extra *extra, size_t *from) {
    for (size_t i = *from; i < WG_MIN(s->old.extra_count, *from + 256); i++) {
        const wg_index_extra *old = &s->old.extras[i];
        if (old->mode == extra->mode && memcmp(old->id, extra->id, s->new.id_size) == 0 &&
            wg_streq(old->path, extra->path)) {
            *from = i + 1;
            return true;
        }
    }
    return false;
}

static bool lies_in_tree(const staging *s, const wg_index_extra *extra, const wg_index_extra *above) {
    const char *rest = above ? wg_path_within(extra->path, above->path) : NULL;
    wg_version found, wanted = version_of(s, extra->id, extra->mode);
    return rest &&
           wg_objects_find(s->reading->objects, (wg_oid[]){wg_git_hex(above->id, s->new.id_size)}, rest,
                           &found) == 0 &&
           wg_version_equal(&found, &wanted);
}

static int compare_extras(staging *s) {
    const wg_index_extra *judged = NULL;
    int result = 0;
    for (size_t i = 0, from = 0; result == 0 && i < s->new.extra_count; i++) {
        const wg_index_extra *extra = &s->new.extras[i];
        if (was_there(s, extra, &from))
            continue;
        wg_version version = version_of(s, extra->id, extra->mode);
        if (!S_ISDIR(version.mode))
            history_differences_add(&s->files, extra->path, (wg_version[]){old_version(s, extra->path)},
                                    &version);
        else if (!lies_in_tree(s, extra, judged))
            result = judge_tree(s, (judged = extra)->path, &version.id, NULL);
    }
    return result;
}

static int judge_files(staging *s) {
    history_reading *r = s->reading;
    wg_auto(history_change_list) found = {0};
    int result = history_changes_of_files(r, &s->files, &found);
    for (size_t i = 0; result >= 0 && i < found.count; i++)
        if ((result = history_judge_changes(r, &(history_change_list){&found.each[i], 1}, NULL)) > 0)
            wg_map_put(&r->answer->held, found.each[i].inner, NULL);
    return WG_MIN(result, 0);
}

/* While the index waits, the host's follows it only as far as the host's HEAD has. So a commit that passes is
 * not undone by the host's next one, and one that waits shows as changes that are not staged. */
static void hold_what_head_lacks(staging *s) {
    history_reading *r = s->reading;
    for (size_t i = 0; i < s->files.count; i++) {
        const difference *d = &s->files.each[i];
        wg_version committed;
        if (wg_objects_find(r->objects, history_reading_head_tree(r), d->inner, &committed) < 0 ||
            !wg_version_equal(&committed, &d->new))
            wg_map_put(&r->answer->held, d->inner, NULL);
    }
}

/* The host's index may lose the cached trees that it has now. */
static void list_cached_trees(staging *s) {
    for (size_t i = 0; i < s->new.extra_count; i++) {
        const wg_index_extra *extra = &s->new.extras[i];
        wg_version committed, version = version_of(s, extra->id, extra->mode);
        if (version.mode != WG_GITLINK &&
            (wg_objects_find(s->reading->objects, history_reading_head_tree(s->reading), extra->path,
                             &committed) < 0 ||
             !wg_version_equal(&committed, &version)))
            wg_map_put(&s->objects, version.id.hex, NULL);
    }
}

int history_judge_index(history_reading *r, const wg_name_file *file, const wg_buf *before) {
    wg_auto(staging) s = {r, {before, file->text}};
    int result;
    if ((result = wg_index_load_differing(&r->names, before, file->text, &s.old, &s.new, &r->error)) == 0 &&
        (result = compare_rows(&s)) == 0 && (result = compare_extras(&s)) == 0)
        result = judge_files(&s);
    if (result == 0 && r->answer->carried.count == 0)
        return 0;
    hold_what_head_lacks(&s);
    list_cached_trees(&s);
    history_keep_objects(r, NULL, 0, &s.objects);
    return result;
}

typedef struct lagging {
    wg_index index;
    bool has_former;
} lagging;

static int compare_with_staged(void *data, const char *path, const wg_version *old, const wg_version *new) {
    lagging *l = data;
    if (S_ISDIR(old->mode) || S_ISDIR(new->mode))
        return 0;
    l->has_former = l->has_former || stages(&l->index, path, old);
    return stages(&l->index, path, new) ? -ECANCELED : 0;
}

bool wg_history_index_lags(wg_history *history, const char *gitdir, const wg_oid *former) {
    history_reading r;
    wg_auto(wg_commit) commit = {0};
    lagging l = {0};
    pthread_mutex_lock(&history->reading);
    bool lags = history_reading_begin(&r, history, gitdir) == 0 && history_reading_head_tree(&r) &&
                wg_commit_read(r.objects, former, &commit) == 0 &&
                wg_index_open(r.names.tree, gitdir, &l.index) == 0 &&
                wg_objects_diff(r.objects, "", &commit.tree, &r.head.tree, compare_with_staged, &l) == 0 &&
                l.has_former;
    history_reading_clear(&r);
    pthread_mutex_unlock(&history->reading);
    wg_index_clear(&l.index);
    return lags;
}
