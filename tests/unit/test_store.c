#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "harness.h"
#include "wg/store.h"

static wg_store *open_store(void) {
    wg_store *store = NULL;
    wg_error error = {""};
    ck_assert_msg(wg_store_open("store", "/ws", &store, &error) == 0, "%s", error.message);
    return store;
}

static int hold(wg_store *store, const char *path, const char *text) {
    wg_auto(wg_buf) bytes = {0};
    wg_buf_puts(&bytes, text);
    wg_entry entry = {.type = S_IFREG};
    wg_content content = {.st.st_mode = S_IFREG | 04750, .fd = -1, .text = &bytes};
    ck_assert_int_eq(wg_blob_make(store, &content, &entry.blob), 0);
    return wg_store_put(store, path, &entry);
}

static void assert_holds(const wg_store *store, const char *path, const char *text) {
    const wg_entry *entry = wg_map_get(&store->overlay, path);
    ck_assert_ptr_nonnull(entry);
    wg_auto(wg_buf) bytes = {0};
    wg_autoclose int fd = wg_blob_open(store, entry->blob);
    ck_assert_int_eq(wg_read_content(fd, 99, &bytes), 0);
    ck_assert_str_eq(wg_buf_str(&bytes), text);
}

static void fill(void) {
    wg_autoptr(wg_store) store = open_store();
    ck_assert_int_eq(hold(store, "a", "first"), 0);
    ck_assert_int_eq(hold(store, "b\n\xff\"", "second"), 0);
}

START_TEST(keeps_any_name_and_no_set_id_bit) {
    fill();
    wg_autoptr(wg_store) store = open_store();
    assert_holds(store, "b\n\xff\"", "second");
    shell("test $(stat -c %a store/blobs/1) = 750; test $(stat -c %a store) = 700");
}

START_TEST(drops_a_torn_last_record_and_its_blob) {
    fill();
    shell("truncate -s -5 store/journal");
    wg_autoptr(wg_store) store = open_store();
    ck_assert_uint_eq(store->overlay.count, 1);
    assert_holds(store, "a", "first");
    shell("test $(ls store/blobs) = 1");
}

START_TEST(refuses_damage_before_the_end_and_deletes_nothing) {
    fill();
    shell("sed -i 1s/^/x/ store/journal");
    wg_store *store = NULL;
    wg_error error;
    ck_assert_int_eq(wg_store_open("store", "/ws", &store, &error), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(error.message, "line 1"));
    shell("test -e store/blobs/1 -a -e store/blobs/2");
}

START_TEST(refuses_a_newer_format_and_a_second_opener) {
    wg_store *second = NULL;
    wg_store *first = open_store();
    ck_assert_int_eq(wg_store_open("store", "/ws", &second, NULL), -EBUSY);
    wg_store_free(first);
    put("store/format", "2\n");
    ck_assert_int_eq(wg_store_open("store", "/ws", &second, NULL), -EPROTONOSUPPORT);
}

START_TEST(a_write_that_fails_halfway_changes_nothing) {
    fill();
    wg_store *store = open_store();
    struct stat st;
    struct rlimit usual;
    ck_assert(stat("store/journal", &st) == 0 && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    wg_entry gone = {0};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)st.st_size + 9, usual.rlim_max});
    int r = wg_store_put(store, "a", &gone);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_lt(r, 0);
    ck_assert_int_eq(hold(store, "c", "third"), 0);
    wg_store_free(store);

    wg_autoptr(wg_store) again = open_store();
    assert_holds(again, "a", "first");
    assert_holds(again, "c", "third");
}

START_TEST(tidying_keeps_what_is_live) {
    wg_store *store = open_store();
    for (int i = 0; i < 600; i++)
        ck_assert_int_eq(hold(store, "a", i == 599 ? "last" : "earlier"), 0);
    ck_assert_int_eq(wg_store_mark(store, "fact", "true"), 0);
    wg_store_tidy(store);
    wg_store_free(store);
    shell("test $(wc -l <store/journal) = 2; test $(ls store/blobs | wc -l) = 1");
    wg_autoptr(wg_store) again = open_store();
    assert_holds(again, "a", "last");
    ck_assert_pstr_eq(wg_map_get(&again->marks, "fact"), "true");
}

START_TEST(a_blob_that_a_crash_left_linked_gets_its_own_inode) {
    fill();
    shell("ln store/blobs/1 plain");
    wg_autoptr(wg_store) store = open_store();
    put("plain", "changed");
    assert_holds(store, "a", "first");
}

static const wg_entry *entry_at(const wg_store *store, const char *path) {
    const wg_entry *entry = wg_map_get(&store->overlay, path);
    ck_assert_ptr_nonnull(entry);
    return entry;
}

START_TEST(an_approval_is_one_record_and_a_new_version_ends_it) {
    fill();
    wg_digest state = wg_hash_bytes("x", 1);
    wg_store *store = open_store();
    wg_auto(wg_approval) approval = {0};
    WG_MAP_EACH(node, &store->overlay)
        wg_approval_add(&approval, node->value, (wg_packed_digest[]){wg_digest_pack(state.hex)});
    ck_assert_int_eq(wg_store_approve(store, &approval), 0);
    shell("test $(wc -l <store/journal) = 3");
    ck_assert(entry_at(store, "a")->approved);
    ck_assert_int_eq(wg_store_put(store, "a", entry_at(store, "a")), 0);
    wg_store_free(store);

    wg_autoptr(wg_store) again = open_store();
    ck_assert(!entry_at(again, "a")->approved);
    ck_assert(entry_at(again, "b\n\xff\"")->approved);
    ck_assert(wg_entry_began_from(entry_at(again, "b\n\xff\""), &state));
    assert_holds(again, "b\n\xff\"", "second");
}

START_TEST(entries_share_a_command_for_as_long_as_one_has_it) {
    wg_autoptr(wg_store) store = open_store();
    wg_entry entry = {.writer.command = (char[]){"pip install"}};
    ck_assert_int_eq(wg_store_put(store, "a", &entry), 0);
    ck_assert_int_eq(wg_store_put(store, "b", &entry), 0);
    ck_assert_ptr_eq(entry_at(store, "a")->writer.command, entry_at(store, "b")->writer.command);
    ck_assert_int_eq(wg_store_drop(store, "a"), 0);
    ck_assert_str_eq(entry_at(store, "b")->writer.command, "pip install");
    ck_assert_int_eq(wg_store_drop(store, "b"), 0);
    ck_assert_uint_eq(store->texts.count, 0);
}

/* Format 1 as it was released. Every later wgctl must open this. */
START_TEST(opens_format_1) {
    put("store/format", "1\n");
    put("store/blobs/1f", "held");
    put("store/journal",
        "{\"entry:.envrc\":{\"blob\":31,\"type\":32768,\"ino\":0,\"base\":\"\",\"base_text\":0,"
        "\"time\":1700000000,\"uid\":1000,\"pid\":7,\"command\":\"sh\",\"under\":null}}\n");
    wg_autoptr(wg_store) store = open_store();
    assert_holds(store, ".envrc", "held");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, keeps_any_name_and_no_set_id_bit);
    tcase_add_test(tests, drops_a_torn_last_record_and_its_blob);
    tcase_add_test(tests, refuses_damage_before_the_end_and_deletes_nothing);
    tcase_add_test(tests, refuses_a_newer_format_and_a_second_opener);
    tcase_add_test(tests, a_write_that_fails_halfway_changes_nothing);
    tcase_add_test(tests, tidying_keeps_what_is_live);
    tcase_add_test(tests, a_blob_that_a_crash_left_linked_gets_its_own_inode);
    tcase_add_test(tests, an_approval_is_one_record_and_a_new_version_ends_it);
    tcase_add_test(tests, entries_share_a_command_for_as_long_as_one_has_it);
    tcase_add_test(tests, opens_format_1);
}
