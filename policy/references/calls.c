/* The commands that a JavaScript or Python program starts, as far as they are literal strings. */
#include "reader.h"

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\n");
}

/* Adds the argument at `at` to `words` and returns its end, or NULL if it is no literal. */
static const char *take_literal(const char *at, wg_strv *words) {
    static const char *const interpreters[][2] = {{"sys.executable", "python"}, {"process.execPath", "node"}};
    for (size_t i = 0; i < WG_COUNT(interpreters); i++)
        if (wg_after(at, interpreters[i][0])) {
            wg_strv_add(words, interpreters[i][1]);
            return wg_after(at, interpreters[i][0]);
        }
    bool is_template = *at == 'f' || *at == '`';
    at += *at == 'f' || *at == 'r';
    if (!*at || !strchr("'\"`", *at))
        return NULL;
    const char *end = wg_string_end(at);
    wg_autofree char *text = wg_strndup(at + 1, (size_t)(end - at - 1));
    wg_buf word = {0};
    const char *last_brace = strrchr(text, '}') ?: text;
    for (const char *in = text; *in; in++) {
        bool is_hole = is_template && wg_after(in, *at == '`' ? "${" : "{") && in < last_brace;
        in = is_hole ? strchr(in, '}') : in + (*in == '\\' && in[1] && strchr("'\"`\\", in[1]));
        wg_buf_add(&word, is_hole ? WG_UNKNOWN : in, 1);
    }
    end = skip_space(end + (*end != '\0'));
    wg_buf_puts(&word, *end == '+' || *end == '%' ? WG_UNKNOWN : "");
    wg_strv_consume(words, wg_buf_take(&word));
    return end;
}

void wg_follow_call(wg_reader *reader, const char *function, const char *arguments) {
    const char *at = skip_space(arguments);
    if (reader->commands || (*at != '(' && *at != '`') ||
        !wg_catalogue_names_match("call.functions", function))
        return;
    wg_auto(wg_strv) words = {0};
    if (wg_streq(function, "fork"))
        wg_strv_add(&words, "node");
    for (at += *at == '('; at && wg_reader_spend(reader, 64);) {
        const char *start = at + strspn(at, " \t\n[");
        at = take_literal(start, &words);
        wg_reader_spend(reader, at ? (size_t)(at - start) : 0);
        at = at ? wg_after(skip_space(at), ",") : NULL;
    }
    WG_KEEP_CWD(reader);
    wg_reader_chdir(reader, reader->home);
    bool incomplete = reader->incomplete;
    if (words.count == 1)
        wg_follow_inline(reader, words.items[0]);
    else
        wg_follow_command(reader, wg_args_of(&words));
    reader->incomplete = incomplete || reader->exceeded; /* not every function of such a name takes shell */
}
