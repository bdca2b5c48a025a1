/* One policy, saved in seeded mixtures of the ways in which people and their editors save it. */
#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

#include "../dice.h"
#include "load.h"

#define FILES 100 /* for each test */

/* A heading has no value, and the words of a list are separated by '|'. */
static const struct line {
    const char *key, *value;
    enum {
        HEADING,
        KEYWORD,
        LIST,
        TEXT
    } kind;
} lines[] = {
    {"policy"},
    {"mode", "deny", KEYWORD},
    {"guard", "/deploy|*.service|\"my notes\"|caf\u00e9", LIST},
    {"undo-size", "2G", KEYWORD},
    {"hide", "/prod.yaml|token", LIST},
    {"rule cron"},
    {"guard", "/ops", LIST},
    {"why", "Job #2 runs these, as root.", TEXT},
    {"except", "*.md|*.txt", LIST},
    {"danger", "3", KEYWORD},
};

static void assert_reads_as_meant(const wg_policy *policy, const char *text) {
    static const char *const guarded[] = {"deploy/a", "a/b.service", "my notes", "caf\u00e9", "ops/a"};
    static const char *const plain[] = {"a/deploy", "my", "notes", "remark", "ops/a.md", "ops/a.txt"};
    const wg_settings *settings = wg_policy_settings(policy);
    const wg_rule *rule = wg_policy_rule(policy, "cron");
    bool alike = settings->deny && settings->undo_bytes == 2LL << 30 && rule && rule->danger == 3 &&
                 wg_streq(rule->why, "Job #2 runs these, as root.") &&
                 wg_policy_secrecy(policy, "prod.yaml") && wg_policy_secrecy(policy, "token");
    for (size_t i = 0; i < WG_COUNT(guarded); i++)
        alike &= wg_policy_match(policy, guarded[i]).class == WG_GUARDED;
    for (size_t i = 0; i < WG_COUNT(plain); i++)
        alike &= wg_policy_match(policy, plain[i]).class == WG_PLAIN;
    ck_assert_msg(alike, "misread:\n%.3000s", text);
}

static void put_in_any_case(wg_buf *out, uint64_t *seed, const char *word) {
    for (size_t upper = PICK(seed, ((size_t[]){0, 0, 1, SIZE_MAX})); *word; word++, upper -= upper > 0)
        wg_buf_putc(out, (char)(upper ? toupper((unsigned char)*word) : *word));
}

/* inih reads 200 bytes at a time. */
static void put_blanks(wg_buf *out, uint64_t *seed, size_t fewest) {
    size_t count = fewest + (roll(seed, 6) ? roll(seed, 3) : 190 + roll(seed, 20));
    while (count-- > 0)
        wg_buf_putc(out, roll(seed, 4) ? ' ' : '\t');
}

static void put_comment(wg_buf *out, uint64_t *seed) {
    wg_buf_putc(out, roll(seed, 2) ? '#' : ';');
    put_blanks(out, seed, 0);
    wg_buf_puts(out, "guard = remark");
}

static void put_key(wg_buf *out, uint64_t *seed, const char *key) {
    put_in_any_case(out, seed, key);
    wg_buf_puts(out, PICK(seed, ((const char *[]){"", " ", "\t  "})));
    wg_buf_putc(out, roll(seed, 4) ? '=' : ':');
    put_blanks(out, seed, 0);
}

/* The next word follows on the same line, on an indented one, or under the same key again. */
static void put_list(wg_buf *out, uint64_t *seed, const struct line *line, const char *indent) {
    for (const char *at = line->value; *at; at++) {
        size_t way = roll(seed, 3);
        if (*at != '|') {
            wg_buf_putc(out, *at);
            continue;
        }
        if (way > 0)
            wg_buf_printf(out, "\n%s", indent);
        if (way == 2)
            put_key(out, seed, line->key);
        else
            put_blanks(out, seed, 1);
    }
}

static void put_line(wg_buf *out, uint64_t *seed, const struct line *line, const char *indent) {
    wg_buf_puts(out, indent);
    if (line->kind == HEADING) {
        wg_buf_putc(out, '[');
        put_in_any_case(out, seed, line->key);
        wg_buf_putc(out, ']');
    } else {
        put_key(out, seed, line->key);
    }
    if (line->kind == KEYWORD)
        put_in_any_case(out, seed, line->value);
    else if (line->kind == LIST)
        put_list(out, seed, line, indent);
    else if (line->kind == TEXT)
        wg_buf_puts(out, line->value);

    bool commented = line->kind != TEXT && roll(seed, 4) == 0;
    put_blanks(out, seed, commented);
    if (commented)
        put_comment(out, seed);
}

static char *type_policy(uint64_t *seed, bool ragged) {
    static const char *const indents[] = {"", "", "\t", "    "};
    const char *indent = PICK(seed, indents);
    wg_buf out = {0};
    for (size_t i = roll(seed, 2); i < WG_COUNT(lines); i++) {
        if (roll(seed, 4) == 0)
            put_comment(&out, seed);
        wg_buf_puts(&out, out.len ? "\n" : "");
        put_line(&out, seed, &lines[i], ragged ? PICK(seed, indents) : indent);
        wg_buf_puts(&out, i + 1 < WG_COUNT(lines) || roll(seed, 2) ? "\n" : "");
    }
    return wg_buf_take(&out);
}

/* Writes user.ini with any kind of line end, and with a byte-order mark where the encoding needs one. */
static void save(uint64_t *seed, const char *text, const char *encoding) {
    const char *line_end = PICK(seed, ((const char *[]){"\n", "\r\n", "\r"}));
    bool marked = wg_after(encoding, "UTF-16") || (wg_streq(encoding, "UTF-8") && roll(seed, 2));
    wg_auto(wg_buf) utf8 = {0}, bytes = {0};
    wg_buf_puts(&utf8, marked ? "\ufeff" : "");
    for (; *text; text++)
        wg_buf_add(&utf8, *text == '\n' ? line_end : text, *text == '\n' ? strlen(line_end) : 1);

    size_t left = utf8.len, room = 4 * utf8.len;
    char *from = utf8.data, *start = wg_buf_reserve(&bytes, room), *to = start;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    ck_assert_uint_eq(iconv(converter, &from, &left, &to, &room), 0);
    iconv_close(converter);
    FILE *file = fopen("user.ini", "we");
    ck_assert(file && fwrite(start, (size_t)(to - start), 1, file) == 1 && fclose(file) == 0);
}

START_TEST(ordinary_forms_are_read_alike) {
    uint64_t seed = 1;
    for (int i = 0; i < FILES; i++) {
        wg_autofree char *text = type_policy(&seed, true);
        save(&seed, text, PICK(&seed, ((const char *[]){"UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE"})));
        wg_autoptr(wg_policy) policy = load((layers){0});
        assert_reads_as_meant(policy, text);
    }
}
END_TEST

/* What a word processor, a web page or habit from another format leaves in a file. */
static const char *const slips[][2] = {
    {" ", "\u00a0"},       {" ", "\u3000"},         {"\n", "\u2028"},
    {"\n", "\f"},          {"e", "e\u200b"},        {"o", "o\u00ad"},
    {"\u00e9", "e\u0301"}, {"-", "\u2013"},         {"\"my notes\"", "\u201cmy notes\u201d"},
    {"notes\"", "notes"},  {"=", "\uff1d"},         {"/deploy", "/deploy,"},
    {".md", ".md;"},       {"/deploy", "./deploy"}, {"/ops", "\\ops"},
};

/* Makes the slip at any one of the places where it can happen. */
static char *with_slip(uint64_t *seed, const char *text, const char *const slip[2]) {
    const char *chosen = NULL;
    size_t places = 0;
    for (const char *at = text; (at = strstr(at, slip[0])); at++)
        chosen = roll(seed, ++places) == 0 ? at : chosen;
    return chosen ? wg_format("%.*s%s%s", (int)(chosen - text), text, slip[1], chosen + strlen(slip[0]))
                  : wg_strdup(text);
}

START_TEST(a_slip_is_refused_or_does_no_harm) {
    uint64_t seed = 2;
    size_t refused = 0;
    for (size_t i = 0; i < FILES; i++) {
        /* Indented beyond the line above, a key that is garbled is by definition more of that value. */
        wg_autofree char *typed = type_policy(&seed, false);
        bool legacy = i % 10 == 0;
        wg_autofree char *text =
            legacy ? wg_strdup(typed) : with_slip(&seed, typed, slips[i % WG_COUNT(slips)]);
        save(&seed, text, legacy ? "ISO-8859-1" : "UTF-8");
        wg_autoptr(wg_policy) policy = NULL;
        wg_error error;
        if (try_load((layers){0}, &policy, &error) == 0)
            assert_reads_as_meant(policy, text);
        else
            ck_assert_msg(wg_after(error.message, "user.ini:"), "no line is named: %s", error.message);
        refused += !policy;
    }
    ck_assert_uint_gt(refused, FILES / 2);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, ordinary_forms_are_read_alike);
    tcase_add_test(tests, a_slip_is_refused_or_does_no_harm);
}
