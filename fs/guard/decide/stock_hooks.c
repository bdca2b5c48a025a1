/* The hooks that lefthook, pre-commit and their like write. Each is a fixed text with a few places that vary,
 * so it is known by the digest of what is left without those. */
#include <fcntl.h>
#include <unistd.h>

#include "state/host.h"
#include "stock.h"
#include "wg/catalogue.h"
#include "wg/document.h"

#define HOOK_LIMIT (64 * WG_KIB)
#define PATH_LETTERS WG_IDENTIFIER "/.-+@"

typedef struct stock_hook {
    char *manager;
    char *program; /* the absolute path by which it starts the manager, or NULL */
} stock_hook;

static void stock_hook_clear(stock_hook *hook) {
    free(hook->manager);
    free(hook->program);
}

/* Whether a list of [names stock] has "MANAGER:text". */
static bool lists(const char *list, const char *manager, const char *text) {
    wg_autofree char *entry = wg_format("%s:%s", manager, text);
    return wg_catalogue_names_match(list, entry);
}

static char *first_absolute_path(const char *text) {
    for (const char *at = text + 1; (at = strchr(at, '/')); at++)
        if (strchr(" =\"", at[-1]))
            return wg_strndup(at, strspn(at, PATH_LETTERS));
    return NULL;
}

/* A NUL stands for the program, and two for the hook's name where that is an argument. */
static wg_digest digest_without(const char *text, const char *program, const char *name) {
    wg_auto(wg_buf) rest = {0};
    for (const char *at = text; *at;) {
        bool starts = at > text && strchr(" =\"", at[-1]);
        const char *after_program = starts && program ? wg_after(at, program) : NULL;
        const char *after_name = starts && at[-1] != ' ' ? wg_after(at, name) : NULL;
        wg_buf_add(&rest, after_program || after_name ? "\0" : at, after_name ? 2 : 1);
        at = after_program ?: after_name ?: at + 1;
    }
    return wg_hash_bytes(wg_buf_str(&rest), rest.len);
}

/* simple-git-hooks ends its text with the command that the package.json gives. */
static void drop_command(const wg_view *view, const char *top, const char *name, char *text) {
    wg_autofree char *path = wg_path_join(top, "package.json");
    wg_auto(wg_buf) content = {0};
    wg_auto(wg_document) package = {0};
    if (view->host->tree.read(&view->host->tree, path, WG_MIB, &content) == 0)
        wg_document_parse(&package, "json", &content);
    const char *command = wg_json_str(wg_json_get(package.root, "simple-git-hooks"), name);
    if (*command && wg_ends_with(text, command) && strlen(text) > strlen(command)) {
        char *start = text + strlen(text) - strlen(command);
        start[0] = '\001';
        start[1] = '\0';
    }
}

static bool recognise(const wg_comparison *cmp, const char *top, int fd, stock_hook *out) {
    const char *name = wg_path_name(cmp->c->path);
    wg_auto(wg_buf) text = {0};
    if (wg_read_content(fd, HOOK_LIMIT, &text) < 0 || !text.len || strcspn(text.data, "\001") != text.len)
        return false;
    drop_command(cmp->view, top, name, text.data);
    out->program = first_absolute_path(text.data);
    wg_digest digest = digest_without(text.data, out->program, name);
    wg_auto(wg_strv) known = {0};
    wg_strv_split(&known, wg_catalogue_names("stock.hooks"), " ");
    WG_STRV_EACH(entry, &known)
        if (wg_ends_with(entry, digest.hex) && !out->manager)
            out->manager = wg_strndup(entry, strcspn(entry, ":"));
    return out->manager != NULL;
}

static bool is_executable(int result, const struct stat *st) {
    return result == 0 && S_ISREG(st->st_mode) && (st->st_mode & S_IXUSR);
}

/* Where a program really is, if the host has it and the agent cannot change it. */
static char *guarded_program(const wg_view *view, const char *path) {
    wg_tree *tree = &view->host->tree;
    wg_auto(wg_resolved) end = {0};
    struct stat st;
    if (wg_tree_resolve(tree, "", path, &end) < 0)
        return NULL;
    bool is_safe = end.outside
                       ? is_executable(wg_sys(lstat(end.path, &st)), &st)
                       : is_executable(tree->stat(tree, end.path, &st), &st) &&
                             wg_model_classify(view->host_model, end.path, S_IFREG).class == WG_GUARDED;
    return is_safe ? wg_take(end.path) : NULL;
}

/* npm puts a manager's launcher and its program into two packages. */
static char *installed_in(const char *program) {
    const char *packages = strstr(program, "/node_modules/");
    return packages ? wg_strndup(program, (size_t)(packages - program) + strlen("/node_modules"))
                    : wg_path_parent(program);
}

static bool are_neighbours(const char *a, const char *b) {
    wg_autofree char *first = installed_in(a), *second = installed_in(b);
    return wg_streq(first, second);
}

/* Whether the host's PATH leads to the manager, and unless it is NULL to `program` or a file beside it. */
static bool is_on_path(const wg_view *view, const char *manager, const char *program) {
    wg_auto(wg_strv) folders = {0};
    wg_strv_split(&folders, getenv("PATH") ?: "", ":");
    WG_STRV_EACH(folder, &folders) {
        wg_autofree char *path = wg_path_join(folder, manager);
        wg_autofree char *real = *folder == '/' ? guarded_program(view, path) : NULL;
        if (real && (!program || are_neighbours(program, path) || are_neighbours(program, real)))
            return true;
    }
    return false;
}

/* The agent may be able to write elsewhere outside the workspace, so only a few places there count. */
static bool starts_hosts_program(const wg_view *view, const stock_hook *hook) {
    if (!hook->program)
        return !lists("stock.programs", hook->manager, hook->manager) ||
               is_on_path(view, hook->manager, NULL);
    if (!lists("stock.programs", hook->manager, wg_path_name(hook->program)) ||
        wg_path_has_part(hook->program, ".."))
        return false;
    wg_autofree char *inside = wg_place_inside(&view->host->place, hook->program);
    if (inside ? wg_model_classify(view->host_model, inside, S_IFREG).class != WG_GUARDED
               : !wg_policy_is_system_path(view->policy, hook->program) &&
                     !is_on_path(view, hook->manager, hook->program))
        return false;
    /* A Python that lacks the manager would look for it among the source. */
    wg_autofree char *folder = wg_path_parent(hook->program), *beside = wg_path_join(folder, hook->manager);
    wg_autofree char *real = guarded_program(view, hook->program), *manager = guarded_program(view, beside);
    return real && manager;
}

/* A rule of the policy may have been lifted from the files that tell the manager what to run. */
static bool has_guarded_settings(const wg_view *view, const char *top, const char *manager) {
    wg_auto(wg_strv) entries = {0};
    wg_strv_split(&entries, wg_catalogue_names("stock.settings"), " ");
    WG_STRV_EACH(entry, &entries) {
        const char *rest = wg_after(entry, manager);
        wg_autofree char *path = rest && *rest == ':' ? wg_path_join(top, rest + 1) : NULL;
        if (path && wg_model_classify(view->host_model, path, S_IFREG).class == WG_PLAIN)
            return false;
    }
    return true;
}

static bool names_unknown_hooks(const wg_document *settings) {
    WG_DOCUMENT_EACH(member, settings->root)
        if (wg_catalogue_names_match("stock.fetching", member.key))
            return true;
    WG_JSON_EACH(entry, wg_json_get(settings->root, "repos"))
        if (!wg_catalogue_names_match("stock.repositories", wg_json_str(entry, "repo")))
            return true;
    return settings->clarity > WG_COMMENTED;
}

/* Hooks from another repository are not read, and some load the project's code, as mypy does with a plugin.
 */
static bool may_fetch_unknown_hooks(const wg_view *view, const char *top, const char *below,
                                    const char *manager) {
    wg_tree *tree = &view->host->tree;
    wg_autofree char *folder = wg_path_join(top, below);
    wg_auto(wg_strv) names = {0};
    int type = wg_tree_type(tree, folder);
    if (type < 0 || type == S_IFLNK || wg_tree_list(tree, folder, wg_collect_name, &names) < 0)
        return true;
    WG_STRV_EACH(name, &names) {
        const char *syntax = strcasestr(name, manager) ? wg_document_syntax_of(name) : NULL;
        wg_autofree char *path = syntax ? wg_path_join(folder, name) : NULL;
        wg_auto(wg_buf) content = {0};
        wg_auto(wg_document) settings = {0};
        if (!path)
            continue;
        if (wg_tree_type(tree, path) != S_IFREG || tree->read(tree, path, WG_MIB, &content) < 0)
            return true;
        wg_document_parse(&settings, syntax, &content);
        if (names_unknown_hooks(&settings))
            return true;
    }
    return false;
}

static void note_source(void *found, const wg_trusted *trusted, const char *sentence) {
    (void)sentence;
    *(bool *)found |= !wg_path_has_part(trusted->chain.items[0], ".git");
}

/* Tests are the agent's code, and it may be that only the hook would set them off. A manager can start other
 * tools, which read settings of their own, so any file but git's counts. */
static bool would_run_source(const wg_view *view) {
    bool found = false;
    wg_model_each_source_run(view->host_model, note_source, &found);
    return found;
}

/* The worktree of the hook's repository, or NULL if it has none or its settings would not be guarded. */
static char *top_of(const wg_comparison *cmp) {
    wg_autofree char *gitdir = wg_classification_gitdir(&cmp->out->classification, cmp->c->path);
    if (gitdir && wg_streq(gitdir, WG_EXTERNAL_GITDIR))
        return wg_strdup("");
    if (!gitdir || !wg_streq(wg_path_name(gitdir), ".git") ||
        wg_policy_match(cmp->view->policy, gitdir).packages)
        return NULL;
    return wg_path_parent(gitdir);
}

bool wg_stock_hook_is_inert(const wg_comparison *cmp) {
    WG_ASSERT_LEVEL(WG_SHARED);
    /* The name is a part of the text, so any other could be a command. */
    bool is_hook = cmp->out->classification.git == WG_GITFILE_HOOK &&
                   wg_is_one_of(wg_path_name(cmp->c->path), WG_HOOK_NAMES);
    wg_autofree char *top = is_hook ? top_of(cmp) : NULL;
    wg_auto(stock_hook) old = {0}, new = {0};
    if (!top || !S_ISREG(cmp->new.st_mode) || (cmp->new.st_mode &S_IWOTH) ||
        !recognise(cmp, top, cmp->c->fd, &new))
        return false;
    bool replaces = cmp->before >= 0 && (!S_ISREG(cmp->old.st_mode) || cmp->old.st_size > 0);
    if (replaces && (!S_ISREG(cmp->old.st_mode) || (cmp->old.st_mode & ~cmp->new.st_mode &S_IXUSR) ||
                     !recognise(cmp, top, cmp->before, &old) || !wg_streq(old.manager, new.manager)))
        return false; /* it is the user's own, or would be turned off */
    cmp->out->depends = true;
    return starts_hosts_program(cmp->view, &new) &&
           ((replaces && (cmp->old.st_mode & S_IXUSR)) ||
            (has_guarded_settings(cmp->view, top, new.manager) && !would_run_source(cmp->view) &&
             !may_fetch_unknown_hooks(cmp->view, top, "", new.manager) &&
             !may_fetch_unknown_hooks(cmp->view, top, ".config", new.manager)));
}
