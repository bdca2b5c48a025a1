#include "packs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wg/io.h"
#include "wg/path.h"

#define LEAST_OBJECTS 100 /* git keeps fewer as loose objects */
#define BLOCK WG_MIB

static bool is_large(int dir, const char *name) {
    uint32_t head[3]; /* a signature, a version and the number of objects */
    wg_autoclose int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, head, sizeof head) == sizeof head && ntohl(head[2]) >= LEAST_OBJECTS;
}

static void add_file(json_object *files, const char *name, const struct stat *st) {
    json_object *file = wg_json_push_object(files);
    wg_json_set_str(file, "name", name);
    wg_json_set_int(file, "size", st->st_size);
}

void packs_list_new(const char *folder, const wg_strv *known, json_object *files) {
    wg_auto(wg_strv) names = {0};
    wg_autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir >= 0)
        wg_list_folder(dir, "", wg_collect_name, &names);
    WG_STRV_EACH(name, &names) {
        wg_autofree char *index = wg_format("%.*s.idx", (int)strcspn(name, "."), name);
        struct stat of_pack, of_index;
        if (wg_ends_with(name, ".pack") && !wg_strv_contains(known, name) && is_large(dir, name) &&
            fstatat(dir, name, &of_pack, 0) == 0 && fstatat(dir, index, &of_index, 0) == 0) {
            add_file(files, name, &of_pack);
            add_file(files, index, &of_index); /* last, since it makes git read the pack */
        }
    }
}

int packs_send(const char *folder, json_object *files, int client) {
    WG_JSON_EACH(file, files) {
        wg_autofree char *path = wg_path_join(folder, wg_json_str(file, "name"));
        wg_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
        for (off_t at = 0, size = wg_json_int(file, "size"); at < size;)
            if (sendfile(client, fd, &at, (size_t)(size - at)) <= 0)
                return -EIO;
    }
    return 0;
}

static int receive_file(int host, json_object *file, const char *folder, bool *is_stored) {
    wg_autofree char *block = wg_alloc(BLOCK), *draft = wg_format("%s/tmp_pack_XXXXXX", folder),
                     *path = wg_path_join(folder, wg_json_str(file, "name"));
    wg_autoclose int fd = *is_stored && access(path, F_OK) < 0 ? mkostemp(draft, O_CLOEXEC) : -1;
    bool is_whole = fd >= 0;
    int64_t left = wg_json_int(file, "size");
    for (ssize_t got; left > 0 && (got = recv(host, block, WG_MIN((size_t)left, BLOCK), MSG_WAITALL)) > 0;
         left -= got)
        is_whole = is_whole && wg_write_all(fd, block, (size_t)got) == 0;
    mode_t mask = umask(0);
    umask(mask);
    *is_stored =
        is_whole && left == 0 && fchmod(fd, 0444 & ~mask) == 0 && fsync(fd) == 0 && rename(draft, path) == 0;
    if (fd >= 0 && !*is_stored)
        unlink(draft);
    return left > 0 ? -ECONNRESET : 0;
}

int packs_receive(int host, json_object *files, const char *folder) {
    bool is_stored = folder != NULL;
    int r = 0;
    WG_JSON_EACH(file, files)
        r = r ?: receive_file(host, file, folder ?: "", &is_stored);
    return r;
}
