/* Where the host's gits keep their files. No git is run to find out. */
#pragma once

#include "wg/buf.h"

/* The installation prefix of each git on PATH, first to last, and then the usual ones. They are found once,
 * before the daemon mounts: PATH may lead into its own mount. */
const wg_strv *wg_git_prefixes(void);
/* A config value without `:(optional)`, and with `~/`, `~user/` and `%(prefix)/` expanded. */
char *wg_git_expand_path(const char *value);
