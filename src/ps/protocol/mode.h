/* mode.h: a way for trainers to share their work. Code outside a mode's own file asks for these
 * traits, and never for the mode. src/catalog/modes.h lists the modes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job;
struct node;

/* What keeps a trainer from running ahead of the others. */
enum coupling {
    COUPLING_NONE,
    COUPLING_BARRIER, /* server:0's send and fetch barriers, in every step. */
    COUPLING_BOUND,   /* server:0 holds back a pull that is too far ahead of the slowest. */
    COUPLING_RING,    /* Each trainer needs its neighbour's chunks. */
};

struct mode {
    const char *name;
    const struct trainer_mode *trainer;
    const struct trainer_mode *queued_trainer; /* With a communicator; NULL if it takes none. */
    const struct server_mode *server;          /* NULL if it has no servers. */
    /* Under RUNTIME_PADDLE2. NULL where that differs only in its requests. */
    const struct trainer_mode *paddle_trainer;
    const struct server_mode *paddle_server;
    struct node *(*create_manager)(struct node identity); /* NULL unless it can be elastic. */
    enum coupling coupling;
    /* Trainers run the optimizer on their own parameters, and any servers add up differences. */
    bool trainers_optimize;
    bool always_has_threads; /* Others have them only with a communicator. */
    /* How many steps travel as one push, if nothing goes wrong. NULL for 1. */
    uint32_t (*steps_per_push)(const struct job *job);

    /* A little below the peaks that were measured, so that a run that would fit is not refused. */
    double bytes_per_trainer;
    double parameter_copies_per_trainer;
};
