/* Approval applies exactly what was shown.
 *
 * Every file is first copied beside its place, so that a full disk stops it before the host has changed. The
 * journal then gets the whole plan, and whoever opens the store after a crash finishes it. */
#include <unistd.h>

#include "review.h"

typedef struct step {
    wg_entry *entry;
    staged copy;
    bool promotes, done;
} step;

typedef struct plan {
    wg_txn *txn;
    wg_map steps; /* path -> step */
    wg_lens lens; /* the host's tree with the steps taken */
} plan;

static void plan_clear(plan *p) {
    if (p->txn->workspace->approving)
        wg_model_free(wg_take(p->txn->workspace->approving));
    WG_MAP_EACH(node, &p->steps) {
        publish_discard(p->txn->workspace, &((step *)node->value)->copy);
        free(node->value);
    }
    wg_map_clear(&p->steps);
}

static void plan_add(plan *p, wg_entry *entry) {
    const wg_workspace *workspace = p->txn->workspace;
    if (wg_map_has(&p->steps, entry->path))
        return;
    step *s = wg_alloc(sizeof *s);
    s->entry = entry;
    s->promotes = entry->blob && entry->type != S_IFDIR &&
                  wg_model_is_affected(workspace->host_model, entry->path, entry->type, true);
    wg_map_put(&p->steps, entry->path, s);
    wg_txn_yield(p->txn);

    wg_autofree char *parent = wg_path_parent(entry->path);
    wg_entry *folder = *entry->path ? view_entry(workspace, parent) : NULL;
    if (folder && folder->standing == WG_QUIET && !folder->published && folder->type == S_IFDIR)
        plan_add(p, folder);
}

static void plan_item(plan *p, const item *it) {
    const wg_workspace *workspace = p->txn->workspace;
    for (size_t i = 0; i < it->count; i++)
        plan_add(p, it->entries[i]);
    /* The folders that were removed along with it. */
    WG_MAP_EACH_WITHIN(node, &workspace->store->overlay, it->path) {
        wg_entry *entry = node->value;
        if (!entry->blob && !entry->request && host_type(workspace, entry->path) == S_IFDIR)
            plan_add(p, entry);
    }
}

/* From here on, the gate keeps the agent from all that the plan would promote. */
static void plan_announce(plan *p) {
    wg_workspace *workspace = p->txn->workspace;
    wg_auto(wg_strv) promoting = {0};
    WG_MAP_EACH(node, &p->steps) {
        const step *s = node->value;
        if (s->promotes || S_ISDIR(s->entry->type))
            wg_strv_add(&promoting, node->key);
    }
    lens_init(&p->lens, workspace, &p->steps);
    workspace->approving = wg_model_propose(workspace->host_model, &p->lens.tree, &promoting);
}

static int stage(plan *p, const char **failed) {
    wg_workspace *workspace = p->txn->workspace;
    bool few = p->steps.count <= FEW_FILES;
    int r = 0;
    wg_txn_pause(p->txn);
    sync_blobs(workspace);
    WG_MAP_EACH(node, &p->steps) {
        step *s = node->value;
        wg_content content = {.fd = -1};
        if (r < 0 || !s->entry->blob || s->entry->type == S_IFDIR)
            continue;
        if ((r = entry_content(workspace, s->entry, &content)) == 0)
            r = publish_stage(workspace, node->key, &content, few, &s->copy);
        wg_closep(&content.fd);
        *failed = node->key;
    }
    if (r == 0 && !few)
        r = wg_sys(syncfs(workspace->host->root));
    wg_txn_resume(p->txn);
    return r;
}

/* A file that was approved under one of its names is to be the same file under the guarded ones. */
static void relink(wg_txn *txn, const char *path, const wg_strv *names) {
    WG_STRV_EACH(name, names)
        if (!wg_streq(name, path) && !view_entry(txn->workspace, name))
            publish_link(txn, path, name);
}

static void remember_step(const wg_workspace *workspace, const wg_entry *entry, wg_batch *marks) {
    wg_verdict verdict = wg_view_classify(workspace, entry->path, entry->blob ? entry->type : S_IFREG);
    if (!is_worth_remembering(&verdict) || entry->type == S_IFDIR || entry->standing == WG_QUIET)
        return;
    wg_autoclose int before = host_open(workspace, entry->path);
    wg_autoclose int after = entry->blob ? wg_blob_open(workspace->store, entry->blob) : -1;
    remember_approval(workspace, marks, entry->path, before, after);
}

static int take_step(plan *p, step *s) {
    wg_workspace *workspace = p->txn->workspace;
    wg_entry *entry = s->entry;
    wg_digest host, own;
    int r;
    if ((r = host_digest(workspace, entry->path, &host)) < 0 ||
        (r = entry_digest(workspace, entry, &own)) < 0)
        return r;
    s->done = wg_streq(host.hex, own.hex); /* before a crash */
    if (s->done)
        return 0;
    /* Between a file and a folder, there is a moment with neither. */
    if (*host.hex && !wg_entry_began_from(entry, &host))
        return -ESTALE;

    struct stat old;
    wg_auto(wg_strv) other_names = {0};
    wg_tree *tree = &workspace->host->tree;
    if (entry->ino && tree->stat(tree, entry->path, &old) == 0 && old.st_ino == entry->ino &&
        old.st_nlink > 1 && wg_view_classify(workspace, entry->path, S_IFREG).class == WG_PLAIN)
        guarded_names(workspace, &old, &other_names);

    wg_auto(wg_batch) marks = {0};
    remember_step(workspace, entry, &marks);
    wg_content content = {.fd = -1};
    if (!entry->blob || (r = entry_content(workspace, entry, &content)) == 0)
        r = publish_commit(p->txn, entry->path, entry->blob ? &content : NULL, &s->copy, false);
    wg_closep(&content.fd);
    if (r == 0) {
        relink(p->txn, entry->path, &other_names);
        wg_store_commit(workspace->store, &marks); /* without them, a person is only asked again */
    }
    s->done = r == 0;
    return r == -ENOTEMPTY && !entry->blob ? 0 : r; /* a secret keeps its folder */
}

/* Removals first, from the deepest; then the rest, with what promotes last. */
static size_t order_steps(const plan *p, step ***order) {
    size_t count = 0;
    WG_MAP_EACH(node, &p->steps)
        if (!((const step *)node->value)->entry->blob)
            *WG_APPEND(*order, count) = node->value;
    for (size_t i = 0; i < count / 2; i++) {
        step *first = (*order)[i];
        (*order)[i] = (*order)[count - 1 - i];
        (*order)[count - 1 - i] = first;
    }
    for (int promotes = 0; promotes <= 1; promotes++)
        WG_MAP_EACH(node, &p->steps) {
            step *s = node->value;
            if (s->entry->blob && s->promotes == promotes)
                *WG_APPEND(*order, count) = s;
        }
    return count;
}

static int sync_host(plan *p) {
    const wg_workspace *workspace = p->txn->workspace;
    int r = 0;
    wg_txn_pause(p->txn);
    if (p->steps.count > FEW_FILES)
        r = wg_sys(syncfs(workspace->host->root));
    else
        WG_MAP_EACH(node, &p->steps)
            r = r < 0 ? r : publish_sync_folder(workspace, node->key);
    wg_store_sync(workspace->store); /* what was remembered */
    wg_txn_resume(p->txn);
    return r;
}

/* Carries out a plan that the journal has. What cannot be done goes back to waiting. */
static int carry_out(plan *p, int r, const char **failed) {
    wg_workspace *workspace = p->txn->workspace;
    wg_autofree step **order = NULL;
    size_t count = order_steps(p, &order);
    for (size_t i = 0; i < count && r == 0; i++) {
        if ((r = take_step(p, order[i])) < 0)
            *failed = order[i]->entry->path;
        wg_txn_yield(p->txn);
    }

    bool is_safe = sync_host(p) == 0;
    for (size_t i = 0; i < count; i++) {
        wg_entry *entry = order[i]->entry;
        if (order[i]->done && is_safe)
            drop_approved(p->txn, entry);
        else
            wg_store_put(workspace->store, entry->path, entry);
        wg_txn_yield(p->txn);
    }
    return r;
}

void finish_approvals(wg_txn *txn) {
    wg_auto(plan) p = {txn};
    WG_MAP_EACH(node, &txn->workspace->store->overlay)
        if (((const wg_entry *)node->value)->approved)
            plan_add(&p, node->value);
    if (p.steps.count == 0)
        return;
    const char *failed = NULL;
    int r = carry_out(&p, stage(&p, &failed), &failed);
    wg_audit_record(
        txn->workspace->audit,
        &(wg_event){.kind = "notice",
                    .actor = &txn->actor,
                    .path = r < 0 ? failed : NULL,
                    .detail = r < 0
                                  ? "an approval that was cut off could not be finished; the rest waits again"
                                  : "an approval that was cut off has been finished"});
}

static void remember_promoted(wg_workspace *workspace, const item *it) {
    wg_auto(wg_batch) marks = {0};
    for (const wg_map_node *node = it->promoted.head[0]; node && !is_environment(&it->lead.verdict);
         node = node->next[0]) {
        wg_autoclose int fd = host_open(workspace, node->key);
        remember_approval(workspace, &marks, node->key, fd, fd);
    }
    wg_store_commit(workspace->store, &marks);
}

/* With `force`, the host's present state becomes the one that may be replaced. */
static int write_plan(plan *p, bool force) {
    wg_workspace *workspace = p->txn->workspace;
    wg_auto(wg_approval) approval = {0};
    wg_txn_pause(p->txn);
    WG_MAP_EACH(node, &p->steps) {
        wg_entry *entry = ((const step *)node->value)->entry;
        wg_digest base = wg_digest_unpack(&entry->base);
        if (force || entry->type == S_IFDIR)
            host_digest(workspace, node->key, &base);
        wg_approval_add(&approval, entry, (wg_packed_digest[]){wg_digest_pack(base.hex)});
    }
    wg_txn_resume(p->txn);
    int r = wg_store_approve(workspace->store, &approval);
    wg_txn_pause(p->txn);
    r = r < 0 ? r : wg_store_sync(workspace->store);
    wg_txn_resume(p->txn);
    return r;
}

int fail_conflict(const call *c, const char *path) {
    return wg_fail(c->error, -EEXIST,
                   "%s changed on the host after the agent's edit; see `wgctl diff %s`, then approve with "
                   "--force or reject",
                   path, path);
}

/* A config gets its approved keys in our own serialisation, like the inert ones. */
static int approve_keys(const call *c, const item *it, const wg_strv *only) {
    wg_workspace *workspace = c->workspace;
    wg_entry *entry = it->entries[0];
    wg_auto(wg_strv) held = {0};
    for (size_t i = 0; i < it->lead.config.held_count; i++)
        wg_strv_add(&held, it->lead.config.held[i].key);
    WG_STRV_EACH(key, only)
        if (!wg_strv_contains(&held, key))
            return wg_fail(c->error, -ENOENT, "%s has no held key '%s'; `wgctl diff %s` lists them", it->path,
                           key, it->path);

    wg_digest host;
    if (host_digest(workspace, it->path, &host) < 0 ||
        (!wg_entry_began_from(entry, &host) && !wg_json_bool(c->request, "force")))
        return fail_conflict(c, it->path);
    wg_auto(ruling) r;
    rule_on_entry(workspace, entry, only->count ? only : &held, &r);
    wg_content content;
    int result = entry_content(workspace, entry, &content);
    wg_closep(&content.fd);
    workspace->host->tree.stat(&workspace->host->tree, it->path, &content.st);
    content.st.st_mtim.tv_nsec = UTIME_NOW;
    content.text = &r.config.host;
    if (result == 0)
        result = r.config.host.data && settle_parents(c->txn, it->path)
                     ? publish(c->txn, it->path, &content, true, false)
                     : -ENOTDIR;

    wg_entry next = *entry;
    next.conflict = next.conflict && r.config.held_count > 0;
    if (result == 0 && r.config.held_count == 0 && entry->request)
        result = drop_entry(c->txn, it->path, true);
    else if (result == 0 && (result = draft_rebase(workspace, it->path, &next)) == 0)
        result = wg_store_put(workspace->store, it->path, &next);
    return result < 0 ? wg_fail(c->error, result, "cannot write %s: %s", it->path, strerror(-result)) : 0;
}

static int check_allowed(const call *c, item **chosen, size_t count, const wg_strv *keys) {
    if (keys->count > 0 && (count != 1 || !item_has_keys(chosen[0])))
        return wg_fail(c->error, -EINVAL, "keys can be approved only for one git config at a time");
    for (size_t i = 0; i < count; i++) {
        if (c->workspace->system && item_is_by(chosen[i], c->caller->actor.uid))
            return wg_fail(c->error, -EPERM, "%s is your own change; ask another approver", chosen[i]->path);
        if (chosen[i]->conflict && !wg_json_bool(c->request, "force"))
            return fail_conflict(c, chosen[i]->path);
    }
    return 0;
}

static int approve_files(const call *c, const items *all, item **chosen, size_t count) {
    wg_auto(plan) p = {c->txn};
    for (size_t i = 0; i < count; i++)
        if (!item_has_keys(chosen[i]))
            plan_item(&p, chosen[i]);
    plan_announce(&p);
    const char *failed = "";
    int r = p.steps.count > 0 ? stage(&p, &failed) : 0;
    if (r < 0)
        return wg_fail(c->error, r, "cannot write %s: %s; nothing was approved", failed, strerror(-r));
    for (size_t i = 0; i < count; i++)
        if (!item_is_current(c->txn, all, chosen[i]))
            return wg_fail(c->error, -ESTALE, "what %s would make trusted has just changed; look again",
                           chosen[i]->path);
    if (p.steps.count == 0)
        return 0;

    if ((r = write_plan(&p, wg_json_bool(c->request, "force"))) < 0)
        return wg_fail(c->error, r, "cannot write to the store: %s; nothing was approved", strerror(-r));
    for (size_t i = 0; i < count; i++) {
        remember_promoted(c->workspace, chosen[i]);
        if (!item_has_keys(chosen[i]))
            record_decision(c, "approve", "approved", chosen[i], NULL);
        wg_txn_yield(c->txn);
    }
    if ((r = carry_out(&p, 0, &failed)) == -ESTALE)
        return fail_conflict(c, failed);
    return r < 0
               ? wg_fail(c->error, r, "cannot write %s: %s; it and the rest still wait", failed, strerror(-r))
               : 0;
}

static int approve(const call *c) {
    wg_auto(items) all;
    items_list(c->txn, &all);
    wg_auto(wg_strv) keys = {0};
    wg_json_strv(c->request, "keys", &keys);
    wg_autofree item **chosen = NULL;
    size_t count = 0;
    int r;
    if ((r = items_select(c, &all, &chosen, &count)) < 0 || (r = check_allowed(c, chosen, count, &keys)) < 0)
        return r;

    wg_json_add_array(c->reply, "approved");
    r = approve_files(c, &all, chosen, count);
    wg_autofree char *listed = keys.count ? wg_strv_join(&keys, " ") : NULL;
    for (size_t i = 0; i < count && r == 0; i++)
        if (item_has_keys(chosen[i]) && (r = approve_keys(c, chosen[i], &keys)) == 0)
            record_decision(c, "approve", "approved", chosen[i], listed);
    settle_all(c->txn);
    return r;
}

/* Deleting a synced file can wait for the disk, so the blobs go last, when nobody waits for us any more. */
int serve_approve(const call *c) {
    wg_store *store = c->workspace->store;
    wg_blobs unused = {0};
    store->unused = &unused;
    int r = approve(c);
    store->unused = NULL;
    wg_txn_clear(c->txn);
    for (size_t i = 0; i < unused.count; i++)
        wg_blob_delete(store, unused.each[i]);
    free(unused.each);
    return r;
}
