#include "tools/psim/launch/event_loop.h"

#include "src/base/fatal.h"
#include "src/base/memory.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static void on_alarm(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what, (void)context;
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)what;
    struct event_loop *loop = context;
    if (loop->signal_count++ == 0) loop->signal = signal;
}

struct event_loop *loop_create(void)
{
    struct event_loop *loop = NEW(struct event_loop);
    struct event_config *config = event_config_new();
    if (config) event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    loop->base = config ? event_base_new_with_config(config) : NULL;
    if (!loop->base) fatal_environment("cannot make an event loop");
    event_config_free(config);
    getrlimit(RLIMIT_NOFILE, &loop->file_limit);
    loop->alarm = evtimer_new(loop->base, on_alarm, NULL);

    const int stops[COUNT_OF(loop->stops)] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction inherited = {0};
        sigaction(stops[i], NULL, &inherited);
        const bool is_under_nohup = stops[i] == SIGHUP && inherited.sa_handler == SIG_IGN;
        loop->stops[i] = evsignal_new(loop->base, stops[i], on_signal, loop);
        if (!is_under_nohup) event_add(loop->stops[i], NULL);
    }
    /* Losing a reader or a peer must not end the job. */
    signal(SIGPIPE, SIG_IGN);
    return loop;
}

void loop_destroy(struct event_loop *loop)
{
    for (size_t i = 0; i < COUNT_OF(loop->stops); i++) event_free(loop->stops[i]);
    event_free(loop->alarm);
    event_base_free(loop->base);
    free(loop);
}

void loop_wait(struct event_loop *loop, int64_t limit_ns)
{
    const int64_t limit_us = (MAX(limit_ns, 0) + MICROSECOND - 1) / MICROSECOND;
    evtimer_add(loop->alarm, (&(struct timeval){limit_us / 1000000, limit_us % 1000000}));
    event_base_loop(loop->base, EVLOOP_ONCE);
}

static void on_rested(evutil_socket_t unused, short what, void *listener)
{
    (void)unused, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, libevent would try again without pause. Idle connections time out meanwhile.
 */
static void on_accept_error(struct evconnlistener *listener, void *unused)
{
    (void)unused;
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_rested, listener,
                    &(struct timeval){.tv_usec = 100000});
}

struct evconnlistener *loop_listen(struct event_loop *loop, const void *address, socklen_t size,
                                   evconnlistener_cb on_accept, void *context)
{
    struct evconnlistener *listener =
        evconnlistener_new_bind(loop->base, on_accept, context,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, address, (int)size);
    if (listener) evconnlistener_set_error_cb(listener, on_accept_error);
    return listener;
}

struct label signal_name(int signal)
{
    struct label name;
    if (sigabbrev_np(signal))
        snprintf(name.text, sizeof name.text, "SIG%s", sigabbrev_np(signal));
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal);
    return name;
}
