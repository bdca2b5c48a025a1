/* The judges behind wg_gitdir_is_inert(). Each returns 0 for inert content, or else says why it is not. */
#pragma once

#include "wg/gitdir.h"

typedef int (*state_judge)(const wg_gitdir_case *change, wg_error *why);

int wg_git_judge_hook(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_sample(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_index(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_ref(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_ref_list(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_todo(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_options(const wg_gitdir_case *change, wg_error *why);
int wg_git_judge_rerere(const wg_gitdir_case *change, wg_error *why);
