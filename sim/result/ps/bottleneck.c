/* The resource that was busy, or the wait that lasted, for the largest share of a run. */
#include "sim/result/ps/ps_result.h"

struct candidate {
    enum bottleneck_kind kind;
    uint32_t node;
    int64_t ns;
};

struct survey {
    struct candidate busiest; /* Of the servers, the heters and the links. */
    struct candidate outage;  /* Of the servers and the heters. */
    struct candidate straggler;
    int64_t kept_waiting_ns;
    double mean_ns[CATEGORY_ABSENT]; /* Of the trainers. */
};

static void propose(struct candidate *best, struct candidate candidate)
{
    if (candidate.ns > best->ns) *best = candidate;
}

static void add_node(struct survey *survey, const struct observer *observer, uint32_t node)
{
    static const enum bottleneck_kind work[ROLE_COUNT] = {BOTTLENECK_SERVER, BOTTLENECK_COMPUTE,
                                                          BOTTLENECK_HETER};
    const struct cluster *cluster = &observer->description->cluster;
    const struct node_figures figures = observer_node_figures(observer, node);
    const enum role role = cluster_role(cluster, node);
    const int64_t *link_ns = activities_history(&observer->activities, node)->link_busy_ns;
    /* In sync mode a server's two directions take turns. */
    propose(&survey->busiest,
            (struct candidate){BOTTLENECK_BANDWIDTH, node,
                               observer->description->has_barrier ? link_ns[0] + link_ns[1]
                                                                  : figures.link_busy_ns});
    if (role == ROLE_TRAINER) {
        propose(&survey->straggler,
                (struct candidate){BOTTLENECK_STRAGGLER, node, figures.kept_waiting_ns});
        survey->kept_waiting_ns += figures.kept_waiting_ns;
        for (size_t p = 0; p < CATEGORY_ABSENT; p++)
            survey->mean_ns[p] += (double)figures.spent_ns[p] / cluster->trainers;
        return;
    }
    const int64_t late_ns =
        MIN(description_start_ns(observer->description, node), observer->verdict.time_ns);
    propose(&survey->busiest,
            (struct candidate){work[role], node, figures.spent_ns[CATEGORY_COMPUTING]});
    propose(&survey->outage, (struct candidate){BOTTLENECK_FAILURES, node,
                                                late_ns + figures.spent_ns[CATEGORY_DOWN]});
}

/* The most that latency can have cost a trainer: as if it had awaited its messages one by one. */
static double most_latency_ns(const struct scenario *scenario, int64_t messages)
{
    enum { DRAWS = 256 };

    struct random random = {.seed = scenario->seed};
    double sum_ns = 0;
    const int draws = scenario->latency.kind == DISTRIBUTION_CONSTANT ? 1 : DRAWS;
    for (int i = 0; i < draws; i++)
        sum_ns += (double)MAX(1, distribution_draw(&scenario->latency, &random, 0));
    return sum_ns / draws * (double)messages / scenario->job.cluster.trainers;
}

void result_add_bottleneck(struct result *result, const struct ps_run *run)
{
    const struct observer *observer = run->checks->observer;
    const int64_t *split_ns = run->checks->time_split.spent_ns;
    struct survey survey = {.straggler.node = NO_NODE};
    for (uint32_t node = 0; node < cluster_size(&observer->description->cluster); node++)
        add_node(&survey, observer, node);
    const int64_t failures_ns =
        split_ns[TIME_DETECTING] + split_ns[TIME_RESTARTING] + split_ns[TIME_REDONE];
    const int64_t other_waits_ns =
        (int64_t)(survey.mean_ns[CATEGORY_WAITING] + survey.mean_ns[CATEGORY_TRANSFERRING]) -
        survey.kept_waiting_ns - MAX(failures_ns, survey.outage.ns) - split_ns[TIME_SAVING] -
        survey.busiest.ns;
    /* On the wall clock the real network counts too. */
    const int64_t latency_ns = run->scenario->clock == CLOCK_WALL
                                   ? other_waits_ns
                                   : (int64_t)MIN((double)other_waits_ns,
                                                  most_latency_ns(run->scenario, result->messages));
    const bool has_one_straggler = 2 * survey.straggler.ns > survey.kept_waiting_ns;

    struct candidate best = {BOTTLENECK_COMPUTE, NO_NODE,
                             (int64_t)survey.mean_ns[CATEGORY_COMPUTING]};
    propose(&best, (struct candidate){BOTTLENECK_FAILURES, NO_NODE, failures_ns});
    propose(&best, survey.outage);
    propose(&best, (struct candidate){BOTTLENECK_CHECKPOINTS, NO_NODE, split_ns[TIME_SAVING]});
    propose(&best, (struct candidate){BOTTLENECK_STRAGGLER,
                                      has_one_straggler ? survey.straggler.node : NO_NODE,
                                      survey.kept_waiting_ns});
    propose(&best, survey.busiest);
    propose(&best, (struct candidate){BOTTLENECK_LATENCY, NO_NODE, latency_ns});
    propose(&best, (struct candidate){observer->activities.message_faults.list.count > 0
                                          ? BOTTLENECK_MESSAGES
                                          : BOTTLENECK_WAITING,
                                      NO_NODE, other_waits_ns - latency_ns});
    result->bottleneck =
        RESULT_PART(struct bottleneck, (int)best.kind, best.node,
                    MIN(1.0, (double)best.ns / (double)MAX(1, observer->verdict.time_ns)));
}
