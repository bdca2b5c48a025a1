/* From the words of one command to what it runs. */
#include "reader.h"
#include "wg/path.h"

/* Finding a word in the tables costs about as much as scanning this many bytes. */
#define WORD_COST 64
/* A subcommand stands among so many words, after the program and its own options. */
#define SUBCOMMAND_WORDS 4

/* The reading of one command's options. */
typedef struct call {
    wg_reader *reader;
    const wg_tool *tool;
    wg_args rest;
    bool finished;  /* an option has said what runs, so the operands do not */
    bool is_script; /* an option has said that the operand is one, whatever its name */
} call;

static const char *shift(call *self) {
    const char *word = wg_arg(self->rest, 0);
    self->rest = wg_args_from(self->rest, 1);
    return word;
}

static bool has_format(const wg_tool *tool, const char *format) {
    return tool->format && wg_streq(tool->format, format);
}

/* `--config auto` and `--config a.b=c` name no file, and `--require dotenv/config` names a package. */
static void follow_loaded(call *self, const char *value) {
    if (has_format(self->tool, "javascript") && !strchr(wg_path_name(value), '.'))
        wg_follow_package(self->reader, ".", value);
    if (strchr(value, '=') || *value == '@' || !strpbrk(value, "./"))
        return;
    if (has_format(self->tool, "javascript") && !strchr(wg_path_name(value), '.')) {
        wg_follow_js_module(self->reader, value);
    } else if (S_ISDIR(wg_reader_mode(self->reader, value))) {
        wg_reader_folder(self->reader, value);
    } else if (wg_text_matches(value, WG_JAVASCRIPT_FILES)) {
        bool has_commands = wg_streq(self->tool->config ?: "", "commands");
        wg_reader_file(self->reader, value, has_commands ? "javascript-commands" : NULL);
    } else {
        wg_reader_file(self->reader, value, self->tool->config);
    }
}

static void follow_text(call *self, const char *text) {
    if (self->tool->kind == WG_TOOL_WRAPPER || has_format(self->tool, "shell"))
        wg_follow_inline(self->reader, text);
    else if (has_format(self->tool, "javascript"))
        wg_follow_javascript(self->reader, self->reader->cwd, text);
    else if (has_format(self->tool, "python"))
        wg_reader_modules(self->reader);
    self->finished = true;
}

/* A package that is a folder is built first. With `--from` or `--spec`, its source is also the program. */
static void follow_local_package(wg_reader *reader, const char *option, const char *value) {
    wg_autofree char *folder = wg_strndup(value, strcspn(value, "["));
    if (*folder != '.' && (!strchr(folder, '/') || strchr(folder, ':')))
        return;
    if (wg_text_matches(folder, "*.whl *.tar.gz *.zip")) {
        wg_reader_file(reader, folder, "data");
        return;
    }
    WG_KEEP_CWD(reader);
    wg_reader_chdir(reader, folder);
    wg_reader_tool(reader, "uv");
    wg_reader_request(reader, "pyproject.toml", WG_MANIFEST_BUILD);
    wg_reader_file(reader, "setup.py", "python");
    bool is_program = wg_is_one_of(option, "--from --spec");
    if (is_program && wg_path_within(reader->home, reader->cwd))
        wg_reader_source(reader, wg_streq(option, "--from") ? "uvx --from" : "pipx run --spec");
    else if (is_program)
        wg_reader_folder(reader, ".");
}

static bool takes_value(const wg_tool *tool, const char *option) {
    return wg_text_matches(option, tool->valued) || wg_text_matches(option, tool->loads) ||
           wg_text_matches(option, tool->runs) || wg_text_matches(option, tool->enters) ||
           wg_catalogue_names_match("option.loads", option) ||
           (has_format(tool, "python") && wg_is_one_of(option, "-m --module")) ||
           (has_format(tool, "javascript") && wg_streq(option, "--run"));
}

/* `value` is what was attached to the option, or NULL. Returns whether the option took a value. */
static bool take_option(call *self, const char *option, const char *value) {
    const wg_tool *tool = self->tool;
    self->finished |= wg_text_matches(option, tool->stops);
    self->is_script |= wg_is_one_of(option, "-s --script --gui-script");
    if (!takes_value(tool, option))
        return false;
    value = value ?: shift(self);
    if ((has_format(tool, "python") || wg_is_one_of("uvx", tool->names ?: "")) &&
        tool->kind == WG_TOOL_WRAPPER && wg_catalogue_names_match("python.package-options", option))
        follow_local_package(self->reader, option, value);
    if (wg_text_matches(option, tool->runs)) {
        follow_text(self, value);
    } else if (wg_text_matches(option, tool->enters)) {
        wg_reader_chdir(self->reader, value);
    } else if (wg_text_matches(option, tool->loads) || wg_catalogue_names_match("option.loads", option)) {
        follow_loaded(self, value);
    } else if (!wg_text_matches(option, tool->valued)) {
        if (has_format(tool, "python"))
            wg_follow_python_module(self->reader, value);
        else
            wg_follow_package_call(self->reader, value,
                                   wg_args_from(self->rest, wg_streq(wg_arg(self->rest, 0), "--")));
        self->finished =
            !has_format(tool, "python") || !wg_catalogue_names_match("python.script-runners", value);
    }
    return true;
}

static void take_word_as_options(call *self) {
    const char *word = shift(self), *equals = strchr(word, '=');
    if (word[1] != '-' && self->tool->clusters) {
        /* A shell takes its command from the next word, wherever the `c` stands. */
        bool attached = !has_format(self->tool, "shell");
        for (size_t i = 1; word[i] && i < 16; i++)
            if (take_option(self, (char[]){*word, word[i], '\0'},
                            attached && word[i + 1] ? word + i + 1 : NULL))
                break;
        return;
    }
    wg_autofree char *option = wg_strndup(word, equals ? (size_t)(equals - word) : strlen(word));
    take_option(self, option, equals ? equals + 1 : NULL);
}

/* Takes the options before the next operand. */
static void take_options(call *self) {
    while (!self->finished) {
        const char *word = wg_arg(self->rest, 0);
        if (strlen(word) < 2 || !(*word == '-' || (*word == '+' && self->tool->clusters)))
            return;
        if (wg_streq(word, "--")) {
            shift(self);
            return;
        }
        take_word_as_options(self);
    }
}

static void take_all_options(call *self) {
    for (take_options(self); self->rest.count > 0; take_options(self))
        shift(self);
}

/* What follows a script or a module is its own, but may still name its configuration. */
static void take_foreign_options(call *self) {
    take_all_options(&(call){self->reader, wg_catalogue_tool(""), self->rest});
}

static void follow_script(call *self) {
    if (has_format(self->tool, "javascript") && wg_streq(wg_arg(self->rest, 0), "watch")) {
        shift(self);
        take_options(self);
    }
    const char *script = shift(self), *format = self->tool->format;
    wg_reader *reader = self->reader;
    mode_t mode = *script ? wg_reader_mode(reader, script) : 0;
    bool folder = S_ISDIR(mode);
    wg_reader_tool(reader, script);
    if (has_format(self->tool, "python") && (!*script || wg_streq(script, "-"))) /* it reads its input */
        wg_reader_modules(reader);
    if (has_format(self->tool, "javascript") && *script &&
        !wg_text_matches(script, WG_JAVASCRIPT_FILES " -")) {
        wg_autofree char *path = wg_reader_absolute(reader, script);
        wg_follow_js_module(reader, path);
    } else if (folder && has_format(self->tool, "python")) {
        wg_autofree char *entry = wg_path_join(script, "__main__.py");
        wg_reader_file(reader, entry, format);
    } else if (folder && self->tool->verbs && !strstr(script, "...")) {
        wg_reader_folder(reader, script);
    } else if (!has_format(self->tool, "script") || strpbrk(script, "./") || mode) {
        /* Any other word is a subcommand, as in `dotnet build`. */
        wg_reader_file(reader, script, format);
    }
}

/* Moves past NAME=VALUE words, and the tool versions of `mise exec node@22 --`. */
static void take_assignments(call *self) {
    for (take_options(self); !self->finished; take_options(self)) {
        const char *word = wg_arg(self->rest, 0), *sign = word + strcspn(word, "=@/");
        if (*sign == '=' && sign > word && (sign[1] == '=' || strchr("<>~!", sign[-1])))
            return; /* `uvx pylint==4.0` */
        if (*sign == '=') {
            wg_autofree char *name = wg_strndup(word, (size_t)(sign - word));
            wg_follow_variable(self->reader, name, sign + 1);
        } else if (*sign != '@' || !wg_streq(self->tool->names ?: "", "mise")) {
            return;
        }
        shift(self);
    }
}

static void follow_wrapped(call *self) {
    self->rest = wg_args_from(self->rest, self->tool->skips);
    take_assignments(self);
    const char *first = wg_arg(self->rest, 0);
    if (!self->finished && wg_is_one_of("npx", self->tool->names ?: "")) {
        wg_follow_manifests(self->reader, ".", WG_MANIFEST_PROGRAM, first);
        if (strchr(first, '/') &&
            S_ISDIR(wg_reader_mode(self->reader, first))) /* a package, run as a whole */
            wg_reader_folder(self->reader, first);
    }
    if (self->finished)
        take_foreign_options(self);
    else if (self->tool->format && (self->is_script || wg_ends_with(first, ".py")))
        follow_script(self);
    else
        wg_follow_command(self->reader, self->rest);
}

static void follow_evaluated(call *self, const char *name) {
    if (wg_is_one_of(name, "eval watch")) {
        wg_autofree char *line = wg_strv_join(&(wg_strv){(char **)self->rest.items, self->rest.count}, " ");
        wg_follow_inline(self->reader, line);
        return;
    }
    for (; self->rest.count > 0; take_options(self)) {
        const char *line = shift(self), *script = wg_text_matches(line, "npm:* pnpm:* yarn:* bun:* node:*")
                                                      ? strchr(line, ':') + 1
                                                      : NULL;
        wg_autofree char *run = script ? wg_format("npm run %s", script) : NULL;
        wg_follow_inline(self->reader, run ?: line);
    }
}

static void follow_find(call *self) {
    const char *start = wg_arg(self->rest, 0);
    while (self->rest.count > 0) {
        if (!wg_is_one_of(shift(self), "-exec -execdir -ok -okdir"))
            continue;
        wg_args command = {self->rest.items, 0};
        while (self->rest.count > 0 && !wg_is_one_of(shift(self), "; +"))
            command.count++;
        size_t runner = wg_catalogue_interpreter_format(wg_arg(command, 0)) != NULL;
        if (wg_streq(wg_arg(command, runner), "{}"))
            wg_reader_folder(self->reader, *start == '-' ? "" : start);
        else
            wg_follow_command(self->reader, command);
    }
}

static void follow_operands(call *self, const char *name) {
    switch (self->tool->kind) {
    case WG_TOOL_INTERPRETER:
        if (!self->finished)
            follow_script(self);
        take_foreign_options(self);
        break;
    case WG_TOOL_WRAPPER:
        follow_wrapped(self);
        break;
    case WG_TOOL_EVAL:
        follow_evaluated(self, name);
        break;
    case WG_TOOL_PARTS:
        wg_reader_folder(self->reader, self->finished ? "" : shift(self));
        break;
    case WG_TOOL_FIND:
        follow_find(self);
        break;
    default:
        take_all_options(self);
    }
}

/* The first operand may be a task, or a subcommand before one. */
static void follow_task(const call *self, const char *name) {
    wg_follow_task(self->reader, name, self->rest);
    wg_autofree char *runner = wg_format("%s,%s", name, wg_arg(self->rest, 0));
    WG_KEEP_CWD(self->reader);
    size_t at = 1;
    for (; strspn(wg_arg(self->rest, at), "-+") > 0;
         at += 1 + takes_value(self->tool, wg_arg(self->rest, at)))
        if (wg_text_matches(wg_arg(self->rest, at), self->tool->enters))
            wg_reader_chdir(self->reader, wg_arg(self->rest, at + 1));
    wg_follow_task(self->reader, runner, wg_args_from(self->rest, at));
}

static void follow_arguments(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(args.items[0]);
    call self = {reader, wg_catalogue_tool(name), wg_args_from(args, 1)};
    if (self.tool->kind == WG_TOOL_MAKE)
        wg_follow_make(reader, args);
    if (self.tool->kind == WG_TOOL_INERT || self.tool->kind == WG_TOOL_MAKE)
        return;
    take_options(&self);
    follow_task(&self, name);
    if (wg_catalogue_names_match("python.builders", name))
        wg_follow_python_build(reader);
    if (self.tool->verbs && !wg_text_matches(shift(&self), self.tool->verbs)) {
        take_foreign_options(&self);
        return;
    }
    if (self.tool->verbs)
        take_options(&self);
    if (wg_catalogue_names_match("python.builders", name)) /* those options may have named another folder */
        wg_follow_python_build(reader);
    follow_operands(&self, name);
}

static void report_if_it_runs_source(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(args.items[0]);
    if (wg_catalogue_names_match("source.runners", name)) {
        wg_reader_source(reader, name);
        return;
    }
    for (size_t i = 1; i < WG_MIN(args.count, SUBCOMMAND_WORDS); i++) {
        wg_autofree char *pair = wg_format("%s:%s", name, args.items[i]);
        if (wg_catalogue_names_match("source.subcommands", pair)) {
            wg_autofree char *command = wg_strv_join(&(wg_strv){(char **)args.items, i + 1}, " ");
            wg_reader_source(reader, command);
            return;
        }
    }
}

/* The folder starts from the nearest package.json. */
static void follow_patcher(wg_reader *reader, wg_args args) {
    const char *folder = "patches";
    for (size_t i = 1; i < args.count; i++)
        folder = wg_streq(args.items[i - 1], "--patch-dir") ? args.items[i]
                                                            : wg_after(args.items[i], "--patch-dir=") ?: folder;
    wg_autofree char *project = wg_reader_find_up(reader, "package.json"),
                     *path = wg_path_join(project, folder);
    wg_reader_folder(reader, path);
}

static void follow_name(wg_reader *reader, wg_args args) {
    const char *name = args.items[0];
    wg_follow_program(reader, name);
    wg_follow_hook_installer(reader, args);
    if (wg_catalogue_tool(name)->kind == WG_TOOL_INERT)
        return;
    if (reader->runs_installed)
        wg_follow_lookup(reader, name);
    if (wg_catalogue_names_match("packages.runners", wg_path_name(name)))
        wg_follow_installed(reader);
    wg_follow_installed_program(reader, name);
    if (wg_catalogue_names_match("packages.patchers", wg_path_name(name)))
        follow_patcher(reader, args);
    if (wg_catalogue_names_match("packages.settings", wg_path_name(name)))
        wg_follow_manifests(reader, ".", WG_MANIFEST_SETTINGS, wg_path_name(name));
    report_if_it_runs_source(reader, args);
}

/* Follows the command as `shorthand`, which is "WORD,WORD=WORD,WORD", if it starts with the first of those.
 */
static bool follow_shorthand(wg_reader *reader, wg_args args, const char *shorthand) {
    wg_autofree char *right = wg_strndup(shorthand, strcspn(shorthand, " "));
    wg_auto(wg_strv) written = {0}, meant = {0};
    const char *meaning = strchrnul(right, '=');
    wg_autofree char *left = wg_strndup(right, (size_t)(meaning - right));
    wg_strv_split(&written, left, ",");
    wg_strv_split(&meant, meaning, "=,");
    size_t at = 1;
    for (size_t i = 1; i < written.count; i++) {
        while (*wg_arg(args, at) == '-')
            at++;
        if (!wg_streq(wg_arg(args, at++), written.items[i]))
            return false;
    }
    for (; at < args.count; at++)
        wg_strv_add(&meant, args.items[at]);
    wg_follow_command(reader, wg_args_of(&meant));
    return true;
}

static bool follow_shorthands(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(args.items[0]), *at = wg_catalogue_names("command.shorthands");
    size_t length = strcspn(name, "@");
    bool found = false;
    for (; length > 0 && *(at += strspn(at, " ")); at = strchrnul(at, ' '))
        if (strncmp(at, name, length) == 0 && (at[length] == ',' || at[length] == '='))
            found |= follow_shorthand(reader, args, at);
    return found;
}

void wg_follow_command(wg_reader *reader, wg_args args) {
    if (args.count == 0 || !wg_reader_spend(reader, WORD_COST * (args.count + 4)) ||
        !wg_reader_descend(reader))
        return;
    WG_KEEP_CWD(reader);
    char *aliases = reader->aliases ? wg_strdup(reader->aliases) : NULL;
    wg_follow_runtime(reader, args);
    follow_name(reader, args);
    bool is_shorthand = follow_shorthands(reader, args);
    if (!is_shorthand)
        wg_reader_tool(reader, args.items[0]);
    if (wg_map_has(&reader->wrappers, args.items[0]))
        wg_follow_command(reader, wg_args_from(args, 1));
    else if (!is_shorthand && !wg_follow_package_manager(reader, args))
        follow_arguments(reader, args);
    free(reader->aliases);
    reader->aliases = aliases;
    reader->nesting--;
}

void wg_follow_program(wg_reader *reader, const char *path) {
    if (strchr(path, '/') && *path != '@')
        wg_reader_file(reader, path, "program");
}

void wg_follow_variable(wg_reader *reader, const char *name, const char *value) {
    wg_auto(wg_strv) parts = {0};
    if (wg_streq(name, "PATH")) {
        wg_strv_split(&parts, value, ":");
        WG_STRV_EACH(folder, &parts)
            if (!strchr(folder, *WG_UNKNOWN))
                wg_reader_folder(reader, folder);
    } else if (wg_streq(name, "PYTHONPATH")) {
        wg_strv_split(&parts, value, ":");
        WG_STRV_EACH(folder, &parts) {
            WG_KEEP_CWD(reader);
            wg_reader_chdir(reader, folder);
            if (!strchr(folder, *WG_UNKNOWN))
                wg_follow_python_import(reader, "sitecustomize");
        }
    } else if (wg_catalogue_names_match("variable.program", name)) {
        wg_follow_program(reader, value);
    } else if (wg_catalogue_names_match("variable.command", name)) {
        wg_follow_inline(reader, value);
    } else if (wg_streq(name, "NODE_OPTIONS")) {
        wg_strv_add(&parts, "node");
        wg_strv_split(&parts, value, " \t\"");
        wg_follow_command(reader, wg_args_of(&parts));
    }
}
