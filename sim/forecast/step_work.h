/* step_work.h: the computing of a forecast's trainer, with its heter's share. */
#pragma once

#include "sim/forecast/agenda.h"

struct step_work {
    struct agenda *agenda;
    struct fault_timeline *line;
    uint32_t weight;
    void *context;
    void (*then)(void *context, bool has_failed); /* It has if the heter never answered. */

    struct alarm alarm;
    struct life heter;
    double heter_share;
    bool is_under_way;
    uint32_t threads;
    int64_t share_ns; /* Of each micro-batch. */
    uint32_t sent;
    uint32_t answered;
};

/* Set the fields up to `then`, and the rest to zero. */
void step_work_add(struct step_work *self);

/* Of `count` steps side by side, the last of which is `step`. */
void step_work_begin(struct step_work *self, uint32_t step, uint32_t count);
void step_work_cancel(struct step_work *self);
