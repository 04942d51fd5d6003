/* ssp_gate.h: on server:0, holds back the pull of a trainer that is more than `staleness` steps
 * ahead of the slowest member. The wait has the barrier's timeout and policy. */
#pragma once

#include "src/ps/server/server.h"

/* Make it with ssp_gate_make. */
struct ssp_gate {
    uint32_t slowest;       /* The least progress of any member. */
    uint32_t slowest_count; /* How many members are there. */
    uint32_t timeouts;      /* Since `slowest` last moved. */
    int64_t deadline_ns;
};

struct ssp_gate ssp_gate_make(const struct server *server);

bool ssp_gate_admits(struct ssp_gate *gate, struct server *server, const struct message *pull);
/* A member's progress has moved on from `before`. */
void ssp_gate_progressed(struct ssp_gate *gate, struct server *server, uint32_t before);
void ssp_gate_membership_changed(struct ssp_gate *gate, struct server *server, uint32_t trainer,
                                 bool was_member);
void ssp_gate_wake(struct ssp_gate *gate, struct server *server);
