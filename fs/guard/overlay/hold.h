/* Putting changes into the overlay, and taking them out. */
#pragma once

#include "wg/txn.h"

/* WG_HOLDING. Fills in what a new entry for `path` begins from, and who writes it. */
WG_MUST_USE int wg_hold_begin_draft(wg_txn *txn, const char *path, wg_draft *entry);
/* WG_HOLDING. Makes the host's present state the draft's base. */
WG_MUST_USE int wg_hold_rebase_draft(wg_view *view, const char *path, wg_draft *entry);
/* WG_HOLDING. */
WG_MUST_USE int wg_hold_content(wg_txn *txn, const char *path, const wg_content *content, uint64_t ino);
/* WG_HOLDING. `made` gets the blob and a read-write descriptor. */
WG_MUST_USE int wg_hold_empty_file(wg_txn *txn, const char *path, const struct stat *st, wg_found *made);
/* WG_HOLDING. Adds to `batch` what takes `path` out of the view. */
WG_MUST_USE int wg_hold_removal(wg_txn *txn, const char *path, wg_batch *batch);
/* WG_HOLDING. After the agent's change made, removed or replaced the entry at `path`. */
void wg_hold_changed(wg_txn *txn, const char *path);
/* WG_HOLDING. Gives an entry new bytes, as the same file. */
WG_MUST_USE int wg_hold_rewrite(wg_txn *txn, wg_entry *entry, const wg_buf *text);
/* WG_HOLDING. Gives a new entry its folder's default ACL, which takes the umask's place in narrowing `mode`.
 */
void wg_hold_inherit_acl(const wg_view *view, const char *path, mode_t mode);
/* WG_HOLDING. Whether the actor has room for `bytes` at `path`, in place of what is held there now. Requests
 * are counted apart from writes that are being judged, so that git works however many of them wait. */
WG_MUST_USE int wg_hold_check_quota(const wg_txn *txn, const char *path, int64_t bytes, bool request);
/* WG_HOLDING. Tells the log and the `notify` command, once, that an entry waits. */
void wg_hold_announce(wg_txn *txn, wg_entry *entry, const wg_rule *rule);
/* WG_HOLDING. The same, for a caller that flushes the log afterwards. */
void wg_hold_announce_one_of_many(wg_txn *txn, wg_entry *entry, const wg_rule *rule);
/* WG_HOLDING. Logs what became of something that was held. The next review or summary of a run repeats it. */
void wg_hold_tell(wg_txn *txn, const wg_actor *actor, const char *path, const char *sentence);

/* WG_HOLDING. With `same_file`, the agent takes what shows through for the file that it had. */
WG_MUST_USE int wg_hold_drop(wg_txn *txn, const char *path, bool same_file);
/* WG_HOLDING. The same for an entry that has been published and synced. */
void wg_hold_drop_approved(wg_txn *txn, wg_entry *entry);
/* WG_HOLDING. The rest of wg_hold_drop(), for an entry that a batch has dropped. */
void wg_hold_dropped(wg_txn *txn, const char *path, bool same_file);

/* WG_HOLDING. Whether `path` is a table of a reftable. Its held deletion is nothing to tell a person of. */
bool wg_hold_is_table(const wg_view *view, const char *path);
/* WG_HOLDING. Whether the agent wrote at `path` while the host's file there was hidden from it. */
bool wg_hold_is_unseen(const wg_view *view, const char *path);
/* WG_HOLDING. */
void wg_hold_note_unseen(wg_view *view, const char *path, bool unseen);
