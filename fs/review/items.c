/* Items, their groups and their IDs. None of it is stored: it is worked out from the overlay at each review.
 */
#include <stdio.h>
#include <sys/random.h>

#include "commits.h"
#include "decide/decide.h"
#include "overlay/sweep.h"
#include "review.h"
#include "state/host.h"
#include "view/refresh.h"
#include "wg/checkout.h"

static void item_free(void *value) {
    item *it = value;
    free(it->entries);
    wg_decision_clear(&it->lead);
    wg_strv_clear(&it->chain);
    wg_map_clear(&it->promoted);
    wg_map_clear(&it->committed);
    wg_map_clear(&it->waiting);
    free(it->branch);
    free(it->author);
    failure_clear(&it->unread);
    failure_clear(&it->failed);
    free(it);
}

void items_clear(items *all) {
    wg_map_clear(&all->by_id);
    wg_map_clear(&all->by_path);
    wg_map_clear(&all->view_only);
    wg_map_clear(&all->outside);
    WG_MAP_EACH(node, &all->names)
        wg_answer_free(node->value);
    wg_map_clear(&all->names);
    wg_strv_clear(&all->notices);
}

/* The length of the path that is decided together with this entry: a group by its rule, or a folder above
 * that is itself removed or held. */
static size_t item_length(const wg_view *view, const wg_entry *entry,
                          const wg_classification *classification) {
    wg_autofree char *path = wg_strdup(entry->path);
    size_t length = classification->group && !entry->is.request ? classification->group : strlen(path);
    for (char *slash = path;
         !entry->is.request && (slash = strchr(slash, '/')) && (size_t)(slash - path) < length;
         *slash++ = '/') {
        *slash = '\0';
        const wg_entry *above = wg_view_entry(view, path);
        if (above && (!above->blob ||
                      (above->review_state == WG_PENDING && wg_host_type(view->host, path) != above->type)))
            return (size_t)(slash - path);
    }
    return length;
}

static int danger_of(const wg_classification *classification) {
    return classification->class != WG_PLAIN && classification->rule ? classification->rule->danger : 0;
}

static void add_entry(const wg_view *view, items *all, wg_entry *entry, bool is_absent) {
    struct stat st = {0};
    wg_autoclose int hosts = is_absent ? -ENOENT : wg_host_open(view->host, entry->path);
    if (hosts >= 0)
        fstat(hosts, &st);
    wg_classification classification =
        wg_view_classify_change(view, entry->path, st.st_mode & S_IFMT, entry->type);
    wg_autofree char *path = wg_strndup(entry->path, item_length(view, entry, &classification));
    item *it = wg_map_get(&all->by_path, path);
    if (!it) {
        it = wg_alloc(sizeof *it);
        it->path = wg_map_put(&all->by_path, path, it)->key;
        it->promoted.free_value = free;
    }
    *WG_APPEND(it->entries, it->count) = entry;
    it->is_group = it->is_group || !wg_streq(path, entry->path);
    if (!it->lead_entry || danger_of(&classification) > danger_of(&it->lead.classification)) {
        it->lead_entry = entry;
        it->lead.classification = classification;
    }

    wg_digest host;
    it->conflict = it->conflict || entry->is.conflict || (hosts < 0 && hosts != -ENOENT) ||
                   wg_state_digest(hosts, &host) < 0 || !wg_entry_began_from(entry, &host);
    if (entry->blob && !wg_classification_is_environment(&classification) &&
        wg_model_classify(view->host_model, entry->path, entry->type).class < classification.class)
        wg_map_put(&all->view_only, entry->path, NULL);
}

typedef struct gathering {
    const wg_view *view;
    item *it;
    const wg_map *only;
} gathering;

/* Installed packages are too many to show, so their folder stands for them all. */
static void add_packages_promotion(const gathering *g, const char *path,
                                   const wg_classification *classification) {
    wg_autofree char *folder = wg_strndup(path, classification->root);
    promotion *p = wg_map_get(&g->it->promoted, folder);
    if (!p) {
        wg_map_put(&g->it->promoted, folder, p = wg_alloc(sizeof *p));
        *p = (promotion){.rule = classification->trusted->rule, .is_folder = true};
    }
    wg_digest state = {0};
    failure_set(&g->it->unread, wg_host_digest(g->view->host, path, &state), path);
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add_field(&hash, p->state.hex);
    wg_hash_add_field(&hash, path);
    wg_hash_add_field(&hash, state.hex);
    p->state = wg_hash_end(&hash);
}

static bool add_promotion(void *data, const char *path, mode_t type,
                          const wg_classification *classification) {
    const gathering *g = data;
    (void)type;
    if (wg_map_has(g->only, path)) /* it is held, so it is shown as an item */
        return true;
    if (wg_classification_is_packages(classification) && path[classification->root]) {
        add_packages_promotion(g, path, classification);
        return true;
    }
    promotion *p = wg_alloc(sizeof *p);
    p->rule = classification->rule;
    failure_set(&g->it->unread, wg_host_digest(g->view->host, path, &p->state), path);
    wg_map_put(&g->it->promoted, path, p);
    return true;
}

static void add_promotions(const wg_view *view, item *it, const wg_map *only, const wg_strv *changed,
                           wg_map *outside) {
    wg_overlay_tree overlaid;
    wg_overlay_tree_init(&overlaid, view, only);
    wg_autoptr(wg_model) proposal = wg_model_propose(view->host_model, &overlaid.tree, changed);
    if (outside)
        wg_model_list_outside(proposal, outside);
    overlaid.lists_only_hosts = true; /* what is held is shown as an item */
    int r = wg_decide_promotions(view, &overlaid, proposal, add_promotion, &(gathering){view, it, only});
    if (r == -E2BIG || r == -EACCES) /* asking again would not help, so the person decides */
        wg_decide_explain_unknown(proposal, r, &it->lead.reason);
    else
        failure_set(&it->unread, r, it->path);
}

/* What approving the item would promote: by itself, and together with the held files that it leads to.
 * `outside`, if given, gets what that took looking at outside the tree. */
static void find_promotions(wg_txn *txn, const items *all, item *it, wg_map *outside) {
    const wg_view *view = txn->view;
    wg_map_clear(&it->promoted);
    wg_auto(wg_strv) changed = {0};
    for (size_t i = 0; i < it->count; i++) {
        const wg_entry *entry = it->entries[i];
        if (entry->blob &&
            wg_model_is_affected(view->host_model, entry->path, entry->type, !wg_entry_has_base(entry)))
            wg_strv_add(&changed, entry->path);
        wg_txn_yield(txn);
    }
    if (changed.count == 0)
        return;

    wg_auto(wg_map) only = {0};
    for (size_t i = 0; i < it->count; i++)
        wg_map_put(&only, it->entries[i]->path, NULL);
    WG_OVERLAY_EACH_WITHIN(node, view->store, it->path)
        if (((const wg_entry *)node->value)->type == S_IFDIR)
            wg_map_put(&only, node->key, NULL);
    add_promotions(view, it, &only, &changed, outside);

    size_t alone = only.count;
    WG_MAP_EACH(node, &all->view_only)
        wg_map_put(&only, node->key, NULL);
    if (only.count > alone)
        add_promotions(view, it, &only, &changed, outside);
}

bool item_has_keys(const item *it) {
    return !it->is_group && it->lead.config.held_count > 0;
}

static void hash_values(wg_hash *hash, const wg_strv *values) {
    wg_hash_add(hash, &values->count, sizeof values->count);
    WG_STRV_EACH(value, values)
        wg_hash_add_field(hash, value);
}

#define SALT_MARK "salt"

/* People type only the start of an ID, so the agent must not be able to search for two texts that share it.
 */
static int make_salt(const call *c) {
    uint64_t random[2];
    if (wg_map_has(&c->view->store->marks, SALT_MARK))
        return 0;
    int r = getrandom(random, sizeof random, 0) != sizeof random
                ? wg_errno()
                : wg_store_mark(c->view->store, SALT_MARK, wg_hash_bytes(random, sizeof random).hex);
    return r < 0 ? wg_fail(c->error, r, "cannot keep the salt of the items' IDs in the store %s: %s",
                           c->view->store->folder, strerror(-r))
                 : 0;
}

/* Nor may whoever wrote an item see the start that its approver types. */
static bool may_approve(const call *c, const item *it) {
    return c->caller->right == WG_MAY_DECIDE &&
           !(c->view->mode.system && item_is_by(it, c->caller->actor.uid));
}

/* The end of the ID covers the host's side too, so that --force overwrites only an edit that was shown. */
static void cover_hosts_side(const wg_view *view, item *it, wg_digest *id) {
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add_field(&hash, id->hex);
    for (size_t i = 0; i < it->count; i++) {
        wg_digest host = {0};
        const char *path = it->entries[i]->path;
        failure_set(&it->unread, wg_host_digest(view->host, path, &host), path);
        wg_hash_add_field(&hash, host.hex);
    }
    memcpy(id->hex + ID_LENGTH / 2, wg_hash_end(&hash).hex, ID_LENGTH / 2);
}

static void hash_content(wg_store *store, item *it) {
    wg_hash hash;
    wg_hash_begin(&hash);
    for (size_t i = 0; i < it->count; i++) {
        wg_digest state = {0};
        failure_set(&it->unread, wg_entry_digest(store, it->entries[i], &state), it->entries[i]->path);
        wg_hash_add_field(&hash, it->entries[i]->path);
        wg_hash_add_field(&hash, state.hex);
    }
    it->content = wg_hash_end(&hash);
}

static wg_digest identify(const call *c, item *it) {
    const wg_view *view = c->view;
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add_field(&hash, wg_map_get(&view->store->marks, SALT_MARK));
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
    commits_hash(it, &hash);
    wg_digest digest = wg_hash_end(&hash);
    if (it->conflict)
        cover_hosts_side(view, it, &digest);
    if (!may_approve(c, it)) /* digits that tell nothing of the first ones */
        memcpy(digest.hex, digest.hex + ID_LENGTH, ID_LENGTH / 2);
    digest.hex[ID_LENGTH] = '\0';
    return digest;
}

/* One that is known to have a flaw, or one that a crash may have cut off and that would replace a file which
 * is not reviewed otherwise, such as git's index. */
static const wg_entry *find_incomplete(const wg_view *view, const item *it) {
    for (size_t i = 0; i < it->count; i++) {
        const wg_entry *entry = it->entries[i];
        if (entry->flaw == WG_DAMAGED || entry->flaw == WG_WRITE_FAILED ||
            (entry->flaw && wg_entry_has_base(entry) &&
             wg_view_classify(view, entry->path, S_IFREG).class != WG_GUARDED))
            return entry;
    }
    return NULL;
}

static void complete(const call *c, items *all, item *it) {
    it->incomplete = find_incomplete(c->view, it);
    const wg_view *view = c->view;
    if (it->count > 0)
        wg_decide_entry(view, c->guard->reservations, it->lead_entry, NULL, &it->lead);
    wg_classification *classification = &it->lead.classification;
    if (it->count > 0 && it->lead.outcome == WG_HELD && it->lead_entry->type == S_IFREG)
        wg_checkout_explain(&(wg_checkout){view->policy, view->view_model, wg_view_tree(view)},
                            classification, it->lead_entry->path, &it->lead.reason);
    if (classification->trusted && classification->class != WG_PLAIN &&
        classification->trusted->role != WG_ROLE_GITDIR && classification->trusted->chain.count > 1)
        WG_STRV_EACH(step, &classification->trusted->chain)
            wg_strv_add(&it->chain, step);
    classification->trusted = NULL;
    if (!classification->rule)
        classification->rule = wg_policy_rule(view->policy, "reference");
    find_promotions(c->txn, all, it, &all->outside);
    snprintf(it->id, sizeof it->id, "%.*s", ID_LENGTH, identify(c, it).hex);
    wg_map_put(&all->by_id, it->id, it);
}

/* Hashes the blobs of some entries from `path` on, with everyone let through. Returns where to go on, or
 * NULL. */
static char *hash_some(wg_txn *txn, const char *path) {
    wg_store *store = txn->view->store;
    wg_hashing job = {0};
    const wg_map_node *node = wg_map_seek(&store->overlay, path);
    for (; node && job.count < WG_HASHED_AT_ONCE; node = node->next[0]) {
        const wg_entry *entry = node->value;
        if (entry->blob && entry->review_state != WG_UNLISTED)
            wg_hashing_add(store, &job, entry->blob);
    }
    char *rest = node ? wg_strdup(node->key) : NULL;

    txn->shares = true;
    wg_txn_pause(txn);
    wg_hashing_run(store, &job);
    wg_txn_resume(txn);
    txn->shares = false;
    wg_hashing_end(store, &job);
    return rest;
}

static bool gives_way(const call *c) {
    return c->caller->yields_to && *c->caller->yields_to > 0;
}

static void hash_ahead(const call *c) {
    for (char *path = wg_strdup(""), *rest; path; path = rest) {
        rest = gives_way(c) ? NULL : hash_some(c->txn, path);
        free(path);
    }
}

static void add_entries(const call *c, items *out) {
    const wg_view *view = c->view;
    const wg_entry *absent = NULL; /* a folder that the host lacks, with all that is in it */
    WG_OVERLAY_EACH(node, view->store) {
        const wg_entry *entry = node->value;
        if (absent && !wg_path_within(entry->path, absent->path))
            absent = NULL;
        if (!absent && entry->type == S_IFDIR && wg_host_lacks(view->host, entry->path))
            absent = entry;
        if (entry->review_state != WG_UNLISTED)
            add_entry(view, out, node->value, absent != NULL);
        wg_txn_yield(c->txn);
    }
}

static int gather(const call *c, items *out) {
    if (gives_way(c))
        return -EAGAIN;
    wg_sweep_rest(c->txn);
    add_entries(c, out);
    commits_attach(c, out);
    return out->by_path.count > 0 ? make_salt(c) : 0;
}

int items_list_without_ids(const call *c, items *out) {
    *out = (items){.by_path.free_value = item_free};
    wg_sweep_ahead_of_end(c->txn);
    return gather(c, out);
}

/* Items point to their entries, so others must leave the overlay alone from the moment that all is settled.
 * What takes long comes before that. */
int items_list(const call *c, items *out) {
    wg_txn *txn = c->txn;
    *out = (items){.by_path.free_value = item_free};
    wg_sweep_ahead(txn);
    hash_ahead(c);
    int r = gather(c, out);
    if (r < 0)
        return r;

    wg_txn_pause(txn); /* what has just been written may be large */
    WG_MAP_EACH(node, &out->by_path) {
        hash_content(c->view->store, node->value);
        commits_compare(c->view, node->value);
    }
    if (c->view->watches) /* a daemon lives long, and a command is about to need them again */
        wg_store_forget_small_digests(c->view->store);
    wg_txn_resume(txn);

    WG_MAP_EACH(node, &out->by_path) {
        if (gives_way(c))
            return -EAGAIN;
        complete(c, out, node->value);
        wg_txn_yield(txn);
    }
    wg_model_list_outside(c->view->host_model, &out->outside);
    wg_model_list_outside(c->view->view_model, &out->outside);
    out->has_unread_source = wg_refresh_error(c->view) < 0 || c->view->unread.count > 0;
    return 0;
}

bool item_is_current(const call *c, const items *all, item *it) {
    find_promotions(c->txn, all, it, NULL);
    return wg_streq(identify(c, it).hex, it->id);
}

int item_fail_unread(const call *c, const item *it) {
    return wg_fail(c->error, it->unread.code,
                   "cannot read %s: %s. Until that is mended, the change to %s can only be rejected",
                   it->unread.path, strerror(-it->unread.code), *it->path ? it->path : ".");
}

bool item_is_by(const item *it, uid_t uid) {
    for (size_t i = 0; i < it->count; i++)
        if (it->entries[i]->writer->uid == uid)
            return true;
    return false;
}

bool item_is_visible(const wg_caller *caller, const item *it) {
    for (size_t i = 0; caller->sees_only_own && i < it->count; i++)
        if (it->entries[i]->writer->uid != caller->actor.uid)
            return false;
    return true;
}

static const wg_map_node *find_by_first_half(const items *all, const char *id) {
    wg_autofree char *half = wg_strndup(id, ID_LENGTH / 2);
    const wg_map_node *node = strlen(id) == ID_LENGTH ? wg_map_seek(&all->by_id, half) : NULL;
    return node && wg_after(node->key, half) ? node : NULL;
}

/* Yields NULL where a followed path has nothing to decide any more. */
static int find_item(const call *c, const items *all, const char *id, item **found) {
    json_object *followed = wg_json_get(wg_json_get(c->request, "follow"), id);
    const char *path = json_object_get_string(followed);
    item *it =
        path ? wg_map_get(&all->by_path, wg_streq(path, ".") ? "" : path) : wg_map_get(&all->by_id, id);
    *found = it && item_is_visible(c->caller, it) ? it : NULL;
    if (*found || path)
        return 0;
    const wg_map_node *alike = find_by_first_half(all, id);
    if (alike && item_is_visible(c->caller, alike->value))
        return call_fail_conflict(c, ((const item *)alike->value)->path);
    return wg_fail(c->error, -ESTALE,
                   "%.8s has changed since it was shown, or has been decided; see `wgctl status` for what "
                   "waits now",
                   id);
}

int items_select(const call *c, const items *all, item ***chosen, size_t *count) {
    wg_auto(wg_strv) ids = {0};
    wg_auto(wg_map) seen = {0};
    wg_json_strv(c->request, "ids", &ids);
    if (ids.count == 0)
        wg_strv_add(&ids, wg_json_str(c->request, "id"));
    WG_STRV_EACH(id, &ids) {
        item *it;
        int r = find_item(c, all, id, &it);
        if (r < 0)
            call_reply_failed(c, r);
        else if (it && !wg_map_has(&seen, it->id) && wg_map_put(&seen, it->id, NULL))
            *WG_APPEND(*chosen, *count) = it;
    }
    return call_first_failure(c);
}

int choice_make(const call *c, choice *out) {
    *out = (choice){0};
    wg_json_strv(c->request, "keys", &out->keys);
    int r;
    if ((r = items_list(c, &out->all)) < 0 || (r = items_select(c, &out->all, &out->items, &out->count)) < 0)
        return r;
    if (out->keys.count > 0 && out->count > 0 && (out->count > 1 || !item_has_keys(out->items[0])))
        return wg_fail(c->error, -EINVAL, "keys can be decided only for one git config at a time");
    return 0;
}

void choice_clear(choice *ch) {
    items_clear(&ch->all);
    free(ch->items);
    wg_strv_clear(&ch->keys);
}
