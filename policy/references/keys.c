/* Walks a document, and follows each value whose key the format knows. */
#include <ctype.h>

#include "formats.h"
#include "wg/path.h"

/* Of a longer key only the two ends are kept, which is where patterns look. */
#define KEY_END 48

typedef struct walk {
    wg_reader *reader;
    const wg_file_format *format;
    json_object *root;
    wg_buf key, folded;
    wg_map tasks; /* mise's, that have been followed */
} walk;

static void follow_mise_task(walk *self, const char *name);

/* Some formats put a word before the command: "python: flake8" for Aider, "python:x.py:f" for Mercurial. */
static void follow_line(walk *self, const char *line) {
    wg_reader *reader = self->reader;
    const char *format = self->format->name, *rest = line + strspn(line, "abcdefghijklmnopqrstuvwxyz");
    if (*rest == ':' && wg_streq(format, "hgrc") && !reader->commands) {
        wg_autofree char *file = wg_strndup(rest + 1, strcspn(rest + 1, ":")),
                         *word = wg_value_word(reader, file);
        wg_reader_file(reader, wg_ends_with(word, ".py") ? word : "", "python");
        return;
    }
    wg_follow_value_line(reader, *rest == ':' && wg_streq(format, "aider") ? rest + 1 : line);
    const char *task = wg_streq(format, "mise") ? strstr(line, "mise run ") : NULL;
    if (task) {
        task += strlen("mise run ");
        wg_autofree char *name = wg_strndup(task, strcspn(task, " \n;&|"));
        follow_mise_task(self, name);
    }
}

/* Calls `follow` for a string, or for each string of an array. */
static void each_string(walk *self, json_object *value, void (*follow)(walk *self, const char *text)) {
    if (wg_document_string(value))
        follow(self, wg_document_string(value));
    WG_JSON_EACH(item, value)
        if (wg_document_string(item))
            follow(self, wg_document_string(item));
}

static void follow_mise_task(walk *self, const char *name) {
    wg_reader *reader = self->reader;
    if (wg_map_has(&self->tasks, name) || !wg_reader_descend(reader))
        return;
    wg_map_put(&self->tasks, name, NULL);
    json_object *task = wg_json_get(wg_json_get(self->root, "tasks"), name);
    each_string(self, wg_json_get(task, "run") ?: task, follow_line);
    each_string(self, wg_json_get(task, "depends"), follow_mise_task);
    wg_autofree char *file = wg_value_word(reader, wg_json_str(task, "file"));
    wg_reader_file(reader, file, "program");
    /* A task that the file does not define is a script with any extension, or in any TOML file, of these. */
    wg_auto(wg_strv) folders = {0};
    wg_strv_split(&folders, task ? "" : wg_catalogue_names("tasks.mise-folders"), " ");
    WG_STRV_EACH(folder, &folders)
        wg_reader_folder(reader, folder);
    reader->nesting--;
}

/* A shared run configuration has a file that is named after it. The others are in workspace.xml. */
static void follow_startup_task(wg_reader *reader, const char *name) {
    wg_autofree char *plain = wg_strdup(name);
    for (char *at = plain; *(at += strspn(at, WG_IDENTIFIER));)
        *at = '_';
    wg_autofree char *shared = wg_format(".idea/runConfigurations/%s.xml", plain);
    wg_autofree char *stored = wg_format(".run/%s.run.xml", name);
    const char *const files[] = {shared, stored};
    for (size_t i = 0; i < WG_COUNT(files); i++)
        wg_reader_file(reader, files[i], "startup-task");
    if (wg_ends_with(reader->self ?: "", "/workspace.xml"))
        wg_reader_file(reader, reader->self, "startup-task");
}

/* Yarn writes "patch:PACKAGE#FILE&FILE", where `~/` is the top of the project. */
static void follow_yarn_patch(wg_reader *reader, const char *text) {
    wg_autofree char *marked = wg_mark_text(strchrnul(text, '#'));
    wg_auto(wg_strv) files = {0};
    marked[strcspn(marked, ":")] = '\0';
    wg_strv_split(&files, marked, "#&");
    WG_STRV_EACH(file, &files) {
        const char *name = wg_after(file, "optional!") ?: file, *from_top = wg_after(name, "~/");
        wg_autofree char *top = from_top ? wg_reader_find_up(reader, "yarn.lock") : wg_strdup("");
        wg_autofree char *path = wg_path_join(top, from_top ?: name);
        wg_reader_file(reader, path, "data");
    }
}

static void follow_path(walk *self, const wg_key *key, const char *text) {
    wg_reader *reader = self->reader;
    if (key->within && wg_streq(self->format->name, "patches")) {
        follow_yarn_patch(reader, text);
        return;
    }
    wg_autofree char *word = wg_value_word(reader, wg_after(text, "file://") ?: text);
    wg_autofree char *folder = wg_marked_parent(reader->self ?: ".");
    if (key->meaning == WG_KEY_MODULE && !wg_text_matches(word, "./* ../* /* " WG_ROOT "*")) {
        if (!wg_streq(self->format->name, "package")) /* which is asked when the tool is run */
            wg_follow_extension(reader, folder, word);
        return;
    }
    bool beside = key->beside && *word && !strchr("/" WG_ROOT WG_UNKNOWN, *word);
    wg_autofree char *path = wg_path_join(beside ? folder : "", word);
    switch (key->meaning) {
    case WG_KEY_PROGRAM:
        wg_follow_program(reader, path);
        break;
    case WG_KEY_MODULE:
        wg_follow_js_module(reader, path);
        break;
    case WG_KEY_FOLDER:
        wg_reader_folder(reader, path);
        break;
    case WG_KEY_NODE_OPTIONS:
        wg_follow_variable(reader, "NODE_OPTIONS", word);
        break;
    case WG_KEY_STARTUP_TASK:
        follow_startup_task(reader, word);
        break;
    case WG_KEY_TOOL:
        wg_reader_tool(reader, word);
        break;
    case WG_KEY_SCRIPT:
        wg_follow_package_script(reader, word);
        break;
    case WG_KEY_INCLUDE:
        wg_reader_file(reader, path, self->format->name);
        break;
    case WG_KEY_DATA:
        /* A glob of instructions would put a folder of ordinary files under review. */
        wg_reader_file(reader, strpbrk(path, "*?") ? "" : path, "data");
        break;
    default:
        wg_reader_file(reader, path, key->meaning == WG_KEY_SOURCED ? "shell" : NULL);
    }
}

static void follow_string(walk *self, const wg_key *key, const char *text) {
    wg_reader *reader = self->reader;
    if (key->meaning == WG_KEY_SHELL) {
        follow_line(self, text);
    } else if (key->meaning == WG_KEY_HOOK) {
        wg_follow_hook_line(reader, text, wg_follow_value_line);
    } else if (key->meaning == WG_KEY_MISE_TASK) {
        follow_mise_task(self, text);
    } else if (!reader->commands) {
        follow_path(self, key, text);
    } else if (key->meaning != WG_KEY_DATA && key->meaning != WG_KEY_TOOL) {
        wg_list_setting(reader, text);
    }
}

/* Follows the text after each of the key's openings, such as {file: or exec(command=, up to the brace or
 * the quote that closes it. */
static void follow_within(walk *self, const wg_key *key, const char *text) {
    for (const char *at = text; *at && wg_reader_spend(self->reader, 4);) {
        const char *rest = wg_after_any(at, key->patterns);
        if (!rest) {
            at++;
            continue;
        }
        rest += strspn(rest, " ");
        bool quoted = *rest && strchr("'\"`", *rest);
        size_t length = strcspn(rest + quoted, quoted ? (char[]){*rest, '\0'} : "{}");
        wg_autofree char *inner = wg_strndup(rest + quoted, length);
        follow_string(self, key, inner);
        at = rest + quoted + length;
    }
}

/* Returns whether what lies within `value` is still to be walked. */
static bool follow_value(walk *self, const wg_key *key, json_object *value) {
    wg_reader *reader = self->reader;
    const char *folded = wg_buf_str(&self->folded);
    switch (key->meaning) {
    case WG_KEY_IGNORED:
        return false;
    case WG_KEY_TASKS:
        wg_follow_tasks(reader, value);
        return false;
    case WG_KEY_PROCESS:
        wg_follow_value_process(reader, value);
        return true;
    case WG_KEY_VARIABLES:
        wg_follow_value_variables(reader, value);
        return true;
    case WG_KEY_SETTING:
        wg_follow_setting(reader, wg_after(folded, "settings.") ?: folded, value);
        return !wg_json_length(value) || !wg_document_string(json_object_array_get_idx(value, 0));
    case WG_KEY_COMMAND:
        wg_follow_value_command(reader, value, NULL, true);
        return !json_object_is_type(value, json_type_array);
    case WG_KEY_LISTED:
        if (reader->commands)
            wg_follow_value_command(reader, value, NULL, true);
        return !json_object_is_type(value, json_type_array);
    default:
        if (wg_document_string(value))
            follow_string(self, key, wg_document_string(value));
        return true;
    }
}

static void push_key(walk *self, const char *name) {
    size_t length = strlen(name), start = self->key.len;
    wg_reader_spend(self->reader, length);
    wg_buf_puts(&self->key, start ? "." : "");
    wg_buf_add(&self->key, name, WG_MIN(length, KEY_END));
    if (length > KEY_END)
        wg_buf_puts(&self->key, name + WG_MAX(length - KEY_END, KEY_END));
    for (size_t i = start; i < self->key.len; i++)
        wg_buf_putc(&self->folded, (char)tolower((unsigned char)self->key.data[i]));
}

static void visit(walk *self, json_object *value) {
    wg_reader *reader = self->reader;
    size_t length = self->key.len;
    if (!wg_reader_spend(reader, 64 + 4 * length))
        return;
    const wg_key *key = self->format->keys;
    while (key->patterns && (key->within || !wg_text_matches(wg_buf_str(&self->folded), key->patterns)))
        key++;
    reader->via = length ? self->key.data : NULL;
    for (const wg_key *each = self->format->keys; each->patterns && wg_document_string(value); each++)
        if (each->within)
            follow_within(self, each, wg_document_string(value));
    if (key->patterns && !follow_value(self, key, value))
        return;
    WG_JSON_EACH(item, value)
        visit(self, item);
    WG_DOCUMENT_EACH(member, value) {
        if (!wg_streq(member.key, "<<"))
            push_key(self, member.key);
        visit(self, member.value);
        wg_buf_resize(&self->key, length);
        wg_buf_resize(&self->folded, length);
    }
}

/* Puts `text` in place of `hole` in each string within `value`, and returns whether one had it. */
static bool fill_template(wg_reader *reader, json_object *value, const char *hole, const char *text) {
    const char *old = wg_document_string(value) ?: "", *at = old;
    if (!wg_reader_spend(reader, 16 + strlen(old)))
        return false;
    wg_auto(wg_buf) filled = {0};
    for (const char *next; (next = strstr(at, hole)) && wg_reader_spend(reader, strlen(text));
         at = next + strlen(hole))
        wg_buf_printf(&filled, "%.*s%s", (int)(next - at), at, text);
    bool found = at != old;
    if (found) {
        wg_buf_puts(&filled, at);
        json_object_set_string(value, wg_buf_str(&filled));
    }
    WG_JSON_EACH(item, value)
        found |= fill_template(reader, item, hole, text);
    WG_DOCUMENT_EACH(member, value)
        found |= fill_template(reader, member.value, hole, text);
    return found;
}

/* A template of lefthook's may be a mere operand. One that this file has no use for is another file's, and is
 * left to be read as a command. */
static void fill_templates(wg_reader *reader, json_object *root) {
    WG_DOCUMENT_EACH(template, wg_json_get(root, "templates")) {
        wg_autofree char *hole = wg_format("{%s}", template.key);
        wg_autofree char *text = wg_strdup(wg_document_string(template.value) ?: "");
        if (*text && fill_template(reader, root, hole, text))
            json_object_set_string(template.value, " ");
    }
}

void wg_follow_keys(wg_reader *reader, const wg_file_format *format, json_object *root) {
    walk self = {.reader = reader, .format = format, .root = root};
    if (!reader->commands && strstr(wg_path_name(reader->from->path ?: ""), "lefthook"))
        fill_templates(reader, root);
    visit(&self, root);
    reader->via = NULL;
    wg_buf_clear(&self.key);
    wg_buf_clear(&self.folded);
    wg_map_clear(&self.tasks);
}
