/* A Python environment, summed up by what in it would run. */
#include <fnmatch.h>

#include "render.h"
#include "wg/path.h"
#include "wg/references.h"

enum {
    NAMED = 16,    /* of each list */
    MOST_HOPS = 8, /* of the interpreter's symlinks */
};

static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static bool is_interpreter(const char *inner) {
    return wg_is_one_of(inner, "bin/python bin/pypy") || matches("bin/python[0-9]", inner) ||
           matches("bin/python[0-9].*[0-9t]", inner) || matches("bin/pypy[0-9]*", inner);
}

static bool runs_at_start(const char *inner) {
    static const char *const patterns[] = {"*.pth", "*/sitecustomize[./]*", "*/usercustomize[./]*"};
    for (size_t i = 0; i < WG_COUNT(patterns); i++)
        if (matches(patterns[i], inner))
            return true;
    return false;
}

bool review_is_startup_file(const char *root, const char *path) {
    const char *inner = wg_path_within(path, root);
    return !inner || wg_streq(inner, "pyvenv.cfg") || is_interpreter(inner) || runs_at_start(inner);
}

bool review_is_pyvenv_cfg(json_object *item, json_object *file) {
    const char *inner = wg_path_within(wg_json_str(file, "path"), wg_json_str(item, "path"));
    return inner && wg_streq(inner, "pyvenv.cfg") && wg_streq(wg_json_str(item, "kind"), "environment");
}

/* "name version" from the first part of the path that is a package's record, or NULL. */
static char *package_of(const char *inner) {
    static const char *const endings[] = {".dist-info/", ".egg-info/"};
    char *package = NULL;
    for (size_t i = 0; i < WG_COUNT(endings) && !package; i++) {
        const char *end = strstr(inner, endings[i]);
        wg_autofree char *folder = end ? wg_strndup(inner, (size_t)(end - inner)) : NULL;
        package = folder ? wg_strdup(wg_path_name(folder)) : NULL;
    }
    if (package && strchr(package, '-'))
        *strchr(package, '-') = ' ';
    if (!package && matches("conda-meta/*.json", inner))
        package = wg_strndup(wg_path_name(inner), strlen(wg_path_name(inner)) - strlen(".json"));
    return package;
}

typedef enum topic {
    AT_START,
    EXECUTABLES,
    PACKAGES,
    PACKAGES_GONE,
    CHANGED,
    TOPICS,
} topic;

static const struct {
    const char *label;
    term_style style;
} topics[TOPICS] = {
    [AT_START] = {"At each start:", TERM_COMMAND},   [EXECUTABLES] = {"New executables:", TERM_PLAIN},
    [PACKAGES] = {"Packages:", TERM_PLAIN},          [PACKAGES_GONE] = {"Packages gone:", TERM_PLAIN},
    [CHANGED] = {"Changed in place:", TERM_WARNING},
};

static void sort_file(wg_map *lists, const char *inner, json_object *file) {
    json_object *before = wg_json_get(file, "before"), *after = wg_json_get(file, "after");
    if (wg_streq(wg_json_str(after ? after : before, "type"), "folder"))
        return;
    wg_autofree char *package = package_of(inner);
    const char *program = wg_after(inner, "bin/");
    bool executable =
        wg_streq(wg_json_str(after, "type"), "file") ? wg_json_int(after, "mode") & 0111 : program != NULL;
    if (package)
        wg_map_put(&lists[after ? PACKAGES : PACKAGES_GONE], package, NULL);
    if (after && runs_at_start(inner))
        wg_map_put(&lists[AT_START], wg_ends_with(inner, "__init__.py") ? inner : wg_path_name(inner), NULL);
    if (after && before)
        wg_map_put(&lists[CHANGED], inner, NULL);
    else if (after && executable && !is_interpreter(inner))
        wg_map_put(&lists[EXECUTABLES], inner, NULL);
}

static void begin_topic(term_page *page, const char *label) {
    term_begin(page, 2);
    term_put(page, TERM_PLAIN, label);
    term_pad(page, 20);
    term_hang(page, NULL);
}

static const char *link_target(json_object *side) {
    return wg_streq(wg_json_str(side, "type"), "symlink") ? wg_json_str(side, "data") : NULL;
}

/* `sides` maps each name in bin/ to its new side. Names that lead to the same program share a line. */
static void render_interpreters(term_page *page, const wg_map *sides) {
    wg_auto(wg_map) said = {0};
    WG_MAP_EACH(name, sides) {
        const wg_map_node *end = name;
        for (int hops = 0;
             hops < MOST_HOPS && link_target(end->value) && wg_map_has(sides, link_target(end->value));
             hops++)
            end = wg_map_seek(sides, link_target(end->value));
        if (wg_map_has(&said, end->key))
            continue;
        wg_map_put(&said, end->key, NULL);
        begin_topic(page, "Interpreter:");
        term_words(page, TERM_PLAIN, "bin/%s", name->key);
        if (link_target(end->value))
            term_words(page, TERM_COMMAND, " → %s", link_target(end->value));
        else
            term_words(page, TERM_DANGER, " is a file of its own (%s), not a link to an installed Python",
                       term_size(wg_json_int(end->value, "size")).text);
        term_end(page);
    }
}

/* Its `home` decides which standard library is loaded. */
static void render_settings(term_page *page, json_object *file) {
    wg_auto(wg_buf) content = {0};
    wg_auto(wg_strv) settings = {0};
    if (term_file_content(file, "after", &content))
        wg_references_commands(wg_json_str(file, "path"), &content, &settings);
    WG_STRV_EACH(setting, &settings) {
        begin_topic(page, "pyvenv.cfg:");
        term_squeezed(page, TERM_PLAIN, setting, strlen(setting));
        term_end(page);
    }
}

void render_environment(term_page *page, json_object *item, json_object *files, bool all) {
    wg_map lists[TOPICS] = {0};
    wg_auto(wg_map) interpreters = {0};
    WG_JSON_EACH(file, files) {
        const char *inner = wg_path_within(wg_json_str(file, "path"), wg_json_str(item, "path"));
        if (inner)
            sort_file(lists, inner, file);
        if (inner && is_interpreter(inner) && wg_json_get(file, "after"))
            wg_map_put(&interpreters, wg_path_name(inner), wg_json_get(file, "after"));
    }
    render_interpreters(page, &interpreters);
    WG_JSON_EACH(file, files)
        if (review_is_pyvenv_cfg(item, file))
            render_settings(page, file);
    for (topic which = 0; which < TOPICS; which++) {
        if (lists[which].count) {
            begin_topic(page, topics[which].label);
            render_names(page, topics[which].style, &lists[which], all ? SIZE_MAX : NAMED, 'x');
        }
        wg_map_clear(&lists[which]);
    }
}
