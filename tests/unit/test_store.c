#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"
#include "wg/store.h"

static int try_to_open(wg_store **out, wg_error *error) {
    wg_autoptr(wg_store) store = NULL;
    int r = wg_store_open("store", "/ws", &store, error);
    if (r == 0 && (r = wg_store_load(store, error)) == 0)
        *out = wg_take(store);
    return r;
}

static wg_store *open_store(void) {
    wg_store *store = NULL;
    wg_error error = {""};
    ck_assert_msg(try_to_open(&store, &error) == 0, "%s", error.message);
    return store;
}

static int hold(wg_store *store, const char *path, const char *text) {
    wg_auto(wg_buf) bytes = {0};
    wg_buf_puts(&bytes, text);
    wg_draft entry = {.type = S_IFREG};
    wg_content content = {.st.st_mode = S_IFREG | 04750, .fd = -1, .text = &bytes};
    ck_assert_int_eq(wg_blob_make(store, &content, &entry.blob), 0);
    return wg_store_put(store, path, &entry);
}

static void assert_holds(const wg_store *store, const char *path, const char *text) {
    const wg_entry *entry = wg_overlay_get(store, path);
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
    ck_assert_uint_eq(wg_overlay_count(store), 1);
    assert_holds(store, "a", "first");
    shell("test $(ls store/blobs) = 1");
}

START_TEST(refuses_damage_before_the_end_and_deletes_nothing) {
    fill();
    shell("sed -i 1s/^/x/ store/journal");
    wg_store *store = NULL;
    wg_error error;
    ck_assert_int_eq(try_to_open(&store, &error), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(error.message, "line 1"));
    shell("test -e store/blobs/1 -a -e store/blobs/2");
}

START_TEST(refuses_a_newer_format_and_a_second_opener) {
    wg_store *second = NULL;
    wg_store *first = open_store();
    ck_assert_int_eq(try_to_open(&second, NULL), -EBUSY);
    wg_store_free(first);
    put("store/format", "2\n");
    ck_assert_int_eq(try_to_open(&second, NULL), -EPROTONOSUPPORT);
}

START_TEST(a_write_that_fails_halfway_changes_nothing) {
    fill();
    wg_store *store = open_store();
    struct stat st;
    struct rlimit usual;
    ck_assert(stat("store/journal", &st) == 0 && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    wg_draft gone = {0};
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

START_TEST(a_change_breaks_the_seal) {
    fill();
    wg_store *store = open_store();
    ck_assert_int_eq(wg_store_seal(store), 0);
    ck_assert_int_eq(wg_store_seal(store), 0);
    shell("test $(wc -l <store/journal) = 3");
    ck_assert_int_eq(hold(store, "c", "third"), 0);
    shell("ln store/blobs/3 plain");
    wg_store_free(store);
    wg_autoptr(wg_store) again = open_store();
    put("plain", "changed");
    assert_holds(again, "c", "third");
}

static const wg_entry *entry_at(const wg_store *store, const char *path) {
    const wg_entry *entry = wg_overlay_get(store, path);
    ck_assert_ptr_nonnull(entry);
    return entry;
}

START_TEST(an_approval_is_one_record_and_a_new_version_ends_it) {
    fill();
    wg_digest state = wg_hash_bytes("x", 1);
    wg_store *store = open_store();
    wg_auto(wg_approval) approval = {0};
    WG_OVERLAY_EACH(node, store)
        wg_approval_add(&approval, node->value, (wg_packed_digest[]){wg_digest_pack(state.hex)});
    ck_assert_int_eq(wg_store_approve(store, &approval), 0);
    shell("test $(wc -l <store/journal) = 3");
    ck_assert(entry_at(store, "a")->is.approved);
    wg_auto(wg_draft) next = wg_draft_of(entry_at(store, "a"));
    ck_assert_int_eq(wg_store_put(store, "a", &next), 0);
    wg_store_free(store);

    wg_autoptr(wg_store) again = open_store();
    ck_assert(!entry_at(again, "a")->is.approved);
    ck_assert(entry_at(again, "b\n\xff\"")->is.approved);
    ck_assert(wg_entry_began_from(entry_at(again, "b\n\xff\""), &state));
    assert_holds(again, "b\n\xff\"", "second");
}

START_TEST(entries_share_a_writer_for_as_long_as_one_has_it) {
    wg_autoptr(wg_store) store = open_store();
    wg_draft entry = {.writer.command = (char[]){"pip install"}};
    ck_assert_int_eq(wg_store_put(store, "a", &entry), 0);
    ck_assert_int_eq(wg_store_put(store, "b", &entry), 0);
    ck_assert_ptr_eq(entry_at(store, "a")->writer, entry_at(store, "b")->writer);
    entry.writer.under = (char[]){"claude"};
    ck_assert_int_eq(wg_store_put(store, "a", &entry), 0);
    ck_assert_str_eq(entry_at(store, "a")->writer->under, "claude");
    ck_assert_str_eq(entry_at(store, "b")->writer->command, "pip install");
    ck_assert_ptr_null(entry_at(store, "b")->writer->under);
}

START_TEST(tidying_keeps_an_approval_that_has_begun) {
    wg_store *store = open_store();
    for (int i = 0; i < 600; i++)
        ck_assert_int_eq(hold(store, "a", "text"), 0);
    wg_auto(wg_approval) approval = {0};
    wg_approval_add(&approval, wg_overlay_get(store, "a"), &(wg_packed_digest){0});
    ck_assert_int_eq(wg_store_approve(store, &approval), 0);
    wg_store_tidy(store);
    wg_store_free(store);
    shell("test $(wc -l <store/journal) = 1");
    wg_autoptr(wg_store) again = open_store();
    ck_assert(entry_at(again, "a")->is.approved);
}

START_TEST(drops_an_entry_whose_blob_is_lost) {
    fill();
    shell("mv store/blobs/1 store/blobs/2.copy");
    wg_autoptr(wg_store) store = open_store();
    ck_assert_uint_eq(wg_overlay_count(store), 1);
    assert_holds(store, "b\n\xff\"", "second");
}

START_TEST(hashes_a_large_blob_again_once_it_changes) {
    wg_autoptr(wg_store) store = open_store();
    ck_assert_int_eq(hold(store, "a", ""), 0);
    shell("truncate -s 1M store/blobs/1");
    wg_digest first, remembered, changed;
    ck_assert_int_eq(wg_blob_digest(store, 1, &first), 0);
    shell("echo more >>store/blobs/1");
    ck_assert_int_eq(wg_blob_digest(store, 1, &remembered), 0);
    wg_blob_changing(store, 1);
    ck_assert_int_eq(wg_blob_digest(store, 1, &changed), 0);
    ck_assert_str_eq(remembered.hex, first.hex);
    ck_assert_str_ne(changed.hex, first.hex);
}

START_TEST(forgets_a_hash_that_a_write_overtook) {
    wg_autoptr(wg_store) store = open_store();
    ck_assert_int_eq(hold(store, "a", "first"), 0);
    wg_digest first;
    ck_assert_int_eq(wg_blob_digest(store, 1, &first), 0);
    wg_hashing job = {0};
    wg_hashing_add(store, &job, 1);
    wg_hashing_run(store, &job);
    wg_blob_changing(store, 1);
    shell("echo more >>store/blobs/1");
    wg_digest now;
    if (_i) { /* and someone else has hashed the new content since */
        shell("truncate -s 1M store/blobs/1");
        ck_assert_int_eq(wg_blob_digest(store, 1, &now), 0);
    }
    wg_hashing_end(store, &job);
    ck_assert_int_eq(wg_blob_digest(store, 1, &now), 0);
    ck_assert_str_ne(now.hex, first.hex);
}

START_TEST(a_spare_is_as_good_as_new_and_goes_with_the_store) {
    wg_store *store = open_store();
    struct stat wanted = {.st_mode = S_IFREG | 0400,
                          .st_uid = geteuid(),
                          .st_gid = getegid(),
                          .st_mtim.tv_sec = 7},
                st;
    wg_blob blob;
    for (int with_spare = 0; with_spare<2; with_spare += store->last_blob> blob) {
        wg_autoclose int fd = wg_blob_make_empty(store, &wanted, &blob);
        ck_assert(blob == store->last_blob && write(fd, "", 0) == 0 && fstat(fd, &st) == 0);
        ck_assert(st.st_mode == wanted.st_mode && st.st_mtim.tv_sec == 7);
        wg_store_preallocate(store);
    }
    wg_autofree char *spare = wg_format("store/blobs/%s", wg_blob_name_of(store->last_blob).text);
    ck_assert_int_eq(access(spare, F_OK), 0);
    wg_store_free(store);
    ck_assert_int_eq(access(spare, F_OK), -1);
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

/* Released stores were written by json-c, so every field and every byte must read as it wrote them. */
START_TEST(reads_what_json_c_wrote) {
    char bytes[256] = "";
    for (int i = 1; i < 256; i++)
        bytes[i - 1] = (char)i;
    wg_digest state = wg_hash_bytes("x", 1);
    wg_autofree char *key = wg_format("entry:%s", bytes);
    wg_autojson json_object *line = json_object_new_object();
    json_object *json = wg_json_add_object(line, key);
    wg_json_set_int(json, "blob", 0x1f);
    wg_json_set_int(json, "type", S_IFIFO);
    wg_json_set_int(json, "ino", INT64_MIN);
    wg_json_set_str(json, "base", state.hex);
    wg_json_set_int(json, "base_text", 0x20);
    wg_json_set_int(json, "time", 1700000000);
    wg_json_set_int(json, "uid", UINT32_MAX - 1);
    wg_json_set_int(json, "pid", 7);
    wg_json_set_str(json, "command", bytes);
    wg_json_set_str(json, "under", "");
    static const char *const traits[] = {"published", "request", "tentative",
                                         "conflict",  "granted", "approved"};
    wg_json_set_bool(json, traits[_i], true);
    wg_json_set_str(line, "mark:fact", bytes);
    wg_autofree char *text = wg_format("%s\n", wg_json_wire(line, NULL));
    put("store/format", "1\n");
    shell("mkdir store/blobs; mkfifo store/blobs/1f");
    put("store/journal", text);

    wg_autoptr(wg_store) store = open_store();
    const wg_entry *e = entry_at(store, bytes);
    ck_assert(e->blob == 0x1f && e->type == S_IFIFO && e->ino == (uint64_t)1 << 63 && e->base->text == 0x20);
    ck_assert(wg_entry_began_from(e, &state));
    ck_assert(e->writer->time == 1700000000 && e->writer->uid == UINT32_MAX - 1 && e->writer->pid == 7);
    ck_assert_str_eq(e->writer->command, bytes);
    ck_assert_pstr_eq(e->writer->under, "");
    ck_assert_pstr_eq(wg_map_get(&store->marks, "fact"), bytes);
    const bool found[] = {e->is.published, e->is.request, e->is.tentative,
                          e->is.conflict,  e->is.granted, e->is.approved};
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(found[i], i == _i);

    /* And it writes the same again. */
    wg_auto(wg_draft) draft = wg_draft_of(e);
    wg_auto(wg_batch) batch = {0};
    wg_batch_put(&batch, bytes, &draft);
    wg_batch_mark(&batch, "fact", bytes);
    ck_assert_int_eq(wg_store_commit(store, &batch), 0);
    shell("LC_ALL=C sed 's/,\"approved\":true//' store/journal | uniq | wc -l | grep -qx 1");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, keeps_any_name_and_no_set_id_bit);
    tcase_add_test(tests, drops_a_torn_last_record_and_its_blob);
    tcase_add_test(tests, refuses_damage_before_the_end_and_deletes_nothing);
    tcase_add_test(tests, refuses_a_newer_format_and_a_second_opener);
    tcase_add_test(tests, a_write_that_fails_halfway_changes_nothing);
    tcase_add_test(tests, tidying_keeps_what_is_live);
    tcase_add_test(tests, a_blob_that_a_crash_left_linked_gets_its_own_inode);
    tcase_add_test(tests, a_change_breaks_the_seal);
    tcase_add_test(tests, an_approval_is_one_record_and_a_new_version_ends_it);
    tcase_add_test(tests, entries_share_a_writer_for_as_long_as_one_has_it);
    tcase_add_test(tests, tidying_keeps_an_approval_that_has_begun);
    tcase_add_test(tests, drops_an_entry_whose_blob_is_lost);
    tcase_add_test(tests, hashes_a_large_blob_again_once_it_changes);
    tcase_add_loop_test(tests, forgets_a_hash_that_a_write_overtook, 0, 2);
    tcase_add_test(tests, a_spare_is_as_good_as_new_and_goes_with_the_store);
    tcase_add_test(tests, opens_format_1);
    tcase_add_loop_test(tests, reads_what_json_c_wrote, 0, 6);
}
