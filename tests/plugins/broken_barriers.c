/* Barriers with one mistake each, of the kind that survives a run without faults. Each is the sound
 * barrier with a go-between that bends some of what it is told, or of what it does. */
#include <psim.h>

#include <stdlib.h>
#include <string.h>

struct broken {
    struct psim_server inside; /* What the sound barrier takes for the server. */
    struct psim_server *server;
    const struct psim_barrier_type *sound;
    void *state;

    /* What the mistakes go by. */
    enum psim_phase phase;
    uint32_t step;
    uint32_t members;
    uint32_t timeouts; /* In this phase. */
    int64_t opened_ns;
    int64_t timer_ns;
    struct seat {
        struct psim_arrival last; /* All zeros since it joined. */
        bool is_away;
    } seats[];
};

static struct broken *outside(struct psim_server *inside)
{
    return (struct broken *)inside;
}

/* ---- A go-between that bends nothing ---- */

static int64_t now_ns(struct psim_server *inside)
{
    return outside(inside)->server->now_ns(outside(inside)->server);
}

static void turn_phase(struct broken *broken)
{
    broken->step += broken->phase == PSIM_FETCH;
    broken->phase = broken->phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
    broken->timeouts = 0;
    broken->opened_ns = now_ns(&broken->inside);
}

static void open_phase(struct psim_server *inside, enum psim_phase phase)
{
    turn_phase(outside(inside));
    outside(inside)->server->open(outside(inside)->server, phase);
}

static void answer(struct psim_server *inside, struct psim_arrival arrival,
                   enum psim_verdict verdict)
{
    outside(inside)->server->answer(outside(inside)->server, arrival, verdict);
}

static void set_timer(struct psim_server *inside, int64_t at_ns)
{
    outside(inside)->timer_ns = at_ns;
    outside(inside)->server->set_timer(outside(inside)->server, at_ns);
}

static void report_timeout(struct psim_server *inside)
{
    outside(inside)->timeouts++;
    outside(inside)->server->report_timeout(outside(inside)->server);
}

static void reseat(struct broken *broken, uint32_t trainer, bool is_away)
{
    broken->members = broken->members + broken->seats[trainer].is_away - is_away;
    broken->seats[trainer] = (struct seat){.is_away = is_away};
}

static void evict(struct psim_server *inside, uint32_t trainer)
{
    reseat(outside(inside), trainer, true);
    outside(inside)->server->evict(outside(inside)->server, trainer);
}

static void abort_job(struct psim_server *inside)
{
    outside(inside)->server->abort_job(outside(inside)->server);
}

static void arrive(void *state, struct psim_arrival arrival)
{
    struct broken *broken = state;
    broken->seats[arrival.trainer].last = arrival;
    broken->sound->arrive(broken->state, arrival);
}

static void join(void *state, uint32_t trainer)
{
    struct broken *broken = state;
    reseat(broken, trainer, false);
    broken->sound->join(broken->state, trainer);
}

static void leave(void *state, uint32_t trainer)
{
    struct broken *broken = state;
    reseat(broken, trainer, true);
    broken->sound->leave(broken->state, trainer);
}

static void updated(void *state)
{
    struct broken *broken = state;
    broken->sound->updated(broken->state);
}

static void timer(void *state)
{
    struct broken *broken = state;
    broken->timer_ns = PSIM_NEVER;
    broken->sound->timer(broken->state);
}

static void destroy(void *state)
{
    struct broken *broken = state;
    if (broken->state) broken->sound->destroy(broken->state);
    free(broken);
}

static void *create(struct psim_server *server, void (*bend)(struct psim_server *inside))
{
    const struct psim_barrier_type *const *type = psim_builtins()->barriers;
    while (strcmp((*type)->name, "sound") != 0) type++;
    const uint32_t trainers = server->config.trainers;
    struct broken *broken = calloc(1, sizeof *broken + trainers * sizeof(struct seat));
    if (!broken) return NULL;
    *broken = (struct broken){.inside = {server->config, now_ns, open_phase, answer, set_timer,
                                         report_timeout, evict, abort_job, NULL},
                              .server = server,
                              .sound = *type,
                              .step = server->config.first_step,
                              .members = trainers,
                              .opened_ns = server->now_ns(server),
                              .timer_ns = PSIM_NEVER};
    bend(&broken->inside);
    broken->state = broken->sound->create(&broken->inside);
    if (broken->state) return broken;
    destroy(broken);
    return NULL;
}

/* `change` is a statement on `inside`; the other three are the entries that it hears through. */
#define BARRIER(flaw, change, on_arrival, on_join, on_leave) \
    static void bend_##flaw(struct psim_server *inside)      \
    {                                                        \
        change;                                              \
    }                                                        \
    static void *create_##flaw(struct psim_server *server)   \
    {                                                        \
        return create(server, bend_##flaw);                  \
    }                                                        \
    static const struct psim_barrier_type flaw = {           \
        #flaw, false, create_##flaw, destroy, on_arrival, on_join, on_leave, updated, timer}
#define MISDOING(flaw, change) BARRIER(flaw, change, arrive, join, leave)
#define MISHEARING(flaw, ...) BARRIER(flaw, (void)inside, __VA_ARGS__)

MISHEARING(go_between, arrive, join, leave);

/* ---- Counting arrivals ---- */

static bool is_repeat(const struct broken *broken, struct psim_arrival arrival)
{
    const struct psim_arrival last = broken->seats[arrival.trainer].last;
    return last.step == arrival.step && last.phase == arrival.phase;
}

static void count_stale_step(void *state, struct psim_arrival arrival)
{
    const struct broken *broken = state;
    arrive(state, arrival);
    if (arrival.phase != PSIM_SEND || arrival.step + 1 != broken->step) return;
    arrival.step++;
    arrive(state, arrival);
}
MISHEARING(stale_step_counts, count_stale_step, join, leave);

static void count_repeat(void *state, struct psim_arrival arrival)
{
    const struct broken *broken = state;
    struct psim_arrival stand_in = arrival;
    stand_in.trainer = (arrival.trainer + 1) % broken->inside.config.trainers;
    if (is_repeat(broken, arrival) && !broken->seats[stand_in.trainer].is_away)
        arrive(state, stand_in);
    arrive(state, arrival);
}
MISHEARING(repeat_counts_twice, count_repeat, join, leave);

static void ignore_repeat(void *state, struct psim_arrival arrival)
{
    if (!is_repeat(state, arrival)) arrive(state, arrival);
}
MISHEARING(repeat_unanswered, ignore_repeat, join, leave);

static void pass_repeat(void *state, struct psim_arrival arrival)
{
    struct psim_server *server = ((struct broken *)state)->server;
    const bool repeats = is_repeat(state, arrival);
    arrive(state, arrival);
    if (repeats) server->answer(server, arrival, PSIM_PASS);
}
MISHEARING(repeat_passes_at_once, pass_repeat, join, leave);

static void insist_on_no_repeat(void *state, struct psim_arrival arrival)
{
    if (is_repeat(state, arrival)) abort();
    arrive(state, arrival);
}
MISHEARING(asserts_no_repeats, insist_on_no_repeat, join, leave);

static void ignore_early(void *state, struct psim_arrival arrival)
{
    const struct broken *broken = state;
    if (arrival.step <= broken->step) arrive(state, arrival);
}
MISHEARING(early_arrival_lost, ignore_early, join, leave);

static void answer_unless_late(struct psim_server *inside, struct psim_arrival arrival,
                               enum psim_verdict verdict)
{
    if (verdict != PSIM_LATE) answer(inside, arrival, verdict);
}
MISDOING(latecomer_unanswered, inside->answer = answer_unless_late);

/* ---- Membership ---- */

static void join_if_away(void *state, uint32_t trainer)
{
    if (((struct broken *)state)->seats[trainer].is_away) join(state, trainer);
}
MISHEARING(restart_keeps_arrival, arrive, join_if_away, leave);

static void join_unless_away(void *state, uint32_t trainer)
{
    if (!((struct broken *)state)->seats[trainer].is_away) join(state, trainer);
}
MISHEARING(rejoin_not_counted, arrive, join_unless_away, leave);

static void leave_unless_fetching(void *state, uint32_t trainer)
{
    if (((struct broken *)state)->phase == PSIM_SEND) leave(state, trainer);
}
MISHEARING(leave_lost_in_fetch, arrive, join, leave_unless_fetching);

static void evict_and_miscount(struct psim_server *inside, uint32_t trainer)
{
    evict(inside, trainer);
    if (outside(inside)->members > 1) inside->config.quorum = outside(inside)->members - 1;
}
MISDOING(off_by_one_after_eviction, inside->evict = evict_and_miscount);

/* A trainer that the send barrier did not release is not due at the fetch barrier. */
static void evict_all_absent(struct psim_server *inside, uint32_t trainer)
{
    struct broken *broken = outside(inside);
    evict(inside, trainer);
    for (uint32_t t = 0; t < inside->config.trainers && broken->phase == PSIM_FETCH; t++)
        if (broken->seats[t].last.step == 0) broken->server->evict(broken->server, t);
}
MISDOING(evicts_newcomer, inside->evict = evict_all_absent);

static void open_unless_empty(struct psim_server *inside, enum psim_phase phase)
{
    struct broken *broken = outside(inside);
    bool is_empty = phase == PSIM_FETCH;
    for (uint32_t t = 0; t < inside->config.trainers; t++)
        is_empty &= broken->seats[t].last.step == 0;
    if (is_empty)
        turn_phase(broken);
    else
        open_phase(inside, phase);
}
MISDOING(empty_fetch_skipped, inside->open = open_unless_empty);

MISDOING(rollback_ignored, inside->config.first_step = 1);

/* ---- Timeouts ---- */

static void set_timer_once(struct psim_server *inside, int64_t at_ns)
{
    set_timer(inside, outside(inside)->timeouts > 0 ? PSIM_NEVER : at_ns);
}
MISDOING(timer_not_rearmed, inside->set_timer = set_timer_once);

static void set_timer_when_sending(struct psim_server *inside, int64_t at_ns)
{
    set_timer(inside, outside(inside)->phase == PSIM_SEND ? at_ns : PSIM_NEVER);
}
MISDOING(fetch_has_no_timeout, inside->set_timer = set_timer_when_sending);

static void set_timer_from_release(struct psim_server *inside, int64_t at_ns)
{
    const int64_t due_ns = outside(inside)->opened_ns + inside->config.timeout_ns;
    set_timer(inside, at_ns != PSIM_NEVER && due_ns > now_ns(inside) ? due_ns : at_ns);
}
MISDOING(timeout_from_last_release, inside->set_timer = set_timer_from_release);

static void set_timer_to_duration(struct psim_server *inside, int64_t at_ns)
{
    const bool is_retry = at_ns != PSIM_NEVER && outside(inside)->timeouts > 0;
    set_timer(inside, is_retry ? inside->config.timeout_ns : at_ns);
}
MISDOING(retry_timer_is_a_duration, inside->set_timer = set_timer_to_duration);

static void arrive_and_restart_timer(void *state, struct psim_arrival arrival)
{
    struct broken *broken = state;
    arrive(state, arrival);
    if (broken->timer_ns != PSIM_NEVER)
        set_timer(&broken->inside, now_ns(&broken->inside) + broken->inside.config.timeout_ns);
}
MISHEARING(arrival_restarts_timer, arrive_and_restart_timer, join, leave);

static void open_send_after_timeout(struct psim_server *inside, enum psim_phase phase)
{
    open_phase(inside, outside(inside)->timeouts > 0 ? PSIM_SEND : phase);
}
MISDOING(timeout_always_updates, inside->open = open_send_after_timeout);

MISDOING(one_retry_too_few, inside->config.retries -= inside->config.retries > 0);

const struct psim_plugin psim_plugin = {
    .version = PSIM_PLUGIN_VERSION,
    .barriers = (const struct psim_barrier_type *const[]){&go_between,
                                                          &stale_step_counts,
                                                          &repeat_counts_twice,
                                                          &repeat_unanswered,
                                                          &repeat_passes_at_once,
                                                          &asserts_no_repeats,
                                                          &early_arrival_lost,
                                                          &latecomer_unanswered,
                                                          &restart_keeps_arrival,
                                                          &rejoin_not_counted,
                                                          &leave_lost_in_fetch,
                                                          &off_by_one_after_eviction,
                                                          &evicts_newcomer,
                                                          &empty_fetch_skipped,
                                                          &rollback_ignored,
                                                          &timer_not_rearmed,
                                                          &fetch_has_no_timeout,
                                                          &timeout_from_last_release,
                                                          &retry_timer_is_a_duration,
                                                          &arrival_restarts_timer,
                                                          &timeout_always_updates,
                                                          &one_retry_too_few,
                                                          NULL}};
