#include "approved.h"

#include <fcntl.h>

#include "state/host.h"
#include "view/git.h"
#include "view/secrets.h"
#include "wg/judge.h"

#define FORMER_MARK "former:"

static wg_tracked how_state_is_tracked(const wg_view *view, const char *path, int fd) {
    wg_auto(wg_buf) content = {0}, version = {0};
    if (fd >= 0 && wg_read_content(fd, WG_JUDGE_LIMIT, &content) < 0)
        return WG_TRACKED_NO;
    return wg_view_how_tracked(view, path, &content, &version);
}

/* The path comes first, so that one look tells whether anything is remembered of it. */
static char *state_mark(const char *kind, const char *path, int fd) {
    wg_digest state;
    return wg_state_digest(fd, &state) < 0 ? NULL : wg_format("%s%s//%s", kind, path, state.hex);
}

static bool has_marks(const wg_view *view, const char *kind, const char *path) {
    wg_autofree char *prefix = wg_format("%s%s//", kind, path);
    const wg_map_node *node = wg_map_seek(&view->store->marks, prefix);
    return node && wg_after(node->key, prefix);
}

static bool has_state_mark(const wg_view *view, const char *kind, const char *path, int fd) {
    wg_autofree char *mark = has_marks(view, kind, path) ? state_mark(kind, path, fd) : NULL;
    return mark && wg_map_has(&view->store->marks, mark);
}

void wg_approved_remember(const wg_view *view, wg_batch *batch, const char *path, int before, int after) {
    wg_digest content = {0};
    wg_autofree char *approved = after >= 0 ? state_mark(WG_APPROVED_MARK, path, after) : NULL;
    if (approved && wg_content_digest(after, &content) == 0)
        wg_batch_mark(batch, approved, content.hex);

    /* When the change came with a checkout, the way back is as good as approved. */
    wg_tracked tracked = how_state_is_tracked(view, path, after);
    if (before == after || tracked != (after >= 0 ? WG_TRACKED_SAME : WG_TRACKED_NO))
        return;
    wg_autofree char *former = state_mark(FORMER_MARK, path, before),
                     *gone = state_mark(FORMER_MARK, path, -ENOENT);
    if (former)
        wg_batch_mark(batch, former, "");
    if (after < 0)
        wg_batch_mark(batch, gone, "");
}

bool wg_approved_has(const wg_view *view, const char *path, int fd, bool *depends) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (has_state_mark(view, WG_APPROVED_MARK, path, fd))
        return true;
    wg_auto(wg_strv) twins = {0};
    wg_model_twins(view->view_model, path, &twins);
    WG_STRV_EACH(twin, &twins)
        if (has_state_mark(view, WG_APPROVED_MARK, twin, fd))
            return true;
    if (!has_state_mark(view, FORMER_MARK, path, fd))
        return false;
    *depends = true; /* git writes the index last */
    if (fd >= 0)
        return how_state_is_tracked(view, path, fd) == WG_TRACKED_SAME;
    wg_autoclose int present = wg_host_open(view->host, path);
    return present >= 0 && how_state_is_tracked(view, path, fd) == WG_TRACKED_NO &&
           (has_state_mark(view, WG_APPROVED_MARK, path, present) ||
            has_state_mark(view, FORMER_MARK, path, present));
}

/* Git keeps only the executable bit. */
static bool is_copy_of(int copy, int original, struct stat *of_original) {
    struct stat st;
    wg_digest ours, theirs;
    return fstat(original, of_original) == 0 && fstat(copy, &st) == 0 && of_original->st_size == st.st_size &&
           ((of_original->st_mode ^ st.st_mode) & (S_IFMT | S_IXUSR)) == 0 &&
           !(st.st_mode & ~of_original->st_mode & S_IWOTH) && wg_content_digest(original, &theirs) == 0 &&
           wg_content_digest(copy, &ours) == 0 && wg_streq(ours.hex, theirs.hex);
}

/* Where the workspace is itself a linked worktree, only a name tells that the host trusts a file of the main
 * one. */
static bool is_copy_from_outside(const wg_view *view, const char *path, int fd) {
    const char *gitdir = view->host->place.external_gitdir;
    if (fd < 0 || !gitdir || !wg_streq(wg_path_name(gitdir), ".git") ||
        wg_path_within(path, WG_EXTERNAL_GITDIR) || wg_policy_match(view->policy, path).class == WG_PLAIN ||
        wg_policy_secrecy(view->policy, path) != WG_SECRET_NO)
        return false;
    wg_autofree char *main_tree = wg_path_parent(gitdir);
    wg_autoclose int folder = open(main_tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    wg_autoclose int original = folder < 0 ? -1 : wg_open_beneath(folder, path, O_PATH);
    struct stat st;
    return is_copy_of(fd, original, &st) && S_ISREG(st.st_mode);
}

bool wg_approved_is_trusted_copy(const wg_view *view, const char *path, int fd) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_autofree char *twin = strchr(path, '/') ? wg_model_main_twin(view->view_model, path) : NULL;
    if (!twin)
        return is_copy_from_outside(view, path, fd);

    wg_autoclose int original = wg_host_open(view->host, twin),
                     present = fd < 0 ? wg_host_open(view->host, path) : -1;
    struct stat st;
    return !wg_secrets_is_hidden(view, twin) && is_copy_of(fd < 0 ? present : fd, original, &st) &&
           wg_model_classify(view->host_model, twin, st.st_mode).class != WG_PLAIN;
}

bool wg_approved_may_have_original(const wg_view *view, const char *path) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_autofree char *twin = wg_model_main_twin(view->view_model, path);
    return twin || view->host->place.external_gitdir;
}
