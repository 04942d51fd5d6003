/* link.h: a node's link, or a rack's uplink. Each direction carries one transfer at a time, in the
 * order of their coming. Private to sim/world. */
#pragma once

#include "sim/world/machine.h"
#include "src/base/duration.h"

struct link {
    double bandwidth;   /* 0 for no limit. */
    int64_t free_ns[2]; /* By enum direction. */
    uint32_t id;
};

/* The places at which messages between two nodes could get out of order. */
enum stage { STAGE_SENDER, STAGE_UPLINK, STAGE_DOWNLINK, STAGE_RECEIVER, STAGES };

static inline int64_t carrying_time(double bandwidth, uint64_t bytes)
{
    return bandwidth > 0 ? time_from_double((double)bytes * (double)SECOND / bandwidth) : 0;
}

/* Returns when the link starts on so many bytes. `machine` observes it. */
int64_t link_occupy(struct world *world, const struct machine *machine, struct link *link,
                    enum direction direction, uint64_t bytes);

/* Puts the event off until the messages before it, between the same two nodes, have passed. */
void link_keep_order(struct world *world, struct event *event, enum stage stage);

/* Makes and frees the links of this rank's machines, and the uplinks if it has them. */
void links_create(struct world *world);
void links_free(struct world *world);
