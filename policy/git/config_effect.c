/* The keys that name no program, and yet can change what the host runs. Each is judged by what the change of
 * its value would do, so that new repositories, sparse checkouts and partial clones raise no question. */
#include <strings.h>

#include "config.h"

/* What git cannot read as false either means true or stops it. */
static bool is_on(const char *value) {
    static const char *const off[] = {"", "0", "false", "no", "off"};
    for (size_t i = 0; value && i < WG_COUNT(off); i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return value != NULL;
}

static bool ask(const config_change *change, wg_gitconfig_question question) {
    const wg_gitconfig_context *context = change->context;
    return context->is_so && context->is_so(context->data, question);
}

static bool has_entry(const wg_gitconfig *config, const wg_policy *policy,
                      bool (*fits)(const wg_policy *, const wg_gitconfig_entry *)) {
    for (size_t i = 0; config && i < config->count; i++)
        if (fits(policy, &config->entries[i]))
            return true;
    return false;
}

static bool names_relative_hooks(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    wg_autofree char *target = NULL;
    return wg_gitconfig_reaches(policy, entry, &target) == WG_REACH_HOOKS && *target != '/';
}

static bool is_extension(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    (void)policy;
    return wg_streq(entry->section, "extensions");
}

/* In a bare repository git stays in the caller's folder, where a relative path names other hooks. */
static bool keeps_worktree(const config_change *change) {
    const wg_gitconfig_context *context = change->context;
    if (is_on(change->before) == is_on(change->after))
        return true;
    bool has_relative_hooks = has_entry(context->others, context->policy, names_relative_hooks) ||
                              has_entry(change->hosts, context->policy, names_relative_hooks);
    return ask(change, WG_IS_NEW_REPOSITORY) && !(has_relative_hooks && ask(change, WG_HAS_WORKTREE));
}

/* In another format, the host's branches and objects would vanish. */
static bool keeps_format(const config_change *change) {
    const char *name = change->entry->name, *after = change->after;
    if (wg_streq(name, "repositoryformatversion"))
        return (after && wg_streq(after, "1")) ||
               (!is_on(after) && !has_entry(change->hosts, NULL, is_extension)) ||
               ask(change, WG_IS_NEW_REPOSITORY);
    bool of_refs = wg_streq(name, "refstorage");
    const char *usual = of_refs ? "files" : "sha1";
    if (wg_streq(change->before ?: usual, after ?: usual))
        return true;
    return wg_is_one_of(after ?: usual, of_refs ? "files reftable" : "sha1 sha256") &&
           ask(change, WG_IS_NEW_REPOSITORY);
}

/* Removing a value brings back that of another file, which may be on. */
static bool keeps_files(const config_change *change) {
    bool is_switch = wg_streq(change->entry->name, "sparsecheckout");
    if (is_switch && change->after && (!is_on(change->after) || is_on(change->before)))
        return true;
    return ask(change, WG_SPARSE_KEEPS_GUARDED);
}

bool wg_gitconfig_writes_crlf(const char *value) {
    return value && is_on(value) && strcasecmp(value, "input") != 0 && strcasecmp(value, "lf") != 0 &&
           strcasecmp(value, "native") != 0;
}

static bool keeps_bytes(const config_change *change) {
    const wg_gitconfig *others = change->context->others;
    const char *inherited = others ? wg_gitconfig_get(others, change->entry->key) : NULL;
    return !wg_gitconfig_writes_crlf(change->after ?: inherited) ||
           wg_gitconfig_writes_crlf(change->before ?: inherited) || ask(change, WG_HAS_NO_GUARDED);
}

/* Git fetches from a promisor whenever it lacks an object, even for `git status`. */
static bool keeps_promisors(const config_change *change) {
    bool is_promisor =
        wg_streq(change->entry->name, "promisor") ? is_on(change->after) : change->after != NULL;
    return !is_promisor || change->has_hosts_url || ask(change, WG_IS_NEW_REPOSITORY);
}

bool wg_config_effect_is_inert(config_need need, const config_change *change) {
    switch (need) {
    case NEED_SAME_WORKTREE:
        return keeps_worktree(change);
    case NEED_SAME_FORMAT:
        return keeps_format(change);
    case NEED_SAME_FILES:
        return keeps_files(change);
    case NEED_SAME_BYTES:
        return keeps_bytes(change);
    case NEED_SAME_PROMISORS:
        return keeps_promisors(change);
    default:
        return false;
    }
}
