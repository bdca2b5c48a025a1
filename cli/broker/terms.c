#include "terms.h"

void broker_remote_clear(broker_remote *remote) {
    free(remote->name);
    wg_strv_clear(&remote->urls);
    wg_strv_clear(&remote->push_urls);
    wg_strv_clear(&remote->written);
    wg_strv_clear(&remote->open_urls);
    wg_strv_clear(&remote->open_hosts);
}

void broker_terms_clear(broker_terms *terms) {
    for (size_t i = 0; i < terms->remote_count; i++)
        broker_remote_clear(&terms->remotes[i]);
    free(terms->remotes);
    free(terms->root);
    free(terms->run);
    free(terms->common);
    wg_strv_clear(&terms->free_branches);
    wg_strv_clear(&terms->ci_files);
    wg_strv_clear(&terms->writable);
    wg_buf_clear(&terms->settings);
    wg_buf_clear(&terms->repository_settings);
    *terms = (broker_terms){0};
}
