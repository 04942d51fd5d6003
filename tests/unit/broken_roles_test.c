/* Each check on gradients and versions, against a role that breaks it. The test program is linked
 * with --wrap=ps_workload, which lets a saboteur stand between every node and its messages. */
#include "src/node/workload.h"
#include "src/ps/server/server.h"
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
struct workload __real_ps_workload(const struct job *job);
struct workload __wrap_ps_workload(const struct job *job);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* May change the message. False keeps it from the node. */
typedef bool sabotage(struct node *node, struct message *message);

static sabotage *saboteur;
static const struct node_type *honest_types[ROLE_COUNT];

static void receive(struct node *node, const struct message *message)
{
    struct message changed = *message;
    if (saboteur(node, &changed))
        honest_types[cluster_role(&node->job->cluster, node->id)]->receive(node, &changed);
}

static struct node *create_node(const struct workload *workload, struct node identity)
{
    static struct node_type types[ROLE_COUNT];
    struct node *node = __real_ps_workload(workload->job).create_node(workload, identity);
    if (!saboteur) return node;
    const enum role role = cluster_role(&identity.job->cluster, identity.id);
    honest_types[role] = node->type;
    types[role] = *node->type;
    types[role].receive = receive;
    node->type = &types[role];
    return node;
}

struct workload __wrap_ps_workload(const struct job *job)
{
    struct workload workload = __real_ps_workload(job);
    workload.create_node = create_node;
    return workload;
}

/* Whether the scenario passes with honest roles, and first breaks `invariant` under sabotage. */
static bool trips(const char *invariant, sabotage *how, const char *scenario)
{
    const char *small = "[data]\nrows = 60\n[train]\nsteps = 8\n";
    const bool is_sound = scenario_passes("%s%s", small, scenario);
    saboteur = how;
    json_t *summary = run_whole_format("%s%s", small, scenario);
    saboteur = NULL;
    const json_t *first = json_array_get(json_object_get(summary, "violations"), 0);
    const bool is_caught = strcmp(json_text_at(first, "invariant"), invariant) == 0;
    json_decref(summary);
    return is_sound && is_caught;
}

static bool is_request(const struct message *message, enum message_kind kind)
{
    return message->kind == kind && !message->is_reply;
}

static bool lose_push_on(uint32_t server, struct node *node, const struct message *message)
{
    if (node->id != server || !is_request(message, MESSAGE_PUSH) || message->step != 5 ||
        message->from != node->job->cluster.servers)
        return true;
    host_reply(node->host, message, STATUS_OK);
    return false;
}

static bool lose_push_on_first_server(struct node *node, struct message *message)
{
    return lose_push_on(0, node, message);
}

static bool lose_push_on_second_server(struct node *node, struct message *message)
{
    return lose_push_on(1, node, message);
}

TEST(a_server_that_confirms_a_push_and_forgets_it)
{
    CU_ASSERT(trips("gradient_unaccounted", lose_push_on_first_server, "mode = sync"));
    CU_ASSERT(trips("gradient_unaccounted", lose_push_on_first_server, "mode = async"));
}

TEST(a_crash_excuses_no_later_loss)
{
    CU_ASSERT(trips("gradient_unaccounted", lose_push_on_first_server,
                    "mode = async\n[fault early]\nkind = crash\nnode = trainer:0\n"
                    "at = step 2 before push\nrestart_after = 1ms"));
}

TEST(a_shard_that_leaves_a_trainer_out)
{
    CU_ASSERT(trips("shards_disagree", lose_push_on_second_server, "[cluster]\nservers = 2"));
}

static bool take_resend_for_new(struct node *node, struct message *message)
{
    (void)node;
    message->sequence += is_request(message, MESSAGE_PUSH) && message->is_repeat;
    return true;
}

TEST(a_server_that_takes_a_resend_for_a_new_push)
{
    CU_ASSERT(trips("gradient_applied_twice", take_resend_for_new,
                    "mode = async\n[fault lost]\nkind = drop\nnode = server:0\n"
                    "messages = push.reply\ncount = 1"));
}

static bool pass_late_work_off_as_new(struct node *node, struct message *message)
{
    if (is_request(message, MESSAGE_PUSH) || is_request(message, MESSAGE_SEND_BARRIER))
        message->step = OWNER(node, struct server, node)->version + 1;
    return true;
}

TEST(a_server_that_adds_late_work_to_the_next_step)
{
    CU_ASSERT(trips("gradient_in_wrong_step", pass_late_work_off_as_new,
                    "[barrier]\nquorum = 2\n[node trainer:2]\ncompute = 15ms"));
}

static bool miscount_version(struct node *node, struct message *message)
{
    (void)node;
    message->version += message->kind == MESSAGE_PULL && message->is_reply;
    return true;
}

TEST(a_trainer_that_is_a_version_ahead_of_the_server)
{
    CU_ASSERT(trips("unknown_version", miscount_version, "mode = async"));
}

static bool loosen_bound(struct node *node, struct message *message)
{
    static struct job loose;
    if (node->id != COORDINATOR || node->job == &loose) return true;
    (void)message;
    loose = *node->job;
    loose.staleness++;
    node->job = &loose;
    return true;
}

TEST(a_server_whose_ssp_bound_is_off_by_one)
{
    CU_ASSERT(trips("ssp_bound", loosen_bound, "mode = ssp\n[node trainer:2]\ncompute = 100ms"));
}

/* server:0 never hears that it has been replaced, and takes a refusal for an answer. */
static bool ignore_fence(struct node *node, struct message *message)
{
    if (node->id != COORDINATOR) return true;
    if (message->kind == MESSAGE_REPLICATE) message->status = STATUS_OK;
    return message->kind != MESSAGE_VIEW && !is_request(message, MESSAGE_REPLICATE);
}

TEST(an_old_primary_that_is_not_fenced_off)
{
    CU_ASSERT(trips("two_primaries", ignore_fence,
                    "[cluster]\nreplicas = 1\nfailover = 10ms\n[fault f]\nkind = pause\n"
                    "node = server:0\nat = step 3 before push\nfor = 30ms"));
}

static bool forget_records(struct node *node, struct message *message)
{
    if (!is_request(message, MESSAGE_REPLICATE) || message->step < 3) return true;
    host_reply(node->host, message, STATUS_OK);
    return false;
}

TEST(a_standby_that_confirms_records_and_forgets_them)
{
    CU_ASSERT(
        trips("update_lost", forget_records,
              "[cluster]\nreplicas = 1\n[fault f]\nkind = crash\nnode = server:0\nat = step 5"));
}
