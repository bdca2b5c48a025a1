#include "session.h"

#include <pthread.h>

#include "allowed_hosts.h"
#include "channel.h"
#include "host_git.h"
#include "questions.h"
#include "stream.h"

#define MAX_REFUSED 100

struct broker_session {
    char *root;
    wg_strv hosts;
    bool hosts_locked;
    broker_terms terms;
    key_service keys;
    parser parser;

    pthread_mutex_t client_lock; /* also for `refused` */
    wg_client *client;
    wg_strv refused;

    pthread_mutex_t channel_lock;
    int socket_channel;
};

broker_session *session_new(const char *root, const wg_strv *hosts, bool hosts_locked, broker_terms *terms) {
    broker_session *session = wg_alloc(sizeof *session);
    *session = (broker_session){
        .root = wg_strdup(root),
        .hosts_locked = hosts_locked,
        .terms = *terms,
        .client_lock = PTHREAD_MUTEX_INITIALIZER,
        .channel_lock = PTHREAD_MUTEX_INITIALIZER,
        .socket_channel = -1,
        .keys = {.channel = -1},
        .parser = PARSER_NEW,
    };
    *terms = (broker_terms){0};
    WG_STRV_EACH(host, hosts)
        wg_strv_add(&session->hosts, host);
    return session;
}

void session_begin(broker_session *session, wg_client *client, const char *run) {
    session->terms.run = wg_strdup(run);
    pthread_mutex_lock(&session->client_lock);
    session->client = client;
    pthread_mutex_unlock(&session->client_lock);
}

const broker_terms *session_terms(const broker_session *session) {
    return &session->terms;
}

void session_set_socket_channel(broker_session *session, int channel) {
    session->socket_channel = channel;
}

void session_end(broker_session *session, wg_strv *refused) {
    pthread_mutex_lock(&session->client_lock);
    session->client = NULL;
    WG_STRV_EACH(host, &session->refused)
        wg_strv_add(refused, host);
    pthread_mutex_unlock(&session->client_lock);
    if (session->terms.run) {
        questions_end_run(session->root, session->terms.run);
        host_git_clean_up(session->root);
    }
}

void session_free(broker_session *session) {
    key_service_clear(&session->keys);
    parser_clear(&session->parser);
    wg_strv_clear(&session->hosts);
    wg_strv_clear(&session->refused);
    broker_terms_clear(&session->terms);
    free(session->root);
    free(session);
}

key_service *session_keys(broker_session *session) {
    return &session->keys;
}

parser *session_parser(broker_session *session) {
    return &session->parser;
}

void session_rules(const broker_session *session, host_rules *rules) {
    /* What cannot be read allows nothing. The plan has reported it. */
    wg_auto(wg_strv) remembered = {0};
    if (!session->hosts_locked)
        allowed_hosts_read(session->root, &remembered, NULL);
    WG_STRV_EACH(host, &session->hosts)
        host_rules_add(rules, host, NULL);
    WG_STRV_EACH(host, &remembered)
        host_rules_add(rules, host, NULL);
}

int session_call_daemon(broker_session *session, json_object *request, json_object **reply, wg_error *error) {
    pthread_mutex_lock(&session->client_lock);
    int r = session->client ? wg_client_call(session->client, request, reply, error)
                            : wg_fail(error, -ESHUTDOWN, "the run has ended");
    pthread_mutex_unlock(&session->client_lock);
    return r;
}

void session_log(broker_session *session, const wg_event *event) {
    wg_autojson json_object *request = wg_request_new("event");
    wg_json_set_str(request, "kind", event->kind);
    wg_json_set_str(request, "target", event->target);
    wg_json_set_str(request, "rule", event->rule);
    wg_json_set_str(request, "item", event->item);
    wg_json_set_str(request, "detail", event->detail);
    wg_error ignored;
    session_call_daemon(session, request, NULL, &ignored);
}

void session_record(broker_session *session, const host_target *target, const char *decision,
                    const char *detail, const char *wanted) {
    wg_autofree char *name = host_target_text(target);
    session_log(session, &(wg_event){.kind = "network", .target = name, .rule = decision, .detail = detail});

    pthread_mutex_lock(&session->client_lock);
    if (wanted && session->refused.count < MAX_REFUSED)
        wg_strv_add_unique(&session->refused, wanted);
    pthread_mutex_unlock(&session->client_lock);
}

/* A socket belongs to the network namespace that made it, whoever connects it. */
int session_socket_inside(broker_session *session, int family) {
    channel_message reply;
    int fd = -1;
    pthread_mutex_lock(&session->channel_lock);
    if (channel_send(session->socket_channel, CHANNEL_SOCKET, family, -1) == 0)
        channel_receive(session->socket_channel, &reply, &fd);
    pthread_mutex_unlock(&session->channel_lock);
    return fd;
}

int session_connect_inside(broker_session *session, int port) {
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; port != BROKER_PROXY_PORT && i < WG_COUNT(families); i++) {
        wg_autoclose int fd = session_socket_inside(session, families[i]);
        if (fd >= 0 && stream_connect_loopback(fd, families[i], port) == 0)
            return wg_take_fd(&fd);
    }
    return -ECONNREFUSED;
}
