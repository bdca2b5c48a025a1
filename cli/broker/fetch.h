/* The user's git brings a mirror of the remote up to date, and the sandbox's git fetches from that. */
#pragma once

#include "git_service.h"
#include "wg/map.h"

int fetch_serve(git_request *request);
/* Maps each branch of the remote that the workspace tracks, by its name there, to a copy of its last ID. */
void fetch_list_tracked(const git_request *request, wg_map *branches);
