/* Handing a mirror's new packs to the sandbox as they are, so that nobody packs and indexes them a second
 * time. The sandbox's git then finds that it has what it was going to ask for. */
#pragma once

#include "wg/json.h"

/* On the host. Adds a `name` and a `size` to `files` for each part of the large packs that are not `known`.
 */
void packs_list_new(const char *folder, const wg_strv *known, json_object *files);
int packs_send(const char *folder, json_object *files, int client);

/* In the sandbox. What cannot be stored in `folder`, which may be NULL, is read all the same, and git fetches
 * it in its own way. */
int packs_receive(int host, json_object *files, const char *folder);
