/* Judging one file by itself, by comparing what it would become with what the host has. */
#pragma once

#include "decision.h"

/* For a promoted file there is no `before`: to its new reader all of it is new. */
typedef struct wg_comparison {
    const wg_view *view;
    const wg_model *model;
    const wg_candidate *c;
    int before;           /* negative if there is nothing */
    wg_decision *out;     /* starts with the path's classification */
    struct stat old, new; /* start zeroed, and stay so where there is nothing */
} wg_comparison;

/* WG_SHARED. Judges the state, and then asks whether a person has as good as approved it. */
void wg_compare(wg_comparison *cmp);
/* WG_SHARED. Whether a new file with this classification is held whatever is in it. */
bool wg_compare_holds_by_name(const wg_view *view, const char *path, const wg_classification *classification);
