/* One guarded workspace, from opening to closing. It knows nothing of FUSE, so review works on it with or
 * without a mount. view.h says what the agent sees of it, and gate.h how the agent changes it. */
#pragma once

#include "wg/overlay.h"

typedef struct wg_workspace wg_workspace;

typedef struct wg_workspace_options {
    const char *root;
    const char *mountpoint; /* NULL to review without a mount */
    wg_strv flags;
    const wg_policy *policy; /* optional: borrowed, in place of loading one with `flags` */
    bool shared, system, shows_tokens;
    bool transient; /* it has no store, and is to be left without one */
    /* Optional. Has the `notify` command run for `count` new holds, of which this is the first. */
    void (*notify)(void *data, const char *path, const char *rule, size_t count);
    void *data;
} wg_workspace_options;

/* Loads the policy and takes the store. Returns -EBUSY if another process has it. */
WG_MUST_USE int wg_workspace_lock(const wg_workspace_options *options, wg_workspace **out, wg_error *error);
/* Reads the store and the tree, and finishes an approval that a crash cut off. Nothing can be asked of the
 * guard before this. `progress` is optional, and is called now and then. */
WG_MUST_USE int wg_workspace_read(wg_workspace *workspace, void (*progress)(size_t files), wg_error *error);
/* Both of those. */
WG_MUST_USE int wg_workspace_open(const wg_workspace_options *options, wg_workspace **out, wg_error *error);
void wg_workspace_free(wg_workspace *workspace);
WG_DEFINE_AUTOPTR(wg_workspace)

wg_guard *wg_workspace_guard(wg_workspace *workspace);
/* Becomes readable when the host has changed something. */
int wg_workspace_watch_fd(const wg_workspace *workspace);
/* Takes in the host's changes, settles what is due, and does the other work of an idle moment. Returns
 * whether more will fall due. */
bool wg_workspace_maintain(wg_workspace *workspace);
/* Settles what a mount has left, and closes the store in order. It warns of a failure. */
int wg_workspace_finish(wg_workspace *workspace);
