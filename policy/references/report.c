/* What a reading yields: references for the model, or commands for the reviewer. */
#include "reader.h"
#include "wg/path.h"
#include "wg/text.h"

static bool is_new(wg_reader *reader, const char *key, size_t limit) {
    if (wg_map_has(&reader->seen, key))
        return false;
    if (reader->seen.count >= limit) {
        wg_reader_exceed(reader);
        return false;
    }
    wg_map_put(&reader->seen, key, NULL);
    return true;
}

/* The workspace and the folders around it are never a reference, nor is the system's own software. */
static bool is_worth_reporting(const wg_reader *reader, const char *target) {
    const wg_referrer *from = reader->from;
    const char *root = from->tree ? from->tree->place->root : "/";
    wg_autofree char *whole = *target == '/' ? wg_strdup(target) : wg_path_join(root, target);
    wg_autofree char *normal = wg_path_normalize(whole);
    if (wg_path_within(root, normal))
        return false;
    return wg_path_within(normal, root) || !from->policy || !wg_policy_is_system_path(from->policy, normal);
}

static void report(wg_reader *reader, wg_reference reference, const char *path) {
    if (reader->commands || !*path || *path == '{' || !wg_reader_spend(reader, 0) || strstr(path, "://"))
        return;
    wg_autofree char *target = wg_reader_pattern(reader, path);
    if (!target || !is_worth_reporting(reader, target))
        return;
    wg_autofree char *cwd = wg_unmark(reader->cwd);
    reference.target = target;
    /* What starts outside the workspace, as a shell's startup file does, stays there. */
    reference.cwd = wg_path_is_tree_path(cwd) || (*cwd == '/' && *reader->home == '/') ? cwd : "";
    reference.via = reader->via;
    reference.runtime = (wg_runtime){reader->runs_installed, reader->aliases};
    wg_autofree char *key =
        wg_format("%d\n%s\n%s\n%s\n%s\n%d%s", reference.kind, target, reference.cwd, reference.format ?: "",
                  reference.script ?: "", reader->runs_installed, reader->aliases ?: "-");
    if (!is_new(reader, key, WG_REFERENCE_COUNT))
        return;
    /* A folder where a file was expected cannot be run, and may be all of the source. */
    if (reference.kind != WG_REFERENCE_FILE || strchr(target, '*') || !S_ISDIR(wg_reader_mode(reader, path)))
        reader->from->found(reader->from->data, &reference);
}

static void report_folder(wg_reader *reader, const char *path) {
    if (!*path || !wg_reader_spend(reader, 0))
        return;
    wg_autofree char *whole = wg_reader_absolute(reader, path), *normal = wg_path_normalize(whole);
    /* In a nested project, the folder that things run in is to them what the workspace is to us. */
    if (!wg_path_within(reader->home, normal))
        report(reader, (wg_reference){.kind = WG_REFERENCE_FOLDER}, whole);
}

void wg_reader_folder(wg_reader *reader, const char *path) {
    if (!strchr(wg_path_name(path), *WG_UNKNOWN))
        report_folder(reader, path);
}

/* `hooks.d/NAME` makes all of hooks.d a reference, but `./check-NAME` must not do that to the workspace. */
static void report_vague_name(wg_reader *reader, const char *path, const char *format) {
    wg_autofree char *whole = wg_reader_absolute(reader, path), *parent = wg_path_parent(whole);
    wg_autofree char *folder = wg_path_normalize(parent);
    const char *name = wg_path_name(whole);
    if (!wg_path_within(reader->home, folder))
        report_folder(reader, parent);
    else if (name[strspn(name, "*?@" WG_UNKNOWN)]) /* with no letter known, it could be any file */
        report(reader, (wg_reference){.kind = WG_REFERENCE_FILE, .format = format}, whole);
}

void wg_reader_file(wg_reader *reader, const char *path, const char *format) {
    if (strpbrk(wg_path_name(path), "*?" WG_UNKNOWN))
        report_vague_name(reader, path, format);
    else if (!wg_is_one_of(wg_path_name(path), ". .. -") && !wg_ends_with(path, "/"))
        report(reader, (wg_reference){.kind = WG_REFERENCE_FILE, .format = format}, path);
}

void wg_reader_matches(wg_reader *reader, const char *pattern, const char *format) {
    report(reader, (wg_reference){.kind = WG_REFERENCE_FILE, .format = format}, pattern);
}

void wg_reader_script(wg_reader *reader, const char *folder, const char *script) {
    WG_KEEP_CWD(reader);
    wg_reader_chdir(reader, folder);
    wg_autofree char *name = wg_unmark(script);
    report(reader, (wg_reference){.kind = WG_REFERENCE_SCRIPT, .script = name}, "package.json");
}

void wg_reader_request(wg_reader *reader, const char *path, const char *request) {
    report(reader, (wg_reference){.kind = WG_REFERENCE_SCRIPT, .script = request}, path);
}

void wg_reader_packages(wg_reader *reader, const char *path) {
    report(reader, (wg_reference){.kind = WG_REFERENCE_PACKAGES}, path);
}

void wg_reader_source(wg_reader *reader, const char *command) {
    wg_autofree char *text = wg_unmark(command);
    if (*reader->cwd == *WG_ROOT)
        report(reader, (wg_reference){.kind = WG_REFERENCE_SOURCE, .script = text}, "*");
}

static void report_as_is(wg_reader *reader, wg_reference_kind kind, const char *target) {
    wg_autofree char *key = wg_format("%d\n%s", kind, target);
    if (!reader->commands && is_new(reader, key, WG_REFERENCE_COUNT))
        reader->from->found(reader->from->data, &(wg_reference){kind, target, .via = reader->via});
}

void wg_reader_modules(wg_reader *reader) {
    wg_autofree char *folder = wg_reader_pattern(reader, ".");
    if (folder && *folder != '/')
        report_as_is(reader, WG_REFERENCE_MODULES, folder);
}

void wg_reader_tool(wg_reader *reader, const char *program) {
    const char *start = wg_path_name(program);
    wg_autofree char *name = wg_strndup(start, strcspn(start, "@=<>~!["));
    if (wg_text_matches(name, WG_JAVASCRIPT_FILES) && wg_path_has_part(program, "node_modules"))
        *strrchr(name, '.') = '\0';
    for (const wg_rule_names *tool = wg_catalogue_run_by(); tool->rule && *reader->home != '/'; tool++)
        if (wg_text_matches(name, tool->names))
            report_as_is(reader, WG_REFERENCE_TOOL, tool->rule);
}

/* The length of the white space or the escaped newline at the start of `text`. */
static size_t gap_length(const char *text) {
    uint32_t code = 0;
    size_t length = wg_utf8_decode(text, strnlen(text, 4), &code);
    bool blank = (code >= '\t' && code <= '\r') || code == ' ' || code == 0xa0 || code == 0x2800 ||
                 code == 0x3000 || (code >= 0x2000 && code <= 0x200a);
    return wg_after(text, "\\\n") ? 2 : blank ? length : 0;
}

void wg_reader_list(wg_reader *reader, const char *marked, size_t length) {
    if (!reader->commands)
        return;
    wg_autofree char *piece = wg_strndup(marked, length), *text = wg_unmark(piece);
    wg_auto(wg_buf) line = {0};
    bool spaced = false;
    for (const char *at = text; *at;) {
        size_t gap = gap_length(at);
        if (!gap && spaced && line.len)
            wg_buf_putc(&line, ' ');
        if (!gap)
            wg_buf_putc(&line, *at);
        spaced = gap;
        at += WG_MAX(gap, 1);
    }
    if (line.len && !wg_is_one_of(line.data, "then else fi do done esac { } ( ) ;;") &&
        is_new(reader, line.data, SIZE_MAX))
        wg_strv_consume(reader->commands, wg_buf_take(&line));
}
