/* The hosts and pushes that wait for the user's word, and the answers that still count. They lie in the
 * workspace's store, so they outlast the run, and neither asking nor answering waits for a review of files.
 * docs/internals/broker.md has the format. */
#pragma once

#include "wg/json.h"

#define QUESTIONS_OF_A_KIND 20

/* Appends the open questions, oldest first, and the answers that outlast a run. `standing` may be NULL. */
int questions_list(const char *root, json_object *open, json_object *standing, wg_error *error);
/* Where a push keeps its commits for as long as its question is open. */
char *questions_folder(const char *root, const char *id);

/* Gives the question, which has a `kind` and a `subject`, an `id`, and adds it for `run`. An open one on the
 * same subject stays if its `version` and `commit_count` are the same, and is replaced otherwise. `folder` is
 * NULL, or is moved to questions_folder(). Returns whether the question is new, or -EDQUOT if too many are
 * open. */
int questions_ask(const char *root, const char *run, json_object *question, const char *folder,
                  wg_error *error);
/* Closes a question with "once", "run", "always", "no" or "never". With NULL it keeps no answer, and also
 * takes back a standing answer of that ID. */
int questions_answer(const char *root, const char *id, const char *answer, wg_error *error);
/* Closes the question on this subject, if one is open, with no answer. */
void questions_withdraw(const char *root, const char *subject);
/* The answer that counts for this run, or NULL. `field` is "subject" or "id". "once" is given only once. */
char *questions_take_answer(const char *root, const char *run, const char *field, const char *value);
/* Drops the answers that were for this run alone. */
void questions_end_run(const char *root, const char *run);

/* Someone counts as watching for as long as the descriptor is open. Fails while there is no store. */
int questions_watch(const char *root);
/* Returns once the question is closed, nobody watches, `client` hangs up, or two minutes are over. */
void questions_wait(const char *root, const char *id, int client);
