/* Decides how a file is read, and in which folder it runs. */
#include "formats.h"
#include "wg/path.h"

#define NOT_PROGRAMS "*.md *.txt *.json *.yml *.yaml *.toml *.lock *.sample .gitignore readme*"

static const char *const extensions[][2] = {
    {"*.sh *.bash *.zsh", "shell"}, {"*.py", "python"}, {WG_JAVASCRIPT_FILES, "javascript"},
    {"*.json *.jsonc", "json"},     {"*.toml", "toml"}, {"*.yml *.yaml", "yaml"},
};

static const char *by_extension(const char *path) {
    wg_autofree char *name = wg_path_folded(wg_path_name(path ?: ""));
    for (size_t i = 0; i < WG_COUNT(extensions); i++)
        if (wg_text_matches(name, extensions[i][0]))
            return extensions[i][1];
    return NULL;
}

static void follow_script_line(wg_reader *reader, const char *line, const char *arguments) {
    wg_autofree char *whole = wg_format("%s%s", line, arguments);
    wg_follow_script_path(reader);
    wg_follow_value_line(reader, whole);
}

/* A dependency is a script's name, with "../folder:" before it if it is another package's. */
static void follow_wireit(wg_reader *reader, json_object *entry, const char *arguments) {
    wg_follow_value_variables(reader, wg_json_get(entry, "env"));
    if (*wg_json_str(entry, "command"))
        follow_script_line(reader, wg_json_str(entry, "command"), arguments);
    WG_JSON_EACH(item, wg_json_get(entry, "dependencies")) {
        wg_autofree char *name = wg_mark_text(wg_document_string(item) ?: wg_json_str(item, "script"));
        size_t length = *name == '.' && strchr(name, ':') ? strcspn(name, ":") : 0;
        wg_autofree char *folder = wg_strndup(name, length);
        WG_KEEP_CWD(reader);
        wg_reader_chdir(reader, folder);
        wg_follow_package_script(reader, name + length + (length > 0));
    }
}

static void follow_scripts(wg_reader *reader, json_object *package, const char *request, bool several) {
    const char *call = wg_after(request, WG_WITH_ARGUMENTS), *end = call ? strchr(call, '\n') : NULL;
    wg_autofree char *wanted = end ? wg_strndup(call, (size_t)(end - call)) : wg_strdup(request);
    const char *arguments = end ? end + 1 : "";
    WG_DOCUMENT_EACH(script, wg_json_get(package, "scripts")) {
        bool called = several ? wg_text_matches(script.key, wanted)
                              : wg_text_matches_one(script.key, wanted, strlen(wanted));
        if (!called || !wg_document_string(script.value))
            continue;
        wg_autofree char *via = wg_format("scripts.%s", script.key);
        reader->via = via;
        follow_script_line(reader, wg_document_string(script.value), arguments);
        if (several && strstr(wg_document_string(script.value), "wireit")) {
            wg_autofree char *name = wg_mark_text(script.key);
            wg_reader_script(reader, ".", name);
        }
        reader->via = NULL;
    }
    WG_DOCUMENT_EACH(entry, several ? NULL : wg_json_get(package, "wireit")) {
        if (!wg_text_matches_one(entry.key, wanted, strlen(wanted)))
            continue;
        wg_autofree char *via = wg_format("wireit.%s", entry.key);
        reader->via = via;
        follow_wireit(reader, entry.value, arguments);
        reader->via = NULL;
    }
}

/* The tool may read more of a broken file than we can, so every word that leads to code counts. */
static void follow_words(wg_reader *reader, const char *text) {
    for (size_t length; *text && !reader->commands && wg_reader_spend(reader, 1); text += WG_MAX(length, 1)) {
        length = strcspn(text, " \t\r\n\"'`,;:=&|()[]<>");
        size_t kept = length;
        while (kept > 0 && text[kept - 1] == '}')
            kept--;
        wg_autofree char *written = wg_strndup(text, kept);
        wg_autofree char *word = strpbrk(written, "./") ? wg_value_word(reader, written) : NULL;
        if (word && !strpbrk(word, "*?{" WG_UNKNOWN) && wg_is_code(reader, word))
            wg_reader_file(reader, word, NULL);
    }
}

/* With no script of its own for the step, an install builds the binding.gyp beside the package.json. */
static void follow_install(wg_reader *reader, json_object *package) {
    json_object *scripts = wg_json_get(package, "scripts");
    follow_scripts(reader, package, wg_catalogue_names("packages.install-scripts"), true);
    if (!*wg_json_str(scripts, "install") && !*wg_json_str(scripts, "preinstall"))
        wg_reader_file(reader, "binding.gyp", "data");
}

static void read_document(wg_reader *reader, const wg_file_format *format, const wg_buf *content) {
    wg_auto(wg_document) document = {0};
    wg_document_parse(&document, wg_document_syntax_of(reader->from->path ?: "") ?: format->syntax, content);
    if (wg_streq(reader->from->script ?: "", WG_MANIFEST_BUILD)) {
        wg_follow_python_project(reader, document.root);
    } else if (wg_after(reader->from->script ?: "", WG_MANIFEST_TASK)) {
        wg_follow_task_definition(reader, document.root, reader->from->script);
    } else if (reader->from->script) {
        follow_scripts(reader, document.root, reader->from->script, false);
        wg_follow_manifest_targets(reader, document.root, reader->from->script);
    } else {
        wg_follow_keys(reader, format, document.root);
        if (wg_streq(format->name, "package"))
            follow_install(reader, document.root);
        /* Any package of a Yarn workspace may name one of these. */
        if (wg_streq(format->name, "patches") && S_ISDIR(wg_reader_mode(reader, ".yarn/patches")))
            wg_reader_folder(reader, ".yarn/patches");
    }
    if (document.clarity == WG_BROKEN || !wg_reader_spend(reader, 0)) {
        wg_autofree char *text = wg_document_text(content), *marked = wg_mark_text(text);
        wg_list_lines(reader, marked);
        follow_words(reader, text);
        reader->incomplete = true;
    }
}

/* "/bin/sh -e" or "/usr/bin/env node", which tell the reviewer nothing. */
static bool is_ordinary_shebang(wg_args words) {
    const char *program = wg_arg(words, 0), *option = wg_arg(words, 1);
    wg_autofree char *folder = wg_path_parent(program);
    if (words.count > 2 || !wg_is_one_of(folder, "/bin /usr/bin"))
        return false;
    return wg_ends_with(program, "/env") ? !strchr(option, '/') : !*option || wg_is_one_of(option, "-e -eu");
}

/* Follows the `#!` line, and returns the format of what its interpreter reads. */
static const char *read_shebang(wg_reader *reader, const char *text) {
    wg_autofree char *line = wg_strndup(text + 2, WG_MIN(strcspn(text + 2, "\n"), PATH_MAX));
    wg_auto(wg_strv) words = {0};
    wg_strv_split(&words, line, " \t");
    const char *format = NULL;
    for (size_t i = 0; i < words.count && !format; i++)
        format = wg_streq(words.items[i], "bun") ? "javascript" : wg_catalogue_tool(words.items[i])->format;
    if (!format || !is_ordinary_shebang(wg_args_of(&words)))
        wg_reader_list(reader, text, strlen(line) + 2);
    /* `env -S` splits the rest into words, as has just been done. */
    char *split = strstr(line, "env -S");
    if (split)
        memset(split + strlen("env "), ' ', strlen("-S"));
    wg_follow_inline(reader, line);
    for (size_t i = 0; i < WG_MIN(words.count, 4); i++)
        wg_follow_runtime(reader, wg_args_from(wg_args_of(&words), i));
    return format ?: "script";
}

/* Husky points core.hooksPath at .husky/_, where each hook hands over to its namesake one folder up,
 * with node_modules/.bin first on PATH. */
static void follow_husky(wg_reader *reader) {
    wg_autofree char *folder = wg_marked_parent(reader->self), *parent = wg_marked_parent(folder);
    const wg_file_format *format = wg_catalogue_format_of(wg_path_name(reader->self), NULL);
    if (!format || !wg_streq(format->name, "hook"))
        return;
    if (wg_streq(wg_path_name(folder), ".husky"))
        wg_follow_installed(reader);
    if (wg_streq(wg_path_name(folder), "_")) {
        wg_autofree char *hook = wg_path_join(parent, wg_path_name(reader->self));
        wg_reader_file(reader, hook, "shell");
    }
}

/* The language of a file that has no keys. `format` is NULL unless something says that it is run. */
static const char *language_of(wg_reader *reader, const char *format, const char *text,
                               const wg_buf *content) {
    bool run = format && wg_is_one_of(format, "program hook");
    if (format && !run)
        return format;
    wg_autofree char *name = wg_path_folded(wg_path_name(reader->from->path ?: ""));
    const char *data = wg_buf_str(content);
    if (wg_ends_with(name, ".sample"))
        return "data";
    if (wg_after(text, "#!"))
        return read_shebang(reader, text);
    /* bash takes a NUL in the first line for a binary. dash runs it, so the reviewer gets its lines. */
    size_t first = strcspn(data, "\n");
    if (first < content->len && !data[first] && (!reader->commands || wg_after(data, "\177ELF")))
        return "data";
    if (by_extension(name) || wg_text_matches(name, NOT_PROGRAMS))
        return by_extension(name) ?: "data";
    return run || (reader->self && (wg_reader_mode(reader, reader->self) & 0111)) ? "shell" : "data";
}

static void read_text(wg_reader *reader, const char *format, const wg_buf *content) {
    wg_autofree char *plain = wg_document_text(content), *text = wg_mark_text(plain);
    wg_autofree char *folder = reader->self ? wg_marked_parent(reader->self) : wg_strdup(reader->cwd);
    const char *language = language_of(reader, format, text, content);
    if (wg_streq(language, "shell") && reader->self)
        follow_husky(reader);
    /* A hook in another language is all commands. Husky even gives it to sh, whatever its first line says. */
    if (format && wg_is_one_of(format, "program hook") && wg_is_one_of(language, "javascript python script"))
        wg_list_lines(reader, text + (wg_after(text, "#!") ? strcspn(text, "\n") : 0));
    if (wg_streq(language, "python"))
        wg_reader_chdir(reader, folder);
    if (wg_streq(language, "shell"))
        wg_follow_shell(reader, text);
    else if (wg_streq(language, "javascript"))
        wg_follow_javascript(reader, folder, text);
    else if (wg_is_one_of(language, "javascript-config javascript-commands"))
        wg_follow_javascript_strings(reader, folder, text, wg_ends_with(language, "commands"));
    else if (wg_is_one_of(language, "python python-module"))
        wg_follow_python(reader, folder, text);
    else if (wg_streq(language, "make") || wg_after(language, "make "))
        wg_follow_makefile(reader, text, language);
    else if (wg_streq(language, "startup"))
        wg_follow_startup(reader, text);
    else if (wg_streq(language, "instructions"))
        wg_follow_instructions(reader, text);
    else if (wg_streq(language, "pth") && !memchr(wg_buf_str(content), '\0', WG_MIN(content->len, 8)))
        wg_follow_pth(reader, text);
}

/* Starts the reading, and returns the name of the file's format or NULL. */
static const char *start_file(wg_reader *reader, const wg_referrer *from) {
    wg_autofree char *folder = NULL;
    const wg_file_format *known = from->path ? wg_catalogue_format_of(from->path, &folder) : NULL;
    const char *name = from->script ? "package" : from->format ?: known ? known->name : NULL;
    wg_reader_start(reader, from, from->cwd ?: folder && *folder != '/' ? folder : "");
    if (!reader->aliases && wg_catalogue_names_match("aliases.read-by-bun", from->path ?: ""))
        reader->aliases = wg_strdup("");
    if (!from->cwd && known && known->at_top) {
        free(reader->home);
        reader->home = wg_reader_find_up(reader, ".git");
        wg_reader_chdir(reader, reader->home);
    }
    return name;
}

static void read_file(wg_reader *reader, const wg_referrer *from, const wg_buf *content) {
    const char *name = start_file(reader, from);
    const wg_file_format *format = name ? wg_catalogue_format(name) : NULL;
    if (format && format->keys)
        read_document(reader, format, content);
    else
        read_text(reader, name, content);
}

bool wg_references_possible(const wg_policy *policy, const char *path) {
    const wg_file_format *format = wg_catalogue_format_of(path, NULL);
    if (format && wg_streq(format->name, "instructions"))
        return wg_reader_is_strict(&(wg_reader){.from = &(wg_referrer){.policy = policy}});
    /* These are listed for a reviewer. A .pth file is followed with its environment, not by itself. */
    return format && !wg_is_one_of(format->name, "pth launch");
}

bool wg_references_possible_in(const wg_referrer *from, const wg_buf *start) {
    wg_auto(wg_reader) reader = {0};
    const char *name = start_file(&reader, from);
    const wg_file_format *format = name ? wg_catalogue_format(name) : NULL;
    wg_autofree char *plain = wg_document_text(start), *text = wg_mark_text(plain);
    return (format && format->keys) ||
           !wg_is_one_of(language_of(&reader, name, text, start), "data script json toml yaml");
}

static int result_of(const wg_reader *reader) {
    return reader->exceeded ? -E2BIG : reader->incomplete ? -EBADMSG : 0;
}

int wg_references_in_file(const wg_referrer *from, const wg_buf *content) {
    if (content->len > WG_REFERENCE_LIMIT)
        return -EFBIG;
    wg_auto(wg_reader) reader = {0};
    read_file(&reader, from, content);
    return result_of(&reader);
}

int wg_references_in_command(const wg_referrer *from, const char *command) {
    wg_auto(wg_reader) reader = {0};
    wg_autofree char *text = wg_mark_text(command);
    wg_reader_start(&reader, from, from->cwd ?: "");
    wg_follow_shell(&reader, text);
    return result_of(&reader);
}

void wg_references_commands(const char *path, const wg_buf *content, wg_strv *commands) {
    wg_auto(wg_reader) reader = {.commands = commands};
    read_file(&reader, &(wg_referrer){.path = path}, content);
}
