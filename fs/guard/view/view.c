#include "wg/view.h"

#include <fcntl.h>

#include "secrets.h"
#include "state/host.h"
#include "state/watches.h"
#include "tokens.h"

/* Keeps a blob's inode number from meeting a host file's, should the store lie on another disk. */
#define STORE_INODES ((uint64_t)1 << 52)

static bool counts_in(const wg_overlay_tree *overlaid, const wg_entry *entry) {
    return overlaid->only ? wg_map_has(overlaid->only, entry->path) : !entry->is.request;
}

static wg_entry *entry_in(const wg_overlay_tree *overlaid, const char *path) {
    wg_entry *entry = wg_overlay_get(overlaid->view->store, path);
    return entry && counts_in(overlaid, entry) ? entry : NULL;
}

wg_entry *wg_view_entry(const wg_view *view, const char *path) {
    return entry_in(&view->overlaid, path);
}

bool wg_view_is_overlay_only(const wg_view *view, const char *path) {
    if (wg_overlay_count(view->store) == 0 || !wg_view_is_watched(view))
        return false;
    wg_autofree char *parent = wg_path_parent(path);
    const wg_entry *folder = wg_view_entry(view, parent);
    return folder && folder->is_overlay_only;
}

static void renumber(const wg_view *view, const wg_entry *entry, struct stat *st) {
    st->st_ino = entry->ino ? entry->ino : st->st_ino | (st->st_dev == view->host->device ? 0 : STORE_INODES);
}

static int stat_blob(const wg_view *view, const wg_entry *entry, struct stat *st) {
    if (!entry->blob)
        return -ENOENT;
    if (fstatat(view->store->blobs, wg_blob_name_of(entry->blob).text, st, AT_SYMLINK_NOFOLLOW) < 0)
        return wg_errno();
    renumber(view, entry, st);
    return 0;
}

static int open_blob(const wg_view *view, const wg_entry *entry, struct stat *st) {
    wg_autoclose int fd = entry->blob ? wg_blob_open(view->store, entry->blob) : -ENOENT;
    if (fd < 0)
        return fd;
    if (fstat(fd, st) < 0)
        return wg_errno();
    renumber(view, entry, st);
    return wg_take_fd(&fd);
}

static int open_tracked_version(int tracked_version, struct stat *st) {
    struct stat version;
    if (tracked_version < 0 || fstat(tracked_version, &version) < 0)
        return -ENOENT;
    st->st_size = version.st_size;
    st->st_blocks = version.st_blocks;
    st->st_nlink = 1;
    return wg_sys(fcntl(tracked_version, F_DUPFD_CLOEXEC, 0));
}

static int open_hosts(const wg_overlay_tree *overlaid, const char *path, struct stat *st) {
    wg_autoclose int fd =
        wg_host_is_staged(path) || (!overlaid->only && wg_view_is_overlay_only(overlaid->view, path))
            ? -ENOENT
            : wg_host_open(overlaid->view->host, path);
    if (fd < 0)
        return fd;
    if (fstat(fd, st) < 0)
        return wg_errno();
    int tracked_version;
    if (!overlaid->only && wg_secrets_hide(overlaid->view, path, st, &tracked_version))
        return open_tracked_version(tracked_version, st);
    wg_autoclose int shown =
        !overlaid->only && S_ISREG(st->st_mode) ? wg_tokens_open_shown(overlaid->view, path, fd) : -ENODATA;
    return shown == -ENODATA ? wg_take_fd(&fd) : shown < 0 ? shown : open_tracked_version(shown, st);
}

static int open_in(const wg_overlay_tree *overlaid, const char *path, struct stat *st, wg_blob *blob) {
    const wg_view *view = overlaid->view;
    const char *moved = overlaid->to ? wg_path_within(path, overlaid->to) : NULL;
    if (moved) {
        wg_autofree char *source = wg_path_join(overlaid->from, moved);
        wg_overlay_tree unmoved = {.view = view, .only = *moved ? overlaid->only : NULL};
        return open_in(&unmoved, source, st, blob);
    }

    const wg_entry *entry = entry_in(overlaid, path);
    *blob = entry ? entry->blob : 0;
    return entry ? open_blob(view, entry, st) : open_hosts(overlaid, path, st);
}

int wg_view_open(const wg_view *view, const char *path, struct stat *st, wg_blob *blob) {
    wg_blob ignored;
    return open_in(&view->overlaid, path, st, blob ? blob : &ignored);
}

int wg_view_find(const wg_view *view, const char *path, wg_found *out) {
    int fd = open_in(&view->overlaid, path, &out->st, &out->blob);
    if (fd < 0)
        *out = (wg_found){0};
    out->fd = fd;
    return WG_MIN(fd, 0);
}

/* Whether a descriptor of the host's folder leads to what the view has at `path`, unless that is a secret. */
static bool is_in_hosts_folder(const wg_view *view, int folder, const char *path) {
    return folder >= 0 && !wg_view_entry(view, path) && !wg_host_is_staged(path) &&
           !wg_tokens_may_change_view(view, path);
}

int wg_view_find_in(const wg_view *view, int folder, const char *path, wg_found *out) {
    wg_autoclose int fd = is_in_hosts_folder(view, folder, path)
                              ? openat(folder, wg_path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC)
                              : -1;
    if (fd < 0 || fstat(fd, &out->st) < 0 || wg_secrets_hide(view, path, &out->st, NULL))
        return wg_view_find(view, path, out);
    out->fd = wg_take_fd(&fd);
    out->blob = 0;
    return 0;
}

void wg_found_clear(wg_found *found) {
    wg_closep(&found->fd);
}

static bool find_readable_blob(const wg_view *view, const wg_entry *entry, wg_found *out) {
    wg_autoclose int fd = entry->type != S_IFREG
                              ? -1
                              : openat(view->store->blobs, wg_blob_name_of(entry->blob).text,
                                       O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &out->st) < 0)
        return false;
    renumber(view, entry, &out->st);
    out->blob = entry->blob;
    out->fd = wg_take_fd(&fd);
    return true;
}

bool wg_view_find_readable(const wg_view *view, const char *path, wg_found *out) {
    *out = (wg_found){.fd = -1};
    const wg_entry *entry = wg_view_entry(view, path);
    if (entry)
        return find_readable_blob(view, entry, out);
    if (wg_host_is_staged(path) || wg_tokens_may_change_view(view, path))
        return false;
    /* The host may have put a FIFO there. */
    wg_autoclose int fd = wg_disk_open_path(view->host, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &out->st) < 0 || !S_ISREG(out->st.st_mode) ||
        wg_secrets_hide(view, path, &out->st, NULL))
        return false;
    out->fd = wg_take_fd(&fd);
    return true;
}

int wg_view_stat(const wg_view *view, const char *path, struct stat *st) {
    const wg_entry *entry = wg_view_entry(view, path);
    if (entry)
        return stat_blob(view, entry, st);
    wg_autoclose int fd = open_hosts(&view->overlaid, path, st);
    return WG_MIN(fd, 0);
}

int wg_view_stat_in(const wg_view *view, int folder, const char *path, struct stat *st) {
    bool is_hosts = is_in_hosts_folder(view, folder, path);
    if (is_hosts && fstatat(folder, wg_path_name(path), st, AT_SYMLINK_NOFOLLOW) < 0)
        return wg_errno();
    return is_hosts && !wg_secrets_hide(view, path, st, NULL) ? 0 : wg_view_stat(view, path, st);
}

static int tree_stat(wg_tree *tree, const char *path, struct stat *st) {
    wg_blob blob;
    wg_autoclose int fd = open_in((wg_overlay_tree *)tree, path, st, &blob);
    return WG_MIN(fd, 0);
}

static int tree_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    struct stat st;
    wg_blob blob;
    wg_autoclose int fd = open_in((wg_overlay_tree *)tree, path, &st, &blob);
    return fd < 0 ? fd : wg_read_content(fd, limit, out);
}

static int tree_read_start(wg_tree *tree, const char *path, wg_buf *out) {
    struct stat st;
    wg_blob blob;
    wg_autoclose int fd = open_in((wg_overlay_tree *)tree, path, &st, &blob);
    return fd < 0 ? fd : wg_read_start(fd, out);
}

typedef struct listing {
    const wg_overlay_tree *overlaid;
    const char *folder;
    bool has_entries;
    wg_entry_fn visit;
    void *data;
} listing;

static int list_hosts(void *data, const char *name, mode_t type) {
    const listing *l = data;
    if (wg_host_is_staged(name))
        return 0;
    if (l->has_entries || l->overlaid->to) {
        wg_autofree char *path = wg_path_join(l->folder, name);
        if (entry_in(l->overlaid, path) || (l->overlaid->to && wg_streq(path, l->overlaid->to)))
            return 0;
    }
    return l->visit(l->data, name, type);
}

static bool is_listed(const wg_overlay_tree *overlaid, const wg_entry *entry) {
    if (!entry->blob || wg_streq(entry->path, WG_EXTERNAL_GITDIR) ||
        (overlaid->lists_only_hosts &&
         (entry->type != S_IFDIR || wg_host_lacks(overlaid->view->host, entry->path))))
        return false;
    return counts_in(overlaid, entry);
}

static int list_entries(const listing *l) {
    const wg_map *overlay = &l->overlaid->view->store->overlay;
    int r = 0;
    for (wg_map_node *node = wg_map_beneath(overlay, l->folder); node && r == 0;) {
        const char *name = wg_path_within(node->key, l->folder), *end = strchrnul(name, '/');
        wg_autofree char *child = wg_strndup(node->key, (size_t)(end - node->key));
        const wg_entry *entry = node->value;
        if (!*end && is_listed(l->overlaid, entry))
            r = l->visit(l->data, name, entry->type);
        node = wg_map_within(node->next[0], child) ? wg_map_seek_past(overlay, child) : node->next[0];
        node = wg_map_within(node, l->folder);
    }
    return r;
}

/* Names hidden secrets too: whoever shows a listing to the agent asks for each name's attributes. */
static int tree_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    wg_overlay_tree *overlaid = (wg_overlay_tree *)tree;
    const wg_view *view = overlaid->view;
    const char *moved = overlaid->to ? wg_path_within(folder, overlaid->to) : NULL;
    if (moved) {
        wg_autofree char *source = wg_path_join(overlaid->from, moved);
        wg_overlay_tree unmoved;
        wg_overlay_tree_init(&unmoved, view, overlaid->only);
        return tree_list(&unmoved.tree, source, visit, data);
    }

    const wg_entry *entry = entry_in(overlaid, folder);
    if (entry && entry->type != S_IFDIR)
        return -ENOENT;
    listing l = {overlaid, folder, wg_map_beneath(&view->store->overlay, folder) != NULL, visit, data};
    int r = view->host->tree.list(&view->host->tree, folder, list_hosts, &l);
    if (r == 0 || (r == -ENOENT && (entry || overlaid->only)))
        r = l.has_entries ? list_entries(&l) : 0;

    wg_autofree char *destination = overlaid->to ? wg_path_parent(overlaid->to) : NULL;
    if (r != 0 || !destination || !wg_streq(destination, folder))
        return r;
    int type = wg_tree_type(tree, overlaid->to);
    return type < 0 ? type : visit(data, wg_path_name(overlaid->to), (mode_t)type);
}

void wg_overlay_tree_init(wg_overlay_tree *overlaid, const wg_view *view, const wg_map *only) {
    *overlaid =
        (wg_overlay_tree){{tree_stat, tree_read, tree_list, &view->host->place, tree_read_start}, view, only};
}

bool wg_view_has_entries_beneath(const wg_view *view, const char *folder) {
    for (wg_map_node *node = wg_map_beneath(&view->store->overlay, folder); node;
         node = wg_map_within(node->next[0], folder))
        if (!((const wg_entry *)node->value)->is.request)
            return true;
    return false;
}

typedef struct probe {
    const wg_view *view;
    const char *folder;
} probe;

static int is_visible(void *data, const char *name, mode_t type) {
    const probe *p = data;
    (void)type;
    struct stat st;
    wg_autofree char *path = wg_path_join(p->folder, name);
    return wg_view_stat(p->view, path, &st) != -ENOENT;
}

bool wg_view_is_empty(const wg_view *view, const char *folder) {
    return tree_list(wg_view_tree(view), folder, is_visible, &(probe){view, folder}) == 0;
}

wg_tree *wg_view_tree(const wg_view *view) {
    return (wg_tree *)&view->overlaid.tree; /* its calls change nothing */
}

bool wg_view_is_watched(const wg_view *view) {
    return wg_watches_are_complete(view->watches);
}

wg_classification wg_view_classify(const wg_view *view, const char *path, mode_t type) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_classification classification = wg_model_classify(view->view_model, path, type);
    /* A worktree that the agent makes outside, in its own /tmp say, is its own while the pointer is held. */
    classification.frozen = classification.frozen && wg_model_classify(view->host_model, path, type).frozen;
    return classification;
}

wg_classification wg_view_classify_change(const wg_view *view, const char *path, mode_t before,
                                          mode_t after) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_classification classification = wg_view_classify(view, path, after ? after : before);
    if (before && after && before != after)
        classification = wg_classification_stricter(classification, wg_view_classify(view, path, before));
    if (wg_secrets_is_hidden(view, path))
        classification =
            (wg_classification){.class = WG_PRIVATE, .rule = wg_policy_rule(view->policy, "secret")};
    return classification;
}

bool wg_view_is_affected(const wg_view *view, const char *path, mode_t type, bool is_new) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return wg_model_is_affected(view->view_model, path, type, is_new);
}
