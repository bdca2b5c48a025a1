/* Which secrets stay outside, and what stands in for them. */
#include "keys.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "broker/policy_locks.h"
#include "key_hosts.h"
#include "steps.h"
#include "wg/path.h"

#define SALT_FILE "stand-ins.salt"
#define BLANKS " \t\r\n"

static char *salt_folder(const run_plan *plan) {
    return wg_path_join(plan->mounts.stores, PLAN_SHARED);
}

/* One salt serves all of the user's runs. Claude Code asks about each key that it has not seen before, and
 * Codex saves its key in the login that workspaces share. */
static int load_salt(run_plan *plan) {
    wg_autofree char *folder = salt_folder(plan), *path = wg_path_join(folder, SALT_FILE);
    if (plan->salt.len == 0)
        wg_read_file(AT_FDCWD, path, KEY_SALT_BYTES, &plan->salt);
    if (plan->salt.len == KEY_SALT_BYTES)
        return 0;
    wg_buf_clear(&plan->salt);
    if (getrandom(wg_buf_reserve(&plan->salt, KEY_SALT_BYTES), KEY_SALT_BYTES, 0) != KEY_SALT_BYTES)
        return wg_errno();
    wg_buf_resize(&plan->salt, KEY_SALT_BYTES);
    return 0;
}

/* Naming a key's host allows it, unless the hosts are locked. */
static void allow_host(run_plan *plan, const host_target *host) {
    wg_auto(host_rules) rules = {0};
    WG_STRV_EACH(text, &plan->hosts)
        host_rules_add(&rules, text, NULL);
    wg_autofree char *text = host_target_text(host), *loopback = wg_format("127.0.0.1:%d", host->port);
    if (plan->hosts_locked)
        return;
    if (!host_rules_match(&rules, host))
        plan_allow(plan, text, NULL);
    if (!host->is_address && host_target_is_loopback(host))
        plan_allow(plan, loopback, NULL);
}

static void find_parameter(const run_plan *plan, broker_key *key) {
    wg_auto(wg_strv) lines = {0};
    plan_lines(plan, "key_in_url", &lines);
    WG_STRV_EACH(line, &lines) {
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, line, " \t");
        if (!key->parameter && words.count == 3 && wg_streq(words.items[0], key->name)) {
            key->parameter = wg_strdup(words.items[1]);
            key->field = wg_strdup(words.items[2]);
        }
    }
}

/* Returns the stand-in, which the plan owns. */
static const char *add_key(run_plan *plan, const char *name, const char *value, const host_target *host,
                           wg_error *error) {
    /* A key that was read from a file often has the file's line ending. */
    wg_autofree char *secret = wg_strdup(value + strspn(value, BLANKS));
    for (size_t length = strlen(secret); length > 0 && strchr(BLANKS, secret[length - 1]);)
        secret[--length] = '\0';
    const char *problem = keys_check_secret(secret);
    if (problem || load_salt(plan) < 0) {
        wg_error_set(error, "%s", problem ? problem : "the system gives no random bytes");
        return NULL;
    }
    wg_auto(wg_strv) prefixes = {0};
    plan_words(plan, "credential_prefixes", &prefixes);
    plan_words(plan, "key_prefixes", &prefixes);
    broker_key *key = WG_APPEND(plan->keys.items, plan->keys.count);
    *key = (broker_key){.name = wg_strdup(name),
                        .host = *host,
                        .secret = wg_strdup(secret),
                        .stand_in = keys_stand_in(secret, &prefixes, (const uint8_t *)plan->salt.data)};
    find_parameter(plan, key);
    allow_host(plan, host);
    return key->stand_in;
}

const char *plan_registry_key(run_plan *plan, const char *name, const char *secret, const char *url) {
    host_target host;
    bool possible = !plan->options->host_network && !wg_policy_settings(plan->policy)->no_setup &&
                    key_hosts_of_url(url, &host) == 0 &&
                    !policy_locks_bind(plan->policy, plan->root, &plan->options->policy_flags, LOCK_KEYS);
    return possible ? add_key(plan, name, secret, &host, NULL) : NULL;
}

static const char *value_of(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static int swap_variable(run_plan *plan, const char *name, const key_hosts *hosts, wg_error *error) {
    for (size_t i = 0; i < hosts->count; i++)
        if (!add_key(plan, name, value_of(name), &hosts->items[i], error))
            return -EINVAL;
    return 0;
}

static bool has_key(const run_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->keys.count; i++)
        if (wg_streq(plan->keys.items[i].name, name))
            return true;
    return false;
}

/* The run's own presets know best. Otherwise the first that knows the name says where it goes. */
static int find_hosts(const run_plan *plan, const char *name, key_hosts *hosts, wg_error *error) {
    wg_auto(wg_strv) all = {0};
    wg_policy_sections(plan->policy, "preset", &all);
    int r = key_hosts_find(plan, &plan->presets, name, hosts, error);
    for (size_t i = 0; r == -ENOENT && i < all.count; i++)
        r = key_hosts_find(plan, &(wg_strv){(char *[]){all.items[i], NULL}, 1}, name, hosts, error);
    return r;
}

static int add_named(run_plan *plan, const char *name, const char *host, wg_error *error) {
    wg_auto(key_hosts) hosts = {0};
    if (host && host_target_parse(host, HTTPS_PORT, WG_APPEND(hosts.items, hosts.count)) < 0)
        return wg_fail(error, -EINVAL, "'%s' is not a host", host);
    if (!host && find_hosts(plan, name, &hosts, error) < 0)
        return -EINVAL;
    if (!*value_of(name))
        return wg_fail(error, -ENOENT, "no such variable is exported");
    if (plan->options->host_network)
        return wg_fail(error, -ENOTSUP, "--net host goes round the proxy that would swap it");
    return swap_variable(plan, name, &hosts, error);
}

/* What a flag names must work. A policy serves many runs, so its keys may be unset, or have no proxy. */
static int add_all_named(run_plan *plan, wg_error *error) {
    WG_STRV_EACH(text, &wg_policy_settings(plan->policy)->keys) {
        const char *at = strchr(text, '@');
        wg_autofree char *name = wg_strndup(text, strcspn(text, "@")), *flag = wg_format("key=%s", text);
        wg_error cause;
        int r = add_named(plan, name, at ? at + 1 : NULL, &cause);
        bool optional = !wg_strv_contains(&plan->options->run_flags, flag);
        if (r == -ENOTSUP && optional) {
            plan_leave_out(plan, "$%s is left out, as %s", name, cause.message);
            wg_strv_add(&plan->withheld, name);
        } else if (r < 0 && (r != -ENOENT || !optional)) {
            return wg_fail(error, r, "cannot use the key %s: %s", name, cause.message);
        }
    }
    return 0;
}

static bool is_passed_expressly(const run_plan *plan, const char *name) {
    WG_STRV_EACH(word, &plan->options->variables)
        if (strcspn(word, "=") == strlen(name) && wg_after(word, name))
            return true;
    return wg_strv_contains(&wg_policy_settings(plan->policy)->pass_env, name);
}

static void add_presets_keys(run_plan *plan) {
    wg_auto(wg_strv) lines = {0};
    plan_lines(plan, "key", &lines);
    WG_STRV_EACH(line, &lines) {
        wg_autofree char *name = wg_strndup(line, strcspn(line, " \t"));
        wg_auto(key_hosts) hosts = {0};
        wg_error cause = {"--net host goes round the proxy"};
        if (!*value_of(name) || has_key(plan, name) || is_passed_expressly(plan, name) ||
            wg_strv_contains(&plan->withheld, name))
            continue;
        if (plan->options->host_network || key_hosts_find(plan, &plan->presets, name, &hosts, &cause) < 0 ||
            swap_variable(plan, name, &hosts, &cause) < 0)
            plan_leave_out(
                plan, "$%s gets no stand-in, so the agent can read it: %s. See --key in `wgctl run --help`",
                name, cause.message);
    }
}

int plan_keys(run_plan *plan, wg_error *error) {
    int r = add_all_named(plan, error);
    if (r == 0)
        add_presets_keys(plan);
    return r;
}

void plan_stand_ins(run_plan *plan) {
    WG_STRV_EACH(name, &plan->withheld)
        wg_map_remove(&plan->environment, name);
    if (plan->keys.count == 0)
        return;
    for (size_t i = 0; i < plan->keys.count; i++)
        if (getenv(plan->keys.items[i].name))
            plan_set(plan, plan->keys.items[i].name, plan->keys.items[i].stand_in);
    plan_certificates(plan);
}

static void keep_salt(const run_plan *plan) {
    wg_autofree char *folder = salt_folder(plan);
    wg_autoclose int dir =
        wg_make_folders(folder, 0700) ?: wg_sys(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int r = dir < 0 ? dir
            : faccessat(dir, SALT_FILE, F_OK, 0) < 0
                ? wg_write_file(dir, SALT_FILE, plan->salt.data, plan->salt.len, 0600)
                : 0;
    if (r < 0)
        wg_warn("the next run will have other stand-ins, as %s cannot be written: %s", folder, strerror(-r));
}

int plan_start_keys(run_plan *plan, key_service *service, wg_error *error) {
    wg_auto(wg_buf) authority = {0};
    if (plan->keys.count == 0)
        return 0;
    int r = key_service_start(&plan->keys, service, &authority, error);
    if (r < 0)
        return r;
    keep_salt(plan);
    plan_add_authority(plan, authority.data);
    return 0;
}
