/* Random choices for tests. They are seeded, so that a failure repeats. */
#pragma once

#include "wg/base.h"

static inline size_t roll(uint64_t *state, size_t sides) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % sides;
}

#define PICK(state, array) ((array)[roll((state), WG_COUNT(array))])
