#include "support.h"
#include "wg/gitdir.h"

#define ID "0123456789abcdef0123456789abcdef01234567"

static const struct {
    wg_gitfile kind;
    const char *paths;
} kinds[] = {
    {WG_GITFILE_DATA,
     "objects/ab/tmp_obj_a objects/info/packs COMMIT_EDITMSG MERGE_MSG "
     "NOTES_MERGE_WORKTREE/a ref_migration.a/refs/b rebase-merge/done info/exclude sharedindex_a"},
    {WG_GITFILE_LOCK, "index.lock config.lock refs/heads/a.lock rebase-merge/git-rebase-todo.lock"},
    {WG_GITFILE_UNKNOWN, "info/grafts remotes/a branches/a.lock Objects/a a/COMMIT_EDITMSG objects refs logs "
                         "Modules/a/config objects/info/http-alternates tA1b2C3"},
    {WG_GITFILE_HOOK, "hooks/pre-commit Hooks/pre-commit hooks/a.lock hooks/a/b.sample HOOKS/a.sample"},
    {WG_GITFILE_SAMPLE, "hooks/pre-commit.sample"},
    {WG_GITFILE_CONFIG, "config CONFIG config.worktree"},
    {WG_GITFILE_POINTER, "commondir gitdir objects/info/alternates objects/INFO/Alternates"},
    {WG_GITFILE_NESTED, "modules/a/b/config worktrees/a/index.lock"},
    {WG_GITFILE_INDEX, "index sharedindex.ab"},
    {WG_GITFILE_REF, "lfs/fix objects/ab/cd description HEAD ORIG_HEAD MERGE_HEAD NOTES_MERGE_REF "
                     "NOTES_x MERGE_x rebase-merge/x refs/heads/config refs/heads/hooks/pre-commit"},
    {WG_GITFILE_REF_LIST, "packed-refs rebase-merge/update-refs rebase-apply/head-name reftable/tables.list"},
    {WG_GITFILE_TODO, "rebase-merge/git-rebase-todo rebase-merge/Git-Rebase-Todo sequencer/todo"},
    {WG_GITFILE_OPTIONS,
     "rebase-merge/strategy rebase-merge/strategy_opts rebase-apply/apply-opt sequencer/opts"},
    {WG_GITFILE_RERERE, "MERGE_RR MERGE_rr"},
    {WG_GITFILE_REFLOG, "logs/HEAD logs/refs/heads/config"},
    {WG_GITFILE_COMMITS, "shallow BISECT_START rebase-merge/onto rebase-apply/AutoStash sequencer/head"},
    {WG_GITFILE_PATCH, "rr-cache/ab/preimage rebase-apply/0001 rebase-apply/patch rebase-apply/last"},
};

START_TEST(classifies_by_path) {
    wg_autoptr(wg_policy) policy = test_policy(NULL);
    wg_auto(wg_strv) paths = {0};
    wg_strv_split(&paths, kinds[_i].paths, " ");
    WG_STRV_EACH(path, &paths)
        ck_assert_msg(wg_gitdir_classify(path) == kinds[_i].kind, "%s is of kind %d", path,
                      wg_gitdir_classify(path));
    ck_assert_ptr_nonnull(wg_gitdir_rule(policy, kinds[_i].kind));
}

START_TEST(knows_what_is_raced_for) {
    static const char *const raced[] = {"HEAD",         "index",        "config",     "refs",
                                        "refs/heads/a", "objects/pack", "info/a.lock"};
    for (size_t i = 0; i < WG_COUNT(raced); i++)
        ck_assert_msg(wg_gitdir_is_volatile(raced[i]), "%s", raced[i]);
    ck_assert(!wg_gitdir_is_volatile("objects/ab/cdef") && !wg_gitdir_is_volatile("hooks/pre-commit"));
}

static bool is_inert(const char *path, const char *before, const wg_buf *after) {
    wg_autoptr(wg_policy) policy = test_policy(NULL);
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_auto(wg_buf) reason = {0};
    wg_buf old = text_of(before ? before : "");
    wg_gitdir_case change = {policy, &disk->tree, ".git", path, before ? &old : NULL, after};
    bool inert = wg_gitdir_is_inert(wg_gitdir_classify(path), &change, &reason);
    ck_assert(inert == (reason.len == 0));
    return inert;
}

#define LFS(words)                                                                                           \
    "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { " words "; exit 2; }\ngit lfs pre-push \"$@\"\n"

static const struct {
    bool inert;
    const char *path, *after, *before;
} contents[] = {
    {true, "HEAD", "ref: refs/heads/a\n"},
    {true, "HEAD", "ref:refs/heads/.invalid"},
    {true, "HEAD", ID "\n"},
    {true, "HEAD", ""},
    {false, "HEAD", "", ID},
    {false, "HEAD", "rubbish"},
    {false, "HEAD", "ref:"},
    {false, "HEAD", "ref: hooks/pre-commit"},
    {false, "HEAD", "ref: refs/../commondir"},
    {false, "ORIG_HEAD", "ref:\n\tcommondir"},
    {false, "refs/heads/a", "ref: refs/replace/" ID},
    {false, "refs/Replace/" ID, ID},
    {true, "refs/replacement", ID},
    {true, "opencode", ID},
    {true, "CLAUDE_BASE", ID "\n"},
    {true, "opencode", ""},
    {false, "opencode", ID "/../../a"},
    {false, "opencode", "ref: refs/heads/a"},
    {true, "FETCH_HEAD", ID "\t\tbranch 'a' of b\n"},
    {true, "packed-refs", "# pack-refs with: peeled sorted \n" ID " refs/tags/a\n^" ID "\n"},
    {false, "packed-refs", ID " refs/replace/" ID "\n"},
    {false, "packed-refs", ID "\trefs/replace/" ID "\n"},
    {true, "packed-refs", ID " refs/heads/a\n" ID " refs/replace/a\n", ID " refs/replace/a\n"},
    {true, "rebase-merge/update-refs", "refs/heads/a\n" ID "\n" ID "\n"},
    {false, "rebase-merge/update-refs", "commondir\n" ID "\n" ID "\n"},
    {true, "rebase-merge/head-name", "detached HEAD\n"},
    {true, "reftable/tables.list", "a.ref\n"},
    {false, "reftable/tables.list", "../../a.ref\n"},
    {false, "reftable/tables.list", "a.temp.unjudged\n"},
    {true, "rebase-merge/git-rebase-todo",
     "pick a exec\r\n\n # exec b\n; x\nf -C a\nupdate-ref refs/heads/a\nbreak"},
    {false, "rebase-merge/git-rebase-todo", "pick a\n \tx true\n"},
    {false, "rebase-merge/git-rebase-todo", "future a\n"},
    {false, "rebase-merge/git-rebase-todo", "u refs/replace/a\n"},
    {false, "sequencer/todo", "exec true"},
    {true, "rebase-merge/strategy", "ort\n"},
    {false, "rebase-merge/strategy", "ort ours\n"},
    {false, "rebase-merge/strategy_opts", " --find-renames=5%\n"},
    {true, "rebase-merge/strategy_opts", " --theirs \"find-renames=50%\" '--patience'\n"},
    {false, "rebase-merge/strategy_opts", "--index-output=a"},
    {true, "rebase-apply/apply-opt", " '--whitespace=fix' '-p1' '--directory=a/b'\n"},
    {true, "rebase-apply/apply-opt", "\n"},
    {false, "rebase-apply/apply-opt", " '--build-f=a'"},
    {false, "rebase-apply/apply-opt", " '--unsafe-paths'"},
    {false, "rebase-apply/apply-opt", " '--directory=../a'"},
    {true, "sequencer/opts", "[options]\n\tsignoff = true\n\tstrategy = ort\n\tstrategy-option = theirs\n"},
    {false, "sequencer/opts", "[options]\n\tstrategy = ../a\n"},
    {false, "sequencer/opts", "[options]\n\tfuture = a\n"},
    {false, "sequencer/opts", "[options"},
    {true, "MERGE_RR", ""},
    {false, "MERGE_RR", ID "\ta"},
    {true, "hooks/pre-push", LFS("echo >&2 \"\\nNo 'git-lfs'.\\n\"")},
    {true, "hooks/pre-push", LFS("printf >&2 \"\\n%s\\n\\n\" \"No 'git-lfs'.\"")},
    {false, "hooks/pre-push", LFS("echo >&2 \"$(a)\"")},
    {false, "hooks/pre-push", LFS("echo >&2 \"\"; a \"\"")},
    {false, "hooks/pre-push", LFS("echo >&2 \"a\""), "#!/bin/sh\nexit 1\n"},
    {false, "hooks/pre-commit", LFS("echo >&2 \"a\"")},
    {false, "hooks/pre-commit", ""},
    {false, "hooks/pre-commit.sample", "#!/bin/sh\n"},
    {true, "index", ""},
    {false, "index", "DIRC"},
};

START_TEST(judges_content) {
    wg_buf after = text_of(contents[_i].after);
    ck_assert_msg(is_inert(contents[_i].path, contents[_i].before, &after) == contents[_i].inert, "%s: %s",
                  contents[_i].path, after.data);
}

START_TEST(a_nul_hides_nothing) {
    static const char todo[] = "pick a\0\nexec true\n";
    ck_assert(!is_inert("sequencer/todo", NULL, &(wg_buf){(char *)todo, sizeof todo - 1}));
}

START_TEST(the_hosts_own_replacement_may_be_packed) {
    put(".git/refs/replace/a", ID "\n");
    wg_buf packed = text_of(ID " refs/replace/a\n");
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_gitdir_case change = {.tree = &disk->tree, .gitdir = ".git", .path = "packed-refs", .after = &packed};
    ck_assert(!wg_gitdir_is_inert(WG_GITFILE_REF_LIST, &change, NULL)); /* it may be the agent's, and held */
    change.host = &disk->tree;
    ck_assert(wg_gitdir_is_inert(WG_GITFILE_REF_LIST, &change, NULL));
}

START_TEST(a_template_in_the_workspace_does_not_count) {
    put("bin/git", "");
    put("share/git-core/templates/hooks/a.sample", "x");
    shell("chmod +x bin/git");
    wg_autofree char *path = wg_format("%s/bin:%s", scratch(), getenv("PATH"));
    setenv("PATH", path, 1);
    wg_buf sample = text_of("x");
    ck_assert(!is_inert("hooks/a.sample", NULL, &sample));
}

static int assert_passes(void *seen, const char *path, mode_t type) {
    const char *inner = wg_path_within(path, ".git");
    wg_gitfile kind = wg_gitdir_classify(inner);
    if (S_ISDIR(type) || kind == WG_GITFILE_CONFIG)
        return 0;
    wg_auto(wg_buf) bytes = slurp(path);
    ck_assert_msg(is_inert(inner, NULL, &bytes), "%s is held:\n%s", path, wg_buf_str(&bytes));
    *(unsigned *)seen |= 1U << kind;
    return 0;
}

/* Each stops halfway, on a conflict, and leaves its state behind. */
static const struct {
    const char *commands;
    wg_gitfile leaves;
} work[] = {
    {"git rebase -s ort -X patience -X find-renames=40% --update-refs -r side", WG_GITFILE_TODO},
    {"git rebase --apply --whitespace=fix -C2 side", WG_GITFILE_OPTIONS},
    {"git cherry-pick -x -s --strategy=ort -X patience --allow-empty --cleanup=strip side main",
     WG_GITFILE_OPTIONS},
    {"git format-patch -1 --stdout side | git am -p1 --exclude='*.md' --ignore-whitespace",
     WG_GITFILE_OPTIONS},
    {"git merge side; git bisect start; git fetch . side; git tag -am a a; git gc", WG_GITFILE_REF_LIST},
    {"git merge side; git add a; git update-index --split-index --untracked-cache", WG_GITFILE_INDEX},
};

START_TEST(all_that_git_leaves_passes) {
    wg_auto(wg_strv) gits = {0};
    find_gits(&gits);
    wg_autoptr(wg_disk) disk = scratch_disk();
    WG_STRV_EACH(git, &gits) {
        wg_autofree char *script = wg_format("git() { %s -c user.name=t -c user.email=t@example.invalid "
                                             "\"$@\"; }; rm -rf .git a; git init -qb main .\n"
                                             "echo 1 >a; git add a; git commit -qm 1; git branch side; echo "
                                             "2 >a; git commit -qam 2; git branch also\n"
                                             "git switch -q side; echo 3 >a; git commit -qam 3; git switch "
                                             "-q main; echo 4 >a; git commit -qam 4\n"
                                             "{ %s; } >/dev/null 2>&1 || true",
                                             git, work[_i].commands);
        shell(script);
        unsigned seen = 0;
        ck_assert_int_eq(wg_tree_walk(&disk->tree, ".git", assert_passes, &seen), 0);
        ck_assert((seen & 1U << work[_i].leaves) && (seen & 1U << WG_GITFILE_SAMPLE));
    }
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, classifies_by_path, 0, WG_COUNT(kinds));
    tcase_add_test(tests, knows_what_is_raced_for);
    tcase_add_loop_test(tests, judges_content, 0, WG_COUNT(contents));
    tcase_add_test(tests, a_nul_hides_nothing);
    tcase_add_test(tests, the_hosts_own_replacement_may_be_packed);
    tcase_add_test(tests, a_template_in_the_workspace_does_not_count);
    tcase_add_loop_test(tests, all_that_git_leaves_passes, 0, WG_COUNT(work));
}
