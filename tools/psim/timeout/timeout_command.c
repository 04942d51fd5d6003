#include "sim/fields/json.h"
#include "sim/result/intervals.h"
#include "sim/scenario/quantity.h"
#include "tools/psim/timeout/advice.h"

#include <math.h>

static const double RATE_MIN = 1e-12;
/* Enough steps for this many alarms put the rate within a tenth, or for the fewer, a third. */
static const double ALARMS_WANTED = 100;
static const double ALARMS_LEAST = 10;
static const double STEPS_WANTED = 1e5;
/* In units of work: one run; what takes seconds; and what is not begun unasked. */
static const double WORK_PER_RUN = 1e5;
static const double WORK_WANTED = 1e7;
static const double WORK_MAX = 1e9;
static const double WAITS_KEPT_MAX = 1e7;

struct request {
    struct workspace workspace;
    struct problems problems;
    struct document *document;
    struct prepared prepared;
    uint64_t steps; /* 0 to choose them. */
    struct inquiry inquiry;
    struct wait_survey survey;
    json_t *notes;
};

static void read_options(struct request *request, const struct invocation *invocation)
{
    const char *rate = invocation_option(invocation, "--false-alarms");
    const char *steps = invocation_option(invocation, "--steps");
    double *number = &request->inquiry.rate;
    struct text why = {0};
    if (!rate || !parse_number(rate, number, &why) || *number < RATE_MIN || *number >= 1)
        problems_error(&request->problems, (struct place){"--false-alarms", 0},
                       "give the share of steps in which the timeout may fire though nobody has "
                       "died: a number from %g to below 1, such as 1e-4",
                       RATE_MIN);
    if (steps && (!parse_count(steps, &request->steps, &why) || request->steps < 1 ||
                  (double)request->steps > 1e13))
        problems_error(&request->problems, (struct place){"--steps", 0},
                       "give a whole number from 1 to 1e13");
    free(why.items);
}

static void check_barrier(const struct scenario *scenario, struct problems *problems)
{
    const struct job *job = &scenario->job;
    if (!job_has_barrier(job) && !job_has_bound(job) && !job_has_ring(job))
        problems_error(problems, scenario_place(scenario, "train", "mode"),
                       "%s mode has no barrier, so no trainer waits for another and there is no "
                       "timeout to choose; [heartbeat] is what notices a death there",
                       job->mode->name);
    else if (job->cluster.trainers == 1)
        problems_error(problems, scenario_place(scenario, "cluster", "trainers"),
                       "one trainer never waits for another; give the job 2 or more");
    else if (job_has_barrier(job) && job->barrier.quorum == 1)
        problems_error(problems, scenario_place(scenario, "barrier", "quorum"),
                       "a quorum of 1 opens the barrier at the first arrival, so it never waits");
}

/* A unit is a trainer's step in sync mode, which takes 8 messages. */
static double work_per_step(const struct job *job)
{
    const double trainers = job->cluster.trainers;
    return trainers * (job_has_ring(job) ? trainers : job->cluster.servers + 1.0) / 2;
}

static double steps_for_rate(double rate, double step_work)
{
    const double wanted = MAX(STEPS_WANTED, ALARMS_WANTED / rate);
    return round(MAX(ALARMS_LEAST / rate, MIN(wanted, WORK_WANTED / step_work)));
}

/* Sets the number of runs and returns the steps of each. A job with a history is run at its own
 * length, so that what happens once in it has its true weight; traces are replayed to their end. */
static uint32_t size_survey(struct request *request)
{
    const struct plan *plan = request->prepared.plan;
    const double rate = request->inquiry.rate;
    const double step_work = work_per_step(plan->job);
    const double trace_steps = (double)request->inquiry.traces.most_steps;
    double length = job_has_history(plan) ? plan->job->most_steps : 1;
    if (trace_steps > 0)
        length = ceil(length / trace_steps) * trace_steps;
    else if (!job_has_history(plan))
        length = ceil(WORK_PER_RUN / step_work);
    double steps = trace_steps > 0 ? length : steps_for_rate(rate, step_work);
    if (request->steps > 0) steps = (double)request->steps;
    length = MIN(MIN(length, steps), STEPS_MAX);
    request->survey.runs = (uint64_t)ceil(steps / length);
    request->survey.kept = advice_waits_needed(rate, request->survey.runs * (uint64_t)length);

    if (request->steps == 0 && steps * step_work > WORK_MAX)
        problems_error(&request->problems, (struct place){"--false-alarms", 0},
                       "this needs %.0f steps of %u trainers, which will take long; "
                       "add `--steps %.0f` to go ahead",
                       steps, plan->job->cluster.trainers, steps);
    else if ((double)request->survey.kept > WAITS_KEPT_MAX)
        problems_error(&request->problems, (struct place){"--steps", 0},
                       "at this rate the limit is %.0f, which is far more than is needed",
                       WAITS_KEPT_MAX / rate / 2);
    return (uint32_t)length;
}

static void prepare(struct request *request)
{
    struct prepared *prepared = &request->prepared;
    struct trace_survey *traces = &request->inquiry.traces;
    *prepared = workspace_prepare(&request->workspace, request->document, &request->problems);
    if (prepared->plan) check_barrier(prepared->scenario, &request->problems);
    if (!prepared->plan || request->problems.error_count > 0) return;
    *traces = trace_survey_make(prepared->plan);
    advice_add_scenario_notes(request->notes, prepared->scenario, traces);
    request->survey = (struct wait_survey){.ranks = request->workspace.invocation->ranks,
                                           .prepared = prepared,
                                           .timeout_ns = prepared->plan->job->barrier.timeout_ns};
    const uint32_t steps = size_survey(request);
    trial_make_healthy(&request->workspace, prepared, steps, trace_has_whole_steps(traces),
                       &request->problems);
}

/* NULL after an error. */
static json_t *make_answer(struct request *request)
{
    const struct wait_counts *counts = &request->inquiry.waits.counts;
    const struct place place = {request->document->path, 0};
    if (counts->steps == 0) {
        problems_error(&request->problems, place,
                       "the job gets through no step even with no timeout; `psim run` says why");
        return NULL;
    }
    json_t *answer = json_pack("{ss}", "command", "timeout");
    json_put(answer, "scenario", json_text(place.file));
    json_put(answer, "seed", json_count(request->prepared.scenario->seed));
    json_put(answer, "false_alarms", json_real(request->inquiry.rate));
    json_put(answer, "confidence", json_real(CONFIDENCE));
    json_put(answer, "notes", json_incref(request->notes));
    const int64_t timeout_ns = advice_add_findings(answer, &request->inquiry);
    json_put(answer, "current",
             json_pack("{so so}", "timeout", json_time(request->survey.timeout_ns), "alarms",
                       json_count(counts->alarms)));
    prepared_free(&request->prepared);
    json_t *death =
        trial_of_death(&request->workspace, request->document, timeout_ns, &request->problems);
    if (!death) {
        json_decref(answer);
        return NULL;
    }
    problems_free(&request->problems); /* Its warnings have been shown before. */
    json_put(answer, "death", death);
    return answer;
}

static void print_answer(const json_t *answer, bool as_json)
{
    struct text text = {0};
    if (as_json) {
        text.items = json_print(answer);
        puts(text.items);
    } else {
        advice_explain(&text, answer);
        fputs(text.items, stdout);
    }
    free(text.items);
}

static int find_timeout(const struct invocation *invocation)
{
    struct request request = {.notes = json_array()};
    request.workspace = workspace_open(invocation, &request.problems);
    read_options(&request, invocation);
    request.document =
        workspace_read(&request.workspace, invocation->operands.items[0], &request.problems);
    prepare(&request);
    enum exit_status status = ranks_report(invocation->ranks, &request.problems);
    if (status == EXIT_PASSED)
        status = workspace_agree(&request.workspace, prepared_fingerprint(&request.prepared),
                                 request.document->path);
    if (status == EXIT_PASSED) {
        request.inquiry.waits = waits_measure(&request.survey);
        json_t *answer = invocation->ranks.rank == 0 ? make_answer(&request) : NULL;
        if (answer) print_answer(answer, invocation_option(invocation, "--json") != NULL);
        json_decref(answer);
        status = ranks_report(invocation->ranks, &request.problems);
    }
    json_decref(request.notes);
    free(request.inquiry.waits.longest_ns.items);
    free(request.inquiry.traces.file);
    prepared_free(&request.prepared);
    document_destroy(request.document);
    workspace_close(&request.workspace);
    return (int)status;
}

const struct command timeout_command = {
    .name = "timeout",
    .operands = "SCENARIO",
    .summary = "Find the shortest barrier timeout that rarely fires on a healthy job.",
    .details = "It measures the barrier's waits with no timeout and no deaths, and then crashes a "
               "trainer\nto show what that costs. It says so if a trace is too short for the rate.",
    .flags =
        (const struct flag[]){
            {"--false-alarms", "RATE", "the share of steps in which it may fire, such as 1e-4"},
            {"--steps", "N", "steps to simulate (100 / RATE; a trace's length)"},
            {"--json", NULL, "print the answer as one JSON object, and nothing else"},
            {0},
        },
    .reads_scenarios = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = find_timeout,
};
