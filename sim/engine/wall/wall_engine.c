/* The event loop of one rank. A message waits in the receiver's event queue until its injected
 * latency has passed, and a piece of work until its drawn time has: nothing sleeps for a node. */
#include "sim/engine/wall/wall_engine.h"
#include "src/base/fatal.h"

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
    struct wall_engine *engine = world->engine;
    for (size_t i = 0; i < world->observations.count; i++) {
        const struct observation *observation = &world->observations.items[i];
        if (engine->controller) {
            controller_hear_observation(engine->controller, 0, observation);
            continue;
        }
        struct frame frame = {FRAME_OBSERVATION, 0, .observation = *observation};
        (world->saw_lifecycle ? transport_send : transport_send_later)(engine->transport, &frame);
        observation_release(observation);
    }
    world->observations.count = 0;
    world->saw_lifecycle = false;
}

static void export_message(struct world *world, const struct event *event)
{
    struct wall_engine *engine = world->engine;
    engine->alive_abroad += event_keeps_alive(event);
    transport_send(
        engine->transport,
        &(struct frame){FRAME_MESSAGE, world_rank_of(world, event->node), .event = *event});
}

static void run_task(struct world *world, struct event *event)
{
    struct wall_engine *engine = world->engine;
    engine->tasks++;
    fifo_push(&engine->unassigned, &(struct work_item){event->work.task, event});
}

/* ---- What comes in ---- */

static void exchange_tasks(struct wall_engine *engine)
{
    struct work_item work_item;
    while (workers_collect(engine->workers, &work_item)) {
        ASSERT(engine->tasks > 0);
        engine->tasks--;
        world_schedule(engine->world, work_item.ticket);
    }
    while (engine->unassigned.count > 0 &&
           workers_give(engine->workers, *(struct work_item *)fifo_at(&engine->unassigned, 0)))
        fifo_pop(&engine->unassigned, &work_item);
}

static void import_message(struct wall_engine *engine, const struct event *sent)
{
    struct event *event = event_queue_take(&engine->world->queue);
    *event = *sent;
    engine->imported++;
    engine->alive_abroad -= event_keeps_alive(event);
    world_schedule(engine->world, event);
}

/* Time no longer counts, so a shutdown message does not wait for its latency. */
static void drain_events(struct wall_engine *engine)
{
    struct world *world = engine->world;
    while (world->queue.earliest)
        if (engine->call.delivers_shutdown && world_event_ends_job(world, world->queue.earliest))
            world_run_next(world, run_clock_read(&engine->clock));
        else
            world_skip_next(world);
}

static void answer_call(struct wall_engine *engine, const struct status_request *call)
{
    struct world *world = engine->world;
    engine->call = *call;
    if (call->stage == STAGE_DRAINING) drain_events(engine);
    if (call->stage == STAGE_DUMPING_STATE)
        for (uint32_t node = world->rank; node < cluster_size(&world->plan->workload.cluster);
             node += world->ranks)
            world_dump_state(world, node, call->ended_ns);
    pass_observations(world);

    const uint64_t tasks = call->stage == STAGE_RUNNING ? engine->tasks : 0;
    struct rank_status answer = {.time_ns = run_clock_read(&engine->clock),
                                 .liveness = world->liveness,
                                 .messages = world->messages,
                                 .exported = world->exported_messages,
                                 .imported = engine->imported,
                                 .has_events = world->queue.earliest || tasks > 0,
                                 .wants_stop = engine->wants_stop};
    answer.liveness.pending += tasks + engine->alive_abroad;
    if (call->stage != STAGE_RUNNING) engine->busy_ns = answer.time_ns;
    if (engine->controller)
        controller_hear_answer(engine->controller, 0, &answer);
    else
        transport_send(engine->transport, &(struct frame){FRAME_STATUS, 0, .answer = answer});
}

static void read_frame(struct wall_engine *engine, struct frame *frame)
{
    if (engine->controller && controller_is_without(engine->controller, frame->rank)) {
        if (frame_payload(frame)) payload_release(*frame_payload(frame));
        return;
    }
    switch (frame->kind) {
    case FRAME_MESSAGE: import_message(engine, &frame->event); break;
    case FRAME_OBSERVATION:
        controller_hear_observation(engine->controller, frame->rank, &frame->observation);
        break;
    case FRAME_STATUS_REQUEST: answer_call(engine, &frame->call); break;
    case FRAME_STATUS:
        controller_hear_answer(engine->controller, frame->rank, &frame->answer);
        break;
    case FRAME_ABANDONMENT:
        if (!engine->controller) watchdog_await_end();
        controller_accept_abandonment(engine->controller);
        break;
    case FRAME_ALIVE: break;
    }
}

static bool fetch_frames(struct wall_engine *engine)
{
    if (!engine->transport || !transport_poll(engine->transport)) return false;
    for (struct frame frame; transport_receive(engine->transport, &frame);)
        read_frame(engine, &frame);
    return true;
}

/* MPI reports what a poll has brought in only at the next poll. */
static void fetch_all_frames(struct wall_engine *engine)
{
    for (int polls = 0, misses = 0; polls < POLLS_AT_MOST && misses < 2; polls++)
        misses = fetch_frames(engine) ? 0 : misses + 1;
}

/* ---- The loop ---- */

/* When the next event may run. */
static int64_t next_due(const struct wall_engine *engine, int64_t now_ns)
{
    const bool may_run = engine->call.stage == STAGE_RUNNING &&
                         now_ns <= engine->world->plan->scenario->time_limit_ns;
    return may_run ? world_next_time(engine->world) : NEVER;
}

static bool is_wake_next(const struct wall_engine *engine)
{
    return engine->world->queue.earliest->type == EVENT_WAKE;
}

/* Returns the time. A node hears all that has come before it acts on a deadline, so a rank that the
 * machine has held up does not blame others for it. */
static int64_t run_events(struct wall_engine *engine)
{
    int64_t now_ns = run_clock_read(&engine->clock);
    const int64_t turn_ends_ns = now_ns + TURN_NS;
    int64_t heard_until_ns = 0;
    while (now_ns < turn_ends_ns && next_due(engine, now_ns) <= now_ns) {
        if (is_wake_next(engine) && world_next_time(engine->world) > heard_until_ns) {
            heard_until_ns = now_ns;
            fetch_all_frames(engine);
            now_ns = run_clock_read(&engine->clock);
            if (next_due(engine, now_ns) > now_ns) break;
        }
        world_run_next(engine->world, now_ns);
        engine->busy_ns = now_ns = run_clock_read(&engine->clock);
    }
    pass_observations(engine->world);
    return now_ns;
}

static void tick(struct wall_engine *engine, int64_t now_ns)
{
    const struct engine_run *run = engine->run;
    engine->tick_ns = now_ns + TICK_NS;
    if (engine->controller)
        controller_tick(engine->controller);
    else if (run->should_stop)
        engine->wants_stop |= run->should_stop(run->stop_context);
    watchdog_tick(engine);
}

static void poll_ranks(struct wall_engine *engine)
{
    for (const struct status_request *call; (call = controller_next_call(engine->controller));) {
        for (uint32_t rank = 1; rank < engine->run->ranks.count; rank++)
            if (controller_awaits(engine->controller, rank))
                transport_send(engine->transport,
                               &(struct frame){FRAME_STATUS_REQUEST, rank, .call = *call});
        answer_call(engine, call);
    }
}

static void rest(struct wall_engine *engine, int64_t now_ns)
{
    const int64_t due_ns = next_due(engine, now_ns);
    int64_t nap_ns = MIN(due_ns - WAKING_NS, engine->tick_ns) - now_ns;
    if (engine->transport) {
        const int64_t idle_ns = now_ns - engine->busy_ns;
        if (idle_ns < (transport_is_carrying(engine->transport) ? SPIN_WHILE_CARRYING_NS : SPIN_NS))
            return;
        nap_ns = MIN(nap_ns, MIN(idle_ns / IDLE_TIME_PER_NAP, NAP_MAX_NS));
    }
    if (nap_ns > 0) workers_wait(engine->workers, nap_ns);
}

static void run_to_end(struct wall_engine *engine)
{
    for (bool had_frames = true;;) {
        const bool has_frames = fetch_frames(engine);
        const int64_t now_ns = run_events(engine);
        exchange_tasks(engine);
        if (now_ns >= engine->tick_ns) tick(engine, now_ns);
        if (engine->controller) poll_ranks(engine);
        if (engine->transport) transport_flush(engine->transport);
        if (engine->controller ? controller_is_done(engine->controller)
                               : engine->call.stage == STAGE_OVER)
            return;
        /* It takes two polls in a row to be sure that nothing has come. */
        const bool may_rest = !engine->transport || (!has_frames && !had_frames);
        if (may_rest) rest(engine, now_ns);
        had_frames = has_frames || may_rest;
    }
}

static void dismiss_workers(struct wall_engine *engine)
{
    workers_stop(engine->workers);
    for (struct work_item work_item;
         workers_collect(engine->workers, &work_item) || fifo_pop(&engine->unassigned, &work_item);)
        world_schedule(engine->world, work_item.ticket);
    workers_destroy(engine->workers);
    fifo_free(&engine->unassigned);
}

void wall_engine_run(struct engine_run *run)
{
    static const struct engine_hooks hooks = {
        .export_message = export_message, .run_task = run_task, .drain = pass_observations};
    /* More threads than cores, so that one long computation does not keep others in the queue. */
    const long threads = MAX(THREADS_AT_LEAST, sysconf(_SC_NPROCESSORS_ONLN));
    struct world *world = &run->world;
    struct wall_engine engine = {.run = run,
                                 .world = world,
                                 .controller = run->sink ? controller_create(run) : NULL,
                                 .workers = workers_create((uint32_t)threads, TASK_QUEUE_LIMIT),
                                 .unassigned = fifo_make(sizeof(struct work_item), SIZE_MAX)};
    /* Linux would let every nap run 50 us over. */
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    world->engine = &engine;
    world->hooks = &hooks;
    world->rank = run->ranks.rank;
    world->ranks = run->ranks.count;
    world_begin(world);
    if (run->ranks.count > 1) {
        engine.transport = transport_create(run->ranks, &engine.clock);
        MPI_Barrier(run->ranks.comm);
    }
    engine.clock = run_clock_start();

    run_to_end(&engine);

    if (engine.controller) controller_finish(engine.controller);
    if (!engine.controller && engine.call.has_lost_ranks) watchdog_await_end();
    if (run->lost_ranks.count > 0)
        ranks_abandon();
    else if (engine.transport)
        transport_destroy(engine.transport);
    dismiss_workers(&engine);
    world_free(world);
}
