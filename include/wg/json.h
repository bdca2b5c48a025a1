/* Short forms for json-c. Getters take NULL, a missing key or a wrong type as "", 0, false or NULL. */
#pragma once

#include <json-c/json.h>

#include "wg/buf.h"

#define wg_autojson __attribute__((cleanup(wg_json_putp)))
static inline void wg_json_putp(json_object **object) {
    json_object_put(*object);
}

#define WG_JSON_EACH(item, array)                                                                            \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                                \
        for (json_object * (item); item##_at < wg_json_length(array) &&                                      \
                                   ((item) = json_object_array_get_idx((array), item##_at), 1);              \
             item##_at++)

json_object *wg_json_get(json_object *object, const char *key);
const char *wg_json_str(json_object *object, const char *key);
int64_t wg_json_int(json_object *object, const char *key);
bool wg_json_bool(json_object *object, const char *key);
size_t wg_json_length(json_object *array);
/* Appends the strings of the array under `key`. */
void wg_json_strv(json_object *object, const char *key, wg_strv *out);
/* Appends the string under `key`, NULs and all. */
void wg_json_bytes(json_object *object, const char *key, wg_buf *out);

void wg_json_set_str(json_object *object, const char *key, const char *text); /* NULL gives null */
void wg_json_set_bytes(json_object *object, const char *key, const wg_buf *bytes);
void wg_json_set_int(json_object *object, const char *key, int64_t number);
void wg_json_set_bool(json_object *object, const char *key, bool flag);
void wg_json_set_strv(json_object *object, const char *key, const wg_strv *strings);
/* These return the new member, which its parent owns. */
json_object *wg_json_add_array(json_object *object, const char *key);
json_object *wg_json_add_object(json_object *object, const char *key);
json_object *wg_json_push_object(json_object *array);
void wg_json_push_str(json_object *array, const char *text);

/* One line for another writeguard process, with strings byte for byte. `object` owns it. */
const char *wg_json_wire(json_object *object, size_t *len);
/* Appends one line for other programs and for terminals: valid UTF-8 with nothing unsafe left bare. A byte
 * that is not UTF-8 comes out as the four characters \xNN. */
void wg_json_print(wg_buf *out, json_object *object);
/* Parses exactly one value, or returns NULL. */
json_object *wg_json_parse(const char *data, size_t len);
