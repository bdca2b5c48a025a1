#include "submounts.h"

#include <mntent.h>

#include "wg/path.h"

#define LOCAL_TYPES "bcachefs btrfs ext2 ext3 ext4 f2fs overlay tmpfs xfs zfs"

static bool lies_beneath(const char *path, const char *folder) {
    const char *rest = folder ? wg_path_within(path, folder) : NULL;
    return rest && *rest;
}

void wg_submounts_open(wg_submounts *mounts, const wg_place *place) {
    *mounts = (wg_submounts){setmntent("/proc/self/mounts", "re")};
    if (mounts->table)
        wg_submounts_changed(mounts, place);
}

bool wg_submounts_changed(wg_submounts *mounts, const wg_place *place) {
    wg_auto(wg_buf) before = mounts->known;
    mounts->known = (wg_buf){0};
    rewind(mounts->table);
    char line[4 * PATH_MAX];
    bool is_root_local = false, are_others_local = true;
    size_t nearest = 0;
    for (struct mntent entry; getmntent_r(mounts->table, &entry, line, sizeof line);) {
        bool is_local = wg_is_one_of(entry.mnt_type, LOCAL_TYPES);
        if (lies_beneath(entry.mnt_dir, place->root) || lies_beneath(entry.mnt_dir, place->external_gitdir)) {
            wg_buf_printf(&mounts->known, "%s %s\n", entry.mnt_fsname, entry.mnt_dir);
            are_others_local = are_others_local && is_local;
        } else if (wg_path_within(place->root, entry.mnt_dir) && strlen(entry.mnt_dir) >= nearest) {
            nearest = strlen(entry.mnt_dir);
            is_root_local = is_local;
        }
    }
    mounts->are_local = is_root_local && are_others_local;
    return !wg_streq(wg_buf_str(&before), wg_buf_str(&mounts->known));
}

void wg_submounts_close(wg_submounts *mounts) {
    if (mounts->table)
        endmntent(mounts->table);
    wg_buf_clear(&mounts->known);
}
