/* The parser: a process that takes the agent's bytes apart for `wgctl run`. It is freshly executed with no
 * environment, and can only read and write its socket. What comes back is a list of words, which is no more
 * trusted than the agent. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "http.h"
#include "signable.h"

/* It is started when it is first needed, and again after a failure. */
typedef struct parser {
    pthread_mutex_t lock;
    pid_t process;
    int socket;
} parser;

#define PARSER_NEW ((parser){PTHREAD_MUTEX_INITIALIZER, 0, -1})
void parser_clear(parser *self);

typedef struct agent_update {
    const char *ref, *id;
    bool force;
} agent_update;

/* Any message on the sandbox's socket. A text that it lacks is "". */
typedef struct agent_message {
    wg_strv words; /* owns the texts */
    const char *op, *remote, *url, *oid, *text;
    int64_t size;
    bool is_dry_run;
    agent_update *updates;
    size_t update_count;
} agent_message;

void agent_message_clear(agent_message *message);
int parser_message(parser *self, const wg_buf *line, agent_message *out, wg_error *error);
/* As http_request_parse(). */
int parser_http_request(parser *self, const wg_buf *received, http_request *out, wg_error *error);
/* As signable_kind(). A signature rests on this answer, so it comes from a process that has seen nothing
 * else.
 */
const char *parser_signable_kind(const char *text, const signer *user, wg_error *error);
