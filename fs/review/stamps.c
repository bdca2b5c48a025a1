#include "stamps.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "wg/io.h"
#include "wg/path.h"
#include "wg/spread.h"

#define SECOND 1000000000
#define AT_A_TIME 4096

typedef struct stamp {
    int64_t error, ino, mode, uid, gid, size, mtime, ctime;
} stamp;

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds(now);
}

int64_t stamps_await_tick(void) {
    int64_t now = read_clock(CLOCK_REALTIME);
    for (int tries = 0; tries < 50 && read_clock(CLOCK_REALTIME_COARSE) <= now; tries++)
        usleep(500);
    return read_clock(CLOCK_REALTIME_COARSE);
}

stamps stamps_begin(int64_t before, size_t room) {
    stamps s = {.before = before, .room = room};
    wg_hash_begin(&s.hash);
    return s;
}

static stamp take(int dir, const char *name, int flags) {
    struct stat st;
    if (fstatat(dir, name, &st, flags & STAMP_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return (stamp){errno};
    if (S_ISDIR(st.st_mode) && (flags & STAMP_UNLISTED))
        return (stamp){0, (int64_t)st.st_ino, st.st_mode, st.st_uid, st.st_gid};
    return (stamp){0,
                   (int64_t)st.st_ino,
                   st.st_mode,
                   st.st_uid,
                   st.st_gid,
                   st.st_size,
                   nanoseconds(st.st_mtim),
                   nanoseconds(st.st_ctim)};
}

static bool is_lasting(int64_t error) {
    return error == 0 || error == ENOENT || error == ENOTDIR || error == EACCES || error == ENAMETOOLONG;
}

static void add(stamps *s, const char *name, const stamp *file) {
    /* Some disks keep whole seconds, or even ones. */
    int64_t latest = s->before - (file->ctime % SECOND ? 0 : (int64_t)2 * SECOND);
    s->is_spoiled = s->is_spoiled || !is_lasting(file->error) || file->ctime >= latest;
    wg_hash_add_field(&s->hash, name);
    wg_hash_add(&s->hash, file, sizeof *file);
}

void stamps_add_file(stamps *s, int dir, const char *name, int flags) {
    add(s, name, (stamp[]){take(dir, name, flags)});
}

/* One folder's entries are gathered, and then looked at on several processors. */
typedef struct listing {
    stamps *s;
    int folder;
    const char *path;
    wg_strv *folders; /* gets the paths of those among them, or is NULL */
    wg_buf names;
    size_t count;
    struct {
        size_t name;
        stamp stamp;
    } each[AT_A_TIME];
} listing;

static void take_one(void *data, size_t number) {
    listing *l = data;
    l->each[number].stamp = take(l->folder, l->names.data + l->each[number].name, 0);
}

static void take_gathered(listing *l) {
    wg_spread(l->count, take_one, l);
    for (size_t i = 0; i < l->count; i++) {
        const char *name = l->names.data + l->each[i].name;
        add(l->s, name, &l->each[i].stamp);
        if (l->folders && S_ISDIR(l->each[i].stamp.mode))
            wg_strv_consume(l->folders, wg_path_join(l->path, name));
    }
    l->count = 0;
    wg_buf_resize(&l->names, 0);
}

static int gather(void *data, const char *name, mode_t type) {
    listing *l = data;
    (void)type;
    if (l->s->room == 0 || l->s->is_spoiled)
        return -E2BIG;
    l->s->room--;
    l->each[l->count++].name = l->names.len;
    wg_buf_add(&l->names, name, strlen(name) + 1);
    if (l->count == AT_A_TIME)
        take_gathered(l);
    return 0;
}

void stamps_add_folder(stamps *s, int dir, const char *name, bool deep) {
    wg_auto(wg_strv) folders = {0};
    wg_strv_add(&folders, name);
    wg_autofree listing *l = wg_alloc(sizeof *l);
    l->s = s;
    l->folders = deep ? &folders : NULL;
    while (folders.count > 0 && !s->is_spoiled) {
        folders.count--;
        wg_autofree char *path = wg_take(folders.items[folders.count]);
        wg_autoclose int folder = l->folder = wg_open_beneath(dir, path, O_RDONLY | O_DIRECTORY);
        l->path = path;
        int r = folder < 0 ? folder : wg_list_open_folder(folder, gather, l);
        take_gathered(l);
        s->is_spoiled = s->is_spoiled || (r < 0 && r != -EACCES);
    }
    wg_buf_clear(&l->names);
}

wg_digest stamps_end(stamps *s) {
    return s->is_spoiled ? (wg_digest){0} : wg_hash_end(&s->hash);
}
