/* The parser's own side, and what passes on its socket. */
#pragma once

#include "wg/buf.h"

#define PARSER_NAME "writeguard-parser"

/* Each takes bytes, and answers with words that end in a NUL. */
typedef enum parser_job {
    PARSE_MESSAGE,  /* a line of JSON: the words below, and then a ref, an ID and a flag for each update */
    PARSE_HTTP,     /* the start of a request: its host, the length of its head, and the head to pass on */
    PARSE_SIGNABLE, /* the user as author, as committer, and the text, with NULs between: the kind */
} parser_job;

enum {
    WORD_OP,
    WORD_REMOTE,
    WORD_URL,
    WORD_OID,
    WORD_TEXT,
    WORD_SIZE,
    WORD_DRY_RUN,
    WORD_UPDATES
};
#define WORDS_OF_UPDATE 3

/* `code` is a job. In an answer it is 0, or a negative errno with the reason as the bytes. */
int parser_send(int socket, int code, const wg_buf *bytes);
int parser_receive(int socket, int *code, wg_buf *bytes);

int parser_do_job(parser_job job, const wg_buf *input, wg_buf *words, wg_error *error);
/* Never returns if this process was started as the parser. */
void parser_serve_if_asked(int argc, char **argv);
