#include "objects.h"

#include <fcntl.h>
#include <stdio.h>

#include "state/host.h"
#include "wg/verify.h"

/* What may be checked under the lock, if nobody has done so ahead. */
#define SMALL_OBJECT ((int64_t)WG_MIB)
#define SMALL_PACK ((off_t)(4 * WG_MIB))
#define LOCKED_SECONDS 5
#define UNLOCKED_SECONDS 3600

void wg_object_check_clear(wg_object_check *check) {
    wg_closep(&check->file);
    wg_closep(&check->index);
}

static int open_partner(const wg_view *view, const char *path) {
    wg_autofree char *partner = wg_verify_partner(path);
    return wg_host_open(view->host, partner);
}

static bool are_one_file(int a, int b) {
    struct stat first, second;
    return a >= 0 && b >= 0 && fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
           first.st_ino == second.st_ino && first.st_dev == second.st_dev;
}

/* Whether the host's git has this very file under the same name in another repository, as in a local clone.
 */
static bool is_hosts_object(const wg_view *view, const wg_candidate *c, const char *name) {
    if (!c->from || wg_view_entry(view, c->from))
        return false;
    wg_classification there = wg_model_classify(view->host_model, c->from, S_IFREG);
    return there.git == WG_GITFILE_OBJECT && there.class == WG_JUDGED &&
           wg_streq(wg_classification_inner_path(&there, c->from), name);
}

/* Returns 1 if there is something to check, 0 if not, or a negative errno. */
static int prepare(const wg_view *view, const wg_candidate *c, const wg_classification *classification,
                   wg_object_check *out) {
    *out = (wg_object_check){-1, -1};
    const char *name = wg_classification_inner_path(classification, c->path);
    wg_autofree char *partner_name = wg_verify_partner(name);
    bool is_known = is_hosts_object(view, c, name);
    if (!partner_name && is_known)
        return 0;
    if ((out->file = wg_sys(fcntl(c->fd, F_DUPFD_CLOEXEC, 0))) < 0)
        return out->file;
    if (!partner_name) {
        snprintf(out->identity.name, sizeof out->identity.name, "%s", name);
        return fstat(out->file, &out->identity.file) < 0 ? wg_errno() : 1;
    }

    /* In a folder that is renamed, its partner comes along. */
    bool keeps_name = c->from && wg_streq(wg_path_name(c->from), wg_path_name(c->path));
    wg_autoclose int there = open_partner(view, c->path),
                     along = keeps_name ? open_partner(view, c->from) : -ENOENT;
    if (there == -ENOENT ? along == -ENOENT || (is_known && along >= 0)
                         : is_known && are_one_file(there, along))
        return 0;
    int partner = wg_take_fd(there == -ENOENT ? &along : &there);
    bool is_index = wg_ends_with(partner_name, ".pack");
    out->index = is_index ? out->file : partner;
    out->file = is_index ? partner : out->file;
    if (partner < 0)
        return partner;
    return fstat(out->file, &out->identity.file) < 0 || fstat(out->index, &out->identity.index) < 0
               ? wg_errno()
               : 1;
}

static void await_tick(const void *files) {
    wg_verified_await_tick(files);
}

static int verify(const wg_view *view, const wg_object_check *check, int seconds, wg_error *why) {
    if (check->index < 0) {
        await_tick(&check->identity);
        return wg_verify_loose(check->file, check->identity.name, why);
    }
    wg_autofree char *scratch = wg_path_join(view->store->folder, "verify");
    wg_verify_options options = {&view->host->place, scratch, seconds, await_tick, &check->identity};
    return wg_verify_pack(check->file, check->index, &options, why);
}

static int run(const wg_view *view, const wg_object_check *check, int seconds, wg_error *why) {
    int r = verify(view, check, seconds, why);
    if (r == 0 || r == -EBADMSG || (r == -ETIMEDOUT && seconds == UNLOCKED_SECONDS))
        wg_verified_add(view->verified, &check->identity, r, why);
    return r;
}

void wg_object_check_run(const wg_view *view, const wg_object_check *check) {
    run(view, check, UNLOCKED_SECONDS, &(wg_error){""});
}

static bool is_small_object(const wg_object_check *check) {
    return check->index < 0 && check->identity.file.st_size <= SMALL_OBJECT &&
           wg_verify_loose_size(check->file, check->identity.name) <= SMALL_OBJECT;
}

bool wg_object_check_is_long(const wg_view *view, const wg_candidate *c,
                             const wg_classification *classification, wg_object_check *out) {
    WG_ASSERT_LEVEL(WG_SHARED);
    int r;
    return prepare(view, c, classification, out) > 0 && !is_small_object(out) &&
           !wg_verified_find(view->verified, &out->identity, &r, &(wg_error){""});
}

wg_outcome wg_decide_object(const wg_view *view, const wg_candidate *c, wg_decision *out) {
    WG_ASSERT_LEVEL(WG_SHARED);
    wg_auto(wg_object_check) check;
    wg_error why = {""};
    int r = prepare(view, c, &out->classification, &check);
    if (r < 0)
        wg_error_set(&why, "it cannot be verified: %s", strerror(-r));
    else if (r > 0 && is_small_object(&check))
        r = wg_verify_loose(check.file, check.identity.name, &why);
    else if (r > 0 && !wg_verified_find(view->verified, &check.identity, &r, &why))
        r = check.index >= 0 && check.identity.file.st_size <= SMALL_PACK
                ? run(view, &check, LOCKED_SECONDS, &why)
                : wg_fail(&why, -EAGAIN, "it has not been verified yet");
    if (r == 0)
        return WG_INERT;
    wg_buf_puts(&out->reason, why.message);
    out->depends = r != -EBADMSG;
    return r == -EBADMSG ? WG_HELD : WG_HELD_FOR_NOW;
}
