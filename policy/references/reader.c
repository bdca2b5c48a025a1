#include "reader.h"

#include <ctype.h>

#include "wg/io.h"
#include "wg/path.h"

/* With `plain`, all other punctuation is escaped. */
static void mark(wg_buf *out, const char *text, const char *plain) {
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c <= (unsigned char)*WG_ESCAPE || (plain && c < 0x80 && !isalnum(c) && !strchr(plain, c)))
            wg_buf_printf(out, WG_ESCAPE "%02x", c);
        else
            wg_buf_putc(out, *text);
    }
}

char *wg_mark_text(const char *text) {
    wg_buf out = {0};
    mark(&out, text, NULL);
    return wg_buf_take(&out);
}

static char *mark_path(const char *path, const char *plain) {
    wg_buf out = {0};
    wg_buf_puts(&out, *path == '/' ? "" : *path ? WG_ROOT "/" : WG_ROOT);
    mark(&out, path, plain);
    return wg_buf_take(&out);
}

/* Spaces, stars and quotes are escaped too, so that a folder's name is never read as shell. */
char *wg_mark_path(const char *path) {
    return mark_path(path, "/._-");
}

char *wg_mark_pattern(const char *path) {
    return mark_path(path, "/._-*");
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

bool wg_marked_go_up(char *folder) {
    if (!wg_after(folder, WG_ROOT "/"))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

char *wg_marked_pattern(const char *text, size_t length) {
    wg_buf pattern = {0};
    for (size_t i = 0; i < length; i++) {
        wg_buf_add(&pattern, text[i] == '?' || text[i] == *WG_UNKNOWN ? "*" : text + i, 1);
        i += wg_after(text + i, WG_ARGUMENTS) != NULL;
    }
    return wg_buf_take(&pattern);
}

void wg_reader_start(wg_reader *reader, const wg_referrer *from, const char *cwd) {
    reader->from = from;
    reader->self = from->path ? wg_mark_path(from->path) : NULL;
    reader->home = from->cwd ? wg_mark_pattern(cwd) : wg_mark_path(cwd);
    reader->cwd = wg_strdup(reader->home);
    reader->variables.free_value = reader->functions.free_value = free;
    reader->runs_installed = from->runtime.has_installed;
    reader->aliases = from->runtime.aliases ? wg_strdup(from->runtime.aliases) : NULL;
    reader->known_aliases.free_value = wg_aliases_free;
}

void wg_reader_clear(wg_reader *reader) {
    free(reader->self);
    free(reader->home);
    free(reader->cwd);
    free(reader->aliases);
    wg_map_clear(&reader->known_aliases);
    wg_map_clear(&reader->variables);
    wg_map_clear(&reader->functions);
    wg_map_clear(&reader->wrappers);
    wg_strv_clear(&reader->printed);
    wg_map_clear(&reader->seen);
}

void wg_saved_cwd_clear(wg_saved_cwd *saved) {
    wg_reader_spend(saved->reader, strlen(saved->cwd));
    free(saved->reader->cwd);
    saved->reader->cwd = saved->cwd;
}

void wg_reader_exceed(wg_reader *reader) {
    reader->incomplete = reader->exceeded = true;
}

bool wg_reader_spend(wg_reader *reader, size_t bytes) {
    reader->spent += bytes;
    if (reader->spent > WG_READER_BUDGET)
        wg_reader_exceed(reader);
    return reader->spent <= WG_READER_BUDGET;
}

bool wg_reader_descend(wg_reader *reader) {
    bool room = reader->nesting < WG_READER_NESTING && wg_reader_spend(reader, 16);
    reader->nesting += room;
    if (!room)
        wg_reader_exceed(reader);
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

size_t wg_marked_known(const char *path) {
    return *path == *WG_UNKNOWN ? 0 : 1 + strcspn(path + 1, "*?" WG_ROOT WG_UNKNOWN);
}

char *wg_reader_pattern(wg_reader *reader, const char *path) {
    wg_autofree char *whole = wg_reader_absolute(reader, path);
    if (*whole == *WG_UNKNOWN || strchr(whole + 1, *WG_ROOT) ||
        (*whole == *WG_ROOT && whole[1] && whole[1] != '/'))
        return NULL;
    wg_autofree char *starred = wg_marked_pattern(whole, strlen(whole)), *plain = wg_unmark(starred);
    if (strlen(plain) >= PATH_MAX)
        return NULL;
    /* With a `..` in it, only the model can tell where it leads. */
    bool settled = *plain == '/' && reader->from->tree && !wg_path_has_part(plain, "..");
    return (settled ? wg_place_inside(reader->from->tree->place, plain) : NULL) ?: wg_take(plain);
}

static bool is_vague(wg_reader *reader, const char *path) {
    wg_autofree char *whole = wg_reader_absolute(reader, path);
    return whole[wg_marked_known(whole)];
}

void wg_reader_chdir(wg_reader *reader, const char *folder) {
    wg_autofree char *pattern = strchr(folder, *WG_UNKNOWN) ? NULL : wg_reader_pattern(reader, folder);
    if (!pattern)
        return;
    wg_autofree char *normal = wg_path_normalize(pattern);
    char *cwd = is_vague(reader, folder) ? wg_mark_pattern(normal) : wg_mark_path(normal);
    free(reader->cwd);
    reader->cwd = cwd;
}

static bool resolve(wg_reader *reader, const char *path, wg_resolved *out) {
    wg_autofree char *plain =
        reader->from->tree && !is_vague(reader, path) ? wg_reader_pattern(reader, path) : NULL;
    return plain && wg_reader_spend(reader, WG_LOOK_COST + 64 * strlen(plain)) &&
           wg_tree_resolve(reader->from->tree, "", plain, out) == 0;
}

/* The tree path that `path` leads to, or NULL. */
static char *locate(wg_reader *reader, const char *path) {
    const wg_referrer *from = reader->from;
    if (!is_vague(reader, path)) {
        wg_auto(wg_resolved) end = {0};
        return resolve(reader, path, &end) && !end.outside ? wg_take(end.path) : NULL;
    }
    bool is_named = from->first_match && !strchr(path, *WG_UNKNOWN) && !strpbrk(wg_path_name(path), "*?");
    wg_autofree char *pattern = is_named ? wg_reader_pattern(reader, path) : NULL;
    return pattern && wg_reader_spend(reader, WG_LOOK_COST) ? from->first_match(from->data, pattern) : NULL;
}

mode_t wg_reader_mode(wg_reader *reader, const char *path) {
    wg_autofree char *location = locate(reader, path);
    wg_tree *tree = reader->from->tree;
    struct stat st;
    return location && tree->stat(tree, location, &st) == 0 ? st.st_mode : 0;
}

char *wg_reader_realpath(wg_reader *reader, const char *path) {
    wg_auto(wg_resolved) end = {0};
    return resolve(reader, path, &end) ? wg_mark_path(end.path) : wg_reader_absolute(reader, path);
}

char *wg_reader_load(wg_reader *reader, const char *path) {
    wg_autofree char *location = locate(reader, path);
    wg_auto(wg_buf) content = {0};
    wg_tree *tree = reader->from->tree;
    if (!location || tree->read(tree, location, WG_REFERENCE_LIMIT, &content) < 0)
        return NULL;
    wg_reader_spend(reader, content.len);
    wg_autofree char *text = wg_document_text(&content);
    return wg_mark_text(text);
}

void wg_reader_document(wg_reader *reader, const char *path, const char *syntax, wg_document *out) {
    wg_autofree char *marked = wg_reader_load(reader, path), *text = wg_unmark(marked ?: "");
    wg_auto(wg_buf) content = {0};
    wg_buf_puts(&content, text);
    wg_document_parse(out, syntax, &content);
}

void wg_reader_entries(wg_reader *reader, const char *folder, wg_strv *names) {
    wg_autofree char *location = S_ISDIR(wg_reader_mode(reader, folder)) ? locate(reader, folder) : NULL;
    wg_auto(wg_strv) plain = {0};
    wg_tree *tree = reader->from->tree;
    if (!location || tree->list(tree, location, wg_collect_name, &plain) < 0)
        return; /* the tree notes a failure itself */
    WG_STRV_EACH(name, &plain) {
        wg_autofree char *path = wg_mark_path(name);
        wg_strv_add(names, wg_path_name(path));
    }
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
