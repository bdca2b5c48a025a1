#include "route.h"

#include "decide/decide.h"
#include "decide/grants.h"
#include "decide/reservations.h"
#include "git.h"
#include "git_names.h"
#include "state/host.h"
#include "state/watches.h"
#include "view/refresh.h"
#include "view/secrets.h"
#include "view/tokens.h"

static bool lies_in_held_folder(const wg_view *view, const char *path) {
    if (wg_overlay_count(view->store) == 0)
        return false;
    wg_autofree char *parent = wg_path_parent(path);
    const wg_entry *folder = wg_view_entry(view, parent);
    return folder && (wg_view_is_overlay_only(view, path) || wg_host_type(view->host, parent) != S_IFDIR);
}

/* Nothing can be routed while it is unknown what the host trusts. */
static int refresh_models(wg_txn *txn, const char *path) {
    wg_view *view = txn->view;
    int r = wg_watches_check_listed(view->watches, path);
    if (r < 0)
        return wg_txn_refuse(txn, path, NULL, "a folder that may hold guarded files cannot be listed", r);
    /* What was just written to a hook or a pointer may put this very path under guard. */
    if (view->unread.count > (size_t)wg_map_has(&view->unread, path) || wg_refresh_error(view) < 0) {
        if (wg_txn_need(txn, WG_EXCLUSIVE) < 0)
            return WG_RETRY;
        wg_refresh_unread(view);
    }
    r = wg_refresh_error(view);
    return r < 0 ? wg_txn_refuse(txn, path, NULL, "a trusted file cannot be read, and may run this one", r)
                 : 0;
}

static bool is_reserved_name(const wg_view *view, const char *path, bool changes_type) {
    return wg_host_is_staged(path) ||
           (view->host->place.external_gitdir && wg_streq(path, WG_EXTERNAL_GITDIR) && changes_type);
}

int wg_route_change(wg_txn *txn, const char *path, mode_t before, mode_t after,
                    wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_view *view = txn->view;
    const wg_reservations *reservations = txn->guard->reservations;
    mode_t type = after ? after : before;
    if (is_reserved_name(view, path, before != after))
        return wg_txn_refuse(txn, path, NULL, "the name is writeguard's own", -EPERM);
    int r = refresh_models(txn, path);
    if (r < 0)
        return r;

    bool is_held = wg_view_entry(view, path) || lies_in_held_folder(view, path);
    if ((is_held || wg_reservations_is_renaming(reservations, path)) && wg_txn_need(txn, WG_HOLDING) < 0)
        return WG_RETRY;
    *classification = wg_view_classify_change(view, path, before, after);
    if (wg_reservations_must_wait(reservations, view, txn->level, path, type))
        return wg_txn_need(txn, WG_REVIEWING);
    if ((r = wg_gate_git_refusal(txn, path, before, after, classification)) < 0)
        return r;

    if (is_held)
        return WG_TO_OVERLAY;
    if (S_ISREG(type) && wg_secrets_match(view, path))
        return WG_TO_JUDGE; /* so that publishing notes that the agent knows its bytes */
    if (S_ISREG(before) && wg_tokens_lie_at(view, path))
        return WG_TO_JUDGE; /* the agent has a copy with stand-ins, even under a grant */
    if (classification->class == WG_PLAIN && !wg_view_is_affected(view, path, type, !before || !after))
        return wg_gate_git_judges(before, classification) ? WG_TO_JUDGE : WG_TO_HOST;
    if (classification->class != WG_PRIVATE &&
        wg_grants_allow(view, path, classification->rule, txn->actor.uid))
        return WG_TO_HOST;
    return WG_TO_JUDGE;
}

int wg_route_passes(wg_txn *txn, wg_route way, const wg_candidate *c) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_view *view = txn->view;
    if (way == WG_TO_HOST ||
        (way == WG_TO_OVERLAY && !view->mode.deny && !wg_ends_with(c->path, "/packed-refs")))
        return way == WG_TO_HOST;
    const wg_entry *entry = wg_view_entry(view, c->path);
    if (c->deletes && entry && !wg_entry_has_base(entry))
        return false; /* it only takes back what the host never had */

    wg_candidate by_actor = *c;
    by_actor.granted = wg_grants_allow_file(view, c->path, txn->actor.uid);
    wg_auto(wg_decision) decision;
    wg_decide(view, txn->guard->reservations, &by_actor, &decision);
    bool cannot_wait = wg_gate_git_cannot_wait(c->path, &decision.classification) &&
                       (decision.outcome == WG_INERT || !wg_gate_names_can_wait(view, c, &decision));
    if (cannot_wait && decision.is_unread) /* the file changed while it was read */
        return wg_txn_refuse(txn, c->path, decision.classification.rule, decision.reason.data, -EAGAIN);
    bool must_refuse = view->mode.deny || cannot_wait;
    if (must_refuse && decision.outcome == WG_HELD && decision.depends &&
        wg_reservations_is_beside_approval(txn->guard->reservations, txn->level))
        return wg_txn_need(txn, WG_REVIEWING); /* it may be inert afterwards */
    if (must_refuse &&
        (decision.outcome == WG_HELD || (decision.outcome == WG_STAYS_PRIVATE && view->mode.system &&
                                         !wg_gate_git_is_optional(&decision.classification))))
        return wg_txn_refuse(txn, c->path, decision.classification.rule, decision.reason.data, -EPERM);
    return way == WG_TO_JUDGE && decision.outcome == WG_INERT && !decision.rewritten;
}

bool wg_route_needs_refresh(const wg_view *view, const char *path, mode_t type,
                            const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    return classification->class != WG_PLAIN || (S_ISDIR(type) && classification->git) ||
           wg_secrets_match(view, path) || wg_view_is_affected(view, path, type, true);
}

int wg_route_need_level(wg_txn *txn, const char *path, mode_t type, const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    if (!wg_route_needs_refresh(txn->view, path, type, classification))
        return 0;
    /* Making or removing a gitdir, or showing a secret, leaves a mark in the store. */
    bool marks = S_ISDIR(type)
                     ? classification->git && !classification->class && strlen(path) == classification->gitdir
                     : wg_secrets_match(txn->view, path);
    return wg_txn_need(txn, marks ? WG_HOLDING : WG_EXCLUSIVE);
}

int wg_route_refuse_early(const wg_txn *txn, const char *path, mode_t type,
                          const wg_classification *classification) {
    WG_ASSERT_LEVEL(WG_SHARED);
    const wg_view *view = txn->view;
    bool hopeless = classification->class == WG_GUARDED ||
                    (classification->class == WG_PRIVATE && view->mode.system) ||
                    (classification->git == WG_GITFILE_HOOK && classification->class == WG_JUDGED);
    if (!view->mode.deny || !hopeless || S_ISDIR(type) || wg_gate_git_is_probe(path, classification) ||
        wg_grants_allow(view, path, classification->rule, txn->actor.uid))
        return 0;
    return wg_txn_refuse(txn, path, classification->rule, NULL, -EPERM);
}
