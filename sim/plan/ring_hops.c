#include "sim/plan/ring_hops.h"

#include "src/base/duration.h"

/* The trace of a small ring is worth reading hop by hop. */
enum { SMALL_RING = 32, LARGE_RING = 1000 };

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

/* What can set one hop apart from the rest, or NULL. */
static const char *what_touches_a_hop(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    if (scenario->clock != CLOCK_VIRTUAL) return "the wall clock";
    if (plan->model.type) return "a model other than `kind = none`";
    if (scenario->racks.of_node) return "`racks`";
    if (!has_light_tail(&scenario->latency)) return "a latency with a heavy tail";
    if (plan->job->layout.placement == PLACEMENT_WHOLE) return "`placement = whole`";
    for (size_t i = 0; i < scenario->overrides.count; i++)
        if (scenario->overrides.items[i].has_bandwidth) return "a node's own `bandwidth`";
    for (size_t i = 0; i < scenario->faults.count; i++)
        if (!strikes_between_rings(&scenario->faults.items[i]))
            return "any fault but a `slow`, or a `pause` or a lasting `crash` at one `step N`";
    return NULL;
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

static const char *what_needs_every_hop(const struct plan *plan)
{
    if (plan->scenario->ring_hops != RING_HOPS_FEWEST) return "`hops = all`";
    if (plan->job->is_elastic) return "`elastic = yes`";
    if (plan->job->total_steps > 0) return "`total_steps`";
    if (!ends_within_limits(plan)) return "so short a timeout, deadline or `stall_limit`";
    return what_touches_a_hop(plan);
}

void ring_warn_of_hops(const struct plan *plan, struct problems *problems)
{
    const double trainers = plan->job->cluster.trainers;
    if (!job_has_ring(plan->job) || trainers < LARGE_RING) return;
    const char *reason = what_needs_every_hop(plan);
    if (!reason) return;
    problems_warning(problems, scenario_place(plan->scenario, "cluster", "trainers"),
                     "with %s, a ring is simulated hop by hop: %.0f million chunks a step, in time "
                     "and memory that grow with the square of the trainers",
                     reason, 2 * trainers * (trainers - 1) / 1e6);
}

enum ring_form ring_form_choose(const struct plan *plan)
{
    if (!job_has_ring(plan->job) || plan->job->cluster.trainers <= SMALL_RING ||
        what_needs_every_hop(plan))
        return RING_HOP_BY_HOP;
    return plan->scenario->latency.kind == DISTRIBUTION_CONSTANT ? RING_BY_FORMULA : RING_BY_SAMPLE;
}
