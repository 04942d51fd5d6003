#include "tests/unit/whole_run.h"

#include "sim/result/explain.h"
#include "sim/run/run.h"

json_t *run_whole(const char *text, const struct psim_plugin *plugin)
{
    struct problems problems = {0};
    struct inputs *inputs = inputs_create();
    struct document *document = document_parse("test.ini", text, &problems);
    const struct psim_plugin *const plugins[] = {plugin, NULL};
    struct scenario *scenario =
        scenario_create(document, (struct scenario_context){.plugins = plugins}, &problems);
    struct plan *plan = scenario ? plan_create(scenario, inputs, &problems) : NULL;
    struct run *run =
        plan ? run_plan(plan, &(struct run_options){.ranks = RANKS_ALONE, .wants_loss = true})
             : NULL;
    json_t *summary = run ? json_incref(run->summary) : json_object();
    json_put(summary, "problems", json_owned_text(problems_format(&problems)));
    run_destroy(run);
    plan_destroy(plan);
    scenario_destroy(scenario);
    document_destroy(document);
    inputs_destroy(inputs);
    problems_free(&problems);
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
    json_t *summary = run_whole(text.items, NULL);
    const bool passed = json_is_true(json_object_get(summary, "passed"));
    if (!passed) {
        text_add(&text, "\n%s", json_text_at(summary, "problems"));
        explain_diagnosis(&text, summary);
        explain_violations(&text, summary);
        explain_expectations(&text, summary);
        printf("\n%s", text.items);
    }
    json_decref(summary);
    free(text.items);
    return passed;
}
