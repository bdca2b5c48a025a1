/* Our side of the helper process. It may crash, hang or lie, and none of that may hurt us. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "objects.h"
#include "wg/alternates.h"
#include "wg/gitinstall.h"
#include "wg/path.h"

#define ANSWER_SECONDS 20
#define LINE_LIMIT (2 * PATH_MAX)
#define CHUNK (64 * WG_KIB)

char *objects_find_git(const wg_place *place) {
    wg_auto(wg_strv) prefixes = {0};
    wg_strv_add(&prefixes, "/usr");
    WG_STRV_EACH(prefix, wg_git_prefixes())
        wg_strv_add(&prefixes, prefix);
    WG_STRV_EACH(prefix, &prefixes) {
        wg_autofree char *program = wg_path_join(prefix, "bin/git"),
                         *inside = wg_place_inside(place, program);
        if (!inside && access(program, X_OK) == 0)
            return wg_take(program);
    }
    return NULL;
}

void wg_objects_programs(const wg_place *place, wg_strv *paths) {
    char *git = objects_find_git(place);
    wg_strv_add(paths, SELF);
    if (git)
        wg_strv_consume(paths, git);
}

/* Git sees this gitdir and never the repository's, so it obeys none of its config and runs none of its hooks.
 */
static int make_empty_gitdir(const char *folder) {
    static const char head[] = "ref: refs/heads/none\n";
    static const char config[] = "[core]\nrepositoryformatversion = 1\nbare = true\ncommitgraph = false\n"
                                 "multipackindex = false\n[extensions]\nobjectformat = sha256\n";
    wg_autofree char *refs = wg_path_join(folder, "refs");
    int r = wg_make_folders(refs, 0700);
    wg_autoclose int dir = r < 0 ? r : wg_sys(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir < 0 || faccessat(dir, "HEAD", F_OK, 0) == 0)
        return WG_MIN(dir, 0);
    r = wg_write_file(dir, "config", config, strlen(config), 0600);
    return r < 0 ? r : wg_write_file(dir, "HEAD", head, strlen(head), 0600);
}

int objects_prepare_git(wg_objects *objects, const wg_place *place, const char *scratch, wg_error *error) {
    if (!(objects->git = objects_find_git(place)))
        return wg_fail(error, -ENOTSUP, "only git reads SHA-256 objects, and none is installed");
    objects->scratch = wg_path_join(scratch ? scratch : "/tmp", scratch ? "sha256.git" : "writeguard-XXXXXX");
    objects->owns_scratch = !scratch && mkdtemp(objects->scratch);
    int r = scratch || objects->owns_scratch ? make_empty_gitdir(objects->scratch) : wg_errno();
    return r < 0 ? wg_fail(error, r, "cannot make %s: %s", objects->scratch, strerror(-r)) : 0;
}

/* The helper can reach only the alternates that there were when it started. */
static bool take_in_alternates(wg_objects *objects) {
    wg_auto(wg_strv) folders = {0};
    wg_buf text = {0};
    wg_alternates_list(wg_fd_name_of(objects->folder).text, &folders);
    WG_STRV_EACH(folder, &folders)
        wg_buf_printf(&text, "%s\n", folder);
    bool have_changed = !wg_buf_equal(&text, &objects->alternates);
    wg_buf_clear(&objects->alternates);
    objects->alternates = text;
    return have_changed;
}

static int start(wg_objects *objects) {
    int ends[2];
    take_in_alternates(objects);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return wg_errno();
    wg_autoclose int ours = ends[0], theirs = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, objects->folder, OBJECTS_FD);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const char *argv[] = {HELPER_NAME, objects->git ? objects->scratch : objects->gitdir, objects->git, NULL};
    int r = posix_spawn(&objects->helper, SELF, &actions, NULL, (char *const *)argv, (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if (r == 0)
        objects->socket = wg_take_fd(&ours);
    return -r;
}

void objects_stop_helper(wg_objects *objects) {
    if (objects->socket < 0)
        return;
    /* Once it has been reaped, its number may be another's. */
    if (waitpid(objects->helper, NULL, WNOHANG) == 0 && kill(objects->helper, SIGKILL) == 0)
        while (waitpid(objects->helper, NULL, 0) < 0 && errno == EINTR)
            continue;
    wg_closep(&objects->socket);
    wg_buf_clear(&objects->received);
    wg_map_clear(&objects->ahead);
    objects->taken = 0;
}

static int receive_more(wg_objects *objects, size_t wanted, int64_t deadline) {
    wg_buf *into = &objects->received;
    int64_t left = deadline - wg_now_ms();
    int ready = left > 0 ? poll(&(struct pollfd){objects->socket, POLLIN}, 1, (int)left) : 0;
    if (ready == 0)
        return -ETIMEDOUT;
    ssize_t got = ready < 0 ? -1 : recv(objects->socket, wg_buf_reserve(into, wanted), wanted, 0);
    if (got <= 0)
        return got == 0 ? -EPIPE : errno == EINTR ? 0 : wg_errno();
    wg_buf_resize(into, into->len + (size_t)got);
    return 0;
}

const char *wg_object_type_name(wg_object_type type) {
    static const char *const names[] = {"nothing", "commit", "tree", "blob", "tag"};
    return names[type];
}

/* The line is "ID TYPE SIZE", or else says that there is no such object. */
static bool parse_header(const char *line, wg_object_info *info) {
    const char *rest = wg_git_parse_id(line, &info->id);
    for (info->type = WG_OBJECT_COMMIT; rest && *rest == ' ' && info->type <= WG_OBJECT_TAG; info->type++) {
        const char *size = wg_after(rest + 1, wg_object_type_name(info->type));
        if (size && *size == ' ') {
            info->size = strtoull(size, NULL, 10);
            return true;
        }
    }
    return false;
}

/* Drops what has been taken, which is the start of `received`, if little else is there. */
static void make_room(wg_objects *objects) {
    wg_buf *in = &objects->received;
    size_t left = in->len - objects->taken;
    if (objects->taken == 0 || left > objects->taken)
        return;
    memmove(in->data, in->data + objects->taken, left);
    wg_buf_resize(in, left);
    objects->taken = 0;
    if (left == 0 && in->capacity > 4 * CHUNK)
        wg_buf_clear(in);
}

static int receive(wg_objects *objects, size_t limit, wg_object_info *info, wg_buf *content) {
    const wg_buf *in = &objects->received;
    int64_t deadline = wg_now_ms() + (int64_t)ANSWER_SECONDS * 1000;
    size_t start = objects->taken;
    int r = 0;
    while (r == 0 && !strchr(wg_buf_str(in) + start, '\n'))
        r = in->len - start > LINE_LIMIT ? -EPROTO : receive_more(objects, CHUNK, deadline);
    if (r < 0)
        return r;
    size_t body = objects->taken += strcspn(in->data + start, "\n") + 1;
    if (!parse_header(in->data + start, info))
        r = -ENOENT;
    else if (content && info->size > limit)
        r = -EFBIG;
    else if (content)
        objects->taken += info->size + 1;
    while (r == 0 && in->len < objects->taken)
        r = receive_more(objects, WG_MAX(objects->taken - in->len, CHUNK), deadline);
    if (r == 0 && content)
        wg_buf_add(content, in->data + body, info->size);
    if (r == 0 || r == -ENOENT)
        make_room(objects);
    return r;
}

static int send_all(wg_objects *objects, const char *requests) {
    ssize_t sent = send(objects->socket, requests, strlen(requests), MSG_NOSIGNAL | MSG_DONTWAIT);
    return sent < 0 ? wg_errno() : (size_t)sent < strlen(requests) ? -ENOBUFS : 0;
}

void objects_ask_ahead(wg_objects *objects, const wg_map *ids) {
    wg_auto(wg_buf) requests = {0};
    if (objects->socket < 0 || objects->ahead.count > 0 || ids->count == 0)
        return;
    WG_MAP_EACH(node, ids) {
        wg_buf_printf(&requests, "contents %s\n", node->key);
        wg_map_put(&objects->ahead, node->key, NULL);
    }
    if (send_all(objects, wg_buf_str(&requests)) < 0)
        objects_stop_helper(objects);
}

/* Whether the answer is on its way already. Answers to anything else cannot be told from it, so they go. */
static bool was_asked_ahead(wg_objects *objects, const char *name, bool wants_content) {
    const wg_map_node *next = objects->ahead.head[0];
    if (next && wants_content && wg_streq(next->key, name))
        return wg_map_remove(&objects->ahead, name);
    if (next)
        objects_stop_helper(objects);
    return false;
}

int objects_ask(wg_objects *objects, const char *name, size_t limit, wg_object_info *info, wg_buf *content) {
    *info = (wg_object_info){0};
    if (!*name || strpbrk(name, "\r\n") || strlen(name) >= PATH_MAX)
        return objects_fail(objects, -ENOENT, "'%.80s' names no object", name);
    bool is_asked = was_asked_ahead(objects, name, content != NULL);
    int r = objects->socket < 0 ? start(objects) : 0;
    if (r < 0)
        return objects_fail(objects, -EIO, "the reader of objects does not start: %s", strerror(-r));
    wg_autofree char *request = wg_format("%s %s\n", content ? "contents" : "info", name);
    r = (is_asked ? 0 : send_all(objects, request)) ?: receive(objects, limit, info, content);
    if (r == -ENOENT && take_in_alternates(objects)) {
        objects_stop_helper(objects);
        return objects_ask(objects, name, limit, info, content);
    }
    if (r == 0 || r == -ENOENT)
        return r == 0 ? 0 : objects_fail(objects, r, "object %.80s is missing or corrupt", name);
    objects_stop_helper(objects);
    if (r == -EFBIG)
        return objects_fail(objects, r, "object %s is larger than %zu KiB", name, limit / WG_KIB);
    if (r == -ETIMEDOUT)
        return objects_fail(objects, -EIO, "reading object %.80s took over %d seconds", name, ANSWER_SECONDS);
    return objects_fail(objects, -EIO, "object %.80s crashed the reader, or needs over 2 GiB of memory",
                        name);
}
