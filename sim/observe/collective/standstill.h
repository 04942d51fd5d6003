/* standstill.h: the time that failures cost a simulated collective job.
 *
 * The job stands still while no rank works. That is `detecting` from a rank's death until a call
 * fails, and `stalled` while one is paused or lacks a message that was lost or delayed. A wait that
 * ends in a timeout is `detecting` too, and what follows the last progress of a job that hangs is
 * `stalled`. */
#pragma once

#include "sim/observe/activity.h"
#include "src/node/verdict.h"

struct message_hit {
    uint32_t caller;
    int64_t until_ns; /* By then it has come, or has been sent again. */
};

struct standstill_times {
    int64_t detecting_ns;
    int64_t stalled_ns;
};

struct standstill {
    const struct activities *activities;
    int64_t resend_ns;
    struct standstill_times lost;

    int64_t now_ns;
    uint8_t *doings; /* Per node, as it is counted. */
    uint32_t counts[DOINGS];
    VECTOR(struct message_hit) hits;
    bool is_death_unnoticed;
    int64_t progress_ns; /* When a call or a step last ended well. */
    struct standstill_times lost_by_then;
};

#define STANDSTILL_KINDS \
    (ACTIVITY_KINDS | OBS_BIT(OBS_COMPLETED) | OBS_BIT(OBS_FAILED) | OBS_BIT(OBS_UPDATED))

struct standstill standstill_make(const struct activities *activities, int64_t resend_ns);
void standstill_free(struct standstill *self);

/* The activities must have seen it. */
void standstill_observe(struct standstill *self, const struct observation *observation);
void standstill_close(struct standstill *self, struct verdict verdict);
