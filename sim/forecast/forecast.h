/* forecast.h: whether a job would complete without one of its faults. It is a coarse model of the
 * protocol that takes the scenario alone: a few nodes stand for all, a call's end is worked out
 * instead of its messages being sent, and steps in which nothing new happens are skipped. */
#pragma once

#include "sim/forecast/stand_ins.h"

/* The lookups that a forecast may take, whatever the job's size and length. */
enum { FORECAST_EFFORT = 500 * 1000 };

struct forecast_setup {
    const struct plan *plan;
    struct stand_ins trainers;
    struct stand_ins shards;
};

struct forecast {
    enum outcome outcome; /* OUTCOME_OPEN if there is no telling. */
    int64_t time_ns;      /* Of the last thing that happened. */
    /* With either, another sample may turn out otherwise. */
    bool is_random;    /* Chance has decided the fate of messages. */
    bool is_estimated; /* It has left out nodes or steps, and so has not had the run's own draws. */
    int64_t effort;
};

/* False for a job whose rules a forecast does not know. */
bool forecast_setup_init(struct forecast_setup *setup, const struct plan *plan);

/* `left_out` is a fault's number, or 0. Each `sample` has other luck with single messages, and
 * estimates a little more or less. */
struct forecast forecast_make(const struct forecast_setup *setup, uint16_t left_out,
                              uint32_t sample);
