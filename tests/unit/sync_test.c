#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

TEST(the_empty_scenario_learns_the_mean_of_random_labels)
{
    CU_ASSERT(
        scenario_passes("[expect]\nloss = 0.245..0.26\nupdates = 139\nmodel.parameters = 14"));
}

TEST(a_step_is_compute_and_four_round_trips)
{
    for (int servers = 1; servers <= 3; servers++)
        CU_ASSERT(scenario_passes("[cluster]\nservers = %d\n[network]\nlatency = 1ms\n"
                                  "[train]\nupdate = 3ms\n"
                                  "[expect]\nstep_time.mean = 21ms\nstep_time.max = 21ms",
                                  servers));
}

TEST(servers_heters_and_delays_change_no_bit_of_the_result)
{
    static const char *const models[] = {"linear", "logistic", "softmax", "mlp", "ctr"};
    static const char *const clusters[] = {
        "servers = 1",
        "servers = 3",
        "heters = 2",
        "servers = 2\nheters = 1\n[network]\nlatency = exponential(5ms)\nbandwidth = 1MB/s",
    };
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        json_t *summaries[COUNT_OF(clusters)];
        for (size_t c = 0; c < COUNT_OF(clusters); c++) {
            summaries[c] =
                run_whole_format("[data]\nrows = 200\nfeatures = 700\n[model]\nkind = %s\n"
                                 "[train]\noptimizer = adam\nlearning_rate = 0.001\n"
                                 "epochs = 2\n[cluster]\n%s",
                                 models[m], clusters[c]);
            CU_ASSERT_EQUAL(json_number_at(summaries[c], "updates"), 6);
            CU_ASSERT_STRING_EQUAL(json_text_at(summaries[c], "parameters_digest"),
                                   json_text_at(summaries[0], "parameters_digest"));
        }
        for (size_t c = 0; c < COUNT_OF(clusters); c++) json_decref(summaries[c]);
    }
}
