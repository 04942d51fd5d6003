#include "sim/plan/ring_hops.h"

#include "src/base/duration.h"

/* The trace of a small ring is worth reading hop by hop. */
enum { SMALL_RING = 32 };

/* With a light tail, a ring's hops take less than this many mean latencies each. */
static const double MEANS_PER_HOP = 4;

/* No wait for a neighbour that keeps up is as long as this many of them. */
static const double HOPS_IN_A_WAIT = 16;

/* Otherwise a few hops decide how long a ring takes, and a sample would lack them. */
static bool has_light_tail(const struct distribution *latency)
{
    if (latency->kind == DISTRIBUTION_LOGNORMAL) return latency->second <= 0.5;
    return latency->kind != DISTRIBUTION_PARETO && latency->kind != DISTRIBUTION_TRACE;
}

static bool strikes_between_rings(const struct fault *fault)
{
    if (fault->kind == FAULT_SLOW) return true;
    const bool stops_node = fault->kind == FAULT_PAUSE ||
                            (fault->kind == FAULT_CRASH && fault->restart_after_ns == NEVER);
    return stops_node && fault->at.kind == MOMENT_STEP && !fault->every.recurs && !fault->history &&
           !fault->is_together;
}

static bool hops_are_alike(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    bool are_alike = scenario->clock == CLOCK_VIRTUAL && !scenario->racks.of_node &&
                     has_light_tail(&scenario->latency) && !plan->model.type &&
                     plan->job->layout.placement != PLACEMENT_WHOLE;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        are_alike &= !scenario->overrides.items[i].has_bandwidth;
    for (size_t i = 0; i < scenario->faults.count; i++)
        are_alike &= strikes_between_rings(&scenario->faults.items[i]);
    return are_alike;
}

/* The closed form is silent while the hops would pass, so no limit may run out meanwhile. A timeout
 * or a deadline is for one hop, and the stall limit for them all. */
static bool ends_within_limits(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    const struct job *job = plan->job;
    const double mean_ns = (double)distribution_mean(&scenario->latency, 0);
    const double bytes = (double)layout_shard_bytes(&job->layout, 0);
    const double chunk_ns = scenario->bandwidth > 0 ? bytes / scenario->bandwidth * SECOND : 0;
    const double longest_wait_ns = HOPS_IN_A_WAIT * (MEANS_PER_HOP * mean_ns + chunk_ns);
    const double latency_ns = job_ring_hops(job, job->cluster.trainers) * MEANS_PER_HOP * mean_ns;
    return longest_wait_ns < (double)MIN(job->barrier.timeout_ns, job->rpc.deadline_ns) &&
           2 * latency_ns < (double)scenario->stall_limit_ns;
}

enum ring_form ring_form_choose(const struct plan *plan)
{
    const struct job *job = plan->job;
    const bool has_closed_form =
        job_has_ring(job) && plan->scenario->ring_hops == RING_HOPS_FEWEST &&
        job->cluster.trainers > SMALL_RING && !job->is_elastic && job->total_steps == 0 &&
        hops_are_alike(plan) && ends_within_limits(plan);
    if (!has_closed_form) return RING_HOP_BY_HOP;
    return plan->scenario->latency.kind == DISTRIBUTION_CONSTANT ? RING_BY_FORMULA : RING_BY_SAMPLE;
}
