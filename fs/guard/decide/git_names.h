/* The files of a gitdir that name objects pass only once all that they would bring is clean. fs/history reads
 * the objects, never under the lock; here its answers are looked up. */
#pragma once

#include "compare.h"

/* The history of the view, whose models have been loaded; or NULL under `history = report`. */
wg_history *wg_git_names_open_history(wg_view *view);
/* Whether a regular file of this classification is judged by the objects that it names. */
bool wg_git_names_are_judged(const wg_view *view, const wg_classification *classification);
/* The path of such a file within its gitdir, or "" for any other file. */
const char *wg_name_in_gitdir(const wg_view *view, const char *path, const wg_classification *classification);

/* Whether it is a ref, a reflog, a packed-refs, a reftable's list or an index, which host and agent both
 * write. */
bool wg_name_is_merged(const wg_view *view, const char *path, const wg_classification *classification);
/* Appends the host's version of such a file, if it has one. A ref may be among the packed ones. */
WG_MUST_USE int wg_name_read_hosts(const wg_view *view, const char *path, const char *gitdir, wg_gitfile kind,
                                   wg_buf *out);

/* What the history is asked about one file. It must not be moved. */
typedef struct wg_name_question {
    wg_name_file file;
    char *path, *gitdir;
    const char *inner;
    wg_buf text, base, log;
    bool is_filtered; /* `text` is a packed-refs without the refs that wait as files of their own */
    bool is_stack;    /* it is a reftable's list that waits, and `text` and `base` are those of a wg_stack */
} wg_name_question;

/* WG_SHARED. For the content of `fd`, or with -ENOENT for none, at `path`. Clear `out` even after a failure.
 */
WG_MUST_USE int wg_name_question_make(const wg_view *view, const char *path,
                                      const wg_classification *classification, int fd, wg_name_question *out);
/* WG_SHARED. The same for an entry. Returns -ENOMSG if it is no such file. */
WG_MUST_USE int wg_name_question_of(const wg_view *view, const wg_entry *entry, wg_name_question *out);
void wg_name_question_clear(wg_name_question *question);
/* Whether a person is asked about what the file carries. The others only record where the agent has been, and
 * wait in silence. */
bool wg_name_asks(const wg_name_question *question);

/* WG_SHARED. For a file that is otherwise inert. It may take the content of `after`. */
wg_outcome wg_git_names_judge(wg_comparison *cmp, wg_buf *after);
/* WG_SHARED. Whether this deletes a table that the host may still need. The deletion is then no question. */
bool wg_git_names_host_needs(const wg_comparison *cmp);
/* WG_SHARED. Whether this deletes a `shallow`, which brings the commits beyond it. */
bool wg_git_names_deepen(const wg_comparison *cmp);

/* The mark that says that a person approved this version for the commits of the repository at `path`. */
char *wg_git_names_mark(const char *path, const wg_version *version);
