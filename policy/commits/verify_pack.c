/* A pack is verified by the program that will read it, so that the two cannot understand it differently. */
#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "objects.h"
#include "wg/path.h"
#include "wg/text.h"
#include "wg/verify.h"

#define FANOUT 256

char *wg_verify_partner(const char *name) {
    wg_autofree char *folded = wg_path_folded(name);
    const char *dot = strrchr(name, '.');
    bool is_pack = wg_ends_with(folded, ".pack");
    if (!is_pack && !wg_ends_with(folded, ".idx"))
        return NULL;
    return wg_format("%.*s.%s", (int)(dot - name), name, is_pack ? "idx" : "pack");
}

/* An index does not name its hash, but its length fits only one. So what is verified for one kind of
 * repository is not read at all by the other. */
static const char *object_format(int index) {
    uint32_t start[2 + FANOUT] = {0};
    struct stat st;
    if (pread(index, start, sizeof start, 0) < 0 || fstat(index, &st) < 0)
        return "sha1";
    bool is_version_2 = memcmp(start, "\377tOc", 4) == 0;
    int64_t count = be32toh(start[is_version_2 ? 1 + FANOUT : FANOUT - 1]);
    int64_t least = FANOUT * 4 + count * (WG_SHA256_SIZE + (is_version_2 ? 8 : 4)) + 2 * WG_SHA256_SIZE;
    return st.st_size >= least ? "sha256" : "sha1";
}

/* Git wants the two files side by side under one name, wherever they are now. */
static int make_names(const char *scratch) {
    static const struct {
        const char *name;
        int fd;
    } links[] = {{VERIFIED_PACK, PACK_FD}, {VERIFIED_INDEX, INDEX_FD}};
    int r = wg_make_folders(scratch, 0700);
    for (size_t i = 0; i < WG_COUNT(links) && r == 0; i++) {
        wg_autofree char *path = wg_path_join(scratch, links[i].name);
        if (symlink(wg_fd_name_of(links[i].fd).text, path) < 0 && errno != EEXIST)
            r = wg_errno();
    }
    return r;
}

/* Its number is above those that the helper gets. */
static int open_for_helper(int fd) {
    wg_autoclose int file = wg_reopen(fd, O_RDONLY);
    return file < 0 ? file : wg_sys(fcntl(file, F_DUPFD_CLOEXEC, INDEX_FD + 1));
}

static int start(int pack, int index, int socket, const char *scratch, const char *git, pid_t *helper) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, pack, PACK_FD);
    posix_spawn_file_actions_adddup2(&actions, index, INDEX_FD);
    const char *argv[] = {VERIFIER_NAME, scratch, git, object_format(index), NULL};
    int r = posix_spawn(helper, SELF, &actions, NULL, (char *const *)argv, (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

/* Reads until the helper ends, and keeps the start of what it says. */
static int listen_until(int complaints, int64_t deadline, wg_buf *said) {
    for (char block[256];;) {
        int64_t left = deadline - wg_now_ms();
        int ready = left > 0 ? poll(&(struct pollfd){complaints, POLLIN}, 1, (int)left) : 0;
        ssize_t got = ready > 0 ? read(complaints, block, sizeof block) : -1;
        if (ready == 0 || got == 0 || (got < 0 && errno != EINTR))
            return ready == 0 ? -ETIMEDOUT : got == 0 ? 0 : wg_errno();
        if (got > 0 && said->len < sizeof block)
            wg_buf_add(said, block, (size_t)got);
    }
}

static int run(int pack, int index, const wg_verify_options *options, const char *git, wg_buf *said) {
    int ends[2], status = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return wg_errno();
    wg_autoclose int ours = ends[0], theirs = ends[1];
    pid_t helper;
    int r = start(pack, index, theirs, options->scratch, git, &helper);
    if (r < 0)
        return r;
    wg_closep(&theirs);
    options->before_reading(options->data);
    shutdown(ours, SHUT_WR);
    if ((r = listen_until(ours, wg_now_ms() + (int64_t)options->seconds * 1000, said)) < 0)
        kill(helper, SIGKILL);
    while (waitpid(helper, &status, 0) < 0)
        if (errno != EINTR)
            return wg_errno();
    return r < 0 ? r : status == 0 ? 0 : said->len > 0 ? -EBADMSG : -ECHILD;
}

int wg_verify_pack(int pack, int index, const wg_verify_options *options, wg_error *error) {
    wg_autofree char *git = objects_find_git(options->place);
    if (!git)
        return wg_fail(error, -ENOTSUP, "only git can verify a pack, and none is installed");
    wg_auto(wg_buf) said = {0};
    wg_autoclose int pack_file = open_for_helper(pack), index_file = open_for_helper(index);
    int r = pack_file < 0 ? pack_file : index_file < 0 ? index_file : make_names(options->scratch);
    if (r == 0 && (r = run(pack_file, index_file, options, git, &said)) == -EBADMSG)
        return wg_fail(error, r, "the pack does not hold what its index says (%.*s)",
                       (int)strcspn(wg_buf_str(&said), "\n"), wg_buf_str(&said));
    return r < 0 ? wg_fail(error, r, "the pack cannot be verified: %s", strerror(-r)) : 0;
}
