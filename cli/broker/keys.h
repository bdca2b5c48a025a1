/* A run's keys, from the side of `wgctl run`: their stand-ins, and starting wg-keys, which swaps them. */
#pragma once

#include "hosts.h"

#define KEY_SALT_BYTES 32
/* A shorter one would turn up in replies by chance, and its stand-in in requests. */
#define KEY_LEAST_BYTES 8
#define KEY_MOST_BYTES (16 * WG_KIB)

typedef struct broker_key {
    char *name;
    host_target host;
    char *stand_in, *secret;
    char *parameter, *field; /* unless NULL, the stand-in moves from this part of a query to this header */
} broker_key;

typedef struct broker_keys {
    broker_key *items;
    size_t count;
    char *trusted_file, *trusted_folder; /* of certificates; NULL for libcurl's own */
} broker_keys;

void broker_keys_clear(broker_keys *keys);
/* Why the secret cannot be swapped, or NULL. */
const char *keys_check_secret(const char *secret);
/* A text as long as the secret, with the longest of `prefixes` that it has, its punctuation and its kinds of
 * character. It is the same for the same salt, and tells nothing more to one who lacks the salt. */
char *keys_stand_in(const char *secret, const wg_strv *prefixes, const uint8_t salt[KEY_SALT_BYTES]);

/* A running wg-keys. It ends when its channel closes. */
typedef struct key_service {
    int channel;
    host_target *hosts;
    size_t host_count;
} key_service;

/* Sets `authority` to the certificate of the run's CA. */
int key_service_start(const broker_keys *keys, key_service *out, wg_buf *authority, wg_error *error);
/* The number of a key's host, or -1. */
int key_service_host(const key_service *service, const host_target *target);
void key_service_clear(key_service *service);
