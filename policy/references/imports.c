/* The modules of the workspace that a JavaScript or Python program loads by a literal name. */
#include <ctype.h>

#include "reader.h"
#include "wg/path.h"

/* Python has these before it looks at any folder. */
#define PRELOADED "sys os time abc io stat site codecs builtins errno itertools atexit gc posix __future__"

/* A module that lint-staged's settings import may hold their commands, unless it is another tool's. */
static const char *module_format(const wg_reader *reader, const char *file) {
    if (wg_text_matches(file, "*.json *.node"))
        return "data";
    return reader->has_commands && !wg_catalogue_format_of(wg_path_name(file), NULL) ? "javascript-commands"
                                                                                     : "javascript";
}

/* Reports `path` with `suffix`, and returns whether that file exists. */
static bool try_suffix(wg_reader *reader, const char *path, const char *suffix, bool even_missing) {
    wg_autofree char *file = wg_format("%s%s", path, suffix);
    bool exists = S_ISREG(wg_reader_mode(reader, file));
    if (exists || even_missing)
        wg_reader_file(reader, file, module_format(reader, file));
    return exists;
}

/* Node tries the name as it is and then with `.js`, so a file that appeared there would win. Bun and tsx try
 * the other endings in orders of their own, so each that exists counts. */
void wg_follow_js_module(wg_reader *reader, const char *path) {
    static const char *const suffixes[] = {".js",  ".json", ".ts",  ".tsx", ".jsx",
                                           ".cjs", ".mjs",  ".cts", ".mts", ".node"};
    if (!*path || !strchr("./" WG_ROOT, *path))
        return;
    bool found = try_suffix(reader, path, "", true) || strpbrk(wg_path_name(path), "*?" WG_UNKNOWN);
    if (wg_text_matches(path, "*.js *.cjs *.mjs *.jsx")) {
        /* TypeScript imports x.ts as x.js. */
        wg_autofree char *stem = wg_strndup(path, (size_t)(strrchr(path, 'j') - path));
        try_suffix(reader, stem, "ts", false);
        try_suffix(reader, stem, "tsx", false);
        return;
    }
    if (found || wg_text_matches(path, "*.json *.ts"))
        return;
    bool folder = wg_is_one_of(wg_path_name(path), ". .. " WG_ROOT) || wg_ends_with(path, "/");
    for (size_t i = 0; !folder && i < WG_COUNT(suffixes); i++)
        found |= try_suffix(reader, path, suffixes[i], i == 0);
    if (found || !S_ISDIR(wg_reader_mode(reader, path)))
        return;
    wg_reader_script(reader, path, WG_MANIFEST_MAIN);
    wg_autofree char *index = wg_path_join(path, "index");
    for (size_t i = 0; i < WG_COUNT(suffixes); i++)
        try_suffix(reader, index, suffixes[i], false);
}

const char *wg_string_end(const char *at) {
    char quote = *at++;
    while (*at && *at != quote && (*at != '\n' || quote == '`'))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

static void follow_specifier(wg_reader *reader, const char *folder, const char *start, const char *end) {
    wg_autofree char *name = wg_strndup(start, (size_t)(end - start));
    if (strstr(name, "${") || *end == '\n')
        return;
    if (!wg_text_matches(name, "./* ../* . ..")) {
        wg_follow_package(reader, folder, name);
        return;
    }
    wg_autofree char *path = wg_path_join(folder, wg_after(name, "./") ?: name);
    wg_follow_js_module(reader, path);
    wg_follow_aliased(reader, folder, name);
}

/* A string that no import names. `at` is at its opening quote, and `end` at its closing one. */
static void follow_string(wg_reader *reader, const char *folder, const char *at, const char *end,
                          bool commands) {
    wg_autofree char *text = wg_strndup(at + 1, (size_t)(end - at - 1));
    bool is_key = *end && end[1] == ':', incomplete = reader->incomplete;
    if (!commands && !is_key && !strpbrk(text, "*?{") && wg_text_matches(text, WG_JAVASCRIPT_FILES))
        follow_specifier(reader, folder, at + 1, end);
    else if (!commands && !is_key)
        wg_follow_extension(reader, folder, text);
    if (!commands || is_key || reader->commands || text[strcspn(text, " *?{")] > ' ')
        return;
    if (strstr(text, "${"))
        *strstr(text, "${") = '\0';
    /* In a module that the settings import, a path by itself is likelier to be data, unless it can be run. */
    if (strchr(text, '/') && !strchr(text, ' ') && !wg_ends_with(text, ".sh") &&
        !wg_catalogue_format_of(reader->from->path ?: "", NULL) && !(wg_reader_mode(reader, text) & 0111))
        return;
    wg_follow_hook_line(reader, text, wg_follow_shell);
    reader->incomplete = incomplete || reader->exceeded; /* not every string is shell */
}

static void scan_javascript(wg_reader *reader, const char *folder, const char *text, bool strings,
                            bool commands) {
    bool importing = false;
    for (const char *at = text; *at && wg_reader_spend(reader, 1);) {
        size_t word = strspn(at, WG_IDENTIFIER "$");
        if (word) {
            wg_autofree char *name = wg_strndup(at, word);
            bool is_method = at > text && at[-1] == '.'; /* as in Buffer.from("text") */
            importing = wg_is_one_of(name, is_method ? "require" : "require import from");
            at += word;
            wg_follow_call(reader, name, at);
        } else if (wg_after(at, "//")) {
            at = strchrnul(at, '\n');
        } else if (wg_after(at, "/*")) {
            at = strstr(at + 2, "*/") ?: "";
        } else if (strchr("'\"`", *at)) {
            const char *end = wg_string_end(at);
            reader->has_commands = importing && commands;
            if (importing)
                follow_specifier(reader, folder, at + 1, end);
            else if (strings)
                follow_string(reader, folder, at, end, commands);
            importing = reader->has_commands = false;
            at = end + (*end != '\0');
        } else {
            importing &= *at == '(' || isspace((unsigned char)*at);
            at += *at == '\\' && at[1] ? 2 : 1;
        }
    }
}

void wg_follow_javascript(wg_reader *reader, const char *folder, const char *text) {
    scan_javascript(reader, folder, text, false, false);
}

void wg_follow_javascript_strings(wg_reader *reader, const char *folder, const char *text, bool commands) {
    scan_javascript(reader, folder, text, true, commands);
}

static void report_python(wg_reader *reader, const char *stem, const char *suffix, const char *format) {
    wg_autofree char *path = wg_format("%s%s", stem, suffix);
    wg_reader_file(reader, path, format);
}

/* Reports each step of a dotted name, for as long as the packages exist. Returns the last one's folder. */
static char *follow_dotted(wg_reader *reader, const char *folder, const char *dotted, const char *format) {
    wg_auto(wg_strv) parts = {0};
    wg_strv_split(&parts, dotted, ".");
    wg_autofree char *path = wg_strdup(folder);
    WG_STRV_EACH(part, &parts) {
        wg_autofree char *parent = wg_take(path);
        path = wg_path_join(parent, part);
        report_python(reader, path, ".py", format);
        report_python(reader, path, "/__init__.py", format);
        if (!S_ISDIR(wg_reader_mode(reader, path)))
            return NULL;
    }
    return wg_take(path);
}

/* The current folder is searched first, so a package that appeared there would replace the installed one.
 * Of the project's own package only the entry points count: the rest is source. */
void wg_follow_python_module(wg_reader *reader, const char *module) {
    if (!*module || *module == '.' || module[strspn(module, WG_IDENTIFIER ".")])
        return;
    wg_autofree char *top = wg_strndup(module, strcspn(module, "."));
    wg_reader_modules(reader);
    wg_reader_tool(reader, top);
    if (!S_ISDIR(wg_reader_mode(reader, top))) {
        report_python(reader, top, ".py", "python");
        wg_reader_folder(reader, top);
        return;
    }
    wg_autofree char *package = follow_dotted(reader, reader->cwd, module, "data");
    if (package)
        report_python(reader, package, "/__main__.py", "data");
}

/* Returns the folder of the module, if it is a package. */
static char *follow_import(wg_reader *reader, const char *folder, const char *module) {
    wg_autofree char *base = wg_strdup(*module == '.' ? folder : reader->cwd),
                     *top = wg_strndup(module, strcspn(module, "."));
    if (wg_is_one_of(top, PRELOADED) || strlen(module) > NAME_MAX ||
        module[strspn(module, WG_IDENTIFIER ".")])
        return NULL;
    for (size_t dots = strspn(module, "."); dots > 1; dots--) {
        wg_autofree char *child = wg_take(base);
        base = wg_marked_parent(child);
    }
    return follow_dotted(reader, base, module, "python-module");
}

void wg_follow_python_import(wg_reader *reader, const char *module) {
    wg_reader_modules(reader);
    if (*module && *module != '.')
        free(follow_import(reader, reader->cwd, module));
}

/* "import a.b as c, d" or "from a import (b, c)" */
static void follow_statement(wg_reader *reader, const char *folder, const char *statement) {
    wg_auto(wg_strv) list = {0};
    wg_strv_split(&list, statement, " \t\n,()\\");
    wg_args words = wg_args_of(&list);
    bool from = wg_streq(wg_arg(words, 0), "from");
    if (!wg_streq(wg_arg(words, from ? 2 : 0), "import"))
        return;
    wg_autofree char *package = from ? follow_import(reader, folder, words.items[1]) : NULL;
    for (size_t i = from ? 3 : 1; i < words.count && (package || !from) && wg_reader_spend(reader, 64); i++) {
        if (wg_streq(words.items[i], "as"))
            i++;
        else if (!wg_streq(words.items[i], "*"))
            free(package ? follow_dotted(reader, package, words.items[i], "python-module")
                         : follow_import(reader, folder, words.items[i]));
    }
}

static const char *skip_python_token(const char *at) {
    const char *fence = wg_after(at, "'''") ? "'''" : wg_after(at, "\"\"\"") ? "\"\"\"" : NULL;
    if (fence)
        return wg_after(strstr(at + 3, fence) ?: "", fence) ?: "";
    if (*at == '#')
        return strchrnul(at, '\n');
    at = *at == '"' || *at == '\'' ? wg_string_end(at) : at;
    return at + (*at != '\0');
}

void wg_follow_python(wg_reader *reader, const char *folder, const char *text) {
    bool fresh = true; /* at the start of a statement */
    wg_reader_modules(reader);
    for (const char *at = text; *at && wg_reader_spend(reader, 1);) {
        if (fresh && (wg_after(at, "import ") || wg_after(at, "from "))) {
            size_t length = strcspn(at, "\n;#(");
            length += at[length] == '(' ? strcspn(at + length, ")") : 0;
            wg_autofree char *statement = wg_strndup(at, length);
            follow_statement(reader, folder, statement);
            at += length;
        } else if (isalpha((unsigned char)*at) || *at == '_') {
            wg_autofree char *name = wg_strndup(at, strspn(at, WG_IDENTIFIER));
            at += strlen(name);
            wg_follow_call(reader, name, at);
            fresh = false;
        } else {
            fresh = strchr("\n;:", *at) || (fresh && (*at == ' ' || *at == '\t'));
            at = skip_python_token(at);
        }
    }
}
