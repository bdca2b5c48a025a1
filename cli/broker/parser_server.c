#include "parser_server.h"

#include <inttypes.h>
#include <unistd.h>

#include "http.h"
#include "signable.h"
#include "wg/confine.h"
#include "wg/io.h"
#include "wg/json.h"

#define BYTES_LIMIT (4 * WG_MIB)
#define CALLS                                                                                                \
    "read write brk mmap mmap2 munmap mremap mprotect madvise futex getrandom sigaltstack exit_group"

typedef struct frame {
    int32_t code;
    uint32_t length;
} frame;

int parser_send(int socket, int code, const wg_buf *bytes) {
    wg_auto(wg_buf) whole = {0};
    wg_buf_add(&whole, &(frame){code, (uint32_t)bytes->len}, sizeof(frame));
    wg_buf_add(&whole, wg_buf_str(bytes), bytes->len);
    return wg_write_all(socket, whole.data, whole.len);
}

static int read_exactly(int socket, char *out, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t got = read(socket, out + done, length - done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0 ? -ECONNRESET : wg_errno();
        done += (size_t)WG_MAX(got, 0);
    }
    return 0;
}

int parser_receive(int socket, int *code, wg_buf *bytes) {
    frame head = {0};
    int r = read_exactly(socket, (char *)&head, sizeof head);
    if (r < 0 || head.length > BYTES_LIMIT)
        return r ?: -EMSGSIZE;
    *code = head.code;
    r = read_exactly(socket, wg_buf_reserve(bytes, head.length + 1), head.length);
    wg_buf_resize(bytes, r < 0 ? 0 : head.length);
    return r;
}

static void put_word(wg_buf *words, const char *word) {
    wg_buf_add(words, word, strlen(word) + 1);
}

/* A text with a NUL in it counts as missing. */
static void put_text(wg_buf *words, json_object *object, const char *key) {
    wg_auto(wg_buf) text = {0};
    wg_json_bytes(object, key, &text);
    put_word(words, strlen(wg_buf_str(&text)) == text.len ? wg_buf_str(&text) : "");
}

static int parse_message(const wg_buf *line, wg_buf *words, wg_error *error) {
    static const char *const texts[] = {[WORD_OP] = "op",
                                        [WORD_REMOTE] = "remote",
                                        [WORD_URL] = "url",
                                        [WORD_OID] = "oid",
                                        [WORD_TEXT] = "text"};
    wg_autojson json_object *message = wg_json_parse(wg_buf_str(line), line->len);
    if (!json_object_is_type(message, json_type_object))
        return wg_fail(error, -EBADMSG, "the request is not a JSON object");
    for (size_t i = 0; i < WG_COUNT(texts); i++)
        put_text(words, message, texts[i]);
    wg_buf_printf(words, "%" PRId64 "%c", wg_json_int(message, "size"), '\0');
    put_word(words, wg_json_bool(message, "dry_run") ? "1" : "");
    WG_JSON_EACH(update, wg_json_get(message, "updates")) {
        put_text(words, update, "ref");
        put_word(words, wg_json_str(update, "id"));
        put_word(words, wg_json_bool(update, "force") ? "1" : "");
    }
    return 0;
}

static int parse_http(const wg_buf *received, wg_buf *words, wg_error *error) {
    wg_auto(http_request) request = {0};
    int r = http_request_parse(wg_buf_str(received), received->len, &request, error);
    if (r < 0)
        return r;
    wg_autofree char *host = host_target_text(&request.target);
    put_word(words, host);
    wg_buf_printf(words, "%zu%c", request.length, '\0');
    put_word(words, wg_buf_str(&request.forward));
    return 0;
}

static int parse_signable(const wg_buf *input, wg_buf *words, wg_error *error) {
    const char *author = wg_buf_str(input), *end = author + input->len;
    const char *committer = WG_MIN(strchr(author, '\0') + 1, end),
               *start = WG_MIN(strchr(committer, '\0') + 1, end);
    wg_auto(wg_buf) text = {0};
    wg_buf_add(&text, start, (size_t)(end - start));
    const char *kind = signable_kind(&text, &(signer){author, committer}, error);
    if (kind)
        put_word(words, kind);
    return kind ? 0 : -EPERM;
}

int parser_do_job(parser_job job, const wg_buf *input, wg_buf *words, wg_error *error) {
    return job == PARSE_MESSAGE ? parse_message(input, words, error)
           : job == PARSE_HTTP  ? parse_http(input, words, error)
                                : parse_signable(input, words, error);
}

static int serve_one(int socket) {
    wg_auto(wg_buf) input = {0}, answer = {0};
    wg_error error = {""};
    int job = 0, r = parser_receive(socket, &job, &input);
    if (r < 0)
        return r;
    if ((r = parser_do_job((parser_job)job, &input, &answer, &error)) < 0)
        put_word(&answer, error.message);
    return parser_send(socket, r, &answer);
}

void parser_serve_if_asked(int argc, char **argv) {
    if (argc != 1 || !wg_streq(argv[0], PARSER_NAME))
        return;
    closefrom(STDIN_FILENO + 1);
    /* It can open no file, so it needs no Landlock. */
    if (wg_confine_calls(CALLS) < 0)
        _exit(EXIT_FAILURE);
    while (serve_one(STDIN_FILENO) == 0)
        ;
    _exit(EXIT_SUCCESS);
}
