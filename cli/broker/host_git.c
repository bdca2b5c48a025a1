#include "host_git.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wg/alternates.h"
#include "wg/confine.h"
#include "wg/gitinstall.h"
#include "wg/io.h"
#include "wg/location.h"
#include "wg/path.h"
#include "wg/text.h"

#define GITDIR "git"
#define SETTINGS "settings"
#define TOKEN_SETTINGS "token-settings"
#define OUTPUT_LIMIT (64 * WG_MIB)
#define COMPLAINT_LIMIT 800
#define MOST_MINUTES 60
#define CANNOT_RUN 127

/* What would lead git to another repository, or make it print credentials. */
#define DROPPED_VARIABLES                                                                                    \
    "PATH PWD GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_NAMESPACE "       \
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_CONFIG GIT_TRACE* "                \
    "GIT_CURL_VERBOSE GIT_LFS_SKIP_* GIT_TERMINAL_PROMPT GIT_ASKPASS SSH_ASKPASS* GCM_INTERACTIVE"
/* With a token alone, git also loses the user's files (.netrc too) and Kerberos tickets, and every
 * protocol that needs no token. */
#define USERS_VARIABLES                                                                                      \
    "HOME XDG_CONFIG_HOME NETRC GIT_CONFIG_* GIT_SSL_CERT GIT_SSL_KEY GIT_ALLOW_PROTOCOL KRB5CCNAME"
#define TOKEN_ONLY "HOME=/nonexistent KRB5CCNAME=FILE:/nonexistent GIT_ALLOW_PROTOCOL=http:https"
#define NO_PROMPTS "GIT_TERMINAL_PROMPT=0 GIT_ASKPASS= SSH_ASKPASS_REQUIRE=never GCM_INTERACTIVE=never"

/* Of the borrowed objects only the objects count: not their repository's refs, nor its caches. */
static const char own_config[] = "[core]\n\tbare = true\n\thooksPath = /dev/null\n\tfsmonitor = false\n"
                                 "\tcommitGraph = false\n\tmultiPackIndex = false\n"
                                 "\talternateRefsCommand = \"cat tips 2>/dev/null; :\"\n"
                                 "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
                                 "[fetch]\n\twriteCommitGraph = false\n\tunpackLimit = 1\n"
                                 "[pack]\n\tuseBitmaps = false\n"
                                 "[push]\n\tgpgSign = false\n\tpushOption =\n"
                                 "[uploadpack]\n\tallowFilter = true\n\tallowAnySHA1InWant = true\n"
                                 "\thideRefs = refs/writeguard\n"
                                 "[lfs]\n\tstorage = lfs\n\tskipDownloadErrors = false\n";

static void put_quoted(wg_buf *out, const char *text) {
    wg_buf_putc(out, '"');
    for (const char *c = text; *c; c++) {
        if (strchr("\"\\\n", *c))
            wg_buf_putc(out, '\\');
        wg_buf_add(out, *c == '\n' ? "n" : c, 1);
    }
    wg_buf_putc(out, '"');
}

void host_git_put_setting(wg_buf *out, const char *section, const char *subsection, const char *name,
                          const char *value) {
    wg_buf_printf(out, "[%s%s", section, subsection ? " " : "");
    if (subsection)
        put_quoted(out, subsection);
    wg_buf_printf(out, "]\n\t%s = ", name);
    put_quoted(out, value);
    wg_buf_putc(out, '\n');
}

char *host_git_without_logins(const char *text) {
    wg_buf out = {0};
    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *authority = mark + strlen("://");
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \n"));
        wg_buf_add(&out, text, (size_t)(authority - text));
        text = at ? at + 1 : authority;
    }
    wg_buf_puts(&out, text);
    return wg_buf_take(&out);
}

char *host_git_run_folder(const char *root) {
    wg_autofree char *store = wg_store_path(root);
    return wg_format("%s/broker/%d", store, getpid());
}

void host_git_clean_up(const char *root) {
    wg_autofree char *own = host_git_run_folder(root), *all = wg_path_parent(own);
    wg_auto(wg_strv) names = {0};
    wg_autoclose int fd = open(all, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        wg_list_open_folder(fd, wg_collect_name, &names);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *folder = wg_path_join(all, name), *process = wg_path_join("/proc", name);
        if (wg_streq(folder, own) || (access(process, F_OK) < 0 && errno == ENOENT))
            wg_remove_tree(folder);
    }
}

char *host_git_path(const host_git *git, const char *name) {
    return wg_format("%s/" GITDIR "/%s", git->folder, name);
}

int host_git_write(const host_git *git, const char *name, const wg_buf *text, wg_error *error) {
    wg_autofree char *path = host_git_path(git, name), *draft = wg_format("%s.new", path);
    wg_autoclose int fd = wg_sys(open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    int r = fd < 0 ? fd : wg_write_all(fd, wg_buf_str(text), text->len) ?: wg_sys(rename(draft, path));
    return r < 0 ? wg_fail(error, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

static int make_folders(host_git *git, const char *parent) {
    static const char *const folders[] = {"refs", "objects/info", "objects/pack"};
    int r = wg_make_folders(parent, 0700);
    if (r == 0 && git->is_temporary && !mkdtemp(git->folder))
        r = wg_errno();
    for (size_t i = 0; r == 0 && i < WG_COUNT(folders); i++) {
        wg_autofree char *path = host_git_path(git, folders[i]);
        r = wg_make_folders(path, 0700);
    }
    return r;
}

int host_git_make(const broker_terms *terms, const char *name, const char *url, int client, host_git *out,
                  wg_error *error) {
    wg_autofree char *parent = host_git_run_folder(terms->root);
    *out = (host_git){wg_path_join(parent, name ?: "XXXXXX"), &terms->writable, NULL, client, !name};
    int r = make_folders(out, parent);
    if (r < 0)
        return wg_fail(error, r, "cannot make a repository in %s: %s", parent, strerror(-r));
    /* HEAD names no commit, so git-lfs finds no .lfsconfig of the agent's to take a URL from. */
    wg_auto(wg_buf) head = {0}, config = {0}, own = {0}, settings = {0};
    wg_buf_puts(&head, "ref: refs/writeguard/none\n");
    wg_buf_puts(&config, own_config);
    if (terms->is_sha256)
        wg_buf_puts(&config,
                    "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n");
    wg_buf_printf(&own, "%s%s", wg_buf_str(&terms->repository_settings), own_config);
    if (url)
        host_git_put_setting(&own, "remote", HOST_GIT_REMOTE, "url", url);
    wg_buf_printf(&settings, "%s%s", wg_buf_str(&terms->settings), own.data);
    wg_buf_puts(&own, "[credential]\n\thelper =\n");
    return host_git_write(out, "HEAD", &head, error)
               ?: host_git_write(out, "config", &config, error)
                      ?: host_git_write(out, "../" SETTINGS, &settings, error)
                             ?: host_git_write(out, "../" TOKEN_SETTINGS, &own, error);
}

void host_git_clear(host_git *git) {
    if (git->is_temporary)
        wg_remove_tree(git->folder);
    free(git->folder);
    free(git->borrowed);
}

int host_git_borrow(host_git *git, const broker_terms *terms, wg_error *error) {
    wg_auto(wg_buf) line = {0};
    git->borrowed = wg_path_join(terms->common, "objects");
    if (strchr(git->borrowed, '\n')) /* git-lfs reads no quotes */
        put_quoted(&line, git->borrowed);
    else
        wg_buf_puts(&line, git->borrowed);
    wg_buf_putc(&line, '\n');
    return host_git_write(git, "objects/info/alternates", &line, error);
}

int host_git_copy_shallow(const host_git *git, const broker_terms *terms, wg_error *error) {
    wg_autofree char *path = wg_path_join(terms->common, "shallow");
    wg_auto(wg_buf) shallow = {0};
    return wg_read_file(AT_FDCWD, path, WG_MIB, &shallow) < 0
               ? 0
               : host_git_write(git, "shallow", &shallow, error);
}

static bool is_writable(const host_git *git, const char *folder) {
    wg_autofree char *real = *folder == '/' ? realpath(folder, NULL) : NULL;
    WG_STRV_EACH(writable, git->writable)
        if (real && (wg_path_within(real, writable) || wg_path_within(folder, writable)))
            return true;
    return !real;
}

static void make_environment(const host_git *git, bool as_user, wg_strv *variables) {
    wg_auto(wg_strv) all = {0}, kept = {0};
    /* The system's git comes first for confined work, since the user's may be a script that needs more. */
    wg_strv_split(&all, as_user ? "" : "/usr/bin:/bin", ":");
    wg_strv_split(&all, getenv("PATH") ?: "", ":");
    WG_STRV_EACH(folder, &all)
        if (!is_writable(git, folder))
            wg_strv_add(&kept, folder);
    wg_autofree char *path = wg_strv_join(&kept, ":");
    wg_strv_consume(variables, wg_format("PATH=%s", *path ? path : "/usr/bin:/bin"));
    wg_strv_consume(variables, wg_format("GIT_DIR=%s/" GITDIR, git->folder));
    wg_strv_split(variables, as_user ? NO_PROMPTS : "GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1", " ");
    wg_strv_split(variables, git->has_token_only ? TOKEN_ONLY : "", " ");
    for (char **variable = environ; as_user && *variable; variable++) {
        wg_autofree char *name = wg_strndup(*variable, strcspn(*variable, "="));
        if (!wg_text_matches(name, DROPPED_VARIABLES) &&
            !(git->has_token_only && wg_text_matches(name, USERS_VARIABLES)))
            wg_strv_add(variables, *variable);
    }
}

static void list_rights(const host_git *git, wg_file_rights *rights) {
    wg_strv_split(&rights->execute, "/usr /bin /lib /lib64 /nix/store /etc/ld.so.cache", " ");
    if (access("/usr/bin/git", X_OK) < 0)
        WG_STRV_EACH(prefix, wg_git_prefixes())
            if (strlen(prefix) > 1 && !wg_path_within(wg_home(), prefix))
                wg_strv_add(&rights->execute, prefix);
    wg_strv_add(&rights->read, "/dev/urandom");
    wg_strv_add(&rights->write, "/dev/null");
    wg_strv_consume(&rights->write, host_git_path(git, "objects/pack"));
    wg_strv_consume(&rights->read, host_git_path(git, ""));
    if (!git->borrowed)
        return;
    wg_strv_add(&rights->read, git->borrowed);
    wg_alternates_list(git->borrowed, &rights->read);
}

static int confine(const wg_file_rights *rights) {
    return (wg_landlock_abi() > 0 ? wg_confine_files(rights) : 0) ?: wg_confine_refusing("socket ptrace");
}

/* A session of its own leaves it no terminal to prompt on. `rights` is NULL to run as the user. */
__attribute__((noreturn)) static void become(const char *gitdir, const int *streams,
                                             const wg_file_rights *rights, char **words, char **variables) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    int r = WG_MIN(wg_sys(setsid()), 0) ?: wg_sys(chdir(gitdir));
    for (int fd = 0; r >= 0 && fd <= STDERR_FILENO; fd++)
        r = wg_sys(dup2(streams[fd], fd));
    closefrom(STDERR_FILENO + 1);
    if (r >= 0 && (r = rights ? confine(rights) : 0) == 0) {
        environ = variables;
        r = wg_sys(execvp(words[0], words));
    }
    dprintf(STDERR_FILENO, "cannot run %s on the host: %s\n", words[0], strerror(-r));
    _exit(CANNOT_RUN);
}

static int await(pid_t child, int client) {
    wg_autoclose int handle = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd waits[] = {{handle, POLLIN}, {client, 0}};
    while (handle >= 0 && poll(waits, WG_COUNT(waits), MOST_MINUTES * 60000) < 0 && errno == EINTR)
        ;
    bool is_cut_off = handle >= 0 && !waits[0].revents;
    if (is_cut_off && kill(-child, SIGKILL) < 0)
        kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return wg_errno();
    return is_cut_off ? (waits[1].revents ? -ECANCELED : -ETIMEDOUT) : status == 0 ? 0 : -ECHILD;
}

static int memory_file(const wg_buf *content) {
    wg_autoclose int fd = wg_sys(memfd_create("git", MFD_CLOEXEC));
    int r = fd < 0 ? fd : content ? wg_write_all(fd, wg_buf_str(content), content->len) : 0;
    return r < 0 ? r : lseek(fd, 0, SEEK_SET) < 0 ? wg_errno() : wg_take_fd(&fd);
}

static int read_back(int fd, wg_buf *out) {
    return lseek(fd, 0, SEEK_SET) < 0 ? wg_errno() : wg_read_all(fd, OUTPUT_LIMIT, out);
}

static int complain(int code, const char *program, int errors, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_strv) lines = {0}, kept = {0};
    if (code == -ECHILD && read_back(errors, &text) == 0)
        wg_strv_split(&lines, wg_buf_str(&text), "\r\n");
    WG_STRV_EACH(line, &lines)
        if (!wg_after(line, "hint:"))
            wg_strv_consume(&kept, host_git_without_logins(line));
    wg_autofree char *said = wg_strv_join(&kept, " ");
    if (*said)
        return wg_fail(error, code, "%.*s", COMPLAINT_LIMIT, said);
    return wg_fail(error, code, "%s failed on the host: %s", program,
                   code == -ECHILD ? "it gave no reason" : strerror(-code));
}

int host_git_run(const host_git *git, host_call call, const char *const *argv, wg_error *error) {
    wg_auto(wg_strv) words = {0}, variables = {0};
    wg_auto(wg_file_rights) rights = {0};
    wg_strv_add(&words, argv[0]);
    if (call.as_user && wg_streq(argv[0], "git")) {
        wg_strv_add(&words, "-c");
        wg_strv_consume(&words, wg_format("include.path=%s/%s", git->folder,
                                          git->has_token_only ? TOKEN_SETTINGS : SETTINGS));
    }
    for (const char *const *word = argv + 1; *word; word++)
        wg_strv_add(&words, *word);
    make_environment(git, call.as_user, &variables);
    if (!call.as_user)
        list_rights(git, &rights);

    wg_autofree char *gitdir = host_git_path(git, "");
    wg_autoclose int input = memory_file(call.input), output = memory_file(NULL), errors = memory_file(NULL);
    int r = input < 0 ? input : output < 0 ? output : errors < 0 ? errors : wg_sys(fork());
    if (r == 0)
        become(gitdir, (int[]){call.from ?: input, call.to ?: output, errors}, call.as_user ? NULL : &rights,
               words.items, variables.items);
    if (r > 0)
        r = await(r, git->client);
    if (r == 0 && call.output)
        r = read_back(output, call.output);
    bool is_silent = lseek(errors, 0, SEEK_END) == 0; /* git-lfs reports on its standard output */
    return r < 0 ? complain(r, argv[0], is_silent ? output : errors, error) : 0;
}
