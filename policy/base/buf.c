#include "wg/buf.h"

#include <stdarg.h>
#include <stdio.h>

char *wg_buf_reserve(wg_buf *buf, size_t len) {
    if (!buf->data || buf->len + len >= buf->capacity) {
        buf->capacity = WG_MAX(2 * buf->capacity, buf->len + len + 64);
        buf->data = wg_realloc(buf->data, buf->capacity, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void wg_buf_resize(wg_buf *buf, size_t len) {
    buf->len = len;
    if (buf->data)
        buf->data[len] = '\0';
}

void wg_buf_add(wg_buf *buf, const void *data, size_t len) {
    char *end = wg_buf_reserve(buf, len);
    if (len > 0)
        memcpy(end, data, len);
    wg_buf_resize(buf, buf->len + len);
}

void wg_buf_puts(wg_buf *buf, const char *text) {
    wg_buf_add(buf, text, strlen(text));
}

void wg_buf_putc(wg_buf *buf, char c) {
    wg_buf_add(buf, &c, 1);
}

void wg_buf_put_number(wg_buf *buf, uint64_t number) {
    char digits[20], *at = digits + sizeof digits;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    wg_buf_add(buf, at, (size_t)(digits + sizeof digits - at));
}

/* Without the attribute, gcc warns of the path for a null format that its own UBSan adds. */
__attribute__((nonnull)) void wg_buf_printf(wg_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    va_start(arguments, format);
    vsnprintf(wg_buf_reserve(buf, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buf->len += (size_t)length;
}

const char *wg_buf_str(const wg_buf *buf) {
    return buf->data ? buf->data : "";
}

char *wg_buf_take(wg_buf *buf) {
    char *text = buf->data ? buf->data : wg_strdup("");
    *buf = (wg_buf){0};
    return text;
}

bool wg_buf_equal(const wg_buf *a, const wg_buf *b) {
    return a->len == b->len && memcmp(wg_buf_str(a), wg_buf_str(b), a->len) == 0;
}

void wg_buf_clear(wg_buf *buf) {
    free(buf->data);
    *buf = (wg_buf){0};
}

void wg_strv_consume(wg_strv *strv, char *text) {
    if ((strv->count & (strv->count - 1)) == 0)
        strv->items = wg_realloc(strv->items, 2 * strv->count + 2, sizeof(char *));
    strv->items[strv->count++] = text;
    strv->items[strv->count] = NULL;
}

void wg_strv_add(wg_strv *strv, const char *text) {
    wg_strv_consume(strv, wg_strdup(text));
}

void wg_strv_add_unique(wg_strv *strv, const char *text) {
    if (!wg_strv_contains(strv, text))
        wg_strv_add(strv, text);
}

void wg_strv_split(wg_strv *strv, const char *text, const char *separators) {
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        wg_strv_consume(strv, wg_strndup(text, length));
        text += length;
    }
}

bool wg_strv_contains(const wg_strv *strv, const char *text) {
    WG_STRV_EACH(item, strv)
        if (wg_streq(item, text))
            return true;
    return false;
}

char *wg_strv_join(const wg_strv *strv, const char *separator) {
    wg_buf joined = {0};
    for (size_t i = 0; i < strv->count; i++)
        wg_buf_printf(&joined, "%s%s", i ? separator : "", strv->items[i]);
    return wg_buf_take(&joined);
}

void wg_strv_clear(wg_strv *strv) {
    for (size_t i = 0; i < strv->count; i++)
        free(strv->items[i]);
    free(strv->items);
    *strv = (wg_strv){0};
}
