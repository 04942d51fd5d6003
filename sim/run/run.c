#include "sim/run/run.h"

#include "sim/engine/engine.h"
#include "sim/engine/wall/run_clock.h"
#include "sim/result/judgement.h"
#include "sim/result/summary.h"

/* What a lost rank had yet to report would show up as broken invariants. */
static void forget_violations_from(struct violations *violations, int64_t from_ns)
{
    uint64_t kept = 0;
    for (uint64_t i = 0; i < MIN(violations->count, VIOLATIONS_KEPT); i++)
        if (violations->kept[i].time_ns < from_ns)
            violations->kept[kept++] = violations->kept[i];
        else
            free(violations->kept[i].message);
    violations->count = kept;
}

static struct run *simulate(const struct plan *plan, const struct run_options *options,
                            bool has_faults)
{
    /* The run without faults gives only its parameters, and nobody need wait for those. */
    const bool is_wall = plan->scenario->clock == CLOCK_WALL && has_faults;
    /* In real time, spare ranks are watched like the others. */
    const uint32_t ranks = is_wall ? options->ranks.count : cluster_size(&plan->job.cluster);
    struct engine_run engine = {
        .world = {.plan = plan,
                  .has_faults = has_faults,
                  .traces_messages = options->traces_messages,
                  .takes_snapshots = options->wants_snapshots},
        .ranks = ranks_first(options->ranks, ranks),
        .should_stop = options->should_stop,
        .stop_context = options->stop_context,
    };
    if (options->ranks.rank == 0)
        engine.observer = observer_create(plan, options->listeners,
                                          options->wants_loss && options->wants_snapshots);
    const int64_t started_ns = monotonic_ns();
    if (engine.ranks.count > 0) (is_wall ? wall_engine_run : virtual_engine_run)(&engine);
    const double seconds = time_seconds(monotonic_ns() - started_ns);
    ranks_free(&engine.ranks);
    if (!is_wall) ranks_idle(options->ranks);
    if (!engine.observer) return NULL;

    observer_finish(engine.observer);
    const bool has_lost_ranks = engine.lost_ranks.count > 0;
    if (has_lost_ranks) forget_violations_from(&engine.observer->violations, engine.witnessed_ns);
    struct run *run = NEW(struct run);
    *run = (struct run){.plan = plan,
                        .observer = engine.observer,
                        .ranks = options->ranks.count,
                        .has_lost_ranks = has_lost_ranks,
                        .has_loss = options->wants_loss,
                        .messages = engine.messages,
                        .mpi_messages = engine.mpi_messages,
                        .host_seconds = seconds};
    run->lost_ranks = json_array();
    for (size_t i = 0; i < engine.lost_ranks.count; i++)
        json_array_append_new(run->lost_ranks, json_integer(engine.lost_ranks.items[i]));
    free(engine.lost_ranks.items);
    return run;
}

struct run *run_plan(const struct plan *plan, const struct run_options *options)
{
    const struct judgement_needs needs = judgement_needs(plan->scenario);
    struct run_options full = *options;
    full.wants_loss |= needs.loss;
    full.wants_snapshots |= needs.snapshots;
    struct run *run = simulate(plan, &full, true);
    struct run *fault_free = NULL;
    if (needs.fault_free_run)
        fault_free = simulate(plan,
                              &(struct run_options){.ranks = options->ranks,
                                                    .should_stop = options->should_stop,
                                                    .stop_context = options->stop_context},
                              false);
    if (!run) return NULL;
    run->summary = summary_create(run);
    run->passed = judgement_pass(run, fault_free) && !run->has_lost_ranks;
    if (run->has_lost_ranks) {
        json_object_set(run->summary, "passed", json_false());
        json_object_set(json_object_get(run->summary, "host"), "lost_ranks", run->lost_ranks);
    }
    run_destroy(fault_free);
    return run;
}

void run_destroy(struct run *run)
{
    if (!run) return;
    observer_destroy(run->observer);
    json_decref(run->lost_ranks);
    json_decref(run->summary);
    free(run);
}
