#include "proxy.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>

#include "asking.h"
#include "keys/message.h"
#include "stream.h"
#include "upstream.h"
#include "wg/io.h"

#define BLOCK (16 * WG_KIB)
#define MAX_ADDRESSES 8
#define DRAIN_LIMIT (8 * WG_MIB)

/* Many clients show only the status line, and others only the body, so both carry the message. */
static void respond(int client, int status, const char *message) {
    wg_autofree char *response =
        wg_format("HTTP/1.1 %d writeguard: %s\r\n"
                  "Content-Type: text/plain\r\n"
                  "Content-Length: %zu\r\n"
                  "Connection: close\r\n\r\n"
                  "writeguard: %s\n",
                  status, message, strlen("writeguard: \n") + strlen(message), message);
    wg_write_all(client, response, strlen(response));
    /* Closing with a request's body unread would reset the connection, and the response with it. */
    shutdown(client, SHUT_WR);
    stream_set_timeout(client, 1);
    wg_auto(wg_buf) rest = {0};
    wg_read_all(client, DRAIN_LIMIT, &rest);
}

static void refuse(broker_session *session, int client, const host_target *target, const char *cause,
                   host_target missing) {
    if (missing.port == 80 || missing.port == 443)
        missing.port = HOST_WEB_PORTS;
    wg_autofree char *wanted = host_target_text(&missing);
    wg_autofree char *message =
        wg_format("%s. The user can allow it, outside the sandbox: wgctl allow --host %s", cause, wanted);
    session_record(session, target, "refused", cause, wanted);
    respond(client, 403, message);
}

/* A service that listens on every address is as near through the machine's public one as through loopback. */
static bool is_own_address(const struct in6_addr *address) {
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return true;
    bool own = false;
    for (const struct ifaddrs *one = all; one && !own; one = one->ifa_next) {
        struct in6_addr other;
        own = one->ifa_addr && host_address_from_socket(one->ifa_addr, &other) &&
              IN6_ARE_ADDR_EQUAL(address, &other);
    }
    freeifaddrs(all);
    return own;
}

/* What keeps the sandbox from an address, or NULL. */
static const char *barred_class(const host_rules *rules, const struct in6_addr *address, int port) {
    if (host_rules_name_address(rules, address, port))
        return NULL;
    const char *class = host_address_class(address);
    return class ? class : is_own_address(address) ? "local" : NULL;
}

/* The addresses of a name, sorted into those that may be connected to and one example of the others. */
typedef struct resolution {
    struct addrinfo *all;
    const struct addrinfo *usable[MAX_ADDRESSES];
    size_t count;
    const char *class; /* of `barred`; NULL if none is */
    host_target barred;
    const char *failure;
    bool unknown; /* the look-up itself failed, here on the host */
} resolution;

static void resolution_clear(resolution *found) {
    if (found->all)
        freeaddrinfo(found->all);
}

/* Without `rules`, every address is usable. */
static void resolve(const host_target *target, const host_rules *rules, resolution *out) {
    char port[8];
    snprintf(port, sizeof port, "%d", target->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int r = getaddrinfo(target->name, port, &hints, &out->all);
    out->failure = r != 0 ? gai_strerror(r) : "it has no address";
    out->unknown = r == EAI_SYSTEM || r == EAI_MEMORY;
    for (const struct addrinfo *one = out->all; one; one = one->ai_next) {
        struct in6_addr address;
        if (!host_address_from_socket(one->ai_addr, &address))
            continue;
        const char *class = rules ? barred_class(rules, &address, target->port) : NULL;
        if (!class) {
            if (out->count < MAX_ADDRESSES)
                out->usable[out->count++] = one;
        } else if (!out->class || one->ai_family == AF_INET) { /* the likelier one to have a listener */
            out->class = class;
            host_target_from_address(&address, target->port, &out->barred);
        }
    }
}

static int connect_any(const resolution *found, wg_error *error) {
    int r = wg_fail(error, -EHOSTUNREACH, "%s", found->failure);
    for (size_t i = 0; i < found->count; i++) {
        const struct addrinfo *one = found->usable[i];
        wg_autoclose int server = wg_sys(socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        r = server < 0 ? server : stream_connect(server, one->ai_addr, one->ai_addrlen);
        if (r == 0)
            return wg_take_fd(&server);
        wg_error_set(error, "%s", strerror(-r));
    }
    return r;
}

/* The user's proxy looks the name up anew, so it gets no name that has, or may have, a barred address here.
 */
static int connect_allowed(http_request *request, const resolution *found, wg_error *error) {
    wg_auto(upstream_proxy) proxy = {0};
    int r = found->class || found->unknown ? 0 : upstream_choose(request, &proxy);
    if (r < 0)
        return wg_fail(error, r, "the host's own proxy is not given as an http:// URL");
    if (r == 0)
        return connect_any(found, error);
    wg_auto(resolution) way = {0};
    resolve(&proxy.server, NULL, &way);
    wg_autoclose int server = connect_any(&way, NULL);
    r = server < 0 ? server : upstream_begin(&proxy, server, request);
    return r < 0 ? wg_fail(error, r, "the host's own proxy: %s", strerror(-r)) : wg_take_fd(&server);
}

/* Returns the connection to the server, or answers the client and returns a negative number. */
static int open_server(broker_session *session, int client, http_request *request) {
    const host_target *target = &request->target;
    wg_autofree char *name = host_target_text(target);
    wg_auto(host_rules) rules = {0};
    session_rules(session, &rules);
    const host_rule *rule = host_rules_match(&rules, target);
    /* To a client that does not go by NO_PROXY, "localhost" still means the sandbox's own. */
    bool may_be_own =
        !rule && host_target_is_loopback(target) && key_service_host(session_keys(session), target) < 0;
    int own = may_be_own ? session_connect_inside(session, target->port) : -1;
    if (own >= 0)
        return own;
    if (!rule && !(rule = asking_about_host(session, target, client, &rules))) {
        wg_autofree char *cause = wg_format("%s is not an allowed host", name);
        refuse(session, client, target, cause, *target);
        return -EACCES;
    }

    wg_auto(resolution) found = {0};
    resolve(target, &rules, &found);
    if (found.count == 0 && found.class) {
        wg_autofree char *cause =
            wg_format("%s resolves to the %s address %s", name, found.class, found.barred.name);
        refuse(session, client, target, cause, found.barred);
        return -EACCES;
    }
    wg_error error;
    int server = connect_allowed(request, &found, &error);
    wg_autofree char *text = host_rule_text(rule);
    wg_autofree char *detail =
        server >= 0 ? wg_format("by the rule %s", text)
                    : wg_format("%s is allowed but cannot be reached: %s", name, error.message);
    session_record(session, target, "allowed", detail, NULL);
    if (server < 0)
        respond(client, 502, detail);
    return server;
}

static int read_request(parser *reader, int client, wg_buf *received, http_request *request,
                        wg_error *error) {
    for (;;) {
        char *fresh = wg_buf_reserve(received, BLOCK);
        ssize_t got = recv(client, fresh, BLOCK, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return wg_fail(error, -ECONNRESET, "the request's head is not whole");
        wg_buf_resize(received, received->len + (size_t)got);
        int r = parser_http_request(reader, received, request, error);
        if (r != -EAGAIN)
            return r;
    }
}

/* A server says nothing before TLS begins, so one that has spoken has hung up. */
static int give_server(broker_session *session, int channel, http_request *request, int *first) {
    wg_autoclose int server = wg_take_fd(first);
    if (server >= 0 && poll(&(struct pollfd){server, POLLIN}, 1, 0) != 0)
        wg_closep(&server);
    if (server < 0)
        server = open_server(session, -1, request);
    return message_send(channel, MESSAGE_SERVER, "", 0, server);
}

/* wg-keys takes the client over. Each connection that it needs passes the same checks as a tunnel's. */
static void serve_key_host(broker_session *session, size_t host, int client, http_request *request,
                           int *server, int cancel) {
    wg_autoclose int channel = message_hand_over(session_keys(session)->channel, host, client);
    wg_auto(wg_buf) content = {0};
    if (channel < 0)
        session_record(session, &request->target, "allowed", "but wg-keys has ended", NULL);
    for (int r = WG_MIN(channel, 0); r >= 0;) {
        struct pollfd waits[] = {{channel, POLLIN}, {cancel, POLLIN}};
        if (poll(waits, WG_COUNT(waits), -1) < 0 && errno == EINTR)
            continue;
        r = waits[0].revents ? message_receive(channel, &content, NULL) : -ECANCELED;
        if (r == MESSAGE_RECORD)
            session_record(session, &request->target, "allowed", wg_buf_str(&content), NULL);
        else if (r == MESSAGE_SERVER)
            r = give_server(session, channel, request, server);
    }
}

void proxy_serve(broker_session *session, int client, int cancel) {
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    wg_auto(wg_buf) received = {0};
    wg_auto(http_request) request = {0};
    wg_error error;
    int r = read_request(session_parser(session), client, &received, &request, &error);
    if (r < 0) {
        respond(client, r == -EMSGSIZE ? 431 : r == -EIO ? 500 : 400, error.message);
        return;
    }
    int key_host = request.tunnel ? key_service_host(session_keys(session), &request.target) : -1;
    if (key_host >= 0 && received.len > request.length) {
        respond(client, 400, "for a key's host, wait for the answer to CONNECT before TLS begins");
        return;
    }
    wg_autoclose int server = open_server(session, client, &request);
    if (server < 0 || (request.tunnel && wg_write_all(client, established, strlen(established)) < 0))
        return;
    if (key_host >= 0) {
        serve_key_host(session, (size_t)key_host, client, &request, &server, cancel);
        return;
    }
    wg_buf_add(&request.forward, received.data + request.length, received.len - request.length);
    stream_relay(client, server, &request.forward, !request.tunnel, cancel);
}

void proxy_forward(broker_session *session, int client, const broker_port *port, int cancel) {
    wg_auto(resolution) found = {0};
    wg_error error;
    resolve(&port->outside, NULL, &found);
    wg_autoclose int server = connect_any(&found, &error);
    wg_autofree char *detail =
        wg_format("forwarded from port %d%s%s", port->inside, server < 0 ? ", but cannot be reached: " : "",
                  server < 0 ? error.message : "");
    session_record(session, &port->outside, "allowed", detail, NULL);
    if (server >= 0)
        stream_relay(client, server, &(wg_buf){0}, false, cancel);
}
