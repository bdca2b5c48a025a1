#include "questions.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "wg/hash.h"
#include "wg/io.h"
#include "wg/location.h"
#include "wg/path.h"

#define FILE_NAME "questions.json"
#define FORMAT 1
#define FILE_LIMIT (16 * WG_MIB)
#define ID_DIGITS 32
#define WAIT_MS 120000
#define LOOK_MS 200

typedef struct queue {
    const char *root;
    char *path;
    int lock;
    json_object *all, *questions, *answers;
} queue;

static void queue_clear(queue *q) {
    free(q->path);
    wg_closep(&q->lock);
    json_object_put(q->all);
}

static char *in_store(const char *root, const char *name) {
    wg_autofree char *store = wg_store_path(root);
    return wg_path_join(store, name);
}

/* The file is replaced whole, so only a change needs the lock. Clear the queue even after a failure. */
static int queue_open(queue *q, const char *root, bool to_change, wg_error *error) {
    *q = (queue){root, in_store(root, FILE_NAME), -1};
    if (to_change) {
        wg_autofree char *lock = in_store(root, "questions.lock");
        q->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (q->lock < 0 || flock(q->lock, LOCK_EX) < 0)
            return wg_fail(error, wg_errno(), "cannot lock %s: %s", lock, strerror(errno));
    }
    wg_auto(wg_buf) text = {0};
    int r = wg_read_file(AT_FDCWD, q->path, FILE_LIMIT, &text);
    if (r == -ENOENT || r == -ENOTDIR)
        wg_buf_printf(&text, "{\"format\":%d,\"questions\":[],\"answers\":[]}", FORMAT);
    else if (r < 0)
        return wg_fail(error, r, "cannot read %s: %s", q->path, strerror(-r));
    q->all = wg_json_parse(wg_buf_str(&text), text.len);
    q->questions = wg_json_get(q->all, "questions");
    q->answers = wg_json_get(q->all, "answers");
    if (wg_json_int(q->all, "format") != FORMAT || !json_object_is_type(q->questions, json_type_array) ||
        !json_object_is_type(q->answers, json_type_array))
        return wg_fail(error, -EBADMSG, "%s is not of format %d; use the wgctl that wrote it, or remove it",
                       q->path, FORMAT);
    return 0;
}

static int queue_save(const queue *q, wg_error *error) {
    size_t length;
    const char *text = wg_json_wire(q->all, &length);
    int r = length > FILE_LIMIT ? -EFBIG : wg_write_file(AT_FDCWD, q->path, text, length, 0600);
    return r < 0 ? wg_fail(error, r, "cannot write %s: %s", q->path, strerror(-r)) : 0;
}

static bool has(json_object *object, const char *field, const char *value) {
    return wg_streq(wg_json_str(object, field), value);
}

static json_object *find(json_object *array, const char *field, const char *value) {
    WG_JSON_EACH(one, array)
        if (has(one, field, value))
            return one;
    return NULL;
}

static bool drop(json_object *array, const char *field, const char *value) {
    size_t before = wg_json_length(array);
    for (size_t i = before; i-- > 0;)
        if (has(json_object_array_get_idx(array, i), field, value))
            json_object_array_del_idx(array, i, 1);
    return wg_json_length(array) < before;
}

char *questions_folder(const char *root, const char *id) {
    wg_autofree char *pushes = in_store(root, "pushes");
    return wg_path_join(pushes, id);
}

/* Saves the queue without this question, and only then lets go of its commits. */
static int save_without(const queue *q, const char *id, wg_error *error) {
    wg_autofree char *own = wg_strdup(id), *folder = questions_folder(q->root, id);
    bool was_open = *own && drop(q->questions, "id", own);
    int r = queue_save(q, error);
    if (r == 0 && was_open)
        wg_remove_tree(folder);
    return r;
}

int questions_list(const char *root, json_object *open, json_object *standing, wg_error *error) {
    wg_auto(queue) q;
    int r = queue_open(&q, root, false, error);
    if (r < 0)
        return r;
    WG_JSON_EACH(question, q.questions)
        json_object_array_add(open, json_object_get(question));
    WG_JSON_EACH(answer, q.answers)
        if (standing && has(answer, "run", ""))
            json_object_array_add(standing, json_object_get(answer));
    return 0;
}

static int join(const queue *q, json_object *question, const char *run, wg_error *error) {
    wg_auto(wg_strv) runs = {0};
    wg_json_strv(question, "runs", &runs);
    if (wg_strv_contains(&runs, run))
        return 0;
    wg_json_push_str(wg_json_get(question, "runs"), run);
    return queue_save(q, error);
}

/* A host that only ended runs have asked for gives way to a new one. A push never does. */
static int make_room(const queue *q, const char *kind, json_object **leaving, wg_error *error) {
    size_t count = 0;
    json_object *stale = NULL;
    WG_JSON_EACH(other, q->questions) {
        count += has(other, "kind", kind);
        if (!stale && wg_streq(kind, "host") && has(other, "kind", kind) &&
            wg_json_length(wg_json_get(other, "runs")) == 0)
            stale = other;
    }
    *leaving = count < QUESTIONS_OF_A_KIND ? NULL : stale;
    return count < QUESTIONS_OF_A_KIND || stale
               ? 0
               : wg_fail(error, -EDQUOT, "%d such questions wait already; ask the user to answer them first",
                         QUESTIONS_OF_A_KIND);
}

/* It is random, so that the agent cannot give a push the ID that the user was shown for something else. */
static int set_id(json_object *question) {
    uint8_t bytes[ID_DIGITS];
    if (getrandom(bytes, sizeof bytes, 0) < 0)
        return wg_errno();
    wg_digest id = wg_hash_bytes(bytes, sizeof bytes);
    id.hex[ID_DIGITS] = '\0';
    wg_json_set_str(question, "id", id.hex);
    return 0;
}

static int keep_folder(const char *root, const char *id, const char *folder) {
    wg_autofree char *kept = questions_folder(root, id), *parent = wg_path_parent(kept);
    return wg_make_folders(parent, 0700) ?: wg_sys(rename(folder, kept));
}

int questions_ask(const char *root, const char *run, json_object *question, const char *folder,
                  wg_error *error) {
    wg_auto(queue) q;
    int r = queue_open(&q, root, true, error);
    if (r < 0)
        return r;
    json_object *former = find(q.questions, "subject", wg_json_str(question, "subject"));
    if (former && has(former, "version", wg_json_str(question, "version")) &&
        wg_json_int(former, "commit_count") == wg_json_int(question, "commit_count")) {
        wg_json_set_str(question, "id", wg_json_str(former, "id"));
        return join(&q, former, run, error);
    }
    if (!former && (r = make_room(&q, wg_json_str(question, "kind"), &former, error)) < 0)
        return r;
    if ((r = set_id(question)) < 0 ||
        (folder && (r = keep_folder(root, wg_json_str(question, "id"), folder)) < 0))
        return wg_fail(error, r, "cannot keep the question: %s", strerror(-r));
    wg_json_set_int(question, "time", time(NULL));
    wg_json_push_str(wg_json_add_array(question, "runs"), run);
    json_object_array_add(q.questions, json_object_get(question));
    return save_without(&q, wg_json_str(former, "id"), error) ?: 1;
}

static void add_answer(const queue *q, json_object *question, const char *run, const char *word) {
    static const char *const kept[] = {"id", "kind", "subject"};
    json_object *answer = wg_json_push_object(q->answers);
    for (size_t i = 0; i < WG_COUNT(kept); i++)
        wg_json_set_str(answer, kept[i], wg_json_str(question, kept[i]));
    wg_json_set_str(answer, "run", run);
    wg_json_set_str(answer, "answer", word);
}

int questions_answer(const char *root, const char *id, const char *answer, wg_error *error) {
    wg_auto(queue) q;
    int r = queue_open(&q, root, true, error);
    if (r < 0)
        return r;
    json_object *question = find(q.questions, "id", id);
    if (!question && (answer || !drop(q.answers, "id", id)))
        return wg_fail(error, -ESTALE, "the question %.8s has been answered or replaced meanwhile", id);
    if (answer && wg_is_one_of(answer, "always never"))
        add_answer(&q, question, NULL, answer);
    else if (answer)
        WG_JSON_EACH(run, wg_json_get(question, "runs"))
            add_answer(&q, question, json_object_get_string(run), answer);
    return save_without(&q, id, error);
}

void questions_withdraw(const char *root, const char *subject) {
    wg_auto(queue) q;
    json_object *question =
        queue_open(&q, root, true, NULL) < 0 ? NULL : find(q.questions, "subject", subject);
    if (question)
        save_without(&q, wg_json_str(question, "id"), NULL);
}

/* The latest answer counts. */
static char *look_up(const char *root, const char *run, const char *field, const char *value, bool takes) {
    wg_auto(queue) q;
    if (queue_open(&q, root, takes, NULL) < 0)
        return NULL;
    for (size_t i = wg_json_length(q.answers); i-- > 0;) {
        json_object *answer = json_object_array_get_idx(q.answers, i);
        if (!has(answer, field, value) || !(has(answer, "run", "") || has(answer, "run", run)))
            continue;
        wg_autofree char *word = wg_strdup(wg_json_str(answer, "answer"));
        if (!takes || !wg_streq(word, "once"))
            return wg_take(word);
        json_object_array_del_idx(q.answers, i, 1);
        return queue_save(&q, NULL) < 0 ? NULL : wg_take(word);
    }
    return NULL;
}

char *questions_take_answer(const char *root, const char *run, const char *field, const char *value) {
    wg_autofree char *word = look_up(root, run, field, value, false);
    return word && wg_streq(word, "once") ? look_up(root, run, field, value, true) : wg_take(word);
}

void questions_end_run(const char *root, const char *run) {
    wg_autofree char *path = in_store(root, FILE_NAME);
    wg_auto(queue) q = {.lock = -1};
    if (access(path, F_OK) < 0 || queue_open(&q, root, true, NULL) < 0)
        return;
    bool changed = drop(q.answers, "run", run);
    WG_JSON_EACH(question, q.questions) {
        json_object *runs = wg_json_get(question, "runs");
        for (size_t i = wg_json_length(runs); i-- > 0;)
            if (wg_streq(json_object_get_string(json_object_array_get_idx(runs, i)) ?: "", run))
                changed |= json_object_array_del_idx(runs, i, 1) == 0;
    }
    if (changed)
        queue_save(&q, NULL);
}

int questions_watch(const char *root) {
    wg_autofree char *path = in_store(root, "watching.lock");
    wg_autoclose int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0 ? wg_errno()
                                                                                    : wg_take_fd(&fd);
}

static bool is_watched(const char *root) {
    wg_autofree char *path = in_store(root, "watching.lock");
    wg_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_open(const char *root, const char *id) {
    wg_auto(queue) q;
    return queue_open(&q, root, false, NULL) == 0 && find(q.questions, "id", id);
}

void questions_wait(const char *root, const char *id, int client) {
    int64_t deadline = wg_now_ms() + WAIT_MS;
    while (is_watched(root) && is_open(root, id) && wg_now_ms() < deadline &&
           poll(&(struct pollfd){client, POLLRDHUP}, 1, LOOK_MS) <= 0)
        ;
}
