#include "sim/run/run.h"

#include "sim/engine/engine.h"
#include "sim/summary/judgement.h"
#include "sim/summary/summary.h"

#include <time.h>

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct run *simulate(const struct plan *plan, const struct run_options *options,
                            bool has_faults)
{
    const uint32_t nodes = cluster_size(&plan->job.cluster);
    struct engine_run engine = {
        .world = {.plan = plan,
                  .has_faults = has_faults,
                  .traces_messages = options->traces_messages,
                  .takes_snapshots = options->wants_snapshots},
        .ranks = ranks_first(options->ranks, nodes),
        .should_stop = options->should_stop,
        .stop_context = options->stop_context,
    };
    if (options->ranks.rank == 0)
        engine.observer = observer_create(plan, options->listeners,
                                          options->wants_loss && options->wants_snapshots);
    const double started = seconds_now();
    if (engine.ranks.count > 0) virtual_engine_run(&engine);
    const double seconds = seconds_now() - started;
    ranks_free(&engine.ranks);
    ranks_idle(options->ranks);
    if (!engine.observer) return NULL;

    observer_finish(engine.observer);
    struct run *run = NEW(struct run);
    *run = (struct run){.plan = plan,
                        .observer = engine.observer,
                        .ranks = options->ranks.count,
                        .has_loss = options->wants_loss,
                        .messages = engine.messages,
                        .mpi_messages = engine.mpi_messages,
                        .host_seconds = seconds};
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
    run->passed = judgement_pass(run, fault_free);
    run_destroy(fault_free);
    return run;
}

void run_destroy(struct run *run)
{
    if (!run) return;
    observer_destroy(run->observer);
    json_decref(run->summary);
    free(run);
}
