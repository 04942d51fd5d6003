/* A forecast is judged by the run that it stands in for. */
#include "sim/forecast/forecast.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

static const char LIMITS[] = "[model]\nkind = none\n[run]\nstall_limit = 2min\n"
                             "[rpc]\ndeadline = 400ms\nretries = 2\n";

/* Each goes on in [cluster]. Heartbeats time out after three intervals. */
static const char *const JOBS_WITH_SERVERS[] = {
    "[barrier]\ntimeout = 2s",
    "[barrier]\ntimeout = never",
    "[barrier]\ntimeout = 700ms\non_timeout = retry",
    "[barrier]\ntimeout = 2s\non_timeout = evict\n[checkpoint]\nevery = 5\nsave = 20ms",
    "[barrier]\ntimeout = 2s\non_timeout = proceed\n[heartbeat]\nevery = 300ms\non_timeout = abort",
    "[barrier]\ntimeout = 2s\nquorum = 3\nlate = cancel",
    "replicas = 1\nfailover = 100ms\n[barrier]\ntimeout = 2s",
    "heters = 2\n[heter]\nmicro_batches = 2\ndeadline = 300ms\n[barrier]\ntimeout = 2s",
    "[train]\nmode = ssp\nstaleness = 2\n[barrier]\ntimeout = 2s",
    "[train]\nmode = ssp\nstaleness = 2\n[barrier]\ntimeout = 2s\non_timeout = evict",
    "[train]\nmode = async\n[heartbeat]\nevery = 300ms\non_timeout = abort",
    "[train]\nmode = async\n[communicator]\nsend_queue_size = 2",
    "replicas = 1\nfailover = 100ms\n[train]\nmode = async",
    "[train]\nmode = half_async\nthreads = 2\n[checkpoint]\nevery = 50ms",
    "[train]\nmode = geo\nk_steps = 3",
    "runtime = paddle2\n[train]\nmode = async",
};

static const char *const RINGS[] = {
    "[train]\nmode = allreduce\n[barrier]\ntimeout = 2s",
    "[train]\nmode = allreduce\n[barrier]\ntimeout = 2s\nfinished = missing",
    "[train]\nmode = allreduce\nelastic = yes\n[barrier]\ntimeout = 2s",
};

/* Well inside and well outside each limit. */
static const char *const FAULTS[] = {
    "kind = crash",
    "kind = crash\nrestart_after = 100ms",
    "kind = crash\nrestart_after = 20s",
    "kind = pause\nfor = 200ms",
    "kind = pause\nfor = 20s",
    "kind = partition\nfor = 100ms",
    "kind = partition",
    "kind = drop\ndirection = in\nmessages = push\ncount = 1",
    "kind = reset\ndirection = out",
    "kind = delay\nby = 10ms\nfor = 1s",
    "kind = slow\nfactor = 2000\nfor = 30ms",
};

struct outcome_counts {
    uint32_t completed;
    uint32_t failed;
};

static enum outcome forecast_of(char *text, uint16_t left_out)
{
    struct planned planned = planned_make(text, NULL);
    CU_ASSERT_PTR_NOT_NULL_FATAL(planned.plan);
    struct forecast_setup setup;
    const enum outcome outcome = forecast_setup_init(&setup, planned.plan)
                                     ? forecast_make(&setup, left_out, 0).outcome
                                     : OUTCOME_OPEN;
    planned_free(&planned);
    free(text);
    return outcome;
}

static void compare(struct outcome_counts *counts, const char *text)
{
    struct result *result = result_of(text, NULL, NULL);
    CU_ASSERT_PTR_NOT_NULL(result);
    const bool has_completed = result && result->outcome == OUTCOME_COMPLETED;
    const enum outcome forecast = forecast_of(text_copy(text), 0);
    const bool agrees =
        forecast != OUTCOME_OPEN && has_completed == (forecast == OUTCOME_COMPLETED);
    if (!agrees) printf("\nforecast: %s\n%s\n", OUTCOME_NAMES[forecast], text);
    CU_ASSERT(agrees);
    counts->completed += has_completed;
    counts->failed += !has_completed;
    result_destroy(result);
}

static void compare_under_each_fault(struct outcome_counts *counts, const char *job,
                                     const char *where)
{
    for (size_t f = 0; f < COUNT_OF(FAULTS); f++) {
        char *text = text_format("%s[train]\nsteps = 30\n[cluster]\ntrainers = 4\n%s\n"
                                 "[fault f]\n%s\n%s\n",
                                 LIMITS, job, FAULTS[f], where);
        compare(counts, text);
        free(text);
    }
}

TEST(a_forecast_ends_as_the_run_does)
{
    static const char *const places[] = {
        "node = trainer:1\nat = step 7", "node = trainer:*\nat = 55ms",
        "node = server:0\nat = step 7", "node = server:1\nat = 55ms"};
    struct outcome_counts counts = {0};
    for (size_t p = 0; p < COUNT_OF(places); p++) {
        for (size_t j = 0; j < COUNT_OF(JOBS_WITH_SERVERS); j++) {
            char *job = text_format("servers = 2\n%s", JOBS_WITH_SERVERS[j]);
            compare_under_each_fault(&counts, job, places[p]);
            free(job);
        }
        for (size_t j = 0; j < COUNT_OF(RINGS) && strstr(places[p], "trainer"); j++)
            compare_under_each_fault(&counts, RINGS[j], places[p]);
    }
    CU_ASSERT(counts.completed > 200 && counts.failed > 200);
}

/* Ten million steps of a second are far more than a forecast could go through. */
static enum outcome forecast_of_long_job(const char *train, const char *crash)
{
    return forecast_of(text_format("[model]\nkind = none\n[network]\nlatency = 1us\n[cluster]\n"
                                   "trainers = 24\n[train]\ncompute = 1s\n%s\n"
                                   "[fault f]\nkind = crash\n%s",
                                   train, crash),
                       0);
}

TEST(a_long_job_meets_only_the_faults_before_its_end)
{
    static const char *const jobs[] = {"steps = 10000000", "steps = 10000000\nmode = allreduce",
                                       "steps = 10000000\nmode = ssp",
                                       "total_steps = 240000000\nmode = async"};
    for (size_t j = 0; j < COUNT_OF(jobs); j++) {
        const enum outcome before =
            forecast_of_long_job(jobs[j], "node = trainer:*\nat = 9900000s");
        const enum outcome after =
            forecast_of_long_job(jobs[j], "node = trainer:*\nat = 10100000s");
        CU_ASSERT_EQUAL(before, OUTCOME_ABORTED);
        CU_ASSERT_EQUAL(after, OUTCOME_COMPLETED);
    }
    CU_ASSERT_EQUAL(forecast_of_long_job(jobs[0], "node = trainer:5\nat = step 9999999"),
                    OUTCOME_ABORTED);
}

TEST(a_rollback_without_checkpoints_does_the_skipped_steps_again)
{
    static const char job[] =
        "[model]\nkind = none\n[network]\nlatency = 1us\n[train]\ncompute = 1s\nsteps = 100000\n"
        "[fault restart]\nkind = crash\nnode = server:0\nat = 90000s\nrestart_after = 1s\n"
        "[fault late]\nkind = crash\nnode = trainer:0\nat = 150000s\n";
    CU_ASSERT_EQUAL(forecast_of(text_copy(job), 0), OUTCOME_ABORTED);
    CU_ASSERT_EQUAL(forecast_of(text_copy(job), 1), OUTCOME_COMPLETED);
    CU_ASSERT_EQUAL(forecast_of(text_format("%s[checkpoint]\nevery = 10", job), 0),
                    OUTCOME_COMPLETED);
}

TEST(a_quorum_of_many_counts_those_that_the_stand_ins_stand_for)
{
    static const char job[] = "[model]\nkind = none\n[cluster]\ntrainers = 10000\n[barrier]\n"
                              "quorum = 9000\n[fault f]\nkind = crash\nat = step 3\nnode = ";
    CU_ASSERT_EQUAL(forecast_of(text_format("%strainer:0-999", job), 0), OUTCOME_COMPLETED);
    CU_ASSERT_EQUAL(forecast_of(text_format("%strainer:0-1000", job), 0), OUTCOME_ABORTED);
}

TEST(a_call_of_too_many_attempts_is_not_taken_to_fail)
{
    static const char job[] = "[rpc]\ndeadline = 10ms\nretries = 10000\n[fault f]\nkind = "
                              "partition\nnode = trainer:0\nat = step 3\nfor = ";
    CU_ASSERT_EQUAL(forecast_of(text_format("%s1s", job), 0), OUTCOME_COMPLETED);
    CU_ASSERT_EQUAL(forecast_of(text_format("%s20s", job), 0), OUTCOME_OPEN);
}

TEST(there_is_no_forecast_of_rules_that_it_does_not_know)
{
    static const char *const jobs[] = {
        "[cluster]\nruntime = paddle2", "[cluster]\nreplicas = 2", "[run]\nclock = wall",
        "[fault f]\nkind = crash\nnode = trainer:0\nat = before push 3"};
    for (size_t j = 0; j < COUNT_OF(jobs); j++)
        CU_ASSERT_EQUAL(forecast_of(text_copy(jobs[j]), 0), OUTCOME_OPEN);
}
