/* The ranks agree on the earliest pending time T, and each runs its events in [T, T + lookahead).
 * No message is faster than the lookahead, so none sent in a window is due in it. One rank alone
 * goes through the same windows, and so ends a run at the same event. */
#include "sim/engine/window_exchange.h"
#include "src/base/duration.h"

/* Effort is counted in events, and roughly stands for the host's time. */
enum { EFFORT_PER_STOP_CHECK = 4096, EFFORT_PER_WINDOW = 16, PARAMETERS_PER_EFFORT = 16 };

struct engine {
    struct engine_run *run;
    struct termination termination;
    struct window_exchange *exchange; /* NULL on one rank. */
    uint64_t effort;                  /* Since `should_stop` was last asked. */
};

static void export_message(struct world *world, const struct event *event)
{
    window_exchange_export(((struct engine *)world->engine)->exchange, event);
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

static struct outlook look_around(struct engine *engine)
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
    if (engine->exchange)
        window_exchange_run(engine->exchange, &outlook);
    else if (world->saw_lifecycle)
        drain(world);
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

/* A stop at t is known to all ranks only after t's window, so everything before t + lookahead
 * runs, on one rank too. */
static void run_to_verdict(struct engine *engine)
{
    const struct plan *plan = engine->run->world.plan;
    const struct verdict *verdict = &engine->termination.verdict;
    const int64_t past_limit_ns = MIN(plan->scenario->time_limit_ns, TIME_MAX) + 1;
    for (;;) {
        const struct outlook outlook = look_around(engine);
        if (has_violation(engine))
            termination_rule(&engine->termination, OUTCOME_ABORTED, outlook.last_ns);
        if (verdict->outcome == OUTCOME_OPEN) {
            termination_look_ahead(&engine->termination, &outlook.liveness, outlook.next_ns);
            if (outlook.wants_stop)
                termination_rule(&engine->termination, OUTCOME_STOPPED, outlook.last_ns);
            if (verdict->outcome != OUTCOME_OPEN) return;
        }
        const int64_t from_ns =
            verdict->outcome == OUTCOME_OPEN ? outlook.next_ns : verdict->time_ns;
        const int64_t end_ns = MIN(past_limit_ns, from_ns + plan->lookahead_ns);
        if (outlook.next_ns >= end_ns) return;
        run_window(engine, end_ns, false);
    }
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

    run_to_verdict(&engine);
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
