#include "note.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

void wg_note_format(wg_buf *out, const wg_note *note) {
    size_t count = WG_NOTE_NUMBERS;
    while (count > 0 && note->numbers[count - 1] == 0)
        count--;
    wg_buf_putc(out, (char)note->type);
    for (size_t i = 0; i < count; i++) {
        char number[24];
        wg_buf_add(out, number, (size_t)snprintf(number, sizeof number, " %" PRId64, note->numbers[i]));
    }
    wg_buf_putc(out, '\t');
    wg_buf_puts(out, note->text ? note->text : "");
    wg_buf_putc(out, '\0');
}

bool wg_note_parse(const char *record, wg_note *note) {
    *note = (wg_note){.type = (wg_note_type)*record};
    if (!*record++)
        return false;
    for (size_t i = 0; *record == ' ' && i < WG_NOTE_NUMBERS; i++) {
        char *end;
        note->numbers[i] = strtoll(record, &end, 10);
        record = end;
    }
    note->text = record + 1;
    return *record == '\t';
}

/* Times outside the years 1678 to 2262 are taken as the nearer of the two. */
static int64_t to_ns(struct statx_timestamp time) {
    const int64_t limit = INT64_MAX / WG_NS_PER_SECOND - 1;
    return WG_MAX(WG_MIN(time.tv_sec, limit), -limit) * WG_NS_PER_SECOND + time.tv_nsec;
}

static struct timespec from_ns(int64_t time) {
    int64_t rest = time % WG_NS_PER_SECOND;
    return (struct timespec){time / WG_NS_PER_SECOND - (rest < 0), rest < 0 ? rest + WG_NS_PER_SECOND : rest};
}

int wg_file_stat(int dir, const char *name, wg_file *file) {
    struct statx st;
    *file = (wg_file){0};
    if (statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &st) < 0)
        return wg_errno();
    file->state = (wg_state){
        .mode = st.stx_mode,
        .uid = st.stx_uid,
        .gid = st.stx_gid,
        .size = (int64_t)st.stx_size,
        .atime = to_ns(st.stx_atime),
        .mtime = to_ns(st.stx_mtime),
        .ctime = to_ns(st.stx_ctime),
        .inode = (int64_t)st.stx_ino,
        .born = st.stx_mask & STATX_BTIME ? to_ns(st.stx_btime) : 0,
    };
    file->device = makedev(st.stx_dev_major, st.stx_dev_minor);
    file->links = st.stx_nlink;
    file->bytes = st.stx_blocks * 512;
    return 0;
}

struct stat wg_state_to_stat(const wg_state *state) {
    return (struct stat){
        .st_mode = (mode_t)state->mode,
        .st_nlink = 1,
        .st_uid = (uid_t)state->uid,
        .st_gid = (gid_t)state->gid,
        .st_size = state->size,
        .st_atim = from_ns(state->atime),
        .st_mtim = from_ns(state->mtime),
    };
}

int64_t wg_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * WG_NS_PER_SECOND + now.tv_nsec;
}

wg_image_name wg_image_name_of(int64_t blob) {
    wg_image_name name;
    snprintf(name.text, sizeof name.text, "%" PRId64, blob);
    return name;
}
