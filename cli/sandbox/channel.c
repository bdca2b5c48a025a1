#include "channel.h"

#include <sys/socket.h>

typedef union attachment {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} attachment;

int channel_pair(int *ours, int *theirs) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return wg_errno();
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

int channel_send(int channel, channel_kind kind, int value, int fd) {
    channel_message message = {kind, value};
    attachment rights = {.space = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof message}, .msg_iovlen = 1};
    if (fd >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.space + CMSG_LEN(0), &fd, sizeof fd);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    return sendmsg(channel, &packet, MSG_NOSIGNAL) < 0 ? wg_errno() : 0;
}

int channel_receive(int channel, channel_message *message, int *fd) {
    attachment rights = {.space = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t got;
    /* An end that closes with messages unread makes one read fail, ahead of the messages that it sent. */
    do
        got = recvmsg(channel, &packet, MSG_CMSG_CLOEXEC);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));

    *fd = -1;
    if (got > 0 && rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, rights.space + CMSG_LEN(0), sizeof *fd);
    return got == sizeof *message ? 0 : got < 0 ? wg_errno() : -ECONNRESET;
}
