#include "sim/plan/footprint.h"

#include "sim/data/headroom.h"
#include "sim/plan/rank_layout.h"
#include "src/model/narrowing.h"

static const double CALL_BYTES = 300; /* A trainer calls every server at once. */
static const double PEER_BYTES = 100; /* What a standby knows of a trainer. */
static const double SHARED_COPIES = 3;

enum { SCORED_ROWS_AT_ONCE = 256 };

static double node_bytes(const struct job *job)
{
    /* Each trainer of an elastic ring has its own list of the chunks. */
    const double chunks =
        job->is_elastic ? (double)job->cluster.trainers * sizeof(struct block) : 0;
    return job->cluster.trainers *
           (job->mode->bytes_per_trainer + chunks +
            CALL_BYTES * (MAX(job->cluster.servers, 1) - 1) + PEER_BYTES * job->cluster.standbys);
}

static double parameter_copies(const struct job *job, double ranks)
{
    const enum optimizer_kind optimizer = job->optimizer.kind;
    const double states = (optimizer != OPTIMIZER_SGD) + (optimizer == OPTIMIZER_ADAM);
    const bool trainers_optimize = job->mode->trainers_optimize;
    const double per_trainer =
        job->mode->parameter_copies_per_trainer + (trainers_optimize ? states : 0);
    /* A sync server holds every trainer's gradient, wherever the trainers are. */
    const double sharers = job_has_barrier(job) ? MIN(ranks, job->cluster.servers) : ranks;
    /* A standby has its own values, and in sync mode its own gradients. */
    const double per_replica = 1 + states + (job_has_barrier(job) ? job->cluster.trainers : 0);
    return SHARED_COPIES + (trainers_optimize ? 0 : states / sharers) +
           job->replicas * per_replica / ranks + per_trainer * job->cluster.trainers / sharers;
}

/* Of the most rows that go through the model at once. */
static double batch_floats(const struct plan *plan)
{
    if (!plan->corpus) return 0;
    const uint32_t all = plan->corpus->train.rows;
    const uint32_t shard = (all - 1) / plan->job->cluster.trainers + 1;
    const uint32_t rows = MAX(MIN(plan->scenario->batch, shard), MIN(SCORED_ROWS_AT_ONCE, all));
    const struct model *model = &plan->model;
    const size_t scratch =
        model->type->scratch_floats ? model->type->scratch_floats(&model->config, rows) : 0;
    /* A heter is sent whole rows. */
    const uint32_t inputs = plan->job->cluster.heters > 0
                                ? model->config.inputs
                                : narrowing_most_inputs(model, &plan->corpus->train, rows);
    return (double)rows * inputs + (double)scratch;
}

static double parameter_bytes(const struct plan *plan, double ranks)
{
    return parameter_copies(plan->job, ranks) * plan->model.parameter_count * sizeof(float);
}

double footprint_bytes(const struct plan *plan, double ranks)
{
    return node_bytes(plan->job) / ranks + parameter_bytes(plan, ranks) +
           batch_floats(plan) * sizeof(float);
}

bool footprint_check(const struct plan *plan, struct problems *problems)
{
    const struct scenario *scenario = plan->scenario;
    const struct job *job = plan->job;
    const double ranks = rank_layout_spreads_nodes(plan->layout)
                             ? MIN(scenario->ranks, cluster_size(&job->cluster))
                             : 1;
    const double nodes = node_bytes(job) / ranks;
    const double parameters = parameter_bytes(plan, ranks);
    const double batch = batch_floats(plan) * sizeof(float);
    const double bytes = footprint_bytes(plan, ranks);
    const struct place batch_place = scenario_place(scenario, "train", "batch");
    if (batch_floats(plan) > BATCH_FLOATS_MAX) {
        problems_error(problems, batch_place,
                       "a batch is limited to 2,000,000,000 inputs and activations");
        return false;
    }
    if (batch > MAX(nodes, parameters))
        return headroom_allows(bytes, problems, batch_place, "a batch's inputs and activations");
    const uint32_t trainers = job->cluster.trainers;
    if (nodes > parameters)
        return headroom_allows(bytes, problems, scenario_place(scenario, "cluster", "trainers"),
                               "%u trainer%s and %u server%s", trainers, plural(trainers),
                               job->cluster.servers, plural(job->cluster.servers));
    return headroom_allows(
        bytes, problems, scenario_place(scenario, "model", plan->model.type ? "hidden" : "size"),
        "%u parameters on %u trainer%s", plan->model.parameter_count, trainers, plural(trainers));
}
