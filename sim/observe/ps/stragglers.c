#include "sim/observe/ps/stragglers.h"

/* A trainer whose steps take this much longer than the others' is a straggler. */
static const double STRAGGLER_RATIO = 1.1;
/* So is any, where the trainers' means alone account for this share of the waits. */
static const double MOST_WAITS = 0.75;
static const double ALIKE = 0.97;

/* 0 if it has made no step. */
static double mean_step_ns(const struct cost_ledger *ledger, uint32_t node)
{
    const struct trouble *trouble = cost_ledger_trouble(ledger, node);
    const int64_t busy_ns = ledger->activities->nodes[node].spent_ns[CATEGORY_COMPUTING];
    const uint32_t steps = cost_ledger_steps(ledger, node);
    return steps > 0 ? (double)(busy_ns - (trouble ? trouble->slowed_ns : 0)) / steps : 0;
}

/* One that a fault has made slower still is the one that the others wait for. */
static uint32_t slowest_with_faults(const struct cost_ledger *ledger, uint32_t slowest)
{
    const struct activity *nodes = ledger->activities->nodes;
    for (size_t i = 0; i < ledger->troubles.count; i++) {
        const uint32_t node = ledger->troubles.items[i].node;
        if (cluster_role(&ledger->job->cluster, node) == ROLE_TRAINER &&
            ledger->troubles.items[i].slowed_ns > 0 &&
            nodes[node].spent_ns[CATEGORY_COMPUTING] > nodes[slowest].spent_ns[CATEGORY_COMPUTING])
            slowest = node;
    }
    return slowest;
}

/* `steady_waits_ns` is how long the trainers would wait if each always took its mean time. */
static bool outweigh_chance(const struct cost_ledger *ledger, bool stand_out,
                            double steady_waits_ns)
{
    if (!job_has_barrier(ledger->job) && !job_has_ring(ledger->job)) return stand_out;
    const double waits_ns = step_spread_ns(&ledger->spread);
    if (waits_ns > 0 && steady_waits_ns >= MOST_WAITS * waits_ns) return true;
    return stand_out && step_spread_lead_ns(&ledger->spread) >= waits_ns - steady_waits_ns;
}

struct stragglers stragglers_find(const struct cost_ledger *ledger)
{
    const uint32_t first = ledger->job->cluster.servers;
    const uint32_t end = first + ledger->job->cluster.trainers;
    struct stragglers found = {first};
    double slowest_ns = 0;
    for (uint32_t node = first; node < end; node++) {
        const double step_ns = mean_step_ns(ledger, node);
        if (step_ns <= slowest_ns) continue;
        slowest_ns = step_ns;
        found.slowest = node;
    }

    double own_steps = 0;
    double steady_waits_ns = 0;
    uint32_t others = 0;
    for (uint32_t node = first; node < end; node++) {
        const double step_ns = mean_step_ns(ledger, node);
        if (step_ns == 0) continue;
        steady_waits_ns += (slowest_ns - step_ns) * cost_ledger_steps(ledger, node);
        if (step_ns >= ALIKE * slowest_ns) {
            found.count++;
            own_steps += cost_ledger_steps(ledger, node);
        } else {
            others++;
            found.usual_ns += step_ns;
        }
    }
    found.usual_ns = others > 0 ? found.usual_ns / others : slowest_ns;
    found.excess_ns = (slowest_ns - found.usual_ns) * own_steps;
    const struct job *job = ledger->job;
    const bool are_spared =
        job_has_quorum(job) && found.count <= job->cluster.trainers - job->barrier.quorum;
    found.slowest = slowest_with_faults(ledger, found.slowest);
    found.are_the_reason =
        others > 0 && !are_spared &&
        outweigh_chance(ledger, slowest_ns > STRAGGLER_RATIO * found.usual_ns, steady_waits_ns);
    return found;
}
