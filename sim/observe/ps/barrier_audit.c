#include "sim/observe/ps/barrier_audit.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/barrier/barriers.h"

/* A barrier may poll, as paddle_monitor does once a second, or take time to wake its threads. */
static const int64_t GRACE_NS = 2 * SECOND;
static const int64_t WALL_SLACK_NS = 2 * SECOND;

/* Not 0, which is the step of a barrier that has opened with nobody there. */
static const uint32_t NO_STEP = UINT32_MAX;

static const uint64_t ABOUT_A_TRAINER =
    OBS_BIT(OBS_ARRIVED) | OBS_BIT(OBS_TURNED_BACK) | OBS_BIT(OBS_PARKED) | OBS_BIT(OBS_JOINED) |
    OBS_BIT(OBS_LEFT) | OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_EXCUSED);

static const char *phase_name(enum psim_phase phase)
{
    return phase == PSIM_SEND ? "send" : "fetch";
}

#define REPORT(audit, invariant, now_ns, format, ...)                                           \
    violations_add((audit)->violations, invariant, now_ns, "the %s barrier of step %u " format, \
                   phase_name((audit)->phase), (audit)->step, __VA_ARGS__)

static void start_over(struct barrier_audit *audit, uint32_t step, int64_t now_ns)
{
    const uint32_t trainers = audit->job->cluster.trainers;
    for (uint32_t t = 0; t < trainers; t++)
        audit->trainers[t] =
            (struct trainer_arrivals){.arrived = {NO_STEP, NO_STEP},
                                      .released = NO_STEP,
                                      .kept_waiting_ns = audit->trainers[t].kept_waiting_ns};
    audit->step = step;
    audit->phase = PSIM_SEND;
    audit->members = trainers;
    audit->released = audit->arrived[PSIM_SEND] = audit->arrived[PSIM_FETCH] = audit->timeouts = 0;
    audit->last_arriver = NO_NODE;
    audit->clock_started_ns = audit->complete_since_ns = audit->timed_out_ns = NEVER;
    audit->answers_due_ns = audit->server_awake_ns = now_ns;
}

struct barrier_audit barrier_audit_make(const struct job *job, bool is_real_time,
                                        struct violations *violations, struct listener *listeners)
{
    struct barrier_audit audit = {.job = job,
                                  .violations = violations,
                                  .listeners = listeners,
                                  .slack_ns = is_real_time ? WALL_SLACK_NS : 0,
                                  .trainers =
                                      NEW_ARRAY(struct trainer_arrivals, job->cluster.trainers)};
    start_over(&audit, 1, -1);
    return audit;
}

void barrier_audit_free(struct barrier_audit *audit)
{
    free(audit->trainers);
}

/* The step that an arrival in `phase` must name in order to count. */
static uint32_t step_for(const struct barrier_audit *audit, enum psim_phase phase)
{
    return audit->step + (phase == PSIM_SEND && audit->phase == PSIM_FETCH);
}

static bool is_expected(const struct barrier_audit *audit, const struct trainer_arrivals *trainer)
{
    return audit->phase == PSIM_SEND ? !trainer->is_away : trainer->released == audit->step;
}

static uint32_t needed(const struct barrier_audit *audit)
{
    return audit->phase == PSIM_FETCH ? audit->released
                                      : MIN(audit->members, audit->job->barrier.quorum);
}

void barrier_audit_roll_call(const struct barrier_audit *audit, struct node_set *arrived,
                             struct node_set *missing)
{
    const struct cluster *cluster = &audit->job->cluster;
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const struct trainer_arrivals *trainer = &audit->trainers[t];
        struct node_set *set = trainer->arrived[audit->phase] == audit->step ? arrived : missing;
        if (set && is_expected(audit, trainer)) node_set_append(set, cluster->servers + t);
    }
}

static void withdraw(struct barrier_audit *audit, struct trainer_arrivals *trainer,
                     enum psim_phase phase)
{
    const bool counts = trainer->arrived[phase] == step_for(audit, phase) &&
                        (phase == PSIM_SEND || audit->phase == PSIM_FETCH);
    ASSERT(audit->arrived[phase] >= counts);
    audit->arrived[phase] -= counts;
    trainer->arrived[phase] = NO_STEP;
}

static void set_membership(struct barrier_audit *audit, struct trainer_arrivals *trainer,
                           bool is_member)
{
    withdraw(audit, trainer, PSIM_SEND);
    withdraw(audit, trainer, PSIM_FETCH);
    audit->released -= audit->phase == PSIM_FETCH && trainer->released == audit->step;
    audit->members = audit->members - !trainer->is_away + is_member;
    trainer->released = NO_STEP;
    trainer->is_away = !is_member;
    ASSERT(audit->members <= audit->job->cluster.trainers);
}

static int64_t deadline(const struct barrier_audit *audit)
{
    return time_add(audit->clock_started_ns, audit->job->barrier.timeout_ns);
}

/* A server that was frozen or down is not to blame for what it did not do meanwhile. */
static bool was_awake_since(const struct barrier_audit *audit, int64_t time_ns)
{
    return audit->server_awake_ns < time_ns;
}

OUT_OF_LINE static void check_not_overdue(struct barrier_audit *audit, int64_t now_ns)
{
    const bool is_overdue =
        now_ns > time_add(deadline(audit), audit->slack_ns) && barrier_audit_has_waiters(audit);
    /* A barrier that has all it needs is failing to open, which is another invariant. */
    const bool is_excused =
        !was_awake_since(audit, audit->clock_started_ns) || audit->complete_since_ns != NEVER;
    const bool is_reported = audit->overdue_clock_ns == audit->clock_started_ns;
    if (!is_overdue || is_excused || is_reported) return;
    audit->overdue_clock_ns = audit->clock_started_ns;
    REPORT(audit, "missed_timeout", deadline(audit),
           "waited past its timeout of %s without timing out",
           label_duration(audit->job->barrier.timeout_ns).text);
}

static void check_not_stuck(struct barrier_audit *audit, int64_t now_ns, bool is_for_good)
{
    const int64_t since_ns = audit->complete_since_ns;
    if (since_ns == NEVER || !was_awake_since(audit, since_ns)) return;
    if (is_for_good || now_ns - since_ns > GRACE_NS + audit->slack_ns)
        REPORT(audit, "failed_to_open", since_ns,
               "did not open although all %u that it needs had arrived", needed(audit));
}

static void arrive(struct barrier_audit *audit, struct trainer_arrivals *trainer,
                   const struct observation *arrival)
{
    const enum psim_phase phase = arrival->point;
    if (arrival->step != step_for(audit, phase) || trainer->arrived[phase] == arrival->step) return;
    if (phase == PSIM_FETCH && (audit->phase != PSIM_FETCH || trainer->released != audit->step))
        return;
    /* A clock that ran out with nobody left waiting starts afresh. */
    if (!barrier_audit_has_waiters(audit) &&
        (audit->clock_started_ns == NEVER || arrival->time_ns >= deadline(audit)))
        audit->clock_started_ns = arrival->time_ns;
    trainer->arrived[phase] = arrival->step;
    audit->arrived[phase]++;
    ASSERT(audit->arrived[phase] <= audit->job->cluster.trainers);
    if (phase != audit->phase) return;
    audit->first_computed_ns = audit->last_arriver == NO_NODE
                                   ? trainer->computed_ns
                                   : MIN(audit->first_computed_ns, trainer->computed_ns);
    audit->last_arriver = arrival->peer;
    audit->last_arrival_ns = arrival->time_ns;
}

static void end_round(struct barrier_audit *audit, int64_t now_ns, bool timed_out)
{
    const struct barrier_round round = {
        .step = audit->step,
        .phase = audit->phase,
        .timed_out = timed_out,
        .arrived = audit->arrived[audit->phase],
        .expected = audit->phase == PSIM_SEND ? audit->members : audit->released,
        .last_arriver = audit->last_arriver,
        .first_arrival_ns = MIN(now_ns, audit->clock_started_ns),
        .ended_ns = now_ns,
    };
    TELL_LISTENERS(audit->listeners, round, &round);
    /* A round that a timeout or a frozen server has drawn out is not its last arriver's fault. */
    if (timed_out || audit->timed_out_ns == now_ns || round.last_arriver == NO_NODE ||
        !was_awake_since(audit, round.first_arrival_ns))
        return;
    struct trainer_arrivals *last =
        &audit->trainers[round.last_arriver - audit->job->cluster.servers];
    int64_t late_ns = audit->last_arrival_ns - round.first_arrival_ns;
    /* Nor is being last in a link's queue. */
    if (audit->has_queues)
        late_ns = audit->phase == PSIM_SEND
                      ? MIN(late_ns, last->computed_ns - audit->first_computed_ns)
                      : 0;
    last->kept_waiting_ns += MAX(0, late_ns);
}

void barrier_audit_note_work(struct barrier_audit *audit, const struct observation *observation)
{
    if (observation->kind == OBS_CARRIED)
        audit->has_queues = true;
    else
        audit->trainers[observation->node - audit->job->cluster.servers].computed_ns =
            observation->time_ns;
}

static void time_out(struct barrier_audit *audit, int64_t now_ns)
{
    const struct job *job = audit->job;
    if (was_awake_since(audit, MIN(now_ns, audit->clock_started_ns))) {
        if (audit->complete_since_ns != NEVER)
            check_not_stuck(audit, now_ns, true);
        else if (!barrier_audit_has_waiters(audit) || now_ns < deadline(audit) - audit->slack_ns)
            REPORT(audit, "early_timeout", now_ns, "timed out before anyone had waited %s",
                   label_duration(job->barrier.timeout_ns).text);
    }
    if (job->barrier.on_timeout == PSIM_RETRY && audit->timeouts > job->barrier.retries)
        REPORT(audit, "wrong_policy", now_ns, "was retried more than %u times",
               job->barrier.retries);
    end_round(audit, now_ns, true);
    audit->timeouts++;
    audit->timed_out_ns = audit->clock_started_ns = now_ns;
}

static void open_phase(struct barrier_audit *audit, const struct observation *opened)
{
    const int64_t now_ns = opened->time_ns;
    const uint32_t arrived = audit->arrived[audit->phase];
    const bool proceeds =
        audit->timed_out_ns == now_ns && audit->job->barrier.on_timeout == PSIM_PROCEED;
    if (opened->point != audit->phase) {
        REPORT(audit, "wrong_phase", now_ns, "was still closed when the %s barrier opened",
               phase_name(opened->point));
        if (opened->point == PSIM_FETCH) return;
        audit->phase = PSIM_SEND;
        audit->step++;
    } else if ((arrived < needed(audit) && !proceeds) ||
               (audit->phase == PSIM_SEND && arrived == 0)) {
        REPORT(audit, "early_open", now_ns, "opened when %u of the %u that it needs had arrived",
               arrived, needed(audit));
        audit->has_slipped = audit->job->barrier.type == &paddle_table_barrier;
    }
    check_not_stuck(audit, now_ns, false);
    end_round(audit, now_ns, false);

    audit->answers_due_ns = audit->phase == PSIM_SEND ? NEVER : now_ns;
    audit->arrived[PSIM_FETCH] = audit->released = 0;
    if (audit->phase == PSIM_SEND) {
        for (uint32_t t = 0; t < audit->job->cluster.trainers; t++) {
            struct trainer_arrivals *trainer = &audit->trainers[t];
            trainer->released = trainer->arrived[PSIM_SEND] == audit->step ? audit->step : NO_STEP;
            trainer->arrived[PSIM_FETCH] = NO_STEP;
        }
        audit->released = audit->arrived[PSIM_SEND];
        audit->arrived[PSIM_SEND] = 0;
        audit->step -= audit->released == 0; /* With nobody there, no step was taken. */
    } else {
        audit->step++;
    }
    audit->phase = audit->phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
    audit->timeouts = 0;
    audit->last_arriver = NO_NODE;
    audit->complete_since_ns = audit->timed_out_ns = NEVER;
    audit->clock_started_ns = barrier_audit_has_waiters(audit) ? now_ns : NEVER;
}

OUT_OF_LINE static void check_eviction(struct barrier_audit *audit,
                                       const struct trainer_arrivals *trainer,
                                       const struct observation *evicted)
{
    if (evicted->point == AT_HEARTBEAT) return;
    const bool is_missing =
        is_expected(audit, trainer) && trainer->arrived[audit->phase] != audit->step;
    if (!is_missing || audit->timeouts == 0 || audit->job->barrier.on_timeout != PSIM_EVICT)
        REPORT(audit, "wrong_eviction", evicted->time_ns, "evicted %s, which %s",
               node_label(&audit->job->cluster, evicted->peer).text,
               is_missing ? "no timeout with on_timeout = evict called for"
                          : "it was not waiting for");
}

static void check_abort(struct barrier_audit *audit, int64_t now_ns)
{
    const struct job *job = audit->job;
    const uint32_t due_after = job->barrier.on_timeout == PSIM_RETRY ? job->barrier.retries + 1 : 1;
    if (audit->server_awake_ns != NEVER &&
        (audit->timeouts < due_after || policy_goes_on(job->barrier.on_timeout)))
        REPORT(audit, "wrong_policy", now_ns,
               "ended the job after %u timeout%s, which its policy does not call for",
               audit->timeouts, plural(audit->timeouts));
}

OUT_OF_LINE static void check_parked(struct barrier_audit *audit, const struct observation *parked)
{
    const bool has_opened = parked->step < audit->step ||
                            (parked->step == audit->step && parked->point == AT_SEND_BARRIER &&
                             audit->phase == PSIM_FETCH);
    if (!has_opened || audit->has_slipped || !was_awake_since(audit, audit->answers_due_ns) ||
        audit->answers_due_ns == NEVER)
        return;
    if (audit->is_hung || audit->timed_out_ns == parked->time_ns ||
        parked->time_ns - audit->answers_due_ns > GRACE_NS + audit->slack_ns)
        violations_add(audit->violations, "waiter_forgotten", parked->time_ns,
                       "the %s barrier of step %u opened, but %s was never told%s",
                       phase_name(parked->point), parked->step,
                       node_label(&audit->job->cluster, parked->peer).text,
                       audit->job->barrier.type == &paddle_table_barrier ? ": a lost wake-up" : "");
}

static void report_misuse(struct barrier_audit *audit, const struct observation *misuse)
{
    static const char *const causes[] = {
        [MISUSE_NO_SUCH_TRAINER] = "named a trainer that does not exist",
        [MISUSE_NO_SUCH_VALUE] = "gave a phase or verdict that does not exist",
        [MISUSE_OPEN_DURING_UPDATE] =
            "opened a phase between opening the send barrier and `updated`",
        [MISUSE_TIMER_IN_THE_PAST] =
            "set its timer to a time in the past; it takes a time, not a duration",
        [MISUSE_NO_TIMER_CALLBACK] = "set a timer but has no `timer` callback",
        [MISUSE_SPINNING] =
            "keeps opening, timing out or setting its timer without letting time pass",
        [MISUSE_CREATE_FAILED] = "returned NULL from `create`",
    };
    if (misuse->misuse == MISUSE_EARLY_RELEASE) {
        /* Paddle's pass trainers only as part of an early opening, which is reported as that. */
        const struct psim_barrier_type *type = audit->job->barrier.type;
        if (type != &paddle_table_barrier && type != &paddle_counter_barrier)
            REPORT(audit, "early_release", misuse->time_ns, "let %s pass before it had opened",
                   node_label(&audit->job->cluster, misuse->peer).text);
        return;
    }
    violations_add(audit->violations, "plugin_misuse", misuse->time_ns, "the barrier '%s' %s",
                   audit->job->barrier.type->name, causes[misuse->misuse]);
}

OUT_OF_LINE static void observe_server(struct barrier_audit *audit,
                                       const struct observation *observation)
{
    const int64_t now_ns = observation->time_ns;
    switch (observation->kind) {
    case OBS_STEP: audit->answers_due_ns = now_ns; return;
    case OBS_OPENED: open_phase(audit, observation); return;
    case OBS_RESUMED: audit->server_awake_ns = now_ns; return;
    case OBS_CAUGHT_UP:
    case OBS_RECOVERED: start_over(audit, observation->step + 1, now_ns); return;
    case OBS_TIMED_OUT:
        if (observation->point != AT_HEARTBEAT) time_out(audit, now_ns);
        /* The abort that a missed heartbeat brings is not the barrier's doing. */
        if (observation->point == AT_HEARTBEAT && audit->job->heartbeat.on_timeout == SILENCE_ABORT)
            break;
        return;
    case OBS_ABORTED: check_abort(audit, now_ns); break;
    case OBS_MISUSE:
        report_misuse(audit, observation);
        if (observation->misuse != MISUSE_EARLY_RELEASE) break;
        return;
    default: break;
    }
    /* The server has stopped, and its barrier with it. */
    audit->server_awake_ns = NEVER;
}

void barrier_audit_observe(struct barrier_audit *audit, const struct observation *observation)
{
    const int64_t now_ns = observation->time_ns;
    struct trainer_arrivals *trainer = NULL;
    if (observation_is(observation, ABOUT_A_TRAINER))
        trainer = &audit->trainers[observation->peer - audit->job->cluster.servers];
    if (now_ns > deadline(audit) && !audit->is_closed) check_not_overdue(audit, now_ns);

    if (!trainer) {
        observe_server(audit, observation);
    } else if (observation->kind == OBS_ARRIVED) {
        arrive(audit, trainer, observation);
    } else if (observation->kind == OBS_PARKED) {
        check_parked(audit, observation);
    } else if (observation->kind == OBS_TURNED_BACK) {
        if (trainer->arrived[observation->point] == observation->step)
            withdraw(audit, trainer, observation->point);
        if (!barrier_audit_has_waiters(audit)) audit->clock_started_ns = NEVER;
    } else {
        if (observation->kind == OBS_EVICTED) check_eviction(audit, trainer, observation);
        set_membership(audit, trainer, observation->kind == OBS_JOINED);
    }
    const bool is_complete = barrier_audit_has_waiters(audit) &&
                             audit->arrived[audit->phase] >= needed(audit) &&
                             audit->answers_due_ns != NEVER;
    audit->complete_since_ns = is_complete ? MIN(audit->complete_since_ns, now_ns) : NEVER;
}

void barrier_audit_close(struct barrier_audit *audit, struct verdict verdict)
{
    audit->is_closed = true;
    audit->is_hung = verdict.outcome == OUTCOME_HUNG;
    /* A job that hangs with no event pending would wait for ever, and so past any timeout. */
    check_not_overdue(audit, verdict.is_silent ? NEVER : verdict.time_ns);
    check_not_stuck(audit, verdict.time_ns, audit->is_hung);
}
