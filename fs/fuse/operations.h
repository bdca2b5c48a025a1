/* The FUSE operations, by the file that serves them. session.c has their table. */
#pragma once

#include "request.h"

/* attributes.c */
typedef struct lookup {
    fuse_ino_t parent;
    const char *path;
    int folder, file;        /* the host's, to save a walk; or negative */
    bool is_sure;            /* that no other request changes the name meanwhile, as in nodes_found() */
    bool is_outside_gitdirs; /* the caller knows that of the parent */
} lookup;

/* Counts one more reference of the kernel's to a child of `parent`. */
int attributes_look_up(wg_mount *mount, const lookup *s, struct fuse_entry_param *entry);
void attributes_of_nameless(wg_mount *mount, const node_state *state, struct stat *st);
void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t count);
void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *attr, int which, struct fuse_file_info *fi);
void op_statfs(fuse_req_t req, fuse_ino_t id);

/* content.c */
void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi);
void op_readlink(fuse_req_t req, fuse_ino_t id);
void op_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size, off_t offset,
              struct fuse_file_info *fi);
void op_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset, off_t length,
                  struct fuse_file_info *fi);
void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *fi);
void op_fsync(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *fi);
/* Fills in what the kernel is told of a file that is opened in exact mode. */
void content_note_open(wg_mount *mount, fuse_ino_t id, const char *path, struct fuse_file_info *fi);

/* names.c */
void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, struct fuse_file_info *fi);
void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device);
void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode);
void op_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name);
void op_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name);
void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);

/* listing.c */
/* Names have even offsets. A listing from this one goes on at odd ones, which the kernel does not find in its
 * cache. */
#define LISTING_UNCACHED 3
struct listings *listings_new(void);
void listings_free(struct listings *listings);
void op_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi);
void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *fi);

/* locks.c, for exact mode */
struct locks *locks_new(void);
void locks_free(struct locks *locks);
/* Drops the locks of one owner on a node, or with `handle` those of one open file. */
void locks_release(struct locks *locks, fuse_ino_t id, uint64_t owner, uint64_t handle);
void op_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, struct flock *lock);
void op_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, struct flock *lock, int waits);
void op_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi, int operation);

/* xattr.c, for exact mode */
void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size);
void op_listxattr(fuse_req_t req, fuse_ino_t id, size_t size);
void op_setxattr(fuse_req_t req, fuse_ino_t id, const char *name, const char *value, size_t size, int flags);
void op_removexattr(fuse_req_t req, fuse_ino_t id, const char *name);
