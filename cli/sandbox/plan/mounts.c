#include "mounts.h"

#include <fcntl.h>
#include <unistd.h>

#include "wg/io.h"
#include "wg/path.h"

#define MAX_LINKS 40

char *mounts_real_path(const char *path) {
    wg_autofree char *tidy = wg_path_normalize(path);
    if (*path == '/' && wg_streq(tidy, path) &&
        wg_has_no_symlink(path)) /* one call, and not one for each part */
        return wg_take(tidy);
    char *real = realpath(path, NULL);
    if (real || *path != '/' || wg_streq(path, "/"))
        return real ? real : wg_strdup(path);
    wg_autofree char *parent = wg_path_parent(path), *above = mounts_real_path(parent);
    return wg_path_join(above, wg_path_name(path));
}

static void free_entry(void *value) {
    mount_entry *entry = value;
    free(entry->source);
    free(entry);
}

mount_entry *mounts_put(sandbox_mounts *mounts, const char *path, mount_kind kind, const char *source,
                        const char *why) {
    mount_entry *entry = wg_alloc(sizeof *entry);
    *entry = (mount_entry){kind, source ? wg_strdup(source) : NULL, why};
    wg_map_put(&mounts->entries, path, entry);
    return entry;
}

void mounts_init(sandbox_mounts *mounts, const char *store) {
    wg_autofree char *stores = wg_path_parent(store);
    wg_autofree char *config = wg_xdg_folder("XDG_CONFIG_HOME", ".config");
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    *mounts = (sandbox_mounts){.entries.free_value = free_entry,
                               .home = mounts_real_path(wg_home()),
                               .stores = mounts_real_path(stores)};
    wg_strv_add(&mounts->never, mounts->stores);
    wg_strv_consume(&mounts->never, mounts_real_path(config));
    if (runtime && *runtime == '/')
        wg_strv_consume(&mounts->never, mounts_real_path(runtime));
    wg_strv_consume(&mounts->never, wg_format("/run/user/%u", getuid()));

    mounts_put(mounts, "/proc", MOUNT_PROC, NULL, "the sandbox's own processes");
    mounts_put(mounts, "/dev", MOUNT_DEV, NULL, "null, zero, random and terminals of its own");
    static const char *const scratch[] = {"/run", "/run/lock", "/tmp", "/var/tmp"};
    for (size_t i = 0; i < WG_COUNT(scratch); i++)
        mounts_put(mounts, scratch[i], MOUNT_SCRATCH, NULL, "gone after the run");
    mounts_put(mounts, "/var/run", MOUNT_LINK, "../run", "system");
    mounts_put(mounts, "/var/lock", MOUNT_LINK, "../run/lock", "system");
}

void sandbox_mounts_clear(sandbox_mounts *mounts) {
    wg_map_clear(&mounts->entries);
    wg_strv_clear(&mounts->never);
    wg_strv_clear(&mounts->own_folders);
    free(mounts->home);
    free(mounts->stores);
}

const mount_entry *mounts_cover(const sandbox_mounts *mounts, const char *path) {
    wg_autofree char *above = wg_strdup(path);
    for (char *cut = strchr(above, '\0'); cut && cut > above; cut = strrchr(above, '/')) {
        *cut = '\0';
        const mount_entry *entry = wg_map_get(&mounts->entries, above);
        if (entry)
            return entry;
    }
    return NULL;
}

bool mounts_shows(const sandbox_mounts *mounts, const char *path, mount_kind kind) {
    const mount_entry *entry = mounts_cover(mounts, path);
    return entry && entry->kind == kind;
}

void mounts_beneath(const sandbox_mounts *mounts, const char *folder, wg_strv *paths) {
    for (const wg_map_node *node = wg_map_beneath(&mounts->entries, folder); node;
         node = wg_map_within(wg_map_seek_past(&mounts->entries, node->key), folder))
        wg_strv_add(paths, node->key);
}

bool mounts_is_folder(const mount_entry *entry) {
    struct stat st;
    if (entry->kind == MOUNT_READ)
        return stat(entry->source, &st) == 0 && S_ISDIR(st.st_mode);
    return entry->kind != MOUNT_LINK && entry->kind != MOUNT_TEXT && entry->kind != MOUNT_HIDDEN_FILE;
}

/* Whether the sandbox has something of its own at this path, which the host's must not replace. */
static bool is_reserved(const sandbox_mounts *mounts, const char *real) {
    const mount_entry *exact = wg_map_get(&mounts->entries, real);
    return wg_streq(real, "/") || (exact && exact->kind == MOUNT_SCRATCH) ||
           wg_path_within(real, SANDBOX_OWN) || mounts_shows(mounts, real, MOUNT_PROC) ||
           wg_streq(real, "/dev");
}

static const char *unfit_for_guard(const sandbox_mounts *mounts, const char *folder) {
    if (wg_streq(folder, "/"))
        return "it is the whole file system";
    if (wg_path_within(mounts->home, folder))
        return "it is or holds your home folder, with your keys and your shell's startup files";
    if (is_reserved(mounts, folder) || wg_is_one_of(folder, "/usr /etc /var /opt /sys"))
        return "the sandbox needs that path for itself";
    if (wg_path_within(folder, mounts->stores))
        return "it lies among writeguard's stores";
    WG_STRV_EACH(never, &mounts->never)
        if (wg_path_within(never, folder))
            return "it holds writeguard's stores or policy, or $XDG_RUNTIME_DIR";
    return NULL;
}

int mounts_guard(sandbox_mounts *mounts, const char *folder, const char *why, wg_error *error) {
    const char *reason = unfit_for_guard(mounts, folder);
    if (reason)
        return wg_fail(error, -EPERM, "%s cannot be %s: %s. Use a project's own folder", folder, why, reason);
    mounts_put(mounts, folder, MOUNT_GUARDED, NULL, why);
    return 0;
}

/* Where a folder must stay the sandbox's own, a link within it takes the place of the folder's. */
static void note_link(const sandbox_mounts *mounts, const char *path, const char *target, const char *rest,
                      wg_strv *links) {
    wg_autofree char *link = wg_strdup(path);
    while (wg_strv_contains(&mounts->own_folders, link) && *(rest += strspn(rest, "/"))) {
        size_t length = strcspn(rest, "/");
        char *deeper = wg_format("%s/%.*s", link, (int)length, rest);
        free(link);
        link = deeper;
        rest += length;
    }
    wg_strv_add(links, link);
    wg_strv_consume(links, wg_streq(link, path) ? wg_strdup(target) : mounts_real_path(link));
}

/* Adds each symlink on the way, and then its target, to `links`. */
static int follow(const sandbox_mounts *mounts, const char *path, wg_strv *links, char **real) {
    wg_autofree char *done = wg_strdup("/"), *left = wg_strdup(path);
    for (const char *rest = left; *(rest += strspn(rest, "/"));) {
        size_t length = strcspn(rest, "/");
        wg_autofree char *joined = wg_format("%s/%.*s", done, (int)length, rest);
        wg_autofree char *next = wg_path_normalize(joined);
        rest += length;
        const mount_entry *entry = wg_map_get(&mounts->entries, next);
        if (entry && entry->kind == MOUNT_GUARDED)
            return -EXDEV;
        if (wg_streq(next, mounts->stores))
            return -EPERM;

        char target[PATH_MAX];
        ssize_t size = readlink(next, target, sizeof target - 1);
        if (size < 0 && errno != EINVAL)
            return wg_errno();
        if (size < 0) {
            free(done);
            done = wg_take(next);
            continue;
        }
        if (links->count / 2 >= MAX_LINKS)
            return -ELOOP;
        target[size] = '\0';
        note_link(mounts, next, target, rest, links);
        char *longer = wg_format("%s/%s", target, rest);
        free(left);
        rest = left = longer;
        if (*target == '/')
            done[1] = '\0';
    }
    *real = wg_take(done);
    return 0;
}

int mounts_resolve(const sandbox_mounts *mounts, const char *path, char **real) {
    wg_auto(wg_strv) links = {0};
    return follow(mounts, path, &links, real);
}

static void add_links(sandbox_mounts *mounts, const wg_strv *links, const char *why) {
    for (size_t i = 0; i < links->count; i += 2) {
        const char *link = links->items[i];
        if (!wg_map_has(&mounts->entries, link) && !is_reserved(mounts, link) &&
            !mounts_shows(mounts, link, MOUNT_DEV))
            mounts_put(mounts, link, MOUNT_LINK, links->items[i + 1], why);
    }
}

int mounts_link_home(sandbox_mounts *mounts) {
    wg_auto(wg_strv) links = {0};
    wg_autofree char *real = NULL;
    int r = follow(mounts, wg_home(), &links, &real);
    if (r < 0 || is_reserved(mounts, real) || mounts_shows(mounts, real, MOUNT_DEV))
        return r < 0 ? r : -EPERM;
    add_links(mounts, &links, "leads to the home");
    return 0;
}

static bool holds_personal_data(const sandbox_mounts *mounts, const char *real) {
    wg_autofree char *data = wg_xdg_folder("XDG_DATA_HOME", ".local/share");
    WG_STRV_EACH(never, &mounts->never)
        if (wg_path_within(never, real))
            return true;
    return wg_path_within(mounts->home, real) || wg_path_within(data, real);
}

static int expose(sandbox_mounts *mounts, const char *path, const char *why, bool named, char **out) {
    wg_auto(wg_strv) links = {0};
    wg_autofree char *real = NULL;
    struct stat st;
    int r = *path == '/' ? follow(mounts, path, &links, &real) : -EINVAL;
    if (r < 0 || (r = wg_sys(stat(real, &st))) < 0)
        return r;
    if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode))
        return -ENOTSUP;
    if (is_reserved(mounts, real) || (!named && holds_personal_data(mounts, real)))
        return -EPERM;
    WG_STRV_EACH(never, &mounts->never)
        if (wg_path_within(real, never))
            return -EPERM;

    add_links(mounts, &links, why);
    if (!mounts_shows(mounts, real, MOUNT_READ) && !wg_map_has(&mounts->entries, real))
        mounts_put(mounts, real, MOUNT_READ, real, why);
    if (out)
        *out = wg_take(real);
    return 0;
}

int mounts_expose(sandbox_mounts *mounts, const char *path, const char *why, char **real) {
    return expose(mounts, path, why, true, real);
}

int mounts_offer(sandbox_mounts *mounts, const char *path, const char *why, char **real) {
    return expose(mounts, path, why, false, real);
}

int mounts_offer_cache(sandbox_mounts *mounts, const char *path, char **real) {
    wg_autofree char *found = NULL;
    struct stat st;
    int r = mounts_resolve(mounts, path, &found);
    if (r < 0 || stat(found, &st) < 0 || !S_ISDIR(st.st_mode) || mounts_shows(mounts, found, MOUNT_CACHE))
        return r < 0 ? r : -ENOTDIR;
    wg_auto(wg_strv) replaced = {0};
    WG_MAP_EACH_WITHIN(node, &mounts->entries, found) {
        mount_kind kind = ((const mount_entry *)node->value)->kind;
        if (kind != MOUNT_READ && kind != MOUNT_LINK)
            return -EBUSY;
        wg_strv_add(&replaced, node->key);
    }
    if ((r = mounts_offer(mounts, path, "your cache", real)) < 0)
        return r;
    WG_STRV_EACH(one, &replaced)
        wg_map_remove(&mounts->entries, one);
    mounts_put(mounts, found, MOUNT_CACHE, found, "your cache; writes stay private");
    return 0;
}

void mounts_hide(sandbox_mounts *mounts, const char *path, bool folder, const char *why) {
    if (mounts_shows(mounts, path, MOUNT_READ))
        mounts_put(mounts, path, folder ? MOUNT_HIDDEN_FOLDER : MOUNT_HIDDEN_FILE, NULL, why);
}

bool mounts_looked(sandbox_mounts *mounts, const char *path, int result) {
    bool unreachable = result == -ENOENT || result == -ENOTDIR || result == -EACCES || result == -ELOOP;
    if (result < 0 && !unreachable && !*mounts->unchecked.message)
        wg_error_set(&mounts->unchecked, "cannot check %s for what the sandbox must not see: %s", path,
                     strerror(-result));
    return result >= 0;
}

void mounts_search(sandbox_mounts *mounts, int parent, const char *name, const char *path, int *fd,
                   wg_entry_fn visit, void *data) {
    wg_autoclose int folder = wg_sys(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    *fd = folder;
    if (mounts_looked(mounts, path, folder))
        mounts_looked(mounts, path, wg_list_open_folder(folder, visit, data));
    else if (folder == -EACCES && mounts_looked(mounts, path, wg_sys(faccessat(parent, name, X_OK, 0))))
        mounts_hide(mounts, path, true, "cannot be listed, so cannot be checked");
}

static bool is_needless(const sandbox_mounts *mounts, const char *path, const mount_entry *entry) {
    wg_autofree char *parent = wg_path_parent(path);
    const mount_entry *above = mounts_cover(mounts, parent);
    if (above && above->kind == MOUNT_CACHE) /* it shows all of the host's folder, and no socket */
        return true;
    if (!above || entry->kind == MOUNT_GUARDED || entry->layered)
        return false;
    if (entry->kind == MOUNT_HIDDEN_FILE || entry->kind == MOUNT_HIDDEN_FOLDER)
        return above->kind != MOUNT_READ;
    return above->kind == MOUNT_READ && (entry->kind == MOUNT_LINK || entry->kind == MOUNT_READ);
}

void mounts_prune(sandbox_mounts *mounts) {
    wg_auto(wg_strv) needless = {0};
    WG_MAP_EACH(node, &mounts->entries)
        if (is_needless(mounts, node->key, node->value))
            wg_strv_add(&needless, node->key);
    WG_STRV_EACH(path, &needless)
        wg_map_remove(&mounts->entries, path);
}
