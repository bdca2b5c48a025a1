#include "git_helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "packs.h"
#include "signable.h"
#include "wg/client.h"
#include "wg/io.h"
#include "wg/path.h"
#include "wg/text.h"

#define REPLY_LIMIT (256 * WG_MIB)
#define BLOCK (64 * WG_KIB)

/* `message` is NULL to only listen, and `reply` may be NULL. */
static int call(int host, json_object *message, json_object **reply, wg_error *error) {
    wg_autojson json_object *got = NULL;
    int r = (message ? wg_wire_send(host, message) : 0) ?: wg_wire_receive(host, REPLY_LIMIT, &got);
    if (r < 0)
        return wg_fail(error, r, "`wgctl run` outside the sandbox did not answer: %s", strerror(-r));
    if (wg_json_get(got, "error"))
        return wg_fail(error, -EREMOTEIO, "%s", wg_json_str(got, "error"));
    if (reply)
        *reply = wg_take(got);
    return 0;
}

/* Returns the connection, once the host has agreed to the request. */
static int begin(json_object *request, json_object **reply, wg_error *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv(WG_SANDBOX_SOCKET_VARIABLE) ?: "");
    wg_autoclose int host = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (host < 0 || connect(host, (struct sockaddr *)&address, sizeof address) < 0)
        return wg_fail(error, wg_errno(), "cannot reach `wgctl run` outside the sandbox: %s",
                       strerror(errno));
    return call(host, request, reply, error) ?: wg_take_fd(&host);
}

/* The same, where raw bytes follow. They must not come before the reply has been read. */
static int begin_stream(json_object *request, json_object **reply, wg_error *error) {
    wg_autojson json_object *go = json_object_new_object();
    wg_autoclose int host = begin(request, reply, error);
    if (host >= 0)
        wg_wire_send(host, go);
    return wg_take_fd(&host);
}

static int copy(int from, int to) {
    wg_autofree char *block = wg_alloc(BLOCK);
    for (;;) {
        ssize_t got = read(from, block, BLOCK);
        int r = got < 0 ? wg_errno() : wg_write_all(to, block, (size_t)got);
        if (got == 0 || (r < 0 && r != -EINTR))
            return r;
    }
}

/* Unbuffered, since what follows "connect" is not ours to read. */
static bool read_line(wg_buf *line) {
    wg_buf_clear(line);
    fflush(stdout);
    for (char c; read(STDIN_FILENO, &c, 1) == 1; wg_buf_putc(line, c))
        if (c == '\n')
            return true;
    return false;
}

/* The remote helper: see gitremote-helpers(7). */

typedef struct remote_helper {
    const char *remote, *url;
    int host;
    json_object *push;
    wg_strv leased;  /* the refs whose lease git has checked */
    bool takes_part; /* of the history or of the objects */
} remote_helper;

static void remote_helper_clear(remote_helper *helper) {
    wg_closep(&helper->host);
    json_object_put(helper->push);
    wg_strv_clear(&helper->leased);
}

static json_object *new_request(const char *op, const char *remote) {
    json_object *request = wg_request_new(op);
    wg_json_set_str(request, "remote", remote);
    return request;
}

static int rev_parse(const char *mode, const char *option, const char *name, wg_buf *line) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return wg_errno();
    wg_autoclose int reading = ends[0], writing = ends[1];
    if (fork() == 0) {
        dup2(writing, STDOUT_FILENO);
        execlp("git", "git", "rev-parse", mode, option, name, NULL);
        _exit(1);
    }
    wg_closep(&writing);
    int r = wg_read_all(reading, PATH_MAX, line);
    if (r < 0 || line->len == 0)
        return r ?: -ENOENT;
    wg_buf_resize(line, line->len - 1);
    return 0;
}

static int connect_to_mirror(const remote_helper *helper, wg_error *error) {
    wg_autojson json_object *request =
                                new_request(helper->takes_part ? "fetch" : "fetch-packs", helper->remote),
                            *reply = NULL;
    wg_autoclose int host = begin_stream(request, &reply, error);
    if (host < 0)
        return host;
    json_object *files = wg_json_get(reply, "files");
    wg_auto(wg_buf) folder = {0};
    if (wg_json_length(files) > 0)
        rev_parse("--path-format=absolute", "--git-path", "objects/pack", &folder);
    if (packs_receive(host, files, folder.len ? folder.data : NULL) < 0)
        return wg_fail(error, -ECONNRESET, "`wgctl run` outside the sandbox hung up");
    puts("");
    fflush(stdout);
    pid_t sender = fork();
    if (sender < 0)
        return wg_fail(error, wg_errno(), "cannot fork: %s", strerror(errno));
    if (sender == 0) {
        close(STDOUT_FILENO);
        copy(STDIN_FILENO, host);
        _exit(shutdown(host, SHUT_WR) < 0);
    }
    copy(host, STDOUT_FILENO);
    kill(sender, SIGKILL);
    return 0;
}

static int list_for_push(remote_helper *helper, wg_error *error) {
    wg_autojson json_object *request = new_request("push", helper->remote), *reply = NULL;
    wg_json_set_str(request, "url", helper->url);
    wg_closep(&helper->host);
    if ((helper->host = begin(request, &reply, error)) < 0)
        return helper->host;
    WG_JSON_EACH(ref, wg_json_get(reply, "refs")) {
        const char *line = json_object_get_string(ref);
        if (ref_at == 0 && strcspn(line, " ") > 40)
            puts(":object-format sha256");
        puts(line);
    }
    puts("");
    return 0;
}

static void set_option(remote_helper *helper, const char *option) {
    const char *lease = wg_after(option, "cas ");
    if (lease)
        wg_strv_consume(&helper->leased, wg_strndup(lease, strcspn(lease, ":")));
    helper->takes_part |= wg_text_matches(option, "depth* deepen* filter*");
    if (wg_streq(option, "dry-run true"))
        wg_json_set_bool(helper->push, "dry_run", true);
    /* The host signs no push, as if the remote had not asked. */
    puts(lease || wg_streq(option, "pushcert if-asked") ||
                 wg_text_matches(option, "dry-run* verbosity* progress* object-format* force-if-includes*")
             ? "ok"
             : "unsupported");
}

static int add_update(remote_helper *helper, const char *refspec, wg_error *error) {
    const char *from = refspec + (*refspec == '+'), *colon = strrchr(from, ':');
    wg_autofree char *source = wg_strndup(from, colon ? (size_t)(colon - from) : 0);
    wg_auto(wg_buf) id = {0};
    if (!colon || (*source && rev_parse("--verify", "--end-of-options", source, &id) < 0))
        return wg_fail(error, -EINVAL, "cannot tell what '%s' would push", refspec);
    json_object *update = wg_json_push_object(wg_json_get(helper->push, "updates"));
    wg_json_set_str(update, "ref", colon + 1);
    wg_json_set_str(update, "id", wg_buf_str(&id));
    wg_json_set_bool(update, "force", *refspec == '+' || wg_strv_contains(&helper->leased, colon + 1));
    return 0;
}

static int finish_push(remote_helper *helper, wg_error *error) {
    wg_autojson json_object *reply = NULL;
    int r = call(helper->host, helper->push, &reply, error);
    if (r < 0)
        return r;
    WG_JSON_EACH(result, wg_json_get(reply, "results")) {
        wg_autofree char *why = wg_text_escaped(wg_json_str(result, "error"));
        printf("%s %s%s%s\n", *why ? "error" : "ok", wg_json_str(result, "ref"), *why ? " " : "", why);
    }
    puts("");
    wg_json_add_array(helper->push, "updates");
    return 0;
}

static int run_remote_helper(const char *remote, const char *url, wg_error *error) {
    wg_auto(remote_helper) helper = {remote, url, -1, json_object_new_object()};
    wg_auto(wg_buf) line = {0};
    wg_json_add_array(helper.push, "updates");
    int r = 0;
    while (r == 0 && read_line(&line)) {
        const char *command = wg_buf_str(&line), *rest;
        if (wg_streq(command, "capabilities"))
            puts("connect\npush\noption\nobject-format\n");
        else if (wg_streq(command, "connect git-upload-pack"))
            return connect_to_mirror(&helper, error);
        else if (wg_after(command, "connect "))
            puts("fallback");
        else if (wg_streq(command, "list for-push"))
            r = list_for_push(&helper, error);
        else if ((rest = wg_after(command, "option ")))
            set_option(&helper, rest);
        else if ((rest = wg_after(command, "push ")))
            r = add_update(&helper, rest, error);
        else if (*command)
            r = wg_fail(error, -EOPNOTSUPP, "the host only fetches and pushes, and cannot '%s'", command);
        else if (wg_json_length(wg_json_get(helper.push, "updates")) > 0)
            r = finish_push(&helper, error);
        else
            break;
    }
    return r;
}

/* The transfer agent: see git-lfs's page on custom transfers. */

/* Git-lfs renames the file into its store, so it must be on the same file system. */
static int download(json_object *request, const char *folder, char **path, wg_error *error) {
    wg_autoclose int host = begin_stream(request, NULL, error);
    if (host < 0)
        return host;
    *path = wg_path_join(folder, "writeguard-XXXXXX");
    wg_autoclose int file = wg_make_folders(folder, 0777) ?: wg_sys(mkostemp(*path, O_CLOEXEC));
    int r = file < 0 ? file : wg_sys(fchmod(file, 0644)) ?: copy(host, file);
    return r < 0 ? wg_fail(error, r, "cannot write %s: %s", *path, strerror(-r)) : 0;
}

static int upload(json_object *request, const char *path, wg_error *error) {
    wg_autoclose int file = wg_sys(open(path, O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return wg_fail(error, file, "cannot read %s: %s", path, strerror(-file));
    wg_autoclose int host = begin(request, NULL, error);
    if (host < 0)
        return host;
    copy(file, host);
    shutdown(host, SHUT_WR);
    return call(host, NULL, NULL, error);
}

static void transfer(json_object *event, const char *remote, const char *folder, json_object *reply) {
    bool is_upload = wg_streq(wg_json_str(event, "event"), "upload");
    wg_autojson json_object *request = new_request(is_upload ? "lfs-upload" : "lfs-download", remote);
    wg_autofree char *path = NULL;
    wg_error error;
    wg_json_set_str(request, "oid", wg_json_str(event, "oid"));
    wg_json_set_int(request, "size", wg_json_int(event, "size"));
    int r = is_upload ? upload(request, wg_json_str(event, "path"), &error)
                      : download(request, folder, &path, &error);
    wg_json_set_str(reply, "event", "complete");
    wg_json_set_str(reply, "oid", wg_json_str(event, "oid"));
    wg_json_set_str(reply, "path", path ?: "");
    if (r < 0) {
        json_object *failure = wg_json_add_object(reply, "error");
        wg_json_set_int(failure, "code", -r);
        wg_json_set_str(failure, "message", error.message);
    }
}

static int run_transfer_agent(const char *folder) {
    wg_auto(wg_buf) line = {0}, remote = {0};
    signal(SIGPIPE, SIG_IGN);
    while (read_line(&line)) {
        wg_autojson json_object *event = wg_json_parse(wg_buf_str(&line), line.len),
                                *reply = json_object_new_object();
        if (wg_streq(wg_json_str(event, "event"), "init"))
            wg_json_bytes(event, "remote", &remote);
        else if (wg_is_one_of(wg_json_str(event, "event"), "upload download"))
            transfer(event, wg_buf_str(&remote), folder, reply);
        else
            break;
        puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
    }
    return 0;
}

/* It stands in for `ssh-keygen -Y sign ... FILE`, whose errors git shows. Git takes whatever it then finds in
 * FILE.sig for the signature, so this serves for GPG keys too. */
static int run_signer(int argc, char **argv, wg_error *error) {
    if (argc < 4 || !wg_streq(argv[2], "sign")) { /* to verify */
        execvp("ssh-keygen", argv);
        return wg_fail(error, wg_errno(), "cannot run ssh-keygen: %s", strerror(errno));
    }
    wg_auto(wg_buf) text = {0};
    wg_autojson json_object *request = wg_request_new("sign"), *given = json_object_new_object(),
                            *reply = NULL;
    int r = wg_read_file(AT_FDCWD, argv[argc - 1], SIGNABLE_LIMIT, &text);
    if (r < 0)
        return wg_fail(error, r, "cannot read what is to be signed, of at most 1 MiB: %s", strerror(-r));
    wg_json_set_bytes(given, "text", &text);
    wg_autoclose int host = begin(request, NULL, error);
    if ((r = host < 0 ? host : call(host, given, &reply, error)) < 0)
        return r;
    wg_autofree char *path = wg_format("%s.sig", argv[argc - 1]);
    const char *signature = wg_json_str(reply, "signature");
    r = wg_write_file(AT_FDCWD, path, signature, strlen(signature), 0600);
    return r < 0 ? wg_fail(error, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

bool git_helpers_have(const char *program) {
    return wg_is_one_of(wg_path_name(program), GIT_HELPER_REMOTE " " GIT_HELPER_LFS " " GIT_HELPER_SIGN);
}

int git_helpers_run(int argc, char **argv, wg_error *error) {
    const char *name = wg_path_name(argv[0]);
    if (wg_streq(name, GIT_HELPER_SIGN))
        return run_signer(argc, argv, error);
    if (argc < 2)
        return wg_fail(error, -EINVAL, "%s is for git to run", name);
    return wg_streq(name, GIT_HELPER_LFS) ? run_transfer_agent(argv[1])
                                          : run_remote_helper(argv[1], argc > 2 ? argv[2] : "", error);
}
