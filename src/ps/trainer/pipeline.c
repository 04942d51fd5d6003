#include "src/ps/trainer/pipeline.h"
#include "src/model/payload_sum.h"

struct pipeline {
    struct computation *computation;
    const struct job *job;
    struct exchange command;
    struct parameters parameters;
    int64_t duration_ns;
    uint32_t *rows;
    uint32_t row_count;
    uint32_t sent;
    uint32_t answered;
    struct payload *gradients[]; /* One per micro-batch. */
};

static struct batch micro_batch(const struct pipeline *pipeline, uint32_t index)
{
    const uint64_t rows = pipeline->row_count;
    const uint32_t parts = pipeline->job->heter.micro_batches;
    const uint32_t first = (uint32_t)(rows * index / parts);
    return (struct batch){pipeline->job->batching.data, pipeline->rows + first,
                          (uint32_t)(rows * (index + 1) / parts) - first};
}

static void work_on_next(struct pipeline *pipeline)
{
    const int64_t parts = pipeline->job->heter.micro_batches;
    const int64_t share_ns =
        pipeline->duration_ns / parts + (pipeline->sent < pipeline->duration_ns % parts);
    computation_work(pipeline->computation, share_ns, NULL);
}

static void finish(struct exchange *command)
{
    struct pipeline *pipeline = OWNER(command, struct pipeline, command);
    computation_finish(pipeline->computation,
                       payload_mean(pipeline->gradients, pipeline->job->heter.micro_batches));
}

static void heter_answered(void *context, const struct message *reply)
{
    struct pipeline *pipeline = context;
    const struct job *job = pipeline->job;
    struct trainer *trainer = pipeline->computation->trainer;
    if (!trainer_accepts(trainer, reply)) return;
    if (reply->payload)
        pipeline->gradients[reply->micro_batch] = gradient_scatter(
            job->model, micro_batch(pipeline, reply->micro_batch), payload_retain(reply->payload));
    if (++pipeline->answered < job->heter.micro_batches) return;
    if (trainer->is_profiling && reply->step >= job->heter.profile.last) {
        trainer->is_profiling = false;
        exchange_command_heters(&pipeline->command, ALL_TABLES, COMMAND_STOP_PROFILER, NULL,
                                finish);
    } else {
        finish(&pipeline->command);
    }
}

void pipeline_work_done(struct pipeline *pipeline)
{
    const struct job *job = pipeline->job;
    struct trainer *trainer = pipeline->computation->trainer;
    struct message request = {
        .kind = MESSAGE_HETER,
        .to = cluster_node(&job->cluster, ROLE_HETER, trainer->index % job->cluster.heters),
        .step = pipeline->computation->result.step,
        .operation = HETER_FORWARD_BACKWARD,
        .micro_batch = pipeline->sent++,
        .wire_bytes = job->heter.pretend_bytes,
    };
    if (job->model->type) {
        request.payload = gradient_gather(job->model, micro_batch(pipeline, request.micro_batch),
                                          pipeline->parameters.table, pipeline->parameters.dense);
        if (request.wire_bytes == 0)
            request.wire_bytes = sizeof(float) * ((uint64_t)request.payload->shape.inputs +
                                                  request.payload->shape.labels);
    }
    /* Every request carries the parameters, so that it can be repeated to a heter that has
     * restarted, but a real pipeline would send them once a step. */
    if (request.micro_batch == 0) request.wire_bytes += layout_dense_bytes(&job->whole);
    trainer_call(trainer, &request, &job->heter.rpc, heter_answered, pipeline);
    if (pipeline->sent < job->heter.micro_batches)
        work_on_next(pipeline);
    else
        trainer_note_wait(trainer, &request);
}

static void begin(struct exchange *command)
{
    work_on_next(OWNER(command, struct pipeline, command));
}

void pipeline_start(struct computation *computation, struct parameters parameters,
                    int64_t duration_ns)
{
    struct trainer *trainer = computation->trainer;
    const struct job *job = trainer->node.job;
    const uint32_t step = computation->result.step;
    struct pipeline *pipeline =
        memory_zeroed(1, sizeof *pipeline + job->heter.micro_batches * sizeof(struct payload *));
    computation->pipeline = pipeline;
    pipeline->computation = computation;
    pipeline->job = job;
    pipeline->command.trainer = trainer;
    pipeline->parameters = parameters;
    pipeline->duration_ns = duration_ns;
    payload_retain(parameters.dense);
    payload_retain(parameters.table);
    if (job->model->type)
        pipeline->rows = batching_rows(&job->batching, trainer->index, step, &pipeline->row_count);

    const struct step_range profile = job->heter.profile;
    if (trainer->index == 0 && !trainer->is_profiling && step >= profile.first &&
        step <= profile.last) {
        trainer->is_profiling = true;
        exchange_command_heters(&pipeline->command, ALL_TABLES, COMMAND_START_PROFILER, NULL,
                                begin);
    } else {
        begin(&pipeline->command);
    }
}

void pipeline_destroy(struct pipeline *pipeline)
{
    for (uint32_t i = 0; i < pipeline->job->heter.micro_batches; i++)
        payload_release(pipeline->gradients[i]);
    payload_release(pipeline->parameters.dense);
    payload_release(pipeline->parameters.table);
    free(pipeline->rows);
    free(pipeline);
}
