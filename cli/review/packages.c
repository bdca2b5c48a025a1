/* A node_modules folder, summed up by its packages. A change of version accounts for a package's files, so
 * what is left to read is what changed without one. */
#include "render.h"
#include "wg/path.h"
#include "wg/references.h"

#define MANIFEST "package.json"
#define BOOKKEEPING ".package-lock.json .pnpm/lock.yaml .yarn-integrity .yarn-state.yml"

enum {
    NAMED = 12 /* of each list */
};

typedef enum topic {
    ALTERED,
    LINKS,
    SCRIPTS,
    PROGRAMS,
    ADDED,
    UPDATED,
    REMOVED,
    OTHER,
    TOPICS,
} topic;

static const struct {
    const char *label;
    term_style style;
} topics[TOPICS] = {
    [ALTERED] = {"Changed, with no new version:", TERM_DANGER},
    [LINKS] = {"Links that lead out of it:", TERM_WARNING},
    [SCRIPTS] = {"Install scripts:", TERM_COMMAND},
    [PROGRAMS] = {"New programs:", TERM_PLAIN},
    [ADDED] = {"Added:", TERM_PLAIN},
    [UPDATED] = {"New version:", TERM_PLAIN},
    [REMOVED] = {"Removed:", TERM_PLAIN},
    [OTHER] = {"Other files:", TERM_WARNING},
};

typedef enum side {
    BEFORE,
    AFTER,
    SIDES
} side;

static const char *const side_names[SIDES] = {"before", "after"};

/* The changed files of one package's folder. */
typedef struct package {
    const char *folder;
    const char *name;
    json_object *manifest[SIDES]; /* NULL if it is absent, unchanged or unreadable */
    size_t count[SIDES];
    wg_map files; /* path within the folder -> file */
} package;

typedef struct summary {
    const char *root;
    wg_map packages; /* folder -> package */
    wg_map lists[TOPICS];
    wg_map *explained;
} summary;

static void package_free(void *value) {
    package *p = value;
    json_object_put(p->manifest[BEFORE]);
    json_object_put(p->manifest[AFTER]);
    wg_map_clear(&p->files);
    free(p);
}

static void summary_clear(summary *s) {
    wg_map_clear(&s->packages);
    for (topic which = 0; which < TOPICS; which++)
        wg_map_clear(&s->lists[which]);
}

bool review_item_is_packages(json_object *item) {
    return wg_is_one_of(wg_json_str(item, "rule"), "installed-packages node-modules") &&
           !wg_is_one_of(wg_json_str(item, "kind"), "file config") &&
           !wg_path_has_part(wg_json_str(item, "path"), ".yarn");
}

static bool is_type(json_object *file, side which, const char *type) {
    return wg_streq(wg_json_str(wg_json_get(file, side_names[which]), "type"), type);
}

/* Where the innermost package's name starts in a path within node_modules, and in *end where it ends. */
static const char *package_name_in(const char *inner, const char **end) {
    const char *name = inner;
    for (const char *at = inner; (at = strstr(at, "/" WG_NODE_MODULES "/")); at++)
        name = at + strlen("/" WG_NODE_MODULES "/");
    *end = strchrnul(name, '/');
    if (*name == '@' && **end)
        *end = strchrnul(*end + 1, '/');
    return name;
}

bool review_sums_up_packages(json_object *item, json_object *file) {
    const char *inner = wg_path_within(wg_json_str(file, "path"), wg_json_str(item, "path")), *end = "";
    if (inner)
        package_name_in(inner, &end);
    return wg_streq(end, "/" MANIFEST) || is_type(file, AFTER, "symlink");
}

static void list(summary *s, topic which, char *text) {
    wg_autofree char *owned = text;
    wg_map_put(&s->lists[which], owned, NULL);
}

static void explain(summary *s, json_object *file) {
    wg_map_put(s->explained, wg_json_str(file, "path"), NULL);
}

static json_object *parse_manifest(json_object *file, side which) {
    wg_auto(wg_buf) text = {0};
    return term_file_content(file, side_names[which], &text) ? wg_json_parse(wg_buf_str(&text), text.len)
                                                             : NULL;
}

static void add_to_package(summary *s, const char *inner, const char *name, const char *end,
                           json_object *file) {
    wg_autofree char *folder = wg_strndup(inner, (size_t)(end - inner));
    package *p = wg_map_get(&s->packages, folder);
    if (!p) {
        p = wg_alloc(sizeof *p);
        p->folder = wg_map_put(&s->packages, folder, p)->key;
        p->name = p->folder + (name - inner);
    }
    wg_map_put(&p->files, end, file);
    for (side which = 0; which < SIDES; which++) {
        p->count[which] += wg_json_get(file, side_names[which]) != NULL;
        if (wg_streq(end, "/" MANIFEST))
            p->manifest[which] = parse_manifest(file, which);
    }
}

static void note_link(summary *s, const char *inner, json_object *file) {
    const char *target = wg_json_str(wg_json_get(file, "after"), "data");
    wg_autofree char *folder = wg_path_parent(wg_json_str(file, "path"));
    wg_autofree char *joined = wg_path_join(*target == '/' ? "" : folder, target);
    wg_autofree char *place = wg_path_normalize(joined);
    if (!*target || !wg_path_within(place, s->root))
        list(s, LINKS, wg_format("%s → %s", inner, *target ? target : "?"));
}

static void sort_file(summary *s, json_object *file) {
    const char *inner = wg_path_within(wg_json_str(file, "path"), s->root), *end;
    bool is_new = !wg_json_get(file, "before"), is_gone = !wg_json_get(file, "after");
    if (!inner ||
        ((is_new || is_type(file, BEFORE, "folder")) && (is_gone || is_type(file, AFTER, "folder"))))
        return;
    if (is_type(file, AFTER, "symlink"))
        note_link(s, inner, file);
    const char *name = package_name_in(inner, &end);
    /* Package managers link each package to where they keep it, and each program to its package. */
    bool is_program = wg_after(name, ".bin/");
    bool is_link = !*end && is_type(file, is_gone ? BEFORE : AFTER, "symlink");
    if (is_program && is_new && name == inner)
        list(s, PROGRAMS, wg_strdup(end + 1));
    if (((is_program || is_link) && (is_new || is_gone)) || wg_is_one_of(inner, BOOKKEEPING))
        explain(s, file);
    else if (*name != '.' && !is_link)
        add_to_package(s, inner, name, end, file);
    else if (!is_link)
        list(s, OTHER, wg_strdup(inner));
}

static const char *version_of(const package *p, side which) {
    return wg_json_str(p->manifest[which], "version");
}

/* Whether all of the package came, or all of it went. */
static bool is_only(const package *p, side which) {
    return *version_of(p, which) && p->count[which == BEFORE ? AFTER : BEFORE] == 0;
}

static void explain_package(summary *s, const package *p) {
    WG_MAP_EACH(node, &p->files)
        explain(s, node->value);
}

static bool have_same_files(const package *earlier, const package *later) {
    WG_MAP_EACH(node, &earlier->files) {
        json_object *other = wg_json_get(wg_map_get(&later->files, node->key), "after");
        if (!wg_streq(wg_json_str(wg_json_get(node->value, "before"), "sha256"),
                      wg_json_str(other, "sha256")))
            return false;
    }
    return earlier->files.count == later->files.count;
}

static void note_scripts(summary *s, const package *p) {
    static const char *const stages[] = {"preinstall", "install", "postinstall"};
    json_object *scripts = wg_json_get(p->manifest[AFTER], "scripts");
    for (size_t i = 0; i < WG_COUNT(stages); i++)
        if (*wg_json_str(scripts, stages[i]))
            list(s, SCRIPTS, wg_format("%s (%s)", p->name, wg_json_str(scripts, stages[i])));
    if (!wg_json_get(scripts, "install") && wg_json_get(wg_map_get(&p->files, "/binding.gyp"), "after"))
        list(s, SCRIPTS, wg_format("%s (node-gyp rebuild)", p->name));
}

/* Lists a package that only came or only went. */
static void sum_up_alone(summary *s, const package *p, side which) {
    if (which == AFTER)
        note_scripts(s, p);
    list(s, which == AFTER ? ADDED : REMOVED, wg_format("%s %s", p->name, version_of(p, which)));
    explain_package(s, p);
}

/* `earlier` and `later` are one folder, or two where the package has moved. */
static void sum_up(summary *s, const package *earlier, const package *later) {
    const char *from = version_of(earlier, BEFORE), *to = version_of(later, AFTER);
    bool only_moved = earlier != later && wg_streq(from, to) && have_same_files(earlier, later);
    if (!only_moved) {
        note_scripts(s, later);
        if (!*from || !*to || wg_streq(from, to)) {
            list(s, ALTERED,
                 wg_format("%s (%s)", later->folder, term_count(later->files.count, "file").text));
            return;
        }
        list(s, UPDATED, wg_format("%s %s → %s", later->name, from, to));
    }
    explain_package(s, earlier);
    explain_package(s, later);
}

/* Takes from `gone`, whose keys are "NAME VERSION FOLDER", the package that `later` replaces. */
static const package *take_replaced(wg_map *gone, const package *later, bool same_version) {
    wg_autofree char *start = same_version ? wg_format("%s %s ", later->name, version_of(later, AFTER))
                                           : wg_format("%s ", later->name);
    const wg_map_node *node = wg_map_seek(gone, start);
    const package *earlier = node && wg_after(node->key, start) ? node->value : NULL;
    if (earlier) {
        wg_autofree char *key = wg_strdup(node->key);
        wg_map_remove(gone, key);
    }
    return earlier;
}

static void summary_make(summary *s, json_object *item, json_object *files, wg_map *explained) {
    *s = (summary){wg_json_str(item, "path"), .packages.free_value = package_free, .explained = explained};
    WG_JSON_EACH(file, files)
        sort_file(s, file);

    wg_auto(wg_map) gone = {0}, unpaired = {0};
    WG_MAP_EACH(node, &s->packages) {
        const package *p = node->value;
        wg_autofree char *key = wg_format("%s %s %s", p->name, version_of(p, BEFORE), p->folder);
        if (is_only(p, BEFORE))
            wg_map_put(&gone, key, node->value);
        else if (!is_only(p, AFTER))
            sum_up(s, p, p);
    }
    WG_MAP_EACH(node, &s->packages) {
        const package *earlier = is_only(node->value, AFTER) ? take_replaced(&gone, node->value, true) : NULL;
        if (earlier)
            sum_up(s, earlier, node->value);
        else if (is_only(node->value, AFTER))
            wg_map_put(&unpaired, node->key, node->value);
    }
    WG_MAP_EACH(node, &unpaired) {
        const package *earlier = take_replaced(&gone, node->value, false);
        if (earlier)
            sum_up(s, earlier, node->value);
        else
            sum_up_alone(s, node->value, AFTER);
    }
    WG_MAP_EACH(node, &gone)
        sum_up_alone(s, node->value, BEFORE);
}

void review_explained_files(json_object *item, json_object *files, wg_map *paths) {
    wg_auto(summary) s;
    summary_make(&s, item, files, paths);
}

bool render_packages(term_page *page, json_object *item, json_object *files, bool all, wg_map *explained) {
    wg_auto(summary) s;
    summary_make(&s, item, files, explained);
    for (topic which = 0; which < TOPICS; which++)
        if (s.lists[which].count > 0) {
            term_begin(page, 2);
            term_words(page, which == ALTERED ? TERM_DANGER : TERM_PLAIN, "%s ", topics[which].label);
            term_hang(page, NULL);
            render_names(page, topics[which].style, &s.lists[which], all ? SIZE_MAX : NAMED, 'd');
        }
    return all || WG_MAX(s.lists[ALTERED].count, s.lists[LINKS].count) <= NAMED;
}
