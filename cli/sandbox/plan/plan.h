/* All that a sandbox will get, worked out before anything starts. Making a plan changes nothing. */
#pragma once

#include "broker/keys.h"
#include "broker/listen.h"
#include "mounts.h"
#include "scrub.h"
#include "wg/client.h"
#include "wg/policy.h"

/* The preset that every run has. */
#define PLAN_BASE "base"
/* `wgctl run --tunnel HOST PORT`, inside, is ssh's way to the proxy. */
#define PLAN_TUNNEL_OPTION "--tunnel"
/* The folder beside the private home for what we note about it, and the note on which links were followed. */
#define PLAN_RECORDS "sandbox"
#define PLAN_FOLLOWED "followed.json"
/* The folder among the stores for what all workspaces share. */
#define PLAN_SHARED "logins-1"
/* Around our lines in an agent's instruction file. */
#define PLAN_NOTE_BEGIN "<!-- writeguard: written at each start -->"
#define PLAN_NOTE_END "<!-- writeguard: end -->"

typedef struct run_options {
    wg_strv command;
    const char *worktree; /* its name, or NULL */
    wg_strv presets, hosts, variables, read_only, shares, reveals, policy_flags;
    wg_strv run_flags; /* as policy_flags, but of no concern to the daemon */
    broker_port ports[2 * BROKER_MAX_PORTS];
    size_t port_count;
    bool host_network, no_presets, dry_run, json, quiet;
} run_options;

void run_options_clear(run_options *options);

/* A folder that a daemon serves. */
typedef struct plan_folder {
    char *root;
    char *external_gitdir; /* its gitdir, if that lies outside all of the folders */
    char run[9];           /* the ID that its daemon gave the run */
} plan_folder;

typedef enum copy_kind {
    COPY_FILE,         /* of `source`, less its credentials */
    COPY_CONVERSATION, /* the same, but what the sandbox adds to it stays */
    COPY_TEXT,
    COPY_MEMBERS, /* those of the JSON object in `text`, set in the home's own file */
} copy_kind;

/* A file that the private home gets at each start. */
typedef struct plan_copy {
    copy_kind kind;
    char *source;
    struct stat st; /* of the user's file, if there is one */
    wg_buf text;
} plan_copy;

typedef struct run_plan {
    const run_options *options;
    const wg_policy *policy;
    char *root, *directory;
    char *home;           /* $HOME inside */
    char *private_home;   /* where that leads */
    char *home_store;     /* the store that keeps it */
    char *bwrap;          /* NULL if there is none */
    plan_folder *folders; /* the workspace, then each share */
    size_t folder_count;
    wg_strv named;           /* the real paths of what --ro and the policy add */
    wg_strv workspace_flags; /* for the workspace's policy, and not for a share's */
    wg_strv presets;
    sandbox_mounts mounts;
    wg_map environment; /* name to value */
    wg_strv inherited;  /* the names whose values are the user's, and may be secret */
    wg_strv hosts;      /* this run's rules */
    wg_strv remembered; /* the workspace's rules, as they were at the start */
    bool hosts_locked;  /* so neither remembered hosts nor the user's own registries count */
    broker_port *ports;
    size_t port_count;
    broker_terms terms; /* until the broker takes them over */
    scrubber scrubber;
    broker_keys keys;
    wg_buf salt;         /* of their stand-ins */
    wg_strv bundles;     /* the files of certificates that get the run's CA */
    wg_strv withheld;    /* the variables of keys that this run cannot swap */
    wg_strv credentials; /* the real paths of the places that hold them */
    wg_map copies;       /* by name beneath the home */
    wg_strv instruction_files;
    char *note;            /* what those get */
    json_object *followed; /* for each path that a workspace's file names, whether the host wrote that file */
    wg_strv warnings;
    wg_strv left_out; /* sentences on what of the user's own the sandbox lacks; each is said once */
    uid_t uid;        /* inside */
    gid_t gid;
} run_plan;

void run_plan_clear(run_plan *plan);

/* Adds the object "limits", with those that are set of "timeout" in seconds, "memory" in bytes and
 * "processes". */
void plan_add_limits(const run_plan *plan, json_object *out);
/* Adds the lines, or the words, that the plan's presets have under `key`. */
void plan_lines(const run_plan *plan, const char *key, wg_strv *lines);
void plan_words(const run_plan *plan, const char *key, wg_strv *words);
/* Expands a leading "~" or "$VARIABLE", and makes the path absolute. NULL if the variable is not set. */
char *plan_expand(const char *path, const char *folder);
void plan_leave_out(run_plan *plan, const char *format, ...) WG_PRINTF(2, 3);
void plan_set(run_plan *plan, const char *name, const char *value);
int plan_allow(run_plan *plan, const char *host, wg_error *error);
/* Where the host keeps what is usually at this name beneath the home. Variables such as XDG_CACHE_HOME move
 * it. */
char *plan_host_path(const run_plan *plan, const char *name);
plan_copy *plan_add_copy(run_plan *plan, const char *name, copy_kind kind);
/* The COPY_TEXT of this name, which may be there already. */
plan_copy *plan_add_text(run_plan *plan, const char *name);
/* Whether the private home gets a copy at, or beneath, this absolute path. */
bool plan_is_copied(const run_plan *plan, const char *path);
