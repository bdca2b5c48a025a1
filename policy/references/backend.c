/* What builds a Python project, where that is the project's own code: uv does so before it runs a command. */
#include "formats.h"
#include "wg/path.h"

/* `entry` is "module" or "module:object". */
static void follow_entry(wg_reader *reader, const char *folder, const char *entry) {
    WG_KEEP_CWD(reader);
    wg_autofree char *marked = wg_mark_text(folder), *module = wg_strndup(entry, strcspn(entry, ":"));
    wg_reader_chdir(reader, marked);
    wg_follow_python_import(reader, module);
}

static void follow_project(wg_reader *reader, json_object *project) {
    json_object *system = wg_json_get(project, "build-system");
    json_object *setuptools = wg_json_get(wg_json_get(project, "tool"), "setuptools");
    WG_JSON_EACH(folder, wg_json_get(system, "backend-path"))
        follow_entry(reader, wg_document_string(folder) ?: ".", wg_json_str(system, "build-backend"));
    WG_DOCUMENT_EACH(command, wg_json_get(setuptools, "cmdclass")) {
        follow_entry(reader, ".", wg_document_string(command.value) ?: "");
        follow_entry(reader, "src", wg_document_string(command.value) ?: "");
    }
    wg_follow_keys(reader, wg_catalogue_format("python-build-hooks"), project);
}

static void add_members(json_object *project, wg_strv *folders) {
    json_object *uv = wg_json_get(wg_json_get(project, "tool"), "uv");
    wg_json_strv(wg_json_get(uv, "workspace"), "members", folders);
    WG_DOCUMENT_EACH(source, wg_json_get(uv, "sources")) {
        wg_strv_add(folders, wg_json_str(source.value, "path"));
        WG_JSON_EACH(choice, source.value)
            wg_strv_add(folders, wg_json_str(choice, "path"));
    }
}

void wg_follow_python_project(wg_reader *reader, json_object *project) {
    wg_auto(wg_strv) scripts = {0}, members = {0};
    wg_strv_split(&scripts, wg_catalogue_names("python.build-scripts"), " ");
    WG_STRV_EACH(script, &scripts)
        wg_reader_file(reader, script, "python");
    follow_project(reader, project);
    add_members(project, &members);
    WG_STRV_EACH(member, &members) {
        WG_KEEP_CWD(reader);
        wg_autofree char *folder = wg_mark_text(member);
        wg_reader_chdir(reader, folder);
        if (*member && !wg_text_matches(member, "*.whl *.tar.gz *.zip"))
            wg_reader_request(reader, "pyproject.toml", WG_MANIFEST_BUILD);
    }
}

void wg_follow_python_build(wg_reader *reader) {
    WG_KEEP_CWD(reader);
    wg_autofree char *nearest = wg_reader_find_up(reader, "pyproject.toml");
    wg_reader_chdir(reader, nearest);
    wg_reader_request(reader, "pyproject.toml", WG_MANIFEST_BUILD);
}
