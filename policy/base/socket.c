/* Passing a descriptor over a Unix socket. */
#include <sys/socket.h>

#include "wg/io.h"

typedef union attachment {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} attachment;

int wg_send_with_fd(int socket, const void *data, size_t len, int fd) {
    attachment rights = {.space = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)data, len}, .msg_iovlen = 1};
    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.space + CMSG_LEN(0), &fd, sizeof fd);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? wg_errno() : 0;
}

int wg_receive_with_fd(int socket, void *data, size_t len, int *fd) {
    attachment rights = {.space = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){data, len},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (got > 0 && rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, rights.space + CMSG_LEN(0), sizeof *fd);
    return wg_sys((int)got);
}
