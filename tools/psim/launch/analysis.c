#include "tools/psim/launch/analysis.h"

#include "sim/observe/ps/ps_checks.h"
#include "sim/record/recorder.h"
#include "sim/result/collective/collective_result.h"
#include "src/catalog/modes.h"
#include "src/ps/barrier/barriers.h"
#include "tools/psim/launch/paddle_mirror.h"

enum { UNDECIDED_MAX = 100000 };

struct analysis {
    const struct launch *launch;
    struct description description;
    struct recorder *recorder;
    struct observer *observer;
    struct twin twin;
    struct observation *deferred; /* By node: what it turned to while it was down. */

    /* Until the frames have shown the job's mode. */
    VECTOR(struct observation) undecided;
    bool has_frames;

    /* One of the two, from then on. */
    struct collective_checks *ranks;
    struct ps_checks *servers;
    struct paddle_mirror mirror;
    struct job job;
    struct model model;
    struct distribution latency;
};

struct analysis *analysis_create(const struct launch *launch, struct problems *problems)
{
    const struct scenario *scenario = launch->scenario;
    struct analysis *analysis = NEW(struct analysis);
    analysis->launch = launch;
    analysis->deferred = NEW_ARRAY(struct observation, launch->roster.members.count);
    analysis->twin = twin_make(launch->roster.cluster);
    analysis->description =
        (struct description){.cluster = launch->roster.cluster,
                             .protocol = &PS_PROTOCOL,
                             .faults = scenario ? scenario->faults.items : NULL,
                             .fault_count = scenario ? scenario->faults.count : 0,
                             .is_real_time = true,
                             .has_barrier = !launch->settings.is_collective};
    char *source = scenario ? document_print(scenario->document) : text_copy("");
    if (launch->settings.record_path && launch->roster.pod == 0)
        analysis->recorder =
            recorder_open((struct writer_setup){launch->settings.record_path,
                                                &analysis->description, source, RECORD_BYTES_MAX},
                          problems);
    free(source);
    analysis->observer = observer_create(&analysis->description,
                                         analysis->recorder ? &analysis->recorder->listener : NULL);
    return analysis;
}

static void give(struct analysis *analysis, const struct observation *observation)
{
    if (analysis->servers)
        paddle_mirror_take(&analysis->mirror, observation);
    else
        analysis->observer->sink.take(&analysis->observer->sink, observation, 1);
}

/* A signal takes a moment to strike, in which the process may still turn to something else. That
 * must not hide that it is down. */
static void pass_on(struct analysis *analysis, const struct observation *observation)
{
    const uint64_t turns = OBS_BIT(OBS_WORKING) | OBS_BIT(OBS_WAITING) | OBS_BIT(OBS_AWAITING);
    const enum doing doing = analysis->observer->activities.nodes[observation->node].doing;
    struct observation *deferred = &analysis->deferred[observation->node];
    if (observation_is(observation, turns) && (doing == DOING_PAUSED || doing == DOING_CRASHED)) {
        *deferred = *observation;
        return;
    }
    give(analysis, observation);
    if (observation->kind == OBS_RESUMED && observation_is(deferred, turns)) {
        deferred->time_ns = observation->time_ns;
        give(analysis, deferred);
    }
    if (observation_is(observation,
                       OBS_BIT(OBS_RESUMED) | OBS_BIT(OBS_STARTED) | OBS_BIT(OBS_COMPLETED)))
        *deferred = (struct observation){0};
}

static void check_as_paddle(struct analysis *analysis, bool is_sync)
{
    const struct cluster cluster = analysis->description.cluster;
    analysis->job = (struct job){
        .cluster = cluster,
        .runtime = RUNTIME_PADDLE2,
        .mode = is_sync ? &sync_mode : &async_mode,
        .checkpoint_every.ns = NEVER,
        .barrier = {.type = &paddle_table_barrier, .timeout_ns = NEVER, .quorum = cluster.trainers},
        .heartbeat = {NEVER, NEVER},
        .rpc = {NEVER},
        .model = &analysis->model,
        .layout = {&analysis->model, cluster.servers}};
    analysis->twin.is_sync = is_sync;
    analysis->mirror = paddle_mirror_make(&analysis->observer->sink, cluster, is_sync);
    analysis->servers =
        ps_checks_create(analysis->observer, (struct ps_settings){.job = &analysis->job,
                                                                  .latency = &analysis->latency,
                                                                  .warn_ns = NEVER});
}

/* A job that shows none of Paddle's frames is processes that wait for each other, as ranks do. */
static void decide(struct analysis *analysis, bool is_sync)
{
    const bool has_devices = analysis->launch->settings.devices.labels.count > 0;
    if (analysis->has_frames)
        check_as_paddle(analysis, is_sync);
    else
        analysis->ranks = collective_checks_create(
            analysis->observer,
            (struct collective_settings){.history = has_devices ? HISTORY_RECORDED : HISTORY_LIVE});
    for (size_t i = 0; i < analysis->undecided.count; i++)
        pass_on(analysis, &analysis->undecided.items[i]);
    analysis->undecided.count = 0;
}

void analysis_take(struct analysis *analysis, const struct observation *observation)
{
    /* A job that has broken an invariant may be out of step for good. */
    if (analysis->observer->violations.count > 0) analysis->twin.disturbed_until_ns = NEVER;
    twin_observe(&analysis->twin, &analysis->description, observation);
    if (analysis->recorder) writer_tend(analysis->recorder->writer);
    if (analysis->observer->checks) {
        pass_on(analysis, observation);
        return;
    }
    VECTOR_PUSH(analysis->undecided, *observation);
    const bool is_call = observation->kind == OBS_WAITING;
    analysis->has_frames |= is_call;
    const bool is_sync = is_call && observation->request == MESSAGE_SEND_BARRIER;
    /* In sync mode, a barrier comes between any two pushes. */
    const bool is_async = observation->kind == OBS_COMPUTED && observation->serial > 1;
    if (analysis->launch->settings.is_collective || is_sync || is_async ||
        analysis->undecided.count == UNDECIDED_MAX)
        decide(analysis, is_sync);
}

static void add_servers(struct result *result, const struct analysis *analysis)
{
    if (analysis->mirror.is_sync) {
        result->mode = text_copy(sync_mode.name);
        result->barrier = text_copy(paddle_table_barrier.name);
        result->gradients = NEW(struct gradient_counts);
        for (uint32_t t = 0; t < result->cluster.trainers; t++)
            gradient_ledger_count(&analysis->servers->gradients, t, result->gradients);
        return;
    }
    for (size_t i = 0; i < result->nodes.count; i++) {
        struct node_entry *node = &result->nodes.items[i];
        node->computed = node->applied = node->discarded = node->lost = NO_COUNT;
    }
    for (uint32_t node = 0; node < cluster_size(&result->cluster); node++) {
        const struct mirrored_trainer *trainer = &analysis->mirror.trainers[node];
        if (trainer->pushes_sent != trainer->pushes_received &&
            result->outcome == OUTCOME_COMPLETED)
            result_warn(result, text_format("%s made %u pushes, but server:0 applied %u",
                                            node_label(&result->cluster, node).text,
                                            trainer->pushes_sent, trainer->pushes_received));
    }
}

/* What a pod that was not heard has seen would make the rest look like broken invariants. */
static void withhold_judgement(struct result *result)
{
    struct result *blank = result_new();
    blank->cluster = result->cluster;
    blank->outcome = result->outcome;
    result_warn(blank, text_copy("not every node's launcher was watching to the end, so the job is "
                                 "not diagnosed"));
    const struct result whole = *result;
    *result = *blank;
    *blank = whole;
    result_destroy(blank);
}

struct result *analysis_conclude(struct analysis *analysis, struct verdict verdict, bool is_whole)
{
    struct observer *observer = analysis->observer;
    if (!observer->checks) decide(analysis, false);
    observer->sink.close(&observer->sink, verdict);
    if (analysis->servers) paddle_mirror_dump_state(&analysis->mirror, verdict.time_ns);
    observer_finish(observer);
    /* A record has at least its last snapshot, even if that holds no parameters. */
    if (analysis->ranks && analysis->recorder)
        writer_add_snapshot(analysis->recorder->writer,
                            &(struct snapshot){.update = (uint32_t)observer->statistics.updates,
                                               .time_ns = verdict.time_ns,
                                               .loss = NAN});
    struct result *result = result_create(observer);
    if (analysis->ranks) result_add_collectives(result, analysis->ranks);
    if (analysis->servers) add_servers(result, analysis);
    free(result->digest);
    free(result->parameters_digest);
    result->digest = result->parameters_digest = NULL;
    if (!observer->statistics.has_updated) result->updates = NO_COUNT;
    if (observer->statistics.step_time.count == 0) {
        free(result->step_time);
        result->step_time = NULL;
    }
    if (!is_whole) withhold_judgement(result);
    return result;
}

void analysis_record(struct analysis *analysis, const struct result *result,
                     struct problems *problems)
{
    if (analysis->recorder)
        recorder_close(analysis->recorder, analysis->observer, result, problems);
    analysis->recorder = NULL;
}

struct twin *analysis_twin(struct analysis *analysis)
{
    return &analysis->twin;
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis) return;
    if (!analysis->observer->is_closed) {
        struct problems ignored = {0};
        struct result *result =
            analysis_conclude(analysis, (struct verdict){OUTCOME_STOPPED}, true);
        analysis_record(analysis, result, &ignored);
        result_destroy(result);
        problems_free(&ignored);
    }
    observer_destroy(analysis->observer);
    paddle_mirror_free(&analysis->mirror);
    twin_free(&analysis->twin);
    free(analysis->undecided.items);
    free(analysis->deferred);
    free(analysis);
}
