#include "parser.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keys/message.h"
#include "parser_server.h"
#include "stream.h"

#define ANSWER_SECONDS 30
#define LOWEST_CODE (-4095)

static int start(parser *self) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return wg_errno();
    wg_autoclose int ours = ends[0], theirs = ends[1];
    stream_set_timeout(ours, ANSWER_SECONDS);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    wg_autofree char *libraries =
        getenv("LD_LIBRARY_PATH") ? wg_format("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) : NULL;
    int r = posix_spawn(&self->process, "/proc/self/exe", &actions, &attributes,
                        (char *[]){(char[]){PARSER_NAME}, NULL}, (char *[]){libraries, NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (r == 0)
        self->socket = wg_take_fd(&ours);
    return -r;
}

void parser_clear(parser *self) {
    if (self->socket < 0)
        return;
    wg_closep(&self->socket);
    /* Once it has been reaped, its number may be another's. */
    if (waitpid(self->process, NULL, WNOHANG) == 0 && kill(self->process, SIGKILL) == 0)
        while (waitpid(self->process, NULL, 0) < 0 && errno == EINTR)
            ;
}

static int call(parser *self, parser_job job, const wg_buf *input, int *code, wg_buf *answer) {
    int r = (self->socket < 0 ? start(self) : 0)
                ?: parser_send(self->socket, (int)job, input) ?: parser_receive(self->socket, code, answer);
    if (r < 0)
        parser_clear(self);
    return r;
}

/* Gives at least `least` words. */
static int ask(parser *self, parser_job job, const wg_buf *input, size_t least, wg_strv *words,
               wg_error *error) {
    wg_auto(wg_buf) answer = {0};
    int code = 0;
    pthread_mutex_lock(&self->lock);
    bool is_old = self->socket >= 0;
    int r = call(self, job, input, &code, &answer);
    if (r < 0 && is_old) /* it may have been killed while it was idle */
        r = call(self, job, input, &code, &answer);
    pthread_mutex_unlock(&self->lock);
    if (r == 0 && code < 0 && code >= LOWEST_CODE)
        return wg_fail(error, code, "%s", wg_buf_str(&answer));
    message_words(&answer, words);
    if (r == 0 && (code != 0 || words->count < least))
        r = -EPROTO;
    return r < 0 ? wg_fail(error, -EIO, "the process that reads requests failed: %s", strerror(-r)) : 0;
}

void agent_message_clear(agent_message *message) {
    wg_strv_clear(&message->words);
    free(message->updates);
}

int parser_message(parser *self, const wg_buf *line, agent_message *out, wg_error *error) {
    int r = ask(self, PARSE_MESSAGE, line, WORD_UPDATES, &out->words, error);
    if (r < 0)
        return r;
    char *const *word = out->words.items;
    *out = (agent_message){out->words,
                           word[WORD_OP],
                           word[WORD_REMOTE],
                           word[WORD_URL],
                           word[WORD_OID],
                           word[WORD_TEXT],
                           strtoll(word[WORD_SIZE], NULL, 10),
                           *word[WORD_DRY_RUN] != '\0'};
    for (size_t i = WORD_UPDATES; i + WORDS_OF_UPDATE <= out->words.count; i += WORDS_OF_UPDATE)
        *WG_APPEND(out->updates, out->update_count) =
            (agent_update){word[i], word[i + 1], *word[i + 2] != '\0'};
    return 0;
}

int parser_http_request(parser *self, const wg_buf *received, http_request *out, wg_error *error) {
    wg_auto(wg_strv) words = {0};
    int r = ask(self, PARSE_HTTP, received, 3, &words, error);
    if (r < 0)
        return r;
    const char *head = words.items[2];
    out->length = strtoul(words.items[1], NULL, 10);
    out->tunnel = !*head;
    if (host_target_parse(words.items[0], 0, &out->target) < 0 || out->length > received->len ||
        (*head && (!strchr(head, '\n') || strcspn(head, " ") > strcspn(head, "\n"))))
        return wg_fail(error, -EBADMSG, "this is not an HTTP/1 request");
    wg_buf_puts(&out->forward, head);
    return 0;
}

const char *parser_signable_kind(const char *text, const signer *user, wg_error *error) {
    wg_auto(parser) fresh = PARSER_NEW;
    wg_auto(wg_buf) input = {0};
    wg_auto(wg_strv) words = {0};
    wg_buf_printf(&input, "%s%c%s%c%s", user->author, '\0', user->committer, '\0', text);
    if (ask(&fresh, PARSE_SIGNABLE, &input, 1, &words, error) < 0)
        return NULL;
    return wg_streq(words.items[0], "tag") ? "tag" : "commit";
}
