#include "src/base/memory.h"
#include "src/base/random.h"
#include "src/model/gradient.h"
#include "tests/unit/harness.h"

#include <math.h>

enum { ROWS = 5, FEATURES = 3, SLOTS = 2 };

static const uint32_t ALL_ROWS[ROWS] = {0, 1, 2, 3, 4};

struct gradient_case {
    struct model model;
    struct dataset data;
    float inputs[ROWS * FEATURES];
    float labels[ROWS];
    struct payload *parameters;
};

static struct batch all_rows(const struct gradient_case *problem)
{
    return (struct batch){&problem->data, ALL_ROWS, ROWS};
}

static void fill(float *values, size_t count, struct random *random)
{
    for (size_t i = 0; i < count; i++) values[i] = (float)(0.7 * random_normal(random));
}

static void pose(struct gradient_case *problem, struct model model)
{
    /* A slot may be empty, or hold several ids; and an id may come twice, even in one slot. */
    static size_t id_offsets[ROWS * SLOTS + 1] = {0, 1, 3, 3, 4, 6, 7, 8, 9, 10, 12};
    static uint64_t ids[] = {7, 9, UINT64_MAX, 7, 0, 0, 9, 1ULL << 40, 7, 9, 0, 3};
    /* A seed with which few units are dead, and none is so near its kink as to spoil a slope. */
    struct random random = {.seed = 2};
    const uint32_t classes = model.config.classes;
    problem->model = model;
    problem->model.config.inputs = FEATURES + SLOTS * model.embedding;
    CU_ASSERT_PTR_NULL(model_describe(&problem->model));
    problem->data = (struct dataset){.rows = ROWS,
                                     .features = FEATURES,
                                     .slots = model.embedding > 0 ? SLOTS : 0,
                                     .classes = classes,
                                     .inputs = problem->inputs,
                                     .labels = problem->labels,
                                     .id_offsets = id_offsets,
                                     .ids = ids};
    fill(problem->inputs, COUNT_OF(problem->inputs), &random);
    fill(problem->labels, ROWS, &random);
    for (uint32_t row = 0; row < ROWS && classes > 0; row++)
        problem->labels[row] = (float)(row % classes);

    struct payload *used = gradient_ids(&problem->model, all_rows(problem));
    struct payload_shape shape = {problem->model.parameter_count, used ? used->shape.ids : 0};
    shape.rows = shape.ids * model.embedding;
    problem->parameters = payload_new(shape);
    for (size_t k = 0; used && k < shape.ids; k++)
        payload_ids(problem->parameters)[k] = payload_ids(used)[k];
    fill(payload_dense(problem->parameters), shape.dense + shape.rows, &random);
    payload_release(used);
}

static struct payload *gradient_of(const struct gradient_case *problem)
{
    const struct model *model = &problem->model;
    struct payload *inputs = gradient_gather(model, all_rows(problem), problem->parameters, NULL);
    struct payload *dense = gradient_dense(model, payload_dense(problem->parameters), inputs);
    payload_release(inputs);
    return gradient_scatter(model, all_rows(problem), dense);
}

static double loss_of(const struct gradient_case *problem)
{
    return model_score(&problem->model, problem->parameters, &problem->data, ROWS).loss;
}

static double slope_by(const struct gradient_case *problem, float *parameter)
{
    const float middle = *parameter;
    const float high = *parameter = middle + 0x1p-9F;
    const double above = loss_of(problem);
    const float low = *parameter = middle - 0x1p-9F;
    const double below = loss_of(problem);
    *parameter = middle;
    return (above - below) / (high - low);
}

/* The sparse rows follow the dense values, in the parameters and in the gradient. */
static void check_gradient(struct model model)
{
    for (int has_penalty = 0; has_penalty <= 1; has_penalty++) {
        struct gradient_case problem;
        model.l2 = 0.3 * has_penalty;
        pose(&problem, model);
        struct payload *gradient = gradient_of(&problem);
        const size_t count = problem.parameters->shape.dense + problem.parameters->shape.rows;
        CU_ASSERT_EQUAL(gradient->shape.dense + gradient->shape.rows, count);
        size_t telling = 0;
        for (size_t i = 0; i < count; i++) {
            const double slope = slope_by(&problem, payload_dense(problem.parameters) + i);
            CU_ASSERT_DOUBLE_EQUAL(payload_dense(gradient)[i], slope, 3e-4);
            telling += fabs(slope) > 3e-3;
        }
        CU_ASSERT(2 * telling > count); /* Dead units would agree with anything. */
        payload_release(gradient);
        payload_release(problem.parameters);
    }
}

static struct psim_model_config layers(uint32_t classes, uint32_t count)
{
    static const uint32_t hidden[] = {6, 5};
    return (struct psim_model_config){.classes = classes, .hidden_count = count, .hidden = hidden};
}

TEST(linear_passes_finite_differences)
{
    check_gradient((struct model){.type = &linear_model});
}

TEST(logistic_passes_finite_differences)
{
    check_gradient((struct model){.type = &logistic_model, .config.classes = 2});
}

TEST(softmax_passes_finite_differences)
{
    check_gradient((struct model){.type = &softmax_model, .config.classes = 2});
    check_gradient((struct model){.type = &softmax_model, .config.classes = 4});
}

TEST(mlp_passes_finite_differences)
{
    for (uint32_t depth = 1; depth <= 2; depth++)
        for (uint32_t classes = 0; classes <= 4; classes += 2)
            check_gradient((struct model){.type = &mlp_model, .config = layers(classes, depth)});
}

TEST(ctr_and_its_embeddings_pass_finite_differences)
{
    for (uint32_t depth = 1; depth <= 2; depth++)
        check_gradient(
            (struct model){.type = &ctr_model, .config = layers(2, depth), .embedding = 3});
}

TEST(l2_is_half_the_squared_weights_without_biases_or_embeddings)
{
    struct gradient_case problem;
    pose(&problem, (struct model){.type = &ctr_model, .config = layers(2, 1), .embedding = 3});
    const double plain = loss_of(&problem);
    const float *values = payload_dense(problem.parameters);
    double squares = 0;
    /* 9 x 6 weights, 6 biases, 6 weights, and the last bias. */
    for (size_t i = 0; i < 66; i++)
        squares += i < 54 || i >= 60 ? (double)values[i] * values[i] : 0;
    problem.model.l2 = 0.5;
    CU_ASSERT_DOUBLE_EQUAL(loss_of(&problem) - plain, 0.25 * squares, 1e-6);
    payload_release(problem.parameters);
}

TEST(a_classifier_that_is_sure_and_wrong_has_a_finite_loss_and_gradient)
{
    const struct psim_model_type *const types[] = {&logistic_model, &softmax_model};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        struct gradient_case problem;
        pose(&problem, (struct model){.type = types[t], .config.classes = 2});
        for (size_t i = 0; i < COUNT_OF(problem.inputs); i++) problem.inputs[i] *= 1e6F;
        struct payload *gradient = gradient_of(&problem);
        CU_ASSERT(isfinite(loss_of(&problem)) && loss_of(&problem) > 1e3);
        for (size_t i = 0; i < gradient->shape.dense; i++)
            CU_ASSERT(isfinite(payload_dense(gradient)[i]));
        payload_release(gradient);
        payload_release(problem.parameters);
    }
}
