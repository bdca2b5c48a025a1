/* Each test runs twice: with SHA-1, which libgit2 reads, and with SHA-256, which git reads. */
#include <signal.h>
#include <unistd.h>

#include "../../../policy/commits/objects.h"
#include "support.h"
#include "wg/alternates.h"
#include "wg/ancestry.h"

#define PRELUDE                                                                                              \
    "git() { command " GIT "\"$@\"; }\n"                                                                     \
    "loose() { git rev-parse \"$1\" | sed 's|..|.git/objects/&/|'; }\n"

static wg_disk *disk;
static wg_repository repository;
static wg_objects *objects;

static void open_after(int format, const char *script) {
    wg_autofree char *whole = wg_format(PRELUDE "git init -qb main --object-format=%s .; echo one >a\n"
                                                "echo two >b; git add -A; git commit -qm first\n%s",
                                        format ? "sha256" : "sha1", script);
    shell(whole);
    disk = scratch_disk();
    ck_assert_int_eq(wg_repository_open(&disk->tree, ".git", &repository, NULL), 0);
    ck_assert_int_eq(wg_objects_open(&repository, &(wg_objects_options){disk, wg_home()}, &objects, NULL), 0);
}

static wg_oid resolve(const char *revision) {
    wg_oid id;
    ck_assert_int_eq(wg_objects_resolve(objects, &repository, revision, &id), 0);
    return id;
}

static int read_file(const char *path, const char *expected) {
    wg_oid root = resolve("main^{tree}");
    wg_version version;
    wg_auto(wg_buf) text = {0};
    ck_assert_int_eq(wg_objects_find(objects, &root, path, &version), 0);
    int r = wg_objects_read_blob(objects, &version.id, WG_KIB, &text);
    ck_assert_str_eq(wg_buf_str(&text), expected);
    return r;
}

START_TEST(reads_loose_and_packed_objects) {
    open_after(_i, "seq 1000 >large; git add large; git commit -qm large");
    ck_assert_int_eq(read_file("a", "one\n"), 0);
    ck_assert_int_eq(read_file("large", ""), -EFBIG);
    shell("git gc -q");
    ck_assert_int_eq(read_file("b", "two\n"), 0);
}

START_TEST(refuses_other_bytes_under_an_id) {
    open_after(_i, "cp -f $(loose HEAD:b) $(loose HEAD:a)");
    ck_assert_int_eq(read_file("a", ""), -EIO);
}

START_TEST(the_helper_reads_nothing_beyond_the_objects) {
    open_after(_i,
               "mv $(loose HEAD:a) ../outside; ln -s $PWD/../outside $(loose HEAD:a); git show -s HEAD:a >b");
    ck_assert_int_eq(read_file("b", "two\n"), 0);
    ck_assert_int_lt(read_file("a", ""), 0);
}

START_TEST(the_helper_has_a_filter_and_none_of_our_descriptors) {
    open_after(_i, "");
    ck_assert_int_eq(dup2(disk->root, 20), 20);
    resolve("main");
    wg_autofree char *check = wg_format("cd /proc/%d; test ! -e fd/20; test -e fd/0\n"
                                        "count() { sed -n 's/^Seccomp_filters:.//p' $1/status; }\n"
                                        "test $(count .) -gt $(count /proc/$$)",
                                        (int)objects->helper);
    shell(check);
}

START_TEST(a_helper_that_died_is_replaced) {
    open_after(_i, "");
    wg_oid id = resolve("main");
    wg_object_info info;
    kill(objects->helper, SIGKILL);
    ck_assert_int_eq(wg_objects_info(objects, id.hex, &info), -EIO);
    ck_assert_int_eq(wg_objects_info(objects, id.hex, &info), 0);
}

START_TEST(follows_alternates) {
    open_after(_i, "mv .git/objects ../shared; mkdir -p .git/objects/info\n"
                   "echo ../../../shared >.git/objects/info/alternates");
    ck_assert_int_eq(read_file("a", "one\n"), 0);
}

START_TEST(follows_alternates_as_deep_as_git_and_round_a_cycle) {
    open_after(_i, "mv .git/objects ../6; for n in 1 2 3 4 5; do mkdir -p ../$n/info\n"
                   "printf '# note\\n../1/../1\\n../%s\\n' $((n + 1)) >../$n/info/alternates; done\n"
                   "mkdir -p .git/objects/info; echo ../../../1 >.git/objects/info/alternates");
    wg_auto(wg_strv) folders = {0};
    wg_alternates_list(".git/objects", &folders);
    ck_assert_uint_eq(folders.count, 11);
    ck_assert(wg_ends_with(folders.items[10], "/5/../6"));
    if (_i) /* libgit2 takes no relative path beyond the first list */
        ck_assert_int_eq(read_file("a", "one\n"), 0);
}

static void add_subject(void *subjects, const char *id, const char *subject) {
    (void)id;
    wg_buf_printf(subjects, "%s;", subject);
}

START_TEST(lists_the_commits_between_two) {
    open_after(_i, "for n in 1 2 3; do git commit -q --allow-empty -m \"step $n\" -m body; done");
    wg_auto(wg_strv) tips = {0}, left_out = {0};
    wg_auto(wg_buf) subjects = {0};
    wg_strv_add(&tips, resolve("main").hex);
    wg_strv_add(&left_out, resolve("main~3").hex);
    ck_assert_int_eq(wg_commits_between(objects, &tips, &left_out, 2, add_subject, &subjects), 3);
    ck_assert_str_eq(wg_buf_str(&subjects), "step 3;step 2;");
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, reads_loose_and_packed_objects, 0, 2);
    tcase_add_loop_test(tests, refuses_other_bytes_under_an_id, 0, 2);
    tcase_add_loop_test(tests, the_helper_reads_nothing_beyond_the_objects, 0, 2);
    tcase_add_loop_test(tests, the_helper_has_a_filter_and_none_of_our_descriptors, 0, 2);
    tcase_add_loop_test(tests, a_helper_that_died_is_replaced, 0, 2);
    tcase_add_loop_test(tests, follows_alternates, 0, 2);
    tcase_add_loop_test(tests, follows_alternates_as_deep_as_git_and_round_a_cycle, 0, 2);
    tcase_add_loop_test(tests, lists_the_commits_between_two, 0, 2);
}
