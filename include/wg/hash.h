/* SHA-256, as lower-case hex. */
#pragma once

#include <nettle/sha2.h>

#include "wg/base.h"

typedef struct wg_digest {
    char hex[2 * SHA256_DIGEST_SIZE + 1];
} wg_digest;

/* A digest in half the room, for keeping many. Zeroes stand for "". */
typedef struct wg_packed_digest {
    uint8_t bytes[SHA256_DIGEST_SIZE];
} wg_packed_digest;

/* What is no digest becomes "". */
wg_packed_digest wg_digest_pack(const char *hex);
wg_digest wg_digest_unpack(const wg_packed_digest *packed);
bool wg_digest_is_set(const wg_packed_digest *packed);

typedef struct wg_hash {
    struct sha256_ctx state;
} wg_hash;

void wg_hash_begin(wg_hash *hash);
void wg_hash_add(wg_hash *hash, const void *data, size_t len);
/* Adds a string with its NUL, so that neighbours cannot run into one another. */
void wg_hash_add_field(wg_hash *hash, const char *text);
wg_digest wg_hash_end(wg_hash *hash);

wg_digest wg_hash_bytes(const void *data, size_t len);
int wg_hash_file(int fd, wg_digest *digest);
