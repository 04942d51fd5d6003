#include "sim/plan/plan.h"

#include "sim/data/call_table.h"
#include "sim/plan/footprint.h"
#include "sim/plan/rank_layout.h"
#include "sim/plan/ring_hops.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/ps_workload.h"

/* By default, a large model gets fewer snapshots, so that its record stays near this
   size. */
enum { DEFAULT_SNAPSHOTS = 100, DEFAULT_RECORD_BYTES = 500 * 1000 * 1000 };

/* For each key, the last [node] section that sets it, counted from 1; or 0. */
struct node_choice {
    uint32_t compute, bandwidth, start, steps;
};

static struct node_choice *choose_overrides(const struct scenario *scenario)
{
    if (scenario->overrides.count == 0) return NULL;
    struct node_choice *choices =
        NEW_ARRAY(struct node_choice, cluster_size(&scenario->job.cluster));
    for (uint32_t i = 0; i < scenario->overrides.count; i++) {
        const struct node_override *override = &scenario->overrides.items[i];
        FOR_EACH_NODE (node, &override->nodes) {
            ASSERT(node < cluster_size(&scenario->job.cluster));
            if (override->has_compute) choices[node].compute = i + 1;
            if (override->has_bandwidth) choices[node].bandwidth = i + 1;
            if (override->has_start) choices[node].start = i + 1;
            if (override->has_steps) choices[node].steps = i + 1;
        }
    }
    return choices;
}

struct node_setup plan_node_setup(const struct plan *plan, uint32_t node)
{
    const struct scenario *scenario = plan->scenario;
    const struct distribution *const work[] = {
        [ROLE_SERVER] = &scenario->durations[DURATION_UPDATE],
        [ROLE_TRAINER] = &scenario->durations[DURATION_COMPUTE],
        [ROLE_HETER] = &scenario->heter_compute,
        [ROLE_STANDBY] = &scenario->durations[DURATION_UPDATE],
        [ROLE_MANAGER] = &scenario->durations[DURATION_UPDATE]};
    struct node_setup setup = {work[cluster_role(&plan->job->cluster, node)], scenario->bandwidth,
                               0};
    if (!plan->choices) return setup;
    const struct node_override *overrides = scenario->overrides.items;
    const struct node_choice choice = plan->choices[node];
    if (choice.compute > 0) setup.work = &overrides[choice.compute - 1].compute;
    if (choice.bandwidth > 0) setup.bandwidth = overrides[choice.bandwidth - 1].bandwidth;
    if (choice.start > 0) setup.start_ns = overrides[choice.start - 1].start_ns;
    return setup;
}

struct endpoint_settings plan_endpoint_settings(const struct plan *plan)
{
    return (struct endpoint_settings){plan->job->cluster.trainers, plan->job->rpc.deadline_ns,
                                      distribution_mean(&plan->scenario->latency, 0),
                                      plan->scenario->racks.of_node};
}

static void add_parts(struct plan *plan, const struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        VECTOR_PUSH(plan->files, (struct input_file){parts->items[i].path, parts->items[i].hash});
}

struct trace_loader {
    struct plan *plan;
    struct inputs *inputs;
    struct problems *problems;
};

/* The place to blame for a trace is the first entry that names its file. */
static struct place place_naming(const struct document *document, const struct distribution *trace)
{
    char *text = distribution_print(trace);
    const struct entry *found = NULL;
    for (size_t i = document->entries.count; i-- > 0;)
        if (text_equal(document->entries.items[i].value, text)) found = &document->entries.items[i];
    free(text);
    return document_place(document, found);
}

static void load_trace(const struct trace_loader *loader, struct distribution *distribution)
{
    if (distribution->kind != DISTRIBUTION_TRACE) return;
    const struct place place = place_naming(loader->plan->scenario->document, distribution);
    struct plan *plan = loader->plan;
    const struct trace_file *file = inputs_trace(
        loader->inputs, distribution, plan->scenario->data.decimal, place, loader->problems);
    if (!file) return;
    distribution->trace = &file->trace;
    for (size_t i = 0; i < plan->traces.count; i++)
        if (plan->traces.items[i] == file) return;
    VECTOR_PUSH(plan->traces, file);
    add_parts(plan, &file->parts);
}

static void load_history(const struct trace_loader *loader, struct fault *fault)
{
    const struct scenario *scenario = loader->plan->scenario;
    char *section = text_format("fault %s", fault->name);
    const struct place place = scenario_place(scenario, section, "history");
    free(section);
    fault->outages =
        inputs_outages(loader->inputs, fault, scenario->data.decimal, place, loader->problems);
    if (!fault->outages) return;
    VECTOR_PUSH(loader->plan->files, (struct input_file){fault->history, fault->outages->hash});
    if (fault->outages->machines > fault->nodes.count)
        problems_warning(
            loader->problems, place,
            "the history has %u machines and the fault %u node%s, so the rest are left out",
            fault->outages->machines, fault->nodes.count, plural(fault->nodes.count));
}

static void load_traces(const struct trace_loader *loader, struct scenario *scenario)
{
    for (size_t kind = 0; kind < DURATION_KINDS; kind++)
        load_trace(loader, &scenario->durations[kind]);
    load_trace(loader, &scenario->heter_compute);
    load_trace(loader, &scenario->latency);
    for (size_t i = 0; i < scenario->overrides.count; i++)
        load_trace(loader, &scenario->overrides.items[i].compute);
    for (size_t i = 0; i < scenario->faults.count; i++) {
        load_trace(loader, &scenario->faults.items[i].by);
        load_trace(loader, &scenario->faults.items[i].every.interval);
        if (scenario->faults.items[i].history) load_history(loader, &scenario->faults.items[i]);
    }
}

/* With no model, floats are carried only on the wall clock, where carrying them takes real time. */
static void build_filler(struct plan *plan, struct problems *problems)
{
    const struct scenario *scenario = plan->scenario;
    const uint64_t floats =
        scenario->clock == CLOCK_WALL ? scenario->model.size / sizeof(float) : 0;
    if (floats > PARAMETERS_MAX)
        problems_error(problems, scenario_place(scenario, "model", "size"),
                       "on the wall clock, the size is limited to 1GB");
    else
        model_describe_filler(&plan->model, (uint32_t)floats);
}

static void build_model(struct plan *plan, struct inputs *inputs, struct problems *problems)
{
    const struct scenario *scenario = plan->scenario;
    const struct model_settings *settings = &scenario->model;
    const struct corpus *corpus = plan->corpus = inputs_corpus(inputs, scenario, problems);
    if (!corpus) return;
    add_parts(plan, &corpus->files);

    const struct dataset *data = &corpus->train;
    struct model *model = &plan->model;
    model->embedding = data->slots > 0 ? settings->embedding : 0;
    model->l2 = settings->l2;
    model->config =
        (struct psim_model_config){.inputs = data->features + data->slots * model->embedding,
                                   .classes = data->classes,
                                   .hidden_count = settings->hidden.count,
                                   .hidden = settings->hidden.items};
    const char *wrong = model_describe(model);
    if (wrong)
        problems_error(problems, scenario_place(scenario, "model", "kind"), "the model '%s' %s",
                       settings->type->name, wrong);
    if (data->rows < scenario->job.cluster.trainers)
        problems_error(problems, scenario_place(scenario, "cluster", "trainers"),
                       "%u trainers are more than the %u row%s of data",
                       scenario->job.cluster.trainers, data->rows, plural(data->rows));
}

static uint64_t trainer_steps(const struct plan *plan, uint32_t trainer)
{
    const struct scenario *scenario = plan->scenario;
    const uint32_t node = cluster_node(&plan->job->cluster, ROLE_TRAINER, trainer);
    if (plan->choices && plan->choices[node].steps > 0)
        return scenario->overrides.items[plan->choices[node].steps - 1].steps;
    if (plan->job->total_steps > 0) return STEPS_MAX;
    if (scenario->steps > 0) return scenario->steps;
    return (uint64_t)scenario->epochs * batching_steps_per_epoch(&plan->job->batching, trainer);
}

static uint32_t steps_per_push(const struct job *job)
{
    return job->mode->steps_per_push ? job->mode->steps_per_push(job) : 1;
}

static uint32_t default_snapshot_gap(const struct plan *plan)
{
    const uint64_t bytes = sizeof(float) * MAX(1, plan->model.parameter_count);
    const uint64_t snapshots = MIN(DEFAULT_SNAPSHOTS, MAX(1, DEFAULT_RECORD_BYTES / bytes));
    return (uint32_t)MAX(1, (plan->expected_updates + snapshots / 2) / snapshots);
}

static void count_steps(struct plan *plan, struct problems *problems)
{
    struct job *job = plan->job;
    ASSERT(job->cluster.trainers > 0);
    uint32_t *steps = NEW_ARRAY(uint32_t, job->cluster.trainers);
    uint64_t most = 0;
    uint64_t pushes = 0;
    for (uint32_t t = 0; t < job->cluster.trainers; t++) {
        const uint64_t count = trainer_steps(plan, t);
        steps[t] = (uint32_t)count;
        most = MAX(most, count);
        pushes += (count - 1) / steps_per_push(job) + 1;
    }
    if (job->total_steps > 0) {
        most = (job->total_steps - 1) / job->cluster.trainers + 1;
        pushes = (job->total_steps - 1) / steps_per_push(job) + 1;
    }
    job->steps = steps;
    job->most_steps = (uint32_t)most;
    plan->expected_updates = job_has_barrier(job) || job_has_ring(job) ? most : pushes;
    if (most > STEPS_MAX || plan->expected_updates > 4ULL * STEPS_MAX)
        problems_error(
            problems,
            scenario_place(plan->scenario, "train", plan->scenario->steps > 0 ? "steps" : "epochs"),
            "a run is limited to 1,000,000,000 steps per trainer and 4,000,000,000 updates");
    job->snapshot_every =
        plan->scenario->record_every ? plan->scenario->record_every : default_snapshot_gap(plan);
}

/* For each trainer, the first server in its own rack, or else in the next rack that has one. */
static uint32_t *list_first_servers(const struct racks *racks, const struct job *job)
{
    if (!racks->of_node || job->cluster.servers == 0) return NULL;
    uint32_t *by_rack = NEW_UNSET(uint32_t, racks->count);
    for (uint32_t rack = 0; rack < racks->count; rack++) by_rack[rack] = NO_NODE;
    for (uint32_t s = job->layout.shard_count; s-- > 0;) by_rack[racks->of_node[s]] = s;
    uint32_t next = 0;
    for (uint32_t rack = racks->count; rack-- > 0;)
        next = by_rack[rack] = by_rack[rack] == NO_NODE ? next : by_rack[rack];
    uint32_t *firsts = NEW_UNSET(uint32_t, job->cluster.trainers);
    for (uint32_t t = 0; t < job->cluster.trainers; t++)
        firsts[t] = by_rack[racks->of_node[job->cluster.servers + t]];
    free(by_rack);
    return firsts;
}

/* The manager takes nobody for lost whose message may simply be on its way. */
static void set_manager_times(struct plan *plan)
{
    struct job *job = plan->job;
    const int64_t failover_ns = job->manager.failover_ns;
    const int64_t least_ns =
        time_from_double(20 * (double)MAX(1, distribution_mean(&plan->scenario->latency, 0)));
    job->manager.silence_ns =
        MAX(least_ns, failover_ns > 0 ? MAX(failover_ns, 10 * MILLISECOND) : SECOND);
    job->manager.last_call_ns = MAX(least_ns, job->barrier.timeout_ns / 100);
}

static void build_job(struct plan *plan, struct problems *problems)
{
    const struct scenario *scenario = plan->scenario;
    struct job *job = plan->job;
    job->model = &plan->model;
    job->layout = job_has_ring(job)
                      ? layout_for_ring(job->model, job->cluster.trainers, scenario->model.size)
                      : layout_for_servers(job->model, job->cluster.servers, scenario->model.size,
                                           scenario->model.placement);
    if (scenario->sparse.rows > 0)
        job->layout.pretend_rows =
            sparse_traffic_create(scenario->sparse, job->cluster.servers, scenario->seed);
    job->whole = layout_for_servers(job->model, 1, scenario->model.size, PLACEMENT_SLICED);
    job->batching = (struct batching){.data = plan->corpus ? &plan->corpus->train : NULL,
                                      .trainers = job->cluster.trainers,
                                      .batch = scenario->batch,
                                      .shuffle = scenario->data.shuffle,
                                      .seed = scenario->seed};
    job->first_servers = list_first_servers(&scenario->racks, job);
    count_steps(plan, problems);
    if (job->cluster.managers > 0) set_manager_times(plan);
    struct schedule *schedule = &job->optimizer.schedule;
    if (schedule->kind == SCHEDULE_COSINE && !scenario_sets(scenario, "train", "decay_every"))
        schedule->period = (uint32_t)MAX(1, plan->expected_updates -
                                                MIN(plan->expected_updates, schedule->warmup));
    /* The uplinks lie on one rank, half way, so a message may cross between ranks twice. */
    const int64_t crossings = scenario->racks.uplinks ? 2 : 1;
    plan->least_latency_ns = MAX(crossings, distribution_least(&scenario->latency));
    plan->lookahead_ns = plan->least_latency_ns / crossings;
    job->ring_form = ring_form_choose(plan);
}

static int64_t *list_starts(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    int64_t *starts_ns = NULL;
    for (size_t i = 0; i < scenario->overrides.count; i++) {
        const struct node_override *override = &scenario->overrides.items[i];
        if (!override->has_start) continue;
        if (!starts_ns) starts_ns = NEW_ARRAY(int64_t, cluster_size(&plan->job->cluster));
        FOR_EACH_NODE (node, &override->nodes) starts_ns[node] = override->start_ns;
    }
    return starts_ns;
}

void plan_add_input(struct plan *plan, struct input_file file)
{
    VECTOR_PUSH(plan->files, file);
    plan->description.inputs = plan->files.items;
    plan->description.input_count = plan->files.count;
}

static struct description describe(const struct plan *plan)
{
    const struct scenario *scenario = plan->scenario;
    return (struct description){.cluster = plan->job->cluster,
                                .protocol = scenario->protocol,
                                .faults = scenario->faults.items,
                                .fault_count = scenario->faults.count,
                                .starts_ns = list_starts(plan),
                                .racks = scenario->racks,
                                .is_real_time = scenario->clock == CLOCK_WALL,
                                .replay = scenario->document,
                                .inputs = plan->files.items,
                                .input_count = plan->files.count,
                                .model = plan->model.type ? &plan->model : NULL,
                                .has_barrier = job_has_barrier(plan->job),
                                .expected_steps = plan->job->most_steps,
                                .expected_snapshots =
                                    2 + plan->expected_updates / plan->job->snapshot_every};
}

struct plan *plan_create(struct scenario *scenario, struct inputs *inputs,
                         struct problems *problems)
{
    const size_t errors = problems->error_count;
    struct plan *plan = NEW(struct plan);
    plan->scenario = scenario;
    plan->job = &scenario->job;
    plan->choices = choose_overrides(scenario);

    plan->model = (struct model){.type = scenario->model.type, .seed = scenario->seed};
    load_traces(&(struct trace_loader){plan, inputs, problems}, scenario);
    if (plan->model.type)
        build_model(plan, inputs, problems);
    else
        build_filler(plan, problems);
    if (scenario->workload == WORKLOAD_CALLS)
        plan->calls = call_table_read(scenario->calls_file, plan->job->cluster.trainers, problems);
    if (plan->calls)
        VECTOR_PUSH(plan->files, (struct input_file){scenario->calls_file, plan->calls->hash});
    if (problems->error_count == errors) plan->layout = rank_layout_choose(plan);
    if (problems->error_count == errors && footprint_check(plan, problems))
        build_job(plan, problems);
    if (problems->error_count > errors) {
        plan_destroy(plan);
        return NULL;
    }
    if (scenario->workload == WORKLOAD_PS) ring_warn_of_hops(plan, problems);
    plan->model.initial = model_initial_values(&plan->model);
    plan->workload = ps_workload(plan->job);
    plan->description = describe(plan);
    plan->job->starts_ns = plan->description.starts_ns;
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (!plan) return;
    layout_free(&plan->job->layout);
    layout_free(&plan->job->whole);
    free((void *)plan->job->steps);
    free((void *)plan->job->first_servers);
    /* The scenario may be planned again. */
    plan->job->layout = plan->job->whole = (struct layout){0};
    plan->job->steps = plan->job->first_servers = NULL;
    plan->job->starts_ns = NULL;
    free((void *)plan->description.starts_ns);
    payload_release(plan->model.initial);
    call_table_destroy(plan->calls);
    free(plan->choices);
    free(plan->files.items);
    free(plan->traces.items);
    free(plan);
}
