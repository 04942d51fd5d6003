#include "tests/unit/stage.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

static struct stage *stage_of(struct host *host)
{
    return OWNER(host, struct stage, host);
}

static void keep_message(struct host *host, const struct message *message)
{
    parcel_retain(message->parcel);
    VECTOR_PUSH(stage_of(host)->sent, *message);
    VECTOR_PUSH(stage_of(host)->is_answered, false);
}

static void wake_by(struct host *host, int64_t at_ns)
{
    stage_of(host)->wake_ns = MIN(stage_of(host)->wake_ns, at_ns);
}

static int64_t draw(struct host *host, enum duration_kind kind)
{
    (void)host, (void)kind;
    return MILLISECOND;
}

static void keep_work(struct host *host, const struct work *work)
{
    VECTOR_PUSH(stage_of(host)->work, *work);
}

static void count_observation(struct host *host, const struct observation *observation)
{
    stage_of(host)->observed[observation->kind]++;
    if (observation->kind == OBS_SNAPSHOT) parcel_release(observation->parcel);
}

static uint32_t next_serial(struct host *host)
{
    return ++stage_of(host)->serial;
}

struct stage *stage_create(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);

    struct stage *stage = NEW(struct stage);
    struct problems problems = {0};
    struct document *document = document_parse("test.ini", text.items, &problems);
    stage->inputs = inputs_create();
    stage->scenario = scenario_create(document, (struct scenario_context){0}, &problems);
    if (stage->scenario) stage->plan = plan_create(stage->scenario, stage->inputs, &problems);
    if (!stage->plan) fatal_environment(problems_format(&problems));
    stage->wake_ns = NEVER;
    stage->host = (struct host){.send = keep_message,
                                .wake_by = wake_by,
                                .draw = draw,
                                .start_work = keep_work,
                                .observe = count_observation,
                                .next_serial = next_serial};
    document_destroy(document);
    problems_free(&problems);
    free(text.items);
    return stage;
}

void stage_destroy(struct stage *stage)
{
    if (stage->node) stage->node->type->destroy(stage->node);
    for (size_t i = 0; i < stage->sent.count; i++) parcel_release(stage->sent.items[i].parcel);
    for (size_t i = 0; i < stage->work.count; i++)
        if (stage->work.items[i].task)
            stage->work.items[i].task->destroy(stage->work.items[i].task);
    free(stage->sent.items);
    free(stage->is_answered.items);
    free(stage->work.items);
    plan_destroy(stage->plan);
    scenario_destroy(stage->scenario);
    inputs_destroy(stage->inputs);
    free(stage);
}

void stage_start(struct stage *stage, enum role role, uint32_t index)
{
    const struct job *job = &stage->plan->job;
    stage->node = node_create((struct node){
        .host = &stage->host, .job = job, .id = cluster_node(&job->cluster, role, index)});
    stage->node->type->start(stage->node);
}

void stage_deliver(struct stage *stage, const struct message *message)
{
    stage->node->type->receive(stage->node, message);
}

void stage_finish_work(struct stage *stage)
{
    ASSERT(stage->work.count > 0);
    const struct work work = stage->work.items[0];
    stage->work.count--;
    for (size_t i = 0; i < stage->work.count; i++) stage->work.items[i] = stage->work.items[i + 1];
    if (work.task) work.task->run(work.task);
    stage->node->type->work_done(stage->node, work.token, work.task);
    if (work.task) work.task->destroy(work.task);
}

void stage_wait(struct stage *stage, int64_t ns)
{
    const int64_t until_ns = stage->host.now_ns + ns;
    while (stage->wake_ns <= until_ns) {
        stage->host.now_ns = MAX(stage->host.now_ns, stage->wake_ns);
        stage->wake_ns = NEVER;
        stage->node->type->wake(stage->node);
    }
    stage->host.now_ns = until_ns;
}

static bool is_open(const struct stage *stage, size_t place, enum message_kind kind)
{
    return stage->sent.items[place].kind == kind && !stage->is_answered.items[place];
}

size_t stage_open_count(const struct stage *stage, enum message_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < stage->sent.count; i++) count += is_open(stage, i, kind);
    return count;
}

size_t stage_oldest(const struct stage *stage, enum message_kind kind)
{
    size_t place = 0;
    while (place < stage->sent.count && !is_open(stage, place, kind)) place++;
    ASSERT(place < stage->sent.count);
    return place;
}

void stage_answer(struct stage *stage, size_t place, enum status status)
{
    const struct job *job = &stage->plan->job;
    struct message reply = message_reply(&stage->sent.items[place], status);
    if (reply.kind == MESSAGE_JOIN) reply.step = 0;
    if (reply.kind == MESSAGE_PULL)
        reply.parcel = layout_cut(&job->layout, job->model->initial, reply.from, ALL_VARIABLES);
    stage->is_answered.items[place] = true;
    stage_deliver(stage, &reply);
    parcel_release(reply.parcel);
}

void stage_answer_all(struct stage *stage, enum message_kind kind)
{
    while (stage_open_count(stage, kind) > 0)
        stage_answer(stage, stage_oldest(stage, kind), STATUS_OK);
}
