#include "tools/psim/explore/failures.h"

#include "sim/fields/json.h"
#include "sim/result/explain.h"
#include "sim/text/path.h"

#include <errno.h>
#include <string.h>

static uint32_t kinds_in(const struct trial *trial)
{
    uint32_t kinds = 0;
    for (size_t i = 0; i < trial->fault_count; i++) kinds |= 1U << trial->faults[i].kind;
    return kinds;
}

/* Two bugs may break one invariant, so the faults that it takes tell them apart too. */
static bool covers(const struct shrunk *known, const struct failure *failure,
                   const struct trial *trial)
{
    return failure_equals(&known->failure, failure) &&
           known->trial.fault_count <= trial->fault_count &&
           (kinds_in(&known->trial) & ~kinds_in(trial)) == 0;
}

bool failures_cover(const struct failures *failures, const struct failure *failure,
                    const struct trial *trial)
{
    for (size_t i = 0; i < failures->list.count; i++)
        if (covers(&failures->list.items[i].shrunk, failure, trial)) return true;
    return false;
}

void failures_add(struct failures *failures, const struct shrunk *shrunk)
{
    size_t kept = 0;
    for (size_t i = 0; i < failures->list.count; i++) {
        const struct shrunk *old = &failures->list.items[i].shrunk;
        if (!covers(shrunk, &old->failure, &old->trial))
            failures->list.items[kept++] = failures->list.items[i];
    }
    failures->list.count = kept;
    VECTOR_PUSH(failures->list, (struct found_failure){*shrunk});
}

static bool save(const char *path, const char *text, struct problems *problems)
{
    FILE *file = fopen(path, "w");
    const bool is_written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && is_written) return true;
    problems_environment(problems, (struct place){path, 0}, "cannot be written: %s",
                         strerror(errno));
    return false;
}

void failures_finish(struct failures *failures, const char *path, struct problems *problems)
{
    for (size_t i = 0; i < failures->list.count; i++) {
        struct found_failure *found = &failures->list.items[i];
        found->reproducer =
            reproducer_make(failures->explorer, &found->shrunk, i == 0 ? path : NULL);
        if (i == 0 && path && save(path, found->reproducer.text, problems)) failures->saved = path;
    }
}

void failures_free(struct failures *failures)
{
    for (size_t i = 0; i < failures->list.count; i++)
        reproducer_free(&failures->list.items[i].reproducer);
    free(failures->list.items);
}

/* ---- The report ---- */

static char *replay_line(const struct failures *failures)
{
    const struct workspace *workspace = failures->explorer->workspace;
    char *path = path_shell_quote(failures->saved);
    struct text line = {0};
    text_add(&line, "psim %s", path);
    free(path);
    for (size_t i = 0; i < workspace->invocation->options.count; i++) {
        const struct option_use *option = &workspace->invocation->options.items[i];
        if (strcmp(option->name, "--plugin") != 0) continue;
        path = path_shell_quote(option->value);
        text_add(&line, " --plugin %s", path);
        free(path);
    }
    workspace_add_script(workspace, &line);
    return text_take(&line);
}

static json_t *report_failure(const struct failures *failures, size_t index)
{
    static const char *const kinds[] = {[FAILURE_VIOLATION] = "violation",
                                        [FAILURE_HANG] = "hang",
                                        [FAILURE_EXPECTATION] = "expectation",
                                        [FAILURE_SCRIPT] = "script"};
    const struct shrunk *shrunk = &failures->list.items[index].shrunk;
    const struct reproducer *reproducer = &failures->list.items[index].reproducer;
    const bool is_saved = index == 0 && failures->saved;

    json_t *report = json_object();
    json_put(report, "run", json_count(shrunk->run + 1));
    json_put(report, "kind", json_string(kinds[shrunk->failure.kind]));
    json_put(report, "name", json_text(shrunk->failure.name));
    json_put(report, "message", json_text(reproducer->message));
    json_put(report, "faults_drawn", json_count(shrunk->faults_drawn));
    json_put(report, "faults", json_count(shrunk->trial.fault_count));
    json_put(report, "shrinking_runs", json_count(shrunk->attempts));
    json_put(report, "saved", is_saved ? json_text(failures->saved) : json_null());
    json_put(report, "replay", is_saved ? json_owned_text(replay_line(failures)) : json_null());
    json_put(report, "text", json_text(reproducer->text));
    json_t *summary = result_to_json(reproducer->result);
    json_object_del(summary, "host");
    json_put(report, "summary", summary);
    return report;
}

static void explain_failure(struct text *text, const struct failures *failures, size_t index)
{
    const struct shrunk *shrunk = &failures->list.items[index].shrunk;
    const struct reproducer *reproducer = &failures->list.items[index].reproducer;
    const bool is_saved = index == 0 && failures->saved;
    const size_t faults = shrunk->trial.fault_count;
    const uint32_t nodes = cluster_size(&reproducer->result->cluster);
    text_add(text, "failure    in run %s: %s\n", label_count(shrunk->run + 1).text,
             reproducer->message);
    text_add(text, "shrunk     from %s to %zu fault%s on %u node%s, in %s more runs\n",
             label_count(shrunk->faults_drawn).text, faults, plural(faults), nodes, plural(nodes),
             label_count(shrunk->attempts).text);
    if (reproducer->result->incident) {
        text_add(text, "\n");
        explain_diagnosis(text, reproducer->result);
    }
    const bool is_script = failures->explorer->dimensions.scenario->workload == WORKLOAD_SCRIPT;
    for (size_t i = 0; is_script && i < reproducer->result->warnings.count; i++)
        text_add(text, "warning    %s\n", reproducer->result->warnings.items[i]);
    if (!is_saved) {
        text_add(text, "\n%s\n", reproducer->text);
        if (index == 0) text_add(text, "# --save FILE.ini keeps the scenario above.\n\n");
        return;
    }
    char *replay = replay_line(failures);
    text_add(text, "\nsaved      %s\nreplay     %s\n", failures->saved, replay);
    if (failures->list.count > 1) text_add(text, "\n");
    free(replay);
}

json_t *failures_to_json(const struct failures *failures)
{
    json_t *list = json_array();
    for (size_t i = 0; i < failures->list.count; i++)
        json_array_append_new(list, report_failure(failures, i));
    return list;
}

void failures_explain(struct text *text, const struct failures *failures)
{
    for (size_t i = 0; i < failures->list.count; i++) explain_failure(text, failures, i);
}

void failures_list(struct text *text, const struct failures *failures)
{
    for (size_t i = 0; i < failures->list.count; i++) {
        const struct shrunk *shrunk = &failures->list.items[i].shrunk;
        text_add(text, "%-11s%s%s", i == 0 ? "failures" : "", shrunk->failure.name,
                 shrunk->trial.fault_count == 0 ? ", with no added fault" : "");
        for (size_t j = 0; j < shrunk->trial.fault_count; j++)
            text_add(text, "%s%s", j == 0 ? ", by " : " and ",
                     FAULT_NAMES[shrunk->trial.faults[j].kind]);
        text_add(text, "\n");
    }
}
