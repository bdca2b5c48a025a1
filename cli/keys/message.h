/* What `wgctl run` and the two processes of wg-keys say to one another, over SOCK_SEQPACKET.
 * docs/internals/keys.md has the order of the messages. */
#pragma once

#include "wg/buf.h"

#define MESSAGE_LIMIT (64 * WG_KIB)

typedef enum message_kind {
    MESSAGE_HOST = 1,    /* words: its name, and that with any port but 443, as in a URL */
    MESSAGE_TRUST,       /* words: a file and a folder of certificates, each of which may be empty */
    MESSAGE_CERTIFICATE, /* the CA's, as PEM */
    MESSAGE_KEY, /* words: its name, its host's number, the stand-in, the secret; perhaps a parameter and its
                    field */
    MESSAGE_READY,
    MESSAGE_CONNECTION, /* the host's number, with a new channel for the messages below */
    MESSAGE_CLIENT,     /* with the agent's socket */
    MESSAGE_SERVER,     /* asks for a socket to the host, and brings it */
    MESSAGE_RECORD,     /* a sentence for the log */
    MESSAGE_HEAD,       /* words: a method and a target, or else a status; the body's length; each field */
    MESSAGE_DATA,
    MESSAGE_END,
    MESSAGE_FAILURE, /* with the reason, if there is one */
} message_kind;

/* `fd` is -1 for none. */
int message_send(int channel, message_kind kind, const void *data, size_t len, int fd);
int message_send_text(int channel, message_kind kind, const char *text);
int message_send_words(int channel, message_kind kind, const wg_strv *words);
/* Sends any amount as MESSAGE_DATA. */
int message_send_data(int channel, const char *data, size_t len);
/* Returns the kind, or -ECONNRESET once the other end has gone. Without `fd`, a descriptor is dropped. */
int message_receive(int channel, wg_buf *content, int *fd);
/* Each word ends with a NUL. */
void message_words(const wg_buf *content, wg_strv *words);

/* Hands a client over `control`, and returns our end of the connection's own channel. */
int message_hand_over(int control, size_t host, int client);
/* Calls `serve` in a thread for each connection that is handed over, until `control` closes. It takes
 * `client` over. */
typedef void (*message_serve_fn)(const void *data, size_t host, int channel, int client);
void message_serve_each(int control, size_t host_count, message_serve_fn serve, const void *data);
