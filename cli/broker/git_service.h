/* What the host does for the sandbox's git. docs/internals/broker.md lists the requests. */
#pragma once

#include "host_git.h"
#include "session.h"

/* One connection's work. */
typedef struct git_request {
    broker_session *session;
    const broker_terms *terms;
    int client;
    const agent_message *asked;
    const broker_remote *remote; /* that it names, if it is for one */
    wg_error error;
} git_request;

/* Returns false, having done nothing, if the request is not one of git's. Otherwise the connection is spent.
 */
bool git_service_serve(broker_session *session, int client, const agent_message *asked);

/* Sends `reply`, or NULL for an empty one, and waits for the client's next message. `next` may be NULL. */
int git_service_exchange(git_request *request, json_object *reply, agent_message *next);
void git_service_log(const git_request *request, const char *kind, const char *target, const char *outcome,
                     const char *detail);
