/* A job with `total_steps` ends when they are done, whoever does them. */
#include "src/base/memory.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

static const char JOB[] = "[cluster]\ntrainers = 4\nservers = 2\n[model]\nkind = none\n"
                          "[network]\nlatency = 1us\n[train]\ncompute = 1s\ntotal_steps = 400\n";

TEST(trainers_that_join_as_planned_shorten_the_job_in_every_mode)
{
    static const char *const modes[] = {"async", "ssp", "half_async", "geo\nk_steps = 5",
                                        "async\n[communicator]\nsend_wait_times = 0"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        CU_ASSERT(scenario_passes("%smode = %s\n[node trainer:2-3]\nstart = 50s\n[expect]\n"
                                  "time = 125s..125.01s\ngradients.applied = 400\ngoodput = > 0.99",
                                  JOB, modes[i]));
    /* They come in the middle of step 50, and the barrier waits half a second for them. */
    CU_ASSERT(scenario_passes("%s[barrier]\ntimeout = 2s\n[node trainer:2-3]\nstart = 49.5s\n"
                              "[expect]\ntime = 125.5s..125.51s\ngradients.applied = 402",
                              JOB));
}

TEST(the_others_do_the_steps_of_a_trainer_that_is_gone)
{
    static const char *const fates[] = {"kind = crash", "kind = crash\nrestart_after = 1h",
                                        "kind = leave"};
    for (size_t i = 0; i < COUNT_OF(fates); i++)
        CU_ASSERT(scenario_passes("%smode = async\n[fault f]\n%s\nnode = trainer:0\nat = 40.5s\n"
                                  "[expect]\ntime = 120s..120.01s\ngradients.applied = 400",
                                  JOB, fates[i]));
}

TEST(steps_that_a_rollback_undoes_are_done_again)
{
    CU_ASSERT(scenario_passes("%s[checkpoint]\nevery = 30\n[fault f]\nkind = crash\n"
                              "node = server:1\nat = 40.5s\nrestart_after = 0\n[expect]\n"
                              "time = 110.5s..110.51s\ngradients.applied = 400\n"
                              "gradients.rolled_back = 40",
                              JOB));
}

TEST(a_job_whose_trainers_all_end_short_of_its_steps_is_not_complete)
{
    CU_ASSERT(scenario_passes("%s[node trainer:*]\nsteps = 99\n[expect]\noutcome = aborted", JOB));
    CU_ASSERT(scenario_passes("[train]\nmode = allreduce\ntotal_steps = 31\n[node trainer:*]\n"
                              "steps = 10\n[expect]\noutcome = aborted"));
}

TEST(a_ring_counts_only_those_that_contribute)
{
    CU_ASSERT(scenario_passes("[train]\nmode = allreduce\ntotal_steps = 30\n[node trainer:1]\n"
                              "steps = 4\n[expect]\nupdates = 13\ngradients.applied = 30"));
}
