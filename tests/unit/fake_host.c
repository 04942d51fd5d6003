#include "tests/unit/fake_host.h"

#include "sim/run/prepare.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

static struct fake_host *fake_host_of(struct host *host)
{
    return OWNER(host, struct fake_host, host);
}

static void keep_message(struct host *host, const struct message *message)
{
    payload_retain(message->payload);
    VECTOR_PUSH(fake_host_of(host)->sent, *message);
    VECTOR_PUSH(fake_host_of(host)->is_answered, false);
}

static void wake_by(struct host *host, int64_t at_ns)
{
    fake_host_of(host)->wake_ns = MIN(fake_host_of(host)->wake_ns, at_ns);
}

static int64_t draw(struct host *host, enum duration_kind kind)
{
    (void)host, (void)kind;
    return MILLISECOND;
}

static void keep_work(struct host *host, const struct work *work)
{
    VECTOR_PUSH(fake_host_of(host)->work, *work);
}

static void count_observation(struct host *host, const struct observation *observation)
{
    fake_host_of(host)->observed[observation->kind]++;
    observation_release(observation);
}

static uint32_t next_serial(struct host *host)
{
    return ++fake_host_of(host)->serial;
}

struct fake_host *fake_host_create(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);

    struct fake_host *fake_host = NEW(struct fake_host);
    struct problems problems = {0};
    struct document *document = document_parse("test.ini", text.items, &problems);
    fake_host->inputs = inputs_create();
    fake_host->scenario = scenario_create(document, (struct scenario_context){0}, &problems);
    if (fake_host->scenario)
        fake_host->plan = plan_prepare(fake_host->scenario, fake_host->inputs, &problems);
    if (!fake_host->plan) fatal_environment(problems_format(&problems));
    fake_host->wake_ns = NEVER;
    fake_host->host = (struct host){.send = keep_message,
                                    .wake_by = wake_by,
                                    .draw = draw,
                                    .start_work = keep_work,
                                    .observe = count_observation,
                                    .next_serial = next_serial};
    document_destroy(document);
    problems_free(&problems);
    free(text.items);
    return fake_host;
}

void fake_host_destroy(struct fake_host *fake_host)
{
    if (fake_host->node) fake_host->node->type->destroy(fake_host->node);
    for (size_t i = 0; i < fake_host->sent.count; i++)
        payload_release(fake_host->sent.items[i].payload);
    for (size_t i = 0; i < fake_host->work.count; i++)
        if (fake_host->work.items[i].task)
            fake_host->work.items[i].task->destroy(fake_host->work.items[i].task);
    free(fake_host->sent.items);
    free(fake_host->is_answered.items);
    free(fake_host->work.items);
    plan_destroy(fake_host->plan);
    scenario_destroy(fake_host->scenario);
    inputs_destroy(fake_host->inputs);
    free(fake_host);
}

void fake_host_start(struct fake_host *fake_host, enum role role, uint32_t index)
{
    const struct job *job = fake_host->plan->job;
    const struct workload *workload = &fake_host->plan->workload;
    fake_host->node = workload->create_node(
        workload, (struct node){.host = &fake_host->host,
                                .job = job,
                                .id = cluster_node(&job->cluster, role, index)});
    fake_host->node->type->start(fake_host->node);
}

void fake_host_deliver(struct fake_host *fake_host, const struct message *message)
{
    fake_host->node->type->receive(fake_host->node, message);
}

void fake_host_finish_work(struct fake_host *fake_host)
{
    ASSERT(fake_host->work.count > 0);
    const struct work work = fake_host->work.items[0];
    fake_host->work.count--;
    for (size_t i = 0; i < fake_host->work.count; i++)
        fake_host->work.items[i] = fake_host->work.items[i + 1];
    if (work.task) work.task->run(work.task);
    fake_host->node->type->work_done(fake_host->node, work.token, work.task);
    if (work.task) work.task->destroy(work.task);
}

void fake_host_wait(struct fake_host *fake_host, int64_t ns)
{
    const int64_t until_ns = fake_host->host.now_ns + ns;
    while (fake_host->wake_ns <= until_ns) {
        fake_host->host.now_ns = MAX(fake_host->host.now_ns, fake_host->wake_ns);
        fake_host->wake_ns = NEVER;
        fake_host->node->type->wake(fake_host->node);
    }
    fake_host->host.now_ns = until_ns;
}

static bool is_open(const struct fake_host *fake_host, size_t place, enum message_kind kind)
{
    return fake_host->sent.items[place].kind == kind && !fake_host->is_answered.items[place];
}

size_t fake_host_open_count(const struct fake_host *fake_host, enum message_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < fake_host->sent.count; i++) count += is_open(fake_host, i, kind);
    return count;
}

size_t fake_host_oldest(const struct fake_host *fake_host, enum message_kind kind)
{
    size_t place = 0;
    while (place < fake_host->sent.count && !is_open(fake_host, place, kind)) place++;
    ASSERT(place < fake_host->sent.count);
    return place;
}

void fake_host_answer(struct fake_host *fake_host, size_t place, enum status status)
{
    const struct job *job = fake_host->plan->job;
    struct message reply = message_reply(&fake_host->sent.items[place], status);
    if (reply.kind == MESSAGE_JOIN) reply.step = 0;
    if (reply.kind == MESSAGE_PULL)
        reply.payload = layout_cut(&job->layout, job->model->initial, reply.from, ALL_VARIABLES);
    fake_host->is_answered.items[place] = true;
    fake_host_deliver(fake_host, &reply);
    payload_release(reply.payload);
}

void fake_host_answer_all(struct fake_host *fake_host, enum message_kind kind)
{
    while (fake_host_open_count(fake_host, kind) > 0)
        fake_host_answer(fake_host, fake_host_oldest(fake_host, kind), STATUS_OK);
}
