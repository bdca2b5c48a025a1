/* The helper process, and the only file that calls libgit2. It confines itself before it reads any object.
 *
 *   writeguard-objects [GITDIR]       libgit2 answers, with the refs of GITDIR if that is given
 *   writeguard-objects GITDIR GIT     the program GIT answers, in the empty GITDIR
 *   writeguard-verify FOLDER GIT HASH   the program GIT verifies the pack that FOLDER has links to
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "objects.h"
#include "wg/alternates.h"
#include "wg/confine.h"
#include "wg/libgit2.h"
#include "wg/path.h"

#define MEMORY_LIMIT (2048 * WG_MIB)

#define READING_CALLS                                                                                        \
    "read pread64 write close open openat lseek _llseek access faccessat faccessat2 readlink readlinkat "    \
    "getcwd getdents64 stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx fcntl fcntl64 "    \
    "brk mmap mmap2 munmap mremap mprotect madvise futex getrandom getpid gettid getuid getuid32 geteuid "   \
    "geteuid32 clock_gettime clock_gettime64 gettimeofday rt_sigaction rt_sigprocmask rt_sigreturn "         \
    "sigaltstack exit_group "
#define STARTING_CALLS "execve arch_prctl set_tid_address set_robust_list set_tls rseq chdir uname "
#define THREAD_CALLS "clone clone3 exit sched_getaffinity"
#define SYSTEM_LIBRARIES "/usr /lib /lib64 /etc/ld.so.cache"

/* On top of what the process has already, which under a sanitizer is terabytes. */
static void limit_memory(void) {
    wg_auto(wg_buf) status = {0};
    const char *line = wg_read_file(AT_FDCWD, "/proc/self/status", WG_MIB, &status) < 0
                           ? NULL
                           : strstr(wg_buf_str(&status), "VmData:");
    rlim_t bytes = MEMORY_LIMIT + (line ? strtoull(line + strlen("VmData:"), NULL, 10) * WG_KIB : 0);
    setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static void allow_git(wg_file_rights *rights, const char *git) {
    wg_autofree char *bin = wg_path_parent(git);
    wg_strv_consume(&rights->read, wg_path_join(bin, "../lib"));
    wg_strv_split(&rights->read, SYSTEM_LIBRARIES, " ");
    wg_strv_add(&rights->write, "/dev/null");
    wg_strv_add(&rights->execute, git);
}

static int confine(const char *gitdir, const char *git) {
    wg_auto(wg_file_rights) rights = {0};
    wg_strv_add(&rights.read, ".");
    wg_alternates_list(".", &rights.read);
    if (gitdir)
        wg_strv_add(&rights.read, gitdir);
    if (git) {
        allow_git(&rights, git);
    } else if (gitdir) {
        wg_strv_add(&rights.read, ".."); /* the refs that worktrees share */
    }
    int r = wg_confine_files(&rights);
    return r < 0 && r != -EOPNOTSUPP ? r
                                     : wg_confine_calls(git ? READING_CALLS STARTING_CALLS : READING_CALLS);
}

static void become_git(const char *gitdir, const char *git) {
    const char *argv[] = {"git", "--git-dir", gitdir, "cat-file", "--batch-command", NULL};
    const char *environment[] = {"GIT_OBJECT_DIRECTORY=.", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C", NULL};
    execve(git, (char *const *)argv, (char *const *)environment);
}

/* Nothing is run and nothing written, so neither the owner matters nor extensions that leave objects and refs
 * as they are. Our caller checks each object's ID, and keeps what it needs again. */
static void relax_libgit2(void) {
    static const char *extensions[] = {"worktreeconfig",  "relativeworktrees",   "partialclone",
                                       "preciousobjects", "submodulepathconfig", "objectformat",
                                       "refstorage"};
    wg_libgit2.libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    wg_libgit2.libgit2_opts(GIT_OPT_SET_EXTENSIONS, extensions, WG_COUNT(extensions));
    wg_libgit2.libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
    wg_libgit2.libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
    for (int level = GIT_CONFIG_LEVEL_SYSTEM; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
        wg_libgit2.libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
}

static bool resolve(git_repository *repository, git_odb *odb, const char *name, git_oid *id) {
    git_oid start;
    size_t length = strlen(name);
    if (wg_libgit2.oid_fromstrn(&start, name, length) == 0 && length >= GIT_OID_MINPREFIXLEN) {
        *id = start;
        return length == (size_t)2 * WG_SHA1_SIZE ||
               wg_libgit2.odb_exists_prefix(id, odb, &start, length) == 0;
    }
    git_object *object;
    if (wg_libgit2.revparse_single(&object, repository, name) < 0)
        return false;
    *id = *wg_libgit2.object_id(object);
    wg_libgit2.object_free(object);
    return true;
}

static void note_parent(git_odb_object *object, char *parent) {
    const size_t id_length = (size_t)2 * WG_SHA1_SIZE, start = strlen("tree \nparent ") + id_length;
    bool fits = wg_libgit2.odb_object_type(object) == GIT_OBJECT_COMMIT &&
                wg_libgit2.odb_object_size(object) > start + id_length;
    snprintf(parent, id_length + 1, "%.*s", fits ? (int)id_length : 0,
             fits ? (const char *)wg_libgit2.odb_object_data(object) + start : "");
    if (wg_git_id_length(parent) == 0)
        *parent = '\0';
}

static void answer(git_repository *repository, git_odb *odb, const char *request) {
    const char *wanted = wg_after(request, "contents "), *name = wanted ? wanted : wg_after(request, "info ");
    static wg_oid parent;
    if (wanted && wg_after(wanted, NEXT_PARENT))
        name = *parent.hex ? parent.hex : NULL;
    git_oid id;
    git_odb_object *object = NULL;
    git_object_t type = GIT_OBJECT_INVALID;
    size_t size = 0;
    if (!name || !resolve(repository, odb, name, &id) ||
        (wanted ? wg_libgit2.odb_read(&object, odb, &id)
                : wg_libgit2.odb_read_header(&size, &type, odb, &id)) < 0) {
        puts("missing");
        return;
    }
    if (object) {
        type = wg_libgit2.odb_object_type(object);
        size = wg_libgit2.odb_object_size(object);
        note_parent(object, parent.hex);
    }
    printf("%s %s %zu\n", wg_libgit2.oid_tostr_s(&id), wg_libgit2.object_type2string(type), size);
    if (object) {
        fwrite(wg_libgit2.odb_object_data(object), 1, size, stdout);
        putchar('\n');
    }
    wg_libgit2.odb_object_free(object);
}

static void serve(const char *gitdir) {
    static char output[64 * WG_KIB];
    git_odb *odb;
    git_repository *repository = NULL;
    setvbuf(stdout, output, _IOFBF, sizeof output);
    if (wg_libgit2_start() < 0)
        return;
    relax_libgit2();
    if (wg_libgit2.odb_open(&odb, "./") < 0 ||
        ((!gitdir || wg_libgit2.repository_open_bare(&repository, gitdir) < 0) &&
         wg_libgit2.repository_wrap_odb(&repository, odb) < 0))
        return;
    /* Requests that come together are answered together. */
    static char input[64 * WG_KIB];
    size_t length = 0;
    for (ssize_t got;
         fflush(stdout) == 0 && (got = read(STDIN_FILENO, input + length, sizeof input - length)) > 0;) {
        char *request = input, *last = input + length + got;
        for (char *end; (end = memchr(request, '\n', (size_t)(last - request))); request = end + 1) {
            *end = '\0';
            answer(repository, odb, request);
        }
        memmove(input, request, length = (size_t)(last - request));
    }
}

static void become_verifier(const char *folder, const char *git, const char *hash) {
    wg_auto(wg_file_rights) rights = {0};
    wg_strv_add(&rights.read, wg_fd_name_of(PACK_FD).text);
    wg_strv_add(&rights.read, wg_fd_name_of(INDEX_FD).text);
    allow_git(&rights, git);
    limit_memory();
    int r =
        chdir(folder) < 0 || close_range(INDEX_FD + 1, ~0U, 0) < 0 ? wg_errno() : wg_confine_files(&rights);
    if ((r < 0 && r != -EOPNOTSUPP) || wg_confine_calls(READING_CALLS STARTING_CALLS THREAD_CALLS) < 0)
        return;
    if (read(STDIN_FILENO, &(char){0}, 1) != 0) /* its end is the word to begin */
        return;
    wg_autofree char *format = wg_format("--object-format=%s", hash);
    const char *argv[] = {"git", "index-pack", "--verify", format, VERIFIED_PACK, NULL};
    const char *environment[] = {"GIT_DIR=none", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C", NULL};
    execve(git, (char *const *)argv, (char *const *)environment);
}

void wg_objects_serve_if_asked(int argc, char **argv) {
    if (argc == 4 && wg_streq(argv[0], VERIFIER_NAME)) {
        become_verifier(argv[1], argv[2], argv[3]);
        _exit(EXIT_FAILURE);
    }
    if (argc < 1 || !wg_streq(argv[0], HELPER_NAME))
        return;
    const char *gitdir = argc > 1 ? argv[1] : NULL, *git = argc > 2 ? argv[2] : NULL;
    limit_memory();
    if ((!git && wg_libgit2_load() < 0) || fchdir(OBJECTS_FD) < 0 || close_range(OBJECTS_FD, ~0U, 0) < 0 ||
        confine(gitdir, git) < 0)
        _exit(EXIT_FAILURE);
    if (git)
        become_git(gitdir, git);
    else
        serve(gitdir);
    _exit(EXIT_SUCCESS);
}
