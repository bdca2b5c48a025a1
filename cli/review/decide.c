/* Carrying out approvals and rejections. */
#include <getopt.h>

#include "review.h"

static void announce(json_object *item, decision *how) {
    if (!how->done)
        how->done = json_object_new_array();
    json_object_array_add(how->done, json_object_get(item));
    if (how->json)
        return;
    wg_auto(term_page) page = term_page_new();
    term_put(&page, how->approve ? TERM_ADDED : TERM_REMOVED, how->approve ? "approved " : "rejected ");
    term_hang(&page, NULL);
    term_put(&page, TERM_PLAIN, item_name(item));
    wg_autofree char *keys = wg_strv_join(&how->keys, ", ");
    if (*keys)
        term_words(&page, TERM_PLAIN, ": %s", keys);
    if (item_is_group(item) && wg_json_int(item, "files") > 1)
        term_words(&page, TERM_PLAIN, " (all %lld paths)", (long long)wg_json_int(item, "files"));
    term_end(&page);
    term_print(&page);
}

static int send_batch(review *r, const choice *choices, size_t count, decision *how, wg_error *error) {
    wg_autojson json_object *request = wg_request_new(how->approve ? "approve" : "reject");
    wg_autojson json_object *reply = NULL;
    json_object *ids = wg_json_add_array(request, "ids");
    for (size_t i = 0; i < count; i++)
        wg_json_push_str(ids, wg_json_str(choices[i].item, "id"));
    if (how->force)
        wg_json_set_bool(request, "force", true);
    if (how->keys.count)
        wg_json_set_strv(request, "keys", &how->keys);

    int result = wg_client_call(r->client, request, &reply, error);
    for (size_t i = 0; i < count && result >= 0; i++)
        announce(choices[i].item, how);
    if (*wg_json_str(reply, "kept")) {
        free(how->kept);
        how->kept = wg_strdup(wg_json_str(reply, "kept"));
    }
    return result;
}

/* A request takes all of its items or none, so halve it until those that fail stand alone. Where `stale` is
 * not NULL, it gets those that have changed and may be tried again as they are now. */
static int send_halving(review *r, const choice *choices, size_t count, decision *how, selection *stale) {
    wg_error error;
    int result = count ? send_batch(r, choices, count, how, &error) : 0;
    if (result >= 0)
        return 0;
    if (count > 1) {
        result = send_halving(r, choices, count / 2, how, stale);
        int second = send_halving(r, choices + count / 2, count - count / 2, how, stale);
        return result < 0 ? result : second;
    }
    if (result == -ESTALE && stale && !choices->bound) {
        selection_add(stale, choices->item);
        return 0;
    }
    cli_warn("%s", error.message);
    return result;
}

static int send_round(review *r, const selection *chosen, decision *how, selection *stale) {
    wg_auto(selection) ready = {0};
    int result = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        json_object *item = chosen->choices[i].item;
        if (how->approve && !how->force && wg_json_bool(item, "conflict")) {
            cli_warn(
                "%s changed on the host after the agent's edit; see `wgctl diff %.*s`, then approve with "
                "--force or reject",
                item_name(item), REVIEW_ID_DIGITS, wg_json_str(item, "id"));
            result = -ESTALE;
        } else {
            selection_add(&ready, item)->bound = chosen->choices[i].bound;
        }
    }
    int sent = send_halving(r, ready.choices, ready.count, how, stale);
    int refreshed = review_refresh(r);
    return result < 0 ? result : sent < 0 ? sent : refreshed;
}

int review_decide(review *r, const selection *chosen, decision *how) {
    wg_auto(selection) stale = {0};
    wg_auto(selection) again = {0};
    int result = send_round(r, chosen, how, &stale);

    /* One decision can change what another item promotes, and so its ID. */
    for (size_t i = 0; i < stale.count; i++) {
        json_object *now = review_find(r, "path", wg_json_str(stale.choices[i].item, "path"));
        if (now)
            selection_add(&again, now);
    }
    int second = again.count ? send_round(r, &again, how, NULL) : 0;
    return result < 0 ? result : second;
}

/* Takes each key as the item spells it. */
static int respell_keys(json_object *item, wg_strv *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        json_object *entry = item_key(item, keys->items[i]);
        if (!entry) {
            cli_warn("%s has no held key '%s'; see `wgctl diff`", item_name(item), keys->items[i]);
            return -ENOENT;
        }
        free(keys->items[i]);
        keys->items[i] = wg_strdup(wg_json_str(entry, "key"));
    }
    return 0;
}

int review_select_for(review *r, char *const *words, decision *how, selection *out) {
    if (!how->keys.count)
        return review_select(r, words, out);
    wg_auto(selection) named = {0};
    int result = review_select(r, words, &named);
    if (result < 0)
        return result;
    const char *key = how->keys.items[0];
    for (size_t i = 0; i < named.count; i++)
        if (item_key(named.choices[i].item, key))
            selection_add(out, named.choices[i].item)->bound = named.choices[i].bound;
    if (out->count == 1)
        return respell_keys(out->choices[0].item, &how->keys);
    if (out->count)
        cli_warn("'%s' is held in both %s and %s; name one of them", key, item_name(out->choices[0].item),
                 item_name(out->choices[1].item));
    else
        cli_warn("no key '%s' is held%s; see `wgctl diff`", key, *words ? " there" : "");
    return -ENOENT;
}

void decision_print_json(const review *r, const decision *how, json_object *history) {
    wg_autojson json_object *out = json_object_new_object();
    json_object_object_add(out, how->approve ? "approved" : "rejected",
                           how->done ? json_object_get(how->done) : json_object_new_array());
    json_object_object_add(out, "pending", json_object_get(review_pending(r)));
    if (history) {
        wg_json_set_str(out, "kept", how->kept);
        json_object_object_add(out, "history", json_object_get(history));
    }
    cli_print_json(out);
}

void decision_option(decision *how, int option) {
    how->all |= option == 'a';
    how->yes |= option == 'y';
    how->json |= option == 'j';
    if (option == 'k')
        wg_strv_add_unique(&how->keys, optarg);
}

int decision_check(const decision *how, const char *command, bool named) {
    if (how->all && (named || how->keys.count))
        return cli_usage(command, "--all does not go with %s", named ? "IDs or paths" : "--key");
    if (!how->all && !named && !how->keys.count)
        return cli_usage(command, "say what to %s: IDs or paths from `wgctl status`, or --all", command);
    if (how->json && !how->yes && term_is_interactive())
        return cli_usage(command, "--json leaves no room for a question; add --yes");
    return CLI_OK;
}

void decision_clear(decision *how) {
    wg_strv_clear(&how->keys);
    json_object_put(how->done);
    free(how->kept);
    *how = (decision){0};
}
