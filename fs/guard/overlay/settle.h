/* Settling judges held entries again: it drops those that equal the host's, and publishes the inert. */
#pragma once

#include "state/host.h"
#include "wg/txn.h"

/* WG_HOLDING. Judges one entry now. After an error it stays held. Returns false if, in deny mode, it had to
 * go. */
bool wg_settle_path(wg_txn *txn, const char *path);
/* WG_REVIEWING. Does the same without opening anything, for most of what an installer makes: an entry in a
 * new folder, whose name alone keeps it in the overlay. Returns false, having done nothing, for any other.
 * Flush the audit log afterwards. */
bool wg_settle_by_name(wg_txn *txn, const char *path, wg_host_cursor *cursor);
/* WG_HOLDING. Publishes the held folders on the way to `path`, if they are inert. Returns whether its folder
 * is there. */
bool wg_settle_parents(wg_txn *txn, const char *path);
