#include "tools/psim/run/outputs.h"

#include "sim/record/event_log.h"
#include "sim/record/trace.h"
#include "sim/scenario/keys.h"
#include "sim/text/path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool outputs_need_messages(const struct invocation *invocation)
{
    return invocation_option(invocation, "--trace") || invocation_option(invocation, "--verbose");
}

static struct step_range traced_steps(const struct invocation *invocation,
                                      struct problems *problems)
{
    const char *value = invocation_option(invocation, "--trace-steps");
    struct step_range range = {0};
    struct text why = {0};
    if (value && !outputs_need_messages(invocation))
        problems_error(problems, (struct place){0}, "--trace-steps needs --trace or --verbose");
    else if (value &&
             !key_parse(&(struct key){.type = VALUE_STEP_RANGE}, value, NULL, &range, &why))
        problems_error(problems, (struct place){0}, "--trace-steps: %s", why.items);
    free(why.items);
    return range;
}

static char *choose_record_path(const struct invocation *invocation)
{
    const char *given = invocation_option(invocation, "-o");
    if (given) return text_equal(given, "none") ? NULL : text_copy(given);
    char *stem = path_stem(invocation->operands.items[0]);
    char *path = text_format("%s.h5", stem);
    free(stem);
    return path;
}

static void guard_path(const struct workspace *workspace, const struct plan *plan, const char *path,
                       struct problems *problems)
{
    if (path && !path[0]) problems_error(problems, (struct place){0}, "an output's path is empty");
    if (path && strcmp(path, "-") == 0)
        problems_error(
            problems, (struct place){0},
            "standard output holds the summary, so an output needs a file name, not '-'");
    if (path) workspace_guard_output(workspace, plan, path, problems);
}

static void report_trace_error(const struct outputs *outputs, struct problems *problems)
{
    problems_errno(problems, (struct place){outputs->trace_path, 0}, "cannot write the trace");
}

/* It keeps its contents until the record too has been accepted. */
static void open_trace_file(struct outputs *outputs, struct problems *problems)
{
    const char *path = outputs->trace_path;
    if (path_holds_other(path, ".json", "\"traceEvents\"") &&
        !path_same_file(path, outputs->record_path)) {
        problems_error(problems, (struct place){path, 0},
                       "is not a trace, so it is not overwritten");
        return;
    }
    outputs->is_trace_new = access(path, F_OK) != 0;
    outputs->trace_file = fopen(path, "ae");
    if (!outputs->trace_file)
        report_trace_error(outputs, problems);
    else if (path_same_file(path, outputs->record_path))
        problems_error(problems, (struct place){path, 0},
                       "cannot be both the record and the trace");
}

static void withdraw(struct outputs *outputs)
{
    if (outputs->trace_file) fclose(outputs->trace_file);
    if (outputs->trace_file && outputs->is_trace_new) unlink(outputs->trace_path);
    free(outputs->record_path);
    *outputs = (struct outputs){0};
}

static struct listener *enlist(struct outputs *outputs, struct listener *listener)
{
    listener->next = outputs->listeners;
    return outputs->listeners = listener;
}

static void count_update(struct listener *listener, const struct observation *observation)
{
    struct outputs *outputs = OWNER(listener, struct outputs, counter);
    if (cluster_counts_updates_of(outputs->cluster, observation->node))
        outputs->updates = observation->step;
}

static void begin_listening(struct outputs *outputs, const struct invocation *invocation,
                            const struct plan *plan, struct step_range steps)
{
    outputs->cluster = &plan->description.cluster;
    if (outputs->recorder) enlist(outputs, &outputs->recorder->listener);
    if (outputs->trace_file) {
        /* A pipe or a device has nothing to cut. */
        (void)!ftruncate(fileno(outputs->trace_file), 0);
        outputs->trace =
            enlist(outputs, trace_begin(outputs->trace_file, &plan->description, steps));
    }
    if (invocation_option(invocation, "--verbose")) {
        outputs->event_log_file = invocation_option(invocation, "--json") ? stderr : stdout;
        if (outputs->event_log_file == stderr) setvbuf(stderr, NULL, _IOLBF, 0);
        outputs->event_log =
            enlist(outputs, event_log_begin(outputs->event_log_file, &plan->description, steps));
    }
    outputs->counter = (struct listener){.kinds = OBS_BIT(OBS_UPDATED), .observe = count_update};
    enlist(outputs, &outputs->counter);
    outputs->progress =
        progress_start("updates", plan->expected_updates,
                       !outputs->event_log && !invocation_option(invocation, "--quiet"));
    if (plan->scenario->clock == CLOCK_WALL)
        outputs->progress.limit_ns = plan->scenario->time_limit_ns;
}

void outputs_open(struct outputs *outputs, const struct workspace *workspace,
                  const struct plan *plan, const char *source, struct problems *problems)
{
    const struct invocation *invocation = workspace->invocation;
    const struct step_range steps = traced_steps(invocation, problems);
    outputs->record_path = choose_record_path(invocation);
    outputs->trace_path = invocation_option(invocation, "--trace");
    guard_path(workspace, plan, outputs->record_path, problems);
    guard_path(workspace, plan, outputs->trace_path, problems);
    if (problems->error_count == 0 && outputs->trace_path) open_trace_file(outputs, problems);
    if (problems->error_count == 0 && outputs->record_path)
        outputs->recorder =
            recorder_open((struct writer_setup){outputs->record_path, &plan->description, source,
                                                RECORD_BYTES_MAX},
                          problems);
    if (problems->error_count == 0)
        begin_listening(outputs, invocation, plan, steps);
    else
        withdraw(outputs);
}

bool outputs_tend(struct outputs *outputs)
{
    if (!outputs->listeners) return true;
    progress_update(&outputs->progress, outputs->updates);
    return (!outputs->recorder || writer_tend(outputs->recorder->writer)) &&
           !(outputs->trace && ferror(outputs->trace_file)) &&
           !(outputs->event_log && ferror(outputs->event_log_file));
}

char *outputs_close(struct outputs *outputs, const struct run *run, struct problems *problems)
{
    progress_clear(&outputs->progress);
    const bool is_whole = outputs->recorder &&
                          recorder_close(outputs->recorder, run->observer, run->result, problems);
    if (outputs->event_log) event_log_end(outputs->event_log);
    if (outputs->trace) {
        trace_end(outputs->trace);
        errno = EIO;
        const bool has_failed = ferror(outputs->trace_file);
        if (fclose(outputs->trace_file) != 0 || has_failed) report_trace_error(outputs, problems);
    }
    if (is_whole) return outputs->record_path;
    free(outputs->record_path);
    return NULL;
}
