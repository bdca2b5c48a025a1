/* The agent sees the config of the workspace's repository, and of its submodules, with stand-ins for the
 * tokens in it. The same goes for any file beside it that is not git's own, such as a backup or an editor's
 * copy. What it writes there gets the tokens back on its way to the host. */
#pragma once

#include "wg/view.h"

/* Whether `path` is such a file, and whether this view then hides its tokens. Neither reads anything. */
bool wg_tokens_may_lie_at(const char *path);
bool wg_tokens_are_hidden_at(const wg_view *view, const char *path);
/* The same, or `path` is the lock of such a file. */
bool wg_tokens_may_change_view(const wg_view *view, const char *path);
/* Whether the host's regular file has tokens that this view hides, or cannot be read. */
bool wg_tokens_lie_at(const wg_view *view, const char *path);
/* For a URL that has reached the host from the agent's config at `path`. If the agent itself wrote the login
 * in it, that stays visible, so that the agent can go on using it. */
void wg_tokens_note_url(wg_view *view, const char *path, const char *url);
/* For the host's regular file behind `fd`: a descriptor of what the agent is to see, or -ENODATA if that is
 * the file itself. */
WG_MUST_USE int wg_tokens_open_shown(const wg_view *view, const char *path, int fd);
/* For a text that is about to become the agent's, and holds some of the host's. */
void wg_tokens_hide(const wg_view *view, const char *path, wg_buf *text);
/* If `content` has stand-ins for the host's tokens at `path`, fills `text` with it as the host is to get it,
 * and returns 1. */
WG_MUST_USE int wg_tokens_restore(const wg_view *view, const char *path, const wg_content *content,
                                  wg_buf *text);
