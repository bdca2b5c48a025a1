#include "agent_urls.h"

#include "repository.h"
#include "wg/path.h"

/* Each workspace remembers the URLs that its own agents wrote. An agent in another worktree, or in a folder
 * around this one, writes the same config. */
int agent_urls_list(const broker_terms *terms, broker_session *session, wg_strv *urls, wg_error *error) {
    wg_auto(wg_strv) roots = {0};
    wg_autofree char *shared = repository_store(terms->root);
    wg_list_workspaces(&roots);
    wg_strv_add_unique(&roots, terms->root);
    WG_STRV_EACH(root, &roots) {
        wg_autofree char *store = repository_store(root);
        if (!wg_streq(store, shared) && !wg_path_within(terms->common, root))
            continue;
        wg_autojson json_object *asked = wg_request_new("agent-urls"), *reply = NULL;
        wg_json_set_str(asked, "gitdir", terms->common);
        wg_autoptr(wg_client) other = session && wg_streq(root, terms->root) ? NULL : wg_client_new(root);
        int r = other ? wg_client_call(other, asked, &reply, error)
                      : session_call_daemon(session, asked, &reply, error);
        if (r < 0)
            return r;
        wg_json_strv(reply, "urls", urls);
    }
    return 0;
}

bool agent_urls_have(const wg_strv *urls, const broker_remote *remote) {
    WG_STRV_EACH(url, &remote->written) {
        wg_autofree char *setting = wg_format("\n%s", url);
        WG_STRV_EACH(written, urls)
            if (wg_ends_with(written, setting))
                return true;
    }
    return false;
}
