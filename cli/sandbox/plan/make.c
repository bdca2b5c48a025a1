#include "make.h"

#include <unistd.h>

#include "broker/allowed_hosts.h"
#include "broker/policy_locks.h"
#include "bwrap.h"
#include "cli.h"
#include "key_hosts.h"
#include "steps.h"
#include "wg/path.h"
#include "wg/text.h"
#include "wg/tree.h"

static bool has_forward(const run_options *options) {
    for (size_t i = 0; i < options->port_count; i++)
        if (options->ports[i].forward)
            return true;
    return false;
}

static int check_locks(const run_plan *plan, wg_error *error) {
    if (!policy_locks_exist(plan->policy))
        return 0;
    const run_options *options = plan->options;
    const struct {
        const char *option;
        bool given;
        policy_lock lock;
    } uses[] = {
        {"--allow-host", options->hosts.count > 0, LOCK_HOSTS},
        {"--net host", options->host_network, LOCK_HOSTS},
        {"--net host", options->host_network, LOCK_FORWARDS},
        {"--forward", has_forward(options), LOCK_FORWARDS},
        {"--env", options->variables.count > 0, LOCK_VARIABLES},
        {"--ro", options->read_only.count > 0, LOCK_FOLDERS},
        {"--share", options->shares.count > 0, LOCK_FOLDERS},
    };
    for (size_t i = 0; i < WG_COUNT(uses); i++) {
        wg_error cause;
        int r =
            uses[i].given ? policy_locks_check(plan->root, &options->policy_flags, uses[i].lock, &cause) : 0;
        if (r < 0)
            return wg_fail(error, r, "%s; leave out %s", cause.message, uses[i].option);
    }
    return 0;
}

static bool answers_to(const run_plan *plan, const char *preset, const char *command) {
    WG_STRV_EACH(line, wg_policy_values(plan->policy, "preset", preset, "command"))
        if (wg_is_one_of(command, line))
            return true;
    return false;
}

static int choose_presets(run_plan *plan, wg_error *error) {
    wg_auto(wg_strv) known = {0};
    wg_policy_sections(plan->policy, "preset", &known);
    wg_strv_add(&plan->presets, PLAN_BASE);
    WG_STRV_EACH(preset, &known)
        if (!plan->options->no_presets &&
            answers_to(plan, preset, wg_path_name(plan->options->command.items[0])))
            wg_strv_add_unique(&plan->presets, preset);

    WG_STRV_EACH(preset, &plan->options->presets) {
        if (!wg_strv_contains(&known, preset)) {
            const char *guess = wg_text_suggest(preset, (const char *const *)known.items);
            wg_autofree char *all = wg_strv_join(&known, ", ");
            return guess ? wg_fail(error, -EINVAL, "unknown preset '%s' (did you mean '%s'?)", preset, guess)
                         : wg_fail(error, -EINVAL, "unknown preset '%s'; there are: %s", preset, all);
        }
        wg_strv_add_unique(&plan->presets, preset);
    }
    return 0;
}

static int add_folder(run_plan *plan, const char *root, const char *why, wg_error *error) {
    for (size_t i = 0; i < plan->folder_count; i++) {
        const char *other = plan->folders[i].root;
        if (wg_path_within(root, other))
            return 0;
        if (wg_path_within(other, root))
            return wg_fail(error, -EINVAL, "cannot share %s: it holds %s, which has a guard of its own", root,
                           other);
    }
    int r = mounts_guard(&plan->mounts, root, why, error);
    if (r == 0)
        WG_APPEND(plan->folders, plan->folder_count)->root = wg_strdup(root);
    return r;
}

static int add_external_gitdir(run_plan *plan, plan_folder *folder, wg_error *error) {
    wg_autoptr(wg_disk) disk = NULL;
    int r = wg_disk_open(folder->root, &disk, error);
    if (r < 0 || !disk->place.external_gitdir ||
        mounts_shows(&plan->mounts, disk->place.external_gitdir, MOUNT_GUARDED))
        return r;
    folder->external_gitdir = wg_strdup(disk->place.external_gitdir);
    return mounts_guard(&plan->mounts, folder->external_gitdir, "the outside gitdir", error);
}

static int add_folders(run_plan *plan, wg_error *error) {
    int r = add_folder(plan, plan->root, "the workspace", error);
    for (size_t i = 0; r == 0 && i < plan->options->shares.count; i++) {
        const char *typed = plan->options->shares.items[i];
        wg_autofree char *path = plan_expand(typed, plan->directory);
        wg_autofree char *dotted = wg_format("%s/.", path ? path : typed), *real = realpath(dotted, NULL);
        if (!real)
            return wg_fail(error, wg_errno(), "cannot share '%s': %s", typed, strerror(errno));
        r = add_folder(plan, real, "a shared folder", error);
    }
    for (size_t i = 0; r == 0 && i < plan->folder_count; i++)
        r = add_external_gitdir(plan, &plan->folders[i], error);
    return r;
}

static const char *read_only_problem(int code) {
    switch (code) {
    case -EXDEV:
        return "it lies in a writable folder of the sandbox; guard it in the policy instead";
    case -EPERM:
        return "the sandbox has its own there, or it is part of writeguard's state or of $XDG_RUNTIME_DIR";
    case -ENOTSUP:
        return "it is neither a folder nor a regular file";
    default:
        return strerror(-code);
    }
}

/* What a flag names must be there. A policy serves many workspaces, so what it names need not be. */
static int add_read_only(run_plan *plan, const wg_strv *paths, bool flag, wg_strv *named, wg_error *error) {
    WG_STRV_EACH(typed, paths) {
        wg_autofree char *path = plan_expand(typed, flag ? plan->directory : plan->root);
        char *real = NULL;
        int r = path && *typed ? mounts_expose(&plan->mounts, path, "--ro or the policy", &real) : -ENOENT;
        if (r == 0)
            wg_strv_consume(named, real);
        else if (flag || (r != -ENOENT && r != -EXDEV))
            return wg_fail(error, r, "cannot add '%s' read-only: %s", typed, read_only_problem(r));
    }
    return 0;
}

static void add_listed(run_plan *plan, const char *key, const char *why) {
    wg_auto(wg_strv) paths = {0};
    plan_words(plan, key, &paths);
    WG_STRV_EACH(typed, &paths) {
        wg_autofree char *path = plan_expand(typed, "/");
        if (path)
            mounts_expose(&plan->mounts, path, why, NULL);
    }
}

static void add_system(run_plan *plan) {
    add_listed(plan, "system", "system");
    /* A service's home may lie in /opt. An account that has none is often given /usr/sbin. */
    struct stat st;
    if (mounts_looked(&plan->mounts, plan->mounts.home, wg_sys(stat(plan->mounts.home, &st))) &&
        st.st_uid == getuid())
        mounts_hide(&plan->mounts, plan->mounts.home, true, "your home");
    add_listed(plan, "read_only", "preset");
}

static int add_preset_host(run_plan *plan, const char *host, wg_error *error) {
    wg_autofree char *whole = key_hosts_fill_in(host);
    return whole ? plan_allow(plan, whole, error) : 0;
}

/* The options come first, so that one of them wins over the policy's forward from the same port. */
static int add_ports(run_plan *plan, wg_error *error) {
    for (size_t i = 0; i < plan->options->port_count; i++)
        *WG_APPEND(plan->ports, plan->port_count) = plan->options->ports[i];
    WG_STRV_EACH(text, &wg_policy_settings(plan->policy)->forwards) {
        broker_port port;
        wg_error cause;
        if (port_parse(text, true, &port, &cause) < 0)
            return wg_fail(error, -EINVAL, "the policy's 'forward' is not valid: %s", cause.message);
        bool needless = plan->options->host_network;
        for (size_t i = 0; i < plan->port_count; i++)
            needless |= port_clashes(&plan->ports[i], &port);
        if (!needless)
            *WG_APPEND(plan->ports, plan->port_count) = port;
    }
    return 0;
}

static int add_reveals(run_plan *plan, wg_error *error) {
    WG_STRV_EACH(flag, &plan->options->policy_flags)
        wg_strv_add(&plan->workspace_flags, flag);
    WG_STRV_EACH(typed, &plan->options->reveals) {
        wg_autofree char *path = plan_expand(typed, plan->directory);
        const char *inside =
            path ? wg_path_within(path, plan->root) ?: cli_beneath_workspace(plan->root, path) : NULL;
        struct stat st;
        if (!inside || !*inside || lstat(path, &st) < 0 || S_ISDIR(st.st_mode))
            return wg_fail(error, -ENOENT, "cannot reveal '%s': it is not a file in the workspace %s", typed,
                           plan->root);
        wg_buf flag = {0};
        wg_buf_puts(&flag, "reveal=/");
        for (const char *c = inside; *c; c++)
            wg_buf_printf(&flag, "%s%c", strchr("*?[]\\{}^|$!#()+", *c) ? "\\" : "", *c);
        wg_strv_consume(&plan->workspace_flags, wg_buf_take(&flag));
    }
    return 0;
}

static void free_copy(void *value) {
    plan_copy *copy = value;
    wg_buf_clear(&copy->text);
    free(copy->source);
    free(copy);
}

static void add_credential_place(run_plan *plan, const char *name) {
    wg_autofree char *moved = *name == '/' ? wg_strdup(name) : plan_host_path(plan, name),
                     *usual = wg_path_join(*name == '/' ? "" : wg_home(), name);
    wg_strv_consume(&plan->credentials, mounts_real_path(usual));
    if (!wg_streq(moved, usual))
        wg_strv_consume(&plan->credentials, mounts_real_path(moved));
}

static void learn_credentials(run_plan *plan) {
    wg_auto(wg_strv) places = {0}, presets = {0};
    plan_words(plan, "credential_words", &plan->scrubber.words);
    plan_words(plan, "credential_prefixes", &plan->scrubber.prefixes);
    plan_words(plan, "not_credentials", &plan->scrubber.harmless);
    plan_words(plan, "host_only", &plan->scrubber.outside);
    plan_words(plan, "credentials", &places);
    wg_policy_sections(plan->policy, "preset", &presets);
    WG_STRV_EACH(preset, &presets)
        WG_STRV_EACH(login, wg_policy_values(plan->policy, "preset", preset, "login"))
            wg_strv_add(&places, login);
    WG_STRV_EACH(place, &places)
        add_credential_place(plan, place);
}

static void keep_writable(run_plan *plan) {
    wg_auto(wg_strv) names = {0};
    plan_words(plan, "own_folders", &names);
    WG_STRV_EACH(name, &names)
        wg_strv_consume(&plan->mounts.own_folders, wg_path_join(plan->mounts.home, name));
}

/* All that makes the sandbox like the user's own machine. */
static int add_users_own(run_plan *plan, wg_error *error) {
    learn_credentials(plan);
    plan_account(plan);
    plan_caches(plan);
    plan_tools(plan);
    int r = plan_setup(plan, error);
    if (r < 0)
        return r;
    plan_pnpm(plan);
    plan_git(plan);
    plan_instructions(plan);
    return plan_links(plan, error);
}

static int add_hosts(run_plan *plan, wg_error *error) {
    plan->hosts_locked =
        policy_locks_bind(plan->policy, plan->root, &plan->options->policy_flags, LOCK_HOSTS);
    wg_auto(wg_strv) hosts = {0};
    plan_words(plan, "hosts", &hosts);
    WG_STRV_EACH(host, &hosts)
        if (add_preset_host(plan, host, error) < 0)
            return -EINVAL;
    const wg_strv *lists[] = {&wg_policy_settings(plan->policy)->allow_hosts, &plan->options->hosts};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        WG_STRV_EACH(host, lists[i])
            if (plan_allow(plan, host, error) < 0)
                return -EINVAL;
    plan_registries(plan);
    if (plan_keys(plan, error) < 0)
        return -EINVAL;
    if (plan->options->host_network) {
        mounts_offer(&plan->mounts, "/etc/resolv.conf", "name servers", NULL);
        wg_strv_add(&plan->warnings,
                    "--net host: the agent can reach every host, this machine's loopback "
                    "services and its abstract sockets (X11 among them), and none of it is logged");
    }
    return plan->hosts_locked ? 0 : allowed_hosts_read(plan->root, &plan->remembered, error);
}

int plan_begin(const run_options *options, const wg_policy *policy, const char *root, run_plan *plan,
               wg_error *error) {
    *plan = (run_plan){
        .options = options, .policy = policy, .environment.free_value = free, .copies.free_value = free_copy};
    plan->root = wg_strdup(root);
    plan->directory = getcwd(NULL, 0);
    if (!plan->directory)
        return wg_fail(error, wg_errno(), "cannot tell the current folder: %s", strerror(errno));
    wg_autofree char *store = wg_store_path(root);
    mounts_init(&plan->mounts, store);

    int r;
    if ((r = check_locks(plan, error)) < 0 || (r = choose_presets(plan, error)) < 0 ||
        (r = add_folders(plan, error)) < 0)
        return r;
    plan->bwrap = bwrap_find(&plan->mounts);
    keep_writable(plan);
    add_system(plan);
    if ((r = add_read_only(plan, &options->read_only, true, &plan->named, error)) < 0 ||
        (r = add_read_only(plan, &wg_policy_settings(policy)->read_only, false, &plan->named, error)) < 0)
        return r;
    if (!wg_path_within(plan->directory, root)) { /* we stand in a mount of the workspace */
        const char *rest = cli_beneath_workspace(root, plan->directory);
        char *real = wg_path_join(root, rest ? rest : "");
        free(plan->directory);
        plan->directory = real;
    }
    plan_home(plan, &plan->named);
    if ((r = add_hosts(plan, error)) < 0 || (r = add_ports(plan, error)) < 0)
        return r;
    return add_reveals(plan, error);
}

int plan_finish(run_plan *plan, wg_error *error) {
    int r;
    if ((r = add_users_own(plan, error)) < 0 || (r = plan_environment(plan, error)) < 0 ||
        (r = plan_masks(plan, &plan->named, error)) < 0)
        return r;
    plan_stand_ins(plan);
    mounts_prune(&plan->mounts);

    plan_set(plan, "PWD", plan->directory);
    return 0;
}
