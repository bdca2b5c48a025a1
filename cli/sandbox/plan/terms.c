/* What the broker will do for the run, and the config that leads the sandbox's git to it. */

#include "broker/agent_urls.h"
#include "broker/git_helpers.h"
#include "broker/host_git.h"
#include "broker/http.h"
#include "broker/policy_locks.h"
#include "cli.h"
#include "steps.h"
#include "wg/gittokens.h"
#include "wg/path.h"
#include "wg/text.h"
#include "wg/tree.h"

#define BROKER_CONFIG SANDBOX_OWN "/gitconfig.broker"
#define WHY "leads git to the host"

static void add_all(wg_strv *to, const wg_strv *from) {
    WG_STRV_EACH(item, from)
        wg_strv_add(to, item);
}

/* `hosts` gets the host if it takes a rule, which the user may revoke during the run. */
static bool is_allowed(const run_plan *plan, const char *authority, int port, wg_strv *hosts) {
    wg_auto(host_rules) rules = {0};
    host_target target;
    WG_STRV_EACH(host, &plan->hosts)
        host_rules_add(&rules, host, NULL);
    WG_STRV_EACH(host, &plan->remembered)
        host_rules_add(&rules, host, NULL);
    if (plan->options->host_network || host_target_parse(authority, port, &target) < 0)
        return plan->options->host_network;
    for (size_t i = 0; i < plan->port_count; i++)
        if (plan->ports[i].forward && plan->ports[i].inside == target.port &&
            host_target_is_loopback(&target))
            return true;
    if (!host_rules_match(&rules, &target))
        return false;
    wg_strv_consume(hosts, host_target_text(&target));
    return true;
}

/* The user's git must never run in a repository that the agent can write. Git tries the path with ".git" too.
 */
static bool is_agents_path(const run_plan *plan, const char *path) {
    wg_autofree char *longer = wg_format("%s.git", path), *real = NULL, *real_longer = NULL;
    return mounts_resolve(&plan->mounts, path, &real) == -EXDEV ||
           mounts_resolve(&plan->mounts, longer, &real_longer) == -EXDEV;
}

/* Whether the sandbox's git would lack a token that it needs for this URL. */
static bool lacks_token(const run_plan *plan, const wg_gitconfig *config, const char *url) {
    if (wg_policy_reveals(plan->policy, ".git/config") ||
        wg_strv_contains(&plan->workspace_flags, "reveal=/.git/config"))
        return false;
    wg_autofree char *shown = wg_git_tokens_hidden("", url);
    WG_EACH(entry, config->entries, config->count)
        if (wg_text_matches(entry->key, "http.extraheader http.*.extraheader") &&
            wg_after(url, entry->subsection ?: "http"))
            return true;
    return !wg_streq(shown, url);
}

static bool is_path(const char *url) {
    return wg_after(url, "file://") || url[strcspn(url, ":/")] != ':';
}

/* The path as the host's git is to get it, or NULL if the sandbox's git goes there itself. */
static char *path_for_host(const run_plan *plan, const char *url) {
    const char *file = wg_after(url, "file://");
    /* To git, a `$` is part of a name. */
    wg_autofree char *literal = wg_format("%s%s", *(file ?: url) == '$' ? "./" : "", file ?: url),
                     *path = plan_expand(literal, plan->root);
    /* Git decodes a URL's %XX, which may spell any folder. */
    if (!path || (file && strchr(file, '%')) || is_agents_path(plan, path))
        return NULL;
    return file ? wg_strdup(url) : wg_take(path);
}

static bool is_reachable(const run_plan *plan, const char *url, wg_strv *hosts) {
    const char *rest;
    wg_autofree char *authority =
        strstr(url, "://") ? http_url_authority(url, &rest) : wg_strndup(url, strcspn(url, ":/"));
    const char *at = strrchr(authority, '@');
    int port = wg_after(url, "https:")  ? 443
               : wg_after(url, "http:") ? 80
               : wg_after(url, "git:")  ? 9418
                                        : 22;
    return is_allowed(plan, at ? at + 1 : authority, port, hosts);
}

static bool serves(const run_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->terms.remote_count; i++)
        if (wg_streq(plan->terms.remotes[i].name, name))
            return true;
    return false;
}

/* What the longest `url.BASE.RULE` that matches makes of a URL, or NULL. An agent's are held for review. */
static char *rewritten(const wg_gitconfig *config, const char *rule, const char *url) {
    const wg_gitconfig_entry *best = NULL;
    WG_EACH(entry, config->entries, config->count)
        if (wg_streq(entry->section, "url") && entry->subsection && wg_streq(entry->name, rule) &&
            entry->value && wg_after(url, entry->value) &&
            (!best || strlen(entry->value) > strlen(best->value)))
            best = entry;
    return best ? wg_format("%s%s", best->subsection, wg_after(url, best->value)) : NULL;
}

/* Returns false if the sandbox's git goes there itself. Otherwise notes whether it could, too. */
static bool add_url(const run_plan *plan, const wg_gitconfig *config, const char *url, wg_strv *urls,
                    broker_remote *remote) {
    if (is_path(url)) {
        char *path = *url ? path_for_host(plan, url) : NULL;
        if (path)
            wg_strv_consume(urls, path);
        return path != NULL;
    }
    if (is_reachable(plan, url, &remote->open_hosts)) {
        if (plan->terms.free_branches.count == 0 && !lacks_token(plan, config, url))
            return false;
        wg_strv_add(&remote->open_urls, url);
    }
    wg_strv_add(urls, url);
    return true;
}

/* The broker looks again, so it refuses what cannot be told here. */
static bool is_agents(const run_plan *plan, const broker_remote *remote) {
    wg_auto(wg_strv) urls = {0};
    wg_error ignored;
    return agent_urls_list(&plan->terms, NULL, &urls, &ignored) == 0 && agent_urls_have(&urls, remote);
}

static void add_remote(run_plan *plan, const wg_gitconfig *config, const char *name) {
    wg_auto(broker_remote) remote = {wg_strdup(name)};
    wg_autofree char *push_key = wg_format("remote.%s.pushurl", name),
                     *fetch_key = wg_format("remote.%s.fetch", name);
    if (serves(plan, name))
        return;
    WG_EACH(entry, config->entries, config->count) {
        remote.fetches_all |= wg_streq(entry->key, fetch_key) && strstr(entry->value ?: "", "refs/heads/*:");
        if (!entry->value || !wg_text_matches(entry->key, "remote.*.url remote.*.pushurl") ||
            !wg_streq(entry->subsection, name))
            continue;
        wg_autofree char *url = rewritten(config, "insteadof", entry->value) ?: wg_strdup(entry->value);
        wg_autofree char *push_url =
            wg_gitconfig_get(config, push_key) ? NULL : rewritten(config, "pushinsteadof", entry->value);
        wg_strv *urls = wg_streq(entry->name, "url") ? &remote.urls : &remote.push_urls;
        if (!add_url(plan, config, url, urls, &remote) ||
            (push_url && !add_url(plan, config, push_url, &remote.push_urls, &remote)))
            return;
        wg_strv_consume(&remote.written, wg_format("%s\n%s", entry->key, entry->value));
    }
    if (remote.open_urls.count > 0 && is_agents(plan, &remote))
        return;
    if (remote.open_urls.count > 0 &&
        (plan->terms.free_branches.count > 0 ||
         policy_locks_bind(plan->policy, plan->root, &plan->options->policy_flags, LOCK_PUSHES)))
        wg_strv_clear(&remote.open_urls);
    *WG_APPEND(plan->terms.remotes, plan->terms.remote_count) = remote;
    remote = (broker_remote){0};
}

/* Of the repository's own config the host's git gets only the URLs, and the headers that go with them. */
static void take_repository(run_plan *plan, const wg_gitconfig *config) {
    broker_terms *terms = &plan->terms;
    bool has_service = terms->fetches || terms->asks_pushes || terms->free_branches.count > 0;
    terms->is_sha256 = wg_streq(wg_gitconfig_get(config, "extensions.objectformat") ?: "", "sha256");
    WG_EACH(entry, config->entries, config->count) {
        terms->is_partial |= wg_text_matches(entry->key, "remote.*.promisor extensions.partialclone");
        if (has_service && entry->value && wg_text_matches(entry->key, "remote.*.url"))
            add_remote(plan, config, entry->subsection);
        if (entry->value &&
            wg_text_matches(entry->key, "http.extraheader http.*.extraheader lfs.url lfs.pushurl"))
            host_git_put_setting(&terms->repository_settings, entry->section, entry->subsection, entry->name,
                                 entry->value);
    }
}

static void add_helper(run_plan *plan, const char *path) {
    mounts_put(&plan->mounts, path, MOUNT_LINK, SANDBOX_WGCTL, WHY);
}

/* Where the sandbox's git finds the gitdir. */
static char *gitdir_inside(const run_plan *plan) {
    return wg_path_join(plan->root, plan->folders[0].external_gitdir ? WG_EXTERNAL_GITDIR : ".git");
}

static bool serves_every_remote(const run_plan *plan, const wg_gitconfig *config) {
    for (size_t i = 0; i < config->count; i++)
        if (wg_text_matches(config->entries[i].key, "remote.*.url") &&
            !serves(plan, config->entries[i].subsection))
            return false;
    return true;
}

/* Git-lfs takes one transfer agent for all remotes. */
static void lead_lfs(run_plan *plan, wg_buf *out) {
    wg_autofree char *gitdir = gitdir_inside(plan), *temporary = wg_path_join(gitdir, "lfs/tmp"),
                     *word = cli_shell_word(temporary);
    host_git_put_setting(out, "lfs", "customtransfer." GIT_HELPER_NAME, "path",
                         SANDBOX_BIN "/" GIT_HELPER_LFS);
    host_git_put_setting(out, "lfs", "customtransfer." GIT_HELPER_NAME, "args", word);
    host_git_put_setting(out, "lfs", NULL, "standalonetransferagent", GIT_HELPER_NAME);
    host_git_put_setting(out, "lfs", NULL, "locksverify", "false");
    add_helper(plan, SANDBOX_BIN "/" GIT_HELPER_LFS);
}

static void lead_remotes(run_plan *plan, const wg_gitconfig *repository, wg_buf *out) {
    for (size_t i = 0; i < plan->terms.remote_count; i++)
        host_git_put_setting(out, "remote", plan->terms.remotes[i].name, "vcs", GIT_HELPER_NAME);
    add_helper(plan, SANDBOX_BIN "/" GIT_HELPER_REMOTE);
    if (serves_every_remote(plan, repository))
        lead_lfs(plan, out);
}

static void lead_signing(run_plan *plan, wg_buf *out) {
    host_git_put_setting(out, "gpg", NULL, "format", "ssh");
    host_git_put_setting(out, "user", NULL, "signingkey", "the-key-stays-on-the-host");
    host_git_put_setting(out, "gpg", "ssh", "program", SANDBOX_BIN "/" GIT_HELPER_SIGN);
    host_git_put_setting(out, "commit", NULL, "gpgsign", "true");
    host_git_put_setting(out, "tag", NULL, "gpgsign", "true");
    add_helper(plan, SANDBOX_BIN "/" GIT_HELPER_SIGN);
}

/* It comes after every file, and applies to this repository alone: a test suite's own must not be signed. */
static void include_in_repository(run_plan *plan, const wg_buf *config) {
    static const char *const gitdirs[] = {"", "/worktrees/*"};
    wg_auto(wg_buf) parameters = {0};
    wg_autofree char *gitdir = gitdir_inside(plan);
    wg_buf_puts(&parameters, wg_map_get(&plan->environment, "GIT_CONFIG_PARAMETERS") ?: "");
    for (size_t i = 0; i < WG_COUNT(gitdirs); i++) {
        wg_buf_printf(&parameters, "%s'includeif.gitdir:", parameters.len ? " " : "");
        for (const char *c = gitdir; *c; c++) {
            if (strchr("*?[\\", *c))
                wg_buf_putc(&parameters, '\\');
            wg_buf_add(&parameters, strchr("'=\n", *c) ? "?" : c, 1);
        }
        wg_buf_printf(&parameters, "%s.path=" BROKER_CONFIG "'", gitdirs[i]);
    }
    mounts_put(&plan->mounts, BROKER_CONFIG, MOUNT_TEXT, wg_buf_str(config), WHY);
    plan_set(plan, "GIT_CONFIG_PARAMETERS", wg_buf_str(&parameters));
}

void plan_terms(run_plan *plan, const char *gitdir, const wg_gitconfig *repository) {
    const wg_settings *settings = wg_policy_settings(plan->policy);
    broker_terms *terms = &plan->terms;
    terms->root = wg_strdup(plan->root);
    terms->asks_hosts = !settings->no_host_questions && !plan->hosts_locked;
    terms->asks_pushes = !settings->no_push_questions;
    terms->fetches = !settings->no_fetch;
    terms->signs = settings->signs;
    add_all(&terms->free_branches, &settings->pushes);
    plan_words(plan, "ci_files", &terms->ci_files);
    WG_MAP_EACH(node, &plan->mounts.entries)
        if (((const mount_entry *)node->value)->kind == MOUNT_GUARDED)
            wg_strv_add(&terms->writable, node->key);
    terms->common = wg_strdup(gitdir);
    take_repository(plan, repository);

    wg_auto(wg_buf) config = {0};
    if (terms->remote_count > 0)
        lead_remotes(plan, repository, &config);
    if (terms->signs)
        lead_signing(plan, &config);
    if (config.len > 0)
        include_in_repository(plan, &config);
}
