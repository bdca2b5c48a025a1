/* Splits the agent's changes to a config file into those that are inert and those that are held. */
#include "config.h"

/* Nobody reviews more than this one by one. */
#define MOST_HELD_KEYS 10000

typedef struct judge {
    const wg_gitconfig_context *context;
    config_diff diff;
    bool *path_passes;   /* for each of the agent's items */
    wg_map hosts_urls;   /* the stems, such as "remote.origin.", for which the host gave a URL */
    wg_map remotes;      /* the names of the remotes that will have a URL */
    wg_map used_remotes; /* the names that branches will refer to */
    wg_map unmet;        /* the conditions of `includeIf` that no remote in the host's text meets */
} judge;

static void judge_clear(judge *j) {
    config_diff_clear(&j->diff);
    free(j->path_passes);
    wg_map_clear(&j->hosts_urls);
    wg_map_clear(&j->remotes);
    wg_map_clear(&j->used_remotes);
    wg_map_clear(&j->unmet);
}

static bool is_url(const wg_gitconfig_entry *entry) {
    return entry->subsection && wg_is_one_of(entry->section, "remote submodule") &&
           wg_is_one_of(entry->name, "url pushurl");
}

static bool is_remote_url(const wg_gitconfig_entry *entry) {
    return entry->subsection && wg_streq(entry->section, "remote") && wg_streq(entry->name, "url");
}

static char *stem_of(const wg_gitconfig_entry *entry) {
    return wg_format("%s.%s.", entry->section, entry->subsection);
}

static const wg_gitconfig_entry *any_entry(const judge *j, const config_key *key) {
    return wg_config_diff_entry(&j->diff, key, key->count[NEW] ? NEW : OLD, 0);
}

static bool path_is_inert(const judge *j, const wg_gitconfig_entry *entry, const char *path,
                          char **respelled) {
    const wg_gitconfig_context *context = j->context;
    return context->path_is_inert && context->path_is_inert(context->data, entry, path, respelled);
}

static bool names_same_hooks(const judge *j, const wg_gitconfig_entry *entry, char **respelled) {
    const wg_gitconfig_context *context = j->context;
    const char *before = wg_gitconfig_get(&j->diff.files[OLD].config, entry->key);
    if (!before && context->others)
        before = wg_gitconfig_get(context->others, entry->key);
    return context->are_same_hooks && context->are_same_hooks(context->data, before, entry->value, respelled);
}

/* Asks about a path, and gives it the host's spelling so that it compares equal once it is published. */
static bool settle_path(const judge *j, wg_gitconfig_entry *entry) {
    config_need need = wg_config_need(j->context->policy, entry);
    if (need != NEED_URL && need != NEED_POINTER && need != NEED_SAME_HOOKS)
        return false;
    const char *path = need == NEED_URL ? wg_config_url_path(entry->value) : entry->value;
    if (!path)
        return true;
    wg_autofree char *respelled = NULL;
    bool inert = need == NEED_SAME_HOOKS ? names_same_hooks(j, entry, &respelled)
                                         : path_is_inert(j, entry, path, &respelled);
    if (respelled) {
        char *value = wg_format("%.*s%s", (int)(path - entry->value), entry->value, respelled);
        free(entry->value);
        entry->value = value;
    }
    return inert;
}

static bool same_values(const config_diff *a, const config_key *a_key, int a_side, const config_diff *b,
                        const config_key *b_key, int b_side) {
    size_t count = a_key ? a_key->count[a_side] : 0;
    if (count != (b_key ? b_key->count[b_side] : 0))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!wg_config_same_value(wg_config_diff_entry(a, a_key, a_side, i),
                                  wg_config_diff_entry(b, b_key, b_side, i)))
            return false;
    return true;
}

static void settle_paths(judge *j) {
    j->path_passes = wg_alloc(j->diff.files[NEW].count + 1);
    WG_MAP_EACH(node, &j->diff.keys) {
        const config_key *key = node->value;
        if (same_values(&j->diff, key, OLD, &j->diff, key, NEW))
            continue;
        for (size_t i = 0; i < key->count[NEW]; i++)
            j->path_passes[key->items[NEW][i]] = settle_path(j, wg_config_diff_entry(&j->diff, key, NEW, i));
    }
}

static void note_hosts_urls(judge *j, const wg_gitconfig *config) {
    const wg_gitconfig_context *context = j->context;
    for (size_t i = 0; i < config->count; i++) {
        const wg_gitconfig_entry *entry = &config->entries[i];
        if (!is_url(entry) || (context->url_is_agents && context->url_is_agents(context->data, entry)))
            continue;
        wg_autofree char *stem = stem_of(entry);
        wg_map_put(&j->hosts_urls, stem, NULL);
    }
}

static bool host_has_url(const judge *j, const wg_gitconfig_entry *entry) {
    wg_autofree char *stem = stem_of(entry);
    return wg_map_has(&j->hosts_urls, stem);
}

static bool has_remote_for(const wg_gitconfig *config, const char *condition) {
    WG_EACH(entry, config->entries, config->count)
        if (is_remote_url(entry) && entry->value && wg_gitconfig_url_meets(condition, entry->value))
            return true;
    return false;
}

static void note_unmet(judge *j, const wg_gitconfig *config) {
    WG_EACH(entry, config->entries, config->count)
        if (wg_streq(entry->section, "includeif") && entry->subsection &&
            !has_remote_for(&j->diff.files[OLD].config, entry->subsection))
            wg_map_put(&j->unmet, entry->subsection, NULL);
}

static bool switches_include_on(const judge *j, const wg_gitconfig_entry *entry) {
    WG_MAP_EACH(node, &j->unmet)
        if (is_remote_url(entry) && entry->value && wg_gitconfig_url_meets(node->key, entry->value))
            return true;
    return false;
}

/* Whether the item may go, on the OLD side, or come, on the NEW one. */
static bool may_change(const judge *j, int side, size_t item) {
    const wg_gitconfig_context *context = j->context;
    const wg_gitconfig_entry *entry = j->diff.files[side].items[item].entry;
    wg_autofree char *unused = NULL;
    switch (wg_config_need(context->policy, entry)) {
    case NEED_NOTHING:
        return true;
    case NEED_REMOTE:
        return side == OLD || wg_streq(entry->value, ".") || wg_map_has(&j->remotes, entry->value);
    case NEED_URL:
        return !host_has_url(j, entry) &&
               (side == OLD || (j->path_passes[item] && !switches_include_on(j, entry)));
    case NEED_AGENTS_REMOTE:
        return !host_has_url(j, entry);
    case NEED_POINTER:
        return side == OLD ? path_is_inert(j, entry, NULL, &unused) : j->path_passes[item];
    case NEED_WORKTREE_CONFIG:
        return context->worktree_config_is_inert && context->worktree_config_is_inert(context->data);
    case NEED_SAME_HOOKS:
        return side == NEW && j->path_passes[item];
    default:
        return false;
    }
}

static bool has_inert_effect(const judge *j, const config_key *key, config_need need) {
    const wg_gitconfig_entry *entry = any_entry(j, key);
    const wg_gitconfig *hosts = &j->diff.files[OLD].config;
    config_change change = {j->context,
                            hosts,
                            entry,
                            wg_gitconfig_get(hosts, entry->key),
                            wg_gitconfig_get(&j->diff.files[NEW].config, entry->key),
                            entry->subsection && host_has_url(j, entry)};
    return wg_config_effect_is_inert(need, &change);
}

/* Every value counts, changed or not, since adding or removing one decides whether another wins. */
static bool is_inert(const judge *j, const config_key *key) {
    config_need need = wg_config_need(j->context->policy, any_entry(j, key));
    if (need >= NEED_SAME_WORKTREE)
        return has_inert_effect(j, key, need);
    /* A path that gets a new value is judged by that. */
    bool repointed = key->count[NEW] > 0 && (need == NEED_POINTER || need == NEED_SAME_HOOKS);
    for (int side = repointed ? NEW : OLD; side < SIDES; side++)
        for (size_t i = 0; i < key->count[side]; i++)
            if (!may_change(j, side, key->items[side][i]))
                return false;
    return true;
}

/* Decides the URLs, or all the other keys, and notes which remotes then exist and which are used. */
static void decide(judge *j, const wg_map *approved, bool urls) {
    WG_MAP_EACH(node, &j->diff.keys) {
        config_key *key = node->value;
        if (is_url(any_entry(j, key)) != urls)
            continue;
        key->take =
            wg_config_diff_changes(&j->diff, key) && (wg_map_has(approved, node->key) || is_inert(j, key));

        int side = key->take ? NEW : OLD;
        for (size_t i = 0; i < key->count[side]; i++) {
            const wg_gitconfig_entry *entry = wg_config_diff_entry(&j->diff, key, side, i);
            if (is_remote_url(entry))
                wg_map_put(&j->remotes, entry->subsection, NULL);
            else if (entry->value && wg_streq(entry->section, "branch") &&
                     wg_is_one_of(entry->name, "remote pushremote"))
                wg_map_put(&j->used_remotes, entry->value, NULL);
        }
    }
}

/* Without its URL, the remote that a branch names would become a path. */
static void keep_used_remotes(const judge *j, const wg_map *approved) {
    WG_MAP_EACH(node, &j->diff.keys) {
        config_key *key = node->value;
        const wg_gitconfig_entry *entry = any_entry(j, key);
        if (is_remote_url(entry) && !wg_map_has(&j->remotes, entry->subsection) &&
            wg_map_has(&j->used_remotes, entry->subsection) && !wg_map_has(approved, node->key))
            key->take = false;
    }
}

static void add_values(const judge *j, const config_key *key, int side, wg_strv *values) {
    for (size_t i = 0; i < key->count[side]; i++) {
        const char *value = wg_config_diff_entry(&j->diff, key, side, i)->value;
        wg_strv_add(values, value ? value : "true");
    }
}

static void add_held(const judge *j, const config_key *key, wg_gitconfig_split *out) {
    const wg_gitconfig_entry *entry = any_entry(j, key);
    wg_gitconfig_change *change = WG_APPEND(out->held, out->held_count);
    change->key = wg_strdup(entry->key);
    add_values(j, key, OLD, &change->before);
    add_values(j, key, NEW, &change->after);
    change->why = wg_gitconfig_why(j->context->policy, entry, &change->danger);
    if (switches_include_on(j, entry))
        change->why = wg_policy_rule(j->context->policy, "git-conditional-include")->why;
}

static void add_urls(const judge *j, const config_key *key, wg_strv *urls) {
    const config_file *old = &j->diff.files[OLD];
    for (size_t i = 0; i < key->count[NEW]; i++) {
        const config_item *item = &j->diff.files[NEW].items[key->items[NEW][i]];
        bool known =
            item->twin != CONFIG_NOWHERE && wg_config_same_value(item->entry, old->items[item->twin].entry);
        if (!known && wg_config_need(j->context->policy, item->entry) == NEED_URL)
            wg_strv_consume(urls, wg_format("%s\n%s", item->entry->key, item->entry->value));
    }
}

static int describe(const judge *j, const wg_map *approved, wg_gitconfig_split *out, wg_error *error) {
    WG_MAP_EACH(node, &j->diff.keys) {
        const config_key *key = node->value;
        if (key->is_private && !j->context->asks_about_all)
            out->private_count++;
        else if (!key->take && wg_config_diff_changes(&j->diff, key))
            add_held(j, key, out);
        else if (key->take && !wg_map_has(approved, node->key))
            add_urls(j, key, &out->urls);
        if (out->held_count > MOST_HELD_KEYS)
            return wg_fail(error, -EBADMSG, "it is past the limit of %d held keys", MOST_HELD_KEYS);
    }
    return 0;
}

static void add_names(wg_map *set, const wg_strv *names) {
    for (size_t i = 0; names && i < names->count; i++)
        wg_map_put(set, names->items[i], NULL);
}

int wg_gitconfig_judge(const wg_gitconfig_context *context, const wg_buf *host, const wg_buf *agent,
                       const wg_strv *approved, wg_gitconfig_split *out, wg_error *error) {
    *out = (wg_gitconfig_split){0};
    wg_auto(judge) j = {.context = context};
    int result = wg_config_diff_open(&j.diff, host, agent, error);
    if (result < 0)
        return result;
    settle_paths(&j);
    wg_config_diff_align(&j.diff, context->policy);

    const wg_gitconfig *others = context->others ? context->others : &(wg_gitconfig){0};
    note_hosts_urls(&j, &j.diff.files[OLD].config);
    note_hosts_urls(&j, others);
    note_unmet(&j, &j.diff.files[OLD].config);
    note_unmet(&j, others);
    for (size_t i = 0; i < others->count; i++)
        if (is_remote_url(&others->entries[i]))
            wg_map_put(&j.remotes, others->entries[i].subsection, NULL);

    wg_auto(wg_map) approvals = {0};
    add_names(&approvals, approved);
    decide(&j, &approvals, true);
    decide(&j, &approvals, false);
    keep_used_remotes(&j, &approvals);
    if (context->is_hosts_repository)
        wg_config_guard_pull(context, &j.diff, &approvals);
    result = describe(&j, &approvals, out, error);
    if (result == 0)
        result = wg_config_diff_write(&j.diff, &out->host, error);
    if (result < 0)
        wg_gitconfig_split_clear(out);
    return result;
}

void wg_gitconfig_split_clear(wg_gitconfig_split *split) {
    for (size_t i = 0; i < split->held_count; i++) {
        free(split->held[i].key);
        wg_strv_clear(&split->held[i].before);
        wg_strv_clear(&split->held[i].after);
    }
    free(split->held);
    wg_buf_clear(&split->host);
    wg_strv_clear(&split->urls);
    *split = (wg_gitconfig_split){0};
}

int wg_gitconfig_rebase(const wg_buf *base, const wg_buf *agent, const wg_buf *host, wg_buf *out,
                        wg_strv *conflicts) {
    wg_auto(config_diff) edits = {0};
    wg_auto(config_diff) onto = {0};
    if (wg_config_diff_open(&edits, base, agent, NULL) < 0 ||
        wg_config_diff_open(&onto, host, agent, NULL) < 0)
        return -EBADMSG;
    wg_config_diff_align(&edits, NULL);
    wg_config_diff_align(&onto, NULL);

    WG_MAP_EACH(node, &onto.keys) {
        config_key *key = node->value;
        const config_key *edit = wg_map_get(&edits.keys, node->key);
        if (!edit || !wg_config_diff_changes(&edits, edit))
            continue;
        bool host_changed = !same_values(&edits, edit, OLD, &onto, key, OLD);
        bool only_moved = same_values(&edits, edit, OLD, &edits, edit, NEW);
        /* Such a key may be private, and then there is no question to settle a conflict with. */
        bool is_upstream =
            wg_config_is_upstream(wg_config_diff_entry(&onto, key, key->count[NEW] ? NEW : OLD, 0));
        key->take = !(host_changed && (only_moved || is_upstream));
        if (conflicts && key->take && host_changed && !same_values(&onto, key, OLD, &onto, key, NEW))
            wg_strv_add(conflicts, node->key);
    }
    return wg_config_diff_write(&onto, out, NULL);
}

int wg_gitconfig_revert(const wg_buf *host, const wg_buf *agent, const wg_strv *keys, wg_buf *out) {
    wg_auto(config_diff) diff = {0};
    int result = wg_config_diff_open(&diff, agent, host, NULL);
    if (result < 0)
        return result;
    WG_STRV_EACH(name, keys) {
        config_key *key = wg_map_get(&diff.keys, name);
        if (key)
            key->take = true;
    }
    wg_config_diff_align(&diff, NULL);
    return wg_config_diff_write(&diff, out, NULL);
}
