/* The states of blobs, which are remembered until the blob changes. */
#include "parts.h"
#include "wg/spread.h"

/* A smaller blob is hashed again at each review, which costs less than remembering very many would. */
#define LARGE_BLOB ((off_t)(64 * WG_KIB))

typedef struct remembered {
    wg_packed_digest state; /* unset while it is being worked out */
    int64_t ctime;          /* in nanoseconds, from before it was read */
    bool is_large;
} remembered;

struct wg_hashed {
    wg_blob blob;
    remembered before, result;
};

static int64_t ctime_of(const struct stat *st) {
    return (int64_t)((uint64_t)st->st_ctim.tv_sec * 1000000000 + (uint64_t)st->st_ctim.tv_nsec);
}

static int read_state(const wg_store *store, wg_blob blob, remembered *out) {
    struct stat st;
    wg_digest content;
    *out = (remembered){0};
    wg_autoclose int fd = wg_blob_open_file(store, blob, &st);
    int r = fd >= 0                                ? wg_hash_file(fd, &content)
            : (fd = wg_blob_open(store, blob)) < 0 ? fd
            : fstat(fd, &st) < 0                   ? wg_errno()
                                                   : wg_content_digest(fd, &content);
    if (r == 0)
        *out = (remembered){wg_digest_pack(wg_state_of(st.st_mode, &content).hex), ctime_of(&st),
                            st.st_size >= LARGE_BLOB};
    return r;
}

static remembered *make_room(wg_store *store, wg_blob blob) {
    return wg_map_emplace(&store->digests, wg_blob_name_of(blob).text, sizeof(remembered))->value;
}

void wg_hashing_add(wg_store *store, wg_hashing *job, wg_blob blob) {
    const remembered *known = make_room(store, blob);
    *WG_APPEND(job->each, job->count) = (struct wg_hashed){blob, *known, *known};
}

typedef struct running {
    const wg_store *store;
    wg_hashing *job;
} running;

/* After an error the state stays unset, and whoever needs it meets the error again. */
static void hash_one(void *data, size_t number) {
    const running *r = data;
    struct wg_hashed *one = &r->job->each[number];
    struct stat st;
    if (!wg_digest_is_set(&one->result.state) || wg_blob_stat(r->store, one->blob, &st) < 0 ||
        ctime_of(&st) != one->result.ctime)
        read_state(r->store, one->blob, &one->result);
}

void wg_hashing_run(const wg_store *store, wg_hashing *job) {
    wg_spread(job->count, hash_one, &(running){store, job});
}

void wg_hashing_end(wg_store *store, wg_hashing *job) {
    for (size_t i = 0; i < job->count; i++) {
        remembered *known = wg_map_get(&store->digests, wg_blob_name_of(job->each[i].blob).text);
        if (known && known->ctime == job->each[i].before.ctime) /* or else it is of a later version */
            *known = job->each[i].result;
    }
    free(job->each);
    *job = (wg_hashing){0};
}

int wg_blob_digest(wg_store *store, wg_blob blob, wg_digest *digest) {
    const remembered *known = wg_map_get(&store->digests, wg_blob_name_of(blob).text);
    remembered now = known ? *known : (remembered){0};
    int r = 0;
    if (blob && !wg_digest_is_set(&now.state) && (r = read_state(store, blob, &now)) == 0 && now.is_large)
        *make_room(store, blob) = now;
    *digest = wg_digest_unpack(&now.state);
    return r;
}

uint64_t wg_checksum_of(const wg_digest *state) {
    wg_packed_digest packed = wg_digest_pack(state->hex);
    uint64_t checksum = 1; /* 0 stands for none */
    for (size_t i = 0; i < 6; i++)
        checksum = checksum << 8 | packed.bytes[i];
    return checksum;
}

int wg_entry_digest(wg_store *store, wg_entry *entry, wg_digest *digest) {
    int r = wg_blob_digest(store, entry->blob, digest);
    if (r == 0 && entry->checksum && entry->checksum != wg_checksum_of(digest))
        entry->flaw = WG_DAMAGED;
    return r;
}

bool wg_entry_equals(wg_store *store, const wg_entry *entry, const wg_digest *state) {
    wg_digest own;
    if (!entry->blob || !*state->hex)
        return !entry->blob && !*state->hex;
    return wg_blob_digest(store, entry->blob, &own) == 0 && wg_streq(own.hex, state->hex);
}

void wg_blob_changing(wg_store *store, wg_blob blob) {
    wg_map_remove(&store->digests, wg_blob_name_of(blob).text);
}

void wg_store_forget_small_digests(wg_store *store) {
    wg_auto(wg_map) all = store->digests;
    store->digests = (wg_map){0};
    WG_MAP_EACH(node, &all) {
        const remembered *known = node->value;
        if (known->is_large)
            *(remembered *)wg_map_emplace(&store->digests, node->key, sizeof *known)->value = *known;
    }
}
