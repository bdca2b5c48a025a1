/* Items, their groups and their IDs. None of it is stored: it is worked out from the overlay at each review.
 */
#include <stdio.h>
#include <sys/random.h>

#include "review.h"

static void item_free(void *value) {
    item *it = value;
    free(it->entries);
    ruling_clear(&it->lead);
    wg_strv_clear(&it->chain);
    wg_map_clear(&it->promoted);
    free(it);
}

void items_clear(items *all) {
    wg_map_clear(&all->by_id);
    wg_map_clear(&all->by_path);
    wg_map_clear(&all->view_only);
}

/* The length of the path that is decided together with this entry: a group by its rule, or a folder above
 * that is itself removed or held. */
static size_t item_length(const wg_workspace *workspace, const wg_entry *entry, const wg_verdict *verdict) {
    wg_autofree char *path = wg_strdup(entry->path);
    size_t length = verdict->group && !entry->is.request ? verdict->group : strlen(path);
    for (char *slash = path;
         !entry->is.request && (slash = strchr(slash, '/')) && (size_t)(slash - path) < length;
         *slash++ = '/') {
        *slash = '\0';
        const wg_entry *above = view_entry(workspace, path);
        if (above &&
            (!above->blob || (above->standing == WG_PENDING && host_type(workspace, path) != above->type)))
            return (size_t)(slash - path);
    }
    return length;
}

static int danger_of(const wg_verdict *verdict) {
    return verdict->class != WG_PLAIN && verdict->rule ? verdict->rule->danger : 0;
}

static void add_entry(const wg_workspace *workspace, items *all, wg_entry *entry, bool is_absent) {
    struct stat st = {0};
    wg_autoclose int hosts = is_absent ? -ENOENT : host_open(workspace, entry->path);
    if (hosts >= 0)
        fstat(hosts, &st);
    wg_verdict verdict = classify_change(workspace, entry->path, st.st_mode & S_IFMT, entry->type);
    wg_autofree char *path = wg_strndup(entry->path, item_length(workspace, entry, &verdict));
    item *it = wg_map_get(&all->by_path, path);
    if (!it) {
        it = wg_alloc(sizeof *it);
        it->path = wg_map_put(&all->by_path, path, it)->key;
        it->promoted.free_value = free;
    }
    *WG_APPEND(it->entries, it->count) = entry;
    it->is_group = it->is_group || !wg_streq(path, entry->path);
    if (!it->lead_entry || danger_of(&verdict) > danger_of(&it->lead.verdict)) {
        it->lead_entry = entry;
        it->lead.verdict = verdict;
    }

    wg_digest host;
    it->conflict = it->conflict || entry->is.conflict || (hosts < 0 && hosts != -ENOENT) ||
                   wg_state_digest(hosts, &host) < 0 || !wg_entry_began_from(entry, &host);
    if (entry->blob && !is_environment(&verdict) &&
        wg_model_classify(workspace->host_model, entry->path, entry->type).class < verdict.class)
        wg_map_put(&all->view_only, entry->path, NULL);
}

typedef struct gathering {
    const wg_workspace *workspace;
    item *it;
    const wg_map *only;
} gathering;

static bool add_promotion(void *data, const char *path, mode_t type, const wg_verdict *verdict) {
    const gathering *g = data;
    (void)type;
    if (wg_map_has(g->only, path)) /* it is held, so it is shown as an item */
        return true;
    promotion *p = wg_alloc(sizeof *p);
    p->rule = verdict->rule;
    host_digest(g->workspace, path, &p->state);
    wg_map_put(&g->it->promoted, path, p);
    return true;
}

static void add_promotions(const wg_workspace *workspace, item *it, const wg_map *only,
                           const wg_strv *changed) {
    wg_lens lens;
    lens_init(&lens, workspace, only);
    wg_autoptr(wg_model) proposal = wg_model_propose(workspace->host_model, &lens.tree, changed);
    each_harmful_promotion(workspace, &lens, proposal, add_promotion, &(gathering){workspace, it, only});
}

/* What approving the item would promote: by itself, and together with the held files that it leads to. */
static void find_promotions(wg_txn *txn, const items *all, item *it) {
    const wg_workspace *workspace = txn->workspace;
    wg_map_clear(&it->promoted);
    wg_auto(wg_strv) changed = {0};
    for (size_t i = 0; i < it->count; i++) {
        const wg_entry *entry = it->entries[i];
        if (entry->blob &&
            wg_model_is_affected(workspace->host_model, entry->path, entry->type, !wg_entry_has_base(entry)))
            wg_strv_add(&changed, entry->path);
        wg_txn_yield(txn);
    }
    if (changed.count == 0)
        return;

    wg_auto(wg_map) only = {0};
    for (size_t i = 0; i < it->count; i++)
        wg_map_put(&only, it->entries[i]->path, NULL);
    WG_MAP_EACH_WITHIN(node, &workspace->store->overlay, it->path)
        if (((const wg_entry *)node->value)->type == S_IFDIR)
            wg_map_put(&only, node->key, NULL);
    add_promotions(workspace, it, &only, &changed);

    size_t alone = only.count;
    WG_MAP_EACH(node, &all->view_only)
        wg_map_put(&only, node->key, NULL);
    if (only.count > alone)
        add_promotions(workspace, it, &only, &changed);
}

bool item_has_keys(const item *it) {
    return !it->is_group && it->lead.config.held_count > 0;
}

static void hash_values(wg_hash *hash, const wg_strv *values) {
    wg_hash_add(hash, &values->count, sizeof values->count);
    WG_STRV_EACH(value, values)
        wg_hash_add_field(hash, value);
}

/* People type only the start of an ID, so the agent must not be able to search for two texts that share it.
 */
static const char *salt(const wg_workspace *workspace) {
    uint64_t random[2] = {0};
    if (!wg_map_has(&workspace->store->marks, "salt") && getrandom(random, sizeof random, 0) > 0) {
        wg_store_mark(workspace->store, "salt", wg_hash_bytes(random, sizeof random).hex);
    }
    const char *stored = wg_map_get(&workspace->store->marks, "salt");
    return stored ? stored : "";
}

/* The end of the ID covers the host's side too, so that --force overwrites only an edit that was shown. */
static void cover_hosts_side(const wg_workspace *workspace, const item *it, wg_digest *id) {
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add_field(&hash, id->hex);
    for (size_t i = 0; i < it->count; i++) {
        wg_digest host = {0};
        host_digest(workspace, it->entries[i]->path, &host);
        wg_hash_add_field(&hash, host.hex);
    }
    memcpy(id->hex + ID_LENGTH / 2, wg_hash_end(&hash).hex, ID_LENGTH / 2);
}

static void hash_content(wg_store *store, item *it) {
    wg_hash hash;
    wg_hash_begin(&hash);
    for (size_t i = 0; i < it->count; i++) {
        wg_digest state;
        wg_blob_digest(store, it->entries[i]->blob, &state);
        wg_hash_add_field(&hash, it->entries[i]->path);
        wg_hash_add_field(&hash, state.hex);
    }
    it->content = wg_hash_end(&hash);
}

static wg_digest identify(const wg_workspace *workspace, const item *it) {
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add_field(&hash, salt(workspace));
    wg_hash_add_field(&hash, it->path);
    /* By its held keys alone, so that `git push -u` does not change the ID of what waits. */
    for (size_t i = 0; item_has_keys(it) && i < it->lead.config.held_count; i++) {
        const wg_gitconfig_change *change = &it->lead.config.held[i];
        wg_hash_add_field(&hash, change->key);
        hash_values(&hash, &change->before);
        hash_values(&hash, &change->after);
    }
    if (!item_has_keys(it))
        wg_hash_add_field(&hash, it->content.hex);
    wg_hash_add_field(&hash, "");
    WG_MAP_EACH(node, &it->promoted) {
        wg_hash_add_field(&hash, node->key);
        wg_hash_add_field(&hash, ((const promotion *)node->value)->state.hex);
    }
    wg_digest digest = wg_hash_end(&hash);
    if (it->conflict)
        cover_hosts_side(workspace, it, &digest);
    digest.hex[ID_LENGTH] = '\0';
    return digest;
}

static void complete(wg_txn *txn, items *all, item *it) {
    const wg_workspace *workspace = txn->workspace;
    rule_on_entry(workspace, it->lead_entry, NULL, &it->lead);
    wg_verdict *verdict = &it->lead.verdict;
    if (verdict->claim && verdict->class != WG_PLAIN && verdict->claim->role != WG_ROLE_GITDIR &&
        verdict->claim->chain.count > 1)
        WG_STRV_EACH(step, &verdict->claim->chain)
            wg_strv_add(&it->chain, step);
    verdict->claim = NULL;
    if (!verdict->rule)
        verdict->rule = wg_policy_rule(workspace->policy, "reference");
    find_promotions(txn, all, it);
    snprintf(it->id, sizeof it->id, "%.*s", ID_LENGTH, identify(workspace, it).hex);
    wg_map_put(&all->by_id, it->id, it);
}

/* Hashes the blobs of some entries from `path` on, with everyone let through. Returns where to go on, or
 * NULL. */
static char *hash_some(wg_txn *txn, const char *path) {
    wg_store *store = txn->workspace->store;
    wg_hashing jobs[128];
    size_t count = 0;
    const wg_map_node *node = wg_map_seek(&store->overlay, path);
    for (; node && count < WG_COUNT(jobs); node = node->next[0]) {
        const wg_entry *entry = node->value;
        count +=
            entry->blob && entry->standing != WG_QUIET && wg_hashing_begin(store, entry->blob, &jobs[count]);
    }
    char *rest = node ? wg_strdup(node->key) : NULL;

    txn->shares = true;
    wg_txn_pause(txn);
    for (size_t i = 0; i < count; i++)
        wg_hashing_run(store, &jobs[i]);
    wg_txn_resume(txn);
    txn->shares = false;
    for (size_t i = 0; i < count; i++)
        wg_hashing_end(store, &jobs[i]);
    return rest;
}

static void hash_ahead(wg_txn *txn) {
    for (char *path = wg_strdup(""), *rest; path; path = rest) {
        rest = hash_some(txn, path);
        free(path);
    }
}

/* Items point to their entries, so others must leave the overlay alone from the moment that all is settled.
 * What takes long comes before that. */
void items_list(wg_txn *txn, items *out) {
    wg_workspace *workspace = txn->workspace;
    *out = (items){.by_path.free_value = item_free};
    settle_ahead(txn);
    hash_ahead(txn);
    settle_rest(txn);

    const wg_entry *absent = NULL; /* a folder that the host lacks, with all that is in it */
    WG_MAP_EACH(node, &workspace->store->overlay) {
        const wg_entry *entry = node->value;
        if (absent && !wg_path_within(entry->path, absent->path))
            absent = NULL;
        if (!absent && entry->type == S_IFDIR && host_lacks(workspace, entry->path))
            absent = entry;
        if (entry->standing != WG_QUIET)
            add_entry(workspace, out, node->value, absent != NULL);
        wg_txn_yield(txn);
    }

    wg_txn_pause(txn); /* what has just been written may be large */
    WG_MAP_EACH(node, &out->by_path)
        hash_content(workspace->store, node->value);
    wg_store_forget_small_digests(workspace->store);
    wg_txn_resume(txn);

    WG_MAP_EACH(node, &out->by_path) {
        complete(txn, out, node->value);
        wg_txn_yield(txn);
    }
}

bool item_is_current(wg_txn *txn, const items *all, item *it) {
    find_promotions(txn, all, it);
    return wg_streq(identify(txn->workspace, it).hex, it->id);
}

bool item_is_by(const item *it, uid_t uid) {
    for (size_t i = 0; i < it->count; i++)
        if (it->entries[i]->writer->uid == uid)
            return true;
    return false;
}

bool item_is_visible(const wg_caller *caller, const item *it) {
    for (size_t i = 0; caller->right == WG_MAY_REQUEST && i < it->count; i++)
        if (it->entries[i]->writer->uid != caller->actor.uid)
            return false;
    return true;
}

static const wg_map_node *find_by_first_half(const items *all, const char *id) {
    wg_autofree char *half = wg_strndup(id, ID_LENGTH / 2);
    const wg_map_node *node = strlen(id) == ID_LENGTH ? wg_map_seek(&all->by_id, half) : NULL;
    return node && wg_after(node->key, half) ? node : NULL;
}

int items_select(const call *c, const items *all, item ***chosen, size_t *count) {
    wg_auto(wg_strv) ids = {0};
    wg_auto(wg_map) seen = {0};
    wg_json_strv(c->request, "ids", &ids);
    if (ids.count == 0)
        wg_strv_add(&ids, wg_json_str(c->request, "id"));
    WG_STRV_EACH(id, &ids) {
        item *it = wg_map_get(&all->by_id, id);
        const wg_map_node *alike = it ? NULL : find_by_first_half(all, id);
        if (alike && item_is_visible(c->caller, alike->value))
            return fail_conflict(c, ((const item *)alike->value)->path);
        if (!it || !item_is_visible(c->caller, it))
            return wg_fail(c->error, -ESTALE,
                           "%.8s has changed since it was shown, or has been decided; see `wgctl status` for "
                           "what waits now",
                           id);
        if (!wg_map_has(&seen, id) && wg_map_put(&seen, id, NULL))
            *WG_APPEND(*chosen, *count) = it;
    }
    return 0;
}

int choice_make(const call *c, choice *out) {
    *out = (choice){0};
    items_list(c->txn, &out->all);
    wg_json_strv(c->request, "keys", &out->keys);
    int r = items_select(c, &out->all, &out->items, &out->count);
    if (r == 0 && out->keys.count > 0 && (out->count != 1 || !item_has_keys(out->items[0])))
        return wg_fail(c->error, -EINVAL, "keys can be decided only for one git config at a time");
    return r;
}

void choice_clear(choice *ch) {
    items_clear(&ch->all);
    free(ch->items);
    wg_strv_clear(&ch->keys);
}

size_t wg_count_pending(wg_workspace *workspace, const wg_caller *caller) {
    wg_auto(wg_txn) txn;
    wg_txn_begin(&txn, workspace, &caller->actor, WG_REVIEWING, true);
    wg_auto(items) all;
    items_list(&txn, &all);
    size_t count = 0;
    WG_MAP_EACH(node, &all.by_path)
        count += item_is_visible(caller, node->value);
    return count;
}
