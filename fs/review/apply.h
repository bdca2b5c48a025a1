/* Putting approved entries on the host, in the order of the functions below.
 *
 * Every file is first copied beside its place, so that a full disk stops it before the host has changed. Of
 * many, the new ones are linked to their blobs instead, which takes no room for their content. The
 * journal then gets the whole plan, and whoever opens the store after a crash finishes it. An item
 * whose step fails gets that as its `failed`, and the other items go on. What the functions return is a
 * failure of the whole plan. */
#pragma once

#include "review.h"

typedef struct apply_plan {
    wg_txn *txn;
    wg_map steps;             /* path -> step */
    wg_map reserved;          /* the items, and the held folders above them */
    wg_overlay_tree overlaid; /* the host's tree with the steps taken */
} apply_plan;

/* A git config is only reserved, as its keys are approved apart. */
void apply_add_item(apply_plan *p, item *it);
/* From here on, others may change the overlay, but for what is reserved and what the plan would promote. */
void apply_announce(apply_plan *p);
WG_MUST_USE int apply_stage(apply_plan *p);
/* Leaves out the items that have failed so far. With `force`, the host's present state becomes the one that
 * may be replaced. */
WG_MUST_USE int apply_write(apply_plan *p, bool force);
/* What cannot be done goes back to waiting, and all of it does if `r` is an error already. */
WG_MUST_USE int apply_carry_out(apply_plan *p, int r);
void apply_plan_clear(apply_plan *p);

void apply_keep_marks(wg_view *view, wg_batch *marks);
