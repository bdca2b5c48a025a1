/* The formats that are read line by line. */
#include "reader.h"
#include "wg/io.h"
#include "wg/path.h"

typedef void line_fn(wg_reader *reader, const char *line, bool *state);

static void each_line(wg_reader *reader, const char *text, const char *breaks, line_fn *visit) {
    bool state = false;
    for (size_t length; *(text += strspn(text, breaks)); text += length) {
        length = strcspn(text, breaks);
        wg_autofree char *line = wg_strndup(text, length);
        visit(reader, line, &state);
    }
}

static void list_line(wg_reader *reader, const char *line, bool *state) {
    (void)state;
    wg_reader_list(reader, line, strlen(line));
}

void wg_list_lines(wg_reader *reader, const char *text) {
    if (reader->commands)
        each_line(reader, text, "\n", list_line);
}

static void follow_optional_modules(wg_reader *reader, const char *folder) {
    wg_autofree char *inside = wg_reader_pattern(reader, folder);
    wg_auto(wg_strv) names = {0};
    if (inside && *inside != '/')
        wg_strv_split(&names, wg_catalogue_names("python.optional"), " ");
    WG_STRV_EACH(name, &names) {
        wg_autofree char *package = wg_path_join(folder, name), *module = wg_format("%s.*", package);
        wg_reader_matches(reader, module, "python");
        wg_reader_folder(reader, package);
    }
}

/* Python runs the lines that start with `import`. The others are folders of source, which it searches last.
 */
static void read_pth_line(wg_reader *reader, const char *line, bool *state) {
    if (wg_after(line, "import ") || wg_after(line, "import\t"))
        list_line(reader, line, state);
    else if (*line != '#' && wg_reader_spend(reader, 64))
        follow_optional_modules(reader, line);
}

void wg_follow_pth(wg_reader *reader, const char *text) {
    each_line(reader, text, "\n\r\f\v\x1c\x1d\x1e", read_pth_line);
}

/* The startup files of editors, debuggers and interpreters. Each line is a command, and one that starts with
 * a loading word names a file. */
static void read_startup_line(wg_reader *reader, const char *line, bool *state) {
    static const char *const loaders[] = {
        "source",         "so",
        "luafile",        "dofile",
        "load",           "require_relative",
        "import_file",    ":script",
        "command source", "command script import",
        "import",         "try-import",
        "source-file",    "source-file -q",
        "run-shell",      "(load",
        "(load-file",     "\\i",
        "\\include",      ".read",
    };
    list_line(reader, line, state);
    line += strspn(line, " \t");
    for (size_t i = 0; i < WG_COUNT(loaders); i++) {
        const char *rest = wg_after(line, loaders[i]);
        if (!rest || !*rest || !strchr(" (", *rest))
            continue;
        rest += strspn(rest, " (\"'");
        rest = wg_after(rest, "%workspace%/") ?: rest;
        const char *in_home = wg_after(rest, "~/") ?: wg_after(rest, "$HOME/");
        rest = in_home ?: rest;
        wg_autofree char *home = in_home ? wg_mark_path(wg_home()) : wg_strdup("");
        wg_autofree char *word = wg_strndup(rest, strcspn(rest, " )\"'")), *path = wg_path_join(home, word);
        const char *format = wg_ends_with(path, ".py") ? "python" : "startup";
        if (!strpbrk(path, "./") || strpbrk(path, "~$%<"))
            continue;
        wg_reader_file(reader, path, wg_streq(loaders[i], "run-shell") ? "program" : format);
        wg_autofree char *lisp = wg_format("%s.el", path); /* which Emacs tries first */
        if (wg_streq(loaders[i], "(load") && !wg_ends_with(path, ".el"))
            wg_reader_file(reader, lisp, format);
    }
}

void wg_follow_startup(wg_reader *reader, const char *text) {
    each_line(reader, text, "\n", read_startup_line);
}

/* `@path` at the start of a word, outside code spans and fenced blocks. */
static void read_instruction_line(wg_reader *reader, const char *line, bool *fenced) {
    line += strspn(line, " \t");
    *fenced ^= wg_after(line, "```") || wg_after(line, "~~~");
    bool code = false;
    for (const char *at = line; *at && !*fenced; at++) {
        code ^= *at == '`';
        if (code || *at != '@' || (at > line && at[-1] != ' ' && at[-1] != '\t'))
            continue;
        size_t length = strcspn(at + 1, " \t`");
        while (length > 0 && strchr(".,;:!?)", at[length]))
            length--;
        wg_autofree char *path = wg_strndup(at + 1, length);
        if (*path != '~' && !strpbrk(path, "*?"))
            wg_reader_file(reader, path, "instructions");
    }
}

void wg_follow_instructions(wg_reader *reader, const char *text) {
    if (!wg_reader_is_strict(reader) || !reader->self)
        return;
    wg_autofree char *folder = wg_marked_parent(reader->self);
    wg_reader_chdir(reader, folder);
    each_line(reader, text, "\n", read_instruction_line);
}
