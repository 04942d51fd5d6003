#include "tests/unit/whole_run.h"

#include "sim/result/expectation.h"
#include "sim/result/explain.h"
#include "sim/run/prepare.h"
#include "sim/run/run.h"

struct planned planned_make(const char *text, const struct psim_plugin *plugin)
{
    struct planned made = {.inputs = inputs_create()};
    made.document = document_parse("test.ini", text, &made.problems);
    const struct psim_plugin *const plugins[] = {plugin, NULL};
    made.scenario = scenario_create(
        made.document,
        (struct scenario_context){.plugins = plugins, .check_expectation = expectation_check},
        &made.problems);
    made.plan = made.scenario ? plan_prepare(made.scenario, made.inputs, &made.problems) : NULL;
    return made;
}

void planned_free(struct planned *planned)
{
    plan_destroy(planned->plan);
    scenario_destroy(planned->scenario);
    document_destroy(planned->document);
    inputs_destroy(planned->inputs);
    problems_free(&planned->problems);
}

struct result *result_of(const char *text, const struct psim_plugin *plugin, char **said)
{
    struct planned planned = planned_make(text, plugin);
    const struct run_options options = {.ranks = RANKS_ALONE, .wants_loss = true};
    struct run *run = planned.plan ? run_plan(planned.plan, &options) : NULL;
    struct result *result = run ? run->result : NULL;
    if (run) run->result = NULL;
    if (said) *said = problems_format(&planned.problems);
    run_destroy(run);
    planned_free(&planned);
    return result;
}

json_t *run_whole(const char *text, const struct psim_plugin *plugin)
{
    char *said = NULL;
    struct result *result = result_of(text, plugin, &said);
    json_t *summary = result ? result_to_json(result) : json_object();
    json_put(summary, "problems", json_owned_text(said));
    result_destroy(result);
    return summary;
}

json_t *run_whole_format(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    json_t *summary = run_whole(text.items, NULL);
    free(text.items);
    return summary;
}

bool scenario_passes(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    char *said = NULL;
    struct result *result = result_of(text.items, NULL, &said);
    const bool passed = result && result->passed;
    if (result && !passed) {
        explain_diagnosis(&text, result);
        explain_violations(&text, result);
        explain_expectations(&text, result);
    }
    if (!passed) printf("\n%s\n%s", text.items, said);
    result_destroy(result);
    free(said);
    free(text.items);
    return passed;
}
