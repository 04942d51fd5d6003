#include "sim/record/staging_file.h"
#include "sim/text/path.h"
#include "tools/psim/cli/command.h"
#include "tools/psim/report/report.h"

#include <string.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A file goes by its base name, unless another input has the same. */
static const char *name_of(const struct invocation *invocation, size_t input)
{
    const char *const *paths = invocation->operands.items;
    for (size_t i = 0; i < invocation->operands.count; i++)
        if (i != input && strcmp(base_name(paths[i]), base_name(paths[input])) == 0)
            return paths[input];
    return base_name(paths[input]);
}

static bool starts_like_json(const char *path)
{
    FILE *file = fopen(path, "r");
    char first = '\0';
    const bool has_any = file && fscanf(file, " %c", &first) == 1;
    if (file) fclose(file);
    return has_any && first == '{';
}

static void add_input(json_t *report, const char *path, const char *name, struct problems *problems)
{
    if (starts_like_json(path)) {
        json_t *sweep = report_sweep(path, name, problems);
        if (sweep) json_array_append_new(json_object_get(report, "sweeps"), sweep);
        return;
    }
    struct record *record = record_open(path, problems);
    if (!record) return;
    json_t *run = report_run(record, name);
    if (run) json_array_append_new(json_object_get(report, "runs"), run);
    record_close(record);
}

static char *list_inputs(const struct invocation *invocation)
{
    enum { INPUTS_NAMED = 3 };
    const size_t count = invocation->operands.count;
    struct text list = {0};
    for (size_t i = 0; i < MIN(count, INPUTS_NAMED); i++)
        text_add(&list, "%s%s", i > 0 ? ", " : "", name_of(invocation, i));
    if (count > INPUTS_NAMED) text_add(&list, " and %zu more", count - INPUTS_NAMED);
    return text_take(&list);
}

static json_t *gather(const struct invocation *invocation, struct problems *problems)
{
    json_t *report = json_pack("{ss s[] s[]}", "version", PACKAGE_VERSION, "runs", "sweeps");
    for (size_t i = 0; i < invocation->operands.count; i++)
        add_input(report, invocation->operands.items[i], name_of(invocation, i), problems);
    const char *title = invocation_option(invocation, "--title");
    const char *scenario = json_text_at(report, "runs.0.scenario.file");
    if (!title && invocation->operands.count == 1 && *scenario) title = base_name(scenario);
    json_put(report, "title", title ? json_text(title) : json_owned_text(list_inputs(invocation)));
    return report;
}

static void guard_output(const struct invocation *invocation, const char *output,
                         struct problems *problems)
{
    const struct place place = {output, 0};
    for (size_t i = 0; i < invocation->operands.count; i++) {
        if (!path_same_file(output, invocation->operands.items[i])) continue;
        problems_error(
            problems, place,
            "is an input of this report, so it cannot be the output; choose another path");
        return;
    }
    struct stat status;
    if (stat(output, &status) == 0 && !S_ISREG(status.st_mode))
        problems_error(problems, place, "is not a regular file; `-o -` writes to standard output");
    else if (record_is_one(output)) /* As in `psim report -o *.h5`. */
        problems_error(problems, place, "is a record, which a report would destroy");
    else if (path_holds_other(output, ".html", "<!DOCTYPE html>"))
        problems_error(problems, place, "is not a page, so it is not overwritten");
}

static void write_page(const char *page, const char *output, struct problems *problems)
{
    if (strcmp(output, "-") == 0) {
        fputs(page, stdout);
        return;
    }
    struct staging_file staging_file;
    bool is_written = staging_file_create(&staging_file, output);
    if (is_written) staging_file_hide(&staging_file);
    is_written = is_written && dprintf(staging_file.descriptor, "%s", page) >= 0 &&
                 staging_file_publish(&staging_file);
    if (is_written)
        printf("wrote %s\n", output);
    else
        problems_errno(problems, (struct place){output, 0}, "cannot write");
    staging_file_close(&staging_file);
}

static void make_report(const struct invocation *invocation, struct problems *problems)
{
    char *stem = path_stem(invocation->operands.items[0]);
    const char *named = invocation_option(invocation, "-o");
    char *output = named ? text_copy(named) : text_format("%s.html", stem);
    if (strcmp(output, "-") != 0) guard_output(invocation, output, problems);
    json_t *report = gather(invocation, problems);
    if (problems->error_count == 0) {
        char *page = report_html(report);
        write_page(page, output, problems);
        free(page);
    }
    json_decref(report);
    free(output);
    free(stem);
}

static int report(const struct invocation *invocation)
{
    struct problems problems = {0};
    if (invocation->ranks.rank == 0) make_report(invocation, &problems);
    ranks_idle(invocation->ranks);
    return (int)ranks_report(invocation->ranks, &problems);
}

const struct command report_command = {
    .name = "report",
    .operands = "RUN.h5|SWEEP.json...",
    .summary = "Draw records or a sweep as one HTML page.",
    .details = "The page works offline and can be attached to a bug. For a record it shows the "
               "diagnosis, a timeline that opens at the failure, the loss, the spread of step "
               "time and staleness, where each node's time went, and the scenario. Several "
               "records overlay their curves. What `psim sweep --json` prints is plotted with its "
               "intervals.",
    .flags =
        (const struct flag[]){
            {"-o", "FILE.html",
             "where to write, or `-` for standard output; by default the first input's base name "
             "with `.html`, in the current folder"},
            {"--title", "TEXT", "the page's heading"},
            {0},
        },
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = report,
};
