/* Picks the parser for a file. */
#include "wg/document.h"
#include "wg/path.h"

const char *wg_document_syntax_of(const char *path) {
    wg_autofree char *name = wg_path_folded(wg_path_name(path));
    return wg_text_matches(name, "*.json *.jsonc")   ? "json"
           : wg_text_matches(name, "*.yml *.yaml")   ? "yaml"
           : wg_text_matches(name, "*.toml pipfile") ? "toml"
                                                     : NULL;
}

void wg_document_parse(wg_document *document, const char *syntax, const wg_buf *content) {
    wg_autofree char *text = wg_is_one_of(syntax, "json yaml") ? NULL : wg_document_text(content);
    if (wg_streq(syntax, "json"))
        wg_document_json(document, content);
    else if (wg_streq(syntax, "yaml"))
        wg_document_yaml(document, content);
    else if (wg_streq(syntax, "toml"))
        wg_document_toml(document, text);
    else if (wg_streq(syntax, "front-matter"))
        wg_document_front_matter(document, text);
    else if (wg_streq(syntax, "xml"))
        wg_document_xml(document, text);
    else
        wg_document_ini(document, text);
}
