/* time_split.h: divides the job's time by what failures and checkpoints cost it.
 *
 * Time is `restarting` while a node that the job cannot go on without is down and due back, or
 * the servers are rolling back; `detecting` while such a node is down for good, or has a standby,
 * and the job has not acted on it, and in any wait that ends in a barrier timeout or a fatal
 * deadline; `saving` while server:0 writes a checkpoint; and otherwise `useful`, or `redone` if a
 * rollback undoes it. Of the useful time, that in which the job stood still for a fault is
 * `stalled`. */
#pragma once

#include "sim/observe/succession.h"
#include "src/node/verdict.h"
#include "src/ps/protocol/job.h"

enum time_use { TIME_USEFUL, TIME_SAVING, TIME_DETECTING, TIME_RESTARTING, TIME_REDONE, TIME_USES };

struct time_split {
    const struct job *job;
    const struct succession *succession;
    int64_t spent_ns[TIME_USES];
    int64_t stalled_ns; /* It is part of TIME_USEFUL. */
    int64_t unsettled_stalled_ns;
    const int64_t *standstill_ns; /* The cost ledger's count, which must be up to date. */
    int64_t standstill_seen_ns;
    int64_t since_ns;
    int64_t unsettled_since_ns;  /* Useful time since then has led to nothing yet. */
    uint8_t *holds_up;           /* Per node: the enum time_use that its absence causes. */
    bool *is_away;               /* Per node: a trainer that is not a member. */
    uint32_t holders[TIME_USES]; /* How many nodes cause each. */
    bool is_saving;
    bool is_recovering;
    struct {
        uint32_t number;
        int64_t useful_ns;
        int64_t stalled_ns;
    } checkpoints[2]; /* Newest first. */
};

#define TIME_SPLIT_KINDS                                                                        \
    (OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_STARTED) | OBS_BIT(OBS_EVICTED) | \
     OBS_BIT(OBS_LEFT) | OBS_BIT(OBS_WORKING) | OBS_BIT(OBS_SAVED) | OBS_BIT(OBS_RECOVERING) |  \
     OBS_BIT(OBS_RECOVERED) | OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_GAVE_UP) |                   \
     OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_EXCUSED) | OBS_BIT(OBS_TOOK_OVER) | OBS_BIT(OBS_IN_SYNC))

struct time_split time_split_make(const struct job *job, const struct succession *succession,
                                  const int64_t *standstill_ns);
void time_split_free(struct time_split *split);
void time_split_observe(struct time_split *split, const struct observation *observation);
void time_split_close(struct time_split *split, struct verdict verdict);
