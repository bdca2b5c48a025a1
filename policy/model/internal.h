/* What the parts of the model share. Each file calls only those that are declared above it.
 *
 * A *location* is a tree path, or an absolute path for something outside the tree. Chains run through both:
 * ~/.gitconfig lies outside, and may include a file inside. Only tree paths become trusted paths. */
#pragma once

#include "wg/hash.h"
#include "wg/model.h"
#include "wg/path.h"
#include "wg/references.h"

/* The trust source that stands for all outside the tree: git's global config, and the repositories above. */
#define OUTER_TRUST_SOURCE "/"

/* The last part of the key under which a trust source depends on a folder's entries. No entry has this name.
 */
#define LISTING "."
/* Likewise for only those with a hook's name, so that the samples beside them cost nothing. */
#define HOOK_LISTING ".."

/* The value in the model's indexes. */
typedef struct pointers {
    void **items;
    size_t count;
} pointers;

/* Bounds one trust source's work against a tree that is built to be slow. */
#define MOST_VISITS 200000

typedef struct trust_source {
    const char *path;
    wg_trusted **trusted_paths;
    size_t trusted_count;
    size_t inherited; /* how many of those, at the end, only a reading before the `gap` found */
    wg_map looked;    /* the locations that it depends on */
    wg_map patterns;  /* and the patterns, each as FOLDER/LISTING/PATTERN */
    /* A *match* is a file that is trusted as one of a folder or of a pattern. See focus.c. */
    wg_map expansions; /* each way in which it went through a folder's entries -> that folder */
    wg_map matches;    /* a match -> a digest of what it names, empty for nothing */
    wg_map shared;     /* the matches that were also looked at for another reason */
    wg_map keys;       /* of `trusted_paths`, once a focused reading has added to them */
    size_t deletions;  /* of matches, with no other cause for a whole reading between them */
    size_t unread;     /* those of them since the last whole reading */
    wg_strv problems;
    bool is_partial; /* it may name more than was found */
    char *gap;       /* says why, if the cause is a limit or `error` */
    int error;       /* of a look that may succeed later, or 0 */
} trust_source;

struct wg_model {
    const wg_policy *policy;
    wg_tree *tree;
    const wg_model *base; /* of a proposal */
    uint64_t generation, inheritance;
    uint64_t version;       /* new with each change to a trust source, and unique among all models */
    wg_map trust_sources;   /* path -> trust source */
    wg_map trusted_paths;   /* folded path -> pointers to trusted paths */
    wg_map worktrees;       /* a linked worktree -> pointers to the records of its gitdir */
    wg_map readers;         /* a key of `looked` -> pointers to trust sources */
    wg_map patterns;        /* folded folder -> pointers to the trusted paths with a pattern */
    wg_map pattern_readers; /* a key of a trust source's `patterns` -> pointers to trust sources */
    wg_map failed;          /* path -> a trust source with an `error` */
    int scan_error;         /* of the last wg_model_scan() */
};

typedef struct queued_reference queued_reference;

/* One reading of one trust source. */
typedef struct reading {
    wg_tree tree; /* the model's, noting each look */
    const wg_model *model;
    trust_source *trust_source;
    wg_strv chain;
    wg_map visited;
    wg_map seen; /* tree path -> its attributes, since all chains lead through the same folders */
    queued_reference *queue;
    size_t queued;
    size_t tried;             /* paths, against patterns */
    size_t secrets;           /* found under another name */
    const char *alias_folder; /* the folder of the host that aliases start from, or NULL for the tree */
    const char *focus;        /* if set, all other matches are left out */
    const char *match;        /* the one that is being read, or NULL */
} reading;

static inline bool is_outside(const char *location) {
    return *location == '/';
}

/* No tool reads the workspace's own gitdir under a name that it has for the workspace. */
static inline bool is_in_own_gitdir(const char *path) {
    return wg_path_within(path, ".git") || wg_path_within(path, WG_EXTERNAL_GITDIR);
}

static inline void add_readers(const pointers *readers, wg_strv *trust_source_paths) {
    for (size_t i = 0; readers && i < readers->count; i++)
        wg_strv_add(trust_source_paths, ((const trust_source *)readers->items[i])->path);
}

/* patterns.c */
/* Folder entries and paths that one reading may try against its patterns. */
#define PATTERNS_MOST_TRIED 2000000
const char *patterns_next_part(const char *path);
/* Whether the first part of `path` matches that of `pattern`. As in a shell, a star matches no leading dot.
 */
bool patterns_part_matches(const char *pattern, const char *path);
bool patterns_match(const char *pattern, const char *path);
/* A walk over what a tree has of a pattern. */
typedef struct pattern_expansion {
    wg_tree *tree;
    size_t *tried;
    /* Gets each match, with an empty `rest`, and each symlink on the way. Non-zero ends the walk. */
    int (*visit)(void *data, const char *path, const char *rest);
    void *data;
} pattern_expansion;
/* Goes on past a folder that cannot be read, and returns the first such error at the end. */
int patterns_expand(const pattern_expansion *e, const char *folder, const char *pattern);
/* The folder above `match`, a match of `target`, that `pattern` stands for, or else the pattern itself. */
char *patterns_bind(const char *pattern, const char *target, const char *match);
/* Calls `visit` for each trusted pattern of a model and its bases that covers `path`, as wg_trusted_covers().
 */
void patterns_each_covering(const wg_model *model, const char *path, mode_t type,
                            void (*visit)(void *data, size_t length, const wg_trusted *trusted), void *data);
/* These add the trust sources whose patterns depend on `path`: by its `type` alone, or by all that is in it
 * now. */
void patterns_readers(const wg_model *model, const char *path, mode_t type, wg_strv *trust_source_paths);
void patterns_readers_within(const wg_model *model, const char *path, wg_strv *trust_source_paths);

/* tools.c */
/* The record that something trusted runs the tool of `rule`, or NULL. */
const wg_trusted *tools_trusted(const wg_model *model, const wg_rule *rule);
/* The key of `looked` under which a trust source depends on whether that is so. */
char *tools_key(const char *rule);
/* Adds the trust sources for which that has changed since wg_model_tools() gave `before`. */
void tools_readers(const wg_model *model, const wg_strv *before, wg_strv *trust_source_paths);
/* The length of `path` if Python, searching its folder, would take it for a module of its library; or 0. */
size_t tools_module_length(const char *path, mode_t type);

/* answers.c */
typedef struct model_answers {
    bool is_classified;
    wg_classification classification;
    bool knows_affected[2], is_affected[2]; /* by `is_new` */
} model_answers;

/* This thread's place for the answers about a path, until it asks about another. It is empty if the model has
 * changed. */
model_answers *model_answers_about(const wg_model *model, const char *path, mode_t type);

/* classify.c */
/* The classification of a path by the policy's names and git's, with no symlink's alias. */
wg_classification model_classify_directly(const wg_model *model, const char *path, mode_t type);

/* focus.c */
void focus_note_expansion(reading *r, const char *folder, const char *pattern, const char *manner);
/* Until the end, what the reading looks at and finds is on behalf of the match at `path`. */
const char *focus_begin_match(reading *r, const char *path);
void focus_end_match(reading *r, const char *outer);
void focus_note_look(reading *r, const char *location);
void focus_note_reference(reading *r, const wg_reference *reference);
/* Whether it is worth reading this trust source for `path` alone. */
bool focus_may_do(const wg_model *model, const char *trust_source_path, const char *path);
/* Whether a whole reading would differ from the last one by no more than `focused` has. */
bool focus_did(const wg_model *model, const trust_source *focused, const char *path);
/* Notes that the match `path` is gone, and returns whether the whole reading can wait. */
bool focus_defers_deletion(trust_source *s, const char *path);

/* reading.c */
void trust_source_free(void *value);
void reading_begin(reading *r, const wg_model *model, trust_source *s);
void reading_clear(reading *r);
/* A look whose answer is unknown marks the trust source, so its caller may go on as if nothing were there. */
mode_t reading_type(reading *r, const char *location);
int reading_stat(reading *r, const char *location, struct stat *st);
int reading_read_start(reading *r, const char *location, wg_buf *out);
int reading_read(reading *r, const char *location, size_t limit, wg_buf *out);
/* `kind` is LISTING or HOOK_LISTING. */
void reading_list(reading *r, const char *location, const char *kind, wg_strv *names);
/* As reading_list() for LISTING, where each entry is a match that is run in this `manner`. */
void reading_list_matches(reading *r, const char *folder, const char *manner, wg_strv *names);
void reading_each(reading *r, const char *location, const char *kind, wg_entry_fn visit, void *data);
void reading_trust(reading *r, const char *location, wg_role role, const wg_rule *rule, const char *detail);
void reading_trust_pattern(reading *r, const char *folder, const char *pattern, wg_role role,
                           const wg_rule *rule, const char *detail);
/* Takes over what an earlier reading of the trust source trusted and depended on. */
void reading_inherit(reading *r, const trust_source *old);
void reading_problem(reading *r, const char *format, ...) WG_PRINTF(2, 3);
/* Returns the `result` of a look at `location`, and marks the trust source if that is unknown. */
int reading_answer(reading *r, const char *location, int result);
/* Marks the trust source as having passed a limit. */
void reading_exceeds(reading *r, const char *format, ...) WG_PRINTF(2, 3);
/* Marks the trust source as naming more than was found, for a reason that no change elsewhere can use. */
void reading_misses(reading *r, const char *format, ...) WG_PRINTF(2, 3);
/* Whether this reading has not yet been to `location` for this `purpose` and `detail`. */
bool reading_is_first_visit(reading *r, const char *purpose, const char *location, const char *detail);
/* The location that `target` names from `folder`, or NULL. With a `rule`, trusts the way there. */
char *reading_resolve(reading *r, const char *folder, const char *target, const wg_rule *rule);

/* Adds a step to the chain until the end of the scope. */
typedef struct reading_chain_step {
    reading *r;
} reading_chain_step;
reading_chain_step reading_step(reading *r, const char *name);
void reading_chain_step_clear(reading_chain_step *step);
#define STEP(variable, r, name)                                                                              \
    __attribute__((unused)) wg_auto(reading_chain_step) variable = reading_step((r), (name))

/* globs.c */
typedef struct pattern_visitor {
    const wg_rule *rule; /* for the way, or NULL */
    /* Optional: gets each real folder that the pattern goes on from, with the rest of it. */
    void (*pattern)(void *data, const char *folder, const char *pattern);
    /* Gets each path that may match, with its symlinks unresolved. Returns 1 to end the search, or 0. */
    int (*match)(void *data, const char *written);
    void *data;
    const char *manner; /* if set, the matches are run in this way, and each can be read by itself */
} pattern_visitor;
/* Follows `target` from `folder`, and makes the trust source depend on all that could match. */
int globs_follow(reading *r, const char *folder, const char *target, const pattern_visitor *visitor);

/* chain.c. How something that is trusted gets run. */
typedef struct running {
    const wg_rule *rule;
    const char *format, *cwd, *script; /* as in wg_referrer */
    int depth;
    wg_runtime runtime;
} running;

/* Trusts what the file at `location`, trusted under the name `trusted_as`, would run. */
void chain_follow_file(reading *r, const char *location, const char *trusted_as, const running *how);
void chain_follow_command(reading *r, const char *command, const running *how);
/* Trusts `target`, a file or a folder, and what it would run in turn. */
void chain_trust_program(reading *r, const char *folder, const char *target, const running *how);
/* Follows the references that those have found. */
void chain_follow_queued(reading *r);

/* aliases.c */
/* Whether a file of this name is trusted, or may come to be, and is of a kind that can name others. */
bool aliases_can_name_others(const wg_model *model, const char *path);
void aliases_read(reading *r, const char *location, const char *trusted_as);

/* host_names.c */
void host_names_trust_sources(wg_strv *trust_source_paths);
void host_names_read(reading *r);

/* repository.c */
void repository_read_dot_git(reading *r, const char *location);
void repository_read_folder(reading *r, const char *folder);
void repository_read_outer(reading *r);

/* trust_sources.c */
/* The trust source that something at `path` would be or belong to, or NULL. */
char *trust_source_for(const wg_model *model, const char *path, mode_t type, bool is_new);
void trust_source_read(reading *r);

/* model.c */
/* As model_reread(), as if `old` had been the reading before. */
void model_reread_after(wg_model *model, const char *trust_source_path, const trust_source *old);
/* `changed` is the only path that differs from the last reading, or NULL. */
void model_reread(wg_model *model, const char *trust_source_path, const char *changed);
/* Adds the paths of the trust sources that depend on something of this `type` at `path`. */
void model_readers(const wg_model *model, const char *path, mode_t type, wg_strv *trust_source_paths);
/* Adds the paths of the trust sources of `model` and its bases that a change to `path` affects or makes. */
void model_affected_trust_sources(const wg_model *model, const char *path, int type,
                                  wg_strv *trust_source_paths);
