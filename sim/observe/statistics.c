#include "sim/observe/statistics.h"

struct statistics statistics_make(const struct description *description)
{
    return (struct statistics){.description = description,
                               .fired = NEW_ARRAY(uint64_t, description->fault_count),
                               .heters =
                                   NEW_ARRAY(struct heter_profile, description->cluster.heters)};
}

void statistics_free(struct statistics *statistics)
{
    histogram_free(&statistics->step_time);
    histogram_free(&statistics->staleness);
    free(statistics->fired);
    free(statistics->heters);
}

static void observe_first_node(struct statistics *statistics, const struct observation *observation)
{
    if (observation->kind == OBS_UPDATED) {
        if (statistics->has_updated)
            histogram_add(&statistics->step_time,
                          MAX(0, observation->time_ns - statistics->updated_ns), 1);
        statistics->has_updated = true;
        statistics->updated_ns = observation->time_ns;
        statistics->updates = observation->step;
    } else if (observation->kind == OBS_LOADED) {
        statistics->rollbacks++;
        statistics->rollbacks_to_start += observation->step == 0;
        statistics->updates_rolled_back +=
            statistics->updates - MIN(statistics->updates, observation->version);
        statistics->updates = observation->version;
    } else {
        statistics->checkpoints++;
    }
}

static void observe_heter(struct statistics *statistics, const struct observation *observation)
{
    const struct cluster *cluster = &statistics->description->cluster;
    if (cluster_role(cluster, observation->node) != ROLE_HETER) return;
    struct heter_profile *heter = &statistics->heters[cluster_index(cluster, observation->node)];
    heter->has_stopped |= observation->kind == OBS_FINISHED;
    if (observation->kind != OBS_PROFILED) return;
    heter->was_profiled = true;
    heter->figures[observation->figure] += observation->amount;
}

void statistics_observe(struct statistics *statistics, const struct observation *observation)
{
    switch (observation->kind) {
    case OBS_APPLIED:
        histogram_add(&statistics->staleness, observation->staleness, observation->count);
        break;
    case OBS_STARTED: statistics->restarts += observation->incarnation > 0; break;
    case OBS_EVICTED: statistics->evictions++; break;
    case OBS_TOOK_OVER: statistics->failovers += !observation->is_blank; break;
    case OBS_PROFILED:
    case OBS_FINISHED: observe_heter(statistics, observation); break;
    case OBS_UPDATED:
    case OBS_LOADED:
    case OBS_SAVED:
        if (cluster_counts_updates_of(&statistics->description->cluster, observation->node))
            observe_first_node(statistics, observation);
        break;
    default: { /* A fault of messages has fired when it has hit one, not when it has begun. */
        const struct fault *fault = &statistics->description->faults[observation->fault - 1];
        statistics->fired[observation->fault - 1] +=
            observation->kind != OBS_FAULT_BEGAN || !fault_acts_on_messages(fault);
    }
    }
}
