#include "remote_refs.h"

#include <fcntl.h>

#include "wg/io.h"

#define KEPT "listed-refs"
#define KEPT_LIMIT (64 * WG_MIB)

static void parse(const wg_buf *text, wg_map *refs) {
    wg_auto(wg_strv) words = {0};
    wg_strv_split(&words, wg_buf_str(text), "\t\n");
    for (size_t i = 0; i + 1 < words.count; i += 2)
        wg_map_put(refs, words.items[i + 1], wg_strdup(words.items[i]));
}

int remote_refs_list(const host_git *git, wg_map *refs, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    int r = host_git_run(git, (host_call){.as_user = true, .output = &text},
                         HOST_GIT_ARGV("git", "ls-remote", "--refs", "--heads", "--tags", HOST_GIT_REMOTE),
                         error);
    parse(&text, refs);
    return r;
}

/* Adds the IDs of those refs whose objects are here to a set. */
static int find_present(const host_git *git, const wg_map *refs, wg_map *present, wg_error *error) {
    wg_auto(wg_buf) ids = {0}, text = {0};
    wg_auto(wg_strv) lines = {0};
    WG_MAP_EACH(node, refs)
        wg_buf_printf(&ids, "%s\n", (const char *)node->value);
    int r = host_git_run(git, (host_call){.input = &ids, .output = &text},
                         HOST_GIT_ARGV("git", "cat-file", "--batch-check=%(objectname)"), error);
    wg_strv_split(&lines, wg_buf_str(&text), "\n");
    WG_STRV_EACH(line, &lines)
        if (!strchr(line, ' '))
            wg_map_put(present, line, NULL);
    return r;
}

int remote_refs_exclude(const host_git *git, const wg_map *refs, wg_buf *range, wg_error *error) {
    wg_auto(wg_map) present = {0};
    int r = find_present(git, refs, &present, error);
    WG_MAP_EACH(node, &present)
        wg_buf_printf(range, "^%s\n", node->key);
    return r;
}

/* Takes the refs out of the range, and returns how many commits are left. */
static int64_t count_without(const host_git *git, const wg_map *refs, wg_buf *range, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    int r = remote_refs_exclude(git, refs, range, error)
                ?: host_git_run(git, (host_call){.input = range, .output = &text},
                                HOST_GIT_ARGV("git", "rev-list", "--stdin", "--count"), error);
    return r ?: strtoll(wg_buf_str(&text), NULL, 10);
}

/* Whether `tip` has commits that `refs` lack and `former` has, or more than `most` that `refs` lack. */
static int needs_former(const host_git *git, const char *tip, const wg_map *refs, const wg_map *former,
                        int64_t most, wg_error *error) {
    wg_auto(wg_buf) range = {0};
    wg_buf_printf(&range, "%s\n", tip);
    int64_t lacked = count_without(git, refs, &range, error);
    int64_t left = lacked <= 0 ? lacked : count_without(git, former, &range, error);
    return left < 0 ? (int)left : left < lacked || lacked > most;
}

static bool has_any_moved(const wg_map *refs, const wg_map *former) {
    WG_MAP_EACH(node, former)
        if (!wg_streq(wg_map_get(refs, node->key) ?: "", node->value))
            return true;
    return false;
}

static void download_moved(const host_git *git, const wg_map *refs, const wg_map *former) {
    wg_auto(wg_map) present = {0};
    wg_auto(wg_buf) wanted = {0}, tips = {0};
    if (find_present(git, refs, &present, NULL) < 0 || find_present(git, former, &present, NULL) < 0)
        return;
    WG_MAP_EACH(node, refs)
        if (!wg_map_has(&present, node->value) && wg_map_has(&present, wg_map_get(former, node->key) ?: ""))
            wg_buf_printf(&wanted, "%s\n", node->key);
    WG_MAP_EACH(node, &present)
        wg_buf_printf(&tips, "%s\n", node->key);
    if (wanted.len > 0 && host_git_write(git, "tips", &tips, NULL) == 0)
        host_git_run(git, (host_call){.as_user = true, .input = &wanted},
                     HOST_GIT_ARGV("git", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
                                   "--no-write-fetch-head", "--stdin", HOST_GIT_REMOTE),
                     NULL);
}

void remote_refs_catch_up(const host_git *git, const char *tip, const wg_map *refs, const wg_map *former) {
    if (has_any_moved(refs, former) && needs_former(git, tip, refs, former, INT64_MAX, NULL) > 0)
        download_moved(git, refs, former);
}

int remote_refs_keep(const host_git *git, const wg_map *refs, wg_error *error) {
    wg_auto(wg_buf) text = {0};
    WG_MAP_EACH(node, refs)
        wg_buf_printf(&text, "%s\t%s\n", (const char *)node->value, node->key);
    return host_git_write(git, KEPT, &text, error);
}

int remote_refs_check_kept(const host_git *git, const char *tip, int64_t shown, wg_error *error) {
    wg_autofree char *path = host_git_path(git, KEPT);
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_map) refs = {.free_value = free}, former = {.free_value = free};
    int r = wg_read_file(AT_FDCWD, path, KEPT_LIMIT, &text);
    if (r < 0) /* an older wgctl kept none */
        return r == -ENOENT ? 0 : wg_fail(error, r, "cannot read %s: %s", path, strerror(-r));
    parse(&text, &former);
    if ((r = remote_refs_list(git, &refs, error)) < 0 || !has_any_moved(&refs, &former) ||
        (r = needs_former(git, tip, &refs, &former, shown, error)) <= 0)
        return r;
    download_moved(git, &refs, &former);
    if ((r = needs_former(git, tip, &refs, &former, shown, error)) <= 0)
        return r;
    return wg_fail(error, -ESTALE,
                   "the remote has dropped commits that it builds on, and you were not shown those; "
                   "it must be pushed again");
}
