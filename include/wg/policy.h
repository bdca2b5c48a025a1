/* The layered policy: what is guarded by its name, and the settings. docs/policy.md has the format.
 * A loaded policy never changes, so threads may share it. */
#pragma once

#include "wg/buf.h"

typedef struct wg_policy wg_policy;

/* From weakest to strictest. */
typedef enum wg_class {
    WG_PLAIN,   /* goes straight to the host */
    WG_JUDGED,  /* held unless its content is inert */
    WG_GUARDED, /* held */
    WG_PRIVATE, /* stays in the agent's view, and nobody is asked */
} wg_class;

typedef struct wg_rule {
    const char *name;
    const char *why;    /* who would run the file, and when */
    const char *origin; /* "policy.ini:12" */
    int danger;         /* 3 runs unasked, 2 runs on an everyday command, 1 is obeyed but not run */
    bool locked;        /* by `lock` or the locked profile: no grant lifts it */
    bool builtin;
    bool environment; /* each of its groups is an installed environment: one item, whose files are not read */
    bool cache;       /* its private files can be made again, so deleting the host's is inert */
} wg_rule;

typedef struct wg_match {
    wg_class class;
    const wg_rule *rule;   /* the guard or the exception that decided, or NULL */
    const char *judge;     /* for WG_JUDGED: see judge.h */
    const wg_rule *if_run; /* guards the file while something trusted runs this rule's tool, or NULL */
    size_t root;           /* the length of the leading part of the path that the guard matched */
    size_t group;          /* the length of the leading part that is reviewed as one item, or 0 */
    size_t afresh;         /* the length of the leading part beneath which matching started afresh, or 0 */
    bool packages;         /* lies in installed packages: references and environments stop here */
    bool allowed; /* the user's `allow` names it, which lifts unlocked rules that follow from content too */
    bool unless_tracked; /* WG_PRIVATE, but WG_GUARDED if git tracks the file */
} wg_match;

typedef enum wg_secrecy {
    WG_SECRET_NO,
    WG_SECRET_BY_CONTENT, /* if wg_judge_is_secret() agrees */
    WG_SECRET_BY_NAME,
} wg_secrecy;

typedef struct wg_settings {
    const char *profile;
    bool deny;             /* mode = deny */
    bool exact;            /* coherence = exact */
    bool holds_history;    /* history = hold */
    const char *notify;    /* a shell command, or NULL */
    const char *approvers; /* a group's name, or NULL */
    int64_t quota_bytes;   /* of held changes for each user; 0 for no limit */
    int64_t quota_files;
    int64_t undo_bytes; /* 0 turns undo off */
    int64_t undo_seconds;
    int64_t log_bytes;
    int64_t read_ahead_bytes; /* 0 turns reading ahead off */
    wg_strv inert_keys;       /* the user's further inert git config keys, as globs */
    wg_strv allow_hosts;
    wg_strv pass_env;
    wg_strv read_only; /* further folders for the sandbox */
    wg_strv forwards;
    wg_strv setup;  /* further names beneath the home that the sandbox gets copies of */
    bool no_setup;  /* copy-setup = off */
    wg_strv pushes; /* patterns for the branches that a sandbox may push unasked */
    bool signs;
    bool no_fetch, no_host_questions, no_push_questions;
    wg_strv keys;                                     /* NAME, or NAME@HOST[:PORT] */
    int64_t timeout_seconds, memory_bytes, processes; /* of a run; 0 for no limit */
} wg_settings;

/* The layers above the built-in profile. A NULL or missing file is an empty layer. */
typedef struct wg_policy_sources {
    const char *workspace; /* absolute; selects the sections that apply, and holds .writeguard.ini */
    const char *system_file;
    const char *user_file;
    wg_strv flags; /* "mode=deny", "profile=strict", "coherence=exact", "guard=PATTERN", "allow=PATTERN" */
} wg_policy_sources;

/* Fills in the usual system and user files, which stay valid until the next call. */
void wg_policy_sources_default(wg_policy_sources *sources, const char *workspace);
int wg_policy_load(const wg_policy_sources *sources, wg_policy **out, wg_error *error);
void wg_policy_free(wg_policy *policy);
WG_DEFINE_AUTOPTR(wg_policy)

const wg_settings *wg_policy_settings(const wg_policy *policy);
/* One sentence for each line that is valid, but is unlikely to guard what its author meant. */
const wg_strv *wg_policy_warnings(const wg_policy *policy);
/* Equal for two policies that treat files alike. */
const char *wg_policy_fingerprint(const wg_policy *policy);
/* Adds the settings that bear on that, as "mode = deny", leaving out the built-in patterns. */
void wg_policy_file_settings(const wg_policy *policy, wg_strv *lines);
/* How this policy differs from one with the `wanted` lines: "with 'mode = deny' and not 'mode = quarantine'".
 */
char *wg_policy_difference(const wg_policy *policy, const wg_strv *wanted);
/* A rule by its name, or NULL. The rules that follow from content have no patterns and are always there:
 * "environment", "bytecode", "symlink-out", "reference", "secret", "writeguard", and those of git.ini. */
const wg_rule *wg_policy_rule(const wg_policy *policy, const char *name);

/* Classifies a tree path by its text alone. A rule that matches a folder covers all within it. */
wg_match wg_policy_match(const wg_policy *policy, const char *path);
/* False only if no guard, private or secret pattern can end in this name or lead through it, leaving aside
 * those that apply only inside a guarded folder. Cheap enough for every file. */
bool wg_policy_may_match(const wg_policy *policy, const char *name);
/* Whether a guard's or a secret's pattern goes on beneath this path, as one does beneath `.github` and
 * `.cargo`. */
bool wg_policy_leads(const wg_policy *policy, const char *path);
wg_secrecy wg_policy_secrecy(const wg_policy *policy, const char *path);
/* Whether a policy file hides the path by its place or its name, rather than by a wildcard such as *.pem. */
bool wg_policy_hides_expressly(const wg_policy *policy, const char *path);
/* Whether a `reveal` or an `allow` line names the path. */
bool wg_policy_reveals(const wg_policy *policy, const char *path);
/* False for caches and installed packages. */
bool wg_policy_wants_undo(const wg_policy *policy, const char *path);
/* Whether an absolute, normalized path lies in a system folder, which a symlink may lead into. */
bool wg_policy_is_system_path(const wg_policy *policy, const char *absolute);

/* The data sections, [preset NAME], [git NAME] and [judge NAME]. The keys that the built-in files use in a
 * kind of section are the ones that users may use there. */
void wg_policy_sections(const wg_policy *policy, const char *kind, wg_strv *names);
/* The value of each line with this key, less its comment, in order and through all layers. Never NULL. */
const wg_strv *wg_policy_values(const wg_policy *policy, const char *kind, const char *name, const char *key);
/* Whether `text` matches a pattern of the key `list` in [judge NAME]. */
bool wg_policy_lists(const wg_policy *policy, const char *judge, const char *list, const char *text);
