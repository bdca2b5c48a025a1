#include <endian.h>

#include "support.h"
#include "wg/gitdir.h"

static bool is_inert(const wg_buf *bytes) {
    wg_autoptr(wg_disk) disk = scratch_disk();
    return wg_gitdir_is_inert(WG_GITFILE_INDEX,
                              &(wg_gitdir_case){NULL, &disk->tree, ".git", "index", NULL, bytes}, NULL);
}

static wg_tracked tracks(const char *path, const char *content, wg_buf *version) {
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_buf bytes = text_of(content);
    return wg_gitdir_tracks(&disk->tree, ".git", "", path, &bytes, version);
}

static void make_repository(const char *init, const char *then) {
    wg_autofree char *script =
        wg_format("git init -q %s .; mkdir -p .gix/hooks d/e far; echo a >.gix/hooks/a; echo a >far/a\n"
                  "for n in $(seq 200); do echo $n >d/e/$n; done; git add -A\n" GIT "commit -qm a; %s",
                  init, then);
    shell(script);
}

static const struct {
    const char *init, *then;
} formats[] = {
    {"", "true"},
    {"", "echo b >b; git add -N b"},
    {"", "git update-index --index-version 4"},
    {"--object-format=sha256", "true"},
    {"--object-format=sha256", "git -c index.threads=4 update-index --index-version 4"},
    {"", "git -c index.threads=4 update-index --force-write-index"},
    {"", "git -c index.threads=4 update-index --index-version 4"},
    {"", "git sparse-checkout set --sparse-index .gix d"},
};

START_TEST(reads_each_format) {
    make_repository(formats[_i].init, formats[_i].then);
    wg_auto(wg_buf) index = slurp(".git/index");
    ck_assert(is_inert(&index));
    ck_assert_int_eq(tracks("d/e/150", "150\n", NULL), WG_TRACKED_SAME);
    ck_assert_int_eq(tracks("d/e/150", "15\n", NULL), WG_TRACKED_CHANGED);
    ck_assert_int_eq(tracks("d/e/201", "", NULL), WG_TRACKED_NO);

    char *name = memmem(index.data, index.len, ".gix/", 5);
    name[3] = 't';
    ck_assert(!is_inert(&index));
}

START_TEST(merges_a_split_index) {
    make_repository("", "git update-index --split-index; echo new >d/e/150; echo b >b; git rm -q d/e/7\n"
                        "git -c splitIndex.maxPercentChange=100 add -A; test $(wc -c <.git/index) -lt 15000");
    wg_auto(wg_buf) index = slurp(".git/index");
    ck_assert(is_inert(&index));
    ck_assert_int_eq(tracks("d/e/150", "new\n", NULL), WG_TRACKED_SAME);
    ck_assert_int_eq(tracks("d/e/99", "99\n", NULL), WG_TRACKED_SAME);
    ck_assert_int_eq(tracks("b", "b\n", NULL), WG_TRACKED_SAME);
    ck_assert_int_eq(tracks("d/e/7", "7\n", NULL), WG_TRACKED_NO);
}

START_TEST(fetches_the_tracked_version) {
    make_repository("", _i ? "git gc -q" : "true");
    wg_auto(wg_buf) version = {0};
    ck_assert_int_eq(tracks("d/e/5", "secret", &version), WG_TRACKED_CHANGED);
    ck_assert_str_eq(wg_buf_str(&version), "5\n");
}

START_TEST(does_not_hang_on_an_object) {
    make_repository("", "file=.git/objects/$(git rev-parse :d/e/5 | sed 's|..|&/|'); rm $file; mkfifo $file");
    wg_auto(wg_buf) version = {0};
    ck_assert_int_eq(tracks("d/e/5", "secret", &version), WG_TRACKED_CHANGED);
    ck_assert_uint_eq(version.len, 0);
}

static void add_u32(wg_buf *bytes, size_t number) {
    uint32_t big = htobe32((uint32_t)number);
    wg_buf_add(bytes, &big, sizeof big);
}

static void add_zeros(wg_buf *bytes, size_t count) {
    while (count-- > 0)
        wg_buf_putc(bytes, '\0');
}

/* An index of version 2 with one entry, but without its extensions and checksum. */
static wg_buf index_with(const char *path, size_t stated_length) {
    wg_buf bytes = {0};
    wg_buf_puts(&bytes, "DIRC");
    add_u32(&bytes, 2);
    add_u32(&bytes, 1);
    add_zeros(&bytes, 24);
    add_u32(&bytes, 0100644);
    add_zeros(&bytes, 30);
    add_u32(&bytes, stated_length);
    wg_buf_puts(&bytes, path);
    add_zeros(&bytes, 8 - (62 + strlen(path)) % 8);
    return bytes;
}

static bool is_inert_when_closed(wg_buf *bytes) {
    add_zeros(bytes, 20);
    return is_inert(bytes);
}

static const struct {
    const char *path;
    bool inert;
} paths[] = {
    {"a/.gitignore", true},
    {"a.git/...", true},
    {"/a", false},
    {"../a", false},
    {"a/..", false},
    {"a/./b", false},
    {"a//b", false},
    {"a/", false},
    {"", false},
    {"a/.git", false},
    {".GIT/a", false},
    {".git. /a", false},
    {"GIT~1/a", false},
    {".g\xe2\x80\x8cit/a", false},
};

START_TEST(judges_a_path) {
    wg_auto(wg_buf) bytes = index_with(paths[_i].path, strlen(paths[_i].path));
    ck_assert(is_inert_when_closed(&bytes) == paths[_i].inert);
}

START_TEST(the_stated_length_must_be_the_real_one) {
    wg_auto(wg_buf) bytes = index_with("a/.gitx", 6);
    ck_assert(!is_inert_when_closed(&bytes));
}

/* Each is right for the odd rounds, and off by one for the even. */
START_TEST(offsets_must_match_the_entries) {
    wg_auto(wg_buf) bytes = index_with("a", 1);
    size_t end = bytes.len, error = _i % 2 == 0;
    if (_i < 2) {
        wg_buf_puts(&bytes, "IEOT");
        static const size_t words[] = {12, 1, 12, 1};
        for (size_t i = 0; i < WG_COUNT(words); i++)
            add_u32(&bytes, words[i] + (i == 2 ? error : 0));
    } else {
        wg_buf_puts(&bytes, "TREE"); /* git finds the marker even in here */
        add_u32(&bytes, 32);
        wg_buf_puts(&bytes, "EOIE");
        add_u32(&bytes, 24);
        add_u32(&bytes, end + error);
        add_zeros(&bytes, 20);
    }
    ck_assert(is_inert_when_closed(&bytes) == !error);
}

/* A thread starts its block without the previous path, and would read "a.git" as ".git". */
START_TEST(a_block_takes_nothing_over_from_the_one_before) {
    static const char *const added[] = {"a", ".git"};
    wg_auto(wg_buf) bytes = {0};
    size_t offsets[2];
    wg_buf_puts(&bytes, "DIRC");
    add_u32(&bytes, 4);
    add_u32(&bytes, 2);
    for (size_t i = 0; i < 2; i++) {
        offsets[i] = bytes.len;
        add_zeros(&bytes, 58);
        add_u32(&bytes, i + strlen(added[i]));
        wg_buf_putc(&bytes, '\0');
        wg_buf_add(&bytes, added[i], strlen(added[i]) + 1);
    }
    const size_t table[] = {0x49454f54 /* IEOT */, 20, 1, offsets[0], 1, offsets[1], 1};
    for (size_t i = 0; _i && i < WG_COUNT(table); i++)
        add_u32(&bytes, table[i]);
    ck_assert(is_inert_when_closed(&bytes) == !_i);
}

START_TEST(extensions_are_known_and_checked) {
    static const char undo[] = "../a\0000\0000\0000";
    wg_auto(wg_buf) bytes = index_with("a", 1);
    wg_buf_puts(&bytes, _i ? "REUC" : "NEXT");
    add_u32(&bytes, sizeof undo);
    wg_buf_add(&bytes, undo, sizeof undo);
    ck_assert(!is_inert_when_closed(&bytes));
}

START_TEST(the_config_decides_the_format) {
    static const char *const configs[] = {"[core]repositoryFormatVersion=1\n[extensions]objectFormat=sha256",
                                          "[core]repositoryFormatVersion=1\n[extensions]objectFormat=future",
                                          "[broken"};
    wg_auto(wg_buf) bytes = index_with("a", 1);
    put("common/config", configs[_i]);
    put(".git/commondir", "../common\n");
    ck_assert(!is_inert_when_closed(&bytes));
}

/* With longer IDs the flags and the path begin further on: here, within an innocent path. */
START_TEST(is_harmless_in_the_other_format_too) {
    static const char *const hidden[] = {".git/hooks/a", "../a", "/etc/a", "/no-such-folder/a"};
    wg_autofree char *path = wg_format("0123456789\x80%c%s", (char)strlen(hidden[_i]), hidden[_i]);
    wg_auto(wg_buf) bytes = index_with(path, strlen(path));
    add_zeros(&bytes, 20);
    ck_assert(is_inert(&bytes) == (_i == 3));

    shell("git init -q --object-format=sha256 .");
    wg_autoclose int fd = open("../index", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(wg_write_all(fd, bytes.data, bytes.len), 0);
    wg_autofree char *listed =
        wg_format("test \"$(GIT_INDEX_FILE=../index git ls-files --full-name)\" = %s", hidden[_i]);
    shell(listed);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, reads_each_format, 0, WG_COUNT(formats));
    tcase_add_loop_test(tests, is_harmless_in_the_other_format_too, 0, 4);
    tcase_add_test(tests, merges_a_split_index);
    tcase_add_loop_test(tests, fetches_the_tracked_version, 0, 2);
    tcase_add_test(tests, does_not_hang_on_an_object);
    tcase_add_loop_test(tests, judges_a_path, 0, WG_COUNT(paths));
    tcase_add_test(tests, the_stated_length_must_be_the_real_one);
    tcase_add_loop_test(tests, offsets_must_match_the_entries, 0, 4);
    tcase_add_loop_test(tests, a_block_takes_nothing_over_from_the_one_before, 0, 2);
    tcase_add_loop_test(tests, extensions_are_known_and_checked, 0, 2);
    tcase_add_loop_test(tests, the_config_decides_the_format, 0, 3);
}
