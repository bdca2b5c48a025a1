/* Our own changes echo back through inotify. Each is noted as it is made, and an event that matches a note is
 * dropped. Threads may share the notes. */
#pragma once

#include <sys/inotify.h>

#include "guard.h"

#define APPEARS (IN_CREATE | IN_MOVED_TO)
#define DISAPPEARS (IN_DELETE | IN_MOVED_FROM)
#define CHANGES (IN_MODIFY | IN_ATTRIB)

typedef struct wg_echoes echoes;

echoes *echoes_new(void);
void echoes_free(echoes *all);
/* Call it with the workspace locked. */
bool is_echo(wg_workspace *workspace, const char *path, uint32_t mask);
/* Notes are numbered, so that those whose events have been read can be forgotten. */
uint64_t echoes_last(const echoes *all);
void echoes_forget(echoes *all, uint64_t up_to);
bool echoes_are_due(const echoes *all);
