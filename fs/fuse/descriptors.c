#include "descriptors.h"

#include <sys/resource.h>

/* While we have a file open for writing, the host cannot run it. */
#define WRITER_IDLE_MS 25

#define LEAST_RESERVE 64
#define MOST_RESERVE 1024

static atomic_size_t backing_count; /* of the process, as the limit is */

bool descriptors_have_room(backing_use use) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    size_t all = limit.rlim_cur;
    size_t reserve = WG_MIN(WG_MAX(all / 4, LEAST_RESERVE), MOST_RESERVE);
    size_t share = all - WG_MIN(reserve, all - all / 4);
    return backing_count < (use == FOR_GOOD ? share - WG_MIN(share / 4, MOST_RESERVE) : share);
}

backing *backing_new(int fd, access_level access, wg_blob blob) {
    backing_count++;
    backing *file = wg_alloc(sizeof *file);
    *file = (backing){.fd = fd, .access = access, .blob = blob, .users = 1};
    return file;
}

void backing_free(backing *file) {
    if (--file->users > 0)
        return;
    wg_closep(&file->fd);
    backing_count--;
    free(file);
}

static void push(backing **list, backing *file) {
    file->older = *list;
    *list = file;
}

static backing *pop(backing **list) {
    backing *file = *list;
    *list = file->older;
    return file;
}

void descriptors_uncache(descriptors *all, backing *file) {
    if (!file || !file->slot)
        return;
    *(file->newer ? &file->newer->older : &all->newest) = file->older;
    *(file->older ? &file->older->newer : &all->oldest) = file->newer;
    file->slot = NULL;
    all->cached--;
    all->writers -= file->access == FOR_WRITING;
}

void descriptors_cache(descriptors *all, backing **slot) {
    backing *file = *slot;
    descriptors_uncache(all, file);
    file->slot = slot;
    file->used = wg_now_ms();
    file->newer = NULL;
    *(all->newest ? &all->newest->newer : &all->oldest) = file;
    push(&all->newest, file);
    all->writers += file->access == FOR_WRITING;
    if (++all->cached > all->most)
        descriptors_release(all, all->oldest->slot);
}

void descriptors_release(descriptors *all, backing **slot) {
    descriptors_uncache(all, *slot);
    if (*slot)
        push(&all->released, wg_take(*slot));
}

void descriptors_defer_close(descriptors *all, backing **slot) {
    if (!*slot || all->deferred_count >= all->most) {
        descriptors_release(all, slot);
        return;
    }
    descriptors_uncache(all, *slot);
    push(&all->deferred, wg_take(*slot));
    all->deferred_count++;
}

bool descriptors_release_deferred(descriptors *all) {
    if (!all->deferred)
        return false;
    push(&all->released, pop(&all->deferred));
    all->deferred_count--;
    return true;
}

bool descriptors_release_idle(descriptors *all) {
    int64_t now = wg_now_ms();
    for (backing *file = all->oldest, *newer; file && all->writers > 0 && now - file->used >= WRITER_IDLE_MS;
         file = newer) {
        newer = file->newer;
        if (file->access == FOR_WRITING)
            descriptors_release(all, file->slot);
    }
    return all->writers > 0;
}

void descriptors_release_all(descriptors *all) {
    while (descriptors_release_deferred(all))
        ;
    while (all->oldest)
        descriptors_release(all, all->oldest->slot);
}

void descriptors_close(backing *released) {
    while (released)
        backing_free(pop(&released));
}
