/* An answer, which its users share. */
#include "history.h"

wg_answer *history_answer_new(void) {
    wg_answer *answer = wg_alloc(sizeof *answer);
    answer->users = 1;
    return answer;
}

void wg_answer_free(wg_answer *answer) {
    if (--answer->users > 0)
        return;
    for (size_t i = 0; i < answer->commit_count; i++)
        free(answer->commits[i].gitdir);
    free(answer->commits);
    free(answer->reason);
    wg_map_clear(&answer->carried);
    wg_map_clear(&answer->held);
    wg_map_clear(&answer->counts);
    wg_strv_clear(&answer->gitlinks);
    wg_buf_clear(&answer->spelled);
    free(answer);
}
