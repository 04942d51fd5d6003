/* cost_ledger.h: what every moment of the trainers' time went to: their own computing, a resource,
 * or a fault. A trainer that waits for others is charged to whatever those are held up by, so the
 * charges follow the waits to their roots, at a constant cost for each observation. */
#pragma once

#include "sim/observe/activity.h"
#include "sim/observe/finding.h"
#include "sim/observe/ps/step_spread.h"
#include "sim/scenario/node_set.h"
#include "src/ps/protocol/job.h"

/* The first accounts. Each fault has one after these. */
enum account {
    ACCOUNT_COMPUTE,
    ACCOUNT_UNEVEN, /* Waiting for a trainer that is still computing. */
    ACCOUNT_SERVER,
    ACCOUNT_HETER,
    ACCOUNT_BANDWIDTH,
    ACCOUNT_LINK_OR_SERVER, /* Both were busy. Which of them queued shows only at the end. */
    ACCOUNT_LATENCY,
    ACCOUNT_CHECKPOINTS,
    ACCOUNT_FLUSH,       /* Paddle's, which sleeps before it looks for its answers. */
    ACCOUNT_LATE_START,  /* Waiting for a node that is planned to start later. */
    ACCOUNT_OTHER_WAITS, /* For the barrier itself. */
    ACCOUNT_DISCARDED,   /* Of the computing: what went into gradients that came too late. */
    ACCOUNT_FINISHED,    /* For the others to finish too. */
    ACCOUNTS,
};

/* What a node is doing, as far as the charges go. */
enum occupation {
    OCCUPATION_NONE,
    OCCUPATION_COMPUTING,
    OCCUPATION_REQUESTING, /* Of a server. */
    OCCUPATION_AT_HETER,
    OCCUPATION_SLEEPING,
    OCCUPATION_AWAITING, /* Other trainers. */
    OCCUPATION_FINISHED,
    OCCUPATION_TROUBLED,    /* A fault holds it up, and the job needs it. */
    OCCUPATION_DROPPED_OUT, /* A fault holds it up, and the job goes on without it. */
    OCCUPATION_UPDATING,
    OCCUPATION_SAVING,
    OCCUPATION_HETER_BUSY,
    OCCUPATION_SERVER_TROUBLED,
    OCCUPATIONS,
};

/* Times are the trainers' nanoseconds, summed over them. */
struct fault_cost {
    double dropped_out_ns; /* Of its account: what did not hold up the job. */
    double slowing_ns;     /* Beside its account: what it added to work, and to waits for that. */
    double undone_ns;      /* Beside its account: work that its rollbacks undid. */
    uint32_t holding;      /* Nodes that it holds up now. */
    struct finding worst;  /* The longest hold-up of the node that it has cost most. */
    int64_t worst_ns;
    int64_t worst_node_ns;  /* All of that node's hold-ups, */
    double held_ns;         /* and all of all nodes'. */
    struct node_list nodes; /* All that it has held up. */
};

/* Of a node that a fault has touched. */
struct trouble {
    uint32_t node;
    uint16_t fault; /* What holds it up now, or 0. */
    struct finding finding;
    int64_t since_ns;
    struct message_fault hit; /* To a message that it still needs. */
    uint16_t slowed_by;
    int64_t slowed_since_ns;
    bool is_evicted;
    bool was_evicted;
    int64_t lost_ns;
    int64_t slowed_ns; /* Of that: what was added to its work. */
    /* The fault that cost it the most: at one go in the run, and in `recent_step`. */
    uint16_t main_fault, recent_fault;
    int64_t main_ns, recent_ns;
    uint32_t recent_step;
    uint16_t listed_with; /* The last fault that cost it anything, */
    int64_t listed_ns;    /* and how much that has. */
};

struct cost_ledger {
    const struct job *job;
    const struct activities *activities;
    int64_t round_trip_ns; /* The mean. */
    int64_t settling_ns;   /* Hardly any round trip is longer. */

    uint32_t last_to_start;
    int64_t servers_start_ns;
    int64_t last_start_ns;

    double *spent_ns; /* By account. */
    struct fault_cost *faults;
    double computed_ns;       /* By all threads, at its length without faults. */
    uint32_t *steps_computed; /* By trainer, cancelled ones too. One that joins late skips steps, so
                                 its step does not tell. */
    uint64_t round_trips;     /* That trainers have waited for. */
    uint32_t last_at_work;    /* The trainer that finished last. */
    int64_t stalled_ns;       /* Of the run: the job stood still for a fault. */
    double undone_ns[ACCOUNTS];

    struct step_spread spread;

    int64_t now_ns;
    int64_t ring_ends_ns; /* When the hops that are known to be under way will end. */
    int64_t moved_ns;     /* When a trainer last took up something else. */
    int64_t links_free_ns;
    uint8_t *occupations; /* Per node. */
    uint32_t counts[OCCUPATIONS];
    uint32_t slowed; /* Of those that compute. */
    /* Since no slowed trainer was last computing. */
    struct {
        double waits_ns; /* Of the others, while none but slowed ones were. */
        double added_ns; /* To the work of those that have ended it. */
    } slowed_round;
    uint16_t trainer_fault, server_fault;
    uint16_t rollback_fault; /* From a server's crash until the rollback is over; otherwise 0. */
    struct id_map trouble_numbers;
    VECTOR(struct trouble) troubles;
    VECTOR(struct expiry) expiries; /* A heap: when delayed messages arrive. */
    struct {
        uint32_t number;
        double kept_ns[ACCOUNTS];
    } checkpoints[2]; /* Newest first. */
};

#define COST_LEDGER_KINDS                                                                          \
    ((ACTIVITY_KINDS & ~OBS_BIT(OBS_STEP) & ~OBS_BIT(OBS_FAULT_BEGAN) &                            \
      ~OBS_BIT(OBS_FAULT_ENDED)) |                                                                 \
     OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_COMPUTED) | OBS_BIT(OBS_CANCELLED) | \
     OBS_BIT(OBS_SAVED) | OBS_BIT(OBS_RECOVERED) | OBS_BIT(OBS_IN_SYNC) | OBS_BIT(OBS_COMMITTED))

struct cost_ledger cost_ledger_make(const struct job *job, const struct activities *activities,
                                    const struct distribution *latency);
void cost_ledger_free(struct cost_ledger *ledger);

/* The activities must have seen it. */
void cost_ledger_observe(struct cost_ledger *ledger, const struct observation *observation);
/* Charges the time up to `now_ns`. */
void cost_ledger_advance(struct cost_ledger *ledger, int64_t now_ns);
void cost_ledger_close(struct cost_ledger *ledger, int64_t end_ns);

/* NULL if no fault has touched the node. */
const struct trouble *cost_ledger_trouble(const struct cost_ledger *ledger, uint32_t node);

static inline uint32_t cost_ledger_steps(const struct cost_ledger *ledger, uint32_t node)
{
    return ledger->steps_computed[node - ledger->job->cluster.servers];
}

static inline size_t fault_account(uint16_t fault)
{
    return ACCOUNTS + fault - 1U;
}

/* All the trainers' time that the fault has cost. */
static inline double cost_ledger_fault_ns(const struct cost_ledger *ledger, uint16_t fault)
{
    const struct fault_cost *cost = &ledger->faults[fault - 1];
    return ledger->spent_ns[fault_account(fault)] + cost->slowing_ns + cost->undone_ns;
}
