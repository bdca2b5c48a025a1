#include "filter.h"

#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "wg/buf.h"

/* Left out on purpose: keyrings (not namespaced), io_uring (bypasses this filter), bpf, perf, userfaultfd,
 * file handles, and all that administers the machine. A name that this architecture lacks is passed over. */
static const char *const allowed[] = {
    /* files */
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 "
    "fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync flock fstat "
    "fstatfs "
    "fsync ftruncate futimesat getcwd getdents getdents64 ioctl lchown link linkat lseek lstat mkdir mkdirat "
    "mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev "
    "pwritev2 "
    "read readahead readlink readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs "
    "statx symlink symlinkat sync sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat "
    "utimes write writev",
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr lremovexattr "
    "lsetxattr removexattr setxattr",
    /* waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex "
    "futex_waitv inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy "
    "io_getevents io_pgetevents io_setup io_submit poll ppoll pselect6 select",
    /* memory */
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 mlockall "
    "mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy",
    /* processes, and debugging them */
    "arch_prctl capget capset clone clone3 execve execveat exit exit_group fork get_robust_list getcpu "
    "getpgid "
    "getpgrp getpid getppid getpriority getrandom getrlimit getrusage getsid gettid ioprio_get ioprio_set "
    "personality pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace restart_syscall rseq "
    "set_robust_list set_tid_address setpgid setpriority setrlimit setsid sysinfo times uname vfork wait4 "
    "waitid",
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield",
    "getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid setgroups setregid "
    "setresgid setresuid setreuid setuid",
    /* signals and time */
    "kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill",
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time "
    "timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime "
    "timerfd_settime",
    /* sockets and IPC, within the sandbox's namespaces */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg "
    "sendmmsg "
    "sendmsg sendto setsockopt shutdown socket socketpair",
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd "
    "semctl "
    "semget semop semtimedop shmat shmctl shmdt shmget",
    /* an agent's own sandbox */
    "chroot landlock_add_rule landlock_create_ruleset landlock_restrict_self mount mount_setattr move_mount "
    "open_tree pivot_root seccomp sethostname setns umount2 unshare",
    /* what other architectures call the same things */
    "_llseek _newselect arm_fadvise64_64 cacheflush chown32 clock_getres_time64 clock_gettime64 "
    "clock_nanosleep_time64 fchown32 fcntl64 fstat64 fstatat64 fstatfs64 ftruncate64 futex_time64 getegid32 "
    "geteuid32 getgid32 getgroups32 getresgid32 getresuid32 getuid32 lchown32 lstat64 mmap2 ppoll_time64 "
    "pselect6_time64 recv riscv_flush_icache send sendfile64 set_tls sigreturn stat64 statfs64 truncate64 "
    "ugetrlimit utimensat_time64",
};

static int finish(scmp_filter_ctx filter, int r, int fd) {
    if (r == 0)
        r = seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    return r;
}

int filter_write_allowlist(int fd) {
    wg_auto(wg_strv) names = {0};
    for (size_t i = 0; i < WG_COUNT(allowed); i++)
        wg_strv_split(&names, allowed[i], " ");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int r = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        int number = seccomp_syscall_resolve_name(names.items[i]);
        if (number >= 0)
            r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return finish(filter, r, fd);
}

/* The kernel reads these arguments as 32 bits, so the upper half must not count. */
static int refuse(scmp_filter_ctx filter, int code, int call, unsigned argument, uint32_t value) {
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO((unsigned)code), call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value));
}

int filter_write_arguments(int fd) {
    /* Typing into a terminal, pasting into a console, and loading a line discipline. */
    static const uint32_t requests[] = {TIOCSTI, TIOCLINUX, TIOCSETD};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int r = filter ? 0 : -ENOMEM;
    for (size_t i = 0; r == 0 && i < WG_COUNT(requests); i++)
        r = refuse(filter, EPERM, SCMP_SYS(ioctl), 1, requests[i]);

    /* Other families, AF_VSOCK above all, reach past a network namespace. */
    for (uint32_t family = 0; r == 0 && family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            r = refuse(filter, EAFNOSUPPORT, SCMP_SYS(socket), 0, family);
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1,
                             SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    return finish(filter, r, fd);
}
