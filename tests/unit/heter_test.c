#include "tests/unit/fake_host.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#define CLUSTER "[model]\nkind = none\n[cluster]\ntrainers = 5\nheters = 2\n"

static struct fake_host *start_heter(void)
{
    struct fake_host *fake_host = fake_host_create(CLUSTER);
    fake_host_start(fake_host, ROLE_HETER, 0);
    return fake_host;
}

static struct message from_trainer(struct fake_host *fake_host, uint32_t trainer,
                                   enum message_kind kind, uint32_t argument)
{
    return (struct message){.from =
                                cluster_node(&fake_host->plan->job->cluster, ROLE_TRAINER, trainer),
                            .to = fake_host->node->id,
                            .sequence = ++fake_host->serial,
                            .step = 1,
                            .kind = (uint8_t)kind,
                            .operation = argument};
}

static enum status command(struct fake_host *fake_host, uint32_t trainer, enum command_id id)
{
    const struct message request = from_trainer(fake_host, trainer, MESSAGE_COMMAND, id);
    fake_host_deliver(fake_host, &request);
    return fake_host->sent.items[fake_host->sent.count - 1].status;
}

TEST(a_heter_stops_when_all_its_own_trainers_have_said_so)
{
    struct fake_host *fake_host = start_heter();
    static const uint32_t all_but_the_last[] = {0, 0, 1, 3, 4, 4};
    for (size_t i = 0; i < COUNT_OF(all_but_the_last); i++)
        CU_ASSERT_EQUAL(command(fake_host, all_but_the_last[i], COMMAND_STOP), STATUS_OK);
    CU_ASSERT_EQUAL(fake_host->observed[OBS_FINISHED], 0);
    command(fake_host, 2, COMMAND_STOP);
    command(fake_host, 2, COMMAND_STOP);
    CU_ASSERT_EQUAL(fake_host->observed[OBS_FINISHED], 1);
    fake_host_destroy(fake_host);
}

TEST(only_trainer_0_works_the_profiler_and_an_unknown_command_fails)
{
    struct fake_host *fake_host = start_heter();
    CU_ASSERT_EQUAL(command(fake_host, 2, COMMAND_START_PROFILER), STATUS_FAILED);
    CU_ASSERT_EQUAL(command(fake_host, 0, COMMAND_START_PROFILER), STATUS_OK);
    CU_ASSERT_EQUAL(command(fake_host, 2, COMMAND_STOP_PROFILER), STATUS_FAILED);
    CU_ASSERT_EQUAL(command(fake_host, 0, COMMAND_LOAD), STATUS_FAILED);
    CU_ASSERT_EQUAL(fake_host->observed[OBS_PROFILED], 0);
    CU_ASSERT_EQUAL(command(fake_host, 0, COMMAND_STOP_PROFILER), STATUS_OK);
    CU_ASSERT(fake_host->observed[OBS_PROFILED] > 0);
    fake_host_destroy(fake_host);
}

TEST(requests_queue_and_a_repeat_is_not_run_twice)
{
    struct fake_host *fake_host = start_heter();
    const struct message first = from_trainer(fake_host, 2, MESSAGE_HETER, HETER_FORWARD_BACKWARD);
    const struct message second = from_trainer(fake_host, 0, MESSAGE_HETER, HETER_FORWARD_BACKWARD);
    fake_host_deliver(fake_host, &first);
    fake_host_deliver(fake_host, &second);
    fake_host_deliver(fake_host, &first);
    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(fake_host->work.count, 1);
        fake_host_finish_work(fake_host);
    }
    const struct message *replies = fake_host->sent.items;
    CU_ASSERT(fake_host->work.count == 0 && fake_host->sent.count == 3);
    CU_ASSERT_EQUAL(replies[0].status, STATUS_STILL_WAITING);
    CU_ASSERT(replies[1].to == first.from && replies[1].status == STATUS_OK);
    CU_ASSERT(replies[2].to == second.from && replies[2].status == STATUS_OK);
    fake_host_destroy(fake_host);
}

static struct fake_host *start_trainer(uint32_t index)
{
    struct fake_host *fake_host = fake_host_create(CLUSTER "[heter]\nprofile = 1..2");
    fake_host_start(fake_host, ROLE_TRAINER, index);
    fake_host_answer_all(fake_host, MESSAGE_JOIN);
    fake_host_answer_all(fake_host, MESSAGE_PULL);
    return fake_host;
}

TEST(a_command_goes_to_every_heter_and_fails_if_any_one_fails)
{
    for (uint32_t failing = 0; failing <= 2; failing++) {
        struct fake_host *fake_host = start_trainer(0);
        CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_COMMAND), 2);
        for (uint32_t heter = 0; heter < 2; heter++) {
            const size_t place = fake_host_oldest(fake_host, MESSAGE_COMMAND);
            CU_ASSERT_EQUAL(fake_host->sent.items[place].to, 6 + heter);
            CU_ASSERT_EQUAL(fake_host->work.count, 0);
            fake_host_answer(fake_host, place, heter == failing ? STATUS_FAILED : STATUS_OK);
        }
        CU_ASSERT_EQUAL(fake_host->observed[OBS_GAVE_UP], failing < 2);
        CU_ASSERT_EQUAL(fake_host->work.count, failing == 2);
        fake_host_destroy(fake_host);
    }
}

TEST(a_trainer_uses_the_heter_of_its_number_and_leaves_the_profiler_to_trainer_0)
{
    for (uint32_t trainer = 1; trainer < 5; trainer++) {
        struct fake_host *fake_host = start_trainer(trainer);
        fake_host_finish_work(fake_host);
        CU_ASSERT_EQUAL(fake_host->sent.items[fake_host_oldest(fake_host, MESSAGE_HETER)].to,
                        6 + trainer % 2);
        CU_ASSERT_EQUAL(fake_host_open_count(fake_host, MESSAGE_COMMAND), 0);
        fake_host_destroy(fake_host);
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
    json_t *summary = run_whole(CLUSTER "[train]\nmode = async\n[node trainer:1]\nsteps = 7", NULL);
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
