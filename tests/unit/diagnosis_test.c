#include "sim/result/explain.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <string.h>

static const char *const MODES[] = {"sync", "ssp", "allreduce", "async", "half_async", "geo"};
enum { MODES_THAT_WAIT_FOR_TRAINERS = 3 };

static const char *const LIMITS[] = {
    "[barrier]\ntimeout = 1s\n[rpc]\ndeadline = 10s\n",
    "[barrier]\ntimeout = never\n[rpc]\ndeadline = never\n",
};

/* Whether the diagnosis of a job that a lasting fault stops ends at that fault. */
static bool traces_fault(const char *mode, const char *cluster, const char *limits,
                         const char *kind, const char *victim)
{
    const bool is_partition = strcmp(kind, "partition") == 0;
    return scenario_passes("[cluster]\n%s\n[data]\nrows = 300\n"
                           "[train]\nmode = %s\nsteps = 30\nk_steps = 2\n%s"
                           "[fault f]\nkind = %s\nnode = %s\nat = 55ms\n"
                           "[expect]\noutcome = != completed\ndiagnosis.last.fault = f\n"
                           "diagnosis.last.state = %s\n%s%s",
                           cluster, mode, limits, kind, victim,
                           is_partition                 ? "cut_off"
                           : strcmp(kind, "crash") == 0 ? "crashed"
                                                        : "paused",
                           is_partition ? "# " : "diagnosis.last.node = ", victim);
}

static void trace_every_fault(const char *mode, const char *cluster, const char *victim)
{
    static const char *const kinds[] = {"crash", "pause", "partition"};
    for (size_t l = 0; l < COUNT_OF(LIMITS); l++)
        for (size_t k = 0; k < COUNT_OF(kinds); k++)
            CU_ASSERT(traces_fault(mode, cluster, LIMITS[l], kinds[k], victim));
}

TEST(a_lost_trainer_is_the_root_cause_wherever_others_wait_for_it)
{
    for (size_t m = 0; m < MODES_THAT_WAIT_FOR_TRAINERS; m++)
        trace_every_fault(MODES[m], "trainers = 4", "trainer:2");
}

TEST(a_lost_server_is_the_root_cause_in_every_mode)
{
    for (size_t m = 0; m < COUNT_OF(MODES); m++) {
        if (strcmp(MODES[m], "allreduce") == 0) continue;
        trace_every_fault(MODES[m], "servers = 2", "server:0");
        trace_every_fault(MODES[m], "servers = 2", "server:1");
    }
}

TEST(a_lost_heter_is_the_root_cause_behind_its_trainer)
{
    for (size_t m = 0; m < 2; m++) trace_every_fault(MODES[m], "heters = 2", "heter:1");
}

TEST(every_lost_message_of_a_step_is_named)
{
    static const char *const messages[] = {
        "push",          "push.reply",         "send_barrier", "pull",
        "pull.reply",    "send_barrier.reply", "heter",        "heter.reply",
        "fetch_barrier", "fetch_barrier.reply"};
    for (size_t l = 0; l < COUNT_OF(LIMITS); l++)
        for (size_t i = 0; i < COUNT_OF(messages); i++)
            CU_ASSERT(scenario_passes(
                "[cluster]\nservers = 2\nheters = 1\n[heter]\ndeadline = never\n[data]\nrows = "
                "300\n[train]\nsteps = 9\n%s"
                "[fault f]\nkind = drop\nnode = trainer:1\nat = step 3\ndirection = both\n"
                "messages = %s\n[expect]\noutcome = != completed\nmissing = trainer:1\n"
                "diagnosis.last.node = trainer:1\ndiagnosis.last.state = cut_off\n"
                "diagnosis.last.message = %s\ndiagnosis.last.message_step = 3",
                LIMITS[l], messages[i], messages[i]));
}

TEST(a_late_arrival_is_told_how_late_it_would_have_been)
{
    static const char *const reasons[][2] = {
        {"kind = pause\nfor = 5s", "3.9897s"},
        {"kind = crash\nrestart_after = 5s", "3.9897s"},
        {"kind = slow\nfactor = 500", "3.9897s"},
        {"kind = delay\nby = 5s\nmessages = send_barrier", "4s"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        CU_ASSERT(scenario_passes("[barrier]\ntimeout = 1s\n[fault f]\nnode = trainer:1\n"
                                  "at = step 3\n%s\n[expect]\noutcome = aborted\n"
                                  "diagnosis.last.late_by = %s",
                                  reasons[i][0], reasons[i][1]));
}

TEST(the_first_fault_is_set_apart_from_later_ones)
{
    CU_ASSERT(scenario_passes("[barrier]\ntimeout = 1s\n"
                              "[fault second]\nkind = crash\nnode = trainer:0\nat = 25ms\n"
                              "[fault first]\nkind = pause\nnode = trainer:2\nat = 24ms\n"
                              "[expect]\noutcome = aborted\ndiagnosis.last.fault = first\n"
                              "incident.other_causes.0.cause.fault = second"));
}

TEST(ten_thousand_missing_nodes_fit_on_a_screen)
{
    struct text scenario = {0};
    text_add(&scenario, "[cluster]\ntrainers = 10001\n[model]\nkind = none\n");
    for (int i = 0; i < 100; i++)
        text_add(&scenario, "[fault f%d]\nkind = crash\nnode = trainer:%d-%d\nat = %dus\n", i,
                 100 * i, 100 * i + 99, 1000 + i);
    struct result *result = result_of(scenario.items, NULL, NULL);
    struct text text = {0};
    explain_diagnosis(&text, result);
    size_t lines = 0;
    for (size_t i = 0; i < text.count; i++) lines += text.items[i] == '\n';
    CU_ASSERT_EQUAL(result->missing_count, 10000);
    CU_ASSERT(lines >= 4 && lines <= 12 && text.count < 1000);
    CU_ASSERT_STRING_EQUAL(result_root_cause(result)->fault, "f0");
    result_destroy(result);
    free(text.items);
    free(scenario.items);
}

TEST(a_stuck_barrier_is_blamed_and_not_its_server)
{
    struct result *result =
        result_of("[barrier]\nkind = paddle_monitor\nwakeup = 50us", NULL, NULL);
    struct text text = {0};
    explain_diagnosis(&text, result);
    CU_ASSERT(text.items && strstr(text.items, "its barrier, paddle_monitor, is stuck"));
    result_destroy(result);
    free(text.items);
}

TEST(a_cut_off_trainer_is_found_whichever_of_its_requests_was_lost_last)
{
    static const char *const setups[] = {"mode = sync", "mode = async", "mode = geo\nk_steps = 1",
                                         "mode = async\n[communicator]"};
    for (size_t i = 0; i < COUNT_OF(setups); i++)
        for (int heters = 0; heters < 2; heters++)
            CU_ASSERT(
                scenario_passes("[cluster]\ntrainers = 1\nservers = 2\nheters = %d\n[train]\n%s\n"
                                "[fault f]\nkind = partition\nnode = trainer:0\nat = step 3\n"
                                "[expect]\noutcome = aborted\ndiagnosis.last.fault = f\n"
                                "diagnosis.last.state = cut_off",
                                heters, setups[i]));
}

TEST(a_restart_is_the_root_cause_of_a_broken_ring)
{
    CU_ASSERT(
        scenario_passes("[train]\nmode = allreduce\n[fault f]\nkind = crash\nnode = trainer:0\n"
                        "at = step 3\nrestart_after = 1s\n[expect]\noutcome = aborted\n"
                        "missing = trainer:0\ndiagnosis.last.node = trainer:0\n"
                        "diagnosis.last.state = crashed\ndiagnosis.last.fault = f"));
}

TEST(an_arrival_on_its_way_is_the_stragglers_doing)
{
    CU_ASSERT(scenario_passes("[network]\nlatency = 100ms\n[barrier]\ntimeout = 1s\n"
                              "[node trainer:2]\ncompute = 1050ms\n[expect]\noutcome = aborted\n"
                              "diagnosis.last.node = trainer:2\ndiagnosis.last.late_by = 40ms"));
}

TEST(a_busy_link_is_named)
{
    static const char *const cases[][2] = {
        {"size = 100MB\n[node trainer:1]\nbandwidth = 100Mbit/s", "trainer:1"},
        {"size = 1GB\n[cluster]\ntrainers = 16", "server:0"},
        {"size = 1TB", "server:0"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT(scenario_passes("[network]\nbandwidth = 10Gbit/s\n[barrier]\ntimeout = 2s\n"
                                  "[model]\n%s\n[expect]\noutcome = aborted\n"
                                  "diagnosis.last.busy_link = %s",
                                  cases[i][0], cases[i][1]));
}

TEST(a_full_queue_is_traced_to_what_holds_up_its_pushes)
{
    static const char *const faults[] = {"crash\nnode = server:1", "drop\nnode = server:1",
                                         "partition\nnode = trainer:0"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        CU_ASSERT(scenario_passes("[cluster]\nservers = 2\n[train]\nmode = async\nthreads = 3\n"
                                  "[communicator]\nsend_queue_size = 1\n[rpc]\ndeadline = never\n"
                                  "[fault f]\nat = step 3\nkind = %s\n"
                                  "[expect]\noutcome = hung\ndiagnosis.last.fault = f",
                                  faults[i]));
}
