#include "sim/engine/wall/chair.h"

#include "sim/engine/wall/causal_merge.h"
#include "sim/engine/wall/scribe.h"

/* A round begins early when so many new observations wait. */
enum { OBSERVATIONS_PER_ROUND = 8192 };

struct seat {
    struct answer answer; /* Its latest. */
    int64_t observed_ns;
    bool is_awaited;
    bool is_gone;
};

struct chair {
    struct engine_run *run;
    struct referee referee;
    struct causal_merge merge;
    struct scribe *scribe;
    struct call call;
    bool is_round_open;
    bool is_round_due;
    uint32_t awaited;
    size_t new_observations;
    struct answer total; /* Of the last round, with its earliest time. */
    int64_t latest_ns;
    struct seat seats[];
};

struct chair *chair_create(struct engine_run *run)
{
    struct chair *chair = memory_zeroed(1, sizeof *chair + run->ranks.count * sizeof(struct seat));
    chair->run = run;
    chair->referee = referee_make(run->world.plan);
    chair->merge = causal_merge_make(run->ranks.count);
    chair->scribe = scribe_create(run);
    chair->total.has_events = true;
    run->witnessed_ns = NEVER;
    return chair;
}

void chair_finish(struct chair *chair)
{
    struct engine_run *run = chair->run;
    scribe_destroy(chair->scribe);
    run->messages = chair->total.messages;
    run->mpi_messages = chair->total.exported;
    causal_merge_free(&chair->merge);
    referee_free(&chair->referee);
    free(chair);
}

static void pass_on(struct chair *chair, int64_t before_ns)
{
    for (struct observation next; causal_merge_take(&chair->merge, before_ns, &next);) {
        referee_observe(&chair->referee, &next);
        scribe_add(chair->scribe, &next);
    }
}

static struct answer add_up(struct chair *chair)
{
    struct answer total = {.time_ns = NEVER};
    for (uint32_t r = 0; r < chair->run->ranks.count; r++) {
        const struct answer *answer = &chair->seats[r].answer;
        if (!chair->seats[r].is_gone) total.time_ns = MIN(total.time_ns, answer->time_ns);
        chair->latest_ns = MAX(chair->latest_ns, answer->time_ns);
        vital_signs_add(&total.signs, &answer->signs);
        total.messages += answer->messages;
        total.exported += answer->exported;
        total.imported += answer->imported;
        total.has_events |= answer->has_events;
        total.wants_stop |= answer->wants_stop;
    }
    return total;
}

/* The ranks answer at different moments, so one round can miss a message. Two alike cannot. */
static bool is_still(const struct answer *before, const struct answer *now)
{
    return !before->has_events && !now->has_events && before->imported == now->exported;
}

static enum stage after_running(struct chair *chair, bool is_silent)
{
    pass_on(chair, chair->total.time_ns);
    if (!chair->call.has_lost_ranks)
        referee_look_ahead(&chair->referee, &chair->total.signs,
                           is_silent ? NEVER : chair->total.time_ns);
    const bool is_over = chair->referee.verdict.outcome != OUTCOME_OPEN ||
                         chair->call.has_lost_ranks || chair_wants_stop(chair);
    return is_over ? STAGE_HALTED : STAGE_RUNNING;
}

static void close_run(struct chair *chair)
{
    pass_on(chair, NEVER);
    referee_rule(&chair->referee, OUTCOME_STOPPED, chair->latest_ns);
    const struct verdict verdict = chair->run->verdict = chair->referee.verdict;
    scribe_close(chair->scribe, verdict);
    chair->call.ended_ns = verdict.time_ns;
    chair->call.says_farewells = verdict.outcome == OUTCOME_COMPLETED;
}

static void end_round(struct chair *chair)
{
    const struct answer before = chair->total;
    chair->total = add_up(chair);
    chair->is_round_open = false;
    const bool is_silent = is_still(&before, &chair->total);
    enum stage *stage = &chair->call.stage;
    if (*stage == STAGE_RUNNING) {
        *stage = after_running(chair, is_silent);
    } else if (*stage == STAGE_HALTED) {
        close_run(chair);
        *stage = STAGE_DRAINING;
    } else if (*stage != STAGE_DRAINING || is_silent || chair->call.has_lost_ranks) {
        pass_on(chair, NEVER);
        (*stage)++;
    }
    if (*stage == STAGE_RUNNING) scribe_hand_over(chair->scribe);
}

static void stop_awaiting(struct chair *chair, uint32_t rank)
{
    if (!chair->seats[rank].is_awaited) return;
    chair->seats[rank].is_awaited = false;
    if (--chair->awaited == 0) end_round(chair);
}

void chair_hear_observation(struct chair *chair, uint32_t rank,
                            const struct observation *observation)
{
    causal_merge_add(&chair->merge, rank, observation);
    chair->seats[rank].observed_ns = observation->time_ns;
    chair->is_round_due |= observation->kind < OBS_LIFECYCLE_END ||
                           ++chair->new_observations >= OBSERVATIONS_PER_ROUND;
}

void chair_hear_answer(struct chair *chair, uint32_t rank, const struct answer *answer)
{
    chair->seats[rank].answer = *answer;
    stop_awaiting(chair, rank);
}

void chair_tick(struct chair *chair)
{
    chair->is_round_due = true;
    /* A rank that keeps the round waiting must not keep a signal from being noticed. */
    if (chair->is_round_open) scribe_hand_over(chair->scribe);
}

const struct call *chair_next_call(struct chair *chair)
{
    if (chair->is_round_open || chair_is_done(chair) ||
        (chair->call.stage == STAGE_RUNNING && !chair->is_round_due))
        return NULL;
    chair->is_round_open = true;
    chair->is_round_due = false;
    chair->new_observations = 0;
    for (uint32_t r = 0; r < chair->run->ranks.count; r++) {
        chair->seats[r].is_awaited = !chair->seats[r].is_gone;
        chair->awaited += chair->seats[r].is_awaited;
    }
    return &chair->call;
}

bool chair_awaits(const struct chair *chair, uint32_t rank)
{
    return chair->seats[rank].is_awaited;
}

bool chair_wants_stop(const struct chair *chair)
{
    return chair->total.wants_stop || scribe_wants_stop(chair->scribe);
}

bool chair_is_done(const struct chair *chair)
{
    return chair->call.stage > STAGE_OVER;
}

static void do_without(struct chair *chair, uint32_t rank)
{
    struct engine_run *run = chair->run;
    run->witnessed_ns = MIN(run->witnessed_ns, chair->seats[rank].answer.time_ns);
    chair->seats[rank].is_gone = chair->call.has_lost_ranks = true;
    stop_awaiting(chair, rank);
}

void chair_lose(struct chair *chair, uint32_t rank)
{
    const struct seat *seat = &chair->seats[rank];
    const uint32_t nodes = cluster_size(&chair->run->world.plan->job.cluster);
    struct observation crash = {.time_ns = MAX(seat->answer.time_ns, seat->observed_ns),
                                .value = NEVER,
                                .kind = OBS_CRASHED};
    for (crash.node = rank; crash.node < nodes && chair->call.stage <= STAGE_HALTED;
         crash.node += chair->run->ranks.count)
        causal_merge_add(&chair->merge, rank, &crash);
    VECTOR_PUSH(chair->run->lost_ranks, rank);
    do_without(chair, rank);
}

void chair_accept_desertion(struct chair *chair)
{
    VECTOR_PUSH(chair->run->lost_ranks, 0);
    for (uint32_t rank = 1; rank < chair->run->ranks.count; rank++) do_without(chair, rank);
}

bool chair_is_without(const struct chair *chair, uint32_t rank)
{
    return chair->seats[rank].is_gone;
}
