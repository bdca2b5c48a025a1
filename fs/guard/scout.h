/* Walks a folder of the host's for a survey: it adds the watches, and gathers the paths that may be seeds or
 * secrets. It uses neither the store nor a model's claims, so helpers can walk while the caller does other
 * work. */
#pragma once

#include "guard.h"

typedef struct scout scout;

/* The first walk of a workspace has helpers, which begin at once, and clears up after a crash. `progress` is
 * optional. */
scout *scout_start(wg_workspace *workspace, const char *path, bool is_first, void (*progress)(size_t files));
/* Walks along to the end, and frees the scout. Returns path -> mode_t. */
wg_map scout_finish(scout *s);
