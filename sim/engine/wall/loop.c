/* The event loop of one rank. A message waits in the receiver's event queue until its injected
 * latency has passed, and a piece of work until its drawn time has: nothing sleeps for a node. */
#include "sim/engine/wall/loop.h"

#include <sys/prctl.h>
#include <unistd.h>

enum { THREADS_AT_LEAST = 16, TASK_QUEUE_LIMIT = 64, POLLS_AT_MOST = 1024 };

/* How long events may run before MPI has a turn. */
static const int64_t TURN_NS = 50 * MICROSECOND;

/* MPI cannot wake a sleeper. So a rank polls for a while after it was busy, and then naps for a
 * small share of the time that it has been idle, which bounds how much that wait is stretched. */
static const int64_t SPIN_NS = 300 * MICROSECOND;
static const int64_t SPIN_WHILE_CARRYING_NS = 100 * MILLISECOND;
static const int64_t NAP_MAX_NS = MILLISECOND;
static const int64_t WAKING_NS = 40 * MICROSECOND;
enum { IDLE_TIME_PER_NAP = 32 };

/* ---- What the world hands out ---- */

static void pass_observations(struct world *world)
{
    struct loop *loop = world->engine;
    for (size_t i = 0; i < world->observations.count; i++) {
        const struct observation *observation = &world->observations.items[i];
        if (loop->chair) {
            chair_hear_observation(loop->chair, 0, observation);
            continue;
        }
        struct letter letter = {LETTER_OBSERVATION, 0, .observation = *observation};
        (world->saw_lifecycle ? courier_send : courier_send_later)(loop->courier, &letter);
        if (observation->kind == OBS_SNAPSHOT) parcel_release(observation->parcel);
    }
    world->observations.count = 0;
    world->saw_lifecycle = false;
}

static void export_message(struct world *world, const struct event *event)
{
    struct loop *loop = world->engine;
    loop->alive_abroad += event->keeps_alive;
    courier_send(loop->courier, &(struct letter){LETTER_MESSAGE, world_rank_of(world, event->node),
                                                 .event = *event});
}

static void run_task(struct world *world, struct event *event)
{
    struct loop *loop = world->engine;
    loop->tasks++;
    fifo_push(&loop->unassigned, &(struct errand){event->work.task, event});
}

/* ---- What comes in ---- */

static void exchange_tasks(struct loop *loop)
{
    struct errand errand;
    while (workers_collect(loop->workers, &errand)) {
        loop->tasks--;
        world_schedule(loop->world, errand.ticket);
    }
    while (loop->unassigned.count > 0 &&
           workers_give(loop->workers, *(struct errand *)fifo_at(&loop->unassigned, 0)))
        fifo_pop(&loop->unassigned, &errand);
}

static void import_message(struct loop *loop, const struct event *sent)
{
    struct event *event = event_queue_take(&loop->world->queue);
    *event = *sent;
    loop->imported++;
    loop->alive_abroad -= event->keeps_alive;
    world_schedule(loop->world, event);
}

/* Time no longer counts, so a farewell does not wait for its latency. */
static void drain_events(struct loop *loop)
{
    struct world *world = loop->world;
    while (world->queue.earliest)
        if (loop->call.says_farewells && event_is_farewell(world->queue.earliest))
            world_run_next(world, run_clock_read(&loop->clock));
        else
            world_skip_next(world);
}

static void answer_call(struct loop *loop, const struct call *call)
{
    struct world *world = loop->world;
    loop->call = *call;
    if (call->stage == STAGE_DRAINING) drain_events(loop);
    if (call->stage == STAGE_DISCLOSING)
        for (uint32_t node = world->rank; node < cluster_size(&world->plan->job.cluster);
             node += world->ranks)
            world_disclose(world, node, call->ended_ns);
    pass_observations(world);

    const uint64_t tasks = call->stage == STAGE_RUNNING ? loop->tasks : 0;
    struct answer answer = {.time_ns = run_clock_read(&loop->clock),
                            .signs = world->signs,
                            .messages = world->messages,
                            .exported = world->exported_messages,
                            .imported = loop->imported,
                            .has_events = world->queue.earliest || tasks > 0,
                            .wants_stop = loop->wants_stop};
    answer.signs.pending += tasks + loop->alive_abroad;
    if (call->stage != STAGE_RUNNING) loop->busy_ns = answer.time_ns;
    if (loop->chair)
        chair_hear_answer(loop->chair, 0, &answer);
    else
        courier_send(loop->courier, &(struct letter){LETTER_ANSWER, 0, .answer = answer});
}

static void read_letter(struct loop *loop, struct letter *letter)
{
    if (loop->chair && chair_is_without(loop->chair, letter->rank)) {
        if (letter_parcel(letter)) parcel_release(*letter_parcel(letter));
        return;
    }
    switch (letter->kind) {
    case LETTER_MESSAGE: import_message(loop, &letter->event); break;
    case LETTER_OBSERVATION:
        chair_hear_observation(loop->chair, letter->rank, &letter->observation);
        break;
    case LETTER_CALL: answer_call(loop, &letter->call); break;
    case LETTER_ANSWER: chair_hear_answer(loop->chair, letter->rank, &letter->answer); break;
    case LETTER_DESERTION:
        if (!loop->chair) watch_await_end();
        chair_accept_desertion(loop->chair);
        break;
    case LETTER_ALIVE: break;
    }
}

static bool fetch_letters(struct loop *loop)
{
    if (!loop->courier || !courier_poll(loop->courier)) return false;
    for (struct letter letter; courier_receive(loop->courier, &letter);) read_letter(loop, &letter);
    return true;
}

/* MPI reports what a poll has brought in only at the next poll. */
static void fetch_all_letters(struct loop *loop)
{
    for (int polls = 0, misses = 0; polls < POLLS_AT_MOST && misses < 2; polls++)
        misses = fetch_letters(loop) ? 0 : misses + 1;
}

/* ---- The loop ---- */

/* When the next event may run. */
static int64_t next_due(const struct loop *loop, int64_t now_ns)
{
    const bool may_run =
        loop->call.stage == STAGE_RUNNING && now_ns <= loop->world->plan->scenario->time_limit_ns;
    return may_run ? world_next_time(loop->world) : NEVER;
}

static bool is_wake_next(const struct loop *loop)
{
    return loop->world->queue.earliest->type == EVENT_WAKE;
}

/* Returns the time. A node hears all that has come before it acts on a deadline, so a rank that the
 * machine has held up does not blame others for it. */
static int64_t run_events(struct loop *loop)
{
    int64_t now_ns = run_clock_read(&loop->clock);
    const int64_t turn_ends_ns = now_ns + TURN_NS;
    int64_t heard_until_ns = 0;
    while (now_ns < turn_ends_ns && next_due(loop, now_ns) <= now_ns) {
        if (is_wake_next(loop) && world_next_time(loop->world) > heard_until_ns) {
            heard_until_ns = now_ns;
            fetch_all_letters(loop);
            now_ns = run_clock_read(&loop->clock);
            if (next_due(loop, now_ns) > now_ns) break;
        }
        world_run_next(loop->world, now_ns);
        loop->busy_ns = now_ns = run_clock_read(&loop->clock);
    }
    pass_observations(loop->world);
    return now_ns;
}

static void tick(struct loop *loop, int64_t now_ns)
{
    const struct engine_run *run = loop->run;
    loop->tick_ns = now_ns + TICK_NS;
    if (loop->chair)
        chair_tick(loop->chair);
    else if (run->should_stop)
        loop->wants_stop |= run->should_stop(run->stop_context);
    watch_others(loop);
}

static void call_the_roll(struct loop *loop)
{
    for (const struct call *call; (call = chair_next_call(loop->chair));) {
        for (uint32_t rank = 1; rank < loop->run->ranks.count; rank++)
            if (chair_awaits(loop->chair, rank))
                courier_send(loop->courier, &(struct letter){LETTER_CALL, rank, .call = *call});
        answer_call(loop, call);
    }
}

static void rest(struct loop *loop, int64_t now_ns)
{
    const int64_t due_ns = next_due(loop, now_ns);
    int64_t nap_ns = MIN(due_ns - WAKING_NS, loop->tick_ns) - now_ns;
    if (loop->courier) {
        const int64_t idle_ns = now_ns - loop->busy_ns;
        if (idle_ns < (courier_is_carrying(loop->courier) ? SPIN_WHILE_CARRYING_NS : SPIN_NS))
            return;
        nap_ns = MIN(nap_ns, MIN(idle_ns / IDLE_TIME_PER_NAP, NAP_MAX_NS));
    }
    if (nap_ns > 0) workers_wait(loop->workers, nap_ns);
}

static void run_to_end(struct loop *loop)
{
    for (bool had_letters = true;;) {
        const bool has_letters = fetch_letters(loop);
        const int64_t now_ns = run_events(loop);
        exchange_tasks(loop);
        if (now_ns >= loop->tick_ns) tick(loop, now_ns);
        if (loop->chair) call_the_roll(loop);
        if (loop->courier) courier_flush(loop->courier);
        if (loop->chair ? chair_is_done(loop->chair) : loop->call.stage == STAGE_OVER) return;
        /* It takes two polls in a row to be sure that nothing has come. */
        const bool may_rest = !loop->courier || (!has_letters && !had_letters);
        if (may_rest) rest(loop, now_ns);
        had_letters = has_letters || may_rest;
    }
}

static void dismiss_workers(struct loop *loop)
{
    workers_stop(loop->workers);
    for (struct errand errand;
         workers_collect(loop->workers, &errand) || fifo_pop(&loop->unassigned, &errand);)
        world_schedule(loop->world, errand.ticket);
    workers_destroy(loop->workers);
    fifo_free(&loop->unassigned);
}

void wall_engine_run(struct engine_run *run)
{
    static const struct engine_hooks hooks = {
        .export_message = export_message, .run_task = run_task, .drain = pass_observations};
    /* More threads than cores, so that one long computation does not keep others in the queue. */
    const long threads = MAX(THREADS_AT_LEAST, sysconf(_SC_NPROCESSORS_ONLN));
    struct world *world = &run->world;
    struct loop loop = {.run = run,
                        .world = world,
                        .chair = run->observer ? chair_create(run) : NULL,
                        .workers = workers_create((uint32_t)threads, TASK_QUEUE_LIMIT),
                        .unassigned = fifo_make(sizeof(struct errand), SIZE_MAX)};
    /* Linux would let every nap run 50 us over. */
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    world->engine = &loop;
    world->hooks = &hooks;
    world->rank = run->ranks.rank;
    world->ranks = run->ranks.count;
    world_begin(world);
    if (run->ranks.count > 1) {
        loop.courier = courier_create(run->ranks, &loop.clock);
        MPI_Barrier(run->ranks.comm);
    }
    loop.clock = run_clock_start();

    run_to_end(&loop);

    if (loop.chair) chair_finish(loop.chair);
    if (!loop.chair && loop.call.has_lost_ranks) watch_await_end();
    if (run->lost_ranks.count > 0)
        ranks_abandon();
    else if (loop.courier)
        courier_destroy(loop.courier);
    dismiss_workers(&loop);
    world_free(world);
}
