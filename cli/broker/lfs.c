#include "lfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wg/hash.h"
#include "wg/io.h"
#include "wg/path.h"

#define BLOCK (64 * WG_KIB)
#define OID_DIGITS 64

static int check_object(git_request *request) {
    const char *oid = request->asked->oid;
    if (strspn(oid, "0123456789abcdef") != OID_DIGITS || oid[OID_DIGITS] || request->asked->size < 0)
        return wg_fail(&request->error, -EINVAL, "that is not the ID and the size of a git-lfs object");
    return 0;
}

static int open_unnamed(git_request *request, const char *folder, char **path) {
    *path = wg_path_join(folder, ".XXXXXX");
    int fd = wg_make_folders(folder, 0700) ?: wg_sys(mkostemp(*path, O_CLOEXEC));
    return fd < 0 ? wg_fail(&request->error, fd, "cannot write in %s: %s", folder, strerror(-fd)) : fd;
}

int lfs_serve_download(git_request *request) {
    const char *oid = request->asked->oid;
    wg_auto(host_git) git = {0};
    wg_auto(wg_buf) pointer = {0};
    wg_autofree char *path = NULL;
    wg_autoclose int file = check_object(request)
                                ?: host_git_make(request->terms, NULL, request->remote->urls.items[0],
                                                 request->client, &git, &request->error)
                                       ?: open_unnamed(request, git.folder, &path);
    if (file < 0)
        return file;
    wg_buf_printf(&pointer, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %" PRId64 "\n",
                  oid, request->asked->size);
    int r = host_git_run(
        &git, (host_call){.as_user = true, .input = &pointer, .to = file},
        HOST_GIT_ARGV("git", "-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude=", "lfs", "smudge"),
        &request->error);
    if (r < 0)
        return r;
    git_service_log(request, "fetch", request->remote->name, "downloaded", oid);
    off_t offset = 0;
    if (git_service_exchange(request, NULL, NULL) == 0)
        while (sendfile(request->client, file, &offset, WG_MIB) > 0)
            ;
    return 0;
}

static char *uploads_folder(const char *root) {
    wg_autofree char *folder = host_git_run_folder(root);
    return wg_path_join(folder, "uploads");
}

static int receive(int client, int64_t size, int file) {
    wg_autofree char *block = wg_alloc(BLOCK);
    int r = 0;
    for (ssize_t got = 0; r == 0 && size > 0; size -= got) {
        got = recv(client, block, WG_MIN((size_t)size, BLOCK), 0);
        r = got <= 0 ? -ECONNRESET : wg_write_all(file, block, (size_t)got);
    }
    return r;
}

int lfs_serve_upload(git_request *request) {
    const char *oid = request->asked->oid;
    wg_autofree char *folder = uploads_folder(request->terms->root), *draft = NULL,
                     *path = wg_path_join(folder, oid);
    wg_autojson json_object *empty = json_object_new_object();
    wg_autoclose int file = check_object(request) ?: open_unnamed(request, folder, &draft);
    if (file < 0)
        return file;
    wg_digest digest = {0};
    int r = wg_wire_send(request->client, empty)
                ?: receive(request->client, request->asked->size, file)
                       ?: (int)lseek(file, 0, SEEK_SET) ?: wg_hash_file(file, &digest);
    if (r == 0)
        r = wg_streq(digest.hex, oid) ? wg_sys(rename(draft, path)) : -EBADMSG;
    if (r < 0) {
        unlink(draft);
        return wg_fail(&request->error, r, "cannot keep the git-lfs object %s: %s", oid,
                       r == -EBADMSG ? "its content has another ID" : strerror(-r));
    }
    git_service_log(request, "push", request->remote->name, "kept", oid);
    wg_wire_send(request->client, empty);
    return 0;
}

int lfs_take_uploads(const host_git *git, const char *root, wg_error *error) {
    wg_autofree char *uploads = uploads_folder(root), *objects = host_git_path(git, "lfs/objects");
    wg_auto(wg_strv) names = {0};
    wg_autoclose int fd = wg_sys(open(uploads, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int r = fd == -ENOENT ? 0 : fd < 0 ? fd : wg_list_open_folder(fd, wg_collect_name, &names);
    WG_STRV_EACH(oid, &names) {
        wg_autofree char *folder = wg_format("%s/%.2s/%.2s", objects, oid, oid + 2),
                         *path = wg_path_join(folder, oid);
        if (r == 0 && strlen(oid) == OID_DIGITS)
            r = wg_make_folders(folder, 0700) ?: wg_sys(linkat(fd, oid, AT_FDCWD, path, 0));
    }
    return r < 0 ? wg_fail(error, r, "cannot keep the push's git-lfs objects: %s", strerror(-r)) : 0;
}

int lfs_push(const host_git *git, const char *commit, wg_error *error) {
    wg_autofree char *objects = host_git_path(git, "lfs/objects");
    if (access(objects, F_OK) < 0)
        return 0;
    /* Only the files that the remote lacks were handed in, so the older ones may be missing. */
    wg_auto(wg_buf) ref = {0}; /* git-lfs fails in a repository that has none */
    wg_buf_printf(&ref, "%s\n", commit);
    return host_git_write(git, "refs/pushed", &ref, error)
               ?: host_git_run(git, (host_call){.as_user = true},
                               HOST_GIT_ARGV("git", "-c", "lfs.locksverify=false", "-c",
                                             "lfs.allowincompletepush=true", "lfs", "push", HOST_GIT_REMOTE,
                                             commit),
                               error);
}
