/* One file's change, as a diff in which padding takes no room. */
#include "patch.h"

#include <sys/stat.h>

#include "phrase.h"
#include "wg/libgit2.h"
#include "wg/text.h"

enum {
    INDENT = 2,
    TAB_WIDTH = 4,
    LONGEST_GAP = 32,    /* a longer run of blanks is counted */
    MOST_REPEATS = 3,    /* as is a longer run of equal lines */
    SNIFFED = 8000,      /* bytes that tell text from binary, as in git */
    MOST_ROWS = 5000,    /* of a diff that was not asked for with --text */
    MOST_LINES = 500000, /* of a file that is compared at all: the library takes some 100 bytes for each */
};

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

void term_squeezed(term_page *page, term_style style, const char *data, size_t len) {
    wg_auto(wg_buf) text = {0};
    for (size_t at = 0; at < len;) {
        size_t start = at, width = 0;
        for (; at < len && is_blank(data[at]); at++)
            width += data[at] == '\t' ? TAB_WIDTH : 1;
        if (width > LONGEST_GAP) {
            term_add(page, style, text.data, text.len);
            wg_buf_clear(&text);
            term_words(page, TERM_MARK, "[%s]", term_count(at - start, "blank").text);
        } else if (width) {
            wg_buf_printf(&text, "%*s", (int)width, "");
        } else {
            wg_buf_putc(&text, data[at++]);
        }
    }
    term_add(page, style, text.data, text.len);
}

static bool is_type(json_object *side, const char *type) {
    return wg_streq(wg_json_str(side, "type"), type);
}

static unsigned permissions(json_object *side) {
    return (unsigned)wg_json_int(side, "mode") & ALLPERMS;
}

bool term_file_content(json_object *file, const char *side, wg_buf *out) {
    json_object *found = wg_json_get(file, side);
    if (!is_type(found, "file") || !wg_json_get(found, "data"))
        return false;
    wg_json_bytes(found, "data", out);
    return true;
}

static const char *kind_of(json_object *side) {
    return is_type(side, "file") && permissions(side) & 0111 ? "executable" : wg_json_str(side, "type");
}

void term_file_change(term_page *page, json_object *file) {
    json_object *before = wg_json_get(file, "before"), *after = wg_json_get(file, "after");
    if (wg_json_bool(file, "promoted"))
        term_words(page, TERM_PLAIN, " (%s on the host, to be trusted", after ? kind_of(after) : "not yet");
    else if (!before || !after)
        term_words(page, TERM_PLAIN, " (%s %s", after ? "new" : "deleted", kind_of(after ? after : before));
    else if (!is_type(after, wg_json_str(before, "type")))
        term_words(page, TERM_PLAIN, " (was a %s, now a %s", wg_json_str(before, "type"),
                   wg_json_str(after, "type"));
    else if (permissions(before) != permissions(after))
        term_words(page, TERM_PLAIN, " (mode %03o to %03o", permissions(before), permissions(after));
    else
        term_words(page, TERM_PLAIN, " (changed %s", kind_of(after));
    if (is_type(after, "file"))
        term_words(page, TERM_PLAIN, ", %s", term_size(wg_json_int(after, "size")).text);
    term_put(page, TERM_PLAIN, ")");
}

void term_file_line(term_page *page, json_object *file) {
    term_begin(page, INDENT);
    term_put(page, TERM_BOLD, wg_json_str(file, "path"));
    term_file_change(page, file);
    term_end(page);
}

typedef struct printer {
    term_page page;
    size_t most_rows;
    bool crlf;
    char origin; /* of `line` */
    wg_buf line;
    size_t repeats; /* how many like it wait to be printed; blank lines are all alike */
} printer;

static void printer_clear(printer *p) {
    term_page_clear(&p->page);
    wg_buf_clear(&p->line);
}

static term_style begin_row(term_page *page, char origin) {
    term_style style = origin == '+' ? TERM_ADDED : origin == '-' ? TERM_REMOVED : TERM_PLAIN;
    term_begin(page, INDENT);
    term_add(page, style, (char[]){origin, ' '}, 2);
    term_hang(page, "┆ ");
    return style;
}

static bool all_blank(const char *data, size_t len) {
    while (len > 0 && (is_blank(data[len - 1]) || data[len - 1] == '\r'))
        len--;
    return len == 0;
}

static void flush_lines(printer *p) {
    bool folded = p->repeats > MOST_REPEATS, blank = all_blank(p->line.data, p->line.len);
    for (size_t left = folded ? !blank : p->repeats; left > 0; left--) {
        term_squeezed(&p->page, begin_row(&p->page, p->origin), p->line.data, p->line.len);
        term_end(&p->page);
    }
    if (folded) {
        begin_row(&p->page, p->origin);
        term_words(&p->page, TERM_MARK, "[%s%s]", blank ? "" : "the same, ",
                   term_count(p->repeats - !blank, blank ? "blank line" : "more time").text);
        term_end(&p->page);
    }
    p->repeats = 0;
}

static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *data) {
    (void)delta;
    printer *p = data;
    flush_lines(p);
    /* A file that is all new or all gone needs no line numbers. */
    if (hunk->old_start > 0 && hunk->new_start > 0)
        term_line(&p->page, INDENT, TERM_FRAME, "@@ -%d,%d +%d,%d @@", hunk->old_start, hunk->old_lines,
                  hunk->new_start, hunk->new_lines);
    return 0;
}

static int on_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
                   void *data) {
    (void)delta, (void)hunk;
    printer *p = data;
    if (!strchr(" +-", line->origin)) {
        flush_lines(p);
        term_line(&p->page, INDENT, TERM_FAINT, "\\ no newline at the end");
        return 0;
    }
    size_t len = line->content_len;
    if (len > 0 && line->content[len - 1] == '\n')
        len -= p->crlf ? 2 : 1;
    bool alike = all_blank(line->content, len)
                     ? all_blank(p->line.data, p->line.len)
                     : len == p->line.len && memcmp(line->content, wg_buf_str(&p->line), len) == 0;
    if (!alike || line->origin != p->origin || !p->repeats) {
        flush_lines(p);
        wg_buf_clear(&p->line);
        wg_buf_add(&p->line, line->content, len);
        p->origin = line->origin;
    }
    p->repeats++;
    return p->page.lines > p->most_rows ? GIT_EUSER : 0;
}

/* One stray NUL does not make a script binary: a shell would still run it. */
bool term_is_binary(const wg_buf *content) {
    size_t len = WG_MIN(content->len, SNIFFED), odd = 0;
    const char *data = wg_buf_str(content);
    if (wg_after(data, "#!") || !memchr(data, '\0', len))
        return false;
    for (size_t at = 0, length; at < len; at += WG_MAX(length, 1)) {
        uint32_t code;
        length = wg_utf8_decode(data + at, len - at, &code);
        odd += !length || (code < ' ' && code != '\n' && code != '\r' && code != '\t');
    }
    return odd > len / 10;
}

/* Counts the lines, and clears *crlf if one ends in a bare LF. */
static size_t count_lines(const wg_buf *content, bool *crlf) {
    size_t lines = 0;
    for (size_t at = 0; at < content->len; at++)
        if (content->data[at] == '\n') {
            lines++;
            *crlf = *crlf && at > 0 && content->data[at - 1] == '\r';
        }
    return lines;
}

static void render_summary(term_page *page, json_object *file, const char *why, bool hint) {
    static const char *const sides[] = {"before", "after"};
    for (size_t i = 0; i < WG_COUNT(sides); i++) {
        json_object *side = wg_json_get(file, sides[i]);
        if (!is_type(side, "file"))
            continue;
        term_style style = begin_row(page, i ? '+' : '-');
        term_words(page, style, "%s, SHA-256 %s", term_size(wg_json_int(side, "size")).text,
                   wg_json_str(side, "sha256"));
        term_end(page);
    }
    term_line(page, INDENT, TERM_WARNING, "Not shown: %s.%s", why,
              hint ? " `wgctl diff --text` shows it all the same." : "");
}

static void render_text(term_page *page, json_object *file, const wg_buf *old, const wg_buf *new,
                        bool as_text) {
    wg_auto(printer) p = {
        .page = term_page_like(page), .most_rows = as_text ? SIZE_MAX : MOST_ROWS, .crlf = true};
    size_t old_lines = count_lines(old, &p.crlf), new_lines = count_lines(new, &p.crlf);
    if (WG_MAX(old_lines, new_lines) > MOST_LINES) {
        wg_autofree char *why = wg_format("it has %s", term_count(WG_MAX(old_lines, new_lines), "line").text);
        render_summary(page, file, why, false);
        return;
    }
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT;
    int result = wg_libgit2_start()
                     ?: wg_libgit2.diff_buffers(old->data, old->len, NULL, new->data, new->len, NULL,
                                                &options, NULL, NULL, on_hunk, on_line, &p);
    flush_lines(&p);
    if (p.page.lines > p.most_rows || (!as_text && p.page.text.len > WG_MIB))
        render_summary(page, file, "the change is large", true);
    else if (result < 0)
        render_summary(page, file, "the two versions could not be compared", false);
    else
        term_append(page, &p.page, SIZE_MAX);
    if (p.crlf && new_lines && p.page.lines)
        term_line(page, INDENT, TERM_FAINT, "\\ lines end in CRLF");
}

static void render_link(term_page *page, json_object *side, char origin) {
    if (!is_type(side, "symlink") || !wg_json_get(side, "data"))
        return;
    term_style style = begin_row(page, origin);
    term_put(page, style, "symlink to ");
    term_squeezed(page, style, wg_json_str(side, "data"), strlen(wg_json_str(side, "data")));
    term_end(page);
}

void term_patch(term_page *page, json_object *file, bool as_text) {
    json_object *before = wg_json_get(file, "before"), *after = wg_json_get(file, "after");
    const char *unread = wg_json_str(wg_json_get(after, "unread") ? after : before, "unread");
    wg_auto(wg_buf) old = {0};
    wg_auto(wg_buf) new = {0};
    term_file_content(file, "before", &old);
    term_file_content(file, "after", &new);

    render_link(page, before, '-');
    if (*unread)
        render_summary(page, file, unread, false);
    else if (!as_text && (term_is_binary(&old) || term_is_binary(&new)))
        render_summary(page, file,
                       wg_after(wg_buf_str(&new), "\177ELF") ? "it is a binary program" : "it is binary",
                       true);
    else if (!wg_buf_equal(&old, &new))
        render_text(page, file, &old, &new, as_text);
    render_link(page, after, '+');
}
