#include "child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wg/io.h"

#define MEMORY_LIMIT (2048 * WG_MIB)
#define OUTPUT_LIMIT (64 * WG_MIB)
#define CHUNK (64 * WG_KIB)

/* In shared memory, since a daemon that ignores SIGCHLD gets no exit status. */
typedef struct outcome {
    int result;
    wg_error error;
} outcome;

/* On top of what the process has already, which under a sanitizer is terabytes. */
static void limit_memory(void) {
    wg_auto(wg_buf) status = {0};
    wg_read_file(AT_FDCWD, "/proc/self/status", WG_MIB, &status);
    const char *line = strstr(wg_buf_str(&status), "VmData:");
    rlim_t bytes = MEMORY_LIMIT + (line ? strtoull(line + strlen("VmData:"), NULL, 10) * WG_KIB : 0);
    setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

__attribute__((noreturn)) static void be_child(child_job job, void *data, int out, outcome *shared) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    limit_memory();
    wg_error error = {""};
    int result = job(data, out, &error);
    shared->error = error;
    shared->result = result;
    _exit(0);
}

static int collect(int in, int seconds, wg_buf *output) {
    int64_t deadline = wg_now_ms() + (int64_t)seconds * 1000;
    while (output->len <= OUTPUT_LIMIT) {
        int64_t left = deadline - wg_now_ms();
        int ready = left > 0 ? poll(&(struct pollfd){.fd = in, .events = POLLIN}, 1, (int)left) : 0;
        if (ready == 0)
            return -ETIMEDOUT;
        ssize_t length = ready < 0 ? -1 : read(in, wg_buf_reserve(output, CHUNK), CHUNK);
        if (length == 0 || (length < 0 && errno != EINTR))
            return length == 0 ? 0 : wg_errno();
        wg_buf_resize(output, output->len + (size_t)WG_MAX(length, 0));
    }
    return -EFBIG;
}

static int run(child_job job, void *data, int seconds, wg_buf *output, outcome *shared) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return wg_errno();
    wg_autoclose int in = ends[0], out = ends[1];
    pid_t child = fork();
    if (child < 0)
        return wg_errno();
    if (child == 0)
        be_child(job, data, out, shared);
    wg_closep(&out);

    int result = collect(in, seconds, output);
    if (result < 0)
        kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return result;
}

int wg_git_in_child(child_job job, void *data, int seconds, wg_buf *output, wg_error *error) {
    outcome *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return wg_fail(error, wg_errno(), "cannot start a reader: %m");
    *shared = (outcome){-EIO, {"its objects crashed the reader, or need more than 2 GiB of memory"}};

    int result = run(job, data, seconds, output, shared);
    if (result == -ETIMEDOUT)
        wg_error_set(error, "reading it took longer than %d seconds", seconds);
    else if (result < 0)
        wg_error_set(error, "cannot run a reader: %s", strerror(-result));
    else if ((result = shared->result) < 0)
        wg_error_set(error, "%s", shared->error.message);
    munmap(shared, sizeof *shared);
    return result;
}
