/* Reads the catalogue from the built-in files. */
#include "catalogue.h"
#include "loader.h"

#define SYNTAXES "json toml yaml xml ini front-matter"
/* The formats that have no keys. Each has a scanner of its own. */
#define LANGUAGES                                                                                            \
    "shell javascript javascript-config javascript-commands python script program hook instructions "        \
    "startup pth make data"

static const char *const meanings[] = {
    [WG_KEY_IGNORED] = "ignored",
    [WG_KEY_SHELL] = "shell",
    [WG_KEY_COMMAND] = "command",
    [WG_KEY_LISTED] = "listed",
    [WG_KEY_PROCESS] = "process",
    [WG_KEY_PROGRAM] = "program",
    [WG_KEY_CODE] = "code",
    [WG_KEY_HOOK] = "hook",
    [WG_KEY_SOURCED] = "sourced",
    [WG_KEY_DATA] = "data",
    [WG_KEY_INCLUDE] = "include",
    [WG_KEY_MODULE] = "module",
    [WG_KEY_FOLDER] = "folder",
    [WG_KEY_VARIABLES] = "variables",
    [WG_KEY_NODE_OPTIONS] = "node-options",
    [WG_KEY_SCRIPT] = "script",
    [WG_KEY_SETTING] = "setting",
    [WG_KEY_TASKS] = "tasks",
    [WG_KEY_MISE_TASK] = "mise-task",
    [WG_KEY_STARTUP_TASK] = "startup-task",
    [WG_KEY_TOOL] = "tool",
    NULL,
};

static const char *const kinds[] = {
    [WG_TOOL_PLAIN] = "plain",
    [WG_TOOL_INERT] = "inert",
    [WG_TOOL_WRAPPER] = "wrapper",
    [WG_TOOL_INTERPRETER] = "interpreter",
    [WG_TOOL_EVAL] = "eval",
    [WG_TOOL_PARTS] = "parts",
    [WG_TOOL_FIND] = "find",
    [WG_TOOL_MAKE] = "make",
    NULL,
};

typedef struct format_record {
    wg_file_format format;
    wg_key *keys;
    size_t key_count; /* with the empty one at the end */
} format_record;

/* One line of a section. */
typedef struct line {
    wg_catalogue *catalogue;
    const char *section, *key;
    char *value;
    format_record **format; /* the one that the section has opened last */
    wg_error *error;
} line;

static void free_format(void *record) {
    free(((format_record *)record)->keys);
    free(record);
}

void wg_catalogue_clear(wg_catalogue *catalogue) {
    wg_map_clear(&catalogue->formats);
    wg_map_clear(&catalogue->names);
    wg_strv_clear(&catalogue->texts);
    free(catalogue->files);
    free(catalogue->tools);
    free(catalogue->run_by);
    free(catalogue->home);
}

static char *keep(wg_catalogue *catalogue, char *text) {
    wg_strv_consume(&catalogue->texts, text);
    return text;
}

/* Ends the value after its first word, and returns the patterns that follow, in lower case. */
static const char *split_off_patterns(const line *at) {
    char *rest = strchrnul(at->value, ' ');
    if (*rest)
        *rest++ = '\0';
    wg_ini_lower(rest);
    return rest;
}

static int unknown(const line *at, const char *what, const char *word) {
    return wg_fail(at->error, -EINVAL, "unknown %s '%s'; docs/internals/profiles.md lists them", what, word);
}

/* A rule's first format has its name, and the others a number as well. */
static void open_format(const line *at, const char *syntax) {
    wg_map *formats = &at->catalogue->formats;
    const char *name = keep(at->catalogue, wg_strdup(at->section));
    if (wg_map_has(formats, name) || wg_is_one_of(name, LANGUAGES))
        name = keep(at->catalogue, wg_format("%s#%zu", name, formats->count));
    format_record *record = *at->format = wg_map_put(formats, name, wg_alloc(sizeof *record))->value;
    WG_APPEND(record->keys, record->key_count);
    record->format = (wg_file_format){.name = name, .syntax = syntax, .keys = record->keys};
}

static int read_follow(const line *at) {
    const char *patterns = split_off_patterns(at);
    int meaning = wg_value_choice(at->value, meanings);
    format_record *record = *at->format;
    if (meaning < 0)
        return unknown(at, "meaning", at->value);
    if (!record || !*patterns)
        return wg_fail(at->error, -EINVAL, "'%s' takes a meaning and keys, after a line that names a syntax",
                       at->key);
    bool within = wg_streq(at->key, "follow-within");
    record->keys[record->key_count - 1] = (wg_key){patterns, meaning, !wg_streq(at->key, "follow"), within};
    WG_APPEND(record->keys, record->key_count);
    record->format.keys = record->keys;
    return 0;
}

static int read_format_line(const line *at) {
    if (wg_is_one_of(at->key, "follow follow-beside follow-within"))
        return read_follow(at);
    if (!wg_streq(at->key, "syntax"))
        return unknown(at, "key", at->key);
    if (!wg_is_one_of(at->value, SYNTAXES))
        return unknown(at, "syntax", at->value);
    open_format(at, at->value);
    return 0;
}

static bool is_format(const line *at, const char *name) {
    return wg_is_one_of(name, LANGUAGES) || wg_map_has(&at->catalogue->formats, name);
}

static void read_rule_names(const line *at) {
    wg_catalogue *catalogue = at->catalogue;
    const char *rule = keep(catalogue, wg_strdup(at->section));
    if (wg_streq(at->key, "run-by")) {
        *WG_APPEND(catalogue->run_by, catalogue->run_by_count) = (wg_rule_names){rule, at->value};
        return;
    }
    for (char *rest = at->value, *name; (name = strsep(&rest, " "));)
        if (*name)
            *WG_APPEND(catalogue->home, catalogue->home_count) = (wg_rule_names){rule, name};
}

static int read_rule_line(const line *at) {
    if (wg_is_one_of(at->key, "run-by home")) {
        read_rule_names(at);
        return 0;
    }
    if (wg_is_one_of(at->key, "follow follow-beside follow-within"))
        return read_follow(at);
    if (!wg_is_one_of(at->key, "read read-at-top"))
        return 0;
    const char *paths = split_off_patterns(at), *name = at->value;
    *at->format = NULL;
    if (wg_is_one_of(name, SYNTAXES)) {
        open_format(at, name);
        name = (*at->format)->format.name;
    }
    if (!is_format(at, name))
        return unknown(at, "format", name);
    if (!*paths || strpbrk(paths, "?[") || strstr(paths, "**") || *paths == '/' || strstr(paths, " /"))
        return wg_fail(at->error, -EINVAL,
                       "'%s' takes a format and the ends of paths, where only * is special", at->key);
    *WG_APPEND(at->catalogue->files, at->catalogue->file_count) =
        (wg_file_format){.name = name, .paths = paths, .at_top = wg_streq(at->key, "read-at-top")};
    return 0;
}

/* A key that is repeated adds to its list. */
static const char *extended(const line *at, const char *list) {
    return list ? keep(at->catalogue, wg_format("%s %s", list, at->value)) : at->value;
}

static int read_program_line(const line *at) {
    wg_tool *tool = &at->catalogue->tools[at->catalogue->tool_count - 1];
    const struct {
        const char *key, **list;
    } lists[] = {
        {"names", &tool->names},   {"verbs", &tool->verbs},   {"format", &tool->format},
        {"config", &tool->config}, {"valued", &tool->valued}, {"loads", &tool->loads},
        {"runs", &tool->runs},     {"enters", &tool->enters}, {"stops", &tool->stops},
    };
    if (wg_is_one_of(at->key, "format config") && !is_format(at, at->value))
        return unknown(at, "format", at->value);
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        if (wg_streq(at->key, lists[i].key)) {
            *lists[i].list = extended(at, *lists[i].list);
            return 0;
        }
    int choice = -1;
    if (wg_streq(at->key, "kind"))
        tool->kind = choice = wg_value_choice(at->value, kinds);
    else if (wg_streq(at->key, "skips"))
        tool->skips = choice = wg_value_choice(at->value, (const char *const[]){"0", "1", "2", NULL});
    else if (wg_streq(at->key, "clusters"))
        tool->clusters = (choice = wg_value_choice(at->value, (const char *const[]){"no", "yes", NULL})) > 0;
    else
        return unknown(at, "key", at->key);
    return choice < 0 ? unknown(at, at->key, at->value) : 0;
}

static int read_names_line(const line *at) {
    wg_autofree char *name = wg_format("%s.%s", at->section, at->key);
    wg_map_put(&at->catalogue->names, name, (void *)extended(at, wg_map_get(&at->catalogue->names, name)));
    return 0;
}

static int read_section(wg_catalogue *catalogue, const char *file, const wg_ini_section *section,
                        wg_error *error) {
    int (*read_line)(const line *at) = wg_streq(section->kind, "rule")      ? read_rule_line
                                       : wg_streq(section->kind, "format")  ? read_format_line
                                       : wg_streq(section->kind, "program") ? read_program_line
                                       : wg_streq(section->kind, "names")   ? read_names_line
                                                                            : NULL;
    if (read_line == read_program_line)
        WG_APPEND(catalogue->tools, catalogue->tool_count);
    format_record *format = NULL;
    for (size_t i = 0; read_line && i < section->count; i++) {
        const wg_ini_entry *entry = &section->entries[i];
        wg_error cause;
        char *value = keep(catalogue, wg_ini_value(entry));
        if (read_line(&(line){catalogue, section->name, entry->key, value, &format, &cause}) < 0)
            return wg_fail(error, -EINVAL, "%s:%u: %s", file, entry->line, cause.message);
    }
    return 0;
}

int wg_catalogue_read(const wg_builtin *files, wg_catalogue *catalogue, wg_error *error) {
    catalogue->formats.free_value = free_format;
    int r = 0;
    for (const wg_builtin *file = files; r == 0 && file->name; file++) {
        wg_auto(wg_ini) ini = {0};
        r = wg_ini_parse(file->name, file->text, strlen(file->text), wg_keys_has, &ini, error);
        for (size_t i = 0; r == 0 && i < ini.count; i++)
            r = read_section(catalogue, file->name, &ini.sections[i], error);
    }
    WG_APPEND(catalogue->run_by, catalogue->run_by_count);
    WG_APPEND(catalogue->home, catalogue->home_count);
    WG_EACH(file, catalogue->files, catalogue->file_count) {
        const wg_file_format *format = wg_map_get(&catalogue->formats, file->name);
        file->syntax = format ? format->syntax : NULL;
        file->keys = format ? format->keys : NULL;
    }
    return r;
}
