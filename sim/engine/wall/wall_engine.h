/* wall_engine.h: one rank's state in a run on the wall clock. Private to sim/engine/wall. */
#pragma once

#include "sim/engine/wall/controller.h"
#include "sim/engine/wall/transport.h"
#include "sim/engine/wall/workers.h"
#include "src/base/fifo.h"

struct wall_engine {
    struct engine_run *run;
    struct world *world;
    struct run_clock clock;
    struct transport *transport;   /* NULL on one rank. */
    struct controller *controller; /* On rank 0 alone. */
    struct status_request call;    /* The latest. */

    struct workers *workers;
    struct fifo unassigned; /* Work_items for which the workers' queue has no room yet. */
    uint64_t tasks;         /* Both those and the workers'. */

    uint64_t imported;
    uint64_t alive_abroad; /* Messages that keep the job alive: those exported less imported. */
    bool wants_stop;
    bool has_warned; /* Of rank 0's silence. */
    int64_t tick_ns;
    int64_t busy_ns; /* When the rank last had anything to do for its nodes. */
};

/* watchdog.c: how ranks notice that another has died or frozen. */

/* Once a tick. */
void watchdog_tick(struct wall_engine *engine);
/* On any rank but 0, once a rank is lost. */
_Noreturn void watchdog_await_end(void);
