#include "src/base/duration.h"
#include "src/base/random.h"
#include "src/model/gradient.h"
#include "tests/unit/fake_host.h"
#include "tests/unit/harness.h"

#include <math.h>

enum { STEPS = 30, VARIABLES = 4 };

/* With one row, and parameters that never change, all gradients are the same. */
static struct fake_host *start_trainer(uint32_t threads, const char *settings)
{
    struct fake_host *fake_host =
        fake_host_create("[cluster]\ntrainers = 1\n[data]\nrows = 1\nfeatures = 2\n"
                         "[model]\nkind = mlp\nhidden = 3\ntask = regression\n"
                         "[train]\nmode = async\nsteps = %d\nthreads = %u\n[communicator]\n%s",
                         STEPS, threads, settings);
    fake_host_start(fake_host, ROLE_TRAINER, 0);
    fake_host_answer_all(fake_host, MESSAGE_JOIN);
    fake_host_answer_all(fake_host, MESSAGE_PULL);
    return fake_host;
}

static uint32_t compute_all_it_can(struct fake_host *fake_host)
{
    while (fake_host->work.count > 0) fake_host_finish_work(fake_host);
    return fake_host->observed[OBS_COMPUTED];
}

TEST(a_full_queue_holds_the_trainer_back_and_a_pop_frees_it)
{
    struct fake_host *fake_host = start_trainer(1, "send_queue_size = 1");
    /* One is on its way, one is queued, and the trainer holds the third. */
    CU_ASSERT_EQUAL(compute_all_it_can(fake_host), 3);
    for (uint32_t variable = 0; variable < VARIABLES; variable++) {
        CU_ASSERT_EQUAL(fake_host->work.count, 0);
        fake_host_answer(fake_host, fake_host_oldest(fake_host, MESSAGE_PUSH), STATUS_OK);
    }
    CU_ASSERT_EQUAL(compute_all_it_can(fake_host), 4);
    fake_host_destroy(fake_host);
}

TEST(a_sender_waits_only_so_long_for_more_to_merge)
{
    struct fake_host *fake_host = start_trainer(1, "max_merge_var_num = 5\nsend_wait_times = 3");
    fake_host_finish_work(fake_host);
    fake_host_wait(fake_host, 20 * MILLISECOND);
    fake_host_finish_work(fake_host);
    fake_host_wait(fake_host, 30 * MILLISECOND - 1);
    CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_PUSH), 0);
    fake_host_wait(fake_host, 1);
    CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_PUSH), VARIABLES);
    CU_ASSERT_EQUAL(fake_host->sent.items[fake_host_oldest(fake_host, MESSAGE_PUSH)].gradients, 2);
    fake_host_destroy(fake_host);
}

TEST(a_pull_follows_enough_pushes)
{
    struct fake_host *fake_host =
        start_trainer(1, "send_queue_size = 1\nmin_send_grad_num_before_recv = 3");
    for (uint32_t step = 1; step <= 3; step++) {
        CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_PULL), 0);
        fake_host_finish_work(fake_host);
        fake_host_answer_all(fake_host, MESSAGE_PUSH);
    }
    CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_PULL), 1);
    fake_host_destroy(fake_host);
}

TEST(without_a_thread_of_its_own_a_pull_holds_up_the_sender)
{
    struct fake_host *fake_host =
        start_trainer(1, "send_queue_size = 1\nindependent_recv_thread = no");
    compute_all_it_can(fake_host);
    fake_host_answer_all(fake_host, MESSAGE_PUSH);
    CU_ASSERT_EQUAL(fake_host->work.count, 0);
    fake_host_answer_all(fake_host, MESSAGE_PULL);
    CU_ASSERT_EQUAL(fake_host->work.count, 1);
    fake_host_destroy(fake_host);
}

TEST(a_trainer_that_leaves_drains_its_queues_first)
{
    struct fake_host *fake_host = start_trainer(1, "send_queue_size = 4\nmax_merge_var_num = 3");
    const uint32_t computed = compute_all_it_can(fake_host);
    CU_ASSERT_EQUAL(computed, 3 + 4 + 1);
    fake_host->node->type->leave(fake_host->node);
    uint32_t pushed = 0;
    while (fake_host_open_count(fake_host, MESSAGE_PUSH) > 0) {
        CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_COMPLETE), 0);
        const size_t push = fake_host_oldest(fake_host, MESSAGE_PUSH);
        pushed += fake_host->sent.items[push].gradients;
        fake_host_answer(fake_host, push, STATUS_OK);
    }
    CU_ASSERT_EQUAL(pushed, VARIABLES * computed);
    CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_COMPLETE), 1);
    fake_host_destroy(fake_host);
}

/* Gradients per variable, by what the trainer has sent. */
struct traffic {
    uint32_t delivered[VARIABLES];
    uint32_t in_flight[VARIABLES];
};

static bool carries_its_gradients(const struct job *job, const struct message *push,
                                  const float *gradient)
{
    const float times = job->communicator.merge == MERGE_SUM ? (float)push->gradients : 1;
    gradient += job->model->offsets[push->variable];
    bool agrees = push->payload->shape.dense == model_variable_size(job->model, push->variable);
    for (size_t i = 0; agrees && i < push->payload->shape.dense; i++)
        agrees = fabsf(payload_dense(push->payload)[i] - times * gradient[i]) < 1e-5F;
    return agrees;
}

/* False unless each variable's pushes go one at a time, and carry every gradient once, in order. */
static bool count_traffic(const struct fake_host *fake_host, const float *gradient,
                          struct traffic *traffic)
{
    const struct job *job = fake_host->plan->job;
    for (size_t i = 0; i < fake_host->sent.count; i++) {
        const struct message *push = &fake_host->sent.items[i];
        if (push->kind != MESSAGE_PUSH) continue;
        if (traffic->in_flight[push->variable] > 0 ||
            push->gradients > job->communicator.max_merge ||
            push->serial != traffic->delivered[push->variable] + push->gradients ||
            !carries_its_gradients(job, push, gradient))
            return false;
        (fake_host->is_answered.items[i] ? traffic->delivered
                                         : traffic->in_flight)[push->variable] += push->gradients;
    }
    return true;
}

/* A variable has room for its queue and for what its sender holds. A thread computes exactly if
 * its last gradient has found room with every variable. */
static bool agrees_with_model(const struct fake_host *fake_host, const float *gradient)
{
    const struct job *job = fake_host->plan->job;
    struct traffic traffic = {0};
    if (!count_traffic(fake_host, gradient, &traffic)) return false;
    const uint32_t computed = fake_host->observed[OBS_COMPUTED];
    uint32_t accepted = computed;
    bool is_drained = true;
    bool has_full_merge_waiting = false;
    for (size_t v = 0; v < VARIABLES; v++) {
        const uint32_t held =
            traffic.in_flight[v] > 0 ? traffic.in_flight[v] : job->communicator.max_merge;
        accepted = MIN(accepted, traffic.delivered[v] + held + job->communicator.queue_size);
        is_drained &= traffic.delivered[v] == STEPS;
    }
    for (size_t v = 0; v < VARIABLES; v++)
        has_full_merge_waiting |= traffic.in_flight[v] == 0 &&
                                  accepted - traffic.delivered[v] >= job->communicator.max_merge;
    const size_t transfers = fake_host_open_count(fake_host, MESSAGE_PUSH);
    const size_t pool = job->communicator.pool_size;
    return fake_host->work.count == MIN(STEPS, accepted + job->threads) - computed &&
           (has_full_merge_waiting ? transfers == pool : transfers <= pool) &&
           fake_host_open_count(fake_host, MESSAGE_COMPLETE) == is_drained;
}

static void act_at_random(struct fake_host *fake_host, struct random *random, double eagerness)
{
    const size_t place = random_below(random, fake_host->sent.count);
    if (fake_host->work.count > 0 && random_unit(random) < eagerness)
        fake_host_finish_work(fake_host);
    else if (!fake_host->is_answered.items[place])
        fake_host_answer(fake_host, place, STATUS_OK);
    else if (fake_host_open_count(fake_host, MESSAGE_PUSH) > 0 && random_below(random, 2))
        fake_host_answer(fake_host, fake_host_oldest(fake_host, MESSAGE_PUSH), STATUS_OK);
    else
        fake_host_wait(fake_host, (int64_t)random_below(random, 8 * MILLISECOND));
}

static struct fake_host *start_at_random(struct random *random)
{
    struct text settings = {0};
    static const char *const keys[] = {"send_queue_size", "max_merge_var_num", "thread_pool_size",
                                       "send_wait_times"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        text_add(&settings, "%s = %d\n", keys[i], 1 + (int)random_below(random, 5));
    text_add(&settings, "merge = %s", random_below(random, 2) ? "sum" : "mean");
    struct fake_host *fake_host =
        start_trainer(1 + (uint32_t)random_below(random, 3), settings.items);
    free(settings.items);
    return fake_host;
}

TEST(any_order_of_events_agrees_with_a_simple_model)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct random random = {.seed = seed};
        struct fake_host *fake_host = start_at_random(&random);
        const struct job *job = fake_host->plan->job;
        const struct batch row = {job->batching.data, (const uint32_t[]){0}, 1};
        struct payload *inputs = gradient_gather(job->model, row, NULL, NULL);
        struct payload *gradient =
            gradient_dense(job->model, payload_dense(job->model->initial), inputs);
        const double eagerness = 0.05 + 0.9 * random_unit(&random);
        bool agrees = true;
        for (int i = 0; i < 5000 && agrees && !fake_host->observed[OBS_FINISHED]; i++) {
            act_at_random(fake_host, &random, eagerness);
            agrees = agrees_with_model(fake_host, payload_dense(gradient));
        }
        CU_ASSERT(agrees);
        CU_ASSERT_EQUAL(fake_host->observed[OBS_FINISHED], 1);
        payload_release(gradient);
        payload_release(inputs);
        fake_host_destroy(fake_host);
    }
}
