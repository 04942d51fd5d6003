/* The limits, from the constants and the keys that enforce them. */
#include "sim/data/readers.h"
#include "sim/observe/incidents.h"
#include "sim/plan/footprint.h"
#include "sim/record/writer.h"
#include "sim/result/result.h"
#include "sim/text/byte_stream.h"
#include "sim/text/text_file.h"
#include "src/base/duration.h"
#include "tools/psim/help/topics.h"

static struct label label_grouped(double amount)
{
    struct label digits;
    struct label grouped = {0};
    const int count = snprintf(digits.text, sizeof digits.text, "%.15g", amount);
    const bool is_whole = amount == (double)(uint64_t)amount;
    for (int from = 0, to = 0; from < count; from++) {
        if (is_whole && from > 0 && (count - from) % 3 == 0) grouped.text[to++] = ',';
        grouped.text[to++] = digits.text[from];
    }
    return grouped;
}

static void describe_totals(struct page *page)
{
    static const struct {
        const char *name;
        double most;
        const char *unit;
    } totals[] = {
        {"nodes", NODES_MAX, "in all"},
        {"time", (double)TIME_MAX / (365.0 * 24 * (double)HOUR),
         "years. A run that gets there is `stopped`, with a warning"},
        {"parameters", PARAMETERS_MAX,
         "dense ones. `[model] size` simulates a larger model's traffic"},
        {"hidden", LIST_MAX, "layers"},
        {"batch", BATCH_FLOATS_MAX, "inputs and activations"},
        {"rows", ROWS_MAX, "in a file"},
        {"features", FEATURES_MAX, "in a file"},
        {"slots", SLOTS_MAX, "in a file"},
        {"classes", CLASSES_MAX, "in a file"},
        {"line", LINE_BYTES_MAX, "bytes of data"},
        {"gzip", (double)UNPACKED_BYTES_MAX, "bytes unpacked"},
        {"gzip", GZIP_RATIO_MAX, "times its packed size, unless it is small"},
        {"scenario", SCENARIO_LINES_MAX, "lines"},
        {"scenario", SCENARIO_LINE_BYTES_MAX, "bytes in a line"},
        {"scenario", SECTION_KEYS_MAX, "keys in a section"},
        {"scenario", FAULTS_MAX, "faults"},
        {"record", (double)RECORD_BYTES_MAX, "bytes"},
    };
    static const char *const columns[] = {"Of", "At most", NULL};
    page_table(page, columns);
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        char *most = text_format("%s %s", label_grouped(totals[i].most).text, totals[i].unit);
        PAGE_ROW(page, totals[i].name, most);
        free(most);
    }
}

static void describe_keys(struct page *page)
{
    static const char *const columns[] = {"Key", "At most", NULL};
    page_heading(page, 1, "Keys");
    page_table(page, columns);
    for (const struct key *key = KEYS; key->name; key++) {
        if (key->most == 0) continue;
        char *name = text_format("%s.%s", key->section, key->name);
        PAGE_ROW(page, name, label_grouped(key->most).text);
        free(name);
    }
}

void describe_limits(struct page *page)
{
    page_prose(page, "Past a limit, psim refuses the run with status 2 and names the limit, before "
                     "it allocates anything large.");
    describe_totals(page);
    page_prose(page, "A sweep has at most 10,000 arms of 1,000,000 seeds; a launch, 1,024 nodes of "
                     "1,024 processes; and one operation of a script, 4 GiB. A run in which 17 GB "
                     "would cross between two ranks at once ends with status 3.");
    describe_keys(page);
    page_heading(page, 1, "Memory");
    page_prose(page,
               "A run that cannot fit is refused with status 3. psim compares what it will need "
               "with the least of the machine's available memory, its cgroup's limit and `ulimit`; "
               "the ranks on one host share the first two. A data file that outgrows memory is "
               "refused at the line where it does.\n\n"
               "It needs about 4 bytes for each feature of each row, on every rank; 1 kB for each "
               "trainer, and 300 bytes more for each server after the first; and in sync mode 4 "
               "bytes times (3 + trainers) for each parameter. Other modes hold two to four copies "
               "per trainer.\n\n"
               "The estimate is a little low, so that a run that would fit is never refused. If "
               "memory runs out all the same, every rank ends, with one message and status 3.");
    page_heading(page, 1, "Shortened output");
    char *prose =
        text_format("The summary lists %d nodes and those that `[expect]` names, and %s timeouts "
                    "of each kind. It shortens its other lists too; `cut` then gives their full "
                    "lengths. The record has them whole. At most 100 errors of one file are shown.",
                    RESULT_NODES_MAX, label_grouped(INCIDENTS_KEPT).text);
    page_prose(page, prose);
    free(prose);
}
