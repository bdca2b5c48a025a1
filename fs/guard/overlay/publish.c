#include "publish.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "git_events.h"
#include "lockfile.h"
#include "state/host.h"
#include "state/own_events.h"
#include "state/watches.h"
#include "view/refresh.h"
#include "view/secrets.h"
#include "view/tokens.h"

#define LOCK_PATIENCE_MS 100 /* as long as git waits for the lock of a ref */

/* Who may read the file is the host's business, so its ACL outlives the inode. */
static int keep_acl(const wg_view *view, int old, const char *copy, mode_t mode) {
    wg_autoclose int new = wg_host_open(view->host, copy);
    /* If it had none, the copy must not keep one that it got from the folder. */
    if (new >= 0 && (wg_copy_acl(old, WG_ACCESS_ACL, new, WG_ACCESS_ACL) ||
                     removexattr(wg_fd_name_of(new).text, WG_ACCESS_ACL) == 0))
        return wg_sys(chmod(wg_fd_name_of(new).text, mode & 01777));
    return WG_MIN(new, 0);
}

static char *fresh_staged_name(void) {
    static atomic_uint serial;
    return wg_format(WG_STAGED_PREFIX "%d-%u", (int)getpid(), ++serial);
}

char *wg_publish_nearest_folder(const wg_view *view, const char *path) {
    char *folder = wg_path_parent(path);
    while (*folder && wg_host_type(view->host, folder) != S_IFDIR)
        wg_path_go_up(folder);
    return folder;
}

static int link_blob(const wg_view *view, wg_blob blob, int dir, const char *name) {
    return wg_sys(linkat(view->store->blobs, wg_blob_name_of(blob).text, dir, name, 0));
}

static bool lacks_acl(int fd, const char *kind) {
    return getxattr(wg_fd_name_of(fd).text, kind, NULL, 0) < 0 && (errno == ENODATA || errno == EOPNOTSUPP);
}

bool wg_publish_can_link(const wg_view *view, wg_blob blob, const char *folder) {
    wg_autofree char *name = fresh_staged_name();
    wg_autoclose int dir = wg_disk_open_path(view->host, folder, O_PATH | O_DIRECTORY);
    return dir >= 0 && lacks_acl(dir, WG_DEFAULT_ACL) && link_blob(view, blob, dir, name) == 0 &&
           unlinkat(dir, name, 0) == 0;
}

int wg_publish_stage(const wg_view *view, const wg_publishing *what, wg_staged *out) {
    wg_autofree char *folder = wg_publish_nearest_folder(view, what->path); /* its own may come later */
    wg_autofree char *name = fresh_staged_name();
    wg_autoclose int old = wg_host_open(view->host, what->path);
    if (old < 0 && old != -ENOENT)
        return old;
    wg_autoclose int dir = wg_disk_open_path(view->host, folder, O_PATH | O_DIRECTORY);
    /* After a power cut, an empty file must not stand where the host had a whole one. */
    bool syncs = what->durable || (old >= 0 && !what->caller_syncs);
    wg_auto(wg_buf) restored = {0};
    wg_content content = *what->content;
    int r = dir < 0 ? dir : wg_tokens_restore(view, what->path, &content, &restored);
    content.text = r > 0 ? &restored : content.text;
    r = r < 0 ? r : wg_content_make(&content, dir, name, syncs);
    if (r < 0)
        return r;
    out->path = wg_path_join(folder, name);
    mode_t mode = what->content->st.st_mode;
    return old >= 0 && S_ISREG(mode) ? keep_acl(view, old, out->path, mode) : 0;
}

void wg_publish_discard(const wg_view *view, wg_staged *copy) {
    const char *name;
    wg_autoclose int dir = copy->path ? wg_disk_open_parent(view->host, copy->path, &name) : -1;
    if (dir >= 0)
        unlinkat(dir, name, 0);
    free(wg_take(copy->path));
}

static int make_folder(wg_guard *guard, const char *path, int dir, const char *name, const struct stat *st) {
    wg_view *view = &guard->view;
    wg_content folder = {.st = *st, .fd = -1};
    folder.st.st_mode = wg_host_listable(st->st_mode);
    int r = wg_content_make(&folder, dir, name, false);
    if (r < 0)
        return r;
    wg_own_events_appeared(guard->own_events, path);
    wg_entry *held = wg_view_entry(view, path);
    if (held)
        held->is_overlay_only = false;
    wg_watches_add_new(view->watches, path, dir, name);
    return 0;
}

/* The host may have removed a folder in which something is held, and a request may need a new one. */
static int open_parent(wg_guard *guard, const char *path, uid_t owner, const char **name) {
    wg_view *view = &guard->view;
    int dir = wg_disk_open_parent(view->host, path, name);
    if (dir != -ENOENT || !strchr(path, '/'))
        return dir;
    const char *parent_name;
    struct stat st;
    wg_autofree char *parent = wg_path_parent(path);
    wg_autoclose int above = open_parent(guard, parent, owner, &parent_name);
    if (above < 0 || fstat(above, &st) < 0)
        return above < 0 ? above : wg_errno();
    if (view->mode.system)
        st.st_uid = owner;
    int r = make_folder(guard, parent, above, parent_name, &st);
    if (r < 0)
        return r;
    wg_refresh_host_path(view, parent);
    view->observer.changed(view->observer.data, parent, true);
    return wg_disk_open_parent(view->host, path, name);
}

static int rename_copy(const wg_view *view, wg_staged *copy, int dir, const char *name) {
    const char *staged_name;
    wg_autoclose int staged_dir = wg_disk_open_parent(view->host, copy->path, &staged_name);
    if (staged_dir < 0 || renameat(staged_dir, staged_name, dir, name) < 0)
        return staged_dir < 0 ? staged_dir : wg_errno();
    free(wg_take(copy->path));
    return 0;
}

static int put_in_place(wg_guard *guard, const char *path, int dir, const char *name, mode_t old,
                        const wg_content *content, wg_staged *copy) {
    wg_view *view = &guard->view;
    mode_t new = content ? content->st.st_mode &S_IFMT : 0;
    if (S_ISDIR(old) && S_ISDIR(new)) {
        wg_autoclose int fd = wg_host_open(view->host, path);
        return fd < 0 ? fd
                      : wg_sys(chmod(wg_fd_name_of(fd).text, wg_host_listable(content->st.st_mode) & 07777));
    }
    if (old && (!new || S_ISDIR(old) || S_ISDIR(new))) {
        if (unlinkat(dir, name, S_ISDIR(old) ? AT_REMOVEDIR : 0) < 0)
            return wg_errno();
        wg_own_events_disappeared(guard->own_events, path);
    }
    if (!new || S_ISDIR(new))
        return new ? make_folder(guard, path, dir, name, &content->st) : 0;

    int r = copy->blob ? link_blob(view, copy->blob, dir, name) : rename_copy(view, copy, dir, name);
    if (r == 0)
        wg_own_events_appeared(guard->own_events, path);
    return r == -EEXIST && copy->blob ? -ESTALE : r;
}

static int check_replaced(const wg_view *view, const wg_publishing *what) {
    wg_digest present;
    int r = what->replaces ? wg_host_digest(view->host, what->path, &present) : 0;
    return r == 0 && what->replaces && !wg_streq(present.hex, what->replaces->hex) ? -ESTALE : r;
}

static int replace(wg_guard *guard, const wg_publishing *what, wg_publication *record, wg_staged *copy) {
    wg_view *view = &guard->view;
    wg_auto(wg_lockfile) lock = {0};
    bool is_asked_for = what->approver || !what->writer;
    int r = S_ISREG(record->before) || S_ISREG(record->after)
                ? wg_lockfile_take(guard, record->dir, what->path, is_asked_for ? LOCK_PATIENCE_MS : 0, &lock)
                : 0;
    if (r < 0 || (lock.path && (r = check_replaced(view, what)) < 0) ||
        (what->writer && (r = wg_recorder_publishing(guard->recorder, record)) < 0) ||
        (r = put_in_place(guard, what->path, record->dir, record->name, record->before, what->content,
                          copy)) < 0)
        return r;
    if (what->writer)
        wg_recorder_published(guard->recorder, record);
    return 0;
}

int wg_publish_commit(wg_txn *txn, const wg_publishing *what, wg_staged *copy) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    const char *path = what->path;
    const wg_content *content = what->content;
    int old = copy->blob ? 0 : wg_host_type(view->host, path); /* or else the link fails */
    if (old < 0 || (!old && !content))
        return old;
    wg_publication record = {what->writer, what->approver, path, .before = (mode_t)old,
                             .after = content ? content->st.st_mode & S_IFMT : 0};
    wg_autoclose int dir = record.dir =
        open_parent(txn->guard, path, content ? content->st.st_uid : 0, &record.name);
    if (dir < 0)
        return dir;

    wg_autofree char *folder = wg_path_parent(path);
    bool was_repository = wg_model_trusted(view->host_model, folder, WG_ROLE_GITDIR) != NULL;
    int r = replace(txn->guard, what, &record, copy);
    if (r < 0)
        return r;

    if (S_ISREG(record.after) && wg_secrets_match(view, path) && wg_view_entry(view, path)) {
        wg_autoclose int fd = wg_host_open(view->host, path);
        wg_secrets_disclose(view, fd);
    }
    wg_refresh_host_path(view, path);
    bool may_be_gitdir = S_ISDIR(record.after) || wg_model_trusted(view->host_model, folder, WG_ROLE_GITDIR);
    if (!old && may_be_gitdir && wg_view_entry(view, path))
        wg_git_events_made(view, path, was_repository);
    return 0;
}

int wg_publish_link(wg_txn *txn, const wg_publishing *published, const char *name) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_autofree char *folder = wg_path_parent(name), *temporary = fresh_staged_name();
    wg_autoclose int file = wg_host_open(view->host, published->path), dir = wg_host_open(view->host, folder);
    wg_content content = {.fd = file};
    if (file < 0 || dir < 0)
        return file < 0 ? file : dir;
    if (fstat(file, &content.st) < 0 ||
        linkat(AT_FDCWD, wg_fd_name_of(file).text, dir, temporary, AT_SYMLINK_FOLLOW) < 0)
        return wg_errno();
    wg_staged copy = {wg_path_join(folder, temporary)};
    int r = wg_publish_commit(txn, &(wg_publishing){name, &content, published->writer, published->approver},
                              &copy);
    wg_publish_discard(view, &copy);
    view->observer.changed(view->observer.data, name, true);
    return r;
}

int wg_publish_parents(wg_txn *txn, const char *path) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    const char *name;
    wg_autoclose int dir = open_parent(txn->guard, path, 0, &name);
    return WG_MIN(dir, 0);
}

int wg_publish_sync_folder(const wg_view *view, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    wg_autoclose int dir = wg_disk_open_path(view->host, parent, O_RDONLY | O_DIRECTORY);
    return dir == -ENOENT ? 0 : dir < 0 ? dir : wg_sys(fsync(dir));
}

int wg_publish(wg_txn *txn, const wg_publishing *what) {
    WG_ASSERT_LEVEL(WG_HOLDING);
    wg_view *view = txn->view;
    wg_staged copy = {0};
    int r = what->content && !S_ISDIR(what->content->st.st_mode) ? wg_publish_stage(view, what, &copy) : 0;
    if (r == 0)
        r = wg_publish_commit(txn, what, &copy);
    wg_publish_discard(view, &copy);
    if (r < 0 || !what->durable || (r = wg_recorder_flush(txn->guard->recorder, true)) < 0)
        return r;
    return wg_publish_sync_folder(view, what->path);
}
