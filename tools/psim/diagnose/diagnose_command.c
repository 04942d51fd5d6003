#include "sim/evidence/evidence_readers.h"
#include "sim/evidence/settlement.h"
#include "sim/record/recorder.h"
#include "sim/result/explain.h"
#include "sim/run/post_mortem.h"
#include "sim/text/path.h"
#include "sim/text/printable.h"
#include "tools/psim/cli/command.h"
#include "tools/psim/diagnose/saved_scenario.h"

enum { UNUSABLE_SHOWN = 10 };

static void refuse_lack_of_evidence(const struct evidence *evidence, struct problems *problems)
{
    for (size_t i = 0; i < MIN(evidence->unusable.count, UNUSABLE_SHOWN); i++) {
        char *file = printable_copy(evidence->unusable.items[i].file);
        problems_error(problems, (struct place){0}, "%s: %s", file,
                       evidence->unusable.items[i].why);
        free(file);
    }
    const uint64_t files = evidence->passed_over + evidence->unusable.count;
    problems_error(problems, (struct place){0},
                   "no evidence in %s file%s: psim diagnose reads flight-recorder dumps, profiler "
                   "traces, and logs in which a rank waits or dies",
                   label_count(files).text, plural(files));
}

static void print_summary(const struct result *result, const char *record_path,
                          const char *saved_path)
{
    struct text text = {0};
    explain_results(&text, result);
    if (result->incident) text_add(&text, "\n");
    explain_diagnosis(&text, result);
    if (result->incident) text_add(&text, "\n");
    for (size_t i = 0; i < result->warnings.count; i++)
        text_add(&text, "warning    %s\n", result->warnings.items[i]);
    if (record_path) text_add(&text, "record     %s\n", record_path);
    if (saved_path) {
        char *quoted = path_shell_quote(saved_path);
        text_add(&text, "replay     psim %s\n", quoted);
        free(quoted);
    }
    struct node_set culprits = {0};
    for (size_t i = 0; i < result->culprits.count; i++)
        node_set_append(&culprits, result->culprits.items[i]);
    char *names = node_set_print(&culprits, &result->cluster, SIZE_MAX);
    text_add(&text, "culprits   %s\n", result->culprits.items ? names : "cannot tell");
    fputs(text.items, stdout);
    free(names);
    node_set_free(&culprits);
    free(text.items);
}

/* Returns whether the job was healthy. */
static bool conclude(const struct invocation *invocation, struct evidence *evidence,
                     struct problems *problems)
{
    const char *record_path = invocation_option(invocation, "-o");
    if (record_path && text_equal(record_path, "none")) record_path = NULL;
    const char *saved_path = invocation_option(invocation, "--save");
    if (saved_path) saved_scenario_guard(saved_path, problems);
    if (saved_path && record_path &&
        (strcmp(saved_path, record_path) == 0 || path_same_file(saved_path, record_path)))
        problems_error(problems, (struct place){saved_path, 0},
                       "cannot be both the record and the scenario");
    if (problems->error_count > 0) return false;
    evidence_settle(evidence);
    const struct description description = evidence_description(evidence);
    struct recorder *recorder =
        record_path
            ? recorder_open((struct writer_setup){record_path, &description, "", RECORD_BYTES_MAX},
                            problems)
            : NULL;
    if (problems->error_count > 0) return false;
    struct post_mortem post_mortem =
        post_mortem_run(evidence, &description, recorder ? &recorder->listener : NULL);
    if (recorder && !recorder_close(recorder, post_mortem.observer, post_mortem.result, problems))
        record_path = NULL;
    if (saved_path) saved_scenario_write(saved_path, evidence, &post_mortem, problems);
    if (invocation_option(invocation, "--json"))
        json_put_line(result_to_json(post_mortem.result));
    else
        print_summary(post_mortem.result, record_path,
                      problems->error_count == 0 ? saved_path : NULL);
    fflush(stdout);
    const bool is_healthy = post_mortem.result->passed;
    post_mortem_free(&post_mortem);
    return is_healthy;
}

static int diagnose_paths(const struct invocation *invocation)
{
    if (invocation->ranks.rank != 0) return EXIT_PASSED;
    struct problems problems = {0};
    struct evidence evidence = {0};
    evidence_read(&evidence, invocation->operands.items, invocation->operands.count, &problems);
    if (problems.error_count == 0 && evidence.dumps + evidence.logs + evidence.traces == 0)
        refuse_lack_of_evidence(&evidence, &problems);
    const bool is_healthy = problems.error_count == 0 && conclude(invocation, &evidence, &problems);
    evidence_free(&evidence);
    const enum exit_status status = ranks_report(RANKS_ALONE, &problems);
    return status != EXIT_PASSED ? (int)status : is_healthy ? EXIT_PASSED : EXIT_FAILED;
}

const struct command diagnose_command = {
    .name = "diagnose",
    .operands = "PATH...",
    .summary = "Find the guilty rank of a real hang, from its dumps, logs or traces.",
    .details =
        "Takes files and folders: PyTorch's flight-recorder dumps, logs of PyTorch, torchrun, "
        "Horovod, Paddle and TensorFlow, and profiler traces. The status is 1 for a hang, a "
        "mismatch or a straggler, 0 for a healthy job, and 2 if nothing given is evidence.",
    .flags =
        (const struct flag[]){
            {"--json", NULL, "print the summary as one JSON object, and nothing else"},
            {"-o", "FILE.h5", "write a record, for `psim report`"},
            {"--save", "FILE.ini",
             "write a scenario that plays the recorded calls, with their table beside it"},
            {0},
        },
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = diagnose_paths,
};
