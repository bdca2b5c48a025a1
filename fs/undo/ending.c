/* A journal says what was there before a run. At the run's end it also learns what the run has left, with the
 * content of as many files as a small allowance holds. Git's files come first, since the host's git rewrites
 * them without being asked. */
#include <fcntl.h>
#include <unistd.h>

#include "report.h"

#define MOST_COPIES 2000
#define LARGEST_COPY ((int64_t)WG_MIB)
#define ALLOWANCE ((int64_t)(16 * WG_MIB))
#define GIT_ALLOWANCE ((int64_t)(128 * WG_MIB))

typedef struct ending_writer {
    wg_run *run;
    wg_undo_plan *plan;
    wg_buf copies; /* the content of WG_AFTER_FILE */
    int64_t allowance, git_allowance;
    size_t count;
} ending_writer;

static void copy_content(ending_writer *out, const char *path, bool is_git, wg_undo_ending *ending) {
    int64_t *allowance = is_git ? &out->git_allowance : &out->allowance;
    if (!(S_ISREG(ending->mode) || S_ISLNK(ending->mode)) || ending->size > *allowance ||
        (!is_git &&
         (ending->same || ending->ignored || ending->size > LARGEST_COPY || out->count++ >= MOST_COPIES)))
        return;
    size_t start = out->copies.len;
    int r = wg_undo_plan_read(out->plan, path, WG_WHEN_NOW, (size_t)ending->size, &out->copies);
    if (r < 0 || out->copies.len - start != (size_t)ending->size) {
        wg_buf_resize(&out->copies, start);
        return;
    }
    ending->copy = (int64_t)start + 1;
    *allowance -= ending->size;
}

static int save_copies(const ending_writer *out) {
    if (!wg_budget_charge(&out->run->recorder->budget, out->run->name.text, (int64_t)out->copies.len, true))
        return -EFBIG;
    wg_autoclose int fd =
        openat(out->plan->own.folder, WG_AFTER_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? wg_errno() : wg_write_all(fd, out->copies.data, out->copies.len);
}

static void record_ending(wg_run *run, const char *path, const wg_undo_ending *ending) {
    wg_run_record(run,
                  &(wg_record){WG_RECORD_ENDING, path,
                               .numbers = {ending->mode, ending->size, ending->ctime, ending->copy,
                                           ending->ignored, ending->same, ending->mixed}},
                  false);
}

/* An approval has no end, and the user's very next git command may rewrite these. */
void wg_ending_record_published(wg_run *run, const char *path) {
    wg_recorder *recorder = run->recorder;
    wg_tree *tree = &recorder->host->tree;
    wg_git_role role = wg_git_path_of(tree, path).role;
    wg_auto(wg_buf) text = {0};
    wg_file_state now;
    if ((role != WG_GIT_INDEX && role != WG_GIT_REF && role != WG_GIT_HEAD && role != WG_GIT_PACKED_REFS) ||
        tree->read(tree, path, (size_t)WG_MIN(GIT_ALLOWANCE, recorder->budget.limit / 8), &text) < 0 ||
        wg_undo_look(recorder->host, path, &now) < 0 || !S_ISREG(now.mode) || (size_t)now.size != text.len)
        return;
    int folder = text.len > 0 ? wg_run_folder(run) : -1; /* a run is charged only once it has a folder */
    if (folder < 0 || !wg_budget_charge(&recorder->budget, run->name.text, now.size, false))
        return;
    wg_autoclose int fd = openat(folder, WG_AFTER_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    off_t start = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (start >= 0 && wg_write_all(fd, text.data, text.len) == 0)
        record_ending(run, path, &(wg_undo_ending){now.mode, now.size, now.ctime, start + 1});
}

static void record_files(wg_run *run, wg_undo_plan *plan) {
    int64_t limit = run->recorder->budget.limit;
    ending_writer out = {run, plan, .allowance = WG_MIN(ALLOWANCE, limit / 16),
                         .git_allowance = WG_MIN(GIT_ALLOWANCE, limit / 8)};
    WG_MAP_EACH(node, &plan->own.log.entries) {
        wg_undo_entry *entry = node->value;
        wg_git_path git = wg_git_path_of(&run->recorder->host->tree, node->key);
        if (entry->before == WG_BEFORE_UNTOUCHED || git.role == WG_GIT_OBJECT)
            continue;
        wg_undo_plan_ending(plan, node->key, entry);
        copy_content(&out, node->key, wg_git_is_internal(git.role), &entry->ending);
    }
    bool has_copies = out.copies.len == 0 || save_copies(&out) == 0;
    wg_buf_clear(&out.copies);
    WG_MAP_EACH(node, &plan->own.log.entries) {
        wg_undo_ending *ending = &((wg_undo_entry *)node->value)->ending;
        ending->copy = has_copies ? ending->copy : 0;
        if (ending->known)
            record_ending(run, node->key, ending);
    }
}

static void record_in_gitdir(wg_run *run, wg_record_type type, const char *gitdir, const char *rest) {
    wg_autofree char *text = wg_format("%s%s", gitdir, rest);
    wg_run_record(run, &(wg_record){type, text, .numbers = {(int64_t)strlen(gitdir)}}, false);
}

static void record_repository(wg_run *run, const wg_undo_plan *plan, const wg_repository_change *repository) {
    wg_autofree char *bases = wg_strv_join(&repository->bases, " ");
    if (repository->tips.count > 0)
        record_in_gitdir(run, WG_RECORD_BASE, repository->gitdir, bases);
    if (!wg_undo_has_reftable(plan, repository->gitdir))
        return;
    wg_auto(wg_buf) refs = {0};
    WG_EACH(ref, repository->refs, repository->ref_count)
        wg_buf_printf(&refs, "%s\t%s\t%s\n", ref->name, ref->before, ref->after);
    record_in_gitdir(run, WG_RECORD_REFTABLE, repository->gitdir, wg_buf_str(&refs));
}

int wg_ending_record(wg_run *run, json_object *summary) {
    wg_auto(wg_strv) names = {0};
    int r = wg_budget_list(&run->recorder->budget, &names);
    const char *const *name = (const char *const *)names.items;
    while (name && *name && !wg_streq(*name, run->name.text))
        name++;
    if (r < 0 || !name || !*name) /* with no journal, there is nothing to add to it */
        return r;
    wg_auto(wg_undo_plan) plan = {run->recorder, .runs = name};
    if ((r = wg_undo_plan_load(&plan)) < 0)
        return r;
    record_files(run, &plan);
    run->has_endings = true;

    wg_auto(wg_report) report = {0};
    size_t changed = 0;
    wg_report_fill(&plan, &report);
    for (size_t i = 0; i < report.file_count; i++)
        changed += !report.files[i].ignored;
    for (size_t i = 0; i < report.repository_count; i++)
        record_repository(run, &plan, &report.repositories[i]);
    if (!report.incomplete)
        wg_json_set_int(summary, "changed", (int64_t)changed);
    wg_json_set_bool(summary, "refs", report.repository_count > 0);
    return wg_run_flush(run, false);
}
