#include "tools/psim/launch/launch_result.h"

#include "sim/result/expectation.h"
#include "sim/result/explain.h"
#include "sim/result/judgement.h"
#include "tools/psim/launch/analysis.h"
#include "tools/psim/launch/injector.h"

#include <inttypes.h>
#include <string.h>

enum { CHILDREN_SHOWN = 32, PLACES_SHOWN = 8, FRAMES_SHOWN = 6 };

/* clang-format off */
#define FIELD_OWNER struct child_entry
static const struct field CHILD_FIELDS[] = {
    PLAIN_FIELD(TEXT, node, "Its name."),
    PLAIN_FIELD(TEXT, state, "As the job ended."),
    PLAIN_FIELD(COUNT, status, "Its exit status."),
    PLAIN_FIELD(TEXT, signal, "What ended it."),
    PLAIN_FIELD(COUNT, starts, "How often it was started."),
    TIME_FIELD(started, "Last."),
    TIME_FIELD(ended, "Last."),
    PLAIN_FIELD(COUNT, pod, "Its launcher."),
    PLAIN_FIELD(COUNT, pid, "Its process."),
    PLAIN_FIELD(TEXT, log, "Its log file."),
    PLAIN_FIELD(TEXT, last_line, "Of that."),
    TIME_FIELD(fault_to_exit, "From the first fault to its end."),
    PLAIN_FIELD(TEXT, process, "What its process was doing as a watched job was stopped.", OPTIONAL),
    PLAIN_FIELD(TEXT, source, "The innermost line of the user's own code then.", OPTIONAL),
    PLAIN_FIELD(TEXT, stack, "Its Python stack then.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct launch_result
static const struct field LAUNCH_FIELDS[] = {
    PLAIN_FIELD(TEXT, job_id, "As --job_id has it."),
    FIELD(TEXT, scenario, run.scenario, "The file."),
    FIELD(COUNT, seed, run.seed, "Its seed."),
    FIELD(FLAG, passed, run.passed, "Whether every expectation held.", .is_unnameable = true),
    FIELD(WORD, outcome, run.outcome, "How it ended.", .words = OUTCOME_NAMES),
    PLAIN_FIELD(COUNT, status, "Of the first child to fail."),
    PLAIN_FIELD(TEXT, reason, "Why the job ended early."),
    PLAIN_FIELD(TEXT, first_failure, "That child."),
    PLAIN_FIELD(TEXT, log_tail, "The end of its log."),
    FIELD(TIME, time, run.time_ns, "When it ended."),
    FIELD(COUNT, restarts, run.restarts, "Of the whole job."),
    FIELD(LIST, faults, run.faults, "The scenario's.",
          WITH_ITEMS(struct fault_entry, FAULT_FIELDS)),
    TIME_FIELD(first_fault, "When one first hit."),
    TIME_FIELD(fault_to_exit, "From then to the last child's end."),
    PLAIN_FIELD(LIST, children, "The processes.", WITH_ITEMS(struct child_entry, CHILD_FIELDS)),
    FIELD(LIST, expectations, run.expectations, "What [expect] came to.", .is_unnameable = true,
          WITH_ITEMS(struct expectation, EXPECTATION_FIELDS)),
    {0},
};
#undef FIELD_OWNER
/* clang-format on */

/* In a new array. */
static struct field *list_fields(bool is_watched)
{
    VECTOR(struct field) fields = {0};
    for (const struct field *field = LAUNCH_FIELDS; field->name; field++)
        VECTOR_PUSH(fields, *field);
    for (const struct field *field = RESULT_FIELDS; is_watched && field->name; field++)
        if (!fields_find(LAUNCH_FIELDS, field->name)) VECTOR_PUSH(fields, *field);
    VECTOR_PUSH(fields, (struct field){0});
    return fields.items;
}

static void check_expectation(const struct scenario *scenario, const struct entry *entry,
                              bool is_watched, struct text *why)
{
    struct field *fields = list_fields(is_watched);
    expectation_check_against(fields, scenario, entry, why);
    free(fields);
}

void launch_check_expectation(const struct scenario *scenario, const struct entry *entry,
                              struct text *why)
{
    check_expectation(scenario, entry, injector_needs_watch(scenario), why);
}

void launch_check_watched_expectation(const struct scenario *scenario, const struct entry *entry,
                                      struct text *why)
{
    check_expectation(scenario, entry, true, why);
}

#define VALUE_OF(result)                                                                \
    (struct value)                                                                      \
    {                                                                                   \
        &(const struct field){"", FIELD_STRUCT, .members = (result)->fields}, (result), \
            &(result)->run.cluster                                                      \
    }

static int64_t time_after(int64_t fault_ns, int64_t exit_ns)
{
    return exit_ns != NEVER && exit_ns >= fault_ns ? exit_ns - fault_ns : NEVER;
}

/* In the nodes' order, as far as their pods have told of them. */
static void list_children(struct launch_result *result, const struct roster *roster,
                          const json_t *notes)
{
    json_t *by_name = json_object();
    for (size_t pod = 0; pod < json_array_size(notes); pod++) {
        const json_t *told = json_object_get(json_array_get(notes, pod), "children");
        for (size_t i = 0; i < json_array_size(told); i++)
            json_object_set(by_name, json_text_at(json_array_get(told, i), "node"),
                            json_array_get(told, i));
    }
    for (uint32_t node = 0; node < roster->members.count; node++) {
        struct child_entry child;
        fields_clear(CHILD_FIELDS, &child);
        fields_from_json(CHILD_FIELDS, &child,
                         json_object_get(by_name, node_label(&roster->cluster, node).text),
                         &roster->cluster);
        if (child.node && child.state)
            VECTOR_PUSH(result->children, child);
        else
            fields_free(CHILD_FIELDS, &child);
    }
    json_decref(by_name);
}

static void time_exits(struct launch_result *result, const json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const int64_t hit_ns = json_time_at(json_array_get(notes, i), "first_hit");
        if (hit_ns >= 0) result->first_fault_ns = MIN(result->first_fault_ns, hit_ns);
    }
    int64_t last_exit_ns = -1;
    for (size_t i = 0; i < result->children.count; i++) {
        struct child_entry *child = &result->children.items[i];
        child->fault_to_exit_ns = time_after(result->first_fault_ns, child->ended_ns);
        if (child->ended_ns != NEVER) last_exit_ns = MAX(last_exit_ns, child->ended_ns);
    }
    result->fault_to_exit_ns = time_after(result->first_fault_ns, last_exit_ns);
}

/* A fault has no count if it has not fired here and may have on a pod that cannot be heard. */
static void list_faults(struct launch_result *result, const struct launch *launch,
                        const json_t *notes)
{
    struct result *run = &result->run;
    for (size_t i = 0; i < launch->scenario->faults.count; i++) {
        const struct fault *fault = &launch->scenario->faults.items[i];
        int64_t fired = 0;
        for (size_t pod = 0; pod < json_array_size(notes); pod++)
            fired += (uint32_t)json_integer_value(
                json_array_get(json_object_get(json_array_get(notes, pod), "hits"), i));
        bool is_all_here = true;
        FOR_EACH_NODE (node, &fault->nodes)
            is_all_here &= launch->roster.members.items[node].pod == launch->roster.pod;
        const bool is_known =
            fired > 0 || is_all_here || result->children.count == launch->roster.members.count;
        VECTOR_PUSH(run->faults, (struct fault_entry){text_copy(fault->name), NO_WORD, NO_COUNT,
                                                      is_known ? fired : NO_COUNT});
    }
}

static char *cause_field(const json_t *cause, const char *field)
{
    const char *text = json_string_value(json_object_get(cause, field));
    return text ? text_copy(text) : NULL;
}

static enum outcome outcome_of(const json_t *cause)
{
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
        if (strcmp(json_text_at(cause, "outcome"), OUTCOME_NAMES[outcome]) == 0) return outcome;
    return cause ? OUTCOME_ABORTED : OUTCOME_COMPLETED;
}

/* The diagnosis has the stacks of ranks. Those of other nodes were taken from outside. */
static void add_stacks(struct launch_result *result)
{
    for (size_t i = 0; i < result->run.diagnosis.count; i++) {
        struct diagnosis_link *link = &result->run.diagnosis.items[i];
        for (size_t c = 0; c < result->children.count && !link->stack; c++) {
            const struct child_entry *child = &result->children.items[c];
            if (!child->stack ||
                strcmp(child->node, node_label(&result->run.cluster, link->node).text) != 0)
                continue;
            link->stack = text_copy(child->stack);
            if (child->source && !link->source) link->source = text_copy(child->source);
        }
    }
}

static void add_analysis(struct launch_result *result, const struct launch_end *end)
{
    const struct verdict verdict = {outcome_of(end->cause), end->watched_until_ns};
    struct result *seen = analysis_conclude(end->analysis, verdict, end->was_seen_whole);
    const struct result blank = result->run;
    result->run = *seen;
    *seen = blank;
    /* The launcher has its own count of the hits. */
    seen->faults = result->run.faults;
    result->run.faults = blank.faults;
    result_destroy(seen);
    add_stacks(result);
}

struct launch_result *launch_result_create(const struct launch *launch,
                                           const struct launch_end *end)
{
    const struct scenario *scenario = launch->scenario;
    struct field *fields = list_fields(end->analysis != NULL);
    struct launch_result *result = FIELDS_NEW(struct launch_result, fields);
    result->fields = fields;
    struct result *run = &result->run;
    result->job_id = text_copy(launch->settings.job_id);
    result->status = json_integer_value(json_object_get(end->cause, "status"));
    result->reason = cause_field(end->cause, "reason");
    result->first_failure = cause_field(end->cause, "node");
    result->log_tail = cause_field(end->cause, "tail");
    list_children(result, &launch->roster, end->notes);
    time_exits(result, end->notes);
    if (end->analysis) add_analysis(result, end);
    run->cluster = launch->roster.cluster;
    run->passed = !end->cause;
    run->outcome = (int)outcome_of(end->cause);
    run->time_ns = end->time_ns;
    run->restarts = end->restarts;
    if (!scenario) return result;
    run->scenario = text_copy(scenario->document->path);
    run->seed = (int64_t)scenario->seed;
    list_faults(result, launch, end->notes);
    struct node_set missing = {0};
    for (size_t i = 0; i < run->missing.count; i++)
        node_set_append(&missing, run->missing.items[i]);
    judgement_pass(scenario,
                   &(struct judged){run, VALUE_OF(result), end->analysis ? &missing : NULL});
    node_set_free(&missing);
    return result;
}

void launch_result_destroy(struct launch_result *result)
{
    fields_free(result->fields, result);
    free(result->fields);
    free(result);
}

json_t *launch_result_to_json(const struct launch_result *result)
{
    return value_to_json(VALUE_OF(result));
}

int launch_result_exit_status(const struct launch_result *result)
{
    if (result->run.passed) return EXIT_PASSED;
    const int status = (uint8_t)result->status;
    const bool has_stated =
        result->run.expectations.count > 0 && result->run.expectations.items[0].stated;
    return has_stated || status == 0 ? EXIT_FAILED : status;
}

static void explain_child(struct text *text, const struct child_entry *child)
{
    const bool was_stopped =
        strcmp(child->state, "running") == 0 || strcmp(child->state, "paused") == 0;
    text_add(text, "  %-11s %s", child->node,
             strcmp(child->state, "not_started") == 0 ? "not started" : child->state);
    if (child->ended_ns != NEVER)
        text_add(text, "%s at %s", was_stopped ? ", then stopped" : "",
                 label_time(child->ended_ns).text);
    if (child->signal)
        text_add(text, " by %s", child->signal);
    else if (child->status > 0)
        text_add(text, " with status %" PRId64, child->status);
    if (child->fault_to_exit_ns != NEVER)
        text_add(text, ", %s after the fault", label_duration(child->fault_to_exit_ns).text);
    if (child->starts > 1) text_add(text, ", in start %" PRId64, child->starts);
    if (was_stopped && child->last_line && child->last_line[0])
        text_add(text, "\n%14slast said: %s", "", child->last_line);
    text_add(text, "\n");
}

static void explain_tail(struct text *text, const struct launch_result *result)
{
    char *tail = text_copy(result->log_tail ? result->log_tail : "");
    for (size_t i = 0; result->first_failure && i < result->children.count; i++) {
        const struct child_entry *child = &result->children.items[i];
        if (child->log && strcmp(child->node, result->first_failure) == 0)
            text_add(text, "log        %s%s\n", child->log, tail[0] ? " ends:" : " is empty");
    }
    for (char *rest = tail; rest && rest[0];) text_add(text, "  | %s\n", strsep(&rest, "\n"));
    free(tail);
}

static bool stand_alike(const struct child_entry *a, const struct child_entry *b)
{
    return b->process && strcmp(a->process, b->process) == 0 &&
           strcmp(a->stack ? a->stack : "", b->stack ? b->stack : "") == 0;
}

static void explain_place(struct text *text, const struct launch_result *result, size_t first,
                          bool *is_told)
{
    const struct child_entry *children = result->children.items;
    struct text names = {0};
    for (size_t i = first; i < result->children.count; i++) {
        if (!stand_alike(&children[first], &children[i])) continue;
        is_told[i] = true;
        text_add(&names, "%s%s", i > first ? ", " : "", children[i].node);
    }
    struct node_set nodes = {0};
    struct text why = {0};
    node_set_parse(names.items, &result->run.cluster, &nodes, &why);
    char *ranges = node_set_print(&nodes, &result->run.cluster, PLACES_SHOWN);
    text_add(text, "process    %s %s\n", ranges, children[first].process);
    struct strings frames = strings_split(children[first].stack, '\n');
    for (size_t i = frames.count - MIN(frames.count, FRAMES_SHOWN); i < frames.count; i++)
        text_add(text, "%13s%s\n", "", frames.items[i]);
    strings_free(&frames);
    node_set_free(&nodes);
    free(ranges);
    free(why.items);
    free(names.items);
}

/* Every process's state and stack, with those that are alike told once. */
static void explain_places(struct text *text, const struct launch_result *result)
{
    bool *is_told = NEW_ARRAY(bool, result->children.count);
    size_t places = 0;
    for (size_t i = 0; i < result->children.count; i++) {
        if (is_told[i] || !result->children.items[i].process) continue;
        if (places++ == PLACES_SHOWN) {
            text_add(text, "process    and others, which --json lists\n");
            break;
        }
        explain_place(text, result, i, is_told);
    }
    free(is_told);
}

static void explain_analysis(struct text *text, const struct launch_result *result)
{
    const struct result *run = &result->run;
    if (!fields_find(result->fields, "incident")) return;
    explain_places(text, result);
    if (run->updates != NO_COUNT) explain_results(text, run);
    if (run->incident) {
        text_add(text, "\n");
        explain_diagnosis(text, run);
        text_add(text, "\n");
    }
    explain_violations(text, run);
}

char *launch_result_explain(const struct launch_result *result)
{
    const struct result *run = &result->run;
    const size_t count = result->reason || run->scenario ? result->children.count : 0;
    struct text text = {0};
    text_add(&text, "%-10s job %s, after %s%s%s\n", OUTCOME_NAMES[run->outcome], result->job_id,
             label_time(run->time_ns).text, result->reason ? ": " : "",
             result->reason ? result->reason : "");
    for (size_t i = 0; i < MIN(count, CHILDREN_SHOWN); i++)
        explain_child(&text, &result->children.items[i]);
    if (count > CHILDREN_SHOWN)
        text_add(&text, "  and %zu more, which --json lists\n", count - CHILDREN_SHOWN);
    explain_tail(&text, result);
    explain_analysis(&text, result);
    explain_expectations(&text, run);
    if (run->scenario) text_add(&text, "%s\n", run->passed ? "passed" : "failed");
    return text_take(&text);
}
