/* Edits one config file towards another. Lines that stay are copied, and all others are written here from
 * their parsed form, as `git config` would write them: no byte of the other file's syntax gets through. */
#include "config.h"

typedef struct writer {
    const config_file *old, *new;
    wg_buf out;
    size_t copied;      /* how much of OLD's text is dealt with */
    size_t added;       /* how many of NEW's items are */
    const char *stem;   /* the section that the output is in */
    size_t last_header; /* the header of NEW that the output has reached */
    bool open;          /* the output ends in a continuation */
} writer;

/* An item's bytes, widened to whole lines where it has them to itself. */
static size_t line_begin(const config_file *file, const config_item *item) {
    size_t at = item->begin;
    while (at > 0 && is_blank(file->text->data[at - 1]))
        at--;
    return at;
}

static size_t line_end(const config_file *file, const config_item *item) {
    const char *data = file->text->data;
    size_t at = item->end, len = file->text->len;
    if (item->entry)
        return at;
    while (at < len && is_blank(data[at]))
        at++;
    return at < len && data[at] == '\n' ? at + 1 : item->end;
}

static void copy_until(writer *w, size_t end) {
    if (end > w->copied)
        wg_buf_add(&w->out, w->old->text->data + w->copied, end - w->copied);
    w->copied = WG_MAX(w->copied, end);
}

static void start_line(writer *w) {
    if (w->out.len > 0 && w->out.data[w->out.len - 1] != '\n')
        wg_buf_putc(&w->out, '\n');
    if (w->open)
        wg_buf_putc(&w->out, '\n');
    w->open = false;
}

/* Sections and names keep the letter case that they were given. They hold only letters, digits and '-'. */
static void write_header(writer *w, const config_file *file, const config_item *header) {
    size_t section = strcspn(header->stem, "."), length = strlen(header->stem);
    start_line(w);
    wg_buf_add(&w->out, file->text->data + header->begin, 1 + section);
    if (section + 1 < length) {
        wg_buf_puts(&w->out, " \"");
        for (size_t i = section + 1; i < length - 1; i++) {
            if (header->stem[i] == '"' || header->stem[i] == '\\')
                wg_buf_putc(&w->out, '\\');
            wg_buf_putc(&w->out, header->stem[i]);
        }
        wg_buf_putc(&w->out, '"');
    }
    wg_buf_puts(&w->out, "]\n");
    w->stem = header->stem;
}

static void enter_section(writer *w, const config_file *file, const config_item *item) {
    if (item->stem && !(w->stem && wg_streq(w->stem, item->stem)))
        write_header(w, file, &file->items[item->header]);
}

static void write_value(wg_buf *out, const char *value) {
    const char *quote = *value == ' ' || wg_ends_with(value, " ") || strpbrk(value, ";#\r") ? "\"" : "";
    wg_buf_printf(out, " = %s", quote);
    for (const char *c = value; *c; c++) {
        if (strchr("\n\t\"\\", *c))
            wg_buf_putc(out, '\\');
        wg_buf_putc(out, (char)(*c == '\n' ? 'n' : *c == '\t' ? 't' : *c));
    }
    wg_buf_puts(out, quote);
}

static void write_entry(writer *w, const config_item *item) {
    if (item->stem && item->header != w->last_header && w->new->items[item->header].twin == CONFIG_NOWHERE)
        write_header(w, w->new, &w->new->items[item->header]);
    w->last_header = item->header;
    enter_section(w, w->new, item);

    const char *name = w->new->text->data + item->begin;
    start_line(w);
    wg_buf_putc(&w->out, '\t');
    wg_buf_add(&w->out, name,
               strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"));
    if (item->entry->value)
        write_value(&w->out, item->entry->value);
    wg_buf_putc(&w->out, '\n');
}

/* Writes NEW's entries up to its next item with a twin, or without `sections` only up to a header. */
static void add_entries(writer *w, bool sections) {
    for (; w->added < w->new->count; w->added++) {
        const config_item *item = &w->new->items[w->added];
        if (item->twin != CONFIG_NOWHERE || (!item->entry && !sections))
            break;
        if (item->entry && item->key->take)
            write_entry(w, item);
    }
}

/* A header goes when NEW lacks it and it loses all its entries. */
static bool stays(const writer *w, size_t at) {
    const config_item *items = w->old->items, *item = &items[at];
    if (item->entry)
        return !item->key->take || (item->twin != CONFIG_NOWHERE &&
                                    wg_config_same_value(item->entry, w->new->items[item->twin].entry));
    size_t end = at + 1;
    for (; end < w->old->count && items[end].entry; end++)
        if (!items[end].key->take || items[end].twin != CONFIG_NOWHERE)
            return true;
    return item->twin != CONFIG_NOWHERE || end == at + 1;
}

static void edit_item(writer *w, size_t at) {
    const config_item *item = &w->old->items[at];
    copy_until(w, line_begin(w->old, item));
    if (!item->entry || item->twin != CONFIG_NOWHERE)
        add_entries(w, true);

    if (stays(w, at)) {
        if (item->entry)
            enter_section(w, w->old, item);
        w->stem = item->stem;
        copy_until(w, line_end(w->old, item));
        w->open = w->old->ends_open && at + 1 == w->old->count;
    } else {
        w->copied = line_end(w->old, item);
        start_line(w);
        if (item->twin != CONFIG_NOWHERE)
            write_entry(w, &w->new->items[item->twin]);
    }

    if (item->twin != CONFIG_NOWHERE) {
        w->added = item->twin + 1;
        w->last_header = w->new->items[item->twin].header;
        add_entries(w, false);
    }
}

/* Reads the result back: each key must have exactly the values of the side that it was to come from. */
static bool is_as_meant(const config_diff *diff, const wg_buf *text) {
    wg_auto(config_diff) check = {0};
    if (wg_config_diff_open(&check, &(wg_buf){0}, text, NULL) < 0)
        return false;
    size_t expected = 0;
    WG_MAP_EACH(node, &diff->keys) {
        const config_key *key = node->value, *found = wg_map_get(&check.keys, node->key);
        int side = key->take ? NEW : OLD;
        if (key->count[side] != (found ? found->count[NEW] : 0))
            return false;
        for (size_t i = 0; i < key->count[side]; i++)
            if (!wg_config_same_value(wg_config_diff_entry(diff, key, side, i),
                                      wg_config_diff_entry(&check, found, NEW, i)))
                return false;
        expected += key->count[side];
    }
    return expected == check.files[NEW].config.count;
}

int wg_config_diff_write(const config_diff *diff, wg_buf *out, wg_error *error) {
    writer w = {.old = &diff->files[OLD], .new = &diff->files[NEW], .last_header = CONFIG_NOWHERE};
    for (size_t i = 0; i < w.old->count; i++)
        edit_item(&w, i);
    copy_until(&w, w.old->text->len);
    add_entries(&w, true);

    bool sound = is_as_meant(diff, &w.out);
    if (sound)
        wg_buf_add(out, w.out.data, w.out.len);
    wg_buf_clear(&w.out);
    return sound ? 0 : wg_fail(error, -EBADMSG, "its changes cannot be written key by key");
}
