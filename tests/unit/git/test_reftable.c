/* Tables are built here, since Debian's git writes none. The scenarios have those of a current git. */
#include "support.h"
#include "wg/gitdir.h"
#include "wg/reftable.h"

#define HEADER                                                                                               \
    "REFT\1\0\20\0"                                                                                          \
    "\0\0\0\0\0\0\0\1"                                                                                       \
    "\0\0\0\0\0\0\0\1"
#define ID "aaaaaaaaaaaaaaaaaaaa"
#define OTHER_ID "bbbbbbbbbbbbbbbbbbbb"
#define BYTES(text)                                                                                          \
    { (char *)(text), sizeof(text) - 1 }

/* A record is the length of the shared prefix, that of the rest times 8 plus the type, the rest, the update's
 * number, and the value. */
#define BRANCH "\0\141refs/heads/a\0" ID
#define REPLACEMENT(id) "\0\161refs/replace/a\0" id

typedef struct example {
    bool inert;
    wg_buf records;
    size_t restart;   /* a second restart point */
    wg_buf index;     /* the records of an index block */
    size_t top_index; /* where the footer says that the index is, if not there */
} example;

static const example examples[] = {
    {true, BYTES(BRANCH)},
    {true, BYTES("\0\43HEAD\0\14refs/heads/a" BRANCH "\5\62tags/a\0" ID ID)},
    {false, BYTES(REPLACEMENT(ID))},
    {false, BYTES(BRANCH "\5\111replace/a\0" ID)},
    {true, BYTES("\0\160refs/replace/a\0")},
    {false, BYTES("\0\43HEAD\0\16refs/replace/a")},

    {true, BYTES(BRANCH BRANCH), .restart = 28 + 35},
    {false, BYTES(BRANCH BRANCH), .restart = 28 + 15},
    {false, BYTES(BRANCH "\13\11b\0" ID), .restart = 28 + 35},
    {true, BYTES(BRANCH), .index = BYTES("\0\140refs/heads/a\0")},
    {false, BYTES(BRANCH), .index = BYTES("\0\140refs/heads/a\53")},
    {false, BYTES(BRANCH), .top_index = 43},
    {false, BYTES("\1\11a\0" ID)},
    {false, BYTES("\0\14a\0" ID)},
    {false, BYTES("\0\141refs/heads/a\0short")},
};

static void add_number(wg_buf *out, size_t number, size_t bytes) {
    while (bytes-- > 0)
        wg_buf_putc(out, (char)(number >> 8 * bytes));
}

static void add_block(wg_buf *out, char type, const wg_buf *records, size_t restart) {
    size_t first = (type == 'r' ? out->len : 0) + 4, restarts = restart ? 2 : 1;
    wg_buf_putc(out, type);
    add_number(out, first + records->len + 3 * restarts + 2, 3);
    wg_buf_add(out, records->data, records->len);
    add_number(out, first, 3);
    add_number(out, restart, restart ? 3 : 0);
    add_number(out, restarts, 2);
}

static wg_buf build(const example *row) {
    wg_buf out = {0};
    wg_buf_add(&out, HEADER, sizeof HEADER - 1);
    add_block(&out, 'r', &row->records, row->restart);
    size_t index = row->index.len ? out.len : row->top_index;
    if (row->index.len)
        add_block(&out, 'i', &row->index, 0);
    wg_buf_add(&out, HEADER, sizeof HEADER - 1);
    add_number(&out, index, 8);
    wg_buf_add(&out, (char[36]){0}, 36);
    return out;
}

static bool is_inert(const example *row) {
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_auto(wg_buf) table = build(row);
    wg_gitdir_case change = {.tree = &disk->tree,
                             .host = &disk->tree,
                             .gitdir = ".git",
                             .path = "reftable/new.ref",
                             .after = &table};
    return wg_gitdir_is_inert(wg_gitdir_classify(change.path), &change, NULL);
}

START_TEST(judges_a_table) {
    ck_assert(is_inert(&examples[_i]) == examples[_i].inert);
}

START_TEST(the_hosts_own_replacement_may_be_compacted) {
    const example own = {.records = BYTES(REPLACEMENT(ID))},
                  other = {.records = BYTES(REPLACEMENT(OTHER_ID))};
    wg_auto(wg_buf) table = build(&own);
    put(".git/reftable/tables.list", "");
    wg_autoclose int fd = open(".git/reftable/old.ref", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(wg_write_all(fd, table.data, table.len), 0);
    ck_assert(!is_inert(&own));
    put(".git/reftable/tables.list", "old.ref\n");
    ck_assert(is_inert(&own) && !is_inert(&other));
}

START_TEST(a_list_cannot_have_one_table_read_without_end) {
    wg_auto(wg_buf) table = {0}, list = {0}, text = {0};
    wg_buf_add(&table, HEADER, sizeof HEADER - 1);
    while (table.len < WG_MIB)
        wg_buf_putc(&table, 'o'); /* a block that holds no refs */
    wg_buf_add(&table, HEADER, sizeof HEADER - 1);
    wg_buf_add(&table, (char[44]){0}, 44);
    put(".git/reftable/tables.list", "");
    ck_assert_int_eq(wg_write_file(AT_FDCWD, ".git/reftable/a.ref", table.data, table.len, 0600), 0);
    wg_autoptr(wg_disk) disk = scratch_disk();
    wg_buf_puts(&list, "a.ref\n");
    ck_assert_int_eq(wg_stack_read(&disk->tree, ".git", &list, &text), 0);
    for (int i = 0; i < 256; i++)
        wg_buf_puts(&list, "a.ref\n");
    ck_assert_int_eq(wg_stack_read(&disk->tree, ".git", &list, &text), -EFBIG);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, judges_a_table, 0, WG_COUNT(examples));
    tcase_add_test(tests, the_hosts_own_replacement_may_be_compacted);
    tcase_add_test(tests, a_list_cannot_have_one_table_read_without_end);
}
