#include <unistd.h>

#include "../harness.h"
#include "cli.h"
#include "sandbox/plan.h"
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
    return plan_make(&options, policy, root, &plan, &error);
}

static int kind_at(const char *name) {
    wg_autofree char *path = wg_path_join(scratch(), name);
    const view_entry *entry = view_cover(&plan.view, path);
    return entry && entry->kind != VIEW_SCRATCH ? (int)entry->kind : ABSENT;
}

static void put_policy(const char *text) {
    wg_autofree char *folder = wg_xdg_folder("XDG_CONFIG_HOME", ".config"),
                     *file = wg_path_join(folder, "policy.ini");
    put(file, text);
}

START_TEST(a_prefix_gives_its_libraries_through_the_links_that_lead_there) {
    shell("mkdir -p v2/bin v2/lib v2/share v2/etc v2/envs; ln -s v2 current");
    ck_assert_int_eq(make("current/bin"), 0);
    ck_assert_int_eq(kind_at("ws/file"), VIEW_GUARDED);
    ck_assert_int_eq(kind_at("current"), VIEW_LINK);
    ck_assert_int_eq(kind_at("v2/lib/x"), VIEW_READ);
    ck_assert_int_eq(kind_at("v2/share"), VIEW_READ);
    ck_assert_int_eq(kind_at("v2/etc"), ABSENT);
    ck_assert_int_eq(kind_at("v2/envs"), ABSENT);
}

START_TEST(a_linked_program_brings_its_packages) {
    shell("mkdir -p bin x/node_modules/a x/node_modules/b; touch x/node_modules/a/cli x/token\n"
          "chmod +x x/node_modules/a/cli; ln -s ../x/node_modules/a/cli bin/a; ln -s ./loop bin/loop");
    ck_assert_int_eq(make("bin"), 0);
    ck_assert_int_eq(kind_at("x/node_modules/b"), VIEW_READ);
    ck_assert_int_eq(kind_at("x/token"), ABSENT);
}

START_TEST(no_link_in_the_workspace_is_followed) {
    shell("mkdir -p ws private; ln -s ../private ws/link; ln -s ws/link way");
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
    ck_assert_int_eq(kind_at("etc/open"), VIEW_READ);
    ck_assert_int_eq(kind_at("etc/a/closed"), VIEW_HIDDEN_FILE);
    ck_assert_int_eq(kind_at("etc/keys/k"), VIEW_HIDDEN_FOLDER);
    ck_assert_int_eq(kind_at("etc/keys/wanted"), VIEW_READ);
    ck_assert_int_eq(kind_at("etc/with"), VIEW_TEXT);
    ck_assert_int_eq(kind_at("etc/without"), VIEW_READ);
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
    ck_assert_str_eq(wg_map_get(&plan.environment, "HOME"), VIEW_HOME);
    ck_assert_str_eq(wg_map_get(&plan.environment, "HOME_TOO"), "yes");
    ck_assert_ptr_nonnull(wg_after(wg_map_get(&plan.environment, "HTTP_PROXY"), "http://127.0.0.1:"));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_prefix_gives_its_libraries_through_the_links_that_lead_there);
    tcase_add_test(tests, a_linked_program_brings_its_packages);
    tcase_add_test(tests, no_link_in_the_workspace_is_followed);
    tcase_add_test(tests, a_system_folder_shows_only_what_is_public);
    tcase_add_loop_test(tests, refuses_to_replace_what_is_the_sandboxs_own, 0, WG_COUNT(never_read_only));
    tcase_add_test(tests, refuses_a_share_that_holds_the_workspace);
    tcase_add_test(tests, a_wildcard_leaves_the_sandboxs_own_variables);
}
