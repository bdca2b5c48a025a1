/* The functions of direnv's standard library that load files or extend PATH. */
#include "reader.h"
#include "wg/path.h"

/* Each of these gives Python a program on its input, so the folder is searched for modules. */
#define PYTHON_LAYOUTS "python* pyenv"

static void load_beneath(wg_reader *reader, const char *folder, const char *names, const char *format) {
    wg_auto(wg_strv) list = {0};
    wg_strv_split(&list, names, " ");
    WG_STRV_EACH(name, &list) {
        wg_autofree char *path = wg_path_join(folder, name);
        wg_reader_file(reader, path, format);
    }
}

/* direnv enters a file's folder before it sources it. */
static void source_env(wg_reader *reader, const char *path) {
    WG_KEEP_CWD(reader);
    bool folder = S_ISDIR(wg_reader_mode(reader, path)) || wg_is_one_of(path, ". ..");
    wg_autofree char *relative = wg_path_join(path, folder ? ".envrc" : "");
    wg_autofree char *file = wg_reader_absolute(reader, relative), *parent = wg_marked_parent(file);
    wg_reader_chdir(reader, parent);
    wg_reader_file(reader, file, "shell");
}

/* The search stops at the first file that it finds, so each folder above counts. */
static void source_up(wg_reader *reader, const char *name) {
    wg_autofree char *folder = wg_strdup(reader->cwd);
    while (wg_after(folder, WG_ROOT "/") && wg_reader_spend(reader, 0)) {
        *strrchr(folder, '/') = '\0';
        wg_autofree char *path = wg_path_join(folder, name);
        source_env(reader, path);
    }
}

static void use(wg_reader *reader, const char *what, const char *where) {
    bool local = *where && strchr("./" WG_ROOT, *where);
    if (wg_streq(what, "flake") && (local || !*where || *where == '-')) {
        wg_autofree char *folder = wg_strndup(where, local ? strcspn(where, "#") : 0);
        load_beneath(reader, folder, "flake.nix flake.lock", "data");
    } else if (wg_streq(what, "nix")) {
        load_beneath(reader, "", wg_ends_with(where, ".nix") ? where : "shell.nix default.nix", "data");
    } else if (wg_streq(what, "devenv")) {
        load_beneath(reader, "", "devenv.nix devenv.yaml devenv.lock", "data");
    } else if (wg_streq(what, "guix")) {
        load_beneath(reader, "", "guix.scm manifest.scm", "data");
    }
}

bool wg_follow_direnv(wg_reader *reader, wg_args args) {
    const char *name = args.items[0], *first = wg_arg(args, 1);
    if (wg_is_one_of(name, "source_env source_env_if_exists")) {
        source_env(reader, first);
    } else if (wg_is_one_of(name, "source_up source_up_if_exists")) {
        source_up(reader, *first ? first : ".envrc");
    } else if (wg_is_one_of(name, "dotenv dotenv_if_exists") && args.count <= 2) {
        wg_reader_file(reader, *first ? first : ".env", "data");
    } else if (wg_streq(name, "PATH_add") || (wg_streq(name, "path_add") && wg_streq(first, "PATH"))) {
        for (size_t i = *name == 'P' ? 1 : 2; i < args.count; i++)
            wg_reader_folder(reader, args.items[i]);
    } else if (wg_streq(name, "path_add")) {
        for (size_t i = 2; i < args.count; i++)
            wg_follow_variable(reader, first, args.items[i]);
    } else if (wg_streq(name, "load_prefix")) {
        wg_autofree char *programs = wg_path_join(first, "bin");
        wg_reader_folder(reader, programs);
    } else if (wg_streq(name, "layout") && wg_is_one_of(first, "node php")) {
        wg_reader_folder(reader, wg_streq(first, "node") ? "node_modules/.bin" : "vendor/bin");
    } else if (wg_streq(name, "layout") ? wg_text_matches(first, PYTHON_LAYOUTS)
                                        : wg_text_matches(wg_after(name, "layout_") ?: "", PYTHON_LAYOUTS)) {
        wg_reader_modules(reader);
    } else if (wg_streq(name, "use")) {
        use(reader, first, wg_arg(args, 2));
    } else if (wg_after(name, "use_")) {
        use(reader, wg_after(name, "use_"), first);
    } else {
        return false;
    }
    return true;
}
