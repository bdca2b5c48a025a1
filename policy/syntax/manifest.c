#include "wg/manifest.h"

#include "wg/path.h"

/* Each string within `value`, under any condition. `star` takes the place of a star. */
static void add_strings(json_object *value, const char *star, wg_strv *targets) {
    const char *text = wg_document_string(value), *at = text ? strchr(text, '*') : NULL;
    if (at)
        wg_strv_consume(targets, wg_format("%.*s%s%s", (int)(at - text), text, star, at + 1));
    else if (text)
        wg_strv_add(targets, text);
    WG_DOCUMENT_EACH(member, value)
        add_strings(member.value, star, targets);
    WG_JSON_EACH(item, value)
        add_strings(item, star, targets);
}

char *wg_manifest_map(const char *key, const char *target, const char *name) {
    size_t before = strcspn(key, "*");
    const char *after = key[before] ? key + before + 1 : NULL, *star = strchr(target, '*');
    if (after ? strncmp(name, key, before) != 0 || !wg_ends_with(name + before, after) : !wg_streq(key, name))
        return NULL;
    if (!after || !star)
        return wg_strdup(target);
    return wg_format("%.*s%.*s%s", (int)(star - target), target, (int)(strlen(name + before) - strlen(after)),
                     name + before, star + 1);
}

static void add_mapped(json_object *map, const char *name, wg_strv *targets) {
    WG_DOCUMENT_EACH(member, map) {
        wg_autofree char *star = wg_manifest_map(member.key, "*", name);
        if (star)
            add_strings(member.value, star, targets);
    }
}

static void add_imported(json_object *manifest, const char *specifier, wg_strv *targets) {
    const char *name = wg_json_str(manifest, "name"), *rest = *name ? wg_after(specifier, name) : NULL;
    if (*specifier == '#') {
        add_mapped(wg_json_get(manifest, "imports"), specifier, targets);
    } else if (rest && (!*rest || *rest == '/')) {
        json_object *exports = wg_json_get(manifest, "exports");
        wg_autofree char *subpath = wg_format(".%s", rest);
        bool has_subpaths = false;
        WG_DOCUMENT_EACH(member, exports)
            has_subpaths |= *member.key == '.';
        if (has_subpaths)
            add_mapped(exports, subpath, targets);
        else
            add_strings(exports, "*", targets);
    }
}

static void add_program(json_object *manifest, const char *name, wg_strv *targets) {
    json_object *bin = wg_json_get(manifest, "bin");
    const char *folder = wg_json_str(wg_json_get(manifest, "directories"), "bin");
    WG_DOCUMENT_EACH(member, bin) /* npm drops what looks like a folder from a name */
        if (wg_ends_with(member.key, name)) {
            size_t start = strlen(member.key) - strlen(name);
            if (!start || strchr("/\\:", member.key[start - 1]))
                add_strings(member.value, "*", targets);
        }
    WG_JSON_EACH(item, bin)
        if (wg_streq(wg_path_name(wg_document_string(item) ?: ""), name))
            add_strings(item, "*", targets);
    if (wg_document_string(bin) && wg_streq(wg_path_name(wg_json_str(manifest, "name")), name))
        add_strings(bin, "*", targets);
    if (*folder)
        wg_strv_consume(targets, wg_path_join(folder, name));
}

static void add_settings(json_object *settings, wg_strv *targets) {
    if (wg_document_string(settings))
        add_strings(settings, "*", targets);
    WG_DOCUMENT_EACH(member, settings)
        if (wg_is_one_of(member.key, "extends plugins customSyntax"))
            add_strings(member.value, "*", targets);
}

void wg_manifest_targets(json_object *manifest, const char *request, wg_strv *targets) {
    const char *program = wg_after(request, WG_MANIFEST_PROGRAM),
               *specifier = wg_after(request, WG_MANIFEST_IMPORT),
               *tool = wg_after(request, WG_MANIFEST_SETTINGS);
    if (wg_streq(request, WG_MANIFEST_MAIN))
        add_strings(wg_json_get(manifest, "main"), "*", targets);
    else if (specifier)
        add_imported(manifest, specifier, targets);
    else if (program)
        add_program(manifest, program, targets);
    else if (tool)
        add_settings(wg_json_get(manifest, tool), targets);
}

/* `patterns` has one for each level down from `value`, whose dotted name is `name`. */
static void add_tasks(json_object *tasks, const char *name, json_object *value, char *const *patterns) {
    if (!*patterns) {
        json_object_array_add(wg_json_get(tasks, name) ?: wg_json_add_array(tasks, name),
                              json_object_get(value));
        return;
    }
    WG_DOCUMENT_EACH(member, value) {
        if (!wg_text_matches_one(member.key, *patterns, strlen(*patterns)))
            continue;
        wg_autofree char *inner = wg_format("%s%s%s", name, *name ? "." : "", member.key);
        add_tasks(tasks, inner, member.value, patterns + 1);
    }
}

json_object *wg_manifest_tasks(json_object *manifest, const char *request) {
    const char *start = wg_after(request, WG_MANIFEST_TASK) ?: "";
    const char *task = wg_after(strchrnul(start, ' '), " ") ?: "";
    wg_autofree char *list = wg_strndup(start, strcspn(start, " "));
    wg_auto(wg_strv) tables = {0};
    wg_strv_split(&tables, list, ",");
    json_object *tasks = json_object_new_object();
    WG_STRV_EACH(table, &tables) {
        wg_auto(wg_strv) patterns = {0};
        wg_strv_split(&patterns, table, ".");
        wg_strv_consume(&patterns, wg_strndup(task, strcspn(task, "\n")));
        add_tasks(tasks, "", manifest, patterns.items);
    }
    return tasks;
}
