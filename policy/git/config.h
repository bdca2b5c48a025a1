/* What the files that read, compare and write git config share. */
#pragma once

#include "wg/gitconfig.h"
#include "wg/map.h"

#define CONFIG_NOWHERE SIZE_MAX

/* Git's spaces lack the form feed and the vertical tab. */
static inline bool is_blank(int c) {
    return c == ' ' || c == '\t' || c == '\r';
}

/* A section header or an entry, in the order of the file. */
typedef struct config_item {
    wg_gitconfig_entry *entry; /* NULL for a header */
    char *stem;                /* "remote.origin." for a header and for all beneath it; the header owns it */
    size_t header;             /* the item that it lies beneath, or CONFIG_NOWHERE */
    size_t begin, end;         /* its bytes */
    struct config_key *key;
    size_t twin; /* the item of the other file that stands in the same place, or CONFIG_NOWHERE */
} config_item;

typedef struct config_file {
    const wg_buf *text;
    wg_gitconfig config;
    config_item *items;
    size_t count;
    bool ends_open; /* its last value would swallow a line added after it */
} config_file;

int wg_config_file_parse(const wg_buf *text, config_file *file, wg_error *error);
void wg_config_file_clear(config_file *file);
/* Adds an entry whose key is already spelled as `git config --list` does. */
wg_gitconfig_entry *wg_config_add(wg_gitconfig *config, const char *key, const char *value);
bool wg_config_same_value(const wg_gitconfig_entry *a, const wg_gitconfig_entry *b);

/* A comparison edits the OLD file towards the NEW one. */
enum {
    OLD,
    NEW,
    SIDES,
};

/* All the entries with one key, or all the headers with one stem. */
typedef struct config_key {
    size_t *items[SIDES];
    size_t count[SIDES];
    bool take;       /* the result gets NEW's entries */
    bool is_private; /* it does not, and nobody is asked */
} config_key;

typedef struct config_diff {
    config_file files[SIDES];
    wg_map keys, stems;
} config_diff;

int wg_config_diff_open(config_diff *diff, const wg_buf *old, const wg_buf *new, wg_error *error);
/* Finds each item's twin. Where entries changed places, the inert ones count as the ones that moved; without
 * a `policy` there is no such preference. */
void wg_config_diff_align(config_diff *diff, const wg_policy *policy);
wg_gitconfig_entry *wg_config_diff_entry(const config_diff *diff, const config_key *key, int side, size_t at);
/* Whether the key's values differ, or one of its entries has moved. */
bool wg_config_diff_changes(const config_diff *diff, const config_key *key);
/* Appends OLD's text with the keys that are marked `take` as NEW has them. */
int wg_config_diff_write(const config_diff *diff, wg_buf *out, wg_error *error);
void config_diff_clear(config_diff *diff);

/* What an entry needs, beyond its own text, to be inert. */
typedef enum config_need {
    NEED_APPROVAL,
    NEED_NOTHING,
    NEED_REMOTE,          /* its value names a configured remote */
    NEED_URL,             /* the host has no URL of its own there, and a path stays in the workspace */
    NEED_AGENTS_REMOTE,   /* the host has no URL of its own there */
    NEED_POINTER,         /* it leads where the caller allows */
    NEED_WORKTREE_CONFIG, /* the files that it turns on are inert */
    NEED_SAME_HOOKS,      /* it names the folder of hooks that the host has already */
    /* The rest are judged by what the change of their last value does: see config_effect.c. */
    NEED_SAME_WORKTREE,
    NEED_SAME_FORMAT,
    NEED_SAME_FILES,
    NEED_SAME_BYTES,
    NEED_SAME_PROMISORS,
} config_need;

typedef struct config_change {
    const wg_gitconfig_context *context;
    const wg_gitconfig *hosts;       /* the host's version of the file */
    const wg_gitconfig_entry *entry; /* any with this key */
    const char *before, *after;      /* the key's last value, or NULL */
    bool has_hosts_url;              /* for the key of a remote */
} config_change;

bool wg_config_effect_is_inert(config_need need, const config_change *change);

/* Of the keys that are marked `take`, makes those private that would divert the host's `git pull`. */
void wg_config_guard_pull(const wg_gitconfig_context *context, config_diff *diff, const wg_map *approved);
bool wg_config_is_upstream(const wg_gitconfig_entry *entry);

config_need wg_config_need(const wg_policy *policy, const wg_gitconfig_entry *entry);
/* The path that a URL names on this machine, or NULL. */
const char *wg_config_url_path(const char *url);
