/* The checks of collective jobs, on streams of observations that are written out by hand. */
#include "sim/result/collective/collective_result.h"
#include "sim/result/explain.h"
#include "src/base/duration.h"
#include "tests/unit/harness.h"

#include <string.h>

struct hand_job {
    struct description description;
    struct observer *observer;
    struct collective_checks *checks;
    int64_t now_ns;
    uint64_t world;
};

static struct hand_job job;

static void see(struct observation observation)
{
    observation.time_ns = job.now_ns += MICROSECOND;
    job.observer->sink.take(&job.observer->sink, &observation, 1);
}

#define SEE(who, ...) see((struct observation){.node = (who), .kind = __VA_ARGS__})

static uint64_t define(struct payload *definition)
{
    const uint64_t id = definition_id(definition);
    SEE(0, OBS_DEFINED, .payload = definition);
    return id;
}

/* `ranks` has a digit for each. */
static uint64_t group_of(const char *name, const char *ranks)
{
    uint64_t members[10];
    for (size_t i = 0; ranks[i]; i++) members[i] = (uint64_t)(ranks[i] - '0');
    return define(group_encode(&(struct group){name, NULL, (uint32_t)strlen(ranks), members}));
}

#define OPERATION(...) define(operation_encode(&(struct operation){__VA_ARGS__}))

static void begin_job(const char *ranks, struct collective_settings settings)
{
    static const struct protocol protocol = {0};
    job = (struct hand_job){
        .description = {.cluster.trainers = (uint32_t)strlen(ranks), .protocol = &protocol}};
    job.observer = observer_create(&job.description, NULL);
    job.checks = collective_checks_create(job.observer, settings);
    for (uint32_t node = 0; ranks[node]; node++) SEE(node, OBS_STARTED);
    job.world = group_of("0", ranks);
}

static void each(const char *ranks, enum observation_kind kind, uint64_t operation,
                 uint32_t sequence)
{
    for (; *ranks; ranks++)
        SEE((uint32_t)(*ranks - '0'), (uint8_t)kind, .operation = operation, .sequence = sequence,
            .peer = NO_NODE);
}

static void block(const char *ranks, uint64_t operation, uint32_t sequence)
{
    each(ranks, OBS_ENTERED, operation, sequence);
    each(ranks, OBS_AWAITING, operation, sequence);
}

static void block_on_peer(uint32_t node, uint64_t operation, uint32_t peer)
{
    SEE(node, OBS_ENTERED, .operation = operation, .peer = peer);
    SEE(node, OBS_AWAITING, .operation = operation, .peer = peer);
}

/* `culprits` is NULL if none can be named. */
static void expect(enum outcome outcome, enum incident_kind kind, const char *culprits,
                   const char *words)
{
    job.observer->sink.close(&job.observer->sink, (struct verdict){outcome, job.now_ns + SECOND});
    observer_finish(job.observer);
    struct result *result = result_create(job.observer);
    result_add_collectives(result, job.checks);
    char found[11] = "";
    for (size_t i = 0; i < result->culprits.count; i++)
        found[i] = (char)('0' + result->culprits.items[i]);
    CU_ASSERT_EQUAL(result->incident ? result->incident->kind : INCIDENT_NONE, (int)kind);
    CU_ASSERT_EQUAL(result->culprits.items != NULL, culprits != NULL);
    CU_ASSERT_STRING_EQUAL(found, culprits ? culprits : "");
    struct text text = {0};
    explain_diagnosis(&text, result);
    explain_results(&text, result);
    explain_violations(&text, result);
    if (!strstr(text.items, words)) fprintf(stderr, "no \"%s\" in\n%s", words, text.items);
    CU_ASSERT_PTR_NOT_NULL(strstr(text.items, words));
    free(text.items);
    result_destroy(result);
    observer_destroy(job.observer);
}

static const struct collective_settings SIMULATED = {.aborts_on_violation = true};

TEST(the_odd_one_is_named_though_it_came_first)
{
    begin_job("0123", SIMULATED);
    block("2", OPERATION(job.world, OP_BARRIER, .source = "train.py:52"), 1);
    block("013", OPERATION(job.world, OP_ALL_REDUCE, .source = "train.py:44"), 1);
    CU_ASSERT_EQUAL(job.observer->violations.count, 1);
    expect(
        OUTCOME_HUNG, INCIDENT_MISMATCH, "2",
        ": trainer:2 is in barrier (train.py:52); trainer:0-1,3 are in all_reduce (train.py:44)\n");
}

TEST(with_no_majority_all_who_disagree_are_culprits)
{
    begin_job("0123", SIMULATED);
    block("01", OPERATION(job.world, OP_ALL_REDUCE, .reduction = "SUM"), 1);
    block("23", OPERATION(job.world, OP_ALL_REDUCE, .reduction = "MAX"), 1);
    expect(OUTCOME_COMPLETED, INCIDENT_MISMATCH, "0123", "outcome    aborted");
}

TEST(a_deadlock_leaves_out_those_who_only_wait_for_it)
{
    begin_job("012", SIMULATED);
    const uint64_t send = OPERATION(job.world, OP_SEND);
    block_on_peer(0, send, 1);
    block_on_peer(1, send, 0);
    block_on_peer(2, OPERATION(job.world, OP_RECV), 0);
    CU_ASSERT_EQUAL(job.observer->violations.count, 1);
    expect(OUTCOME_HUNG, INCIDENT_DEADLOCK, "01", "trainer:0-1 are in send");
}

TEST(a_send_whose_answer_is_on_its_way_is_no_deadlock)
{
    begin_job("01", SIMULATED);
    const uint64_t send = OPERATION(job.world, OP_SEND);
    const uint64_t recv = OPERATION(job.world, OP_RECV);
    block_on_peer(0, send, 1);
    block_on_peer(1, recv, 0);
    SEE(1, OBS_COMPLETED, .operation = recv);
    block_on_peer(1, send, 0);
    expect(OUTCOME_STOPPED, INCIDENT_NONE, "", "outcome    stopped");
}

TEST(groups_in_opposite_orders_are_a_deadlock_or_have_an_odd_one)
{
    const char *const cases[][3] = {{"02", "13", "0123"}, {"013", "2", "2"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_job("0123", SIMULATED);
        block(cases[i][0], OPERATION(job.world, OP_ALL_REDUCE), 1);
        block(cases[i][1], OPERATION(group_of("1", "0123"), OP_ALL_REDUCE), 1);
        expect(OUTCOME_HUNG, i == 0 ? INCIDENT_DEADLOCK : INCIDENT_MISMATCH, cases[i][2],
               "violation");
    }
}

TEST(a_rank_that_ends_while_others_wait_breaks_an_invariant)
{
    begin_job("012", SIMULATED);
    block("02", OPERATION(job.world, OP_BARRIER), 1);
    SEE(1, OBS_FINISHED);
    expect(OUTCOME_HUNG, INCIDENT_HANG, "1", "early_exit");
}

TEST(waits_are_followed_across_groups_to_a_stuck_rank)
{
    begin_job("0123", SIMULATED);
    const uint64_t all = OPERATION(job.world, OP_ALL_REDUCE);
    block("01", all, 1);
    block("2", OPERATION(group_of("pair", "23"), OP_ALL_GATHER), 1);
    SEE(3, OBS_STANDING, .standing = STANDING_BLOCKED,
        .operation = OPERATION(0, OP_NONE, .source = "load.py:7"));
    job.now_ns += SECOND;
    each("0", OBS_FAILED, all, 1);
    expect(OUTCOME_ABORTED, INCIDENT_TIMEOUT, "3", "  cause    trainer:3 is blocked (load.py:7)\n");
}

TEST(drift_names_the_parameter)
{
    begin_job("012", SIMULATED);
    const uint64_t bias = OPERATION(job.world, OP_REPLICA, .detail = "bias");
    for (uint32_t step = 1; step <= 3; step++)
        for (uint32_t node = 0; node < 3; node++)
            SEE(node, OBS_REPLICA, .operation = bias, .step = step,
                .hash = step + (step > 1 && node == 1));
    expect(OUTCOME_COMPLETED, INCIDENT_DRIFT, "1", "after step 2, bias on trainer:1 differs");
}

TEST(nobody_is_accused_when_all_are_inside)
{
    begin_job("012", (struct collective_settings){HISTORY_RECORDED});
    block("012", OPERATION(job.world, OP_ALL_REDUCE), 1);
    expect(OUTCOME_HUNG, INCIDENT_HANG, NULL, "cannot tell");
}

TEST(an_unrecorded_rank_is_named_only_if_it_is_the_only_one)
{
    for (uint32_t lost = 1; lost <= 2; lost++) {
        begin_job("0123", (struct collective_settings){HISTORY_RECORDED});
        for (uint32_t node = 4 - lost; node < 4; node++)
            SEE(node, OBS_STANDING, .standing = STANDING_UNRECORDED);
        block(lost == 1 ? "012" : "01", OPERATION(job.world, OP_ALL_REDUCE), 1);
        expect(OUTCOME_HUNG, INCIDENT_HANG, lost == 1 ? "3" : NULL,
               lost == 1 ? "left no record" : "suspects trainer:2-3");
    }
}

TEST(a_rank_that_is_late_for_waiting_elsewhere_is_no_straggler)
{
    begin_job("0123", SIMULATED);
    const uint64_t pair = OPERATION(group_of("pair", "23"), OP_ALL_REDUCE);
    const uint64_t trio = OPERATION(group_of("trio", "012"), OP_ALL_REDUCE);
    for (uint32_t step = 1; step <= 10; step++) {
        block("2", pair, step);
        block("01", trio, step);
        job.now_ns += 50 * MILLISECOND;
        block("3", pair, step);
        each("23", OBS_COMPLETED, pair, step);
        block("2", trio, step);
        each("012", OBS_COMPLETED, trio, step);
    }
    CU_ASSERT(job.checks->lateness.ranks[2].total_ns < MILLISECOND);
    expect(OUTCOME_COMPLETED, INCIDENT_NONE, "",
           "trainer:3 kept the others waiting 10 times, for 50");
}
