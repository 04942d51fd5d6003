#include "sim/fields/json.h"
#include "sim/record/comparison.h"
#include "sim/scenario/quantity.h"
#include "tools/psim/cli/command.h"

#include <inttypes.h>
#include <math.h>

static char *parameter_name(const struct difference *difference)
{
    if (difference->rank == 1)
        return text_format("%s[%" PRIu64 "]", difference->variable, difference->index[0]);
    return text_format("%s[%" PRIu64 ", %" PRIu64 "]", difference->variable, difference->index[0],
                       difference->index[1]);
}

static void print_difference(const char *label, const struct difference *difference,
                             struct record *const records[2])
{
    if (!difference->variable) return;
    char *name = parameter_name(difference);
    printf("%-10s %s at update %u", label, name, difference->update);
    free(name);
    if (isfinite(difference->size)) printf(", by %.3g", difference->size);
    for (size_t i = 0; i < 2; i++) {
        if (difference->is_absent[i])
            printf("\n%-10s %-16s", "", "no such row");
        else
            printf("\n%-10s %-16.9g", "", (double)difference->values[i]);
        printf(" in %s, snapshot %zu", records[i]->path, difference->snapshots[i]);
    }
    putchar('\n');
}

static void print_ending(const struct comparison *comparison, const struct record *record, size_t i)
{
    printf("%-10s %s ", i == 0 ? "ends" : "", record->path);
    if (comparison->last_updates[i] < 0)
        printf("before its first snapshot");
    else
        printf("at update %" PRId64, comparison->last_updates[i]);
    printf(" (%s)\n", record->result && record->result->outcome != NO_WORD
                          ? OUTCOME_NAMES[record->result->outcome]
                          : "unfinished");
}

static void print_text(const struct comparison *comparison, struct record *const records[2],
                       double tolerance)
{
    if (comparison->model_mismatch)
        printf("models     %s\n", comparison->model_mismatch);
    else
        printf("compared   %zu snapshot%s%s\n", comparison->compared, plural(comparison->compared),
               records[0]->variables.count ? "" : ", which hold no parameters");
    print_difference("first", &comparison->first, records);
    if (comparison->largest.size > comparison->first.size)
        print_difference("largest", &comparison->largest, records);
    for (size_t i = 0; i < 2 && comparison->last_updates[0] != comparison->last_updates[1]; i++)
        print_ending(comparison, records[i], i);
    if (!comparison_is_same(comparison))
        puts("the records differ");
    else if (comparison->largest.variable)
        printf("the records agree within %g\n", tolerance);
    else
        puts("the records agree");
}

static json_t *describe_difference(const struct difference *difference)
{
    if (!difference->variable) return json_null();
    json_t *snapshots = json_array();
    json_t *values = json_array();
    for (size_t i = 0; i < 2; i++) {
        json_array_append_new(snapshots, json_count(difference->snapshots[i]));
        json_array_append_new(
            values, difference->is_absent[i] ? json_null() : json_figure(difference->values[i]));
    }
    return json_pack("{so so so so so so}", "update", json_count(difference->update), "snapshots",
                     snapshots, "variable", json_text(difference->variable), "parameter",
                     json_owned_text(parameter_name(difference)), "values", values, "difference",
                     json_figure(difference->size));
}

static void print_json(const struct comparison *comparison, struct record *const records[2],
                       double tolerance)
{
    json_t *last_updates = json_array();
    for (size_t i = 0; i < 2; i++)
        json_array_append_new(last_updates, comparison->last_updates[i] < 0
                                                ? json_null()
                                                : json_integer(comparison->last_updates[i]));
    const char *mismatch = comparison->model_mismatch;
    json_t *result =
        json_pack("{s[oo] sb sf so so so so so}", "records", json_text(records[0]->path),
                  json_text(records[1]->path), "same", comparison_is_same(comparison), "tolerance",
                  tolerance, "model_mismatch", mismatch ? json_text(mismatch) : json_null(),
                  "compared", json_count(comparison->compared), "last_updates", last_updates,
                  "first", describe_difference(&comparison->first), "largest",
                  describe_difference(&comparison->largest));
    char *text = json_print(result);
    puts(text);
    free(text);
    json_decref(result);
}

static double read_tolerance(const struct invocation *invocation, struct problems *problems)
{
    const char *value = invocation_option(invocation, "--tolerance");
    double tolerance = 0;
    struct text why = {0};
    if (value && !parse_number(value, &tolerance, &why))
        problems_error(problems, (struct place){0}, "--tolerance: %s", why.items);
    else if (tolerance < 0)
        problems_error(problems, (struct place){0}, "--tolerance cannot be negative");
    free(why.items);
    return tolerance;
}

static int diff(const struct invocation *invocation)
{
    if (invocation->ranks.rank > 0) return EXIT_PASSED;
    struct problems problems = {0};
    const double tolerance = read_tolerance(invocation, &problems);
    struct record *records[2];
    for (size_t i = 0; i < 2; i++)
        records[i] = record_open(invocation->operands.items[i], &problems);
    struct comparison comparison = {0};
    if (problems.error_count == 0 && record_check_tables(records[0]) &&
        record_check_tables(records[1]) && comparison_make(&comparison, records, tolerance))
        (invocation_option(invocation, "--json") ? print_json : print_text)(&comparison, records,
                                                                            tolerance);
    const bool is_same = comparison_is_same(&comparison);
    free(comparison.model_mismatch);
    record_close(records[0]);
    record_close(records[1]);
    const enum exit_status status = ranks_report(RANKS_ALONE, &problems);
    if (status != EXIT_PASSED) return (int)status;
    return is_same ? EXIT_PASSED : EXIT_FAILED;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A.h5 B.h5",
    .summary = "Find the first snapshot and parameter at which two records differ.",
    .details = "Snapshots are paired by their update, and times are not compared. Records also "
               "differ if their variables do, or if they end at different updates. The exit status "
               "is 1 if they differ.",
    .flags =
        (const struct flag[]){
            {"--tolerance", "X", "the largest absolute difference that still agrees; 0 by default"},
            {"--json", NULL, "print the result as one JSON object, and nothing else"},
            {0},
        },
    .least_operands = 2,
    .most_operands = 2,
    .run = diff,
};
