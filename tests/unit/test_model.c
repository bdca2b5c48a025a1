#include <unistd.h>

#include "harness.h"
#include "wg/model.h"

#define SHAPE(folder) "mkdir -p " folder "/objects " folder "/refs; touch " folder "/HEAD;"
#define RUNS(command) "echo '" command "' >.envrc;"
#define LINKED                                                                                               \
    "mkdir -p node_modules/.bin p/tool p/app; touch p/tool/bin.js p/tool/package.json; ln -s ../p/tool "     \
    "../p/app node_modules;"
#define LINKED_BIN LINKED "ln -s ../tool/bin.js node_modules/.bin/tool;"
#define IMPORTS(specifier) RUNS("node t/a.js") "mkdir t; echo 'require(\"" specifier "\")' >t/a.js;"

static const struct {
    const char *setup, *path;
    wg_class class;
} cases[] = {
    {"true", "meta/config", WG_PLAIN},
    {SHAPE("meta"), "meta/config", WG_JUDGED},
    {SHAPE("meta"), "meta/objects/ab/tmp_obj_a", WG_PLAIN},
    {SHAPE("meta"), "meta/surprise", WG_GUARDED},
    {"mkdir m; touch m/head m/OBJECTS m/Refs", "m/config", WG_JUDGED},
    {"echo 'gitdir: not/yet' >.git", "not/yet/config", WG_JUDGED},
    {SHAPE(".git") SHAPE(".git/logs"), ".git/logs/config", WG_GUARDED},
    {SHAPE(".git") SHAPE(".git/modules/a/b"), ".git/modules/a/b/objects/tmp_x", WG_PLAIN},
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

    {RUNS("for d in p/*; do $d/lint; done"), "p/new/lint", WG_GUARDED},
    {RUNS("for d in p/*; do $d/lint; done"), "P/new/LINT", WG_GUARDED},
    {RUNS("for d in p/*; do $d/lint; done"), "p/new/main.c", WG_PLAIN},
    {RUNS("for d in p/*; do $d/lint; done"), "p/new/lint/main.c", WG_PLAIN},
    {RUNS("for d in p/*; do $d/lint; done"), "p/.hidden/lint", WG_PLAIN},
    {RUNS("run-parts p/*/hooks"), "p/new/hooks/a/b", WG_GUARDED},
    {RUNS("run-parts p/*/hooks"), "p/new/hooks", WG_PLAIN},
    {RUNS("p/*/lint") "mkdir p far; ln -s ../far p/a", "far/lint", WG_GUARDED},
    {RUNS("p/*/q/*/lint") "mkdir p far; ln -s ../far p/a", "far/q/new/lint", WG_GUARDED},
    {RUNS("p/*/../x") "mkdir -p p far/in; ln -s ../far/in p/a", "far/x", WG_GUARDED},
    {RUNS("p/*/../x"), "p/x", WG_GUARDED},
    {RUNS("../*/x"), "x", WG_GUARDED},
    {RUNS("for d in p/*; do (cd $d; ./lint); done") "mkdir -p p/a; echo ./next >p/a/lint", "p/a/next",
     WG_GUARDED},
    {RUNS("for d in p/*; do (cd $d; ./lint); done") "mkdir -p p/a; echo ./next >p/a/lint", "p/b/next",
     WG_PLAIN},
    {RUNS("for d in p/*; do (cd $d; ../../all); done") "echo ./next >all", "p/b/next", WG_GUARDED},
    {RUNS("for d in p/*; do (cd $d; node t); done") "mkdir -p p/a; touch p/a/t.ts", "p/a/t.ts", WG_GUARDED},
    {RUNS("for d in p/*; do (cd $d; npm t); done") "mkdir -p p/a; echo '{\"scripts\":{\"test\":\"./t\"}}' "
                                                   ">p/a/package.json",
     "p/a/t", WG_GUARDED},

    {RUNS("eslint ."), "node_modules/a/index.js", WG_PLAIN},
    {RUNS("npx eslint ."), "node_modules/a/index.js", WG_GUARDED},
    {RUNS("npx eslint ."), "web/node_modules/a/index.js", WG_PLAIN},
    {RUNS("npx eslint ."), "node_modules/.vite/deps/a.js", WG_PRIVATE},
    {RUNS("npx eslint ."), "node_modules/a/.cache/a.js", WG_GUARDED},
    {RUNS("npx eslint .") "ln -s deps node_modules", "deps/a/index.js", WG_GUARDED},
    {RUNS("cd web; pnpm lint"), "web/node_modules/a/index.js", WG_GUARDED},
    {RUNS("cd web; bun run lint"), "node_modules/a/index.js", WG_GUARDED},
    {RUNS("cd web; yarn lint"), ".pnp.cjs", WG_GUARDED},
    {RUNS("for d in p/*; do (cd $d; npm t); done"), "p/new/node_modules/a/index.js", WG_GUARDED},
    {RUNS("web/node_modules/.bin/tool"), "node_modules/a/index.js", WG_GUARDED},
    {RUNS("layout node"), "node_modules/a/index.js", WG_GUARDED},
    {RUNS("node --import=tsx a.ts"), "node_modules/a/index.js", WG_GUARDED},
    {RUNS("./tool") "ln -s node_modules/tool/bin.js tool", "node_modules/a/index.js", WG_GUARDED},
    {"mkdir .husky; echo eslint >.husky/pre-commit", "node_modules/.bin/eslint", WG_GUARDED},
    {"echo '{\"scripts\":{\"prepare\":\"tool\"}}' >package.json", "node_modules/a/index.js", WG_GUARDED},
    {"echo '{\"scripts\":{\"prepare\":\"node a.js\",\"test\":\"tool\"}}' >package.json",
     "node_modules/a/index.js", WG_PLAIN},
    {IMPORTS("@scope/a/b"), "t/node_modules/a/index.js", WG_GUARDED},
    {IMPORTS("fs"), "node_modules/a/index.js", WG_PLAIN},
    {IMPORTS("node:test"), "node_modules/a/index.js", WG_PLAIN},
    {IMPORTS("tool") LINKED, "p/tool/lib/a.js", WG_GUARDED},
    {IMPORTS("tool") LINKED, "p/app/lib/a.js", WG_PLAIN},
    {RUNS("npx other") LINKED_BIN, "p/tool/bin.js", WG_PLAIN},
    {RUNS("npx tool") LINKED_BIN, "p/tool/lib/a.js", WG_GUARDED},
    {RUNS("npx tool") LINKED_BIN, "p/app/lib/a.js", WG_PLAIN},
    {RUNS("npx tool") LINKED_BIN "echo 'import \"app\"' >p/tool/bin.js", "p/app/lib/a.js", WG_GUARDED},
    {RUNS("pnpm exec tool") LINKED "echo 'exec node \"$basedir/../tool/bin.js\"' >node_modules/.bin/tool",
     "p/tool/lib/a.js", WG_GUARDED},

    {RUNS("./s1") "for i in $(seq 200); do echo ./s$((i + 1)) >s$i; done", "s201", WG_GUARDED},
    {"seq -f ./t/%g 6000 >.envrc", "t/6000", WG_GUARDED},
    {RUNS("./big") "{ head -c 5000000 /dev/zero | tr '\\0' '#'; echo; echo ./last; } >big", "last",
     WG_GUARDED},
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

#define WITH_MODEL(model, of_tree)                                                                           \
    wg_autoptr(wg_policy) policy = default_policy();                                                         \
    wg_autoptr(wg_model) model = wg_model_new(policy, (of_tree));                                            \
    wg_model_scan(model, "")

static bool is_guarded(const wg_model *model, const char *path) {
    return wg_model_classify(model, path, S_IFREG).class == WG_GUARDED;
}

START_TEST(a_pattern_depends_on_its_matches_and_not_on_the_folders_between) {
    shell(RUNS("for d in p/*; do $d/lint; (cd $d; npm t); done") "mkdir -p p/a");
    wg_autoptr(wg_disk) disk = scratch_disk();
    WITH_MODEL(model, &disk->tree);
    ck_assert(!wg_model_is_affected(model, "p/b", S_IFDIR, true));
    ck_assert(!wg_model_is_affected(model, "p/a/main.c", S_IFREG, true));
    ck_assert(wg_model_is_affected(model, "p/b", S_IFLNK, true));
    ck_assert(wg_model_is_affected(model, "p/a/lint", S_IFREG, true));

    shell("mkdir p/b; echo ./next >p/b/lint");
    wg_model_recheck(model, "p/b");
    ck_assert(is_guarded(model, "next"));
}

static wg_tree *counted;
static size_t reads;

static int counted_stat(wg_tree *tree, const char *path, struct stat *st) {
    (void)tree;
    return counted->stat(counted, path, st);
}

static int counted_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    (void)tree;
    reads++;
    return counted->read(counted, path, limit, out);
}

static int counted_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    (void)tree;
    return counted->list(counted, folder, visit, data);
}

static wg_tree count_reads_of(wg_tree *tree) {
    counted = tree;
    return (wg_tree){counted_stat, counted_read, counted_list, tree->place};
}

static const char *const many_matches[] = {RUNS("run-parts d"), RUNS("d*/x; d*/y")};

/* Each writes or deletes one file. Only those that are `cheap` must be read without the other matches. */
static const struct {
    const char *path, *text;
    bool cheap;
} match_changes[] = {
    {"d/x", "", true},
    {"d/x", "./a", true},
    {"d/x", "./a # again", true},
    {"d/x", "./b"},
    {"d/y", "", true},
    {"d/y", NULL, true},
    {"d/x", NULL},
    {"d/x", ". d/y; ./$N"},
    {"d/y", "N=a"},
    {"d/y", "N=b"},
    {"d/x", "cd e; ../d*/y"},
    {"d/y", "./a"},
    {"d/x", "eslint ."},
    {"d/x", NULL},
    {"d/x", "./a", true},
    {"d/x", NULL},
    {"d/y", NULL},
};

START_TEST(one_of_many_matches_is_read_alone_to_the_same_effect) {
    shell(many_matches[_i]);
    shell("mkdir d e; for i in $(seq 50); do touch d/$i; mkdir d$i; touch d$i/x; done");
    put("eslint.config.js", "import './b'");
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_tree tree = count_reads_of(&disk->tree);
    WITH_MODEL(model, &tree);
    for (size_t i = 0; i < WG_COUNT(match_changes); i++) {
        const char *path = match_changes[i].path, *text = match_changes[i].text;
        wg_autofree char *script = wg_format("#!/bin/sh\n%s", text ?: "");
        if (text)
            put(path, script);
        else
            ck_assert_int_eq(unlink(path), 0);
        is_guarded(model, "a"); /* the answer that is kept must not outlast the change */
        reads = 0;
        wg_model_update(model, path, text ? S_IFREG : 0);
        ck_assert_msg(!match_changes[i].cheap || reads < 10, "step %zu read %zu files", i, reads);

        wg_autoptr(wg_model) whole = wg_model_new(policy, &disk->tree);
        wg_model_scan(whole, "");
        const char *probes[] = {"a", "b", "e/a", "d/x", "eslint.config.js"};
        for (size_t k = 0; k < WG_COUNT(probes); k++)
            ck_assert_msg(is_guarded(model, probes[k]) == is_guarded(whole, probes[k]), "step %zu: %s", i,
                          probes[k]);
    }
}
END_TEST

START_TEST(deleting_matches_over_a_base_reads_none_of_the_others) {
    shell(RUNS("run-parts d"));
    shell("mkdir d; for i in $(seq 50); do echo ./t$i >d/$i.sh; done");
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_tree tree = count_reads_of(&disk->tree);
    WITH_MODEL(base, &tree);
    wg_autoptr(wg_model) over = wg_model_new_over(base, &tree);
    reads = 0;
    for (int i = 1; i <= 10; i++) {
        wg_autofree char *path = wg_format("d/%d.sh", i);
        ck_assert_int_eq(unlink(path), 0);
        wg_model_update(over, path, 0);
    }
    ck_assert_uint_lt(reads, 40);
    ck_assert(is_guarded(over, "t1") && is_guarded(over, "t50"));

    /* Once the base has lost it too, what it named is plain. */
    wg_model_update(base, "d/1.sh", 0);
    wg_model_follow_base(over, "d/1.sh");
    ck_assert(!is_guarded(over, "t1") && is_guarded(over, "t50"));
}
END_TEST

START_TEST(deleting_all_matches_takes_few_whole_readings) {
    shell(RUNS("run-parts d"));
    shell("mkdir d; for i in $(seq 200); do echo ./t$i >d/$i.sh; done");
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_tree tree = count_reads_of(&disk->tree);
    WITH_MODEL(model, &tree);
    reads = 0;
    for (int i = 1; i <= 200; i++) {
        ck_assert(is_guarded(model, "t200"));
        wg_autofree char *path = wg_format("d/%d.sh", i);
        ck_assert_int_eq(unlink(path), 0);
        wg_model_update(model, path, 0);
        ck_assert(!is_guarded(model, "t1"));
    }
    ck_assert_uint_lt(reads, 4000);
    ck_assert(!is_guarded(model, "t100") && !is_guarded(model, "t200"));
}
END_TEST

static const char *const source_runs[][2] = {
    {RUNS("eslint .; cargo fmt; python -m black test; node t.js; echo make"), ""},
    {RUNS("uv run pytest -q"), ".envrc pytest;"},
    {RUNS("cd api; cargo +nightly test --all"), "api: .envrc cargo +nightly test;"},
    {RUNS("npm test") "echo '{\"scripts\":{\"test\":\"vitest run\"}}' >package.json",
     ".envrc package.json scripts.test vitest;"},
};

static void note_source_run(void *said, const wg_trusted *trusted, const char *sentence) {
    wg_autofree char *chain = wg_strv_join(&trusted->chain, " ");
    ck_assert_ptr_nonnull(strstr(sentence, trusted->detail));
    wg_buf_printf(said, "%s%s%s;", trusted->path, *trusted->path ? ": " : "", chain);
}

START_TEST(knows_where_the_source_is_run) {
    shell(source_runs[_i][0]);
    wg_autoptr(wg_disk) disk = scratch_disk();
    WITH_MODEL(model, &disk->tree);
    wg_auto(wg_buf) said = {0};
    wg_model_each_source_run(model, note_source_run, &said);
    ck_assert_str_eq(wg_buf_str(&said), source_runs[_i][1]);
    ck_assert(!is_guarded(model, "api/main.rs"));
}

/* Each makes `run` pass a limit. */
static const char *const excesses[] = {
    "echo true >run; truncate -s 40M run",
    "seq -f ./t/%g 51000 >run",
    "yes '$(' | head -200 >run",
    "echo ./s1 >run; for i in $(seq 260); do echo ./s$((i + 1)) >s$i; done",
};

static bool go_on(void *data, const char *path, mode_t type, const wg_classification *classification) {
    (void)data, (void)path, (void)type, (void)classification;
    return true;
}

START_TEST(past_a_limit_the_old_trusted_paths_stay_and_the_change_is_not_cleared) {
    shell(RUNS("./run") "echo ./old >run");
    wg_autoptr(wg_disk) disk = scratch_disk();
    WITH_MODEL(model, &disk->tree);
    shell(excesses[_i]);

    wg_auto(wg_strv) changed = {0}, problems = {0};
    wg_strv_add(&changed, "run");
    wg_autoptr(wg_model) proposal = wg_model_propose(model, &disk->tree, &changed);
    ck_assert_int_eq(wg_model_each_promoted(proposal, go_on, NULL), -E2BIG);

    wg_model_update(model, "run", S_IFREG);
    ck_assert(is_guarded(model, "old"));
    wg_model_problems(model, false, &problems);
    ck_assert_uint_eq(problems.count, 1);
    ck_assert(wg_ends_with(problems.items[0], "not all that it runs may be guarded"));

    put("run", "true\n");
    wg_model_update(model, "run", S_IFREG);
    ck_assert(!is_guarded(model, "old"));
    ck_assert_ptr_null(wg_model_gap(model));
}

START_TEST(a_large_compiled_program_passes_no_limit) {
    shell(RUNS("./run") "cp /bin/true run; truncate -s 100M run");
    wg_autoptr(wg_disk) disk = scratch_disk();
    WITH_MODEL(model, &disk->tree);
    ck_assert(is_guarded(model, "run"));
    ck_assert_ptr_null(wg_model_gap(model));
}

START_TEST(a_file_that_stops_parsing_keeps_its_trusted_paths) {
    shell("echo './old' >.envrc");
    wg_autoptr(wg_disk) disk = scratch_disk();
    WITH_MODEL(model, &disk->tree);
    put(".envrc", "echo \"; ./old\n");
    wg_model_update(model, ".envrc", S_IFREG);
    ck_assert(is_guarded(model, "old"));
}

/* A tree whose look number `fails_at` finds no descriptor. */
typedef struct flaky {
    wg_tree tree, *real;
    int looks, fails_at;
} flaky;

static bool fails_now(wg_tree *tree) {
    return ++((flaky *)tree)->looks == ((flaky *)tree)->fails_at;
}

static int flaky_stat(wg_tree *tree, const char *path, struct stat *st) {
    wg_tree *real = ((flaky *)tree)->real;
    return fails_now(tree) ? -EMFILE : real->stat(real, path, st);
}

static int flaky_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    wg_tree *real = ((flaky *)tree)->real;
    return fails_now(tree) ? -EMFILE : real->read(real, path, limit, out);
}

static int flaky_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    wg_tree *real = ((flaky *)tree)->real;
    return fails_now(tree) ? -EMFILE : real->list(real, folder, visit, data);
}

START_TEST(no_failed_look_takes_a_guard_away) {
    static const char *const guarded[] = {"a", "b",           "far/c",     "p/x/lint",
                                          "d", "e/lib/x.pth", "m/hooks/x", "f"};
    shell(SHAPE(".git")
              SHAPE("m") "mkdir -p .git/hooks p/x far e; ln -s far near; touch e/pyvenv.cfg;"
                         "echo './a; near/c; p/*/lint' >.git/hooks/pre-push; echo ./b >a; echo ./d >p/x/lint;"
                         "git config -f .git/config include.path ../inc; git config -f inc core.pager ./f");
    wg_autoptr(wg_disk) disk = scratch_disk();
    flaky tree = {{flaky_stat, flaky_read, flaky_list, &disk->place}, &disk->tree};
    WITH_MODEL(model, &tree.tree);

    for (tree.fails_at = 1;; tree.fails_at++) {
        tree.looks = 0;
        wg_model_recheck(model, "");
        if (tree.looks < tree.fails_at)
            break;
        for (size_t i = 0; i < WG_COUNT(guarded); i++)
            ck_assert_msg(wg_model_classify(model, guarded[i], S_IFREG).class != WG_PLAIN,
                          "%s is plain after look %d failed", guarded[i], tree.fails_at);
        ck_assert_msg(wg_model_error(model) == -EMFILE, "look %d failed in silence", tree.fails_at);
        wg_model_retry(model);
        ck_assert_int_eq(wg_model_error(model), 0);
    }
    ck_assert_int_gt(tree.fails_at, 20);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, classifies_by_what_the_tree_holds, 0, WG_COUNT(cases));
    tcase_add_test(tests, follows_a_change_and_depends_on_no_more_than_it_read);
    tcase_add_loop_test(tests, one_of_many_matches_is_read_alone_to_the_same_effect, 0,
                        WG_COUNT(many_matches));
    tcase_add_test(tests, deleting_all_matches_takes_few_whole_readings);
    tcase_add_test(tests, deleting_matches_over_a_base_reads_none_of_the_others);
    tcase_add_test(tests, a_pattern_depends_on_its_matches_and_not_on_the_folders_between);
    tcase_add_loop_test(tests, past_a_limit_the_old_trusted_paths_stay_and_the_change_is_not_cleared, 0,
                        WG_COUNT(excesses));
    tcase_add_loop_test(tests, knows_where_the_source_is_run, 0, WG_COUNT(source_runs));
    tcase_add_test(tests, a_large_compiled_program_passes_no_limit);
    tcase_add_test(tests, a_file_that_stops_parsing_keeps_its_trusted_paths);
    tcase_add_test(tests, no_failed_look_takes_a_guard_away);
}
