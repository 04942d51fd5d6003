#include "tools/psim/timeout/variants.h"

#include "sim/fields/json.h"
#include "sim/run/prepare.h"
#include "sim/run/run.h"
#include "src/base/duration.h"
#include "src/ps/barrier/barriers.h"

enum { DEATH_STEPS_MAX = 100 };

#define DEATH "fault death-of-a-trainer"

bool fault_is_death(const struct fault *fault)
{
    const bool is_for_good = fault->lasts.steps == 0 && fault->lasts.ns == NEVER && !fault->history;
    if (fault->kind == FAULT_DROP || fault->kind == FAULT_PARTITION)
        return is_for_good && fault->probability == 1 && fault->count == COUNT_WORD;
    return fault->kind == FAULT_CRASH || fault->kind == FAULT_LEAVE ||
           (fault->kind == FAULT_PAUSE && is_for_good);
}

bool job_has_history(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    const struct period checkpoints = plan->job->checkpoint_every;
    bool has_history = checkpoints.steps > 0 || checkpoints.ns != NEVER;
    for (size_t i = 0; i < scenario->faults.count; i++)
        has_history |= !fault_is_death(&scenario->faults.items[i]);
    for (size_t i = 0; i < scenario->overrides.count; i++)
        has_history |= scenario->overrides.items[i].has_start;
    return has_history;
}

static bool model_affects_timing(const struct scenario *scenario)
{
    const bool has_bandwidth = scenario_limits_bandwidth(scenario) ||
                               scenario->job.update_rate > 0 || scenario->job.checkpoint_rate > 0;

    return scenario->model.type == &ctr_model || scenario->job.cluster.heters > 0 ||
           (has_bandwidth &&
            (scenario->model.size == 0 || scenario->model.placement == PLACEMENT_WHOLE));
}

/* Only times are asked for: the arithmetic goes where it can, and otherwise must not diverge. */
static void replan(struct workspace *workspace, struct prepared *prepared, uint32_t steps,
                   struct problems *problems)
{
    struct scenario *scenario = prepared->scenario;
    if (!model_affects_timing(scenario)) scenario->model.type = NULL;
    scenario->job.optimizer.learning_rate = 0;
    scenario->clock = CLOCK_VIRTUAL;
    scenario->time_limit_ns = NEVER;
    scenario->steps = steps;
    scenario->job.total_steps = 0;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        scenario->overrides.items[i].has_steps = false;
    plan_destroy(prepared->plan);
    prepared->plan = plan_prepare(scenario, workspace->inputs, problems);
}

static void disarm(struct fault *fault)
{
    node_set_free(&fault->nodes);
    fault->nodes = (struct node_set){0};
}

void trial_make_healthy(struct workspace *workspace, struct prepared *prepared, uint32_t steps,
                        bool first_is_instant, struct problems *problems)
{
    struct scenario *scenario = prepared->scenario;
    scenario->job.barrier.type = &sound_barrier;
    scenario->job.barrier.rpc = scenario->job.rpc;
    scenario->job.barrier.timeout_ns = scenario->warn_ns = NEVER;
    for (size_t i = 0; i < scenario->faults.count; i++)
        if (fault_is_death(&scenario->faults.items[i])) disarm(&scenario->faults.items[i]);
    if (first_is_instant) {
        struct node_override instant = {.has_compute = true};
        node_set_append(&instant.nodes, cluster_node(&scenario->job.cluster, ROLE_TRAINER, 0));
        VECTOR_PUSH(scenario->overrides, instant);
    }
    replan(workspace, prepared, steps, problems);
}

struct death_watch {
    struct listener listener;
    uint32_t victim;
    int64_t died_ns;
    int64_t noticed_ns;
    const char *noticed_by;
    bool is_evicted;
};

static void watch_death(struct listener *listener, const struct observation *observation)
{
    struct death_watch *watch = OWNER(listener, struct death_watch, listener);
    if (observation->kind == OBS_CRASHED) {
        watch->died_ns = observation->time_ns;
    } else if (observation->kind == OBS_EVICTED) {
        watch->is_evicted |= observation->peer == watch->victim;
    } else if (!watch->noticed_by) {
        watch->noticed_ns = observation->time_ns;
        watch->noticed_by = observation->kind == OBS_GAVE_UP     ? "deadline"
                            : observation->point == AT_HEARTBEAT ? "heartbeat"
                                                                 : "barrier";
    }
}

/* The victim dies as it begins step 1, so that no false alarm can come first. */
static struct prepared prepare_death(struct workspace *workspace, const struct document *original,
                                     int64_t timeout_ns, struct problems *problems)
{
    struct document *document = document_clone(original);
    document_set(document, "barrier", "timeout", label_exact_duration(timeout_ns).text, NULL);
    document_set(document, DEATH, "kind", "crash", NULL);
    document_set(document, DEATH, "node", "trainer:0", NULL);
    document_set(document, DEATH, "at", "step 1", NULL);
    struct prepared prepared = workspace_prepare(workspace, document, problems);
    document_destroy(document);
    if (!prepared.plan) return prepared;
    struct scenario *scenario = prepared.scenario;
    for (size_t i = 0; i < scenario->faults.count; i++) disarm(&scenario->faults.items[i]);
    for (size_t i = 0; i < scenario->overrides.count; i++)
        scenario->overrides.items[i].has_start = false;
    replan(workspace, &prepared, MIN(prepared.plan->job->most_steps, DEATH_STEPS_MAX), problems);
    return prepared;
}

static json_t *describe_death(const struct run *run, const struct death_watch *watch)
{
    const struct job *job = run->plan->job;
    struct verdict verdict = run->observer->verdict;
    /* A timeout after the victim's eviction is a false alarm, and no part of the death's cost. */
    if (watch->is_evicted && job->barrier.type == &sound_barrier &&
        verdict.outcome == OUTCOME_ABORTED)
        verdict.outcome = OUTCOME_COMPLETED;
    const uint64_t timeouts = run->observer->incidents.barrier_timeouts.count;
    const int64_t noticed_after_ns =
        watch->noticed_by ? MAX(0, watch->noticed_ns - watch->died_ns) : NEVER;
    int64_t cost_ns = watch->noticed_by ? noticed_after_ns : 0;
    if (job->barrier.on_timeout == PSIM_PROCEED && timeouts > 1)
        cost_ns += time_from_double((double)(timeouts - 1) * (double)job->barrier.timeout_ns);
    if (verdict.outcome != OUTCOME_COMPLETED)
        cost_ns = verdict.outcome == OUTCOME_HUNG ? NEVER : verdict.time_ns - watch->died_ns;

    json_t *death = json_object();
    json_put(death, "timeout", json_time(job->barrier.timeout_ns));
    json_put(death, "node", json_node(&job->cluster, watch->victim));
    json_put(death, "steps", json_count(job->most_steps));
    json_put(death, "outcome", json_string(OUTCOME_NAMES[verdict.outcome]));
    json_put(death, "detected_by", json_pack("s?", watch->noticed_by));
    json_put(death, "detected_after", json_time(noticed_after_ns));
    json_put(death, "timeouts", json_count(timeouts));
    json_put(death, "evictions", json_count(run->observer->statistics.evictions));
    json_put(death, "cost", json_time(cost_ns));
    return death;
}

static json_t *run_death(const struct prepared *prepared, uint32_t trainer)
{
    struct fault *crash = &prepared->scenario->faults.items[prepared->scenario->faults.count - 1];
    struct death_watch watch = {
        .listener = {OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_GAVE_UP) |
                         OBS_BIT(OBS_EVICTED),
                     watch_death},
        .victim = cluster_node(&prepared->plan->job->cluster, ROLE_TRAINER, trainer)};
    node_set_append(&crash->nodes, watch.victim);
    struct run *run = run_plan(prepared->plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                                     .listeners = &watch.listener,
                                                                     .is_trial = true});
    json_t *death = describe_death(run, &watch);
    run_destroy(run);
    disarm(crash);
    return death;
}

/* A job that hangs has no cost to show, and no cost is greater. */
static uint64_t cost_of(const json_t *death)
{
    return (uint64_t)json_time_at(death, "cost");
}

json_t *trial_of_death(struct workspace *workspace, const struct document *document,
                       int64_t timeout_ns, struct problems *problems)
{
    struct prepared prepared = prepare_death(workspace, document, timeout_ns, problems);
    json_t *worse = NULL;
    if (prepared.plan) {
        /* One victim might be the straggler that a quorum does without anyway. */
        json_t *first = run_death(&prepared, 0);
        json_t *last = run_death(&prepared, prepared.plan->job->cluster.trainers - 1);
        worse = json_incref(cost_of(last) > cost_of(first) ? last : first);
        json_decref(first);
        json_decref(last);
    }
    prepared_free(&prepared);
    return worse;
}
