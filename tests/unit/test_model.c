#include "harness.h"
#include "wg/model.h"

#define SHAPE(folder) "mkdir -p " folder "/objects " folder "/refs; touch " folder "/HEAD;"

static const struct {
    const char *setup, *path;
    wg_class class;
} cases[] = {
    {"true", "meta/config", WG_PLAIN},
    {SHAPE("meta"), "meta/config", WG_JUDGED},
    {SHAPE("meta"), "meta/objects/ab/cd", WG_PLAIN},
    {SHAPE("meta"), "meta/surprise", WG_GUARDED},
    {"mkdir m; touch m/head m/OBJECTS m/Refs", "m/config", WG_JUDGED},
    {"echo 'gitdir: not/yet' >.git", "not/yet/config", WG_JUDGED},
    {SHAPE(".git") SHAPE(".git/logs"), ".git/logs/config", WG_JUDGED},
    {SHAPE(".git") SHAPE(".git/modules/a/b"), ".git/modules/a/b/objects/x", WG_PLAIN},
    {SHAPE(".git") "git config -f .git/config include.path ../a; git config -f a include.path b", "b",
     WG_JUDGED},
    {SHAPE(".git") "git config -f .git/config include.path ../a; git config -f a include.path a", "a",
     WG_JUDGED},
    {SHAPE("sub/.git") "git config --global core.hooksPath checks", "sub/checks/pre-commit", WG_GUARDED},
    {SHAPE(".git") "git config -f .git/config core.hooksPath .", "pre-commit", WG_GUARDED},
    {SHAPE(".git") "git config -f .git/config core.hooksPath .", "main.c", WG_PLAIN},
    {SHAPE("../.git") "git config -f ../.git/config core.hooksPath ws/checks", "checks/pre-push", WG_GUARDED},
    {"mkdir e; touch e/pyvenv.cfg", "e/lib/a.pth", WG_GUARDED},
    {"mkdir e; touch e/pyvenv.cfg", "e/lib/__pycache__/a.pyc", WG_PRIVATE},
    {"mkdir plain; ln -s plain .vscode; ln -s ../far plain/tasks.json", "far", WG_GUARDED},
    {"ln -s meta .github", "meta/hooks/a.json", WG_GUARDED},
    {"ln -s meta .github", "meta/FUNDING.yml", WG_PLAIN},
    {"echo '. ./a.sh' >.envrc; echo '. ./b.sh' >a.sh", "b.sh", WG_GUARDED},
};

static wg_policy *default_policy(void) {
    wg_policy *policy = NULL;
    ck_assert_int_eq(wg_policy_load(&(wg_policy_sources){.workspace = scratch()}, &policy, NULL), 0);
    return policy;
}

START_TEST(classifies_by_what_the_tree_holds) {
    shell(cases[_i].setup);
    wg_autoptr(wg_policy) policy = default_policy();
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_autoptr(wg_model) model = wg_model_new(policy, &disk->tree);
    wg_model_scan(model, "");
    ck_assert_int_eq(wg_model_classify(model, cases[_i].path, S_IFREG).class, cases[_i].class);
}

START_TEST(follows_a_change_and_depends_on_no_more_than_it_read) {
    shell(SHAPE(".git") "echo '. ./a.sh' >.envrc");
    wg_autoptr(wg_policy) policy = default_policy();
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_autoptr(wg_model) model = wg_model_new(policy, &disk->tree);
    wg_model_scan(model, "");
    ck_assert(!wg_model_is_affected(model, "main.c", S_IFREG, true));
    ck_assert(!wg_model_is_affected(model, ".git/hooks/pre-push.sample", S_IFREG, true));
    ck_assert(wg_model_is_affected(model, ".git/hooks/Pre-Push", S_IFREG, true));

    put("a.sh", ". ./b.sh\n");
    wg_model_update(model, "a.sh", S_IFREG);
    ck_assert_int_eq(wg_model_classify(model, "b.sh", S_IFREG).class, WG_GUARDED);
    shell("rm .envrc");
    wg_model_update(model, ".envrc", 0);
    ck_assert_int_eq(wg_model_classify(model, "b.sh", S_IFREG).class, WG_PLAIN);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, classifies_by_what_the_tree_holds, 0, WG_COUNT(cases));
    tcase_add_test(tests, follows_a_change_and_depends_on_no_more_than_it_read);
}
