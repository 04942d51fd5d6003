/* Descent on gradients that are tau updates old converges exactly when
 * rate * curvature < 2 sin(pi / (4 tau + 2)). */
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <math.h>
#include <string.h>

static uint32_t describe(const struct psim_model_config *config, struct psim_variable *variables)
{
    (void)config;
    variables[0] = (struct psim_variable){.name = "w", .rows = 1, .columns = 1};
    return 1;
}

/* (w - 1)^2 / 2 whatever the rows, so the curvature is 1 and there is no noise. */
static void evaluate(const struct psim_model_config *config, struct psim_pass *pass)
{
    (void)config;
    const double error = pass->parameters[0] - 1.0;
    pass->loss_sum = pass->rows * error * error / 2;
    if (pass->gradient) pass->gradient[0] = (float)error;
}

static json_t *descend(int delay, double share_of_limit)
{
    static const struct psim_model_type bowl = {
        .name = "bowl", .describe = describe, .evaluate = evaluate};
    static const struct psim_model_type *const models[] = {&bowl, NULL};
    static const struct psim_plugin plugin = {.version = PSIM_PLUGIN_VERSION, .models = models};
    struct text text = {0};
    text_add(&text,
             "[cluster]\ntrainers = %d\n[data]\nrows = 8\n[model]\nkind = bowl\n"
             "[train]\nmode = async\nsteps = 10000\nlearning_rate = %.9f\n",
             delay + 1, share_of_limit * 2 * sin(M_PI / (4 * delay + 2)));
    for (int t = 1; t <= delay; t++) text_add(&text, "[node trainer:%d]\nstart = %dms\n", t, t);
    json_t *summary = run_whole(text.items, &plugin);
    free(text.items);
    return summary;
}

TEST(the_edge_of_stability_is_where_theory_puts_it)
{
    static const int delays[] = {1, 2, 7};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        json_t *below = descend(delays[i], 0.98);
        json_t *above = descend(delays[i], 1.02);
        CU_ASSERT_STRING_EQUAL(json_text_at(below, "outcome"), "completed");
        CU_ASSERT(json_number_at(below, "loss") < 1e-9);
        CU_ASSERT_STRING_EQUAL(json_text_at(above, "outcome"), "diverged");
        CU_ASSERT_EQUAL(json_number_at(above, "incident.staleness"), delays[i]);
        json_decref(below);
        json_decref(above);
    }
}
