/* wg-keys: swaps stand-ins for secrets in the requests of one run. `wgctl run` starts it, with a socket as
 * its standard input. It is a program of its own so that other commands need not load the TLS libraries. */
#include <curl/curl.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "front.h"
#include "holder.h"
#include "message.h"
#include "wg/confine.h"
#include "wg/io.h"

#define CONTROL STDIN_FILENO

/* Threads, memory, and the descriptors that are handed over. Neither process can open a connection,
 * run a program or send a signal. Without clone3, the C library uses clone. */
#define COMMON_CALLS                                                                                         \
    "read write readv writev close recvmsg sendmsg recvfrom sendto recv send shutdown setsockopt "           \
    "getsockopt "                                                                                            \
    "getpeername getsockname poll ppoll ppoll_time64 epoll_create1 epoll_ctl epoll_wait epoll_pwait fcntl "  \
    "fcntl64 mmap mmap2 munmap mremap mprotect madvise brk clone futex futex_time64 set_robust_list rseq "   \
    "exit exit_group rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall getrandom getpid " \
    "gettid clock_gettime clock_gettime64 gettimeofday time clock_nanosleep sched_yield sched_getaffinity"
/* For the certificates that it trusts, for libcurl's own wake-ups, and see ignore_connect(). */
#define HOLDER_CALLS                                                                                         \
    COMMON_CALLS                                                                                             \
    " openat fstat fstat64 newfstatat fstatat64 statx stat lseek _llseek getdents64 socketpair "             \
    "connect eventfd2 pipe2 getuid geteuid getgid getegid"

static int confine(bool reads, const char *calls, wg_error *error) {
    wg_auto(wg_file_rights) rights = {.reads_all = reads};
    int r = wg_confine_files(&rights);
    if (r == 0 || r == -EOPNOTSUPP)
        r = wg_confine_calls(calls);
    return r < 0 ? wg_fail(error, r, "cannot confine itself: %s", strerror(-r)) : 0;
}

/* libcurl 7.88 connects even a socket that it is told is connected. So the call does nothing, and succeeds.
 */
static int ignore_connect(wg_error *error) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int r = filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(connect), 0) ?: seccomp_load(filter)
                   : -ENOMEM;
    seccomp_release(filter);
    return r < 0 ? wg_fail(error, r, "cannot confine itself: %s", strerror(-r)) : 0;
}

static int prepare_process(wg_error *error) {
    wg_auto(wg_strv) names = {0};
    int all = wg_sys(open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int r = all < 0 ? all : wg_list_open_folder(all, wg_collect_name, &names);
    WG_STRV_EACH(name, &names) { /* that folder, and whatever the caller of `wgctl run` left open */
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO)
            close(fd);
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    r = r ?: wg_sys(prctl(PR_SET_DUMPABLE, 0)); /* no core file, and no debugger */
    return r < 0 ? wg_fail(error, r, "cannot protect itself: %s", strerror(-r)) : 0;
}

static int receive_hosts(key_holder *holder, wg_strv *names, wg_error *error) {
    wg_auto(wg_buf) content = {0};
    int kind;
    while ((kind = message_receive(CONTROL, &content, NULL)) == MESSAGE_HOST) {
        wg_auto(wg_strv) words = {0};
        message_words(&content, &words);
        if (words.count != 2)
            break;
        wg_strv_add(names, words.items[0]);
        wg_strv_add(&holder->authorities, words.items[1]);
    }
    message_words(&content, &holder->trust);
    return kind == MESSAGE_TRUST && holder->trust.count == 2
               ? 0
               : wg_fail(error, -EPROTO, "this program is for `wgctl run` of the same version alone");
}

static int receive_keys(key_holder *holder, wg_error *error) {
    wg_auto(wg_buf) content = {0};
    int kind;
    while ((kind = message_receive(CONTROL, &content, NULL)) == MESSAGE_KEY) {
        wg_auto(wg_strv) words = {0};
        message_words(&content, &words);
        if (words.count != 4 && words.count != 6)
            break;
        held_key *key = WG_APPEND(holder->keys, holder->key_count);
        key->name = wg_strdup(words.items[0]);
        key->host = strtoul(words.items[1], NULL, 10);
        key->in_query = words.count == 6 ? wg_format("%s=%s", words.items[4], words.items[2]) : NULL;
        key->as_field = words.count == 6 ? wg_format("%s: %s", words.items[5], words.items[2]) : NULL;
        swap_add(&key->out, words.items[2], words.items[3]);
        swap_add_with_base64(&holder->back, words.items[3], words.items[2]);
    }
    return kind == MESSAGE_READY ? 0 : wg_fail(error, -EPROTO, "the keys did not arrive");
}

__attribute__((noreturn)) static void become_front(int control, const certificates *made) {
    wg_error error;
    close(CONTROL);
    if (confine(false, COMMON_CALLS, &error) < 0)
        message_send_text(control, MESSAGE_FAILURE, error.message);
    else if (message_send_text(control, MESSAGE_READY, "") == 0)
        front_serve(control, made);
    _exit(EXIT_SUCCESS);
}

/* Before any secret has been read, so that the front's memory never held one. */
static int start_front(key_holder *holder, const certificates *made, wg_error *error) {
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child < 0)
        return wg_fail(error, wg_errno(), "cannot start its second process: %s", strerror(errno));
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0)
        become_front(ends[1], made);
    holder->front = ends[0];
    wg_auto(wg_buf) said = {0};
    return message_receive(holder->front, &said, NULL) == MESSAGE_READY
               ? 0
               : wg_fail(error, -ECHILD, "its second process ended: %s", wg_buf_str(&said));
}

static int start(key_holder *holder, wg_error *error) {
    wg_auto(wg_strv) names = {0};
    wg_auto(certificates) made = {0};
    int r;
    if ((r = prepare_process(error)) < 0 || (r = receive_hosts(holder, &names, error)) < 0 ||
        (r = certificates_make(&names, &made, error)) < 0 || (r = start_front(holder, &made, error)) < 0)
        return r;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return wg_fail(error, -EIO, "libcurl does not start");
    if ((r = ignore_connect(error)) < 0 || (r = confine(true, HOLDER_CALLS, error)) < 0)
        return r;
    message_send_text(CONTROL, MESSAGE_CERTIFICATE, made.authority);
    return receive_keys(holder, error);
}

int main(void) {
    static key_holder holder; /* threads use it until the process ends */
    wg_error error;
    if (start(&holder, &error) < 0) {
        if (message_send_text(CONTROL, MESSAGE_FAILURE, error.message) < 0)
            fprintf(stderr, "wg-keys: %s\n", error.message);
        _exit(EXIT_FAILURE);
    }
    holder_serve(CONTROL, &holder);
    _exit(EXIT_SUCCESS);
}
