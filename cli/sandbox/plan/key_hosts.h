/* Where an agent sends a key: to the host that its preset names, or to a base URL that the user set. A
 * workspace's settings never count, as they would let a repository choose who gets the key. */
#pragma once

#include "plan.h"

#define HTTPS_PORT 443

typedef struct key_hosts {
    host_target *items;
    size_t count;
} key_hosts;

void key_hosts_clear(key_hosts *hosts);
/* A preset's host may have a variable in it, as in ${REGION}-api.example.com. Returns NULL if that is unset.
 */
char *key_hosts_fill_in(const char *host);
/* Fails unless the URL is https://. */
int key_hosts_of_url(const char *url, host_target *out);
/* Returns -ENOENT if these presets give the variable no host, and -EINVAL if it may go where it cannot be
 * swapped. */
int key_hosts_find(const run_plan *plan, const wg_strv *presets, const char *name, key_hosts *hosts,
                   wg_error *error);
