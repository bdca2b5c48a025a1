#include "apply.h"

#include "decide/approved.h"
#include "decide/reservations.h"
#include "overlay/hold.h"
#include "overlay/publish.h"
#include "state/host.h"
#include "view/hardlinks.h"
#include "view/tokens.h"
#include "wg/spread.h"

#include <unistd.h>

/* Each file that is remembered takes memory for good. Of a larger approval, a person is only asked again. */
#define MOST_REMEMBERED 10000

typedef struct step {
    wg_entry *entry;
    failure *failed; /* its item's; NULL for a held folder that is only on the way to others */
    wg_staged copy;
    wg_packed_digest base; /* the state of the host's that it may replace */
    bool promotes, done;
} step;

void apply_plan_clear(apply_plan *p) {
    wg_view *view = p->txn->view;
    p->txn->shares = false;
    wg_reservations_set_approval(p->txn->guard->reservations, NULL, NULL);
    wg_map_clear(&p->reserved);
    WG_MAP_EACH(node, &p->steps) {
        wg_publish_discard(view, &((step *)node->value)->copy);
        free(node->value);
    }
    wg_map_clear(&p->steps);
}

static void add_step(apply_plan *p, wg_entry *entry, failure *failed) {
    const wg_view *view = p->txn->view;
    if (wg_map_has(&p->steps, entry->path))
        return;
    step *s = wg_alloc(sizeof *s);
    s->entry = entry;
    s->failed = failed;
    s->promotes = entry->blob && entry->type != S_IFDIR &&
                  wg_model_is_affected(view->host_model, entry->path, entry->type, true);
    wg_map_put(&p->steps, entry->path, s);
    wg_txn_yield(p->txn);

    wg_autofree char *parent = wg_path_parent(entry->path);
    wg_entry *folder = *entry->path ? wg_view_entry(view, parent) : NULL;
    if (folder && folder->review_state == WG_UNLISTED && !folder->is.published && folder->type == S_IFDIR) {
        wg_map_put(&p->reserved, parent, NULL);
        add_step(p, folder, NULL);
    }
}

void apply_add_item(apply_plan *p, item *it) {
    const wg_view *view = p->txn->view;
    wg_map_put(&p->reserved, it->path, NULL);
    if (item_has_keys(it))
        return;
    for (size_t i = 0; i < it->count; i++)
        add_step(p, it->entries[i], &it->failed);
    /* The folders that were removed along with it. */
    WG_OVERLAY_EACH_WITHIN(node, view->store, it->path) {
        wg_entry *entry = node->value;
        if (!entry->blob && !entry->is.request && wg_host_type(view->host, entry->path) == S_IFDIR)
            add_step(p, entry, &it->failed);
    }
}

void apply_announce(apply_plan *p) {
    wg_view *view = p->txn->view;
    wg_auto(wg_strv) promoting = {0};
    WG_MAP_EACH(node, &p->steps) {
        const step *s = node->value;
        if (s->promotes || S_ISDIR(s->entry->type))
            wg_strv_add(&promoting, node->key);
    }
    wg_overlay_tree_init(&p->overlaid, view, &p->steps);
    wg_model *afterwards = wg_model_propose(view->host_model, &p->overlaid.tree, &promoting);
    wg_reservations_set_approval(p->txn->guard->reservations, afterwards, &p->reserved);
    p->txn->shares = !view->mode.deny; /* where what must be held meanwhile would be refused */
}

static int sync_steps(const apply_plan *p) {
    wg_auto(wg_map) entries = {0};
    WG_MAP_EACH(node, &p->steps)
        wg_map_put(&entries, node->key, ((const step *)node->value)->entry);
    return wg_store_sync_blobs(p->txn->view->store, &entries);
}

static bool has_failed(const step *s) {
    return s->failed && s->failed->code < 0;
}

/* A folder's failure is that of every item in it. */
static void fail_step(const apply_plan *p, const step *s, int code) {
    WG_MAP_EACH_WITHIN(node, &p->steps, s->entry->path) {
        const step *within = node->value;
        if (within->failed && (within == s || !s->failed))
            failure_set(within->failed, code, s->entry->path);
    }
}

typedef struct candidates {
    const wg_store *store;
    step **each;
    size_t count;
} candidates;

static void check_candidate(void *data, size_t number) {
    const candidates *all = data;
    step *s = all->each[number];
    s->copy.blob = wg_blob_equals_its_copy(all->store, s->entry->blob) ? s->entry->blob : 0;
}

/* Finds the new files that need no copy, as their blobs can be linked. */
static void choose_links(const apply_plan *p) {
    const wg_view *view = p->txn->view;
    wg_auto(wg_host_cursor) cursor = {0};
    candidates all = {view->store};
    WG_MAP_EACH(node, &p->steps) {
        step *s = node->value;
        if (s->entry->type == S_IFREG && !wg_tokens_may_lie_at(node->key) &&
            (wg_host_lacks_parent(view->host, &cursor, node->key) || wg_host_lacks(view->host, node->key)))
            *WG_APPEND(all.each, all.count) = s;
    }
    wg_spread(all.count, check_candidate, &all);

    wg_autofree char *parent = NULL, *tried = NULL;
    bool can_link = false;
    for (size_t i = 0; i < all.count; i++) {
        wg_staged *copy = &all.each[i]->copy;
        const char *path = all.each[i]->entry->path, *name = parent ? wg_path_within(path, parent) : NULL;
        if (copy->blob && (!name || strchr(name, '/'))) {
            free(parent);
            parent = wg_path_parent(path);
            char *nearest = wg_publish_nearest_folder(view, path);
            if (!tried || !wg_streq(tried, nearest))
                can_link = wg_publish_can_link(view, copy->blob, nearest);
            free(tried);
            tried = nearest;
        }
        copy->blob = can_link ? copy->blob : 0;
    }
    free(all.each);
}

int apply_stage(apply_plan *p) {
    wg_view *view = p->txn->view;
    bool few = p->steps.count <= WG_FEW_FILES, has_copied = false;
    wg_txn_pause(p->txn);
    int r = sync_steps(p);
    if (r == 0 && !few)
        choose_links(p);
    WG_MAP_EACH(node, &p->steps) {
        step *s = node->value;
        wg_content content = {.fd = -1};
        if (r < 0 || has_failed(s) || !s->entry->blob || s->entry->type == S_IFDIR || s->copy.blob)
            continue;
        wg_publishing what = {node->key, &content, .durable = few, .caller_syncs = !few};
        int copied = wg_entry_content(view->store, s->entry, &content);
        if (copied < 0 || (copied = wg_publish_stage(view, &what, &s->copy)) < 0)
            fail_step(p, s, copied);
        wg_closep(&content.fd);
        has_copied = true;
    }
    if (r == 0 && !few && has_copied)
        r = wg_sys(syncfs(view->host->root));
    wg_txn_resume(p->txn);
    return r;
}

/* A file that was approved under one of its names is to be the same file under the guarded ones. */
static int relink(wg_txn *txn, const wg_publishing *published, const wg_strv *names) {
    int result = 0;
    WG_STRV_EACH(name, names)
        if (!wg_streq(name, published->path) && !wg_view_entry(txn->view, name)) {
            int r = wg_publish_link(txn, published, name);
            result = result < 0 ? result : r;
        }
    return result;
}

static void remember_step(const wg_view *view, const wg_entry *entry, wg_batch *marks) {
    wg_classification classification =
        wg_view_classify(view, entry->path, entry->blob ? entry->type : S_IFREG);
    if (!wg_classification_is_worth_remembering(&classification) || entry->type == S_IFDIR ||
        entry->review_state == WG_UNLISTED)
        return;
    wg_autoclose int before = wg_host_open(view->host, entry->path);
    wg_autoclose int after = entry->blob ? wg_blob_open(view->store, entry->blob) : -ENOENT;
    wg_approved_remember(view, marks, entry->path, before, after);
}

/* Without them, a person is only asked again. */
void apply_keep_marks(wg_view *view, wg_batch *marks) {
    int r = wg_store_commit(view->store, marks);
    if (r < 0)
        wg_warn("cannot remember what was approved, so you may be asked again: %s", strerror(-r));
}

static int take_step(apply_plan *p, step *s) {
    wg_view *view = p->txn->view;
    wg_entry *entry = s->entry;
    wg_digest host = {0};
    /* A link replaces nothing, so it needs no look first. */
    int r = s->copy.blob ? 0 : wg_host_digest(view->host, entry->path, &host);
    if (r < 0)
        return r;
    s->done = wg_entry_equals(view->store, entry, &host); /* before a crash */
    if (s->done)
        return 0;
    /* Between a file and a folder, there is a moment with neither, and then one before it has its mode. */
    bool is_begun =
        !*host.hex || (entry->type == S_IFDIR && wg_host_type(view->host, entry->path) == S_IFDIR);
    if (!is_begun && !wg_entry_began_from(entry, &host))
        return -ESTALE;

    struct stat old;
    wg_auto(wg_strv) other_names = {0};
    wg_tree *tree = &view->host->tree;
    if (entry->ino && tree->stat(tree, entry->path, &old) == 0 && old.st_ino == entry->ino &&
        old.st_nlink > 1 && wg_view_classify(view, entry->path, S_IFREG).class == WG_PLAIN)
        r = wg_hardlinks_guarded_names(view, &old, &other_names);
    if (r < 0 && r != -EACCES) /* a name that stays unknown keeps the old file */
        return r;

    wg_auto(wg_batch) marks = {0};
    if (p->steps.count <= MOST_REMEMBERED)
        remember_step(view, entry, &marks);
    wg_content content = {.fd = -1};
    wg_actor writer = wg_entry_actor(entry);
    wg_publishing what = {entry->path, entry->blob ? &content : NULL, &writer, &p->txn->actor, &host};
    if (!entry->blob || (r = wg_blob_stat(view->store, entry->blob, &content.st)) == 0)
        r = wg_publish_commit(p->txn, &what, &s->copy);
    s->done = r == 0;
    if (s->done) {
        apply_keep_marks(view, &marks);
        r = relink(p->txn, &what, &other_names);
    }
    return r == -ENOTEMPTY && !entry->blob ? 0 : r; /* a secret keeps its folder */
}

/* Removals first, from the deepest; then the rest, with what promotes last. */
static size_t order_steps(const apply_plan *p, step ***order) {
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

static int sync_host(apply_plan *p) {
    const wg_guard *guard = p->txn->guard;
    const wg_view *view = p->txn->view;
    wg_txn_pause(p->txn);
    int r = wg_recorder_flush(guard->recorder, true); /* what was replaced */
    if (r == 0 && p->steps.count > WG_FEW_FILES)
        r = wg_sys(syncfs(view->host->root));
    else
        WG_MAP_EACH(node, &p->steps)
            r = r < 0 ? r : wg_publish_sync_folder(view, node->key);
    r = r < 0 ? r : wg_store_sync(view->store); /* what was remembered */
    wg_txn_resume(p->txn);
    return r;
}

static bool leads_to_a_step(const apply_plan *p, const char *folder) {
    WG_MAP_EACH_WITHIN(node, &p->steps, folder) {
        const step *s = node->value;
        if (s->failed && !has_failed(s))
            return true;
    }
    return false;
}

static bool is_wanted(const apply_plan *p, const step *s) {
    return s->failed ? !has_failed(s) : leads_to_a_step(p, s->entry->path);
}

int apply_write(apply_plan *p, bool force) {
    wg_view *view = p->txn->view;
    wg_auto(wg_approval) approval = {0};
    wg_txn_pause(p->txn);
    WG_MAP_EACH(node, &p->steps) {
        step *s = node->value;
        wg_digest base = wg_entry_base_state(s->entry);
        int r = force || s->entry->type == S_IFDIR ? wg_host_digest(view->host, node->key, &base) : 0;
        if (r < 0)
            fail_step(p, s, r);
        s->base = wg_digest_pack(base.hex);
    }
    WG_MAP_EACH(node, &p->steps) {
        const step *s = node->value;
        if (is_wanted(p, s))
            wg_approval_add(&approval, s->entry, &s->base);
    }
    wg_txn_resume(p->txn);
    int r = approval.count > 0 ? wg_store_approve(view->store, &approval) : 0;
    wg_txn_pause(p->txn);
    r = r < 0 ? r : wg_store_sync(view->store);
    wg_txn_resume(p->txn);
    return r;
}

static void return_to_waiting(wg_store *store, const wg_entry *entry) {
    wg_auto(wg_draft) unapproved = wg_draft_of(entry);
    int r = entry->is.approved ? wg_store_put(store, entry->path, &unapproved) : 0;
    if (r < 0)
        wg_warn("cannot note that the approval of %s failed, so it is tried again when the store is next "
                "opened: %s",
                entry->path, strerror(-r));
}

/* A linked blob goes at once: that frees nothing, and the host's file is to have its last attributes before
 * the kernel and undo hear of them. */
static void drop_step(const apply_plan *p, const step *s) {
    wg_store *store = p->txn->view->store;
    wg_blobs *later = store->unused;
    store->unused = s->copy.blob ? NULL : later;
    wg_hold_drop_approved(p->txn, s->entry);
    store->unused = later;
}

int apply_carry_out(apply_plan *p, int r) {
    wg_view *view = p->txn->view;
    wg_autofree step **order = NULL;
    size_t count = order_steps(p, &order);
    for (size_t i = 0; i < count && r == 0; i++) {
        int taken = is_wanted(p, order[i]) ? take_step(p, order[i]) : 0;
        if (taken < 0)
            fail_step(p, order[i], taken);
        wg_txn_yield(p->txn);
    }

    /* The held copy stays until the host's is known to be on the disk. */
    r = r < 0 ? r : sync_host(p);
    for (size_t i = 0; i < count; i++) {
        if (order[i]->done && r == 0)
            drop_step(p, order[i]);
        else
            return_to_waiting(view->store, order[i]->entry);
        wg_txn_yield(p->txn);
    }
    wg_recorder_end_publishing(p->txn->guard->recorder);
    return r;
}

void wg_finish_approvals(wg_txn *txn) {
    wg_auto(failure) failed = {0};
    wg_auto(apply_plan) p = {txn};
    WG_OVERLAY_EACH(node, txn->view->store)
        if (((const wg_entry *)node->value)->is.approved)
            add_step(&p, node->value, &failed);
    if (p.steps.count == 0)
        return;
    failure_set(&failed, apply_carry_out(&p, apply_stage(&p)), ".");
    const char *ending = failed.code < 0
                             ? "an approval that was cut off could not be finished; the rest waits again"
                             : "an approval that was cut off has been finished";
    if (failed.code < 0)
        wg_warn("%s (%s: %s)", ending, failed.path, strerror(-failed.code));
    wg_audit_record(
        txn->guard->audit,
        &(wg_event){.kind = "notice", .actor = &txn->actor, .path = failed.path, .detail = ending});
}
