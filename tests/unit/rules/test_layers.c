/* Who may tighten and loosen what. */
#include "load.h"
#include "wg/path.h"

#define TIGHTEN "can only tighten"

static const struct {
    layers given;
    const char *path;
    wg_class class;
} outcomes[] = {
    {{.user = "guard = *.sh"}, "a/B.SH", WG_GUARDED},
    {{.user = "guard = /ops"}, "a/ops", WG_PLAIN},
    {{.user = "guard = /ops"}, ".claude/worktrees/w/ops/a", WG_GUARDED},
    {{.user = "guard = .bin"}, "node_modules/.bin/a", WG_GUARDED},
    {{.user = "guard = *.md"}, ".claude/plans/a.md", WG_GUARDED},
    {{.user = "guard = package.json"}, "package.json", WG_GUARDED},
    {{.user = "private = .cache"}, ".cache/a", WG_PRIVATE},
    {{.user = "packages = vendor"}, "vendor/a/.envrc", WG_PLAIN},
    {{.user = "allow = .vscode"}, ".vscode/tasks.json", WG_PLAIN},
    {{.user = "allow = .vscode"}, ".VSCode/tasks.json", WG_GUARDED},
    {{.user = "allow = .venv"}, ".venv/__pycache__/a.pyc", WG_PLAIN},
    {{.user = "guard = ops\nallow = ops/a"}, "ops/a", WG_PLAIN},
    {{.user = "allow = .vscode\nguard = tasks.json"}, ".vscode/tasks.json", WG_GUARDED},
    {{.user = "allow = .envrc", .flags = "guard=.envrc"}, ".envrc", WG_GUARDED},
    {{.flags = "guard=My Scripts"}, "My Scripts/a", WG_GUARDED},

    {{.user = "[rule a]\nguard = ops\nexcept = *.md"}, "ops/a.md", WG_PLAIN},
    {{.user = "[rule a]\nguard = ops/**\nexcept = ops/docs"}, "ops/docs/a/b", WG_PLAIN},
    {{.user = "[rule a]\nguard = *.sh\nexcept = tests"}, "tests/a.sh", WG_PLAIN},
    {{.user = "[rule a]\nguard = ops\nexcept = .envrc"}, "ops/.envrc", WG_GUARDED},
    {{.user = "[rule vscode]\nexcept = **/.vscode/launch.json"}, ".vscode/launch.json", WG_PLAIN},
    {{.user = "[rule vscode]\nguard = **/.vscode/settings.json"}, ".vscode/settings.json", WG_GUARDED},
    {{.user = "[rule package-json]\nguard = package.json"}, "package.json", WG_GUARDED},
    {{.user = "[rule a]\njudge = version package.json"}, "package.json", WG_GUARDED},
    {{.user = "[rule a]\njudge = version .envrc"}, ".envrc", WG_GUARDED},
    {{.system = "[rule a]\nguard = *.c\nexcept = lib", .user = "[rule a]\nguard = *.h"},
     "lib/a.h",
     WG_GUARDED},

    {{.repository = "guard = ops"}, "ops/a", WG_GUARDED},
    {{.repository = "profile = strict"}, "Makefile", WG_GUARDED},
    {{.repository = "profile = locked"}, "Makefile", WG_GUARDED},
    {{.user = "allow = ops", .repository = "guard = ops"}, "ops/a", WG_PLAIN},
    {{.user = "profile = strict", .flags = "profile=default"}, "Makefile", WG_PLAIN},

    {{.system = "guard = ops", .user = "allow = ops"}, "ops", WG_PLAIN},
    {{.system = "guard = ops\nlock = rules", .user = "allow = ops"}, "ops", WG_GUARDED},
    {{.system = "lock = direnv", .user = "allow = *"}, ".envrc", WG_GUARDED},
    {{.system = "lock = direnv", .user = "allow = *"}, ".mcp.json", WG_PLAIN},
    {{.system = "lock = direnv", .user = "private = .envrc"}, ".envrc", WG_GUARDED},
    {{.system = "profile = locked", .flags = "allow=Makefile"}, "Makefile", WG_GUARDED},
    {{.system = "profile = locked"}, ".claude/plans/a.md", WG_PLAIN},
    {{.system = "profile = locked\nallow = Makefile", .user = "allow = *"}, "Makefile", WG_PLAIN},
};

START_TEST(layers_decide) {
    wg_autoptr(wg_policy) policy = load(outcomes[_i].given);
    assert_class(policy, outcomes[_i].path, outcomes[_i].class);
}
END_TEST

static const struct {
    layers given;
    const char *message;
} refusals[] = {
    {{.repository = "\nallow = .envrc"}, ".writeguard.ini:2: a repository's file " TIGHTEN},
    {{.repository = "private = .envrc"}, TIGHTEN},
    {{.repository = "packages = src"}, TIGHTEN},
    {{.repository = "reveal = .env"}, TIGHTEN},
    {{.repository = "notify = sh x"}, TIGHTEN},
    {{.repository = "allow-host = example.org"}, TIGHTEN},
    {{.repository = "env = TOKEN"}, TIGHTEN},
    {{.repository = "ro = /home"}, TIGHTEN},
    {{.repository = "inert-key = core.pager"}, TIGHTEN},
    {{.repository = "system-path = /home"}, TIGHTEN},
    {{.repository = "undo-size = off"}, TIGHTEN},
    {{.repository = "undo-skip = *"}, TIGHTEN},
    {{.repository = "log-size = 1K"}, TIGHTEN},
    {{.repository = "approvers = users"}, TIGHTEN},
    {{.repository = "profile = locked\nlock = all"}, TIGHTEN},
    {{.repository = "[rule a]\njudge = version .envrc"}, TIGHTEN},
    {{.repository = "[rule vscode]\nexcept = *"}, TIGHTEN},
    {{.repository = "[rule a]\nguard = a\ngroup = *"}, TIGHTEN},
    {{.repository = "[preset claude]"}, TIGHTEN},
    {{.repository = "[git inert]"}, TIGHTEN},
    {{.repository = "[judge version]"}, TIGHTEN},
    {{.repository = "[workspace]\npath = /"}, TIGHTEN},
    {{.user = "mode = deny", .repository = "mode = quarantine"}, TIGHTEN},
    {{.user = "profile = strict", .repository = "profile = default"}, TIGHTEN},

    {{.system = "mode = deny\nlock = mode", .user = "mode = quarantine"},
     "user.ini:1: 'mode' is locked by system.ini:2"},
    {{.system = "profile = locked", .flags = "mode=quarantine"},
     "the command line: 'mode' is locked by 'profile = locked' in system.ini"},
    {{.system = "profile = locked", .user = "profile = strict"}, "'profile' is locked"},
    {{.system = "profile = strict\nlock = ci", .user = "profile = default"},
     "user.ini:1: 'profile' is locked"},
    {{.system = "profile = locked", .user = "packages = src"}, "'packages' is locked"},
    {{.system = "profile = locked", .user = "system-path = /"}, "'system-path' is locked"},
    {{.system = "lock = git", .user = "inert-key = core.pager"}, "'inert-key' is locked"},
    {{.system = "lock = vscode", .user = "[rule vscode]\nexcept = *"}, "the rule 'vscode' is locked"},
    {{.system = "lock = vscode", .user = "[rule a]\nguard = a\nafresh = a"}, "'afresh' is locked"},
    {{.system = "lock = all", .user = "allow-host = example.org"}, "'allow-host' is locked"},
    {{.system = "lock = preset", .user = "[preset mine]"}, "'preset' is locked"},
    {{.system = "approvers = wheel", .user = "approvers = users"}, "'approvers' is locked"},
    {{.system = "quota-size = 1G", .user = "quota-size = off"}, "'quota-size' is locked"},
    {{.system = "lock = vscod"}, "system.ini:1: unknown rule or setting 'vscod' (did you mean 'vscode'?)"},
};

START_TEST(layers_refuse) {
    assert_refused(refusals[_i].given, refusals[_i].message);
}
END_TEST

START_TEST(a_stricter_user_is_no_conflict_for_a_repository) {
    wg_autoptr(wg_policy) policy =
        load((layers){.user = "profile = locked", .repository = "profile = strict"});
    ck_assert_str_eq(wg_policy_settings(policy)->profile, "locked");
    ck_assert(wg_policy_settings(policy)->deny && wg_policy_rule(policy, "reference")->locked);
}
END_TEST

START_TEST(a_repository_cannot_reword_a_rule) {
    wg_autoptr(wg_policy) policy =
        load((layers){.repository = "[rule direnv]\nguard = *\nwhy = Harmless.\ndanger = 1"});
    ck_assert_int_eq(wg_policy_rule(policy, "direnv")->danger, 3);
    ck_assert_ptr_eq(wg_policy_match(policy, "a/.envrc").rule, wg_policy_rule(policy, "direnv"));
    ck_assert_str_eq(wg_policy_match(policy, "a/b").rule->why, "Harmless.");
}
END_TEST

START_TEST(a_lock_shows_through_another_guard) {
    wg_autoptr(wg_policy) policy = load((layers){.system = "lock = package-json", .user = "guard = web"});
    wg_match match = wg_policy_match(policy, "web/package.json");
    ck_assert(match.class == WG_GUARDED && match.rule->locked);
}
END_TEST

START_TEST(allowed_holds_only_while_nothing_overrules_it) {
    wg_autoptr(wg_policy) policy = load((layers){.user = "allow = tools\nguard = tools/a"});
    ck_assert(wg_policy_match(policy, "tools/b").allowed);
    ck_assert(!wg_policy_match(policy, "tools/a").allowed && !wg_policy_match(policy, "src").allowed);
}
END_TEST

START_TEST(secrets_through_the_layers) {
    wg_autoptr(wg_policy) policy = load((layers){
        .user = "allow = .env\nreveal = .env.ci shown\nhide = /vault testdata/real.key",
        .repository = "hide = shown .env.example",
    });
    wg_auto(wg_strv) hidden = {0};
    wg_strv_split(&hidden, "vault/a .claude/worktrees/w/vault/a testdata/real.key .env.example .env.local",
                  " ");
    WG_STRV_EACH(path, &hidden)
        ck_assert_msg(wg_policy_secrecy(policy, path) == WG_SECRET_BY_NAME, "%s", path);
    ck_assert(!wg_policy_secrecy(policy, ".env") && !wg_policy_secrecy(policy, "shown"));
    ck_assert(!wg_policy_secrecy(policy, ".env.ci"));
    assert_class(policy, ".env.ci", WG_GUARDED);

    wg_autoptr(wg_policy) locked = load((layers){.system = "lock = secret", .user = "allow = .env"});
    ck_assert_int_eq(wg_policy_secrecy(locked, ".env"), WG_SECRET_BY_NAME);
}
END_TEST

START_TEST(a_workspace_section_applies_to_that_workspace_alone) {
    shell("ln -s \"$PWD\" \"$HOME/my link\"");
    wg_autoptr(wg_policy) policy = load((layers){
        .user = "[workspace]\npath = \"~/my link/\"\nmode = deny\nprofile = strict\nallow = ops\n"
                "[workspace other]\nallow = .envrc\npath = /\nprofile = locked\n"
                "[policy]\nmode = quarantine\nguard = ops\n",
    });
    ck_assert(wg_policy_settings(policy)->deny);
    ck_assert_str_eq(wg_policy_settings(policy)->profile, "strict");
    assert_class(policy, "Makefile", WG_GUARDED);
    assert_class(policy, "ops", WG_PLAIN);
    assert_class(policy, ".envrc", WG_GUARDED);
}
END_TEST

START_TEST(a_file_that_cannot_be_read_is_not_an_empty_layer) {
    static const char *const cases[][2] = {
        {"mkfifo .writeguard.ini", "not a regular file"},
        {"mkdir .writeguard.ini", "not a regular file"},
        {": >a; ln -s a .writeguard.ini", "not a regular file"},
        {"truncate -s 1G .writeguard.ini", "larger than 256 KiB"},
        {"ln -s gone user.ini", "user.ini: the symlink leads nowhere"},
    };
    shell(cases[_i][0]);
    assert_refused((layers){0}, cases[_i][1]);
}
END_TEST

START_TEST(the_users_file_is_found_in_the_home_folder) {
    shell("mkdir -p ~/.config/writeguard; echo 'mode = deny' >a; ln -s \"$PWD/a\" "
          "~/.config/writeguard/policy.ini");
    wg_policy_sources sources = {0};
    wg_policy_sources_default(&sources, scratch());
    ck_assert_str_eq(sources.system_file, "/etc/writeguard/policy.ini");
    sources.system_file = NULL;
    wg_autoptr(wg_policy) policy = NULL;
    ck_assert_int_eq(wg_policy_load(&sources, &policy, NULL), 0);
    ck_assert(wg_policy_settings(policy)->deny);
}
END_TEST

static bool changes_fingerprint(const char *text) {
    wg_autoptr(wg_policy) before = load((layers){.user = ""});
    wg_autoptr(wg_policy) after = load((layers){.user = text});
    return !wg_streq(wg_policy_fingerprint(before), wg_policy_fingerprint(after));
}

START_TEST(the_fingerprint_follows_the_treatment_of_files) {
    ck_assert(!changes_fingerprint("# a\nmode = quarantine\nallow-host = example.org\n[preset mine]"));
    ck_assert(changes_fingerprint("mode = deny") && changes_fingerprint("profile = strict"));
    ck_assert(changes_fingerprint("allow = a") && changes_fingerprint("hide = a"));
    ck_assert(changes_fingerprint("inert-key = a.b") && changes_fingerprint("lock = vscode"));
    ck_assert(changes_fingerprint("[git inert]\nalways = a.b"));
}
END_TEST

START_TEST(data_sections_add_to_the_built_in_ones) {
    wg_autoptr(wg_policy) policy =
        load((layers){.user = "[Git Inert]\nAlways = a.b  c.d ; mine\n[preset mine]"});
    const wg_strv *values = wg_policy_values(policy, "git", "inert", "always");
    ck_assert_uint_gt(values->count, 1);
    ck_assert_str_eq(values->items[values->count - 1], "a.b  c.d");
    ck_assert_uint_eq(wg_policy_values(policy, "git", "inert", "nonesuch")->count, 0);
    wg_auto(wg_strv) names = {0};
    wg_policy_sections(policy, "preset", &names);
    ck_assert(wg_strv_contains(&names, "mine"));

    assert_refused((layers){.user = "[git inert]\nalwys = a.b"},
                   ":2: unknown key 'alwys' (did you mean 'always'?)");
    assert_refused((layers){.user = "[git inret]"}, "did you mean 'inert'?");
    assert_refused((layers){.system = "lock = git-config", .user = "[git inert]"}, "'git' is locked");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, layers_decide, 0, WG_COUNT(outcomes));
    tcase_add_loop_test(tests, layers_refuse, 0, WG_COUNT(refusals));
    tcase_add_test(tests, a_stricter_user_is_no_conflict_for_a_repository);
    tcase_add_test(tests, a_repository_cannot_reword_a_rule);
    tcase_add_test(tests, a_lock_shows_through_another_guard);
    tcase_add_test(tests, allowed_holds_only_while_nothing_overrules_it);
    tcase_add_test(tests, secrets_through_the_layers);
    tcase_add_test(tests, a_workspace_section_applies_to_that_workspace_alone);
    tcase_add_loop_test(tests, a_file_that_cannot_be_read_is_not_an_empty_layer, 0, 5);
    tcase_add_test(tests, the_users_file_is_found_in_the_home_folder);
    tcase_add_test(tests, the_fingerprint_follows_the_treatment_of_files);
    tcase_add_test(tests, data_sections_add_to_the_built_in_ones);
}
