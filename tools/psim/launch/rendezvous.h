/* rendezvous.h: the launchers of a job find each other and agree on their order. */
#pragma once

#include "tools/psim/launch/board.h"

struct meeting {
    json_t *offers; /* A list in the pods' order; NULL after an error or a signal. */
    uint32_t pod;   /* This launcher's place in it. */
};

/* Under mpirun `ranks` gives the order; elsewhere it is Paddle's. */
struct meeting rendezvous_hold(struct event_loop *loop, struct board *board,
                               const struct settings *settings, struct ranks ranks,
                               const json_t *offer, struct problems *problems);
