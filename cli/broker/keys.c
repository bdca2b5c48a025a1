#include "keys.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "channel.h"
#include "keys/message.h"
#include "wg/hash.h"
#include "wg/path.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LEAST_REPLACED 4
#define PROGRAM "wg-keys"
#define INSTALLED_FOLDER "../libexec/writeguard"

void broker_keys_clear(broker_keys *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->items[i].name);
        free(keys->items[i].stand_in);
        free(keys->items[i].secret);
        free(keys->items[i].parameter);
        free(keys->items[i].field);
    }
    free(keys->items);
    free(keys->trusted_file);
    free(keys->trusted_folder);
}

static size_t count_replaceable(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += isalnum((unsigned char)*text) != 0;
    return count;
}

const char *keys_check_secret(const char *secret) {
    for (const char *c = secret; *c; c++)
        if (*c < ' ' || *c > '~')
            return "it has a character that a header cannot carry";
    if (strlen(secret) < KEY_LEAST_BYTES || count_replaceable(secret) < LEAST_REPLACED)
        return "it is too short to be told from other text";
    return strlen(secret) > KEY_MOST_BYTES ? "it is over 16 KiB" : NULL;
}

static char *alphabet_of(const char *text) {
    bool hex = !strpbrk(text, &LOWER[6]) && !strpbrk(text, &UPPER[6]);
    int letters = hex ? 6 : 26;
    return wg_format("%s%.*s%.*s", strpbrk(text, DIGITS) ? DIGITS : "", strpbrk(text, LOWER) ? letters : 0,
                     LOWER, strpbrk(text, UPPER) ? letters : 0, UPPER);
}

static wg_digest hash_pair(const void *first, size_t first_size, const void *second, size_t second_size) {
    wg_hash hash;
    wg_hash_begin(&hash);
    wg_hash_add(&hash, first, first_size);
    wg_hash_add(&hash, second, second_size);
    return wg_hash_end(&hash);
}

static size_t draw(const wg_digest *seed, uint64_t number) {
    wg_digest drawn = hash_pair(seed->hex, strlen(seed->hex), &number, sizeof number);
    return strtoul(drawn.hex + strlen(drawn.hex) - 6, NULL, 16);
}

char *keys_stand_in(const char *secret, const wg_strv *prefixes, const uint8_t salt[KEY_SALT_BYTES]) {
    size_t kept = 0;
    WG_STRV_EACH(prefix, prefixes)
        if (wg_after(secret, prefix) && count_replaceable(wg_after(secret, prefix)) >= LEAST_REPLACED)
            kept = WG_MAX(kept, strlen(prefix));
    wg_autofree char *alphabet = alphabet_of(secret + kept);
    wg_digest seed = hash_pair(salt, KEY_SALT_BYTES, secret, strlen(secret));
    char *made = wg_strdup(secret);
    for (uint64_t number = 0; *alphabet && wg_streq(made, secret);)
        for (char *c = made + kept; *c; c++)
            if (isalnum((unsigned char)*c))
                *c = alphabet[draw(&seed, number++) % strlen(alphabet)];
    return made;
}

/* Beside wgctl in a build folder, and in libexec once it is installed. */
static char *find_program(void) {
    wg_autofree char *self = realpath("/proc/self/exe", NULL), *folder = wg_path_parent(self ? self : "/"),
                     *beside = wg_path_join(folder, PROGRAM),
                     *installed = wg_format("%s/" INSTALLED_FOLDER "/" PROGRAM, folder);
    return access(beside, X_OK) == 0 ? wg_take(beside) : wg_path_normalize(installed);
}

/* It gets no terminal, and of our variables, which hold the secrets, only the one that finds its libraries.
 */
static int spawn(char *program, int channel) {
    wg_autofree char *libraries =
        getenv("LD_LIBRARY_PATH") ? wg_format("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) : NULL;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t child;
    int r = posix_spawn(&child, program, &actions, &attributes, (char *[]){program, NULL},
                        (char *[]){libraries, NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static int tell(const key_service *service, message_kind kind, const char *const *texts) {
    wg_auto(wg_strv) words = {0};
    for (; *texts; texts++)
        wg_strv_add(&words, *texts);
    return message_send_words(service->channel, kind, &words);
}

static int tell_hosts(const broker_keys *keys, key_service *service) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < keys->count; i++) {
        host_target host = keys->items[i].host;
        if (key_service_host(service, &host) >= 0)
            continue;
        *WG_APPEND(service->hosts, service->host_count) = host;
        host.port = host.port == 443 ? HOST_WEB_PORTS : host.port;
        wg_autofree char *authority = host_target_text(&host);
        r = tell(service, MESSAGE_HOST, (const char *[]){host.name, authority, NULL});
    }
    return r
               ?: tell(service, MESSAGE_TRUST,
                       (const char *[]){keys->trusted_file ?: "", keys->trusted_folder ?: "", NULL});
}

static int tell_keys(const broker_keys *keys, const key_service *service) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < keys->count; i++) {
        const broker_key *key = &keys->items[i];
        wg_autofree char *host = wg_format("%d", key_service_host(service, &key->host));
        r = tell(
            service, MESSAGE_KEY,
            (const char *[]){key->name, host, key->stand_in, key->secret, key->parameter, key->field, NULL});
    }
    return r ?: message_send_text(service->channel, MESSAGE_READY, "");
}

int key_service_start(const broker_keys *keys, key_service *out, wg_buf *authority, wg_error *error) {
    wg_autofree char *program = find_program();
    wg_autoclose int theirs = -1;
    int r = channel_pair(&out->channel, &theirs) ?: spawn(program, theirs);
    wg_closep(&theirs);
    if (r < 0)
        return wg_fail(
            error, r,
            "cannot start %s, which keeps keys out of the sandbox: %s. Install writeguard whole, or "
            "let the agent see the key with --env",
            program, strerror(-r));
    tell_hosts(keys, out); /* a failure shows in the answer */
    int kind = message_receive(out->channel, authority, NULL);
    if (kind != MESSAGE_CERTIFICATE || tell_keys(keys, out) < 0)
        return wg_fail(error, -EIO, "%s failed, so nothing was run: %s", program,
                       kind == MESSAGE_FAILURE ? wg_buf_str(authority)
                                               : "it ended without a word; run it to see why");
    return 0;
}

int key_service_host(const key_service *service, const host_target *target) {
    for (size_t i = 0; i < service->host_count; i++)
        if (service->hosts[i].port == target->port && wg_streq(service->hosts[i].name, target->name))
            return (int)i;
    return -1;
}

void key_service_clear(key_service *service) {
    wg_closep(&service->channel);
    free(wg_take(service->hosts));
    service->host_count = 0;
}
