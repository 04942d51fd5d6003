#include "sim/result/explain.h"
#include "sim/run/farm.h"
#include "sim/run/run.h"
#include "sim/text/path.h"
#include "src/base/fatal.h"
#include "tools/psim/cli/discovery.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/cli/workspace.h"
#include "tools/psim/test/junit.h"

#include <errno.h>
#include <string.h>

struct suite {
    struct workspace workspace;
    struct test_cases cases;
    /* On rank 0. */
    json_t *results;
    size_t passed;
    enum exit_status status;
};

static json_t *first_failure(const struct result *result)
{
    struct text text = {0};
    for (size_t i = 0; i < result->expectations.count && text.count == 0; i++)
        if (!result->expectations.items[i].held)
            explain_expectation(&text, &result->expectations.items[i]);
    return json_owned_text(text_take(&text));
}

static json_t *explain_failure(const struct workspace *workspace, const struct run *run)
{
    struct text text = {0};
    explain_expectations(&text, run->result);
    explain_violations(&text, run->result);
    explain_diagnosis(&text, run->result);
    char *replay = workspace_replay_line(workspace, run->plan->scenario);
    text_add(&text, "replay     %s\n", replay);
    free(replay);
    return json_owned_text(text_take(&text));
}

static void describe_run(json_t *result, const struct workspace *workspace, const struct run *run)
{
    static const char *const copied[] = {"seed", "outcome", "time", "updates"};
    json_put(result, "status", json_string(run->result->passed ? "passed" : "failed"));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_put(result, copied[i],
                 value_to_json(value_find(result_value(run->result), copied[i])));
    json_put(result, "seconds", json_real(run->result->host->seconds));
    if (run->result->passed) return;
    json_put(result, "reason", first_failure(run->result));
    json_put(result, "details", explain_failure(workspace, run));
}

static void describe_refusal(json_t *result, const struct problems *problems)
{
    const struct problem *first = problems->list.items;
    while (first->is_warning) first++;
    json_put(result, "status", json_string("refused"));
    json_put(result, "reason", json_text(first->message));
    json_put(result, "details", json_owned_text(problems_format(problems)));
}

/* Says the case's exit status in one byte, and then its result as JSON. */
static void run_case(void *context, uint64_t job, struct farm_result *output)
{
    struct suite *suite = context;
    const struct test_case *test = &suite->cases.list.items[job];
    struct problems problems = {0};
    struct document *document = NULL;
    if (test->obstacle)
        problems_error(&problems, (struct place){test->path, 0}, "%s", test->obstacle);
    else
        document = workspace_read(&suite->workspace, test->path, &problems);
    struct prepared prepared = workspace_prepare(&suite->workspace, document, &problems);
    json_t *result = json_pack("{so}", "scenario", json_text(test->path));
    char status = (char)problems.status;
    if (prepared.plan) {
        struct run *run =
            run_plan(prepared.plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                          .should_stop = interrupt_should_stop});
        describe_run(result, &suite->workspace, run);
        if (problems.list.count > 0)
            json_put(result, "warnings", json_owned_text(problems_format(&problems)));
        status = run->result->passed ? EXIT_PASSED : EXIT_FAILED;
        run_destroy(run);
    } else {
        describe_refusal(result, &problems);
    }
    char *json = json_print(result);
    farm_result_add(output, &status, 1);
    farm_result_add(output, json, strlen(json));
    free(json);
    json_decref(result);
    prepared_free(&prepared);
    document_destroy(document);
    problems_free(&problems);
}

static void print_indented(const char *lines)
{
    while (*lines) {
        const size_t length = strcspn(lines, "\n");
        printf("         %.*s\n", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void print_result(const json_t *result, enum exit_status status)
{
    static const char *const words[] = {"passed", "FAILED", "REFUSED", "REFUSED"};
    printf("%-8s %s", words[status], json_text_at(result, "scenario"));
    if (json_object_get(result, "outcome"))
        printf(" (%s at %s)", json_text_at(result, "outcome"),
               label_time(json_time_at(result, "time")).text);
    puts("");
    print_indented(json_text_at(result, "details"));
    fflush(stdout);
    fputs(json_text_at(result, "warnings"), stderr);
}

static bool take_result(void *context, uint64_t job, const void *bytes, size_t size)
{
    (void)job;
    struct suite *suite = context;
    const enum exit_status status = *(const unsigned char *)bytes;
    json_t *result = json_loadb((const char *)bytes + 1, size - 1, 0, NULL);
    ASSERT(result);
    suite->status = MAX(suite->status, status);
    suite->passed += status == EXIT_PASSED;
    if (!invocation_option(suite->workspace.invocation, "--json")) print_result(result, status);
    json_array_append_new(suite->results, result);
    if (!interrupt_should_stop(NULL)) return true;
    fprintf(stderr, "psim: a signal ended the tests after %zu of %zu\n",
            json_array_size(suite->results), suite->cases.list.count);
    suite->status = MAX(suite->status, EXIT_FAILED);
    return false;
}

static void conclude(struct suite *suite, FILE *junit, struct problems *problems)
{
    const struct invocation *invocation = suite->workspace.invocation;
    const size_t failed = json_array_size(suite->results) - suite->passed;
    json_t *report =
        json_pack("{ss so so sO}", "command", "test", "passed", json_count(suite->passed), "failed",
                  json_count(failed), "scenarios", suite->results);
    if (junit && !junit_write(junit, report))
        problems_environment(problems, (struct place){invocation_option(invocation, "--junit"), 0},
                             "cannot be written: %s", strerror(errno));
    if (invocation_option(invocation, "--json")) {
        /* What is printed is the same on any machine. */
        for (size_t i = 0; i < json_array_size(suite->results); i++)
            json_object_del(json_array_get(suite->results, i), "seconds");
        char *json = json_print(report);
        puts(json);
        free(json);
    } else {
        printf("%zu passed, %zu failed\n", suite->passed, failed);
    }
    json_decref(report);
}

static FILE *open_report(const struct suite *suite, struct problems *problems)
{
    const struct invocation *invocation = suite->workspace.invocation;
    const char *path = invocation_option(invocation, "--junit");
    if (!path || invocation->ranks.rank > 0) return NULL;
    for (size_t i = 0; i < suite->cases.list.count && problems->error_count == 0; i++)
        if (path_same_file(path, suite->cases.list.items[i].path))
            problems_error(problems, (struct place){path, 0},
                           "is one of the scenarios, so it cannot be an output");
    return problems->error_count == 0 ? junit_open(path, problems) : NULL;
}

static int test(const struct invocation *invocation)
{
    const struct ranks ranks = invocation->ranks;
    struct problems problems = {0};
    struct suite suite = {workspace_open(invocation, &problems), .results = json_array()};
    for (size_t i = 0; i < invocation->operands.count; i++)
        test_cases_add(&suite.cases, invocation->operands.items[i]);
    if (!ranks_agree(ranks, test_cases_hash(&suite.cases)))
        problems_error(&problems, (struct place){0}, "the ranks find different scenario files");
    FILE *junit = open_report(&suite, &problems);
    enum exit_status status = ranks_report(ranks, &problems);
    if (status == EXIT_PASSED) {
        interrupt_catch();
        farm_run(&(struct farm){ranks, suite.cases.list.count, run_case, take_result, &suite});
        if (ranks.rank == 0) conclude(&suite, junit, &problems);
        status = ranks_report(ranks, &problems);
    } else if (junit) {
        fclose(junit);
    }
    json_decref(suite.results);
    test_cases_free(&suite.cases);
    workspace_close(&suite.workspace);
    return (int)MAX(status, suite.status);
}

const struct command test_command = {
    .name = "test",
    .operands = "PATH...",
    .summary = "Run scenario files and folders, and say which pass.",
    .details =
        "A folder stands for every *.ini below it that is not hidden. No record is written. "
        "The exit status is 1 if a scenario failed, and 2 if one was refused or a path holds none.",
    .flags =
        (const struct flag[]){
            {"--junit", "FILE", "also write the results as JUnit XML"},
            {"--json", NULL, "print the results as one JSON object, and nothing else"},
            {0},
        },
    .reads_scenarios = true,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = test,
};
