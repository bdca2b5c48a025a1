#include <sys/resource.h>
#include <unistd.h>

#include "../harness.h"
#include "cli.h"
#include "sandbox/plan/make.h"
#include "wg/path.h"

#define ABSENT (-1)

static run_options options;
static wg_policy *policy;
static run_plan plan;
static wg_error error;

/* The workspace is ws/ in the scratch folder. `path` is a folder there to put on PATH. */
static int make(const char *path) {
    wg_autofree char *root = wg_path_join(scratch(), "ws"), *folder = wg_path_join(scratch(), path);
    shell("mkdir -p ws");
    setenv("PATH", folder, 1);
    wg_strv_add(&options.command, "true");
    ck_assert_int_eq(cli_policy(root, NULL, &policy), 0);
    return plan_begin(&options, policy, root, &plan, &error) ?: plan_finish(&plan, &error);
}

static int kind_at(const char *name) {
    wg_autofree char *path = wg_path_join(scratch(), name);
    const mount_entry *entry = mounts_cover(&plan.mounts, path);
    return entry && entry->kind != MOUNT_SCRATCH ? (int)entry->kind : ABSENT;
}

static void put_policy(const char *text) {
    wg_autofree char *folder = wg_xdg_folder("XDG_CONFIG_HOME", ".config"),
                     *file = wg_path_join(folder, "policy.ini");
    put(file, text);
}

START_TEST(a_prefix_gives_its_libraries_through_the_links_that_lead_there) {
    shell("mkdir -p v2/bin v2/lib v2/share v2/etc v2/envs; ln -s v2 current");
    ck_assert_int_eq(make("current/bin"), 0);
    ck_assert_int_eq(kind_at("ws/file"), MOUNT_GUARDED);
    ck_assert_int_eq(kind_at("current"), MOUNT_LINK);
    ck_assert_int_eq(kind_at("v2/lib/x"), MOUNT_READ);
    ck_assert_int_eq(kind_at("v2/share"), MOUNT_READ);
    ck_assert_int_eq(kind_at("v2/etc"), ABSENT);
    ck_assert_int_eq(kind_at("v2/envs"), ABSENT);
}

START_TEST(a_linked_program_brings_its_packages) {
    shell("mkdir -p bin x/node_modules/a x/node_modules/b; touch x/node_modules/a/cli x/token\n"
          "chmod +x x/node_modules/a/cli; ln -s ../x/node_modules/a/cli bin/a; ln -s ./loop bin/loop");
    ck_assert_int_eq(make("bin"), 0);
    ck_assert_int_eq(kind_at("x/node_modules/b"), MOUNT_READ);
    ck_assert_int_eq(kind_at("x/token"), ABSENT);
}

START_TEST(path_leads_through_no_link_in_the_workspace) {
    shell("mkdir -p ws/clone/.git private; ln -s ../../private ws/clone/link; ln -s ws/clone/link way");
    ck_assert_int_eq(make("way"), 0);
    ck_assert_int_eq(kind_at("private"), ABSENT);
}

START_TEST(a_system_folder_shows_only_what_is_public) {
    shell("mkdir -p etc/keys etc/a; cd etc; touch open a/closed keys/k keys/wanted; chmod 644 open\n"
          "chmod 755 . a; chmod 640 a/closed; chmod 700 keys\n"
          "echo 'url = https://u:p@a.test' >with; printf '# token\\nurl = https://a.test/@x' >without; chmod "
          "644 with*");
    const char *top = scratch();
    wg_autofree char *text = wg_format("[preset base]\nsystem = %s/etc\npublic_only = %s/etc\n"
                                       "hide_if_secret = %s/etc/with %s/etc/without\n",
                                       top, top, top, top);
    put_policy(text);
    wg_strv_add(&options.read_only, "etc/keys/wanted");
    ck_assert_int_eq(make("none"), 0);
    ck_assert_int_eq(kind_at("etc/open"), MOUNT_READ);
    ck_assert_int_eq(kind_at("etc/a/closed"), MOUNT_HIDDEN_FILE);
    ck_assert_int_eq(kind_at("etc/keys/k"), MOUNT_HIDDEN_FOLDER);
    ck_assert_int_eq(kind_at("etc/keys/wanted"), MOUNT_READ);
    ck_assert_int_eq(kind_at("etc/with"), MOUNT_TEXT);
    ck_assert_int_eq(kind_at("etc/without"), MOUNT_READ);
}

static void make_system_folder(const char *script) {
    shell("mkdir -p ws etc; chmod 755 etc");
    shell(script);
    const char *top = scratch();
    wg_autofree char *text = wg_format("[preset base]\nsystem = %s/etc\npublic_only = %s/etc\n"
                                       "hide_if_secret = %s/etc/npmrc\n",
                                       top, top, top);
    put_policy(text);
}

static bool is_readable(const char *name) {
    return kind_at(name) == MOUNT_READ;
}

static const char *const hard_to_check[][2] = {
    {"mkdir etc/a; touch etc/a/key; chmod 600 etc/a/key; chmod 311 etc/a", "etc/a/key"},
    {"yes '# padding' | head -c 300000 >etc/npmrc; printf '\\n_auth=x' >>etc/npmrc; chmod 644 etc/npmrc",
     "etc/npmrc"},
    {"printf 'a=\\0\\n_auth=x' >etc/npmrc; chmod 644 etc/npmrc", "etc/npmrc"},
};

START_TEST(what_cannot_be_checked_is_hidden) {
    make_system_folder(hard_to_check[_i][0]);
    int r = make("none");
    chmod("etc/a", 0700);
    ck_assert_int_eq(r, 0);
    ck_assert(!is_readable(hard_to_check[_i][1]));
}

START_TEST(what_lies_too_deep_to_check_is_hidden) {
    wg_auto(wg_buf) path = {0};
    wg_buf_puts(&path, "etc");
    for (int i = 0; i < 70; i++)
        wg_buf_puts(&path, "/d");
    wg_autofree char *script =
        wg_format("umask 022; mkdir -p %s; cd %s; umask 077; touch key", path.data, path.data);
    make_system_folder(script);
    ck_assert_int_eq(make("none"), 0);
    wg_buf_puts(&path, "/key");
    ck_assert(!is_readable(path.data));
}

START_TEST(too_few_descriptors_fail_the_plan) {
    make_system_folder("umask 022; d=etc$(printf '/d%.0s' $(seq 40)); mkdir -p $d; umask 077; touch $d/key");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, limit.rlim_max});
    int r = make("none");
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_lt(r, 0);
    ck_assert_ptr_nonnull(strstr(error.message, "Too many open files"));
}

static const char *const never_read_only[] = {
    "/", "/proc", "/proc/self/root", "/proc/1", "/dev", "/run", "/tmp", "ws", "ws/x"};

START_TEST(refuses_to_replace_what_is_the_sandboxs_own) {
    wg_strv_add(&options.read_only, never_read_only[_i]);
    ck_assert_int_lt(make("none"), 0);
    ck_assert_ptr_nonnull(strstr(error.message, never_read_only[_i]));
}

START_TEST(refuses_a_share_that_holds_the_workspace) {
    wg_strv_add(&options.shares, ".");
    ck_assert_int_eq(make("none"), -EINVAL);
}

START_TEST(a_wildcard_leaves_the_sandboxs_own_variables) {
    setenv("HTTP_PROXY", "http://other.test", 1);
    setenv("HOME_TOO", "yes", 1);
    wg_strv_add(&options.variables, "H*");
    ck_assert_int_eq(make("none"), 0);
    ck_assert_str_eq(wg_map_get(&plan.environment, "HOME"), getenv("HOME"));
    ck_assert_str_eq(wg_map_get(&plan.environment, "HOME_TOO"), "yes");
    ck_assert_ptr_nonnull(wg_after(wg_map_get(&plan.environment, "HTTP_PROXY"), "http://127.0.0.1:"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_prefix_gives_its_libraries_through_the_links_that_lead_there);
    tcase_add_test(tests, a_linked_program_brings_its_packages);
    tcase_add_test(tests, path_leads_through_no_link_in_the_workspace);
    tcase_add_test(tests, a_system_folder_shows_only_what_is_public);
    tcase_add_loop_test(tests, what_cannot_be_checked_is_hidden, 0, WG_COUNT(hard_to_check));
    tcase_add_test(tests, what_lies_too_deep_to_check_is_hidden);
    tcase_add_test(tests, too_few_descriptors_fail_the_plan);
    tcase_add_loop_test(tests, refuses_to_replace_what_is_the_sandboxs_own, 0, WG_COUNT(never_read_only));
    tcase_add_test(tests, refuses_a_share_that_holds_the_workspace);
    tcase_add_test(tests, a_wildcard_leaves_the_sandboxs_own_variables);
}
