/* A board in the store: a note is at /JOB/TOPIC/KEY, and a round is a POST and then a GET. */
#include "src/base/fatal.h"
#include "tools/psim/launch/board.h"
#include "tools/psim/launch/store.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <string.h>

/* Paddle's launchers ask twice a second while they wait, and never say that they have left. */
static const int64_t QUIET_NS = 3 * SECOND;

struct http_board {
    struct board board;
    struct event_loop *loop;
    const struct settings *settings;
    struct sockaddr_in master;
    struct store *store;
    struct evhttp_connection *connection;
    char *job; /* As a part of a path. */

    enum { ROUND_NONE, ROUND_POST, ROUND_GET } round;
    int64_t next_round_ns;
    bool may_host;
    bool is_asking;
    bool was_answered; /* Ever. */
    bool has_listed;   /* Ever, as only a store does. */
    int status;        /* Of the last answer; 0 if there was none. */
    json_t *answer;
    char *path; /* Of the note last posted. */
    char *key;
};

static void on_answer(struct evhttp_request *request, void *context)
{
    struct http_board *http = context;
    http->is_asking = false;
    http->status = request ? evhttp_request_get_response_code(request) : 0;
    if (http->status == HTTP_OK) http->was_answered = true;
    if (http->status != 0 && !http->has_listed && !http->store) http->board.is_port_busy = true;
    if (http->status != HTTP_OK) return;
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const size_t size = evbuffer_get_length(body);
    http->answer = size > 0 ? json_loadb((char *)evbuffer_pullup(body, -1), size, 0, NULL) : NULL;
}

/* Each request has a connection of its own, because Paddle's store closes it after answering. */
static void ask(struct http_board *http, enum evhttp_cmd_type method, const char *path,
                const char *body)
{
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &http->master.sin_addr, host, sizeof host);
    if (http->connection) evhttp_connection_free(http->connection);
    http->connection =
        evhttp_connection_base_new(http->loop->base, NULL, host, ntohs(http->master.sin_port));
    struct evhttp_request *request = evhttp_request_new(on_answer, http);
    if (!http->connection || !request) fatal_environment("out of memory");
    evhttp_connection_set_timeout(http->connection, STORE_IDLE_SECONDS);
    evhttp_connection_set_max_headers_size(http->connection, STORE_HEADERS_MAX);
    evhttp_connection_set_max_body_size(http->connection, 2 * (ev_ssize_t)STORE_BYTES_MAX);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Host", host);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
    evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    json_decref(http->answer);
    http->answer = NULL;
    http->status = 0;
    http->is_asking = true;
    if (evhttp_make_request(http->connection, request, method, path) != 0) http->is_asking = false;
}

static void try_to_host(struct http_board *http)
{
    if (http->store || http->was_answered || !http->may_host) return;
    http->store = store_open(http->loop, &http->master);
    http->board.is_host = http->store != NULL;
    http->board.is_port_busy = !http->store && (http->board.is_port_busy || errno == EADDRINUSE);
}

static void post(struct http_board *http, const char *topic, const char *key, const json_t *note)
{
    char *text = json_dumps(note, JSON_COMPACT);
    ASSERT(text);
    free(http->path);
    free(http->key);
    http->path = text_format("/%s/%s/%s", http->job, topic, key);
    http->key = text_copy(key);
    ask(http, EVHTTP_REQ_POST, http->path, text);
    free(text);
}

/* A value that is not JSON becomes null. */
static json_t *parse_listing(json_t *listing, const char *prefix)
{
    if (!json_is_object(listing)) return NULL;
    json_t *notes = json_object();
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (listing, path, value) {
        if (strncmp(path, prefix, strlen(prefix)) != 0) continue;
        json_t *note = json_is_string(value) ? json_loads(json_string_value(value), 0, NULL) : NULL;
        json_object_set_new(notes, path + strlen(prefix), note ? note : json_null());
    }
    return notes;
}

static json_t *exchange(struct board *board, const char *topic, const char *key, const json_t *note)
{
    struct http_board *http = OWNER(board, struct http_board, board);
    if (http->is_asking) return NULL;
    if (http->round == ROUND_NONE) {
        if (monotonic_ns() < http->next_round_ns) return NULL;
        http->round = ROUND_POST;
        post(http, topic, key, note);
        return NULL;
    }
    char *prefix = text_format("/%s/%s/", http->job, topic);
    json_t *notes = NULL;
    if (http->round == ROUND_POST && http->status == HTTP_OK) {
        http->round = ROUND_GET;
        ask(http, EVHTTP_REQ_GET, prefix, "");
    } else {
        notes = parse_listing(http->answer, prefix);
        http->round = ROUND_NONE;
        http->next_round_ns = monotonic_ns() + board->pace_ns;
        http->has_listed |= json_object_size(notes) > 0;
        if (http->has_listed) board->is_port_busy = false;
        try_to_host(http);
    }
    free(prefix);
    return notes;
}

/* One that gives up takes its note down, so that it can try again. */
static void take_leave(struct http_board *http)
{
    if (!http->was_answered) return;
    char *left = text_format("/%s/left/%s", http->job, http->key);
    if (http->board.has_met)
        ask(http, EVHTTP_REQ_POST, left, "");
    else
        ask(http, EVHTTP_REQ_DELETE, http->path, "");
    free(left);
    const int64_t deadline_ns = monotonic_ns() + QUIET_NS;
    while (http->is_asking && monotonic_ns() < deadline_ns) loop_wait(http->loop, QUIET_NS);
}

static void outstay_guests(struct http_board *http)
{
    char *left = text_format("/%s/left/", http->job);
    const int64_t deadline_ns = monotonic_ns() + http->settings->silence_limit_ns;
    while (store_count(http->store, left) + http->board.lost_count + 1 < http->settings->pods &&
           monotonic_ns() < MIN(deadline_ns, store_last_asked_ns(http->store) + QUIET_NS))
        loop_wait(http->loop, http->board.pace_ns);
    free(left);
}

static void close_board(struct board *board)
{
    struct http_board *http = OWNER(board, struct http_board, board);
    if (!http->store) take_leave(http);
    if (http->store && board->has_met) outstay_guests(http);
    if (http->connection) evhttp_connection_free(http->connection);
    store_close(http->store);
    json_decref(http->answer);
    free(http->job);
    free(http->path);
    free(http->key);
    free(http);
}

/* Escapes what Paddle's HTTP client escapes, and what would end a path. */
static char *as_path(const char *name)
{
    struct text path = {0};
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        text_add(&path, *c <= ' ' || *c > '~' || strchr("\"#<>?`{}", *c) ? "%%%02X" : "%c", *c);
    return text_take(&path);
}

struct board *http_board_open(struct event_loop *loop, const struct settings *settings,
                              const struct sockaddr_in *master, bool may_host,
                              struct problems *problems)
{
    struct http_board *http = NEW(struct http_board);
    /* The store's work grows with the square of the pods. */
    http->board = (struct board){exchange, close_board, (20 + 5 * settings->pods) * MILLISECOND};
    http->loop = loop;
    http->settings = settings;
    http->master = *master;
    http->may_host = may_host;
    try_to_host(http);
    if (may_host && !http->store && errno != EADDRINUSE && errno != EADDRNOTAVAIL) {
        problems_environment(problems, (struct place){0}, "cannot listen on %s:%u: %s",
                             settings->master.host, settings->master.port, strerror(errno));
        free(http);
        return NULL;
    }
    http->job = as_path(settings->job_id);
    return &http->board;
}
