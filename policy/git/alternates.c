#include "wg/alternates.h"

#include <fcntl.h>

#include "wg/io.h"
#include "wg/path.h"

#define MOST_DEPTH 6 /* as in git */
#define LIST_LIMIT WG_MIB

typedef struct walk {
    wg_alternate_visit visit;
    void *data;
    wg_strv followed; /* real paths, so that a cycle ends however it is spelled */
} walk;

static void follow(walk *self, const char *objects, int depth) {
    wg_autofree char *list = wg_path_join(objects, "info/alternates");
    wg_auto(wg_buf) text = {0};
    if (depth > MOST_DEPTH || wg_read_file(AT_FDCWD, list, LIST_LIMIT, &text) < 0)
        return;
    wg_autofree char *real = realpath(objects, NULL);
    if (!real || wg_strv_contains(&self->followed, real))
        return;
    wg_strv_add(&self->followed, real);
    wg_auto(wg_strv) lines = {0};
    wg_strv_split(&lines, wg_buf_str(&text), "\r\n"); /* only libgit2 ends a line at a CR */
    WG_STRV_EACH(line, &lines) {
        wg_autofree char *folder = wg_path_join(*line == '/' ? "" : real, line);
        if (*line != '#' && self->visit(self->data, folder, depth))
            follow(self, folder, depth + 1);
    }
}

void wg_alternates_each(const char *objects, wg_alternate_visit visit, void *data) {
    walk self = {visit, data};
    follow(&self, objects, 1);
    wg_strv_clear(&self.followed);
}

static bool collect(void *folders, const char *folder, int depth) {
    (void)depth;
    wg_strv_add(folders, folder);
    return true;
}

void wg_alternates_list(const char *objects, wg_strv *folders) {
    wg_alternates_each(objects, collect, folders);
}
