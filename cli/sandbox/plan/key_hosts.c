#include "key_hosts.h"

#include <fcntl.h>

#include "broker/http.h"
#include "wg/document.h"

#define SETTINGS_LIMIT (16 * WG_MIB)

typedef struct search {
    const run_plan *plan;
    const char *preset, *name;
    key_hosts *hosts;
    wg_error *error;
} search;

void key_hosts_clear(key_hosts *hosts) {
    free(hosts->items);
}

char *key_hosts_fill_in(const char *host) {
    const char *open = strstr(host, "${"), *close = open ? strchr(open, '}') : NULL;
    if (!close)
        return wg_strdup(host);
    wg_autofree char *name = wg_strndup(open + 2, (size_t)(close - open - 2));
    const char *value = getenv(name);
    if (!value || !*value || value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return NULL;
    return wg_format("%.*s%s%s", (int)(open - host), host, value, close + 1);
}

int key_hosts_of_url(const char *url, host_target *out) {
    const char *path;
    wg_autofree char *authority = http_url_authority(url, &path);
    return authority && strncasecmp(url, "https://", strlen("https://")) == 0
               ? host_target_parse(authority, HTTPS_PORT, out)
               : -EINVAL;
}

static void add_host(key_hosts *hosts, const host_target *host) {
    for (size_t i = 0; i < hosts->count; i++)
        if (hosts->items[i].port == host->port && wg_streq(hosts->items[i].name, host->name))
            return;
    *WG_APPEND(hosts->items, hosts->count) = *host;
}

static int add_url(const search *self, const char *url, const char *setting) {
    host_target host;
    if (key_hosts_of_url(url, &host) < 0)
        return wg_fail(self->error, -EINVAL, "your %s is not an https:// URL", setting);
    add_host(self->hosts, &host);
    return 0;
}

/* The last value that "NAME=VALUE" gives, or for an option also "NAME VALUE". A word with a space is a
 * prompt. */
static const char *assigned(const wg_strv *words, const char *name) {
    const char *value = NULL;
    for (size_t i = 0; i < words->count; i++) {
        const char *rest = wg_after(words->items[i], name);
        if (rest && !strchr(rest, ' ') && (*rest == '=' || (!*rest && *name == '-')))
            value = *rest ? rest + 1 : words->items[i + 1];
    }
    return value;
}

static void read_settings(const run_plan *plan, const char *file, wg_document *document) {
    const char *syntax = wg_document_syntax_of(file);
    wg_autofree char *path = plan_host_path(plan, file), *real = NULL;
    wg_auto(wg_buf) text = {0};
    if (syntax && mounts_resolve(&plan->mounts, path, &real) >= 0 &&
        wg_read_file(AT_FDCWD, real, SETTINGS_LIMIT, &text) == 0)
        wg_document_parse(document, syntax, &text);
}

/* `setting` has dots between its parts, and nothing for an array's index. */
static void find_setting(json_object *value, const char *setting, wg_strv *urls) {
    wg_autofree char *part = wg_strndup(setting, strcspn(setting, "."));
    WG_JSON_EACH(item, value)
        find_setting(item, setting, urls);
    if (!*part && wg_document_string(value))
        wg_strv_add(urls, wg_document_string(value));
    else if (wg_json_get(value, part))
        find_setting(wg_json_get(value, part), setting + strlen(part) + (setting[strlen(part)] == '.'), urls);
}

/* `source` is an option of the command, a variable, or a setting in the preset's `key_settings`. */
static void find_urls(const search *self, const char *source, wg_strv *urls) {
    const run_options *options = self->plan->options;
    const char *url = *source == '-' ? assigned(&options->command, source) : assigned(&options->variables, source) ?: getenv(source);
    if (url && *url) {
        wg_strv_add(urls, url);
        return;
    }
    wg_auto(wg_strv) files = {0};
    WG_STRV_EACH(line, wg_policy_values(self->plan->policy, "preset", self->preset, "key_settings"))
        wg_strv_split(&files, line, " \t");
    WG_STRV_EACH(file, &files) {
        wg_auto(wg_document) document = {0};
        read_settings(self->plan, file, &document);
        find_setting(document.root, source, urls);
    }
}

/* The words are the key's name, its usual host, and the sources of a URL that takes the place of that. */
static int add_usual(const search *self, const wg_strv *words) {
    for (size_t i = 2; i < words->count; i++) {
        wg_auto(wg_strv) urls = {0};
        int r = 0;
        if (*words->items[i] != '-' && assigned(&self->plan->options->command, words->items[i]))
            return wg_fail(self->error, -EINVAL, "the command sets %s", words->items[i]);
        find_urls(self, words->items[i], &urls);
        WG_STRV_EACH(url, &urls)
            r = r ?: add_url(self, url, words->items[i]);
        if (urls.count > 0)
            return r;
    }
    host_target host;
    wg_autofree char *usual = key_hosts_fill_in(words->items[1]);
    if (usual && host_target_parse(usual, HTTPS_PORT, &host) < 0)
        return wg_fail(self->error, -EINVAL, "a preset's '%s' is not a host", usual);
    if (usual)
        add_host(self->hosts, &host);
    return 0;
}

/* With a `condition`, a URL counts only beside a member of that name which is true or names the key, as
 * "NAME" and "{env:NAME}" do. */
static int add_members(const search *self, json_object *object, const char *setting, const char *condition) {
    const char *url = wg_document_string(wg_json_get(object, setting));
    const char *said = condition ? json_object_get_string(wg_json_get(object, condition)) : "true";
    wg_auto(wg_strv) words = {0};
    wg_strv_split(&words, said ?: "", "${}:");
    int r = url && (wg_strv_contains(&words, "true") || wg_strv_contains(&words, self->name))
                ? add_url(self, url, setting)
                : 0;
    WG_DOCUMENT_EACH(member, object)
        r = r ?: add_members(self, member.value, setting, condition);
    return r;
}

/* The words are a file beneath the home, the setting, and perhaps a condition. */
static int add_from_settings(const search *self, const wg_strv *words) {
    const char *setting = words->items[1];
    const wg_strv *command = &self->plan->options->command;
    wg_autofree char *assignment = wg_format("%s=", setting);
    for (size_t i = 1; i < command->count; i++)
        if (strstr(command->items[i], assignment) && !strchr(command->items[i], ' '))
            return wg_fail(self->error, -EINVAL, "the command sets %s", setting);
    wg_auto(wg_document) document = {0};
    read_settings(self->plan, words->items[0], &document);
    return add_members(self, document.root, setting, words->items[2]);
}

/* Returns how many lines were for `first`, or were there at all if that is NULL. */
static int each_line(const search *self, const char *key, const char *first,
                     int (*add)(const search *self, const wg_strv *words)) {
    int count = 0;
    WG_STRV_EACH(line, wg_policy_values(self->plan->policy, "preset", self->preset, key)) {
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, line, " \t");
        if (words.count < 2 || (first && !wg_streq(words.items[0], first)))
            continue;
        if (add(self, &words) < 0)
            return -EINVAL;
        count++;
    }
    return count;
}

int key_hosts_find(const run_plan *plan, const wg_strv *presets, const char *name, key_hosts *hosts,
                   wg_error *error) {
    WG_STRV_EACH(preset, presets) {
        const search self = {plan, preset, name, hosts, error};
        int r = each_line(&self, "key", name, add_usual);
        if (r > 0)
            r = each_line(&self, "key_moved_by", NULL, add_from_settings);
        if (r < 0 || each_line(&self, "known_key", name, add_usual) < 0)
            return -EINVAL;
    }
    return hosts->count > 0 ? 0 : wg_fail(error, -ENOENT, "its host is not known; write %s@HOST", name);
}
