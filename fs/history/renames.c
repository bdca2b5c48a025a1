/* A three-way merge follows renames. Where the base has a plain file that the host lacks, and the host has a
 * guarded one like it, git writes a change to the first into the second. If a whole folder has moved, it also
 * moves what the other side adds there. */
#include "history.h"

#define LONGEST_PIECE 64
#define ALIKE_PERCENT 40 /* git wants 50 */

static bool is_guarded(const history_reading *r, const char *inner) {
    wg_autofree char *path = wg_path_join(history_reading_worktree(r), inner);
    history_lock_models(r->history);
    bool guarded = wg_model_classify(r->history->setup.host_model, path, S_IFREG).class != WG_PLAIN;
    history_unlock_models(r->history);
    return guarded;
}

/* Git compares files by their lines, of which it cuts up the long ones. Returns the bytes that count. */
static size_t count_pieces(const wg_buf *text, wg_map *bytes_by_piece) {
    char piece[LONGEST_PIECE + 1];
    size_t length = 0, total = 0;
    for (size_t i = 0; i < text->len; i++) {
        if (text->data[i] == '\r' && text->data[i + 1] == '\n')
            continue;
        piece[length++] = (char)(text->data[i] ?: '\1');
        if (text->data[i] != '\n' && length < LONGEST_PIECE && i + 1 < text->len)
            continue;
        piece[length] = '\0';
        *(size_t *)wg_map_emplace(bytes_by_piece, piece, sizeof length)->value += length;
        total += length;
        length = 0;
    }
    return total;
}

static bool are_alike(const wg_buf *a, const wg_buf *b) {
    wg_auto(wg_map) of_a = {0}, of_b = {0};
    if (WG_MIN(a->len, b->len) * 100 < WG_MAX(a->len, b->len) * ALIKE_PERCENT)
        return false;
    size_t size_a = count_pieces(a, &of_a), size_b = count_pieces(b, &of_b), shared = 0;
    WG_MAP_EACH(node, &of_a) {
        const size_t *ours = node->value, *theirs = wg_map_get(&of_b, node->key);
        shared += theirs ? WG_MIN(*ours, *theirs) : 0;
    }
    return shared > 0 && shared * 100 >= WG_MAX(size_a, size_b) * ALIKE_PERCENT;
}

/* What cannot be read may be like anything. */
static bool may_be_renamed(const history_reading *r, const wg_version *from, const wg_version *to) {
    wg_auto(wg_buf) a = {0}, b = {0};
    return wg_objects_read_blob(r->objects, &from->id, CONTENT_LIMIT, &a) < 0 ||
           wg_objects_read_blob(r->objects, &to->id, CONTENT_LIMIT, &b) < 0 || are_alike(&a, &b);
}

static bool is_file(const wg_version *version) {
    return S_ISREG(version->mode) || S_ISLNK(version->mode);
}

static void put_version(wg_map *map, const char *path, const wg_version *version) {
    *(wg_version *)wg_map_emplace(map, path, sizeof *version)->value = *version;
}

static int note_difference(void *data, const char *path, const wg_version *old, const wg_version *new) {
    history_renames *renames = data;
    if (S_ISDIR(old->mode) ? !S_ISDIR(new->mode) : is_file(old) && !is_file(new))
        put_version(&renames->gone, path, old);
    if (is_file(new) && !is_file(old))
        put_version(&renames->added, path, new);
    return 0;
}

int history_renames_add_base(history_reading *r, history_renames *renames, const wg_oid *tree) {
    if (!*r->head.id.hex || wg_streq(tree->hex, r->head.tree.hex) || wg_map_has(&renames->bases, tree->hex))
        return 0;
    wg_map_put(&renames->bases, tree->hex, NULL);
    return history_reading_check(
        r, wg_objects_diff(r->objects, "", tree, &r->head.tree, note_difference, renames));
}

void history_renames_clear(history_renames *renames) {
    wg_map_clear(&renames->bases);
    wg_map_clear(&renames->gone);
    wg_map_clear(&renames->added);
}

typedef struct following {
    history_reading *reading;
    const history_renames *renames;
    history_change_list *out;
} following;

static bool is_paired(const following *f, const wg_version *from, const wg_version *to) {
    return is_file(from) && may_be_renamed(f->reading, from, to);
}

static char *target_of_file(const following *f, const wg_version *source) {
    WG_MAP_EACH(node, &f->renames->added)
        if (is_guarded(f->reading, node->key) && is_paired(f, source, node->value))
            return wg_strdup(node->key);
    return NULL;
}

static char *target_in_folder(const following *f, const char *source, const char *rest) {
    WG_MAP_EACH(added, &f->renames->added) {
        wg_autofree char *folder = wg_strdup(added->key), *target = NULL;
        while (*folder && !target) {
            wg_path_go_up(folder);
            wg_autofree char *path = wg_path_join(folder, rest);
            target = is_guarded(f->reading, path) ? wg_take(path) : NULL;
        }
        if (!target)
            continue;
        WG_MAP_EACH_WITHIN(gone, &f->renames->gone, source)
            if (is_paired(f, gone->value, added->value))
                return wg_take(target);
    }
    return NULL;
}

/* The guarded file that a change to `path` could end up in, or NULL. */
static char *target_of(const following *f, const char *path, const wg_version *new) {
    const wg_version *source = wg_map_get(&f->renames->gone, path);
    if (source && is_file(source))
        return target_of_file(f, source);
    wg_autofree char *folder = wg_path_parent(path);
    char *target = NULL;
    for (; is_file(new) && *folder && !target; wg_path_go_up(folder))
        if (wg_map_has(&f->renames->gone, folder))
            target = target_in_folder(f, folder, wg_path_within(path, folder));
    return target;
}

static int follow(void *data, const char *path, const wg_version *old, const wg_version *new) {
    static const wg_version none;
    const following *f = data;
    wg_autofree char *target = is_file(old) || is_file(new) ? target_of(f, path, new) : NULL;
    if (target)
        *WG_APPEND(f->out->each, f->out->count) =
            (change){.inner = wg_strdup(path),
                     .version = is_file(new) ? *new : none,
                     .rule = wg_policy_rule(f->reading->history->setup.policy, "git-history"),
                     .reason = wg_format("git could write its change to %s into %s", path, target),
                     .is_plain_on_host = true};
    return 0;
}

int history_renames_follow(history_reading *r, const history_renames *renames, const wg_oid *from,
                           const wg_oid *to, history_change_list *out) {
    if (renames->gone.count == 0 || renames->added.count == 0)
        return 0;
    return history_reading_check(
        r, wg_objects_diff(r->objects, "", from, to, follow, &(following){r, renames, out}));
}

static int check_replay(history_reading *r, const wg_oid *from, const wg_oid *to) {
    wg_auto(history_renames) renames = {0};
    wg_auto(history_change_list) found = {0};
    int result = history_renames_add_base(r, &renames, from);
    if (result == 0)
        result = history_renames_follow(r, &renames, from, to, &found);
    if (found.count > 0)
        return history_reading_fail(r, -ECANCELED, "%.900s", found.each[0].reason);
    return result;
}

int history_renames_check_replay(history_reading *r, const wg_oid *id, history_replay how) {
    wg_auto(wg_commit) commit = {0};
    int result = 0;
    if (wg_commit_read(r->objects, id, &commit) < 0)
        return 0; /* judging its commits says so */
    size_t bases = how == REPLAY_STEP_OR_REVERT ? commit.parent_count : WG_MIN(commit.parent_count, 1);
    for (size_t i = 0; result == 0 && i < bases; i++) {
        wg_auto(wg_commit) parent = {0};
        if (wg_commit_read(r->objects, &commit.parents[i], &parent) < 0)
            continue;
        result = check_replay(r, &parent.tree, &commit.tree);
        if (result == 0 && how == REPLAY_STEP_OR_REVERT)
            result = check_replay(r, &commit.tree, &parent.tree);
    }
    return result;
}
