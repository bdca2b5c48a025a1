#include <ctype.h>
#include <strings.h>

#include "wg/gitconfig.h"
#include "wg/gittokens.h"
#include "wg/path.h"
#include "wg/text.h"

#define HEADER_NAME "extraheader"
#define LONGEST_SCHEME 32
#define HEADER_KEYS "http.extraheader http.*.extraheader"
/* Over HTTP, a name with no password is a token if it is this long. */
#define SHORTEST_TOKEN 20
#define MOST_RESTORED 1000

typedef struct token {
    size_t begin, end; /* its bytes in the text */
    const char *key;   /* "" in a section's header or a comment */
    char *url;         /* without the login; NULL for a header, whose bytes are all that follow its `=` */
    bool is_used;
} token;

typedef struct tokens {
    wg_gitconfig config;
    token *each; /* in the order of the text */
    size_t count;
} tokens;

static void tokens_clear(tokens *all) {
    for (size_t i = 0; i < all->count; i++)
        free(all->each[i].url);
    free(all->each);
    wg_gitconfig_clear(&all->config);
}

static char *scheme_before(const char *text, const char *mark) {
    const char *start = mark;
    while (start > text && mark - start < LONGEST_SCHEME && isalpha((unsigned char)start[-1]))
        start--;
    wg_autofree char *word = wg_strndup(start, (size_t)(mark - start));
    return wg_path_folded(word);
}

static void find_logins(const char *text, size_t from, size_t to, const char *key, tokens *out) {
    for (const char *mark; (mark = memmem(text + from, to - from, "://", strlen("://")));) {
        const char *login = mark + strlen("://"), *end = login;
        wg_autofree char *scheme = scheme_before(text, mark);
        while (end < text + to && !strchr("/\n", *end))
            end++;
        const char *at = memrchr(login, '@', (size_t)(end - login));
        size_t length = at ? (size_t)(at - login) : 0;
        from = (size_t)(login - text) + length;
        if (at && (memchr(login, ':', length) ||
                   (length >= SHORTEST_TOKEN && wg_text_matches(scheme, "*http *https"))))
            *WG_APPEND(out->each, out->count) = (token){
                from - length, from, key,
                wg_format("%s://%.*s", scheme, (int)WG_MIN(strcspn(at + 1, " \t\r\n\""), WG_KIB), at + 1)};
    }
}

/* For what git does not read as an entry: a comment, a section's header, or all that follows a fault. */
static void find_loose_tokens(const char *text, size_t from, size_t to, tokens *out) {
    for (size_t at = from; at + strlen(HEADER_NAME) < to; at++) {
        if (strncasecmp(text + at, HEADER_NAME, strlen(HEADER_NAME)) != 0)
            continue;
        at += strlen(HEADER_NAME);
        at += strspn(text + at, " \t");
        size_t begin = at + 1, end = text[at] == '=' ? WG_MIN(begin + strcspn(text + begin, "\n"), to) : 0;
        if (end <= begin || begin + strspn(text + begin, " \t\r") >= end) {
            at--;
            continue;
        }
        find_logins(text, from, begin, "", out);
        *WG_APPEND(out->each, out->count) = (token){begin, end, ""};
        from = at = end;
    }
    find_logins(text, from, to, "", out);
}

static void find_tokens(const wg_buf *text, const wg_strv *known, tokens *out) {
    const char *start = wg_buf_str(text);
    size_t done = 0;
    wg_gitconfig_parse(text, &out->config, NULL);
    for (size_t i = 0; i < out->config.count; i++) {
        const wg_gitconfig_entry *entry = &out->config.entries[i];
        const char *equals = memchr(start + entry->begin, '=', entry->end - entry->begin);
        find_loose_tokens(start, done, entry->begin, out);
        done = entry->end - (start[entry->end - 1] == '\n');
        if (equals && entry->value && *entry->value && wg_text_matches(entry->key, HEADER_KEYS))
            *WG_APPEND(out->each, out->count) = (token){(size_t)(equals + 1 - start), done, entry->key};
        else if (!known || !entry->value || !wg_strv_contains(known, entry->value))
            find_logins(start, entry->begin, done, entry->key, out);
    }
    find_loose_tokens(start, done, text->len, out);
}

static const char *stand_in_of(const token *one) {
    return one->url ? WG_TOKEN_STAND_IN : " X-Header: " WG_TOKEN_STAND_IN;
}

static bool replace_text(wg_buf *text, wg_buf *fresh, size_t copied) {
    wg_buf_add(fresh, wg_buf_str(text) + copied, text->len - copied);
    bool differs = !wg_buf_equal(text, fresh);
    wg_buf_clear(text);
    *text = *fresh;
    return differs;
}

bool wg_git_tokens_hide(wg_buf *text, const wg_strv *known) {
    wg_auto(tokens) all = {0};
    wg_buf fresh = {0};
    size_t copied = 0;
    find_tokens(text, known, &all);
    for (size_t i = 0; i < all.count; copied = all.each[i++].end) {
        wg_buf_add(&fresh, text->data + copied, all.each[i].begin - copied);
        wg_buf_puts(&fresh, stand_in_of(&all.each[i]));
    }
    return all.count > 0 && replace_text(text, &fresh, copied);
}

char *wg_git_tokens_hidden(const char *key, const char *text) {
    if (*text && wg_text_matches(key, HEADER_KEYS))
        return wg_strdup(WG_TOKEN_STAND_IN);
    wg_buf copy = {0};
    wg_buf_puts(&copy, text);
    wg_git_tokens_hide(&copy, NULL);
    return wg_buf_take(&copy);
}

static size_t server_length(const char *url) {
    size_t scheme = strcspn(url, "/") + strlen("//");
    return scheme + strcspn(url + scheme, "/");
}

static bool is_same_key(const char *agents, const char *hosts) {
    wg_autofree char *shown = wg_git_tokens_hidden("", hosts);
    return wg_streq(agents, shown);
}

/* How well the host's token suits the agent's stand-in; 0 if it must not go there. */
static int fit(const token *agents, const token *hosts) {
    if (!agents->url || !hosts->url)
        return !agents->url && !hosts->url && !hosts->is_used && is_same_key(agents->key, hosts->key);
    size_t length = server_length(hosts->url);
    if (length != server_length(agents->url) || strncmp(agents->url, hosts->url, length) != 0)
        return 0;
    bool is_same_url = wg_streq(agents->url, hosts->url);
    if (is_same_key(agents->key, hosts->key))
        return (is_same_url ? 4 : 2) + !hosts->is_used;
    return is_same_url && wg_text_matches(agents->key, "remote.*.url remote.*.pushurl") &&
           wg_text_matches(hosts->key, "remote.*.url remote.*.pushurl");
}

bool wg_git_tokens_restore(wg_buf *text, const wg_buf *hosts) {
    wg_auto(tokens) shown = {0}, real = {0};
    wg_buf fresh = {0};
    size_t copied = 0;
    if (!memmem(wg_buf_str(text), text->len, WG_TOKEN_STAND_IN, strlen(WG_TOKEN_STAND_IN)))
        return false;
    find_tokens(text, NULL, &shown);
    find_tokens(hosts, NULL, &real);
    for (size_t i = 0; i < WG_MIN(shown.count, (size_t)MOST_RESTORED); i++) {
        const token *one = &shown.each[i];
        token *best = NULL;
        if (!memmem(text->data + one->begin, one->end - one->begin, WG_TOKEN_STAND_IN,
                    strlen(WG_TOKEN_STAND_IN)))
            continue;
        for (size_t k = 0; k < real.count; k++)
            if (fit(one, &real.each[k]) > (best ? fit(one, best) : 0))
                best = &real.each[k];
        if (!best)
            continue;
        best->is_used = true;
        wg_buf_add(&fresh, text->data + copied, one->begin - copied);
        wg_buf_add(&fresh, hosts->data + best->begin, best->end - best->begin);
        copied = one->end;
    }
    return replace_text(text, &fresh, copied);
}
