/* The store: held changes and remembered facts, safe across a crash. docs/internals/store.md has the format.
 *
 * The *overlay* is one sorted map from path to what the agent sees there instead of the host's state. What
 * it sees is a *blob*: a real file, symlink, folder, FIFO or socket in the store, so that the kernel keeps
 * its mode and times as on any disk. *Marks* are small facts by name. Unless a function says otherwise, the
 * caller keeps other threads out.
 */
#pragma once

#include <stdatomic.h>

#include "wg/actor.h"
#include "wg/hash.h"
#include "wg/io.h"
#include "wg/json.h"
#include "wg/map.h"

#define WG_STORE_FORMAT 1
/* Up to so many files are synced one by one, and more by syncing their disk. */
#define WG_FEW_FILES 32

typedef uint64_t wg_blob; /* never reused while the store is open; 0 is none */

typedef struct wg_writer {
    int64_t time;
    uid_t uid;
    pid_t pid;
    char *command;
    char *under; /* the run's command, or NULL */
    char *run;   /* the run's ID, or NULL */
} wg_writer;

typedef enum __attribute__((packed)) wg_review_state {
    WG_UNSETTLED,
    WG_PENDING,  /* waits for a person */
    WG_UNLISTED, /* private, or a folder that waits for what is in it, or published in other words */
} wg_review_state;

/* Why a held file may not be what its writer meant. Such a file is never published unasked, and neither is a
 * later version, which may have been made from it. */
typedef enum __attribute__((packed)) wg_flaw {
    WG_NO_FLAW,
    WG_INTERRUPTED,  /* the store was not closed in order after it was written */
    WG_WRITE_FAILED, /* a change to it ended in an error */
    WG_DAMAGED,      /* it no longer has its checksum */
} wg_flaw;

/* The host's file as it was when a change began. */
typedef struct wg_base {
    wg_packed_digest state; /* unset if there was nothing */
    wg_blob text;           /* for git config, its text */
} wg_base;

typedef struct wg_traits {
    bool published : 1; /* the host has all of it that it ever will, so the host's next change replaces it */
    bool request : 1;   /* proposed by `wgctl request`, and not in the agent's view */
    bool approved : 1;  /* an approval began; whoever opens the store finishes it. A new version ends that */
    bool tentative : 1; /* written in deny mode: goes unless it proves inert */
    bool granted : 1;   /* last written under a grant */
    bool conflict : 1;  /* of git config: the host changed a held key too */
} wg_traits;

/* A version of an entry, to be stored. It owns its writer's strings. */
typedef struct wg_draft {
    wg_blob blob; /* 0 if the path is gone */
    uint64_t ino; /* the number that the agent sees, or 0 for the blob's own */
    wg_base base;
    wg_writer writer;
    mode_t type; /* of the blob */
    wg_traits is;
    wg_flaw flaw;
    uint64_t checksum; /* of the blob's state when the store was closed in order, or 0 */
} wg_draft;

/* A draft as the overlay keeps it, in less room. */
typedef struct wg_entry {
    const char *path;
    wg_blob blob;
    uint64_t ino;
    wg_base *base; /* NULL for an empty one */
    const wg_writer *writer;
    uint64_t checksum;
    uint16_t type;
    wg_traits is;
    _Atomic wg_flaw flaw;

    /* Not stored. */
    atomic_bool durable;         /* someone was told that it is on the disk, so it must not just vanish */
    atomic_bool is_synced;       /* its present content is on the disk */
    atomic_bool is_overlay_only; /* a folder where the host is known to have nothing */
    bool was_packed : 1;         /* a ref that waits, and that `git pack-refs` is about to delete */
    bool was_emptied : 1;        /* in place, by a writer that may yet fill it */
    bool lacks_default_acl : 1;  /* a folder whose blob is known to have none */
    bool is_undecided : 1;       /* an error kept it from being settled */
    bool announced : 1;          /* logged as held */
    wg_review_state review_state : 2;
} wg_entry;

wg_draft wg_draft_of(const wg_entry *entry);
/* Makes an entry's blob the draft's, with all that is known of it. */
void wg_draft_take_blob(wg_draft *draft, const wg_entry *entry);
void wg_draft_clear(wg_draft *draft);
/* Its writer, good until the entry changes. */
wg_actor wg_entry_actor(const wg_entry *entry);
wg_base wg_entry_base(const wg_entry *entry);
/* Whether the host had anything at the path when the change began, its state, and whether it was just this.
 */
bool wg_entry_has_base(const wg_entry *entry);
wg_digest wg_entry_base_state(const wg_entry *entry);
bool wg_entry_began_from(const wg_entry *entry, const wg_digest *state);

typedef struct wg_blobs {
    wg_blob *each;
    size_t count;
} wg_blobs;

void wg_blobs_clear(wg_blobs *blobs);

typedef struct wg_store {
    char *folder;
    int dir, blobs, lock;
    wg_map overlay;                       /* path -> wg_entry */
    wg_map marks;                         /* name -> string */
    wg_map digests;                       /* the name of a blob -> what is remembered of its state */
    struct wg_shared_writer *writers[64]; /* recent ones, for new entries to share */
    wg_entry *_Atomic *found;             /* recent ones, by a hash of their paths */
    _Atomic wg_blob last_blob;
    uint64_t revision;            /* grows with each change to the overlay or to a blob */
    wg_blobs *unused;             /* if set, gets the blobs that a commit would delete */
    bool is_sealed;               /* the journal ends in an empty record */
    atomic_bool has_synced_names; /* those that lead to the journal and the blobs */
    struct wg_journal *journal;
    struct wg_preallocated *preallocated;
} wg_store;

/* Reading the overlay. Each node's value is a wg_entry. */
wg_entry *wg_overlay_get(const wg_store *store, const char *path);

static inline bool wg_overlay_has(const wg_store *store, const char *path) {
    return wg_overlay_get(store, path) != NULL;
}

static inline size_t wg_overlay_count(const wg_store *store) {
    return store->overlay.count;
}

#define WG_OVERLAY_EACH(node, store) WG_MAP_EACH(node, &(store)->overlay)
#define WG_OVERLAY_EACH_WITHIN(node, store, folder) WG_MAP_EACH_WITHIN(node, &(store)->overlay, folder)

/* Takes the store in `folder`, making it if need be. Returns -EBUSY if another process has it open. */
WG_MUST_USE int wg_store_open(const char *folder, const char *workspace, wg_store **out, wg_error *error);
/* Reads what is in it, and recovers from a crash. Until then only `dir` may be used. */
WG_MUST_USE int wg_store_load(wg_store *store, wg_error *error);
void wg_store_free(wg_store *store);
WG_DEFINE_AUTOPTR(wg_store)
/* Makes all that was committed durable, but for the content of blobs. */
WG_MUST_USE int wg_store_sync(wg_store *store);
/* Makes the blobs of a map of entries durable. It needs no lock, as long as those entries stay. */
WG_MUST_USE int wg_store_sync_blobs(wg_store *store, const wg_map *entries);
/* Closes the store in order: makes everything durable, and records each file's checksum. Without this, the
 * next load finds the files that were written meanwhile WG_INTERRUPTED. */
WG_MUST_USE int wg_store_seal(wg_store *store);
/* Rewrites the journal if most of it is outdated, or if a write to it has failed. */
void wg_store_tidy(wg_store *store);
/* For an idle moment: makes the next empty blob ahead, if many are being wanted. It needs no lock. */
void wg_store_preallocate(wg_store *store);

/* Changes that take effect together or not at all. A batch starts as {0}. */
typedef struct wg_batch {
    wg_buf line;
    size_t count;
    bool grows;
} wg_batch;

/* The entry's review state becomes WG_UNSETTLED. */
void wg_batch_put(wg_batch *batch, const char *path, const wg_draft *draft);
void wg_batch_drop(wg_batch *batch, const char *path);
/* A NULL value removes the mark. */
void wg_batch_mark(wg_batch *batch, const char *name, const char *value);
void wg_batch_clear(wg_batch *batch);
/* Applies and empties the batch, and deletes the blobs that it leaves unused. An entry that it does not drop
 * keeps its address. On a full disk a batch that only drops still has room. */
WG_MUST_USE int wg_store_commit(wg_store *store, wg_batch *batch);

/* The record that begins an approval. It may be of very many entries, so it is put together as text, which
 * needs no lock, and entering it takes only a moment. It starts as {0}. */
typedef struct wg_approval {
    wg_buf line;
    struct wg_approved {
        wg_entry *entry;
        wg_base base;
    } * each;
    size_t count;
} wg_approval;

/* `base` is the state of the host's that the entry may replace. */
void wg_approval_add(wg_approval *approval, wg_entry *entry, const wg_packed_digest *base);
void wg_approval_clear(wg_approval *approval);
WG_MUST_USE int wg_store_approve(wg_store *store, wg_approval *approval);

/* One-step batches. */
WG_MUST_USE int wg_store_put(wg_store *store, const char *path, const wg_draft *draft);
WG_MUST_USE int wg_store_drop(wg_store *store, const char *path);
WG_MUST_USE int wg_store_mark(wg_store *store, const char *name, const char *value);
/* For a mark without which the guard is only stricter. A failure is warned of. */
void wg_store_note(wg_store *store, const char *name, const char *value);

typedef struct wg_blob_name {
    char text[20];
} wg_blob_name;

wg_blob_name wg_blob_name_of(wg_blob blob);
/* Yields a fresh number; the caller makes something of that name in store->blobs. */
wg_blob wg_blob_next(wg_store *store);
/* An O_PATH descriptor. */
WG_MUST_USE int wg_blob_open(const wg_store *store, wg_blob blob);
WG_MUST_USE int wg_blob_stat(const wg_store *store, wg_blob blob, struct stat *st);
/* Whether the blob is a file that differs in nothing from a copy of it: one name, no extended attribute. */
bool wg_blob_equals_its_copy(const wg_store *store, wg_blob blob);
void wg_blob_delete(const wg_store *store, wg_blob blob);

/* What a file, of any type, is made from. */
typedef struct wg_content {
    struct stat st; /* the type, mode, owner and times */
    int fd;         /* holds the bytes or the symlink's target, unless there is `text`; may be O_PATH */
    const wg_buf *text;
} wg_content;

/* What an entry's blob holds. Close content->fd afterwards. */
WG_MUST_USE int wg_entry_content(const wg_store *store, const wg_entry *entry, wg_content *content);
/* Makes `name` in `dir`, which must not exist, and leaves nothing behind on failure. */
WG_MUST_USE int wg_content_make(const wg_content *content, int dir, const char *name, bool durable);
/* The attributes in which Linux keeps POSIX ACLs. */
#define WG_ACCESS_ACL "system.posix_acl_access"
#define WG_DEFAULT_ACL "system.posix_acl_default"
/* Gives `to` the ACL that `from` has, if it has one, and returns whether it did. */
bool wg_copy_acl(int from, const char *from_kind, int to, const char *to_kind);
WG_MUST_USE int wg_blob_make(wg_store *store, const wg_content *content, wg_blob *blob);
/* The same for an empty file with the mode, owner and times of `st`. Returns a read-write descriptor. */
WG_MUST_USE int wg_blob_make_empty(wg_store *store, const struct stat *st, wg_blob *blob);
/* Gives a blob an inode of its own, if it is still linked to the host's file that it was taken from. */
WG_MUST_USE int wg_blob_unshare(wg_store *store, wg_blob blob);
/* A digest of the type, the permissions and the bytes behind `fd`; "" if `fd` is -ENOENT. Any other negative
 * `fd` is returned. */
WG_MUST_USE int wg_state_digest(int fd, wg_digest *digest);
wg_digest wg_state_of(mode_t mode, const wg_digest *content);
/* A digest of the bytes or the symlink's target alone. */
WG_MUST_USE int wg_content_digest(int fd, wg_digest *digest);

/* The blob's state, as wg_state_digest(). That of a large one is remembered until wg_blob_changing(). */
WG_MUST_USE int wg_blob_digest(wg_store *store, wg_blob blob, wg_digest *digest);
void wg_blob_changing(wg_store *store, wg_blob blob);
/* The same for an entry's blob. If that does not match the entry's checksum, the entry becomes WG_DAMAGED. */
WG_MUST_USE int wg_entry_digest(wg_store *store, wg_entry *entry, wg_digest *digest);
/* Whether the entry is what has this state; "" stands for nothing. */
bool wg_entry_equals(wg_store *store, const wg_entry *entry, const wg_digest *state);

/* Hashing blobs ahead of time, in three steps, of which the second needs no lock and uses several processors.
 * The third remembers each state, however small the blob is, unless that has changed since the first. A blob
 * whose state is remembered is read again only if its ctime has moved. It starts as {0}. */
typedef struct wg_hashing {
    struct wg_hashed *each;
    size_t count;
} wg_hashing;

#define WG_HASHED_AT_ONCE 1024

void wg_hashing_add(wg_store *store, wg_hashing *job, wg_blob blob);
void wg_hashing_run(const wg_store *store, wg_hashing *job);
/* Empties the job. */
void wg_hashing_end(wg_store *store, wg_hashing *job);
void wg_store_forget_small_digests(wg_store *store);
