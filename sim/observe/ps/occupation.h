/* occupation.h: what the cost ledger counts a node as doing, faults aside. */
#pragma once

#include "sim/observe/ps/cost_ledger.h"

static inline const struct cluster *cluster_of(const struct cost_ledger *ledger)
{
    return &ledger->job->cluster;
}

/* A standby is a server like any other. */
static inline enum role role_of(const struct cost_ledger *ledger, uint32_t node)
{
    const enum role role = cluster_role(cluster_of(ledger), node);
    return role == ROLE_STANDBY ? ROLE_SERVER : role;
}

static inline enum occupation usual_occupation(const struct cost_ledger *ledger, uint32_t node)
{
    const struct activity *activity = &ledger->activities->nodes[node];
    const enum role role = role_of(ledger, node);
    if (role == ROLE_HETER)
        return activity->doing == DOING_WORK ? OCCUPATION_HETER_BUSY : OCCUPATION_NONE;
    if (role == ROLE_SERVER && activity->doing != DOING_WORK) return OCCUPATION_NONE;
    if (role == ROLE_SERVER)
        return activity->work == DURATION_SAVE ? OCCUPATION_SAVING : OCCUPATION_UPDATING;
    switch (activity->doing) {
    case DOING_WORK:
        return activity->work == DURATION_SLEEP ? OCCUPATION_SLEEPING : OCCUPATION_COMPUTING;
    case DOING_REQUEST:
        if (activity->request == MESSAGE_HETER) return OCCUPATION_AT_HETER;
        if (activity->request == MESSAGE_JOIN && ledger->job->is_elastic)
            return OCCUPATION_AWAITING;
        return message_is_barrier(activity->request) ? OCCUPATION_AWAITING : OCCUPATION_REQUESTING;
    case DOING_HELD_REQUEST: return OCCUPATION_AWAITING;
    case DOING_BLOCKED:
        return job_has_ring(ledger->job) ? OCCUPATION_AWAITING : OCCUPATION_REQUESTING;
    case DOING_FINISHED:
    case DOING_GAVE_UP: return OCCUPATION_FINISHED;
    default: return OCCUPATION_NONE;
    }
}

static inline void occupy(struct cost_ledger *ledger, uint32_t node, enum occupation occupation)
{
    ledger->counts[ledger->occupations[node]]--;
    ledger->counts[occupation]++;
    ledger->occupations[node] = (uint8_t)occupation;
}
