#include "reader.h"

#include <ctype.h>

#include "wg/path.h"
#include "wg/text.h"

#define SOURCED_LIMIT (256 * WG_KIB)

static void mark(wg_buf *out, const char *text, bool path) {
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c <= (unsigned char)*WG_ESCAPE || (path && c < 0x80 && !isalnum(c) && !strchr("/._-", c)))
            wg_buf_printf(out, WG_ESCAPE "%02x", c);
        else
            wg_buf_putc(out, *text);
    }
}

char *wg_mark_text(const char *text) {
    wg_buf out = {0};
    mark(&out, text, false);
    return wg_buf_take(&out);
}

/* Spaces, stars and quotes are escaped too, so that a folder's name is never read as shell. */
char *wg_mark_path(const char *path) {
    wg_buf out = {0};
    wg_buf_puts(&out, *path == '/' ? "" : *path ? WG_ROOT "/" : WG_ROOT);
    mark(&out, path, true);
    return wg_buf_take(&out);
}

char *wg_unmark(const char *marked) {
    wg_buf out = {0};
    if (*marked == *WG_ROOT)
        marked += 1 + strspn(marked + 1, "/");
    for (; *marked; marked++) {
        if (*marked == *WG_ESCAPE && isxdigit((unsigned char)marked[1]) && marked[2]) {
            wg_buf_putc(&out, (char)strtol((char[]){marked[1], marked[2], '\0'}, NULL, 16));
            marked += 2;
        } else {
            wg_buf_putc(&out, *marked);
        }
    }
    return wg_buf_take(&out);
}

char *wg_marked_parent(const char *path) {
    if (wg_is_one_of(wg_path_name(path), WG_ROOT " .."))
        return wg_path_join(path, "..");
    if (strchr(wg_path_name(path), *WG_UNKNOWN))
        return wg_strdup(WG_UNKNOWN);
    return strchr(path, '/') ? wg_path_parent(path) : wg_strdup(".");
}

void wg_reader_start(wg_reader *reader, const wg_referrer *from, const char *cwd) {
    reader->from = from;
    reader->self = from->path ? wg_mark_path(from->path) : NULL;
    reader->home = wg_mark_path(cwd);
    reader->cwd = wg_strdup(reader->home);
    reader->variables.free_value = free;
}

void wg_reader_clear(wg_reader *reader) {
    free(reader->self);
    free(reader->home);
    free(reader->cwd);
    wg_map_clear(&reader->variables);
    wg_map_clear(&reader->wrappers);
    wg_map_clear(&reader->seen);
}

void wg_excursion_clear(wg_excursion *excursion) {
    wg_reader_spend(excursion->reader, strlen(excursion->cwd));
    free(excursion->reader->cwd);
    excursion->reader->cwd = excursion->cwd;
}

bool wg_reader_spend(wg_reader *reader, size_t bytes) {
    reader->spent += bytes;
    reader->incomplete |= reader->spent > WG_READER_BUDGET;
    return reader->spent <= WG_READER_BUDGET;
}

bool wg_reader_descend(wg_reader *reader) {
    bool room = reader->nesting < WG_READER_NESTING && wg_reader_spend(reader, 16);
    reader->nesting += room;
    reader->incomplete |= !room;
    return room;
}

bool wg_reader_is_strict(const wg_reader *reader) {
    const wg_policy *policy = reader->from->policy;
    return policy && !wg_streq(wg_policy_settings(policy)->profile, "default");
}

char *wg_reader_absolute(wg_reader *reader, const char *path) {
    while (wg_after(path, "./"))
        path += 1 + strspn(path + 1, "/");
    bool absolute = *path && strchr("/" WG_ROOT WG_UNKNOWN, *path);
    char *whole = absolute ? wg_strdup(path) : wg_path_join(reader->cwd, wg_streq(path, ".") ? "" : path);
    wg_reader_spend(reader, 64 + strlen(whole));
    return whole;
}

/* How much of an absolute path is known for sure. */
static size_t known_length(const char *path) {
    return *path == *WG_UNKNOWN ? 0 : 1 + strcspn(path + 1, "*?" WG_ROOT WG_UNKNOWN);
}

/* `path` as the model wants it, or NULL if it is not known or cannot be a path. */
static char *plain_path(wg_reader *reader, const char *path) {
    wg_autofree char *whole = wg_reader_absolute(reader, path);
    if (whole[known_length(whole)] || (*whole == *WG_ROOT && whole[1] && whole[1] != '/'))
        return NULL;
    wg_autofree char *plain = wg_unmark(whole);
    if (strlen(plain) >= PATH_MAX)
        return NULL;
    /* With a `..` in it, only the model can tell where it leads. */
    bool settled = *plain == '/' && reader->from->tree && !wg_path_has_part(plain, "..");
    return (settled ? wg_place_inside(reader->from->tree->place, plain) : NULL) ?: wg_take(plain);
}

void wg_reader_chdir(wg_reader *reader, const char *folder) {
    wg_autofree char *plain = plain_path(reader, folder);
    if (!plain)
        return;
    wg_autofree char *normal = wg_path_normalize(plain);
    free(reader->cwd);
    reader->cwd = wg_mark_path(normal);
}

static bool chase(wg_reader *reader, const char *path, wg_chase *out) {
    wg_autofree char *plain = reader->from->tree ? plain_path(reader, path) : NULL;
    return plain && wg_reader_spend(reader, WG_LOOK_COST + 64 * strlen(plain)) &&
           wg_tree_chase(reader->from->tree, "", plain, out) == 0;
}

mode_t wg_reader_mode(wg_reader *reader, const char *path) {
    wg_auto(wg_chase) end = {0};
    wg_tree *tree = reader->from->tree;
    struct stat st;
    return chase(reader, path, &end) && !end.outside && tree->stat(tree, end.path, &st) == 0 ? st.st_mode : 0;
}

char *wg_reader_realpath(wg_reader *reader, const char *path) {
    wg_auto(wg_chase) end = {0};
    return chase(reader, path, &end) ? wg_mark_path(end.path) : wg_reader_absolute(reader, path);
}

char *wg_reader_load(wg_reader *reader, const char *path) {
    wg_auto(wg_chase) end = {0};
    wg_auto(wg_buf) content = {0};
    wg_tree *tree = reader->from->tree;
    if (!chase(reader, path, &end) || end.outside || tree->read(tree, end.path, SOURCED_LIMIT, &content) < 0)
        return NULL;
    wg_reader_spend(reader, content.len);
    wg_autofree char *text = wg_content_text(&content);
    return wg_mark_text(text);
}

char *wg_reader_find_up(wg_reader *reader, const char *name) {
    char *folder = wg_strdup(reader->cwd);
    while (wg_after(folder, WG_ROOT "/") && wg_reader_spend(reader, 0)) {
        wg_autofree char *candidate = wg_path_join(folder, name);
        if (wg_reader_mode(reader, candidate))
            break;
        *strrchr(folder, '/') = '\0';
    }
    return folder;
}

static bool is_new(wg_reader *reader, const char *key, size_t limit) {
    if (wg_map_has(&reader->seen, key))
        return false;
    if (reader->seen.count >= limit) {
        reader->incomplete = true;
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
    if (reader->commands || !*path || strstr(path, "://"))
        return;
    wg_autofree char *target = plain_path(reader, path);
    if (!target || !is_worth_reporting(reader, target))
        return;
    wg_autofree char *cwd = wg_unmark(reader->cwd);
    reference.target = target;
    reference.cwd = wg_path_is_tree_path(cwd) ? cwd : "";
    reference.via = reader->via;
    wg_autofree char *key = wg_format("%d\n%s\n%s\n%s\n%s", reference.kind, target, reference.cwd,
                                      reference.format ?: "", reference.script ?: "");
    if (!is_new(reader, key, WG_REFERENCE_COUNT))
        return;
    /* A folder where a file was expected cannot be run, and may be all of the source. */
    if (reference.kind != WG_REFERENCE_FILE || !S_ISDIR(wg_reader_mode(reader, path)))
        reader->from->found(reader->from->data, &reference);
}

void wg_reader_folder(wg_reader *reader, const char *path) {
    wg_autofree char *folder = wg_reader_absolute(reader, path);
    size_t known = known_length(folder);
    bool vague = folder[known];
    while (vague && known > 0 && folder[known] != '/')
        known--;
    while (known > 1 && folder[known - 1] == '/')
        known--;
    folder[known] = '\0';
    /* In a nested project, the folder that things run in is to them what the workspace is to us. */
    wg_autofree char *normal = wg_path_normalize(folder);
    if (*path && !wg_path_within(reader->home, normal))
        report(reader, (wg_reference){.kind = WG_REFERENCE_FOLDER}, folder);
}

void wg_reader_file(wg_reader *reader, const char *path, const char *format) {
    if (strpbrk(path, "*?" WG_UNKNOWN))
        wg_reader_folder(reader, path);
    else if (!wg_is_one_of(wg_path_name(path), ". .. -") && !wg_ends_with(path, "/"))
        report(reader, (wg_reference){.kind = WG_REFERENCE_FILE, .format = format}, path);
}

void wg_reader_script(wg_reader *reader, const char *folder, const char *script) {
    WG_KEEP_CWD(reader);
    wg_reader_chdir(reader, folder);
    wg_autofree char *name = wg_unmark(script);
    report(reader, (wg_reference){.kind = WG_REFERENCE_SCRIPT, .script = name}, "package.json");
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
