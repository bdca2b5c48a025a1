/* What a command or an import takes from node_modules. The model guards all that Node would search from a
 * path that is reported there, and a package of the workspace that such a path leads to. */
#include <fcntl.h>
#include <unistd.h>

#include "reader.h"
#include "wg/io.h"
#include "wg/path.h"

#define PROGRAMS WG_NODE_MODULES "/.bin"

void wg_follow_installed(wg_reader *reader) {
    wg_reader_packages(reader, WG_NODE_MODULES);
}

static bool is_host_program(wg_reader *reader, const char *name) {
    if (wg_catalogue_names_match("packages.host-programs", name))
        return true;
    wg_auto(wg_strv) folders = {0};
    wg_strv_split(&folders, wg_catalogue_names("packages.host-folders"), " ");
    wg_autofree char *plain = wg_unmark(name);
    WG_STRV_EACH(folder, &folders) {
        wg_autofree char *path = wg_path_join(*folder == '/' ? "" : wg_home(), folder);
        wg_autofree char *program = wg_path_join(path, plain);
        if (wg_reader_spend(reader, WG_LOOK_COST) &&
            faccessat(AT_FDCWD, program, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    }
    return false;
}

/* Whether a package would take the place of one of the host's programs, such as npm's own `sh`. */
static bool shadows_host_program(wg_reader *reader) {
    wg_auto(wg_strv) names = {0};
    wg_autofree char *above = wg_strdup(reader->cwd);
    do {
        wg_autofree char *folder = wg_path_join(above, PROGRAMS);
        wg_reader_entries(reader, folder, &names);
    } while (wg_marked_go_up(above));
    WG_STRV_EACH(name, &names)
        if (is_host_program(reader, name))
            return true;
    return false;
}

void wg_follow_lookup(wg_reader *reader, const char *name) {
    if (*name && !strchr(name, '/') && !is_host_program(reader, name))
        wg_follow_installed(reader);
}

void wg_follow_script_path(wg_reader *reader) {
    if (!reader->runs_installed && shadows_host_program(reader))
        wg_follow_installed(reader);
    reader->runs_installed = true;
}

/* Yarn's Plug'n'Play keeps packages at the top of the project, which may be any folder above. */
void wg_follow_yarn_files(wg_reader *reader) {
    wg_auto(wg_strv) names = {0};
    wg_strv_split(&names, wg_catalogue_names("packages.yarn"), " ");
    wg_autofree char *folder = wg_strdup(reader->cwd);
    do {
        WG_STRV_EACH(name, &names) {
            wg_autofree char *path = wg_path_join(folder, name);
            wg_reader_packages(reader, path);
        }
    } while (wg_marked_go_up(folder));
}

static void report_if_linked(wg_reader *reader, const char *program) {
    wg_autofree char *real = wg_reader_realpath(reader, program);
    if (*real == *WG_ROOT && !wg_path_has_part(real, WG_NODE_MODULES))
        wg_reader_file(reader, program, "program");
}

/* pnpm writes a script in place of a symlink, and in it each path starts from `$basedir`. */
static void follow_launcher(wg_reader *reader, const char *folder, const char *launcher) {
    static const char start[] = "\"$basedir/../";
    wg_autofree char *text = wg_reader_load(reader, launcher);
    for (const char *at = text; at && (at = strstr(at, start));) {
        at += strlen(start) - strlen("../");
        wg_autofree char *relative = wg_strndup(at, strcspn(at, "\"\n"));
        wg_autofree char *program = wg_path_join(folder, relative);
        report_if_linked(reader, program);
    }
}

void wg_follow_installed_program(wg_reader *reader, const char *name) {
    if (!*name || strpbrk(name, "/*?" WG_UNKNOWN) || strlen(name) > NAME_MAX)
        return;
    wg_autofree char *above = wg_strdup(reader->cwd);
    do {
        wg_autofree char *folder = wg_path_join(above, PROGRAMS), *program = wg_path_join(folder, name);
        wg_autofree char *real = wg_reader_mode(reader, program) ? wg_reader_realpath(reader, program) : NULL;
        if (real && wg_streq(real, program))
            follow_launcher(reader, folder, program);
        else if (real)
            report_if_linked(reader, program);
    } while (wg_marked_go_up(above) && wg_reader_spend(reader, 0));
}

/* "name" or "@scope/name", or NULL if Node would not look for the specifier in node_modules. */
static char *package_of(const char *specifier) {
    const char *end = strchrnul(specifier, '/');
    if (*specifier == '@' && *end)
        end = strchrnul(end + 1, '/');
    wg_autofree char *name = wg_strndup(specifier, (size_t)(end - specifier));
    bool is_name = *name && *name != '.' && !name[strspn(name, WG_IDENTIFIER "@/.-~")];
    return is_name && !wg_catalogue_names_match("packages.built-in", specifier) ? wg_take(name) : NULL;
}

void wg_follow_package(wg_reader *reader, const char *folder, const char *specifier) {
    wg_autofree char *name = package_of(specifier), *whole = wg_reader_absolute(reader, folder);
    wg_autofree char *above = wg_path_normalize(whole);
    wg_follow_aliased(reader, folder, specifier);
    if (name || *specifier == '#')
        wg_follow_manifests(reader, folder, WG_MANIFEST_IMPORT, specifier);
    if (!name || *above != *WG_ROOT)
        return;
    do {
        wg_autofree char *package = wg_format("%s/" WG_NODE_MODULES "/%s", above, name);
        wg_reader_folder(reader, package);
    } while (wg_marked_go_up(above) && wg_reader_spend(reader, 0));
}

void wg_follow_extension(wg_reader *reader, const char *folder, const char *text) {
    if (wg_catalogue_names_match("packages.extensions", text))
        wg_follow_package(reader, folder, text);
}

void wg_follow_manifests(wg_reader *reader, const char *folder, const char *kind, const char *name) {
    wg_autofree char *whole = wg_reader_absolute(reader, folder), *above = wg_path_normalize(whole);
    if (!*name || strpbrk(name, "*?" WG_UNKNOWN) || strlen(name) > NAME_MAX || *above != *WG_ROOT)
        return;
    wg_autofree char *request = wg_format("%s%s", kind, name);
    do {
        wg_reader_script(reader, above, request);
    } while (wg_marked_go_up(above) && wg_reader_spend(reader, 0));
}

void wg_follow_manifest_targets(wg_reader *reader, json_object *manifest, const char *request) {
    wg_auto(wg_strv) targets = {0};
    wg_manifest_targets(manifest, request, &targets);
    WG_STRV_EACH(target, &targets) {
        wg_autofree char *marked = wg_mark_text(target), *path = wg_reader_absolute(reader, marked);
        if (wg_after(request, WG_MANIFEST_PROGRAM))
            wg_reader_file(reader, path, "program");
        else if (*marked == '.' || wg_streq(request, WG_MANIFEST_MAIN))
            wg_follow_js_module(reader, path);
        else
            wg_follow_package(reader, ".", marked);
    }
}
