#include "tools/psim/diagnose/saved_scenario.h"

#include "sim/text/path.h"
#include "src/base/duration.h"
#include "tools/psim/diagnose/saved_calls.h"

#include <errno.h>
#include <string.h>

static const char MARK[] = "# Saved by psim diagnose";

static char *table_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *stem = path_stem(path);
    char *table = text_format("%.*s%s.calls.csv", slash ? (int)(slash + 1 - path) : 0, path, stem);
    free(stem);
    return table;
}

void saved_scenario_guard(const char *path, struct problems *problems)
{
    char *table = table_path(path);
    if (!*path || strcmp(path, "-") == 0)
        problems_error(problems, (struct place){0}, "--save needs a file name");
    else if (path_holds_other(path, NULL, MARK))
        problems_error(problems, (struct place){path, 0},
                       "is not a scenario that psim diagnose saved, so it is not overwritten");
    else if (path_holds_other(table, NULL, "step,ranks,compute"))
        problems_error(problems, (struct place){table, 0},
                       "is not a table of calls, so it is not overwritten");
    free(table);
}

static void write_file(const char *path, const char *text, struct problems *problems)
{
    FILE *file = fopen(path, "we");
    const bool is_written = file && fputs(text, file) >= 0;
    if (!file || fclose(file) != 0 || !is_written)
        problems_errno(problems, (struct place){path, 0}, "cannot be written");
}

static void add_fault(struct text *text, const struct evidence *evidence,
                      const struct collective_checks *checks, uint32_t node,
                      struct saved_calls calls)
{
    const struct cluster cluster = evidence_cluster(evidence);
    const struct finding *finding = &checks->scenes[node].stand.finding;
    const bool has_died = finding->state == STATE_CRASHED;
    text_add(text,
             "\n# Take this out to mend %s.\n[fault %s-%u]\nkind = %s\nnode = %s\nat = step %u\n",
             node_label(&cluster, node).text, node < cluster.servers ? "server" : "rank",
             cluster_index(&cluster, node), has_died ? "crash" : "pause",
             node_label(&cluster, node).text, calls.last_step);
    if (finding->until_ns == NEVER) return;
    const int64_t absence_ns = finding->until_ns - checks->observer->incidents.chief.opened_ns;
    text_add(text, "for = %s\n",
             label_duration(MAX(absence_ns, calls.timeout_ns + calls.timeout_ns / 100)).text);
}

/* Returns the table of calls, or NULL for a job of servers, which leaves none to play. */
static char *compose(struct text *text, const char *table, const struct evidence *evidence,
                     const struct collective_checks *checks)
{
    struct saved_calls calls = {NULL, 2, 600 * SECOND};
    text_add(text, "%s.\n\n[cluster]\ntrainers = %zu\n", MARK, evidence->ranks.count);
    if (evidence->servers > 0) {
        text_add(text, "servers = %u\n\n[train]\nsteps = 3\n\n[model]\nkind = none\n",
                 evidence->servers);
    } else {
        calls = saved_calls_make(evidence, checks);
        text_add(text, "\n[collective]\ncalls = ");
        text_add_quoted(text, strrchr(table, '/') ? strrchr(table, '/') + 1 : table);
        text_add(text, "\n");
    }
    text_add(text, "\n[barrier]\ntimeout = %s\n", label_exact_duration(calls.timeout_ns).text);
    if (trouble_is_in_calls(checks))
        text_add(
            text,
            "\n# The trouble is in the table's last step. Change the culprits' rows to mend it.\n");
    else if (checks->blame.doubt != DOUBT_NONE)
        text_add(text, "\n# The evidence names no culprit, so nothing goes wrong here. Add a "
                       "[fault] to try one.\n");
    else
        FOR_EACH_NODE (node, &checks->blame.nodes) add_fault(text, evidence, checks, node, calls);
    return calls.table;
}

void saved_scenario_write(const char *path, const struct evidence *evidence,
                          const struct post_mortem *post_mortem, struct problems *problems)
{
    char *table = table_path(path);
    struct text text = {0};
    char *rows = compose(&text, table, evidence, post_mortem->checks);
    if (rows) write_file(table, rows, problems);
    if (problems->error_count == 0) write_file(path, text.items, problems);
    free(rows);
    free(text.items);
    free(table);
}
