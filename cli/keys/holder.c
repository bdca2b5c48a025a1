#include "holder.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "message.h"

#define HANDSHAKE_SECONDS 30L
#define LOGGED_PATH_BYTES 200

/* One request and its reply. */
typedef struct exchange {
    const key_holder *holder;
    size_t host;
    int proxy, front;
    int *server; /* the socket that libcurl has, which outlasts the exchange */
    CURL *curl;
    key_request request;

    wg_buf upload;
    size_t taken;  /* of `upload` */
    int64_t sent;  /* of the whole body */
    bool uploaded; /* the front has ended the body */

    long status; /* of the reply, once its head is whole */
    wg_strv fields;
    size_t head_size;
    bool decoded;  /* the body that the agent gets is not as long as the host said */
    bool replying; /* the front has the head */
    wg_buf body;   /* what has not been passed on */
} exchange;

static void exchange_clear(exchange *self) {
    key_request_clear(&self->request);
    wg_buf_clear(&self->upload);
    wg_strv_clear(&self->fields);
    wg_buf_clear(&self->body);
}

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)purpose, (void)address;
    const exchange *self = data;
    wg_auto(wg_buf) content = {0};
    *self->server = -1;
    if (message_send_text(self->proxy, MESSAGE_SERVER, "") == 0)
        message_receive(self->proxy, &content, self->server);
    return *self->server < 0 ? CURL_SOCKET_BAD : *self->server;
}

static int prepare_socket(void *data, curl_socket_t server, curlsocktype purpose) {
    (void)data, (void)purpose;
    return fcntl(server, F_SETFL, O_NONBLOCK) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int receive_upload(exchange *self) {
    int kind = message_receive(self->front, &self->upload, NULL);
    self->taken = 0;
    self->uploaded = kind == MESSAGE_END;
    return kind == MESSAGE_DATA || (self->uploaded && self->upload.len == 0) ? 0 : -ECONNRESET;
}

/* The front listens only once it has sent all, and a host may answer before it has read all. */
static int drop_upload(exchange *self) {
    while (!self->uploaded)
        if (receive_upload(self) < 0)
            return -ECONNRESET;
    return 0;
}

static size_t give_upload(char *out, size_t size, size_t count, void *data) {
    exchange *self = data;
    if (self->replying) /* the rest was dropped, and the host must not take the part for the whole */
        return CURL_READFUNC_ABORT;
    while (!self->uploaded && self->taken == self->upload.len)
        if (receive_upload(self) < 0)
            return CURL_READFUNC_ABORT;
    size_t given = WG_MIN(size * count, self->upload.len - self->taken);
    memcpy(out, wg_buf_str(&self->upload) + self->taken, given);
    self->taken += given;
    self->sent += (int64_t)given;
    int64_t length = self->request.length;
    return length >= 0 && (given ? self->sent > length : self->sent < length) ? CURL_READFUNC_ABORT : given;
}

/* To pass a reply on ends the upload, and a failed upload would cut the reply off. So an early one waits. */
static bool may_reply(const exchange *self) {
    int64_t length = self->request.length;
    return self->replying || self->uploaded || length == BODY_NONE || length == self->sent;
}

static int send_head(exchange *self) {
    curl_off_t length = -1;
    if (self->replying || !self->status)
        return 0;
    if (!self->decoded)
        curl_easy_getinfo(self->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    wg_auto(wg_strv) words = {0};
    wg_strv_consume(&words, wg_format("%ld", self->status));
    wg_strv_consume(&words, wg_format("%" PRId64, (int64_t)length));
    WG_STRV_EACH(line, &self->fields)
        wg_strv_add(&words, line);
    int r = drop_upload(self) ?: message_send_words(self->front, MESSAGE_HEAD, &words);
    self->replying = r == 0;
    return r;
}

static int take_head_line(exchange *self, char *line) {
    if (!*line) {
        long status = 0;
        curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
        if (status >= 200) {
            self->status = status;
            return may_reply(self) ? send_head(self) : 0;
        }
        wg_strv_clear(&self->fields);
        return status == 101 ? -EPROTO : 0;
    }
    swap_apply(&self->request.back, line, strlen(line));
    const char *value;
    wg_autofree char *name = key_field_split(line, &value);
    if (!name)
        return 0;
    self->decoded |= wg_is_one_of(name, "content-encoding transfer-encoding");
    if (!wg_is_one_of(name, HOP_FIELDS " content-encoding alt-svc"))
        wg_strv_add(&self->fields, line);
    return 0;
}

static size_t take_head(char *bytes, size_t size, size_t count, void *data) {
    exchange *self = data;
    if (self->status) /* a trailer */
        return size * count;
    wg_autofree char *line = wg_strndup(bytes, size * count);
    line[strcspn(line, "\r\n")] = '\0';
    self->head_size += size * count;
    return self->head_size > MESSAGE_LIMIT || take_head_line(self, line) < 0 ? 0 : size * count;
}

/* Keeps back a tail that may be the start of a secret. */
static int pass_on_body(exchange *self) {
    wg_buf *body = &self->body;
    size_t ready = swap_apply_so_far(&self->request.back, body->data, body->len);
    int r = send_head(self);
    if (r < 0 || ready == 0)
        return r;
    r = message_send_data(self->front, body->data, ready);
    memmove(body->data, body->data + ready, body->len - ready);
    wg_buf_resize(body, body->len - ready);
    return r;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *data) {
    exchange *self = data;
    if (!self->status || (self->body.len + size * count > MESSAGE_LIMIT && pass_on_body(self) < 0))
        return 0;
    wg_buf_add(&self->body, bytes, size * count);
    return size * count;
}

/* libcurl calls this after each read, before it waits again. What has arrived together is passed on together,
 * and nothing waits for bytes that are not there yet. A request that the agent has given up costs no more. */
static int after_reading(void *data, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    exchange *self = data;
    struct pollfd states[] = {{self->front, POLLRDHUP}, {*self->server, POLLIN}};
    poll(states, WG_COUNT(states), 0);
    return states[0].revents || (!states[1].revents && may_reply(self) && pass_on_body(self) < 0);
}

static int add_line(struct curl_slist **list, const char *line) {
    struct curl_slist *longer = curl_slist_append(*list, line);
    *list = longer ? longer : *list;
    return longer ? 0 : -ENOMEM;
}

/* To libcurl, "Name:" takes a field of its own away, and "Name;" is an empty one. */
static int list_fields(const key_request *request, struct curl_slist **list) {
    int r = 0;
    WG_STRV_EACH(line, &request->fields) {
        size_t name = strcspn(line, ":");
        wg_autofree char *empty = wg_streq(line + name, ": ") ? wg_format("%.*s;", (int)name, line) : NULL;
        r = r ?: add_line(list, empty ? empty : line);
    }
    return r ?: add_line(list, "Expect:") ?: add_line(list, "Accept:");
}

#define SET(option, value) (r = r ?: curl_easy_setopt(self->curl, CURLOPT_##option, (value)))

static CURLcode set_way(exchange *self, struct curl_slist *address) {
    wg_autofree char *url = wg_format("https://%s/", self->holder->authorities.items[self->host]);
    char *const *trust = self->holder->trust.items;
    CURLcode r = CURLE_OK;
    SET(URL, url);
    SET(PROXY, "");
    SET(CONNECT_TO, address);
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(OPENSOCKETDATA, self);
    SET(SOCKOPTFUNCTION, prepare_socket);
    SET(TCP_KEEPALIVE, 1L);
    SET(CONNECTTIMEOUT, HANDSHAKE_SECONDS);
    SET(NOSIGNAL, 1L);
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (*trust[0])
        SET(CAINFO, trust[0]);
    if (*trust[1])
        SET(CAPATH, trust[1]);
    return r;
}

static CURLcode set_request(exchange *self, struct curl_slist *fields) {
    const key_request *request = &self->request;
    CURLcode r = CURLE_OK;
    if (wg_streq(request->method, "HEAD")) {
        SET(NOBODY, 1L);
    } else if (request->length != BODY_NONE) {
        SET(UPLOAD, 1L);
        SET(INFILESIZE_LARGE, (curl_off_t)request->length);
    }
    SET(CUSTOMREQUEST, request->method);
    SET(REQUEST_TARGET, request->target);
    SET(HTTPHEADER, fields);
    /* Either way libcurl decodes the body, or fails. A secret cannot be found in a compressed one. */
    SET(ACCEPT_ENCODING, request->compressed ? "" : "identity");
    SET(BUFFERSIZE, (long)MESSAGE_LIMIT);
    SET(READFUNCTION, give_upload);
    SET(READDATA, self);
    SET(HEADERFUNCTION, take_head);
    SET(HEADERDATA, self);
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, self);
    SET(XFERINFOFUNCTION, after_reading);
    SET(XFERINFODATA, self);
    SET(NOPROGRESS, 0L);
    return r;
}

static int perform(exchange *self, wg_error *error) {
    struct curl_slist *fields = NULL, *address = NULL;
    /* An address keeps libcurl from looking the name up. It still verifies the name. */
    CURLcode r = list_fields(&self->request, &fields) < 0 || add_line(&address, "::127.0.0.1:") < 0
                     ? CURLE_OUT_OF_MEMORY
                     : set_way(self, address) ?: set_request(self, fields) ?: curl_easy_perform(self->curl);
    curl_slist_free_all(fields);
    curl_slist_free_all(address);
    const char *host = self->holder->authorities.items[self->host];
    /* Not libcurl's longer message, which may quote the reply. */
    if (r == CURLE_PEER_FAILED_VERIFICATION)
        return wg_fail(
            error, -EACCES,
            "the certificate of %s is not trusted, so nothing was sent. The user can name its CA in "
            "SSL_CERT_FILE, outside the sandbox",
            host);
    return r == CURLE_OK && self->status
               ? 0
               : wg_fail(error, -EIO, "the request to %s failed: %s", host, curl_easy_strerror(r));
}

/* A query may hold anything, so the log does not get it. */
static int record(const exchange *self) {
    const key_request *request = &self->request;
    wg_autofree char *names = wg_strv_join(&request->used, ", ");
    wg_autofree char *text = wg_format("%.20s %.*s with %s%s", request->method,
                                       (int)WG_MIN(strcspn(request->target, "?"), (size_t)LOGGED_PATH_BYTES),
                                       request->target, *names ? "the key " : "no key", names);
    return message_send_text(self->proxy, MESSAGE_RECORD, text);
}

/* Returns whether the connection can take another request. */
static bool carry(exchange *self, const wg_buf *head) {
    const key_holder *holder = self->holder;
    wg_error error = {"the run has ended"};
    int r = key_request_parse(head, holder->keys, holder->key_count, self->host, &self->request, &error);
    swap_add_all(&self->request.back, &holder->back);
    if (r == 0 && record(self) == 0 && perform(self, &error) == 0) {
        swap_apply(&self->request.back, self->body.data, self->body.len);
        return send_head(self) == 0 && message_send_data(self->front, self->body.data, self->body.len) == 0 &&
               message_send_text(self->front, MESSAGE_END, "") == 0;
    }
    pass_on_body(self);
    message_send_text(self->proxy, MESSAGE_RECORD, error.message);
    return drop_upload(self) == 0 && message_send_text(self->front, MESSAGE_FAILURE, error.message) == 0 &&
           !self->replying;
}

static void serve(const void *data, size_t host, int channel, int client) {
    const key_holder *holder = data;
    wg_autoclose int front = message_hand_over(holder->front, host, client);
    close(client);
    wg_auto(wg_buf) head = {0};
    int server = -1;
    CURL *curl = curl_easy_init();
    for (bool open = curl && front >= 0; open && message_receive(front, &head, NULL) == MESSAGE_HEAD;) {
        wg_auto(exchange) one = {.holder = holder,
                                 .host = host,
                                 .proxy = channel,
                                 .front = front,
                                 .server = &server,
                                 .curl = curl};
        open = carry(&one, &head);
        curl_easy_reset(curl); /* forgets the exchange, and keeps the connection */
    }
    curl_easy_cleanup(curl);
}

void holder_serve(int control, const key_holder *holder) {
    message_serve_each(control, holder->authorities.count, serve, holder);
}
