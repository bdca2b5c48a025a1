/* Any files in log/ can be opened, listed and verified, and a record with any path is read back.
 *
 * The input is the file of heads, a byte 1, and a segment. */
#include <fcntl.h>
#include <unistd.h>

#include "wg/audit.h"
#include "wg/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int remove_entry(void *data, const char *name, mode_t type) {
    (void)type;
    return unlinkat(*(int *)data, name, 0);
}

static void plant(int folder, const char *name, const uint8_t *data, size_t size) {
    wg_autoclose int fd = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (wg_write_all(fd, data, size) < 0)
        abort();
}

static json_object *ask(wg_audit *audit, const char *text) {
    wg_autojson json_object *request = json_tokener_parse(text);
    json_object *reply = json_object_new_object();
    if (wg_audit_serve(audit, request, (uid_t)-1, reply, NULL) < 0)
        abort();
    return reply;
}

/* Only a head of the input's own can hide the stream of files. */
static void use(wg_audit *audit, const char *path, bool has_own_head) {
    wg_audit_record(audit, &(wg_event){.kind = "create", .path = path});
    wg_audit_record(audit, &(wg_event){.kind = "end", .path = path});
    json_object_put(ask(audit, "{\"verify\":true}"));
    wg_autojson json_object *reply = ask(audit, "{\"kinds\":[\"create\"]}");
    if (wg_json_length(wg_json_get(reply, "records")) == 0 && !has_own_head)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char top[] = "/dev/shm/wg-fuzz-XXXXXX";
    wg_autoclose int store = mkdtemp(top) ? open(top, O_RDONLY | O_CLOEXEC) : -1;
    if (store < 0 || mkdirat(store, "log", 0700) < 0)
        abort();
    wg_autoclose int folder = openat(store, "log", O_RDONLY | O_CLOEXEC);
    const uint8_t *split = memchr(data, 1, size);
    size_t heads = split ? (size_t)(split - data) : 0, segment = split ? heads + 1 : 0;
    plant(folder, "heads", data, heads);
    plant(folder, "decisions-000000000001.jsonl", data + segment, size - segment);

    wg_audit *audit = NULL;
    wg_autofree char *path = wg_strndup(size ? (const char *)data + segment : "", size - segment);
    if (wg_audit_open(store, 64 * WG_KIB, false, &audit, NULL) == 0)
        use(audit, path, heads > 1024);
    wg_audit_free(audit);
    wg_list_folder(folder, "", remove_entry, &folder);
    unlinkat(store, "log", AT_REMOVEDIR);
    rmdir(top);
    return 0;
}
