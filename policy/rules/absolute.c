/* Patterns that were written as paths of the host. A leading slash means the workspace's root, so as they
 * stand they would match nothing. */
#include <sys/stat.h>

#include "loader.h"
#include "wg/glob.h"
#include "wg/io.h"
#include "wg/path.h"

/* The start of an absolute pattern, up to and including its first `count` parts. */
static char *head_of(const char *text, size_t count) {
    const char *end = text;
    while (count-- > 0 && *end)
        end = strchrnul(end + 1, '/');
    return wg_strndup(text, (size_t)(end - text));
}

/* The rest of the pattern after a start that leads to `folder`, under any of its names, or NULL. */
static const char *rest_after(const char *text, const char *folder) {
    wg_autofree char *real_folder = realpath(folder, NULL);
    for (const char *end = text; *end;) {
        end = strchrnul(end + 1, '/');
        wg_autofree char *head = wg_strndup(text, (size_t)(end - text)), *real = realpath(head, NULL);
        if (wg_streq(head, folder) || (real && real_folder && wg_streq(real, real_folder)))
            return end + (*end == '/');
    }
    return NULL;
}

static bool exists(const char *path) {
    struct stat st;
    return lstat(path, &st) == 0;
}

/* Whether the pattern starts like a place on this host or in somebody's home, and like none of the
 * workspace. */
static bool seems_absolute(const char *text, const char *workspace) {
    wg_autofree char *first = head_of(text, 1), *two = head_of(text, 2);
    wg_autofree char *inside = wg_path_join(workspace, first + 1);
    if (strlen(two) <= strlen(first) + 1 || exists(inside))
        return false;
    return exists(two) || wg_is_one_of(first, "/home /Users /root");
}

/* The pattern as it would start from `folder`, if a start of it matches that path as a glob, in any letter
 * case. A start that is all stars says nothing of the host. */
static char *after_glob_of(const char *text, const char *folder) {
    wg_auto(wg_parts) parts;
    wg_parts_split(&parts, folder + 1);
    for (const char *end = text; *end;) {
        end = strchrnul(end + 1, '/');
        wg_autofree char *head = wg_strndup(text, (size_t)(end - text));
        wg_auto(wg_glob) glob = {0};
        wg_error error;
        if (head[strspn(head, "/*?")] && wg_glob_compile(head, &glob, &error) == 0 &&
            wg_glob_matches(&glob, parts.items, parts.count, true))
            return wg_format("%s%s", wg_ends_with(head, "/**") ? "/**" : "", *end && end[1] ? end : "/*");
    }
    return NULL;
}

/* As that for the workspace under either of its names, unless the pattern starts like one of its own paths.
 */
static char *after_glob(const char *text, const char *workspace) {
    wg_autofree char *first = head_of(text, 1), *inside = wg_path_join(workspace, first + 1);
    wg_autofree char *real = realpath(workspace, NULL);
    if (exists(inside) || !text[strlen(first)])
        return NULL;
    return after_glob_of(text, workspace) ?: real ? after_glob_of(text, real) : NULL;
}

static bool has_several_parts(const char *path) {
    return *path && strchr(path + 1, '/');
}

int wg_loader_check_absolute(const wg_loader *loader, const char *text, char **second) {
    const char *workspace = loader->workspace;
    if (!workspace || *text != '/' || loader->layer == WG_LAYER_BUILTIN)
        return 0;
    const char *rest = rest_after(text, workspace);
    wg_autofree char *meant = rest ? wg_format("/%s", *rest ? rest : "*") : NULL;
    /* A workspace such as /app may well have a folder of its own name, so there both readings hold. */
    if (meant && !has_several_parts(workspace) && wg_path_within(text, workspace)) {
        *second = *rest ? wg_take(meant) : NULL;
        return 0;
    }
    if (meant)
        return wg_fail(loader->error, -EINVAL, "patterns start at the workspace's root; write '%.200s'",
                       meant);
    if (has_several_parts(wg_home()) && wg_path_within(text, wg_home()))
        return wg_fail(loader->error, -EINVAL,
                       "the pattern '%.200s' is a path of the host; patterns start at the workspace's root, "
                       "and a [workspace] section says which workspace is meant",
                       text);
    if ((*second = after_glob(text, workspace)))
        wg_loader_warn(loader,
                       "the pattern '%.200s' seems to name the workspace itself; patterns start at its root, "
                       "so write '%.200s'",
                       text, *second);
    else if (seems_absolute(text, workspace))
        wg_loader_warn(loader,
                       "the pattern '%.200s' starts at the workspace's root, where it matches nothing so "
                       "far; it does not cover that path of the host",
                       text);
    return 0;
}
