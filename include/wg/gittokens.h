/* The tokens in a git config: the login of a URL, and the value of an `extraHeader`. */
#pragma once

#include "wg/buf.h"

/* What the agent sees in place of each. */
#define WG_TOKEN_STAND_IN "hidden-by-writeguard"

/* Replaces each token in the text, comments too, but not in a value that is among `known`, which may be NULL.
 * Returns whether there was any. */
bool wg_git_tokens_hide(wg_buf *text, const wg_strv *known);
/* The same for one key or value. `key` is that of a value, or "". */
char *wg_git_tokens_hidden(const char *key, const char *text);
/* Gives each stand-in in the agent's text the host's token again, if it still goes to the same server: under
 * the same key, or in the same URL of a renamed remote. Returns whether the text changed. */
bool wg_git_tokens_restore(wg_buf *text, const wg_buf *hosts);
