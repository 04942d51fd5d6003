/* stand_ins.h: a few trainers and shards that stand for all of a job's. Nodes are alike if the same
 * faults and [node] sections name them. */
#pragma once

#include "sim/plan/plan.h"

enum { STAND_INS_MAX = 32 };

struct stand_in {
    uint32_t node;
    uint32_t weight; /* How many nodes it stands for, itself included. */
};

struct stand_ins {
    struct stand_in items[STAND_INS_MAX]; /* In the order of the nodes, and with the first. */
    uint32_t count;
};

/* Of the trainers or the servers. False if there are too many kinds of them. */
bool stand_ins_choose(const struct plan *plan, enum role role, struct stand_ins *chosen);

bool stand_ins_has(const struct stand_ins *chosen, uint32_t node);

/* Whether any stands for more than itself. */
bool stand_ins_are_fewer(const struct stand_ins *chosen);

/* How many of them may be missing if `nodes` of those that they stand for may. */
uint32_t stand_ins_count_within(const struct stand_ins *chosen, uint32_t nodes);

static inline uint32_t heter_of(const struct cluster *cluster, uint32_t trainer_node)
{
    return cluster_node(cluster, ROLE_HETER, (trainer_node - cluster->servers) % cluster->heters);
}
