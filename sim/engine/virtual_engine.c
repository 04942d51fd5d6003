/* The ranks agree on the earliest pending time T, and each runs its events in [T, T + lookahead).
 * No message is faster than the lookahead, so none sent in a window is due in it. One rank alone
 * goes through the same windows, and so ends a run at the same event, as do ranks that take turns.
 */
#include "sim/engine/turns.h"
#include "sim/engine/window_exchange.h"
#include "src/base/duration.h"

/* Effort is counted in events, and roughly stands for the host's time. */
enum { EFFORT_PER_STOP_CHECK = 4096, EFFORT_PER_WINDOW = 16, PARAMETERS_PER_EFFORT = 16 };

struct engine {
    struct engine_run *run;
    struct termination termination;
    struct window_exchange *exchange; /* NULL on one rank. */
    struct turns *turns;              /* NULL unless the ranks are taking turns. */
    uint64_t effort;                  /* Since `should_stop` was last asked. */
};

static void export_message(struct world *world, const struct event *event)
{
    struct engine *engine = world->engine;
    if (engine->turns)
        turns_export(engine->turns, event);
    else
        window_exchange_export(engine->exchange, event);
}

static void drain(struct world *world)
{
    struct engine *engine = world->engine;
    for (size_t i = 0; world->saw_lifecycle && i < world->observations.count; i++)
        termination_observe(&engine->termination, &world->observations.items[i]);
    engine->run->sink->take(engine->run->sink, world->observations.items,
                            world->observations.count);
    world->observations.count = 0;
    world->saw_lifecycle = false;
}

static struct outlook own_outlook(struct engine *engine)
{
    struct engine_run *run = engine->run;
    struct world *world = &run->world;
    struct outlook outlook = {world->liveness, world_next_time(world),   world->now_ns,
                              world->messages, world->exported_messages, false};
    engine->effort += EFFORT_PER_WINDOW + world->workload->step_cost / PARAMETERS_PER_EFFORT;
    if (run->should_stop && engine->effort >= EFFORT_PER_STOP_CHECK) {
        engine->effort = 0;
        outlook.wants_stop = run->should_stop(run->stop_context);
    }
    return outlook;
}

static struct outlook look_around(struct engine *engine)
{
    struct outlook outlook = own_outlook(engine);
    if (engine->exchange)
        window_exchange_run(engine->exchange, &outlook);
    else if (engine->run->world.saw_lifecycle)
        drain(&engine->run->world);
    return outlook;
}

static void run_window(struct engine *engine, int64_t end_ns, bool shutdown_only)
{
    struct world *world = &engine->run->world;
    if (!engine->exchange && !shutdown_only) engine->effort += world_run_before(world, end_ns);
    while (world_next_time(world) < end_ns) {
        const struct event_key key = world->queue.earliest->key;
        if (shutdown_only && !world_event_ends_job(world, world->queue.earliest)) {
            world_skip_next(world);
            continue;
        }
        world_run_next(world, key.time_ns);
        engine->effort++;
        if (engine->exchange) window_exchange_stamp(engine->exchange, key);
    }
}

static bool has_violation(struct engine *engine)
{
    struct engine_run *run = engine->run;
    if (!run->violation_count) return false;
    if (!engine->exchange) drain(&run->world);
    uint64_t count = *run->violation_count;
    if (engine->exchange) MPI_Bcast(&count, 1, MPI_UINT64_T, 0, run->ranks.comm);
    return count > 0;
}

/* False if the run is over. A stop at t is known to all ranks only after t's window, so everything
 * before t + lookahead runs, on one rank too. */
static bool open_window(struct engine *engine, const struct outlook *outlook, int64_t *end_ns)
{
    const struct plan *plan = engine->run->world.plan;
    const struct verdict *verdict = &engine->termination.verdict;
    if (has_violation(engine))
        termination_rule(&engine->termination, OUTCOME_ABORTED, outlook->last_ns);
    if (verdict->outcome == OUTCOME_OPEN) {
        termination_look_ahead(&engine->termination, &outlook->liveness, outlook->next_ns);
        if (outlook->wants_stop)
            termination_rule(&engine->termination, OUTCOME_STOPPED, outlook->last_ns);
        if (verdict->outcome != OUTCOME_OPEN) return false;
    }
    const int64_t from_ns = verdict->outcome == OUTCOME_OPEN ? outlook->next_ns : verdict->time_ns;
    *end_ns = MIN(MIN(plan->scenario->time_limit_ns, TIME_MAX) + 1, from_ns + plan->lookahead_ns);
    return outlook->next_ns < *end_ns;
}

static void run_to_verdict(struct engine *engine)
{
    for (int64_t end_ns = 0;;) {
        const struct outlook outlook = look_around(engine);
        if (!open_window(engine, &outlook, &end_ns)) return;
        run_window(engine, end_ns, false);
    }
}

/* False if the run is over. Otherwise the next event is another rank's. */
static bool take_turn(struct engine *engine, struct turn *turn)
{
    struct world *world = &engine->run->world;
    for (;;) {
        if (turns_next_time(engine->turns) >= turn->window_end_ns) {
            turns_drain(engine->turns);
            struct outlook outlook = own_outlook(engine);
            outlook.next_ns = turns_next_time(engine->turns);
            outlook.last_ns = turn->last_ns;
            if (!open_window(engine, &outlook, &turn->window_end_ns)) return false;
        }
        if (!turns_may_go_on(engine->turns)) return true;
        turn->last_ns = world_next_time(world);
        world_run_next(world, turn->last_ns);
        engine->effort++;
    }
}

static void run_to_verdict_in_turns(struct engine *engine)
{
    struct turns *turns = engine->turns = turns_create(engine->run, &engine->termination);
    struct turn turn = {0};
    for (bool has_turn = engine->run->ranks.rank == 0 || turns_await(turns, &turn); has_turn;) {
        has_turn = take_turn(engine, &turn);
        if (has_turn)
            turns_pass(turns, turn);
        else
            turns_end(turns);
        has_turn = has_turn && turns_await(turns, &turn);
    }
    /* So that no packet of the exchanges that follow is taken for one of these. */
    MPI_Barrier(engine->run->ranks.comm);
    turns_destroy(turns);
    engine->turns = NULL;
}

static void deliver_shutdown(struct engine *engine)
{
    for (int64_t next_ns; (next_ns = look_around(engine).next_ns) < TIME_MAX;)
        run_window(engine, next_ns + engine->run->world.plan->lookahead_ns, true);
}

static void dump_state(struct engine *engine)
{
    struct world *world = &engine->run->world;
    const uint32_t nodes = cluster_size(&world->plan->workload.cluster);
    for (uint32_t node = world->rank; node < nodes; node += world->ranks) {
        world_dump_state(world, node, engine->termination.verdict.time_ns);
        if (engine->exchange)
            window_exchange_stamp(engine->exchange, (struct event_key){NEVER, node});
    }
}

void virtual_engine_run(struct engine_run *run)
{
    static const struct engine_hooks alone = {.drain = drain};
    static const struct engine_hooks together = {.export_message = export_message};
    struct world *world = &run->world;
    struct engine engine = {
        .run = run, .termination = termination_make(world->plan), .effort = EFFORT_PER_STOP_CHECK};
    if (run->ranks.count > 1) engine.exchange = window_exchange_create(run, &engine.termination);
    world->engine = &engine;
    world->hooks = engine.exchange ? &together : &alone;
    world->rank = run->ranks.rank;
    world->ranks = run->ranks.count;
    world_begin(world);

    (engine.exchange && world->plan->layout == LAYOUT_TURNS ? run_to_verdict_in_turns
                                                            : run_to_verdict)(&engine);
    run->verdict = engine.termination.verdict;
    if (!engine.exchange) drain(world);
    if (run->sink) run->sink->close(run->sink, run->verdict);
    if (run->verdict.outcome == OUTCOME_COMPLETED) deliver_shutdown(&engine);
    dump_state(&engine);
    const struct outlook outlook = look_around(&engine);
    if (!engine.exchange) drain(world);
    run->messages = outlook.messages;
    run->mpi_messages = outlook.mpi_messages;

    world_free(world);
    if (engine.exchange) window_exchange_destroy(engine.exchange);
    termination_free(&engine.termination);
}
