/* The gate. route_change() decides where every change goes; renames are in rename.c and move_folder.c. */
#include <fcntl.h>
#include <unistd.h>

#include "guard.h"
#include "wg/history.h"

int refuse(const wg_txn *txn, const char *path, const wg_rule *rule, const char *why, int code) {
    wg_audit_record(txn->workspace->audit, &(wg_event){.kind = "deny",
                                                       .actor = &txn->actor,
                                                       .path = path,
                                                       .rule = rule ? rule->name : NULL,
                                                       .detail = why    ? why
                                                                 : rule ? rule->why
                                                                        : NULL});
    return code;
}

static bool lies_in_held_folder(const wg_workspace *workspace, const char *path) {
    if (workspace->store->overlay.count == 0)
        return false;
    wg_autofree char *parent = wg_path_parent(path);
    return view_entry(workspace, parent) && host_type(workspace, parent) != S_IFDIR;
}

int route_change(wg_txn *txn, const char *path, mode_t before, mode_t after, wg_verdict *verdict) {
    wg_workspace *workspace = txn->workspace;
    if (is_staged_name(path) || (workspace->host->place.graft && wg_streq(path, WG_GRAFT) && before != after))
        return refuse(txn, path, NULL, "the name is writeguard's own", -EPERM);

    /* What was just written to a hook or a pointer may put this very path under guard. */
    if (workspace->unread.count > (size_t)wg_map_has(&workspace->unread, path)) {
        if (wg_txn_need(txn, WG_EXCLUSIVE) < 0)
            return WG_RETRY;
        survey_unread(workspace);
    }

    *verdict = classify_change(workspace, path, before, after);
    if (verdict->frozen)
        return refuse(txn, path, verdict->rule, "it belongs to a worktree outside the workspace", -EROFS);
    if (verdict->git == WG_GITFILE_LOCK && S_ISREG(before) && !is_own_lock(workspace, path) &&
        !view_entry(workspace, path))
        return refuse(txn, path, NULL, "it is a lock that the host holds", -EPERM);

    if (view_entry(workspace, path) || lies_in_held_folder(workspace, path))
        return TO_OVERLAY;
    mode_t type = after ? after : before;
    bool plain = verdict->class == WG_PLAIN && !is_affecting(workspace, path, type, !before || !after);
    if (S_ISREG(type) && has_secret_name(workspace, path))
        return TO_JUDGE; /* so that publishing notes that the agent knows its bytes */
    if (plain)
        return S_ISDIR(before) && verdict->git ? TO_JUDGE : TO_HOST;
    if (verdict->class != WG_PRIVATE && is_granted(workspace, path, verdict->rule, txn->actor.uid))
        return TO_HOST;
    return TO_JUDGE;
}

int passes(wg_txn *txn, route way, const candidate *c) {
    wg_workspace *workspace = txn->workspace;
    if (way == TO_HOST || (way == TO_OVERLAY && !workspace->deny))
        return way == TO_HOST;
    const wg_entry *entry = view_entry(workspace, c->path);
    if (c->fd < 0 && entry && !*entry->base.hex)
        return false; /* it only takes back what the host never had */

    candidate by_actor = *c;
    by_actor.granted = has_grant(txn, c->path);
    wg_auto(ruling) r;
    rule_on(workspace, &by_actor, &r);
    /* Git deletes the loose refs once it has packed them, so holding the list would lose the host's branches.
     */
    bool must_refuse =
        workspace->deny || (r.verdict.git == WG_GITFILE_REF_LIST && wg_ends_with(c->path, "packed-refs"));
    if (must_refuse && (r.outcome == HELD || (r.outcome == PRIVATE && workspace->system)))
        return refuse(txn, c->path, r.verdict.rule, r.reason.data, -EPERM);
    return way == TO_JUDGE && r.outcome == INERT && !r.rewritten;
}

static bool is_surveyed(const wg_workspace *workspace, const char *path, mode_t type,
                        const wg_verdict *verdict) {
    return verdict->class != WG_PLAIN || (S_ISDIR(type) && verdict->git) ||
           has_secret_name(workspace, path) || is_affecting(workspace, path, type, true);
}

int need_for_host(wg_txn *txn, const char *path, mode_t type, const wg_verdict *verdict) {
    if (!is_surveyed(txn->workspace, path, type, verdict))
        return 0;
    /* Making or removing a gitdir, or showing a secret, leaves a mark in the store. */
    bool marks = S_ISDIR(type) ? verdict->git && !verdict->class && strlen(path) == verdict->gitdir
                               : has_secret_name(txn->workspace, path);
    return wg_txn_need(txn, marks ? WG_HOLDING : WG_EXCLUSIVE);
}

static void tell_history(const wg_txn *txn, const char *path, const wg_verdict *verdict,
                         int (*tell)(int store, wg_tree *host, const char *gitdir, const char *path)) {
    wg_workspace *workspace = txn->workspace;
    bool is_history = verdict->git == WG_GITFILE_REF || verdict->git == WG_GITFILE_REF_LIST ||
                      verdict->git == WG_GITFILE_INDEX ||
                      (verdict->git && wg_ends_with(path, "/tables.list"));
    if (!is_history || path[verdict->gitdir] != '/')
        return;
    wg_autofree char *gitdir = wg_strndup(path, verdict->gitdir);
    pthread_mutex_lock(&workspace->small_lock);
    tell(workspace->store->dir, &workspace->host->tree, gitdir, path + verdict->gitdir + 1);
    pthread_mutex_unlock(&workspace->small_lock);
}

void before_host_change(wg_txn *txn, const char *path, const wg_verdict *verdict) {
    tell_history(txn, path, verdict, wg_history_remember);
}

void after_host_change(wg_txn *txn, const char *path, const wg_verdict *verdict, bool exists) {
    wg_workspace *workspace = txn->workspace;
    if (verdict->git == WG_GITFILE_LOCK)
        note_own_lock(workspace, path, exists);
    if (verdict->git != WG_GITFILE_INDEX)
        tell_history(txn, path, verdict, wg_history_changed);
    if (txn->level >= WG_EXCLUSIVE)
        survey_host_path(workspace, path);
}

static int make_on_host(const wg_txn *txn, int dir, const char *name, mode_t mode, const char *target) {
    WG_AS_ACTOR(txn);
    if (S_ISREG(mode))
        return wg_sys(openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, mode & 01777));
    if (S_ISDIR(mode))
        return wg_sys(mkdirat(dir, name, mode & 07777));
    return wg_sys(target ? symlinkat(target, dir, name) : mknodat(dir, name, mode & (S_IFMT | 0777), 0));
}

static int create_on_host(wg_txn *txn, const char *path, mode_t mode, const char *target,
                          const wg_verdict *verdict, int *fd) {
    wg_workspace *workspace = txn->workspace;
    if (need_for_host(txn, path, mode & S_IFMT, verdict) < 0)
        return WG_RETRY;
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(workspace->host, path, &name);
    int r = dir < 0 ? dir : make_on_host(txn, dir, name, mode, target);
    if (r < 0)
        return r;
    wg_autoclose int made = S_ISREG(mode)   ? r
                            : S_ISDIR(mode) ? wg_open_beneath(dir, name, O_PATH | O_DIRECTORY)
                                            : -1;

    expect_appearance(workspace, path);
    if (S_ISDIR(mode) && made >= 0)
        watch_folder(workspace, path, made);
    wg_recorder_created(workspace->recorder, &txn->actor, path);
    after_host_change(txn, path, verdict, true);
    if (txn->level == WG_HOLDING)
        note_own_gitdir(workspace, path, true);
    if (fd && S_ISREG(mode))
        *fd = wg_take_fd(&made);
    return 0;
}

/* `git init` makes a file and then a symlink of this name to see what the disk can do, and deletes both. */
static bool is_probe(const char *path, const wg_verdict *verdict) {
    const char *name = path + verdict->gitdir + 1;
    return verdict->git == WG_GITFILE_UNKNOWN && name == wg_path_name(path) && *name == 't' &&
           strlen(name) == 7;
}

/* In deny mode, what can never be inert is refused before it is written. */
static int refuse_early(const wg_txn *txn, const char *path, mode_t type, const wg_verdict *verdict) {
    const wg_workspace *workspace = txn->workspace;
    bool hopeless = verdict->class == WG_GUARDED || (verdict->class == WG_PRIVATE && workspace->system) ||
                    (verdict->git == WG_GITFILE_HOOK && verdict->class == WG_JUDGED);
    if (!workspace->deny || !hopeless || S_ISDIR(type) || is_probe(path, verdict) ||
        is_granted(workspace, path, verdict->rule, txn->actor.uid))
        return 0;
    return refuse(txn, path, verdict->rule, NULL, -EPERM);
}

static int create_in_overlay(wg_txn *txn, const char *path, mode_t mode, const char *target,
                             const wg_verdict *verdict) {
    wg_workspace *workspace = txn->workspace;
    struct stat folder, st;
    wg_autofree char *parent = wg_path_parent(path);
    int r;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = wg_view_stat(workspace, parent, &folder)) < 0 ||
        (r = wg_view_stat(workspace, path, &st) == 0 ? -EEXIST : 0) < 0 ||
        (r = refuse_early(txn, path, mode, verdict)) < 0)
        return r;

    wg_auto(wg_buf) text = {0};
    wg_buf_puts(&text, target ? target : "");
    bool inherits = folder.st_mode & S_ISGID;
    wg_content content = {.fd = -1, .text = &text};
    content.st = (struct stat){.st_mode = (mode & ~txn->umask) | (inherits && S_ISDIR(mode) ? S_ISGID : 0),
                               .st_uid = workspace->shared ? txn->actor.uid : geteuid(),
                               .st_gid = inherits            ? folder.st_gid
                                         : workspace->shared ? txn->actor.gid
                                                             : getegid(),
                               .st_atim.tv_nsec = UTIME_NOW,
                               .st_mtim.tv_nsec = UTIME_NOW};
    /* Anything but a file is complete once it is made, and a plain file's content does not matter. */
    bool settles = S_ISREG(mode) ? verdict->class == WG_PLAIN && !has_secret_name(workspace, path)
                                 : (!S_ISDIR(mode) || verdict->class == WG_PLAIN) && !is_probe(path, verdict);
    if ((r = hold_content(txn, path, &content, 0)) < 0)
        return r;
    if (workspace->system)
        inherit_acl(workspace, path, mode);
    after_holding(txn, path);
    return settles && settle_path(txn, path) == -EPERM ? -EPERM : 0;
}

int wg_gate_create(wg_txn *txn, const char *path, mode_t mode, const char *target, int *fd) {
    wg_workspace *workspace = txn->workspace;
    if (fd)
        *fd = -1;
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return refuse(txn, path, NULL, "device nodes never reach the host", -EPERM);
    wg_verdict verdict;
    int way = route_change(txn, path, 0, mode & S_IFMT, &verdict);
    if (way < 0)
        return way;
    bool escapes = way == TO_HOST && target && verdict.class == WG_PLAIN &&
                   (wg_symlink_escapes(workspace->policy, &workspace->host->tree, path, target) ||
                    (workspace->store->overlay.count > 0 &&
                     wg_symlink_escapes(workspace->policy, &workspace->view.tree, path, target)));
    if (way == TO_HOST && !escapes && listable(mode & ~txn->umask) == (mode & ~txn->umask))
        return create_on_host(txn, path, mode, target, &verdict, fd);
    return create_in_overlay(txn, path, mode, target, &verdict);
}

int remove_on_host(wg_txn *txn, const char *path, mode_t type, const wg_verdict *verdict, bool recorded) {
    wg_workspace *workspace = txn->workspace;
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(workspace->host, path, &name);
    if (dir < 0)
        return dir;
    before_host_change(txn, path, verdict);
    bool kept = !recorded && wg_recorder_removing(workspace->recorder, &txn->actor, path, dir, name, false);
    wg_autofree char *own_mark =
        txn->level == WG_HOLDING && S_ISDIR(type) ? own_gitdir_mark(workspace, path) : NULL;
    {
        WG_AS_ACTOR(txn);
        if (unlinkat(dir, name, S_ISDIR(type) ? AT_REMOVEDIR : 0) < 0)
            return wg_errno();
    }
    expect_disappearance(workspace, path);
    if (own_mark)
        wg_store_mark(workspace->store, own_mark, NULL);
    if (!recorded)
        workspace->observer.removed(workspace->observer.data, path, !kept);
    after_host_change(txn, path, verdict, false);
    return 0;
}

static int remove_in_overlay(wg_txn *txn, const char *path, bool is_folder) {
    wg_workspace *workspace = txn->workspace;
    wg_auto(wg_batch) batch = {0};
    int r;
    if (is_folder && !view_is_empty(workspace, path))
        return -ENOTEMPTY;
    if ((r = wg_txn_need(txn, WG_HOLDING)) < 0 || (r = hold_removal(txn, path, &batch)) < 0 ||
        (r = wg_store_commit(workspace->store, &batch)) < 0)
        return r;
    workspace->observer.removed(workspace->observer.data, path, false);
    after_holding(txn, path);
    /* A deletion that is inert is published at once, since git may go on to remove the folder. */
    return settle_path(txn, path) == -EPERM ? -EPERM : 0;
}

int wg_gate_remove(wg_txn *txn, const char *path, bool is_folder) {
    wg_workspace *workspace = txn->workspace;
    struct stat st;
    int r = wg_view_stat(workspace, path, &st);
    if (r < 0)
        return r;
    if (S_ISDIR(st.st_mode) != is_folder)
        return is_folder ? -ENOTDIR : -EISDIR;

    wg_verdict verdict;
    mode_t type = st.st_mode & S_IFMT;
    int way = route_change(txn, path, type, 0, &verdict);
    if (way < 0)
        return way;
    if (is_folder && way != TO_HOST && !view_is_empty(workspace, path))
        return -ENOTEMPTY;
    int direct = passes(txn, (route)way, &(candidate){path, -1});
    if (direct < 0 || (direct && need_for_host(txn, path, type, &verdict) < 0))
        return direct < 0 ? direct : WG_RETRY;
    if ((r = workspace->observer.pin(workspace->observer.data, path)) < 0)
        return r;
    if (!direct || (is_folder && view_has_entries_beneath(workspace, path)))
        return remove_in_overlay(txn, path, is_folder);

    r = remove_on_host(txn, path, type, &verdict, false);
    /* What the agent cannot see, such as a secret, keeps the folder on the host. */
    return r == -ENOTEMPTY ? remove_in_overlay(txn, path, true) : r;
}

static int link_on_host(wg_txn *txn, int source, const char *to) {
    const char *name;
    wg_autoclose int dir = wg_disk_open_parent(txn->workspace->host, to, &name);
    WG_AS_ACTOR(txn);
    return dir < 0 ? dir : wg_sys(linkat(AT_FDCWD, wg_fd_name_of(source).text, dir, name, AT_SYMLINK_FOLLOW));
}

int wg_gate_link(wg_txn *txn, const char *from, const char *to) {
    wg_workspace *workspace = txn->workspace;
    struct stat st;
    wg_autoclose int source = wg_view_open(workspace, from, &st, NULL);
    if (source < 0)
        return source;
    mode_t type = st.st_mode & S_IFMT;
    wg_verdict old, new;
    int way_from = route_change(txn, from, type, type, &old);
    int way_to = way_from < 0 ? way_from : route_change(txn, to, 0, type, &new);
    if (way_to < 0)
        return way_to;
    if (old.class != WG_PLAIN || new.class != WG_PLAIN || is_affecting(workspace, from, type, false))
        return refuse(txn, old.class != WG_PLAIN ? from : to, old.class != WG_PLAIN ? old.rule : new.rule,
                      "a guarded file cannot have a second name", -EPERM);

    if (way_from != TO_HOST || way_to != TO_HOST || S_ISLNK(type)) {
        if (wg_txn_need(txn, WG_HOLDING) < 0)
            return WG_RETRY;
        settle_path(txn, from);
        wg_closep(&source);
        source = host_open(workspace, from);
        wg_auto(ruling) r;
        rule_on(workspace, &(candidate){.path = to, .fd = source, .from = from}, &r);
        if (view_entry(workspace, from) || view_entry(workspace, to) || r.outcome != INERT ||
            !settle_parents(txn, to))
            return refuse(txn, to, r.verdict.rule, "a held file cannot have a second name", -EPERM);
        if (has_secret_name(workspace, to))
            secret_disclose(workspace, source);
    }

    int r = link_on_host(txn, source, to);
    if (r < 0)
        return r;
    expect_appearance(workspace, to);
    wg_recorder_linked(workspace->recorder, &txn->actor, from, to);
    after_host_change(txn, to, &new, true);
    return 0;
}

static int admit_on_host(wg_txn *txn, wg_change *change, const wg_verdict *verdict) {
    wg_workspace *workspace = txn->workspace;
    if (verdict->class != WG_PLAIN && wg_txn_need(txn, WG_EXCLUSIVE) < 0)
        return WG_RETRY;
    if (!change->recorded) {
        const char *name;
        wg_autoclose int dir = wg_disk_open_parent(workspace->host, change->path, &name);
        if (dir < 0)
            return dir;
        wg_recorder_changing(workspace->recorder, &txn->actor, change->path, dir, name);
    }
    change->blob = 0;
    return 0;
}

/* Copies the file into the overlay and lets the agent go on with the copy. The agent holds nodes, not inodes,
 * so this alone defeats descriptors and mappings that it kept from before. */
static int admit_in_overlay(wg_txn *txn, wg_change *change) {
    wg_workspace *workspace = txn->workspace;
    wg_entry *entry = view_entry(workspace, change->path);
    int r = 0;
    if (!entry) {
        wg_content content = {0};
        wg_autoclose int original = content.fd = wg_view_open(workspace, change->path, &content.st, NULL);
        r = original < 0 ? original : hold_content(txn, change->path, &content, content.st.st_ino);
    } else if (!entry->blob) {
        r = -ENOENT;
    } else if (entry->published || entry->tentative != workspace->deny ||
               entry->granted != has_grant(txn, change->path) ||
               (txn->actor.pid && entry->writer.pid != txn->actor.pid)) {
        wg_auto(draft) next = {0};
        r = draft_begin(txn, change->path, &next);
        next.blob = entry->blob;
        next.type = entry->type;
        next.ino = entry->ino;
        r = r < 0 ? r : wg_store_put(workspace->store, change->path, &next);
    }
    if (r < 0)
        return r;
    entry = view_entry(workspace, change->path);
    entry->run = txn->actor.run;
    entry->digest = (wg_digest){0};
    change->blob = entry->blob;
    workspace->store->revision++;
    settle_later(workspace, change->path, WG_SETTLE_MS);
    return 0;
}

int wg_gate_admit(wg_txn *txn, wg_change *change) {
    wg_workspace *workspace = txn->workspace;
    mode_t type = change->st.st_mode & S_IFMT;
    wg_verdict verdict;
    int way = route_change(txn, change->path, type, type, &verdict), r;
    if (way < 0)
        return way;

    if (S_ISDIR(type) && way != TO_OVERLAY && !change->of_xattr) {
        mode_t wanted = S_IFDIR | change->mode;
        bool changes_mode = change->of_mode && wanted != change->st.st_mode;
        way = changes_mode && (way == TO_JUDGE || listable(wanted) != wanted) ? TO_JUDGE : TO_HOST;
    } else if (way == TO_HOST && verdict.class == WG_PLAIN && S_ISREG(type) && change->st.st_nlink > 1 &&
               wg_gate_is_guarded_inode(workspace, &change->st)) {
        way = TO_JUDGE;
        verdict = (wg_verdict){.class = WG_GUARDED, .rule = wg_policy_rule(workspace->policy, "reference")};
    }
    if (way == TO_HOST)
        return admit_on_host(txn, change, &verdict);
    if (change->of_xattr)
        return -EOPNOTSUPP;
    if ((r = refuse_early(txn, change->path, type, &verdict)) < 0 || (r = wg_txn_need(txn, WG_HOLDING)) < 0)
        return r;
    return admit_in_overlay(txn, change);
}

int wg_gate_conclude(wg_txn *txn, const wg_change *change, const struct stat *after) {
    wg_workspace *workspace = txn->workspace;
    if (!change->blob)
        expect_change(workspace, change->path, after);
    if (txn->level >= WG_EXCLUSIVE && is_affecting(workspace, change->path, after->st_mode & S_IFMT, false))
        wg_map_put(&workspace->unread, change->path, NULL);
    if (!change->blob)
        return 0;
    if (S_ISDIR(after->st_mode))
        return change->of_mode && settle_path(txn, change->path) == -EPERM ? -EPERM : 0;
    if (!workspace->deny || after->st_size == 0) /* an empty file runs nothing, and is about to be filled */
        return 0;

    wg_auto(ruling) r;
    rule_on_entry(workspace, view_entry(workspace, change->path), NULL, &r);
    int code = check_quota(txn, change->path, after->st_size, false);
    if (code == 0 && r.outcome != HELD &&
        !(r.outcome == PRIVATE && workspace->system && r.verdict.git != WG_GITFILE_SAMPLE))
        return 0;
    drop_entry(txn, change->path, true);
    return refuse(txn, change->path, r.verdict.rule, code ? "the user's quota is used up" : r.reason.data,
                  code ? code : -EPERM);
}

int wg_gate_may_write(wg_txn *txn, const char *path) {
    wg_verdict verdict = classify_change(txn->workspace, path, S_IFREG, S_IFREG);
    return refuse_early(txn, path, S_IFREG, &verdict);
}

int wg_gate_sync(wg_txn *txn, const char *path) {
    wg_workspace *workspace = txn->workspace;
    if (!wg_map_within(wg_map_seek(&workspace->store->overlay, path), path))
        return 0;
    if (wg_txn_need(txn, WG_HOLDING) < 0)
        return WG_RETRY;
    wg_entry *entry = view_entry(workspace, path);
    if (entry && entry->type == S_IFREG) {
        entry->durable = true;
        if (settle_path(txn, path) == -EPERM)
            return -EPERM;
    }
    return wg_store_sync(workspace->store);
}
