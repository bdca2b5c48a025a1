/* Reads what stands at one path as if it stood at another: a file under its own name, or what a symlink leads
 * to under the link's. */
#include "internal.h"

bool aliases_can_name_others(const wg_model *model, const char *path) {
    bool is_readable = wg_references_possible(model->policy, path); /* the cheaper question */
    if (!is_readable && !wg_ends_with(path, ".py"))
        return false;
    wg_match match = wg_policy_match(model->policy, path);
    if (match.if_run && match.class == WG_PLAIN)
        return true;
    return (match.class == WG_GUARDED || match.class == WG_JUDGED) && (is_readable || !match.group) &&
           !match.rule->environment;
}

static void read_symlink(reading *r, const char *location, const char *trusted_as);

/* A tool's configuration counts only while something trusted runs that tool. */
static void read_if_run(reading *r, const char *location, const wg_rule *rule) {
    wg_autofree char *key = tools_key(rule->name);
    wg_map_put(&r->trust_source->looked, key, NULL);
    if (tools_trusted(r->model, rule))
        reading_trust(r, location, WG_ROLE_PROGRAM, rule, NULL);
}

static void read_file(reading *r, const char *location, const char *trusted_as) {
    running how = {.rule = wg_policy_rule(r->model->policy, "reference"), .cwd = r->alias_folder};
    const char *name = r->alias_folder ? wg_after(trusted_as, "~/") ?: trusted_as : trusted_as;
    wg_autofree char *on_host = wg_path_join(r->alias_folder ?: "", name);
    chain_follow_file(r, location, on_host, &how);
}

static void read_folder(reading *r, const char *location, const char *trusted_as) {
    wg_auto(wg_strv) names = {0};
    reading_list(r, location, LISTING, &names);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *child = wg_path_join(location, name), *alias = wg_path_join(trusted_as, name);
        if (!is_in_own_gitdir(child))
            aliases_read(r, child, alias);
    }
}

void aliases_read(reading *r, const char *location, const char *trusted_as) {
    const wg_policy *policy = r->model->policy;
    mode_t type = reading_type(r, location);
    const wg_rule *tool = wg_policy_match(policy, trusted_as).if_run;
    if (tool && !S_ISDIR(type))
        read_if_run(r, location, tool);
    wg_classification known =
        model_classify_directly(r->model, trusted_as, S_ISLNK(type) ? S_IFLNK : S_IFREG);
    /* What the last reading of a configuration made of it must not outlast its tool. */
    bool guarded = known.class != WG_PLAIN &&
                   !(tool && known.rule == tool && known.trusted && !tools_trusted(r->model, tool));
    wg_secrecy secrecy = wg_policy_secrecy(policy, trusted_as);
    if ((!type || S_ISREG(type)) && !is_outside(location) && secrecy > wg_policy_secrecy(policy, location)) {
        reading_trust(r, location, WG_ROLE_SECRET, wg_policy_rule(policy, "secret"), trusted_as);
        r->secrets++;
    }
    if (!guarded && !secrecy && !wg_policy_leads(policy, trusted_as))
        return;
    if (S_ISLNK(type))
        read_symlink(r, location, trusted_as);
    else if (S_ISREG(type) && guarded && aliases_can_name_others(r->model, trusted_as))
        read_file(r, location, trusted_as);
    else if (S_ISDIR(type) && !is_outside(location) && reading_is_first_visit(r, "alias", location, NULL))
        read_folder(r, location, trusted_as);
}

static void read_symlink(reading *r, const char *location, const char *trusted_as) {
    wg_classification classification = model_classify_directly(r->model, trusted_as, S_IFLNK);
    const wg_rule *rule = classification.class != WG_PLAIN ? classification.rule
                                                           : wg_policy_rule(r->model->policy, "reference");
    wg_autofree char *folder = wg_path_parent(location);
    wg_auto(wg_buf) text = {0};
    if (reading_read(r, location, PATH_MAX, &text) < 0)
        return;
    /* An environment's links to its own parts, and out to its interpreter, add nothing. */
    if (classification.group && !strchr(wg_buf_str(&text), '/') && !wg_is_one_of(wg_buf_str(&text), ". ..") &&
        strlen(folder) >= classification.group && classification.rule->environment)
        return;

    wg_autofree char *target = reading_resolve(r, folder, wg_buf_str(&text), rule);
    if (!target)
        return;
    STEP(arrival, r, target);
    reading_trust(r, target, WG_ROLE_ALIAS, rule, trusted_as);
    size_t secrets = r->secrets;
    aliases_read(r, target, trusted_as);
    if (r->secrets > secrets) /* without the link, they would be in plain view */
        reading_trust(r, location, WG_ROLE_WAY, wg_policy_rule(r->model->policy, "secret"), NULL);
}
