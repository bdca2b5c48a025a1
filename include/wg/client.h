/* Talking to a workspace: through its daemon's socket, or without one by opening the store in this process.
 * Either way the same code answers. docs/internals/control.md lists the requests. */
#pragma once

#include "wg/json.h"
#include "wg/location.h"

/* Names the read-only socket that `wgctl run` offers inside its sandbox. */
#define WG_SANDBOX_SOCKET_VARIABLE "WRITEGUARD_SOCKET"

typedef struct wg_client wg_client;

/* The workspace that `folder` belongs to: the one mounted there, or else the nearest folder upwards that has
 * a store or a `.git`, or else `folder` itself. The store of one that was renamed follows it here. */
int wg_find_workspace(const char *folder, char **root, wg_error *error);
/* The same, except that a repository without a store counts as part of the workspace around it, where its
 * held changes are. With `only_served`, it does so only while that workspace has a daemon. */
int wg_find_guarded_workspace(const char *folder, bool only_served, char **root, wg_error *error);
/* The workspace that is mounted exactly at this real path, or NULL. */
char *wg_mounted_workspace(const char *mountpoint);
/* Adds the root of each workspace that has a store of this user's. */
void wg_list_workspaces(wg_strv *roots);
/* Adds where the mount table has this workspace, whether or not its daemon lives. */
void wg_list_mountpoints(const char *root, wg_strv *mountpoints);

/* Connects to nothing until the first call. */
wg_client *wg_client_new(const char *root);
/* How long another wgctl may keep the store, or a daemon take to start or to leave. */
#define WG_PATIENCE_MS 60000
/* Connects to a running daemon now, or returns -ECONNREFUSED. */
int wg_client_connect(wg_client *client);
/* Sends `request` and returns the reply in *reply, which may be NULL. */
int wg_client_call(wg_client *client, json_object *request, json_object **reply, wg_error *error);
/* Lets go of the store, if this process has it open, so that a mount can start. Call it before waiting for a
 * person. The next call opens it again. */
void wg_client_rest(wg_client *client);
void wg_client_free(wg_client *client);
WG_DEFINE_AUTOPTR(wg_client)
/* Whether a store that this process, or a daemon that it ended, let go of could not be closed in order. The
 * user has been told. */
bool wg_client_failed_to_close(void);

/* A new {"op": op}. */
json_object *wg_request_new(const char *op);
/* Adds to the `notices` of a reply. */
void wg_reply_add_notices(json_object *reply, const wg_strv *notices);

/* The wire format, one JSON object to a line, for both ends of a stream socket. */
int wg_wire_send(int socket, json_object *message);
/* Waits for one message of at most `limit` bytes. Returns -ECONNRESET at the end of the stream. */
int wg_wire_receive(int socket, size_t limit, json_object **message);
/* The same, without parsing it. */
int wg_wire_receive_line(int socket, size_t limit, wg_buf *line);
