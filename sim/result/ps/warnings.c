/* Things that went well by every check, and that a user would still want to know. */
#include "sim/result/ps/ps_result.h"

enum { RANGES_SHOWN = 4 };

static void warn_of_dropouts(struct result *result, const struct ps_run *run,
                             const struct node_set *dropouts)
{
    const struct scenario *scenario = run->scenario;
    const uint32_t first = node_set_next(dropouts, 0);
    const struct activity *activity = &run->checks->observer->activities.nodes[first];
    char *names = node_set_print(dropouts, &scenario->job.cluster, RANGES_SHOWN);
    struct text words = {0};
    text_add(&words, "the job completed without %s; %s stopped in step %u", names,
             dropouts->count == 1 ? "it" : node_label(&scenario->job.cluster, first).text,
             activity->step);
    if (scenario->job.total_steps == 0)
        text_add(&words, " of %u", run->checks->job->steps[first - scenario->job.cluster.servers]);
    if (activity->fault > 0)
        text_add(&words, ", by [fault %s]", scenario->faults.items[activity->fault - 1].name);
    result_warn(result, text_take(&words));
    free(names);
}

/* A job with `total_steps` ends while its trainers are at work, or on their way back. */
static bool has_dropped_out(const struct job *job, const struct activity *activity)
{
    return !activity->has_finished && (activity_is_gone(activity) || job->total_steps == 0);
}

static void warn_of_trainers(struct result *result, const struct ps_run *run)
{
    const struct cluster *cluster = &run->checks->job->cluster;
    struct node_set unused = {0};
    struct node_set dropouts = {0};
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const uint32_t node = cluster->servers + t;
        if (run->checks->gradients.accounts[t].applied == 0)
            node_set_append(&unused, node);
        else if (has_dropped_out(run->checks->job, &run->checks->observer->activities.nodes[node]))
            node_set_append(&dropouts, node);
    }
    if (unused.count > 0) {
        char *names = node_set_print(&unused, cluster, RANGES_SHOWN);
        result_warn(
            result,
            text_format(
                "no gradient of %s was ever applied, so %s shard of the data was never learned",
                names, unused.count == 1 ? "its" : "their"));
        free(names);
    }
    if (dropouts.count > 0) warn_of_dropouts(result, run, &dropouts);
    node_set_free(&unused);
    node_set_free(&dropouts);
}

static void warn_of_idle_slowness(struct result *result, const struct ps_run *run)
{
    const struct scenario *scenario = run->scenario;
    for (size_t i = 0;
         i < scenario->faults.count && !run->checks->observer->activities.any_was_slowed; i++)
        if (scenario->faults.items[i].kind == FAULT_SLOW &&
            run->checks->observer->statistics.fired[i] > 0)
            result_warn(result,
                        text_format("[fault %s] slowed nothing: it acts on work that begins while "
                                    "it lasts, and there was none",
                                    scenario->faults.items[i].name));
}

static void warn_of_idle_histories(struct result *result, const struct ps_run *run)
{
    for (size_t i = 0; i < run->scenario->faults.count; i++) {
        const struct fault *fault = &run->scenario->faults.items[i];
        if (fault->history && !fault->has_probability &&
            run->checks->observer->statistics.fired[i] == 0)
            result_warn(result, text_format("[fault %s] never fired: no outage of its history "
                                            "falls within the run; check its `unit`",
                                            fault->name));
    }
}

static void warn_of_shrinking_ring(struct result *result, const struct ps_run *run)
{
    const struct job *job = run->checks->job;
    if (!job_has_ring(job) || job->is_elastic ||
        scenario_sets(run->scenario, "barrier", "finished"))
        return;
    struct node_set early = {0};
    for (uint32_t t = 0; t < job->cluster.trainers; t++)
        if (run->checks->gradients.accounts[t].applied < result->updates)
            node_set_append(&early, t);
    char *names = node_set_print(&early, &job->cluster, RANGES_SHOWN);
    if (early.count > 0)
        result_warn(result,
                    text_format("the ring went on after %s had ended, where a real all-reduce "
                                "would hang; `[barrier] finished = missing` shows that",
                                names));
    free(names);
    node_set_free(&early);
}

static void advise_on_divergence(struct result *result, const struct ps_run *run)
{
    const struct scenario *scenario = run->scenario;
    const int64_t staleness = run->checks->observer->statistics.staleness.largest;
    result_warn(result,
                text_copy(scenario->data.file && !scenario->data.standardize
                              ? "the features are not standardized: try `standardize = yes` in "
                                "[data], or a lower learning_rate"
                              : "try a lower learning_rate"));
    if (staleness > 0)
        result_warn(result,
                    text_format("gradients were up to %lld update%s stale, which lowers the rate "
                                "that is stable; sync mode would tell whether that is the cause",
                                (long long)staleness, plural((uint64_t)staleness)));
}

static void warn_of_discards(struct result *result, const struct ps_run *run)
{
    const struct ps_checks *checks = run->checks;
    const double share =
        checks->costs.accounts[ACCOUNT_DISCARDED].lost_ns / MAX(1, checks->costs.total_ns);
    if (share >= 0.1 && checks->observer->incidents.barrier_timeouts.count > 0)
        result_warn(result,
                    text_format("%s of the trainers' time went into gradients that came too late; "
                                "`psim timeout` finds a timeout that healthy trainers meet",
                                label_share(share).text));
}

void result_add_warnings(struct result *result, const struct ps_run *run)
{
    if (run->checks->observer->verdict.outcome == OUTCOME_COMPLETED) {
        warn_of_trainers(result, run);
        warn_of_idle_slowness(result, run);
        warn_of_shrinking_ring(result, run);
        warn_of_discards(result, run);
    }
    warn_of_idle_histories(result, run);
    if (run->checks->observer->statistics.rollbacks_to_start > 0)
        result_warn(result,
                    text_copy("a server restarted with no checkpoint that all shards held, so "
                              "training started over"));
    if (run->checks->observer->verdict.outcome == OUTCOME_DIVERGED)
        advise_on_divergence(result, run);
}
