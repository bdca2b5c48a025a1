/* What the host answers for a running sandbox: the proxy, published ports and `wgctl status`.
 *
 * Each connection gets a thread. One that waits for a name server cannot be stopped, so the state here is the
 * process's own and is never freed. */
#pragma once

#include <poll.h>

#include "plan.h"

#define SERVICES_MAX_LISTENERS (2 + 2 * PLAN_MAX_PORTS)

typedef enum service_kind {
    SERVICE_STATUS,
    SERVICE_PROXY,
    SERVICE_PUBLISHED,
} service_kind;

/* Opens the published ports. `client` is used, from any thread, until services_stop(). */
int services_start(const run_plan *plan, wg_client *client, wg_error *error);
/* These take the descriptor over. `port` is where a published port leads. */
void services_listen(service_kind kind, int listener, int port);
void services_set_socket_channel(int channel);

/* Fills in what to wait for and returns the count; services_accept() takes the same array after poll(). */
size_t services_waits(struct pollfd *waits);
void services_accept(const struct pollfd *waits);
/* Adds what would have allowed each refused connection. Returns whether every thread has finished. */
bool services_stop(wg_strv *refused);

/* For the proxy. */
void proxy_serve(int client, int cancel);
/* The rules of this run, and those remembered for the workspace at this moment. */
void services_rules(host_rules *rules);
/* `wanted` is the rule that would have allowed a refused connection, or NULL. */
void services_record(const host_target *target, const char *verdict, const char *detail, const char *wanted);
/* A connection to a port on the sandbox's own loopback. */
int services_connect_inside(int port);
