/* Nothing judges what the host's own `git pull` brings. So on the host's own branches it must bring only the
 * branches of the host's own remotes, and on the agent's nothing that the agent can write on this machine.
 * The keys that would send it elsewhere run nothing, and the agent's git needs them. So they raise no
 * question, and stay private. */
#include "config.h"

/* Each may read all refs. Any further branch counts as the host's. */
#define MOST_LOOKUPS 1000

typedef struct pull {
    const wg_gitconfig_context *context;
    config_diff *diff;
    const wg_map *approved;
    wg_map hosts_remotes, hosts_urls;
    wg_map other_paths; /* the remotes for which another file has a path */
    size_t lookups;
} pull;

static void pull_clear(pull *p) {
    wg_map_clear(&p->hosts_remotes);
    wg_map_clear(&p->hosts_urls);
    wg_map_clear(&p->other_paths);
}

static bool is_key(const wg_gitconfig_entry *entry, const char *section, const char *name) {
    return entry->subsection && wg_streq(entry->section, section) && wg_streq(entry->name, name);
}

static config_key *find(const pull *p, const char *section, const char *subsection, const char *name) {
    wg_autofree char *key = wg_format("%s.%s.%s", section, subsection, name);
    return wg_map_get(&p->diff->keys, key);
}

/* Returns the entry that the host will have at this place, or NULL. */
static const wg_gitconfig_entry *coming(const pull *p, const config_key *key, size_t at) {
    int side = key && key->take ? NEW : OLD;
    return key && at < key->count[side] ? wg_config_diff_entry(p->diff, key, side, at) : NULL;
}

static bool host_has(const pull *p, const config_key *key, const wg_gitconfig_entry *entry) {
    for (size_t i = 0; i < key->count[OLD]; i++)
        if (wg_config_same_value(wg_config_diff_entry(p->diff, key, OLD, i), entry))
            return true;
    return false;
}

/* Returns whether the key was about to pass. */
static bool keep_private(const pull *p, config_key *key) {
    if (!key || !key->take ||
        wg_map_has(p->approved, wg_config_diff_entry(p->diff, key, key->count[NEW] ? NEW : OLD, 0)->key))
        return false;
    key->take = false;
    return key->is_private = true;
}

static void note_hosts(pull *p, const wg_gitconfig *config) {
    const wg_gitconfig_context *context = p->context;
    for (size_t i = 0; i < config->count; i++) {
        const wg_gitconfig_entry *entry = &config->entries[i];
        if (!is_key(entry, "remote", "url") || !entry->value ||
            (context->url_is_agents && context->url_is_agents(context->data, entry)))
            continue;
        wg_map_put(&p->hosts_remotes, entry->subsection, NULL);
        wg_map_put(&p->hosts_urls, entry->value, NULL);
    }
}

static bool is_hosts_url(const pull *p, const char *url) {
    const char *path = url ? wg_config_url_path(url) : NULL;
    return url && (wg_map_has(&p->hosts_urls, url) ||
                   (path && p->context->is_hosts_repository(p->context->data, path)));
}

static bool is_network_url(const char *url) {
    return url && !wg_config_url_path(url);
}

static void note_other_paths(pull *p, const wg_gitconfig *others) {
    WG_EACH(entry, others->entries, others->count)
        if (is_key(entry, "remote", "url") && !is_network_url(entry->value))
            wg_map_put(&p->other_paths, entry->subsection, NULL);
}

/* Whether this file alone can tell where the remote leads. Git fetches from its first URL in any file. */
static bool decides_url(const pull *p, const char *name) {
    return !p->context->is_of_linked_worktree && !wg_map_has(&p->other_paths, name);
}

static bool is_hosts_remote(const pull *p, const char *name) {
    const config_key *urls = find(p, "remote", name, "url");
    const wg_gitconfig_entry *entry;
    if (wg_map_has(&p->hosts_remotes, name))
        return true;
    for (size_t i = 0; (entry = coming(p, urls, i)); i++)
        if (!is_hosts_url(p, entry->value))
            return false;
    return coming(p, urls, 0) && decides_url(p, name);
}

static bool is_hosts_branch(pull *p, const char *name) {
    return ++p->lookups > MOST_LOOKUPS || p->context->is_hosts_branch(p->context->data, name);
}

/* Git takes a name that no remote has for a URL. */
static bool is_on_network(const pull *p, const char *name) {
    const config_key *urls = find(p, "remote", name, "url");
    const wg_gitconfig_entry *entry;
    for (size_t i = 0; (entry = coming(p, urls, i)); i++)
        if (!is_network_url(entry->value))
            return false;
    return coming(p, urls, 0) ? decides_url(p, name) : is_network_url(name);
}

/* Anyone may write some of a remote's other refs, such as those of pull requests. */
static bool is_branch(const pull *p, const wg_gitconfig_entry *merge) {
    (void)p;
    return wg_after(merge->value ?: "", "refs/heads/") != NULL;
}

static bool names_hosts_remote(const pull *p, const wg_gitconfig_entry *remote) {
    const char *value = remote->value ?: "";
    return wg_streq(value, ".") || is_hosts_remote(p, value) || wg_map_has(&p->hosts_urls, value);
}

static bool names_no_agents_path(const pull *p, const wg_gitconfig_entry *remote) {
    return names_hosts_remote(p, remote) || is_on_network(p, remote->value ?: "");
}

/* Whether a fetch with this refspec leaves each branch and remote-tracking branch what its name says. */
static bool keeps_names(const pull *p, const wg_gitconfig_entry *fetch) {
    (void)p;
    const char *value = fetch->value ?: "";
    wg_autofree char *source = wg_strdup(value + (*value == '+'));
    wg_autofree char *own = wg_format("refs/remotes/%s/", fetch->subsection);
    char *target = strrchr(source, ':');
    if (!target)
        return *source == '^' || wg_after(source, "refs/heads/");
    *target++ = '\0';
    const char *branch = wg_after(source, "refs/heads/"), *tracking = wg_after(target, own);
    bool is_pattern = wg_ends_with(target, "/*");
    if (!tracking)
        return is_pattern && wg_streq(source, target) &&
               (wg_after(source, "refs/tags/") || wg_after(source, "refs/notes/"));
    return (branch && wg_streq(branch, tracking)) || (is_pattern && strchr(tracking, '/'));
}

static bool all_new_fit(const pull *p, const config_key *key,
                        bool (*fits)(const pull *p, const wg_gitconfig_entry *entry)) {
    const wg_gitconfig_entry *entry;
    for (size_t i = 0; (entry = coming(p, key, i)); i++)
        if (!host_has(p, key, entry) && !fits(p, entry))
            return false;
    return true;
}

static void check_refspecs(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    if (is_key(entry, "remote", "fetch") && !all_new_fit(p, key, keeps_names))
        keep_private(p, key);
}

/* An upstream is two keys, and one without the other would name a third branch. */
static void keep_upstream_private(const pull *p, const char *branch) {
    keep_private(p, find(p, "branch", branch, "remote"));
    keep_private(p, find(p, "branch", branch, "merge"));
}

static void check_hosts_upstream(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    if (wg_config_is_upstream(entry) &&
        !all_new_fit(p, key, wg_streq(entry->name, "remote") ? names_hosts_remote : is_branch) &&
        is_hosts_branch(p, entry->subsection))
        keep_upstream_private(p, entry->subsection);
}

static void check_any_upstream(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    if (is_key(entry, "branch", "remote") && !all_new_fit(p, key, names_no_agents_path))
        keep_upstream_private(p, entry->subsection);
}

/* Returns the URLs of the remote that a branch pulls from, if they are about to become the agent's. */
static config_key *diverted_urls(const pull *p, const wg_gitconfig_entry *remote) {
    config_key *urls = remote->value ? find(p, "remote", remote->value, "url") : NULL;
    return urls && urls->take && !is_hosts_remote(p, remote->value) ? urls : NULL;
}

static void check_hosts_tracked(pull *p, const wg_gitconfig_entry *remote) {
    config_key *urls = diverted_urls(p, remote);
    if (urls && is_hosts_branch(p, remote->subsection))
        keep_private(p, urls);
}

static void check_any_tracked(pull *p, const wg_gitconfig_entry *remote) {
    config_key *urls = diverted_urls(p, remote);
    if (urls && !is_on_network(p, remote->value))
        keep_private(p, urls);
}

/* A branch without an upstream pulls from `origin`, or from the only remote. It merges nothing if the first
 * refspec is a pattern. */
static void check_default_remote(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    const char *name = entry->subsection;
    if (!is_key(entry, "remote", "url") || !coming(p, key, 0) || is_hosts_remote(p, name))
        return;
    config_key *refspecs = find(p, "remote", name, "fetch");
    const wg_gitconfig_entry *first = coming(p, refspecs, 0);
    bool is_default = wg_streq(name, "origin") || p->hosts_remotes.count == 0;
    if (!is_default || (first && first->value && strchr(first->value, '*') && *first->value != '^'))
        return;
    keep_private(p, key);
    if (coming(p, key, 0))
        keep_private(p, refspecs);
}

/* Without its URL, the remote that a branch pushes to would become a path. */
static void check_push_remote(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    for (size_t i = 0; is_key(entry, "branch", "pushremote") && coming(p, key, i); i++) {
        const config_key *urls = find(p, "remote", coming(p, key, i)->value ?: "", "url");
        if (urls && urls->is_private && !coming(p, urls, 0))
            keep_private(p, key);
    }
}

static void each_key(pull *p, void (*visit)(pull *p, config_key *key, const wg_gitconfig_entry *entry)) {
    WG_MAP_EACH(node, &p->diff->keys) {
        config_key *key = node->value;
        visit(p, key, wg_config_diff_entry(p->diff, key, key->count[NEW] ? NEW : OLD, 0));
    }
}

/* Visits each `branch.*.remote` that the host will have, in any file. */
static void each_tracked(pull *p, const wg_gitconfig *others,
                         void (*visit)(pull *p, const wg_gitconfig_entry *remote)) {
    const wg_gitconfig_entry *entry;
    WG_MAP_EACH(node, &p->diff->keys)
        for (size_t i = 0; (entry = coming(p, node->value, i)) && is_key(entry, "branch", "remote"); i++)
            visit(p, entry);
    WG_EACH(other, others->entries, others->count)
        if (is_key(other, "branch", "remote"))
            visit(p, other);
}

void wg_config_guard_pull(const wg_gitconfig_context *context, config_diff *diff, const wg_map *approved) {
    wg_auto(pull) p = {context, diff, approved};
    const wg_gitconfig *others = context->others ?: &(wg_gitconfig){0};
    note_hosts(&p, &diff->files[OLD].config);
    note_hosts(&p, others);
    note_other_paths(&p, others);
    each_key(&p, check_refspecs);
    each_key(&p, check_hosts_upstream);
    each_tracked(&p, others, check_hosts_tracked);
    each_key(&p, check_default_remote);
    /* No URL on the network becomes private after this, so an upstream may rely on one. */
    each_key(&p, check_any_upstream);
    each_tracked(&p, others, check_any_tracked);
    each_key(&p, check_push_remote);
}

bool wg_config_is_upstream(const wg_gitconfig_entry *entry) {
    return is_key(entry, "branch", "remote") || is_key(entry, "branch", "merge");
}
