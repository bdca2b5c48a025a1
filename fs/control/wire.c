/* One JSON object to a line. A caller waits for each reply, so nothing ever follows a message unasked. */
#include <sys/socket.h>

#include "wg/client.h"

json_object *wg_request_new(const char *op) {
    json_object *request = json_object_new_object();
    wg_json_set_str(request, "op", op);
    return request;
}

static int send_all(int socket, const char *data, size_t len) {
    for (size_t done = 0; done < len;) {
        ssize_t sent = send(socket, data + done, len - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return wg_errno();
        done += (size_t)WG_MAX(sent, 0);
    }
    return 0;
}

int wg_wire_send(int socket, json_object *message) {
    size_t len;
    const char *line = wg_json_wire(message, &len);
    int r = send_all(socket, line, len);
    return r < 0 ? r : send_all(socket, "\n", 1);
}

int wg_wire_receive_line(int socket, size_t limit, wg_buf *line) {
    const size_t block = 64 * WG_KIB;
    for (const char *end = NULL; !end;) {
        char *fresh = wg_buf_reserve(line, block);
        ssize_t got = recv(socket, fresh, block, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? wg_errno() : -ECONNRESET;
        wg_buf_resize(line, line->len + (size_t)got);
        if (line->len > limit)
            return -EMSGSIZE;
        end = memchr(fresh, '\n', (size_t)got);
    }
    wg_buf_resize(line, line->len - 1);
    return 0;
}

int wg_wire_receive(int socket, size_t limit, json_object **message) {
    wg_auto(wg_buf) line = {0};
    int r = wg_wire_receive_line(socket, limit, &line);
    if (r < 0)
        return r;
    wg_autojson json_object *parsed = wg_json_parse(line.data, line.len);
    if (!json_object_is_type(parsed, json_type_object))
        return -EBADMSG;
    *message = wg_take(parsed);
    return 0;
}

void wg_reply_add_notices(json_object *reply, const wg_strv *notices) {
    json_object *array = wg_json_get(reply, "notices") ?: wg_json_add_array(reply, "notices");
    WG_STRV_EACH(notice, notices)
        wg_json_push_str(array, notice);
}
