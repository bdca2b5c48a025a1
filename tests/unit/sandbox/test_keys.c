#include "../harness.h"
#include "broker/keys.h"
#include "keys/request.h"

#define SECRET "sk-abc123XYZ789"
#define STAND_IN "sk-qqq000QQQ111"

START_TEST(swaps_a_stream_wherever_it_is_cut) {
    static const char text[] = "sk-s" SECRET SECRET " sk-abc\n" SECRET;
    wg_auto(swap_list) list = {0};
    swap_add_with_base64(&list, SECRET, STAND_IN);
    for (size_t step = 1; step < sizeof text; step++) {
        wg_auto(wg_buf) kept = {0}, out = {0};
        for (size_t at = 0; at < strlen(text); at += step) {
            wg_buf_add(&kept, text + at, WG_MIN(step, strlen(text) - at));
            size_t ready = swap_apply_so_far(&list, kept.data, kept.len);
            wg_buf_add(&out, kept.data, ready);
            memmove(kept.data, kept.data + ready, kept.len - ready);
            wg_buf_resize(&kept, kept.len - ready);
        }
        wg_buf_add(&out, kept.data, kept.len);
        ck_assert_str_eq(out.data, "sk-s" STAND_IN STAND_IN " sk-abc\n" STAND_IN);
    }
}

static const struct {
    const char *text;
    size_t ready;
} tails[] = {{"data: x\n\n", 9}, {"a sk-abc\n", 9}, {"a sk-abc", 2},
             {"a sk-zzz", 2},    {"a s", 2},        {"a sx", 4}};

START_TEST(keeps_a_right_guess_back_no_more_than_a_wrong_one) {
    wg_auto(swap_list) list = {0};
    swap_add(&list, SECRET, STAND_IN);
    wg_autofree char *text = wg_strdup(tails[_i].text);
    ck_assert_uint_eq(swap_apply_so_far(&list, text, strlen(text)), tails[_i].ready);
}

START_TEST(finds_a_secret_in_base64_at_each_offset) {
    char encoded[] = "c2stYWJjMTIzWFlaNzg5 OnNrLWFiYzEyM1hZWjc4OQ== YTpzay1hYmMxMjNYWVo3ODk=";
    wg_auto(swap_list) list = {0};
    swap_add_with_base64(&list, SECRET, STAND_IN);
    ck_assert(swap_apply(&list, encoded, strlen(encoded)));
    ck_assert_str_eq(encoded, "c2stcXFxMDAwUVFRMTEx OnNrLXFxcTAwMFFRUTExMQ== YTpzay1xcXEwMDBRUVExMTk=");
}

START_TEST(a_secret_that_holds_another_is_swapped_whole) {
    char text[] = SECRET "-more " SECRET;
    wg_auto(swap_list) list = {0};
    swap_add(&list, SECRET, STAND_IN);
    swap_add(&list, SECRET "-more", "sk-www222WWW333-wwww");
    ck_assert(swap_apply(&list, text, strlen(text)));
    ck_assert_str_eq(text, "sk-www222WWW333-wwww " STAND_IN);
}

/* What a front that the agent had taken over might send. '|' stands for the end of a word. */
static const char *const bad_heads[] = {
    "GET|/|",
    "GET / HTTP/1.1\r\nA:|/|-2|",
    "GET|/ HTTP/1.1|-2|",
    "GET|/\r\nHost: a|-2|",
    "GET|http://a/|-2|",
    "GET|/|-2|A: b\r\nHost: a|",
    "GET|/|-2| Host: a|",
    "GET|/|-2|Host : a|",
    "connect|/|-2|",
    "GET|/|-3|",
};

START_TEST(the_holder_refuses_a_head_that_could_be_read_in_two_ways) {
    wg_auto(wg_buf) head = {0};
    wg_auto(key_request) request = {0};
    for (const char *c = bad_heads[_i]; *c; c++)
        wg_buf_putc(&head, (char)(*c == '|' ? '\0' : *c));
    ck_assert_int_eq(key_request_parse(&head, NULL, 0, 0, &request, NULL), -EBADMSG);
}

START_TEST(a_stand_in_keeps_only_a_known_prefix_and_depends_on_the_salt) {
    wg_auto(wg_strv) prefixes = {0};
    wg_strv_split(&prefixes, "sk- sk-ant-", " ");
    const uint8_t salt[KEY_SALT_BYTES] = {1}, other[KEY_SALT_BYTES] = {2};
    wg_autofree char *known = keys_stand_in("sk-ant-00ff00ff00ff", &prefixes, salt),
                     *salted = keys_stand_in("sk-ant-00ff00ff00ff", &prefixes, other),
                     *words = keys_stand_in("correct-horse", &prefixes, salt);
    ck_assert_uint_eq(strspn(wg_after(known, "sk-ant-"), "0123456789abcdef"), 12);
    ck_assert_str_ne(known, salted);
    ck_assert(words[7] == '-' && !strstr(words, "correct") && !strstr(words, "horse"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, swaps_a_stream_wherever_it_is_cut);
    tcase_add_loop_test(tests, keeps_a_right_guess_back_no_more_than_a_wrong_one, 0, WG_COUNT(tails));
    tcase_add_test(tests, finds_a_secret_in_base64_at_each_offset);
    tcase_add_test(tests, a_secret_that_holds_another_is_swapped_whole);
    tcase_add_loop_test(tests, the_holder_refuses_a_head_that_could_be_read_in_two_ways, 0,
                        WG_COUNT(bad_heads));
    tcase_add_test(tests, a_stand_in_keeps_only_a_known_prefix_and_depends_on_the_salt);
}
