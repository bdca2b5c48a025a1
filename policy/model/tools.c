/* What a tool loads by itself, with nothing naming it: a linter's configuration, and the modules that stand
 * in for Python's own. These can appear anywhere, so one record covers them all by their names. */
#include "internal.h"
#include "wg/text.h"

const wg_trusted *tools_trusted(const wg_model *model, const wg_rule *rule) {
    for (; rule && model; model = model->base) {
        const pointers *trusted_paths = wg_map_get(&model->trusted_paths, "");
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++) {
            const wg_trusted *c = trusted_paths->items[i];
            if (c->role == WG_ROLE_TOOL && c->rule == rule)
                return c;
        }
    }
    return NULL;
}

void wg_model_tools(const wg_model *model, wg_strv *rules) {
    for (; model; model = model->base) {
        const pointers *trusted_paths = wg_map_get(&model->trusted_paths, "");
        for (size_t i = 0; trusted_paths && i < trusted_paths->count; i++)
            if (((const wg_trusted *)trusted_paths->items[i])->role == WG_ROLE_TOOL)
                wg_strv_add_unique(rules, ((const wg_trusted *)trusted_paths->items[i])->detail);
    }
}

char *tools_key(const char *rule) {
    return wg_format("../%s", rule);
}

void tools_readers(const wg_model *model, const wg_strv *before, wg_strv *trust_source_paths) {
    wg_auto(wg_strv) after = {0};
    wg_model_tools(model, &after);
    const wg_strv *lists[] = {before, &after};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        WG_STRV_EACH(rule, lists[i]) {
            wg_autofree char *key = wg_strv_contains(lists[!i], rule) ? NULL : tools_key(rule);
            for (const wg_model *layer = model; key && layer; layer = layer->base)
                add_readers(wg_map_get(&layer->readers, key), trust_source_paths);
        }
}

/* Whether Python imports a file whose name ends so, from its first dot on. */
static bool is_module_suffix(const char *suffix) {
    return wg_text_matches(suffix, ".py .pyc .so .*.so");
}

size_t tools_module_length(const char *path, mode_t type) {
    if (wg_path_within(path, wg_catalogue_names("python.namespace")))
        return strlen(path);
    size_t length = strcspn(path, "/");
    const char *inner = path[length] ? path + length + 1 : NULL;
    bool is_package = inner ? strncasecmp(inner, "__init__.", strlen("__init__.")) == 0 : S_ISLNK(type);
    if (inner && !is_package)
        return 0;
    wg_autofree char *name = wg_strndup(path, length), *folded = wg_path_folded(name);
    char *suffix = strchrnul(folded, '.');
    if (*suffix ? inner || !is_module_suffix(suffix) : !is_package)
        return 0;
    *suffix = '\0';
    return wg_catalogue_names_match("python.library", folded) ? strlen(path) : 0;
}
