/* barrier_audit.h: an independent account of the barrier, and the checks on it. It sees what
 * server:0 sees and shares no code with any barrier. */
#pragma once

#include "sim/observe/listener.h"
#include "sim/observe/violations.h"
#include "src/ps/protocol/job.h"

/* Each field is the step for which it holds, if there is one. */
struct trainer_arrivals {
    uint32_t arrived[2]; /* By phase. */
    uint32_t released;
    bool is_away;            /* Not a member. */
    int64_t computed_ns;     /* When it last had a gradient. */
    int64_t kept_waiting_ns; /* How long others have waited at barriers that it reached last. */
};

struct barrier_audit {
    const struct job *job;
    struct violations *violations;
    struct listener *listeners;
    int64_t slack_ns; /* How far off a timer may be. */
    struct trainer_arrivals *trainers;

    uint32_t step;
    enum psim_phase phase;
    uint32_t members;
    uint32_t released;
    uint32_t arrived[2]; /* In the fetch phase, those at the next send barrier are early. */
    uint32_t last_arriver;
    int64_t last_arrival_ns;
    int64_t first_computed_ns; /* Of those that have arrived in this round. */
    bool has_queues;           /* Transfers wait for links. */
    uint32_t timeouts;         /* In this round. */

    /* Each is NEVER while it does not apply. */
    int64_t clock_started_ns;
    int64_t complete_since_ns;
    int64_t timed_out_ns;    /* The last timeout of this round. */
    int64_t answers_due_ns;  /* Since when the last round's waiters could have been told. */
    int64_t server_awake_ns; /* Since when server:0 has been running without a break. */

    int64_t overdue_clock_ns; /* The `clock_started_ns` of the last missed timeout, to report it
                                 once. */
    bool has_slipped; /* paddle_table has opened early, and so no longer keeps to these steps. */
    bool is_closed;
    bool is_hung;
};

#define BARRIER_AUDIT_KINDS                                                                        \
    (OBS_BIT(OBS_ARRIVED) | OBS_BIT(OBS_TURNED_BACK) | OBS_BIT(OBS_OPENED) |                       \
     OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_PARKED) | OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_LEFT) |      \
     OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_ABORTED) | OBS_BIT(OBS_MISUSE) | OBS_BIT(OBS_STEP) |       \
     OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_RESUMED) | OBS_BIT(OBS_RECOVERING) | \
     OBS_BIT(OBS_RECOVERED) | OBS_BIT(OBS_GAVE_UP) | OBS_BIT(OBS_DIVERGED) |                       \
     OBS_BIT(OBS_EXCUSED) | OBS_BIT(OBS_TOOK_OVER) | OBS_BIT(OBS_CAUGHT_UP) |                      \
     OBS_BIT(OBS_STEPPED_DOWN))

struct barrier_audit barrier_audit_make(const struct job *job, bool is_real_time,
                                        struct violations *violations, struct listener *listeners);
void barrier_audit_free(struct barrier_audit *audit);
/* Of a trainer's OBS_COMPUTED, and of any OBS_CARRIED. */
void barrier_audit_note_work(struct barrier_audit *audit, const struct observation *observation);

/* Give it server:0's observations alone. */
void barrier_audit_observe(struct barrier_audit *audit, const struct observation *observation);
void barrier_audit_close(struct barrier_audit *audit, struct verdict verdict);

/* The nodes that the current round has, and those it lacks. Either may be NULL. */
void barrier_audit_roll_call(const struct barrier_audit *audit, struct node_set *arrived,
                             struct node_set *missing);

static inline bool barrier_audit_has_waiters(const struct barrier_audit *audit)
{
    return audit->arrived[PSIM_SEND] + audit->arrived[PSIM_FETCH] > 0;
}
