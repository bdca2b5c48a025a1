/* Git's pointer files. What passes must lead the host to a place in the workspace. */
#include "wg/path.h"
#include "wg/pointer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A tree in which every path is a repository. */
static int any_stat(wg_tree *tree, const char *path, struct stat *st) {
    (void)tree, (void)path;
    *st = (struct stat){.st_mode = S_IFDIR};
    return 0;
}

static int any_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    (void)tree, (void)folder;
    return visit(data, "HEAD", S_IFREG) + visit(data, "commondir", S_IFREG);
}

static bool all_own(void *data, const char *gitdir) {
    (void)data, (void)gitdir;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const paths[] = {"a/.git", ".git/worktrees/a/commondir", ".git/worktrees/a/gitdir",
                                        ".git/objects/info/alternates"};
    wg_place place = {.root = (char[]){"/nonexistent/ws"}, .mountpoint = (char[]){"/nonexistent/mnt"}};
    wg_tree tree = {.stat = any_stat, .list = any_list, .place = &place};
    wg_pointer_context context = {&tree, all_own, NULL};
    wg_auto(wg_buf) text = {0};
    wg_buf_add(&text, data, size);

    for (size_t i = 0; i < WG_COUNT(paths); i++) {
        wg_auto(wg_buf) published = {0}, reason = {0};
        if (wg_pointer_judge(&context, paths[i], NULL, &text, &published, &reason) != WG_POINTER_INERT ||
            i > 0 || size == 0)
            continue;
        wg_autofree char *target = wg_pointer_parse(".git", &published);
        wg_autofree char *joined = wg_path_join(*target == '/' ? "" : "/nonexistent/ws/a", target);
        wg_autofree char *reached = wg_path_normalize(joined);
        if (!wg_path_within(reached, place.root))
            abort();
    }
    return 0;
}
