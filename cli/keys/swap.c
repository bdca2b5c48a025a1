#include "swap.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <strings.h>

#define BASIC "Basic "
#define TELLING_BYTES 3

void swap_list_clear(swap_list *list) {
    wg_strv_clear(&list->from);
    wg_strv_clear(&list->to);
}

static void insert(wg_strv *texts, size_t at, const char *text) {
    wg_strv_add(texts, text);
    char *added = texts->items[texts->count - 1];
    memmove(texts->items + at + 1, texts->items + at, (texts->count - 1 - at) * sizeof *texts->items);
    texts->items[at] = added;
}

/* The longest come first, since one secret may hold another. */
void swap_add(swap_list *list, const char *from, const char *to) {
    if (strlen(from) != strlen(to))
        abort();
    if (!*from || wg_strv_contains(&list->from, from))
        return;
    size_t at = 0;
    while (at < list->from.count && strlen(list->from.items[at]) >= strlen(from))
        at++;
    insert(&list->from, at, from);
    insert(&list->to, at, to);
}

void swap_add_all(swap_list *list, const swap_list *more) {
    for (size_t i = 0; i < more->from.count; i++)
        swap_add(list, more->from.items[i], more->to.items[i]);
}

static char *encode(const char *data, size_t len) {
    char *text = wg_alloc(BASE64_ENCODE_RAW_LENGTH(len) + 1);
    base64_encode_raw(text, len, (const uint8_t *)data);
    return text;
}

static bool decode(const char *text, wg_buf *out) {
    struct base64_decode_ctx state;
    size_t len = BASE64_DECODE_LENGTH(strlen(text));
    base64_decode_init(&state);
    if (!base64_decode_update(&state, &len, (uint8_t *)wg_buf_reserve(out, len + 1), strlen(text), text))
        return false;
    wg_buf_resize(out, len);
    return base64_decode_final(&state);
}

/* The characters that depend on `text` alone, when `lead` bytes of a group come before it. */
static char *encode_within(const char *text, size_t lead) {
    wg_autofree char *padded = wg_format("%*s%s", (int)lead, "", text),
                     *whole = encode(padded, strlen(padded));
    size_t first = (lead * 8 + 5) / 6, end = strlen(padded) * 8 / 6;
    return wg_strndup(whole + first, end > first ? end - first : 0);
}

void swap_add_with_base64(swap_list *list, const char *from, const char *to) {
    swap_add(list, from, to);
    for (size_t lead = 0; lead < 3; lead++) {
        wg_autofree char *old = encode_within(from, lead), *new = encode_within(to, lead);
        swap_add(list, old, new);
    }
}

/* Replaces what begins before `limit`. */
static bool replace(const swap_list *list, char *data, size_t len, size_t limit) {
    bool found = false;
    for (size_t i = 0; i < list->from.count; i++) {
        size_t size = strlen(list->from.items[i]);
        for (char *at = data; (at = memmem(at, len - (size_t)(at - data), list->from.items[i], size)) &&
                              (size_t)(at - data) < limit;
             at += size) {
            memcpy(at, list->to.items[i], size);
            found = true;
        }
    }
    return found;
}

bool swap_apply(const swap_list *list, char *data, size_t len) {
    return len > 0 && replace(list, data, len, len);
}

/* Where a tail begins that might grow into `text`. The agent can see what is kept back, and may get the host
 * to echo its guesses. So the answer depends on only the first bytes of a secret, and on its punctuation. */
static size_t unfinished_at(const char *text, const char *data, size_t len) {
    size_t found = len, size = strlen(text);
    for (size_t at = len; at-- > 0 && len - at < size;) {
        if (!isalnum((unsigned char)data[at]) && (!data[at] || !strchr(text, data[at])))
            break;
        if (memcmp(data + at, text, WG_MIN(len - at, (size_t)TELLING_BYTES)) == 0)
            found = at;
    }
    return found;
}

size_t swap_apply_so_far(const swap_list *list, char *data, size_t len) {
    size_t ready = len;
    WG_STRV_EACH(text, &list->from) {
        size_t at = unfinished_at(text, data, len);
        ready = WG_MIN(ready, at);
    }
    if (ready > 0)
        replace(list, data, len, ready);
    return ready;
}

bool swap_apply_to_value(const swap_list *list, wg_buf *value, swap_list *back) {
    if (swap_apply(list, value->data, value->len))
        return true;
    wg_auto(wg_buf) plain = {0};
    if (strncasecmp(wg_buf_str(value), BASIC, strlen(BASIC)) != 0 ||
        !decode(value->data + strlen(BASIC), &plain))
        return false;
    wg_autofree char *before = encode(plain.data, plain.len);
    if (!swap_apply(list, plain.data, plain.len))
        return false;
    wg_autofree char *after = encode(plain.data, plain.len);
    swap_add(back, after, before);
    wg_buf_resize(value, strlen(BASIC));
    wg_buf_puts(value, after);
    return true;
}
