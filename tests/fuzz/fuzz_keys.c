/* The holder passes on only whole lines, no key of another host's, and in a reply no secret. */
#include <assert.h>

#include "keys/request.h"

#define SECRET "sk-secret01"
#define STAND_IN "sk-standin2"
#define OTHERS "of-another3"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_request(const wg_buf *head) {
    wg_auto(swap_list) ours = {0}, others = {0};
    swap_add(&ours, STAND_IN, SECRET);
    swap_add(&others, "Bearer sk-s", OTHERS);
    const held_key keys[] = {{(char[]){"B"}, 1, others},
                             {(char[]){"A"}, 0, ours, (char[]){"k=" STAND_IN}, (char[]){"K: " STAND_IN}}};
    wg_auto(key_request) request = {0};
    if (key_request_parse(head, keys, WG_COUNT(keys), 0, &request, NULL) < 0)
        return;
    assert(!strpbrk(request.method, " \t\r\n") && !strpbrk(request.target, " \t\r\n") &&
           *request.target == '/');
    assert(!wg_strv_contains(&request.used, "B"));
    WG_STRV_EACH(line, &request.fields)
        assert(!strpbrk(line, "\r\n") && strncasecmp(line, "host:", strlen("host:")) != 0);
}

static void check_reply(const wg_buf *body, size_t step) {
    wg_auto(swap_list) back = {0};
    wg_auto(wg_buf) kept = {0}, out = {0};
    swap_add_with_base64(&back, SECRET, STAND_IN);
    for (size_t at = 0; at < body->len; at += step) {
        wg_buf_add(&kept, body->data + at, WG_MIN(step, body->len - at));
        size_t ready = swap_apply_so_far(&back, kept.data, kept.len);
        wg_buf_add(&out, kept.data, ready);
        memmove(kept.data, kept.data + ready, kept.len - ready);
        wg_buf_resize(&kept, kept.len - ready);
    }
    swap_apply(&back, kept.data, kept.len);
    wg_buf_add(&out, wg_buf_str(&kept), kept.len);
    assert(out.len == body->len && !memmem(wg_buf_str(&out), out.len, SECRET, strlen(SECRET)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wg_auto(wg_buf) input = {0};
    wg_buf_add(&input, data, size);
    check_request(&input);
    check_reply(&input, 1 + size % 13);
    return 0;
}
