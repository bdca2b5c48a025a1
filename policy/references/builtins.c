#include "shell.h"
#include "wg/path.h"

/* What a variable that the script has not set is taken to hold. NULL is the folder that it started in. */
static const char *const assumed[][2] = {
    {"@ 1", WG_ARGUMENTS},
    {"PYTHON PYTHON3 PYTHON_BIN", "python"},
    {"NODE NODE_BIN npm_node_execpath", "node"},
    {"SHELL BASH", "sh"},
    {"npm_execpath", "npm"},
    {"SUDO *_OPTS *_OPTIONS *FLAGS", ""},
};

const char *wg_shell_variable(wg_reader *reader, const char *name) {
    if (wg_streq(name, "0"))
        return reader->self;
    if (wg_streq(name, "BASH_SOURCE"))
        return reader->sourced ?: reader->self;
    if (wg_streq(name, "PWD"))
        return reader->cwd;
    if (wg_streq(name, "HOME") && !wg_map_has(&reader->variables, name) && *wg_home() == '/')
        wg_map_put(&reader->variables, name, wg_mark_path(wg_home()));
    const char *value = wg_map_get(&reader->variables, name);
    if (!value && wg_catalogue_names_match("variable.folder", name))
        value = reader->home;
    for (size_t i = 0; !value && i < WG_COUNT(assumed); i++)
        if (wg_text_matches(name, assumed[i][0]))
            value = assumed[i][1];
    return value && wg_reader_spend(reader, strlen(value)) ? value : NULL;
}

void wg_shell_assign(wg_shell *shell, const char *name, const char *value) {
    wg_reader *reader = shell->reader;
    wg_follow_variable(reader, name, value);
    const char *old = wg_map_get(&reader->variables, name);
    bool fork = shell->block_count > 0 && old && *old && !wg_streq(old, value);
    shell->forked |= fork;
    if (!(fork && shell->first_wins) && wg_reader_spend(reader, 128))
        wg_map_put(&reader->variables, name, wg_strdup(value));
}

static const char *first_operand(wg_args args) {
    size_t i = 1;
    while (*wg_arg(args, i) == '-' && wg_arg(args, i)[1])
        i++;
    return wg_arg(args, i);
}

/* "../" for each folder between `top` and the current one. */
static char *way_up(const wg_reader *reader, const char *top) {
    wg_buf way = {0};
    for (const char *at = wg_after(reader->cwd, top) ?: ""; (at = strchr(at, '/')); at++)
        wg_buf_puts(&way, "../");
    return wg_buf_take(&way);
}

static char *git_output(wg_reader *reader, wg_args args) {
    WG_KEEP_CWD(reader);
    if (wg_streq(wg_arg(args, 1), "-C")) {
        wg_reader_chdir(reader, wg_arg(args, 2));
        args = wg_args_from(args, 2);
    }
    size_t at = 2;
    while (wg_text_matches(wg_arg(args, at), "-q --quiet --path-format=*"))
        at++;
    const char *question = wg_arg(args, at);
    bool gitdir = wg_is_one_of(question, "--git-dir --git-common-dir --absolute-git-dir --git-path");
    if (!wg_streq(wg_arg(args, 1), "rev-parse") ||
        !(gitdir || wg_is_one_of(question, "--show-toplevel --show-cdup")))
        return NULL;
    wg_autofree char *top = wg_reader_find_up(reader, ".git");
    if (wg_streq(question, "--show-cdup"))
        return way_up(reader, top);
    wg_autofree char *folder = wg_path_join(top, gitdir ? ".git" : "");
    return wg_path_join(folder, wg_streq(question, "--git-path") ? wg_arg(args, at + 1) : "");
}

/* What a command prints, if that follows from its words. */
static char *output_of(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(args.items[0]), *operand = first_operand(args);
    if (wg_streq(name, "pwd"))
        return wg_strdup(reader->cwd);
    if (wg_is_one_of(name, "npm pnpm yarn") && args.count == 2 && wg_is_one_of(operand, "bin root")) {
        wg_autofree char *project = wg_reader_find_up(reader, "package.json");
        return wg_path_join(project, wg_streq(operand, "bin") ? WG_NODE_MODULES "/.bin" : WG_NODE_MODULES);
    }
    if (wg_streq(name, "dirname"))
        return wg_marked_parent(operand);
    if (wg_streq(name, "basename") && operand == wg_arg(args, args.count - 1))
        return wg_strdup(wg_path_name(operand));
    if (wg_is_one_of(name, "realpath readlink greadlink"))
        return wg_reader_realpath(reader, operand);
    if (wg_streq(name, "expand_path"))
        return wg_reader_absolute(reader, operand);
    if (wg_is_one_of(name, "echo which") || (wg_streq(name, "command") && wg_streq(wg_arg(args, 1), "-v")))
        return wg_strdup(operand);
    return wg_streq(name, "git") ? git_output(reader, args) : NULL;
}

/* The first output that is known stands, as in `$(git rev-parse --show-toplevel || pwd)`. */
static void note_output(wg_shell *shell, wg_args args) {
    if (shell->piped.count || wg_streq(wg_buf_str(shell->output), WG_UNKNOWN))
        wg_buf_resize(shell->output, 0);
    if (shell->output->len)
        return;
    wg_autofree char *output = output_of(shell->reader, args);
    wg_buf_puts(shell->output, output ?: WG_UNKNOWN);
}

static void change_folder(wg_shell *shell, wg_args args) {
    wg_reader *reader = shell->reader;
    wg_strv *stack = &shell->folders;
    const char *operand = first_operand(args);
    if (wg_streq(args.items[0], "pushd"))
        wg_strv_add(stack, reader->cwd);
    wg_autofree char *target =
        wg_strdup(wg_streq(operand, "-") ? wg_shell_variable(reader, "OLDPWD") ?: "" : operand);
    if (wg_streq(args.items[0], "popd") && stack->count > 0) {
        free(target);
        stack->count--;
        target = wg_take(stack->items[stack->count]);
    }
    wg_map_put(&reader->variables, "OLDPWD", wg_strdup(reader->cwd));
    wg_reader_chdir(reader, target);
}

/* The model reads a sourced file by itself. Here it is read again in its caller's shell, since each may
 * use the variables and the `$0` of the other. What it sources in turn is read once, as if it had an include
 * guard: a variable with its path for a name. */
static void source(wg_reader *reader, const char *path) {
    wg_reader_file(reader, path, "shell");
    wg_autofree char *whole = wg_reader_absolute(reader, path), *plain = wg_unmark(whole);
    wg_autofree char *name = wg_path_normalize(plain), *guard = wg_mark_path(name);
    const char *via = reader->via, *caller = reader->sourced;
    wg_autofree char *text =
        caller && wg_map_has(&reader->variables, guard) ? NULL : wg_reader_load(reader, path);
    if (!text)
        return;
    wg_map_put(&reader->variables, guard, NULL);
    bool incomplete = reader->incomplete;
    reader->sourced = whole;
    reader->via = name;
    wg_shell_include(reader, text, NULL);
    reader->sourced = caller;
    reader->via = via;
    reader->incomplete = incomplete || reader->exceeded;
}

/* A function that runs its arguments is a wrapper like `env`. */
static void note_wrapper(wg_shell *shell, wg_args args) {
    if (!wg_streq(wg_arg(args, wg_is_one_of(args.items[0], "exec command eval")), WG_ARGUMENTS))
        return;
    for (size_t i = 0; i < shell->block_count; i++)
        if (shell->blocks[i].function)
            wg_map_put(&shell->reader->wrappers, shell->blocks[i].name, NULL);
}

void wg_shell_run(wg_shell *shell, wg_args args) {
    wg_reader *reader = shell->reader;
    if (wg_is_one_of(wg_arg(args, 0), "builtin command") && *wg_arg(args, 1) != '-')
        args = wg_args_from(args, 1);
    if (args.count == 0 || reader->commands)
        return;
    note_wrapper(shell, args);
    if (wg_is_one_of(args.items[0], "cd pushd popd")) {
        change_folder(shell, args);
    } else if (wg_is_one_of(args.items[0], ". source")) {
        source(reader, first_operand(args));
    } else {
        if (shell->output)
            note_output(shell, args);
        wg_shell_call(reader, args);
        if (!wg_follow_direnv(reader, args))
            wg_follow_command(reader, args);
    }
}
