#include "sim/plan/ring_hops.h"

#include "src/base/duration.h"

/* The trace of a small ring is worth reading hop by hop. */
enum { SMALL_RING = 32 };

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
                     scenario->latency.kind == DISTRIBUTION_CONSTANT && !plan->model.type &&
                     plan->job->layout.placement != PLACEMENT_WHOLE;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        are_alike &= !scenario->overrides.items[i].has_bandwidth;
    for (size_t i = 0; i < scenario->faults.count; i++)
        are_alike &= strikes_between_rings(&scenario->faults.items[i]);
    return are_alike;
}

/* The closed form is silent while the hops would pass, so no limit may run out meanwhile. */
static bool ends_within_limits(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    const struct job *job = plan->job;
    const double latency_ns =
        (double)job_ring_hops(job, job->cluster.trainers) * (double)plan->least_latency_ns;
    const double bytes = 2 * (double)scenario->model.size;
    const double ring_ns =
        latency_ns + (scenario->bandwidth > 0 ? bytes / scenario->bandwidth * SECOND : 0);
    return ring_ns < (double)MIN(job->barrier.timeout_ns, job->rpc.deadline_ns) &&
           2 * latency_ns < (double)scenario->stall_limit_ns;
}

bool ring_has_closed_form(const struct plan *plan)
{
    const struct job *job = plan->job;
    return job_has_ring(job) && plan->scenario->ring_hops == RING_HOPS_FEWEST &&
           job->cluster.trainers > SMALL_RING && !job->is_elastic && job->total_steps == 0 &&
           hops_are_alike(plan) && ends_within_limits(plan);
}
