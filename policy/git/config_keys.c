/* What each config key means to the host. The lists are in policy/profiles/git.ini. */
#include <fnmatch.h>
#include <strings.h>

#include "config.h"
#include "wg/gitinstall.h"
#include "wg/gitnames.h"
#include "wg/glob.h"
#include "wg/path.h"

#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool part_matches(const char *pattern, const char *end, const char *part, bool any_case) {
    size_t length = (size_t)(end - pattern);
    if (length == 1 && *pattern == '*')
        return true;
    return (any_case ? strncasecmp : strncmp)(pattern, part, length) == 0 && part[length] == '\0';
}

/* A pattern is `section.name` or `section.subsection.name`, and `*` stands for one whole part. */
static bool key_matches(const char *pattern, size_t length, const wg_gitconfig_entry *entry) {
    const char *first = memchr(pattern, '.', length);
    if (!first || !part_matches(pattern, first, entry->section, true))
        return false;
    const char *last = memrchr(pattern, '.', length);
    if (first == last ? entry->subsection != NULL
                      : !entry->subsection || !part_matches(first + 1, last, entry->subsection, false))
        return false;
    return part_matches(last + 1, pattern + length, entry->name, true);
}

static bool is_listed(const wg_policy *policy, const char *section, const char *list,
                      const wg_gitconfig_entry *entry) {
    const wg_strv *lines = wg_policy_values(policy, "git", section, list);
    WG_STRV_EACH(line, lines)
        for (const char *word = line; *word; word += strspn(word, " ")) {
            size_t length = strcspn(word, " ");
            if (key_matches(word, length, entry))
                return true;
            word += length;
        }
    return false;
}

static bool has_listed_value(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    const wg_strv *lines = wg_policy_values(policy, "git", "inert", "exactly");
    WG_STRV_EACH(line, lines) {
        size_t length = strcspn(line, " ");
        if (entry->value && line[length] && key_matches(line, length, entry) &&
            wg_streq(line + length + 1, entry->value))
            return true;
    }
    return false;
}

static bool is_users_key(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    const wg_strv *globs = &wg_policy_settings(policy)->inert_keys;
    WG_STRV_EACH(glob, globs)
        if (fnmatch(glob, entry->key, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool has_control_character(const char *text) {
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            return true;
    return false;
}

/* Git passes a remote's name on as an argument, and takes an unknown one for a path or a URL. */
static bool is_remote_name(const char *name) {
    return strspn(name, NAME_START) > 0 && !name[strspn(name, NAME_START "./-")] && !strstr(name, "..");
}

/* A submodule is named after its folder, and git keeps its gitdir at that path beneath modules/. */
static bool is_submodule_name(const char *name) {
    return *name && *name != '-' && wg_path_is_tree_path(name) && !strchr(name, '\\') &&
           !has_control_character(name);
}

const char *wg_config_url_path(const char *url) {
    const char *path = wg_after(url, "file://");
    if (path)
        return path;
    return url[strcspn(url, ":/")] == ':' ? NULL : url;
}

/* Whether ssh could take the user or the host for an option. */
static bool hides_option(const char *authority) {
    size_t length = strcspn(authority, "/");
    for (size_t i = 0; i < length; i++)
        if ((i == 0 || strchr("@[", authority[i - 1])) &&
            (authority[i] == '-' || strncasecmp(authority + i, "%2d", 3) == 0))
            return true;
    return false;
}

static bool is_plain_url(const char *url) {
    if (!url || !*url || *url == '-' || strstr(url, "::") || has_control_character(url))
        return false;

    /* Git expands `~` in a path, and decodes `%` in a file URL. */
    const char *path = wg_config_url_path(url);
    if (path)
        return path == url ? *path != '~' : *path == '/' && !strchr(path, '%');
    const char *separator = strstr(url, "://");
    if (!separator)
        return !hides_option(url);
    wg_autofree char *scheme = wg_strndup(url, (size_t)(separator - url));
    return wg_is_one_of(scheme, "https http ssh git") && !hides_option(separator + 3);
}

static bool any_entry(const wg_gitconfig_entry *entry) {
    (void)entry;
    return true;
}

static bool of_a_branch(const wg_gitconfig_entry *entry) {
    return entry->subsection && *entry->subsection != '-';
}

static bool of_a_plain_name(const wg_gitconfig_entry *entry) {
    const char *name = entry->subsection;
    return name && (wg_streq(entry->section, "submodule") ? is_submodule_name(name) : is_remote_name(name));
}

static bool names_a_remote(const wg_gitconfig_entry *entry) {
    return of_a_branch(entry) && entry->value &&
           (wg_streq(entry->value, ".") || is_remote_name(entry->value));
}

/* A plain `git merge` or `git rebase` reads the upstream as a revision. */
static bool names_a_ref(const wg_gitconfig_entry *entry) {
    return of_a_branch(entry) && wg_git_names_only_a_ref(entry->value ?: "");
}

/* To fetch an ID that it has already, git asks no remote. What a refspec leads to may become an upstream. */
static bool maps_refs(const wg_gitconfig_entry *entry) {
    const char *value = entry->value ?: "";
    wg_autofree char *source = wg_strdup(value + strspn(value, "+^"));
    char *colon = strrchr(source, ':');
    const char *target = colon ? colon + 1 : "";
    if (colon)
        *colon = '\0';
    return of_a_plain_name(entry) && wg_git_names_only_a_ref(source) && wg_git_names_only_a_ref(target) &&
           (wg_after(target, "refs/") || !strchr(target, '*'));
}

static bool names_no_command(const wg_gitconfig_entry *entry) {
    return entry->value && !strchr(entry->value, '!');
}

static bool names_a_url(const wg_gitconfig_entry *entry) {
    return of_a_plain_name(entry) && is_plain_url(entry->value);
}

static bool names_a_branchs_url(const wg_gitconfig_entry *entry) {
    return of_a_branch(entry) && is_plain_url(entry->value);
}

static bool names_a_path(const wg_gitconfig_entry *entry) {
    return entry->value && *entry->value;
}

/* The lists of [git inert]. Of a list's rows, the first that fits counts. */
static const struct {
    const char *list;
    bool (*fits)(const wg_gitconfig_entry *entry);
    config_need need;
} conditions[] = {
    {"branch", of_a_branch, NEED_NOTHING},
    {"branch-remote", names_a_remote, NEED_REMOTE},
    {"branch-remote", names_a_branchs_url, NEED_URL},
    {"upstream", names_a_ref, NEED_NOTHING},
    {"refspec", maps_refs, NEED_NOTHING},
    {"always", any_entry, NEED_NOTHING},
    {"named", of_a_plain_name, NEED_NOTHING},
    {"no-command", names_no_command, NEED_NOTHING},
    {"url", names_a_url, NEED_URL},
    {"own-remote", of_a_plain_name, NEED_AGENTS_REMOTE},
    {"pointer", names_a_path, NEED_POINTER},
    {"worktree-config", any_entry, NEED_WORKTREE_CONFIG},
    {"same-hooks", names_a_path, NEED_SAME_HOOKS},
    {"same-worktree", any_entry, NEED_SAME_WORKTREE},
    {"same-format", any_entry, NEED_SAME_FORMAT},
    {"same-files", any_entry, NEED_SAME_FILES},
    {"same-bytes", any_entry, NEED_SAME_BYTES},
    {"same-promisors", of_a_plain_name, NEED_SAME_PROMISORS},
};

config_need wg_config_need(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    if (is_users_key(policy, entry))
        return NEED_NOTHING;
    const char *list = NULL; /* the first that has the key */
    for (size_t i = 0; i < WG_COUNT(conditions); i++) {
        if (!list && is_listed(policy, "inert", conditions[i].list, entry))
            list = conditions[i].list;
        if (list && wg_streq(list, conditions[i].list) && conditions[i].fits(entry))
            return conditions[i].need;
    }
    return !list && has_listed_value(policy, entry) ? NEED_NOTHING : NEED_APPROVAL;
}

bool wg_gitconfig_is_inert(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    config_need need = wg_config_need(policy, entry);
    return need != NEED_APPROVAL && need != NEED_SAME_HOOKS;
}

const char *wg_gitconfig_why(const wg_policy *policy, const wg_gitconfig_entry *entry, int *danger) {
    wg_auto(wg_strv) sections = {0};
    wg_policy_sections(policy, "git", &sections);
    WG_STRV_EACH(section, &sections) {
        if (!is_listed(policy, section, "keys", entry))
            continue;
        const wg_strv *why = wg_policy_values(policy, "git", section, "why");
        const wg_strv *level = wg_policy_values(policy, "git", section, "danger");
        if (why->count == 0 || level->count == 0)
            continue;
        const char *digit = level->items[level->count - 1];
        *danger = wg_is_one_of(digit, "1 2") ? *digit - '0' : 3;
        return why->items[why->count - 1];
    }
    const wg_rule *rule = wg_policy_rule(policy, "git-unknown-key");
    *danger = rule->danger;
    return rule->why;
}

bool wg_gitconfig_url_meets(const char *condition, const char *url) {
    const char *pattern = wg_after(condition, "hasconfig:remote.*.url:");
    if (!pattern)
        return false;
    wg_autofree char *whole = wg_format("%s%s", pattern, wg_streq(wg_path_name(pattern), "**") ? "/*" : "");
    wg_auto(wg_parts) wanted, given;
    wg_parts_split(&wanted, whole);
    wg_parts_split(&given, url);
    return wg_glob_matches(&(wg_glob){wanted.items, wanted.count, .anchored = true}, given.items, given.count,
                           false);
}

static bool is_switch(const char *value) {
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < WG_COUNT(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return !value[strspn(value, "0123456789")];
}

/* The command in a value, or NULL if there is none. */
static const char *command_of(const wg_policy *policy, const wg_gitconfig_entry *entry) {
    const char *value = entry->value;
    if (is_switch(value) || wg_gitconfig_is_inert(policy, entry))
        return NULL;
    if (is_listed(policy, "reach", "url", entry))
        return wg_after(value, "ext::");
    if (is_listed(policy, "reach", "shell", entry))
        return wg_after(value, "!");
    if (is_listed(policy, "reach", "data", entry))
        return NULL;
    return value + (*value == '!');
}

wg_gitconfig_reach wg_gitconfig_reaches(const wg_policy *policy, const wg_gitconfig_entry *entry,
                                        char **target) {
    static const struct {
        const char *list;
        wg_gitconfig_reach reach;
    } paths[] = {{"include", WG_REACH_INCLUDE}, {"hooks", WG_REACH_HOOKS}, {"folder", WG_REACH_FOLDER}};

    *target = NULL;
    if (!entry->value || !*entry->value)
        return WG_REACH_NOTHING;
    for (size_t i = 0; i < WG_COUNT(paths); i++)
        if (is_listed(policy, "reach", paths[i].list, entry)) {
            *target = wg_git_expand_path(entry->value);
            return paths[i].reach;
        }
    const char *command = command_of(policy, entry);
    if (!command)
        return WG_REACH_NOTHING;
    *target = wg_git_expand_path(command);
    return WG_REACH_COMMAND;
}
