/* One change asks several times about its path, of the host's model and of the view's, and a file is written
 * in several changes. So each thread keeps what it was told last. */
#include "internal.h"

model_answers *model_answers_about(const wg_model *model, const char *path, mode_t type) {
    static _Thread_local struct {
        uint64_t version, base_version;
        mode_t type;
        char path[256];
        model_answers answers;
    } kept[2];
    uint64_t base_version = 0;
    for (const wg_model *base = model->base; base; base = base->base)
        base_version = WG_MAX(base_version, base->version);
    __auto_type last = &kept[model->base != NULL];
    if (last->version == model->version && last->base_version == base_version && last->type == type &&
        wg_streq(last->path, path))
        return &last->answers;
    size_t size = strlen(path) + 1;
    bool fits = size <= sizeof last->path;
    last->version = fits ? model->version : 0;
    last->base_version = base_version;
    last->type = type;
    last->answers = (model_answers){0};
    if (fits)
        memcpy(last->path, path, size);
    return &last->answers;
}
