/* The user's git config, less what holds or fetches credentials. It goes in at the system's level, so that
 * the repository's own config still wins. */
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "broker/host_git.h"
#include "reach.h"
#include "steps.h"
#include "wg/gitconfig.h"
#include "wg/path.h"
#include "wg/text.h"

#define GIT_CONFIG SANDBOX_OWN "/gitconfig"
#define SYSTEM_CONFIG "/etc/gitconfig"
#define BY "your git config"
#define MAX_FILES 1000
#define FILE_LIMIT (16 * WG_MIB)
#define SIGNING_KEYS "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign"
/* With --sign, these take effect outside. */
#define SIGNER_KEYS "user.signingkey gpg.format gpg.program gpg.*.program gpg.ssh.defaultkeycommand"
/* Each is held for review. A key that an agent can set unasked must never bring a file in. */
#define COMMAND_KEYS                                                                                         \
    "filter.*.clean filter.*.smudge filter.*.process diff.external diff.*.command diff.*.textconv "          \
    "merge.*.driver hook.*.command"

/* Files that git reads for the user, and where it looks unless the config says otherwise. */
static const struct {
    const char *key, *inside, *usual;
} user_files[] = {
    {"core.excludesfile", SANDBOX_OWN "/gitignore", ".config/git/ignore"},
    {"core.attributesfile", SANDBOX_OWN "/gitattributes", ".config/git/attributes"},
    {"commit.template", SANDBOX_OWN "/gitmessage"},
    {"diff.orderfile", SANDBOX_OWN "/gitorder"},
};

typedef struct git_reader {
    run_plan *plan;
    char *passed, *kept_out; /* patterns for keys */
    wg_strv remotes;         /* the workspace's URLs */
    wg_strv gitdirs;         /* the spellings of its gitdir */
    wg_strv left_out;
    wg_strv signing; /* the keys that turn it on */
    int files;
    bool is_in_repository; /* the files being read are those that its config includes */
} git_reader;

static void git_reader_clear(git_reader *reader) {
    wg_strv *lists[] = {&reader->remotes, &reader->gitdirs, &reader->left_out, &reader->signing};
    for (size_t i = 0; i < WG_COUNT(lists); i++)
        wg_strv_clear(lists[i]);
    free(reader->passed);
    free(reader->kept_out);
}

/* What is missing here can commit the wrong thing, so a file that cannot be read stops the run. */
static bool read_file(git_reader *reader, const char *path, wg_buf *text) {
    int r = wg_read_file(AT_FDCWD, path, FILE_LIMIT, text);
    return mounts_looked(&reader->plan->mounts, path, r == -EINVAL || r == -EISDIR ? -ENOENT : r);
}

static void load(git_reader *reader, const char *path, wg_gitconfig *config) {
    wg_auto(wg_buf) text = {0};
    wg_error error;
    if (read_file(reader, path, &text) && wg_gitconfig_parse(&text, config, &error) < 0)
        wg_strv_consume(&reader->plan->warnings,
                        wg_format("%s counts only up to its fault: %s", path, error.message));
}

/* Git also tries the path by which the user came, which the shell keeps in $PWD. */
static void add_gitdirs(git_reader *reader, const char *gitdir) {
    wg_strv_add(&reader->gitdirs, gitdir);
    const char *shell = getenv("PWD"), *rest = wg_path_within(gitdir, reader->plan->root);
    wg_autofree char *way = shell && rest ? wg_strdup(shell) : NULL;
    for (char *cut; way && (cut = strrchr(way, '/')); *cut = '\0') {
        wg_autofree char *real = realpath(way, NULL);
        if (real && wg_streq(real, reader->plan->root))
            wg_strv_consume(&reader->gitdirs, wg_path_join(way, rest));
    }
}

static bool gitdir_matches(const git_reader *reader, const char *pattern, const char *folder, int flags) {
    wg_autofree char *real_folder = mounts_real_path(folder);
    const char *rest = pattern, *starts[] = {*pattern == '/' ? "" : "*/", NULL};
    if (wg_after(pattern, "~/") || wg_after(pattern, "./")) {
        starts[0] = *pattern == '~' ? reader->plan->mounts.home : real_folder;
        starts[1] = *pattern == '~' ? wg_home() : folder;
        rest++;
    }
    for (size_t i = 0; i < WG_COUNT(starts) && starts[i]; i++) {
        wg_autofree char *whole = wg_format("%s%s%s", starts[i], rest, wg_ends_with(rest, "/") ? "*" : "");
        WG_STRV_EACH(gitdir, &reader->gitdirs)
            if (fnmatch(whole, gitdir, flags) == 0)
                return true;
    }
    return false;
}

/* People choose their work address by folder or by remote. */
static bool condition_holds(const git_reader *reader, const char *condition, const char *folder) {
    const char *pattern;
    if ((pattern = wg_after(condition, "gitdir:")))
        return gitdir_matches(reader, pattern, folder, 0);
    if ((pattern = wg_after(condition, "gitdir/i:")))
        return gitdir_matches(reader, pattern, folder, FNM_CASEFOLD);
    WG_STRV_EACH(url, &reader->remotes)
        if (wg_gitconfig_url_meets(condition, url))
            return true;
    return false;
}

static void put_entry(wg_buf *out, const wg_gitconfig_entry *entry, const char *value) {
    host_git_put_setting(out, entry->section, entry->subsection, entry->name, value ?: "true");
}

/* Returns the path of the copy, or NULL if there is no such file. */
static char *copy_user_file(git_reader *reader, const char *path, const char *inside) {
    wg_autofree char *real = NULL;
    wg_auto(wg_buf) text = {0};
    if (mounts_resolve(&reader->plan->mounts, path, &real) < 0 || reach_is_off_limits(reader->plan, real) ||
        !read_file(reader, real, &text))
        return NULL;
    char *name = wg_map_has(&reader->plan->mounts.entries, inside)
                     ? wg_format("%s.%d", inside, ++reader->files)
                     : wg_strdup(inside);
    mounts_put(&reader->plan->mounts, name, MOUNT_TEXT, wg_buf_str(&text), "your git config names it");
    return name;
}

/* Notes what any config asks for, the repository's too. */
static void provide_for(git_reader *reader, const wg_gitconfig_entry *entry) {
    run_plan *plan = reader->plan;
    wg_autofree char *folded = wg_path_folded(entry->value ?: "true");
    if (wg_is_one_of(entry->key, SIGNING_KEYS) && !wg_is_one_of(folded, "false no off 0"))
        wg_strv_add_unique(&reader->signing, entry->key);
    if (entry->value && wg_is_one_of(entry->key, "core.hookspath init.templatedir")) {
        wg_autofree char *folder = plan_expand(entry->value, plan->root);
        wg_autofree char *hooks =
            folder ? wg_path_join(folder, wg_streq(entry->section, "init") ? "hooks" : "") : NULL;
        if (hooks)
            reach_hooks(plan, hooks, BY);
    } else if (entry->value && wg_text_matches(entry->key, COMMAND_KEYS)) {
        reach_command(plan, entry->value, BY);
    } else if (entry->value && *entry->value == '!' && wg_streq(entry->section, "alias")) {
        reach_command(plan, entry->value + 1, BY);
    }
}

static bool holds_credential(const git_reader *reader, const wg_gitconfig_entry *entry) {
    wg_auto(wg_buf) text = {0};
    wg_auto(wg_strv) found = {0};
    wg_buf_printf(&text, "%s\n%s", entry->subsection ?: "", entry->value ?: "");
    scrub_value(&reader->plan->scrubber, &text, &found);
    return found.count > 0 || (!wg_streq(entry->section, "alias") &&
                               scrub_is_credential(&reader->plan->scrubber, entry->name, entry->value ?: ""));
}

static void take_setting(git_reader *reader, const wg_gitconfig_entry *entry, wg_buf *out) {
    if (!wg_text_matches(entry->key, reader->passed) || wg_text_matches(entry->key, reader->kept_out) ||
        holds_credential(reader, entry)) {
        /* A subsection may be a URL with a token in it. */
        wg_autofree char *shown =
            wg_format("%s.%s%s", entry->section, entry->subsection ? "*." : "", entry->name);
        if (!wg_policy_settings(reader->plan->policy)->signs || !wg_text_matches(entry->key, SIGNER_KEYS))
            wg_strv_add_unique(&reader->left_out, shown);
        return;
    }
    wg_autofree char *copy = NULL;
    for (size_t i = 0; entry->value && i < WG_COUNT(user_files); i++) {
        wg_autofree char *path =
            wg_streq(entry->key, user_files[i].key) ? plan_expand(entry->value, reader->plan->root) : NULL;
        if (path)
            copy = copy_user_file(reader, path, user_files[i].inside);
    }
    provide_for(reader, entry);
    put_entry(out, entry, copy ?: entry->value);
}

static void read_config(git_reader *reader, const char *path, int depth, wg_buf *out);

static bool is_include(const wg_gitconfig_entry *entry) {
    return entry->value &&
           (wg_streq(entry->key, "include.path") || wg_text_matches(entry->key, "includeif.*.path"));
}

static void take_include(git_reader *reader, const wg_gitconfig_entry *entry, const char *folder, int depth,
                         wg_buf *out) {
    wg_autofree char *included = plan_expand(entry->value, folder), *real = NULL;
    bool on_branch = entry->subsection && wg_after(entry->subsection, "onbranch:");
    if (!included || (entry->subsection && !on_branch && !condition_holds(reader, entry->subsection, folder)))
        return;
    if (mounts_resolve(&reader->plan->mounts, included, &real) == -EXDEV) { /* git can read it there itself */
        put_entry(
            out, on_branch ? entry : &(wg_gitconfig_entry){.section = (char *)"include", .name = entry->name},
            included);
    } else if (on_branch) { /* the branch changes during the run, so git must decide */
        wg_auto(wg_buf) text = {0};
        wg_autofree char *inside = wg_format(GIT_CONFIG ".%d", ++reader->files);
        read_config(reader, included, depth + 1, &text);
        mounts_put(&reader->plan->mounts, inside, MOUNT_TEXT, wg_buf_str(&text),
                   "your git config for a branch");
        put_entry(out, entry, inside);
    } else {
        /* The broker's repositories lie elsewhere, so git would not include it there. */
        if (entry->subsection && !reader->is_in_repository)
            host_git_put_setting(&reader->plan->terms.settings, "include", NULL, "path", included);
        read_config(reader, included, depth + 1, out);
    }
}

static void read_config(git_reader *reader, const char *path, int depth, wg_buf *out) {
    wg_auto(wg_gitconfig) config = {0};
    wg_autofree char *folder = wg_path_parent(path);
    if (mounts_looked(&reader->plan->mounts, path,
                      depth > WG_GITCONFIG_DEPTH || ++reader->files > MAX_FILES ? -EMLINK : 0))
        load(reader, path, &config);
    for (size_t i = 0; i < config.count; i++) {
        if (is_include(&config.entries[i]))
            take_include(reader, &config.entries[i], folder, depth, out);
        else
            take_setting(reader, &config.entries[i], out);
    }
}

/* The sandbox has the repository's config itself, but not what that names outside. */
static void provide_for_repository(git_reader *reader, const char *gitdir, const wg_gitconfig *config) {
    for (size_t i = 0; i < config->count; i++) {
        const wg_gitconfig_entry *entry = &config->entries[i];
        wg_autofree char *included = is_include(entry) ? plan_expand(entry->value, gitdir) : NULL;
        if (!included) {
            provide_for(reader, entry);
        } else if (!reach_is_settled(reader->plan, included)) {
            wg_auto(wg_buf) text = {0};
            read_config(reader, included, 1, &text);
            mounts_put(&reader->plan->mounts, included, MOUNT_TEXT, wg_buf_str(&text),
                       "the repository's config includes it");
        }
    }
}

/* These come after every file, as `git -c` does. The keys stay on the host, and a commit must not fail for
 * it. */
static void turn_signing_off(const git_reader *reader) {
    wg_auto(wg_buf) parameters = {0};
    WG_STRV_EACH(key, &reader->signing)
        wg_buf_printf(&parameters, "%s'%s=false'", parameters.len ? " " : "", key);
    if (parameters.len == 0)
        return;
    plan_set(reader->plan, "GIT_CONFIG_PARAMETERS", parameters.data);
    if (!wg_policy_settings(reader->plan->policy)->signs)
        plan_leave_out(reader->plan, "commits and tags made in the sandbox are unsigned, since your key "
                                     "stays outside; --sign signs them there");
}

static char *patterns_of(const run_plan *plan, const char *key) {
    wg_auto(wg_strv) words = {0};
    plan_words(plan, key, &words);
    return wg_strv_join(&words, " ");
}

static void read_user_config(git_reader *reader, wg_buf *out) {
    wg_auto(wg_strv) files = {0}, unique = {0};
    /* Without the user's ignore file, `git add -A` would commit what it keeps out on the host. */
    for (size_t i = 0; i < WG_COUNT(user_files) && user_files[i].usual; i++) {
        wg_autofree char *path = plan_host_path(reader->plan, user_files[i].usual),
                         *copy = copy_user_file(reader, path, user_files[i].inside);
        if (copy)
            wg_buf_printf(out, "[core]\n\t%s = %s\n", user_files[i].key + strlen("core."), copy);
    }
    wg_gitconfig_outer_files(&files);
    WG_STRV_EACH(file, &files)
        wg_strv_add_unique(&unique, file);
    WG_STRV_EACH(file, &unique) {
        read_config(reader, file, 0, out);
        if (wg_streq(file, SYSTEM_CONFIG)) /* the sandbox has that file itself */
            wg_strv_clear(&reader->left_out);
    }
}

void plan_git(run_plan *plan) {
    wg_auto(git_reader) reader = {plan, patterns_of(plan, "git_keys"), patterns_of(plan, "git_keys_except")};
    wg_auto(wg_gitconfig) repository = {0};
    wg_auto(wg_buf) out = {0};
    const plan_folder *workspace = &plan->folders[0];
    wg_autofree char *gitdir = workspace->external_gitdir ? wg_strdup(workspace->external_gitdir)
                                                          : wg_path_join(workspace->root, ".git");
    wg_autofree char *path = wg_path_join(gitdir, "config");
    add_gitdirs(&reader, gitdir);
    load(&reader, path, &repository);
    for (size_t i = 0; i < repository.count; i++)
        if (repository.entries[i].value && wg_text_matches(repository.entries[i].key, "remote.*.url"))
            wg_strv_add(&reader.remotes, repository.entries[i].value);

    if (access(SYSTEM_CONFIG, R_OK) == 0)
        wg_buf_puts(&out, "[include]\n\tpath = " SYSTEM_CONFIG "\n");
    read_user_config(&reader, &out);
    reader.is_in_repository = true;
    provide_for_repository(&reader, gitdir, &repository);
    turn_signing_off(&reader);
    plan_terms(plan, gitdir, &repository);
    wg_autofree char *names = wg_strv_join(&reader.left_out, ", ");
    if (*names)
        plan_leave_out(plan, "the sandbox's git lacks these of your settings: %s", names);
    /* The index records each file's owner. Under another ID, git would take every file for changed. */
    if (plan->uid != getuid())
        wg_buf_puts(&out, "[core]\n\tcheckStat = minimal\n");
    mounts_put(&plan->mounts, GIT_CONFIG, MOUNT_TEXT, wg_buf_str(&out), "your git config, less credentials");
    plan_set(plan, "GIT_CONFIG_SYSTEM", GIT_CONFIG);
}
