/* What the agent sees: the overlay where it has an entry, and elsewhere the host's tree without its secrets.
 * The view also keeps the models of what the two trees make trusted.
 *
 * Where no level is named, a call needs any of them, or a paused transaction that still has the overlay. */
#pragma once

#include "wg/lock.h"
#include "wg/model.h"
#include "wg/observer.h"
#include "wg/path.h"
#include "wg/store.h"

typedef struct wg_view wg_view;

typedef struct wg_mode {
    bool shared;       /* several users look through the mount */
    bool system;       /* and none of them is trusted to approve */
    bool deny;         /* what would be held is refused */
    bool transient;    /* it has no store, and is to be left without one */
    bool shows_tokens; /* those in git's config, since no broker fetches for whoever uses this mount */
} wg_mode;

/* The host's tree under all or some of the overlay. */
typedef struct wg_overlay_tree {
    wg_tree tree;
    const wg_view *view;
    const wg_map *only;    /* the paths whose entries count, or NULL for the agent's view */
    const char *from, *to; /* if set, what the view has at `from` shows at `to` */
    bool lists_only_hosts; /* listings leave out the entries, but for folders that the host has too */
} wg_overlay_tree;

struct wg_view {
    /* The view borrows these. */
    wg_mode mode;
    const wg_policy *policy;
    const wg_settings *settings;
    wg_disk *host;
    wg_store *store;
    struct wg_watches *watches; /* NULL without a mount */
    struct wg_history *history; /* NULL under `history = report` */
    struct wg_git_locks *git_locks;
    wg_lock *lock;
    wg_observer observer;

    /* It owns these, which are read at WG_SHARED and changed at WG_EXCLUSIVE. */
    wg_overlay_tree overlaid;
    wg_model *host_model, *view_model;
    wg_map unread; /* paths whose new content the models have yet to read */
    struct wg_secrets *secrets;
    struct wg_hardlinks *hardlinks;
    struct wg_verified *verified;
};

/* What the view has at a path. */
typedef struct wg_found {
    int fd;         /* O_PATH; negative if there is nothing */
    struct stat st; /* zeroed if there is nothing */
    wg_blob blob;   /* 0 for the host's file */
} wg_found;

void wg_found_clear(wg_found *found);
void wg_overlay_tree_init(wg_overlay_tree *tree, const wg_view *view, const wg_map *only);
/* The agent's view as a tree. Its listings name hidden secrets too. */
wg_tree *wg_view_tree(const wg_view *view);

/* An O_PATH descriptor of what is there, with its attributes, and in *blob (optional) the blob or 0. */
WG_MUST_USE int wg_view_open(const wg_view *view, const char *path, struct stat *st, wg_blob *blob);
/* The same as one value. Returns 0, or the negative descriptor. */
WG_MUST_USE int wg_view_find(const wg_view *view, const char *path, wg_found *out);
/* As wg_view_find(), with a descriptor for reading, if that takes one step. Returns whether it did. */
bool wg_view_find_readable(const wg_view *view, const char *path, wg_found *out);
WG_MUST_USE int wg_view_stat(const wg_view *view, const char *path, struct stat *st);
/* As wg_view_find() and wg_view_stat(), given a descriptor of the host's folder that holds `path`, or a
 * negative number. */
WG_MUST_USE int wg_view_find_in(const wg_view *view, int folder, const char *path, wg_found *out);
WG_MUST_USE int wg_view_stat_in(const wg_view *view, int folder, const char *path, struct stat *st);
bool wg_view_is_empty(const wg_view *view, const char *folder);

/* The entry that the agent sees at `path`, or NULL. */
wg_entry *wg_view_entry(const wg_view *view, const char *path);
bool wg_view_has_entries_beneath(const wg_view *view, const char *folder);
/* Whether `path` is in a held folder where the host is known to have nothing, so that it need not be asked.
 */
bool wg_view_is_overlay_only(const wg_view *view, const char *path);
/* Whether inotify tells of all the host's changes. If not, nothing may be cached for long. Needs no lock. */
bool wg_view_is_watched(const wg_view *view);

/* WG_SHARED. The stricter of what the host's tree and the view make of a path. */
wg_classification wg_view_classify(const wg_view *view, const char *path, mode_t type);
/* WG_SHARED. The same for replacing something of one type by another; 0 stands for nothing. */
wg_classification wg_view_classify_change(const wg_view *view, const char *path, mode_t before, mode_t after);
/* WG_SHARED. Whether a change to `path` can change what else is trusted. `is_new` if it appears or goes. */
bool wg_view_is_affected(const wg_view *view, const char *path, mode_t type, bool is_new);
