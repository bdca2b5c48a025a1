/* A policy file reads as its author meant it, or is refused with its line. */
#include "load.h"
#include "wg/path.h"

/* Each says: deny, and guard `a` and `my b` alone. */
static const char *const spellings[] = {
    "mode = deny\nguard = a \"my b\"",
    "[policy]\r\nmode = deny\r\nguard = a 'my b'\r\n",
    "[policy]\rmode = deny\rguard = a my\\ b\r",
    "\xef\xbb\xbf[policy]\nmode=deny\nguard=a\nguard=\"my b\"\n",
    "[ Policy ] ; c\nMODE : Deny\nGuard: a \"my b\"",
    "[policy]\n\tmode = deny\n\t\tguard = a \"my b\"  \t\n",
    "  [policy]\n  mode = \"deny\"\n  guard = a\n  [policy]\n  guard = \"my b\"\n  mode = deny",
    "# c\n; caf\xe9\nmode = deny ; c\nguard = a \"my b\" # c\n",
    "guard =\n    a ; c\n    # c\n\n    \"my b\"\nmode = deny\n",
};

static void assert_reads_as_meant(layers given) {
    wg_autoptr(wg_policy) policy = load(given);
    ck_assert(wg_policy_settings(policy)->deny);
    assert_class(policy, "a", WG_GUARDED);
    assert_class(policy, "my b", WG_GUARDED);
    assert_class(policy, "my", WG_PLAIN);
    assert_class(policy, "c", WG_PLAIN);
}

START_TEST(ways_to_write_the_same) {
    assert_reads_as_meant((layers){.user = spellings[_i]});
}
END_TEST

START_TEST(utf16_with_a_mark) {
    put("text", "\ufeffmode = deny\r\nguard = a \"my b\"\r\n");
    shell("iconv -f UTF-8 -t UTF-16LE text >user.ini");
    assert_reads_as_meant((layers){0});
    shell("iconv -f UTF-8 -t UTF-16BE text >user.ini");
    assert_reads_as_meant((layers){0});
    shell("truncate -s -1 user.ini");
    assert_refused((layers){0}, "user.ini:2: a NUL byte or broken UTF-16");
}
END_TEST

START_TEST(a_nul_does_not_end_the_file) {
    shell("printf 'guard = a\\n\\0guard = b\\n' >user.ini");
    assert_refused((layers){0}, "user.ini:2: a NUL byte");
}
END_TEST

START_TEST(long_lines_are_read_whole) {
    wg_auto(wg_buf) text = {0};
    wg_buf_printf(&text, "#%0198d guard = c\nmode = deny\nguard =", 0);
    for (int i = 0; i < 1000; i++)
        wg_buf_printf(&text, " name%d", i);
    wg_buf_puts(&text, " a \"my b\"");
    assert_reads_as_meant((layers){.user = text.data});
}
END_TEST

static const char *const mistakes[][2] = {
    {"\n\ngaurd = a", "user.ini:3: unknown key 'gaurd' (did you mean 'guard'?)"},
    {"allow_host = a", "did you mean 'allow-host'?"},
    {"[polcy]", "user.ini:1: unknown section 'polcy' (did you mean 'policy'?)"},
    {"[]", "unknown section"},
    {"mode = dney", "did you mean 'deny'?"},
    {"mode = block", "use one of quarantine, deny"},
    {"mode = deny please", "unknown mode"},
    {"mode = deny\nmode = quarantine", "user.ini:2: 'mode' is already set to 'deny'"},
    {"guard = a\nmode deny", "user.ini:2: 'mode deny' is not 'key = value'"},
    {"guard ; x = a", "user.ini:1: the line is not 'key = value'"},
    {"= a", "is not 'key = value'"},
    {"guard =", "'guard' has no value"},
    {"guard = #a", "'guard' has no value"},
    {"guard = a mode = deny", "give each key a line of its own"},
    {"[policy", "lacks its ']'"},
    {"[policy] guard = a", "give it a line of its own"},
    {"[policy /srv/app]", "use [workspace]"},
    {"[rule]", "needs a name"},
    {"[rule a-name-that-is-longer-than-the-parser-would-keep]", "longer than 49 bytes"},
    {"[rule *.sh]", "put paths in values"},
    {"[rule vscod]\nexcept = a", "user.ini:1: unknown rule 'vscod' (did you mean 'vscode'?)"},
    {"[rule a]\nguard = a\nmode = deny", "user.ini:3: 'mode' belongs under a [policy] heading"},
    {"[rule a]\nguard = a\ndanger = 4", "use one of 1, 2, 3"},
    {"[rule a]\njudge = versoin a", "did you mean 'version'?"},
    {"[rule a]\njudge = version", "and then patterns"},
    {"why = a", "belongs under a [rule NAME] heading"},
    {"[workspace]\nallow = a", "needs a line such as"},
    {"[workspace /srv/app]", "put paths in values"},
    {"[workspace]\npath = src/app", "user.ini:2: the path 'src/app' must start with / or ~/"},
    {"[workspace]\npath = /srv/*", "with no *"},
    {"[workspace]\npath = /elsewhere\nalow = a", "user.ini:3: unknown key 'alow'"},
    {"guard = a, b", "separate values with spaces"},
    {"guard = *.{js,ts}", "separate values with spaces"},
    {"guard = \"a b", "closing quote"},
    {"guard = \".envrc .vscode\"", "a list in one pair of quotes"},
    {"guard = \u201ca b\u201d", "curly quote"},
    {"guard = a\u00a0b", "U+00A0"},
    {"# a\u2028guard = b", "user.ini:1: the comment has a line break"},
    {"guard = a\n  danger:3", "user.ini:2: 'danger' belongs under"},
    {"guard = a\n  undo-sise :2G", "did you mean 'undo-size'?"},
    {"guard = caf\xe9", "save the file as UTF-8"},
    {"guard = cafe\u0301", "decomposed Unicode"},
    {"guard = !a", "use `allow`"},
    {"guard = ./a", "'.' or '..' part"},
    {"guard = a//b", "an empty"},
    {"guard = /", "names nothing"},
    {"guard = ~/.ssh", "outside the workspace"},
    {"guard = ~", "outside the workspace"},
    {"hide = ~me/.ssh", "outside the workspace"},
    {"hide = C:/keys", "outside the workspace"},
    {"guard = ../a", "'.' or '..' part"},
    {"hide = $HOME/.ssh", "starts with a variable"},
    {"hide = ${PWD}/a", "starts with a variable"},
    {"hide = $(pwd)/a", "starts with a variable"},
    {"hide = %USERPROFILE%/a", "starts with a variable"},
    {"guard = \"*.{js,ts}\"", "a list in braces"},
    {"guard = ^deploy/", "regular expression"},
    {"guard = (a|b)", "regular expression"},
    {"guard = ['a']", "a list in brackets"},
    {"guard = `a`", "backquote"},
    {"guard = \"a \"", "a space just inside"},
    {"hide-file = keys/", "write 'keys/**'"},
    {"hide-by-content = keys/", "this key takes files"},
    {"guard-file = ops/", "this key takes files"},
    {"[rule a]\njudge = version a/", "this key takes files"},
    {"[preset a]\nhide = .env", "user.ini:2: a preset hides whole paths"},
    {"[preset a]\nhide = /etc/*.key", "a preset hides whole paths"},
    {"guard = tools\\deploy", "separate folders with '/'"},
    {"guard = a\\", "protects nothing"},
    {"guard = [ab", "no valid set"},
    {"guard = [[:letter:]]", "no valid set"},
    {"notify = a ; b", "may start a comment"},
    {"notify = a ; b\n  c", "may start a comment"},
    {"notify = \"notify-send hello\"", "drop the quotes"},
    {"allow-host = https://example.org", "is not a host"},
    {"allow-host = *", "is not a host"},
    {"env = A=b", "give the name alone"},
    {"inert-key = pager", "not a git config key"},
    {"undo-size = lots", "give a size such as"},
    {"undo-size = 99999999999999999999", "out of range"},
    {"undo-expiry = 0", "out of range"},
    {"log-size = off", "out of range"},
    {"quota-files = 10K", "give a number"},
};

START_TEST(a_mistake_is_named) {
    assert_refused((layers){.user = mistakes[_i][0]}, mistakes[_i][1]);
}
END_TEST

START_TEST(an_absolute_path_is_not_taken_for_a_pattern) {
    wg_autofree char *text = wg_format("guard = %s/ops/a", scratch());
    assert_refused((layers){.repository = text}, ".writeguard.ini:1: patterns start at the workspace's root");
    assert_refused((layers){.user = text}, "write '/ops/a'");
    assert_refused((layers){.system = text}, "system.ini:1");
}
END_TEST

START_TEST(nor_is_one_through_a_symlink) {
    wg_autofree char *text = wg_format("hide = /proc/self/root%s/keys", scratch());
    assert_refused((layers){.user = text}, "write '/keys'");
}
END_TEST

START_TEST(nor_is_one_in_the_home_folder) {
    setenv("HOME", "/srv/people/me", 1);
    assert_refused((layers){.user = "hide = /srv/people/me/.ssh"}, "is a path of the host");
}
END_TEST

START_TEST(a_workspace_of_one_part_gets_both_readings) {
    put("user.ini", "guard = /app/ops\nallow = /app/.envrc");
    wg_autoptr(wg_policy) policy = NULL;
    wg_policy_sources sources = {.workspace = "/app", .user_file = "user.ini"};
    ck_assert_int_eq(wg_policy_load(&sources, &policy, NULL), 0);
    assert_class(policy, "ops/a", WG_GUARDED);
    assert_class(policy, "app/ops/a", WG_GUARDED);
    assert_class(policy, ".envrc", WG_GUARDED);
}
END_TEST

static const char *const workspace_globs[] = {"/srv/p/App/ops", "/srv/p/ap?/ops", "/srv/*/[a]pp*/ops",
                                              "/SRV/**/ops"};

START_TEST(a_glob_of_the_workspace_gets_both_readings) {
    wg_autofree char *text =
        wg_format("guard = %s /*/*/*/lib\nallow = /srv/p/App/.envrc", workspace_globs[_i]);
    put("user.ini", text);
    wg_autoptr(wg_policy) policy = NULL;
    wg_policy_sources sources = {.workspace = "/srv/p/app", .user_file = "user.ini"};
    ck_assert_int_eq(wg_policy_load(&sources, &policy, NULL), 0);
    assert_class(policy, "ops/a", WG_GUARDED);
    assert_class(policy, "lib/a", WG_PLAIN);
    assert_class(policy, ".envrc", WG_GUARDED);
    ck_assert(strstr(wg_policy_warnings(policy)->items[0], "/ops'"));
}
END_TEST

START_TEST(names_that_only_look_like_a_notation) {
    wg_autoptr(wg_policy) policy =
        load((layers){.user = "guard = app/[slug] $id.tsx ~$* {{name}} a\\|b\nallow = [x]/.envrc"});
    const char *guarded[] = {"app/[slug]/a", "app/s", "$id.tsx", "~$a.doc", "{{name}}", "a|b", "[x]/.envrc"};
    for (size_t i = 0; i < WG_COUNT(guarded); i++)
        assert_class(policy, guarded[i], WG_GUARDED);
}
END_TEST

static const char *const doubts[][2] = {
    {"hide = /etc/passwd", "user.ini:1: the pattern '/etc/passwd' starts at the workspace's root"},
    {"guard = /Users/me/app/ops", "does not cover that path of the host"},
    {"[workspace]\npath = /\nguard = a", "user.ini:1: this section is for / alone"},
    {"[workspace]\npath = /\nallow = a"},
    {"[workspace]\npath = /usr /no/such/folder\nguard = a"},
    {"guard = /bin /bin/no-such-program /ops/cron.d /usr/bin"},
};

START_TEST(a_doubtful_line_gets_a_warning) {
    shell("mkdir usr");
    wg_autoptr(wg_policy) policy = load((layers){.user = doubts[_i][0]});
    const wg_strv *warnings = wg_policy_warnings(policy);
    ck_assert_uint_eq(warnings->count, doubts[_i][1] != NULL);
    ck_assert(!doubts[_i][1] || strstr(warnings->items[0], doubts[_i][1]));
}
END_TEST

START_TEST(input_past_a_limit_is_refused) {
    static const struct {
        const char *piece, *message;
        int count;
    } cases[] = {{"a", "more than 1024 bytes", 1025}, {"a/", "32 parts", 33}, {"a ", "5000 patterns", 5001}};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_auto(wg_buf) text = {0};
        wg_buf_puts(&text, "guard = ");
        for (int j = 0; j < cases[i].count; j++)
            wg_buf_puts(&text, cases[i].piece);
        assert_refused((layers){.repository = text.data}, cases[i].message);
    }
}
END_TEST

static void assert_list(const wg_strv *list, const char *expected) {
    wg_autofree char *joined = wg_strv_join(list, "|");
    ck_assert_str_eq(joined, expected);
}

START_TEST(settings_arrive) {
    wg_autoptr(wg_policy) policy = load((layers){
        .system = "approvers = \"domain admins\"\nquota-size = 2 GiB\nquota-files = 100\nenv = A",
        .user = "coherence = exact\nnotify = a \"b ; c\"; d # e\nundo-size = off\nundo-expiry = 2h\n"
                "log-size = 1M\nenv = B A\nallow-host = Example.org\n  *.example.net:8443 192.0.2.0/24:*\n"
                "ro = /a/../b \"/c d\"\ninert-key = a.*.b",
    });
    const wg_settings *settings = wg_policy_settings(policy);
    ck_assert(settings->exact && !settings->deny);
    ck_assert_str_eq(settings->approvers, "domain admins");
    ck_assert_str_eq(settings->notify, "a \"b ; c\"; d # e");
    ck_assert(settings->quota_bytes == 2LL << 30 && settings->quota_files == 100);
    ck_assert(settings->undo_bytes == 0 && settings->undo_seconds == 7200 && settings->log_bytes == 1 << 20);
    assert_list(&settings->pass_env, "A|B");
    assert_list(&settings->allow_hosts, "example.org|*.example.net:8443|192.0.2.0/24:*");
    assert_list(&settings->read_only, "/b|/c d");
    assert_list(&settings->inert_keys, "a.*.b");
}
END_TEST

START_TEST(a_rule_keeps_its_sentence_and_origin) {
    wg_autoptr(wg_policy) policy = load((layers){
        .user = "\n[rule \"Deploy\"]\nguard = ops\nwhy = Job #2 runs this,\n  as root.\ndanger = 3"});
    const wg_rule *rule = wg_policy_match(policy, "ops").rule;
    ck_assert_str_eq(rule->name, "deploy");
    ck_assert_str_eq(rule->why, "Job #2 runs this, as root.");
    ck_assert_str_eq(rule->origin, "user.ini:2");
    ck_assert_int_eq(rule->danger, 3);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, ways_to_write_the_same, 0, WG_COUNT(spellings));
    tcase_add_test(tests, utf16_with_a_mark);
    tcase_add_test(tests, a_nul_does_not_end_the_file);
    tcase_add_test(tests, long_lines_are_read_whole);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, WG_COUNT(mistakes));
    tcase_add_test(tests, an_absolute_path_is_not_taken_for_a_pattern);
    tcase_add_test(tests, nor_is_one_through_a_symlink);
    tcase_add_test(tests, nor_is_one_in_the_home_folder);
    tcase_add_test(tests, a_workspace_of_one_part_gets_both_readings);
    tcase_add_loop_test(tests, a_glob_of_the_workspace_gets_both_readings, 0, WG_COUNT(workspace_globs));
    tcase_add_test(tests, names_that_only_look_like_a_notation);
    tcase_add_loop_test(tests, a_doubtful_line_gets_a_warning, 0, WG_COUNT(doubts));
    tcase_add_test(tests, input_past_a_limit_is_refused);
    tcase_add_test(tests, settings_arrive);
    tcase_add_test(tests, a_rule_keeps_its_sentence_and_origin);
}
