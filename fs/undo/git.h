/* Undoing git as git. Its files are shared: one index holds every entry, a ref may be loose or packed, and
 * the host's git rewrites them all on its own. So a plan is first made file by file, and then amended here.
 */
#pragma once

#include "plan.h"
#include "wg/objects.h"

/* git.c */

void wg_undo_plan_git(wg_undo_plan *plan);
/* Whether a file that the run created in a gitdir goes even without --remove-new. */
bool wg_undo_git_removes(const wg_undo_plan *plan, const char *path, wg_git_path git);

/* git_index.c */

void wg_undo_plan_index(wg_undo_plan *plan, const char *path, const char *gitdir);
/* Whether all that the plan would put back is indexes that stage the same as now, as after `git status`. */
bool wg_undo_plan_only_refreshes(wg_undo_plan *plan);

/* git_move.c */

/* The refs of one gitdir, while they are planned. It starts as {plan, gitdir}. */
typedef struct wg_undo_refs {
    wg_undo_plan *plan;
    const char *gitdir;
    bool has_pruned; /* some ref cannot go back, since its commit is gone */
    wg_repository repository;
    wg_objects *objects;
} wg_undo_refs;
void wg_undo_refs_clear(wg_undo_refs *refs);

/* A value is an ID, "ref: NAME", or "" for none. */
typedef struct wg_undo_move {
    const char *name, *before, *after, *now;
    bool is_sure; /* that the change is the run's alone */
    const char *goal, *conflict, *problem;
} wg_undo_move;

/* Fills in the last three members. */
void wg_undo_move_decide(wg_undo_refs *refs, wg_undo_move *move);
/* Makes the step at the ref's path tell the user of the move. */
void wg_undo_move_show(const wg_undo_move *move, wg_undo_step *step);

/* git_refs.c */

void wg_undo_plan_refs(wg_undo_refs *refs);
/* Whether the run touched a list of reftables there. */
bool wg_undo_has_reftable(const wg_undo_plan *plan, const char *gitdir);
/* Adds the gitdirs in which the run touched a ref or HEAD. */
void wg_undo_git_repositories(wg_undo_plan *plan, wg_map *gitdirs);
/* Visits each ref that the run changed, HEAD too. */
typedef void (*wg_undo_ref_fn)(void *data, const char *name, const char *before, const char *after);
WG_MUST_USE int wg_undo_each_changed_ref(wg_undo_plan *plan, const char *gitdir, wg_undo_ref_fn visit,
                                         void *data);

/* git_reftable.c. As wg_undo_plan_refs() and wg_undo_each_changed_ref(), for a reftable. */

void wg_undo_plan_reftable(wg_undo_refs *refs);
WG_MUST_USE int wg_undo_each_changed_in_reftable(wg_undo_plan *plan, const char *gitdir, wg_undo_ref_fn visit,
                                                 void *data);

/* git_takeover.c */

/* Adds a problem for each path that another run took over, and that is not among those still `waiting`. */
void wg_undo_plan_taken_over(wg_undo_plan *plan, const wg_map *waiting);
/* Once the steps are done, holds again what the run took over from others. */
void wg_undo_plan_hand_back(wg_undo_plan *plan);

/* git_maker.c */

typedef enum wg_undo_maker {
    WG_MAKER_UNKNOWN, /* as for an object that came in a pack */
    WG_MAKER_RUN,
    WG_MAKER_OTHER,
} wg_undo_maker;

/* Who wrote the object `id` of the repository whose common gitdir is `common`. */
wg_undo_maker wg_undo_maker_of(wg_undo_plan *plan, const char *common, const char *id);

/* git_waiting.c */

/* Fills in the plan's `waiting`. */
void wg_undo_plan_waiting(wg_undo_plan *plan);
