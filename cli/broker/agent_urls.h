/* Which remotes an agent gave their URL. The host's credentials are never used for those. */
#pragma once

#include "session.h"

/* Adds what the stores know of the repository. `session` is NULL before the run has begun. */
int agent_urls_list(const broker_terms *terms, broker_session *session, wg_strv *urls, wg_error *error);
bool agent_urls_have(const wg_strv *urls, const broker_remote *remote);
