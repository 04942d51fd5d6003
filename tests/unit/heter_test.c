#include "tests/unit/harness.h"
#include "tests/unit/rehearsal.h"
#include "tests/unit/stage.h"

#define CLUSTER "[model]\nkind = none\n[cluster]\ntrainers = 5\nheters = 2\n"

static struct stage *start_heter(void)
{
    struct stage *stage = stage_create(CLUSTER);
    stage_start(stage, ROLE_HETER, 0);
    return stage;
}

static struct message from_trainer(struct stage *stage, uint32_t trainer, enum message_kind kind,
                                   uint32_t argument)
{
    return (struct message){.from = cluster_node(&stage->plan->job.cluster, ROLE_TRAINER, trainer),
                            .to = stage->node->id,
                            .sequence = ++stage->serial,
                            .step = 1,
                            .kind = (uint8_t)kind,
                            .argument = argument};
}

static enum status command(struct stage *stage, uint32_t trainer, enum command_id id)
{
    const struct message request = from_trainer(stage, trainer, MESSAGE_COMMAND, id);
    stage_deliver(stage, &request);
    return stage->sent.items[stage->sent.count - 1].status;
}

TEST(a_heter_stops_when_all_its_own_trainers_have_said_so)
{
    struct stage *stage = start_heter();
    static const uint32_t all_but_the_last[] = {0, 0, 1, 3, 4, 4};
    for (size_t i = 0; i < COUNT_OF(all_but_the_last); i++)
        CU_ASSERT_EQUAL(command(stage, all_but_the_last[i], COMMAND_STOP), STATUS_OK);
    CU_ASSERT_EQUAL(stage->observed[OBS_FINISHED], 0);
    command(stage, 2, COMMAND_STOP);
    command(stage, 2, COMMAND_STOP);
    CU_ASSERT_EQUAL(stage->observed[OBS_FINISHED], 1);
    stage_destroy(stage);
}

TEST(only_trainer_0_works_the_profiler_and_an_unknown_command_fails)
{
    struct stage *stage = start_heter();
    CU_ASSERT_EQUAL(command(stage, 2, COMMAND_START_PROFILER), STATUS_FAILED);
    CU_ASSERT_EQUAL(command(stage, 0, COMMAND_START_PROFILER), STATUS_OK);
    CU_ASSERT_EQUAL(command(stage, 2, COMMAND_STOP_PROFILER), STATUS_FAILED);
    CU_ASSERT_EQUAL(command(stage, 0, COMMAND_LOAD), STATUS_FAILED);
    CU_ASSERT_EQUAL(stage->observed[OBS_PROFILED], 0);
    CU_ASSERT_EQUAL(command(stage, 0, COMMAND_STOP_PROFILER), STATUS_OK);
    CU_ASSERT(stage->observed[OBS_PROFILED] > 0);
    stage_destroy(stage);
}

TEST(requests_queue_and_a_repeat_is_not_run_twice)
{
    struct stage *stage = start_heter();
    const struct message first = from_trainer(stage, 2, MESSAGE_HETER, HETER_FORWARD_BACKWARD);
    const struct message second = from_trainer(stage, 0, MESSAGE_HETER, HETER_FORWARD_BACKWARD);
    stage_deliver(stage, &first);
    stage_deliver(stage, &second);
    stage_deliver(stage, &first);
    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(stage->work.count, 1);
        stage_finish_work(stage);
    }
    const struct message *replies = stage->sent.items;
    CU_ASSERT(stage->work.count == 0 && stage->sent.count == 3);
    CU_ASSERT_EQUAL(replies[0].status, STATUS_STILL_WAITING);
    CU_ASSERT(replies[1].to == first.from && replies[1].status == STATUS_OK);
    CU_ASSERT(replies[2].to == second.from && replies[2].status == STATUS_OK);
    stage_destroy(stage);
}

static struct stage *start_trainer(uint32_t index)
{
    struct stage *stage = stage_create(CLUSTER "[heter]\nprofile = 1..2");
    stage_start(stage, ROLE_TRAINER, index);
    stage_answer_all(stage, MESSAGE_JOIN);
    stage_answer_all(stage, MESSAGE_PULL);
    return stage;
}

TEST(a_command_goes_to_every_heter_and_fails_if_any_one_fails)
{
    for (uint32_t failing = 0; failing <= 2; failing++) {
        struct stage *stage = start_trainer(0);
        CU_ASSERT_EQUAL(stage_open_count(stage, MESSAGE_COMMAND), 2);
        for (uint32_t heter = 0; heter < 2; heter++) {
            const size_t place = stage_oldest(stage, MESSAGE_COMMAND);
            CU_ASSERT_EQUAL(stage->sent.items[place].to, 6 + heter);
            CU_ASSERT_EQUAL(stage->work.count, 0);
            stage_answer(stage, place, heter == failing ? STATUS_FAILED : STATUS_OK);
        }
        CU_ASSERT_EQUAL(stage->observed[OBS_GAVE_UP], failing < 2);
        CU_ASSERT_EQUAL(stage->work.count, failing == 2);
        stage_destroy(stage);
    }
}

TEST(a_trainer_uses_the_heter_of_its_number_and_leaves_the_profiler_to_trainer_0)
{
    for (uint32_t trainer = 1; trainer < 5; trainer++) {
        struct stage *stage = start_trainer(trainer);
        stage_finish_work(stage);
        CU_ASSERT_EQUAL(stage->sent.items[stage_oldest(stage, MESSAGE_HETER)].to, 6 + trainer % 2);
        CU_ASSERT_EQUAL(stage_open_count(stage, MESSAGE_COMMAND), 0);
        stage_destroy(stage);
    }
}

/* Of three micro-batches that come together, the second queues for one and the third for two. */
TEST(the_profile_is_in_the_summary)
{
    CU_ASSERT(scenario_passes("[model]\nkind = none\n[cluster]\nheters = 1\n"
                              "[heter]\ncompute = 2ms\nprofile = 10..19\n"
                              "[train]\ncompute = 10ms\n[network]\nlatency = 0\n"
                              "[node trainer:0]\ncompute = 10.001ms\n"
                              "[expect]\nheter_profile = 1\n"
                              "heter_profile.0.micro_batches = 30\n"
                              "heter_profile.0.computing = 60ms\n"
                              "heter_profile.0.queued = 59.9ms..60ms\n"
                              "heter_profile.0.span = 160ms..160.1ms"));
}

TEST(heters_stop_after_a_job_with_uneven_steps)
{
    json_t *summary = rehearse(CLUSTER "[train]\nmode = async\n[node trainer:1]\nsteps = 7", NULL);
    const json_t *nodes = json_object_get(summary, "nodes");
    for (size_t node = 6; node < 8; node++)
        CU_ASSERT(json_is_true(json_object_get(json_array_get(nodes, node), "stopped")));
    json_decref(summary);
}

TEST(a_command_that_one_heter_never_answers_ends_the_job)
{
    CU_ASSERT(scenario_passes(CLUSTER "[heter]\nprofile = 3..4\ndeadline = 1s\n"
                                      "[fault deaf]\nkind = drop\nnode = heter:1\n"
                                      "messages = command.reply\n"
                                      "[expect]\noutcome = aborted\nupdates = 2\n"
                                      "incident.request = command\nincident.peer = heter:1"));
}
