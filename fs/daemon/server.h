/* The control socket: its connections, and who each caller is. */
#pragma once

#include "state.h"

typedef struct server server;
int server_open(daemon_state *daemon, server **out, wg_error *error);
int server_socket(const server *s);
/* Takes a waiting connection, and serves it on a thread of its own. */
void server_accept(server *s);
/* Takes no more requests, and waits for those in hand. */
void server_stop(server *s);
/* Closes the connections, which tells whoever waits that the daemon is done. They hear first if `closing`,
 * the result of closing the store, is a failure. */
void server_free(server *s, int closing);
