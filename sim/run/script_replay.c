#include "sim/run/script_replay.h"

#include "sim/program/parting.h"
#include "sim/result/result_builder.h"

#include <string.h>

enum { CODE_SHOWN_MAX = 100 };

const char NOT_REPEATABLE[] =
    "the script is not repeatable: a second run with the same seed differed. It may use "
    "os.urandom, "
    "process ids, threads, or files that an earlier run left, so a failure may not replay";

static bool is_culprit(const struct result *result, uint32_t node)
{
    for (size_t i = 0; i < result->culprits.count; i++)
        if (result->culprits.items[i] == node) return true;
    return false;
}

static const char *source_of(const struct result *result, uint32_t node)
{
    for (size_t i = 0; i < result->diagnosis.count; i++)
        if (result->diagnosis.items[i].node == node) return result->diagnosis.items[i].source;
    return NULL;
}

/* Best, one that waits for the culprit. With no majority, one that is somewhere else. */
static uint32_t choose_witness(const struct result *result, uint32_t culprit)
{
    const char *own = source_of(result, culprit);
    for (size_t i = 0; i < result->diagnosis.count; i++)
        if (!is_culprit(result, result->diagnosis.items[i].node))
            return result->diagnosis.items[i].node;
    for (size_t i = 0; i < result->diagnosis.count; i++) {
        const struct diagnosis_link *link = &result->diagnosis.items[i];
        if (link->node != culprit && !(own && link->source && strcmp(own, link->source) == 0))
            return link->node;
    }
    for (uint32_t node = 0; node < result->cluster.trainers; node++)
        if (!is_culprit(result, node)) return node;
    const uint32_t last = result->culprits.items[result->culprits.count - 1];
    return last != culprit ? last : result->culprits.items[0];
}

static void add_code(struct text *text, const char *path, uint32_t line)
{
    FILE *file = fopen(path, "re");
    char *code = NULL;
    size_t room = 0;
    while (file && line > 0 && getline(&code, &room, file) >= 0) line--;
    if (code && line == 0) text_add(text, " after `%.*s`,", CODE_SHOWN_MAX, text_trim(code));
    if (file) fclose(file);
    free(code);
}

static void add_way(struct text *text, const struct line_trace *trace, const struct visit *next,
                    const char *file)
{
    const char *next_file = visit_file(trace, next);
    if (next->line == 0)
        text_add(text, "trainer:%u ended", trace->node);
    else if (strcmp(next_file, file) == 0)
        text_add(text, "trainer:%u went to line %u", trace->node, next->line);
    else
        text_add(text, "trainer:%u went to %s:%u", trace->node, next_file, next->line);
}

static uint32_t describe(const struct line_trace traces[2], struct incident_report *incident)
{
    const struct parting parting = parting_find(traces);
    if (!parting.at) return 0;
    const char *file = visit_file(&traces[0], parting.at);
    struct text how = {0};
    text_add(&how, "in step %u:", parting.at->step);
    add_code(&how, file, parting.at->line);
    for (size_t i = 0; i < 2; i++) {
        text_add(&how, i == 0 ? " " : " and ");
        add_way(&how, &traces[i], parting.next[i], file);
    }
    incident->parted_at = text_format("%s:%u", file, parting.at->line);
    incident->parted_how = text_take(&how);
    return parting.at->step;
}

uint32_t script_add_parting(const struct plan *plan, const struct run_options *options,
                            struct result *result)
{
    if (result->culprits.count == 0) return 0;
    const size_t links = result->diagnosis.count;
    const uint32_t root = links > 0 ? result->diagnosis.items[links - 1].node : NO_NODE;
    const uint32_t culprit = is_culprit(result, root) ? root : result->culprits.items[0];
    struct line_trace traces[2] = {{culprit}, {choose_witness(result, culprit)}};
    if (traces[0].node == traces[1].node) return 0;
    struct run *again = run_plan(
        plan, &(struct run_options){.ranks = RANKS_ALONE,
                                    .should_stop = options->should_stop,
                                    .stop_context = options->stop_context,
                                    .is_replay = true,
                                    .line_traces = traces,
                                    .traces_steps = result->incident->kind == INCIDENT_DRIFT});
    uint32_t step = 0;
    if (strcmp(again->result->digest, result->digest) == 0)
        step = describe(traces, result->incident);
    else if (again->result->outcome != OUTCOME_STOPPED)
        result_warn(result, text_copy(NOT_REPEATABLE));
    run_destroy(again);
    line_trace_free(&traces[0]);
    line_trace_free(&traces[1]);
    return step;
}
