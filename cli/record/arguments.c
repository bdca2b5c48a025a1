#include "arguments.h"

#include <ctype.h>

#include "wg/text.h"

static const struct {
    const char *format;
    int hours, minutes, seconds; /* from the first second that it covers to the last */
} forms[] = {
    {"%Y-%m-%d %H:%M:%S"},        {"%Y-%m-%dT%H:%M:%S"},    {"%Y-%m-%d %H:%M", 0, 0, 59},
    {"%Y-%m-%dT%H:%M", 0, 0, 59}, {"%Y-%m-%d", 23, 59, 59}, {"%H:%M:%S"},
    {"%H:%M", 0, 0, 59},
};

static int64_t seconds_of(struct tm parts, bool utc) {
    parts.tm_isdst = -1;
    return utc ? timegm(&parts) : mktime(&parts);
}

/* strptime() takes the 31st of any month. */
static bool day_exists(const struct tm *parts) {
    struct tm day = {.tm_year = parts->tm_year, .tm_mon = parts->tm_mon, .tm_mday = parts->tm_mday};
    timegm(&day);
    return day.tm_mday == parts->tm_mday;
}

int record_parse_time(const char *text, time_t now, int64_t *first, int64_t *last) {
    int64_t ago;
    bool utc = wg_ends_with(text, "Z");
    /* A bare number could as well be a year. */
    if (wg_parse_seconds(text, &ago) == 0 && !isdigit((unsigned char)text[strlen(text) - 1])) {
        *first = *last = now - ago;
        return 0;
    }
    for (size_t i = 0; i < WG_COUNT(forms); i++) {
        struct tm parts = {0};
        (utc ? gmtime_r : localtime_r)(&now, &parts);
        parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
        const char *rest = strptime(text, forms[i].format, &parts);
        if (rest && *rest == '.' && wg_ends_with(forms[i].format, "%S"))
            rest += 1 + strspn(rest + 1, "0123456789");
        if (!rest || !wg_streq(rest, utc ? "Z" : "") || !day_exists(&parts))
            continue;
        *first = seconds_of(parts, utc);
        parts.tm_hour += forms[i].hours;
        parts.tm_min += forms[i].minutes;
        parts.tm_sec += forms[i].seconds;
        *last = seconds_of(parts, utc);
        return 0;
    }
    return -EINVAL;
}

int record_set_paths(json_object *request, const char *root, const wg_strv *typed) {
    json_object *paths = wg_json_add_array(request, "paths");
    WG_STRV_EACH(word, typed) {
        wg_autofree char *path = NULL;
        int r = cli_tree_path(root, word, &path);
        if (r < 0)
            return r;
        wg_json_push_str(paths, path);
    }
    return 0;
}
