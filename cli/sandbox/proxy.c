/* One connection to the filtering proxy. A name that no rule allows is never even looked up, and the address
 * that is checked is the address that is connected to. */
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>

#include "http.h"
#include "services.h"
#include "stream.h"
#include "wg/io.h"

#define BLOCK (16 * WG_KIB)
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
    stream_set_patience(client, 1);
    wg_auto(wg_buf) rest = {0};
    wg_read_all(client, DRAIN_LIMIT, &rest);
}

static void refuse(int client, const host_target *target, const char *cause, host_target missing) {
    if (missing.port == 80 || missing.port == 443)
        missing.port = HOST_WEB_PORTS;
    wg_autofree char *wanted = host_target_text(&missing);
    wg_autofree char *message =
        wg_format("%s. The user can allow it, outside the sandbox: wgctl allow --host %s", cause, wanted);
    services_record(target, "refused", cause, wanted);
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
static const char *objection(const host_rules *rules, const struct in6_addr *address, int port) {
    if (host_rules_vouch(rules, address, port))
        return NULL;
    const char *class = host_address_class(address);
    return class ? class : is_own_address(address) ? "local" : NULL;
}

typedef struct attempt {
    const char *class; /* of `barred`, an address that was passed over */
    host_target barred;
    const char *failure; /* of the lookup, or of the last connection that was tried */
} attempt;

static int connect_outside(const host_rules *rules, const host_target *target, attempt *out) {
    char port[8];
    snprintf(port, sizeof port, "%d", target->port);
    struct addrinfo *all, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int r = getaddrinfo(target->name, port, &hints, &all);
    if (r != 0) {
        out->failure = gai_strerror(r);
        return -1;
    }
    int server = -1;
    for (const struct addrinfo *one = all; one && server < 0; one = one->ai_next) {
        struct in6_addr address;
        if (!host_address_from_socket(one->ai_addr, &address))
            continue;
        const char *class = objection(rules, &address, target->port);
        if (class) {
            if (!out->class || (IN6_IS_ADDR_V4MAPPED(&address) && strchr(out->barred.name, ':'))) {
                out->class = class;
                host_target_from_address(&address, target->port, &out->barred);
            }
            continue;
        }
        server = socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        r = server < 0 ? wg_errno() : stream_connect(server, one->ai_addr, one->ai_addrlen);
        if (r < 0) {
            out->failure = strerrordesc_np(-r);
            wg_closep(&server);
        }
    }
    freeaddrinfo(all);
    return server;
}

/* Returns the connection to the server, or answers the client and returns -1. */
static int open_server(int client, const host_target *target) {
    wg_auto(host_rules) rules = {0};
    services_rules(&rules);
    wg_autofree char *name = host_target_text(target);
    const host_rule *rule = host_rules_match(&rules, target);
    if (!rule) {
        /* To a client that does not go by NO_PROXY, "localhost" still means the sandbox's own. */
        int own = host_target_is_loopback(target) ? services_connect_inside(target->port) : -1;
        wg_autofree char *cause = wg_format("%s is not an allowed host", name);
        if (own < 0)
            refuse(client, target, cause, *target);
        return own;
    }

    attempt tried = {0};
    int server = connect_outside(&rules, target, &tried);
    if (server < 0 && tried.class && !tried.failure) {
        wg_autofree char *cause =
            wg_format("%s resolves to the %s address %s", name, tried.class, tried.barred.name);
        refuse(client, target, cause, tried.barred);
        return -1;
    }
    wg_autofree char *text = host_rule_text(rule);
    wg_autofree char *detail = server >= 0 ? wg_format("by the rule %s", text)
                                           : wg_format("%s is allowed but cannot be reached: %s", name,
                                                       tried.failure ? tried.failure : "it has no address");
    services_record(target, "allowed", detail, NULL);
    if (server < 0)
        respond(client, 502, detail);
    return server;
}

static int read_request(int client, wg_buf *received, http_request *request, wg_error *error) {
    for (;;) {
        char *fresh = wg_buf_reserve(received, BLOCK);
        ssize_t got = recv(client, fresh, BLOCK, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return wg_fail(error, -ECONNRESET, "the request's head is not whole");
        wg_buf_resize(received, received->len + (size_t)got);
        int r = http_request_parse(received->data, received->len, request, error);
        if (r != -EAGAIN)
            return r;
    }
}

void proxy_serve(int client) {
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    wg_auto(wg_buf) received = {0};
    wg_auto(http_request) request = {0};
    wg_error error;
    int r = read_request(client, &received, &request, &error);
    if (r < 0) {
        respond(client, r == -EMSGSIZE ? 431 : 400, error.message);
        return;
    }
    wg_autoclose int server = open_server(client, &request.target);
    if (server < 0 || (request.tunnel && wg_write_all(client, established, strlen(established)) < 0))
        return;
    wg_buf_add(&request.forward, received.data + request.length, received.len - request.length);
    stream_relay(client, server, &request.forward, !request.tunnel);
}
