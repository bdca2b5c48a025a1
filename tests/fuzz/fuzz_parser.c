/* Whatever the agent sends, the parser answers with whole words, and as many as its job promises. */
#include <assert.h>

#include "broker/parser_server.h"
#include "keys/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wg_auto(wg_buf) input = {0};
    wg_buf_add(&input, data, size);
    for (parser_job job = PARSE_MESSAGE; job <= PARSE_SIGNABLE; job++) {
        wg_auto(wg_buf) answer = {0};
        wg_auto(wg_strv) words = {0};
        wg_error error;
        if (parser_do_job(job, &input, &answer, &error) < 0)
            continue;
        message_words(&answer, &words);
        assert(answer.data[answer.len - 1] == '\0');
        assert(job == PARSE_MESSAGE
                   ? words.count >= WORD_UPDATES && (words.count - WORD_UPDATES) % WORDS_OF_UPDATE == 0
                   : words.count == (job == PARSE_HTTP ? 3 : 1));
    }
    return 0;
}
