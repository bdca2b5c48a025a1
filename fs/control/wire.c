/* One JSON object to a line. A caller waits for each reply, so nothing ever follows a message unasked. */
#include <sys/socket.h>

#include "control.h"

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

int wg_wire_receive(int socket, size_t limit, json_object **message) {
    const size_t block = 64 * WG_KIB;
    wg_auto(wg_buf) line = {0};
    for (const char *end = NULL; !end;) {
        char *fresh = wg_buf_reserve(&line, block);
        ssize_t got = recv(socket, fresh, block, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? wg_errno() : -ECONNRESET;
        wg_buf_resize(&line, line.len + (size_t)got);
        if (line.len > limit)
            return -EMSGSIZE;
        end = memchr(fresh, '\n', (size_t)got);
    }
    wg_autojson json_object *parsed = wg_json_parse(line.data, line.len - 1);
    if (!json_object_is_type(parsed, json_type_object))
        return -EBADMSG;
    *message = wg_take(parsed);
    return 0;
}

typedef union descriptor_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} descriptor_message;

int send_greeting(int socket, int proof) {
    descriptor_message control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &proof, sizeof proof);
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){'\n'}, 1},
                             .msg_iovlen = 1,
                             .msg_control = proof < 0 ? NULL : &control,
                             .msg_controllen = proof < 0 ? 0 : sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? wg_errno() : 0;
}

int receive_greeting(int socket, int *proof) {
    descriptor_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *proof = -1;
    if (got > 0 && message.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(proof, CMSG_DATA(&control.header), sizeof *proof);
    return got < 0 ? wg_errno() : got == 0 ? -ECONNRESET : 0;
}
