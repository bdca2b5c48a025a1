/* Which of git's lock files the agent made. One that a killed git or a killed daemon left behind is still the
 * agent's to remove in the next mount, so each is noted in the store at once. The notes have a file of their
 * own, as locks come and go under the shared lock. A lost note only makes a lock count as the host's. */
#include <fcntl.h>
#include <unistd.h>

#include "guard.h"

#define NOTES "git-locks"
#define MOST_OUTDATED 256

static void add_note(wg_buf *notes, const char *path, const char *inode) {
    wg_buf_printf(notes, "%s %s", inode ? inode : "", path);
    wg_buf_putc(notes, '\0');
}

static void rewrite_notes(wg_workspace *workspace) {
    wg_auto(wg_buf) notes = {0};
    WG_MAP_EACH(node, &workspace->own_locks)
        add_note(&notes, node->key, node->value);
    if (ftruncate(workspace->lock_notes, 0) == 0)
        wg_write_all(workspace->lock_notes, notes.data, notes.len);
    workspace->lock_note_count = workspace->own_locks.count;
}

/* Takes `inode`, which is NULL for a lock that is gone. */
static void set_lock(wg_workspace *workspace, const char *path, char *inode) {
    if (inode)
        wg_map_put(&workspace->own_locks, path, inode);
    else
        wg_map_remove(&workspace->own_locks, path);
    workspace->lock_note_count++;
}

/* By its inode, since host and agent take turns at one name faster than inotify tells of it. */
bool is_own_lock(wg_workspace *workspace, const char *path) {
    wg_autofree char *inode = host_identity(workspace, "", path);
    pthread_mutex_lock(&workspace->small_lock);
    const char *made = wg_map_get(&workspace->own_locks, path);
    bool own = made && inode && wg_streq(made, inode);
    pthread_mutex_unlock(&workspace->small_lock);
    return own;
}

void note_own_lock(wg_workspace *workspace, const char *path, bool exists) {
    char *inode = exists ? host_identity(workspace, "", path) : NULL;
    wg_auto(wg_buf) note = {0};
    add_note(&note, path, inode);
    pthread_mutex_lock(&workspace->small_lock);
    set_lock(workspace, path, inode);
    if (workspace->lock_note_count > 2 * workspace->own_locks.count + MOST_OUTDATED ||
        wg_write_all(workspace->lock_notes, note.data, note.len) < 0)
        rewrite_notes(workspace);
    pthread_mutex_unlock(&workspace->small_lock);
}

void own_locks_load(wg_workspace *workspace) {
    int dir = workspace->store->dir;
    workspace->lock_notes = openat(dir, NOTES, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    wg_auto(wg_buf) notes = {0};
    if (wg_read_file(dir, NOTES, 64 * WG_MIB, &notes) < 0)
        return;
    size_t at = 0;
    for (char *end; at < notes.len && (end = memchr(notes.data + at, '\0', notes.len - at));) {
        char *inode = notes.data + at, *path = inode;
        strsep(&path, " ");
        if (path)
            set_lock(workspace, path, *inode ? wg_strdup(inode) : NULL);
        at = (size_t)(end + 1 - notes.data);
    }
    if (at < notes.len) /* nothing may follow a torn note */
        rewrite_notes(workspace);
}
