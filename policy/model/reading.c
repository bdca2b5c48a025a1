/* One reading of a trust source: looks at the tree and notes what it saw, and adds trusted paths. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

#define MOST_PROBLEMS 16
#define MAY_MISS "; not all that it runs may be guarded"

typedef struct sighting {
    int result;
    struct stat st;
} sighting;

static void note(reading *r, const char *location) {
    wg_map_put(&r->trust_source->looked, location, NULL);
    focus_note_look(r, location);
}

static void note_listing(reading *r, const char *folder, const char *kind) {
    wg_autofree char *key = wg_format("%s%s%s", folder, *folder ? "/" : "", kind);
    note(r, key);
    if (wg_streq(kind, LISTING))
        focus_note_expansion(r, folder, "", "");
}

static char *format_text(const char *format, va_list arguments) WG_PRINTF(1, 0);
static char *format_text(const char *format, va_list arguments) {
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    return wg_strdup(text);
}

void reading_problem(reading *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wg_autofree char *text = format_text(format, arguments);
    va_end(arguments);
    if (r->trust_source->problems.count < MOST_PROBLEMS)
        wg_strv_add_unique(&r->trust_source->problems, text);
}

void reading_misses(reading *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wg_autofree char *text = format_text(format, arguments);
    va_end(arguments);
    r->trust_source->is_partial = true;
    reading_problem(r, "%s" MAY_MISS, text);
}

void reading_exceeds(reading *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wg_autofree char *text = format_text(format, arguments);
    va_end(arguments);
    r->trust_source->is_partial = true;
    if (r->trust_source->gap)
        return;
    wg_strv_consume(&r->trust_source->problems, wg_format("%s" MAY_MISS, text));
    r->trust_source->gap = wg_take(text);
}

int reading_answer(reading *r, const char *location, int result) {
    if (result == -EACCES) { /* the user's own tools get the same answer */
        if (!is_outside(location))
            reading_misses(r, "cannot read %s: %s", location, strerror(-result));
    } else if (wg_is_unknown(result)) {
        reading_exceeds(r, "cannot read %s: %s", location, strerror(-result));
        r->trust_source->error = result;
    }
    return result;
}

static int noting_stat(wg_tree *tree, const char *path, struct stat *st) {
    reading *r = (reading *)tree;
    sighting *known = wg_map_get(&r->seen, path);
    if (!known) {
        note(r, path);
        wg_map_put(&r->seen, path, known = wg_alloc(sizeof *known));
        known->result =
            wg_path_is_tree_path(path) ? r->model->tree->stat(r->model->tree, path, &known->st) : -ENOENT;
        reading_answer(r, path, known->result);
    }
    focus_note_look(r, path);
    *st = known->st;
    return known->result;
}

static int noting_read(wg_tree *tree, const char *path, size_t limit, wg_buf *out) {
    reading *r = (reading *)tree;
    note(r, path);
    wg_tree *real = r->model->tree;
    return reading_answer(r, path, wg_path_is_tree_path(path) ? real->read(real, path, limit, out) : -ENOENT);
}

static int list_inside(reading *r, const char *folder, wg_entry_fn visit, void *data) {
    wg_tree *real = r->model->tree;
    return reading_answer(r, folder,
                          wg_path_is_tree_path(folder) ? real->list(real, folder, visit, data) : -ENOENT);
}

static int noting_list(wg_tree *tree, const char *folder, wg_entry_fn visit, void *data) {
    reading *r = (reading *)tree;
    note_listing(r, folder, LISTING);
    return list_inside(r, folder, visit, data);
}

void trust_source_free(void *value) {
    trust_source *s = value;
    for (size_t i = 0; i < s->trusted_count; i++) {
        free(s->trusted_paths[i]->path);
        free(s->trusted_paths[i]->pattern);
        free(s->trusted_paths[i]->detail);
        wg_strv_clear(&s->trusted_paths[i]->chain);
        free(s->trusted_paths[i]);
    }
    free(s->trusted_paths);
    wg_map_clear(&s->looked);
    wg_map_clear(&s->patterns);
    wg_map_clear(&s->expansions);
    wg_map_clear(&s->matches);
    wg_map_clear(&s->shared);
    wg_map_clear(&s->keys);
    wg_strv_clear(&s->problems);
    free(s->gap);
    free(s);
}

void reading_begin(reading *r, const wg_model *model, trust_source *s) {
    s->expansions.free_value = s->matches.free_value = free;
    *r = (reading){.tree = {noting_stat, noting_read, noting_list, model->tree->place},
                   .model = model,
                   .trust_source = s,
                   .seen.free_value = free};
}

void reading_clear(reading *r) {
    wg_strv_clear(&r->chain);
    wg_map_clear(&r->visited);
    wg_map_clear(&r->seen);
}

int reading_stat(reading *r, const char *location, struct stat *st) {
    if (!is_outside(location))
        return noting_stat(&r->tree, location, st);
    note(r, location);
    return reading_answer(r, location, wg_sys(lstat(location, st)));
}

mode_t reading_type(reading *r, const char *location) {
    struct stat st;
    return reading_stat(r, location, &st) < 0 ? 0 : st.st_mode & S_IFMT;
}

static int open_outside(reading *r, const char *location) {
    note(r, location);
    return wg_sys(open(location, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

int reading_read(reading *r, const char *location, size_t limit, wg_buf *out) {
    if (!is_outside(location))
        return noting_read(&r->tree, location, limit, out);
    wg_autoclose int fd = open_outside(r, location);
    return reading_answer(r, location, fd < 0 ? fd : wg_read_content(fd, limit, out));
}

int reading_read_start(reading *r, const char *location, wg_buf *out) {
    if (!is_outside(location)) {
        note(r, location);
        return reading_answer(r, location, wg_tree_read_start(r->model->tree, location, out));
    }
    wg_autoclose int fd = open_outside(r, location);
    return reading_answer(r, location, fd < 0 ? fd : wg_read_start(fd, out));
}

void reading_each(reading *r, const char *location, const char *kind, wg_entry_fn visit, void *data) {
    note_listing(r, location, kind);
    if (!is_outside(location)) {
        list_inside(r, location, visit, data);
        return;
    }
    wg_autoclose int folder = wg_sys(open(location, O_PATH | O_DIRECTORY | O_CLOEXEC));
    reading_answer(r, location, folder < 0 ? folder : wg_list_folder(folder, "", visit, data));
}

void reading_list(reading *r, const char *location, const char *kind, wg_strv *names) {
    reading_each(r, location, kind, wg_collect_name, names);
}

void reading_list_matches(reading *r, const char *folder, const char *manner, wg_strv *names) {
    wg_autofree char *key = wg_path_join(folder, LISTING);
    note(r, key);
    focus_note_expansion(r, folder, "", manner);
    if (!r->focus) {
        list_inside(r, folder, wg_collect_name, names);
        return;
    }
    const char *inner = wg_path_within(r->focus, folder) ?: "";
    wg_autofree char *name = wg_strndup(inner, strcspn(inner, "/")), *path = wg_path_join(folder, name);
    if (*name && reading_answer(r, path, wg_tree_type(r->model->tree, path)) > 0)
        wg_strv_add(names, name);
}

static bool is_new_to(reading *r, const char *purpose, const char *location, const char *detail) {
    wg_autofree char *key =
        wg_format("%s %zu %s%s", purpose, strlen(location), location, detail ? detail : "");
    return !wg_map_has(&r->visited, key) && wg_map_put(&r->visited, key, NULL);
}

bool reading_is_first_visit(reading *r, const char *purpose, const char *location, const char *detail) {
    if (r->visited.count < MOST_VISITS)
        return is_new_to(r, purpose, location, detail);
    reading_exceeds(r, "%s leads to more than %d files", r->trust_source->path, MOST_VISITS);
    return false;
}

static void add_trusted(reading *r, const wg_trusted *like, const wg_strv *chain) {
    wg_autofree char *purpose = wg_format("%d%s", like->role, like->pattern ?: "");
    if (is_outside(like->path) || !is_new_to(r, purpose, like->path, like->detail))
        return;
    wg_trusted *c = wg_alloc(sizeof *c);
    *c = (wg_trusted){.path = wg_strdup(like->path), .role = like->role, .rule = like->rule};
    c->pattern = like->pattern ? wg_strdup(like->pattern) : NULL;
    c->detail = like->detail ? wg_strdup(like->detail) : NULL;
    WG_STRV_EACH(step, chain)
        if (*step && (c->chain.count == 0 || !wg_streq(step, c->chain.items[c->chain.count - 1])))
            wg_strv_add(&c->chain, step);
    *WG_APPEND(r->trust_source->trusted_paths, r->trust_source->trusted_count) = c;
}

void reading_trust(reading *r, const char *location, wg_role role, const wg_rule *rule, const char *detail) {
    reading_trust_pattern(r, location, NULL, role, rule, detail);
}

void reading_trust_pattern(reading *r, const char *folder, const char *pattern, wg_role role,
                           const wg_rule *rule, const char *detail) {
    add_trusted(r, &(wg_trusted){(char *)folder, (char *)pattern, role, rule, (char *)detail}, &r->chain);
}

void reading_inherit(reading *r, const trust_source *old) {
    for (size_t i = 0; i < old->trusted_count; i++)
        add_trusted(r, old->trusted_paths[i], &old->trusted_paths[i]->chain);
    WG_MAP_EACH(node, &old->looked)
        note(r, node->key);
    WG_MAP_EACH(node, &old->patterns)
        wg_map_put(&r->trust_source->patterns, node->key, NULL);
}

reading_chain_step reading_step(reading *r, const char *name) {
    const char *in_home = name && is_outside(name) ? wg_path_within(name, wg_home()) : NULL;
    wg_strv_consume(&r->chain, in_home ? wg_path_join("~", in_home) : wg_strdup(name ? name : ""));
    return (reading_chain_step){r};
}

void reading_chain_step_clear(reading_chain_step *step) {
    wg_strv *chain = &step->r->chain;
    chain->count--;
    free(wg_take(chain->items[chain->count]));
}

char *reading_resolve(reading *r, const char *folder, const char *target, const wg_rule *rule) {
    /* From the root, so that the folder itself counts as part of the way. */
    wg_autofree char *start =
        is_outside(folder) ? wg_strdup(folder) : wg_place_outside(r->tree.place, folder);
    wg_autofree char *whole = wg_path_join(is_outside(target) ? "" : start, target);
    wg_auto(wg_resolved) resolved = {0};
    int result = wg_tree_resolve(&r->tree, "", whole, &resolved);
    WG_STRV_EACH(part, &resolved.way)
        if (rule)
            reading_trust(r, part, WG_ROLE_WAY, rule, NULL);
    if (result != -EACCES) /* which the look itself has reported */
        reading_answer(r, target, result);
    if (!resolved.path) {
        reading_problem(r, "%s: cannot follow '%s': %s", r->trust_source->path, target, strerror(-result));
        return NULL;
    }
    /* The host may yet replace a symlink out there, such as ~/.gitconfig. */
    wg_autofree char *written = wg_path_normalize(whole);
    if (!wg_streq(written, resolved.path)) {
        wg_autofree char *inside = wg_place_inside(r->tree.place, written);
        if (!inside)
            note(r, written);
    }
    return wg_take(resolved.path);
}
