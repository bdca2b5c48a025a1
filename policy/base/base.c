#include "wg/base.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void *or_stop(void *memory) {
    if (!memory) {
        fputs("wgctl: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *wg_alloc(size_t size) {
    return or_stop(calloc(1, size ? size : 1));
}

void *wg_realloc(void *old, size_t count, size_t size) {
    return or_stop(reallocarray(old, count ? count : 1, size));
}

char *wg_strdup(const char *text) {
    return or_stop(strdup(text));
}

char *wg_strndup(const char *text, size_t length) {
    return or_stop(strndup(text, length));
}

char *wg_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_stop(length < 0 ? NULL : text);
}

void *wg_array_grow(void *array, size_t count, size_t size) {
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        array = wg_realloc(array, 2 * count, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void wg_closep(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

const char *wg_after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool wg_ends_with(const char *text, const char *suffix) {
    size_t whole = strlen(text), tail = strlen(suffix);
    return whole >= tail && memcmp(text + whole - tail, suffix, tail) == 0;
}

bool wg_is_one_of(const char *text, const char *words) {
    size_t length = strlen(text);
    while (*words) {
        size_t word = strcspn(words, " ");
        if (word == length && memcmp(words, text, length) == 0)
            return true;
        words += word + (words[word] == ' ');
    }
    return false;
}

void wg_error_set(wg_error *error, const char *format, ...) {
    if (!error)
        return;
    wg_error fresh; /* the old message may be one of the arguments */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

int64_t wg_now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t wg_now_ms(void) {
    return wg_now_us() / 1000;
}

int wg_processors(void) {
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
}
