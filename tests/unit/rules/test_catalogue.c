/* What the built-in files say of tools is read as written. */
#include "../../../policy/rules/catalogue.h"
#include "../../../policy/rules/loader.h"
#include "load.h"

static int read_text(const char *text, wg_catalogue *catalogue, wg_error *error) {
    return wg_catalogue_read((wg_builtin[]){{"test.ini", text}, {0}}, catalogue, error);
}

START_TEST(one_section_describes_a_tool) {
    wg_auto(wg_catalogue) catalogue = {0};
    const char *text = "[rule acme]\nguard = .acme\nread = toml .acme/Config\nfollow = shell hooks.onOpen\n"
                       "follow-beside = data rules\nread-at-top = program .acme/hooks/*";
    ck_assert_int_eq(read_text(text, &catalogue, NULL), 0);
    ck_assert_uint_eq(catalogue.file_count, 2);
    const wg_file_format *config = &catalogue.files[0], *hooks = &catalogue.files[1];
    ck_assert_str_eq(config->paths, ".acme/config");
    ck_assert_str_eq(config->syntax, "toml");
    ck_assert_str_eq(config->keys[0].patterns, "hooks.onopen");
    ck_assert(config->keys[0].meaning == WG_KEY_SHELL && !config->keys[0].beside);
    ck_assert(config->keys[1].meaning == WG_KEY_DATA && config->keys[1].beside && !config->keys[2].patterns);
    ck_assert(hooks->at_top && !hooks->keys && !config->at_top);
}
END_TEST

static const char *const mistakes[][2] = {
    {"[rule a]\nread = jsn a", "test.ini:2: unknown format 'jsn'"},
    {"[rule a]\nread = json", "takes a format and the ends of paths"},
    {"[rule a]\nread = json **/a", "only * is special"},
    {"[rule a]\nread = json a\nfollow = shel b", "test.ini:3: unknown meaning 'shel'"},
    {"[rule a]\nread = shell a\nfollow = shell b", "after a line that names a syntax"},
    {"[format a]\nsyntax = cbor", "unknown syntax 'cbor'"},
    {"[program a]\nkind = wraper", "unknown kind 'wraper'"},
    {"[program a]\nload = -c", "unknown key 'load'"},
    {"[program a]\nconfig = b", "unknown format 'b'"},
};

START_TEST(a_mistake_is_named) {
    wg_auto(wg_catalogue) catalogue = {0};
    wg_error error;
    ck_assert_int_eq(read_text(mistakes[_i][0], &catalogue, &error), -EINVAL);
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s", error.message);
}
END_TEST

START_TEST(no_policy_file_can_change_it) {
    assert_refused((layers){.repository = "[rule a]\nguard = a\ntrait = environment"}, "only the built-in");
    assert_refused((layers){.repository = "[program sh]\nkind = inert"}, "unknown section 'program'");
    assert_refused((layers){.user = "[rule a]\nguard = a\nread = json a"}, "only the built-in profile");
}
END_TEST

START_TEST(the_built_in_files_load) {
    ck_assert_str_eq(wg_catalogue_format_of("a/.vscode/Tasks.json", NULL)->name, "tasks");
    ck_assert_str_eq(wg_catalogue_interpreter_format("/usr/bin/python3.11"), "python");
    ck_assert(wg_catalogue_names_match("setting.folder", "typescript.tsdk"));
    wg_autoptr(wg_policy) policy = load((layers){0});
    ck_assert(wg_policy_match(policy, ".venv/a").rule->environment);
    ck_assert(wg_policy_rule(policy, "bytecode")->cache);
}
END_TEST

/* Notes each rule of a file, and each key that it has as "RULE KEY". */
static void note_rules(const wg_builtin *file, wg_map *rules, wg_map *keys) {
    wg_auto(wg_ini) ini = {0};
    ck_assert_int_eq(wg_ini_parse(file->name, file->text, strlen(file->text), wg_keys_has, &ini, NULL), 0);
    WG_EACH(section, ini.sections, ini.count)
        for (size_t i = 0; wg_streq(section->kind, "rule") && i < section->count; i++) {
            const char *key = section->entries[i].key;
            wg_autofree char *name = wg_format("%s %s", section->name, key);
            wg_autofree char *value = wg_ini_value(&section->entries[i]);
            wg_map_put(rules, section->name, NULL);
            if (wg_streq(key, "checked") ? strpbrk(value, "0123456789") != NULL : *value)
                wg_map_put(keys, name, NULL);
        }
}

START_TEST(each_rule_has_a_source_and_a_version) {
    wg_auto(wg_map) rules = {0}, keys = {0};
    for (const wg_builtin *file = wg_builtins; file->name; file++)
        note_rules(file, &rules, &keys);
    ck_assert(wg_map_has(&rules, "git-hook") && wg_map_has(&rules, "ci"));
    WG_MAP_EACH(rule, &rules) {
        wg_autofree char *source = wg_format("%s source", rule->key),
                         *checked = wg_format("%s checked", rule->key);
        ck_assert_msg(wg_map_has(&keys, source), "the rule %s has no source", rule->key);
        ck_assert_msg(wg_map_has(&keys, checked), "the rule %s names no version", rule->key);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, one_section_describes_a_tool);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, WG_COUNT(mistakes));
    tcase_add_test(tests, no_policy_file_can_change_it);
    tcase_add_test(tests, the_built_in_files_load);
    tcase_add_test(tests, each_rule_has_a_source_and_a_version);
}
