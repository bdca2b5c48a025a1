#include "tokens.h"

#include <sys/mman.h>

#include "state/git_locks.h"
#include "state/host.h"
#include "wg/gitdir.h"
#include "wg/gittokens.h"
#include "wg/text.h"

#define CONFIG_LIMIT (64 * WG_MIB)
#define COPY_LIMIT WG_MIB /* a larger file beside the config is an index of some tool */
#define LOCK ".lock"
#define KNOWN_MARK "known-url:"

/* The file's name, if it lies directly in the gitdir of the workspace's repository or of a worktree. A
 * submodule's name may have slashes, so there only the file's own name can tell. */
static const char *name_in_gitdir(const char *path) {
    const char *inner = wg_after(path, ".git/") ?: wg_after(path, WG_EXTERNAL_GITDIR "/");
    const char *name = inner ? wg_path_name(inner) : NULL,
               *worktree = inner ? wg_after(inner, "worktrees/") : NULL;
    if (name == inner || (worktree && strchrnul(worktree, '/') + 1 == name))
        return name;
    return wg_after(inner, "modules/") && strstr(name, "config") && !strstr(inner, "/refs/") &&
                   !strstr(inner, "/hooks/")
               ? name
               : NULL;
}

bool wg_tokens_may_lie_at(const char *path) {
    const char *name = name_in_gitdir(path);
    if (!name)
        return false;
    wg_gitfile kind = wg_gitdir_classify(name);
    return kind == WG_GITFILE_CONFIG || kind == WG_GITFILE_UNKNOWN;
}

static bool hides_tokens(const wg_view *view) {
    return !view->mode.shows_tokens && !wg_policy_reveals(view->policy, ".git/config");
}

bool wg_tokens_are_hidden_at(const wg_view *view, const char *path) {
    return wg_tokens_may_lie_at(path) && hides_tokens(view);
}

static bool is_hidden_lock(const wg_view *view, const char *path) {
    const char *name = wg_ends_with(path, LOCK) ? name_in_gitdir(path) : NULL;
    wg_autofree char *locked = name ? wg_strndup(path, strlen(path) - strlen(LOCK)) : NULL;
    return locked && wg_tokens_are_hidden_at(view, locked);
}

bool wg_tokens_may_change_view(const wg_view *view, const char *path) {
    return wg_tokens_are_hidden_at(view, path) || is_hidden_lock(view, path);
}

void wg_tokens_note_url(wg_view *view, const char *path, const char *url) {
    wg_autofree char *hidden = wg_git_tokens_hidden("", url), *mark = wg_format(KNOWN_MARK "%s", url);
    wg_auto(wg_buf) agents = {0};
    wg_tree *tree = wg_view_tree(view);
    if (!wg_streq(hidden, url) && wg_tokens_are_hidden_at(view, path) &&
        tree->read(tree, path, CONFIG_LIMIT, &agents) == 0 && strstr(wg_buf_str(&agents), url))
        wg_store_note(view->store, mark, "");
}

static bool hide(const wg_view *view, wg_buf *text) {
    wg_auto(wg_strv) known = {0};
    for (const wg_map_node *node = wg_map_seek(&view->store->marks, KNOWN_MARK);
         node && wg_after(node->key, KNOWN_MARK); node = node->next[0])
        wg_strv_add(&known, wg_after(node->key, KNOWN_MARK));
    return wg_git_tokens_hide(text, &known);
}

/* The name may have passed from the host's lock to the agent's since `fd` was opened. */
static bool is_agents_lock(const wg_view *view, const char *path, int fd) {
    struct stat opened, named;
    return wg_git_locks_is_agents(view->git_locks, path) && fstat(fd, &opened) == 0 &&
           view->host->tree.stat(&view->host->tree, path, &named) == 0 && opened.st_ino == named.st_ino;
}

static int read_hidden(const wg_view *view, const char *path, int fd, wg_buf *text) {
    /* The host's lock shows as empty. It may end in half a token, and it becomes the config itself. */
    if (is_hidden_lock(view, path))
        return is_agents_lock(view, path, fd) ? -ENODATA : 0;
    if (!wg_tokens_are_hidden_at(view, path))
        return -ENODATA;
    bool is_config = wg_gitdir_classify(wg_path_name(path)) == WG_GITFILE_CONFIG;
    int r = wg_read_content(fd, is_config ? CONFIG_LIMIT : COPY_LIMIT, text);
    if (r == -EACCES || (r == -EFBIG && !is_config))
        return -ENODATA;
    return r < 0 ? r : hide(view, text) ? 0 : -ENODATA;
}

int wg_tokens_open_shown(const wg_view *view, const char *path, int fd) {
    wg_auto(wg_buf) text = {0};
    wg_autoclose int shown =
        read_hidden(view, path, fd, &text) ?: wg_sys(memfd_create("config", MFD_CLOEXEC));
    return shown < 0 ? shown : wg_write_all(shown, text.data, text.len) ?: wg_take_fd(&shown);
}

bool wg_tokens_lie_at(const wg_view *view, const char *path) {
    if (!wg_tokens_are_hidden_at(view, path))
        return false;
    wg_auto(wg_buf) text = {0};
    wg_autoclose int fd = wg_host_open(view->host, path);
    return fd != -ENOENT && (fd < 0 || read_hidden(view, path, fd, &text) != -ENODATA);
}

void wg_tokens_hide(const wg_view *view, const char *path, wg_buf *text) {
    if (wg_tokens_are_hidden_at(view, path))
        hide(view, text);
}

int wg_tokens_restore(const wg_view *view, const char *path, const wg_content *content, wg_buf *text) {
    wg_auto(wg_buf) hosts = {0};
    if (!wg_tokens_may_lie_at(path) || !S_ISREG(content->st.st_mode) || (!content->text && content->fd < 0))
        return 0;
    int r = wg_host_type(view->host, path);
    if (r <= 0 || S_ISDIR(r))
        return WG_MIN(r, 0);
    r = view->host->tree.read(&view->host->tree, path, CONFIG_LIMIT, &hosts);
    if (r == -EFBIG || content->st.st_size > (off_t)CONFIG_LIMIT) /* the agent saw no stand-ins in that */
        return 0;
    if (r < 0)
        return wg_is_unknown(r) ? r : 0;
    if (content->text)
        wg_buf_add(text, wg_buf_str(content->text), content->text->len);
    else if ((r = wg_read_content(content->fd, CONFIG_LIMIT, text)) < 0)
        return r;
    return wg_git_tokens_restore(text, &hosts);
}
