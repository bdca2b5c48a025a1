#include "confine.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "wg/confine.h"
#include "wg/daemon.h"
#include "wg/path.h"

extern void __sanitizer_set_report_path(const char *path) __attribute__((weak));

/* A sanitizer writes its reports where its options say, runs a symbolizer, and finds leaks with ptrace. */
static bool is_sanitized(void) {
    return __sanitizer_set_report_path != NULL;
}

static void allow_sanitizer(wg_file_rights *rights) {
    static const char *const variables[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"};
    wg_auto(wg_strv) options = {0};
    for (size_t i = 0; i < WG_COUNT(variables); i++)
        wg_strv_split(&options, getenv(variables[i]) ?: "", ": ");
    WG_STRV_EACH(option, &options)
        if (wg_after(option, "log_path="))
            wg_strv_consume(&rights->write, wg_path_parent(wg_after(option, "log_path=")));
    wg_strv_add(&rights->execute, "/usr");
}

static int confine_files(const wg_strv *folders, const wg_strv *programs) {
    wg_auto(wg_file_rights) rights = {.reads_all = true};
    wg_strv_add(&rights.write, "/dev/null");
    WG_STRV_EACH(folder, folders)
        wg_strv_add(&rights.write, folder);
    WG_STRV_EACH(program, programs)
        wg_strv_add(&rights.execute, program);
    if (is_sanitized())
        allow_sanitizer(&rights);
    return wg_confine_files(&rights);
}

bool wg_daemon_has_landlock(void) {
    return wg_landlock_abi() >= 2;
}

bool wg_daemon_has_seccomp(void) {
    /* A kernel with filters gets as far as reading this one. */
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 && errno == EFAULT;
}

int daemon_confine(const wg_strv *folders, const wg_strv *programs) {
    int r = wg_sys(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (r == 0 && wg_daemon_has_landlock())
        r = confine_files(folders, programs);
    return r == 0 && wg_daemon_has_seccomp() ? wg_confine_refusing(is_sanitized() ? "" : "ptrace") : r;
}
