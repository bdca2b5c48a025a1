#include "wg/confine.h"

#include <fcntl.h>
#include <link.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef LANDLOCK_ACCESS_FS_TRUNCATE /* Debian 12's headers end at version 2 */
#define LANDLOCK_ACCESS_FS_TRUNCATE (1ULL << 14)
#endif

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
/* The only rights that a rule on something other than a folder may name. */
#define OF_FILES                                                                                             \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE |             \
     LANDLOCK_ACCESS_FS_TRUNCATE)

#define REFUSED_CALLS                                                                                        \
    "process_vm_readv process_vm_writev pidfd_getfd mount umount umount2 mount_setattr move_mount "          \
    "open_tree "                                                                                             \
    "fsopen fsmount fspick pivot_root chroot setns io_uring_setup bpf perf_event_open userfaultfd "          \
    "open_by_handle_at add_key request_key keyctl init_module finit_module delete_module kexec_load "        \
    "kexec_file_load reboot swapon swapoff acct iopl ioperm settimeofday clock_settime sethostname "         \
    "setdomainname"

int wg_landlock_abi(void) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return (int)WG_MAX(version, 0);
}

void wg_file_rights_clear(wg_file_rights *rights) {
    wg_strv_clear(&rights->read);
    wg_strv_clear(&rights->write);
    wg_strv_clear(&rights->execute);
}

/* Each version added the next bit. */
static uint64_t rights_of_version(int abi) {
    uint64_t last = abi >= 3   ? LANDLOCK_ACCESS_FS_TRUNCATE
                    : abi == 2 ? LANDLOCK_ACCESS_FS_REFER
                               : LANDLOCK_ACCESS_FS_MAKE_SYM;
    return 2 * last - 1;
}

static int allow(int ruleset, const char *path, uint64_t access) {
    struct statx st;
    wg_autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    /* It may be a mount of ours that does not answer yet. */
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &st) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : wg_errno();
    struct landlock_path_beneath_attr rule = {S_ISDIR(st.stx_mode) ? access : access & OF_FILES, fd};
    if (rule.allowed_access == 0)
        return 0;
    return wg_sys((int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
}

static int allow_each(int ruleset, const wg_strv *paths, uint64_t access) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < paths->count; i++)
        r = allow(ruleset, paths->items[i], access);
    return r;
}

/* The first object is the program itself. */
static int find_loader(struct dl_phdr_info *program, size_t size, void *path) {
    (void)size;
    for (size_t i = 0; i < program->dlpi_phnum; i++)
        if (program->dlpi_phdr[i].p_type == PT_INTERP)
            *(const char **)path =
                (const char *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr); // NOLINT
    return 1;
}

int wg_confine_files(const wg_file_rights *rights) {
    int abi = wg_landlock_abi();
    if (abi == 0)
        return -EOPNOTSUPP;
    uint64_t handled = rights_of_version(abi) & ~(rights->reads_all ? READING : 0);
    uint64_t running = handled & (READING | LANDLOCK_ACCESS_FS_EXECUTE);
    struct landlock_ruleset_attr attributes = {.handled_access_fs = handled};
    wg_autoclose int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (ruleset < 0)
        return wg_errno();

    const char *loader = NULL;
    if (rights->execute.count > 0)
        dl_iterate_phdr(find_loader, &loader);
    int r;
    if ((r = allow_each(ruleset, &rights->read, handled & READING)) < 0 ||
        (r = allow_each(ruleset, &rights->write, handled & ~(DEVICES | LANDLOCK_ACCESS_FS_EXECUTE))) < 0 ||
        (r = allow_each(ruleset, &rights->execute, running)) < 0 ||
        (loader && (r = allow(ruleset, loader, running)) < 0) ||
        (r = wg_sys(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))) < 0)
        return r;
    return wg_sys((int)syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static int add_rules(scmp_filter_ctx filter, uint32_t action, const char *names) {
    wg_auto(wg_strv) each = {0};
    wg_strv_split(&each, names, " ");
    int r = 0;
    for (size_t i = 0; r == 0 && i < each.count; i++) {
        int number = seccomp_syscall_resolve_name(each.items[i]);
        if (number >= 0)
            r = seccomp_rule_add(filter, action, number, 0);
    }
    return r;
}

static int load(scmp_filter_ctx filter) {
    return seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) ?: seccomp_load(filter);
}

int wg_confine_calls(const char *names) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int r = filter ? add_rules(filter, SCMP_ACT_ALLOW, names) ?: load(filter) : -ENOMEM;
    seccomp_release(filter);
    return r;
}

int wg_confine_refusing(const char *further) {
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return -ENOMEM;
    /* Kernels before 5.16 would otherwise turn speculative store bypass off, which slows every request. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    int r;
    /* Unix sockets stay, for NSS, syslog and the service manager. */
    if ((r = seccomp_rule_add(filter, refuse, SCMP_SYS(socket), 1, SCMP_A0(SCMP_CMP_NE, AF_UNIX))) == 0 &&
        (r = seccomp_rule_add(filter, refuse, SCMP_SYS(unshare), 1, SCMP_A0(SCMP_CMP_NE, CLONE_FS))) == 0 &&
        (r = seccomp_rule_add(filter, refuse, SCMP_SYS(ioctl), 1,
                              SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI))) == 0)
        r = add_rules(filter, refuse, REFUSED_CALLS) ?: add_rules(filter, refuse, further) ?: load(filter);
    seccomp_release(filter);
    return r;
}
