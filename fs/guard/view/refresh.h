/* Keeps all that is derived from the tree in step with it: the two models, the secrets and the watches. */
#pragma once

#include "wg/view.h"

/* WG_EXCLUSIVE. Makes the parts that the view owns, loads the store, and meanwhile reads the whole tree,
 * unless the view is transient. Clear the view even if this fails. */
WG_MUST_USE int wg_view_load(wg_view *view, void (*progress)(size_t files), wg_error *error);
void wg_view_clear(wg_view *view);

/* WG_EXCLUSIVE. After a folder came or went with all that is in it. */
void wg_refresh_folder(wg_view *view, const char *path);
/* WG_EXCLUSIVE. After a change to one path on the host. */
void wg_refresh_host_path(wg_view *view, const char *path);
/* WG_EXCLUSIVE. After a change to one entry of the overlay. */
void wg_refresh_entry(wg_view *view, const char *path);
/* WG_EXCLUSIVE. After a change to a file outside the workspace that a model has read. */
void wg_refresh_outside(wg_view *view, const char *path);
/* WG_EXCLUSIVE. Watches the way to each such file. */
void wg_refresh_outside_watches(wg_view *view);
/* WG_EXCLUSIVE. Reads what has been written in place since, and what could not be read before. */
void wg_refresh_unread(wg_view *view);

/* WG_SHARED. The error that keeps a model from knowing what is trusted, or 0. */
WG_MUST_USE int wg_refresh_error(const wg_view *view);
/* WG_SHARED. Grows whenever the trusted paths of either model change. */
uint64_t wg_refresh_generation(const wg_view *view);
/* WG_HOLDING. Stores the guards that the next start could not find, since a reading has passed a limit. */
void wg_refresh_save_inherited(wg_view *view);
