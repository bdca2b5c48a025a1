#include "wg/judge.h"

#include "version.h"
#include "wg/document.h"
#include "wg/manifest.h"
#include "wg/map.h"
#include "wg/path.h"

#define LISTED_KEYS 5
#define LONGEST_KEY 200

typedef struct comparison {
    const wg_judge_case *change;
    const char *judge;
    wg_buf *reason;
    size_t differences;
} comparison;

static void differs(comparison *self, const char *prefix, const char *key) {
    if (++self->differences <= LISTED_KEYS)
        wg_buf_printf(self->reason, "%s%s%.200s", self->differences > 1 ? ", " : "it changes ", prefix, key);
    else if (self->differences == LISTED_KEYS + 1)
        wg_buf_puts(self->reason, " and more");
}

typedef void change_fn(comparison *self, const char *prefix, const char *key, json_object *before,
                       json_object *after);

/* Calls `changed` for each member that the two objects do not have alike. A null is not a missing key. */
static void each_change(comparison *self, const char *prefix, json_object *before, json_object *after,
                        change_fn *changed) {
    WG_DOCUMENT_EACH(member, after) {
        json_object *other = NULL;
        if (!json_object_object_get_ex(before, member.key, &other) || !json_object_equal(other, member.value))
            changed(self, prefix, member.key, other, member.value);
    }
    WG_DOCUMENT_EACH(member, before)
        if (!json_object_object_get_ex(after, member.key, NULL))
            changed(self, prefix, member.key, member.value, NULL);
}

static bool are_objects(json_object *before, json_object *after) {
    return (!before || json_object_is_type(before, json_type_object)) &&
           (!after || json_object_is_type(after, json_type_object));
}

static bool is_for_packages(const char *judge) {
    return wg_after(judge, "package-json");
}

static bool is_called(const comparison *self, const char *script) {
    WG_STRV_EACH(pattern, self->change->scripts ?: &(wg_strv){0})
        if (wg_text_matches_one(script, pattern, strlen(pattern)))
            return true;
    return false;
}

/* Whether `name` matches as many parts of the pattern as it has, and the pattern goes on. */
static bool leads_to(const char *name, const char *pattern) {
    const char *end = pattern + strcspn(pattern, ". ");
    for (const char *dot = name; *end == '.' && (dot = strchr(dot, '.')); dot++)
        end += 1 + strcspn(end + 1, ". ");
    return *end == '.' && wg_text_matches_one(name, pattern, (size_t)(end - pattern));
}

/* Whether a pattern of the list names the key, or with `within` something beneath it. */
static bool lists_key(const comparison *self, const char *judge, const char *list, const char *name,
                      bool within) {
    if (!within)
        return wg_policy_lists(self->change->policy, judge, list, name);
    WG_STRV_EACH(patterns, wg_policy_values(self->change->policy, "judge", judge, list))
        for (const char *at = patterns; *(at += strspn(at, " ")); at = strchrnul(at, ' '))
            if (leads_to(name, at))
                return true;
    return false;
}

static bool is_held(const comparison *self, const char *name, bool within) {
    const char *judges[] = {self->judge, is_for_packages(self->judge) ? "package-json" : self->judge};
    bool held = false;
    for (size_t i = 0; i < WG_COUNT(judges); i++) {
        held |= lists_key(self, judges[i], "held", name, within);
        WG_STRV_EACH(tool, self->change->tools ?: &(wg_strv){0}) {
            wg_autofree char *list = wg_format("held-for-%s", tool);
            held |= lists_key(self, judges[i], list, name, within);
        }
    }
    return held;
}

/* Of a script that wireit runs, the lists of its inputs and outputs name nothing that is run. */
static void wireit_script_changed(comparison *self, const char *prefix, const char *key, json_object *before,
                                  json_object *after) {
    static const char *const parts[] = {"command", "dependencies", "env"};
    bool is_same = true;
    for (size_t i = 0; i < WG_COUNT(parts); i++)
        is_same &= json_object_equal(wg_json_get(before, parts[i]), wg_json_get(after, parts[i]));
    if (wg_is_one_of(key, "<< __proto__") || (!is_same && is_called(self, key)))
        differs(self, prefix, key);
}

/* A key is inert unless a list has its dotted name. A merge in YAML could bring any key. */
static void listed_key_changed(comparison *self, const char *prefix, const char *key, json_object *before,
                               json_object *after) {
    wg_autofree char *name = wg_format("%s%s", prefix, key), *within = wg_format("%s.", name);
    bool leads = is_held(self, name, true) || (is_for_packages(self->judge) && wg_streq(name, "scripts"));
    bool is_wireit = is_for_packages(self->judge) && wg_streq(name, "wireit");
    if (is_held(self, name, false) || wg_is_one_of(key, "<< __proto__") ||
        ((leads || is_wireit) && !are_objects(before, after)) ||
        (wg_streq(prefix, "scripts.") && is_called(self, key)))
        differs(self, prefix, key);
    else if (leads)
        each_change(self, within, before, after, listed_key_changed);
    else if (is_wireit)
        each_change(self, within, before, after, wireit_script_changed);
}

/* "[python]" or "[javascript][typescript]" */
static bool is_language_scope(const char *key) {
    return *key == '[' && wg_ends_with(key, "]") && !strchr(key, '.');
}

static bool is_scalar(json_object *value) {
    return !json_object_is_type(value, json_type_object) && !json_object_is_type(value, json_type_array);
}

/* A key is inert if a list has it. An object that none has is inert if all that changed in it is, under its
 * dotted name. A scope holds the same settings as the top level does. */
static void setting_changed(comparison *self, const char *prefix, const char *key, json_object *before,
                            json_object *after) {
    const wg_policy *policy = self->change->policy;
    wg_autofree char *name = wg_format("%s%s", prefix, key), *within = wg_format("%s.", name);
    /* VS Code builds objects from dotted keys, where these parts would reach every other object. */
    if (strlen(name) > LONGEST_KEY || strstr(name, "__proto__") || strstr(name, "constructor.prototype")) {
        differs(self, prefix, key);
        return;
    }
    if (wg_policy_lists(policy, self->judge, "inert", name) ||
        (is_scalar(before) && is_scalar(after) && wg_policy_lists(policy, self->judge, "scalar", name)))
        return;
    bool scope = *prefix ? wg_policy_lists(policy, self->judge, "scope", name) : is_language_scope(key);
    bool filled = wg_document_members(before).next || wg_document_members(after).next;
    if (are_objects(before, after) && (scope || filled))
        each_change(self, scope ? "" : within, before, after, setting_changed);
    else
        differs(self, prefix, key);
}

static void settings_key_changed(comparison *self, const char *prefix, const char *key, json_object *before,
                                 json_object *after) {
    wg_autofree char *name = wg_path_folded(wg_path_name(self->change->path));
    bool workspace = wg_ends_with(name, ".code-workspace");
    if (workspace && wg_is_one_of(key, "settings extensions") && are_objects(before, after))
        each_change(self, "", before, after, setting_changed);
    else if (workspace)
        differs(self, prefix, key);
    else
        setting_changed(self, prefix, key, before, after);
}

static bool parse(const char *syntax, const wg_buf *content, const char *whose, wg_clarity worst,
                  wg_document *out, wg_buf *reason) {
    if (content)
        wg_document_parse(out, syntax, content);
    if (out->clarity > worst)
        wg_buf_printf(reason, "%s has %s", whose, out->flaw);
    else if (!are_objects(out->root, NULL))
        wg_buf_printf(reason, "%s is not %s", whose,
                      wg_streq(syntax, "json") ? "a JSON object" : "one mapping");
    else
        return true;
    return false;
}

static bool has_list(const wg_judge_case *change, const char *judge, const char *list) {
    return wg_policy_values(change->policy, "judge", judge, list)->count > 0;
}

/* The keys that a trusted name is looked up in count only if it would lead elsewhere. */
static void compare_targets(comparison *self, json_object *before, json_object *after) {
    WG_STRV_EACH(request, self->change->scripts ?: &(wg_strv){0}) {
        wg_auto(wg_strv) old = {0}, new = {0};
        wg_manifest_targets(before, request, &old);
        wg_manifest_targets(after, request, &new);
        bool same = old.count == new.count;
        for (size_t i = 0; same && i < old.count; i++)
            same = wg_streq(old.items[i], new.items[i]);
        if (!same)
            differs(self, "the target of ", request);
    }
}

static void task_changed(comparison *self, const char *prefix, const char *key, json_object *before,
                         json_object *after) {
    (void)before, (void)after;
    differs(self, prefix, key);
}

/* A task may be asked for several times, with other arguments. */
static void compare_tasks(comparison *self, json_object *before, json_object *after) {
    wg_auto(wg_map) compared = {0};
    WG_STRV_EACH(request, self->change->scripts ?: &(wg_strv){0}) {
        wg_autofree char *task = wg_strndup(request, strcspn(request, "\n"));
        if (!wg_after(task, WG_MANIFEST_TASK) || wg_map_has(&compared, task))
            continue;
        wg_map_put(&compared, task, NULL);
        wg_autojson json_object *old = wg_manifest_tasks(before, task), *new = wg_manifest_tasks(after, task);
        each_change(self, "", old, new, task_changed);
    }
}

/* A judge lists either the keys that are inert or those that are held. */
static bool judge_keys(const char *judge, const wg_judge_case *change, wg_buf *reason) {
    const char *syntax = wg_document_syntax_of(change->path) ?: "json";
    bool allows = has_list(change, judge, "inert");
    wg_clarity worst = is_for_packages(judge) ? WG_CLEAR : WG_COMMENTED;
    wg_auto(wg_document) before = {0}, after = {0};
    if (!parse(syntax, change->after, "the new version", worst, &after, reason) ||
        !parse(syntax, change->before, "the host's version", worst, &before, reason))
        return false;
    /* An empty file is what a save that was cut short leaves. */
    if (change->after && !after.root && (before.root || (!allows && wg_streq(syntax, "json")))) {
        wg_buf_puts(reason, "the new version is empty");
        return false;
    }
    comparison self = {change, judge, reason};
    each_change(&self, "", before.root, after.root, allows ? settings_key_changed : listed_key_changed);
    if (is_for_packages(judge))
        compare_targets(&self, before.root, after.root);
    compare_tasks(&self, before.root, after.root);
    return self.differences == 0;
}

bool wg_judge_is_inert(const char *judge, const wg_judge_case *change, wg_buf *reason) {
    wg_auto(wg_buf) unwanted = {0};
    reason = reason ?: &unwanted;
    if ((change->before && change->before->len > WG_JUDGE_LIMIT) ||
        (change->after && change->after->len > WG_JUDGE_LIMIT)) {
        wg_buf_printf(reason, "it is larger than %zu MiB, the most that is judged", WG_JUDGE_LIMIT / WG_MIB);
        return false;
    }
    if (judge && wg_streq(judge, "version"))
        return wg_judge_version(change, reason);
    if (judge && (has_list(change, judge, "inert") || has_list(change, judge, "held")))
        return judge_keys(judge, change, reason);
    wg_buf_printf(reason, "there is no judge called '%s'", judge ?: "");
    return false;
}
