/* A stack of tables as one text. Git merges tables at will, so only this can be compared with another. */
#include <inttypes.h>

#include "reftable.h"
#include "wg/path.h"
#include "wg/reftable.h"
#include "wg/repository.h"

#define TABLES_LIMIT (256 * WG_MIB)
#define TEXT_LIMIT (512 * WG_MIB)

const char *wg_stack_get(const wg_map *map, const char *name) {
    return wg_map_get(map, name) ?: "";
}

void wg_stack_set(wg_map *map, const char *name, const char *value) {
    map->free_value = free;
    if (*value)
        wg_map_put(map, name, wg_strdup(value));
    else
        wg_map_remove(map, name);
}

void wg_stack_clear(wg_stack *stack) {
    wg_map_clear(&stack->refs);
    wg_map_clear(&stack->logs);
}

static bool is_word(const char *name) {
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ')
            return false;
    return *name;
}

typedef struct reading {
    wg_map refs;
    wg_map lines; /* by "NAME UPDATE" */
    size_t bytes; /* logs are deflated, and names share their starts */
} reading;

static void reading_clear(reading *r) {
    wg_map_clear(&r->refs);
    wg_map_clear(&r->lines);
}

static int take_record(void *data, const char *name, bool is_log, uint64_t update, const char *text) {
    reading *r = data;
    const char *target = text && !is_log ? wg_after(text, "ref: ") : NULL;
    if (!is_word(name) || (target && !is_word(target)))
        return -EBADMSG;
    wg_autofree char *key = is_log ? wg_format("%s %016" PRIx64, name, update) : wg_strdup(name);
    wg_stack_set(is_log ? &r->lines : &r->refs, key, text ?: "");
    return (r->bytes += strlen(key) + strlen(text ?: "")) > TEXT_LIMIT ? -EFBIG : 0;
}

int wg_stack_read(wg_tree *tree, const char *gitdir, const wg_buf *list, wg_buf *text) {
    wg_autofree char *folder = wg_path_join(gitdir, "reftable");
    wg_auto(wg_buf) present = {0}, unsorted = {0};
    wg_auto(wg_strv) names = {0};
    wg_auto(reading) r = {0};
    int result = list ? 0 : wg_git_read(tree, gitdir, WG_REFTABLE_LIST, WG_MIB, &present);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    wg_strv_split(&names, wg_buf_str(list ?: &present), "\n");
    size_t room = TABLES_LIMIT; /* for all of them, since a list can name one table many times */
    WG_STRV_EACH(name, &names) {
        wg_auto(wg_buf) bytes = {0};
        result = strchr(name, '/') ? -EBADMSG : wg_git_read(tree, folder, name, room, &bytes);
        room -= bytes.len;
        if (result < 0 || (result = wg_reftable_read_records(&bytes, take_record, &r)) < 0)
            return result == -ENOENT ? -ESTALE : result; /* git has just merged that table into another */
    }
    WG_MAP_EACH(node, &r.refs)
        wg_buf_printf(&unsorted, "ref %s %s\n", node->key, (const char *)node->value);
    WG_MAP_EACH(node, &r.lines)
        wg_buf_printf(&unsorted, "log %.*s %s\n", (int)strcspn(node->key, " "), node->key,
                      (const char *)node->value);
    wg_auto(wg_stack) stack;
    wg_stack_parse(&unsorted, &stack);
    wg_stack_print(&stack, text);
    return 0;
}

/* The lines of one log follow each other. */
void wg_stack_parse(const wg_buf *text, wg_stack *out) {
    wg_auto(wg_strv) lines = {0};
    wg_auto(wg_buf) log = {0};
    *out = (wg_stack){0};
    wg_strv_split(&lines, wg_buf_str(text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *next = i + 1 < lines.count ? lines.items[i + 1] : "";
        char *rest = lines.items[i];
        size_t head = strlen(rest) > 4 ? 4 + strcspn(rest + 4, " ") : 0;
        bool goes_on = strncmp(rest, next, head + 1) == 0;
        const char *kind = strsep(&rest, " "), *name = strsep(&rest, " ");
        if (rest && wg_streq(kind, "ref"))
            wg_stack_set(&out->refs, name, rest);
        if (!rest || !wg_streq(kind, "log"))
            continue;
        wg_buf_printf(&log, "%s\n", rest);
        if (!goes_on) {
            wg_stack_set(&out->logs, name, log.data);
            wg_buf_clear(&log);
        }
    }
}

void wg_stack_print(const wg_stack *stack, wg_buf *text) {
    WG_MAP_EACH(node, &stack->refs)
        wg_buf_printf(text, "ref %s %s\n", node->key, (const char *)node->value);
    WG_MAP_EACH(node, &stack->logs) {
        wg_auto(wg_strv) lines = {0};
        wg_strv_split(&lines, node->value, "\n");
        WG_STRV_EACH(line, &lines)
            wg_buf_printf(text, "log %s %s\n", node->key, line);
    }
}

bool wg_reftable_is_table(const char *path) {
    wg_autofree char *folded = wg_path_folded(path);
    return wg_after(folded, "reftable/") && (wg_ends_with(folded, ".ref") || wg_ends_with(folded, ".log"));
}

static int is_stash(void *data, const char *name, const char *value) {
    (void)data;
    return value && wg_is_one_of(name, "refs/stash MERGE_AUTOSTASH");
}

bool wg_reftable_has_stash(const wg_buf *table) {
    return wg_reftable_read(table, is_stash, is_stash, NULL) > 0;
}
