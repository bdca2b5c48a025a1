/* The keys of a package.json, other than its scripts, that decide which file a trusted name leads to. The
 * reader follows them and the judge holds a change to them. A request travels as a script's name does. */
#pragma once

#include "wg/document.h"

/* As a whole part of a pattern, any name but node_modules, where no package manager looks for a project. */
#define WG_ANY_PROJECT "***"
/* One such name or more. A pattern has at most one of these; any other stands for one name. */
#define WG_ANY_PROJECTS "****"

#define WG_MANIFEST_PROGRAM "bin "       /* and a name: npx prefers the project's own program */
#define WG_MANIFEST_IMPORT "import "     /* and a specifier: `#name`, or the package's own name */
#define WG_MANIFEST_SETTINGS "settings " /* and a tool: the modules that its key names */
#define WG_MANIFEST_MAIN "import ."      /* the folder itself is imported */
/* These are asked of other files, which then have a judge of their own. */
#define WG_MANIFEST_ALIASES "aliases ." /* of a tsconfig.json or its like: where it sends imports */
#define WG_MANIFEST_BUILD "build ."     /* of a pyproject.toml: what builds the project */
/* Then the dotted names of some tables with commas between them, a space, and a task in those tables. Each
 * name may have stars. A newline and the task's arguments, as shell, may follow. */
#define WG_MANIFEST_TASK "task "

/* What `target` makes of `name`, or NULL if `key` does not match that. Each may have one star. */
char *wg_manifest_map(const char *key, const char *target, const char *name);
/* Adds the paths and the packages that `manifest` gives for the request. A script's name gives none. */
void wg_manifest_targets(json_object *manifest, const char *request, wg_strv *targets);
/* A new object, which has an array of the definitions under the dotted name of each task that a
 * WG_MANIFEST_TASK asks for. */
json_object *wg_manifest_tasks(json_object *manifest, const char *request);
