#include "patch.h"

#include "wg/libgit2.h"
#include "wg/repository.h"

#define SNIFFED 8000 /* bytes that tell text from binary, as in git */
#define SHORT_ID 7

typedef struct side {
    const char *path;
    unsigned mode; /* as git has it, or 0 for nothing */
    wg_buf content;
} side;

static void side_clear(side *one) {
    wg_buf_clear(&one->content);
}

static unsigned git_mode(mode_t mode) {
    return S_ISLNK(mode) ? S_IFLNK : S_ISREG(mode) ? S_IFREG | (mode & S_IXUSR ? 0755 : 0644) : 0;
}

static bool needs_quotes(unsigned char c) {
    return c < ' ' || c >= 0x7f || c == '"' || c == '\\';
}

static void put_path(wg_buf *out, const char *prefix, const char *path) {
    const unsigned char *at = (const unsigned char *)path;
    while (*at && !needs_quotes(*at))
        at++;
    bool quoted = *at;
    wg_buf_printf(out, "%s%s", quoted ? "\"" : "", prefix);
    for (at = (const unsigned char *)path; *at; at++)
        if (*at == '"' || *at == '\\')
            wg_buf_printf(out, "\\%c", *at);
        else
            wg_buf_printf(out, needs_quotes(*at) ? "\\%03o" : "%c", *at);
    wg_buf_puts(out, quoted ? "\"" : "");
}

static void put_line(wg_buf *out, const char *start, const char *prefix, const char *path) {
    wg_buf_puts(out, start);
    put_path(out, prefix, path);
    wg_buf_puts(out, *prefix && strchr(path, ' ') ? "\t\n" : "\n");
}

static void put_id(wg_buf *out, const side *one, size_t id_size, bool whole) {
    wg_oid id = {0};
    if (one->mode)
        id = wg_git_object_id("blob", &one->content, id_size);
    else
        memset(id.hex, '0', 2 * id_size);
    wg_buf_add(out, id.hex, whole ? 2 * id_size : SHORT_ID);
}

static void put_header(record_patch *patch, const side *old, const side *new, size_t id_size, bool differs) {
    wg_buf *out = &patch->text;
    wg_buf_puts(out, "diff --git ");
    put_path(out, "a/", old->path);
    wg_buf_putc(out, ' ');
    put_path(out, "b/", new->path);
    wg_buf_putc(out, '\n');
    if (!old->mode || !new->mode)
        wg_buf_printf(out, "%s file mode %o\n", new->mode ? "new" : "deleted", old->mode | new->mode);
    else if (old->mode != new->mode)
        wg_buf_printf(out, "old mode %o\nnew mode %o\n", old->mode, new->mode);
    if (!wg_streq(old->path, new->path)) {
        put_line(out, "rename from ", "", old->path);
        put_line(out, "rename to ", "", new->path);
    }
    if (!differs && old->mode && new->mode)
        return;
    wg_buf_puts(out, "index ");
    put_id(out, old, id_size, patch->binary);
    wg_buf_puts(out, "..");
    put_id(out, new, id_size, patch->binary);
    if (old->mode == new->mode)
        wg_buf_printf(out, " %o", new->mode);
    wg_buf_putc(out, '\n');
    if (differs && !patch->binary) {
        put_line(out, "--- ", old->mode ? "a/" : "", old->mode ? old->path : "/dev/null");
        put_line(out, "+++ ", new->mode ? "b/" : "", new->mode ? new->path : "/dev/null");
    }
}

static int put_hunk_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
                         void *data) {
    (void)delta, (void)hunk;
    record_patch *patch = data;
    patch->added += line->origin == GIT_DIFF_LINE_ADDITION;
    patch->removed += line->origin == GIT_DIFF_LINE_DELETION;
    if (patch->text.len == 0 || line->origin == GIT_DIFF_LINE_FILE_HDR)
        return 0;
    if (strchr(" +-", line->origin))
        wg_buf_putc(&patch->text, line->origin);
    wg_buf_add(&patch->text, line->content, line->content_len);
    return 0;
}

static bool is_binary(const side *one) {
    return memchr(wg_buf_str(&one->content), '\0', WG_MIN(one->content.len, SNIFFED));
}

static int add_patch(record_patch *patch, const side *old, const side *new, size_t id_size) {
    bool differs = !wg_buf_equal(&old->content, &new->content);
    if (!differs && old->mode == new->mode && (!old->mode || wg_streq(old->path, new->path)))
        return 0;
    patch->binary = differs && (is_binary(old) || is_binary(new));
    if (id_size)
        put_header(patch, old, new, id_size, differs);
    if (!differs || (patch->binary && !id_size))
        return 0;
    if (wg_libgit2_start() < 0)
        return -EIO;
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = patch->binary ? GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY : GIT_DIFF_FORCE_TEXT;
    git_patch *made = NULL;
    int r = wg_libgit2.patch_from_buffers(&made, wg_buf_str(&old->content), old->content.len, "a",
                                          wg_buf_str(&new->content), new->content.len, "a", &options);
    if (r == 0)
        r = wg_libgit2.patch_print(made, put_hunk_line, patch);
    wg_libgit2.patch_free(made);
    return r == 0 ? 0 : -EIO;
}

int record_patch_make(wg_report *report, wg_file_change *file, size_t id_size, size_t limit,
                      record_patch *patch) {
    wg_auto(side) old = {file->from ? file->from : file->path, git_mode(file->before)};
    wg_auto(side) new = {file->path, git_mode(file->after)};
    *patch = (record_patch){0};
    int r = file->same ? 0 : wg_report_read(report, file, limit, &old.content, &new.content);
    if (r < 0 || !old.mode || !new.mode || S_ISLNK(old.mode) == S_ISLNK(new.mode))
        return r < 0 ? r : add_patch(patch, &old, &new, id_size);
    /* To git, a file that became a symlink was deleted, and the symlink is new. */
    r = add_patch(patch, &old, &(side){old.path}, id_size);
    return r < 0 ? r : add_patch(patch, &(side){new.path}, &new, id_size);
}

void record_patch_clear(record_patch *patch) {
    wg_buf_clear(&patch->text);
}
