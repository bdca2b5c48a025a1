#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wg/objects.h"
#include "wg/path.h"

static char top[] = "/var/tmp/wg-unit-XXXXXX";
static char folder[PATH_MAX];

const char *scratch(void) {
    return folder;
}

const char *test_sources(void) {
    return TEST_SOURCES;
}

static int run_shell(const char *command) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-ec", command, NULL);
        _exit(127);
    }
    waitpid(child, &status, 0);
    return status;
}

void shell(const char *command) {
    ck_assert_msg(run_shell(command) == 0, "failed: %s", command);
}

void put(const char *path, const char *text) {
    wg_autofree char *parent = wg_path_parent(path);
    ck_assert(!*parent || wg_make_folders(parent, 0755) == 0);
    wg_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    ck_assert_int_eq(wg_write_all(fd, text, strlen(text)), 0);
}

wg_disk *scratch_disk(void) {
    wg_disk *disk = NULL;
    ck_assert_int_eq(wg_disk_open(folder, &disk, NULL), 0);
    return disk;
}

static void enter_scratch(void) {
    wg_autofree char *own = wg_format("%s/XXXXXX", top);
    ck_assert_ptr_nonnull(mkdtemp(own));
    wg_autofree char *home = wg_path_join(own, "home");
    snprintf(folder, sizeof folder, "%s/ws", own);
    ck_assert(mkdir(home, 0700) == 0 && mkdir(folder, 0755) == 0 && chdir(folder) == 0);
    setenv("HOME", home, 1);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("XDG_STATE_HOME");
    unsetenv("GIT_CONFIG_GLOBAL");
}

int main(int argc, char **argv) {
    wg_objects_serve_if_asked(argc, argv);
    if (!mkdtemp(top)) {
        perror(top);
        return EXIT_FAILURE;
    }
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 180);
    tcase_add_checked_fixture(tests, enter_scratch, NULL);
    add_tests(tests);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);

    wg_autofree char *clean_up = wg_format("chmod -R u+rwx %s; rm -rf %s", top, top);
    return run_shell(clean_up) == 0 && passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
