#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../harness.h"
#include "wg/audit.h"

#define FILES "log/files-000000000001.jsonl"
#define DECISIONS "log/decisions-000000000001.jsonl"
#define REBOOT "sed -i -E 's/ [0-9a-f]{8}-/ xxxxxxxx-/' log/heads"
#define SMALL (128 * WG_KIB)

static wg_audit *audit;
static int64_t budget = 64 * WG_MIB;

static void reopen(void) {
    wg_autoclose int store = open(".", O_RDONLY | O_CLOEXEC);
    wg_audit_free(audit);
    ck_assert_int_eq(wg_audit_open(store, budget, false, &audit, NULL), 0);
}

static void shut(void) {
    wg_audit_free(wg_take(audit));
}

static int record(const char *kind, const char *path) {
    wg_actor actor = {.uid = 1234, .pid = getpid(), .run = "abcd1234"};
    return wg_audit_record(audit, &(wg_event){.kind = kind, .actor = &actor, .path = path, .rule = "r"});
}

static void flood(const char *kind, int count) {
    for (int i = 0; i < count; i++)
        record(kind, "some/file");
}

static json_object *serve(json_object *request, uid_t uid) {
    json_object *reply = json_object_new_object();
    ck_assert_int_eq(wg_audit_serve(audit, request, uid, reply, NULL), 0);
    return reply;
}

/* All pages. */
static json_object *records(const char *filter, uid_t uid) {
    json_object *all = json_object_new_array();
    wg_autojson json_object *request = json_tokener_parse(filter);
    for (bool more = true; more;) {
        wg_autojson json_object *reply = serve(request, uid);
        json_object *page = wg_json_get(reply, "records");
        WG_JSON_EACH(item, page)
            json_object_array_add(all, json_object_get(item));
        json_object_object_add(request, "cursor", json_object_get(wg_json_get(reply, "cursor")));
        more = wg_json_bool(reply, "more");
    }
    return all;
}

static size_t count(const char *filter) {
    wg_autojson json_object *all = records(filter, (uid_t)-1);
    return wg_json_length(all);
}

/* With NULL, the log must be intact. */
static void expect_problem(const char *words) {
    wg_autojson json_object *request = json_tokener_parse("{\"verify\":true}"), *reply = serve(request, 0);
    const char *problems = json_object_to_json_string(wg_json_get(reply, "problems"));
    ck_assert_msg(wg_json_bool(reply, "intact") == !words && (!words || strstr(problems, words)), "%s",
                  problems);
}

START_TEST(a_record_says_when_who_and_why) {
    reopen();
    record("hold", "a");
    wg_autojson json_object *all = records("{}", (uid_t)-1);
    json_object *first = json_object_array_get_idx(all, 0);
    ck_assert_str_eq(wg_json_str(first, "run"), "abcd1234");
    ck_assert_str_eq(wg_json_str(first, "rule"), "r");
    ck_assert_int_eq(wg_json_int(first, "uid"), 1234);
    ck_assert_ptr_nonnull(strstr(wg_json_str(first, "process"), "test_record_audit"));
    ck_assert_uint_eq(strlen(wg_json_str(first, "time")), strlen("2000-01-01T00:00:00.000Z"));
    ck_assert_int_eq(wg_actor_parent(getpid()), getppid());
    ck_assert_int_eq(wg_actor_parent(-1), -ESRCH);
}

START_TEST(streams_merge_in_order_across_pages_and_reopening) {
    static const char *const kinds[] = {"create", "deny", "create", "end"};
    for (int i = 0; i < 4000; i++) {
        if (i % 1500 == 0)
            reopen();
        record(kinds[i % 4], "a");
    }
    wg_autojson json_object *all = records("{}", (uid_t)-1);
    ck_assert_uint_eq(wg_json_length(all), 4000);
    WG_JSON_EACH(item, all)
        ck_assert_int_eq(wg_json_int(item, "seq"), item_at + 1);
    expect_problem(NULL);
}

START_TEST(filters_narrow_the_log) {
    reopen();
    record("create", "src/a");
    record("delete", "src.old");
    wg_audit_record(audit, &(wg_event){.kind = "rename", .path = "b", .target = "src/b"});
    ck_assert_uint_eq(count("{\"paths\":[\"src\"]}"), 2);
    ck_assert_uint_eq(count("{\"kinds\":[\"delete\",\"rename\"]}"), 2);
    ck_assert_uint_eq(count("{\"run\":\"abc\"}"), 2);
    ck_assert_uint_eq(count("{\"since\":99999999999}"), 0);
    ck_assert_uint_eq(count("{\"until\":1000}"), 0);
    ck_assert_uint_eq(count("{\"since\":1000,\"until\":99999999999}"), 3);
    wg_autojson json_object *own = records("{}", 1234);
    ck_assert_uint_eq(wg_json_length(own), 2);
}

START_TEST(any_bytes_make_one_valid_line) {
    char path[20000] = "";
    for (size_t i = 0; i + 1 < sizeof path; i++)
        path[i] = (char)(1 + i % 255);
    reopen();
    record("deny", path);
    record("deny", "caf\xe9/\"\n");
    shell("test $(cat log/guard-* | wc -l) = 2; iconv -f utf-8 -t utf-8 log/guard-* >/dev/null");
    ck_assert_uint_eq(count("{}"), 2);
    ck_assert_uint_eq(count("{\"paths\":[\"caf\xe9\"]}"), 1);
    expect_problem(NULL);
}

static const char *const damage[][2] = {
    {"sed -i '3s/some/same/' " FILES, "jsonl:3: the record was edited"},
    {"sed -i '5s/some/something else/' " FILES, "jsonl:5: the record was edited"},
    {"sed -i '5s/some/s/' " FILES, "jsonl:5: the record was edited"},
    {"sed -i 3d " FILES, "record 3 was removed"},
    {"sed -i 1d " FILES, "record 1 was removed"},
    {"sed -i 3p " FILES, "record 3 was repeated"},
    {"sed -i '4,$d' " FILES, "records 4 to 5 were"},
    {"sed -i '$d' " DECISIONS, "record 2 was"},
    {"truncate -s -20 " FILES, "jsonl:5: the record was cut off"},
    {": >" FILES, "records 1 to 5 were"},
    {"rm " FILES, "records 1 to 5 were"},
    {"echo '{}' >>" FILES, "jsonl:6: the record was edited"},
    {"sed -i '$d' " FILES "; rm log/heads", "'heads' was removed"},
    {"rm log/heads " DECISIONS, "decisions: the file 'heads' was removed"},
    {"sed -i '$d' " DECISIONS "; " REBOOT, "record 2 was"},
    {"sed -i '$d' " FILES "; " REBOOT, "record 5 was"},
};

START_TEST(damage_is_found_and_never_laundered) {
    reopen();
    flood("create", 5);
    flood("approve", 2);
    expect_problem(NULL);
    shut();
    shell(damage[_i][0]);
    for (int round = 0; round < 3; round++) {
        reopen();
        expect_problem(damage[_i][1]);
        flood("create", 9);
        flood("approve", 1);
    }
}

START_TEST(a_record_with_a_fresh_hash_breaks_the_chain) {
    reopen();
    flood("create", 3);
    shut();
    shell("cp " FILES " other; rm -r log");
    reopen();
    record("create", "different");
    flood("create", 2);
    shut();
    shell("(head -1 other; tail -2 " FILES ") >mixed; cp mixed " FILES);
    reopen();
    expect_problem("jsonl:2: the record before this one was edited");
    shell("cp other " FILES);
    expect_problem("the last record was edited");
}

START_TEST(a_removed_segment_is_found) {
    budget = SMALL;
    reopen();
    flood("create", 2000);
    expect_problem(NULL);
    wg_autofree char *remove = wg_format("rm $(ls log/files-* | sed -n '%sp')", _i == 0   ? "1"
                                                                                : _i == 1 ? "3"
                                                                                          : "$");
    shell(remove);
    reopen();
    expect_problem(_i == 2 ? "cut off the end" : "were removed");
}

START_TEST(a_torn_line_and_a_stale_head_are_no_damage) {
    reopen();
    flood("approve", 1);
    shell("cp log/heads stale");
    flood("approve", 2);
    shut();
    shell("cp stale log/heads; printf '{\"v\":1,\"seq\":4,\"n' >>" DECISIONS);
    reopen();
    flood("approve", 1);
    expect_problem(NULL);
    ck_assert_uint_eq(count("{\"kinds\":[\"approve\"]}"), 4);
}

static void cut_power_after_five_records(void) {
    reopen();
    flood("create", 5);
    wg_audit_flush(audit);
    shell("cp log/heads unsynced");
    shut();
    shell("cp unsynced log/heads; " REBOOT);
}

START_TEST(an_edit_is_not_taken_for_a_power_cut) {
    cut_power_after_five_records();
    shell("sed -i '2s/some/same/' " FILES);
    reopen();
    expect_problem("jsonl:2: the record was edited");
    ck_assert_uint_eq(count("{\"kinds\":[\"dropped\"]}"), 0);
}

START_TEST(what_a_power_cut_took_is_counted) {
    cut_power_after_five_records();
    shell("sed -i '4,$d' " FILES "; truncate -s +300 " FILES);
    reopen();
    expect_problem(NULL);
    shell("grep -q '2 unsynced records are gone' " FILES);
}

START_TEST(a_kill_at_any_moment_is_no_damage) {
    budget = SMALL;
    for (unsigned round = 0; round < 40; round++) {
        pid_t child = fork();
        if (child == 0)
            for (reopen();;) {
                flood("create", 20);
                flood("deny", 3);
            }
        usleep(1000 + round * 170);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        reopen();
        expect_problem(NULL);
        shut();
    }
}

START_TEST(a_full_disk_is_no_damage_and_its_losses_are_counted) {
    struct rlimit room;
    budget = 4 * WG_MIB;
    reopen();
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &room);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, room.rlim_max});
    flood("deny", 3000);
    int r = record("deny", "a");
    setrlimit(RLIMIT_FSIZE, &room);
    ck_assert_int_lt(r, 0);
    ck_assert_int_eq(record("deny", "a"), 0);
    expect_problem(NULL);
    wg_autojson json_object *lost = records("{\"kinds\":[\"dropped\"]}", (uid_t)-1);
    ck_assert_int_eq(
        wg_json_int(json_object_array_get_idx(lost, 0), "count") + count("{\"kinds\":[\"deny\"]}"), 3002);
}

static void *flood_all(void *data) {
    for (int i = 0; i < 300; i++) {
        flood("create", 10);
        flood("hold", 1);
        flood("network", 1);
    }
    return data;
}

START_TEST(a_flood_stays_in_budget_and_spares_decisions) {
    pthread_t threads[4];
    budget = SMALL;
    reopen();
    flood("approve", 3);
    for (size_t i = 0; i < WG_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, flood_all, NULL);
    for (size_t i = 0; i < WG_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    expect_problem(NULL);
    shell("test $(cat log/* | wc -c) -le 131072");
    shell("test $(grep -ho '\"count\":[0-9]*' log/files-* | tail -1 | cut -d: -f2) = "
          "$(cat log/files-* | head -1 | sed -E 's/.*\"n\":([0-9]+).*/\\1 - 1/' | xargs expr)");
    ck_assert_uint_eq(count("{\"kinds\":[\"approve\"]}"), 3);
}

static size_t mirrored, mirrored_decisions;

static void count_mirrored(int priority, const char *line) {
    wg_autojson json_object *parsed = wg_json_parse(line, strlen(line));
    mirrored += parsed && priority > 0;
    mirrored_decisions += wg_streq(wg_json_str(parsed, "kind"), "approve");
}

START_TEST(syslog_gets_every_decision_and_a_ration_of_a_flood) {
    reopen();
    wg_audit_mirror(audit, count_mirrored);
    flood("create", 5000);
    flood("approve", 2);
    ck_assert_uint_eq(mirrored_decisions, 2);
    ck_assert_uint_eq(mirrored, 3000 + 1 + 2);
}

START_TEST(another_format_is_refused) {
    wg_error error;
    wg_autoclose int store = open(".", O_RDONLY | O_CLOEXEC);
    reopen();
    shut();
    shell("sed -i 's/log 1/log 2/' log/heads");
    ck_assert_int_eq(wg_audit_open(store, budget, false, &audit, &error), -EPROTO);
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, shut);
    tcase_add_test(tests, a_record_says_when_who_and_why);
    tcase_add_test(tests, streams_merge_in_order_across_pages_and_reopening);
    tcase_add_test(tests, filters_narrow_the_log);
    tcase_add_test(tests, any_bytes_make_one_valid_line);
    tcase_add_loop_test(tests, damage_is_found_and_never_laundered, 0, WG_COUNT(damage));
    tcase_add_test(tests, a_record_with_a_fresh_hash_breaks_the_chain);
    tcase_add_loop_test(tests, a_removed_segment_is_found, 0, 3);
    tcase_add_test(tests, a_torn_line_and_a_stale_head_are_no_damage);
    tcase_add_test(tests, an_edit_is_not_taken_for_a_power_cut);
    tcase_add_test(tests, what_a_power_cut_took_is_counted);
    tcase_add_test(tests, a_kill_at_any_moment_is_no_damage);
    tcase_add_test(tests, a_full_disk_is_no_damage_and_its_losses_are_counted);
    tcase_add_test(tests, a_flood_stays_in_budget_and_spares_decisions);
    tcase_add_test(tests, syslog_gets_every_decision_and_a_ration_of_a_flood);
    tcase_add_test(tests, another_format_is_refused);
}
