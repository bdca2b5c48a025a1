/* npm, Yarn, pnpm and Bun: from a command to the scripts of a package.json. */
#include "reader.h"
#include "wg/path.h"

static void report_script(wg_reader *reader, const char *folder, const char *script, const char *request) {
    if (request)
        wg_reader_script(reader, folder, request);
    static const char *const stages[] = {"", "pre", "post"};
    for (size_t i = 0; i < WG_COUNT(stages); i++) {
        wg_autofree char *name = wg_format("%s%s", stages[i], script);
        wg_reader_script(reader, folder, name);
    }
}

/* Adds a marked word as shell that stands for it in any folder. */
static void add_quoted(wg_reader *reader, wg_buf *line, const char *word) {
    bool is_rooted = *word == *WG_ROOT && reader->from->tree;
    wg_autofree char *root = wg_mark_path(is_rooted ? reader->from->tree->place->root : "/");
    wg_autofree char *whole = wg_format("%s%s", is_rooted ? root : "", word + is_rooted);
    wg_autofree char *plain = wg_unmark(whole);
    wg_buf_puts(line, " '");
    for (const char *at = plain; *at; at++)
        if ((unsigned char)*at < ' ')
            wg_buf_puts(line, "'\"$_\"'");
        else
            wg_buf_puts(line, *at == '\'' ? "'\\''" : (char[]){*at, '\0'});
    wg_buf_putc(line, '\'');
}

bool wg_quote_arguments(wg_reader *reader, wg_args arguments, wg_buf *line) {
    bool is_known = false;
    for (size_t i = 0; i < arguments.count; i++) {
        add_quoted(reader, line, arguments.items[i]);
        is_known |= *arguments.items[i] != *WG_UNKNOWN;
    }
    return is_known && wg_reader_spend(reader, line->len);
}

const char *wg_arguments_once(const wg_reader *reader, const char *line) {
    const char *own = wg_after(strchrnul(reader->from->script ?: "", '\n'), "\n");
    const char *at = own && *own ? strstr(line, own) : NULL;
    bool repeats = at && memmem(own, strlen(own), line, (size_t)(at - line)) && strstr(own, at + strlen(own));
    return repeats ? own : line;
}

/* The marked request for a call with arguments, or NULL if they can name nothing. */
static char *arguments_request(wg_reader *reader, const char *name, wg_args arguments) {
    wg_auto(wg_buf) line = {0};
    if (!wg_quote_arguments(reader, arguments, &line))
        return NULL;
    wg_autofree char *marked = wg_mark_text(wg_arguments_once(reader, wg_buf_str(&line)));
    return wg_format(WG_WITH_ARGUMENTS "%s\n%s", name, marked);
}

void wg_follow_package_script(wg_reader *reader, const char *script) {
    wg_follow_package_call(reader, script, (wg_args){0});
}

/* The nearest package.json counts, and so would one that appeared in the current folder. */
void wg_follow_package_call(wg_reader *reader, const char *script, wg_args arguments) {
    if (!*script || strlen(script) > NAME_MAX)
        return;
    wg_autofree char *name = wg_marked_pattern(script, strlen(script));
    wg_autofree char *request = arguments_request(reader, name, arguments);
    report_script(reader, ".", name, request);
    wg_follow_installed(reader); /* a script has node_modules/.bin first on its PATH */
    WG_KEEP_CWD(reader);
    while (strchr(reader->cwd, '*')) { /* only some of the folders that a glob matches may have their own */
        wg_reader_chdir(reader, "..");
        if (strchr(reader->cwd, '*'))
            report_script(reader, ".", name, request);
        if (!wg_reader_spend(reader, 64))
            return;
    }
    wg_autofree char *nearest = wg_reader_find_up(reader, "package.json");
    report_script(reader, nearest, name, request);
}

/* npm's -w takes a package's name, its folder, or a folder that holds packages. */
static bool is_package(wg_reader *reader, const char *folder) {
    wg_autofree char *manifest = wg_path_join(folder, "package.json");
    return S_ISDIR(wg_reader_mode(reader, folder)) && wg_reader_mode(reader, manifest);
}

/* Collects the operands, and enters the folder that the options name. Returns whether they send the command
 * to packages of the workspace that are not known by their folder. */
static bool read_options(wg_reader *reader, wg_args args, const char *manager, wg_strv *operands) {
    bool spreads = false, npm = wg_is_one_of(manager, "npm npx");
    for (size_t i = 1; i < args.count && !wg_streq(args.items[i], "--"); i++) {
        const char *word = args.items[i], *equals = strchr(word, '=');
        wg_autofree char *option = wg_strndup(word, strcspn(word, "="));
        bool picks = npm && wg_is_one_of(option, "-w --workspace");
        spreads |= wg_catalogue_names_match("package-manager.workspace-options", word);
        if (picks && !is_package(reader, equals ? equals + 1 : wg_arg(args, i + 1))) {
            spreads = true;
            i += !equals;
            continue;
        }
        if (wg_streq(manager, "pnpm") && wg_is_one_of(word, "-w --workspace-root")) {
            wg_autofree char *top = wg_reader_find_up(reader, "pnpm-workspace.yaml");
            wg_reader_chdir(reader, top);
        }
        if (picks || wg_catalogue_names_match("package-manager.folder-options", option))
            wg_reader_chdir(reader, equals ? equals + 1 : wg_arg(args, ++i));
        else if (wg_catalogue_names_match("package-manager.valued-options", word))
            i++;
        else if (*word != '-')
            wg_strv_add(operands, word);
        /* Only npm reads options that come after the command. */
        if (operands->count > 0 &&
            !(wg_streq(manager, "npm") && !wg_is_one_of(operands->items[0], "exec x")) &&
            !(operands->count == 1 && wg_is_one_of(operands->items[0], npm ? "exec x" : "run")))
            break;
    }
    return spreads;
}

/* The words from the first `word` on. */
static wg_args starting_at(wg_args args, const char *word) {
    size_t i = 1;
    while (i < args.count && !wg_streq(args.items[i], word))
        i++;
    return wg_args_from(args, i);
}

static void follow_as(wg_reader *reader, const char *program, wg_args rest) {
    wg_auto(wg_strv) words = {0};
    wg_strv_add(&words, program);
    for (size_t i = 0; i < rest.count; i++)
        wg_strv_add(&words, rest.items[i]);
    wg_follow_command(reader, wg_args_of(&words));
}

static void load_document(wg_reader *reader, const char *folder, const char *name, wg_document *out) {
    wg_autofree char *path = wg_path_join(folder, name);
    wg_reader_document(reader, path, wg_document_syntax_of(name), out);
}

/* Where there is no such script, Bun takes a source file of that name before an installed program. */
static void follow_bun_sources(wg_reader *reader, const char *name) {
    static const char *const stems[] = {"", "/index"};
    wg_autofree char *nearest = wg_reader_find_up(reader, "package.json");
    wg_auto(wg_document) package = {0};
    load_document(reader, nearest, "package.json", &package);
    if (!*name || strpbrk(name, "*?" WG_UNKNOWN) || *wg_json_str(wg_json_get(package.root, "scripts"), name))
        return;
    wg_auto(wg_strv) patterns = {0};
    wg_strv_split(&patterns, WG_JAVASCRIPT_FILES, " ");
    for (size_t i = 0; i < WG_COUNT(stems); i++)
        WG_STRV_EACH(pattern, &patterns) {
            wg_autofree char *path = wg_format("%s%s%s", name, stems[i], pattern + strlen("*"));
            wg_reader_file(reader, path, "javascript");
        }
}

/* `pnpm run /^lint:/` runs each script that the expression matches. Only its plain start is taken. */
static void follow_matching_scripts(wg_reader *reader, const char *expression) {
    bool is_anchored = expression[1] == '^';
    const char *start = expression + 1 + is_anchored;
    size_t length = strchr(start, '|') ? 0 : strspn(start, WG_IDENTIFIER ":-");
    length -= length > 0 && strchr("?*{", start[length]);
    wg_autofree char *pattern = wg_format("%s%.*s*", is_anchored || !length ? "" : "*", (int)length, start);
    wg_follow_package_script(reader, pattern);
}

/* `rest` starts at the script's name. npm keeps the options before a `--` for itself. */
static void follow_call(wg_reader *reader, const char *manager, const char *script, wg_args rest) {
    wg_auto(wg_strv) words = {0};
    bool has_ended = false;
    for (size_t i = 1; i < rest.count; i++) {
        const char *word = rest.items[i];
        if (!has_ended && wg_streq(word, "--"))
            has_ended = true;
        else if (has_ended || !wg_streq(manager, "npm") || *word != '-')
            wg_strv_add(&words, word);
        else
            i += wg_is_one_of(word, "-w --workspace") ||
                 wg_catalogue_names_match("package-manager.folder-options", word) ||
                 wg_catalogue_names_match("package-manager.valued-options", word);
    }
    wg_follow_package_call(reader, script, wg_args_of(&words));
}

static void follow_run(wg_reader *reader, const char *manager, const char *script, wg_args args) {
    wg_args rest = starting_at(args, script);
    if (wg_streq(manager, "bun") && strpbrk(script, "./")) {
        follow_as(reader, "node", rest);
        return;
    }
    if (wg_streq(manager, "pnpm") && wg_text_matches(script, "/*/")) {
        follow_matching_scripts(reader, script);
        return;
    }
    follow_call(reader, manager, script, rest);
    if (wg_streq(manager, "bun") && !wg_is_one_of(wg_arg(args, 1), "test build")) /* its own commands */
        follow_bun_sources(reader, script);
    /* Where there is no such script, all but npm run the installed program of that name. */
    if (wg_streq(manager, "npm"))
        follow_as(reader, "", rest);
    else
        wg_follow_command(reader, rest);
}

static void follow_verb(wg_reader *reader, const char *manager, wg_args args, wg_args words) {
    bool npm = wg_streq(manager, "npm");
    const char *verb = wg_arg(words, 0);
    if (wg_streq(manager, "npx")) {
        follow_as(reader, "npx", starting_at(args, verb));
    } else if (wg_is_one_of(verb, "run run-script rum urn")) {
        follow_run(reader, manager, wg_arg(words, 1), args);
    } else if (wg_is_one_of(verb, "exec x dlx")) {
        follow_as(reader, "npx", wg_args_from(starting_at(args, verb), 1));
    } else if (wg_is_one_of(verb, "install i ci") || (args.count == 1 && wg_streq(manager, "yarn"))) {
        wg_follow_package_script(reader, "install");
        wg_follow_package_script(reader, "prepare");
    } else if (wg_is_one_of(verb, "t tst")) {
        follow_call(reader, manager, "test", starting_at(args, verb));
    } else if (npm ? wg_is_one_of(verb, "test start stop restart")
                   : !wg_catalogue_names_match("package-manager.verbs", verb)) {
        follow_run(reader, manager, verb, args);
    }
}

/* Up to this depth, each depth below a `**` has a pattern of its own, from which `..` leads up exactly. */
#define GLOBSTAR_DEPTH 3

static void add_workspace(const char *top, char *glob, wg_strv *folders) {
    /* A star covers all that braces, brackets or parentheses pick within a name. */
    for (char *at = glob; *(at += strcspn(at, "{[("));) {
        char *start = at - (*at == '(' && at > glob && strchr("@+!", at[-1]));
        const char *end = at + strcspn(at, "}])");
        end += *end != '\0';
        *start = '?';
        memmove(start + 1, end, strlen(end) + 1);
        at = start + 1;
    }
    const char *star = strstr(glob, "**");
    if (!star || (star > glob && star[-1] != '/') || !strchr("/", star[2])) {
        wg_strv_consume(folders, wg_path_join(top, glob));
        return;
    }
    wg_auto(wg_buf) start = {0};
    wg_buf_printf(&start, "%s/%.*s", top, (int)(star - glob), glob);
    for (int depth = 0; depth <= GLOBSTAR_DEPTH; depth++) {
        wg_strv_consume(folders, wg_format("%s%s", wg_buf_str(&start), star + strlen("**")));
        wg_buf_puts(&start, depth + 1 < GLOBSTAR_DEPTH ? WG_ANY_PROJECT "/" : WG_ANY_PROJECTS "/");
    }
}

/* Adds the folders that the file `name` in `top` lists under `key`, as marked globs. */
static void add_workspaces(wg_reader *reader, const char *top, const char *name, const char *key,
                           wg_strv *folders) {
    wg_auto(wg_document) document = {0};
    load_document(reader, top, name, &document);
    json_object *list = wg_json_get(document.root, key);
    list = wg_json_get(list, "packages") ?: list;
    WG_JSON_EACH(item, list) {
        wg_autofree char *glob = wg_mark_text(wg_document_string(item) ?: "!");
        if (*glob != '!')
            add_workspace(top, glob, folders);
    }
}

/* Packages can be picked by names that the agent may change, so all of them count. */
static void follow_in_workspaces(wg_reader *reader, const char *manager, wg_args args, wg_args words) {
    wg_auto(wg_strv) folders = {0};
    wg_autofree char *top = wg_strdup(reader->cwd);
    while (*top == *WG_ROOT && wg_reader_spend(reader, 0)) {
        add_workspaces(reader, top, "package.json", "workspaces", &folders);
        add_workspaces(reader, top, "pnpm-workspace.yaml", "packages", &folders);
        if (folders.count > 0 || !strchr(top, '/'))
            break;
        *strrchr(top, '/') = '\0';
    }
    if (folders.count == 0 && wg_streq(manager, "pnpm")) /* it then takes each package that it finds */
        add_workspace(reader->cwd, (char[]){"**"}, &folders);
    WG_STRV_EACH(folder, &folders) {
        WG_KEEP_CWD(reader);
        wg_reader_chdir(reader, folder);
        follow_verb(reader, manager, args, words);
    }
}

/* How many words come before the command in `yarn workspace NAME` or `yarn workspaces [foreach]`. */
static size_t yarn_prefix(wg_args args) {
    bool has_two = wg_streq(wg_arg(args, 0), "workspace") || wg_streq(wg_arg(args, 1), "foreach");
    return has_two ? 2 : wg_streq(wg_arg(args, 1), "run");
}

static void follow_manager(wg_reader *reader, const char *manager, wg_args args) {
    wg_auto(wg_strv) words = {0};
    bool spreads = read_options(reader, args, manager, &words);
    if (wg_streq(manager, "bun")) { /* it takes Node's options, before `run` or after it */
        wg_args rest = wg_args_from(args, wg_streq(wg_arg(args, 1), "run") ? 2 : 1);
        if (*wg_arg(rest, 0) == '-')
            follow_as(reader, "node", rest);
    }
    if (wg_streq(manager, "yarn")) {
        wg_follow_yarn_files(reader);
        const char *verb = wg_arg(wg_args_of(&words), 0);
        wg_args rest = starting_at(args, verb);
        if (wg_is_one_of(verb, "workspace workspaces") && yarn_prefix(rest)) {
            spreads = true;
            args = wg_args_from(rest, yarn_prefix(rest) - 1);
            wg_strv_clear(&words);
            read_options(reader, args, manager, &words);
        }
    }
    follow_verb(reader, manager, args, wg_args_of(&words));
    if (spreads)
        follow_in_workspaces(reader, manager, args, wg_args_of(&words));
}

/* npx takes npm's options before its command. */
static bool has_folder_option(wg_args args) {
    size_t i = 1;
    while (wg_is_one_of(wg_arg(args, i), "--no --no-install -y --yes"))
        i++;
    return wg_text_matches(wg_arg(args, i), "-w -w=* -ws --workspace* --prefix*");
}

bool wg_follow_package_manager(wg_reader *reader, wg_args args) {
    const char *program = wg_path_name(args.items[0]);
    wg_autofree char *name = wg_strndup(program, strcspn(program, "@"));
    if (wg_is_one_of(name, "npm yarn pnpm bun")) {
        follow_manager(reader, name, args);
        return true;
    }
    if (wg_streq(name, "npx") && has_folder_option(args)) {
        WG_KEEP_CWD(reader);
        follow_manager(reader, name, args);
    }
    if (!wg_is_one_of(name, "npm-run-all npm-run-all2 run-s run-p"))
        return false;
    for (size_t i = 1; i < args.count; i++) {
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, args.items[i], " ");
        if (words.count > 0 && *words.items[0] != '-')
            follow_call(reader, "npm", words.items[0], wg_args_of(&words));
    }
    return true;
}
