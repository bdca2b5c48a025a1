/* What all connections of one running sandbox share: its rules, its daemon, and the way into its network.
 * Any thread may call these. */
#pragma once

#include "keys.h"
#include "parser.h"
#include "ports.h"
#include "terms.h"
#include "wg/audit.h"
#include "wg/client.h"

typedef struct broker_session broker_session;

/* With `hosts_locked`, remembered hosts do not count. Takes the terms over. */
broker_session *session_new(const char *root, const wg_strv *hosts, bool hosts_locked, broker_terms *terms);
/* Before the command starts. `client` is borrowed until session_end(). */
void session_begin(broker_session *session, wg_client *client, const char *run);
const broker_terms *session_terms(const broker_session *session);
/* Names the channel over which the sandbox's first process hands out sockets. */
void session_set_socket_channel(broker_session *session, int channel);
/* Lets go of the client, and adds what would have allowed each refused connection. */
void session_end(broker_session *session, wg_strv *refused);
void session_free(broker_session *session);

/* Has no host until it is started, which must be before the first connection. */
key_service *session_keys(broker_session *session);
parser *session_parser(broker_session *session);
/* The rules of this run, and those remembered for the workspace at this moment. */
void session_rules(const broker_session *session, host_rules *rules);
int session_call_daemon(broker_session *session, json_object *request, json_object **reply, wg_error *error);
/* The daemon fills in who did it. */
void session_log(broker_session *session, const wg_event *event);
/* Logs a decision. `wanted` is the rule that would have allowed a refused connection, or NULL. */
void session_record(broker_session *session, const host_target *target, const char *decision,
                    const char *detail, const char *wanted);
/* A new socket in the sandbox's network, or -1. */
int session_socket_inside(broker_session *session, int family);
/* A connection to a port on the sandbox's own loopback. */
int session_connect_inside(broker_session *session, int port);
