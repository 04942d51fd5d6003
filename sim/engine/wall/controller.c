#include "sim/engine/wall/controller.h"

#include "sim/engine/wall/causal_merge.h"
#include "sim/engine/wall/observer_thread.h"
#include "src/base/fatal.h"

/* A round begins early when so many new observations wait. */
enum { OBSERVATIONS_PER_ROUND = 8192 };

struct rank_state {
    struct rank_status answer; /* Its latest. */
    int64_t observed_ns;
    bool is_awaited;
    bool is_gone;
};

struct controller {
    struct engine_run *run;
    struct termination termination;
    struct causal_merge merge;
    struct observer_thread *observer_thread;
    struct status_request call;
    bool is_round_open;
    bool is_round_due;
    uint32_t awaited;
    size_t new_observations;
    struct rank_status total; /* Of the last round, with its earliest time. */
    int64_t latest_ns;
    struct rank_state rank_states[];
};

struct controller *controller_create(struct engine_run *run)
{
    struct controller *controller =
        memory_zeroed(1, sizeof *controller + run->ranks.count * sizeof(struct rank_state));
    controller->run = run;
    controller->termination = termination_make(run->world.plan);
    controller->merge = causal_merge_make(run->ranks.count);
    controller->observer_thread = observer_thread_create(run);
    controller->total.has_events = true;
    run->witnessed_ns = NEVER;
    return controller;
}

void controller_finish(struct controller *controller)
{
    struct engine_run *run = controller->run;
    observer_thread_destroy(controller->observer_thread);
    run->messages = controller->total.messages;
    run->mpi_messages = controller->total.exported;
    causal_merge_free(&controller->merge);
    termination_free(&controller->termination);
    free(controller);
}

static void pass_on(struct controller *controller, int64_t before_ns)
{
    for (struct observation next; causal_merge_take(&controller->merge, before_ns, &next);) {
        termination_observe(&controller->termination, &next);
        observer_thread_add(controller->observer_thread, &next);
    }
}

static struct rank_status add_up(struct controller *controller)
{
    struct rank_status total = {.time_ns = NEVER};
    for (uint32_t r = 0; r < controller->run->ranks.count; r++) {
        const struct rank_status *answer = &controller->rank_states[r].answer;
        if (!controller->rank_states[r].is_gone)
            total.time_ns = MIN(total.time_ns, answer->time_ns);
        controller->latest_ns = MAX(controller->latest_ns, answer->time_ns);
        liveness_add(&total.liveness, &answer->liveness);
        total.messages += answer->messages;
        total.exported += answer->exported;
        total.imported += answer->imported;
        total.has_events |= answer->has_events;
        total.wants_stop |= answer->wants_stop;
    }
    return total;
}

/* The ranks answer at different moments, so one round can miss a message. Two alike cannot. */
static bool is_still(const struct rank_status *before, const struct rank_status *now)
{
    return !before->has_events && !now->has_events && before->imported == now->exported;
}

static enum stage after_running(struct controller *controller, bool is_silent)
{
    pass_on(controller, controller->total.time_ns);
    if (!controller->call.has_lost_ranks)
        termination_look_ahead(&controller->termination, &controller->total.liveness,
                               is_silent ? NEVER : controller->total.time_ns);
    const bool is_over = controller->termination.verdict.outcome != OUTCOME_OPEN ||
                         controller->call.has_lost_ranks || controller_wants_stop(controller);
    return is_over ? STAGE_HALTED : STAGE_RUNNING;
}

static void close_run(struct controller *controller)
{
    pass_on(controller, NEVER);
    termination_rule(&controller->termination, OUTCOME_STOPPED, controller->latest_ns);
    const struct verdict verdict = controller->run->verdict = controller->termination.verdict;
    observer_thread_close(controller->observer_thread, verdict);
    controller->call.ended_ns = verdict.time_ns;
    controller->call.delivers_shutdown = verdict.outcome == OUTCOME_COMPLETED;
}

static const enum stage STAGE_AFTER[] = {[STAGE_DRAINING] = STAGE_DUMPING_STATE,
                                         [STAGE_DUMPING_STATE] = STAGE_OVER,
                                         [STAGE_OVER] = STAGE_CLOSED};

static void end_round(struct controller *controller)
{
    const struct rank_status before = controller->total;
    controller->total = add_up(controller);
    controller->is_round_open = false;
    const bool is_silent = is_still(&before, &controller->total);
    enum stage *stage = &controller->call.stage;
    if (*stage == STAGE_RUNNING) {
        *stage = after_running(controller, is_silent);
    } else if (*stage == STAGE_HALTED) {
        close_run(controller);
        *stage = STAGE_DRAINING;
    } else if (*stage != STAGE_DRAINING || is_silent || controller->call.has_lost_ranks) {
        pass_on(controller, NEVER);
        *stage = STAGE_AFTER[*stage];
    }
    if (*stage == STAGE_RUNNING) observer_thread_hand_over(controller->observer_thread);
}

static void stop_awaiting(struct controller *controller, uint32_t rank)
{
    if (!controller->rank_states[rank].is_awaited) return;
    controller->rank_states[rank].is_awaited = false;
    ASSERT(controller->is_round_open && controller->awaited > 0);
    if (--controller->awaited == 0) end_round(controller);
}

void controller_hear_observation(struct controller *controller, uint32_t rank,
                                 const struct observation *observation)
{
    causal_merge_add(&controller->merge, rank, observation);
    controller->rank_states[rank].observed_ns = observation->time_ns;
    controller->is_round_due |= observation_is(observation, LIFECYCLE_KINDS) ||
                                ++controller->new_observations >= OBSERVATIONS_PER_ROUND;
}

void controller_hear_answer(struct controller *controller, uint32_t rank,
                            const struct rank_status *answer)
{
    controller->rank_states[rank].answer = *answer;
    stop_awaiting(controller, rank);
}

void controller_tick(struct controller *controller)
{
    controller->is_round_due = true;
    /* A rank that keeps the round waiting must not keep a signal from being noticed. */
    if (controller->is_round_open) observer_thread_hand_over(controller->observer_thread);
}

const struct status_request *controller_next_call(struct controller *controller)
{
    if (controller->is_round_open || controller_is_done(controller) ||
        (controller->call.stage == STAGE_RUNNING && !controller->is_round_due))
        return NULL;
    ASSERT(controller->awaited == 0);
    controller->is_round_open = true;
    controller->is_round_due = false;
    controller->new_observations = 0;
    for (uint32_t r = 0; r < controller->run->ranks.count; r++) {
        controller->rank_states[r].is_awaited = !controller->rank_states[r].is_gone;
        controller->awaited += controller->rank_states[r].is_awaited;
    }
    return &controller->call;
}

bool controller_awaits(const struct controller *controller, uint32_t rank)
{
    return controller->rank_states[rank].is_awaited;
}

bool controller_wants_stop(const struct controller *controller)
{
    return controller->total.wants_stop || observer_thread_wants_stop(controller->observer_thread);
}

bool controller_is_done(const struct controller *controller)
{
    return controller->call.stage == STAGE_CLOSED;
}

static void do_without(struct controller *controller, uint32_t rank)
{
    struct engine_run *run = controller->run;
    run->witnessed_ns = MIN(run->witnessed_ns, controller->rank_states[rank].answer.time_ns);
    controller->rank_states[rank].is_gone = controller->call.has_lost_ranks = true;
    stop_awaiting(controller, rank);
}

void controller_lose(struct controller *controller, uint32_t rank)
{
    const struct rank_state *rank_state = &controller->rank_states[rank];
    const uint32_t nodes = cluster_size(&controller->run->world.plan->workload.cluster);
    struct observation crash = {.time_ns = MAX(rank_state->answer.time_ns, rank_state->observed_ns),
                                .until_ns = NEVER,
                                .kind = OBS_CRASHED};
    const bool is_undecided =
        controller->call.stage == STAGE_RUNNING || controller->call.stage == STAGE_HALTED;
    for (crash.node = rank; crash.node < nodes && is_undecided;
         crash.node += controller->run->ranks.count)
        causal_merge_add(&controller->merge, rank, &crash);
    VECTOR_PUSH(controller->run->lost_ranks, rank);
    do_without(controller, rank);
}

void controller_accept_abandonment(struct controller *controller)
{
    VECTOR_PUSH(controller->run->lost_ranks, 0);
    for (uint32_t rank = 1; rank < controller->run->ranks.count; rank++)
        do_without(controller, rank);
}

bool controller_is_without(const struct controller *controller, uint32_t rank)
{
    return controller->rank_states[rank].is_gone;
}
