/* Walking a folder of the host's. It uses neither the store nor a model's trusted paths, so it needs no lock,
 * and can run in several threads while the store loads. */
#pragma once

#include "wg/view.h"

typedef struct wg_scan wg_scan;

/* A scan adds the watches. The first of a workspace has helpers, which set to work at once, and clears up
 * after a crash. `progress` is optional. */
wg_scan *wg_scan_begin(wg_view *view, const char *path, bool is_first, void (*progress)(size_t files));
/* Walks what is left, and frees the scan. Returns path -> mode_t for all that may be a trust source or a
 * secret. */
wg_map wg_scan_finish(wg_scan *scan);
