/* Keeps all that is derived from the tree in step with it: the two models and the secrets. */
#include <fcntl.h>
#include <unistd.h>

#include "guard.h"

typedef struct survey {
    wg_workspace *workspace;
    wg_strv secrets;
    size_t files;
    wg_model_cursor cursor;
    void (*progress)(size_t files);
} survey;

static void remove_leftover(const wg_workspace *workspace, const char *path) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(workspace->host, path, &name);
    unlinkat(dir, name, 0);
}

static int survey_entry(void *data, const char *path, mode_t type) {
    survey *s = data;
    wg_workspace *workspace = s->workspace;
    if (++s->files % 65536 == 0 && s->progress)
        s->progress(s->files);
    if (is_staged_name(path)) {
        if (!workspace->settled_generation) /* a crash left it; later on it may be an approval's */
            remove_leftover(workspace, path);
        return WG_WALK_SKIP;
    }
    if (!wg_model_may_be_seed(workspace->host_model, &s->cursor, path, type))
        return 0; /* nor has it a secret's name */
    wg_model_take_in(workspace->host_model, path, type);
    if (S_ISREG(type) && has_secret_name(workspace, path))
        wg_strv_add(&s->secrets, path);
    return 0;
}

void survey_folder(wg_workspace *workspace, const char *path, void (*progress)(size_t)) {
    wg_model_recheck(workspace->host_model, path);
    wg_model_recheck(workspace->view_model, path);
    if (*path)
        survey_host_path(workspace, path);

    /* A copy of the disk, so that this walk alone adds watches. */
    wg_disk watching = *workspace->host;
    watching.listing = workspace->watch ? watch_folder : NULL;
    watching.data = workspace;
    survey s = {.workspace = workspace, .progress = progress};
    wg_tree_walk(&watching.tree, path, survey_entry, &s);
    if (!*path && watching.place.graft)
        wg_tree_walk(&watching.tree, WG_GRAFT, survey_entry, &s);
    wg_buf_clear(&s.cursor.folder);
    WG_MAP_EACH_WITHIN(node, &workspace->store->overlay, path)
        survey_view_path(workspace, node->key);

    /* Last, as it matters which repository and environment each lies in. */
    secrets_survey_within(workspace, path);
    WG_STRV_EACH(secret, &s.secrets)
        if (!wg_map_has(&workspace->secrets, secret))
            secret_survey(workspace, secret);
    wg_strv_clear(&s.secrets);
    guarded_inodes_forget(workspace);
}

void survey_view_path(wg_workspace *workspace, const char *path) {
    const wg_entry *entry = view_entry(workspace, path);
    if (entry)
        wg_model_update(workspace->view_model, path, entry->type);
    else
        wg_model_follow_base(workspace->view_model, path);
}

static bool has_other_names(const wg_workspace *workspace, const char *path) {
    struct stat st;
    wg_tree *host = &workspace->host->tree;
    return host->stat(host, path, &st) == 0 && st.st_nlink > 1;
}

void survey_host_path(wg_workspace *workspace, const char *path) {
    mode_t type = host_type(workspace, path);
    uint64_t generation = wg_model_generation(workspace->host_model);
    wg_model_update(workspace->host_model, path, type);
    if (has_secret_name(workspace, path))
        secret_survey(workspace, path);
    if (!view_entry(workspace, path))
        wg_model_follow_base(workspace->view_model, path);
    if (generation != wg_model_generation(workspace->host_model) ||
        (workspace->guarded_inodes && type == S_IFREG && has_other_names(workspace, path)))
        guarded_inodes_forget(workspace);
}

void survey_unread(wg_workspace *workspace) {
    WG_MAP_EACH(node, &workspace->unread) {
        if (view_entry(workspace, node->key))
            survey_view_path(workspace, node->key);
        else
            survey_host_path(workspace, node->key);
    }
    wg_map_clear(&workspace->unread);
}

bool is_affecting(const wg_workspace *workspace, const char *path, mode_t type, bool is_new) {
    return wg_model_is_affected(workspace->view_model, path, type, is_new);
}
