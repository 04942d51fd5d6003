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

struct label signal_name(int signal)
{
    struct label name;
    if (sigabbrev_np(signal))
        snprintf(name.text, sizeof name.text, "SIG%s", sigabbrev_np(signal));
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal);
    return name;
}
