/* Growing bytes and growing lists of strings. Both start as {0} and own their memory. */
#pragma once

#include "wg/base.h"

typedef struct wg_buf {
    char *data; /* NULL until something is added; then followed by a NUL */
    size_t len, capacity;
} wg_buf;

void wg_buf_add(wg_buf *buf, const void *data, size_t len);
void wg_buf_puts(wg_buf *buf, const char *text);
void wg_buf_putc(wg_buf *buf, char c);
void wg_buf_put_number(wg_buf *buf, uint64_t number);
void wg_buf_printf(wg_buf *buf, const char *format, ...) WG_PRINTF(2, 3);
/* Makes room for `len` more bytes and returns where they go. Count them with wg_buf_resize(). */
char *wg_buf_reserve(wg_buf *buf, size_t len);
/* Sets the length, within what was added or reserved. */
void wg_buf_resize(wg_buf *buf, size_t len);
/* The content as a C string: never NULL. */
const char *wg_buf_str(const wg_buf *buf);
/* Hands the content over as a C string, and leaves the buffer empty. */
char *wg_buf_take(wg_buf *buf);
bool wg_buf_equal(const wg_buf *a, const wg_buf *b);
void wg_buf_clear(wg_buf *buf);

typedef struct wg_strv {
    char **items; /* NULL until something is added; then ended by a NULL, as execv() wants */
    size_t count;
} wg_strv;

#define WG_STRV_EACH(item, strv)                                                                             \
    for (const char *const *item##_at = (const char *const *)(strv)->items, *item;                           \
         item##_at && ((item) = *item##_at); item##_at++)

void wg_strv_add(wg_strv *strv, const char *text);
/* As wg_strv_add(), but owns `text` from now on. */
void wg_strv_consume(wg_strv *strv, char *text);
void wg_strv_add_unique(wg_strv *strv, const char *text);
/* Adds each non-empty piece of `text` between any of the `separators`. */
void wg_strv_split(wg_strv *strv, const char *text, const char *separators);
bool wg_strv_contains(const wg_strv *strv, const char *text);
char *wg_strv_join(const wg_strv *strv, const char *separator);
void wg_strv_clear(wg_strv *strv);
