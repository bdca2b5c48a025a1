/* The tasks that runners other than npm take from a project's file, as in `pdm run lint` or `deno task lint`.
 */
#include "formats.h"
#include "wg/path.h"

#define PLACEHOLDER "{args"

/* What the file that is being read was asked for. */
typedef struct asked {
    wg_reader *reader;
    const char *tables;
    const char *arguments; /* as shell, with a space before each */
} asked;

static void ask(wg_reader *reader, const char *file, const char *tables, const char *task,
                const char *arguments) {
    if (!*task || strchr(task, *WG_UNKNOWN) || strlen(task) > NAME_MAX)
        return;
    wg_autofree char *name = wg_unmark(task), *request = wg_format(WG_MANIFEST_TASK "%s %s", tables, name);
    wg_reader_request(reader, file, request);
    if (*arguments && wg_reader_spend(reader, strlen(arguments))) {
        wg_autofree char *call = wg_format("%s\n%s", request, wg_arguments_once(reader, arguments));
        wg_reader_request(reader, file, call);
    }
}

/* A task of mise's may be a script, with a folder for each part of its name. */
static void follow_task_files(wg_reader *reader, const char *task) {
    wg_auto(wg_strv) folders = {0};
    wg_autofree char *name = wg_strdup(task);
    for (char *at = name; (at = strchr(at, ':'));)
        *at = '/';
    if (*name && !strchr(name, *WG_UNKNOWN))
        wg_strv_split(&folders, wg_catalogue_names("tasks.mise-folders"), " ");
    WG_STRV_EACH(folder, &folders) {
        if (!wg_reader_mode(reader, folder)) /* making it has the file read again */
            continue;
        wg_autofree char *path = wg_path_join(folder, name), *longer = wg_format("%s.*", path);
        wg_reader_file(reader, path, "program");
        wg_reader_matches(reader, longer, "program");
    }
}

static void ask_runner(wg_reader *reader, const char *runner, wg_args call) {
    wg_auto(wg_strv) places = {0};
    wg_auto(wg_buf) arguments = {0};
    wg_autofree char *start = wg_format("%s=", runner);
    if (!strstr(wg_catalogue_names("tasks.runners"), start))
        return;
    if (!wg_quote_arguments(reader, wg_args_from(call, 1 + wg_streq(wg_arg(call, 1), "--")), &arguments))
        wg_buf_resize(&arguments, 0);
    wg_strv_split(&places, wg_catalogue_names("tasks.runners"), " ");
    WG_STRV_EACH(place, &places) {
        const char *rest = wg_after(place, start), *comma = rest ? strchr(rest, ',') : NULL;
        if (!comma)
            continue;
        wg_autofree char *file = wg_strndup(rest, (size_t)(comma - rest));
        wg_autofree char *nearest = wg_reader_find_up(reader, file);
        WG_KEEP_CWD(reader);
        wg_reader_chdir(reader, nearest);
        const char *key = strchrnul(comma, ':');
        wg_autofree char *tables = wg_strndup(comma + 1, (size_t)(key - comma - 1));
        ask(reader, file, tables, *key ? key + 1 : wg_arg(call, 0), *key ? "" : wg_buf_str(&arguments));
        if (wg_catalogue_names_match("tasks.with-folders", file))
            follow_task_files(reader, wg_arg(call, 0));
    }
}

void wg_follow_task(wg_reader *reader, const char *runner, wg_args call) {
    if (call.count == 0 || !wg_catalogue_names_match("tasks.with-environment", runner)) {
        ask_runner(reader, runner, call);
        return;
    }
    wg_auto(wg_strv) words = {0};
    wg_strv_add(&words, wg_after(strchrnul(call.items[0], ':'), ":") ?: call.items[0]);
    for (size_t i = 1; i < call.count; i++)
        wg_strv_add(&words, call.items[i]);
    ask_runner(reader, runner, wg_args_of(&words));
    wg_follow_command(reader, wg_args_of(&words));
}

/* "package.module:function". As for `python -m`, what the module imports is left out. */
static bool follow_entry_point(wg_reader *reader, const char *text) {
    size_t length = strspn(text, WG_IDENTIFIER ".");
    if (length == 0 || text[length] != ':')
        return false;
    wg_autofree char *module = wg_strndup(text, length);
    for (char *at = module; (at = strchr(at, '.'));)
        *at = '/';
    static const char *const forms[][2] = {
        {"", ".py"}, {"", "/__init__.py"}, {"src/", ".py"}, {"src/", "/__init__.py"}};
    for (size_t i = 0; i < WG_COUNT(forms); i++) {
        wg_autofree char *path = wg_format("%s%s%s", forms[i][0], module, forms[i][1]);
        wg_reader_file(reader, path, "data");
    }
    return true;
}

/* The brace that closes the one at `start`, or NULL. */
static const char *closing_brace(const char *start) {
    size_t depth = 0;
    for (const char *at = start; (at = strpbrk(at, "{}")); at++)
        if ((depth += *at == '{' ? 1 : -1) == 0)
            return at;
    return NULL;
}

/* The arguments take the place of {args} or {args:DEFAULT}, or else come last. */
static char *with_arguments(const asked *self, const char *text) {
    wg_buf line = {0};
    const char *at = text;
    for (const char *start, *end; (start = strstr(at, PLACEHOLDER)) && (end = closing_brace(start));
         at = end + 1) {
        const char *usual = wg_after(start, PLACEHOLDER ":") ?: end;
        if (!wg_reader_spend(self->reader, strlen(self->arguments)))
            break;
        wg_buf_add(&line, at, (size_t)(start - at));
        wg_buf_puts(&line, self->arguments);
        wg_buf_add(&line, usual, *self->arguments ? 0 : (size_t)(end - usual));
    }
    size_t length = strlen(at);
    while (length > 0 && strchr(" \t\r\n", at[length - 1]))
        length--;
    wg_buf_add(&line, at, length);
    wg_buf_puts(&line, at == text ? self->arguments : "");
    return wg_buf_take(&line);
}

/* Runners differ in whether a string is a command, another task or a function, so it is taken as each. */
static void follow_step(const asked *self, const char *text) {
    wg_reader *reader = self->reader;
    text += *text == '@';                /* Composer's sign for a script, or for its own PHP */
    text = wg_after(text, "- ") ?: text; /* Hatch's for a command that may fail */
    if (wg_catalogue_names_match("tasks.with-functions", wg_path_name(reader->self)) &&
        follow_entry_point(reader, text))
        return;
    wg_autofree char *line = with_arguments(self, text), *first = wg_strndup(line, strcspn(line, " \t\n"));
    wg_autofree char *task = wg_mark_text(first);
    if (!strchr(task, '/')) {
        ask(reader, reader->self, self->tables, task, line + strlen(first));
        if (wg_catalogue_names_match("tasks.with-folders", wg_path_name(reader->self)))
            follow_task_files(reader, task);
    }
    wg_follow_value_line(reader, line);
}

static void follow_step_words(const asked *self, json_object *words) {
    wg_auto(wg_buf) line = {0};
    wg_follow_value_command(self->reader, words, NULL, false);
    WG_JSON_EACH(item, words) {
        const char *word = wg_document_string(item) ?: "";
        wg_autofree char *marked = wg_mark_text(word);
        if (wg_after(word, PLACEHOLDER))
            wg_buf_printf(&line, " %s", word);
        else
            wg_quote_arguments(self->reader, (wg_args){&marked, 1}, &line);
    }
    wg_autofree char *whole = with_arguments(self, wg_buf_str(&line));
    if (!wg_streq(whole, wg_buf_str(&line)))
        wg_follow_value_line(self->reader, whole);
}

static void follow_files(wg_reader *reader, json_object *files) {
    wg_autofree char *path = wg_value_word(reader, wg_document_string(files) ?: "");
    wg_reader_file(reader, path, "program");
    WG_JSON_EACH(file, files)
        follow_files(reader, file);
}

static void follow_definition(const asked *self, json_object *task) {
    wg_reader *reader = self->reader;
    if (!wg_reader_spend(reader, 64))
        return;
    if (wg_document_string(task))
        follow_step(self, wg_document_string(task));
    WG_JSON_EACH(step, task)
        follow_definition(self, step);
    WG_KEEP_CWD(reader);
    WG_DOCUMENT_EACH(member, task)
        if (wg_catalogue_names_match("tasks.folder", member.key)) {
            wg_autofree char *folder = wg_value_word(reader, wg_document_string(member.value) ?: "");
            wg_reader_chdir(reader, folder);
        }
    wg_follow_value_variables(reader, wg_json_get(task, "env"));
    WG_DOCUMENT_EACH(member, task) {
        if (wg_streq(member.key, "cmd") && wg_json_length(member.value))
            follow_step_words(self, member.value);
        else if (wg_catalogue_names_match("tasks.files", member.key))
            follow_files(reader, member.value);
        else if (wg_catalogue_names_match("tasks.steps", member.key))
            follow_definition(self, member.value);
    }
}

void wg_follow_task_definition(wg_reader *reader, json_object *root, const char *request) {
    wg_autofree char *parts = wg_strdup(wg_after(request, WG_MANIFEST_TASK));
    char *rest = parts;
    const char *tables = strsep(&rest, " "), *task = strsep(&rest, "\n");
    asked self = {reader, tables, rest ?: ""};
    bool are_variables = wg_catalogue_names_match("tasks.variables", task ?: "");
    wg_autojson json_object *tasks = wg_manifest_tasks(root, request);
    WG_DOCUMENT_EACH(definitions, tasks) {
        reader->via = definitions.key;
        follow_definition(&self, definitions.value);
        if (are_variables)
            WG_JSON_EACH(variables, definitions.value)
                wg_follow_value_variables(reader, variables);
        reader->via = NULL;
    }
}
