/* Refs, and the files in which a rebase, a cherry-pick or `git am` keeps its place. */
#include "state.h"

#include <ctype.h>
#include <fnmatch.h>

#include "reftable.h"
#include "wg/gitconfig.h"
#include "wg/map.h"
#include "wg/path.h"
#include "wg/repository.h"

#define SPACES " \t\r\n"
#define REPLACEMENTS "refs/replace/"

/* Git would stop reading at a NUL in some places and not in others. */
static int split_text(const wg_buf *text, const char *separators, wg_strv *pieces, wg_error *why) {
    if (strlen(wg_buf_str(text)) != text->len)
        return wg_fail(why, -EBADMSG, "it holds a NUL byte");
    wg_strv_split(pieces, wg_buf_str(text), separators);
    return 0;
}

static bool is_object_id(const char *text) {
    size_t length = wg_git_id_length(text);
    return length > 0 && !text[length];
}

static bool is_replacement(const char *name) {
    wg_autofree char *folded = wg_path_folded(name);
    return wg_path_within(folded, "refs/replace") != NULL;
}

/* Git makes a file of a ref's name when it updates it. */
static int check_ref_name(const char *name, wg_error *why) {
    if (!wg_after(name, "refs/") || !wg_path_is_tree_path(name) || strpbrk(name, SPACES "\\"))
        return wg_fail(why, -EPERM, "it names '%.200s', which is not a ref beneath refs/", name);
    if (is_replacement(name))
        return wg_fail(why, -EPERM, "%.200s would make git show one object in place of another", name);
    return 0;
}

/* Git would read that file first, and nothing judges an ID in it. */
static int check_unshadowed(const char *name, wg_error *why) {
    const char *shortest = wg_after(name, "refs/heads/") ?: wg_after(name, "refs/tags/") ?: wg_after(name, "refs/remotes/") ?: wg_after(name, "refs/");
    if (shortest && wg_gitdir_classify(shortest) == WG_GITFILE_DATA)
        return wg_fail(why, -EPERM, "git would take its own file %.200s for this ref; choose another name",
                       shortest);
    return 0;
}

int wg_git_judge_ref(const wg_gitdir_case *change, wg_error *why) {
    if (is_replacement(change->path))
        return check_ref_name(change->path, why);
    if (!change->before && check_unshadowed(change->path, why) < 0)
        return -EPERM;

    /* Agents note a commit in these. OpenCode makes a path of whatever it finds there. */
    const char *text = wg_buf_str(change->after);
    if (wg_is_one_of(change->path, "opencode CLAUDE_BASE")) {
        size_t length = wg_git_id_length(text);
        bool whole = length + strspn(text + length, SPACES) == change->after->len;
        return whole ? 0 : wg_fail(why, -EBADMSG, "it holds something other than a commit's ID");
    }

    if (wg_after(text, "ref:")) {
        wg_auto(wg_strv) words = {0};
        if (split_text(change->after, SPACES, &words, why) < 0)
            return -EBADMSG;
        bool joined = !wg_streq(words.items[0], "ref:");
        if (words.count != (joined ? 1 : 2))
            return wg_fail(why, -EBADMSG, "it does not name exactly one ref");
        return check_ref_name(joined ? words.items[0] + strlen("ref:") : words.items[1], why);
    }

    /* Without a valid HEAD git passes the gitdir over, and looks for another. */
    wg_autofree char *name = wg_path_folded(change->path);
    bool begun = change->after->len == 0 && (!change->before || change->before->len == 0);
    if (wg_streq(name, "head") && !begun && wg_git_id_length(text) == 0)
        return wg_fail(why, -EBADMSG, "it names neither a branch nor a commit");
    return 0;
}

/* `git gc` packs the host's own replacements with all other refs. */
static bool is_loose_ref(const wg_gitdir_case *change, const char *name, const char *id, size_t length) {
    wg_oid loose;
    return change->host && wg_path_is_tree_path(name) && wg_after(name, "refs/") &&
           wg_git_read_ref(change->host, change->gitdir, name, &loose) && strlen(loose.hex) == length &&
           memcmp(loose.hex, id, length) == 0;
}

static int check_packed_line(const wg_gitdir_case *change, const char *line, wg_error *why) {
    if (wg_after(line, "# pack-refs with:") && !strchr(line, '/'))
        return 0;
    if (*line == '^' && is_object_id(line + 1))
        return 0;
    size_t length = wg_git_id_length(line);
    if (length == 0 || line[length] != ' ')
        return wg_fail(why, -EBADMSG, "'%.200s' is not a packed ref", line);
    int result = check_ref_name(line + length + 1, why) ?: check_unshadowed(line + length + 1, why);
    return result < 0 && !is_loose_ref(change, line + length + 1, line, length) ? result : 0;
}

typedef struct table_check {
    const wg_gitdir_case *change;
    wg_map hosts; /* "name value" for each replacement in the host's tables */
    bool knows_hosts;
    wg_error *why;
} table_check;

static bool is_table(const char *name) {
    return !strchr(name, '/') && (wg_ends_with(name, ".ref") || wg_ends_with(name, ".log"));
}

static int note_replacement(void *hosts, const char *name, const char *value) {
    wg_autofree char *pair = value && wg_after(name, REPLACEMENTS) ? wg_format("%s %s", name, value) : NULL;
    if (pair)
        wg_map_put(hosts, pair, NULL);
    return 0;
}

static void read_hosts_tables(const wg_gitdir_case *change, wg_map *hosts) {
    wg_autofree char *folder = wg_path_join(change->gitdir, "reftable");
    wg_auto(wg_buf) list = {0};
    wg_auto(wg_strv) names = {0};
    if (change->host && wg_git_read(change->host, folder, "tables.list", WG_MIB, &list) == 0)
        wg_strv_split(&names, wg_buf_str(&list), "\n");
    WG_STRV_EACH(name, &names) {
        wg_auto(wg_buf) bytes = {0};
        if (is_table(name) && wg_git_read(change->host, folder, name, WG_GITDIR_INDEX_LIMIT, &bytes) == 0)
            wg_reftable_read(&bytes, note_replacement, NULL, hosts);
    }
}

/* Git merges tables as it goes, the host's own replacements with all other refs. */
static int check_table_ref(void *data, const char *name, const char *value) {
    table_check *check = data;
    if (!value || !wg_after(name, REPLACEMENTS))
        return value && wg_after(value, REPLACEMENTS) ? check_ref_name(value, check->why) : 0;
    if (!check->knows_hosts)
        read_hosts_tables(check->change, &check->hosts);
    check->knows_hosts = true;
    wg_autofree char *pair = wg_format("%s %s", name, value);
    return wg_map_has(&check->hosts, pair) ? 0 : check_ref_name(name, check->why);
}

static int judge_table(const wg_gitdir_case *change, wg_error *why) {
    table_check check = {.change = change, .why = why};
    int result = change->after->len ? wg_reftable_read(change->after, check_table_ref, NULL, &check) : 0;
    wg_map_clear(&check.hosts);
    return result == -EBADMSG ? wg_fail(why, result, "it is not a table as git writes them") : result;
}

static int check_listed(const wg_gitdir_case *change, const char *file, const char *line, wg_error *why) {
    if (wg_streq(file, "packed-refs"))
        return check_packed_line(change, line, why);
    if (wg_streq(file, "tables.list"))
        return is_table(line) ? 0 : wg_fail(why, -EPERM, "'%.200s' is not the name of a table here", line);
    return is_object_id(line) || wg_streq(line, "detached HEAD") ? 0 : check_ref_name(line, why);
}

int wg_git_judge_ref_list(const wg_gitdir_case *change, wg_error *why) {
    wg_autofree char *file = wg_path_folded(wg_path_name(change->path));
    if (is_table(file))
        return judge_table(change, why);
    wg_auto(wg_strv) lines = {0};
    wg_auto(wg_strv) old_lines = {0};
    wg_auto(wg_map) odd = {0}; /* what would be held, had the host not written it */
    if (split_text(change->after, "\n", &lines, why) < 0)
        return -EBADMSG;
    if (change->before)
        wg_strv_split(&old_lines, wg_buf_str(change->before), "\n");
    WG_STRV_EACH(line, &old_lines)
        if (check_listed(change, file, line, NULL) < 0)
            wg_map_put(&odd, line, NULL);
    WG_STRV_EACH(line, &lines)
        if (!wg_map_has(&odd, line) && check_listed(change, file, line, why) < 0)
            return -EPERM;
    return 0;
}

/* Whether `word` fits one of the globs in a list of [git state]. */
static bool is_allowed(const wg_policy *policy, const char *list, const char *word) {
    const wg_strv *lines = wg_policy_values(policy, "git", "state", list);
    WG_STRV_EACH(line, lines) {
        if (wg_is_one_of(word, line))
            return true;
        wg_auto(wg_strv) globs = {0};
        if (strpbrk(line, "*["))
            wg_strv_split(&globs, line, " ");
        WG_STRV_EACH(glob, &globs)
            if (fnmatch(glob, word, 0) == 0)
                return true;
    }
    return false;
}

int wg_git_judge_todo(const wg_gitdir_case *change, wg_error *why) {
    wg_auto(wg_strv) lines = {0};
    if (split_text(change->after, "\n", &lines, why) < 0)
        return -EBADMSG;
    WG_STRV_EACH(line, &lines) {
        /* Every verb starts with a letter. Any other line is a comment or an error, whatever the comment
         * character is. */
        if (!isalpha((unsigned char)line[strspn(line, " \t")]))
            continue;
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, line, SPACES);
        if (!is_allowed(change->policy, "verbs", words.items[0]))
            return wg_fail(why, -EPERM, "git would carry out '%.400s'", line);
        if (wg_is_one_of(words.items[0], "update-ref u") && words.count > 1 &&
            check_ref_name(words.items[1], why) < 0)
            return -EPERM;
    }
    return 0;
}

/* Versions of git quote these words in different ways, so a word may be wrapped in quotes but hold none. */
static int check_word(const wg_policy *policy, const char *list, const char *quoted, wg_error *why) {
    const char *start = quoted + strspn(quoted, "'\"");
    size_t length = strcspn(start, "'\"\\" SPACES);
    wg_autofree char *word = wg_strndup(start, length);
    const char *value = strchr(word, '='), *bare = wg_after(word, "--");
    bool whole = !start[length + strspn(start + length, "'\"")];
    bool stays_inside = !value || (value[1] != '/' && !strstr(value, "..") && !strcasestr(value, ".git"));
    if (whole && stays_inside &&
        is_allowed(policy, list, bare && wg_streq(list, "merge-options") ? bare : word))
        return 0;
    return wg_fail(why, -EPERM, "%.200s is not among the known %s", quoted, list);
}

static int check_sequencer_options(const wg_gitdir_case *change, wg_error *why) {
    wg_auto(wg_gitconfig) config = {0};
    int result = wg_gitconfig_parse(change->after, &config, why);
    for (size_t i = 0; result == 0 && i < config.count; i++) {
        const wg_gitconfig_entry *entry = &config.entries[i];
        const char *value = entry->value ? entry->value : "";
        if (wg_streq(entry->key, "options.strategy"))
            result = check_word(change->policy, "strategies", value, why);
        else if (wg_streq(entry->key, "options.strategy-option"))
            result = check_word(change->policy, "merge-options", value, why);
        else
            result = check_word(change->policy, "sequencer-options", entry->key, why);
    }
    return result;
}

int wg_git_judge_options(const wg_gitdir_case *change, wg_error *why) {
    wg_autofree char *file = wg_path_folded(wg_path_name(change->path));
    if (wg_streq(file, "opts"))
        return check_sequencer_options(change, why);

    /* The strategy's name becomes part of a command's, just as it is. */
    bool strategy = wg_streq(file, "strategy");
    const char *list = strategy                      ? "strategies"
                       : wg_streq(file, "apply-opt") ? "apply-options"
                                                     : "merge-options";
    wg_auto(wg_strv) words = {0};
    int result = split_text(change->after, strategy ? "\n" : SPACES, &words, why);
    for (size_t i = 0; result == 0 && i < words.count; i++)
        result = check_word(change->policy, list, words.items[i], why);
    return result;
}

int wg_git_judge_rerere(const wg_gitdir_case *change, wg_error *why) {
    return change->after->len == 0 ? 0 : wg_fail(why, -EPERM, "git would rewrite each file that it names");
}
