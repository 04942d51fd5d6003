/* activity.h: what each node is doing, since when, and where its time has gone. */
#pragma once

#include "sim/observe/finding.h"
#include "sim/observe/listener.h"
#include "sim/observe/succession.h"
#include "src/base/duration.h"

enum doing {
    DOING_NOT_STARTED,
    DOING_NOTHING, /* A server or heter between requests. */
    DOING_WORK,
    DOING_REQUEST,      /* Waits for `peer`'s reply. */
    DOING_HELD_REQUEST, /* The same, and ssp's bound is the reason. */
    DOING_BLOCKED,      /* Waits for `peer` to act. */
    DOING_PAUSED,
    DOING_CRASHED,
    DOING_FINISHED,
    DOING_GAVE_UP, /* On a request to `peer`. */
    DOINGS,
};

struct activity {
    int64_t since_ns;
    union {
        int64_t until_ns; /* When its work or absence should end. */
        int64_t asked_ns; /* Having given up: when it began to wait, or 0 if that is not known. */
    };
    int64_t spent_ns[CATEGORY_ABSENT];
    uint32_t peer;
    uint32_t step;
    uint16_t fault; /* What has crashed, paused or slowed it. */
    uint8_t doing;  /* enum doing */
    union {
        uint8_t request; /* A kind of message. */
        uint8_t work;    /* enum duration_kind */
    };
    uint8_t time_category; /* enum time_category: what its time now counts as. */
    bool has_finished;     /* Even if it has gone down since. */
};

/* A time that a fault has a node out of the job, as it was meant to last. */
struct spell {
    int64_t since_ns;
    int64_t until_ns;
    uint16_t fault; /* 0 for none. */
    enum node_state state;
};

/* What has happened to a node, of the things that happen to few. */
struct history {
    struct activity before_pause;
    int64_t resumed_ns;
    int64_t link_busy_ns[2]; /* Out, in. */
    int64_t link_free_ns[2]; /* When it will have carried all that has queued for it. */
    uint16_t crashed_by;     /* Its last crash, even if it has restarted since. */
    uint16_t left_by;        /* The fault that had it end early. */
    bool was_reset;          /* The request that it last gave up on. */
    uint32_t crashed_step;
    int64_t crashed_ns;
    int64_t left_ns;
    struct spell cut_off; /* A fault now takes all its messages, in at least one direction. */
    int64_t overtaken_ns; /* When it had begun what its last crash or pause took the place of. */
};

/* Something that a fault has done: to a node, or to a message. */
struct strike {
    uint32_t node;
    struct spell spell;
    struct message_fault message;
    bool is_in_vain; /* The node was down already. */
};

struct activities {
    const struct description *description;
    const struct succession *succession;
    struct listener *listeners; /* From the first that wants spans. */
    bool is_closed;             /* Time no longer counts. */
    bool any_was_slowed;
    struct activity *nodes;
    struct message_faults message_faults;
    struct strike *first_strikes; /* Per fault: the first that was not in vain, if any was not. */
    struct id_map rarity_numbers;
    VECTOR(struct history) history;
};

#define ACTIVITY_KINDS                                                                          \
    (OBS_BIT(OBS_STARTED) | OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_RESUMED) | \
     OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_GAVE_UP) | OBS_BIT(OBS_STEP) | OBS_BIT(OBS_WORKING) |  \
     OBS_BIT(OBS_WAITING) | OBS_BIT(OBS_BLOCKED) | OBS_BIT(OBS_IDLE) | OBS_BIT(OBS_PARKED) |    \
     OBS_BIT(OBS_DROPPED) | OBS_BIT(OBS_DELAYED) | OBS_BIT(OBS_CARRIED) |                       \
     OBS_BIT(OBS_RECOVERING) | OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_FAULT_ENDED) |            \
     OBS_BIT(OBS_AWAITING) | OBS_BIT(OBS_TOOK_OVER) | OBS_BIT(OBS_STEPPED_DOWN))

struct activities activities_make(const struct description *description,
                                  struct listener *listeners);
void activities_free(struct activities *activities);
void activities_observe(struct activities *activities, const struct observation *observation);
void activities_close(struct activities *activities, int64_t end_ns);

/* All zeros for a node that has had none. An uplink has one too, of which only the times of its
 * link are set. */
const struct history *activities_history(const struct activities *activities, uint32_t node);

/* When the node's wait or work began, even if it has been paused since. */
int64_t activities_waiting_since(const struct activities *activities, uint32_t node);

static inline bool activity_is_waiting(const struct activity *activity)
{
    return activity->doing == DOING_REQUEST || activity->doing == DOING_HELD_REQUEST ||
           activity->doing == DOING_BLOCKED;
}

static inline bool activity_is_down(const struct activity *activity)
{
    return activity->doing == DOING_CRASHED || activity->doing == DOING_PAUSED ||
           activity->doing == DOING_NOT_STARTED;
}

static inline bool activity_is_gone(const struct activity *activity)
{
    return activity->doing == DOING_GAVE_UP ||
           (activity_is_down(activity) && activity->until_ns == NEVER);
}
