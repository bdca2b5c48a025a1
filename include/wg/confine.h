/* A process gives up rights for good, with Landlock and seccomp. The limits hold for the calling thread and
 * for all that it starts afterwards, so call these before there are other threads. Both set no_new_privs. */
#pragma once

#include "wg/buf.h"

/* The version of Landlock that the kernel offers, or 0 if it has none. Before version 2, a process that is
 * confined cannot move a file to another folder. */
int wg_landlock_abi(void);

/* Each path is a file, or a folder with all that is beneath it. One that does not exist grants nothing. Use
 * wg_fd_name_of() for a descriptor. */
typedef struct wg_file_rights {
    bool reads_all;
    wg_strv read;
    wg_strv write;   /* to read, change, make, move and remove, but not to make devices */
    wg_strv execute; /* to read and run; the dynamic loader comes with these */
} wg_file_rights;

void wg_file_rights_clear(wg_file_rights *rights);
/* Returns -EOPNOTSUPP, and changes nothing, on a kernel without Landlock. Descriptors that are open already
 * keep their rights, and Landlock does not govern stat, chmod or chown. */
WG_MUST_USE int wg_confine_files(const wg_file_rights *rights);

/* Makes every system call fail with ENOSYS, except those in the space-separated `names`. A name that this
 * architecture lacks is passed over. */
WG_MUST_USE int wg_confine_calls(const char *names);
/* For a process that needs too many calls to list. Makes these fail with EPERM: the network, mounts, other
 * processes' memory, the kernel's own settings, and the space-separated `further` ones. */
WG_MUST_USE int wg_confine_refusing(const char *further);
