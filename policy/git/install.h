/* Where the host's gits keep their files. No git is run to find out. */
#pragma once

#include "wg/buf.h"

/* Adds the installation prefix of each git on PATH, first to last, and then the usual ones. */
void wg_git_prefixes(wg_strv *prefixes);
/* A config value without `:(optional)`, and with `~/`, `~user/` and `%(prefix)/` expanded. */
char *wg_git_expand_path(const char *value);
