/* ring_forecast.h: the forecast of a ring among the stand-ins, and of its rendezvous if it is
 * elastic. */
#pragma once

#include "sim/forecast/step_work.h"

_Static_assert(STAND_INS_MAX <= 32, "a set of places fits a word");

enum reason_to_join { JOINS_TO_GO_ON, JOINS_AFTER_TIMEOUT, JOINS_AT_THE_END };

struct chunk_label {
    uint32_t epoch;
    uint32_t step;
    uint32_t hop;
};

struct ring_member {
    struct ring_forecast *ring;
    uint32_t place;
    struct life life;
    struct step_work work;
    struct alarm timeout;
    enum { MEMBER_JOINS, MEMBER_COPIES, MEMBER_WORKS, MEMBER_IS_DONE, MEMBER_HAS_STOPPED } state;
    uint32_t version;
    uint32_t steps_done;
    uint32_t hop;
    bool is_reducing;
    bool has_gradient;
    VECTOR(struct chunk_label) inbox;

    uint32_t members; /* A bit for each place. */
    uint32_t epoch;
    uint32_t held_epoch; /* The last in which it had the parameters. */
    bool is_recalled;
    uint32_t failures;
};

/* Sets have a bit for each place. */
struct rendezvous_forecast {
    struct fault_timeline *line; /* The manager's. */
    struct alarm closes;
    bool is_open;
    bool has_recalled;
    uint32_t epoch;
    uint32_t known;
    uint32_t members;
    uint32_t waiting;
    uint32_t in_ring;
    uint32_t holders; /* Of the parameters. */
    uint32_t source;  /* The place that the ring went on from. */
    struct open_call joins[STAND_INS_MAX];
};

struct ring_forecast {
    struct agenda *agenda;
    double latency_ns; /* The mean. */
    struct ring_member members[STAND_INS_MAX];
    struct rendezvous_forecast rendezvous;
};

enum outcome ring_forecast_run(struct agenda *agenda);
void ring_member_recall(const struct open_call *command);

/* rendezvous_forecast.c */
void rendezvous_forecast_add(struct ring_forecast *ring);
void rendezvous_forecast_arrive(const struct open_call *join);
