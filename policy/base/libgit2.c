#include "wg/libgit2.h"

#include <dlfcn.h>

struct wg_libgit2 wg_libgit2;

int wg_libgit2_load(void) {
    static bool is_loaded;
    if (is_loaded)
        return 0;
    void *library = dlopen(WG_LIBGIT2_FOLDER "/libgit2.so." LIBGIT2_SOVERSION, RTLD_NOW);
    is_loaded = library != NULL;
#define FIND(name) is_loaded = is_loaded && (wg_libgit2.name = dlsym(library, "git_" #name));
    WG_LIBGIT2_FUNCTIONS(FIND)
    if (!is_loaded)
        wg_warn("cannot load libgit2 %s, so install it: %s", LIBGIT2_SOVERSION, dlerror());
    return is_loaded ? 0 : -ELIBACC;
}

int wg_libgit2_start(void) {
    static bool is_started;
    is_started = is_started || (wg_libgit2_load() == 0 && wg_libgit2.libgit2_init() >= 0);
    return is_started ? 0 : -ELIBACC;
}
