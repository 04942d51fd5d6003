#include "tests/unit/harness.h"
#include "tests/unit/rehearsal.h"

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
