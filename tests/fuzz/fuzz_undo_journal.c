/* Whatever a run's journal holds, undo learns only of paths within the workspace. */
#include "../../fs/record/ledger.h"
#include "wg/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wg_auto(wg_ledger) ledger = {0};
    if (wg_ledger_parse((const char *)data, size, &ledger) < 0)
        return 0;
    if (ledger.length > size || !ledger.command)
        abort();
    WG_MAP_EACH(node, &ledger.entries) {
        const wg_past *entry = node->value;
        if (!wg_path_is_tree_path(node->key) ||
            (entry->origin && !wg_map_has(&ledger.entries, entry->origin)))
            abort();
        if (wg_state_to_stat(&entry->state).st_mtim.tv_nsec < 0)
            abort();
    }
    return 0;
}
