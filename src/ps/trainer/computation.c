#include "src/ps/trainer/computation.h"

#include "src/ps/trainer/pipeline.h"

struct gradient_task {
    struct task task;
    const struct job *job;
    uint32_t trainer;
    uint32_t step;
    struct parameters parameters;
    struct payload *result;
};

static void run_task(struct task *base)
{
    struct gradient_task *task = OWNER(base, struct gradient_task, task);
    const struct model *model = task->job->model;
    struct batch batch = {.data = task->job->batching.data};
    uint32_t *rows = batching_rows(&task->job->batching, task->trainer, task->step, &batch.count);
    batch.rows = rows;
    task->result = gradient_compute(model, batch, payload_dense(task->parameters.dense),
                                    task->parameters.table);
    free(rows);
}

static void destroy_task(struct task *base)
{
    struct gradient_task *task = OWNER(base, struct gradient_task, task);
    payload_release(task->parameters.dense);
    payload_release(task->parameters.table);
    payload_release(task->result);
    free(task);
}

static struct task *new_task(const struct trainer *trainer, uint32_t step,
                             struct parameters parameters)
{
    if (!trainer->node.job->model->type) return NULL;
    struct gradient_task *task = NEW(struct gradient_task);
    *task = (struct gradient_task){
        {run_task, destroy_task}, trainer->node.job, trainer->index, step, parameters, NULL};
    payload_retain(parameters.dense);
    payload_retain(parameters.table);
    return &task->task;
}

void computation_work(struct computation *computation, int64_t duration_ns, struct task *task)
{
    struct trainer *trainer = computation->trainer;
    computation->token = ++trainer->work_tokens;
    trainer->working++;
    trainer->node.host->start_work(
        trainer->node.host,
        &(struct work){DURATION_COMPUTE, computation->token, duration_ns, task});
}

void computation_start(struct computation *computation, uint32_t step, struct parameters parameters,
                       computation_done *then)
{
    struct trainer *trainer = computation->trainer;
    struct host *host = trainer->node.host;
    payload_release(computation->result.values);
    computation->result =
        (struct gradient){.step = step, .count = 1, .version = parameters.version};
    computation->then = then;
    computation->next = trainer->computations;
    trainer->computations = computation;
    trainer->step = step;
    OBSERVE(host, OBS_STEP, .step = step, .version = parameters.version,
            .generation = trainer->generation);

    const int64_t duration_ns = host->draw(host, DURATION_COMPUTE);
    computation->unslowed_ns = host->unslowed_ns;
    if (trainer->node.job->cluster.heters > 0)
        pipeline_start(computation, parameters, duration_ns);
    else
        computation_work(computation, duration_ns, new_task(trainer, step, parameters));
}

static void end(struct computation *computation)
{
    struct trainer *trainer = computation->trainer;
    struct computation **link = &trainer->computations;
    while (*link != computation) link = &(*link)->next;
    *link = computation->next;
    trainer->working -= computation->token != 0;
    computation->token = 0;
    computation->then = NULL;
    if (computation->pipeline) pipeline_destroy(computation->pipeline);
    computation->pipeline = NULL;
}

void computation_cancel(struct computation *computation)
{
    if (!computation->then) return;
    end(computation);
    OBSERVE(computation->trainer->node.host, OBS_CANCELLED, .step = computation->result.step);
}

void computation_finish(struct computation *computation, struct payload *values)
{
    struct host *host = computation->trainer->node.host;
    const struct model *model = computation->trainer->node.job->model;
    computation_done *then = computation->then;

    end(computation);
    /* With no model, the parameters' own starting zeros stand in for a gradient. */
    computation->result.values = model->type ? values : payload_retain(model->initial);
    computation->result.serial = host->next_serial(host);
    OBSERVE(host, OBS_COMPUTED, .step = computation->result.step,
            .serial = computation->result.serial, .duration_ns = computation->unslowed_ns,
            .count = model->type && values ? values->batch_rows
                                           : computation->trainer->node.job->batching.batch);
    then(computation);
}

void computation_work_done(struct trainer *trainer, uint32_t token, struct task *task)
{
    struct computation *computation = trainer->computations;
    while (computation && computation->token != token) computation = computation->next;
    if (!computation) return;
    computation->token = 0;
    trainer->working--;
    if (computation->pipeline)
        pipeline_work_done(computation->pipeline);
    else
        computation_finish(computation,
                           task ? payload_retain(OWNER(task, struct gradient_task, task)->result)
                                : NULL);
}

struct payload *computation_ids(const struct trainer *trainer, uint32_t first, uint32_t count)
{
    const struct job *job = trainer->node.job;
    if (job->model->embedding == 0) return NULL;
    struct payload **steps = NEW_ARRAY(struct payload *, count);
    for (uint32_t i = 0; i < count; i++) {
        struct batch batch = {.data = job->batching.data};
        uint32_t *rows = batching_rows(&job->batching, trainer->index, first + i, &batch.count);
        batch.rows = rows;
        steps[i] = gradient_ids(job->model, batch);
        free(rows);
    }
    struct payload *ids = payload_union(steps, count, 0);
    for (uint32_t i = 0; i < count; i++) payload_release(steps[i]);
    free(steps);
    return ids;
}

struct pull computation_pull(const struct trainer *trainer, uint32_t first, uint32_t count)
{
    return (struct pull){.ids = computation_ids(trainer, first, count),
                         .steps = {first + count - 1, count}};
}
