#include "sim/engine/wall/causal_merge.h"
#include "sim/engine/wall/run_clock.h"
#include "sim/engine/wall/workers.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <semaphore.h>
#include <stdatomic.h>

#define WALL "[run]\nclock = wall\n"

/* Only a broken program keeps a test waiting for this long. */
static bool await(sem_t *semaphore)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 60;
    return sem_timedwait(semaphore, &until) == 0;
}

TEST(a_clock_skips_ahead_of_what_it_hears_and_never_back)
{
    struct run_clock clock = run_clock_start();
    run_clock_hear(&clock, HOUR);
    const int64_t first_ns = run_clock_read(&clock);
    CU_ASSERT(first_ns > HOUR);
    run_clock_hear(&clock, SECOND);
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    CU_ASSERT(run_clock_read(&clock) >= first_ns + MILLISECOND);
}

TEST(observations_are_merged_by_time_and_held_back_at_the_limit)
{
    static const int64_t times[3][3] = {{2, 2, 9}, {1, 5, 6}, {3, 5, 12}};
    static const uint32_t order[] = {1, 0, 0, 2, 1, 2, 1, 0, 2};
    struct causal_merge merge = causal_merge_make(3);
    for (uint32_t rank = 3; rank-- > 0;)
        for (size_t i = 0; i < 3; i++)
            causal_merge_add(&merge, rank,
                             &(struct observation){.time_ns = times[rank][i], .node = rank});
    size_t count = 0;
    struct observation taken;
    while (causal_merge_take(&merge, 9, &taken)) CU_ASSERT_EQUAL(taken.node, order[count++]);
    CU_ASSERT_EQUAL(count, 7);
    while (causal_merge_take(&merge, NEVER, &taken)) CU_ASSERT_EQUAL(taken.node, order[count++]);
    CU_ASSERT_EQUAL(count, 9);
    causal_merge_free(&merge);
}

struct gate {
    struct task task;
    sem_t entered;
    sem_t opened;
};

static void pass_gate(struct task *task)
{
    struct gate *gate = OWNER(task, struct gate, task);
    sem_post(&gate->entered);
    await(&gate->opened);
}

TEST(a_full_queue_refuses_a_task_and_one_worker_keeps_the_order)
{
    struct gate gate = {.task.run = pass_gate};
    sem_init(&gate.entered, 0, 0);
    sem_init(&gate.opened, 0, 0);
    struct workers *workers = workers_create(1, 2);
    char tickets[3];
    CU_ASSERT(workers_give(workers, (struct work_item){&gate.task, &tickets[0]}));
    CU_ASSERT(await(&gate.entered));
    CU_ASSERT(workers_give(workers, (struct work_item){&gate.task, &tickets[1]}));
    CU_ASSERT(workers_give(workers, (struct work_item){&gate.task, &tickets[2]}));
    CU_ASSERT_FALSE(workers_give(workers, (struct work_item){&gate.task, NULL}));
    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        struct work_item work_item = {0};
        CU_ASSERT_FALSE(workers_collect(workers, &work_item));
        sem_post(&gate.opened);
        workers_wait(workers, 60 * SECOND);
        CU_ASSERT(workers_collect(workers, &work_item));
        CU_ASSERT_PTR_EQUAL(work_item.ticket, &tickets[i]);
    }
    workers_stop(workers);
    workers_destroy(workers);
}

/* A model whose first gradient lasts until 20 others have been computed. */
static atomic_int gradients_begun;
static atomic_bool was_overtaken;
static sem_t overtaken;

static uint32_t describe(const struct psim_model_config *config, struct psim_variable *variables)
{
    variables[0] = (struct psim_variable){.name = "weight", .rows = config->inputs, .columns = 1};
    return 1;
}

static void dawdle(const struct psim_model_config *config, struct psim_pass *pass)
{
    (void)config;
    const int number = pass->gradient ? gradients_begun++ : -1;
    if (number == 0) was_overtaken = await(&overtaken);
    if (number == 20) sem_post(&overtaken);
}

TEST(a_long_computation_holds_up_no_other_node_of_its_rank)
{
    static const struct psim_model_type model = {
        .name = "dawdler", .task = PSIM_ANY_TASK, .describe = describe, .evaluate = dawdle};
    static const struct psim_model_type *const models[] = {&model, NULL};
    static const struct psim_plugin plugin = {.version = PSIM_PLUGIN_VERSION, .models = models};
    sem_init(&overtaken, 0, 0);
    json_t *summary = run_whole(
        WALL "[model]\nkind = dawdler\n[train]\nmode = async\nsteps = 10\ncompute = 0", &plugin);
    CU_ASSERT(was_overtaken);
    CU_ASSERT_EQUAL(json_number_at(summary, "gradients.applied"), 30);
    json_decref(summary);
}

TEST(more_computations_than_the_queue_holds_all_get_done)
{
    CU_ASSERT(scenario_passes(WALL "[cluster]\ntrainers = 500\n[train]\nsteps = 3\ncompute = 0\n"
                                   "[expect]\ngradients.applied = 1500\n"
                                   "same_parameters_as = fault_free"));
}

TEST(no_step_is_shorter_than_its_injected_times)
{
    CU_ASSERT(scenario_passes(WALL "[train]\nsteps = 5\ncompute = 5ms\nupdate = 2ms\n"
                                   "[network]\nlatency = 1ms\n"
                                   "[expect]\nstep_time.p50 = >= 15ms\ntime = >= 75ms"));
}

TEST(a_time_limit_ends_a_long_wait)
{
    CU_ASSERT(scenario_passes(WALL "time_limit = 30ms\n[train]\ncompute = 1h\n"
                                   "[expect]\noutcome = stopped\ntime = 30ms\nupdates = 0"));
}

TEST(a_computation_longer_than_the_stall_limit_is_no_hang)
{
    CU_ASSERT(scenario_passes(WALL "stall_limit = 10ms\n[train]\nsteps = 1\ncompute = 100ms"));
}
