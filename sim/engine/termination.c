#include "sim/engine/termination.h"

#include "src/base/duration.h"

/* A job that keeps restarting, and never gets further than it has been, has hung too. The limit is
 * a thousand restarts and ten more per node, or a hundred times as many lesser faults. */
enum { CHURN_LIMIT = 100000, CHURN_LIMIT_PER_NODE = 1000 };

enum state {
    RUNNING,
    FINISHED,
    RECALLED, /* Finished before a rollback, so due to run again. For a server: due to load. */
    GONE,
};

struct standing {
    uint8_t state;
    bool is_out_of_reach; /* A rollback cannot call it back. */
    bool is_dead;
};

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"running", "completed", "aborted",
                                        "hung",    "diverged",  "stopped"};
    return names[outcome];
}

void liveness_add(struct liveness *total, const struct liveness *more)
{
    total->active_ns = MAX(total->active_ns, more->active_ns);
    total->progress_ns = MAX(total->progress_ns, more->progress_ns);
    total->advance_ns = MAX(total->advance_ns, more->advance_ns);
    total->pending += more->pending;
    total->churn += more->churn;
}

void termination_rule(struct termination *termination, enum outcome outcome, int64_t time_ns)
{
    if (termination->verdict.outcome == OUTCOME_OPEN)
        termination->verdict = (struct verdict){outcome, time_ns, false};
}

static void count(struct termination *termination, uint32_t node, uint32_t change)
{
    const enum state state = termination->standings[node].state;
    if (cluster_role(&termination->plan->job.cluster, node) == ROLE_SERVER) {
        termination->servers_returning += state == RECALLED ? change : 0;
        termination->servers_lost += state == GONE ? change : 0;
    } else {
        termination->running += state == RUNNING || state == RECALLED ? change : 0;
        termination->finished += state == FINISHED ? change : 0;
    }
}

static void set_state(struct termination *termination, uint32_t node, enum state state)
{
    struct standing *standing = &termination->standings[node];
    if (state == RECALLED && (standing->is_out_of_reach || standing->is_dead)) state = GONE;
    count(termination, node, -1U);
    standing->state = (uint8_t)state;
    count(termination, node, 1);
}

static void judge_if_over(struct termination *termination, int64_t now_ns)
{
    const struct job *job = &termination->plan->job;
    if (termination->running > 0) return;
    const bool may_recall = termination->finished > 0 && termination->servers_lost == 0;
    if (may_recall && (termination->servers_returning > 0 || termination->is_recovering)) return;
    const bool is_complete = termination->finished == job->cluster.trainers || job_is_tolerant(job);
    termination_rule(termination, may_recall && is_complete ? OUTCOME_COMPLETED : OUTCOME_ABORTED,
                     now_ns);
}

struct termination termination_make(const struct plan *plan)
{
    const struct cluster *cluster = &plan->job.cluster;
    const uint32_t judged = cluster->servers + cluster->trainers;
    struct termination termination = {.plan = plan,
                                      .standings = NEW_ARRAY(struct standing, judged),
                                      .running = cluster->trainers};
    for (uint32_t node = 0; node < judged && plan->scenario->overrides.count > 0; node++)
        if (plan_node_setup(plan, node).start_ns == NEVER) set_state(&termination, node, GONE);
    judge_if_over(&termination, 0);
    return termination;
}

void termination_free(struct termination *termination)
{
    free(termination->standings);
}

static void recall_finished(struct termination *termination)
{
    const struct cluster *cluster = &termination->plan->job.cluster;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++) {
        termination->standings[node].is_out_of_reach = false;
        if (termination->standings[node].state == FINISHED) set_state(termination, node, RECALLED);
    }
}

static void went_down(struct termination *termination, const struct observation *observation)
{
    struct standing *standing = &termination->standings[observation->node];
    const bool is_server = observation->node < termination->plan->job.cluster.servers;
    standing->is_dead = observation->value == NEVER;
    if (standing->state == FINISHED) return;
    if (standing->is_dead)
        set_state(termination, observation->node, GONE);
    else if (observation->kind == OBS_CRASHED) /* Before its first start, it loses nothing. */
        set_state(termination, observation->node,
                  is_server && observation->count > 0 ? RECALLED : RUNNING);
}

void termination_observe(struct termination *termination, const struct observation *observation)
{
    const uint32_t node = observation->node;
    if (observation->kind >= OBS_LIFECYCLE_END ||
        cluster_role(&termination->plan->job.cluster, node) == ROLE_HETER)
        return;
    switch (observation->kind) {
    case OBS_CRASHED:
    case OBS_PAUSED: went_down(termination, observation); break;
    case OBS_FINISHED:
        set_state(termination, node,
                  observation->count < termination->generation ? RECALLED : FINISHED);
        break;
    case OBS_REJOINING:
    case OBS_LOADED: set_state(termination, node, RUNNING); break;
    case OBS_GAVE_UP:
        if (observation->count)
            termination_rule(termination, OUTCOME_ABORTED, observation->time_ns);
        set_state(termination, node, GONE);
        break;
    case OBS_ABORTED: termination_rule(termination, OUTCOME_ABORTED, observation->time_ns); break;
    case OBS_DIVERGED: termination_rule(termination, OUTCOME_DIVERGED, observation->time_ns); break;
    case OBS_RECOVERING: termination->is_recovering = true; break;
    case OBS_RECOVERED:
        termination->is_recovering = false;
        termination->generation = observation->count;
        recall_finished(termination);
        break;
    default: /* OBS_UNREACHABLE */
        termination->standings[observation->peer].is_out_of_reach = true;
        if (termination->standings[observation->peer].state == RECALLED)
            set_state(termination, observation->peer, GONE);
    }
    judge_if_over(termination, observation->time_ns);
}

void termination_look_ahead(struct termination *termination, const struct liveness *liveness,
                            int64_t next_ns)
{
    const struct scenario *scenario = termination->plan->scenario;
    const int64_t limit_ns = MIN(scenario->time_limit_ns, TIME_MAX);
    const int64_t stalls_ns = time_add(liveness->progress_ns, scenario->stall_limit_ns);
    if (liveness->advance_ns != termination->advance_ns) {
        termination->advance_ns = liveness->advance_ns;
        termination->churn_at_advance = liveness->churn;
    }
    const uint64_t churn_limit = CHURN_LIMIT + (uint64_t)CHURN_LIMIT_PER_NODE *
                                                   cluster_size(&termination->plan->job.cluster);
    const bool goes_in_circles =
        liveness->churn - termination->churn_at_advance > churn_limit &&
        liveness->active_ns - liveness->advance_ns > scenario->stall_limit_ns;
    const bool is_silent = next_ns == NEVER && liveness->pending == 0;
    if (termination->verdict.outcome != OUTCOME_OPEN) return;
    if (is_silent || goes_in_circles)
        termination->verdict = (struct verdict){
            OUTCOME_HUNG, MAX(liveness->active_ns, liveness->progress_ns), is_silent};
    else if (liveness->pending == 0 && next_ns > stalls_ns && stalls_ns <= limit_ns)
        termination_rule(termination, OUTCOME_HUNG, MAX(stalls_ns, liveness->active_ns));
    else if (next_ns > limit_ns)
        termination_rule(termination, OUTCOME_STOPPED, limit_ns);
}
