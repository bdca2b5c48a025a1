/* Running git outside the sandbox, in a bare repository of ours. It runs in one of two ways: as the user, to
 * talk to a remote; or confined, with no network and none of the user's files, to read what the agent made.
 */
#pragma once

#include "terms.h"

/* What our repositories call their one remote. */
#define HOST_GIT_REMOTE "writeguard"
#define HOST_GIT_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct host_git {
    char *folder;            /* holds the repository, and beside it the settings with credentials */
    const wg_strv *writable; /* no program is taken from these folders */
    char *borrowed;          /* the folder of objects that it also reads, or NULL */
    int client;              /* a command ends when this socket is closed; -1 for none */
    bool is_temporary;       /* so clearing it removes the folder */
    bool has_token_only;     /* as the user, it has no credential but what the repository's config holds */
} host_git;

/* The folder for all that this process makes for a run. */
char *host_git_run_folder(const char *root);
/* Removes that folder, and those of processes that are gone. */
void host_git_clean_up(const char *root);

/* Makes an empty repository in that folder, or finds it there. One with no `name` is temporary. `url` is that
 * of its remote, or NULL. Clear `out` even after a failure. */
int host_git_make(const broker_terms *terms, const char *name, const char *url, int client, host_git *out,
                  wg_error *error);
void host_git_clear(host_git *git);
char *host_git_path(const host_git *git, const char *name);
int host_git_write(const host_git *git, const char *name, const wg_buf *text, wg_error *error);
/* Lets it read the workspace's objects. */
int host_git_borrow(host_git *git, const broker_terms *terms, wg_error *error);
/* Makes its history end where the workspace's does. */
int host_git_copy_shallow(const host_git *git, const broker_terms *terms, wg_error *error);

typedef struct host_call {
    bool as_user;
    const wg_buf *input;
    wg_buf *output;
    int from, to; /* unless 0, descriptors in place of those two */
} host_call;

/* Runs a program. Returns -ECHILD, with what it said, if it exits with another status than 0. */
int host_git_run(const host_git *git, host_call call, const char *const *argv, wg_error *error);

/* Appends one setting in git's syntax. `subsection` may be NULL. */
void host_git_put_setting(wg_buf *out, const char *section, const char *subsection, const char *name,
                          const char *value);
/* The text without the name and the password of each URL in it. */
char *host_git_without_logins(const char *text);
