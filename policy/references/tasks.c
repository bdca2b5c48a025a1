/* The tasks that runners other than npm take from a project's file, as in `pdm run lint` or `deno task lint`.
 */
#include "formats.h"
#include "wg/path.h"

static void ask(wg_reader *reader, const char *file, const char *table, const char *task) {
    if (!*task || strchr(task, *WG_UNKNOWN) || strlen(task) > NAME_MAX)
        return;
    wg_autofree char *name = wg_unmark(task), *request = wg_format(WG_MANIFEST_TASK "%s %s", table, name);
    wg_reader_request(reader, file, request);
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

void wg_follow_task(wg_reader *reader, const char *runner, const char *task) {
    wg_auto(wg_strv) places = {0};
    wg_autofree char *start = wg_format("%s=", runner);
    if (!strstr(wg_catalogue_names("tasks.runners"), start))
        return;
    wg_strv_split(&places, wg_catalogue_names("tasks.runners"), " ");
    WG_STRV_EACH(place, &places) {
        const char *rest = wg_after(place, start), *comma = rest ? strchr(rest, ',') : NULL;
        if (!comma)
            continue;
        wg_autofree char *file = wg_strndup(rest, (size_t)(comma - rest));
        wg_autofree char *nearest = wg_reader_find_up(reader, file);
        WG_KEEP_CWD(reader);
        wg_reader_chdir(reader, nearest);
        ask(reader, file, comma + 1, task);
        if (wg_after(runner, "mise,"))
            follow_task_files(reader, task);
    }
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

/* Runners differ in whether a string is a command, another task or a function, so it is taken as each. */
static void follow_step(wg_reader *reader, const char *table, const char *text) {
    text += *text == '@'; /* Composer's sign for a script, or for its own PHP */
    if (wg_ends_with(reader->self, "/pyproject.toml") && follow_entry_point(reader, text))
        return;
    wg_autofree char *first = wg_strndup(text, strcspn(text, " \t\n")), *task = wg_mark_text(first);
    if (!strchr(task, '/')) {
        ask(reader, reader->self, table, task);
        if (strstr(wg_path_name(reader->self), "mise"))
            follow_task_files(reader, task);
    }
    wg_follow_value_line(reader, text);
}

static void follow_file(wg_reader *reader, const char *text) {
    wg_autofree char *path = wg_value_word(reader, text);
    wg_reader_file(reader, path, "program");
}

static void follow_definition(wg_reader *reader, const char *table, json_object *task) {
    if (!wg_reader_spend(reader, 64))
        return;
    if (wg_document_string(task))
        follow_step(reader, table, wg_document_string(task));
    WG_JSON_EACH(step, task)
        follow_definition(reader, table, step);
    WG_KEEP_CWD(reader);
    WG_DOCUMENT_EACH(member, task)
        if (wg_catalogue_names_match("tasks.folder", member.key)) {
            wg_autofree char *folder = wg_value_word(reader, wg_document_string(member.value) ?: "");
            wg_reader_chdir(reader, folder);
        }
    wg_follow_value_variables(reader, wg_json_get(task, "env"));
    WG_DOCUMENT_EACH(member, task) {
        if (wg_streq(member.key, "cmd") && wg_json_length(member.value))
            wg_follow_value_command(reader, member.value, NULL, false);
        else if (wg_streq(member.key, "file"))
            follow_file(reader, wg_document_string(member.value) ?: "");
        else if (wg_catalogue_names_match("tasks.steps", member.key))
            follow_definition(reader, table, member.value);
    }
}

void wg_follow_task_definition(wg_reader *reader, json_object *root, const char *request) {
    const char *start = wg_after(request, WG_MANIFEST_TASK),
               *wanted = wg_after(strchrnul(start, ' '), " ") ?: "";
    wg_autofree char *table = wg_strndup(start, strcspn(start, " "));
    wg_auto(wg_strv) keys = {0};
    wg_strv_split(&keys, table, ".");
    WG_STRV_EACH(key, &keys)
        root = wg_json_get(root, key);
    WG_DOCUMENT_EACH(task, root) {
        if (!wg_text_matches_one(task.key, wanted, strlen(wanted)))
            continue;
        wg_autofree char *via = wg_format("%s.%s", table, task.key);
        reader->via = via;
        follow_definition(reader, table, task.value);
        reader->via = NULL;
    }
}
