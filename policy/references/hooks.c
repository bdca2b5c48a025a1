/* Hooks that are not git's yet: those that a command installs, and those that a manager's settings hold. */
#include "reader.h"
#include "wg/path.h"

static void enter_repository(wg_reader *reader) {
    wg_autofree char *top = wg_reader_find_up(reader, ".git");
    wg_reader_chdir(reader, top);
}

static void report_hook(wg_reader *reader, const char *path) {
    wg_autofree char *whole = wg_reader_absolute(reader, path);
    WG_KEEP_CWD(reader);
    enter_repository(reader);
    wg_reader_file(reader, whole, "program");
}

/* The folder may hold other scripts too, which git never runs. */
static void report_hooks_in(wg_reader *reader, const char *folder) {
    wg_auto(wg_strv) names = {0};
    wg_strv_split(&names, wg_catalogue_format("hook")->paths, " ");
    WG_STRV_EACH(name, &names) {
        wg_autofree char *hook = wg_path_join(folder, name);
        report_hook(reader, hook);
    }
}

/* `husky [install] FOLDER` points core.hooksPath at FOLDER, or at a `_` in it that hands over to it. */
static void follow_husky(wg_reader *reader, wg_args args) {
    const char *folder = wg_arg(args, wg_streq(wg_arg(args, 1), "install") ? 2 : 1);
    if (!*folder || *folder == '-' || wg_is_one_of(folder, "init add set uninstall") ||
        wg_streq(wg_path_name(folder), ".husky")) /* which is guarded by its name */
        return;
    wg_autofree char *launchers = wg_path_join(folder, "_");
    report_hooks_in(reader, folder);
    wg_reader_folder(reader, launchers);
}

static void follow_git_config(wg_reader *reader, wg_args args) {
    bool is_config = false;
    for (size_t i = 1; i + 1 < args.count; i++) {
        is_config |= wg_streq(args.items[i], "config");
        if (is_config && strcasecmp(args.items[i], "core.hooksPath") == 0) {
            enter_repository(reader);
            report_hooks_in(reader, args.items[i + 1]);
        }
    }
}

/* `cp`, `ln` and their like, where the last operand is .git/hooks or a file in it. */
static void follow_copy(wg_reader *reader, wg_args args) {
    wg_autofree char *whole = wg_reader_absolute(reader, args.items[args.count - 1]);
    wg_autofree char *folder = wg_path_normalize(whole);
    if (!wg_ends_with(folder, "/.git/hooks"))
        wg_path_go_up(folder);
    if (!wg_ends_with(folder, "/.git/hooks"))
        return;
    bool is_symlink = false;
    for (size_t i = 1; i + 1 < args.count; i++) {
        const char *word = args.items[i];
        if (*word == '-') {
            is_symlink |=
                wg_streq(wg_path_name(args.items[0]), "ln") && strchr(word, 's') && !strchr(word, 'r');
            continue;
        }
        /* A symlink's text starts from the folder that it lies in. */
        wg_autofree char *source = wg_path_join(is_symlink && *word == '.' ? folder : "", word);
        if (S_ISDIR(wg_reader_mode(reader, source)))
            report_hooks_in(reader, source);
        else
            report_hook(reader, source);
    }
}

void wg_follow_hook_installer(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(args.items[0]);
    WG_KEEP_CWD(reader);
    if (wg_text_matches(name, "husky husky@*"))
        follow_husky(reader, args);
    else if (wg_streq(name, "git"))
        follow_git_config(reader, args);
    else if (wg_catalogue_names_match("hooks.copiers", name))
        follow_copy(reader, args);
}

/* lint-staged runs the line beside its settings if there are several of them, with the node_modules there
 * first on PATH. With only one, and under simple-git-hooks, it runs where the hook does. */
void wg_follow_hook_line(wg_reader *reader, const char *line, void (*follow)(wg_reader *, const char *)) {
    WG_KEEP_CWD(reader);
    wg_autofree char *top = wg_reader_find_up(reader, ".git");
    if (!reader->commands && !wg_streq(top, reader->cwd)) {
        bool runs_installed = reader->runs_installed;
        wg_follow_script_path(reader);
        follow(reader, line);
        reader->runs_installed = runs_installed;
        wg_reader_chdir(reader, top);
    }
    follow(reader, line);
}
