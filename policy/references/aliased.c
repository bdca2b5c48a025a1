/* Bun, tsx and Deno send an import where a tsconfig.json or a deno.json says. The keys that do so are judged,
 * and each import is followed to all that they make of it. */
#include "reader.h"
#include "wg/path.h"

/* What the files that apply to one folder say. All of it is marked, and the paths are absolute. */
typedef struct aliases {
    wg_strv keys;    /* each may have one star */
    wg_strv targets; /* one for each key, as it was written */
    wg_strv folders; /* one for each key: that of its file */
    wg_strv bases;   /* each `baseUrl` */
    wg_strv loaded;  /* modules that come with no import */
    wg_map files;
} aliases;

void wg_aliases_free(void *value) {
    aliases *found = value;
    wg_strv *lists[] = {&found->keys, &found->targets, &found->folders, &found->bases, &found->loaded};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        wg_strv_clear(lists[i]);
    wg_map_clear(&found->files);
    free(found);
}

static char *beside(const char *folder, const char *path) {
    return wg_path_join(*path == '/' ? "" : folder, path);
}

static void add_marked(json_object *value, wg_strv *texts) {
    if (wg_document_string(value))
        wg_strv_consume(texts, wg_mark_text(wg_document_string(value)));
    WG_JSON_EACH(item, value)
        add_marked(item, texts);
}

/* In an import map, a final slash stands for what a star does in `paths`. */
static void add_map(aliases *found, const char *folder, json_object *map) {
    WG_DOCUMENT_EACH(member, map) {
        wg_auto(wg_strv) targets = {0};
        add_marked(member.value, &targets);
        wg_autofree char *key = wg_mark_text(member.key);
        const char *star = wg_ends_with(key, "/") ? "*" : "";
        WG_STRV_EACH(target, &targets) {
            wg_strv_consume(&found->keys, wg_format("%s%s", key, star));
            wg_strv_consume(&found->targets, wg_format("%s%s", target, star));
            wg_strv_add(&found->folders, folder);
        }
    }
}

static void read_settings(wg_reader *reader, aliases *found, const char *path);

/* `name` is a path, or a package with the settings. An installed one is guarded as a package. */
static void read_extended(wg_reader *reader, aliases *found, const char *folder, const char *name) {
    static const char *const suffixes[] = {"", ".json", "/tsconfig.json"};
    bool is_path = *name == '.' || *name == '/';
    wg_autofree char *above = wg_strdup(folder);
    do {
        wg_autofree char *packages = wg_path_join(above, is_path ? "" : WG_NODE_MODULES);
        wg_autofree char *stem = beside(packages, name);
        for (size_t i = 0; i < (wg_ends_with(name, ".json") ? 1 : WG_COUNT(suffixes)); i++) {
            wg_autofree char *path = wg_format("%s%s", stem, suffixes[i]);
            wg_autofree char *real = wg_reader_realpath(reader, path);
            if (is_path || S_ISREG(wg_reader_mode(reader, real)))
                read_settings(reader, found, is_path ? path : real);
        }
    } while (!is_path && wg_marked_go_up(above));
    if (!is_path)
        wg_follow_installed(reader);
}

static void read_settings(wg_reader *reader, aliases *found, const char *path) {
    wg_autofree char *normal = wg_path_normalize(path), *folder = wg_marked_parent(normal);
    if (wg_map_has(&found->files, normal) || S_ISDIR(wg_reader_mode(reader, path)) ||
        !wg_reader_descend(reader))
        return;
    wg_map_put(&found->files, normal, NULL);
    wg_reader_request(reader, path, WG_MANIFEST_ALIASES);
    wg_auto(wg_document) document = {0};
    wg_reader_document(reader, path, "json", &document);
    json_object *root = document.root, *options = wg_json_get(root, "compilerOptions");
    add_map(found, folder, wg_json_get(options, "paths"));
    add_map(found, folder, wg_json_get(root, "imports"));
    WG_DOCUMENT_EACH(scope, wg_json_get(root, "scopes"))
        add_map(found, folder, scope.value);

    wg_auto(wg_strv) bases = {0}, loaded = {0}, extended = {0}, maps = {0};
    add_marked(wg_json_get(options, "baseUrl"), &bases);
    WG_STRV_EACH(base, &bases)
        wg_strv_consume(&found->bases, beside(folder, base));
    add_marked(wg_json_get(wg_json_get(root, "ts-node"), "require"), &loaded);
    WG_STRV_EACH(module, &loaded)
        if (*module == '.')
            wg_strv_consume(&found->loaded, beside(folder, module));
    add_marked(wg_json_get(root, "extends"), &extended);
    WG_STRV_EACH(name, &extended)
        read_extended(reader, found, folder, name);
    add_marked(wg_json_get(root, "importMap"), &maps);
    WG_STRV_EACH(name, &maps) {
        wg_autofree char *map = beside(folder, name);
        read_settings(reader, found, map);
    }
    reader->nesting--;
}

static void read_upwards(wg_reader *reader, aliases *found, const char *folder) {
    wg_auto(wg_strv) names = {0};
    wg_strv_split(&names, wg_catalogue_names("aliases.files"), " ");
    wg_autofree char *whole = wg_reader_absolute(reader, folder), *above = wg_path_normalize(whole);
    for (bool more = *above == *WG_ROOT; more; more = wg_marked_go_up(above))
        WG_STRV_EACH(name, &names) {
            wg_autofree char *path = wg_path_join(above, name);
            read_settings(reader, found, path);
        }
}

/* Bun goes by the importing file's folder, and the others by the current one. */
static const aliases *aliases_for(wg_reader *reader, const char *folder) {
    wg_autofree char *key = wg_format("%s\n%s\n%s", folder, reader->cwd, reader->aliases);
    aliases *found = wg_map_get(&reader->known_aliases, key);
    if (found)
        return found;
    wg_map_put(&reader->known_aliases, key, found = wg_alloc(sizeof *found));
    if (*reader->aliases)
        read_settings(reader, found, reader->aliases);
    read_upwards(reader, found, folder);
    read_upwards(reader, found, ".");
    WG_STRV_EACH(module, &found->loaded)
        wg_follow_js_module(reader, module);
    return found;
}

static void follow_from(wg_reader *reader, const char *folder, const char *target) {
    wg_autofree char *path = beside(folder, target);
    if (!strchr(target, ':')) /* as in npm:chalk */
        wg_follow_js_module(reader, path);
}

void wg_follow_aliased(wg_reader *reader, const char *folder, const char *specifier) {
    if (!reader->aliases || reader->commands || strpbrk(specifier, ":*?" WG_UNKNOWN))
        return;
    const aliases *found = aliases_for(reader, folder);
    for (size_t i = 0; i < found->keys.count && wg_reader_spend(reader, 64); i++) {
        wg_autofree char *target = wg_manifest_map(found->keys.items[i], found->targets.items[i], specifier);
        if (!target)
            continue;
        follow_from(reader, found->folders.items[i], target);
        WG_STRV_EACH(base, &found->bases)
            follow_from(reader, base, target);
    }
    WG_STRV_EACH(base, &found->bases)
        if (*specifier != '.')
            follow_from(reader, base, specifier);
}

static void follow_if_installed(wg_reader *reader, const char *name) {
    wg_autofree char *package = wg_path_join(WG_NODE_MODULES, name);
    wg_autofree char *project = wg_reader_find_up(reader, package), *path = wg_path_join(project, package);
    wg_autofree char *real = wg_reader_mode(reader, path) ? wg_reader_realpath(reader, path) : NULL;
    if (real && wg_path_has_part(real, WG_NODE_MODULES))
        wg_follow_aliased(reader, ".", name);
}

/* What packages import is not read, so each alias that has the name of an installed one counts. */
static void follow_for_packages(wg_reader *reader, const aliases *found) {
    WG_STRV_EACH(key, &found->keys)
        if (!strchr(key, '*'))
            follow_if_installed(reader, key);
}

void wg_follow_runtime(wg_reader *reader, wg_args args) {
    const char *name = wg_path_name(wg_arg(args, 0));
    bool maps = wg_catalogue_names_match("aliases.runtimes", name);
    const char *settings = NULL;
    for (size_t i = 1; i < args.count && (maps || wg_catalogue_interpreter_format(name)); i++) {
        const char *word = args.items[i], *equals = strchr(word, '=');
        wg_autofree char *option = wg_strndup(word, strcspn(word, "="));
        maps |= wg_catalogue_names_match("aliases.loaders", equals ? equals + 1 : word);
        if (wg_catalogue_names_match("aliases.options", option))
            settings = equals ? equals + 1 : wg_arg(args, i + 1);
    }
    if (!maps || reader->commands)
        return;
    char *path = settings ? wg_reader_absolute(reader, settings) : wg_strdup(reader->aliases ?: "");
    free(reader->aliases);
    reader->aliases = path;
    const aliases *found = aliases_for(reader, ".");
    if (wg_catalogue_names_match("aliases.for-packages", name))
        follow_for_packages(reader, found);
}
