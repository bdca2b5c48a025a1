/* The copies of what a run left in its files. */
#include <fcntl.h>
#include <unistd.h>

#include "plan.h"

int wg_undo_plan_read_now(const wg_undo_plan *plan, const char *path, size_t limit, wg_buf *out) {
    wg_tree *tree = &plan->recorder->host->tree;
    int r = tree->read(tree, path, limit, out);
    return r == -EISDIR || wg_file_is_absent(r) ? -ENOENT : r;
}

int wg_undo_plan_read_copy(const wg_undo_plan *plan, const wg_undo_ending *ending, wg_buf *out) {
    wg_autoclose int fd = wg_open_beneath((ending->part ?: &plan->own)->folder, WG_AFTER_FILE, O_RDONLY);
    size_t size = (size_t)ending->size;
    if (fd < 0 || pread(fd, wg_buf_reserve(out, size), size, ending->copy - 1) != ending->size)
        return -ESTALE;
    wg_buf_resize(out, out->len + size);
    return 0;
}

bool wg_undo_plan_is_as_left(wg_undo_plan *plan, const char *path, const wg_file_state *now) {
    const wg_undo_entry *entry = wg_undo_log_touched(&plan->own.log, path);
    const wg_undo_ending *ending = entry ? &entry->ending : NULL;
    if (!ending || !ending->known || ending->mixed || !ending->copy || ending->mode != now->mode ||
        ending->size != now->size)
        return false;
    wg_auto(wg_buf) left = {0};
    wg_auto(wg_buf) there = {0};
    return wg_undo_plan_read_now(plan, path, (size_t)now->size, &there) == 0 &&
           wg_undo_plan_read_copy(plan, ending, &left) == 0 && wg_buf_equal(&left, &there);
}
