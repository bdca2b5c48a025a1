/* What the host will do for one run. It is settled before the sandbox starts, and never changes. */
#pragma once

#include "wg/buf.h"

typedef struct broker_remote {
    char *name;
    wg_strv urls, push_urls; /* as the user's git gets them, so with their passwords */
    wg_strv written;         /* "KEY\nURL" for each, as the config spells it */
    wg_strv open_urls;  /* those that the sandbox would push to by itself, if their token were not hidden */
    wg_strv open_hosts; /* the hosts that must stay allowed for that */
    bool fetches_all;   /* its refspec takes every branch */
} broker_remote;

typedef struct broker_terms {
    char *root, *run;
    bool asks_hosts, asks_pushes, fetches, signs;
    wg_strv free_branches; /* patterns for those that are pushed unasked */
    wg_strv ci_files;      /* git's pathspecs */
    wg_strv writable;      /* the folders that the agent can write */
    char *common;          /* the repository's common gitdir, or NULL */
    bool is_sha256, is_partial;
    broker_remote *remotes;
    size_t remote_count;
    /* Git config for the user's git: what the user's own files say for this workspace and not for all, and
     * what is taken from the repository's. */
    wg_buf settings, repository_settings;
} broker_terms;

void broker_remote_clear(broker_remote *remote);
void broker_terms_clear(broker_terms *terms);
