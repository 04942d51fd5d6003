#include "sim/result/ps/ps_result.h"

#include "src/base/duration.h"
#include "src/model/gradient.h"

static void add_score(const struct ps_run *run, const struct dataset *data, double *loss,
                      double *accuracy)
{
    const struct score score =
        model_score(run->checks->job->model, run->checks->snapshots.parameters, data, UINT32_MAX);
    *loss = figure_or_null(score.loss);
    if (data->classes > 0) *accuracy = figure_or_null(score.accuracy);
}

static void add_learning(struct result *result, const struct ps_run *run)
{
    const struct snapshots *snapshots = &run->checks->snapshots;
    result->loss = figure_or_null(NAN);
    if (run->corpus && run->wants_loss) {
        add_score(run, &run->corpus->train, &result->loss, &result->accuracy);
        if (!isfinite(result->loss) && result->outcome != OUTCOME_DIVERGED)
            result_warn(
                result,
                text_copy("the model's loss is not a finite number, though its parameters are"));
        if (run->corpus->test.rows > 0)
            add_score(run, &run->corpus->test, &result->test_loss, &result->test_accuracy);
    }
    result->convergence = RESULT_PART(struct convergence, snapshots->first_loss,
                                      snapshots->best_loss, snapshots->last_change);
}

static void add_setting(struct result *result, const struct ps_run *run)
{
    const struct job *job = run->checks->job;
    const struct model *model = job->model;
    const struct payload *parameters = run->checks->snapshots.parameters;
    result->mode = text_copy(job->mode->name);
    if (job_has_barrier(job)) result->barrier = text_copy(job->barrier.type->name);
    result->model = RESULT_PART(
        struct model_entry, text_copy(model->type ? model->type->name : "none"),
        model->type ? model->parameter_count : 0, parameters ? parameters->shape.ids : 0);
    if (!run->corpus) return;
    result->data = memory_copy(&run->corpus->facts, 1, sizeof *result->data);
    fields_unshare(DATA_FIELDS, result->data);
}

static void add_gradients(struct result *result, const struct ps_checks *checks)
{
    struct gradient_counts *counts = result->gradients = NEW(struct gradient_counts);
    for (uint32_t t = 0; t < checks->job->cluster.trainers; t++)
        gradient_ledger_count(&checks->gradients, t, counts);
    result->trainer_steps = counts->applied + counts->discarded + counts->rolled_back;

    const struct histogram *staleness = &checks->observer->statistics.staleness;
    const bool any_fresh = staleness->count > 0 && staleness->bins.items[0].largest == 0;
    result->staleness = RESULT_PART(
        struct staleness_figures, histogram_mean(staleness), staleness->largest,
        histogram_variance(staleness),
        any_fresh ? (double)staleness->bins.items[0].count / (double)staleness->count : 0);
}

static void add_goodput(struct result *result, const struct ps_checks *checks)
{
    const struct job *job = checks->job;
    /* Each of a trainer's threads has all of its time. */
    const double capacity_ns = checks->costs.total_ns * job_threads(job);

    double useful_ns = 0;
    double rows = 0;
    for (uint32_t t = 0; t < job->cluster.trainers; t++) {
        useful_ns += (double)checks->gradients.accounts[t].kept.compute_ns;
        rows += (double)checks->gradients.accounts[t].kept.rows;
    }
    result->goodput = useful_ns / MAX(1, capacity_ns);
    if (job->model->type || job->batching.batch != UINT32_MAX)
        result->samples_per_second = rows / time_seconds(MAX(1, result->time_ns));
}

static void add_recovery(struct result *result, const struct ps_checks *checks)
{
    const struct statistics *statistics = &checks->observer->statistics;
    const int64_t *spent_ns = checks->time_split.spent_ns;
    result->time_split = RESULT_PART(
        struct time_uses, .useful_ns = spent_ns[TIME_USEFUL] - checks->time_split.stalled_ns,
        .stalled_ns = checks->time_split.stalled_ns, .saving_ns = spent_ns[TIME_SAVING],
        .detecting_ns = spent_ns[TIME_DETECTING], .restarting_ns = spent_ns[TIME_RESTARTING],
        .redone_ns = spent_ns[TIME_REDONE]);
    result->evictions = (int64_t)statistics->evictions;
    if (checks->job->replicas > 0) result->failovers = (int64_t)statistics->failovers;
    result->checkpoints = (int64_t)statistics->checkpoints;
    result->rollbacks = (int64_t)statistics->rollbacks;
    result->updates_rolled_back = (int64_t)statistics->updates_rolled_back;
}

static void add_heter_profile(struct result *result, const struct ps_checks *checks)
{
    const struct cluster *cluster = &checks->job->cluster;
    if (checks->job->heter.profile.first == 0) return;
    LIST_OPEN(result->heter_profile);
    size_t count = 0;
    for (uint32_t h = 0; h < cluster->heters; h++) {
        const struct heter_profile *heter = &checks->observer->statistics.heters[h];
        if (!heter->was_profiled || count++ >= RESULT_NODES_MAX) continue;
        VECTOR_PUSH(result->heter_profile,
                    (struct profile_entry){
                        cluster_node(cluster, ROLE_HETER, h), heter->figures[PROFILE_MICRO_BATCHES],
                        heter->figures[PROFILE_COMPUTING], heter->figures[PROFILE_QUEUED],
                        heter->figures[PROFILE_SPAN]});
    }
    RESULT_NOTE_CUT(result, heter_profile, count);
}

/* Which parameters went down with a server, unless a standby had them. */
static void add_holdings(struct result *result, const struct ps_checks *checks)
{
    const struct job *job = checks->job;
    const struct diagnosis_link *root = result_root_cause(result);
    const uint32_t shard = root ? cluster_shard(&job->cluster, root->node) : NO_NODE;
    if (shard == NO_NODE || root->state != STATE_CRASHED) return;
    if (result->rollbacks == 0 && !succession_has_only(&checks->observer->succession, root->node))
        return;
    struct text names = {0};
    for (uint32_t v = 0; v < job->model->variable_count; v++) {
        const uint32_t count = layout_dense_count(&job->layout, shard, v);
        if (count > 0)
            text_add(&names, "%s%s%s", names.count > 0 ? ", " : "",
                     count < model_variable_size(job->model, v) ? "part of " : "",
                     job->model->variables[v].name);
    }
    if (job->model->embedding > 0)
        text_add(&names, "%sits rows of the embedding", names.count > 0 ? ", " : "");
    result->incident->holds = names.items;
}

void result_add_training(struct result *result, const struct ps_run *run)
{
    add_setting(result, run);
    add_learning(result, run);
    add_gradients(result, run->checks);
    add_goodput(result, run->checks);
    add_recovery(result, run->checks);
    add_heter_profile(result, run->checks);
    add_holdings(result, run->checks);
    result_add_costs(result, run);
    result_add_warnings(result, run);
}
