/* An elastic ring forms again when a trainer is lost, comes back or starts later. */
#include "src/base/memory.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

static const char JOB[] = "[cluster]\ntrainers = 4\n[data]\nrows = 120\n[train]\nmode = allreduce\n"
                          "elastic = yes\nsteps = 8\noptimizer = adam\n"
                          "compute = uniform(5ms, 15ms)\n";

static const char TIMED[] =
    "[cluster]\ntrainers = 4\n[model]\nkind = none\n[network]\nlatency = 1us\n"
    "[train]\nmode = allreduce\nelastic = yes\ncompute = 1s\n";

TEST(a_trainer_that_restarts_in_time_changes_no_bit)
{
    static const char *const points[] = {"", "before push", "after push", "after push.reply"};
    for (size_t p = 0; p < COUNT_OF(points); p++)
        for (int step = 1; step <= 8; step++)
            CU_ASSERT(scenario_passes("%s[model]\nkind = %s\n[fault f]\nkind = crash\n"
                                      "node = trainer:%d\nat = step %d %s\nrestart_after = 1s\n"
                                      "[expect]\nsame_parameters_as = fault_free\nupdates = 8\n"
                                      "evictions = 0\nrestarts = 1",
                                      JOB, step % 3 ? "linear" : "ctr", step % 4, step, points[p]));
}

TEST(the_ring_goes_on_without_any_trainer_after_one_timeout)
{
    for (int trainer = 0; trainer < 4; trainer++)
        CU_ASSERT(
            scenario_passes("%ssteps = 10\n[barrier]\ntimeout = 20s\n[fault f]\nkind = crash\n"
                            "node = trainer:%d\nat = step 4\n[expect]\nupdates = 10\n"
                            "time = 30.2s..30.21s\nevictions = 1\nculprits = trainer:%d\n"
                            "gradients.applied = 33",
                            TIMED, trainer, trainer));
}

TEST(an_evicted_trainer_comes_back_with_the_others_parameters)
{
    CU_ASSERT(scenario_passes("%s[barrier]\ntimeout = 30ms\n[fault f]\nkind = pause\n"
                              "node = trainer:0\nat = step 2\nfor = 70ms\n[expect]\nupdates = 8\n"
                              "evictions = 1\nnodes.trainer:0.step = 8\ngradients.discarded = 1",
                              JOB));
}

/* They come at the end of step 50, whose gradients are kept while the ring forms. */
TEST(trainers_that_start_later_share_the_steps)
{
    CU_ASSERT(scenario_passes("%stotal_steps = 400\n[node trainer:2-3]\nstart = 50s\n[expect]\n"
                              "time = 126s..126.01s\ngradients.applied = 402\ngradients.lost = 0",
                              TIMED));
}

TEST(a_ring_that_has_lost_its_parameters_ends)
{
    CU_ASSERT(scenario_passes("%s[fault f]\nkind = crash\nnode = *\nat = step 3\nfor = 1s\n"
                              "[expect]\noutcome = aborted\ndiagnosis.last.fault = f",
                              JOB));
}

TEST(a_ring_that_cannot_close_does_not_form_for_ever)
{
    CU_ASSERT(scenario_passes("%s[fault f]\nkind = partition\nnode = trainer:1\npeer = trainer:2\n"
                              "[expect]\noutcome = aborted\ndiagnosis.last.fault = f",
                              JOB));
}
