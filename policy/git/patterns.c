#include "wg/gitpatterns.h"

#include "wg/glob.h"
#include "wg/path.h"
#include "wg/text.h"

#define BLANKS " \t\r"
#define MACRO "[attr]"

typedef struct wg_git_pattern {
    char *line;
    wg_glob glob; /* without parts if it is not understood */
    bool negated, converts;
} pattern;

void wg_git_patterns_clear(wg_git_patterns *patterns) {
    for (size_t i = 0; i < patterns->count; i++) {
        free(patterns->each[i].line);
        wg_glob_clear(&patterns->each[i].glob);
    }
    free(patterns->each);
    *patterns = (wg_git_patterns){0};
}

/* A NUL ends only its own line. */
static void split_lines(const wg_buf *text, wg_strv *lines) {
    if (!text || text->len == 0)
        return;
    const char *at = text->data, *end = at + text->len;
    for (at = wg_after(at, "\xef\xbb\xbf") ?: at; at < end;) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
        size_t length = (size_t)(stop - at);
        if (length > 0 && *at != '#')
            wg_strv_consume(lines, wg_strndup(at, length - (at[length - 1] == '\r')));
        at = stop + 1;
    }
}

static pattern *add(wg_git_patterns *patterns, const char *line, const char *glob) {
    pattern *added = WG_APPEND(patterns->each, patterns->count);
    added->line = wg_strdup(line);
    if (*glob == '"' || wg_glob_compile(glob, &added->glob, NULL) < 0)
        added->glob = (wg_glob){0};
    return added;
}

void wg_sparse_parse(const wg_buf *text, wg_git_patterns *out) {
    wg_auto(wg_strv) lines = {0};
    split_lines(text, &lines);
    WG_STRV_EACH(line, &lines) {
        size_t length = strlen(line);
        while (length > 0 && line[length - 1] == ' ' && (length == 1 || line[length - 2] != '\\'))
            length--;
        wg_autofree char *glob = wg_strndup(line, length);
        if (*glob)
            add(out, glob, glob + (*glob == '!'))->negated = *glob == '!';
    }
}

/* The last pattern that matches decides, and if none does, the folder above. */
static bool is_included(const wg_git_patterns *patterns, const char *path, bool fold) {
    wg_auto(wg_parts) parts;
    wg_parts_split(&parts, path);
    for (size_t depth = parts.count; depth > 0; depth--)
        for (size_t i = patterns->count; i-- > 0;) {
            const pattern *p = &patterns->each[i];
            bool fits = depth < parts.count || !p->glob.folder;
            if (p->glob.count ? fits && wg_glob_matches(&p->glob, parts.items, depth, fold) : p->negated)
                return !p->negated;
        }
    return false;
}

static bool could_be_cone(const wg_git_patterns *patterns) {
    for (size_t i = 0; i < patterns->count; i++)
        if (!wg_text_matches(patterns->each[i].line, "/*/ !/*/") && !wg_streq(patterns->each[i].line, "/*"))
            return false;
    return true;
}

bool wg_sparse_keeps(const wg_git_patterns *patterns, const char *path) {
    if (!is_included(patterns, path, false) || !is_included(patterns, path, true))
        return false;
    /* In cone mode git does not look into a folder whose own files are left out. */
    wg_autofree char *folder = wg_path_parent(path);
    for (bool is_cone = could_be_cone(patterns); is_cone && *folder; wg_path_go_up(folder)) {
        wg_autofree char *any_file = wg_path_join(folder, "-");
        if (!is_included(patterns, any_file, false))
            return false;
    }
    return true;
}

void wg_attributes_macros(const wg_buf *text, wg_strv *macros) {
    wg_auto(wg_strv) lines = {0};
    split_lines(text, &lines);
    WG_STRV_EACH(line, &lines) {
        const char *definition = strstr(line, MACRO); /* it may be indented or quoted */
        if (definition)
            wg_strv_add(macros, definition + strlen(MACRO));
    }
}

static bool is_macro(const wg_strv *macros, const char *name) {
    WG_STRV_EACH(definition, macros) {
        const char *rest = wg_after(definition, name);
        if (rest && (!*rest || strchr(BLANKS "\"", *rest)))
            return true;
    }
    return false;
}

void wg_attributes_parse(const wg_policy *policy, const wg_buf *text, const wg_strv *macros,
                         wg_git_patterns *out) {
    wg_autofree char *converting = wg_strv_join(wg_policy_values(policy, "judge", "attributes", "held"), " ");
    wg_auto(wg_strv) lines = {0};
    split_lines(text, &lines);
    WG_STRV_EACH(line, &lines) {
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, line, BLANKS);
        bool has_say = false, converts = false;
        for (size_t i = 1; i < words.count; i++) {
            const char *word = words.items[i];
            converts = converts || wg_text_matches(word, converting) || is_macro(macros, word);
            has_say =
                has_say || wg_text_matches(word + (*word == '-' || *word == '!'),
                                           "binary text* crlf* eol* ident* filter* working-tree-encoding*");
        }
        if ((has_say || converts) && *words.items[0] != '#' && !wg_after(words.items[0], MACRO))
            add(out, line, words.items[0])->converts = converts;
    }
}

bool wg_attributes_of(const wg_git_patterns *patterns, const char *path, wg_buf *lines) {
    wg_auto(wg_parts) parts;
    wg_parts_split(&parts, path ?: "");
    bool converts = false;
    for (size_t i = 0; i < patterns->count; i++) {
        const pattern *p = &patterns->each[i];
        if (path && p->glob.count && !wg_glob_matches(&p->glob, parts.items, parts.count, true) &&
            !wg_glob_matches(&p->glob, parts.items, parts.count, false))
            continue;
        wg_buf_printf(lines, "%s\n", p->line);
        converts = converts || p->converts;
    }
    return converts;
}

void wg_attributes_examples(const wg_git_patterns *patterns, wg_strv *paths) {
    for (size_t i = 0; i < patterns->count; i++) {
        const pattern *p = &patterns->each[i];
        wg_auto(wg_buf) path = {0};
        for (const char *at = p->line + strspn(p->line, BLANKS "/");
             p->converts && *at && !strchr(BLANKS, *at); at++)
            if (*at != '"' && *at != '\\')
                wg_buf_putc(&path, (char)(strchr("*?", *at) ? 'x' : *at));
        if (path.len > 0 && wg_path_is_tree_path(path.data))
            wg_strv_add(paths, path.data);
    }
}
