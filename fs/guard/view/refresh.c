#include "refresh.h"

#include "hardlinks.h"
#include "scan.h"
#include "secrets.h"
#include "state/host.h"
#include "state/verified.h"
#include "state/watches.h"
#include "tokens.h"

#define INHERITED_MARK "inherited"

static void read_entry(wg_view *view, const char *path, const wg_entry *entry) {
    if (entry && !entry->is.request)
        wg_model_update(view->view_model, path, (int)entry->type);
    else
        wg_model_follow_base(view->view_model, path);
}

/* After the scan, which watches all, so a change of the host's is either read or heard of. */
static void read_found(wg_view *view, const wg_map *found) {
    WG_MAP_EACH(node, found)
        wg_model_take_in(view->host_model, node->key, *(const mode_t *)node->value);
}

/* The half of a refresh that needs the store. */
static void read_view(wg_view *view, const char *path, const wg_map *found) {
    wg_model_recheck(view->view_model, path);
    if (*path)
        wg_refresh_host_path(view, path);
    WG_OVERLAY_EACH_WITHIN(node, view->store, path)
        read_entry(view, node->key, node->value);

    /* Last, as it matters which repository and environment each lies in. */
    wg_secrets_refresh_within(view, path);
    wg_secrets_refresh_linked(view);
    WG_MAP_EACH(node, found)
        if (S_ISREG(*(const mode_t *)node->value) && wg_secrets_match(view, node->key) &&
            !wg_secrets_is_known(view, node->key))
            wg_secrets_refresh(view, node->key);
    wg_hardlinks_forget(view);
}

static void add_path(void *paths, const char *path) {
    wg_strv_add(paths, path);
}

/* Returns the folders whose watch has begun. */
static wg_strv watch_outside(wg_view *view) {
    wg_auto(wg_strv) paths = {0};
    wg_strv begun = {0};
    if (view->watches) {
        wg_model_each_outside(view->host_model, add_path, &paths);
        wg_watches_add_outside(view->watches, &paths, &begun);
    }
    return begun;
}

/* Most of what the model reads outside lies in the home folder and in ~/.config, so any file in each has them
 * watched beforehand. Then it is read only once. */
static void watch_home(wg_view *view) {
    wg_auto(wg_strv) paths = {0}, begun = {0};
    wg_strv_consume(&paths, wg_path_join(wg_home(), ".profile"));
    wg_strv_consume(&paths, wg_xdg_folder("XDG_CONFIG_HOME", ".config"));
    if (view->watches && *wg_home() == '/')
        wg_watches_add_outside(view->watches, &paths, &begun);
}

/* All that needs no scan of the tree. */
static int read_home_and_store(wg_view *view, wg_error *error) {
    watch_home(view);
    view->host_model = wg_model_new(view->policy, &view->host->tree);
    view->view_model = wg_model_new_over(view->host_model, &view->overlaid.tree);
    wg_auto(wg_strv) begun = watch_outside(view);
    WG_STRV_EACH(folder, &begun)
        wg_model_recheck(view->host_model, folder);
    return wg_store_load(view->store, error);
}

static int read_at_start(wg_view *view, void (*progress)(size_t), wg_error *error) {
    wg_scan *scan = wg_scan_begin(view, "", true, progress);
    int r = read_home_and_store(view, error);
    wg_auto(wg_map) found = wg_scan_finish(scan);
    if (r < 0)
        return r;
    wg_model_recheck_inside(view->host_model); /* it was not watched yet */
    read_found(view, &found);
    const char *inherited = wg_map_get(&view->store->marks, INHERITED_MARK);
    if (inherited)
        wg_model_restore_inherited(view->host_model, inherited);
    read_view(view, "", &found);
    return 0;
}

void wg_refresh_save_inherited(wg_view *view) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_autofree char *text = wg_model_save_inherited(view->host_model);
    const char *saved = wg_map_get(&view->store->marks, INHERITED_MARK);
    int r = wg_streq(text ?: "", saved ?: "") ? 0 : wg_store_mark(view->store, INHERITED_MARK, text);
    if (r < 0)
        wg_warn("cannot store what is guarded past a limit, so the next mount may guard less: %s",
                strerror(-r));
}

int wg_view_load(wg_view *view, void (*progress)(size_t), wg_error *error) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    wg_overlay_tree_init(&view->overlaid, view, NULL);
    view->secrets = wg_secrets_new();
    view->hardlinks = wg_hardlinks_new();
    view->verified = wg_verified_new();
    int r = view->mode.transient ? read_home_and_store(view, error) : read_at_start(view, progress, error);
    if (r == 0)
        wg_refresh_outside_watches(view);
    return r;
}

void wg_view_clear(wg_view *view) {
    if (!view->host_model)
        return;
    wg_model_free(view->view_model);
    wg_model_free(view->host_model);
    wg_verified_free(view->verified);
    wg_hardlinks_free(view->hardlinks);
    wg_secrets_free(view->secrets);
    wg_map_clear(&view->unread);
}

void wg_refresh_folder(wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    wg_auto(wg_map) found = wg_scan_finish(wg_scan_begin(view, path, false, NULL));
    wg_model_recheck(view->host_model, path);
    read_found(view, &found);
    read_view(view, path, &found);
}

void wg_refresh_entry(wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    read_entry(view, path, wg_overlay_get(view->store, path));
}

void wg_refresh_host_path(wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    int type = wg_host_type(view->host, path);
    uint64_t generation = wg_model_generation(view->host_model);
    wg_model_update(view->host_model, path, type);
    wg_secrets_refresh_linked(view);
    if (wg_secrets_match(view, path))
        wg_secrets_refresh(view, path);
    if (wg_tokens_are_hidden_at(view, path)) /* a node may hold a copy, or a file that now needs one */
        view->observer.changed(view->observer.data, path, true);
    if (!wg_view_entry(view, path))
        wg_model_follow_base(view->view_model, path);
    if (generation != wg_model_generation(view->host_model))
        wg_hardlinks_forget(view);
    else if (type < 0 || type == S_IFREG)
        wg_hardlinks_refresh(view, path);
}

static void read_outside(wg_view *view, const char *path) {
    uint64_t before = wg_model_generation(view->host_model);
    wg_model_recheck(view->host_model, path);
    wg_model_update(view->host_model, path, 0);
    wg_model_recheck(view->view_model, path);
    wg_model_follow_base(view->view_model, path);
    wg_secrets_refresh_linked(view);
    if (before != wg_model_generation(view->host_model))
        wg_hardlinks_forget(view);
}

void wg_refresh_outside(wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    read_outside(view, path);
    wg_refresh_outside_watches(view);
}

/* Only reading tells what to watch outside, so a folder is read again once its watch has begun. */
void wg_refresh_outside_watches(wg_view *view) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    for (bool is_done = false; !is_done;) {
        wg_auto(wg_strv) begun = watch_outside(view);
        WG_STRV_EACH(folder, &begun)
            read_outside(view, folder);
        is_done = begun.count == 0;
    }
}

int wg_refresh_error(const wg_view *view) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return wg_model_error(view->host_model) ?: wg_model_error(view->view_model);
}

void wg_refresh_unread(wg_view *view) {
    WG_ASSERT_LEVEL(WG_EXCLUSIVE);
    if (wg_refresh_error(view) < 0) {
        wg_model_retry(view->host_model);
        wg_model_retry(view->view_model);
        wg_secrets_refresh_linked(view);
        wg_hardlinks_forget(view);
        wg_refresh_outside_watches(view);
    }
    /* A secret that cannot be read puts itself back. */
    wg_auto(wg_map) paths = view->unread;
    view->unread = (wg_map){0};
    WG_MAP_EACH(node, &paths) {
        if (wg_view_entry(view, node->key))
            wg_refresh_entry(view, node->key);
        else
            wg_refresh_host_path(view, node->key);
    }
}

uint64_t wg_refresh_generation(const wg_view *view) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return wg_model_generation(view->host_model) + wg_model_generation(view->view_model);
}
