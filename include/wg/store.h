/* The store: held changes and remembered facts, safe across a crash. docs/store.md has the format.
 *
 * The *overlay* is one sorted map from path to what the agent sees there instead of the host's state. What
 * it sees is a *blob*: a real file, symlink, folder, FIFO or socket in the store, so that the kernel keeps
 * its mode and times as on any disk. *Marks* are small facts by name. The store does no locking of threads.
 */
#pragma once

#include "wg/hash.h"
#include "wg/io.h"
#include "wg/json.h"
#include "wg/map.h"

#define WG_STORE_FORMAT 1

typedef uint64_t wg_blob; /* never reused while the store is open; 0 is none */

typedef struct wg_writer {
    int64_t time;
    uid_t uid;
    pid_t pid;
    char *command;
    char *under; /* the run's command, or NULL */
} wg_writer;

typedef enum wg_standing {
    WG_UNSETTLED,
    WG_PENDING, /* waits for a person */
    WG_QUIET,   /* private, or a folder that waits for what is in it, or published in other words */
} wg_standing;

/* There may be very many, so the fields are in the order that leaves no gaps. */
typedef struct wg_entry {
    const char *path;
    wg_blob blob;          /* 0 if the path is gone */
    uint64_t ino;          /* the number that the agent sees, or 0 for the blob's own */
    wg_packed_digest base; /* of the host's state that this began from; unset if there was nothing */
    wg_blob base_text;     /* for git config, the host's text then */
    wg_writer writer;
    mode_t type;    /* of the blob */
    bool published; /* the host has all of it that it ever will, so the host's next change replaces it */
    bool request;   /* proposed by `wgctl request`, and not in the agent's view */
    bool approved;  /* an approval began; whoever opens the store finishes it. Any new version ends that */
    bool tentative; /* written in deny mode: goes unless it proves inert */
    bool granted;   /* last written under a grant */
    bool conflict;  /* of git config: the host changed a held key too */

    /* Not stored. */
    bool durable;   /* someone was told that it is on the disk */
    bool announced; /* logged as held */
    wg_standing standing;
    const char *run;         /* the writer's, while the recorder knows it */
    wg_packed_digest digest; /* of the blob; unset until it is needed */
} wg_entry;

/* Whether the host had anything at the path when the change began, and whether it had just this. */
bool wg_entry_has_base(const wg_entry *entry);
bool wg_entry_began_from(const wg_entry *entry, const wg_digest *state);

typedef struct wg_blobs {
    wg_blob *each;
    size_t count;
} wg_blobs;

typedef struct wg_store {
    int dir, blobs, lock;
    wg_map overlay; /* path -> wg_entry */
    wg_map marks;   /* name -> string */
    wg_map texts;   /* the writers' commands, which entries share -> how often each is used */
    wg_blob last_blob;
    uint64_t revision; /* grows with each change to the overlay or to a blob */
    wg_blobs *unused;  /* if set, gets the blobs that a commit would delete */
    struct wg_journal *journal;
} wg_store;

/* Opens the store in `folder`, making it if need be. Returns -EBUSY if another process has it open. */
int wg_store_open(const char *folder, const char *workspace, wg_store **out, wg_error *error);
void wg_store_free(wg_store *store);
WG_DEFINE_AUTOPTR(wg_store)
/* Makes all that was committed durable, but for the content of blobs. */
int wg_store_sync(wg_store *store);
/* Rewrites the journal if most of it is outdated. */
void wg_store_tidy(wg_store *store);

/* Changes that take effect together or not at all. A batch starts as {0}. */
typedef struct wg_batch {
    json_object *record;
    bool grows;
} wg_batch;

/* Copies what is stored of `entry`. The standing of the stored one becomes WG_UNSETTLED. */
void wg_batch_put(wg_batch *batch, const char *path, const wg_entry *entry);
void wg_batch_drop(wg_batch *batch, const char *path);
/* A NULL value removes the mark. */
void wg_batch_mark(wg_batch *batch, const char *name, const char *value);
void wg_batch_clear(wg_batch *batch);
/* Applies and empties the batch, and deletes the blobs that it leaves unused. An entry that stays at its path
 * keeps its address. On a full disk a batch that only drops still has room. */
int wg_store_commit(wg_store *store, wg_batch *batch);

/* The record that begins an approval. It may be of very many entries, so it is put together as text, which
 * needs no lock, and entering it takes only a moment. It starts as {0}. */
typedef struct wg_approval {
    wg_buf line;
    struct wg_approved {
        wg_entry *entry;
        wg_packed_digest base;
    } * each;
    size_t count;
} wg_approval;

/* `base` is the state of the host's that the entry may replace. */
void wg_approval_add(wg_approval *approval, wg_entry *entry, const wg_packed_digest *base);
void wg_approval_clear(wg_approval *approval);
int wg_store_approve(wg_store *store, wg_approval *approval);

/* One-step batches. */
int wg_store_put(wg_store *store, const char *path, const wg_entry *entry);
int wg_store_drop(wg_store *store, const char *path);
int wg_store_mark(wg_store *store, const char *name, const char *value);

typedef struct wg_blob_name {
    char text[20];
} wg_blob_name;

wg_blob_name wg_blob_name_of(wg_blob blob);
/* Yields a fresh number; the caller makes something of that name in store->blobs. */
wg_blob wg_blob_next(wg_store *store);
/* An O_PATH descriptor. */
int wg_blob_open(const wg_store *store, wg_blob blob);
void wg_blob_delete(const wg_store *store, wg_blob blob);

/* What a file, of any type, is made from. */
typedef struct wg_content {
    struct stat st; /* the type, mode, owner and times */
    int fd;         /* holds the bytes or the symlink's target, unless there is `text`; may be O_PATH */
    const wg_buf *text;
} wg_content;

/* Makes `name` in `dir`, which must not exist, and leaves nothing behind on failure. */
int wg_content_make(const wg_content *content, int dir, const char *name, bool durable);
/* The attributes in which Linux keeps POSIX ACLs. */
#define WG_ACCESS_ACL "system.posix_acl_access"
#define WG_DEFAULT_ACL "system.posix_acl_default"
/* Gives `to` the ACL that `from` has, if it has one, and returns whether it did. */
bool wg_copy_acl(int from, const char *from_kind, int to, const char *to_kind);
int wg_blob_make(wg_store *store, const wg_content *content, wg_blob *blob);
/* A digest of the type, the permissions and the bytes behind `fd`; "" if `fd` is negative. */
int wg_state_digest(int fd, wg_digest *digest);
wg_digest wg_state_of(mode_t mode, const wg_digest *content);
/* A digest of the bytes or the symlink's target alone. */
int wg_content_digest(int fd, wg_digest *digest);
