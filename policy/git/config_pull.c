/* Nothing judges what the host's own `git pull` brings, so it must bring only the branches of the host's own
 * remotes. The keys that would send it elsewhere run nothing, and the agent's git needs them. So they raise
 * no question, and stay private. */
#include "config.h"

typedef struct pull {
    const wg_gitconfig_context *context;
    config_diff *diff;
    const wg_map *approved;
    wg_map hosts_remotes, hosts_urls;
    wg_map tracked; /* the remotes that branches will pull from */
} pull;

static void pull_clear(pull *p) {
    wg_map_clear(&p->hosts_remotes);
    wg_map_clear(&p->hosts_urls);
    wg_map_clear(&p->tracked);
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
    for (size_t i = 0; config && i < config->count; i++) {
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

static bool is_hosts_remote(const pull *p, const char *name) {
    const config_key *urls = find(p, "remote", name, "url");
    const wg_gitconfig_entry *entry;
    if (wg_map_has(&p->hosts_remotes, name))
        return true;
    for (size_t i = 0; (entry = coming(p, urls, i)); i++)
        if (!is_hosts_url(p, entry->value))
            return false;
    return coming(p, urls, 0) != NULL;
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
static void check_upstream(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    (void)key;
    if (!wg_config_is_upstream(entry))
        return;
    config_key *remote = find(p, "branch", entry->subsection, "remote"),
               *merge = find(p, "branch", entry->subsection, "merge");
    if (!all_new_fit(p, remote, names_hosts_remote) || !all_new_fit(p, merge, is_branch)) {
        keep_private(p, remote);
        keep_private(p, merge);
    }
}

static void note_tracked(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    for (size_t i = 0; is_key(entry, "branch", "remote") && coming(p, key, i); i++)
        wg_map_put(&p->tracked, coming(p, key, i)->value ?: "", NULL);
}

/* A branch without an upstream pulls from `origin`, or from the only remote. It merges nothing if the first
 * refspec is a pattern. */
static void check_remote(pull *p, config_key *key, const wg_gitconfig_entry *entry) {
    const char *name = entry->subsection;
    if (!is_key(entry, "remote", "url") || !coming(p, key, 0) || is_hosts_remote(p, name))
        return;
    if (wg_map_has(&p->tracked, name))
        keep_private(p, key);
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

void wg_config_guard_pull(const wg_gitconfig_context *context, config_diff *diff, const wg_map *approved) {
    wg_auto(pull) p = {context, diff, approved};
    const wg_gitconfig *others = context->others;
    note_hosts(&p, &diff->files[OLD].config);
    note_hosts(&p, others);
    each_key(&p, check_refspecs);
    each_key(&p, check_upstream);
    each_key(&p, note_tracked);
    for (size_t i = 0; others && i < others->count; i++)
        if (is_key(&others->entries[i], "branch", "remote"))
            wg_map_put(&p.tracked, others->entries[i].value ?: "", NULL);
    each_key(&p, check_remote);
    each_key(&p, check_push_remote);
}

bool wg_config_is_upstream(const wg_gitconfig_entry *entry) {
    return is_key(entry, "branch", "remote") || is_key(entry, "branch", "merge");
}
