#include "plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "wg/path.h"

void run_options_clear(run_options *options) {
    wg_strv *lists[] = {&options->command,   &options->presets,      &options->hosts,
                        &options->variables, &options->read_only,    &options->shares,
                        &options->reveals,   &options->policy_flags, &options->run_flags};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        wg_strv_clear(lists[i]);
}

void run_plan_clear(run_plan *plan) {
    wg_strv *lists[] = {&plan->workspace_flags,   &plan->presets,  &plan->inherited, &plan->hosts,
                        &plan->remembered,        &plan->warnings, &plan->left_out,  &plan->credentials,
                        &plan->instruction_files, &plan->named};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        wg_strv_clear(lists[i]);
    for (size_t i = 0; i < plan->folder_count; i++) {
        free(plan->folders[i].root);
        free(plan->folders[i].external_gitdir);
    }
    free(plan->folders);
    free(plan->root);
    broker_terms_clear(&plan->terms);
    scrubber_clear(&plan->scrubber);
    broker_keys_clear(&plan->keys);
    wg_buf_clear(&plan->salt);
    wg_strv_clear(&plan->withheld);
    wg_strv_clear(&plan->bundles);
    wg_map_clear(&plan->copies);
    json_object_put(plan->followed);
    free(plan->note);
    free(plan->ports);
    free(plan->home);
    free(plan->private_home);
    free(plan->home_store);
    free(plan->bwrap);
    free(plan->directory);
    sandbox_mounts_clear(&plan->mounts);
    wg_map_clear(&plan->environment);
}

void plan_add_limits(const run_plan *plan, json_object *out) {
    const wg_settings *settings = wg_policy_settings(plan->policy);
    json_object *limits = wg_json_add_object(out, "limits");
    if (settings->timeout_seconds > 0)
        wg_json_set_int(limits, "timeout", settings->timeout_seconds);
    if (settings->memory_bytes > 0)
        wg_json_set_int(limits, "memory", settings->memory_bytes);
    if (settings->processes > 0)
        wg_json_set_int(limits, "processes", settings->processes);
}

void plan_lines(const run_plan *plan, const char *key, wg_strv *lines) {
    WG_STRV_EACH(preset, &plan->presets)
        WG_STRV_EACH(line, wg_policy_values(plan->policy, "preset", preset, key))
            wg_strv_add(lines, line);
}

void plan_words(const run_plan *plan, const char *key, wg_strv *words) {
    wg_auto(wg_strv) lines = {0};
    plan_lines(plan, key, &lines);
    WG_STRV_EACH(line, &lines)
        wg_strv_split(words, line, " \t");
}

char *plan_expand(const char *path, const char *folder) {
    size_t head = strcspn(path, "/");
    if (head == 1 && *path == '~') {
        folder = wg_home();
    } else if (*path == '$') {
        wg_autofree char *name = wg_strndup(path + 1, head - 1);
        folder = getenv(name);
        if (!folder || *folder != '/')
            return NULL;
    } else {
        head = 0;
        folder = *path == '/' ? "" : folder;
    }
    wg_autofree char *joined = wg_format("%s/%s", folder, path + head);
    return wg_path_normalize(joined);
}

void plan_leave_out(run_plan *plan, const char *format, ...) {
    wg_error sentence;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence.message, sizeof sentence.message, format, arguments);
    va_end(arguments);
    wg_strv_add_unique(&plan->left_out, sentence.message);
}

void plan_set(run_plan *plan, const char *name, const char *value) {
    wg_map_put(&plan->environment, name, wg_strdup(value));
}

int plan_allow(run_plan *plan, const char *host, wg_error *error) {
    host_rule rule;
    int r = host_rule_parse(host, &rule, error);
    if (r == 0) {
        wg_autofree char *text = host_rule_text(&rule);
        wg_strv_add_unique(&plan->hosts, text);
    }
    return r;
}

char *plan_host_path(const run_plan *plan, const char *name) {
    wg_auto(wg_strv) lines = {0};
    wg_autofree char *best = wg_path_join(wg_home(), name);
    size_t longest = 0;
    plan_lines(plan, "moved_by", &lines);
    WG_STRV_EACH(line, &lines) {
        wg_auto(wg_strv) words = {0};
        wg_strv_split(&words, line, " \t");
        const char *rest = words.count ? wg_path_within(name, words.items[0]) : NULL;
        for (size_t i = 1; rest && i < words.count && strlen(words.items[0]) > longest; i++) {
            wg_autofree char *place = plan_expand(words.items[i], "/");
            if (place) {
                free(best);
                best = wg_path_join(place, rest);
                longest = strlen(words.items[0]);
            }
        }
    }
    return wg_take(best);
}

plan_copy *plan_add_copy(run_plan *plan, const char *name, copy_kind kind) {
    plan_copy *copy = wg_alloc(sizeof *copy);
    copy->kind = kind;
    wg_map_put(&plan->copies, name, copy);
    return copy;
}

plan_copy *plan_add_text(run_plan *plan, const char *name) {
    plan_copy *copy = wg_map_get(&plan->copies, name);
    return copy && copy->kind == COPY_TEXT ? copy : plan_add_copy(plan, name, COPY_TEXT);
}

bool plan_is_copied(const run_plan *plan, const char *path) {
    const char *name = wg_path_within(path, plan->home) ?: wg_path_within(path, plan->private_home);
    return name && *name && wg_map_within(wg_map_seek(&plan->copies, name), name);
}
