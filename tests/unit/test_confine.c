/* Check runs each test in a process of its own, which the test then confines. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"
#include "wg/confine.h"

static int try_open(const char *path, int flags) {
    wg_autoclose int fd = open(path, flags | O_CLOEXEC, 0644);
    return fd < 0 ? wg_errno() : 0;
}

static int try_running(const char *program) {
    pid_t child;
    int status = -1, r = posix_spawn(&child, program, NULL, NULL, (char *[]){(char[]){"x"}, NULL}, environ);
    if (r == 0)
        waitpid(child, &status, 0);
    return r ? -r : status;
}

START_TEST(only_the_named_files_can_be_reached) {
    ck_assert_msg(wg_landlock_abi() >= 2, "this test needs Landlock 2, which Linux has since 5.19");
    shell("mkdir read write write/in; echo a | tee read/a write/a other >/dev/null");
    wg_auto(wg_file_rights) rights = {0};
    wg_strv_split(&rights.read, "read missing /proc", " "); /* the leak check reads /proc */
    wg_strv_add(&rights.write, "write");
    ck_assert_int_eq(wg_confine_files(&rights), 0);

    ck_assert_int_eq(try_open("read/a", O_RDONLY), 0);
    ck_assert_int_eq(try_open("read/a", O_WRONLY), -EACCES);
    ck_assert_int_eq(try_open("read/b", O_WRONLY | O_CREAT), -EACCES);
    ck_assert_int_eq(try_open("other", O_RDONLY), -EACCES);
    ck_assert_int_eq(try_open("write/a", O_RDWR | O_TRUNC), 0);
    ck_assert_int_eq(rename("write/a", "write/in/a"), 0);
    ck_assert_int_eq(wg_sys(unlink("other")), -EACCES);
}

START_TEST(only_the_named_programs_can_be_run) {
    wg_auto(wg_file_rights) rights = {.reads_all = true};
    put("other", "a");
    wg_strv_add(&rights.execute, "/bin/true");
    ck_assert_int_eq(wg_confine_files(&rights), 0);
    ck_assert_int_eq(try_open("other", O_RDONLY), 0);
    ck_assert_int_eq(try_running("/bin/true"), 0);
    ck_assert_int_eq(try_running("/bin/false"), -EACCES);
}

START_TEST(only_the_named_calls_can_be_made) {
    pid_t child = fork();
    if (child == 0) {
        /* ASan calls sigaltstack before _exit. */
        bool works = wg_confine_calls("getppid exit_group sigaltstack no_such_call") == 0 && getppid() > 0;
        _exit(works && socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == ENOSYS ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

START_TEST(further_calls_can_be_refused) {
    pid_t child = fork();
    if (child == 0) {
        bool keeps = wg_confine_refusing("") == 0 && socket(AF_INET, SOCK_STREAM, 0) < 0 && errno == EPERM &&
                     socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
        _exit(keeps && wg_confine_refusing("socket") == 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, further_calls_can_be_refused);
    tcase_add_test(tests, only_the_named_files_can_be_reached);
    tcase_add_test(tests, only_the_named_programs_can_be_run);
    tcase_add_test(tests, only_the_named_calls_can_be_made);
}
