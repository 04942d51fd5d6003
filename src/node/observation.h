/* observation.h: the one stream that checks, diagnosis, statistics, trace and record all read.
 * The host fills in `time_ns` and `node`. Each kind lists the fields it has; the rest are zero. */
#pragma once

#include "src/node/payload.h"

#include <psim.h>

enum observation_kind {
    /* A node's life. */
    OBS_STARTED, /* incarnation */
    OBS_CRASHED, /* fault; until_ns: when it restarts, or NEVER; incarnation: as which */
    OBS_PAUSED,  /* fault; until_ns: when it resumes, or NEVER */
    OBS_RESUMED,
    OBS_FINISHED,    /* step: its last; generation */
    OBS_REJOINING,   /* A trainer drops what it was doing and joins again. */
    OBS_GAVE_UP,     /* peer; step; request; sequence; status; is_fatal */
    OBS_ABORTED,     /* After the timeout or misuse that is the reason. */
    OBS_DIVERGED,    /* step: the update; staleness: its gradient's */
    OBS_RECOVERING,  /* generation: the one that server:0 opens */
    OBS_LOADED,      /* step: the checkpoint; version; generation */
    OBS_RECOVERED,   /* All shards are back at checkpoint `step`; generation */
    OBS_UNREACHABLE, /* peer: a trainer that could not be told of the rollback */
    OBS_TRAINED,     /* The parameters have had their first update. */

    /* What a node is doing. */
    OBS_STEP,    /* It begins `step`; a trainer, on `version` of `generation`. */
    OBS_WORKING, /* work; until_ns: when it should end; fault: what slows it */
    OBS_WAITING, /* For `peer`'s reply to `request`, in `step`; is_continued: that of another peer
                    has come */
    OBS_BLOCKED, /* For `peer` to act: to send its chunk, or to take from a full queue; until_ns:
                    when that will be, or 0 if it is not known */
    OBS_IDLE,

    /* Gradients have serial numbers per trainer; `serial` is the last of `count`. */
    OBS_COMPUTED,  /* step; serial; duration_ns: as no fault would have it; count: its rows */
    OBS_CANCELLED, /* A step was given up before its gradient existed. */
    OBS_APPLIED,   /* peer; step; serial; count; staleness */
    OBS_DISCARDED, /* peer; step; serial; count */
    OBS_HOLDING,   /* The same, of those not yet used as the run or the node ends. */
    OBS_UPDATED,   /* step: the new version; count: contributors; contributors_hash */
    OBS_SAVED,     /* step: the checkpoint */
    OBS_SNAPSHOT,  /* payload; step: the version; generation; reason */

    /* Barriers and membership, as server:0 sees them. */
    OBS_ARRIVED,     /* peer; step; point */
    OBS_TURNED_BACK, /* peer; step; point: it was told to arrive again */
    OBS_OPENED,      /* step; point */
    OBS_TIMED_OUT,   /* step; point; for a ring or a heartbeat, peer and since_ns */
    OBS_PARKED,      /* peer; step; point: a request that waits, now or still */
    OBS_ADMITTED,    /* peer may go on after `step`, by SSP's bound */
    OBS_JOINED,      /* peer; step: the last one it has done */
    OBS_LEFT,        /* peer */
    OBS_EVICTED,     /* peer; point: where it was missed */
    OBS_MISUSE,      /* misuse */

    OBS_PROFILED, /* figure; amount */

    /* Faults and the network. A message has message_type, peer, is_incoming, step and sequence. */
    OBS_FAULT_BEGAN, /* fault; step */
    OBS_FAULT_ENDED, /* fault */
    OBS_DROPPED,     /* a message; fault */
    OBS_DELAYED,     /* a message; fault; until_ns */
    OBS_DUPLICATED,  /* a message; fault */
    OBS_SENT,        /* a message; bytes */
    OBS_DELIVERED,   /* a message; bytes */
    OBS_CARRIED,     /* link; duration_ns: how long a transfer keeps it busy; is_incoming */

    /* Collective jobs; see src/collective/operation.h. A call is an `operation`, a `sequence` and
     * a `peer`. A collective's sequence is its group's; any other is the node's own choice, to tell
     * its unfinished calls apart. The peer is NO_NODE unless the call is for one other node. */
    OBS_DEFINED,   /* payload: a group or an operation */
    OBS_ENTERED,   /* a call */
    OBS_AWAITING,  /* a call that it has entered: it does nothing else until that is complete */
    OBS_COMPLETED, /* a call */
    OBS_FAILED,    /* a call; failure */
    OBS_STANDING,  /* Outside any call: standing; operation: an OP_NONE that says where, or 0 */
    OBS_REPLICA,   /* operation: an OP_REPLICA; step: after which; hash */

    /* Jobs whose nodes come and go. */
    OBS_EXCUSED, /* peer: a trainer that is no member as the barrier starts */
    OBS_SPENT,   /* The node's parameters have had the job's `total_steps`. */

    /* The copies of a shard; see src/ps/server/replica.h. */
    OBS_TOOK_OVER,    /* epoch; step: its version; sequence: its last record; is_blank */
    OBS_CAUGHT_UP,    /* It has acted on those records, and serves. step: its version */
    OBS_COMMITTED,    /* sequence: the record that the primary now acts on */
    OBS_STEPPED_DOWN, /* It has learned that another has taken over. */
    OBS_COPYING,      /* The primary begins to copy the shard to `peer`. */
    OBS_IN_SYNC,      /* The manager's: peer: a shard's server; copies: a bit for each */

    OBS_KINDS,
};

#define OBS_BIT(kind) (UINT64_C(1) << (kind))
_Static_assert(OBS_KINDS <= 64, "sets of kinds fit a word");

/* These decide when and how a run ends, so every rank hears of them. */
#define LIFECYCLE_KINDS                                                                            \
    (OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_REJOINING) | \
     OBS_BIT(OBS_GAVE_UP) | OBS_BIT(OBS_ABORTED) | OBS_BIT(OBS_DIVERGED) |                         \
     OBS_BIT(OBS_RECOVERING) | OBS_BIT(OBS_LOADED) | OBS_BIT(OBS_RECOVERED) |                      \
     OBS_BIT(OBS_UNREACHABLE) | OBS_BIT(OBS_TRAINED) | OBS_BIT(OBS_SPENT) |                        \
     OBS_BIT(OBS_TOOK_OVER) | OBS_BIT(OBS_CAUGHT_UP) | OBS_BIT(OBS_IN_SYNC))

/* These show no life beyond that of the event in which they were made. */
#define ROUTINE_KINDS                                                                            \
    (OBS_BIT(OBS_WORKING) | OBS_BIT(OBS_WAITING) | OBS_BIT(OBS_BLOCKED) | OBS_BIT(OBS_IDLE) |    \
     OBS_BIT(OBS_COMPUTED) | OBS_BIT(OBS_CANCELLED) | OBS_BIT(OBS_APPLIED) |                     \
     OBS_BIT(OBS_DISCARDED) | OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_SAVED) | OBS_BIT(OBS_ARRIVED) | \
     OBS_BIT(OBS_COMMITTED))

/* These own a payload. */
#define PAYLOAD_KINDS (OBS_BIT(OBS_SNAPSHOT) | OBS_BIT(OBS_DEFINED))

/* These depend on what is recorded or traced, or may be repeated at will, so the digest leaves them
 * out. */
#define OPTIONAL_KINDS (PAYLOAD_KINDS | OBS_BIT(OBS_SENT) | OBS_BIT(OBS_DELIVERED))

/* Where one node waits for others. A barrier's phase can be used as one. */
enum wait_point {
    AT_SEND_BARRIER = PSIM_SEND,
    AT_FETCH_BARRIER = PSIM_FETCH,
    AT_SSP_BOUND,
    AT_RING,
    AT_HEARTBEAT,
    AT_RENDEZVOUS, /* Where an elastic ring forms. */
    WAIT_POINTS,
};

enum snapshot_reason { SNAPSHOT_FIRST, SNAPSHOT_PERIODIC, SNAPSHOT_LAST };

enum profile_figure {
    PROFILE_MICRO_BATCHES,
    PROFILE_COMPUTING,
    PROFILE_QUEUED,
    PROFILE_SPAN,
    PROFILE_FIGURES
};

enum misuse {
    MISUSE_NO_SUCH_TRAINER,
    MISUSE_NO_SUCH_VALUE,
    MISUSE_OPEN_DURING_UPDATE,
    MISUSE_TIMER_IN_THE_PAST,
    MISUSE_NO_TIMER_CALLBACK,
    MISUSE_SPINNING,
    MISUSE_CREATE_FAILED,
    MISUSE_EARLY_RELEASE, /* peer. The one that does not end the job. */
};

/* Why a call ended without completing. */
enum call_failure {
    FAILURE_TIMEOUT,
    FAILURE_PEER_LOST,
    FAILURE_MISMATCH, /* The framework found that the ranks disagree. */
};

/* What is known of a rank that is in no call. Its end is still an OBS_FINISHED or OBS_CRASHED. */
enum rank_standing {
    STANDING_RUNNING,    /* Only where it is. */
    STANDING_BLOCKED,    /* It has stopped using the CPU. */
    STANDING_SPINNING,   /* It uses the CPU, and gets nowhere. */
    STANDING_RAISED,     /* An error ends it; fault: the one that made it raise */
    STANDING_UNRECORDED, /* Its calls were not recorded, so it may be in any. */
};

/* No padding, and the members of a union have one size: the digest hashes these bytes. */
struct observation {
    int64_t time_ns;
    union {
        int64_t until_ns;
        int64_t since_ns;
        int64_t duration_ns;
        int64_t staleness;
        int64_t status; /* enum status */
        int64_t bytes;
        int64_t amount;
        int64_t contributors_hash;
        uint64_t operation;
        struct payload *payload; /* Owned by the observation. */
    };
    uint32_t node;
    union {
        uint32_t peer;
        uint32_t link;
    };
    uint32_t step;
    union {
        uint32_t count;
        uint32_t incarnation;
        uint32_t generation;
        uint32_t is_fatal;
        uint32_t is_incoming;
        uint32_t is_continued;
        uint32_t hash;
        uint32_t epoch;
        uint32_t copies;
    };
    union {
        uint32_t serial;
        uint32_t version;
        uint32_t sequence;
    };
    uint16_t fault; /* 1 + its place among the run's faults; 0 for none. */
    uint8_t kind;
    union {
        uint8_t work;    /* enum duration_kind */
        uint8_t request; /* A kind of message. */
        uint8_t message_type;
        uint8_t point;    /* enum wait_point */
        uint8_t misuse;   /* enum misuse */
        uint8_t figure;   /* enum profile_figure */
        uint8_t reason;   /* enum snapshot_reason */
        uint8_t failure;  /* enum call_failure */
        uint8_t standing; /* enum rank_standing */
        uint8_t is_blank; /* It has lost the shard, so the job rolls back. */
    };
};

_Static_assert(sizeof(struct observation) == 40, "observations have no padding");

static inline bool observation_is(const struct observation *observation, uint64_t kinds)
{
    return kinds >> observation->kind & 1;
}

static inline bool observation_has_payload(const struct observation *observation)
{
    return observation_is(observation, PAYLOAD_KINDS);
}

static inline void observation_release(const struct observation *observation)
{
    if (observation_has_payload(observation)) payload_release(observation->payload);
}

static inline bool wait_point_is_barrier(enum wait_point point)
{
    return point == AT_SEND_BARRIER || point == AT_FETCH_BARRIER;
}
