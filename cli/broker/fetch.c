#include "fetch.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "packs.h"
#include "wg/io.h"
#include "wg/map.h"
#include "wg/path.h"
#include "wg/repository.h"
#include "wg/text.h"

/* As a pattern, a HEAD that the remote lacks is no error. */
#define REMOTE_HEAD "refs/writeguard/HEAD"
#define HEAD_REFSPEC "+HEAD*:refs/writeguard/HEAD*"
#define PACKS "objects/pack"
#define NOTES_AT_ONCE 1000
#define PLAIN_NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"

static void add_ref(void *refs, const char *name, const char *id, bool packed) {
    (void)packed;
    if (wg_after(name, "refs/remotes/") || wg_after(name, "refs/tags/"))
        wg_map_put(refs, name, wg_strdup(id));
}

/* A ref that cannot be read only makes the download larger. *head gets the ref that the workspace takes
 * for the remote's default branch. */
static void list_workspace_refs(const git_request *request, wg_map *refs, char **head) {
    wg_autoptr(wg_disk) disk = NULL;
    wg_auto(wg_repository) names = {0};
    wg_autofree char *folder = NULL, *name = wg_format("refs/remotes/%s/HEAD", request->remote->name);
    if (wg_disk_open(request->terms->root, &disk, NULL) < 0 ||
        wg_repository_discover(&disk->tree, &names, &folder, NULL) < 0)
        return;
    wg_git_each_ref(&names, add_ref, refs);
    wg_git_lookup_ref(&names, name, head);
}

void fetch_list_tracked(const git_request *request, wg_map *branches) {
    wg_auto(wg_map) refs = {.free_value = free};
    wg_autofree char *head = NULL, *prefix = wg_format("refs/remotes/%s/", request->remote->name);
    list_workspace_refs(request, &refs, &head);
    WG_MAP_EACH(node, &refs) {
        const char *branch = wg_after(node->key, prefix);
        wg_autofree char *name = wg_format("refs/heads/%s", branch ?: "");
        if (branch && !wg_streq(branch, "HEAD"))
            wg_map_put(branches, name, wg_strdup(node->value));
    }
}

/* The mirror begins with the workspace's idea of the remote, so git writes only the refs that differ. The
 * fetch puts each of them right, or prunes it. */
static int seed(git_request *request, const host_git *mirror, const wg_map *refs) {
    wg_autofree char *branches = wg_format("refs/remotes/%s/", request->remote->name);
    wg_auto(wg_buf) packed = {0};
    WG_MAP_EACH(node, refs) {
        const char *branch = wg_after(node->key, branches);
        if ((branch || wg_after(node->key, "refs/tags/")) && !node->key[strspn(node->key, PLAIN_NAME)] &&
            !wg_text_matches(node->key, "*/HEAD */.* *..* *. *.lock *.lock/* *//* */"))
            wg_buf_printf(&packed, "%s %s%s\n", (const char *)node->value, branch ? "refs/heads/" : "",
                          branch ?: node->key);
    }
    return host_git_write(mirror, "packed-refs", &packed, &request->error);
}

static bool has_whole_history(const broker_terms *terms) {
    wg_autofree char *shallow = wg_path_join(terms->common, "shallow");
    return !terms->is_partial && access(shallow, F_OK) < 0;
}

/* A shallow clone that is not deepening needs nothing from behind where it ends. */
static bool stays_shallow(const git_request *request) {
    return !request->terms->is_partial && !has_whole_history(request->terms) &&
           wg_streq(request->asked->op, "fetch-packs");
}

/* What the workspace has need not be downloaded, unless it wants some of what it lacks behind that. */
static int borrow(git_request *request, host_git *mirror, const wg_map *refs, bool is_shallow) {
    wg_autofree char *borrowing = host_git_path(mirror, "tips");
    bool is_first = access(borrowing, F_OK) < 0;
    if (is_first && !is_shallow && !has_whole_history(request->terms))
        return 0;
    wg_auto(wg_buf) tips = {0};
    WG_MAP_EACH(node, refs)
        wg_buf_printf(&tips, "%s\n", (const char *)node->value);
    int r;
    if ((is_first && (r = seed(request, mirror, refs)) < 0) ||
        (is_shallow && (r = host_git_copy_shallow(mirror, request->terms, &request->error)) < 0))
        return r;
    return host_git_write(mirror, "tips", &tips, &request->error)
               ?: host_git_borrow(mirror, request->terms, &request->error);
}

static int send_notes(git_request *request, json_object **notes) {
    wg_autojson json_object *sent = wg_take(*notes);
    return sent ? session_call_daemon(request->session, sent, NULL, &request->error) : 0;
}

/* A fetch tells only which commit the remote's HEAD is at. Where several branches are there, the remote is
 * asked, unless the workspace's `known` one is among them or it has answered in this run. Returns what HEAD
 * is to hold. `words` has each ref's ID and name. */
static char *name_head(git_request *request, const host_git *mirror, const wg_strv *words, const char *id,
                       const char *known) {
    wg_autofree char *answer = host_git_path(mirror, "remote-head"),
                     *branches = wg_format("refs/remotes/%s/", request->remote->name);
    const char *branch = wg_after(known ?: "", branches);
    wg_autofree char *usual = wg_format("refs/heads/%s", branch ?: "");
    wg_auto(wg_strv) there = {0}, said = {0};
    wg_auto(wg_buf) text = {0};
    for (size_t i = 0; i + 1 < words->count; i += 2)
        if (wg_streq(words->items[i], id) && wg_after(words->items[i + 1], "refs/heads/"))
            wg_strv_add(&there, words->items[i + 1]);
    if (there.count == 1 || wg_strv_contains(&there, usual))
        return wg_format("ref: %s", there.count == 1 ? there.items[0] : usual);
    if (there.count > 1 && wg_read_file(AT_FDCWD, answer, WG_MIB, &text) < 0 &&
        host_git_run(mirror, (host_call){.as_user = true, .output = &text},
                     HOST_GIT_ARGV("git", "ls-remote", "--symref", HOST_GIT_REMOTE, "HEAD"), NULL) == 0)
        host_git_write(mirror, "remote-head", &text, NULL);
    wg_strv_split(&said, wg_buf_str(&text), " \t\n");
    return said.count > 1 && wg_strv_contains(&there, said.items[1]) ? wg_format("ref: %s", said.items[1])
                                                                     : wg_strdup(id);
}

/* The sandbox's git writes the refs. The guard is told first which values are the remote's own. */
static int take_refs(git_request *request, const host_git *mirror, const wg_map *had,
                     const char *known_head) {
    wg_auto(wg_buf) text = {0}, head = {0};
    wg_auto(wg_strv) words = {0};
    wg_autojson json_object *notes = NULL;
    int r = host_git_run(mirror, (host_call){.output = &text},
                         HOST_GIT_ARGV("git", "for-each-ref", "--format=%(objectname) %(refname)"),
                         &request->error);
    wg_strv_split(&words, wg_buf_str(&text), " \n");
    for (size_t i = 0, count = 0; r == 0 && i + 1 < words.count; i += 2) {
        const char *id = words.items[i], *name = words.items[i + 1], *branch = wg_after(name, "refs/heads/");
        wg_autofree char *local =
            branch ? wg_format("refs/remotes/%s/%s", request->remote->name, branch) : wg_strdup(name);
        if (wg_streq(name, REMOTE_HEAD)) {
            wg_autofree char *value = name_head(request, mirror, &words, id, known_head);
            wg_buf_printf(&head, "%s\n", value);
        } else if (!wg_streq(wg_map_get(had, local) ?: "", id)) {
            notes = notes ?: wg_request_new("fetched");
            json_object *ref =
                wg_json_push_object(wg_json_get(notes, "refs") ?: wg_json_add_array(notes, "refs"));
            wg_json_set_str(ref, "name", local);
            wg_json_set_str(ref, "id", id);
            r = ++count % NOTES_AT_ONCE == 0 ? send_notes(request, &notes) : 0;
        }
    }
    if (r == 0 && head.len > 0)
        r = host_git_write(mirror, "HEAD", &head, &request->error);
    return r ?: send_notes(request, &notes);
}

static void list_packs(const host_git *mirror, wg_strv *names) {
    wg_autofree char *folder = host_git_path(mirror, PACKS);
    wg_autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir >= 0)
        wg_list_open_folder(dir, wg_collect_name, names);
}

/* `old_packs` gets the names of those that the mirror had before. */
static int update(git_request *request, host_git *mirror, wg_strv *old_packs) {
    bool is_shallow = stays_shallow(request);
    wg_autofree char *name =
        wg_format("%s-%td", is_shallow ? "shallow" : "mirror", request->remote - request->terms->remotes);
    wg_auto(wg_map) had = {.free_value = free};
    wg_autofree char *known_head = NULL;
    list_workspace_refs(request, &had, &known_head);
    int r = host_git_make(request->terms, name, request->remote->urls.items[0], request->client, mirror,
                          &request->error)
                ?: borrow(request, mirror, &had, is_shallow);
    list_packs(mirror, old_packs);
    if (r == 0)
        r = host_git_run(mirror, (host_call){.as_user = true},
                         HOST_GIT_ARGV("git", "fetch", "--quiet", "--prune", "--no-tags", "--update-shallow",
                                       "--no-recurse-submodules", "--no-write-fetch-head", HOST_GIT_REMOTE,
                                       "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*",
                                       HEAD_REFSPEC),
                         &request->error);
    if (r < 0) /* a lock of a git that was killed, or objects that the workspace has dropped since */
        wg_remove_tree(mirror->folder);
    return r ?: take_refs(request, mirror, &had, known_head);
}

int fetch_serve(git_request *request) {
    static pthread_mutex_t updating = PTHREAD_MUTEX_INITIALIZER;
    wg_auto(host_git) mirror = {0};
    wg_auto(wg_strv) old_packs = {0};
    wg_autojson json_object *reply = json_object_new_object();
    json_object *files = wg_json_add_array(reply, "files");
    pthread_mutex_lock(&updating);
    int r = update(request, &mirror, &old_packs);
    wg_autofree char *packs = host_git_path(&mirror, PACKS);
    /* The packs hold every branch, so they are only for a repository that wants them all. */
    if (r == 0 && wg_streq(request->asked->op, "fetch-packs") && request->remote->fetches_all &&
        has_whole_history(request->terms))
        packs_list_new(packs, &old_packs, files);
    pthread_mutex_unlock(&updating);
    if (r < 0)
        return r;
    wg_autofree char *url = host_git_without_logins(request->remote->urls.items[0]);
    git_service_log(request, "fetch", request->remote->name, "fetched", url);
    /* From here on the two gits talk, and tell each other what goes wrong. */
    if (git_service_exchange(request, reply, NULL) == 0 && packs_send(packs, files, request->client) == 0)
        host_git_run(&mirror, (host_call){.from = request->client, .to = request->client},
                     HOST_GIT_ARGV("git", "upload-pack", "--strict", "."), NULL);
    return 0;
}
