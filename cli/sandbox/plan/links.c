/* What the workspace's own symlinks, virtual environments, hooks and borrowed objects name outside it.
 *
 * Whoever wrote such a file chooses what the sandbox may read. So it counts only if the host wrote it: not if
 * it came with a clone, and not if it is the agent's, however that reached the host. That is decided at the
 * first start after the file appears, since a running agent can remove the evidence. */
#include <fcntl.h>
#include <unistd.h>

#include "broker/policy_locks.h"
#include "reach.h"
#include "steps.h"
#include "wg/alternates.h"
#include "wg/gitindex.h"
#include "wg/hash.h"
#include "wg/path.h"
#include "wg/repository.h"
#include "wg/stores.h"
#include "wg/text.h"

#define MAX_DEPTH 4
#define MAX_ENTRIES 5000
#define FILE_LIMIT WG_MIB

typedef struct link_search {
    run_plan *plan;
    wg_disk *disk;
    const char *common, *gitdir; /* tree paths */
    wg_strv on_path;
    wg_strv queue; /* of folders; the nearest come first */
    size_t entries;
    const char *folder;
    wg_client *client;
    json_object *approved;
    wg_map tracked;
    bool has_index;
    bool unknown;         /* the index or the store could not be read */
    struct stat last_run; /* of WG_HOME_IN_USE; all zero if there was none */
} link_search;

static void link_search_clear(link_search *search) {
    wg_strv_clear(&search->on_path);
    wg_strv_clear(&search->queue);
    wg_map_clear(&search->tracked);
    json_object_put(search->approved);
    if (search->client)
        wg_client_free(search->client);
}

static json_object *ask(link_search *search, json_object *request) {
    json_object *reply = NULL;
    wg_error error;
    search->client = search->client ?: wg_client_new(search->plan->root);
    search->unknown |= wg_client_call(search->client, request, &reply, &error) < 0;
    json_object_put(request);
    return reply;
}

/* An approval is known by its content, which survives a rename. What passed under a grant is in the log. */
static bool is_agents(link_search *search, const char *path, const wg_buf *content) {
    wg_autofree char *store = wg_store_path(search->plan->root), *journal = wg_path_join(store, "journal");
    if (wg_policy_match(search->plan->policy, path).allowed)
        return true;
    if (access(journal, F_OK) < 0 && errno == ENOENT)
        return false;
    search->approved = search->approved ?: ask(search, wg_request_new("status"));
    wg_digest digest = wg_hash_bytes(wg_buf_str(content), content->len);
    WG_JSON_EACH(one, wg_json_get(search->approved, "approved"))
        if (wg_streq(wg_json_str(one, "sha256"), digest.hex))
            return true;
    json_object *request = wg_request_new("log");
    wg_json_push_str(wg_json_add_array(request, "paths"), path);
    json_object *kinds = wg_json_add_array(request, "kinds");
    wg_json_push_str(kinds, "create");
    wg_json_push_str(kinds, "change");
    wg_json_push_str(kinds, "rename");
    wg_autojson json_object *log = ask(search, request);
    return wg_json_length(wg_json_get(log, "records")) > 0 || wg_json_bool(log, "more");
}

static int note_tracked(void *tracked, const wg_index_entry *entry) {
    wg_autofree char *path = wg_strndup(entry->path, entry->length);
    if (S_ISLNK(entry->mode) || wg_text_matches(path, "*pyvenv.cfg *.pth"))
        wg_map_put(tracked, path, NULL);
    return 0;
}

static bool is_tracked(link_search *search, const char *path) {
    wg_tree *tree = &search->disk->tree;
    wg_autofree char *index = wg_path_join(search->gitdir, "index");
    if (!search->has_index && wg_tree_type(tree, index) != 0) {
        wg_error error;
        int size = wg_git_id_size(tree, search->gitdir, &error);
        search->unknown |= size < 0 || wg_index_each(tree, search->gitdir, (size_t)size, note_tracked,
                                                     &search->tracked, &error) < 0;
    }
    search->has_index = true;
    return wg_map_has(&search->tracked, path);
}

/* An agent that ran beside the file could untrack it, move its folder up, or remove the clone around it. */
static bool was_exposed_to_agent(const link_search *search, const char *path) {
    const struct timespec *end = &search->last_run.st_mtim;
    struct stat st;
    if (wg_path_within(path, search->common)) /* nothing gets in there unasked */
        return false;
    if (search->last_run.st_size > 0 || search->disk->tree.stat(&search->disk->tree, path, &st) < 0)
        return true;
    return st.st_ctim.tv_sec != end->tv_sec ? st.st_ctim.tv_sec < end->tv_sec
                                            : st.st_ctim.tv_nsec < end->tv_nsec;
}

/* People make environments while an agent runs, and an interpreter gives nothing away. */
static bool is_python(const char *target) {
    wg_autofree char *real = mounts_real_path(target);
    return wg_text_matches(wg_path_name(real), "python python2 python3 python2.* python3.* pypy pypy3*") &&
           reach_is_program(real);
}

/* A yes is kept for the target, also while that is missing or shows anyway: a later start could not tell. */
static bool may_follow(link_search *search, const char *path, const wg_buf *content, const char *target) {
    run_plan *plan = search->plan;
    if (mounts_shows(&plan->mounts, target, MOUNT_GUARDED))
        return false;
    bool settled = reach_is_settled(plan, target), hosts_own = wg_json_bool(plan->followed, target);
    if (!hosts_own && (is_python(target) ? !settled : !was_exposed_to_agent(search, path)))
        hosts_own = !is_tracked(search, path) && !is_agents(search, path, content) && !search->unknown;
    if (hosts_own)
        wg_json_set_bool(plan->followed, target, true);
    else if (!settled)
        plan_leave_out(plan,
                       "%s names %s, which is left out as git or an agent may have put it there; add it with "
                       "--ro, or if it is your own, make it anew between runs",
                       path, target);
    return hosts_own && !settled;
}

/* Hidden folders are where programs keep their private data, and another account's home is not ours to give.
 */
static bool is_private_place(const run_plan *plan, const char *target) {
    wg_autofree char *real = mounts_real_path(target);
    const char *rest = wg_path_within(real, plan->mounts.home);
    return rest ? *rest == '.'
                : wg_text_matches(real, "/var /var/lib* /var/log* /var/spool* /root* /home*") &&
                      !wg_text_matches(real, "/var/tmp/*");
}

static void follow_data(link_search *search, const char *path, const char *target) {
    run_plan *plan = search->plan;
    if (policy_locks_bind(plan->policy, plan->root, &plan->options->policy_flags, LOCK_FOLDERS))
        plan_leave_out(plan, "%s names %s, which is left out as the policy locks `ro`", path, target);
    else if (is_private_place(plan, target) || wg_policy_secrecy(plan->policy, path) != WG_SECRET_NO)
        plan_leave_out(plan, "%s names %s, which is left out as it may hold credentials", path, target);
    else
        reach_data(plan, target, path);
}

static bool read_file(const link_search *search, const char *path, wg_buf *content) {
    return search->disk->tree.read(&search->disk->tree, path, FILE_LIMIT, content) == 0;
}

static char *absolute_from(const link_search *search, const char *folder, const char *target) {
    wg_autofree char *outside = wg_place_outside(&search->disk->place, folder),
                     *joined = wg_path_join(*target == '/' ? "" : outside, target);
    return wg_path_normalize(joined);
}

static void follow_link(link_search *search, const char *path) {
    wg_auto(wg_buf) text = {0};
    wg_autofree char *folder = wg_path_parent(path), *own = wg_place_outside(&search->disk->place, path);
    /* A repository's own .envrc can put a folder on PATH, so being there earns nothing. */
    if (!read_file(search, path, &text) || wg_strv_contains(&search->on_path, own))
        return;
    wg_autofree char *target = absolute_from(search, folder, wg_buf_str(&text));
    if (!may_follow(search, path, &text, target))
        return;
    if (reach_is_program(target))
        reach_program(search->plan, target, path);
    else
        follow_data(search, path, target);
}

typedef void (*follow_fn)(link_search *search, const char *path, const wg_buf *content, const char *line);

static void follow_lines(link_search *search, const char *path, follow_fn follow) {
    wg_auto(wg_buf) content = {0};
    wg_auto(wg_strv) lines = {0};
    struct stat st;
    if (search->disk->tree.stat(&search->disk->tree, path, &st) == 0 && S_ISREG(st.st_mode) &&
        read_file(search, path, &content))
        wg_strv_split(&lines, wg_buf_str(&content), "\r\n");
    WG_STRV_EACH(line, &lines)
        follow(search, path, &content, line);
}

static void follow_hook_line(link_search *search, const char *path, const wg_buf *content, const char *line) {
    wg_auto(wg_strv) named = {0};
    reach_paths_in(wg_after(line, "#!") ?: line[strspn(line, " \t")] == '#' ? "" : line, &named);
    WG_STRV_EACH(target, &named)
        if (reach_is_program(target) && may_follow(search, path, content, target))
            reach_program(search->plan, target, path);
}

static void follow_python_home(link_search *search, const char *path, const wg_buf *content,
                               const char *line) {
    const char *folder = wg_after(line, "home = ");
    wg_autofree char *python = folder && *folder == '/' ? wg_path_join(folder, "python3") : NULL;
    if (python && may_follow(search, path, content, python))
        reach_program(search->plan, python, path);
}

/* A package that was installed with `pip install -e`. */
static void follow_python_path(link_search *search, const char *path, const wg_buf *content,
                               const char *line) {
    if (*line == '/' && may_follow(search, path, content, line))
        follow_data(search, path, line);
}

static bool follow_alternate(void *data, const char *named, int depth) {
    link_search *search = data;
    run_plan *plan = search->plan;
    wg_autofree char *list = wg_path_join(search->common, "objects/info/alternates"), *real = NULL,
                     *folder = wg_path_normalize(named), *pack = wg_path_join(folder, "pack");
    wg_auto(wg_buf) content = {0};
    if (depth > 1 ? reach_is_settled(plan, folder)
                  : wg_tree_type(&search->disk->tree, list) != S_IFREG ||
                        !read_file(search, list, &content) || !may_follow(search, list, &content, folder))
        return false;
    if (access(pack, F_OK) == 0 && mounts_resolve(&plan->mounts, folder, &real) >= 0 &&
        !reach_is_off_limits(plan, real) &&
        mounts_offer(&plan->mounts, folder, "git borrows objects from it", NULL) >= 0)
        return true;
    plan_leave_out(plan, "git borrows objects from %s, which cannot be shown; add it with --ro", folder);
    return false;
}

/* Takes in the links of one folder, and the lines of the files that match `files`. */
static void follow_in(link_search *search, const char *folder, const char *files, follow_fn follow) {
    wg_auto(wg_strv) names = {0};
    if (search->disk->tree.list(&search->disk->tree, folder, wg_collect_name, &names) < 0)
        return;
    WG_STRV_EACH(name, &names) {
        wg_autofree char *path = wg_path_join(folder, name);
        if (!wg_text_matches(name, files) || wg_ends_with(name, ".sample"))
            continue;
        if (wg_tree_type(&search->disk->tree, path) == S_IFLNK)
            follow_link(search, path);
        else if (follow)
            follow_lines(search, path, follow);
    }
}

static void follow_environment(link_search *search, const char *folder) {
    wg_autofree char *bin = wg_path_join(folder, "bin"), *lib = wg_path_join(folder, "lib");
    wg_auto(wg_strv) versions = {0};
    follow_in(search, bin, "python* pypy*", NULL);
    follow_in(search, folder, "pyvenv.cfg", follow_python_home);
    if (search->disk->tree.list(&search->disk->tree, lib, wg_collect_name, &versions) < 0)
        return;
    WG_STRV_EACH(version, &versions) {
        wg_autofree char *packages = wg_format("%s/%s/site-packages", lib, version);
        follow_in(search, packages, "*.pth", follow_python_path);
    }
}

static bool holds(const link_search *search, const char *folder, const char *name) {
    wg_autofree char *path = wg_path_join(folder, name);
    return wg_tree_type(&search->disk->tree, path) != 0;
}

static int visit(void *data, const char *name, mode_t type) {
    link_search *search = data;
    search->entries++;
    if (type != S_IFLNK && type != S_IFDIR)
        return 0;
    wg_autofree char *path = wg_path_join(search->folder, name);
    /* `npm link` makes its links at the top of node_modules. */
    bool in_packages = wg_path_has_part(search->folder, "node_modules") && *name != '@';
    size_t depth = 1;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    if (type == S_IFLNK)
        follow_link(search, path);
    else if (!in_packages && depth < MAX_DEPTH && !wg_streq(name, ".git"))
        wg_strv_add(&search->queue, path);
    return 0;
}

static void search_worktree(link_search *search) {
    wg_strv_add(&search->queue, "");
    for (size_t i = 0;
         i < search->queue.count && (search->entries < MAX_ENTRIES || !strchr(search->queue.items[i], '/'));
         i++) {
        search->folder = search->queue.items[i];
        if (i > 0 && holds(search, search->folder, ".git")) /* another index says what came with that clone */
            continue;
        if (i > 0 && holds(search, search->folder, "pyvenv.cfg"))
            follow_environment(search, search->folder);
        else if (search->disk->tree.list(&search->disk->tree, search->folder, visit, search) < 0)
            continue; /* then less is shown, never more */
    }
}

/* Where the gitdir of this worktree is, as a tree path. */
static char *own_gitdir(const link_search *search) {
    wg_auto(wg_buf) pointer = {0};
    const char *target =
        read_file(search, ".git", &pointer) ? wg_after(wg_buf_str(&pointer), "gitdir: ") : NULL;
    wg_autofree char *line = target ? wg_strndup(target, strcspn(target, "\r\n")) : NULL;
    wg_autofree char *absolute = line ? absolute_from(search, "", line) : NULL,
                     *real = absolute ? mounts_real_path(absolute) : NULL;
    return (real ? wg_place_inside(&search->disk->place, real) : NULL) ?: wg_strdup(search->common);
}

int plan_links(run_plan *plan, wg_error *error) {
    wg_autoptr(wg_disk) disk = NULL;
    int r = wg_disk_open(plan->root, &disk, error);
    if (r < 0)
        return r;
    wg_autofree char *record = wg_format("%s/" PLAN_RECORDS "/" WG_HOME_FOLLOWED, plan->home_store);
    wg_auto(wg_buf) text = {0};
    r = wg_read_file(AT_FDCWD, record, 64 * WG_MIB, &text);
    plan->followed = r == -ENOENT ? json_object_new_object() : wg_json_parse(wg_buf_str(&text), text.len);
    if (!json_object_is_type(plan->followed, json_type_object))
        return wg_fail(error, -EBADMSG, "cannot read %s; remove it to start afresh", record);

    const char *common = disk->place.external_gitdir ? WG_EXTERNAL_GITDIR : ".git";
    wg_autofree char *gitdir = NULL;
    wg_auto(link_search) search = {plan, disk, common};
    search.gitdir = gitdir = own_gitdir(&search);
    wg_autofree char *in_use = wg_format("%s/" PLAN_RECORDS "/" WG_HOME_IN_USE, plan->home_store);
    search.unknown = stat(in_use, &search.last_run) < 0 && errno != ENOENT;
    wg_autofree char *hooks = wg_path_join(common, "hooks"),
                     *objects = absolute_from(&search, common, "objects");
    wg_strv_split(&search.on_path, getenv("PATH") ?: "", ":");
    wg_alternates_each(objects, follow_alternate, &search);
    follow_in(&search, hooks, "*", follow_hook_line);
    search_worktree(&search);
    return 0;
}
