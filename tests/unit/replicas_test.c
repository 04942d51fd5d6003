/* With a replica, the loss of a server costs time, and no bit of the result. */
#include "src/base/memory.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#define JOB(replicas)                                                                        \
    "[cluster]\nservers = 2\nreplicas = " replicas "\nfailover = 50ms\n[data]\nrows = 120\n" \
    "shuffle = yes\n[train]\nsteps = 8\noptimizer = adam\ncompute = uniform(5ms, 15ms)\n"    \
    "update = 1ms\n"

#define UNHARMED "[expect]\nsame_parameters_as = fault_free\ngradients.applied = 24\n"

static const char *const MESSAGES[] = {"join",      "push", "send_barrier",  "command",
                                       "replicate", "pull", "fetch_barrier", "complete"};
static const char *const COPIES[] = {"server:0", "server:1", "standby:0", "standby:1"};

/* Before and after each kind of request and reply. Returns how many of the faults struck. */
static int strike_everywhere(const char *job, const char *fault, const char *node)
{
    static const int steps[] = {1, 4, 8, 9};
    int struck = 0;
    for (size_t i = 0; i < 4 * COUNT_OF(MESSAGES) * COUNT_OF(steps); i++) {
        json_t *summary = run_whole_format(
            "%srollbacks = 0\n[fault f]\n%s\nnode = %s\nat = step %d %s %s%s", job, fault, node,
            steps[i / 4 / COUNT_OF(MESSAGES)], i & 1 ? "after" : "before",
            MESSAGES[i / 4 % COUNT_OF(MESSAGES)], i & 2 ? ".reply" : "");
        const json_t *first = json_array_get(json_object_get(summary, "faults"), 0);
        const bool has_struck = json_integer_value(json_object_get(first, "fired")) > 0;
        CU_ASSERT(!has_struck || json_is_true(json_object_get(summary, "passed")));
        struck += has_struck;
        json_decref(summary);
    }
    return struck;
}

TEST(any_copy_dies_for_good_at_any_point)
{
    static const int least_struck[] = {90, 45, 8, 8};
    for (size_t n = 0; n < COUNT_OF(COPIES); n++)
        CU_ASSERT(strike_everywhere(JOB("1") UNHARMED "updates = 8\n", "kind = crash", COPIES[n]) >=
                  least_struck[n]);
    for (int us = 0; us < 30000; us += 250)
        CU_ASSERT(scenario_passes(JOB("1") UNHARMED "rollbacks = 0\n[model]\nkind = ctr\n"
                                                    "[fault f]\nkind = crash\nnode = %s\nat = %dus",
                                  COPIES[us / 250 % 4], us));
}

TEST(an_old_primary_that_comes_back_is_fenced_off)
{
    static const char *const faults[] = {"kind = pause\nfor = 60ms", "kind = partition\nfor = 60ms",
                                         "kind = crash\nfor = 60ms"};
    for (size_t f = 0; f < COUNT_OF(faults); f++)
        CU_ASSERT(strike_everywhere(JOB("1") UNHARMED, faults[f], "server:0") >= 90);
}

TEST(async_applies_each_gradient_once_wherever_the_primary_dies)
{
    CU_ASSERT(strike_everywhere(JOB("1") "mode = async\n[checkpoint]\nevery = 4\n[expect]\n"
                                         "updates = 24\ngradients.applied = 24\n",
                                "kind = crash", "server:0") >= 60);
}

#define CRASH(name, node, at) "[fault " name "]\nkind = crash\nnode = " node "\nat = " at "\n"

TEST(a_server_that_restarts_becomes_the_standby)
{
    CU_ASSERT(scenario_passes(JOB("1") "[model]\nkind = ctr\n" CRASH(
        "first", "server:0", "step 2") "for = 60ms\n" CRASH("second", "standby:0", "step 6")
                                  UNHARMED "failovers = 2\nrollbacks = 0"));
}

TEST(two_replicas_outlive_two_deaths_at_once)
{
    CU_ASSERT(scenario_passes(JOB("2") CRASH("both", "server:0, standby:0", "40ms") UNHARMED
                              "failovers = 1\nrollbacks = 0"));
}

TEST(with_all_copies_lost_the_job_rolls_back_or_ends)
{
    static const char both[] =
        JOB("1") "[checkpoint]\nevery = 2\n" CRASH("both", "server:1, standby:1", "70ms");
    CU_ASSERT(scenario_passes("%sfor = 1s\n" UNHARMED "failovers = 0\nrollbacks = 1\n"
                              "updates_rolled_back = < 3",
                              both));
    CU_ASSERT(scenario_passes("%s[expect]\noutcome = aborted\ndiagnosis.last.fault = both", both));
}

static const char TIMED[] =
    "[model]\nkind = none\nsize = 100MB\n[train]\nsteps = 10\ncompute = 1s\n"
    "[network]\nlatency = 0\nbandwidth = 1GB/s\n[cluster]\nreplicas = 1\n";

/* Three pushes and three pulls of 0.1s, and then the last push's way to the standby. */
TEST(an_update_waits_for_the_replica)
{
    CU_ASSERT(scenario_passes("%s[expect]\nstep_time.mean = 1.699..1.701", TIMED));
}

TEST(a_failover_costs_its_time_and_is_put_down_to_its_fault)
{
    CU_ASSERT(scenario_passes(
        "%sfailover = 5s\n" CRASH(
            "f", "server:0",
            "step 4") "[expect]\n"
                      "time_split.detecting = 5s..5.001s\ntime_split.redone = 0\n"
                      "culprits = server:0\ncosts.1.what = fault f\ncosts.1.lost = 5s..5.1s",
        TIMED));
}

TEST(a_copy_protects_only_once_it_has_crossed_the_link)
{
    static const char large[] = "[sparse]\nrows = 100000000\nrow_size = 100B\nids = 1\n" CRASH(
        "first", "server:0", "1s") "for = 1s\n";
    CU_ASSERT(scenario_passes(
        "%s%s" CRASH("second", "standby:0", "8s") "[expect]\noutcome = aborted", TIMED, large));
    CU_ASSERT(scenario_passes("%s%s" CRASH("second", "standby:0", "16s") "[expect]\nfailovers = 2",
                              TIMED, large));
}

TEST(a_standby_does_not_share_its_servers_rack)
{
    static const char *const kinds[] = {"crash", "partition"};
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++)
        CU_ASSERT(scenario_passes(JOB("1") "[network]\nracks = 2\n[barrier]\non_timeout = evict\n"
                                           "[fault f]\nkind = %s\nnode = rack:%zu\nat = 30ms\n"
                                           "[expect]\nupdates = 8\nfailovers = 1\nrollbacks = 0",
                                  kinds[i / 2], i % 2));
}
