/* Things that went well by every check, and that a user would still want to know. */
#include "sim/result/summary.h"

enum { RANGES_SHOWN = 4 };

static void warn(json_t *list, char *words)
{
    json_array_append_new(list, json_owned_text(words));
}

static void warn_of_dropouts(json_t *list, const struct observer *observer,
                             const struct node_set *dropouts)
{
    const struct scenario *scenario = observer->plan->scenario;
    const uint32_t first = node_set_next(dropouts, 0);
    const struct activity *activity = &observer->activities.nodes[first];
    char *names = node_set_print(dropouts, &scenario->job.cluster, RANGES_SHOWN);
    struct text words = {0};
    text_add(&words, "the job completed without %s; %s stopped in step %u of %u", names,
             dropouts->count == 1 ? "it" : node_label(&scenario->job.cluster, first).text,
             activity->step, observer->plan->job.steps[first - scenario->job.cluster.servers]);
    if (activity->fault > 0)
        text_add(&words, ", by [fault %s]", scenario->faults.items[activity->fault - 1].name);
    warn(list, text_take(&words));
    free(names);
}

static void warn_of_trainers(json_t *list, const struct observer *observer)
{
    const struct cluster *cluster = &observer->plan->job.cluster;
    struct node_set unused = {0};
    struct node_set dropouts = {0};
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const uint32_t node = cluster->servers + t;
        if (observer->gradients.accounts[t].applied == 0)
            node_set_append(&unused, node);
        else if (!observer->activities.nodes[node].has_finished)
            node_set_append(&dropouts, node);
    }
    if (unused.count > 0) {
        char *names = node_set_print(&unused, cluster, RANGES_SHOWN);
        warn(list,
             text_format(
                 "no gradient of %s was ever applied, so %s shard of the data was never learned",
                 names, unused.count == 1 ? "its" : "their"));
        free(names);
    }
    if (dropouts.count > 0) warn_of_dropouts(list, observer, &dropouts);
    node_set_free(&unused);
    node_set_free(&dropouts);
}

static void warn_of_idle_slowness(json_t *list, const struct observer *observer)
{
    const struct scenario *scenario = observer->plan->scenario;
    for (size_t i = 0; i < scenario->faults.count && !observer->activities.any_was_slowed; i++)
        if (scenario->faults.items[i].kind == FAULT_SLOW && observer->statistics.fired[i] > 0)
            warn(list, text_format("[fault %s] slowed nothing: it acts on work that begins while "
                                   "it lasts, and there was none",
                                   scenario->faults.items[i].name));
}

static void advise_on_divergence(json_t *list, const struct observer *observer)
{
    const struct scenario *scenario = observer->plan->scenario;
    const int64_t staleness = observer->statistics.staleness.largest;
    warn(list, text_copy(scenario->data.file && !scenario->data.standardize
                             ? "the features are not standardized: try `standardize = yes` in "
                               "[data], or a lower learning_rate"
                             : "try a lower learning_rate"));
    if (staleness > 0)
        warn(list, text_format("gradients were up to %lld update%s stale, which lowers the rate "
                               "that is stable; sync mode would tell whether that is the cause",
                               (long long)staleness, plural((uint64_t)staleness)));
}

json_t *summary_warnings(const struct observer *observer)
{
    json_t *list = json_array();
    if (observer->verdict.outcome == OUTCOME_COMPLETED) {
        warn_of_trainers(list, observer);
        warn_of_idle_slowness(list, observer);
    }
    if (observer->statistics.rollbacks_to_start > 0)
        warn(list, text_copy("a server restarted with no checkpoint that all shards held, so "
                             "training started over"));
    if (observer->verdict.outcome == OUTCOME_DIVERGED) advise_on_divergence(list, observer);
    return list;
}
