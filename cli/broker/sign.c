#include "sign.h"

#include <fcntl.h>

#include "wg/gitinstall.h"
#include "wg/io.h"
#include "wg/repository.h"

#define SIGNATURE_LIMIT WG_MIB

/* The first line that the user's git prints, or NULL. It sees the user's config and not the workspace's, in
 * which the agent may set any name. */
static char *ask_git(const host_git *git, const char *const *argv, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    if (host_git_run(git, (host_call){.as_user = true, .output = &text}, argv, error) < 0)
        return NULL;
    return wg_strndup(wg_buf_str(&text), strcspn(wg_buf_str(&text), "\n"));
}

static char *setting(const host_git *git, const char *key) {
    return ask_git(git, HOST_GIT_ARGV("git", "config", "--get", key), NULL);
}

static char *person(const host_git *git, const char *variable, wg_error *error) {
    wg_autofree char *line = ask_git(git, HOST_GIT_ARGV("git", "var", variable), error);
    const char *end = line ? strrchr(line, '>') : NULL;
    return end ? wg_strndup(line, (size_t)(end + 1 - line)) : NULL;
}

/* Returns the file that holds the key. A public key that is given as text has its private one in an agent. */
static char *ssh_key_file(const host_git *git, const char *key, wg_error *error) {
    wg_autofree char *command = key ? NULL : setting(git, "gpg.ssh.defaultKeyCommand");
    wg_autofree char *found = command ? ask_git(git, HOST_GIT_ARGV("sh", "-c", command), NULL) : NULL;
    if (!key && !(key = found)) {
        wg_error_set(error, "the user's global git config has no user.signingKey");
        return NULL;
    }
    const char *literal = wg_after(key, "key::") ?: wg_after(key, "ssh-") ? key : NULL;
    if (!literal)
        return wg_git_expand_path(key);
    wg_auto(wg_buf) text = {0};
    wg_buf_printf(&text, "%s\n", literal);
    return host_git_write(git, "key.pub", &text, error) < 0 ? NULL : host_git_path(git, "key.pub");
}

static int sign_with_ssh(const host_git *git, const char *program, const char *key, const wg_buf *text,
                         wg_buf *signature, wg_error *error) {
    wg_autofree char *key_file = ssh_key_file(git, key, error), *payload = host_git_path(git, "payload"),
                     *result = wg_format("%s.sig", payload);
    if (!key_file)
        return -ENOKEY;
    int r = host_git_write(git, "payload", text, error)
                ?: host_git_run(git, (host_call){.as_user = true},
                                HOST_GIT_ARGV(program, "-Y", "sign", "-n", "git", "-f", key_file, payload),
                                error);
    if (r == 0 && (r = wg_read_file(AT_FDCWD, result, SIGNATURE_LIMIT, signature)) < 0)
        return wg_fail(error, r, "%s left no signature: %s", program, strerror(-r));
    return r;
}

static int make_signature(const host_git *git, const signer *user, const wg_buf *text, wg_buf *signature,
                          wg_error *error) {
    wg_autofree char *format = setting(git, "gpg.format") ?: wg_strdup("openpgp"),
                     *key = setting(git, "user.signingKey"),
                     *program_key = wg_format("gpg.%s.program", format);
    wg_autofree char *named = setting(git, program_key)
                                  ?: wg_streq(format, "openpgp") ? setting(git, "gpg.program")
                                                                 : NULL;
    wg_autofree char *program = named ? wg_git_expand_path(named) : NULL;
    if (wg_streq(format, "ssh"))
        return sign_with_ssh(git, program ?: "ssh-keygen", key, text, signature, error);
    return host_git_run(git, (host_call){.as_user = true, .input = text, .output = signature},
                        HOST_GIT_ARGV(program
                                          ?: wg_streq(format, "x509") ? "gpgsm"
                                                                      : "gpg",
                                      "--status-fd=2", "-bsau", key ?: user->committer),
                        error);
}

int sign_serve(git_request *request) {
    wg_error *error = &request->error;
    wg_autojson json_object *reply = json_object_new_object();
    wg_auto(agent_message) given = {0};
    wg_auto(host_git) git = {0};
    wg_auto(wg_buf) text = {0}, signature = {0};
    int r = git_service_exchange(request, NULL, &given)
                ?: host_git_make(request->terms, NULL, NULL, request->client, &git, error);
    if (r < 0)
        return r;
    wg_buf_puts(&text, given.text);
    wg_autofree char *author = person(&git, "GIT_AUTHOR_IDENT", NULL),
                     *committer = person(&git, "GIT_COMMITTER_IDENT", NULL);
    if (!author || !committer)
        return wg_fail(error, -EPERM,
                       "the user's global git config has no user.name and user.email to sign as");
    const signer user = {author, committer};
    const char *kind = parser_signable_kind(given.text, &user, error);
    r = kind ? make_signature(&git, &user, &text, &signature, error) : -EPERM;
    if (r < 0)
        return r;
    const char *message = wg_after(strstr(given.text, "\n\n") ?: "", "\n\n") ?: "";
    wg_autofree char *subject = wg_strndup(message, WG_MIN(strcspn(message, "\n"), (size_t)200));
    git_service_log(request, "sign", kind, "signed", subject);
    wg_json_set_bytes(reply, "signature", &signature);
    wg_wire_send(request->client, reply);
    return 0;
}
