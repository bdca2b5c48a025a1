/* Follows a reference with a star in it, through the symlinks on its way, to the files that match it now. */
#include "internal.h"

/* One pattern's way through a reading. */
typedef struct tracing {
    reading *r;
    const pattern_visitor *visitor;
    const char *written, *real; /* the folder before the first star: as it was named, and where that leads */
} tracing;

static int trace_entry(void *data, const char *path, const char *rest) {
    const tracing *t = data;
    wg_autofree char *written = wg_path_join(t->written, wg_path_within(path, t->real));
    if (*rest || !t->visitor->manner)
        return globs_follow(t->r, written, rest, t->visitor);
    const char *outer = focus_begin_match(t->r, path);
    int result = globs_follow(t->r, written, rest, t->visitor);
    focus_end_match(t->r, outer);
    return result;
}

static int expand(tracing *t, const char *pattern) {
    reading *r = t->r;
    const char *inner = r->focus ? wg_path_within(r->focus, t->real) : NULL;
    focus_note_expansion(r, t->real, pattern, t->visitor->manner ?: "");
    if (!r->focus || !t->visitor->manner)
        return patterns_expand(&(pattern_expansion){r->model->tree, &r->tried, trace_entry, t}, t->real,
                               pattern);
    int type = inner && patterns_match(pattern, inner) ? wg_tree_type(r->model->tree, r->focus) : 0;
    return type > 0 ? trace_entry(t, r->focus, "") : type;
}

/* Beneath a real folder, `..` takes back the part before it. Returns NULL if there is no such part. */
static char *without_first_climb(const char *pattern) {
    for (const char *at = pattern, *next; *(next = patterns_next_part(at)); at = next)
        if (wg_after(next, "../") || wg_streq(next, ".."))
            return wg_format("%.*s%s", (int)(at - pattern), pattern, patterns_next_part(next));
    return NULL;
}

static int trace_inside(tracing *t, const char *pattern) {
    reading *r = t->r;
    wg_autofree char *head = wg_path_join(t->real, LISTING), *key = wg_path_join(head, pattern);
    wg_map_put(&r->trust_source->patterns, key, NULL);
    if (t->visitor->pattern)
        t->visitor->pattern(t->visitor->data, t->real, pattern);

    int result = expand(t, pattern);
    if (result == -E2BIG)
        reading_exceeds(r, "the patterns that %s leads to take more than %d looks", r->trust_source->path,
                        PATTERNS_MOST_TRIED);
    else
        reading_answer(r, key, result);
    wg_autofree char *shorter = result > 0 ? NULL : without_first_climb(pattern);
    return shorter ? globs_follow(r, t->written, shorter, t->visitor) : result > 0;
}

static char *without_empty_parts(const char *pattern) {
    wg_buf out = {0};
    for (const char *at = pattern; *at; at = patterns_next_part(at)) {
        int length = (int)strcspn(at, "/");
        if (length > (*at == '.'))
            wg_buf_printf(&out, "%s%.*s", out.len ? "/" : "", length, at);
    }
    return wg_buf_take(&out);
}

int globs_follow(reading *r, const char *folder, const char *target, const pattern_visitor *visitor) {
    const char *star = strchr(target, '*');
    const char *slash = star ? memrchr(target, '/', (size_t)(star - target)) : NULL;
    const char *vague = !star ? target + strlen(target) : slash ? slash + 1 : target;
    wg_autofree char *fixed = wg_strndup(target, (size_t)(vague - target));
    wg_autofree char *written = wg_path_join(is_outside(target) ? "" : folder, fixed);
    if (!star)
        return visitor->match(visitor->data, written);

    wg_autofree char *real = reading_resolve(r, "", written, visitor->rule),
                     *pattern = without_empty_parts(vague);
    if (!real || !is_outside(real))
        return real ? trace_inside(&(tracing){r, visitor, written, real}, pattern) : 0;

    /* Nothing is listed outside. But a pattern may lead in from there, or its star be part of a name. */
    const char *way_in = wg_path_within(r->tree.place->root, real);
    if (way_in && patterns_part_matches(pattern, way_in)) {
        wg_autofree char *name = wg_strndup(way_in, strcspn(way_in, "/")), *next = wg_path_join(real, name);
        return globs_follow(r, next, patterns_next_part(pattern), visitor);
    }
    wg_autofree char *literal = wg_path_join(real, pattern);
    return visitor->match(visitor->data, literal);
}
