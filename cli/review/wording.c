/* The words for an item that both the list and the card use. */
#include "render.h"

term_phrase render_waiting(size_t count) {
    return term_phrase_of("%s wait%s", count ? term_count(count, "change").text : "Nothing",
                          count > 1 ? "" : "s");
}

const char *render_change(json_object *item) {
    static const char *const words[][2] = {{"added", "new"}, {"modified", "changed"}, {"mode", "new mode"}};
    const char *change = wg_json_str(item, "change");
    for (size_t i = 0; i < WG_COUNT(words); i++)
        if (wg_streq(change, words[i][0]))
            return words[i][1];
    return change;
}

term_style render_danger(json_object *item) {
    int64_t danger = wg_json_int(item, "danger");
    return danger >= 3 ? TERM_DANGER : danger == 2 ? TERM_WARNING : TERM_PLAIN;
}

void render_names(term_page *page, term_style style, const wg_map *names, size_t most, char key) {
    size_t shown = 0;
    for (const wg_map_node *name = names->head[0]; name && shown < most; name = name->next[0])
        term_words(page, style, "%s%s%s", shown++ ? " " : "", name->key, name->next[0] ? "," : "");
    if (shown < names->count)
        term_words(page, TERM_WARNING, " and %zu more, which %c lists", names->count - shown, key);
    term_end(page);
}
