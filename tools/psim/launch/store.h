/* store.h: the key-value store at which Paddle's launchers meet, over HTTP. A path is a key; POST
 * or PUT sets it, DELETE removes it, and GET lists as JSON all that begin with it. */
#pragma once

#include "tools/psim/launch/event_loop.h"

#include <netinet/in.h>
#include <stddef.h>

enum {
    STORE_HEADERS_MAX = 8 << 10, /* With the key. */
    STORE_VALUE_MAX = 1 << 20,
    STORE_BYTES_MAX = 64 << 20,
    STORE_KEYS_MAX = 4096,
    STORE_IDLE_SECONDS = 10,
};

/* Listens on that address alone. NULL, with errno set, if it cannot. */
struct store *store_open(struct event_loop *loop, const struct sockaddr_in *address);
/* The loop may not wait again afterwards. */
void store_close(struct store *store);

size_t store_count(const struct store *store, const char *prefix);
/* When the last request came, by monotonic_ns. */
int64_t store_last_asked_ns(const struct store *store);
