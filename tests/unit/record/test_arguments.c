#include "../harness.h"
#include "record/arguments.h"

#define NOON 1895140800 /* 2030-01-20 12:00 UTC */
#define HOUR 3600

static const struct {
    const char *text;
    int64_t first, last;
} times[] = {
    {"10m", NOON - 600, NOON - 600},
    {"2 hours", NOON - 2 * HOUR, NOON - 2 * HOUR},
    {"14:00", NOON, NOON + 59},
    {"14:00:05", NOON + 5, NOON + 5},
    {"12:00Z", NOON, NOON + 59},
    {"2030-01-20", NOON - 14 * HOUR, NOON + 10 * HOUR - 1},
    {"2030-01-20 14:01", NOON + 60, NOON + 119},
    {"2030-01-20T12:00:07.250Z", NOON + 7, NOON + 7},
};

START_TEST(a_time_covers_all_that_it_names) {
    int64_t first, last;
    setenv("TZ", "XYZ-2", 1);
    tzset();
    ck_assert_int_eq(record_parse_time(times[_i].text, NOON, &first, &last), 0);
    ck_assert_int_eq(first, times[_i].first);
    ck_assert_int_eq(last, times[_i].last);
}

static const char *const no_times[] = {"",           "2030",     "soon",    "25:00",
                                       "2030-02-30", "14:00 pm", "14:00.5", "-5m"};

START_TEST(what_is_no_time_is_refused) {
    int64_t first, last;
    ck_assert_int_eq(record_parse_time(no_times[_i], NOON, &first, &last), -EINVAL);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_time_covers_all_that_it_names, 0, WG_COUNT(times));
    tcase_add_loop_test(tests, what_is_no_time_is_refused, 0, WG_COUNT(no_times));
}
