/* Taking backups. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "run.h"
#include "wg/gitpath.h"
#include "wg/path.h"
#include "wg/text.h"

#define LEAST_COPY_BYTES ((int64_t)(4 * WG_KIB)) /* copying an empty file takes as long */
#define EDITOR_LOCKS ".#* .~lock.*#"             /* of Emacs and LibreOffice */

/* What a run knows of an inode: the number of its backup, and one of these. */
enum {
    INODE_UNKNOWN,
    INODE_COPIED,
    INODE_LINKED,
    INODE_DEFERRED, /* it was only renamed so far, and serves as its own backup */
    INODE_LOST,
};
#define INODE_BITS 3
#define BACKUP_LIMIT (1 << (31 - INODE_BITS))

typedef struct inode {
    uint32_t kept;
    int64_t backup;
} inode;

bool wg_backup_is_temporary(const wg_recorder *recorder, const char *path) {
    return wg_text_matches(wg_path_name(path), EDITOR_LOCKS) ||
           wg_git_path_of(&recorder->host->tree, path).role == WG_GIT_TEMPORARY;
}

wg_touched_key wg_recorder_key(const wg_recorder *recorder, const char *path) {
    return wg_touched_key_of(&recorder->salt, path, strlen(path));
}

static wg_touched_key inode_key(const wg_run *run, const wg_file *file) {
    const int64_t identity[] = {(int64_t)file->device, file->state.inode, file->state.born};
    return wg_touched_key_of(&run->recorder->salt, identity, sizeof identity);
}

static int copy_entry(const wg_backup_request *request, mode_t mode, int folder, const char *backup) {
    if (S_ISFIFO(mode))
        return wg_sys(mkfifoat(folder, backup, 0600));
    wg_autoclose int entry = openat(request->dir, request->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0)
        return wg_errno();
    if (S_ISLNK(mode)) {
        wg_auto(wg_buf) target = {0};
        int r = wg_read_content(entry, PATH_MAX, &target);
        return r < 0 ? r : wg_sys(symlinkat(wg_buf_str(&target), folder, backup));
    }
    wg_autoclose int from = wg_reopen_admitted(entry, O_RDONLY);
    if (from < 0)
        return from;
    wg_autoclose int to = openat(folder, backup, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = to < 0 ? wg_errno() : wg_copy_file(from, to);
    if (r < 0 && to >= 0)
        unlinkat(folder, backup, 0);
    return r;
}

/* Returns INODE_COPIED, INODE_LINKED or a negative errno. */
static int store(const wg_backup_request *request, const wg_file *file, int64_t backup) {
    wg_run *run = request->run;
    wg_budget *budget = &run->recorder->budget;
    mode_t mode = (mode_t)file->state.mode;
    int64_t cost = wg_budget_cost(file);
    int folder = wg_run_folder(run);
    if (folder < 0 || S_ISDIR(mode)) /* a folder is only its record */
        return folder < 0 ? folder : INODE_COPIED;
    if (backup >= BACKUP_LIMIT ||
        (!wg_budget_charge(budget, run->name.text, cost, false) &&
         (request->change_kind == WG_CHANGE_RENAME || !wg_evict_for(run, folder, request->path, file))))
        return -EFBIG;

    wg_backup_name name = wg_backup_name_of(backup);
    if (S_ISREG(mode) && request->change_kind == WG_CHANGE_REMOVAL && file->links == 1 &&
        linkat(request->dir, request->name, folder, name.text, 0) == 0)
        return INODE_LINKED;
    int r = copy_entry(request, mode, folder, name.text);
    if (r < 0)
        wg_budget_charge(budget, run->name.text, -cost, true);
    return r < 0 ? r : INODE_COPIED;
}

/* A removal failed after the store had linked the file, and now the file is to change. */
static int unshare_backup(const wg_backup_request *request, int64_t backup) {
    int folder = wg_run_folder(request->run);
    wg_backup_name name = wg_backup_name_of(backup);
    wg_autofree char *draft = wg_format("%s.new", name.text);
    int r = copy_entry(request, S_IFREG, folder, draft);
    if (r == 0)
        r = wg_sys(renameat(folder, draft, folder, name.text));
    if (r < 0)
        unlinkat(folder, name.text, 0);
    return r < 0 ? r : INODE_COPIED;
}

static int first_backup(wg_backup_request *request, const wg_file *file, int64_t backup) {
    if (request->change_kind != WG_CHANGE_RENAME)
        return store(request, file, backup);
    int64_t bytes = WG_MAX((int64_t)file->bytes, LEAST_COPY_BYTES);
    int r = bytes <= *request->allowance ? store(request, file, backup) : -EFBIG;
    *request->allowance -= r < 0 ? 0 : bytes;
    return r < 0 ? INODE_DEFERRED : r;
}

/* Whether the result calls the change off. A full budget or a lack of rights would do so for ever. */
static bool fails(const wg_backup_request *request, int r) {
    return request->may_fail && r < 0 && r != -EFBIG && r != -EACCES && r != -EPERM;
}

/* Brings what is kept of a regular file up to what is about to happen to it. An inode that the run does not
 * know is only kept if `wanted`. */
static int keep_inode(wg_backup_request *request, const wg_file *file, bool wanted, inode *known) {
    int r = (int)known->kept;
    if (known->kept == INODE_UNKNOWN && wanted) {
        known->backup = ++request->run->backups;
        r = first_backup(request, file, known->backup);
    } else if (known->kept == INODE_DEFERRED && request->change_kind != WG_CHANGE_RENAME) {
        r = store(request, file, known->backup);
        request->run->not_kept += r < 0 && !wanted;
    } else if (known->kept == INODE_LINKED && request->change_kind != WG_CHANGE_REMOVAL) {
        r = unshare_backup(request, known->backup);
    } else if (known->kept == INODE_LOST) {
        r = -EFBIG;
    }
    known->kept = r < 0 ? INODE_LOST : (uint32_t)r;
    request->linked = known->kept == INODE_LINKED;
    return r;
}

static int keep_regular(wg_backup_request *request, wg_file *file, bool is_first) {
    wg_run *run = request->run;
    wg_touched_key key = inode_key(run, file);
    bool shared = request->change_kind == WG_CHANGE_IN_PLACE && file->links > 1;
    bool wanted = is_first || (shared && file->state.born < run->start);
    if (!wanted && !wg_touched_get(&run->inodes, key))
        return 0;

    uint32_t bits = wg_touched_claim(&run->inodes, key);
    inode known = {.kept = bits & ((1 << INODE_BITS) - 1), .backup = bits >> INODE_BITS};
    shared = shared && known.kept != INODE_LINKED;
    int r = keep_inode(request, file, wanted, &known);
    if (fails(request, r)) {
        wg_touched_release(&run->inodes, key, bits);
        return r;
    }
    file->state.backup = known.backup;
    /* These go out before the inode is released, so that the first state of a backup is its true one. */
    if (r >= 0 && is_first)
        wg_run_record(run,
                      &(wg_record){r == INODE_DEFERRED ? WG_RECORD_MOVED : WG_RECORD_KEPT, request->path,
                                   .state = file->state},
                      true);
    if (r >= 0 && shared)
        wg_run_record(run, &(wg_record){WG_RECORD_SHARED, .state = file->state}, true);
    /* The disk may give the number of a removed file to the next one. */
    bool ends = request->change_kind == WG_CHANGE_REMOVAL && file->links == 1 && !request->linked;
    wg_touched_release(&run->inodes, key,
                       ends ? 0 : (uint32_t)(known.backup % BACKUP_LIMIT) << INODE_BITS | known.kept);
    return r;
}

static int keep_other(wg_backup_request *request, wg_file *file) {
    file->state.backup = S_ISDIR(file->state.mode) ? 0 : ++request->run->backups;
    int r = store(request, file, file->state.backup);
    if (r >= 0)
        wg_run_record(request->run, &(wg_record){WG_RECORD_KEPT, request->path, .state = file->state}, true);
    return r;
}

int64_t wg_backup_copy(const wg_backup_request *request) {
    wg_file file;
    int64_t backup = ++request->run->backups;
    return wg_file_stat(request->dir, request->name, &file) < 0 || store(request, &file, backup) < 0 ? 0
                                                                                                     : backup;
}

static bool lies_in_opaque(wg_run *run, const char *path) {
    for (const char *slash = path; run->has_opaque && (slash = strchr(slash, '/')); slash++)
        if (wg_touched_get(&run->paths,
                           wg_touched_key_of(&run->recorder->salt, path, (size_t)(slash - path))) &
            WG_PATH_OPAQUE)
            return true;
    return false;
}

static uint32_t first_sight(const wg_run *run, const char *path, bool even_in_caches) {
    if (wg_backup_is_temporary(run->recorder, path))
        return WG_PATH_SEEN | WG_PATH_TEMPORARY;
    const wg_recorder *recorder = run->recorder;
    bool wanted =
        recorder->budget.limit > 0 && (even_in_caches || wg_policy_wants_undo(recorder->policy, path));
    bool counts = (wanted || wg_policy_wants_undo(recorder->policy, path)) &&
                  !wg_git_is_internal(wg_git_path_of(&recorder->host->tree, path).role);
    return WG_PATH_SEEN | (wanted ? WG_PATH_LISTED : 0) | (counts ? 0 : WG_PATH_UNCOUNTED);
}

static void count_if_in_cache(wg_run *run, const char *path, uint32_t bits) {
    if (!(bits & (WG_PATH_LISTED | WG_PATH_TEMPORARY)) && run->recorder->budget.limit > 0)
        wg_run_count_in_cache(run, path);
}

static uint32_t touch_again(wg_run *run, const char *path, uint32_t bits) {
    if ((bits & WG_PATH_UNDONE) || (run->has_endings && (bits & WG_PATH_LISTED)))
        wg_run_record(run, &(wg_record){WG_RECORD_AGAIN, path}, true);
    return bits & ~(uint32_t)WG_PATH_UNDONE;
}

/* A new loose ref stands in front of its line in packed-refs, which the host's next `git gc` overwrites. */
static void record_packed_ref(wg_run *run, const char *path) {
    wg_tree *tree = &run->recorder->host->tree;
    wg_git_path git = wg_git_path_of(tree, path);
    if (git.role != WG_GIT_REF)
        return;
    wg_autofree char *packed = wg_format("%.*s/packed-refs", (int)git.gitdir, path);
    wg_autofree char *id = NULL;
    if (wg_git_find_packed(run->recorder->host, packed, git.inner, &id) < 0)
        return;
    wg_autofree char *text = wg_format("%s%s", path, id);
    wg_run_record(run, &(wg_record){WG_RECORD_PACKED, text, .numbers = {(int64_t)strlen(path)}}, true);
}

uint32_t wg_backup_nothing(wg_run *run, const char *path, uint32_t bits, bool even_in_caches) {
    if (bits & WG_PATH_SEEN)
        return touch_again(run, path, bits) & ~(uint32_t)(WG_PATH_GONE | WG_PATH_CHECKED);
    bits |= WG_PATH_NEW | first_sight(run, path, even_in_caches);
    if (bits & WG_PATH_LISTED) {
        wg_run_record(run, &(wg_record){WG_RECORD_NEW, path}, false);
        record_packed_ref(run, path);
    }
    count_if_in_cache(run, path, bits);
    return bits;
}

uint32_t wg_backup_file(wg_backup_request *request, uint32_t bits) {
    wg_run *run = request->run;
    wg_file file = {0};
    int r = request->dir < 0 ? request->dir : wg_file_stat(request->dir, request->name, &file);
    if (wg_file_is_absent(r))
        return bits;
    mode_t mode = (mode_t)file.state.mode;
    uint32_t before = bits;
    bool is_first = false;
    if (!(bits & WG_PATH_SEEN)) {
        bool restorable = r < 0 || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
        bits |= restorable ? first_sight(run, request->path, run->kind == WG_RUN_UNDO)
                           : WG_PATH_SEEN | WG_PATH_TEMPORARY;
        is_first = bits & WG_PATH_LISTED;
        run->left_out += !(bits & (WG_PATH_LISTED | WG_PATH_TEMPORARY)) && !S_ISDIR(mode);
        count_if_in_cache(run, request->path, bits);
    }
    bits = (touch_again(run, request->path, bits) & ~(uint32_t)WG_PATH_FOLDER) |
           (S_ISDIR(mode) ? WG_PATH_FOLDER : 0);

    if (is_first && lies_in_opaque(run, request->path))
        r = -EACCES;
    else if (S_ISREG(mode) && run->recorder->budget.limit > 0)
        r = keep_regular(request, &file, is_first);
    else if (is_first && r == 0)
        r = keep_other(request, &file);
    if (fails(request, r)) {
        request->failure = r;
        return before;
    }
    request->lost = is_first && r < 0;
    if (request->lost)
        wg_backup_report_lost(run, request->path, r, false);
    return bits;
}

void wg_backup_parent(const wg_backup_request *request) {
    wg_run *run = request->run;
    wg_autofree char *parent = wg_path_parent(request->path);
    wg_touched_key key = wg_recorder_key(run->recorder, parent);
    uint32_t bits = wg_touched_claim(&run->paths, key);
    wg_file file;
    if (!(bits & (WG_PATH_SEEN | WG_PATH_RECORDED)) && *parent && request->dir >= 0) {
        bits |= WG_PATH_RECORDED;
        if ((first_sight(run, parent, false) & WG_PATH_LISTED) && !lies_in_opaque(run, parent) &&
            wg_file_stat(request->dir, "", &file) == 0)
            wg_run_record(run, &(wg_record){WG_RECORD_FOLDER, parent, .state = file.state}, false);
    }
    wg_touched_release(&run->paths, key, bits | WG_PATH_FOLDER);
}
