/* On a shared mount, root acts for each caller with that caller's rights. The credentials are the thread's
 * alone: the C library's own calls would change them for every thread. */
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guard.h"

/* FUSE tells a caller's user and group, but not its further groups. Without them it only has fewer rights. */
static size_t read_groups(const wg_actor *actor, gid_t **groups) {
    wg_autofree char *file = wg_format("/proc/%d/status", (int)actor->pid);
    wg_auto(wg_buf) status = {0};
    /* A socket outlives the process that connected it, whose ID may be another user's by now. */
    wg_autofree char *owner = wg_format("\t%u\nGid:", (unsigned)actor->uid);
    if (wg_read_file(AT_FDCWD, file, WG_MIB, &status) < 0 || !strstr(wg_buf_str(&status), owner))
        return 0;
    char *at = strstr(status.data, "\nGroups:\t");
    size_t count = 0;
    for (at = at ? at + strlen("\nGroups:\t") : NULL; at && *at >= '0' && *at <= '9'; at += *at == ' ')
        *WG_APPEND(*groups, count) = (gid_t)strtoul(at, &at, 10);
    return count;
}

wg_guise wg_guise_of(const wg_txn *txn) {
    if (!txn->workspace->shared)
        return (wg_guise){false};
    wg_autofree gid_t *groups = NULL;
    size_t count = read_groups(&txn->actor, &groups);
    syscall(SYS_setgroups, count, groups);
    setfsgid(txn->actor.gid);
    setfsuid(txn->actor.uid);
    umask(txn->umask); /* each worker has one of its own */
    return (wg_guise){true};
}

void wg_guise_clear(wg_guise *guise) {
    if (!guise->worn)
        return;
    int saved = errno;
    umask(0);
    setfsuid(0);
    setfsgid(0);
    syscall(SYS_setgroups, 0, NULL);
    errno = saved;
}
