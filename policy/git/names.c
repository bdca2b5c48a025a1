/* Git reads some of its files with the parser for revisions, which also takes `1a2b~2`, `:/text` and
 * `v1-3-g1a2b`. Only what git itself writes is accepted here: IDs, and the names of refs, which are judged as
 * files of their own. */
#include <ctype.h>
#include <strings.h>

#include "reftable.h"
#include "wg/gitnames.h"
#include "wg/path.h"
#include "wg/reftable.h"
#include "wg/repository.h"

#define BLANKS " \t\r"
#define HEX "0123456789abcdefABCDEF"
#define SHORTEST_ID 4

typedef struct reading {
    const char *text;
    wg_name_fn visit;
    void *data;
} reading;

bool wg_gitdir_names_objects(wg_gitfile kind) {
    return kind == WG_GITFILE_INDEX || kind == WG_GITFILE_REF || kind == WG_GITFILE_REF_LIST ||
           kind == WG_GITFILE_TODO || kind == WG_GITFILE_REFLOG || kind == WG_GITFILE_COMMITS;
}

static void found(const reading *r, const char *at, size_t length) {
    wg_oid id = {0};
    for (size_t i = 0; i < length; i++)
        id.hex[i] = (char)tolower((unsigned char)at[i]);
    if (!wg_oid_is_null(&id) || wg_git_id_length(id.hex) == 0)
        r->visit(r->data, id.hex, (size_t)(at - r->text));
}

/* Returns what follows the whole ID at `at`, or NULL if there is none. */
static const char *take_id(const reading *r, const char *at) {
    size_t length = wg_git_id_length(at);
    if (length > 0)
        found(r, at, length);
    return length > 0 ? at + length : NULL;
}

static bool ends_line(const char *at) {
    at += strspn(at, BLANKS);
    return !*at || *at == '\n';
}

static size_t word_length(const char *at) {
    return strcspn(at, BLANKS "\n");
}

static const char *next_word(const char *at) {
    at += word_length(at);
    return at + strspn(at, BLANKS);
}

/* Git looks for a name in the gitdir itself before it looks beneath refs/, and takes any file that holds an
 * ID.
 */
static bool may_be_unjudged_file(const char *name) {
    wg_gitfile kind = wg_gitdir_classify(wg_after(name, "main-worktree/") ?: name);
    return kind != WG_GITFILE_UNKNOWN && kind != WG_GITFILE_REF && kind != WG_GITFILE_REFLOG &&
           kind != WG_GITFILE_HOOK && kind != WG_GITFILE_CONFIG && kind != WG_GITFILE_INDEX;
}

static bool may_be_id(const char *word) {
    size_t length = strlen(word);
    return length >= SHORTEST_ID && length <= (size_t)2 * WG_SHA256_SIZE && strspn(word, HEX) == length;
}

bool wg_git_names_only_a_ref(const char *revision) {
    const char *dash = strrchr(revision, '-');
    bool describes = dash && dash[1] == 'g' && may_be_id(dash + 2);
    return !may_be_id(revision) && !describes && !strpbrk(revision, "~^:") && !strstr(revision, "@{") &&
           !may_be_unjudged_file(revision);
}

static bool take_revision(const reading *r, const char *at) {
    wg_autofree char *word = wg_strndup(at, word_length(at));
    if (!may_be_id(word))
        return wg_git_names_only_a_ref(word);
    found(r, at, strlen(word));
    return true;
}

/* `rest` follows the two IDs of a reflog's line. Git takes a whole ID or a name from the message. */
static bool read_log_message(const reading *r, const char *rest) {
    const char *at = rest + strcspn(rest, ">\n");
    at = *at == '>' ? wg_after(at + 1 + strspn(at + 1, BLANKS "\v\f+-0123456789"), PREVIOUS_BRANCH) : NULL;
    if (!at || take_id(r, at))
        return true;
    wg_autofree char *name = wg_strndup(at, word_length(at));
    return !may_be_unjudged_file(name);
}

/* `merge [-C COMMIT] LABEL...` has several revisions, and a comment may follow. */
static bool read_step(const reading *r, const char *line) {
    const char *at = line + strspn(line, BLANKS);
    wg_autofree char *verb = wg_strndup(at, word_length(at));
    bool merges = wg_is_one_of(verb, "merge m");
    if (!merges && !wg_is_one_of(verb, "pick p revert edit e reword r squash s fixup f reset t"))
        return true;
    at = next_word(at);
    if (at[0] == '-' && (at[1] == 'C' || at[1] == 'c'))
        at += 2 + strspn(at + 2, BLANKS);
    bool understood = take_revision(r, at);
    for (at = next_word(at); merges && understood && !ends_line(at) && !wg_after(at, "# ");
         at = next_word(at))
        understood = take_revision(r, at);
    return understood;
}

/* A line as wg_stack has it. A reftable's names never lead to other files. */
static void read_record(const reading *r, const char *line) {
    const char *rest =
        wg_after(line, "ref ") || wg_after(line, "log ") ? take_id(r, next_word(next_word(line))) : NULL;
    if (rest && *rest == ' ' && take_id(r, rest + 1) && *line == 'l')
        read_log_message(r, rest);
}

static bool read_line(const reading *r, wg_gitfile kind, const char *file, const char *line) {
    if (kind == WG_GITFILE_TODO)
        return read_step(r, line);
    if (strcasecmp(file, WG_REFTABLE_LIST) == 0) {
        read_record(r, line);
        return true;
    }
    if (ends_line(line))
        return true;
    if (kind == WG_GITFILE_COMMITS && strcasecmp(file, "BISECT_START") == 0)
        return take_revision(r, line) && ends_line(line + word_length(line));
    const char *rest = take_id(r, line + (kind == WG_GITFILE_REF_LIST && *line == '^'));
    if (kind == WG_GITFILE_REF_LIST) /* wg_git_judge_ref_list() has checked the other lines */
        return true;
    if (kind == WG_GITFILE_REFLOG)
        return rest && *rest == ' ' && take_id(r, rest + 1) && read_log_message(r, rest);
    return rest && (ends_line(rest) || (*rest == '\t' && wg_streq(file, "FETCH_HEAD")));
}

static int take_value(void *data, const char *name, const char *value) {
    const reading *r = data;
    wg_oid id;
    (void)name;
    if (value && wg_git_parse_id(value, &id) && !wg_oid_is_null(&id))
        r->visit(r->data, id.hex, 0);
    return 0;
}

/* Git reads these with parsers of their own, too. */
static bool is_pseudo_ref(const char *path) {
    wg_autofree char *name = wg_path_folded(path);
    return !strchr(name, '/') &&
           (!*name || wg_ends_with(name, "head") ||
            wg_is_one_of(name, "auto_merge merge_autostash notes_merge_ref notes_merge_partial "
                               "bisect_expected_rev opencode claude_base"));
}

int wg_git_each_name(wg_gitfile kind, const char *path, const wg_buf *text, wg_name_fn visit, void *data,
                     wg_error *error) {
    reading r = {wg_buf_str(text), visit, data};
    if (text->len == 0 || (kind == WG_GITFILE_REF && wg_after(r.text, "ref:")))
        return 0;
    if (kind == WG_GITFILE_REF_LIST && wg_reftable_is_table(path))
        return wg_reftable_read(text, take_value, take_value, &r) == 0
                   ? 0
                   : wg_fail(error, -EBADMSG, "it is not a table as git writes them");
    /* Git takes anything else for a broken ref, as it means to with the `refs/heads` beside a reftable. */
    if (kind == WG_GITFILE_REF && !is_pseudo_ref(path)) {
        take_id(&r, r.text);
        return 0;
    }
    if (strlen(r.text) != text->len)
        return wg_fail(error, -EBADMSG, "it holds a NUL byte");
    for (const char *line = r.text; *line;) {
        size_t length = strcspn(line, "\n");
        if (!read_line(&r, kind, path, line))
            return wg_fail(error, -EBADMSG, "'%.*s' does not name a commit as git would",
                           (int)WG_MIN(length, 200), line);
        line += length + (line[length] != '\0');
    }
    return 0;
}

static void add_name(void *ids, const char *id, size_t offset) {
    (void)offset;
    wg_map_put(ids, id, NULL);
}

int wg_git_names(wg_gitfile kind, const char *path, const wg_buf *text, wg_map *ids, wg_error *error) {
    return wg_git_each_name(kind, path, text, add_name, ids, error);
}

bool wg_git_only_records(const char *name) {
    return wg_after(name, "logs/")
               ? !wg_streq(name, "logs/refs/stash")
               : wg_is_one_of(name, "ORIG_HEAD FETCH_HEAD AUTO_MERGE REBASE_HEAD CLAUDE_BASE opencode");
}
