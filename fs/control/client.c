#include "wg/client.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "errors.h"
#include "socket.h"
#include "wg/path.h"
#include "wg/service.h"
#include "wg/stores.h"
#include "wg/workspace.h"

struct wg_client {
    char *root;
    int socket;
    wg_workspace *workspace; /* when there is no daemon */
    bool is_transient;
    wg_caller caller;
};

static atomic_bool failed_to_close;

bool wg_client_failed_to_close(void) {
    return failed_to_close;
}

wg_client *wg_client_new(const char *root) {
    wg_client *client = wg_alloc(sizeof *client);
    *client = (wg_client){.root = wg_strdup(root), .socket = -1};
    client->caller = (wg_caller){{geteuid(), getegid(), getpid()}, WG_MAY_DECIDE};
    return client;
}

void wg_client_rest(wg_client *client) {
    wg_caller_clear(&client->caller);
    if (!client->workspace)
        return;
    if (wg_workspace_finish(client->workspace) < 0)
        failed_to_close = true;
    wg_workspace_free(wg_take(client->workspace));
}

void wg_client_free(wg_client *client) {
    wg_client_rest(client);
    wg_closep(&client->socket);
    free(client->root);
    free(client);
}

static const char *sandbox_relay(void) {
    const char *path = getenv(WG_SANDBOX_SOCKET_VARIABLE);
    return path && *path ? path : NULL;
}

int wg_client_connect(wg_client *client) {
    const char *relay = sandbox_relay();
    if (relay)
        return WG_MIN(client->socket = control_open(relay, false), 0);

    wg_autofree char *system = control_system_path(client->root), *store = wg_store_path(client->root);
    wg_autofree char *own = wg_path_join(store, WG_SOCKET_NAME), *lock = wg_path_join(store, "lock");
    wg_autoclose int socket = control_open(system, false), proof = -1;
    if (socket < 0 && (socket = control_open(own, false)) >= 0)
        proof = open(lock, O_RDWR | O_CLOEXEC);
    if (socket < 0 || control_send_greeting(socket, proof) < 0)
        return -ECONNREFUSED;
    client->socket = wg_take_fd(&socket);
    return 0;
}

/* Returns whether this is the last message of a daemon that could not close its store. */
static bool note_unclosed(json_object *message) {
    int code = (int)wg_json_int(message, "unclosed");
    if (code == 0)
        return false;
    failed_to_close = true;
    wg_warn(
        "the daemon could not close its store in order: %s; look closely at what it holds before you approve",
        strerror(code));
    return true;
}

static int call_daemon(wg_client *client, json_object *request, json_object **reply, wg_error *error) {
    /* A daemon that is leaving takes no more requests, and closes the socket once it has settled. */
    int r = wg_wire_send(client->socket, request);
    if (r == 0 || r == -EPIPE)
        r = wg_wire_receive(client->socket, 1024 * WG_MIB, reply);
    if (r < 0 || note_unclosed(*reply)) {
        wg_closep(&client->socket);
        return wg_fail(error, -ECONNRESET, "the daemon went away before it answered; see `wgctl status`");
    }
    wg_autojson json_object *last = NULL;
    if (wg_json_bool(*reply, "leaving") && wg_wire_receive(client->socket, WG_KIB, &last) == 0)
        note_unclosed(last);
    if (!wg_json_get(*reply, "error"))
        return 0;
    int code = (int)llabs(wg_json_int(*reply, "errno"));
    return wg_fail(error, code ? -code : -EIO, "%s", wg_json_str(*reply, "error"));
}

static bool may_have(const char *store, const char *name) {
    wg_autofree char *path = wg_path_join(store, name);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

static bool is_store(const char *folder) {
    return may_have(folder, "format") || may_have(folder, "journal");
}

static void add_last_errors(const char *store, json_object *reply) {
    wg_auto(wg_strv) notices = {0};
    error_log_read(store, &notices);
    wg_reply_add_notices(reply, &notices);
}

static int call_store(wg_client *client, json_object *request, json_object **reply, wg_error *error) {
    const char *op = wg_json_str(request, "op");
    *reply = json_object_new_object();
    bool writes = wg_is_one_of(op, "request grant");
    if (writes && client->is_transient)
        wg_client_rest(client);
    if (!client->workspace) {
        wg_autofree char *own = wg_store_path(client->root), *system = wg_system_store_path(client->root);
        client->caller.looked_at = 0;
        if (wg_streq(op, "status") && wg_recall_status(client->root, &client->caller, request, *reply)) {
            add_last_errors(own, *reply);
            return 0;
        }
        wg_workspace_options options = {.root = client->root};
        options.system = options.shared = geteuid() == 0 && is_store(system) && !is_store(own);
        /* Looking at a folder does not make it a workspace. */
        options.transient = !options.system && !is_store(own) && !writes;
        int r = wg_workspace_open(&options, &client->workspace, error);
        if (r < 0)
            return r;
        client->is_transient = options.transient;
        if (!options.transient)
            wg_stores_note_folder(wg_workspace_guard(client->workspace)->view.store->dir, client->root);
    }
    int r = wg_serve(wg_workspace_guard(client->workspace), &client->caller, request, *reply, error);
    if (wg_streq(op, "status"))
        add_last_errors(wg_workspace_guard(client->workspace)->view.store->folder, *reply);
    return r;
}

static int call_once(wg_client *client, json_object *request, json_object **reply, wg_error *error) {
    int r = client->socket >= 0 ? 0 : client->workspace ? -ECONNREFUSED : wg_client_connect(client);
    if (r == 0)
        return call_daemon(client, request, reply, error);
    if (sandbox_relay())
        return wg_fail(error, r, "cannot reach `wgctl run` outside the sandbox: %s", strerror(-r));
    wg_autofree char *over = wg_mounted_workspace(client->root);
    if (over)
        return wg_fail(error, -ENOTCONN,
                       "no daemon answers for the mount at %s; review on the host, or mount it again",
                       client->root);
    r = call_store(client, request, reply, error);
    return r == -EBUSY && !client->workspace ? -EAGAIN : r;
}

int wg_client_call(wg_client *client, json_object *request, json_object **reply, wg_error *error) {
    /* A decision is never sent twice: it may have been carried out. */
    bool only_looks = wg_is_one_of(wg_json_str(request, "op"), "status show read grants log undo-list");
    for (int64_t deadline = wg_now_ms() + WG_PATIENCE_MS;; usleep(5000)) {
        wg_autojson json_object *answer = NULL;
        int r = call_once(client, request, &answer, error);
        if ((r == -EAGAIN || (r == -ECONNRESET && only_looks)) && wg_now_ms() < deadline)
            continue;
        if (reply && r == 0)
            *reply = wg_take(answer);
        return r;
    }
}
