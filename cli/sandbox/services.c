#include "services.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "channel.h"
#include "stream.h"

#define MAX_CONNECTIONS 400 /* of two descriptors each, which fits the usual limit of 1024 */
#define MAX_REFUSED 100
#define REQUEST_LIMIT (4 * WG_KIB)
#define IDLE_SECONDS 30
#define FULL_RETRY_MS 20
#define FINISH_NS 50000000L

typedef struct endpoint {
    service_kind kind;
    int fd, port;
} endpoint;

static struct {
    char *root;
    wg_strv hosts;
    bool hosts_locked;
    endpoint listeners[SERVICES_MAX_LISTENERS];
    size_t listener_count;
    int cancel; /* an eventfd that ends every relay */

    pthread_mutex_t client_lock; /* also for `refused` */
    wg_client *client;
    wg_strv refused;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t finished;
    size_t connections;
    int socket_channel;
} state = {
    .client_lock = PTHREAD_MUTEX_INITIALIZER,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .finished = PTHREAD_COND_INITIALIZER,
    .socket_channel = -1,
};

void services_listen(service_kind kind, int listener, int port) {
    if (state.listener_count < WG_COUNT(state.listeners))
        state.listeners[state.listener_count++] = (endpoint){kind, listener, port};
    else
        close(listener);
}

void services_set_socket_channel(int channel) {
    state.socket_channel = channel;
}

static int publish(const plan_port *port, wg_error *error) {
    /* Browsers try both addresses of "localhost". */
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < WG_COUNT(families); i++) {
        int listener = stream_listen(families[i], port->outside);
        if (listener >= 0)
            services_listen(SERVICE_PUBLISHED, listener, port->inside);
        else if (families[i] == AF_INET || listener == -EADDRINUSE)
            return wg_fail(error, listener,
                           "cannot publish port %d: %s; choose another with --publish PORT:%d", port->outside,
                           strerror(-listener), port->inside);
    }
    return 0;
}

int services_start(const run_plan *plan, wg_client *client, wg_error *error) {
    state.root = wg_strdup(plan->root);
    state.client = client;
    state.hosts_locked = plan->hosts_locked;
    WG_STRV_EACH(host, &plan->hosts)
        wg_strv_add(&state.hosts, host);
    state.cancel = eventfd(0, EFD_CLOEXEC);
    int r = 0;
    for (size_t i = 0; r == 0 && i < plan->options->port_count; i++)
        r = publish(&plan->options->ports[i], error);
    return r;
}

void services_rules(host_rules *rules) {
    /* What cannot be read allows nothing. The plan has reported it. */
    wg_auto(wg_strv) remembered = {0};
    if (!state.hosts_locked)
        hosts_remembered(state.root, &remembered, NULL);
    WG_STRV_EACH(host, &state.hosts)
        host_rules_add(rules, host, NULL);
    WG_STRV_EACH(host, &remembered)
        host_rules_add(rules, host, NULL);
}

static int call_daemon(json_object *request, json_object **reply, wg_error *error) {
    pthread_mutex_lock(&state.client_lock);
    int r = state.client ? wg_client_call(state.client, request, reply, error)
                         : wg_fail(error, -ESHUTDOWN, "the run has ended");
    pthread_mutex_unlock(&state.client_lock);
    return r;
}

void services_record(const host_target *target, const char *verdict, const char *detail, const char *wanted) {
    wg_autofree char *name = host_target_text(target);
    wg_autojson json_object *event = wg_request_new("event");
    wg_json_set_str(event, "target", name);
    wg_json_set_str(event, "rule", verdict);
    wg_json_set_str(event, "detail", detail);
    wg_error ignored;
    call_daemon(event, NULL, &ignored);

    pthread_mutex_lock(&state.client_lock);
    if (wanted && state.refused.count < MAX_REFUSED)
        wg_strv_add_unique(&state.refused, wanted);
    pthread_mutex_unlock(&state.client_lock);
}

/* A socket belongs to the network namespace that made it, whoever connects it. */
static int socket_from_inside(int family) {
    channel_message reply;
    int fd = -1;
    pthread_mutex_lock(&state.lock);
    if (channel_send(state.socket_channel, CHANNEL_SOCKET, family, -1) == 0)
        channel_receive(state.socket_channel, &reply, &fd);
    pthread_mutex_unlock(&state.lock);
    return fd;
}

int services_connect_inside(int port) {
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; port != PLAN_PROXY_PORT && i < WG_COUNT(families); i++) {
        wg_autoclose int fd = socket_from_inside(families[i]);
        if (fd >= 0 && stream_connect_loopback(fd, families[i], port) == 0)
            return wg_take_fd(&fd);
    }
    return -ECONNREFUSED;
}

static void serve_published(int client, int port) {
    wg_autoclose int server = services_connect_inside(port);
    if (server >= 0)
        stream_relay(client, server, &(wg_buf){0}, false, state.cancel);
}

/* Nothing of the agent's request reaches the daemon: it only chooses between ours and a refusal. */
static json_object *answer(json_object *asked) {
    wg_autojson json_object *request = wg_request_new("status");
    json_object *reply = NULL;
    wg_error error;
    int r = wg_streq(wg_json_str(asked, "op"), "status")
                ? call_daemon(request, &reply, &error)
                : wg_fail(&error, -EPERM,
                          "only `wgctl status` works inside the sandbox; ask the user to run this");
    if (r < 0) {
        reply = json_object_new_object();
        wg_json_set_str(reply, "error", error.message);
        wg_json_set_int(reply, "errno", -r);
    }
    return reply;
}

static void serve_status(int client) {
    for (;;) {
        wg_autojson json_object *asked = NULL;
        if (wg_wire_receive(client, REQUEST_LIMIT, &asked) < 0)
            return;
        wg_autojson json_object *reply = answer(asked);
        if (wg_wire_send(client, reply) < 0)
            return;
    }
}

static size_t count_connections(int change) {
    pthread_mutex_lock(&state.lock);
    size_t count = state.connections += (size_t)change;
    if (change < 0)
        pthread_cond_signal(&state.finished);
    pthread_mutex_unlock(&state.lock);
    return count;
}

static void hang_up(endpoint *connection) {
    close(connection->fd);
    free(connection);
    count_connections(-1);
}

static void *serve(void *data) {
    endpoint *connection = data;
    stream_set_patience(connection->fd, IDLE_SECONDS);
    if (connection->kind == SERVICE_STATUS)
        serve_status(connection->fd);
    else if (connection->kind == SERVICE_PROXY)
        proxy_serve(connection->fd, state.cancel);
    else
        serve_published(connection->fd, connection->port);
    hang_up(connection);
    return NULL;
}

size_t services_waits(struct pollfd *waits) {
    for (size_t i = 0; i < state.listener_count; i++)
        waits[i] = (struct pollfd){.fd = state.listeners[i].fd, .events = POLLIN};
    return state.listener_count;
}

static void accept_one(const endpoint *listener) {
    int fd = count_connections(0) < MAX_CONNECTIONS ? accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (fd < 0) {
        poll(NULL, 0, FULL_RETRY_MS); /* the caller stays in the listener's queue */
        return;
    }
    endpoint *connection = wg_alloc(sizeof *connection);
    *connection = (endpoint){listener->kind, fd, listener->port};
    count_connections(1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, connection) == 0)
        pthread_detach(thread);
    else
        hang_up(connection);
}

void services_accept(const struct pollfd *waits) {
    for (size_t i = 0; i < state.listener_count; i++)
        if (waits[i].revents)
            accept_one(&state.listeners[i]);
}

static bool await_connections(void) {
    struct timespec limit;
    clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_nsec += FINISH_NS;
    limit.tv_sec += limit.tv_nsec / 1000000000L;
    limit.tv_nsec %= 1000000000L;
    pthread_mutex_lock(&state.lock);
    while (state.connections > 0 &&
           pthread_cond_clockwait(&state.finished, &state.lock, CLOCK_MONOTONIC, &limit) == 0)
        ;
    bool quiet = state.connections == 0;
    pthread_mutex_unlock(&state.lock);
    return quiet;
}

bool services_stop(wg_strv *refused) {
    while (state.listener_count > 0)
        close(state.listeners[--state.listener_count].fd);
    await_connections(); /* the sandbox's last bytes may still be on their way */
    eventfd_write(state.cancel, 1);
    bool quiet = await_connections();

    pthread_mutex_lock(&state.client_lock);
    state.client = NULL;
    WG_STRV_EACH(host, &state.refused)
        wg_strv_add(refused, host);
    pthread_mutex_unlock(&state.client_lock);
    return quiet;
}
