/* What the host itself made of HEAD, its branches, their upstreams and its remote-tracking refs.
 *
 * The agent may change all of these, and could so pass off any branch that the host has fetched as its
 * upstream. So for each we remember the last value that the agent gave it, and the host's value before that.
 * A value that is not the agent's last is the host's. */
#include "wg/upstream.h"

#include <strings.h>

#include "history.h"
#include "wg/gitconfig.h"

#define UPSTREAM_OF "upstream of "

/* The ref that a refspec fetches `name` to, or NULL. */
static char *apply_refspec(const char *refspec, const char *name) {
    const char *from = refspec + (*refspec == '+'), *colon = strchr(from, ':');
    if (!colon)
        return NULL;
    wg_autofree char *source = wg_strndup(from, (size_t)(colon - from));
    char *star = strchr(source, '*');
    const char *to = colon + 1, *target_star = strchr(to, '*');
    if (!star || !target_star)
        return !star && wg_streq(source, name) ? wg_strdup(to) : NULL;
    *star = '\0';
    const char *rest = wg_after(name, source);
    if (!rest || !wg_ends_with(rest, star + 1))
        return NULL;
    return wg_format("%.*s%.*s%s", (int)(target_star - to), to, (int)(strlen(rest) - strlen(star + 1)), rest,
                     target_star + 1);
}

static char *tracking_ref(const wg_gitconfig *config, const char *branch, const char *merge) {
    wg_autofree char *key = wg_format("branch.%s.remote", branch);
    const char *remote = wg_gitconfig_get(config, key);
    wg_autofree char *fetch = wg_format("remote.%s.fetch", remote ? remote : "");
    char *found = NULL;
    for (size_t i = 0; remote && i < config->count; i++) {
        const wg_gitconfig_entry *entry = &config->entries[i];
        if (!found && entry->value && wg_streq(entry->key, fetch))
            found = apply_refspec(entry->value, merge);
    }
    return found;
}

/* Each branch's upstream, as its tracking ref. The unusual refspecs are listed too, since with one of them
 * the agent could have the host's next fetch put another branch under that name. */
static void list_upstreams(const wg_repository *names, wg_map *values) {
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_gitconfig) config = {0};
    if (wg_git_read(names->tree, names->common, "config", CONTENT_LIMIT, &text) < 0 ||
        wg_gitconfig_parse(&text, &config, NULL) < 0)
        return;
    wg_auto(wg_buf) refspecs = {0};
    for (size_t i = 0; i < config.count; i++) {
        const wg_gitconfig_entry *entry = &config.entries[i];
        if (!entry->subsection || !entry->value)
            continue;
        wg_autofree char *usual = wg_format("+refs/heads/*:refs/remotes/%s/*", entry->subsection);
        if (wg_streq(entry->section, "remote") && wg_streq(entry->name, "fetch") &&
            (!wg_streq(entry->value, usual) || strchr(entry->subsection, '/')))
            wg_buf_printf(&refspecs, "%s %s\n", entry->subsection, entry->value);
        char *tracking = wg_streq(entry->section, "branch") && wg_streq(entry->name, "merge")
                             ? tracking_ref(&config, entry->subsection, entry->value)
                             : NULL;
        wg_autofree char *key = wg_format(UPSTREAM_OF "refs/heads/%s", entry->subsection);
        if (tracking)
            wg_map_put(values, key, tracking);
    }
    wg_map_put(values, "refspecs", wg_strdup(wg_buf_str(&refspecs)));
}

static bool is_followed(const char *name) {
    return wg_after(name, "refs/heads/") || wg_after(name, "refs/remotes/");
}

static void add_ref(void *values, const char *name, const char *id, bool packed) {
    (void)packed;
    if (is_followed(name))
        wg_map_put(values, name, wg_strdup(id));
}

static char *ref_value(const wg_repository *names, const char *name) {
    char *value = NULL;
    return wg_git_lookup_ref(names, name, &value) < 0 ? wg_strdup("") : value;
}

static bool holds_many_refs(const char *inner) {
    return strcasecmp(inner, "packed-refs") == 0 || wg_after(inner, "reftable/");
}

static void list_values(const wg_repository *names, const char *inner, wg_map *values) {
    values->free_value = free;
    if (strcasecmp(inner, "config") == 0)
        list_upstreams(names, values);
    if (holds_many_refs(inner))
        wg_git_each_ref(names, add_ref, values);
    if (is_followed(inner))
        wg_map_put(values, inner, ref_value(names, inner));
    else if (holds_many_refs(inner) || strcasecmp(inner, "HEAD") == 0)
        wg_map_put(values, "HEAD", ref_value(names, "HEAD"));
}

static char *fact_key(const char *whose, const wg_repository *names, const char *name) {
    return wg_format("%s %s//%s", whose, wg_streq(name, "HEAD") ? names->gitdir : names->common, name);
}

/* A rebase detaches HEAD, and the branch is still the one that was checked out. */
static bool is_detached(const char *name, const char *value) {
    return wg_streq(name, "HEAD") && !wg_after(value, "refs/");
}

void wg_history_note_fetched(wg_history *history, const char *common, const char *name, const wg_oid *id) {
    wg_autofree char *key = wg_format("fetched %s//%s", common, name);
    history_facts_set(history, key, id->hex);
}

static char *fetched_value(wg_history *history, const wg_repository *names, const char *name) {
    wg_autofree char *key = fact_key("fetched", names, name);
    return history_facts_get(history, key);
}

void history_list_fetched(wg_history *history, const wg_repository *names, wg_map *ids) {
    wg_autofree char *prefix = fact_key("fetched", names, "");
    wg_auto(wg_strv) refs = {0};
    history_facts_list(history, prefix, &refs);
    WG_STRV_EACH(name, &refs) {
        wg_autofree char *id = fetched_value(history, names, name);
        if (id)
            wg_map_put(ids, id, NULL);
    }
}

static char *hosts_value(wg_history *history, const wg_repository *names, const char *name, const char *now) {
    wg_autofree char *agents_key = fact_key("agent", names, name), *hosts_key = fact_key("host", names, name);
    wg_autofree char *agents = history_facts_get(history, agents_key);
    if (!is_detached(name, now) && (!agents || !wg_streq(agents, now)))
        return wg_strdup(now);
    return history_facts_get(history, hosts_key) ?: wg_strdup("");
}

static void note_change(wg_history *history, const wg_repository *names, const char *name, const char *before,
                        const char *after) {
    if (wg_streq(before, after) || (is_detached(name, before) && is_detached(name, after)))
        return;
    wg_autofree char *agents_key = fact_key("agent", names, name), *hosts_key = fact_key("host", names, name);
    wg_autofree char *fetched = fetched_value(history, names, name);
    wg_autofree char *hosts =
        fetched && wg_streq(fetched, after) ? wg_take(fetched) : hosts_value(history, names, name, before);
    history_facts_set(history, hosts_key, *hosts ? hosts : NULL);
    if (!is_detached(name, after))
        history_facts_set(history, agents_key, wg_streq(hosts, after) ? NULL : after);
}

static bool is_of_interest(const char *inner) {
    return !wg_ends_with(inner, ".lock") &&
           (is_followed(inner) || holds_many_refs(inner) || strcasecmp(inner, "config") == 0 ||
            strcasecmp(inner, "HEAD") == 0);
}

static void free_values(void *values) {
    wg_map_clear(values);
    free(values);
}

void wg_history_before_change(wg_history *history, const char *gitdir, const char *inner) {
    wg_auto(wg_repository) names = {0};
    if (!is_of_interest(inner) || wg_repository_open(&history->setup.host->tree, gitdir, &names, NULL) < 0)
        return;
    wg_autofree char *path = wg_path_join(gitdir, inner);
    wg_map *values = wg_alloc(sizeof *values);
    list_values(&names, inner, values);
    history->before_change.free_value = free_values;
    wg_map_put(&history->before_change, path, values);
}

void wg_history_after_change(wg_history *history, const char *gitdir, const char *inner) {
    wg_auto(wg_repository) names = {0};
    if (!is_of_interest(inner) || wg_repository_open(&history->setup.host->tree, gitdir, &names, NULL) < 0)
        return;
    wg_autofree char *path = wg_path_join(gitdir, inner);
    wg_auto(wg_map) after = {0};
    const wg_map *before = wg_map_get(&history->before_change, path) ?: &(wg_map){0};
    list_values(&names, inner, &after);
    WG_MAP_EACH(node, &after)
        note_change(history, &names, node->key, wg_map_get(before, node->key) ?: "", node->value);
    WG_MAP_EACH(node, before)
        if (!wg_map_has(&after, node->key))
            note_change(history, &names, node->key, node->value, "");
    wg_map_remove(&history->before_change, path);
}

static bool hosts_tip(wg_history *history, const wg_repository *names, const char *name, wg_oid *id) {
    wg_autofree char *now = ref_value(names, name), *hosts = hosts_value(history, names, name, now);
    return wg_git_parse_id(hosts, id) != NULL;
}

bool wg_history_is_hosts_branch(wg_history *history, const char *gitdir, const char *branch) {
    wg_auto(wg_repository) names = {0};
    wg_autofree char *name = wg_format("refs/heads/%s", branch);
    wg_oid tip;
    return wg_repository_open(&history->setup.host->tree, gitdir, &names, NULL) < 0 ||
           hosts_tip(history, &names, name, &tip);
}

bool history_upstream_of_host(wg_history *history, const wg_repository *names, wg_oid *own,
                              wg_oid *upstream) {
    wg_auto(wg_map) upstreams = {.free_value = free};
    list_upstreams(names, &upstreams);
    wg_autofree char *head = ref_value(names, "HEAD"), *branch = hosts_value(history, names, "HEAD", head);
    wg_autofree char *key = wg_format(UPSTREAM_OF "%s", branch),
                     *agents_key = fact_key("agent", names, "refspecs");
    wg_autofree char *tracking = hosts_value(history, names, key, wg_map_get(&upstreams, key) ?: "");
    wg_autofree char *agents_refspecs = history_facts_get(history, agents_key);
    bool is_diverted = agents_refspecs && wg_streq(agents_refspecs, wg_map_get(&upstreams, "refspecs") ?: "");
    return !history->facts_are_lost && !is_diverted && wg_after(tracking, "refs/remotes/") &&
           hosts_tip(history, names, branch, own) && hosts_tip(history, names, tracking, upstream);
}
