#include "sim/result/summary.h"

#include "src/base/duration.h"
#include "src/model/gradient.h"
#include "src/model/kernels/kernels.h"

#include <math.h>

void summary_put_list(json_t *summary, const char *key, json_t *list, uint64_t count)
{
    const bool is_cut = count > json_array_size(list);
    json_put(summary, key, list);
    if (!is_cut) return;
    if (!json_object_get(summary, "cut")) json_put(summary, "cut", json_object());
    json_put(json_object_get(summary, "cut"), key, json_count(count));
}

static void add_score(json_t *summary, const struct run *run, const struct dataset *data,
                      const char *loss, const char *accuracy)
{
    const struct score score =
        model_score(&run->plan->model, run->observer->snapshots.parameters, data, UINT32_MAX);
    json_put(summary, loss, json_figure(score.loss));
    if (data->classes > 0) json_put(summary, accuracy, json_figure(score.accuracy));
}

static void add_learning(json_t *summary, const struct run *run)
{
    const struct corpus *corpus = run->plan->corpus;
    const struct snapshots *snapshots = &run->observer->snapshots;
    json_put(summary, "loss", json_null());
    if (corpus && run->has_loss) {
        add_score(summary, run, &corpus->train, "loss", "accuracy");
        if (corpus->test.rows > 0)
            add_score(summary, run, &corpus->test, "test_loss", "test_accuracy");
    }
    json_put(summary, "convergence",
             json_pack("{so so so}", "first_loss", json_figure(snapshots->first_loss), "best_loss",
                       json_figure(snapshots->best_loss), "last_change",
                       json_figure(snapshots->last_change)));
}

static void add_setting(json_t *summary, const struct run *run)
{
    const struct plan *plan = run->plan;
    const struct cluster *cluster = &plan->job.cluster;
    const struct payload *parameters = run->observer->snapshots.parameters;
    json_put(summary, "mode", json_string(MODE_NAMES[plan->job.mode]));
    if (plan->job.mode == MODE_SYNC)
        json_put(summary, "barrier", json_text(plan->job.barrier.type->name));
    json_put(summary, "cluster",
             json_pack("{so so so}", "servers", json_count(cluster->servers), "trainers",
                       json_count(cluster->trainers), "heters", json_count(cluster->heters)));
    json_put(summary, "model",
             json_pack("{so so so}", "kind",
                       json_text(plan->model.type ? plan->model.type->name : "none"), "parameters",
                       json_count(plan->model.type ? plan->model.parameter_count : 0),
                       "sparse_rows", json_count(parameters ? parameters->shape.ids : 0)));
    if (plan->corpus) json_put(summary, "data", json_deep_copy(plan->corpus->description));
    json_t *traces = json_array();
    for (size_t i = 0; i < plan->traces.count; i++)
        json_array_append_new(traces, json_deep_copy(plan->traces.items[i]->description));
    json_put(summary, "traces", traces);
}

static void add_timing(json_t *summary, const struct observer *observer)
{
    static const char *const uses[TIME_USES] = {"useful", "saving", "detecting", "restarting",
                                                "redone"};
    const struct statistics *statistics = &observer->statistics;
    const struct histogram *steps = &statistics->step_time;
    const struct histogram *staleness = &statistics->staleness;
    json_put(summary, "step_time",
             json_pack("{sf so so so}", "mean", histogram_mean(steps) / (double)SECOND, "p50",
                       json_time(histogram_quantile(steps, 0.5)), "p99",
                       json_time(histogram_quantile(steps, 0.99)), "max",
                       json_time(steps->largest)));
    const bool any_fresh = staleness->count > 0 && staleness->bins.items[0].largest == 0;
    json_put(summary, "staleness",
             json_pack("{sf so sf sf}", "mean", histogram_mean(staleness), "max",
                       json_integer(staleness->largest), "variance", histogram_variance(staleness),
                       "fresh_share",
                       any_fresh ? (double)staleness->bins.items[0].count / (double)staleness->count
                                 : 0.0));
    json_t *split = json_object();
    for (size_t use = 0; use < TIME_USES; use++)
        json_put(split, uses[use], json_time(observer->time_split.spent_ns[use]));
    json_put(summary, "time_split", split);
    json_put(summary, "restarts", json_count(statistics->restarts));
    json_put(summary, "evictions", json_count(statistics->evictions));
    json_put(summary, "checkpoints", json_count(statistics->checkpoints));
    json_put(summary, "rollbacks", json_count(statistics->rollbacks));
    json_put(summary, "updates_rolled_back", json_count(statistics->updates_rolled_back));
}

static json_t *describe_gradients(const struct gradient_counts *counts)
{
    return json_pack("{so so so so so so so}", "computed", json_count(counts->computed), "applied",
                     json_count(counts->applied), "discarded", json_count(counts->discarded),
                     "lost", json_count(counts->lost), "rolled_back",
                     json_count(counts->rolled_back), "pending", json_count(counts->pending),
                     "cancelled", json_count(counts->cancelled));
}

static json_t *describe_faults(const struct observer *observer)
{
    const struct scenario *scenario = observer->plan->scenario;
    json_t *list = json_array();
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        json_array_append_new(list,
                              json_pack("{so ss so so}", "name", json_text(fault->name), "kind",
                                        FAULT_NAMES[fault->kind], "line", json_count(fault->line),
                                        "fired", json_count(observer->statistics.fired[i])));
    }
    return list;
}

static json_t *describe_violations(const struct violations *violations)
{
    json_t *list = json_array();
    for (uint64_t i = 0; i < MIN(violations->count, VIOLATIONS_KEPT); i++) {
        const struct violation *violation = &violations->kept[i];
        json_array_append_new(list, json_pack("{ss so so}", "invariant", violation->invariant,
                                              "time", json_time(violation->time_ns), "message",
                                              json_text(violation->message)));
    }
    return list;
}

json_t *summary_create(const struct run *run)
{
    const struct scenario *scenario = run->plan->scenario;
    const struct observer *observer = run->observer;
    struct gradient_counts gradients = {0};
    for (uint32_t t = 0; t < run->plan->job.cluster.trainers; t++)
        gradient_ledger_count(&observer->gradients, t, &gradients);

    json_t *summary = json_object();
    json_put(summary, "scenario", json_text(scenario->document->path));
    json_put(summary, "seed", json_count(scenario->seed));
    json_put(summary, "clock", json_string(CLOCK_NAMES[scenario->clock]));
    json_put(summary, "passed", json_false());
    json_put(summary, "outcome", json_string(outcome_name(observer->verdict.outcome)));
    json_put(summary, "time", json_time(observer->verdict.time_ns));
    json_put(summary, "digest", json_digest(observer->digest));
    json_put(summary, "parameters_digest", json_digest(observer->parameters_digest));
    json_put(summary, "updates", json_count(observer->statistics.updates));
    json_put(summary, "trainer_steps",
             json_count(gradients.applied + gradients.discarded + gradients.rolled_back));
    json_put(summary, "messages", json_count(run->messages));
    add_learning(summary, run);
    add_timing(summary, observer);
    json_put(summary, "gradients", describe_gradients(&gradients));
    summary_add_incidents(summary, observer);
    json_put(summary, "faults", describe_faults(observer));
    summary_put_list(summary, "violations", describe_violations(&observer->violations),
                     observer->violations.count);
    json_put(summary, "warnings", summary_warnings(observer));
    add_setting(summary, run);
    summary_add_nodes(summary, observer);
    json_put(summary, "bottleneck", summary_bottleneck(run));
    json_put(summary, "expectations", json_array());
    json_put(summary, "host",
             json_pack("{so sf so ss}", "ranks", json_count(run->ranks), "seconds",
                       run->host_seconds, "mpi_messages", json_count(run->mpi_messages), "kernels",
                       kernel_name()));
    return summary;
}
