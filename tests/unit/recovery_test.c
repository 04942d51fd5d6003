/* In sync mode, faults that the job recovers from change no bit of its result. */
#include "sim/text/text.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

static const char JOB[] = "[cluster]\nservers = 2\n[data]\nrows = 500\nshuffle = yes\n"
                          "[train]\nsteps = 12\noptimizer = adam\n"
                          "compute = uniform(5ms, 15ms)\n[rpc]\ndeadline = 50ms\nretries = 50\n";

static const char *const POINTS[] = {"",
                                     "before push",
                                     "after push",
                                     "before send_barrier",
                                     "after send_barrier",
                                     "before pull",
                                     "after pull",
                                     "before fetch_barrier",
                                     "after fetch_barrier",
                                     "after push.reply",
                                     "after send_barrier.reply",
                                     "after pull.reply",
                                     "after fetch_barrier.reply"};

static const int STEPS[] = {1, 5, 8, 12};
static const char *const DOWNTIMES[] = {"0", "300ms"};

TEST(loss_duplicates_and_reordering_on_every_link)
{
    for (int seed = 1; seed <= 40; seed++)
        CU_ASSERT(scenario_passes(
            "%s[run]\nseed = %d\n[model]\nkind = %s\n"
            "[fault loss]\nkind = drop\nnode = *\nprobability = 0.05\n"
            "[fault twice]\nkind = duplicate\nnode = *\nprobability = 0.1\n"
            "[fault late]\nkind = delay\nnode = *\nprobability = 0.2\nby = exponential(30ms)\n"
            "[expect]\nsame_parameters_as = fault_free\nfaults.loss.fired = > 0",
            JOB, seed, seed % 4 == 0 ? "ctr" : "linear"));
}

static void restart_everywhere(const char *node, const char *checkpoints, const char *expected)
{
    for (size_t p = 0; p < COUNT_OF(POINTS); p++)
        for (size_t s = 0; s < COUNT_OF(STEPS); s++)
            for (size_t d = 0; d < COUNT_OF(DOWNTIMES); d++)
                CU_ASSERT(scenario_passes("%s%s[fault f]\nkind = crash\nnode = %s\n"
                                          "at = step %d %s\nrestart_after = %s\n[expect]\n"
                                          "same_parameters_as = fault_free\nupdates = 12\n%s",
                                          JOB, checkpoints, node, STEPS[s], POINTS[p], DOWNTIMES[d],
                                          STEPS[s] < 12 ? expected : ""));
}

TEST(a_trainer_restarts_at_any_point)
{
    restart_everywhere("trainer:1", "", "restarts = 1");
}

TEST(either_server_restarts_from_a_checkpoint_at_any_point)
{
    static const char checkpoints[] = "[checkpoint]\nevery = 4\nsave = 2ms\nrestore = 3ms\n";
    restart_everywhere("server:0", checkpoints, "rollbacks = 1\nupdates_rolled_back = < 5");
    for (int ms = 1; ms < 140; ms += 3)
        CU_ASSERT(scenario_passes("%s%s[model]\nkind = ctr\n[fault f]\nkind = crash\n"
                                  "node = server:1\nat = %dms\nrestart_after = 20ms\n[expect]\n"
                                  "same_parameters_as = fault_free\nrollbacks = 1",
                                  JOB, checkpoints, ms));
}

TEST(a_lost_gradient_does_change_the_result)
{
    CU_ASSERT(scenario_passes("%s[fault f]\nkind = leave\nnode = trainer:1\nat = step 12", JOB));
    json_t *summary = run_whole_format("%s[fault f]\nkind = leave\nnode = trainer:1\nat = step 12\n"
                                       "[expect]\nsame_parameters_as = fault_free",
                                       JOB);
    CU_ASSERT(json_is_false(json_object_get(summary, "passed")));
    json_decref(summary);
}

TEST(an_evicted_trainer_joins_again_at_the_current_step)
{
    CU_ASSERT(scenario_passes("[train]\nsteps = 40\n[barrier]\ntimeout = 50ms\non_timeout = evict\n"
                              "[fault f]\nkind = pause\nnode = trainer:1\nat = step 5\n"
                              "for = 200ms\n[expect]\nevictions = 1\nupdates = 40\n"
                              "nodes.trainer:1.step = 40\nnodes.trainer:1.applied = 20..30"));
}

TEST(time_is_split_by_what_a_restart_cost)
{
    CU_ASSERT(scenario_passes(
        "[model]\nkind = none\n[train]\nsteps = 10\ncompute = 1s\n[network]\nlatency = 0\n"
        "[checkpoint]\nevery = 4\nsave = 100ms\nrestore = 500ms\n[rpc]\ndeadline = 10ms\n"
        "retries = 1000\n[fault f]\nkind = crash\nnode = server:0\nat = step 7\n"
        "restart_after = 3s\n[expect]\ntime_split.useful = 9.99s..10.02s\n"
        "time_split.saving = 200ms\ntime_split.restarting = 3.5s..3.52s\n"
        "time_split.redone = 2s..2.01s\ntime_split.detecting = 0"));
}

TEST(a_wait_that_ends_in_a_timeout_or_deadline_is_not_useful)
{
    CU_ASSERT(scenario_passes("[barrier]\ntimeout = 2s\n[node trainer:1]\nstart = never\n"
                              "[expect]\noutcome = aborted\ntime_split.detecting = 2s"));
    CU_ASSERT(scenario_passes("[fault f]\nkind = partition\nnode = server:0\nat = step 3\n"
                              "[expect]\noutcome = aborted\ntime_split.useful = < 30ms"));
}
