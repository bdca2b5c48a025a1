#include "request.h"

#include <ctype.h>
#include <strings.h>

#include "message.h"

#define MOST_FIELDS 256
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

void key_request_clear(key_request *request) {
    free(request->method);
    free(request->target);
    wg_strv_clear(&request->fields);
    wg_strv_clear(&request->used);
    swap_list_clear(&request->back);
}

static bool has_control(const char *text) {
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return true;
    return false;
}

char *key_field_split(const char *line, const char **value) {
    size_t length = strspn(line, TOKEN_CHARACTERS);
    if (length == 0 || line[length] != ':' || has_control(line))
        return NULL;
    *value = line + length + 1 + strspn(line + length + 1, " \t");
    char *name = wg_strndup(line, length);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static int add_field(const char *line, const held_key *keys, size_t key_count, size_t host,
                     key_request *out) {
    const char *text;
    wg_autofree char *name = key_field_split(line, &text);
    if (!name)
        return -EBADMSG;
    out->compressed |= wg_streq(name, "accept-encoding") && strcasecmp(text, "identity") != 0;
    /* With a Host of its choice, the agent could send the key to another site on the same server. */
    if (wg_is_one_of(name, HOP_FIELDS " host expect accept-encoding"))
        return 0;
    wg_auto(wg_buf) value = {0};
    wg_buf_puts(&value, text);
    for (size_t i = 0; i < key_count; i++)
        if (keys[i].host == host && swap_apply_to_value(&keys[i].out, &value, &out->back))
            wg_strv_add_unique(&out->used, keys[i].name);
    wg_strv_consume(&out->fields, wg_format("%.*s: %s", (int)strlen(name), line, wg_buf_str(&value)));
    return 0;
}

static bool take_from_query(char *target, const char *parameter) {
    for (char *mark = strchr(target, '?'); mark; mark = strchr(mark + 1, '&')) {
        const char *rest = wg_after(mark + 1, parameter);
        if (rest && (!*rest || *rest == '&')) {
            if (*rest)
                memmove(mark + 1, rest + 1, strlen(rest));
            else
                *mark = '\0';
            return true;
        }
    }
    return false;
}

int key_request_parse(const wg_buf *head, const held_key *keys, size_t key_count, size_t host,
                      key_request *out, wg_error *error) {
    wg_auto(wg_strv) words = {0};
    message_words(head, &words);
    if (words.count < 3 || words.count > 3 + MOST_FIELDS)
        return wg_fail(error, -EBADMSG, "a request can have at most %d headers", MOST_FIELDS);
    const char *method = words.items[0], *target = words.items[1];
    if (!*method || method[strspn(method, TOKEN_CHARACTERS)] || strcasecmp(method, "CONNECT") == 0)
        return wg_fail(error, -EBADMSG, "this method is not passed on to a key's host");
    if (*target != '/' || has_control(target) || strpbrk(target, " \t"))
        return wg_fail(error, -EBADMSG, "the request's target must be a path");
    out->method = wg_strdup(method);
    out->target = wg_strdup(target);
    out->length = strtoll(words.items[2], NULL, 10);
    if (out->length < BODY_NONE)
        return wg_fail(error, -EBADMSG, "the body's length is not valid");
    for (size_t i = 0; i < key_count; i++)
        if (keys[i].host == host && keys[i].in_query && take_from_query(out->target, keys[i].in_query))
            wg_strv_add(&words, keys[i].as_field);
    for (size_t i = 3; i < words.count; i++)
        if (add_field(words.items[i], keys, key_count, host, out) < 0)
            return wg_fail(error, -EBADMSG, "a header is malformed");
    return 0;
}
