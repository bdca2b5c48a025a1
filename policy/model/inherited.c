/* What a reading that was cut short has taken over from the one before, as text that outlasts the model. */
#include "internal.h"
#include "wg/json.h"

static void describe(const wg_trusted *trusted, json_object *out) {
    wg_json_set_str(out, "path", trusted->path);
    wg_json_set_str(out, "pattern", trusted->pattern);
    wg_json_set_int(out, "role", trusted->role);
    wg_json_set_str(out, "rule", trusted->rule ? trusted->rule->name : NULL);
    wg_json_set_str(out, "detail", trusted->detail);
    wg_json_set_strv(out, "chain", &trusted->chain);
}

uint64_t wg_model_inheritance(const wg_model *model) {
    return model->inheritance;
}

char *wg_model_save_inherited(const wg_model *model) {
    wg_autojson json_object *all = json_object_new_object();
    WG_MAP_EACH(node, &model->trust_sources) {
        const trust_source *s = node->value;
        json_object *list = s->inherited > 0 ? wg_json_add_array(all, node->key) : NULL;
        for (size_t i = s->trusted_count - s->inherited; i < s->trusted_count; i++)
            describe(s->trusted_paths[i], wg_json_push_object(list));
    }
    size_t length;
    return json_object_object_length(all) > 0 ? wg_strdup(wg_json_wire(all, &length)) : NULL;
}

static char *optional(json_object *object, const char *key) {
    return wg_json_get(object, key) ? wg_strdup(wg_json_str(object, key)) : NULL;
}

static void add_saved(const wg_model *model, json_object *saved, trust_source *s) {
    const wg_rule *rule = wg_policy_rule(model->policy, wg_json_str(saved, "rule"));
    if (!rule && wg_json_get(saved, "rule")) /* the policy has changed since */
        rule = wg_policy_rule(model->policy, "reference");
    wg_trusted *trusted = wg_alloc(sizeof *trusted);
    *trusted = (wg_trusted){wg_strdup(wg_json_str(saved, "path")), optional(saved, "pattern"),
                            (wg_role)wg_json_int(saved, "role"), rule, optional(saved, "detail")};
    wg_json_strv(saved, "chain", &trusted->chain);
    *WG_APPEND(s->trusted_paths, s->trusted_count) = trusted;
}

void wg_model_restore_inherited(wg_model *model, const char *text) {
    wg_autojson json_object *all = wg_json_parse(text, strlen(text));
    wg_auto(wg_strv) cut_short = {0};
    WG_MAP_EACH(node, &model->trust_sources)
        if (((const trust_source *)node->value)->gap && wg_json_get(all, node->key))
            wg_strv_add(&cut_short, node->key);
    WG_STRV_EACH(path, &cut_short) {
        trust_source *former = wg_alloc(sizeof *former);
        WG_JSON_EACH(saved, wg_json_get(all, path))
            add_saved(model, saved, former);
        model_reread_after(model, path, former);
        trust_source_free(former);
    }
    model->inheritance++;
}
