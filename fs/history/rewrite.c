/* Rejection makes the waiting commits again without the files that were rejected, and points their names at
 * the copies. The same commits always give the same copies, so a rejection that was cut off can be repeated.
 */
#include "history.h"
#include "wg/gitnames.h"
#include "wg/pack.h"

#define BUNDLE_LIMIT (256 * WG_MIB)

/* The work on one repository. */
typedef struct part {
    wg_map paths;    /* that are left out, or are submodules whose commits are copied */
    wg_map versions; /* "ID/PATH" -> the wg_version that the copy of that commit has there */
    wg_map done;     /* the commits that have been looked at */
    wg_pack pack;
    wg_strv originals;
    wg_map tips; /* name of a ref -> its former ID */
    bool was_signed;
} part;

struct wg_rewrite {
    wg_history *history;
    wg_map rejected; /* "GITDIR//PATH//MODE ID" */
    wg_map parts;    /* by common gitdir */
    wg_map copies;   /* ID -> that of its copy, in any repository */
};

static void part_free(void *value) {
    part *p = value;
    wg_map_clear(&p->paths);
    wg_map_clear(&p->versions);
    wg_map_clear(&p->done);
    wg_map_clear(&p->tips);
    wg_pack_clear(&p->pack);
    wg_strv_clear(&p->originals);
    free(p);
}

wg_rewrite *wg_rewrite_new(wg_history *history) {
    wg_rewrite *rewrite = wg_alloc(sizeof *rewrite);
    *rewrite = (wg_rewrite){history, .parts.free_value = part_free, .copies.free_value = free};
    pthread_mutex_lock(&history->reading);
    return rewrite;
}

void wg_rewrite_free(wg_rewrite *rewrite) {
    pthread_mutex_unlock(&rewrite->history->reading);
    wg_map_clear(&rewrite->rejected);
    wg_map_clear(&rewrite->parts);
    wg_map_clear(&rewrite->copies);
    free(rewrite);
}

static part *part_of(wg_rewrite *rewrite, const char *common) {
    part *p = wg_map_get(&rewrite->parts, common);
    if (!p) {
        wg_map_put(&rewrite->parts, common, p = wg_alloc(sizeof *p));
        p->tips.free_value = free;
    }
    return p;
}

static char *rejected_key(const char *common, const char *inner, const wg_version *version) {
    return wg_format("%s//%s//%o %s", common, inner, (unsigned)version->mode, version->id.hex);
}

static bool is_rejected(const wg_rewrite *rewrite, const char *common, const char *inner,
                        const wg_version *version) {
    wg_autofree char *key = rejected_key(common, inner, version);
    return wg_map_has(&rewrite->rejected, key);
}

void wg_rewrite_leave_out(wg_rewrite *rewrite, const wg_carried *file) {
    wg_autofree char *key = rejected_key(file->gitdir, file->inner, &file->version);
    wg_map_put(&rewrite->rejected, key, NULL);
    wg_map_put(&part_of(rewrite, file->gitdir)->paths, file->inner, NULL);
}

/* One repository's part, with its objects open. */
typedef struct work {
    wg_rewrite *rewrite;
    history_reading reading;
    part *part;
} work;

static int work_begin(work *w, wg_rewrite *rewrite, const char *gitdir, const wg_answer *answer) {
    w->rewrite = rewrite;
    int r = history_reading_begin(&w->reading, rewrite->history, gitdir);
    w->part = part_of(rewrite, w->reading.names.common);
    w->part->pack.id_size = w->reading.names.id_size;
    for (size_t i = 0; answer && i < answer->gitlinks.count; i++)
        wg_map_put(&w->part->paths, answer->gitlinks.items[i], NULL);
    return r;
}

static void work_clear(work *w) {
    history_reading_clear(&w->reading);
}

static int work_fail(const work *w, int code, wg_error *error) {
    return code < 0 ? wg_fail(error, code, "%s", w->reading.error.message) : 0;
}

/* What a commit has at `path`, and what its copy has. A commit that cannot be read has nothing. */
static void versions_in(work *w, const wg_oid *commit, const char *path, wg_version *old, wg_version *new) {
    wg_auto(wg_commit) read = {0};
    if (!*commit->hex || wg_commit_read(w->reading.objects, commit, &read) < 0 ||
        wg_objects_find(w->reading.objects, &read.tree, path, old) < 0 || S_ISDIR(old->mode))
        *old = (wg_version){0};
    wg_autofree char *key = wg_path_join(commit->hex, path);
    *new = *(const wg_version *)(wg_map_get(&w->part->versions, key) ?: old);
}

/* The version that takes the place of `version` in something that builds on `parents`. A further change to a
 * rejected version has that in it, and so goes too. */
static wg_version replace(work *w, const char *path, const wg_version *version, const wg_oid *parents,
                          size_t count) {
    wg_version result = *version, old = {0}, new = {0};
    const char *copy = version->mode == WG_GITLINK ? wg_map_get(&w->rewrite->copies, version->id.hex) : NULL;
    if (copy && wg_git_parse_id(copy, &result.id))
        return result;
    bool is_tainted = is_rejected(w->rewrite, w->reading.names.common, path, version);
    for (size_t i = count; i-- > 0;) {
        versions_in(w, &parents[i], path, &old, &new);
        if (wg_version_equal(&old, version) && (i == 0 || !is_tainted))
            return new;
        is_tainted =
            is_tainted || (version->mode && version->mode != WG_GITLINK && !wg_version_equal(&old, &new));
    }
    return is_tainted ? new : result;
}

/* `folder` is where the tree stands. With `commit`, the new versions are noted for its children. */
static int copy_tree(work *w, const char *folder, const wg_oid *tree, const wg_oid *parents, size_t count,
                     const wg_oid *commit, wg_oid *out) {
    wg_auto(wg_map) edits = {0};
    WG_MAP_EACH_WITHIN(node, &w->part->paths, folder) {
        const char *rest = wg_path_within(node->key, folder);
        wg_version old;
        int r = history_reading_check(&w->reading, wg_objects_find(w->reading.objects, tree, rest, &old));
        if (r < 0)
            return r;
        old = S_ISDIR(old.mode) ? (wg_version){0} : old;
        wg_version new = replace(w, node->key, &old, parents, count);
        if (wg_version_equal(&old, &new))
            continue;
        *(wg_version *)wg_map_emplace(&edits, rest, sizeof new)->value = new;
        wg_autofree char *key = commit ? wg_path_join(commit->hex, node->key) : NULL;
        if (key)
            *(wg_version *)wg_map_emplace(&w->part->versions, key, sizeof new)->value = new;
    }
    *out = *tree;
    return edits.count == 0
               ? 0
               : history_reading_check(
                     &w->reading, wg_pack_edit_tree(&w->part->pack, w->reading.objects, tree, &edits, out));
}

static int copy_pointing(work *w, const wg_oid *id, const wg_map *replacements) {
    wg_oid copy;
    int r =
        history_reading_check(&w->reading, wg_pack_copy_pointing(&w->part->pack, w->reading.objects, id,
                                                                 replacements, &w->part->was_signed, &copy));
    if (r == 0)
        wg_map_put(&w->rewrite->copies, id->hex, wg_strdup(copy.hex));
    return r;
}

static int copy_commit(work *w, const wg_oid *id) {
    wg_auto(wg_commit) commit = {0};
    wg_auto(wg_map) replacements = {0};
    wg_oid tree;
    int r = history_reading_check(&w->reading, wg_commit_read(w->reading.objects, id, &commit));
    bool is_tree = wg_streq(commit.id.hex, commit.tree.hex);
    if (r < 0 || (r = copy_tree(w, "", &commit.tree, is_tree ? &w->reading.head.id : commit.parents,
                                is_tree ? 1 : commit.parent_count, id, &tree)) < 0)
        return r;
    if (!wg_streq(tree.hex, commit.tree.hex))
        wg_map_put(&replacements, commit.tree.hex, tree.hex);
    for (size_t i = 0; i < commit.parent_count; i++)
        if (wg_map_has(&w->rewrite->copies, commit.parents[i].hex))
            wg_map_put(&replacements, commit.parents[i].hex,
                       wg_map_get(&w->rewrite->copies, commit.parents[i].hex));
    if (replacements.count > 0 && is_tree)
        wg_map_put(&w->rewrite->copies, id->hex, wg_strdup(tree.hex));
    if (replacements.count == 0 || is_tree)
        return 0;
    wg_strv_add(&w->part->originals, id->hex);
    return copy_pointing(w, id, &replacements);
}

int wg_rewrite_commits(wg_rewrite *rewrite, const wg_answer *answer, wg_error *error) {
    for (size_t i = 0; i < answer->commit_count;) {
        const char *gitdir = answer->commits[i].gitdir;
        wg_auto(work) w;
        int r = work_begin(&w, rewrite, gitdir, answer);
        for (; r == 0 && i < answer->commit_count && wg_streq(answer->commits[i].gitdir, gitdir); i++) {
            const wg_oid *id = &answer->commits[i].id;
            if (!wg_map_has(&w.part->done, id->hex) && wg_map_put(&w.part->done, id->hex, NULL))
                r = copy_commit(&w, id);
        }
        if (r < 0)
            return work_fail(&w, r, error);
    }
    return 0;
}

static int copy_tag(work *w, const wg_oid *id) {
    wg_auto(wg_buf) text = {0};
    wg_object_type type;
    wg_oid target;
    if (wg_map_has(&w->rewrite->copies, id->hex))
        return 0;
    int r = history_reading_check(&w->reading,
                                  wg_objects_read(w->reading.objects, id, WG_COMMIT_LIMIT, &type, &text));
    if (r < 0 || type != WG_OBJECT_TAG ||
        !wg_git_parse_id(wg_after(wg_buf_str(&text), "object ") ?: "", &target) ||
        (r = copy_tag(w, &target)) < 0)
        return r;
    return wg_map_has(&w->rewrite->copies, target.hex) ? copy_pointing(w, id, &w->rewrite->copies) : 0;
}

typedef struct respelling {
    const wg_map *copies;
    char *text;
} respelling;

static void point_at_copy(void *data, const char *id, size_t offset) {
    const respelling *file = data;
    const char *copy = wg_map_get(file->copies, id);
    for (size_t i = 0; copy && copy[i] && id[i]; i++)
        file->text[offset + i] = copy[i];
}

/* What says where a remote stands must not name commits that the remote has never had. */
static void mend_stack(work *w, const wg_name_file *file, wg_buf *rewritten) {
    wg_auto(wg_stack) base, old, new;
    wg_stack_parse(file->before, &base);
    wg_stack_parse(file->text, &old);
    wg_stack_parse(rewritten, &new);
    WG_MAP_EACH(node, &old.refs) {
        const char *name = node->key;
        if (wg_streq(node->value, wg_stack_get(&new.refs, name)))
            continue;
        if (wg_after(name, "refs/remotes/")) {
            wg_stack_set(&new.refs, name, wg_stack_get(&base.refs, name));
            wg_stack_set(&new.logs, name, wg_stack_get(&base.logs, name));
        } else if (wg_after(name, "refs/") || wg_streq(name, "HEAD")) {
            wg_map_put(&w->part->tips, name, wg_strndup(node->value, wg_git_id_length(node->value)));
        }
    }
    wg_buf_clear(rewritten);
    wg_stack_print(&new, rewritten);
}

static int rewrite_text(work *w, const wg_name_file *file, const wg_answer *answer, wg_buf *out) {
    int r = 0;
    for (const wg_map_node *node = answer->held.head[0]; node && r == 0; node = node->next[0]) {
        wg_oid id;
        r = wg_git_parse_id(node->key, &id) ? copy_tag(w, &id) : 0;
        r = r == -ENOENT && file->before ? 0 : r; /* the host has pruned it */
    }
    const char *inner = wg_path_within(file->path, file->gitdir);
    const wg_buf *text = answer->spelled.len > 0 ? &answer->spelled : file->text;
    wg_buf_add(out, wg_buf_str(text), text->len);
    wg_git_each_name(file->kind, inner, text, point_at_copy, &(respelling){&w->rewrite->copies, out->data},
                     NULL);

    if (wg_streq(inner, WG_REFTABLE_LIST))
        mend_stack(w, file, out);
    wg_oid tip;
    if (file->kind == WG_GITFILE_REF && (wg_after(inner, "refs/") || wg_streq(inner, "HEAD")) &&
        wg_git_parse_id(wg_buf_str(text), &tip) && wg_map_has(&w->rewrite->copies, tip.hex))
        wg_map_put(&w->part->tips, inner, wg_strdup(tip.hex));
    return r;
}

/* Whether the path's rows are replaced by one with the version of the new HEAD. */
static bool restage(work *w, const wg_index *old, const char *path, const wg_oid *head, wg_index *new) {
    size_t at = wg_index_seek(old, path);
    if (at > 0 && S_ISDIR(old->rows[at - 1].mode) && wg_after(path, old->rows[at - 1].path))
        return false; /* it lies in a sparse folder */
    do {
        const wg_index_row *row =
            at < old->count && wg_streq(old->rows[at].path, path) ? &old->rows[at] : NULL;
        wg_version staged =
            row ? (wg_version){wg_git_hex(row->id, old->id_size), row->mode} : (wg_version){0};
        wg_version replacement = replace(w, path, &staged, head, 1);
        if (!wg_version_equal(&staged, &replacement)) {
            if (replacement.mode)
                wg_index_add(new, path, replacement.mode, &replacement.id);
            return true;
        }
    } while (++at < old->count && wg_streq(old->rows[at].path, path));
    return false;
}

static int rewrite_index(work *w, const wg_name_file *file, const wg_oid *head, wg_buf *out) {
    wg_auto(wg_index) old, new = {0};
    wg_auto(wg_map) replaced = {0};
    int r = wg_index_load(&w->reading.names, file->text, &old, &w->reading.error);
    WG_MAP_EACH(node, &w->part->paths)
        if (r == 0 && restage(w, &old, node->key, head, &new))
            wg_map_put(&replaced, node->key, NULL);
    for (size_t i = 0; r == 0 && i < old.count; i++) {
        const wg_index_row *row = &old.rows[i];
        wg_autofree char *folder = S_ISDIR(row->mode) ? wg_strndup(row->path, strlen(row->path) - 1) : NULL;
        wg_oid tree;
        if (folder && (r = copy_tree(w, folder, (wg_oid[]){wg_git_hex(row->id, old.id_size)}, head, 1, NULL,
                                     &tree)) == 0)
            wg_index_add(&new, row->path, S_IFDIR, &tree);
        else if (!wg_map_has(&replaced, row->path))
            *WG_APPEND(new.rows, new.count) = *row;
    }
    if (r == 0)
        wg_index_write(new.rows, new.count, old.id_size, out);
    return r;
}

int wg_rewrite_file(wg_rewrite *rewrite, const wg_name_file *file, const wg_answer *answer,
                    const wg_oid *head, wg_buf *out, wg_error *error) {
    wg_auto(work) w;
    int r = work_begin(&w, rewrite, file->gitdir, answer);
    if (r == 0)
        r = file->kind == WG_GITFILE_INDEX ? rewrite_index(&w, file, head, out)
                                           : rewrite_text(&w, file, answer, out);
    return work_fail(&w, r, error);
}

/* A bundle names the commits that it needs, then its tips, and then has a pack. Returns -EFBIG past its
 * limit. */
static int make_bundle(work *w, wg_buf *out) {
    wg_objects *objects = w->reading.objects;
    wg_auto(wg_map) ids = {0}, parents = {0};
    wg_auto(wg_pack) pack = {w->reading.names.id_size};
    int r = 0;
    for (size_t i = 0; r == 0 && i < w->part->originals.count; i++) {
        wg_auto(wg_commit) commit = {0};
        wg_oid id;
        wg_git_parse_id(w->part->originals.items[i], &id);
        if ((r = wg_commit_read(objects, &id, &commit)) == 0)
            r = history_keep_list_commit(objects, &id, &ids);
        for (size_t p = 0; p < commit.parent_count; p++)
            wg_map_put(&parents, commit.parents[p].hex, NULL);
    }
    wg_buf_printf(out, "# v3 git bundle\n@object-format=%s\n",
                  pack.id_size == WG_SHA1_SIZE ? "sha1" : "sha256");
    WG_MAP_EACH(node, &parents)
        if (!wg_map_has(&ids, node->key))
            wg_buf_printf(out, "-%s\n", node->key);
    WG_MAP_EACH(node, &w->part->tips) {
        wg_buf_printf(out, "%s %s\n", (const char *)node->value, node->key);
        wg_map_put(&ids, node->value, NULL);
    }
    WG_STRV_EACH(id, &w->part->originals)
        if (!wg_map_has(&parents, id))
            wg_buf_printf(out, "%s refs/rejected/%s\n", id, id);
    wg_buf_putc(out, '\n');
    for (const wg_map_node *node = ids.head[0]; node && r == 0; node = node->next[0]) {
        wg_auto(wg_buf) bytes = {0};
        wg_object_type type;
        wg_oid id;
        wg_git_parse_id(node->key, &id);
        if ((r = wg_objects_read(objects, &id, BUNDLE_LIMIT, &type, &bytes)) == 0)
            wg_pack_add(&pack, type, &bytes);
        r = pack.bytes.len > BUNDLE_LIMIT ? -EFBIG : r;
    }
    wg_pack_finish(&pack, out);
    return r;
}

static void describe(const work *w, const char *bundle, wg_strv *notes) {
    const part *p = w->part;
    size_t count = p->originals.count;
    const char *worktree = history_reading_worktree(&w->reading);
    wg_buf note = {0};
    wg_buf_printf(&note, "%zu commit%s%s%s %s rewritten without what you rejected", count,
                  count == 1 ? "" : "s", *worktree ? " in " : "", worktree, count == 1 ? "was" : "were");
    wg_buf_printf(&note, ", so %s and no signatures%s. ",
                  count == 1 ? "it has a new ID" : "they have new IDs", p->was_signed ? " any more" : "");
    if (bundle)
        wg_buf_printf(&note, "The originals are kept in %s", bundle);
    else
        wg_buf_printf(&note,
                      "The originals stay in the repository until `git gc` prunes them; "
                      "the newest is %s",
                      p->originals.items[count - 1]);
    wg_strv_consume(notes, wg_buf_take(&note));
}

static int finish_part(work *w, int folder, const char *shown, size_t number, wg_strv *notes,
                       wg_error *error) {
    wg_auto(wg_buf) bundle = {0};
    wg_autofree char *name =
        number > 1 ? wg_format("commits-%zu.bundle", number) : wg_strdup("commits.bundle");
    wg_autofree char *path = wg_path_join(shown ?: "", name);
    bool has_commits = w->part->originals.count > 0,
         has_bundle = has_commits && shown && make_bundle(w, &bundle) == 0;
    int r = has_bundle ? wg_write_file(folder, name, bundle.data, bundle.len, 0600) : 0;
    if (r < 0)
        return wg_fail(error, r, "%s cannot be written: %s", path, strerror(-r));
    if ((r = history_keep_install(&w->reading, &w->part->pack)) < 0)
        return wg_fail(error, r, "%s/objects cannot be written: %s", w->reading.names.common, strerror(-r));
    if (has_commits)
        describe(w, has_bundle ? path : NULL, notes);
    history_git_notes_copy(&w->reading, &w->rewrite->copies, notes);
    return 0;
}

int wg_rewrite_finish(wg_rewrite *rewrite, int folder, const char *shown, wg_strv *notes, wg_error *error) {
    size_t number = 0;
    WG_MAP_EACH(node, &rewrite->parts) {
        wg_auto(work) w;
        int r = work_fail(&w, work_begin(&w, rewrite, node->key, NULL), error);
        number += w.part->originals.count > 0;
        if (r < 0 || (r = finish_part(&w, folder, shown, number, notes, error)) < 0)
            return r;
    }
    return 0;
}
