/* Where each node's time went, and what held the job back. */
#include "sim/summary/summary.h"

struct node_figures summary_node_figures(const struct observer *observer, uint32_t node)
{
    const struct cluster *cluster = &observer->plan->job.cluster;
    const struct activity *activity = &observer->activities.nodes[node];
    const int64_t *link_busy_ns = activities_rarities(&observer->activities, node)->link_busy_ns;
    struct node_figures figures = {.link_busy_ns = MAX(link_busy_ns[0], link_busy_ns[1]),
                                   .step = activity->step};
    for (size_t pursuit = 0; pursuit < PURSUIT_ABSENT; pursuit++)
        figures.spent_ns[pursuit] = MAX(0, activity->spent_ns[pursuit]);
    const enum role role = cluster_role(cluster, node);
    if (role == ROLE_TRAINER) {
        gradient_ledger_count(&observer->gradients, node - cluster->servers, &figures.gradients);
        if (observer->audits_barrier)
            figures.kept_waiting_ns =
                observer->barrier.trainers[node - cluster->servers].kept_waiting_ns;
    }
    /* These wait on no transfer of their own, so their links tell how long they were at it. */
    if (role != ROLE_TRAINER || cluster->servers == 0) {
        const int64_t carrying_ns = MIN(figures.link_busy_ns, figures.spent_ns[PURSUIT_WAITING]);
        figures.spent_ns[PURSUIT_TRANSFERRING] += carrying_ns;
        figures.spent_ns[PURSUIT_WAITING] -= carrying_ns;
    }
    return figures;
}

static json_t *describe_node(const struct observer *observer, uint32_t node)
{
    static const char *const pursuits[PURSUIT_ABSENT] = {"computing", "transferring", "waiting",
                                                         "down"};
    const struct cluster *cluster = &observer->plan->job.cluster;
    const struct node_figures figures = summary_node_figures(observer, node);
    json_t *item = json_object();
    json_put(item, "node", json_node(cluster, node));
    json_put(item, "step", json_count(figures.step));
    for (size_t p = 0; p < PURSUIT_ABSENT; p++)
        json_put(item, pursuits[p], json_time(figures.spent_ns[p]));
    json_put(item, "link_busy", json_time(figures.link_busy_ns));
    if (cluster_role(cluster, node) == ROLE_HETER)
        json_put(
            item, "stopped",
            json_boolean(observer->statistics.heters[cluster_index(cluster, node)].has_stopped));
    if (cluster_role(cluster, node) != ROLE_TRAINER) return item;
    json_put(item, "kept_waiting", json_time(figures.kept_waiting_ns));
    json_put(item, "computed", json_count(figures.gradients.computed));
    json_put(item, "applied", json_count(figures.gradients.applied));
    json_put(item, "discarded", json_count(figures.gradients.discarded));
    json_put(item, "lost", json_count(figures.gradients.lost));
    return item;
}

static void add_heter_profile(json_t *summary, const struct observer *observer)
{
    const struct cluster *cluster = &observer->plan->job.cluster;
    if (observer->plan->job.heter.profile.first == 0) return;
    json_t *list = json_array();
    uint32_t count = 0;
    for (uint32_t h = 0; h < cluster->heters; h++) {
        const struct heter_profile *heter = &observer->statistics.heters[h];
        if (!heter->was_profiled || count++ >= SUMMARY_NODES_MAX) continue;
        json_array_append_new(
            list, json_pack("{so so so so so}", "node",
                            json_node(cluster, cluster_node(cluster, ROLE_HETER, h)),
                            "micro_batches", json_integer(heter->figures[PROFILE_MICRO_BATCHES]),
                            "computing", json_time(heter->figures[PROFILE_COMPUTING]), "queued",
                            json_time(heter->figures[PROFILE_QUEUED]), "span",
                            json_time(heter->figures[PROFILE_SPAN])));
    }
    summary_put_list(summary, "heter_profile", list, count);
}

struct candidate {
    const char *kind;
    uint32_t node;
    int64_t ns;
};

static void propose(struct candidate *best, struct candidate candidate)
{
    if (candidate.ns > best->ns) *best = candidate;
}

/* The resource that was busy, or the wait that lasted, for the largest share of the run. */
static json_t *describe_bottleneck(const struct observer *observer)
{
    static const char *const work[ROLE_COUNT] = {"server", "compute", "heter"};
    const struct cluster *cluster = &observer->plan->job.cluster;
    const int64_t *split_ns = observer->time_split.spent_ns;
    struct candidate busiest = {"none", NO_NODE, 0};
    struct candidate straggler = busiest;
    double mean_ns[PURSUIT_ABSENT] = {0};
    int64_t kept_waiting_ns = 0;
    for (uint32_t node = 0; node < cluster_size(cluster); node++) {
        const struct node_figures figures = summary_node_figures(observer, node);
        const enum role role = cluster_role(cluster, node);
        const int64_t *link_ns = activities_rarities(&observer->activities, node)->link_busy_ns;
        /* In sync mode a server's two directions take turns. */
        propose(&busiest, (struct candidate){"bandwidth", node,
                                             observer->audits_barrier ? link_ns[0] + link_ns[1]
                                                                      : figures.link_busy_ns});
        if (role != ROLE_TRAINER)
            propose(&busiest,
                    (struct candidate){work[role], node, figures.spent_ns[PURSUIT_COMPUTING]});
        propose(&straggler, (struct candidate){"straggler", node, figures.kept_waiting_ns});
        kept_waiting_ns += figures.kept_waiting_ns;
        for (size_t p = 0; role == ROLE_TRAINER && p < PURSUIT_ABSENT; p++)
            mean_ns[p] += (double)figures.spent_ns[p] / cluster->trainers;
    }
    const int64_t failures_ns =
        split_ns[TIME_DETECTING] + split_ns[TIME_RESTARTING] + split_ns[TIME_REDONE];
    const int64_t idle_ns = (int64_t)(mean_ns[PURSUIT_WAITING] + mean_ns[PURSUIT_TRANSFERRING]);
    const int64_t latency_ns =
        idle_ns - kept_waiting_ns - failures_ns - split_ns[TIME_SAVING] - busiest.ns;
    struct candidate best = {"compute", NO_NODE, (int64_t)mean_ns[PURSUIT_COMPUTING]};
    propose(&best, (struct candidate){"failures", NO_NODE, failures_ns});
    propose(&best, (struct candidate){"checkpoints", NO_NODE, split_ns[TIME_SAVING]});
    propose(&best, (struct candidate){"straggler",
                                      2 * straggler.ns > kept_waiting_ns ? straggler.node : NO_NODE,
                                      kept_waiting_ns});
    propose(&best, busiest);
    propose(&best, (struct candidate){observer->plan->job.mode == MODE_SSP ? "waiting" : "latency",
                                      NO_NODE, latency_ns});
    return json_pack("{ss so sf}", "kind", best.kind, "node", json_node(cluster, best.node),
                     "share",
                     MIN(1.0, (double)best.ns / (double)MAX(1, observer->verdict.time_ns)));
}

void summary_add_nodes(json_t *summary, const struct observer *observer)
{
    const uint32_t nodes = cluster_size(&observer->plan->job.cluster);
    json_t *list = json_array();
    for (uint32_t node = 0; node < MIN(nodes, SUMMARY_NODES_MAX); node++)
        json_array_append_new(list, describe_node(observer, node));
    summary_put_list(summary, "nodes", list, nodes);
    add_heter_profile(summary, observer);
    json_put(summary, "bottleneck", describe_bottleneck(observer));
}
