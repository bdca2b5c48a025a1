/* The input is the host's config, a form feed, and the agent's. Whatever the agent wrote, the entries that
 * are not inert reach the host unchanged and in their order. */
#include "wg/gitconfig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void list_trusted(const wg_policy *policy, const wg_buf *text, wg_buf *out) {
    wg_auto(wg_gitconfig) config = {0};
    if (wg_gitconfig_parse(text, &config, NULL) < 0)
        abort();
    for (size_t i = 0; i < config.count; i++) {
        const wg_gitconfig_entry *entry = &config.entries[i];
        wg_autofree char *target = NULL;
        wg_gitconfig_reaches(policy, entry, &target);
        if (!wg_gitconfig_is_inert(policy, entry))
            wg_buf_printf(out, "%s%c%s%c", entry->key, entry->value ? '=' : '!',
                          entry->value ? entry->value : "", '\0');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static wg_policy *policy;
    if (!policy && wg_policy_load(&(wg_policy_sources){0}, &policy, NULL) < 0)
        abort();
    const uint8_t *divider = memchr(data, '\f', size);
    size_t length = divider ? (size_t)(divider - data) : 0, skipped = divider ? length + 1 : 0;
    wg_auto(wg_buf) host = {0}, agent = {0}, before = {0}, after = {0}, rebased = {0}, reverted = {0};
    wg_buf_add(&host, data, length);
    wg_buf_add(&agent, data + skipped, size - skipped);

    wg_auto(wg_gitconfig_split) split = {0};
    if (wg_gitconfig_judge(&(wg_gitconfig_context){policy}, &host, &agent, NULL, &split, NULL) < 0)
        return 0;
    list_trusted(policy, &host, &before);
    list_trusted(policy, &split.host, &after);
    if (!wg_buf_equal(&before, &after))
        abort();

    wg_auto(wg_strv) held = {0}, conflicts = {0};
    for (size_t i = 0; i < split.held_count; i++)
        wg_strv_add(&held, split.held[i].key);
    wg_gitconfig_rebase(&host, &agent, &split.host, &rebased, &conflicts);
    wg_gitconfig_revert(&host, &agent, &held, &reverted);
    return 0;
}
