/* Asks each repository that the agent has changed what it carries, and words the findings. */
#include "wg/history.h"

#include <fcntl.h>
#include <unistd.h>

#include "carried.h"
#include "child.h"
#include "wg/path.h"

#define SECONDS_FOR_EACH 20

/* The first that fits words a place. */
static const struct {
    const char *prefix, *called, *advice;
} places[] = {
    {"index", "the index",
     "`git restore`, `git checkout` and `git stash` would write them to your disk, and `git commit` would "
     "record them. Approve them, or unstage them with `git restore --staged PATH`."},
    {"HEAD", "the detached HEAD",
     "`git restore`, `git reset --hard` and `git stash` would write them to your disk. Approve them, or take "
     "them out of the commit first."},
    {"refs/heads/", "branch ",
     "Do not check out, merge or rebase this branch on the host, and while it is checked out do not run "
     "`git restore`, `git reset --hard` or `git stash`. Approve the files, or take them out of the branch."},
    {"refs/stash@", "stash@", "Do not pop or apply this stash on the host. Approve the files, or drop it."},
    {"refs/stash", "stash@{0}", "Do not pop or apply this stash on the host. Approve the files, or drop it."},
    {"refs/tags/", "tag ",
     "Do not check out or merge this tag on the host. Approve the files, or delete it."},
    {"refs/remotes/", "remote branch ",
     "Do not check out, merge or pull this branch on the host before you have read these files in it."},
    {"", "ref ", "Do not check out or merge this ref on the host. Approve the files, or delete it."},
};

typedef struct reporter {
    const inquiry *asked;
    int out;
} reporter;

/* People know a repository by its worktree. */
static char *repository_name(const inquiry *asked) {
    const char *common = asked->notes.common;
    for (size_t i = 0; i < asked->checkout_count; i++) {
        const checkout *at = &asked->checkouts[i];
        if (at->worktree && (wg_streq(at->gitdir, common) || wg_streq(common, WG_GRAFT)))
            return wg_strdup(*at->worktree ? at->worktree : ".");
    }
    return wg_strdup(*common ? common : ".");
}

static json_object *finding_new(const inquiry *asked) {
    wg_autofree char *name = repository_name(asked);
    json_object *finding = json_object_new_object();
    wg_json_set_str(finding, "repository", name);
    return finding;
}

static void send_finding(void *data, const char *place, const wg_strv *paths) {
    const reporter *to = data;
    const char *worktree = wg_after(place, "worktrees/"),
               *name = worktree ? strchr(worktree, '/') + 1 : place;
    size_t kind = 0;
    while (!wg_after(name, places[kind].prefix))
        kind++;
    wg_auto(wg_buf) where = {0};
    wg_buf_printf(&where, "%s%s", places[kind].called, wg_after(name, places[kind].prefix));
    if (worktree)
        wg_buf_printf(&where, " in worktree %.*s", (int)(name - 1 - worktree), worktree);

    wg_autojson json_object *finding = finding_new(to->asked);
    wg_json_set_str(finding, "where", where.data);
    wg_json_set_strv(finding, "paths", paths);
    wg_json_set_str(finding, "advice", places[kind].advice);
    size_t length;
    const char *line = wg_json_wire(finding, &length);
    if (wg_write_all(to->out, line, length) < 0 || wg_write_all(to->out, "\n", 1) < 0)
        _exit(EXIT_FAILURE);
}

static int inquire(void *data, int out, wg_error *error) {
    inquiry asked = *(inquiry *)data;
    reporter to = {&asked, out};
    asked.found = send_finding;
    asked.data = &to;
    return wg_history_inquire(&asked, error);
}

static void check_repository(inquiry *asked, json_object *findings) {
    wg_auto(wg_buf) output = {0};
    wg_auto(wg_strv) lines = {0};
    wg_error error;
    int result = wg_git_in_child(inquire, asked, SECONDS_FOR_EACH, &output, &error);
    wg_strv_split(&lines, wg_buf_str(&output), "\n");
    WG_STRV_EACH(line, &lines) {
        json_object *finding = wg_json_parse(line, strlen(line));
        if (finding)
            json_object_array_add(findings, finding);
        else if (result == 0)
            result = wg_fail(&error, -EBADMSG, "the reader's answer is malformed");
    }
    if (result < 0) {
        json_object *failure = finding_new(asked);
        wg_json_set_str(failure, "unreadable", error.message);
        json_object_array_add(findings, failure);
    }
}

typedef struct census {
    inquiry blank;
    int store;
    wg_map repositories; /* an inquiry for each common gitdir that has notes */
} census;

static void free_inquiry(void *value) {
    inquiry *asked = value;
    free(asked->checkouts);
    notes_clear(&asked->notes);
    free(asked);
}

/* The claims on one gitdir come in a row, and any of them may know its worktree. */
static void add_checkout(inquiry *asked, const wg_claim *claim) {
    checkout *at = asked->checkout_count ? &asked->checkouts[asked->checkout_count - 1] : NULL;
    if (!at || !wg_streq(at->gitdir, claim->path)) {
        at = WG_APPEND(asked->checkouts, asked->checkout_count);
        at->gitdir = claim->path;
    }
    if (!at->worktree && claim->detail && *claim->detail != '/')
        at->worktree = claim->detail;
}

static void count_gitdir(void *data, const wg_claim *claim) {
    census *all = data;
    wg_auto(notes) found = {0};
    if (claim->role != WG_ROLE_GITDIR || !wg_notes_find(all->store, all->blank.host, claim->path, &found))
        return;
    inquiry *asked = wg_map_get(&all->repositories, found.common);
    if (!asked) {
        asked = wg_map_put(&all->repositories, found.common, wg_alloc(sizeof *asked))->value;
        *asked = all->blank;
        asked->notes = found;
        found = (notes){0};
    }
    add_checkout(asked, claim);
}

int wg_history_check(int store, const wg_policy *policy, wg_disk *host, json_object *approved,
                     json_object *findings, wg_error *error) {
    wg_autoclose int folder = openat(store, NOTES_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT ? 0
                               : wg_fail(error, wg_errno(), "the store's notes on history do not open: %m");

    wg_auto(wg_map) approvals = {0};
    WG_JSON_EACH(approval, approved) {
        wg_autofree char *key =
            wg_format("%s %s", wg_json_str(approval, "sha256"), wg_json_str(approval, "path"));
        wg_map_put(&approvals, key, NULL);
    }
    wg_autoptr(wg_model) model = wg_model_new(policy, &host->tree);
    wg_model_scan(model, "");

    census all = {.blank = {policy, &host->tree, model, &approvals},
                  .store = store,
                  .repositories.free_value = free_inquiry};
    wg_model_each_claim(model, count_gitdir, &all);
    WG_MAP_EACH(node, &all.repositories)
        check_repository(node->value, findings);
    wg_map_clear(&all.repositories);
    return 0;
}
