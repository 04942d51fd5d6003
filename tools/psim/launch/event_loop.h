/* event_loop.h: the launcher's clock, its waiting, and the signals that ask it to stop. */
#pragma once

#include "sim/system/clock.h"
#include "sim/text/text.h"
#include "src/base/duration.h"

#include <event2/event.h>
#include <event2/listener.h>
#include <sys/resource.h>

struct event_loop {
    struct event_base *base;
    struct event *alarm;
    struct event *stops[4];
    int signal; /* The first that came; 0 if none has. */
    uint32_t signal_count;
    struct rlimit file_limit; /* As the launcher was given it. */
};

struct event_loop *loop_create(void);
void loop_destroy(struct event_loop *loop);

/* Runs callbacks, and returns after the first of them or after `limit_ns`. */
void loop_wait(struct event_loop *loop, int64_t limit_ns);

/* `on_accept` may be NULL for now. NULL, with errno set, if it cannot listen. */
struct evconnlistener *loop_listen(struct event_loop *loop, const void *address, socklen_t size,
                                   evconnlistener_cb on_accept, void *context);

/* "SIGTERM". */
struct label signal_name(int signal);

/* As shells report it. */
static inline int status_of_signal(int signal)
{
    return 128 + signal;
}
