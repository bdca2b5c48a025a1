/* A library to preload into wgctl. It lists the calls on files, makes a chosen one fail, hands each sync
 * to the test in place of the disk, and feigns the machine's load. faults.py drives it through the file
 * $WG_FAULTS, which is mapped at load: later the daemon may not be allowed to open it. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum call_kind {
    OPENS = 1,
    READS = 2,
    WRITES = 4,
    REMOVES = 8,
    SYNCS = 16
} call_kind;
typedef enum fault_mode {
    OFF,
    LIST,
    ONCE,
    SAME_KIND,
    EVERY_KIND
} fault_mode;

/* As `Shared` in faults.py. */
static struct shared {
    atomic_uint mode;
    atomic_uint site;     /* the hash of the stack from which the chosen call is made */
    atomic_int countdown; /* the chosen call is this many calls away at that site */
    atomic_uint failing;  /* the kinds of call that fail from now on */
    atomic_uint reports_syncs;
    atomic_uint log_length;
    atomic_ulong syncing; /* an inode number, or ULONG_MAX for all; the test clears it */
    char folders[2][256]; /* only calls beneath these count */
    char load[256];       /* if set, this file stands in for /proc/loadavg */
    char log[4 << 20];
} * shared;

static size_t program_start, program_end;

/* libc's own function, past the wrapper of that name. */
#define NEXT(name, type)                                                                                     \
    ({                                                                                                       \
        static void *_Atomic next;                                                                           \
        if (!next)                                                                                           \
            next = dlsym(RTLD_NEXT, name);                                                                   \
        (__typeof__(type) *)next;                                                                            \
    })
#define system_call NEXT("syscall", long(long, ...))

static int find_program(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size, (void)data;
    program_start = info->dlpi_addr;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD)
            program_end = program_start + part->p_vaddr + part->p_memsz;
    return 1;
}

__attribute__((constructor)) static void load(void) {
    dl_iterate_phdr(find_program, NULL);
    backtrace((void *[1]){0}, 1); /* its first call loads a library */
    unsetenv("LD_PRELOAD");
    int fd = open(getenv("WG_FAULTS") ?: "", O_RDWR | O_CLOEXEC);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
}

/* Yields the path that a call is about, and returns whether it counts. */
static bool locate(int dir, const char *name, char path[static PATH_MAX]) {
    char link[32] = "/proc/self/cwd";
    if (dir != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", dir);
    if (strncmp(name, "/proc/self/fd/", strlen("/proc/self/fd/")) == 0) {
        size_t end = strlen("/proc/self/fd/") + strcspn(name + strlen("/proc/self/fd/"), "/");
        snprintf(link, sizeof link, "%.*s", (int)end, name);
        name += end + (name[end] == '/');
    }
    long length = *name == '/' ? 0 : system_call(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    if (length < 0)
        return false;
    snprintf(path + length, (size_t)(PATH_MAX - length), "%s%s", length && *name ? "/" : "", name);
    return strstr(path, shared->folders[0]) == path || strstr(path, shared->folders[1]) == path;
}

/* Yields the program's own part of the stack, for addr2line, and returns its hash. */
static unsigned read_stack(char text[static 512]) {
    void *frames[48];
    unsigned hash = 0;
    for (int i = 0, count = backtrace(frames, 48), at = 0; i < count; i++) {
        size_t address = (size_t)frames[i];
        if (address < program_start || address >= program_end)
            continue;
        hash = (hash ^ (unsigned)(address - program_start)) * 16777619;
        at += snprintf(text + at, 10, "%x ", (unsigned)(address - program_start - 1));
    }
    return hash;
}

static void log_call(unsigned site, const char *call, const char *path, const char *stack) {
    char line[PATH_MAX + 1024];
    unsigned length = (unsigned)snprintf(line, sizeof line, "%u\t%s\t%s\t%s\n", site, call, path, stack);
    unsigned at = atomic_fetch_add(&shared->log_length, length);
    if (at + length > sizeof shared->log)
        abort();
    memcpy(shared->log + at, line, length);
}

/* The files must keep still while it looks at them. */
static void wait_for_test(void) {
    while (shared->reports_syncs && shared->syncing)
        usleep(100);
}

/* Returns the error that a call is to give, or 0. */
static int choose_error(const char *call, call_kind kind, int dir, const char *name) {
    char path[PATH_MAX], stack[512] = "";
    wait_for_test();
    fault_mode mode = shared->mode;
    if (mode == OFF || !locate(dir, name ?: "", path))
        return 0;
    if (mode == LIST || shared->countdown > 0) {
        unsigned site = read_stack(stack);
        bool is_chosen = mode != LIST && site == shared->site && atomic_fetch_sub(&shared->countdown, 1) == 1;
        if (mode == LIST || is_chosen)
            log_call(site, call, path, stack);
        if (is_chosen && mode == ONCE)
            return EIO;
        if (is_chosen)
            shared->failing = mode == SAME_KIND ? kind : UINT_MAX;
    }
    if (!(shared->failing & kind))
        return 0;
    return mode == EVERY_KIND ? EIO : kind == OPENS ? EMFILE : kind == WRITES ? ENOSPC : EIO;
}

static bool fails(const char *call, call_kind kind, int dir, const char *name) {
    int before = errno, error = shared ? choose_error(call, kind, dir, name) : 0;
    errno = error ?: before;
    return error != 0;
}

/* Each wrapper has libc's name only for the linker, since the headers redirect and fortify those names. */
#define WRAPPER(result, name, parameters)                                                                    \
    result wrap_##name parameters __asm__(#name);                                                            \
    result wrap_##name parameters

#define WRAP(result, name, kind, dir, path, parameters, arguments)                                           \
    WRAPPER(result, name, parameters) {                                                                      \
        return fails(#name, kind, dir, path) ? -1 : NEXT(#name, wrap_##name) arguments;                      \
    }

typedef const char *text;
#define CWD AT_FDCWD

static text redirected(text path) {
    return shared && *shared->load && strcmp(path, "/proc/loadavg") == 0 ? shared->load : path;
}

/* clang-format off */
WRAP(int, __open64_2, OPENS, CWD, p, (text p, int a), (p, a))
WRAP(int, __openat64_2, OPENS, fd, p, (int fd, text p, int a), (fd, redirected(p), a))

WRAP(int, access, READS, CWD, p, (text p, int a), (p, a))
WRAP(int, faccessat, READS, fd, p, (int fd, text p, int a, int b), (fd, p, a, b))
WRAP(int, flock, READS, fd, "", (int fd, int a), (fd, a))
WRAP(int, fstat64, READS, fd, "", (int fd, void *a), (fd, a))
WRAP(int, fstatat64, READS, fd, p, (int fd, text p, void *a, int b), (fd, p, a, b))
WRAP(int, fstatfs64, READS, fd, "", (int fd, void *a), (fd, a))
WRAP(int, fstatvfs64, READS, fd, "", (int fd, void *a), (fd, a))
WRAP(int, lstat64, READS, CWD, p, (text p, void *a), (p, a))
WRAP(int, stat64, READS, CWD, p, (text p, void *a), (p, a))
WRAP(int, statx, READS, fd, p, (int fd, text p, int a, unsigned b, void *c), (fd, p, a, b, c))
WRAP(off_t, lseek64, READS, fd, "", (int fd, off_t a, int b), (fd, a, b))
WRAP(ssize_t, getdents64, READS, fd, "", (int fd, void *a, size_t b), (fd, a, b))
WRAP(ssize_t, getxattr, READS, CWD, p, (text p, text a, void *b, size_t c), (p, a, b, c))
WRAP(ssize_t, listxattr, READS, CWD, p, (text p, char *a, size_t b), (p, a, b))
WRAP(ssize_t, pread64, READS, fd, "", (int fd, void *a, size_t b, off_t c), (fd, a, b, c))
WRAP(ssize_t, read, READS, fd, "", (int fd, void *a, size_t b), (fd, a, b))
WRAP(ssize_t, readlink, READS, CWD, p, (text p, char *a, size_t b), (p, a, b))
WRAP(ssize_t, readlinkat, READS, fd, p, (int fd, text p, char *a, size_t b), (fd, p, a, b))

WRAP(int, chmod, WRITES, CWD, p, (text p, mode_t a), (p, a))
WRAP(int, fallocate64, WRITES, fd, "", (int fd, int a, off_t b, off_t c), (fd, a, b, c))
WRAP(int, fchmod, WRITES, fd, "", (int fd, mode_t a), (fd, a))
WRAP(int, fchownat, WRITES, fd, p, (int fd, text p, uid_t a, gid_t b, int c), (fd, p, a, b, c))
WRAP(int, futimens, WRITES, fd, "", (int fd, const void *a), (fd, a))
WRAP(int, inotify_add_watch, WRITES, CWD, p, (int a, text p, unsigned b), (a, p, b))
WRAP(int, linkat, WRITES, fd, p, (int a, text b, int fd, text p, int c), (a, b, fd, p, c))
WRAP(int, mkdir, WRITES, CWD, p, (text p, mode_t a), (p, a))
WRAP(int, mkdirat, WRITES, fd, p, (int fd, text p, mode_t a), (fd, p, a))
WRAP(int, mknodat, WRITES, fd, p, (int fd, text p, mode_t a, dev_t b), (fd, p, a, b))
WRAP(int, rename, WRITES, CWD, p, (text a, text p), (a, p))
WRAP(int, renameat, WRITES, fd, p, (int a, text b, int fd, text p), (a, b, fd, p))
WRAP(int, renameat2, WRITES, fd, p, (int a, text b, int fd, text p, unsigned c), (a, b, fd, p, c))
WRAP(int, setxattr, WRITES, CWD, p, (text p, text a, const void *b, size_t c, int d), (p, a, b, c, d))
WRAP(int, symlinkat, WRITES, fd, p, (text a, int fd, text p), (a, fd, p))
WRAP(int, utimensat, WRITES, fd, p, (int fd, text p, const void *a, int b), (fd, p, a, b))
WRAP(ssize_t, copy_file_range, WRITES, fd, "", (int a, off_t *b, int fd, off_t *c, size_t d, unsigned e),
     (a, b, fd, c, d, e))
WRAP(ssize_t, pwrite64, WRITES, fd, "", (int fd, const void *a, size_t b, off_t c), (fd, a, b, c))
WRAP(ssize_t, pwritev64v2, WRITES, fd, "", (int fd, const void *a, int b, off_t c, int d), (fd, a, b, c, d))
WRAP(ssize_t, write, WRITES, fd, "", (int fd, const void *a, size_t b), (fd, a, b))
WRAP(ssize_t, writev, WRITES, fd, "", (int fd, const void *a, int b), (fd, a, b))

WRAP(int, ftruncate64, REMOVES, fd, "", (int fd, off_t a), (fd, a))
WRAP(int, removexattr, REMOVES, CWD, p, (text p, text a), (p, a))
WRAP(int, rmdir, REMOVES, CWD, p, (text p), (p))
WRAP(int, unlink, REMOVES, CWD, p, (text p), (p))
WRAP(int, unlinkat, REMOVES, fd, p, (int fd, text p, int a), (fd, p, a))
/* clang-format on */

/* As libc does, this takes as many arguments as there can be, whether they were given or not. */
#define TAKE_REST(last, rest)                                                                                \
    va_list list;                                                                                            \
    va_start(list, last);                                                                                    \
    for (size_t i = 0; i < sizeof(rest) / sizeof *(rest); i++)                                               \
        (rest)[i] = va_arg(list, void *);                                                                    \
    va_end(list)

WRAPPER(int, open64, (text path, int flags, ...)) {
    void *mode[1];
    TAKE_REST(flags, mode);
    return fails("open", OPENS, CWD, path) ? -1 : NEXT("open64", wrap_open64)(path, flags, *mode);
}

WRAPPER(int, openat64, (int dir, text path, int flags, ...)) {
    void *mode[1];
    TAKE_REST(flags, mode);
    return fails("openat", OPENS, dir, path)
               ? -1
               : NEXT("openat64", wrap_openat64)(dir, redirected(path), flags, *mode);
}

WRAPPER(int, fcntl64, (int fd, int command, ...)) {
    void *argument[1];
    TAKE_REST(command, argument);
    if (command == F_DUPFD_CLOEXEC && fails("fcntl", OPENS, fd, ""))
        return -1;
    return NEXT("fcntl64", wrap_fcntl64)(fd, command, *argument);
}

WRAPPER(long, syscall, (long number, ...)) {
    void *a[6];
    TAKE_REST(number, a);
    if (number == SYS_openat2 && fails("openat2", OPENS, (int)(long)a[0], a[1]))
        return -1;
    return system_call(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* These two make their system calls inside libc. */

WRAPPER(char *, realpath, (text path, char *resolved)) {
    return fails("realpath", READS, CWD, path) ? NULL : NEXT("realpath", wrap_realpath)(path, resolved);
}

WRAPPER(ssize_t, __getdelim, (char **line, size_t *size, int end, FILE *file)) {
    if (!fails("getline", READS, fileno(file), ""))
        return NEXT("__getdelim", wrap___getdelim)(line, size, end, file);
    file->_flags |= _IO_ERR_SEEN;
    return -1;
}

static int report_sync(const char *call, int fd, bool whole_disk) {
    struct stat st;
    if (NEXT("fstat64", wrap_fstat64)(fd, &st) < 0 || fails(call, SYNCS, fd, ""))
        return -1;
    if (fcntl(fd, F_GETFL) & O_PATH) {
        errno = EBADF;
        return -1;
    }
    unsigned long what = whole_disk ? ULONG_MAX : st.st_ino;
    while (shared->reports_syncs &&
           !atomic_compare_exchange_strong(&shared->syncing, &(unsigned long){0}, what))
        usleep(100);
    wait_for_test();
    return 0;
}

WRAPPER(int, fsync, (int fd)) {
    return report_sync("fsync", fd, false);
}

WRAPPER(int, fdatasync, (int fd)) {
    return report_sync("fdatasync", fd, false);
}

WRAPPER(int, syncfs, (int fd)) {
    return report_sync("syncfs", fd, true);
}
