#include "src/ps/table/shard.h"
#include "tests/unit/fake_host.h"
#include "tests/unit/harness.h"

#include <math.h>

enum { COLUMNS = 5, STEPS = 4, ROW_ID = 77 };

static const char *const NAMES[] = {"sgd", "momentum", "adagrad", "adam"};
static const float START[COLUMNS] = {1, -2, 0.5F, 0, 3};
/* The fourth column is so small that epsilon decides it. */
static const float GRADIENTS[STEPS][COLUMNS] = {{0.5F, -1, 0, 1e-8F, 100},
                                                {-0.25F, -1, 0, 1e-10F, 0.01F},
                                                {2, 0.125F, 3, -1e-9F, -50},
                                                {0, 4, -0.5F, 0, 1}};
/* From optimizer_values.py, with PyTorch 1.13.0. */
static const double PYTORCH[][COLUMNS] = {
    {0.774999976, -2.2125001, 0.249999985, -9.09999964e-10, -2.10099983},
    {0.515799999, -1.80884993, -0.0199999958, -3.27609984e-09, -21.9927101},
    {0.848412633, -1.93233395, 0.416439891, -0.0901480913, 2.94381714},
    {0.751366198, -1.76386869, 0.394061923, -0.107377097, 2.80021024},
};

/* The columns over and over in the dense values, and once in a sparse row. */
static struct payload *tiled(const struct model *model, const float *columns)
{
    struct payload *payload = payload_new(
        (struct payload_shape){.dense = model->parameter_count, .ids = 1, .rows = COLUMNS});
    payload->batch_rows = 1;
    payload_ids(payload)[0] = ROW_ID;
    for (size_t i = 0; i < model->parameter_count; i++)
        payload_dense(payload)[i] = columns[i % COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) payload_rows(payload)[i] = columns[i];
    return payload;
}

static bool all_near(const float *values, size_t count, const double *columns)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabs(values[i] - columns[i % COLUMNS]) <= 2e-6 * fabs(columns[i % COLUMNS])))
            return false;
    return true;
}

typedef void descent(struct shard *shard, struct payload *gradient);

static void check_optimizers(descent *descend)
{
    for (size_t kind = 0; kind < COUNT_OF(NAMES); kind++) {
        struct fake_host *fake_host =
            fake_host_create("[data]\nrows = 9\n[model]\nkind = ctr\nembedding = %d\nhidden = 301\n"
                             "[train]\noptimizer = %s\nlearning_rate = 0.1",
                             COLUMNS, NAMES[kind]);
        const struct job *job = fake_host->plan->job;
        struct shard *shard = shard_create(&job->layout, 0, &job->optimizer);
        struct payload *start = tiled(job->model, START);
        shard_assign(shard, start);
        for (size_t step = 0; step < STEPS; step++) {
            struct payload *gradient = tiled(job->model, GRADIENTS[step]);
            descend(shard, gradient);
            payload_release(gradient);
        }
        struct payload *end = shard_read(shard, start, true);
        CU_ASSERT(all_near(payload_dense(end), job->model->parameter_count, PYTORCH[kind]));
        CU_ASSERT(all_near(payload_find_row(end, ROW_ID), COLUMNS, PYTORCH[kind]));
        payload_release(end);
        payload_release(start);
        shard_destroy(shard);
        fake_host_destroy(fake_host);
    }
}

static void at_once(struct shard *shard, struct payload *gradient)
{
    CU_ASSERT(shard_descend(shard, gradient, ALL_VARIABLES));
}

static void as_a_mean(struct shard *shard, struct payload *gradient)
{
    CU_ASSERT(shard_descend_mean(shard, (struct payload *[]){gradient, gradient}, 2));
}

static void by_variable(struct shard *shard, struct payload *gradient)
{
    for (uint32_t variable = 0; variable <= shard->layout->model->variable_count; variable++) {
        struct payload *part = layout_cut(shard->layout, gradient, 0, variable);
        CU_ASSERT(shard_descend(shard, part, variable));
        payload_release(part);
    }
}

TEST(an_async_update_matches_pytorch)
{
    check_optimizers(at_once);
}

TEST(a_sync_update_matches_pytorch)
{
    check_optimizers(as_a_mean);
}

TEST(a_communicators_updates_match_pytorch)
{
    check_optimizers(by_variable);
}
