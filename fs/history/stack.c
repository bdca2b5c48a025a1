/* A reftable has all refs and logs in one stack, so each is judged and merged as its own file would be. */
#include "history.h"
#include "wg/gitnames.h"
#include "wg/reftable.h"

#define STASH "refs/stash"

static wg_buf text_of(const char *value) {
    return (wg_buf){(char *)value, strlen(value)};
}

static void list_ids(const wg_map *map, const char *name, bool is_log, wg_map *ids) {
    wg_auto(wg_strv) lines = {0};
    wg_auto(wg_buf) text = {0};
    wg_strv_split(&lines, wg_stack_get(map, name), "\n");
    WG_STRV_EACH(line, &lines)
        wg_buf_printf(&text, "%s - %s\n", is_log ? "log" : "ref", line);
    wg_git_names(WG_GITFILE_REF_LIST, WG_REFTABLE_LIST, &text, ids, NULL);
}

static void list_stashes(const wg_stack *stack, wg_map *ids) {
    list_ids(&stack->refs, STASH, false, ids);
    list_ids(&stack->logs, STASH, true, ids);
}

/* The host's `git gc` may have taken what only an old line of a log names. */
static int judge_present(history_reading *r, const wg_map *ids, const wg_map *known, wg_map *held) {
    wg_auto(wg_map) present = {0};
    WG_MAP_EACH(node, ids) {
        wg_object_info info;
        if (wg_map_has(known, node->key) || wg_map_has(held, node->key))
            continue;
        wg_map_put(wg_objects_info(r->objects, node->key, &info) == -ENOENT ? held : &present, node->key,
                   NULL);
    }
    return present.count > 0 ? history_judge_commits(r, &present, known, held) : 0;
}

static void check_stashes(history_reading *r, const wg_stack *old, const wg_stack *new) {
    wg_auto(wg_map) before = {0}, after = {0};
    list_stashes(old, &before);
    list_stashes(new, &after);
    WG_MAP_EACH(node, &after) {
        wg_oid id;
        if (!wg_map_has(&before, node->key) && !wg_map_has(&r->answer->held, node->key) &&
            wg_git_parse_id(node->key, &id) && history_renames_check_replay(r, &id, REPLAY_STEP) < 0)
            wg_map_put(&r->answer->held, node->key, NULL);
    }
}

int history_judge_stack(history_reading *r, const wg_buf *text, const wg_buf *before, const wg_map *known) {
    wg_auto(wg_stack) old, new;
    wg_auto(wg_map) asked = {0}, all = {0};
    wg_stack_parse(before, &old);
    wg_stack_parse(text, &new);
    list_stashes(&new, &asked);
    WG_MAP_EACH(node, &new.refs)
        if (!wg_git_only_records(node->key))
            list_ids(&new.refs, node->key, false, &asked);
    wg_answer *answer = r->answer;
    int result = judge_present(r, &asked, known, &answer->held);

    /* What only the others carry raises no question. */
    wg_autoptr(wg_answer) silent = history_answer_new();
    wg_git_names(WG_GITFILE_REF_LIST, WG_REFTABLE_LIST, text, &all, NULL);
    r->answer = silent;
    if (result == 0)
        judge_present(r, &all, known, &answer->held); /* a failure holds them all */
    r->answer = answer;
    if (result == 0)
        check_stashes(r, &old, &new);
    return result;
}

void wg_stack_merge_clear(wg_stack_merge *merge) {
    wg_stack_clear(&merge->base);
    wg_stack_clear(&merge->host);
    wg_stack_clear(&merge->agent);
    wg_map_clear(&merge->waiting);
    wg_map_clear(&merge->clashes);
}

static bool names_held(const wg_stack_merge *merge, const char *name, bool is_log) {
    wg_auto(wg_map) ids = {0};
    list_ids(is_log ? &merge->agent.logs : &merge->agent.refs, name, is_log, &ids);
    WG_MAP_EACH(node, &ids)
        if (wg_map_has(merge->held, node->key))
            return true;
    return false;
}

static bool agent_has_changed(const wg_stack_merge *merge, const char *name) {
    return !wg_streq(wg_stack_get(&merge->agent.refs, name), wg_stack_get(&merge->base.refs, name));
}

static bool must_wait(const wg_stack_merge *merge, const char *name, const char *value) {
    if (wg_streq(name, STASH) && names_held(merge, name, true))
        return true;
    return agent_has_changed(merge, name) &&
           (names_held(merge, name, false) || wg_gitdir_is_autostash(name) ||
            wg_after(name, "refs/replace/") || wg_after(value, "ref: refs/replace/"));
}

static bool host_gets(const wg_stack_merge *merge, const char *name) {
    return wg_map_has(&merge->host.refs, name) ||
           (wg_map_has(&merge->agent.refs, name) && !wg_map_has(&merge->waiting, name));
}

/* The host would see a branch without commits. A gitdir that is being made must get its HEAD all the same. */
static bool points_at_waiting(const wg_stack_merge *merge, const char *name, const char *value) {
    const char *target = wg_after(value, "ref: "), *hosts = wg_stack_get(&merge->host.refs, name);
    if (!target || !agent_has_changed(merge, name) || host_gets(merge, target) ||
        !(wg_map_has(&merge->waiting, target) || wg_map_has(merge->waiting_elsewhere, target)))
        return false;
    const char *branch = wg_after(hosts, "ref: ");
    return !wg_streq(name, "HEAD") || (*hosts && (!branch || merge->waiting_elsewhere->count > 0 ||
                                                  wg_map_has(&merge->host.refs, branch)));
}

static void merge_ref(wg_stack_merge *merge, const char *name) {
    const char *base = wg_stack_get(&merge->base.refs, name), *host = wg_stack_get(&merge->host.refs, name),
               *agent = wg_stack_get(&merge->agent.refs, name);
    bool takes_agents = wg_streq(host, base) || (wg_streq(name, STASH) && *agent && !wg_streq(agent, base));
    if (!takes_agents && !wg_streq(agent, base) && !wg_streq(agent, host))
        wg_stack_set(&merge->clashes, name, agent);
    wg_autofree char *result = wg_strdup(takes_agents ? agent : host);
    wg_stack_set(&merge->base.refs, name, result);
    wg_stack_set(&merge->host.refs, name, result);
    wg_stack_set(&merge->agent.refs, name, result);
}

static void merge_log(wg_stack_merge *merge, const char *name) {
    wg_buf base = text_of(wg_stack_get(&merge->base.logs, name)),
           host = text_of(wg_stack_get(&merge->host.logs, name)),
           agent = text_of(wg_stack_get(&merge->agent.logs, name));
    wg_auto(wg_merge) hosts = {&base, &host, &agent, merge->held}, agents = {&base, &host, &agent};
    bool host_has_moved = !wg_buf_equal(&host, &base);
    if (!host_has_moved && wg_buf_equal(&agent, &base))
        return;
    if (host_has_moved)
        wg_merge_reflog(&agents);
    else
        wg_buf_add(&agents.result, agent.data, agent.len);
    if (names_held(merge, name, true))
        wg_merge_reflog(&hosts);
    else
        wg_buf_add(&hosts.result, wg_buf_str(&agents.result), agents.result.len);
    wg_stack_set(&merge->base.logs, name, wg_buf_str(&hosts.result));
    wg_stack_set(&merge->host.logs, name, wg_buf_str(&hosts.result));
    wg_stack_set(&merge->agent.logs, name, wg_buf_str(&agents.result));
}

void wg_merge_stack(wg_stack_merge *merge) {
    wg_auto(wg_map) names = {0};
    const wg_map *maps[] = {&merge->base.refs, &merge->host.refs, &merge->agent.refs,
                            &merge->base.logs, &merge->host.logs, &merge->agent.logs};
    for (size_t i = 0; i < WG_COUNT(maps); i++)
        WG_MAP_EACH(node, maps[i])
            wg_map_put(&names, node->key, NULL);
    WG_MAP_EACH(node, &merge->agent.refs)
        if (must_wait(merge, node->key, node->value))
            wg_map_put(&merge->waiting, node->key, NULL);
    WG_MAP_EACH(node, &merge->agent.refs)
        if (points_at_waiting(merge, node->key, node->value))
            wg_map_put(&merge->waiting, node->key, NULL);
    WG_MAP_EACH(node, &names) {
        if (wg_map_has(&merge->waiting, node->key))
            continue;
        merge_ref(merge, node->key);
        merge_log(merge, node->key);
    }
}
