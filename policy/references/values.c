/* Commands as configuration files give them: with placeholders, as arrays, or spread over several keys. */
#include "formats.h"
#include "shell.h"

const char *wg_after_any(const char *text, const char *openings) {
    for (const char *name = openings; *text != ' ' && *(name += strspn(name, " "));
         name = strchrnul(name, ' ')) {
        const char *at = text;
        while (*name && *name != ' ' && at[strspn(at, " ")] == *name) {
            at += strspn(at, " ") + 1;
            name++;
        }
        if (!*name || *name == ' ')
            return at;
    }
    return NULL;
}

static char *fill_in(wg_reader *reader, const char *value) {
    const char *const meanings[][2] = {{"placeholder.folder", reader->home},
                                       {"placeholder.slash", "/"},
                                       {"placeholder.home", "${HOME}"},
                                       {"placeholder.variable", "${"}};
    wg_autofree char *marked = wg_mark_text(value);
    wg_buf out = {0};
    for (const char *at = marked, *rest; *at && wg_reader_spend(reader, 1); at = rest ?: at + 1) {
        rest = NULL;
        for (size_t i = 0; !rest && strchr("${", *at) && i < WG_COUNT(meanings); i++) {
            rest = wg_after_any(at, wg_catalogue_names(meanings[i][0]));
            wg_buf_puts(&out, rest ? meanings[i][1] : "");
            wg_reader_spend(reader, rest ? strlen(meanings[i][1]) : 16);
        }
        if (!rest)
            wg_buf_putc(&out, *at);
    }
    return wg_buf_take(&out);
}

char *wg_value_word(wg_reader *reader, const char *value) {
    wg_autofree char *text = fill_in(reader, value);
    wg_buf word = {0};
    bool tilde = wg_after(text, "~/"), incomplete = reader->incomplete;
    wg_buf_puts(&word, tilde ? wg_shell_variable(reader, "HOME") ?: WG_UNKNOWN : "");
    wg_shell_expand(reader, text + tilde, &word);
    /* A quote or a backquote in a word that no shell reads is no syntax error. */
    reader->incomplete = incomplete || reader->exceeded;
    return wg_buf_take(&word);
}

void wg_follow_value_line(wg_reader *reader, const char *line) {
    wg_autofree char *text = reader->commands ? wg_mark_text(line) : fill_in(reader, line);
    wg_follow_shell(reader, text);
}

/* VS Code also writes a word as {"value": ...}. */
static void add_words(wg_reader *reader, wg_strv *words, json_object *value) {
    const char *text = wg_document_string(value) ?: wg_document_string(wg_json_get(value, "value"));
    if (text && wg_reader_spend(reader, 32 + strlen(text)))
        wg_strv_add(words, text);
    WG_JSON_EACH(item, value)
        if (!wg_json_length(item) && wg_reader_spend(reader, 1))
            add_words(reader, words, item);
}

static void list_words(wg_reader *reader, const wg_strv *words) {
    wg_auto(wg_buf) line = {0};
    for (size_t i = 0; i < words->count; i++) {
        wg_autofree char *word = wg_mark_text(words->items[i]);
        const char *quote = i > 0 && (!*word || strpbrk(word, " \t\n")) ? "'" : "";
        wg_buf_printf(&line, " %s%s%s", quote, word, quote);
    }
    wg_reader_list(reader, wg_buf_str(&line), line.len);
}

void wg_follow_value_command(wg_reader *reader, json_object *command, json_object *args, bool shell) {
    wg_auto(wg_strv) words = {0}, expanded = {0};
    if (!command)
        wg_strv_add(&words, "");
    add_words(reader, &words, command);
    add_words(reader, &words, args);
    if (words.count == 0 || (!command && reader->commands))
        return;
    bool line = shell && !json_object_is_type(command, json_type_array);
    if (line && (words.count == 1 || (!reader->commands && strpbrk(words.items[0], " \"'")))) {
        wg_autofree char *joined = wg_strv_join(&words, " ");
        wg_follow_value_line(reader, joined);
    }
    if (reader->commands && !(line && words.count == 1))
        list_words(reader, &words);
    if (reader->commands || (line && strpbrk(words.items[0], " \t\n;&|\"'")))
        return;
    WG_STRV_EACH(word, &words)
        wg_strv_consume(&expanded, wg_value_word(reader, word));
    wg_follow_command(reader, wg_args_of(&expanded));
}

bool wg_is_code(wg_reader *reader, const char *path) {
    if (wg_catalogue_names_match("file.code", path))
        return true;
    mode_t mode = wg_reader_mode(reader, path);
    return S_ISREG(mode) && (mode & 0111);
}

static bool is_loading_variable(const char *name) {
    return wg_is_one_of(name, "PATH NODE_OPTIONS") || wg_catalogue_names_match("variable.program", name) ||
           wg_catalogue_names_match("variable.command", name);
}

void wg_follow_value_variables(wg_reader *reader, json_object *variables) {
    WG_DOCUMENT_EACH(variable, variables) {
        const char *text = wg_document_string(variable.value);
        if (!text || !wg_reader_spend(reader, 64))
            continue;
        if (reader->commands && is_loading_variable(variable.key)) {
            wg_autofree char *line = wg_format("%s=%s", variable.key, text), *marked = wg_mark_text(line);
            wg_reader_list(reader, marked, strlen(marked));
        }
        wg_autofree char *value = wg_value_word(reader, text);
        wg_follow_variable(reader, variable.key, value);
        /* Any other path is likelier to be a database or a log, unless it is code. */
        if (strchr(value, '/') && !strpbrk(value, " :*") && wg_is_code(reader, value))
            wg_reader_file(reader, value, NULL);
    }
}

static json_object *first_of(json_object *object, const char *keys) {
    WG_DOCUMENT_EACH(member, object)
        if (wg_is_one_of(member.key, keys))
            return member.value;
    return NULL;
}

/* pre-commit's `entry` is not always a command. */
static bool is_command(json_object *process, const char *key) {
    if (wg_streq(key, "entry"))
        return !wg_is_one_of(wg_json_str(process, "language"), "pygrep fail docker_image");
    return wg_catalogue_names_match("process.command", key);
}

/* pre-commit's `script` is a path even with no slash in it. */
static void follow_start(wg_reader *reader, json_object *command, json_object *args, bool script) {
    const char *text = wg_document_string(command) ?: "";
    if (wg_document_string(args)) {
        wg_autofree char *line = wg_format("%s %s", text, wg_document_string(args));
        wg_follow_value_line(reader, line);
        return;
    }
    /* Most tools start a server without a shell, so its path may hold spaces. */
    wg_autofree char *word = wg_value_word(reader, text);
    bool whole = strchr(word, ' ') && strchr(word, '/') && S_ISREG(wg_reader_mode(reader, word));
    wg_follow_value_command(reader, command, args, !whole);
    word[strcspn(word, " ")] = '\0';
    if (script)
        wg_reader_file(reader, word, "program");
}

void wg_follow_value_process(wg_reader *reader, json_object *process) {
    if (!json_object_is_type(process, json_type_object) ||
        !wg_reader_spend(reader, 64 * (size_t)json_object_object_length(process)))
        return;
    WG_KEEP_CWD(reader);
    json_object *options = wg_json_get(process, "options") ?: process,
                *args = first_of(process, wg_catalogue_names("process.arguments"));
    const char *folder = wg_document_string(first_of(options, wg_catalogue_names("process.folder")));
    wg_autofree char *cwd = wg_value_word(reader, folder ?: "");
    wg_autofree char *env_file = wg_value_word(reader, wg_json_str(process, "envFile"));
    wg_reader_file(reader, env_file, "data");
    wg_reader_chdir(reader, cwd);
    wg_follow_value_variables(reader, first_of(options, wg_catalogue_names("process.variables")));

    bool named = false;
    WG_DOCUMENT_EACH(member, process)
        if (is_command(process, member.key)) {
            follow_start(reader, member.value, args, wg_streq(wg_json_str(process, "language"), "script"));
            named = true;
        }
    if (!named && args)
        wg_follow_value_command(reader, NULL, args, false);
    /* lefthook's jobs take the folder of their group, unless they have their own. */
    WG_JSON_EACH(job, wg_json_get(wg_json_get(process, "group"), "jobs"))
        if (!reader->commands && !wg_streq(reader->cwd, reader->home) && !wg_json_get(job, "root"))
            wg_follow_value_process(reader, job);
}
