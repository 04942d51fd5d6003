/* observation.h: the one stream that checks, diagnosis, statistics, trace and record all read.
 * The host fills in `time_ns` and `node`. Unused fields are zero, and `peer` is a node. */
#pragma once

#include "src/node/payload.h"

enum observation_kind {
    /* These decide when and how a run ends. */
    OBS_CRASHED,     /* fault; value: when it restarts, or NEVER; count: as which incarnation */
    OBS_PAUSED,      /* fault; value: when it resumes, or NEVER */
    OBS_FINISHED,    /* step: its last; count: generation */
    OBS_REJOINING,   /* A trainer drops what it was doing and joins again. */
    OBS_GAVE_UP,     /* peer; step; detail: message kind; value: status; count: 1 if fatal */
    OBS_ABORTED,     /* After the timeout or misuse that is the reason. */
    OBS_DIVERGED,    /* step: the update; value: its gradient's staleness */
    OBS_RECOVERING,  /* server:0 opens generation `count`. */
    OBS_LOADED,      /* step: the checkpoint; serial: its version; count: generation */
    OBS_RECOVERED,   /* All shards are back at checkpoint `step`; count: generation */
    OBS_UNREACHABLE, /* peer: a trainer that could not be told of the rollback */
    OBS_LIFECYCLE_END,

    /* What a node is doing. */
    OBS_STARTED = OBS_LIFECYCLE_END, /* count: incarnation */
    OBS_RESUMED,
    OBS_STEP,    /* It begins `step`; a trainer, on version `serial` of generation `count`. */
    OBS_WORKING, /* detail: enum duration_kind; value: when it should end; fault: what slows it */
    OBS_WAITING, /* For `peer`'s reply to a request of kind `detail` in `step`. */
    OBS_BLOCKED, /* For `peer` to act: to send its chunk, or to take from a full queue. */
    OBS_IDLE,

    /* Gradients have serial numbers per trainer; `serial` is the last of `count`. */
    OBS_COMPUTED,  /* step; serial */
    OBS_CANCELLED, /* A step was given up before its gradient existed. */
    OBS_APPLIED,   /* peer; step; serial; count; value: staleness */
    OBS_DISCARDED, /* peer; step; serial; count */
    OBS_UPDATED,   /* step: the new version; count: contributors; value: a hash of who they are */
    OBS_SAVED,     /* step: the checkpoint */

    /* Barriers and membership, as server:0 sees them. `detail` is an enum wait_point. */
    OBS_ARRIVED,     /* peer; step; detail */
    OBS_TURNED_BACK, /* peer; step; detail: it was told to arrive again */
    OBS_OPENED,      /* step; detail */
    OBS_TIMED_OUT,   /* step; detail; for a ring or a heartbeat, peer and value: since when */
    OBS_PARKED,      /* peer; step; detail: a request that waits, now or still */
    OBS_ADMITTED,    /* peer may go on after `step`, by SSP's bound */
    OBS_JOINED,      /* peer; step: the last one it has done */
    OBS_LEFT,        /* peer */
    OBS_EVICTED,     /* peer; detail: where it was missed */
    OBS_MISUSE,      /* detail: enum misuse */

    OBS_PROFILED, /* detail: enum profile_figure; value */

    /* Faults and the network. For a message, `detail` is its type, `peer` the other end, and
     * `count` 1 if it was coming in. */
    OBS_FAULT_BEGAN, /* fault */
    OBS_FAULT_ENDED, /* fault */
    OBS_DROPPED,     /* fault; step; serial: its sequence number */
    OBS_DELAYED,     /* The same; value: until when */
    OBS_DUPLICATED,  /* The same. */
    OBS_CARRIED,     /* value: how long a transfer kept the link busy; count: 1 if incoming */
    OBS_HOLDING,     /* As the run or the node ends: peer; serial; count: gradients not yet used */

    /* These depend on what is recorded or traced, so the digest leaves them out. */
    OBS_DIGESTED_END,
    OBS_SNAPSHOT = OBS_DIGESTED_END, /* payload; step: version; count: generation; detail */
    OBS_SENT,      /* peer; detail; step; serial: its sequence number; value: bytes */
    OBS_DELIVERED, /* The same. */
    OBS_KINDS,
};

/* The first two equal enum psim_phase. */
enum wait_point { AT_SEND_BARRIER, AT_FETCH_BARRIER, AT_SSP_BOUND, AT_RING, AT_HEARTBEAT };

enum snapshot_reason { SNAPSHOT_FIRST, SNAPSHOT_PERIODIC, SNAPSHOT_LAST };

enum profile_figure { PROFILE_MICRO_BATCHES, PROFILE_COMPUTING, PROFILE_QUEUED, PROFILE_SPAN };

enum misuse {
    MISUSE_NO_SUCH_TRAINER,
    MISUSE_NO_SUCH_VALUE,
    MISUSE_OPEN_DURING_UPDATE,
    MISUSE_TIMER_IN_THE_PAST,
    MISUSE_NO_TIMER_CALLBACK,
    MISUSE_SPINNING,
    MISUSE_CREATE_FAILED,
};

/* No padding: the digest hashes these bytes. */
struct observation {
    int64_t time_ns;
    union {
        int64_t value;
        struct payload *payload; /* Owned by the observation. */
    };
    uint32_t node;
    uint32_t peer;
    uint32_t step;
    uint32_t count;
    uint32_t serial;
    uint16_t fault; /* 1 + its place in the scenario; 0 for none. */
    uint8_t kind;
    uint8_t detail;
};

_Static_assert(sizeof(struct observation) == 40, "observations have no padding");
_Static_assert(OBS_KINDS <= 64, "sets of kinds fit a word");

#define OBS_BIT(kind) (UINT64_C(1) << (kind))
