#include "locks.h"

/* A lock is on the key, whatever its value, so any line with that key on the flags' layer finds it out. */
#define A_HOST "allow-host=localhost"
#define A_VARIABLE "env=HOME"
#define A_FOLDER "ro=/"

static int try_line(const char *root, const wg_strv *given, const char *line, wg_error *error) {
    wg_auto(wg_strv) flags = {0};
    WG_STRV_EACH(flag, given)
        wg_strv_add(&flags, flag);
    wg_strv_add(&flags, line);
    wg_policy_sources sources = {.flags = flags};
    wg_policy_sources_default(&sources, root);
    wg_autoptr(wg_policy) policy = NULL;
    return wg_policy_load(&sources, &policy, error);
}

int locks_check_hosts(const char *root, const wg_strv *flags, wg_error *error) {
    return try_line(root, flags, A_HOST, error);
}

int locks_check_options(const char *root, const run_options *options, wg_error *error) {
    const struct {
        const char *option;
        bool given;
        const char *line;
    } uses[] = {
        {"--allow-host", options->hosts.count > 0, A_HOST},  {"--net host", options->host_network, A_HOST},
        {"--env", options->variables.count > 0, A_VARIABLE}, {"--ro", options->read_only.count > 0, A_FOLDER},
        {"--share", options->shares.count > 0, A_FOLDER},
    };
    for (size_t i = 0; i < WG_COUNT(uses); i++) {
        wg_error cause;
        int r = uses[i].given ? try_line(root, &options->policy_flags, uses[i].line, &cause) : 0;
        if (r < 0)
            return wg_fail(error, r, "%s; leave out %s", cause.message, uses[i].option);
    }
    return 0;
}
