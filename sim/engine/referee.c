#include "sim/engine/referee.h"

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

void vital_signs_add(struct vital_signs *total, const struct vital_signs *more)
{
    total->active_ns = MAX(total->active_ns, more->active_ns);
    total->progress_ns = MAX(total->progress_ns, more->progress_ns);
    total->advance_ns = MAX(total->advance_ns, more->advance_ns);
    total->pending += more->pending;
    total->churn += more->churn;
}

void referee_rule(struct referee *referee, enum outcome outcome, int64_t time_ns)
{
    if (referee->verdict.outcome == OUTCOME_OPEN)
        referee->verdict = (struct verdict){outcome, time_ns, false};
}

static void count(struct referee *referee, uint32_t node, uint32_t change)
{
    const enum state state = referee->standings[node].state;
    if (cluster_role(&referee->plan->job.cluster, node) == ROLE_SERVER) {
        referee->servers_returning += state == RECALLED ? change : 0;
        referee->servers_lost += state == GONE ? change : 0;
    } else {
        referee->running += state == RUNNING || state == RECALLED ? change : 0;
        referee->finished += state == FINISHED ? change : 0;
    }
}

static void set_state(struct referee *referee, uint32_t node, enum state state)
{
    struct standing *standing = &referee->standings[node];
    if (state == RECALLED && (standing->is_out_of_reach || standing->is_dead)) state = GONE;
    count(referee, node, -1U);
    standing->state = (uint8_t)state;
    count(referee, node, 1);
}

static void judge_if_over(struct referee *referee, int64_t now_ns)
{
    const struct job *job = &referee->plan->job;
    if (referee->running > 0) return;
    const bool may_recall = referee->finished > 0 && referee->servers_lost == 0;
    if (may_recall && (referee->servers_returning > 0 || referee->is_recovering)) return;
    const bool is_complete = referee->finished == job->cluster.trainers || job_is_tolerant(job);
    referee_rule(referee, may_recall && is_complete ? OUTCOME_COMPLETED : OUTCOME_ABORTED, now_ns);
}

struct referee referee_make(const struct plan *plan)
{
    const struct cluster *cluster = &plan->job.cluster;
    const uint32_t judged = cluster->servers + cluster->trainers;
    struct referee referee = {.plan = plan,
                              .standings = NEW_ARRAY(struct standing, judged),
                              .running = cluster->trainers};
    for (uint32_t node = 0; node < judged && plan->scenario->overrides.count > 0; node++)
        if (plan_node_setup(plan, node).start_ns == NEVER) set_state(&referee, node, GONE);
    judge_if_over(&referee, 0);
    return referee;
}

void referee_free(struct referee *referee)
{
    free(referee->standings);
}

static void recall_finished(struct referee *referee)
{
    const struct cluster *cluster = &referee->plan->job.cluster;
    for (uint32_t node = cluster->servers; node < cluster->servers + cluster->trainers; node++) {
        referee->standings[node].is_out_of_reach = false;
        if (referee->standings[node].state == FINISHED) set_state(referee, node, RECALLED);
    }
}

static void went_down(struct referee *referee, const struct observation *observation)
{
    struct standing *standing = &referee->standings[observation->node];
    const bool is_server = observation->node < referee->plan->job.cluster.servers;
    standing->is_dead = observation->value == NEVER;
    if (standing->state == FINISHED) return;
    if (standing->is_dead)
        set_state(referee, observation->node, GONE);
    else if (observation->kind == OBS_CRASHED) /* Before its first start, it loses nothing. */
        set_state(referee, observation->node,
                  is_server && observation->count > 0 ? RECALLED : RUNNING);
}

void referee_observe(struct referee *referee, const struct observation *observation)
{
    const uint32_t node = observation->node;
    if (observation->kind >= OBS_LIFECYCLE_END ||
        cluster_role(&referee->plan->job.cluster, node) == ROLE_HETER)
        return;
    switch (observation->kind) {
    case OBS_CRASHED:
    case OBS_PAUSED: went_down(referee, observation); break;
    case OBS_FINISHED:
        set_state(referee, node, observation->count < referee->generation ? RECALLED : FINISHED);
        break;
    case OBS_REJOINING:
    case OBS_LOADED: set_state(referee, node, RUNNING); break;
    case OBS_GAVE_UP:
        if (observation->count) referee_rule(referee, OUTCOME_ABORTED, observation->time_ns);
        set_state(referee, node, GONE);
        break;
    case OBS_ABORTED: referee_rule(referee, OUTCOME_ABORTED, observation->time_ns); break;
    case OBS_DIVERGED: referee_rule(referee, OUTCOME_DIVERGED, observation->time_ns); break;
    case OBS_RECOVERING: referee->is_recovering = true; break;
    case OBS_RECOVERED:
        referee->is_recovering = false;
        referee->generation = observation->count;
        recall_finished(referee);
        break;
    default: /* OBS_UNREACHABLE */
        referee->standings[observation->peer].is_out_of_reach = true;
        if (referee->standings[observation->peer].state == RECALLED)
            set_state(referee, observation->peer, GONE);
    }
    judge_if_over(referee, observation->time_ns);
}

void referee_look_ahead(struct referee *referee, const struct vital_signs *signs, int64_t next_ns)
{
    const struct scenario *scenario = referee->plan->scenario;
    const int64_t limit_ns = MIN(scenario->time_limit_ns, TIME_MAX);
    const int64_t stalls_ns = time_add(signs->progress_ns, scenario->stall_limit_ns);
    if (signs->advance_ns != referee->advance_ns) {
        referee->advance_ns = signs->advance_ns;
        referee->churn_at_advance = signs->churn;
    }
    const uint64_t churn_limit =
        CHURN_LIMIT + (uint64_t)CHURN_LIMIT_PER_NODE * cluster_size(&referee->plan->job.cluster);
    const bool goes_in_circles = signs->churn - referee->churn_at_advance > churn_limit &&
                                 signs->active_ns - signs->advance_ns > scenario->stall_limit_ns;
    const bool is_silent = next_ns == NEVER && signs->pending == 0;
    if (referee->verdict.outcome != OUTCOME_OPEN) return;
    if (is_silent || goes_in_circles)
        referee->verdict =
            (struct verdict){OUTCOME_HUNG, MAX(signs->active_ns, signs->progress_ns), is_silent};
    else if (signs->pending == 0 && next_ns > stalls_ns && stalls_ns <= limit_ns)
        referee_rule(referee, OUTCOME_HUNG, MAX(stalls_ns, signs->active_ns));
    else if (next_ns > limit_ns)
        referee_rule(referee, OUTCOME_STOPPED, limit_ns);
}
