/* Reading commits ahead of settling, which only looks the answers up. */
#include <time.h>
#include <unistd.h>

#include "decide/git_names.h"
#include "git_names.h"
#include "state/settle_queue.h"

#define LONGEST_GIT_S 600

typedef struct work {
    wg_name_question **questions;
    size_t question_count;
    wg_held_file *files;
    size_t file_count;
} work;

static void work_clear(work *w) {
    for (size_t i = 0; i < w->question_count; i++) {
        wg_name_question_clear(w->questions[i]);
        free(w->questions[i]);
    }
    for (size_t i = 0; i < w->file_count; i++) {
        free(w->files[i].path);
        wg_closep(&w->files[i].fd);
    }
    free(w->questions);
    free(w->files);
}

static bool needs_reading(wg_txn *txn, const wg_name_question *q, bool fresh) {
    wg_autoptr(wg_answer) answer = wg_history_answer(txn->view->history, &q->file);
    if (!answer || (answer->state == WG_NAMES_CLEAN && (!q->is_stack || answer->held.count == 0)))
        return !answer;
    int64_t left = fresh ? 0 : answer->fresh_until - wg_now_ms();
    if (left > 0)
        wg_settle_queue_add(txn->guard->settle_queue, q->path, left + 1);
    return left <= 0;
}

bool wg_git_names_are_in_use(const wg_entry *entry) {
    const wg_writer *writer = entry->writer;
    wg_autofree char *program = wg_strndup(writer->command ?: "", strcspn(writer->command ?: "", " "));
    wg_autofree char *process = wg_format("/proc/%d", (int)writer->pid);
    return wg_streq(wg_path_name(program), "git") && time(NULL) - writer->time < LONGEST_GIT_S &&
           access(process, F_OK) == 0;
}

/* It may be what the host has fetched. */
static void add_file(wg_txn *txn, const wg_entry *entry, bool fresh, work *w) {
    const wg_view *view = txn->view;
    if (entry->is.request || entry->is.published ||
        (entry->blob && !S_ISREG(entry->type) && !S_ISLNK(entry->type)))
        return;
    wg_classification classification =
        wg_view_classify(view, entry->path, entry->blob ? entry->type : S_IFREG);
    if (classification.class == WG_PRIVATE || classification.git ||
        !wg_classification_is_worth_remembering(&classification))
        return;
    /* Settling gives a file other times. A rebase that is under way would take that for a change of the
     * user's, and stop. */
    if (!fresh && entry->blob && wg_git_names_are_in_use(entry)) {
        wg_settle_queue_add(txn->guard->settle_queue, entry->path, WG_SETTLE_MS);
        return;
    }
    int fd = entry->blob ? wg_blob_open(view->store, entry->blob) : -ENOENT;
    if (fd >= 0 || !entry->blob)
        *WG_APPEND(w->files, w->file_count) = (wg_held_file){wg_strdup(entry->path), fd};
}

static void add_entry(wg_txn *txn, const wg_entry *entry, bool fresh, work *w) {
    wg_name_question *q = wg_alloc(sizeof *q);
    int r = wg_name_question_of(txn->view, entry, q);
    if (r == 0 && needs_reading(txn, q, fresh)) {
        *WG_APPEND(w->questions, w->question_count) = q;
        return;
    }
    wg_name_question_clear(q);
    free(q);
    if (r == -ENOMSG)
        add_file(txn, entry, fresh, w);
}

void wg_git_names_read_ahead(wg_txn *txn, const wg_map *paths, int64_t now, bool fresh) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    wg_view *view = txn->view;
    wg_auto(work) w = {0};
    for (const wg_map_node *node = view->history ? paths->head[0] : NULL; node; node = node->next[0]) {
        const wg_entry *entry = wg_overlay_get(view->store, node->key);
        if (entry && wg_settle_queue_has_rested(txn->guard->settle_queue, node->key, now))
            add_entry(txn, entry, fresh, &w);
    }
    if (w.question_count + w.file_count == 0)
        return;
    wg_txn_pause(txn);
    wg_history_read_fetched(view->history, w.files, w.file_count);
    for (size_t i = 0; i < w.question_count; i++)
        wg_history_read(view->history, &w.questions[i]->file);
    wg_txn_resume(txn);
}

/* A superproject's name may wait for a commit that only the submodule has. */
static bool has_names(const wg_view *view, const char *common) {
    const char *modules = strstr(common, "/modules/");
    wg_autofree char *top = wg_strndup(common, modules ? (size_t)(modules - common) : strlen(common));
    WG_OVERLAY_EACH_WITHIN(node, view->store, top) {
        const wg_entry *entry = node->value;
        wg_classification classification = wg_view_classify(view, entry->path, S_IFREG);
        if (entry->type == S_IFREG && !entry->is.published && wg_git_names_are_judged(view, &classification))
            return true;
    }
    return false;
}

void wg_git_names_stop_keeping(wg_txn *txn) {
    WG_ASSERT_LEVEL(WG_REVIEWING);
    wg_view *view = txn->view;
    wg_auto(wg_strv) keeping = {0}, done = {0};
    if (view->history)
        wg_history_list_keeping(view->history, &keeping);
    WG_STRV_EACH(common, &keeping)
        if (!has_names(view, common))
            wg_strv_add(&done, common);
    if (done.count == 0)
        return;
    wg_txn_pause(txn);
    WG_STRV_EACH(common, &done)
        wg_history_stop_keeping(view->history, common);
    wg_txn_resume(txn);
}
