/* The input is an index, and its own shared index, in each object format. */
#include "git_tree.h"
#include "wg/gitdir.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const configs[] = {"",
                                          "[core]repositoryFormatVersion=1\n[extensions]objectFormat=sha256"};
    static const char *const outside[] = {".git/a", "../a", "a/.git"};
    wg_auto(input_tree) files = input_tree_of(data, size);
    for (size_t i = 0; i < WG_COUNT(configs); i++) {
        files.config = configs[i];
        wg_gitdir_case change = {
            .tree = &files.tree, .gitdir = ".git", .path = "index", .after = &files.input};
        bool inert = wg_gitdir_is_inert(WG_GITFILE_INDEX, &change, NULL);
        for (size_t j = 0; j < WG_COUNT(outside); j++)
            if (wg_gitdir_tracks(&files.tree, ".git", "", outside[j], &files.input, NULL) != WG_TRACKED_NO &&
                inert)
                abort();
    }
    return 0;
}
