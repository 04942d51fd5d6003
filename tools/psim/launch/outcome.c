#include "tools/psim/launch/outcome.h"

#include "sim/result/expectation.h"
#include "sim/result/explain.h"
#include "sim/result/judgement.h"

#include <string.h>

enum { CHILDREN_SHOWN = 32 };

const char *const LAUNCH_SUMMARY_PATHS[] = {
    "job_id",
    "scenario",
    "seed",
    "outcome",
    "status",
    "reason",
    "first_failure",
    "log_tail",
    "time",
    "restarts",
    "first_fault",
    "fault_to_exit",
    "faults.*.name",
    "faults.*.fired",
    "children.*.node",
    "children.*.state",
    "children.*.status",
    "children.*.signal",
    "children.*.starts",
    "children.*.started",
    "children.*.ended",
    "children.*.fault_to_exit",
    "children.*.pod",
    "children.*.pid",
    "children.*.log",
    "children.*.last_line",
    NULL,
};

static json_t *time_after(int64_t fault_ns, int64_t exit_ns)
{
    return json_time(exit_ns >= fault_ns ? exit_ns - fault_ns : NEVER);
}

/* In the nodes' order, as far as their pods have told of them. */
static json_t *list_children(const struct roster *roster, const json_t *notes)
{
    json_t *children = json_array();
    size_t *taken = NEW_ARRAY(size_t, json_array_size(notes));
    for (size_t node = 0; node < roster->members.count; node++) {
        const uint32_t pod = roster->members.items[node].pod;
        const size_t place = json_array_size(notes) > 1 ? pod : 0;
        if (place >= json_array_size(notes) || (json_array_size(notes) == 1 && pod != roster->pod))
            continue;
        json_t *child = json_array_get(json_object_get(json_array_get(notes, place), "children"),
                                       taken[place]++);
        if (json_is_object(child)) json_array_append(children, child);
    }
    free(taken);
    return children;
}

static void add_children(json_t *summary, const struct launch *launch, const json_t *notes)
{
    int64_t fault_ns = NEVER;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const int64_t hit_ns = json_time_at(json_array_get(notes, i), "first_hit");
        if (hit_ns >= 0) fault_ns = MIN(fault_ns, hit_ns);
    }
    json_t *children = list_children(&launch->roster, notes);
    int64_t last_exit_ns = -1;
    for (size_t i = 0; i < json_array_size(children); i++) {
        json_t *child = json_array_get(children, i);
        const int64_t exit_ns = json_time_at(child, "ended");
        json_put(child, "fault_to_exit", time_after(fault_ns, exit_ns));
        last_exit_ns = MAX(last_exit_ns, exit_ns);
    }
    json_put(summary, "first_fault", json_time(fault_ns));
    json_put(summary, "fault_to_exit", time_after(fault_ns, last_exit_ns));
    json_put(summary, "children", children);
}

/* "fired" is null for a fault that has not fired here and may have on a pod that cannot be heard.
 */
static json_t *list_faults(const struct launch *launch, const json_t *notes)
{
    json_t *faults = json_array();
    for (size_t i = 0; launch->scenario && i < launch->scenario->faults.count; i++) {
        const struct fault *fault = &launch->scenario->faults.items[i];
        json_int_t fired = 0;
        for (size_t pod = 0; pod < json_array_size(notes); pod++)
            fired += (uint32_t)json_integer_value(
                json_array_get(json_object_get(json_array_get(notes, pod), "hits"), i));
        bool is_all_here = true;
        FOR_EACH_NODE(node, &fault->nodes)
        is_all_here &= launch->roster.members.items[node].pod == launch->roster.pod;
        const bool is_known =
            fired > 0 || is_all_here || json_array_size(notes) == launch->roster.hosts;
        json_array_append_new(faults, json_pack("{so so}", "name", json_text(fault->name), "fired",
                                                is_known ? json_integer(fired) : json_null()));
    }
    return faults;
}

static json_t *cause_field(const json_t *cause, const char *field)
{
    json_t *value = json_object_get(cause, field);
    return json_is_string(value) ? json_incref(value) : json_null();
}

json_t *outcome_summarize(const struct launch *launch, const struct launch_end *launch_end)
{
    const struct scenario *scenario = launch->scenario;
    const json_t *cause = launch_end->cause;
    json_t *summary = json_object();
    json_put(summary, "job_id", json_text(launch->settings.job_id));
    json_put(summary, "scenario", scenario ? json_text(scenario->document->path) : json_null());
    json_put(summary, "seed", scenario ? json_count(scenario->seed) : json_null());
    json_put(summary, "passed", json_boolean(!cause));
    json_put(summary, "outcome", json_text(cause ? json_text_at(cause, "outcome") : "completed"));
    json_put(summary, "status", json_integer(json_integer_value(json_object_get(cause, "status"))));
    json_put(summary, "reason", cause_field(cause, "reason"));
    json_put(summary, "first_failure", cause_field(cause, "node"));
    json_put(summary, "log_tail", cause_field(cause, "tail"));
    json_put(summary, "time", json_time(launch_end->time_ns));
    json_put(summary, "restarts", json_count(launch_end->restarts));
    json_put(summary, "faults", list_faults(launch, launch_end->notes));
    add_children(summary, launch, launch_end->notes);
    json_put(summary, "expectations", json_array());
    if (scenario) judgement_pass_summary(scenario, summary);
    return summary;
}

int outcome_exit_status(const json_t *summary)
{
    if (json_is_true(json_object_get(summary, "passed"))) return EXIT_PASSED;
    const int status = (uint8_t)json_integer_value(json_object_get(summary, "status"));
    const bool has_stated = json_is_true(summary_find(summary, "expectations.0.stated"));
    return has_stated || status == 0 ? EXIT_FAILED : status;
}

static void explain_child(struct text *text, const json_t *child)
{
    const char *state = json_text_at(child, "state");
    const char *signal = json_text_at(child, "signal");
    const int64_t ended_ns = json_time_at(child, "ended");
    const int64_t after_ns = json_time_at(child, "fault_to_exit");
    const bool was_stopped = strcmp(state, "running") == 0 || strcmp(state, "paused") == 0;
    text_add(text, "  %-11s %s", json_text_at(child, "node"),
             strcmp(state, "not_started") == 0 ? "not started" : state);
    if (ended_ns >= 0)
        text_add(text, "%s at %s", was_stopped ? ", then stopped" : "", label_time(ended_ns).text);
    if (signal[0]) text_add(text, " by %s", signal);
    if (!signal[0] && json_number_at(child, "status") != 0)
        text_add(text, " with status %.0f", json_number_at(child, "status"));
    if (after_ns >= 0) text_add(text, ", %s after the fault", label_duration(after_ns).text);
    if (json_number_at(child, "starts") > 1)
        text_add(text, ", in start %.0f", json_number_at(child, "starts"));
    if (was_stopped && json_text_at(child, "last_line")[0])
        text_add(text, "\n%14slast said: %s", "", json_text_at(child, "last_line"));
    text_add(text, "\n");
}

static void explain_tail(struct text *text, const json_t *summary)
{
    char *path = text_format("children.%s.log", json_text_at(summary, "first_failure"));
    char *tail = text_copy(json_text_at(summary, "log_tail"));
    if (json_text_at(summary, path)[0])
        text_add(text, "log        %s%s\n", json_text_at(summary, path),
                 tail[0] ? " ends:" : " is empty");
    for (char *rest = tail; rest && rest[0];) text_add(text, "  | %s\n", strsep(&rest, "\n"));
    free(tail);
    free(path);
}

char *outcome_explain(const json_t *summary)
{
    struct text text = {0};
    const json_t *children = json_object_get(summary, "children");
    const size_t count = json_array_size(children);
    const char *reason = json_text_at(summary, "reason");
    const bool has_scenario = json_is_string(json_object_get(summary, "scenario"));
    text_add(&text, "%-10s job %s, after %s%s%s\n", json_text_at(summary, "outcome"),
             json_text_at(summary, "job_id"), label_time(json_time_at(summary, "time")).text,
             reason[0] ? ": " : "", reason);
    if (!reason[0] && !has_scenario) return text_take(&text);
    for (size_t i = 0; i < MIN(count, CHILDREN_SHOWN); i++)
        explain_child(&text, json_array_get(children, i));
    if (count > CHILDREN_SHOWN)
        text_add(&text, "  and %zu more, which --json lists\n", count - CHILDREN_SHOWN);
    explain_tail(&text, summary);
    explain_expectations(&text, summary);
    if (has_scenario)
        text_add(&text, "%s\n",
                 json_is_true(json_object_get(summary, "passed")) ? "passed" : "failed");
    return text_take(&text);
}
