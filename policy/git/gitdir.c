/* The allowlist inside a gitdir. */
#include "wg/gitdir.h"

#include "state.h"
#include "wg/path.h"
#include "wg/repository.h"

/* In a pattern, `*` stands for any text within one part, and a final `/` for all that lies beneath. */
typedef struct row {
    const char *pattern;
    wg_gitfile kind;
} row;

/* These come first, and are compared with the folded path: they carve files out of folders that pass. */
static const row guards[] = {
    {"config", WG_GITFILE_CONFIG},
    {"config.worktree", WG_GITFILE_CONFIG},
    {"commondir", WG_GITFILE_POINTER},
    {"gitdir", WG_GITFILE_POINTER},
    {"objects/info/alternates", WG_GITFILE_POINTER},
    {"objects/info/http-alternates", WG_GITFILE_UNKNOWN},
    {"objects/pack/*.pack", WG_GITFILE_OBJECT},
    {"objects/pack/*.idx", WG_GITFILE_OBJECT},
    {"objects/pack/*.rev", WG_GITFILE_DERIVED},
    {"objects/pack/*.bitmap", WG_GITFILE_DERIVED},
    {"objects/pack/multi-pack-index", WG_GITFILE_DERIVED},
    {"objects/pack/multi-pack-index.d/multi-pack-index-*", WG_GITFILE_DERIVED},
    {"objects/info/commit-graph", WG_GITFILE_DERIVED},
    {"objects/info/commit-graphs/commit-graph-chain", WG_GITFILE_DERIVED},
    {"objects/info/commit-graphs/*.graph", WG_GITFILE_DERIVED},
    {"info/attributes", WG_GITFILE_CHECKOUT},
    {"info/sparse-checkout", WG_GITFILE_CHECKOUT},
    {"index", WG_GITFILE_INDEX},
    {"sharedindex.*", WG_GITFILE_INDEX},
    {"merge_rr", WG_GITFILE_RERERE},
    {"head", WG_GITFILE_REF},
    {"merge_autostash", WG_GITFILE_REF},
    {"notes_merge_ref", WG_GITFILE_REF},
    {"notes_merge_partial", WG_GITFILE_REF},
    {"bisect_expected_rev", WG_GITFILE_REF},
    {"bisect_head", WG_GITFILE_REF},
    {"merge_head", WG_GITFILE_REF},
    {"packed-refs", WG_GITFILE_REF_LIST},
    {"reftable/tables.list", WG_GITFILE_REF_LIST},
    {"reftable/*.ref", WG_GITFILE_REF_LIST},
    {"reftable/*.log", WG_GITFILE_REF_LIST},
    {"rebase-*/update-refs", WG_GITFILE_REF_LIST},
    {"rebase-*/head-name", WG_GITFILE_REF_LIST},
    {"rebase-*/git-rebase-todo", WG_GITFILE_TODO},
    {"sequencer/todo", WG_GITFILE_TODO},
    {"rebase-*/strategy", WG_GITFILE_OPTIONS},
    {"rebase-*/strategy_opts", WG_GITFILE_OPTIONS},
    {"rebase-*/apply-opt", WG_GITFILE_OPTIONS},
    {"sequencer/opts", WG_GITFILE_OPTIONS},
    {"rebase-*/onto", WG_GITFILE_COMMITS},
    {"rebase-*/squash-onto", WG_GITFILE_COMMITS},
    {"rebase-*/orig-head", WG_GITFILE_COMMITS},
    {"rebase-*/head", WG_GITFILE_COMMITS},
    {"rebase-*/autostash", WG_GITFILE_COMMITS},
    {"sequencer/head", WG_GITFILE_COMMITS},
    {"bisect_start", WG_GITFILE_COMMITS},
};

/* Git looks for a name in the gitdir itself before it looks beneath refs/, so `lfs/fix` would hide the branch
 * of that name. Only the names that git and its tools use are DATA. The others are judged as refs. */
static const char messages[] =
    "COMMIT_EDITMSG TAG_EDITMSG NOTES_EDITMSG MERGE_MSG MERGE_MODE SQUASH_MSG BISECT_LOG BISECT_TERMS "
    "BISECT_NAMES BISECT_RUN BISECT_ANCESTORS_OK BISECT_FIRST_PARENT";
static const char rebase_state[] =
    "message author-script done msgnum end patch amend stopped-sha interactive quiet verbose signoff dropped "
    "git-rebase-todo.backup message-squash message-fixup current-fixups rewritten-list rewritten-pending "
    "refs-to-delete gpg_sign_opt cdate_is_adate ignore_date allow_rerere_autoupdate reschedule-failed-exec "
    "no-reschedule-failed-exec drop_redundant_commits keep_redundant_commits next info msg final-commit "
    "threeway sign utf8 keep messageid scissors quoted-cr rebasing applying abort-safety dirtyindex "
    "original-commit rewritten patch-merge-index rerere-autoupdate";

static const row passes[] = {
    {"objects/info/", WG_GITFILE_DATA},
    {"objects/pack/", WG_GITFILE_DATA},
    {"objects/tmp_*", WG_GITFILE_DATA},
    {"objects/tmp_*/", WG_GITFILE_DATA},
    {"objects/*/tmp_*", WG_GITFILE_DATA},
    {"objects/", WG_GITFILE_REF},
    {"refs/", WG_GITFILE_REF},
    {"*_HEAD", WG_GITFILE_REF},
    {"AUTO_MERGE", WG_GITFILE_REF},
    {"opencode", WG_GITFILE_REF},
    {"CLAUDE_BASE", WG_GITFILE_REF},
    {"logs/", WG_GITFILE_REFLOG},
    {"reftable/0x*", WG_GITFILE_DATA},
    {"reftable/tmp_*", WG_GITFILE_DATA},
    {"reftable/", WG_GITFILE_REF},
    {"shallow", WG_GITFILE_COMMITS},
    {"lfs/objects/", WG_GITFILE_DATA},
    {"lfs/tmp/", WG_GITFILE_DATA},
    {"lfs/incomplete/", WG_GITFILE_DATA},
    {"lfs/bad/", WG_GITFILE_DATA},
    {"lfs/", WG_GITFILE_REF},
    {"lost-found/", WG_GITFILE_DATA},
    {"subtree-cache/", WG_GITFILE_DATA},
    {"ref_migration.*/", WG_GITFILE_DATA},

    {"MERGE_*", WG_GITFILE_REF},
    {"*_MSG", WG_GITFILE_REF},
    {"*_EDITMSG", WG_GITFILE_REF},
    {"EDIT_DESCRIPTION", WG_GITFILE_DATA},
    {"REPLACE_EDITOBJ", WG_GITFILE_DATA},
    {"ADD_EDIT.patch", WG_GITFILE_DATA},
    {"BISECT_*", WG_GITFILE_REF},
    {"NOTES_*", WG_GITFILE_REF},
    {"NOTES_MERGE_WORKTREE/", WG_GITFILE_DATA},
    {"rebase-merge/", WG_GITFILE_REF},
    {"rebase-apply/", WG_GITFILE_REF},
    {"sequencer/abort-safety", WG_GITFILE_DATA},
    {"sequencer/", WG_GITFILE_REF},
    {"rr-cache/", WG_GITFILE_PATCH},
    {"gc.pid", WG_GITFILE_DATA},
    {"gc.log", WG_GITFILE_DATA},
    {"description", WG_GITFILE_REF},
    {"locked", WG_GITFILE_REF},
    {"info/exclude", WG_GITFILE_DATA},
    {"info/refs", WG_GITFILE_DATA},
    {"info/lefthook.checksum", WG_GITFILE_DATA},
    {"info/fast-import/", WG_GITFILE_DATA},

    {"packed-refs.new", WG_GITFILE_DATA},
    {"index.stash.*", WG_GITFILE_DATA},
    {"sharedindex_*", WG_GITFILE_DATA},
    {"shallow_*", WG_GITFILE_DATA},
    {"info/refs_*", WG_GITFILE_DATA},
    {"rebased-patches", WG_GITFILE_DATA},
    {"addp-hunk-edit.diff", WG_GITFILE_DATA},
    {"fast_import_crash_*", WG_GITFILE_DATA},
};

static bool matches(const char *pattern, const char *path) {
    for (; *pattern != '*'; pattern++, path++) {
        if (*pattern != *path)
            return false;
        if (!*pattern || wg_streq(pattern, "/"))
            return true;
    }
    size_t part = strcspn(path, "/"), tail = strcspn(pattern + 1, "/");
    return part >= tail && matches(pattern + 1, path + part - tail);
}

static const row *find(const row *rows, size_t count, const char *path) {
    for (size_t i = 0; i < count; i++)
        if (matches(rows[i].pattern, path))
            return &rows[i];
    return NULL;
}

static bool is_loose_object(const char *path) {
    const char *name = wg_path_name(path);
    size_t digits = strspn(name, "0123456789abcdef");
    if (name[digits])
        return false;
    if (matches("lfs/objects/*/*/*", path))
        return digits == 2 * WG_SHA256_SIZE;
    return matches("objects/*/*", path) && name == path + strlen("objects/xx/") &&
           (digits + 2 == 2 * WG_SHA1_SIZE || digits + 2 == 2 * WG_SHA256_SIZE);
}

wg_gitfile wg_gitdir_classify(const char *path) {
    char folded[PATH_MAX];
    if (strlen(path) >= sizeof folded)
        return WG_GITFILE_UNKNOWN;
    if (wg_after(path, "modules/") || wg_after(path, "worktrees/"))
        return WG_GITFILE_NESTED;
    wg_path_fold(path, folded);
    if (wg_after(folded, "hooks/"))
        return matches("hooks/*.sample", path) ? WG_GITFILE_SAMPLE : WG_GITFILE_HOOK;
    /* Any file in these two defines a remote, whatever it is called. */
    if (wg_after(folded, "remotes/") || wg_after(folded, "branches/"))
        return WG_GITFILE_UNKNOWN;
    if (wg_ends_with(path, ".lock"))
        return WG_GITFILE_LOCK;
    if (is_loose_object(folded))
        return WG_GITFILE_OBJECT;

    /* Git would skip a patch that it lacks, but without `last` it sees no `git am` to go on with. */
    const char *applied = wg_after(folded, "rebase-apply/");
    if (applied && *applied &&
        (wg_is_one_of(applied, "last patch") || !applied[strspn(applied, "-0123456789")]))
        return WG_GITFILE_PATCH;

    const row *found = find(guards, WG_COUNT(guards), folded);
    const char *of_rebase = wg_after(path, "rebase-merge/") ?: wg_after(path, "rebase-apply/");
    if (!found && wg_is_one_of(of_rebase ?: path, of_rebase ? rebase_state : messages))
        return WG_GITFILE_DATA;
    if (!found)
        found = find(passes, WG_COUNT(passes), path);
    return found ? found->kind : WG_GITFILE_UNKNOWN;
}

const wg_rule *wg_gitdir_rule(const wg_policy *policy, wg_gitfile kind) {
    static const char *const names[] = {
        [WG_GITFILE_OBJECT] = "git-object",     [WG_GITFILE_DERIVED] = "git-derived",
        [WG_GITFILE_CHECKOUT] = "git-checkout", [WG_GITFILE_DATA] = "git-data",
        [WG_GITFILE_LOCK] = "git-lock",         [WG_GITFILE_UNKNOWN] = "git-unknown",
        [WG_GITFILE_HOOK] = "git-hook",         [WG_GITFILE_SAMPLE] = "git-sample",
        [WG_GITFILE_CONFIG] = "git-config",     [WG_GITFILE_POINTER] = "git-pointer",
        [WG_GITFILE_NESTED] = "git-unknown",    [WG_GITFILE_INDEX] = "git-index",
        [WG_GITFILE_REF] = "git-ref",           [WG_GITFILE_REF_LIST] = "git-ref",
        [WG_GITFILE_TODO] = "git-todo",         [WG_GITFILE_OPTIONS] = "git-options",
        [WG_GITFILE_RERERE] = "git-rerere",     [WG_GITFILE_REFLOG] = "git-history",
        [WG_GITFILE_COMMITS] = "git-history",   [WG_GITFILE_PATCH] = "git-history",
    };
    return names[kind] ? wg_policy_rule(policy, names[kind]) : NULL;
}

/* Git reads these under a lock, or to learn what to lock. A stale answer would lose the other side's commit.
 * Objects are named by their content, so only the folders that gain them can go stale. */
bool wg_gitdir_is_volatile(const char *path) {
    static const char *const steady[] = {"objects", "objects/*/", "lfs/objects/", "hooks",
                                         "hooks/",  "info",       "info/"};
    if (wg_ends_with(path, ".lock") || wg_after(path, "objects/info/"))
        return true;
    for (size_t i = 0; i < WG_COUNT(steady); i++)
        if (matches(steady[i], path))
            return false;
    return *path != '\0';
}

bool wg_gitdir_replaces_refs(wg_gitfile kind, const char *path) {
    return kind == WG_GITFILE_REF_LIST && (wg_streq(path, "packed-refs") || wg_after(path, "reftable/"));
}

bool wg_gitdir_is_autostash(const char *path) {
    wg_autofree char *folded = wg_path_folded(path);
    return wg_streq(folded, "merge_autostash") || matches("rebase-*/autostash", folded);
}

bool wg_gitdir_is_inert(wg_gitfile kind, const wg_gitdir_case *change, wg_buf *reason) {
    static const state_judge judges[] = {
        [WG_GITFILE_HOOK] = wg_git_judge_hook,         [WG_GITFILE_SAMPLE] = wg_git_judge_sample,
        [WG_GITFILE_INDEX] = wg_git_judge_index,       [WG_GITFILE_REF] = wg_git_judge_ref,
        [WG_GITFILE_REF_LIST] = wg_git_judge_ref_list, [WG_GITFILE_TODO] = wg_git_judge_todo,
        [WG_GITFILE_OPTIONS] = wg_git_judge_options,   [WG_GITFILE_RERERE] = wg_git_judge_rerere,
    };
    if (kind == WG_GITFILE_DATA || kind == WG_GITFILE_LOCK || kind >= WG_GITFILE_REFLOG)
        return true;
    wg_error error = {"it is not known to be plain data"};
    if (judges[kind] && judges[kind](change, &error) == 0)
        return true;
    if (reason)
        wg_buf_puts(reason, error.message);
    return false;
}
