#include "listen.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "git_service.h"
#include "proxy.h"
#include "questions.h"
#include "running.h"
#include "stream.h"

#define MAX_CONNECTIONS 400 /* of two descriptors each, which fits the usual limit of 1024 */
#define REQUEST_LIMIT (4 * WG_KIB)
#define REQUEST_SECONDS 1
#define IDLE_SECONDS 30
#define FULL_RETRY_MS 20
#define FINISH_NS 50000000L

/* A listener, or a connection that it accepted. */
typedef struct endpoint {
    broker *broker;
    service_kind kind;
    int fd;
    broker_port port;
} endpoint;

struct broker {
    broker_session *session;
    endpoint listeners[BROKER_MAX_LISTENERS];
    size_t listener_count;
    char *request_socket; /* its path */
    int cancel;           /* an eventfd that ends every relay */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t finished;
    size_t connections;
};

broker *broker_new(broker_session *session) {
    broker *self = wg_alloc(sizeof *self);
    self->session = session;
    self->cancel = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->finished, NULL);
    return self;
}

broker_session *broker_session_of(const broker *self) {
    return self->session;
}

static void add_listener(broker *self, endpoint listener) {
    if (self->listener_count < WG_COUNT(self->listeners))
        self->listeners[self->listener_count++] = listener;
    else
        close(listener.fd);
}

void broker_listen(broker *self, service_kind kind, int listener) {
    add_listener(self, (endpoint){self, kind, listener});
}

static bool remove_port(broker *self, const broker_port *port) {
    size_t kept = 0, count = self->listener_count;
    for (size_t i = 0; i < count; i++) {
        if (self->listeners[i].kind == SERVICE_PORT && port_clashes(&self->listeners[i].port, port))
            close(self->listeners[i].fd);
        else
            self->listeners[kept++] = self->listeners[i];
    }
    self->listener_count = kept;
    return kept < count;
}

static void list_ports(const broker *self, bool forward, wg_strv *texts) {
    for (size_t i = 0; i < self->listener_count; i++) {
        const endpoint *listener = &self->listeners[i];
        wg_autofree char *text = listener->kind == SERVICE_PORT && listener->port.forward == forward
                                     ? port_text(&listener->port)
                                     : NULL;
        if (text)
            wg_strv_add_unique(texts, text);
    }
}

static int listen_on(const broker *self, const broker_port *port, int family) {
    if (!port->forward)
        return stream_listen(family, port->outside.port);
    int inside = session_socket_inside(self->session, family);
    return inside < 0 ? -EAFNOSUPPORT : stream_listen_with(inside, family, port->inside);
}

int broker_add_port(broker *self, const broker_port *port, wg_error *error) {
    /* Clients try both addresses of "localhost". */
    static const int families[] = {AF_INET, AF_INET6};
    wg_auto(wg_strv) present = {0};
    wg_autofree char *text = port_text(port);
    list_ports(self, port->forward, &present);
    if (wg_strv_contains(&present, text))
        return 0;
    if (present.count == BROKER_MAX_PORTS)
        return wg_fail(error, -E2BIG, "at most %d ports can be %s", BROKER_MAX_PORTS,
                       port->forward ? "forwarded" : "published");
    for (size_t i = 0; i < WG_COUNT(families); i++) {
        int listener = listen_on(self, port, families[i]);
        if (listener >= 0)
            add_listener(self, (endpoint){self, SERVICE_PORT, listener, *port});
        if (listener >= 0 || (i > 0 && listener != -EADDRINUSE))
            continue;
        if (i > 0)
            remove_port(self, port);
        return port->forward ? wg_fail(error, listener,
                                       "cannot forward port %d: %s inside the sandbox; choose another with "
                                       "--forward PORT%s",
                                       port->inside, strerror(-listener), strchr(text, ':'))
                             : wg_fail(error, listener,
                                       "cannot publish port %d: %s; choose another with --publish PORT:%d",
                                       port->outside.port, strerror(-listener), port->inside);
    }
    return 0;
}

int broker_take_requests(broker *self, const char *root, wg_error *error) {
    int listener = running_listen(root, &self->request_socket);
    if (listener < 0)
        return wg_fail(error, listener, "`wgctl allow` will not be able to add ports to this run: %s",
                       strerror(-listener));
    broker_listen(self, SERVICE_REQUESTS, listener);
    return 0;
}

/* Only the user can connect, so this need not have a thread. */
static void serve_request(broker *self, int listener) {
    wg_autoclose int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    wg_autojson json_object *request = NULL, *reply = json_object_new_object();
    wg_auto(wg_strv) forwarded = {0}, published = {0};
    broker_port port = {0};
    wg_error error;
    stream_set_timeout(client, REQUEST_SECONDS);
    if (client < 0 || wg_wire_receive(client, REQUEST_LIMIT, &request) < 0)
        return;
    const char *op = wg_json_str(request, "op");
    int r = wg_streq(op, "list")
                ? 0
                : port_parse(wg_json_str(request, "port"), wg_json_bool(request, "forward"), &port, &error);
    if (r == 0 && wg_streq(op, "add"))
        r = broker_add_port(self, &port, &error);
    else if (r == 0 && wg_streq(op, "remove"))
        wg_json_set_bool(reply, "removed", remove_port(self, &port));
    if (r < 0)
        wg_json_set_str(reply, "error", error.message);
    list_ports(self, true, &forwarded);
    list_ports(self, false, &published);
    wg_json_set_strv(reply, "forwarded", &forwarded);
    wg_json_set_strv(reply, "published", &published);
    wg_wire_send(client, reply);
}

static void serve_published(const broker *self, int client, int port) {
    wg_autoclose int server = session_connect_inside(self->session, port);
    if (server >= 0)
        stream_relay(client, server, &(wg_buf){0}, false, self->cancel);
}

/* Nothing of the agent's request reaches the daemon: it only chooses between ours and a refusal. */
static json_object *answer(broker_session *session, const char *op) {
    wg_autojson json_object *request = wg_request_new("status");
    json_object *reply = NULL;
    wg_error error;
    int r = wg_streq(op, "status")
                ? session_call_daemon(session, request, &reply, &error)
                : wg_fail(&error, -EPERM,
                          "only `wgctl status` works inside the sandbox; ask the user to run this");
    if (r < 0) {
        reply = json_object_new_object();
        wg_json_set_str(reply, "error", error.message);
        wg_json_set_int(reply, "errno", -r);
    } else {
        questions_list(session_terms(session)->root, wg_json_add_array(reply, "questions"), NULL, NULL);
    }
    return reply;
}

static void serve_status(broker_session *session, int client) {
    for (;;) {
        wg_auto(wg_buf) line = {0};
        wg_auto(agent_message) asked = {0};
        if (wg_wire_receive_line(client, REQUEST_LIMIT, &line) < 0 ||
            parser_message(session_parser(session), &line, &asked, NULL) < 0 ||
            git_service_serve(session, client, &asked))
            return;
        wg_autojson json_object *reply = answer(session, asked.op);
        if (wg_wire_send(client, reply) < 0)
            return;
    }
}

static size_t count_connections(broker *self, int change) {
    pthread_mutex_lock(&self->lock);
    size_t count = self->connections += (size_t)change;
    if (change < 0)
        pthread_cond_signal(&self->finished);
    pthread_mutex_unlock(&self->lock);
    return count;
}

static void hang_up(endpoint *connection) {
    broker *self = connection->broker;
    close(connection->fd);
    free(connection);
    count_connections(self, -1);
}

static void *serve(void *data) {
    endpoint *connection = data;
    const broker *self = connection->broker;
    stream_set_timeout(connection->fd, IDLE_SECONDS);
    if (connection->kind == SERVICE_STATUS)
        serve_status(self->session, connection->fd);
    else if (connection->kind == SERVICE_PROXY)
        proxy_serve(self->session, connection->fd, self->cancel);
    else if (connection->port.forward)
        proxy_forward(self->session, connection->fd, &connection->port, self->cancel);
    else
        serve_published(self, connection->fd, connection->port.inside);
    hang_up(connection);
    return NULL;
}

size_t broker_waits(const broker *self, struct pollfd *waits) {
    for (size_t i = 0; i < self->listener_count; i++)
        waits[i] = (struct pollfd){.fd = self->listeners[i].fd, .events = POLLIN};
    return self->listener_count;
}

static void accept_one(broker *self, const endpoint *listener) {
    int fd =
        count_connections(self, 0) < MAX_CONNECTIONS ? accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (fd < 0) {
        poll(NULL, 0, FULL_RETRY_MS); /* the caller stays in the listener's queue */
        return;
    }
    endpoint *connection = wg_alloc(sizeof *connection);
    *connection = (endpoint){self, listener->kind, fd, listener->port};
    count_connections(self, 1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, connection) == 0)
        pthread_detach(thread);
    else
        hang_up(connection);
}

void broker_accept(broker *self, const struct pollfd *waits) {
    int requests = -1;
    for (size_t i = 0; i < self->listener_count; i++) {
        if (waits[i].revents && self->listeners[i].kind == SERVICE_REQUESTS)
            requests = self->listeners[i].fd;
        else if (waits[i].revents)
            accept_one(self, &self->listeners[i]);
    }
    if (requests >= 0) /* last, since it changes the listeners */
        serve_request(self, requests);
}

static bool await_connections(broker *self) {
    struct timespec limit;
    clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_nsec += FINISH_NS;
    limit.tv_sec += limit.tv_nsec / 1000000000L;
    limit.tv_nsec %= 1000000000L;
    pthread_mutex_lock(&self->lock);
    while (self->connections > 0 &&
           pthread_cond_clockwait(&self->finished, &self->lock, CLOCK_MONOTONIC, &limit) == 0)
        ;
    bool quiet = self->connections == 0;
    pthread_mutex_unlock(&self->lock);
    return quiet;
}

bool broker_stop(broker *self, wg_strv *refused) {
    if (self->request_socket)
        unlink(self->request_socket);
    free(self->request_socket);
    while (self->listener_count > 0)
        close(self->listeners[--self->listener_count].fd);
    await_connections(self); /* the sandbox's last bytes may still be on their way */
    eventfd_write(self->cancel, 1);
    bool quiet = await_connections(self);
    session_end(self->session, refused);
    if (quiet) {
        session_free(self->session);
        close(self->cancel);
        free(self);
    }
    return quiet;
}
