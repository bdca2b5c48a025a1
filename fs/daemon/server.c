#include "server.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../control/socket.h"
#include "requests.h"
#include "wg/client.h"
#include "wg/path.h"

#define MOST_CONNECTIONS 256
#define MOST_PER_USER 32 /* of those who may not decide, so that one user cannot keep the others out */
#define REQUEST_LIMIT (128 * WG_MIB)
#define SMALL_REQUEST_LIMIT (16 * WG_KIB) /* of those who send no files */

struct server {
    daemon_state *daemon;
    char *path;
    int socket;
    connection **connections;
    size_t count;
};

/* Whoever can write the store could approve without a daemon. An agent that only sees the socket, as through
 * a read-only mount of the home folder, cannot. */
static bool proves_write_access(const wg_store *store, int proof) {
    struct stat given, own;
    return proof >= 0 && (fcntl(proof, F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDWR &&
           fstat(proof, &given) == 0 && fstat(store->lock, &own) == 0 && given.st_dev == own.st_dev &&
           given.st_ino == own.st_ino;
}

static bool is_approver(const connection *c, const char *group) {
    char text[16 * WG_KIB];
    struct group entry, *found = NULL;
    gid_t groups[1024];
    socklen_t size = sizeof groups;
    if (c->caller.actor.uid == 0)
        return true;
    if (!group || getgrnam_r(group, &entry, text, sizeof text, &found) != 0 || !found)
        return false;
    if (getsockopt(c->socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    bool is_member = c->caller.actor.gid == found->gr_gid;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        is_member = is_member || groups[i] == found->gr_gid;
    return is_member;
}

static int identify(connection *c) {
    wg_guard *guard = c->daemon->guard;
    wg_view *view = c->daemon->view;
    wg_autoclose int proof = -1;
    int r = control_receive_greeting(c->socket, &proof);
    if (view->mode.system)
        c->caller.right = !wg_can_enter(guard, &c->caller.actor)      ? WG_MAY_LOOK
                          : is_approver(c, view->settings->approvers) ? WG_MAY_DECIDE
                                                                      : WG_MAY_REQUEST;
    else if (c->uid == geteuid() && proves_write_access(view->store, proof))
        c->caller.right = WG_MAY_DECIDE;
    c->caller.sees_only_own = view->mode.system && c->caller.right != WG_MAY_DECIDE;
    c->decides = c->caller.right == WG_MAY_DECIDE;
    return r;
}

static void *converse(void *data) {
    connection *c = data;
    daemon_state *daemon = c->daemon;
    int r = daemon->view->mode.shared && unshare(CLONE_FS) < 0 ? wg_errno() : identify(c);
    while (r == 0 && !c->waits) {
        wg_autojson json_object *request = NULL, *reply = json_object_new_object();
        size_t limit = c->caller.right < WG_MAY_REQUEST ? SMALL_REQUEST_LIMIT : REQUEST_LIMIT;
        if (wg_wire_receive(c->socket, limit, &request) < 0)
            break;
        wg_error error = {"the request failed"};
        int result = daemon_answer(c, request, reply, &error);
        if (result < 0) {
            wg_json_set_str(reply, "error", error.message);
            wg_json_set_int(reply, "errno", -result);
        }
        if (c->waits)
            wg_json_set_bool(reply, "leaving", true);
        r = wg_wire_send(c->socket, reply);
        daemon_note_work(daemon);
    }
    wg_autojson json_object *unheard = json_object_new_object();
    daemon_detach(c, unheard); /* `wgctl run` may have been killed */
    wg_caller_clear(&c->caller);
    if (daemon->stopping)
        c->waits = true;
    else
        shutdown(c->socket, SHUT_RDWR);
    c->done = true;
    daemon->has_garbage = true;
    daemon_note_work(daemon);
    return NULL;
}

static void connection_free(connection *c) {
    wg_closep(&c->socket);
    free(c);
}

/* Clears away finished connections, and returns how many `uid` has that cannot decide. */
static size_t sweep(server *s, uid_t uid) {
    size_t kept = 0, of_user = 0;
    for (size_t i = 0; i < s->count; i++) {
        connection *c = s->connections[i];
        if (c->done && !c->waits) {
            pthread_join(c->thread, NULL);
            connection_free(c);
        } else {
            of_user += c->uid == uid && !c->decides;
            s->connections[kept++] = c;
        }
    }
    s->count = kept;
    return of_user;
}

void server_accept(server *s) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    wg_autoclose int socket = accept4(s->socket, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        sweep(s, peer.uid) >= MOST_PER_USER || s->count >= MOST_CONNECTIONS)
        return;
    /* A caller that does not read its reply must not keep the daemon from leaving. */
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 10}, sizeof(struct timeval));
    connection *c = wg_alloc(sizeof *c);
    *c = (connection){s->daemon, wg_take_fd(&socket), .uid = peer.uid,
                      .caller.actor = {peer.uid, peer.gid, peer.pid}};
    if (pthread_create(&c->thread, NULL, converse, c) == 0)
        *WG_APPEND(s->connections, s->count) = c;
    else
        connection_free(c);
}

int server_open(daemon_state *daemon, server **out, wg_error *error) {
    const wg_view *view = daemon->view;
    wg_autofree char *path = view->mode.system ? control_system_path(view->host->place.root)
                                               : wg_path_join(view->store->folder, WG_SOCKET_NAME);
    if (view->mode.system)
        mkdir(WG_SYSTEM_SOCKETS, 0755);
    wg_autoclose int socket = control_open(path, true);
    int r = socket < 0 ? socket : wg_sys(chmod(path, view->mode.system ? 0666 : 0600));
    if (r < 0)
        return wg_fail(error, r, "cannot make the control socket %s: %s", path, strerror(-r));
    *out = wg_alloc(sizeof **out);
    **out = (server){daemon, wg_take(path), wg_take_fd(&socket)};
    return 0;
}

int server_socket(const server *s) {
    return s->socket;
}

void server_stop(server *s) {
    s->daemon->turns.is_closed = true;
    unlink(s->path);
    wg_closep(&s->socket);
    for (size_t i = 0; i < s->count; i++)
        shutdown(s->connections[i]->socket, SHUT_RD);
    for (size_t i = 0; i < s->count; i++)
        pthread_join(s->connections[i]->thread, NULL);
}

void server_free(server *s, int closing) {
    wg_autojson json_object *failure = json_object_new_object();
    wg_json_set_int(failure, "unclosed", -closing);
    for (size_t i = 0; i < s->count; i++) {
        if (closing < 0)
            wg_wire_send(s->connections[i]->socket, failure);
        connection_free(s->connections[i]);
    }
    free(s->connections);
    free(s->path);
    free(s);
}
