#include "wg/json.h"

#include <limits.h>

#include "wg/text.h"

json_object *wg_json_get(json_object *object, const char *key) {
    return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key) : NULL;
}

static json_object *get_as(json_object *object, const char *key, json_type type) {
    json_object *member = wg_json_get(object, key);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *wg_json_str(json_object *object, const char *key) {
    json_object *member = get_as(object, key, json_type_string);
    return member ? json_object_get_string(member) : "";
}

int64_t wg_json_int(json_object *object, const char *key) {
    return json_object_get_int64(get_as(object, key, json_type_int));
}

bool wg_json_bool(json_object *object, const char *key) {
    return json_object_get_boolean(get_as(object, key, json_type_boolean));
}

size_t wg_json_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

void wg_json_strv(json_object *object, const char *key, wg_strv *out) {
    json_object *array = wg_json_get(object, key);
    WG_JSON_EACH(item, array)
        if (json_object_is_type(item, json_type_string))
            wg_strv_add(out, json_object_get_string(item));
}

void wg_json_bytes(json_object *object, const char *key, wg_buf *out) {
    json_object *member = get_as(object, key, json_type_string);
    if (member)
        wg_buf_add(out, json_object_get_string(member), (size_t)json_object_get_string_len(member));
}

void wg_json_set_str(json_object *object, const char *key, const char *text) {
    json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

void wg_json_set_bytes(json_object *object, const char *key, const wg_buf *bytes) {
    json_object_object_add(object, key, json_object_new_string_len(wg_buf_str(bytes), (int)bytes->len));
}

void wg_json_set_int(json_object *object, const char *key, int64_t number) {
    json_object_object_add(object, key, json_object_new_int64(number));
}

void wg_json_set_bool(json_object *object, const char *key, bool flag) {
    json_object_object_add(object, key, json_object_new_boolean(flag));
}

void wg_json_set_strv(json_object *object, const char *key, const wg_strv *strings) {
    json_object *array = wg_json_add_array(object, key);
    WG_STRV_EACH(text, strings)
        wg_json_push_str(array, text);
}

json_object *wg_json_add_array(json_object *object, const char *key) {
    json_object *member = json_object_new_array_ext(4);
    json_object_object_add(object, key, member);
    return member;
}

json_object *wg_json_add_object(json_object *object, const char *key) {
    json_object *member = json_object_new_object();
    json_object_object_add(object, key, member);
    return member;
}

json_object *wg_json_push_object(json_object *array) {
    json_object *member = json_object_new_object();
    json_object_array_add(array, member);
    return member;
}

void wg_json_push_str(json_object *array, const char *text) {
    json_object_array_add(array, json_object_new_string(text));
}

const char *wg_json_wire(json_object *object, size_t *len) {
    return json_object_to_json_string_length(object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE,
                                             len);
}

/* json-c has escaped ASCII's controls. Any other unsafe byte lies in a string, where an escape may stand. */
void wg_json_print(wg_buf *out, json_object *object) {
    size_t len;
    const char *wire = wg_json_wire(object, &len);
    for (size_t at = 0, length; at < len; at += WG_MAX(length, 1)) {
        uint32_t code;
        length = wg_utf8_decode(wire + at, len - at, &code);
        if (length == 0)
            wg_buf_printf(out, "\\\\x%02x", (unsigned char)wire[at]);
        else if (!wg_char_is_unsafe(code))
            wg_buf_add(out, wire + at, length);
        else if (code <= 0xffff)
            wg_buf_printf(out, "\\u%04x", code);
        else
            wg_buf_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    }
}

json_object *wg_json_parse(const char *data, size_t len) {
    json_tokener *tokener = len <= INT_MAX ? json_tokener_new() : NULL;
    if (!tokener)
        return NULL;
    json_object *value = json_tokener_parse_ex(tokener, data, (int)len);
    if (value && json_tokener_get_parse_end(tokener) != len)
        json_object_put(wg_take(value));
    json_tokener_free(tokener);
    return value;
}
