#include "sim/result/expectation.h"
#include "src/base/duration.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <string.h>

/* Adds a line of [expect] for every value under `value`. */
static void add_paths(struct text *lines, json_t *value, const char *path)
{
    const char *key = NULL;
    json_t *member = NULL;
    size_t index = 0;
    json_object_foreach (value, key, member) {
        char *longer = text_format("%s%s%s", path, *path ? "." : "", key);
        add_paths(lines, member, longer);
        free(longer);
    }
    json_array_foreach (value, index, member) {
        char *longer = text_format("%s.%zu", path, index);
        add_paths(lines, member, longer);
        free(longer);
    }
    if (json_is_number(value)) text_add(lines, "%s = %.17g\n", path, json_number_value(value));
    if (json_is_string(value)) text_add(lines, "%s = != aborted\n", path);
}

TEST(expect_can_name_every_value_of_the_summary)
{
    static const char *const scenarios[] = {
        "[cluster]\nheters = 1\n[model]\nkind = ctr\n[train]\nsteps = 9\n[heter]\nprofile = 2..3\n",
        "[barrier]\ntimeout = 1s\nwarn = 1ms\non_timeout = evict\n[heartbeat]\nevery = 1s\n"
        "[fault a]\nkind = crash\nnode = trainer:1\nat = step 3\nrestart_after = 9s\n"
        "[fault b]\nkind = partition\nnode = trainer:2\nat = step 3\n",
        "[barrier]\nkind = paddle_monitor\nwakeup = 1ms\n[rpc]\ndeadline = never\n",
        "[train]\nlearning_rate = 9\n",
    };
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        /* Snapshots are taken only when an expectation needs them. */
        json_t *summary = run_whole_format("%s[expect]\nconvergence.best_loss = > 0", scenarios[i]);
        static const char *const unjudged[] = {"problems", "expectations", "host", "cut"};
        for (size_t k = 0; k < COUNT_OF(unjudged); k++) json_object_del(summary, unjudged[k]);
        struct text lines = {0};
        add_paths(&lines, summary, "");
        REQUIRE(lines.count > 1000);
        CU_ASSERT(scenario_passes("%s[expect]\nviolations = >= 0\n%s", scenarios[i], lines.items));
        free(lines.items);
        json_decref(summary);
    }
}

static bool holds(const char *path, const char *claim)
{
    struct result *result = result_new();
    result->time_ns = 250 * MILLISECOND;
    result->outcome = OUTCOME_HUNG;
    VECTOR_PUSH(result->faults, (struct fault_entry){text_copy("a"), .fired = 1});
    VECTOR_PUSH(result->faults, (struct fault_entry){text_copy("b"), .fired = 2});
    struct expectation expectation = expectation_judge(result_value(result), path, claim);
    const bool held = expectation.held;
    fields_free(EXPECTATION_FIELDS, &expectation);
    result_destroy(result);
    return held;
}

TEST(claims_hold_and_fail_as_written)
{
    static const char *const cases[][3] = {
        /* The path, a claim that holds, and one that does not. */
        {"time", "250ms", "251ms"},     {"time", "<= 0.25", "< 0.25"},
        {"time", ">= 0.25", "> 0.25"},  {"time", "0.2..0.25", "0.3..1s"},
        {"time", "!= 1", "!= 0.25"},    {"outcome", "HUNG", "stopped"},
        {"outcome", "!= x", "!= hung"}, {"faults", "2", "1"},
        {"faults.b.fired", "2", "1"},   {"faults[0].fired", "1", "2"},
        {"faults.last.name", "b", "a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT(holds(cases[i][0], cases[i][1]));
        CU_ASSERT_FALSE(holds(cases[i][0], cases[i][2]));
    }
}

TEST(nothing_holds_of_a_value_that_is_absent)
{
    CU_ASSERT_FALSE(holds("loss", "< 1"));
    CU_ASSERT_FALSE(holds("loss", "!= 1"));
    CU_ASSERT_FALSE(holds("faults.5.fired", "!= 1"));
}

TEST(a_fault_that_never_fires_fails_the_run)
{
    json_t *summary = run_whole(
        "[train]\nsteps = 5\n[fault f]\nkind = crash\nnode = trainer:0\nat = step 6", NULL);
    CU_ASSERT_STRING_EQUAL(json_text_at(summary, "outcome"), "completed");
    CU_ASSERT(json_is_false(json_object_get(summary, "passed")));
    json_decref(summary);
}

TEST(the_bottleneck_is_what_the_scenario_makes_slow)
{
    static const char *const cases[][2] = {
        {"", "compute"},
        {"[network]\nlatency = 5ms", "latency"},
        {"[train]\nupdate = 30ms", "server"},
        {"[network]\nbandwidth = 1MB/s\n[model]\nsize = 1MB", "bandwidth"},
        {"[node trainer:1]\ncompute = 50ms", "straggler"},
        {"[cluster]\nheters = 1\n[heter]\ncompute = 20ms", "heter"},
        {"[checkpoint]\nevery = 2\nsave = 1s", "checkpoints"},
        {"[fault f]\nkind = crash\nnode = trainer:1\nrestart_after = 9s", "failures"},
        {"[fault f]\nkind = pause\nnode = server:0\nat = step 4\nfor = 5s", "failures"},
        {"[fault f]\nkind = pause\nnode = server:0\nat = step 4 after send_barrier\nfor = 5s",
         "failures"},
        {"[node server:0]\nstart = 50s", "failures"},
        {"[fault f]\nkind = drop\nnode = server:0\nmessages = push.reply\ncount = 3", "messages"},
        {"[barrier]\nkind = paddle_monitor", "waiting"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT(scenario_passes("[data]\nrows = 900\n%s\n[expect]\nbottleneck.kind = %s",
                                  cases[i][0], cases[i][1]));
}

TEST(a_job_that_completes_without_a_trainer_says_so)
{
    json_t *summary = run_whole("[train]\nmode = async\n"
                                "[fault f]\nkind = crash\nnode = trainer:1-2\nat = step 2",
                                NULL);
    CU_ASSERT_STRING_EQUAL(
        json_text_at(summary, "warnings.0"),
        "the job completed without trainer:1, trainer:2; trainer:1 stopped in step 2 of "
        "139, by [fault f]");
    json_decref(summary);
}

TEST(a_slow_fault_that_meets_no_work_is_pointed_out)
{
    for (int start = 0; start < 2; start++)
        CU_ASSERT(scenario_passes("[train]\nsteps = 3\ncompute = 10s\n[fault f]\nkind = slow\n"
                                  "factor = 2\nnode = trainer:0\nat = %ds\nfor = 5s\n"
                                  "[expect]\nwarnings = %d",
                                  start, start));
}

TEST(any_node_of_a_large_cluster_can_be_named_in_an_expectation)
{
    CU_ASSERT(scenario_passes("[cluster]\ntrainers = 200\n[train]\nsteps = 2\n[expect]\n"
                              "nodes.trainer:150.applied = 2\nnodes = 201"));
}
