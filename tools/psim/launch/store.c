#include "tools/psim/launch/store.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <jansson.h>
#include <string.h>

enum { HTTP_INSUFFICIENT_STORAGE = 507 };

struct store {
    struct evhttp *http;
    json_t *values;
    size_t bytes; /* Of keys and values. */
    int64_t last_asked_ns;
};

static json_t *select_values(const struct store *store, const char *prefix)
{
    json_t *selected = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (store->values, key, value) {
        if (strncmp(key, prefix, strlen(prefix)) == 0) json_object_set(selected, key, value);
    }
    return selected;
}

static int list(const struct store *store, const char *prefix, struct evbuffer *reply)
{
    json_t *selected = select_values(store, prefix);
    char *text = json_object_size(selected) > 0 ? json_dumps(selected, JSON_COMPACT) : NULL;
    const int status = text ? HTTP_OK : HTTP_NOTFOUND;
    if (text) evbuffer_add(reply, text, strlen(text));
    free(text);
    json_decref(selected);
    return status;
}

static size_t bytes_under(const struct store *store, const char *key)
{
    const json_t *value = json_object_get(store->values, key);
    return value ? strlen(key) + json_string_length(value) : 0;
}

static int put(struct store *store, const char *key, struct evbuffer *body)
{
    const size_t size = evbuffer_get_length(body);
    const size_t replaced = bytes_under(store, key);
    const size_t bytes = store->bytes - replaced + strlen(key) + size;
    if (bytes > STORE_BYTES_MAX ||
        (replaced == 0 && json_object_size(store->values) >= STORE_KEYS_MAX))
        return HTTP_INSUFFICIENT_STORAGE;
    /* A listing is JSON, which can hold only UTF-8, and most readers stumble over a NUL. */
    const char *text = size > 0 ? (const char *)evbuffer_pullup(body, -1) : "";
    if (memchr(text, '\0', size) ||
        json_object_set_new(store->values, key, json_stringn(text, size)) != 0)
        return HTTP_BADREQUEST;
    store->bytes = bytes;
    return HTTP_OK;
}

static int erase(struct store *store, const char *key)
{
    store->bytes -= bytes_under(store, key);
    return json_object_del(store->values, key) == 0 ? HTTP_OK : HTTP_NOTFOUND;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct store *store = context;
    const char *key = evhttp_request_get_uri(request);
    const enum evhttp_cmd_type method = evhttp_request_get_command(request);
    const int status =
        method == EVHTTP_REQ_GET      ? list(store, key, evhttp_request_get_output_buffer(request))
        : method == EVHTTP_REQ_DELETE ? erase(store, key)
                                      : put(store, key, evhttp_request_get_input_buffer(request));
    store->last_asked_ns = monotonic_ns();
    evhttp_send_reply(request, status, NULL, NULL);
}

struct store *store_open(struct event_loop *loop, const struct sockaddr_in *address)
{
    struct evconnlistener *listener = loop_listen(loop, address, sizeof *address, NULL, NULL);
    if (!listener) return NULL;
    struct store *store = NEW(struct store);
    store->values = json_pack("{ss}", "/healthy", "ok");
    store->bytes = bytes_under(store, "/healthy");
    store->http = evhttp_new(loop->base);
    if (!store->http || !evhttp_bind_listener(store->http, listener))
        fatal_environment("out of memory");
    evhttp_set_allowed_methods(store->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                                EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(store->http, STORE_HEADERS_MAX);
    evhttp_set_max_body_size(store->http, STORE_VALUE_MAX);
    evhttp_set_timeout(store->http, STORE_IDLE_SECONDS);
    evhttp_set_default_content_type(store->http, "application/json; charset=utf8");
    evhttp_set_gencb(store->http, on_request, store);
    return store;
}

void store_close(struct store *store)
{
    if (!store) return;
    evhttp_free(store->http);
    json_decref(store->values);
    free(store);
}

size_t store_count(const struct store *store, const char *prefix)
{
    json_t *selected = select_values(store, prefix);
    const size_t count = json_object_size(selected);
    json_decref(selected);
    return count;
}

int64_t store_last_asked_ns(const struct store *store)
{
    return store->last_asked_ns;
}
