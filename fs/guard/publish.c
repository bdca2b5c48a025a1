/* The only writer of guarded paths on the host. A file is copied beside its place and renamed into it, so the
 * host sees the old one or the new, and the new one is an inode that the agent has never had. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "guard.h"

mode_t listable(mode_t mode) {
    return S_ISDIR(mode) && geteuid() != 0 ? mode | S_IRUSR | S_IXUSR : mode;
}

int entry_content(const wg_workspace *workspace, const wg_entry *entry, wg_content *content) {
    *content = (wg_content){.fd = wg_blob_open(workspace->store, entry->blob)};
    return content->fd < 0 ? content->fd : wg_sys(fstat(content->fd, &content->st));
}

/* Who may read the file is the host's business, so its ACL outlives the inode. */
static void keep_acl(const wg_workspace *workspace, const char *path, const char *copy, mode_t mode) {
    wg_autoclose int old = host_open(workspace, path), new = old < 0 ? -1 : host_open(workspace, copy);
    /* If it had none, the copy must not keep one that it got from the folder. */
    if (new >= 0 && (wg_copy_acl(old, WG_ACCESS_ACL, new, WG_ACCESS_ACL) ||
                     removexattr(wg_fd_name_of(new).text, WG_ACCESS_ACL) == 0))
        chmod(wg_fd_name_of(new).text, mode & 01777);
}

static char *fresh_staged_name(void) {
    static atomic_uint serial;
    return wg_format(WG_STAGED_PREFIX "%d-%u", (int)getpid(), ++serial);
}

int publish_stage(const wg_workspace *workspace, const char *path, const wg_content *content, bool durable,
                  staged *out) {
    wg_autofree char *folder = wg_path_parent(path);
    while (*folder && host_type(workspace, folder) != S_IFDIR) /* its own folder may come later */
        wg_path_go_up(folder);
    wg_autofree char *name = fresh_staged_name();
    wg_autoclose int dir = wg_disk_open_path(workspace->host, folder, O_PATH | O_DIRECTORY);
    int r = dir < 0 ? dir : wg_content_make(content, dir, name, durable);
    if (r < 0)
        return r;
    out->path = wg_path_join(folder, name);
    if (S_ISREG(content->st.st_mode))
        keep_acl(workspace, path, out->path, content->st.st_mode);
    return 0;
}

void publish_discard(const wg_workspace *workspace, staged *copy) {
    const char *name;
    wg_autoclose int dir = copy->path ? wg_disk_open_parent(workspace->host, copy->path, &name) : -1;
    if (dir >= 0)
        unlinkat(dir, name, 0);
    free(wg_take(copy->path));
}

static int make_folder(wg_workspace *workspace, const char *path, int dir, const char *name,
                       const struct stat *st) {
    wg_content folder = {.st = *st, .fd = -1};
    folder.st.st_mode = listable(st->st_mode);
    int r = wg_content_make(&folder, dir, name, false);
    if (r < 0)
        return r;
    expect_appearance(workspace, path);
    wg_entry *held = view_entry(workspace, path);
    if (held)
        held->is_hollow = false;
    wg_autoclose int fd = host_open(workspace, path);
    if (fd >= 0)
        watch_folder(workspace, path, fd);
    return 0;
}

/* The host may have removed a folder in which something is held, and a request may need a new one. */
static int open_parent(wg_workspace *workspace, const char *path, uid_t owner, const char **name) {
    int dir = wg_disk_open_parent(workspace->host, path, name);
    if (dir != -ENOENT || !strchr(path, '/'))
        return dir;
    const char *parent_name;
    struct stat st;
    wg_autofree char *parent = wg_path_parent(path);
    wg_autoclose int above = open_parent(workspace, parent, owner, &parent_name);
    if (above < 0 || fstat(above, &st) < 0)
        return above < 0 ? above : wg_errno();
    if (workspace->system)
        st.st_uid = owner;
    int r = make_folder(workspace, parent, above, parent_name, &st);
    if (r < 0)
        return r;
    survey_host_path(workspace, parent);
    workspace->observer.changed(workspace->observer.data, parent, true);
    return wg_disk_open_parent(workspace->host, path, name);
}

static int put_in_place(wg_workspace *workspace, const char *path, int dir, const char *name, mode_t old,
                        const wg_content *content, staged *copy) {
    mode_t new = content ? content->st.st_mode &S_IFMT : 0;
    if (S_ISDIR(old) && S_ISDIR(new)) {
        wg_autoclose int fd = host_open(workspace, path);
        return fd < 0 ? fd : wg_sys(chmod(wg_fd_name_of(fd).text, listable(content->st.st_mode) & 07777));
    }
    if (old && (!new || S_ISDIR(old) || S_ISDIR(new))) {
        if (unlinkat(dir, name, S_ISDIR(old) ? AT_REMOVEDIR : 0) < 0)
            return wg_errno();
        expect_disappearance(workspace, path);
    }
    if (!new || S_ISDIR(new))
        return new ? make_folder(workspace, path, dir, name, &content->st) : 0;

    const char *staged_name;
    wg_autoclose int staged_dir = wg_disk_open_parent(workspace->host, copy->path, &staged_name);
    if (staged_dir < 0 || renameat(staged_dir, staged_name, dir, name) < 0)
        return staged_dir < 0 ? staged_dir : wg_errno();
    free(wg_take(copy->path));
    expect_appearance(workspace, path);
    return 0;
}

int publish_commit(wg_txn *txn, const char *path, const wg_content *content, staged *copy, bool recorded) {
    wg_workspace *workspace = txn->workspace;
    mode_t old = host_type(workspace, path);
    if (!old && !content)
        return 0;
    const char *name;
    wg_autoclose int dir = open_parent(workspace, path, content ? content->st.st_uid : 0, &name);
    if (dir < 0)
        return dir;

    bool keeps_inode = content && S_ISDIR(old) && S_ISDIR(content->st.st_mode);
    if (recorded && keeps_inode)
        wg_recorder_changing(workspace->recorder, &txn->actor, path, dir, name);
    else if (recorded && old)
        wg_recorder_removing(workspace->recorder, &txn->actor, path, dir, name, content != NULL);
    wg_autofree char *folder = wg_path_parent(path);
    bool was_repository = wg_model_claim(workspace->host_model, folder, WG_ROLE_GITDIR) != NULL;
    int r = put_in_place(workspace, path, dir, name, old, content, copy);
    if (r < 0)
        return r;

    if (recorded && !old)
        wg_recorder_created(workspace->recorder, &txn->actor, path);
    if (content && S_ISREG(content->st.st_mode) && has_secret_name(workspace, path) &&
        view_entry(workspace, path)) {
        wg_autoclose int fd = host_open(workspace, path);
        secret_disclose(workspace, fd);
    }
    survey_host_path(workspace, path);
    if (!old && view_entry(workspace, path))
        note_own_gitdir(workspace, path, was_repository);
    return 0;
}

int publish_link(wg_txn *txn, const char *path, const char *name) {
    wg_workspace *workspace = txn->workspace;
    wg_autofree char *folder = wg_path_parent(name), *temporary = fresh_staged_name();
    wg_autoclose int file = host_open(workspace, path), dir = host_open(workspace, folder);
    wg_content content = {.fd = file};
    if (fstat(file, &content.st) < 0 ||
        linkat(AT_FDCWD, wg_fd_name_of(file).text, dir, temporary, AT_SYMLINK_FOLLOW) < 0)
        return wg_errno();
    staged copy = {wg_path_join(folder, temporary)};
    int r = publish_commit(txn, name, &content, &copy, false);
    publish_discard(workspace, &copy);
    workspace->observer.changed(workspace->observer.data, name, true);
    return r;
}

int publish_sync_folder(const wg_workspace *workspace, const char *path) {
    wg_autofree char *parent = wg_path_parent(path);
    wg_autoclose int dir = wg_disk_open_path(workspace->host, parent, O_RDONLY | O_DIRECTORY);
    return dir == -ENOENT ? 0 : dir < 0 ? dir : wg_sys(fsync(dir));
}

int publish(wg_txn *txn, const char *path, const wg_content *content, bool durable, bool recorded) {
    staged copy = {0};
    int r = content && !S_ISDIR(content->st.st_mode)
                ? publish_stage(txn->workspace, path, content, durable, &copy)
                : 0;
    if (r == 0)
        r = publish_commit(txn, path, content, &copy, recorded);
    publish_discard(txn->workspace, &copy);
    return r == 0 && durable ? publish_sync_folder(txn->workspace, path) : r;
}
