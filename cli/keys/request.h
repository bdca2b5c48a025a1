/* The head of a request as the holder takes it from the front, which it does not trust. */
#pragma once

#include "swap.h"

#define BODY_NONE (-2)
#define BODY_UNKNOWN (-1)

/* What concerns one connection, or how a body is framed on it, and so is never passed on. */
#define HOP_FIELDS                                                                                           \
    "connection keep-alive proxy-connection proxy-authorization proxy-authenticate te trailer "              \
    "transfer-encoding content-length upgrade http2-settings"

typedef struct held_key {
    char *name;
    size_t host;
    swap_list out;             /* its stand-in for its secret */
    char *in_query, *as_field; /* "key=STAND-IN" and the header that takes its place, or NULL */
} held_key;

typedef struct key_request {
    char *method, *target;
    int64_t length;  /* of the body, or BODY_NONE or BODY_UNKNOWN */
    wg_strv fields;  /* "Name: value", with secrets */
    wg_strv used;    /* the names of those keys */
    swap_list back;  /* what the reply needs beyond the keys themselves */
    bool compressed; /* the agent would take a compressed reply */
} key_request;

void key_request_clear(key_request *request);
/* Checks a MESSAGE_HEAD, and swaps in those of the keys that are for `host`. */
int key_request_parse(const wg_buf *head, const held_key *keys, size_t key_count, size_t host,
                      key_request *out, wg_error *error);
/* The name of a field in lower case, or NULL if the line is not "Name: value". *value points into the line.
 */
char *key_field_split(const char *line, const char **value);
