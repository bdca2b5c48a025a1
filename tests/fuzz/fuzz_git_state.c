/* The input is each of the smaller files of a gitdir in turn, and a path there. */
#include "git_tree.h"
#include "wg/gitdir.h"
#include "wg/reftable.h"
#include "wg/repository.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const paths[] = {
    "HEAD",
    "refs/heads/a",
    "packed-refs",
    "reftable/tables.list",
    "reftable/a.ref",
    "rebase-merge/update-refs",
    "rebase-merge/git-rebase-todo",
    "rebase-merge/strategy",
    "rebase-merge/strategy_opts",
    "rebase-apply/apply-opt",
    "sequencer/opts",
    "hooks/pre-push",
    "MERGE_RR",
};

static void check_ref(void *data, const char *name, const char *id, bool packed) {
    (void)data, (void)packed;
    if (!name || wg_git_id_length(id) != strlen(id))
        abort();
}

static int read_as_stack(input_tree *files, wg_buf *text) {
    char list[] = "a.ref\n";
    return wg_stack_read(&files->tree, ".git", &(wg_buf){list, strlen(list)}, text);
}

/* The table that the host gets must say what was judged. */
static void check_stack(input_tree *files, size_t id_size) {
    wg_auto(wg_buf) text = {0}, table = {0}, again = {0};
    wg_autofree char *name = NULL;
    if (read_as_stack(files, &text) < 0 || wg_stack_write(&text, id_size, &table, &name) < 0)
        return;
    wg_auto(input_tree) written = input_tree_of((const uint8_t *)table.data, table.len);
    if (read_as_stack(&written, &again) < 0 || !wg_buf_equal(&text, &again))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static wg_policy *policy;
    if (!policy && wg_policy_load(&(wg_policy_sources){0}, &policy, NULL) < 0)
        abort();
    wg_auto(input_tree) files = input_tree_of(data, size);
    for (size_t i = 0; i < WG_COUNT(paths); i++) {
        wg_auto(wg_buf) reason = {0};
        wg_gitfile kind = wg_gitdir_classify(paths[i]);
        wg_gitdir_case change = {policy, &files.tree, ".git", paths[i], NULL, &files.input, &files.tree};
        bool inert = wg_gitdir_is_inert(kind, &change, &reason);
        if (inert == (reason.len > 0) ||
            (inert && kind == WG_GITFILE_TODO && memmem(data, size, "\nexec ", 6)))
            abort();
    }
    check_stack(&files, WG_SHA1_SIZE);
    check_stack(&files, WG_SHA256_SIZE);
    wg_gitdir_classify(files.input.data);
    wg_gitdir_is_volatile(files.input.data);
    char gitdir[] = ".git";
    for (int has_reftable = 0; has_reftable <= 1; has_reftable++)
        wg_git_each_ref(&(wg_repository){&files.tree, gitdir, gitdir, WG_SHA1_SIZE, has_reftable}, check_ref,
                        NULL);
    return 0;
}
