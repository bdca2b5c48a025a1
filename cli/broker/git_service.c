#include "git_service.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent_urls.h"
#include "fetch.h"
#include "lfs.h"
#include "push.h"
#include "sign.h"
#include "stream.h"

#define MESSAGE_LIMIT (2 * WG_MIB)
#define MOST_AT_ONCE 32

static const struct service {
    const char *op, *kind;
    int (*serve)(git_request *request);
} services[] = {
    {"fetch", "fetch", fetch_serve}, {"lfs-download", "fetch", lfs_serve_download},
    {"push", "push", push_serve},    {"lfs-upload", "push", lfs_serve_upload},
    {"sign", "sign", sign_serve},    {"fetch-packs", "fetch", fetch_serve},
};

int git_service_exchange(git_request *request, json_object *reply, agent_message *next) {
    wg_autojson json_object *empty = json_object_new_object();
    wg_auto(wg_buf) line = {0};
    int r = wg_wire_send(request->client, reply ?: empty)
                ?: wg_wire_receive_line(request->client, MESSAGE_LIMIT, &line);
    if (r < 0)
        return wg_fail(&request->error, r, "the request is not whole: %s", strerror(-r));
    return next ? parser_message(session_parser(request->session), &line, next, &request->error) : 0;
}

void git_service_log(const git_request *request, const char *kind, const char *target, const char *outcome,
                     const char *detail) {
    session_log(request->session,
                &(wg_event){.kind = kind, .target = target, .rule = outcome, .detail = detail});
}

/* The remotes are those of the run's start, so one look is enough. A process serves one run. */
static int check_is_hosts(git_request *request, const broker_remote *remote) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static wg_strv urls;
    static bool is_known;
    pthread_mutex_lock(&lock);
    int r = is_known ? 0 : agent_urls_list(request->terms, request->session, &urls, &request->error);
    is_known = r == 0;
    if (r == 0 && agent_urls_have(&urls, remote))
        r = wg_fail(&request->error, -EPERM,
                    "an agent gave the remote '%s' its URL, so the host's credentials are not used for it; "
                    "ask the user to allow its host or to rename the remote, and to start a new run",
                    remote->name);
    pthread_mutex_unlock(&lock);
    return r;
}

static int find_remote(git_request *request) {
    const char *name = request->asked->remote;
    for (size_t i = 0; i < request->terms->remote_count; i++)
        if (wg_streq(request->terms->remotes[i].name, name))
            return check_is_hosts(request, request->remote = &request->terms->remotes[i]);
    return wg_fail(&request->error, -EPERM, "'%.100s' is not a remote that the host serves to this run",
                   name);
}

static int admit(git_request *request, const char *kind) {
    const broker_terms *terms = request->terms;
    if (wg_streq(kind, "sign"))
        return terms->signs ? 0
                            : wg_fail(&request->error, -EPERM,
                                      "this run does not sign; ask the user to start one with --sign");
    int r = find_remote(request);
    if (r == 0 && (wg_streq(kind, "fetch") ? !terms->fetches
                                           : !terms->asks_pushes && terms->free_branches.count == 0 &&
                                                 request->remote->open_urls.count == 0))
        return wg_fail(&request->error, -EPERM, "the policy does not let the host %s for the sandbox", kind);
    return r;
}

bool git_service_serve(broker_session *session, int client, const agent_message *asked) {
    static atomic_int at_once;
    const struct service *service = services;
    while (!wg_streq(service->op, asked->op))
        if (++service == services + WG_COUNT(services))
            return false;
    git_request request = {session, session_terms(session), client, asked};
    stream_set_timeout(client, 0); /* a hook may run between two messages */
    int r = ++at_once > MOST_AT_ONCE
                ? wg_fail(&request.error, -EBUSY, "%d requests are at work already; try again", MOST_AT_ONCE)
                : admit(&request, service->kind) ?: service->serve(&request);
    at_once--;
    if (r < 0) {
        wg_autojson json_object *reply = json_object_new_object();
        git_service_log(&request, service->kind, request.remote ? request.remote->name : NULL,
                        r == -EPERM ? "refused" : "failed", request.error.message);
        wg_json_set_str(reply, "error", request.error.message);
        wg_wire_send(client, reply);
    }
    return true;
}
