#include "wg/hash.h"

#include <nettle/base16.h>
#include <nettle/version.h>
#include <unistd.h>

/* One more than the value of each digit. */
static const uint8_t digits[256] = {
    ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16,
};

wg_packed_digest wg_digest_pack(const char *hex) {
    wg_packed_digest packed = {0};
    for (size_t i = 0; i < 2 * sizeof packed.bytes; i++) {
        uint8_t digit = digits[(uint8_t)hex[i]];
        if (!digit)
            return (wg_packed_digest){0};
        packed.bytes[i / 2] = (uint8_t)(packed.bytes[i / 2] << 4 | (digit - 1));
    }
    return packed;
}

bool wg_digest_is_set(const wg_packed_digest *packed) {
    return memcmp(packed, &(wg_packed_digest){0}, sizeof *packed) != 0;
}

wg_digest wg_digest_unpack(const wg_packed_digest *packed) {
    wg_digest digest = {0};
    if (wg_digest_is_set(packed))
        base16_encode_update(digest.hex, sizeof packed->bytes, packed->bytes);
    return digest;
}

void wg_hash_begin(wg_hash *hash) {
    sha256_init(&hash->state);
}

void wg_hash_add(wg_hash *hash, const void *data, size_t len) {
    if (len > 0)
        sha256_update(&hash->state, len, data);
}

void wg_hash_add_field(wg_hash *hash, const char *text) {
    wg_hash_add(hash, text, strlen(text) + 1);
}

wg_digest wg_hash_end(wg_hash *hash) {
    uint8_t raw[SHA256_DIGEST_SIZE];
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&hash->state, raw);
#else
    sha256_digest(&hash->state, sizeof raw, raw);
#endif
    wg_digest digest = {0};
    base16_encode_update(digest.hex, sizeof raw, raw);
    return digest;
}

wg_digest wg_hash_bytes(const void *data, size_t len) {
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add(&hash, data, len);
    return wg_hash_end(&hash);
}

int wg_hash_file(int fd, wg_digest *digest) {
    wg_hash hash;
    wg_hash_begin(&hash);
    char block[32 * WG_KIB];
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, block, sizeof block, at)) > 0; at += got)
        wg_hash_add(&hash, block, (size_t)got);
    if (got < 0)
        return wg_errno();
    *digest = wg_hash_end(&hash);
    return 0;
}
