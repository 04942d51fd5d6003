#include "sim/run/run.h"

#include "sim/engine/engine.h"
#include "sim/plan/rank_layout.h"
#include "sim/plan/trace_survey.h"
#include "sim/program/python_plugin.h"
#include "sim/result/judgement.h"
#include "sim/result/result_builder.h"
#include "sim/run/crash_report.h"
#include "sim/run/workload_run.h"
#include "sim/system/clock.h"
#include "src/base/duration.h"
#include "src/model/kernels/kernels.h"

static const struct workload_rules *const RULES[] = {
    [WORKLOAD_PS] = &ps_rules, [WORKLOAD_SCRIPT] = &script_rules, [WORKLOAD_CALLS] = &listed_rules};
ASSERT_ROWS(RULES, WORKLOAD_KINDS);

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

/* The checks would blame the barrier for all that it then left undone. */
static void add_barrier_error(struct violations *violations, const struct barrier_error *error)
{
    if (!error) return;
    forget_violations_from(violations, error->time_ns);
    violations_add(violations, "plugin_error", error->time_ns, "%s", error->message);
}

static void warn_of_traces(struct result *result, const struct plan *plan)
{
    struct trace_survey survey = trace_survey_make(plan);
    char *misfit = trace_survey_misfit(&survey, plan->job->cluster.trainers);
    if (misfit) result_warn(result, misfit);
    free(survey.file);
}

static struct result *create_result(const struct plan *plan, const struct engine_run *engine,
                                    const struct observer *observer)
{
    struct result *result = result_create(observer);
    if (observer->verdict.outcome == OUTCOME_STOPPED && observer->verdict.time_ns >= TIME_MAX)
        result_warn(result,
                    text_copy("the run stopped at 100 years, the most that psim simulates"));
    result->scenario = text_copy(plan->scenario->document->path);
    result->seed = (int64_t)plan->scenario->seed;
    result->clock = (int)plan->scenario->clock;
    result->messages = (int64_t)engine->messages;
    LIST_OPEN(result->traces);
    for (size_t i = 0; i < plan->traces.count; i++) {
        VECTOR_PUSH(result->traces, plan->traces.items[i]->facts);
        fields_unshare(TRACE_FIELDS, &result->traces.items[i]);
    }
    if (plan->traces.count > 0) warn_of_traces(result, plan);
    return result;
}

static struct host_figures *describe_host(const struct engine_run *engine, uint32_t ranks,
                                          int64_t elapsed_ns)
{
    struct host_figures *host =
        RESULT_PART(struct host_figures, ranks, time_seconds(elapsed_ns),
                    (int64_t)engine->mpi_messages, text_copy(kernel_name()));
    for (size_t i = 0; i < engine->lost_ranks.count; i++)
        VECTOR_PUSH(host->lost_ranks, engine->lost_ranks.items[i]);
    return host;
}

/* On the virtual clock. In real time, spare ranks are watched like the others. */
static uint32_t ranks_wanted(const struct plan *plan)
{
    if (rank_layout_spreads_nodes(plan->layout)) return cluster_size(&plan->job->cluster);
    return plan->layout == LAYOUT_PIPELINE ? 2 : 1;
}

static void run_engine(struct engine_run *engine, bool is_wall)
{
    if (engine->ranks.count == 0) return;
    if (is_wall)
        wall_engine_run(engine);
    else if (engine->ranks.count > 1 && engine->world.plan->layout == LAYOUT_PIPELINE)
        pipeline_engine_run(engine);
    else
        virtual_engine_run(engine);
}

static struct run *simulate(const struct plan *plan, const struct run_options *options,
                            bool has_faults)
{
    const struct scenario *scenario = plan->scenario;
    /* The run without faults gives only its parameters, and nobody need wait for those. */
    const bool is_wall = scenario->clock == CLOCK_WALL && has_faults;

    const struct workload_rules *rules = RULES[scenario->workload];
    struct observer *observer =
        options->ranks.rank == 0 ? observer_create(&plan->description, options->listeners) : NULL;
    struct workload_run workload = {*plan, options, observer};
    rules->begin(&workload);
    python_plugins_begin(plan);
    struct engine_run engine = {
        .world = {.plan = &workload.plan,
                  .has_faults = has_faults,
                  .traces_messages = options->traces_messages,
                  .takes_snapshots = options->wants_snapshots},
        .ranks = ranks_first(options->ranks, is_wall ? options->ranks.count : ranks_wanted(plan)),
        .should_stop = options->should_stop,
        .stop_context = options->stop_context,
        .sink = observer ? &observer->sink : NULL,
    };
    static const uint64_t none = 0;
    if (rules->ends_at_violation)
        engine.violation_count = observer ? &observer->violations.count : &none;

    const int64_t started_ns = monotonic_ns();
    run_engine(&engine, is_wall);
    const int64_t elapsed_ns = monotonic_ns() - started_ns;
    ranks_free(&engine.ranks);
    if (!is_wall) ranks_idle(options->ranks);
    const struct barrier_error *barrier_error = python_plugins_end(options->ranks);
    if (!observer) {
        rules->end(&workload);
        return NULL;
    }

    observer_finish(observer);
    struct run *run = NEW(struct run);
    *run = (struct run){plan, observer, .has_lost_ranks = engine.lost_ranks.count > 0};
    /* What a lost rank had yet to report would show up as broken invariants. */
    if (run->has_lost_ranks) forget_violations_from(&observer->violations, engine.witnessed_ns);
    add_barrier_error(&observer->violations, barrier_error);
    run->result = create_result(plan, &engine, observer);
    rules->add_results(&workload, run->result);
    rules->end(&workload);
    run->result->host = describe_host(&engine, options->ranks.count, elapsed_ns);
    free(engine.lost_ranks.items);
    return run;
}

static void judge(struct run *run, const struct judgement_needs *needs,
                  const struct run *fault_free)
{
    struct result *result = run->result;
    FOR_EACH_NODE (node, &needs->nodes)
        if (node >= RESULT_NODES_MAX) result_add_node(result, run->observer, node);
    judgement_pass(run->plan->scenario, &(struct judged){result, result_value(result),
                                                         &run->observer->incidents.first_missing,
                                                         fault_free ? fault_free->result : NULL});
    result->passed &= !run->has_lost_ranks;
}

struct run *run_plan(const struct plan *plan, const struct run_options *options)
{
    struct judgement_needs needs = judgement_needs(plan->scenario);
    struct run_options full = *options;
    full.wants_loss |= needs.loss;
    full.wants_snapshots |= needs.snapshots;
    full.is_trial &= !needs.diagnosis;
    crash_report_set(plan->scenario->document);
    struct run *run = simulate(plan, &full, true);
    struct run *fault_free = NULL;
    if (needs.fault_free_run)
        fault_free = simulate(plan,
                              &(struct run_options){.ranks = options->ranks,
                                                    .is_replay = true,
                                                    .should_stop = options->should_stop,
                                                    .stop_context = options->stop_context},
                              false);
    crash_report_set(NULL);
    if (run) judge(run, &needs, fault_free);
    run_destroy(fault_free);
    node_set_free(&needs.nodes);
    return run;
}

void run_destroy(struct run *run)
{
    if (!run) return;
    observer_destroy(run->observer);
    result_destroy(run->result);
    free(run);
}
