/* Lines up two config files. Order matters to git: the last value wins, and an include can stand between. */
#include "config.h"

/* Items are lined up in rounds, and a later round must fit between the twins of the earlier ones. */
typedef enum round {
    ROUND_NONE,
    ROUND_TRUSTED, /* equal entries that are not inert */
    ROUND_EQUAL,
    ROUND_LOOSE, /* headers, and entries whose value changed */
} round;

/* The twin that is proposed for an item of OLD. */
typedef struct proposal {
    size_t twin;
    round round;
} proposal;

static void free_key(void *value) {
    config_key *key = value;
    free(key->items[OLD]);
    free(key->items[NEW]);
    free(key);
}

static void index_items(config_diff *diff, int side) {
    config_file *file = &diff->files[side];
    for (size_t i = 0; i < file->count; i++) {
        config_item *item = &file->items[i];
        wg_map *map = item->entry ? &diff->keys : &diff->stems;
        const char *name = item->entry ? item->entry->key : item->stem;
        config_key *key = wg_map_get(map, name);
        if (!key)
            key = wg_map_put(map, name, wg_alloc(sizeof *key))->value;
        *WG_APPEND(key->items[side], key->count[side]) = i;
        item->key = key;
    }
}

int wg_config_diff_open(config_diff *diff, const wg_buf *old, const wg_buf *new, wg_error *error) {
    *diff = (config_diff){.keys.free_value = free_key, .stems.free_value = free_key};
    if (old->len > WG_GITCONFIG_LIMIT || new->len > WG_GITCONFIG_LIMIT)
        return wg_fail(error, -EBADMSG, "it is larger than the limit of 1 MiB for git config");
    int result = wg_config_file_parse(new, &diff->files[NEW], error);
    if (result < 0)
        return result;
    result = wg_config_file_parse(old, &diff->files[OLD], error);
    if (result < 0)
        return wg_fail(error, result, "in the host's version, %s", error ? error->message : "");
    index_items(diff, OLD);
    index_items(diff, NEW);
    return 0;
}

void config_diff_clear(config_diff *diff) {
    wg_map_clear(&diff->keys);
    wg_map_clear(&diff->stems);
    wg_config_file_clear(&diff->files[OLD]);
    wg_config_file_clear(&diff->files[NEW]);
}

wg_gitconfig_entry *wg_config_diff_entry(const config_diff *diff, const config_key *key, int side,
                                         size_t at) {
    return diff->files[side].items[key->items[side][at]].entry;
}

static bool is_equal(const config_diff *diff, const config_key *key, size_t old, size_t new) {
    const wg_gitconfig_entry *entry = wg_config_diff_entry(diff, key, OLD, old);
    return entry && wg_config_same_value(entry, wg_config_diff_entry(diff, key, NEW, new));
}

/* Pairs a key's entries from the front, but for a run at the back that is equal. */
static void propose(const config_diff *diff, const config_key *key, const wg_policy *policy,
                    proposal *proposals) {
    size_t olds = key->count[OLD], news = key->count[NEW], pairs = WG_MIN(olds, news), front = 0, back = 0;
    while (front < pairs && is_equal(diff, key, front, front))
        front++;
    while (front + back < pairs && is_equal(diff, key, olds - back - 1, news - back - 1))
        back++;

    for (size_t i = 0; i < pairs; i++) {
        size_t old = i < pairs - back ? i : olds - (pairs - i),
               new = i < pairs - back ? i : news - (pairs - i);
        round kind = ROUND_LOOSE;
        if (is_equal(diff, key, old, new)) {
            config_need need =
                policy ? wg_config_need(policy, wg_config_diff_entry(diff, key, OLD, old)) : NEED_NOTHING;
            kind = need == NEED_NOTHING || need == NEED_REMOTE ? ROUND_EQUAL : ROUND_TRUSTED;
        }
        proposals[key->items[OLD][old]] = (proposal){key->items[NEW][new], kind};
    }
}

/* Accepts the longest rising run among this round's proposals for OLD's items `from` to `to`, whose twins
 * must lie from `low` to `high`. */
static void accept_run(config_diff *diff, const proposal *proposals, round kind, size_t from, size_t to,
                       size_t low, size_t high) {
    if (from == to)
        return;
    wg_autofree size_t *tails = wg_realloc(NULL, to - from, sizeof *tails);
    wg_autofree size_t *before = wg_realloc(NULL, to - from, sizeof *before);
    size_t length = 0;
    for (size_t i = from; i < to; i++) {
        if (proposals[i].round != kind || proposals[i].twin < low || proposals[i].twin >= high)
            continue;
        size_t left = 0, right = length;
        while (left < right) {
            size_t middle = left + (right - left) / 2;
            if (proposals[tails[middle]].twin < proposals[i].twin)
                left = middle + 1;
            else
                right = middle;
        }
        before[i - from] = left ? tails[left - 1] : CONFIG_NOWHERE;
        tails[left] = i;
        length += left == length;
    }
    for (size_t i = length ? tails[length - 1] : CONFIG_NOWHERE; i != CONFIG_NOWHERE; i = before[i - from]) {
        diff->files[OLD].items[i].twin = proposals[i].twin;
        diff->files[NEW].items[proposals[i].twin].twin = i;
    }
}

static void accept_round(config_diff *diff, const proposal *proposals, round kind) {
    const config_file *old = &diff->files[OLD];
    size_t from = 0, low = 0;
    for (size_t i = 0; i <= old->count; i++) {
        size_t high = i < old->count ? old->items[i].twin : diff->files[NEW].count;
        if (high == CONFIG_NOWHERE)
            continue;
        accept_run(diff, proposals, kind, from, i, low, high);
        from = i + 1;
        low = high + 1;
    }
}

/* Several headers can have one stem. Those above the same entry belong together. */
static void propose_headers(const config_diff *diff, proposal *proposals) {
    const config_file *old = &diff->files[OLD], *new = &diff->files[NEW];
    for (size_t i = old->count; i-- > 0;) {
        const config_item *item = &old->items[i];
        if (item->twin == CONFIG_NOWHERE || item->header == CONFIG_NOWHERE)
            continue;
        size_t header = new->items[item->twin].header;
        if (header != CONFIG_NOWHERE && new->items[header].key == old->items[item->header].key)
            proposals[item->header] = (proposal){header, ROUND_LOOSE};
    }
}

void wg_config_diff_align(config_diff *diff, const wg_policy *policy) {
    wg_autofree proposal *proposals = wg_alloc((diff->files[OLD].count + 1) * sizeof *proposals);
    WG_MAP_EACH(node, &diff->keys)
        propose(diff, node->value, policy, proposals);
    WG_MAP_EACH(node, &diff->stems)
        propose(diff, node->value, policy, proposals);
    accept_round(diff, proposals, ROUND_TRUSTED);
    accept_round(diff, proposals, ROUND_EQUAL);
    propose_headers(diff, proposals);
    accept_round(diff, proposals, ROUND_LOOSE);
}

bool wg_config_diff_changes(const config_diff *diff, const config_key *key) {
    if (key->count[OLD] != key->count[NEW])
        return true;
    for (size_t i = 0; i < key->count[OLD]; i++)
        if (!is_equal(diff, key, i, i) || diff->files[OLD].items[key->items[OLD][i]].twin == CONFIG_NOWHERE)
            return true;
    return false;
}
