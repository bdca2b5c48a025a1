/* A hook may run thousands of files by one glob or one folder. When one of those matches changes, the trust
 * source is read with the others left out, and the result is added to what is known. That is done only where
 * it gives what a whole reading would: nothing else depends on the match, and it has dropped no reference. */
#include "internal.h"

/* With fewer matches, a whole reading costs little more. */
#define FEWEST_MATCHES 32

void focus_note_expansion(reading *r, const char *folder, const char *pattern, const char *manner) {
    wg_autofree char *key =
        wg_format("%zu %zu %s%s%s", strlen(folder), strlen(pattern), folder, pattern, manner);
    if (!is_outside(folder))
        wg_map_put(&r->trust_source->expansions, key, wg_strdup(folder));
}

const char *focus_begin_match(reading *r, const char *path) {
    trust_source *s = r->trust_source;
    const char *outer = r->match;
    if (!wg_map_has(&s->matches, path)) {
        if (wg_map_has(&s->looked, path))
            wg_map_put(&s->shared, path, NULL);
        wg_map_put(&s->matches, path, wg_alloc(sizeof(wg_digest)));
    }
    r->match = path;
    if (reading_type(r, path) != S_IFREG)
        wg_map_put(&s->shared, path, NULL);
    return outer;
}

void focus_end_match(reading *r, const char *outer) {
    r->match = outer;
}

void focus_note_look(reading *r, const char *location) {
    if (wg_map_has(&r->trust_source->matches, location) && !(r->match && wg_streq(r->match, location)))
        wg_map_put(&r->trust_source->shared, location, NULL);
}

void focus_note_reference(reading *r, const wg_reference *reference) {
    wg_digest *named = r->match ? wg_map_get(&r->trust_source->matches, r->match) : NULL;
    if (!named)
        return;
    wg_autofree char *text =
        wg_format("%s %d\n%s\n%s\n%s\n%s\n%d%s", named->hex, reference->kind, reference->target,
                  reference->format ?: "", reference->cwd ?: "", reference->script ?: "",
                  reference->runtime.has_installed, reference->runtime.aliases ?: "-");
    *named = wg_hash_bytes(text, strlen(text));
}

bool focus_may_do(const wg_model *model, const char *trust_source_path, const char *path) {
    size_t matches = 0, size = 0;
    for (const wg_model *layer = model; layer; layer = layer->base) {
        const trust_source *s = wg_map_get(&layer->trust_sources, trust_source_path);
        if (!s)
            continue;
        if (s->is_partial || wg_map_has(&s->shared, path) ||
            (wg_map_has(&s->looked, path) && !wg_map_has(&s->matches, path)))
            return false;
        matches += s->matches.count;
        size += s->looked.count + s->trusted_count;
    }
    /* Only a whole reading can tell that the limit is passed. */
    if (matches < FEWEST_MATCHES || size > MOST_VISITS / 2 || is_outside(path) ||
        wg_streq(path, trust_source_path))
        return false;
    int type = wg_tree_type(model->tree, path);
    return type == 0 || type == S_IFREG;
}

/* Whether another match names just what this one does. */
static bool has_twin(const trust_source *s, const wg_digest *named) {
    WG_MAP_EACH(node, &s->matches)
        if (node->value != named && wg_streq(((const wg_digest *)node->value)->hex, named->hex))
            return true;
    return false;
}

/* A model has its base's trusted paths in any case, so it loses nothing with a match that only the base has.
 */
static bool is_match_of_base(const wg_model *model, const char *trust_source_path, const char *path) {
    for (const wg_model *layer = model->base; layer; layer = layer->base) {
        const trust_source *s = wg_map_get(&layer->trust_sources, trust_source_path);
        if (s && wg_map_has(&s->matches, path))
            return true;
    }
    return false;
}

bool focus_did(const wg_model *model, const trust_source *focused, const char *path) {
    const trust_source *old = wg_map_get(&model->trust_sources, focused->path);
    const wg_digest *before = old ? wg_map_get(&old->matches, path) : NULL,
                    *after = wg_map_get(&focused->matches, path);
    if (focused->is_partial || focused->problems.count > 0 ||
        (!before && !after && !is_match_of_base(model, focused->path, path)) ||
        (before && *before->hex && !(after && wg_streq(before->hex, after->hex)) && !has_twin(old, before)))
        return false;
    /* A match that was left out may be the one that leads here. */
    for (const wg_model *layer = model; layer; layer = layer->base) {
        const trust_source *s = wg_map_get(&layer->trust_sources, focused->path);
        WG_MAP_EACH(node, s ? &s->expansions : &(wg_map){0})
            if (wg_path_within(path, node->value) && !wg_map_has(&focused->expansions, node->key))
                return false;
    }
    return true;
}

/* What a deleted match named stays guarded until the next whole reading. So in a long run of deletions, that
 * can wait until half of the matches are gone. */
bool focus_defers_deletion(trust_source *s, const char *path) {
    if (++s->deletions <= FEWEST_MATCHES / 4 || 2 * ++s->unread >= s->matches.count)
        return false;
    wg_map_put(&s->matches, path, wg_alloc(sizeof(wg_digest)));
    return true;
}
