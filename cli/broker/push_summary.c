#include "push_summary.h"

#include "remote_refs.h"
#include "wg/repository.h"
#include "wg/text.h"

#define SHOWN_COMMITS "--max-count=200"
#define COMMIT_FORMAT "--format=%H%n%<(60,trunc)%an%n%<(120,trunc)%s"
#define STAT_FORMAT "--stat=74,50,100"

typedef struct summary {
    const host_git *git;
    json_object *question;
    wg_buf range; /* for --stdin: the new ID, less all that the remote has */
    wg_error *error;
} summary;

static void summary_clear(summary *s) {
    wg_buf_clear(&s->range);
}

static int read_lines(const summary *s, const wg_buf *input, const char *const *argv, wg_strv *lines) {
    wg_auto(wg_buf) text = {0};
    int r = host_git_run(s->git, (host_call){.input = input, .output = &text}, argv, s->error);
    wg_strv_split(lines, wg_buf_str(&text), "\n");
    return r;
}

static int find_range(summary *s, const wg_map *remote_refs) {
    wg_buf_printf(&s->range, "%s\n", wg_json_str(s->question, "new"));
    return remote_refs_exclude(s->git, remote_refs, &s->range, s->error);
}

static void set_trimmed(json_object *object, const char *key, const char *text) {
    wg_autofree char *trimmed = wg_text_trim(text, text + strlen(text));
    wg_json_set_str(object, key, trimmed);
}

/* Fills the question's array `list` with the commits of `range`, and sets `counter` to their number. */
static int add_commits(const summary *s, const wg_buf *range, const char *list, const char *counter) {
    wg_auto(wg_strv) lines = {0}, count = {0};
    int r = read_lines(s, range, HOST_GIT_ARGV("git", "log", "--stdin", SHOWN_COMMITS, COMMIT_FORMAT), &lines)
                ?: read_lines(s, range, HOST_GIT_ARGV("git", "rev-list", "--stdin", "--count"), &count);
    if (r < 0)
        return r;
    if (lines.count % 3 != 0 || count.count != 1)
        return wg_fail(s->error, -EBADMSG, "its commits cannot be listed");
    for (size_t i = 0; i < lines.count; i += 3) {
        json_object *commit = wg_json_push_object(wg_json_get(s->question, list));
        wg_json_set_str(commit, "id", lines.items[i]);
        set_trimmed(commit, "author", lines.items[i + 1]);
        set_trimmed(commit, "subject", lines.items[i + 2]);
    }
    wg_json_set_int(s->question, counter, strtoll(count.items[0], NULL, 10));
    return 0;
}

static bool has_commit(const host_git *git, const char *id) {
    wg_autofree char *commit = wg_format("%s^{commit}", id);
    return host_git_run(git, (host_call){0}, HOST_GIT_ARGV("git", "cat-file", "-e", commit), NULL) == 0;
}

/* What a forced push takes off the ref is known only if the ref's old commit is here. */
static int add_dropped(const summary *s) {
    const char *old = wg_json_str(s->question, "old");
    if (!wg_json_bool(s->question, "forced") || !has_commit(s->git, old))
        return 0;
    wg_auto(wg_buf) range = {0};
    wg_buf_printf(&range, "%s\n^%s\n", old, wg_json_str(s->question, "new"));
    wg_json_add_array(s->question, "dropped");
    return add_commits(s, &range, "dropped", "dropped_count");
}

/* What the new tip is compared with: the ref's old one, or else where the commits branch off. */
static int find_base(const summary *s, char **base) {
    const char *old = wg_json_str(s->question, "old"), *new = wg_json_str(s->question, "new");
    wg_autofree char *excluded = wg_format("^%s\n", old);
    if (*old && strstr(wg_buf_str(&s->range), excluded)) {
        *base = wg_strdup(old);
        return 0;
    }
    wg_auto(wg_strv) lines = {0};
    int r = read_lines(s, &s->range, HOST_GIT_ARGV("git", "rev-list", "--stdin", "--boundary"), &lines);
    WG_STRV_EACH(line, &lines)
        if (*line == '-' && !*base)
            *base = wg_strdup(line + 1);
    if (!*base)
        *base = wg_strdup(lines.count ? wg_git_object_id("tree", &(wg_buf){0}, strlen(new) / 2).hex : new);
    return r;
}

static int finds_any(const summary *s, const wg_buf *input, const char *command, const wg_strv *paths) {
    wg_auto(wg_strv) words = {0}, lines = {0};
    wg_strv_split(&words, command, " ");
    WG_STRV_EACH(path, paths)
        wg_strv_consume(&words, wg_format(":(glob,icase)%s", path));
    return read_lines(s, input, (const char *const *)words.items, &lines) ?: lines.count > 0;
}

static void caution(json_object *question, const char *word) {
    wg_json_push_str(wg_json_get(question, "cautions"), word);
}

/* A change that a later commit takes back counts too, since CI may run on each. */
static int add_changes(const summary *s, const wg_strv *ci_files) {
    const char *new = wg_json_str(s->question, "new");
    wg_autofree char *base = NULL;
    wg_auto(wg_strv) diffstat = {0};
    int r = find_base(s, &base)
                ?: read_lines(s, NULL, HOST_GIT_ARGV("git", "diff-tree", "-r", STAT_FORMAT, base, new),
                              &diffstat);
    if (r < 0)
        return r;
    wg_json_set_strv(s->question, "diffstat", &diffstat);
    wg_autofree char *between_tips = wg_format("git diff-tree -r --name-only %s %s --", base, new);
    r = finds_any(s, NULL, between_tips, ci_files)
            ?: finds_any(s, &s->range, "git rev-list --stdin --full-history --max-count=1 --", ci_files);
    if (r > 0)
        caution(s->question, "ci");
    return WG_MIN(r, 0);
}

int push_summary_add(const host_git *git, json_object *question, const wg_map *remote_refs,
                     const wg_strv *ci_files, wg_error *error) {
    const char *old = wg_json_str(question, "old"), *new = wg_json_str(question, "new");
    bool is_tag = wg_after(wg_json_str(question, "ref"), "refs/tags/") != NULL;
    bool is_forced =
        *old && *new &&
        (is_tag || host_git_run(git, (host_call){0},
                                HOST_GIT_ARGV("git", "merge-base", "--is-ancestor", old, new), NULL) < 0);
    wg_json_set_bool(question, "forced", is_forced);
    wg_json_add_array(question, "cautions");
    wg_json_add_array(question, "commits");
    wg_json_set_int(question, "commit_count", 0);
    wg_json_add_array(question, "diffstat");
    if (is_forced || !*new)
        caution(question, is_forced ? "forced" : "deletion");
    if (is_tag)
        caution(question, "tag");
    if (!*new)
        return 0;
    wg_auto(summary) s = {git, question, .error = error};
    if (!has_commit(git, new))
        return wg_fail(error, -EPERM, "the host pushes only commits, and tags of commits");
    return find_range(&s, remote_refs) ?: add_commits(&s, &s.range, "commits", "commit_count") ?: add_dropped(&s) ?: add_changes(&s, ci_files);
}

int push_summary_keep(const host_git *git, json_object *question, const wg_map *remote_refs,
                      wg_error *error) {
    wg_auto(summary) s = {git, question, .error = error};
    if (!*wg_json_str(question, "new"))
        return 0;
    return remote_refs_keep(git, remote_refs, error) ?: find_range(&s, remote_refs)
               ?: host_git_run(git, (host_call){.input = &s.range},
                               HOST_GIT_ARGV("git", "pack-objects", "--quiet", "--revs", "objects/pack/pack"),
                               error);
}
