#include "src/base/duration.h"
#include "src/node/rpc.h"
#include "tests/unit/fake_host.h"
#include "tests/unit/harness.h"

/* A node that does nothing but call. */
struct caller {
    struct node node;
    struct rpc rpc;
    struct rpc_policy policy;
    uint32_t calls_to_follow; /* That the next reply starts. */
    uint32_t replies;
    struct message last_reply;
    int64_t last_reply_ns;
};

static void call(struct caller *caller);

static void take_reply(void *context, const struct message *reply)
{
    struct caller *caller = context;
    caller->replies++;
    caller->last_reply = *reply;
    caller->last_reply_ns = caller->node.host->now_ns;
    for (; caller->calls_to_follow > 0; caller->calls_to_follow--) call(caller);
}

static void call(struct caller *caller)
{
    const struct message push = {.kind = MESSAGE_PUSH,
                                 .payload = payload_new((struct payload_shape){.dense = 1})};
    rpc_call(&caller->rpc, &caller->node, &push, &caller->policy, take_reply, caller);
}

static void receive(struct node *node, const struct message *reply)
{
    rpc_receive(&OWNER(node, struct caller, node)->rpc, node, reply);
}

static void wake(struct node *node)
{
    rpc_wake(&OWNER(node, struct caller, node)->rpc, node);
}

static void destroy(struct node *node)
{
    rpc_free(&OWNER(node, struct caller, node)->rpc);
}

/* Makes the first call too. */
static struct fake_host *start(struct caller *caller, int64_t deadline_ns, uint32_t retries)
{
    static const struct node_type type = {.receive = receive, .wake = wake, .destroy = destroy};
    struct fake_host *fake_host = fake_host_create("[model]\nkind = none");
    *caller = (struct caller){
        .node = {.type = &type, .host = &fake_host->host, .id = 2, .incarnation = 1},
        .policy = {deadline_ns, retries}};
    fake_host->node = &caller->node;
    call(caller);
    return fake_host;
}

TEST(a_call_is_repeated_at_each_deadline_and_then_times_out_once)
{
    for (uint32_t retries = 0; retries <= 3; retries++) {
        struct caller caller;
        struct fake_host *fake_host = start(&caller, SECOND, retries);
        for (uint32_t attempt = 0; attempt <= retries; attempt++) {
            fake_host_wait(fake_host, SECOND - 1);
            CU_ASSERT(fake_host->sent.count == attempt + 1 && caller.replies == 0);
            const struct message *latest = &fake_host->sent.items[fake_host->sent.count - 1];
            CU_ASSERT(message_same_call(latest, fake_host->sent.items));
            CU_ASSERT(latest->is_repeat == (attempt > 0) && latest->payload);
            fake_host_wait(fake_host, 1);
        }
        fake_host_wait(fake_host, HOUR);
        fake_host_answer(fake_host, 0, STATUS_OK);
        CU_ASSERT(caller.replies == 1 && caller.last_reply.status == STATUS_TIMED_OUT);
        CU_ASSERT_EQUAL(caller.last_reply_ns, (retries + 1) * SECOND);
        fake_host_destroy(fake_host);
    }
}

TEST(the_first_reply_to_any_attempt_ends_the_call)
{
    struct caller caller;
    struct fake_host *fake_host = start(&caller, SECOND, 3);
    fake_host_wait(fake_host, SECOND);
    fake_host_answer(fake_host, 0, STATUS_LATE);
    fake_host_answer(fake_host, 1, STATUS_OK);
    fake_host_wait(fake_host, HOUR);
    CU_ASSERT(caller.replies == 1 && caller.last_reply.status == STATUS_LATE);
    CU_ASSERT_EQUAL(fake_host->sent.count, 2);
    fake_host_destroy(fake_host);
}

TEST(still_waiting_restores_the_attempts)
{
    struct caller caller;
    struct fake_host *fake_host = start(&caller, SECOND, 1);
    for (int i = 0; i < 10; i++) {
        fake_host_wait(fake_host, SECOND);
        fake_host_answer(fake_host, fake_host->sent.count - 1, STATUS_STILL_WAITING);
    }
    CU_ASSERT_EQUAL(caller.replies, 0);
    fake_host_wait(fake_host, HOUR);
    CU_ASSERT_EQUAL(caller.last_reply_ns, 12 * SECOND);
    fake_host_destroy(fake_host);
}

TEST(a_reply_to_an_earlier_life_or_a_cancelled_call_is_ignored)
{
    struct caller caller;
    struct fake_host *fake_host = start(&caller, SECOND, 0);
    struct message stale = message_reply(fake_host->sent.items, STATUS_OK);
    stale.incarnation = 0;
    fake_host_deliver(fake_host, &stale);
    rpc_cancel_all(&caller.rpc);
    caller.policy.deadline_ns = NEVER;
    call(&caller);
    fake_host_answer(fake_host, 0, STATUS_OK);
    fake_host_wait(fake_host, TIME_MAX);
    CU_ASSERT(caller.replies == 0 && fake_host->sent.count == 2);
    fake_host_answer(fake_host, 1, STATUS_OK);
    CU_ASSERT_EQUAL(caller.replies, 1);
    fake_host_destroy(fake_host);
}

TEST(each_of_many_calls_keeps_its_own_reply_and_deadline)
{
    struct caller caller;
    struct fake_host *fake_host = start(&caller, SECOND, 0);
    for (size_t i = 1; i < 100; i++) {
        fake_host_wait(fake_host, MILLISECOND);
        call(&caller);
        if (i % 2 == 0) continue;
        fake_host_answer(fake_host, i, STATUS_OK);
        CU_ASSERT_EQUAL(caller.last_reply.sequence, fake_host->sent.items[i].sequence);
    }
    for (size_t i = 0; i < 100; i += 2) {
        fake_host_wait(fake_host, SECOND + (int64_t)i * MILLISECOND - fake_host->host.now_ns);
        CU_ASSERT_EQUAL(caller.replies, 51 + i / 2);
        CU_ASSERT_EQUAL(caller.last_reply.sequence, fake_host->sent.items[i].sequence);
    }
    fake_host_destroy(fake_host);
}

TEST(a_handler_may_start_calls_while_others_time_out)
{
    struct caller caller;
    struct fake_host *fake_host = start(&caller, SECOND, 0);
    call(&caller);
    call(&caller);
    caller.calls_to_follow = 40;
    fake_host_wait(fake_host, SECOND);
    CU_ASSERT_EQUAL(caller.replies, 3);
    fake_host_wait(fake_host, HOUR);
    CU_ASSERT(caller.replies == 43 && caller.last_reply_ns == 2 * SECOND);
    fake_host_destroy(fake_host);
}
