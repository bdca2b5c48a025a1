/* Numbers, times and states in words. */
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "render.h"

WG_PRINTF(1, 2) static phrase phrase_of(const char *format, ...) {
    phrase made;
    va_list values;
    va_start(values, format);
    vsnprintf(made.text, sizeof made.text, format, values);
    va_end(values);
    return made;
}

static phrase with_commas(size_t number) {
    return number < 1000 ? phrase_of("%zu", number)
                         : phrase_of("%s,%03zu", with_commas(number / 1000).text, number % 1000);
}

phrase render_count(size_t count, const char *noun) {
    return phrase_of("%s %s%s", with_commas(count).text, noun, count == 1 ? "" : "s");
}

phrase render_waiting(size_t count) {
    return phrase_of("%s wait%s", count ? render_count(count, "change").text : "Nothing",
                     count > 1 ? "" : "s");
}

phrase render_size(int64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return render_count((size_t)bytes, "byte");
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < WG_COUNT(units); unit++)
        amount /= 1024;
    return phrase_of("%.1f %s", amount, units[unit]);
}

phrase render_time(int64_t when) {
    struct tm then, now;
    phrase made;
    if (!localtime_r(&(time_t){when}, &then) || !localtime_r(&(time_t){time(NULL)}, &now))
        return phrase_of("%lld", (long long)when);
    if (then.tm_year == now.tm_year && then.tm_yday == now.tm_yday)
        strftime(made.text, sizeof made.text, "%H:%M", &then);
    else
        strftime(made.text, sizeof made.text, "%Y-%m-%d %H:%M", &then);
    return made;
}

phrase render_duration(int64_t seconds) {
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"day", 86400}, {"hour", 3600}, {"minute", 60}};
    for (size_t i = 0; i < WG_COUNT(units); i++)
        if (seconds >= units[i].seconds * 7 / 4)
            return render_count((size_t)((seconds + units[i].seconds / 2) / units[i].seconds), units[i].name);
    return render_count((size_t)WG_MAX(seconds, 0), "second");
}

phrase render_user(int64_t uid) {
    const struct passwd *user = getpwuid((uid_t)uid);
    return user ? phrase_of("%s", user->pw_name) : phrase_of("%lld", (long long)uid);
}

const char *render_change(json_object *item) {
    static const char *const words[][2] = {{"added", "new"}, {"modified", "changed"}, {"mode", "new mode"}};
    const char *change = wg_json_str(item, "change");
    for (size_t i = 0; i < WG_COUNT(words); i++)
        if (wg_streq(change, words[i][0]))
            return words[i][1];
    return change;
}

term_style render_danger(json_object *item) {
    int64_t danger = wg_json_int(item, "danger");
    return danger >= 3 ? TERM_DANGER : danger == 2 ? TERM_WARNING : TERM_PLAIN;
}
