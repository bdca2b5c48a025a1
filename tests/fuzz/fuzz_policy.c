/* A policy file either loads and answers questions, or is refused with its name. */
#include <sys/mman.h>

#include "wg/io.h"
#include "wg/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(const wg_policy *policy, const char *path) {
    wg_match match = wg_policy_match(policy, path);
    size_t length = strlen(path);
    if (match.root > length || match.group > length || match.afresh > length)
        abort();
    if ((match.class != WG_PLAIN && !match.rule) || (match.class == WG_JUDGED) != (match.judge != NULL))
        abort();
    wg_policy_secrecy(policy, path);
    wg_policy_leads(policy, path);
    wg_policy_wants_undo(policy, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wg_autoclose int fd = memfd_create("policy", MFD_CLOEXEC);
    if (fd < 0 || wg_write_all(fd, data, size) < 0)
        abort();
    wg_fd_name file = wg_fd_name_of(fd);
    wg_autoptr(wg_policy) policy = NULL;
    wg_error error;
    if (wg_policy_load(&(wg_policy_sources){.user_file = file.text}, &policy, &error) < 0) {
        if (!strstr(error.message, file.text))
            abort();
        return 0;
    }
    static const char *const paths[] = {"a", "a/b/a.md", ".vscode/settings.json",
                                        ".claude/worktrees/a/b/.env"};
    for (size_t i = 0; i < WG_COUNT(paths); i++)
        ask(policy, paths[i]);
    return 0;
}
