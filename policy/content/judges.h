/* What the judges share. */
#pragma once

#include "wg/judge.h"

/* Whether `text` matches a pattern of the key `list` in the policy's [judge NAME]. */
bool wg_judge_lists(const wg_policy *policy, const char *judge, const char *list, const char *text);
bool wg_judge_version(const wg_judge_case *change, wg_buf *reason);
